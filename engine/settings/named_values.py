"""Settings of the form `[NAME=]VALUE`, where NAME is one of a fit's properties."""

import math
from collections.abc import Sequence

from wavepick.engine.errors import SettingsError
from wavepick.engine.utils.formatting import format_list


def resolve_named_values(
    entries: Sequence[str], property_names: Sequence[str], parameter: str
) -> dict[str, str]:
    """Return the value text of each property that `entries` of the setting `parameter` set.

    An entry without a name applies to every property that no other entry names.
    """
    defaults: dict[str, str] = {}
    values: dict[str, str] = {}
    for entry in entries:
        name, separator, text = (part.strip() for part in entry.rpartition("="))
        if not separator:
            defaults = dict.fromkeys(property_names, text)
            continue
        matches = [other for other in property_names if other.casefold() == name.casefold()]
        if name not in matches and len(matches) != 1:
            raise SettingsError(
                f"the fit has no property {name!r}.",
                parameter,
                value=entry,
                hint=f"Choose one of {format_list(property_names)}.",
            )
        values[name if name in matches else matches[0]] = text
    return defaults | values


def parse_finite_number(text: str, parameter: str) -> float:
    """Return `text`, a part of the setting `parameter`, as a finite number."""
    error = SettingsError(
        "it is not a number.",
        parameter,
        value=text,
        hint="Give a number with a decimal point and no unit, such as 0.5.",
    )
    try:
        value = float(text)
    except ValueError as cause:
        raise error from cause
    if not math.isfinite(value):
        raise error
    return value

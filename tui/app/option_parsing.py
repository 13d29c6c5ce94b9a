"""Conversion between options and their raw values: the text as typed, which may be invalid."""

from collections.abc import Mapping
from typing import Any, get_origin

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.settings import Options
from wavepick.tui.app.labels import format_as_label


def format_options(options: Options) -> dict[str, str]:
    """Return the raw value of each field of `options`."""
    return {name: options.format_value(name) for name in type(options).model_fields}


def format_changed_options(options: Options) -> str:
    """Return the label and the value of each option that differs from its default."""
    return " ".join(
        format_as_label(Parameter(name, value if value is True else options.format_value(name)))
        for name, value in options.changed().items()
    )


def is_repeatable(options_class: type[Options], name: str) -> bool:
    """Return whether the option `name` takes several values, separated by semicolons."""
    return get_origin(options_class.model_fields[name].annotation) is tuple


def parse_options[OptionsT: Options](
    options_class: type[OptionsT], raw_values: Mapping[str, str]
) -> tuple[OptionsT, dict[str, SettingsError]]:
    """Return the options from the valid `raw_values`, and the error of each invalid one.

    Names that are not fields of `options_class` are ignored.
    """
    raw_values = {
        name: text for name, text in raw_values.items() if name in options_class.model_fields
    }
    values: dict[str, Any] = dict(raw_values)
    for name, text in raw_values.items():
        if is_repeatable(options_class, name):
            values[name] = tuple(filter(None, map(str.strip, text.split(";"))))
    errors: dict[str, SettingsError] = {}
    while True:
        try:
            return options_class(**values), errors
        except SettingsError as error:
            # The field's default also conflicts with another value, so use all defaults.
            if error.parameter in errors:
                return options_class(), errors
            errors[str(error.parameter)] = error
            values.pop(str(error.parameter), None)

"""Parsing of the `test` setting, and checks of the test set for leakage."""

import re
from collections.abc import Callable

import numpy as np

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.utils.formatting import format_count, format_list
from wavepick.engine.validation.grouping import Grouping
from wavepick.engine.validation.groups import group_equal_rows

_KENNARD_STONE_PATTERN = re.compile(r"kennard[-_ ]?stone(?:\s*[:=]\s*(.*))?", re.IGNORECASE)
_FRACTION_PATTERN = re.compile(r"(\d*[.,]?\d+)\s*(%?)")


def parse_kennard_stone_fraction(rule: str | None) -> float | None:
    """Return the test fraction of a rule such as `kennard-stone:25%`, or None for other rules."""
    rule_match = _KENNARD_STONE_PATTERN.fullmatch(rule or "")
    if not rule_match:
        return None
    if fraction_match := _FRACTION_PATTERN.fullmatch(rule_match[1] or "25%"):
        fraction = float(fraction_match[1].replace(",", "."))
        if fraction_match[2] or fraction >= 1:
            fraction /= 100
        if 0 < fraction < 1:
            return fraction
    raise SettingsError(
        "the test fraction must be above 0% and below 100%.",
        "test",
        value=rule,
        hint="Give the percentage of rows in the test set, such as kennard-stone:25%.",
    )


def find_test_rows(data: Spectra, rule: str) -> BoolArray:
    """Return a mask of the rows that match `rule`, which has the form COLUMN=A,B."""
    column, _, value_text = (part.strip() for part in rule.partition("="))
    value_text = value_text.casefold()
    raw_cells = data.get_column(column)
    cells = [cell.strip().casefold() for cell in raw_cells]
    if value_text in cells:  # a value may itself contain a comma
        values = [value_text]
    else:
        values = [value.strip() for value in value_text.strip(",").split(",")]
    for value in values:
        if value not in cells:
            raise SettingsError(
                f"no row has {value!r} in that column.",
                "test",
                value=rule,
                hint=f"Its values are {format_list(list(dict.fromkeys(raw_cells)), 8)}.",
            )
    return np.isin(cells, values)


def check_test_rows(
    data: Spectra, settings: Settings, spectra: FloatArray, roles: IntArray, groups: IntArray | None
) -> list[str]:
    """Return a note if the test set is empty or duplicates calibration spectra.

    Raise SettingsError if one of `groups` has rows in both sets.
    """
    is_test = roles == RowRole.TEST
    is_calibration = roles == RowRole.CALIBRATION
    if not is_test.any():
        return ["Every test row is excluded or has no reference value, so there is no RMSEP."]
    if groups is not None:
        split_rows = np.flatnonzero(is_test & np.isin(groups, groups[is_calibration]))
        if len(split_rows):
            column = settings.group or str(data.group_column)
            sample_name = data.get_column(column)[split_rows[0]]
            raise SettingsError(
                f"{data.name}: {column} {sample_name!r} has scans among both the test rows and "
                "the calibration rows, which would make the RMSEP optimistic.",
                "test",
                hint=t"Put all its scans in one set, or use {Parameter('group', 'none')}.",
            )
    labels = group_equal_rows(spectra)
    duplicate_count = int(np.isin(labels[is_test], labels[is_calibration]).sum())
    if not duplicate_count:
        return []
    return [f"Test spectra that recur among the calibration rows: {duplicate_count}."]


def describe_split_repeats(
    data: Spectra, roles: IntArray, find_grouping: Callable[[IntArray], Grouping]
) -> list[str]:
    """Return a note if test rows are inferred to be repeat scans of calibration samples."""
    rows = np.flatnonzero(np.isin(roles, (RowRole.CALIBRATION, RowRole.TEST)))
    samples = find_grouping(rows).sample_groups
    if samples is None:
        return []
    is_test = roles[rows] == RowRole.TEST
    split_ids = [data.ids[row] for row in rows[is_test & np.isin(samples, samples[~is_test])]]
    if not split_ids:
        return []
    return [
        f"The test error is optimistic: {format_count(len(split_ids), 'test row')} "
        f"({format_list(split_ids, 4)}) may be further scans of calibration samples. "
        "Put all scans of a sample in one set."
    ]

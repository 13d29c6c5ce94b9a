"""Grouping of rows for validation, from sample names, repeat scans and confounders."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.sample_names import get_sample_names
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.utils.formatting import format_count
from wavepick.engine.validation.confounders import (
    Confounder,
    find_confounders,
    iter_column_labellings,
)
from wavepick.engine.validation.groups import (
    MIN_INFERRED_GROUP_COUNT,
    group_by_name,
    group_equal_rows,
    merge_groupings,
    renumber_labels,
)
from wavepick.engine.validation.references import ReferenceValues
lazy from wavepick.engine.validation.repeat_scans import has_systematic_repeats, infer_repeat_scans

MAX_CHECKED_CONFOUNDER_COUNT = 3
"""Checking one confounder costs as much as the nested validation itself."""
_MAX_GROUP_FRACTION = 1 / 3
_DISABLE_HINT = "To turn this off, set group to none."


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups of some rows. Each array has one entry for each row.

    Attributes:
        sample_groups: The groups that no split divides, or None if each row is one sample.
        fold_groups: The groups that nested folds and Kennard-Stone do not divide. May be coarser.
        confounders: The confounders with too few levels to be merged into `fold_groups`.
    """

    sample_groups: IntArray | None
    fold_groups: IntArray
    confounders: tuple[Confounder, ...] = ()
    notes: tuple[str, ...] = ()


def group_rows(
    data: Spectra,
    settings: Settings,
    references: ReferenceValues,
    band_columns: IntArray,
    rows: IntArray,
) -> Grouping:
    """Return the grouping of `rows`. It reads no other row, so test rows have no influence."""
    if (settings.group or "").lower() == "none":
        return Grouping(None, np.arange(len(rows)))
    y = references.values[rows]
    cells = get_sample_names(data, settings.group)
    named_groups = np.arange(len(rows))
    notes = []
    blank_count = len(rows)
    if cells is not None:
        cells = [cells[row].strip() for row in rows]
        blank_count = cells.count("")
        named_groups = group_by_name(_fill_down(cells, y))
    samples = infer_repeat_scans(
        data.values[np.ix_(rows, band_columns)],
        y,
        [data.ids[row] for row in rows],
        named_groups,
        is_categorical=references.is_categorical,
    )
    if samples.max() < named_groups.max():
        notes.append(_describe_inferred_groups(data, references, rows, samples))
    if cells is not None and blank_count:
        notes.append(
            f"Column {settings.group or data.group_column!r} is blank in "
            f"{format_count(blank_count, 'row')}. Their samples were inferred."
        )

    fold_groups = samples
    confounders = []
    candidates = find_confounders(data, references, rows, samples) if settings.nested else []
    for confounder in candidates:
        merged = merge_groupings(fold_groups, confounder.levels)
        if not _has_enough_groups(merged):
            confounders.append(confounder)
        elif merged.max() < fold_groups.max():
            fold_groups = merged
            notes.append(
                f"The {confounder.description} explains {confounder.explained_fraction:.0%} of the "
                f"variance of {references.columns[0]}, so the expected error is measured with its "
                f"{confounder.levels.max() + 1} values held out whole. {_DISABLE_HINT}"
            )
    if blank_count and not references.is_categorical:
        merged = merge_groupings(fold_groups, group_equal_rows(y))
        if merged.max() + 1 >= MIN_INFERRED_GROUP_COUNT:
            fold_groups = merged
    # A few duplicates barely affect the inner statistics, so those are then computed by row.
    is_grouped = cells is not None or (has_systematic_repeats(samples) and samples.max() >= 2)
    return Grouping(
        samples if is_grouped else None,
        renumber_labels(fold_groups),
        tuple(confounders[:MAX_CHECKED_CONFOUNDER_COUNT]),
        tuple(notes),
    )


def _describe_inferred_groups(
    data: Spectra, references: ReferenceValues, rows: IntArray, groups: IntArray
) -> str:
    group_count = int(groups.max()) + 1
    for description, labels in iter_column_labellings(data, references.columns, rows):
        if np.array_equal(labels, groups):
            return (
                f"The {description} explains {references.columns[0]} and shows in the spectra, so "
                f"every error is measured with its {group_count:,} values held out whole. "
                f"{_DISABLE_HINT}"
            )
    return (
        "Rows that may be repeat scans, by their ids, spectra and references, are held out "
        f"together: {len(rows):,} rows form {format_count(group_count, 'group')}. "
        f"{_DISABLE_HINT}"
    )


def _has_enough_groups(groups: IntArray) -> bool:
    sizes = np.bincount(groups)
    max_size = _MAX_GROUP_FRACTION * len(groups)
    return len(sizes) >= MIN_INFERRED_GROUP_COUNT and int(sizes.max()) <= max_size


def _fill_down(cells: Sequence[str], references: FloatArray) -> list[str]:
    """Fill a blank cell from the row above if their references are equal.

    A spreadsheet exports a merged range as one value followed by blank cells.
    """
    filled = list(cells)
    for row in range(1, len(filled)):
        if not filled[row] and (references[row] == references[row - 1]).all():
            filled[row] = filled[row - 1]
    return filled

"""Detection of confounders: labellings, such as day or lot, that explain the reference.

If the spectra also depend on the day, a model can predict only the mean of each day, and folds
that mix the days underestimate its error.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.arrays import IntArray
from wavepick.engine.validation.group_statistics import (
    compute_anova_p_value,
    compute_group_means,
    compute_within_fraction,
)
from wavepick.engine.validation.groups import coarsen_groups, encode_labels, group_equal_rows
from wavepick.engine.validation.id_stems import iter_stem_groupings
from wavepick.engine.validation.references import ReferenceValues

MAX_UNEXPLAINED_FRACTION = 0.8
_ALPHA = 0.001
_MAX_LEVEL_FRACTION = 2 / 3
_MEASUREMENT_PATTERN = re.compile(r"[-+<>]?\d*\.\d*[1-9]\d*(e[-+]?\d+)?")
_DATE_PATTERN = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}")


@dataclass(frozen=True, eq=False)
class Confounder:
    """A labelling of the rows that explains the reference.

    Attributes:
        description: Its source, such as `column 'day'`.
        levels: The label of each row, from 0, shape (row_count,).
        explained_fraction: The fraction of the reference variance that it explains.
    """

    description: str
    levels: IntArray
    explained_fraction: float


def find_confounders(
    data: Spectra, references: ReferenceValues, rows: IntArray, samples: IntArray
) -> list[Confounder]:
    """Return the distinct labellings of `rows` that explain the reference, the strongest first.

    Each of `samples` counts once, and stays within one level.
    """
    sample_references = compute_group_means(references.values[rows], samples)
    reference_levels = group_equal_rows(sample_references)
    reference_level_count = int(reference_levels.max()) + 1
    confounders: dict[bytes, Confounder] = {}
    labellings = chain(
        iter_column_labellings(data, references.columns, rows),
        _iter_stem_labellings([data.ids[row] for row in rows]),
    )
    for description, labels in labellings:
        levels = coarsen_groups(samples, labels)
        level_count = int(levels.max()) + 1
        if level_count > _MAX_LEVEL_FRACTION * len(levels):
            continue
        # A relabelling of the classes, or of the levels of a design, is not a confounder.
        merged_level_count = coarsen_groups(levels, reference_levels).max() + 1
        if level_count == reference_level_count == merged_level_count:
            continue
        unexplained_fraction = compute_within_fraction(sample_references, levels)
        p_value = compute_anova_p_value(sample_references, levels)
        if unexplained_fraction < MAX_UNEXPLAINED_FRACTION and p_value < _ALPHA:
            confounder = Confounder(description, levels[samples], 1 - unexplained_fraction)
            confounders.setdefault(levels.tobytes(), confounder)
    return sorted(confounders.values(), key=lambda confounder: -confounder.explained_fraction)


def iter_column_labellings(
    data: Spectra, reference_columns: Sequence[str], rows: IntArray
) -> Iterator[tuple[str, IntArray]]:
    """Yield a description and the labels of each column that holds no decimal numbers."""
    for name, column in data.columns.items():
        cells = [column[row].strip().casefold() for row in rows]
        if name in reference_columns or any(map(_MEASUREMENT_PATTERN.fullmatch, cells)):
            continue
        yield f"column {name!r}", encode_labels(cells)
        dates = [_DATE_PATTERN.search(cell) for cell in cells]
        if all(dates):
            yield f"date in column {name!r}", encode_labels([date and date[0] for date in dates])


def _iter_stem_labellings(ids: Sequence[str]) -> Iterator[tuple[str, IntArray]]:
    for stems in iter_stem_groupings(ids):
        first, second = np.flatnonzero(stems == np.bincount(stems).argmax())[:2]
        yield f"id stem that {ids[first]!r} and {ids[second]!r} share", stems

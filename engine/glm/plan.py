"""The search plan: row weights, searched columns and subset sizes. Does not import numba."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.glm.included_columns import find_included_columns, project_out_columns
from wavepick.engine.glm.thinning import find_informative_columns, merge_into_grid
from wavepick.engine.models.model import RowWeighting
from wavepick.engine.search.columns import (
    StandardisedColumns,
    find_constant_columns,
    find_dependent_columns,
    find_duplicate_columns,
    standardise_columns,
)
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.utils.formatting import format_count, format_list
from wavepick.engine.validation.weighting import build_row_weighting

MIN_EXTRA_ROWS = 4
"""A model of k wavelengths needs at least k + MIN_EXTRA_ROWS rows."""
MAX_AUTO_SPACING_COLUMNS = 250
MAX_SEARCHED_COLUMNS = 16_000


@dataclass(frozen=True, eq=False)
class SearchPlan:
    """What the search covers for one target.

    standardised_columns: every column, then y.
    included_columns: the ascending indices of the columns that every subset has. Sizes count them.
    projected_columns: `standardised_columns` with `included_columns` projected out.
    usable_mask: the columns that refinement may move to.
    searched_columns: ascending column indices.
    column_count_by_size: for each subset size, how many of `searched_columns` pass its filter.
    available_count: the number of searched columns plus the usable ones that thinning skipped.
    """

    weighting: RowWeighting
    standardised_columns: StandardisedColumns
    included_columns: IntArray
    projected_columns: StandardisedColumns
    usable_mask: BoolArray
    spacing: int
    searched_columns: IntArray
    column_count_by_size: dict[int, int]
    available_count: int
    notes: list[str]

    def count_fits(self, size: int) -> int:
        return math.comb(self.column_count_by_size[size], size - len(self.included_columns))

    def add_included_columns(self, subsets: IntArray) -> IntArray:
        """Return each row of `subsets` with `included_columns`, ascending."""
        if not len(self.included_columns):
            return subsets
        included = np.tile(self.included_columns, (len(subsets), 1))
        return np.sort(np.hstack([subsets, included]), axis=1)

    def remove_included_columns(self, subsets: IntArray) -> IntArray:
        """Return each row of `subsets` without `included_columns`."""
        free_count = subsets.shape[1] - len(self.included_columns)
        return subsets[~np.isin(subsets, self.included_columns)].reshape(len(subsets), free_count)

    @property
    def fit_count(self) -> int:
        return sum(map(self.count_fits, self.column_count_by_size))


def estimate_time_fractions(plan: SearchPlan) -> dict[int, float]:
    """Return the approximate fraction of the method's run time that each size takes.

    They sum to less than 1, since other stages follow the search. With pruning, time grows as the
    fit count to a power of about 0.7 on real spectra.
    """
    seconds_by_size = {
        size: 0.006 * size + (plan.count_fits(size) / 3e12) ** 0.7
        for size in plan.column_count_by_size
    }
    total_seconds = sum(seconds_by_size.values()) + 0.25
    return {size: seconds / total_seconds for size, seconds in seconds_by_size.items()}


def count_filtered_columns(column_count: int, size: int, percentage: float) -> int:
    """Return `percentage` of `column_count`, rounded half up, and at least `size`."""
    return max(size, math.floor(column_count * Fraction(str(percentage)) / 100 + Fraction(1, 2)))


def build_search_plan(
    x: FloatArray, y: FloatArray, axis: Axis, settings: Settings, candidates: IntArray | None = None
) -> SearchPlan:
    """Plan the search of `y` on `x`, restricted to the column indices `candidates` if given."""
    notes: list[str] = []
    weighting = _build_weighting(y, settings.weight_power, notes)
    standardised_columns = standardise_columns(np.column_stack([x, y]), weighting(y))
    included_columns = find_included_columns(x, axis, settings)
    projected_columns = project_out_columns(standardised_columns, included_columns)
    candidate_columns = np.arange(x.shape[1]) if candidates is None else candidates
    # Adjacent named descriptors are not correlated like wavelengths, so they are not thinned.
    automatic_spacing = (
        1
        if axis.positions is None
        else max(1, math.ceil(len(candidate_columns) / MAX_AUTO_SPACING_COLUMNS))
    )
    spacing = settings.spacing or automatic_spacing
    searched_columns = candidate_columns[::spacing]
    if len(searched_columns) > MAX_SEARCHED_COLUMNS:
        raise SettingsError(
            f"{len(searched_columns):,} columns are more than the {MAX_SEARCHED_COLUMNS:,} "
            "that can be searched.",
            "spacing",
            value=settings.spacing,
            hint=t"Increase {Parameter('spacing')}, or narrow the band.",
        )
    constant_mask = find_constant_columns(x)
    if constant_mask.any():
        notes.append(
            f"Left out as constant: {format_list(axis.take(np.flatnonzero(constant_mask)).labels)}."
        )
    # A column can add nothing if the included columns determine it, or already determine y.
    is_free = (
        ~constant_mask & (projected_columns.norms[:-1] > 0) & (projected_columns.norms[-1] > 0)
    )
    searched_columns = searched_columns[is_free[searched_columns]]
    grid_count = len(searched_columns)
    detectors = {"duplicates of another column": find_duplicate_columns}
    # A descriptor that is a sum of the preceding three may be the best predictor.
    if axis.positions is not None:
        detectors["linearly dependent on the three preceding columns"] = find_dependent_columns
    for reason, detect in detectors.items():
        redundant_mask = detect(standardised_columns.unit_columns[searched_columns])
        if redundant_mask.any():
            labels = axis.take(searched_columns[redundant_mask]).labels
            notes.append(f"Left out as {reason}: {format_list(labels)}.")
        searched_columns = searched_columns[~redundant_mask]
    usable_mask = np.isin(np.arange(x.shape[1]), candidate_columns) & is_free
    available_count = int(usable_mask.sum()) - (grid_count - len(searched_columns))
    if spacing > 1 and settings.spacing is None and usable_mask.any():
        informative_columns = find_informative_columns(
            projected_columns, np.flatnonzero(usable_mask), searched_columns
        )
        added_columns = np.setdiff1d(informative_columns, searched_columns)
        searched_columns = merge_into_grid(
            searched_columns, informative_columns, MAX_AUTO_SPACING_COLUMNS
        )
        note = (
            f"The search was thinned to {len(searched_columns):,} of {available_count:,} columns, "
            f"1 in {spacing}"
        )
        if len(added_columns):
            labels = axis.take(added_columns).labels
            note += f", with the informative ones between: {format_list(labels)}"
        notes.append(f"{note}. Set spacing to 1 to search them all.")
    column_count_by_size = _count_columns_by_size(
        len(y), len(searched_columns), len(included_columns), settings, notes
    )
    return SearchPlan(
        weighting,
        standardised_columns,
        included_columns,
        projected_columns,
        usable_mask,
        spacing,
        searched_columns,
        column_count_by_size,
        available_count,
        notes,
    )


def _count_columns_by_size(
    row_count: int, column_count: int, included_count: int, settings: Settings, notes: list[str]
) -> dict[int, int]:
    max_size = min(row_count - MIN_EXTRA_ROWS, column_count + included_count)
    skipped_sizes = [size for size in settings.searched_sizes if size > max_size]
    if skipped_sizes:
        cause = (
            format_count(max_size, "usable column")
            if max_size == column_count + included_count
            else f"{row_count} rows"
        )
        notes.append(
            f"Sizes skipped, as {cause} cannot support them: {format_list(skipped_sizes)}."
        )
    return {
        size: count_filtered_columns(
            column_count, size - included_count, settings.filter_percentages[size - 1]
        )
        for size in settings.searched_sizes
        if included_count <= size <= max_size
    }


def _build_weighting(y: FloatArray, power: float, notes: list[str]) -> RowWeighting:
    weighting = build_row_weighting(y, power)
    if power and (clipped_count := int((y < weighting.y_min).sum())):
        notes.append(
            f"Rows weighted as if their reference were {weighting.y_min:.4g}, "
            f"1% of the largest: {clipped_count}."
        )
    return weighting

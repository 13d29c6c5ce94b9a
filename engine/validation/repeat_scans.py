"""Inferring which rows are scans of one sample, from ids, spectra and references.

Merging two samples only makes validation a little pessimistic, while splitting one leaks its
reference. Each rule still needs statistically significant evidence, so that a set without repeat
scans keeps one group for each row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components
lazy from scipy.spatial import KDTree

from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.group_statistics import (
    COMPONENT_COUNTS,
    compute_anova_p_value,
    compute_group_means,
    compute_scores,
    compute_within_fraction,
    compute_within_p_value,
    has_spectral_signature,
    remove_linear_effect,
)
from wavepick.engine.validation.groups import (
    coarsen_groups,
    encode_labels,
    group_equal_rows,
    merge_groupings,
    renumber_labels,
)
from wavepick.engine.validation.id_stems import iter_stem_groupings

MAX_WITHIN_FRACTION = 0.1
"""The maximum variance of the reference within samples, as a fraction of its total variance."""
MAX_SCAN_COUNT = 32
"""The maximum number of neighbours that are examined for each row."""

_MIN_REPEATED_FRACTION = 0.5
_MIN_CLUSTERED_FRACTION = 0.85
_MAX_ISOLATION_RATIO = 0.33
_MIN_NEIGHBOUR_SURPRISAL = 2.0
_MIN_NEIGHBOUR_Z_SCORE = 3.0
_MAX_PROBE_COUNT = 500
_ALPHA = 0.01
_WITHIN_ALPHA = 1e-4
_LINK_DISTANCES = (3.0, 2.5, 2.0, 1.7, 1.4)
_MAX_SIZE_RATIO = 4


@dataclass(frozen=True, eq=False)
class _RowFeatures:
    """`scores` has shape (row_count, component_count), `references` (row_count, target_count)."""

    scores: FloatArray
    references: FloatArray
    is_categorical: bool

    def average_by_group(self, groups: IntArray) -> _RowFeatures:
        return _RowFeatures(
            compute_group_means(self.scores, groups),
            compute_group_means(self.references, groups),
            self.is_categorical,
        )


def infer_repeat_scans(
    spectra: FloatArray,
    references: FloatArray,
    ids: Sequence[str],
    known_groups: IntArray,
    *,
    is_categorical: bool,
) -> IntArray:
    """Return a sample number for each row, counted from 0. `known_groups` stay whole."""
    groups = merge_groupings(known_groups, group_equal_rows(spectra))
    if not groups.any():
        return groups
    rows = _RowFeatures(compute_scores(spectra), references, is_categorical)
    if not rows.scores.size:  # the spectra differ by rounding alone
        return groups
    for candidate in sorted(_iter_label_groupings(ids), key=lambda grouping: -grouping.max()):
        merged = coarsen_groups(groups, candidate)
        if _is_replicate_grouping(rows.average_by_group(groups), merged):
            groups = renumber_labels(merged[groups])
    # Each rule receives the means of the groups so far, which have less scan noise.
    for rule in (_group_isolated_spectra, _group_neighbours, _group_neighbours):
        if groups.max() >= 3:
            groups = renumber_labels(rule(rows.average_by_group(groups))[groups])
    # References are the weakest evidence: different samples often share a rounded lab value.
    if groups.max() >= 3 and not has_systematic_repeats(groups):
        groups = renumber_labels(_group_references(rows.average_by_group(groups))[groups])
    return groups


def has_systematic_repeats(groups: IntArray, min_fraction: float = _MIN_REPEATED_FRACTION) -> bool:
    """Return whether `min_fraction` of the rows share their group with another row."""
    return bool(np.mean(np.bincount(groups)[groups] > 1) >= min_fraction)


def _is_replicate_grouping(rows: _RowFeatures, groups: IntArray) -> bool:
    """Return whether the rows of each group agree in their reference and in their spectrum."""
    return (
        compute_within_fraction(rows.references, groups) < MAX_WITHIN_FRACTION
        and compute_anova_p_value(rows.references, groups) < _ALPHA
        and has_spectral_signature(rows.scores, rows.references, groups)
        and compute_within_p_value(rows.scores, rows.references, groups) > _WITHIN_ALPHA
    )


def _iter_label_groupings(ids: Sequence[str]) -> Iterator[IntArray]:
    """Yield the groupings that ids or the row order suggest."""
    yield from iter_stem_groupings(ids)
    yield encode_labels([name.casefold()[:-1] for name in ids])  # as in 10231, or AXa
    rows = np.arange(len(ids))
    for scan_count in range(2, min(MAX_SCAN_COUNT, len(ids) // 3) + 1):
        if len(ids) % scan_count == 0:
            yield rows // scan_count
            yield rows % (len(ids) // scan_count)


def _iter_spaces(scores: FloatArray) -> Iterator[FloatArray]:
    """Yield the scores as they are, and whitened on each of COMPONENT_COUNTS components."""
    std = scores.std(axis=0)
    yield scores
    has_variance = std > 1e-9 * std.max()
    whitened = scores[:, has_variance] / std[has_variance]
    component_counts = {min(count, whitened.shape[1]) for count in COMPONENT_COUNTS} - {0}
    for component_count in sorted(component_counts):
        yield whitened[:, :component_count]


def _find_neighbours(
    points: FloatArray, neighbour_count: int, query_rows: IntArray
) -> tuple[FloatArray, IntArray]:
    """Return the distances and indices of the neighbours of each of `query_rows`, nearest first."""
    distances, indices = KDTree(points).query(points[query_rows], k=neighbour_count + 1)
    # Among coincident points, a row need not be its own first neighbour.
    order = np.argsort(indices == query_rows[:, None], axis=1, kind="stable")[:, :neighbour_count]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def _select_probe_rows(points: FloatArray) -> IntArray:
    """Return at most _MAX_PROBE_COUNT rows, on which a rule is tested before it is applied."""
    stride = -(-len(points) // _MAX_PROBE_COUNT)
    return np.argsort(points[:, 0], kind="stable")[::stride]


def _connect_neighbours(neighbours: IntArray, is_linked: BoolArray) -> IntArray:
    """Return the connected components of the links from each row to its `neighbours`."""
    edges = np.nonzero(is_linked)[0], neighbours[is_linked]
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(len(neighbours),) * 2)
    return renumber_labels(connected_components(graph, directed=False)[1])


def _link_isolated_rows(points: FloatArray, query_rows: IntArray) -> tuple[IntArray, BoolArray]:
    """Link each row to the neighbours that precede the first large jump in distance."""
    neighbour_count = min(MAX_SCAN_COUNT, len(points) // 2 + 1)
    distances, neighbours = _find_neighbours(points, neighbour_count, query_rows)
    is_jump = distances[:, :-1] < _MAX_ISOLATION_RATIO * distances[:, 1:]
    link_counts = np.where(is_jump.any(axis=1), is_jump.argmax(axis=1) + 1, 0)
    return neighbours, np.arange(neighbour_count) < link_counts[:, None]


def _group_isolated_spectra(rows: _RowFeatures) -> IntArray:
    """Group near-identical spectra: those far closer to each other than to any other."""
    all_rows = np.arange(len(rows.scores))
    # In few dimensions close pairs occur by chance, and a class or a level is a tight cluster.
    spaces = [space for space in _iter_spaces(rows.scores) if space.shape[1] >= 2]

    def compute_linked_fraction(space: FloatArray) -> float:
        return float(_link_isolated_rows(space, _select_probe_rows(space))[1][:, 0].mean())

    fractions = list(map(compute_linked_fraction, spaces))
    if max(fractions, default=0) < _MIN_REPEATED_FRACTION:
        return all_rows
    groups = _connect_neighbours(*_link_isolated_rows(spaces[np.argmax(fractions)], all_rows))
    return groups if _is_replicate_grouping(rows, groups) else all_rows


def _compute_surprisals(differences: FloatArray) -> FloatArray:
    """Return, for each row, -log of the rank of its first difference as a fraction of them all."""
    rank = (differences <= differences[:, :1]).sum(axis=1)
    return np.asarray(-np.log((rank - 0.5) / differences.shape[1]))


def _group_neighbours(rows: _RowFeatures) -> IntArray:
    """Group spectral neighbours with nearly equal references, if chance cannot explain them.

    Without repeat scans, the reference of a row's nearest neighbour is hardly closer than those of
    its next neighbours: its surprisal among them has a mean and a variance of about 1.
    """
    all_rows = np.arange(len(rows.scores))
    if rows.is_categorical:
        return all_rows
    reference = rows.references[:, 0]
    neighbour_count = min(MAX_SCAN_COUNT, len(all_rows) - 1)
    spaces = list(_iter_spaces(remove_linear_effect(rows.scores, rows.references[:, :1])))
    probe_rows = _select_probe_rows(rows.scores)
    searches = [_find_neighbours(space, neighbour_count, probe_rows) for space in spaces]
    differences = [
        np.abs(reference[indices] - reference[probe_rows, None]) for _, indices in searches
    ]
    surprisals = [
        _compute_surprisals(space_differences).mean() for space_differences in differences
    ]
    best_index = int(np.argmax(surprisals))
    # Mutual neighbours give the same evidence twice, which doubles the variance of the mean.
    chance_limit = 1 + _MIN_NEIGHBOUR_Z_SCORE * np.sqrt(2 / len(probe_rows))
    if surprisals[best_index] < max(chance_limit, _MIN_NEIGHBOUR_SURPRISAL):
        return all_rows
    # Scale spectra and reference by their median distance between nearest neighbours.
    median_distances = (
        np.median(searches[best_index][0][:, 0]),
        np.median(differences[best_index][:, 0]),
    )
    scales = np.maximum(
        median_distances, 1e-9 * np.array([spaces[best_index].std(), reference.std()])
    )
    points = np.column_stack([spaces[best_index] / scales[0], reference / (2 * scales[1])])
    distances, neighbours = _find_neighbours(points, neighbour_count, all_rows)
    for max_distance in _LINK_DISTANCES:
        groups = _connect_neighbours(neighbours, distances <= max_distance)
        if np.bincount(groups).max() <= _MAX_SIZE_RATIO * np.median(np.bincount(groups)):
            return groups if _is_replicate_grouping(rows, groups) else all_rows
    return all_rows


def _group_references(rows: _RowFeatures) -> IntArray:
    """Group equal, or else tightly clustered, references whose rows share a spectral signature."""
    all_rows = np.arange(len(rows.scores))
    if rows.is_categorical:
        return all_rows
    for groups in (group_equal_rows(rows.references), _cluster_values(rows.references[:, 0])):
        if has_systematic_repeats(groups, _MIN_CLUSTERED_FRACTION) and _is_replicate_grouping(
            rows, groups
        ):
            return groups
    return all_rows


def _cluster_values(values: FloatArray) -> IntArray:
    """Return the widest runs of sorted values that are narrower than the gaps on both sides."""
    order = np.argsort(values, kind="stable")
    sorted_values = values[order]
    gaps = np.concatenate([[np.inf], np.diff(sorted_values), [np.inf]])
    max_width = np.sqrt(MAX_WITHIN_FRACTION) * values.std()
    is_joined = np.zeros(len(values), dtype=bool)  # to the previous value
    for length in range(1, min(MAX_SCAN_COUNT, len(values) - 1)):
        widths = sorted_values[length:] - sorted_values[:-length]
        outer_gaps = np.minimum(gaps[: -length - 1], gaps[length + 1 :])
        for start in np.flatnonzero((widths < outer_gaps) & (widths < max_width)):
            is_joined[start + 1 : start + length + 1] = True
    groups = np.empty(len(values), dtype=np.int64)
    groups[order] = np.cumsum(~is_joined)
    return renumber_labels(groups)

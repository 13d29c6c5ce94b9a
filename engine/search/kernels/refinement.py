"""Kernels that refine a subset among adjacent columns."""

from wavepick.engine.search.kernels.jit import jit_helper, jit_kernel
from wavepick.engine.search.kernels.scoring import compute_rss, sort_subset
from wavepick.engine.search.kernels.workspace import QRWorkspace
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray

_MIN_RELATIVE_IMPROVEMENT = 1e-12  # a smaller improvement is rounding error


@jit_helper
def _score_replacement(
    vectors: FloatArray, qr_workspace: QRWorkspace, subset: IntArray, position: int, column: int
) -> float:
    """Return the RSS of `subset` with `column` substituted at `position`."""
    for j in range(len(subset)):
        qr_workspace.subset[j] = column if j == position else subset[j]
    sort_subset(qr_workspace.subset, len(subset))
    return compute_rss(vectors, qr_workspace, len(subset))


@jit_kernel
def refine_in_place(
    vectors: FloatArray,
    qr_workspace: QRWorkspace,
    usable_mask: BoolArray,
    max_distance: int,
    initial_subsets: IntArray,
    subsets: IntArray,
) -> None:
    """Minimise the RSS of each row of `subsets` by coordinate descent.

    Each column stays in `usable_mask`, and within `max_distance` of its entry in `initial_subsets`.
    """
    size = subsets.shape[1]
    for model in range(len(subsets)):
        subset = subsets[model]
        position = 0
        unchanged_count = 0
        best_rss = _score_replacement(vectors, qr_workspace, subset, position, subset[position])
        while unchanged_count < size:
            initial_column = initial_subsets[model, position]
            current_column = subset[position]
            for column in range(
                max(initial_column - max_distance, 0),
                min(initial_column + max_distance + 1, len(usable_mask)),
            ):
                if usable_mask[column] and column != current_column:
                    rss = _score_replacement(vectors, qr_workspace, subset, position, column)
                    if rss < best_rss * (1 - _MIN_RELATIVE_IMPROVEMENT):
                        best_rss = rss
                        subset[position] = column
            unchanged_count = unchanged_count + 1 if subset[position] == current_column else 1
            position = (position + 1) % size

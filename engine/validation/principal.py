"""Principal component analysis, with outlier limits for Hotelling's T2 and the Q residual."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy import special
lazy from scipy.linalg import eigh

from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.splitters import Splits

_EPSILON = float(np.finfo(np.float64).eps)
# At this ratio to the first, an eigenvalue of a cross-product matrix has about six correct digits.
_MIN_EIGENVALUE_RATIO = 1e-10
_MIN_PARTIAL_EIGH_SIZE = 300


@dataclass(frozen=True, eq=False)
class Subspace:
    """A low-dimensional model of spectra: principal components, or PLS factors.

    Attributes:
        centre: The mean spectrum, shape (column_count,).
        rotations: Maps centred spectra to scores, shape (column_count, component_count).
        loadings: Reconstructs spectra from scores. For PCA it equals `rotations`.
        variances: The variances of the calibration scores, shape (component_count,).
    """

    centre: FloatArray
    rotations: FloatArray
    loadings: FloatArray
    variances: FloatArray

    def __len__(self) -> int:
        return len(self.variances)

    def truncate_components(self, component_count: int) -> Self:
        """Return the subspace of the first `component_count` components."""
        return type(self)(
            self.centre,
            self.rotations[:, :component_count],
            self.loadings[:, :component_count],
            self.variances[:component_count],
        )

    def compute_scores(self, x: FloatArray) -> FloatArray:
        """Return the scores of the rows of `x`, shape (row_count, component_count)."""
        return (x - self.centre) @ self.rotations

    def compute_t2(self, x: FloatArray) -> FloatArray:
        """Return Hotelling's T2 of each row of `x`."""
        return np.asarray((self.compute_scores(x) ** 2 / self.variances).sum(axis=1))

    def compute_residuals(self, x: FloatArray) -> FloatArray:
        """Return `x` minus its reconstruction, shape (row_count, column_count)."""
        return x - self.centre - self.compute_scores(x) @ self.loadings.T

    def compute_q(self, x: FloatArray) -> FloatArray:
        """Return the residual sum of squares of each row, or 0 if it is only rounding error."""
        q = _compute_squared_norms(self.compute_residuals(x))
        rounding_limit = (_EPSILON * 1e3) ** 2 * (
            _compute_squared_norms(x) + self.centre @ self.centre
        )
        return np.where(q > rounding_limit, q, 0.0)


def _compute_squared_norms(rows: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def compute_full_scores(x: FloatArray, accurate_component_count: int) -> FloatArray:
    """Return the scores of `x` on all principal components, shape (row_count, rank).

    The scores preserve distances between rows, so they can replace wide spectra. The first
    `accurate_component_count` columns have at least six correct digits. The error of the others
    is relative to the first column.
    """
    centred = x - x.mean(axis=0)
    is_wide = x.shape[1] >= len(x)
    eigenvalues, eigenvectors = np.linalg.eigh(
        centred @ centred.T if is_wide else centred.T @ centred
    )
    eigenvalues = eigenvalues[::-1][: len(x) - 1]
    eigenvectors = eigenvectors[:, ::-1]
    rounding_limit = _EPSILON * max(x.shape) * float(np.linalg.norm(x))
    if len(eigenvalues) and eigenvalues[:accurate_component_count][-1] > max(
        _MIN_EIGENVALUE_RATIO * eigenvalues[0], rounding_limit**2
    ):
        rank = np.count_nonzero(eigenvalues > 16 * _EPSILON * eigenvalues[0])
        eigenvectors = eigenvectors[:, :rank]
        return np.asarray(
            eigenvectors * np.sqrt(eigenvalues[:rank]) if is_wide else centred @ eigenvectors
        )
    left_vectors, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    rank = np.count_nonzero(singular_values[: len(x) - 1] > rounding_limit)
    return np.asarray(left_vectors[:, :rank] * singular_values[:rank])


def compute_loadings(x: FloatArray, scores: FloatArray) -> FloatArray:
    """Return the orthonormal loadings for the PCA `scores` of `x`, one column per component."""
    # QR removes the trace of the large components that rounding leaves in the small ones.
    loadings, upper_triangular = np.linalg.qr((x - x.mean(axis=0)).T @ scores)
    return np.asarray(loadings * np.sign(np.diag(upper_triangular)))


def normalise_signs(loadings: FloatArray) -> FloatArray:
    """Return `loadings` with the largest entry of each column positive, for stable plots."""
    peak_indices = np.abs(loadings).argmax(axis=0)
    return np.asarray(loadings * np.sign(loadings[peak_indices, np.arange(loadings.shape[1])]))


def fit_pca(x: FloatArray, component_count: int, scores: FloatArray | None = None) -> Subspace:
    """Return the first `component_count` principal components of `x`, or fewer at a lower rank.

    x: shape (row_count, column_count).
    scores: the result of `compute_full_scores(x, component_count)`, if already computed.
    """
    scores = (compute_full_scores(x, component_count) if scores is None else scores)[
        :, :component_count
    ]
    loadings = normalise_signs(compute_loadings(x, scores))
    return Subspace(
        x.mean(axis=0), loadings, loadings, _compute_squared_norms(scores.T) / (len(x) - 1)
    )


def downdate_pca(scores: FloatArray, test_indices: IntArray, component_count: int) -> Subspace:
    """Return the PCA without the rows `test_indices`, in the coordinates of `scores`.

    `scores` comes from `compute_full_scores`. Removing a few rows is a low-rank update of a
    diagonal matrix, so only a small subspace has to be decomposed.
    """
    train_count = len(scores) - len(test_indices)
    eigenvalues = np.einsum("ij,ij->j", scores, scores)
    test_scores = scores[test_indices]
    centre = -test_scores.sum(axis=0) / train_count
    basis = _build_downdate_basis(eigenvalues, test_scores, component_count)
    low_rank_update = np.vstack([test_scores, math.sqrt(train_count) * centre])
    if basis is None:
        new_eigenvalues, eigenvectors = _compute_leading_eigenpairs(
            np.diag(eigenvalues) - low_rank_update.T @ low_rank_update, component_count
        )
    else:
        low_rank_update = low_rank_update @ basis
        new_eigenvalues, eigenvectors = np.linalg.eigh(
            (basis.T * eigenvalues) @ basis - low_rank_update.T @ low_rank_update
        )
    new_eigenvalues = new_eigenvalues[::-1][:component_count]
    eigenvectors = eigenvectors[:, ::-1][:, :component_count]
    # A component that only the test rows had vanishes, up to rounding of its old eigenvalue.
    is_present = new_eigenvalues > np.maximum(
        1e-9 * (eigenvalues[: len(new_eigenvalues)]), 4 * _EPSILON * eigenvalues[0]
    )
    loadings = eigenvectors[:, is_present] if basis is None else basis @ eigenvectors[:, is_present]
    return Subspace(
        centre, loadings, loadings, new_eigenvalues[is_present] / max(train_count - 1, 1)
    )


def _compute_leading_eigenpairs(
    matrix: FloatArray, component_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return at least the `component_count` largest eigenpairs, in ascending order."""
    # The partial solver saves more than the import time of scipy.linalg only on a large matrix.
    if len(matrix) < max(_MIN_PARTIAL_EIGH_SIZE, 4 * component_count) or not component_count:
        return np.linalg.eigh(matrix)
    values, eigenvectors = eigh(
        matrix, subset_by_index=(len(matrix) - component_count, len(matrix) - 1)
    )
    return values, eigenvectors


def _build_downdate_basis(
    eigenvalues: FloatArray, test_scores: FloatArray, component_count: int
) -> FloatArray | None:
    """Return an orthonormal basis that spans the downdated components to ten digits.

    It consists of the leading components and a block Krylov space of the others. Return None if
    it would have half of the full dimension or more.
    """
    leading_count = 2 * (component_count + len(test_scores))
    if leading_count >= len(eigenvalues) / 2:
        return None
    # The new eigenvalues interlace the old, which bounds how fast Chebyshev terms converge.
    spectral_gap = (
        2 * eigenvalues[component_count + len(test_scores) - 1] / eigenvalues[leading_count] - 1
    )
    term_count = 1 + math.ceil(math.log(1e10) / math.acosh(max(spectral_gap, 1 + 1e-9)))
    if leading_count + term_count * len(test_scores) >= len(eigenvalues) / 2:
        return None
    polynomials = np.polynomial.chebyshev.chebvander(
        2 * eigenvalues[leading_count:] / eigenvalues[leading_count] - 1, term_count - 1
    )
    krylov = polynomials[:, :, None] * test_scores.T[leading_count:, None, :]
    krylov_basis = np.linalg.qr(krylov.reshape(len(krylov), -1))[0]
    basis = np.zeros((len(eigenvalues), leading_count + krylov_basis.shape[1]))
    basis[:leading_count, :leading_count] = np.eye(leading_count)
    basis[leading_count:, leading_count:] = krylov_basis
    return basis


def compute_held_out_q(
    x: FloatArray, component_count: int, splits: Splits, scores: FloatArray | None = None
) -> FloatArray:
    """Return Q for each of `splits.rows`, from a PCA of the training rows of its split.

    The other parameters are those of `fit_pca`.
    """
    scores = compute_full_scores(x, component_count) if scores is None else scores
    return np.concatenate(
        [
            downdate_pca(scores, test_indices, component_count).compute_q(scores[test_indices])
            for test_indices in splits.get_test_indices()
        ]
    )


def compute_t2_limit(
    row_count: int, component_count: int, level: float = 0.95, *, for_new_rows: bool = False
) -> float | None:
    """Return the `level` quantile of T2 for calibration rows, or for new rows if `for_new_rows`.

    Return None if `component_count` leaves no degree of freedom in `row_count` rows.
    """
    if component_count < 1 or row_count - component_count < (1 if for_new_rows else 2):
        return None
    if for_new_rows:
        factor = component_count * (row_count**2 - 1) / (row_count * (row_count - component_count))
        return float(factor * special.fdtri(component_count, row_count - component_count, level))
    quantile = special.betaincinv(component_count / 2, (row_count - component_count - 1) / 2, level)
    return float((row_count - 1) ** 2 / row_count * quantile)


def compute_q_limit(q: FloatArray, level: float = 0.95) -> float | None:
    """Return the `level` quantile of a scaled chi-squared fit to `q`, or None if `q` is all 0.

    Pass fitted Q for a limit on calibration rows. Pass held-out Q for a limit on new rows,
    because fitted Q is biased low.
    """
    mean = float(q.mean())
    if mean == 0 or len(q) < 2:
        return None
    relative_variance = float(np.var(q / mean, ddof=1))
    if not relative_variance:
        return mean
    return mean * relative_variance / 2 * float(special.chdtri(2 / relative_variance, 1 - level))

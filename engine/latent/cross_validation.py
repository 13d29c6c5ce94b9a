"""Cross-validation of PLS, kernel PLS and PCR without refitting from the spectra.

Errors have the shape (factor_count + 1, len(splits.rows), targets): reference minus prediction, in
split order, from 0 factors (the training mean) up. A rank-deficient fold repeats its last errors.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Event
from typing import Self

import numpy as np

from wavepick.engine.errors import raise_if_stopped
from wavepick.engine.latent.factors import compute_leading_eigenvector
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.principal import Subspace, downdate_pca
from wavepick.engine.validation.splitters import Splits

_FOLD_BATCH_SIZE = 128
_RELATIVE_TOLERANCE = 1e-15


def compute_max_factor_count(row_count: int, splits: Splits) -> int:
    """Return the largest factor count that the smallest training set of `splits` supports."""
    return row_count - int(np.diff(splits.offsets).max()) - 1


@dataclass(frozen=True, eq=False)
class GramOperator:
    """The Gram matrix K of the centred rows, as a linear operator.

    multiply_vectors: maps an array of shape (vectors, rows) to its product with K.
    tall_matrix: the centred spectra, if there are so many rows that K is not formed.
    """

    multiply_vectors: Callable[[FloatArray], FloatArray]
    trace: float
    tall_matrix: FloatArray | None = None

    @classmethod
    def from_spectra(cls, x: FloatArray) -> Self:
        centred = x - x.mean(axis=0)
        if 2 * x.shape[1] < len(x):
            return cls.from_rows(centred)
        return cls._from_matrix(centred @ centred.T)

    @classmethod
    def from_kernel(cls, matrix: FloatArray) -> Self:
        means = matrix.mean(axis=0)
        return cls._from_matrix(matrix - means - means[:, None] + means.mean())

    @classmethod
    def _from_matrix(cls, matrix: FloatArray) -> Self:
        # BLAS is faster with the square matrix on the left.
        return cls(
            lambda vectors: np.ascontiguousarray((matrix @ vectors.T).T), float(matrix.trace())
        )

    @classmethod
    def from_rows(cls, rows: FloatArray) -> Self:
        return cls(lambda vectors: vectors @ rows @ rows.T, float(np.vdot(rows, rows)), rows)


def iter_pls_steps(
    gram: GramOperator,
    y: FloatArray,
    training_mask: FloatArray,
    factor_count: int,
    *,
    with_duals: bool = False,
    intercept_column: FloatArray | None = None,
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Fit many folds at once; yield (residuals, duals) for 0 to `factor_count` factors.

    Means and inner products use only the training rows, so the residuals of the other rows are
    validation errors. Both arrays have shape (folds, targets, rows) and are overwritten by the next
    step. duals @ X is a fold's regression vector.

    training_mask: (folds, rows), 1 for a training row of the fold, else 0.
    with_duals: if false, the duals stay 0.
    intercept_column: (rows,), replaces the column of ones if the rows have been rotated.
    """
    fold_count, row_count = training_mask.shape
    intercept_column = np.ones(row_count) if intercept_column is None else intercept_column
    training_count = (training_mask @ intercept_column**2)[:, None]
    residuals = (
        y.T - (training_mask * intercept_column @ y / training_count)[:, :, None] * intercept_column
    )
    duals = np.zeros_like(residuals)
    # The constant comes first, so that one projection both centres and orthogonalises.
    scores = np.empty((fold_count, factor_count + 1, row_count))
    scores[:, 0] = intercept_column / np.sqrt(training_count)
    sources = np.zeros_like(scores) if with_duals else scores
    yield residuals, duals
    for factor in range(1, factor_count + 1):
        training_residuals = residuals * training_mask[:, None]
        products = gram.multiply_vectors(training_residuals.reshape(-1, row_count)).reshape(
            training_residuals.shape
        )
        source = training_residuals
        score = products
        if y.shape[1] > 1:
            mixture = compute_leading_eigenvector(training_residuals @ products.mT)[:, None]
            source = mixture @ training_residuals
            score = mixture @ products
        projections = (score * training_mask[:, None]) @ scores[:, :factor].mT
        score -= projections @ scores[:, :factor]
        norm = np.sqrt(np.maximum((score * training_mask[:, None]) @ score.mT, 0))
        norm[norm <= _RELATIVE_TOLERANCE * gram.trace * np.sqrt(source @ source.mT)] = np.inf
        score /= norm
        scores[:, factor] = score[:, 0]
        y_loadings = training_residuals @ score.mT
        residuals -= y_loadings * score
        if with_duals:
            source = (source - projections @ sources[:, :factor]) / norm
            sources[:, factor] = source[:, 0]
            duals += y_loadings * source
        yield residuals, duals


def _iter_fold_batches(splits: Splits, stop: Event | None) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield, per batch, the fold index (from 0) and the row index of each held-out entry."""
    for first_fold in range(0, len(splits), _FOLD_BATCH_SIZE):
        raise_if_stopped(stop)
        offsets = splits.offsets[first_fold : first_fold + _FOLD_BATCH_SIZE + 1]
        folds = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        yield folds, splits.rows[offsets[0] : offsets[-1]]


def _build_training_mask(row_count: int, folds: IntArray, rows: IntArray) -> FloatArray:
    training_mask = np.ones((folds[-1] + 1, row_count))
    training_mask[folds, rows] = 0
    return training_mask


def cross_validate_pls(
    gram: GramOperator, y: FloatArray, splits: Splits, factor_count: int, stop: Event | None = None
) -> FloatArray:
    """Return the PLS validation errors for 0 to `factor_count` factors."""
    if gram.tall_matrix is not None and len(splits) > 2 * _FOLD_BATCH_SIZE:
        return _cross_validate_tall_pls(gram.tall_matrix, y, splits, factor_count, stop)
    batches = []
    for folds, rows in _iter_fold_batches(splits, stop):
        steps = iter_pls_steps(gram, y, _build_training_mask(len(y), folds, rows), factor_count)
        batches.append([residuals[folds, :, rows] for residuals, _ in steps])
    return np.concatenate(batches, axis=1)


def _cross_validate_tall_pls(
    x: FloatArray, y: FloatArray, splits: Splits, factor_count: int, stop: Event | None
) -> FloatArray:
    """Cross-validate in time linear in the row count, where leave-one-out would be quadratic.

    The R factor of a QR decomposition has the same cross-products as all the rows, so a fold's
    training set is the rows of R plus its held-out rows with a weight of -1.
    """
    augmented = np.column_stack([np.ones(len(x)), x, y - y.mean(axis=0)])
    r_factor = np.linalg.qr(augmented, mode="r")
    batches = []
    for folds, rows in _iter_fold_batches(splits, stop):
        ones, reduced_x, reduced_y = np.hsplit(
            np.vstack([r_factor, augmented[rows]]), [1, 1 + x.shape[1]]
        )
        test_positions = len(r_factor) + np.arange(len(rows))
        training_mask = _build_training_mask(len(ones), folds, test_positions)
        training_mask[:, test_positions] -= 1
        steps = iter_pls_steps(
            GramOperator.from_rows(reduced_x),
            reduced_y,
            training_mask,
            factor_count,
            intercept_column=ones[:, 0],
        )
        batches.append([residuals[folds, :, test_positions] for residuals, _ in steps])
    return np.concatenate(batches, axis=1)


def compute_pls_duals(
    gram: GramOperator, y: FloatArray, splits: Splits, factor_count: int, stop: Event | None = None
) -> FloatArray:
    """Return (folds, targets, rows) duals; duals @ centred X is a fold's regression vector."""
    batches = []
    for folds, rows in _iter_fold_batches(splits, stop):
        *_, (_, duals) = iter_pls_steps(
            gram, y, _build_training_mask(len(y), folds, rows), factor_count, with_duals=True
        )
        batches.append(duals)
    return np.concatenate(batches)


def iter_pcr_folds(
    scores: FloatArray, y: FloatArray, splits: Splits, factor_count: int, stop: Event | None = None
) -> Iterator[tuple[IntArray, Subspace, FloatArray]]:
    """Yield each fold's test indices, principal subspace and (components, targets) y loadings.

    scores: from `compute_full_scores`. The subspaces are in the same coordinates.
    """
    centred = y - y.mean(axis=0)
    covariance = scores.T @ centred
    for test_indices in splits.get_test_indices():
        raise_if_stopped(stop)
        subspace = downdate_pca(scores, test_indices, factor_count)
        training_count = len(y) - len(test_indices)
        training_covariance = (
            covariance - (scores[test_indices] - subspace.centre).T @ centred[test_indices]
        )
        yield (
            test_indices,
            subspace,
            subspace.loadings.T
            @ training_covariance
            / (subspace.variances * (training_count - 1))[:, None],
        )


def cross_validate_pcr(
    scores: FloatArray, y: FloatArray, splits: Splits, factor_count: int, stop: Event | None = None
) -> FloatArray:
    """Return the PCR validation errors for 0 to `factor_count` components."""
    errors = []
    y_sum = y.sum(axis=0)
    for test_indices, subspace, y_loadings in iter_pcr_folds(scores, y, splits, factor_count, stop):
        steps = np.zeros((factor_count + 1, len(test_indices), y.shape[1]))
        steps[0] = y[test_indices] - (y_sum - y[test_indices].sum(axis=0)) / (
            len(y) - len(test_indices)
        )
        steps[1 : len(subspace) + 1] = (
            -subspace.compute_scores(scores[test_indices]).T[:, :, None] * y_loadings[:, None]
        )
        errors.append(steps.cumsum(axis=0))
    return np.concatenate(errors, axis=1)


def aggregate_errors_by_row(errors: FloatArray, splits: Splits) -> FloatArray:
    """Combine repeated predictions of a row, giving (models, len(predicted_rows), targets)."""
    return np.stack(
        [splits.aggregate_by_row(target_errors) for target_errors in errors.transpose(2, 0, 1)],
        axis=2,
    )


def compute_press(errors: FloatArray) -> FloatArray:
    """Return the PRESS of each model: its squared errors, summed over rows and targets."""
    return np.asarray(np.einsum("aij,aij->a", errors, errors))

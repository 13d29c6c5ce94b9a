"""The prior variance of each linear coefficient, learned from the marginal likelihood.

MacKay's fixed-point update sets a variance to (squared coefficient) / (degrees of freedom). Both
are pooled over neighbouring features first, which selects intervals and not single columns.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, block_diag, lapack
from scipy.ndimage import gaussian_filter1d

from wavepick.engine.gp.features import Block
from wavepick.engine.gp.linalg import (
    MIN_NOISE_FRACTION,
    add_to_diagonal,
    invert_cholesky_factor,
    sum_column_squares,
)
from wavepick.engine.utils.arrays import FloatArray

ITERATION_COUNT = 8
POOLING_FRACTION = 0.03
"""Standard deviation of the pooling window, as a fraction of the axis."""
MAX_DOF_FRACTION = 0.8
"""Of the rows. Noisy features can imitate the noise of y, whose variance then falls to 0 and
leaves row weights without effect. Limiting the degrees of freedom keeps it above 0."""
SHRINKAGE_DOF = 1.0
"""Degrees of freedom of the hyperprior that pulls each update toward that of its block."""


class RelevanceFit(NamedTuple):
    """prior_variances, coefficients: (features,). noise_variance: of a row of weight 1."""

    prior_variances: FloatArray
    coefficients: FloatArray
    noise_variance: float


class RidgeSolver:
    """Bayesian linear regression, factorized over the rows or the features, whichever is faster."""

    def __init__(self, features: FloatArray, y: FloatArray) -> None:
        self.features = features
        self.y = y
        is_tall = 3 * len(features) > 2 * features.shape[1]
        self.gram = features.T @ features if is_tall else None

    def solve(self, prior_ratios: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each coefficient over its prior standard deviation, and its degrees of freedom.

        prior_ratios: (features,) prior variances over the noise variance, which is taken as 1.
        """
        scales = np.sqrt(prior_ratios)
        if self.gram is not None:
            root = invert_cholesky_factor(add_to_diagonal(self.gram * scales * scales[:, None], 1))
            coefficients = root.T @ (root @ (scales * (self.y @ self.features)))
            return coefficients, np.maximum(1 - sum_column_squares(root), 0)
        scaled = self.features * scales
        root = invert_cholesky_factor(add_to_diagonal(scaled @ scaled.T, 1))
        whitened = blas.dtrmm(1, root, scaled.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
        return (root @ self.y) @ whitened, sum_column_squares(whitened)


def fit_ridge_ratio(features: FloatArray, y: FloatArray, sample_count: int) -> float:
    """Return the common prior variance, over the noise variance, of highest marginal likelihood.

    The likelihood can have several maxima, so a grid is searched. One reduction to tridiagonal
    form makes each grid point cost O(size). features, y: centred.
    """
    is_tall = len(features) > features.shape[1]
    gram = features.T @ features if is_tall else features @ features.T
    border = y @ features if is_tall else y
    # With `border` as the first column, the reduction rotates it onto the first coordinate. The
    # extra zero row and column keep the size above 1, which dptsv requires.
    bordered = np.zeros((len(gram) + 2, len(gram) + 2), order="F")
    bordered[1:-1, 0] = border
    bordered[1:-1, 1:-1] = gram
    _, diagonal, off_diagonal, _, _ = lapack.dsytrd(
        bordered, lower=True, lwork=32 * len(bordered), overwrite_a=True
    )
    rotated = np.zeros((len(gram) + 1, 1))
    rotated[0] = off_diagonal[0]
    total = float(y @ y)
    ratios = np.logspace(-1, 12, 40) / np.trace(gram)
    losses = []
    log_determinants = []
    for ratio in ratios:
        pivots, _, solution, _ = lapack.dptsv(
            1 + ratio * diagonal[1:], ratio * off_diagonal[1:], rotated
        )
        quadratic = rotated[0, 0] * solution[0, 0]
        misfit = max(total - ratio * quadratic if is_tall else quadratic, 1e-14 * total)
        log_determinants.append(np.log(pivots).sum())
        losses.append((sample_count - 1) * np.log(misfit) + log_determinants[-1])
    dof = np.gradient(log_determinants, np.log(ratios))
    return float(ratios[np.where(dof > MAX_DOF_FRACTION * (len(y) - 1), np.inf, losses).argmin()])


@lru_cache(maxsize=32)
def build_pooling_matrix(block: Block) -> FloatArray:
    """Return the (features, features) Gaussian weights that sum neighbours within each segment."""
    sigma = max(POOLING_FRACTION * block.size, 0.4)
    filters = [gaussian_filter1d(np.eye(length), sigma) for length in block.segment_lengths]
    return np.asarray(np.sqrt(2 * np.pi) * sigma * block_diag(*filters))


def fit_relevance(
    features: FloatArray, y: FloatArray, blocks: Sequence[Block], sample_count: int
) -> RelevanceFit:
    """features: (rows, features), y: (rows,); centred, then multiplied by sqrt(weight).

    Repeat scans stay apart, so that features that differ between them lose relevance. Their
    weights must add up to the sample's, and only `sample_count` rows count as observations.
    """
    energies = sum_column_squares(features)
    edges = np.cumsum([block.size for block in blocks])[:-1]
    # Every block starts with the same total variance.
    totals = np.concatenate([np.full(len(part), part.sum()) for part in np.split(energies, edges)])
    ratios = np.divide(1, totals, out=np.zeros_like(totals), where=energies > 0)
    ratios *= fit_ridge_ratio(features * np.sqrt(ratios), y, sample_count)
    # With repeat scans, the fitted degrees of freedom can exceed sample_count.
    min_residual_dof = sample_count / 5 if sample_count < len(y) else 0
    solver = RidgeSolver(features, y)
    for iteration in range(ITERATION_COUNT + 1):
        ratios /= max(1, MIN_NOISE_FRACTION * (ratios @ energies))
        standardized, dof = solver.solve(ratios)
        coefficients = standardized * np.sqrt(ratios)
        residuals = y - features @ coefficients
        # At the optimum this equals RSS / (residual dof), but it has no 0 / 0 at interpolation.
        noise_variance = (residuals @ residuals + standardized @ standardized) / (sample_count - 1)
        if iteration == ITERATION_COUNT:
            break
        statistics = np.split(np.stack([standardized**2 / noise_variance, dof]), edges, axis=1)
        updates = []
        for block, values in zip(blocks, statistics, strict=True):
            block_update = (values[0].sum() + 0.1) / (values[1].sum() + 0.1)
            energy, local_dof = (
                values @ build_pooling_matrix(block) if block.segment_lengths else values
            )
            updates.append((energy + SHRINKAGE_DOF * block_update) / (local_dof + SHRINKAGE_DOF))
        residual_dof = max(sample_count - 1 - dof.sum(), min_residual_dof)
        noise_update = (residuals @ residuals / noise_variance + 0.1) / (residual_dof + 0.1)
        if dof.sum() > MAX_DOF_FRACTION * (len(y) - 1):
            noise_update = max(noise_update, 2)
        ratios *= np.concatenate(updates) / noise_update
    return RelevanceFit(ratios * noise_variance, coefficients, float(noise_variance))

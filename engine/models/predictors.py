"""The fitted functions of single models. Each maps shape (rows, inputs) to (rows, targets).

Users log a model's hash, so the order of `get_hashed_parameters` never changes.
"""

from dataclasses import dataclass

import numpy as np

from wavepick.engine.utils.arrays import FloatArray

_BATCH_ROW_COUNT = 512


def compute_squared_distances(rows: FloatArray, other_rows: FloatArray) -> FloatArray:
    """Return the squared Euclidean distances, shape (len(rows), len(other_rows))."""
    # Centring keeps the digits that a common offset would cancel.
    centre = other_rows.mean(axis=0)
    left = rows - centre
    right = other_rows - centre
    norms = np.einsum("ij,ij->i", left, left)[:, None] + np.einsum("ij,ij->i", right, right)
    return np.asarray(np.maximum(norms - 2 * left @ right.T, 0))


def compute_matern_distances(points: FloatArray, support: FloatArray) -> FloatArray:
    """Return sqrt(5) times the distances of centred points, shape (len(points), len(support))."""
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    right = np.column_stack([-2 * support, np.ones(len(support)), (support**2).sum(axis=1)])
    squares = left @ (5 * right).T
    return np.asarray(np.sqrt(np.abs(squares, out=squares), out=squares))


def evaluate_matern(points: FloatArray, support: FloatArray) -> FloatArray:
    """Return the Matern 5/2 kernel of unit length scale, shape (len(points), len(support))."""
    distances = compute_matern_distances(points, support)
    return np.asarray((1 + distances * (1 + distances / 3)) * np.exp(-distances))


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """intercept + x @ coefficients, of shapes (targets,) and (inputs, targets), in raw units."""

    intercept: FloatArray
    coefficients: FloatArray

    def __call__(self, inputs: FloatArray) -> FloatArray:
        return self.intercept + inputs @ self.coefficients

    def get_hashed_parameters(self) -> list[FloatArray | float]:
        return [self.intercept, self.coefficients]


@dataclass(frozen=True, eq=False)
class KernelPredictor:
    """intercept + the sum over i of weights[i] * exp(-gamma * |x - support[i]|^2).

    Attributes:
        intercept: Shape (targets,).
        weights: Shape (calibration rows, targets).
        support: Shape (calibration rows, inputs). The models of one job share this array.
    """

    intercept: FloatArray
    weights: FloatArray
    support: FloatArray
    gamma: float

    def __call__(self, inputs: FloatArray) -> FloatArray:
        kernel = np.exp(-self.gamma * compute_squared_distances(inputs, self.support))
        return np.asarray(self.intercept + kernel @ self.weights)

    def get_hashed_parameters(self) -> list[FloatArray | float]:
        return [self.intercept, self.weights, self.support, self.gamma]


@dataclass(frozen=True, eq=False)
class NetworkPredictor:
    """One tanh layer on scores, plus a linear term in the same scores.

    Attributes:
        centre: Shape (inputs,).
        projection: Shape (inputs, scores).
        hidden_weights: Shape (scores, units).
        hidden_bias: Shape (units,).
        output_weights: Shape (units, targets).
        direct_weights: Shape (scores, targets).
        intercept: Shape (targets,).
    """

    centre: FloatArray
    projection: FloatArray
    hidden_weights: FloatArray
    hidden_bias: FloatArray
    output_weights: FloatArray
    direct_weights: FloatArray
    intercept: FloatArray

    def __call__(self, inputs: FloatArray) -> FloatArray:
        scores = (inputs - self.centre) @ self.projection
        hidden = np.tanh(scores @ self.hidden_weights + self.hidden_bias)
        return np.asarray(
            self.intercept + scores @ self.direct_weights + hidden @ self.output_weights
        )

    def get_hashed_parameters(self) -> list[FloatArray | float]:
        return [
            self.centre,
            self.projection,
            self.hidden_weights,
            self.hidden_bias,
            self.output_weights,
            self.direct_weights,
            self.intercept,
        ]


@dataclass(frozen=True, eq=False)
class GaussianProcessPredictor:
    """The posterior mean of a process with a linear and a Matern 5/2 kernel, for one target.

        scores = ((x - centre) @ projection) * score_scales
        d[i] = sqrt(5) * |scores - support[i]|
        value = intercept + x @ coefficients
                + the sum over i of support_weights[i] * (1 + d[i] + d[i]^2 / 3) * exp(-d[i])
        value = max(value, 0)^2, if is_square_root
        prediction = output_offset + output_scale * value

    Attributes:
        coefficients, centre: Shape (inputs,).
        projection: Shape (inputs, scores). It and `centre` are shared with the model's Leverage.
        score_scales: Shape (scores,).
        support: Shape (points, scores).
        support_weights: Shape (points,).
        output_offset, output_scale: The correction of a transfer.
    """

    intercept: float
    coefficients: FloatArray
    centre: FloatArray
    projection: FloatArray
    score_scales: FloatArray
    support: FloatArray
    support_weights: FloatArray
    is_square_root: bool
    output_offset: float = 0.0
    output_scale: float = 1.0

    def __call__(self, inputs: FloatArray) -> FloatArray:
        values = self.intercept + inputs @ self.coefficients
        for start in range(0, len(inputs), _BATCH_ROW_COUNT):
            batch = slice(start, start + _BATCH_ROW_COUNT)
            scores = (inputs[batch] - self.centre) @ self.projection * self.score_scales
            values[batch] += evaluate_matern(scores, self.support) @ self.support_weights
        if self.is_square_root:
            values = np.maximum(values, 0) ** 2
        return np.asarray(self.output_offset + self.output_scale * values[:, None])

    def get_hashed_parameters(self) -> list[FloatArray | float]:
        return [
            self.intercept,
            self.coefficients,
            self.centre,
            self.projection,
            self.score_scales,
            self.support,
            self.support_weights,
            self.is_square_root,
            self.output_offset,
            self.output_scale,
        ]


@dataclass(frozen=True, eq=False)
class Leverage:
    """h = offset + |(x - centre) @ basis|^2, for a row of weight 1.

    For least squares, basis @ basis.T is the inverse of the weighted, centred cross-product
    matrix, so it also gives the coefficients' standard errors.
    """

    centre: FloatArray
    basis: FloatArray
    offset: float

    def __call__(self, inputs: FloatArray) -> FloatArray:
        scores = (inputs - self.centre) @ self.basis
        return np.asarray(self.offset + np.einsum("ij,ij->i", scores, scores))

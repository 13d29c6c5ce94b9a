"""Standardisation of columns, and detection of redundant ones. Does not import numba."""

from dataclasses import dataclass

import numpy as np

from wavepick.engine.search.kernels.workspace import MIN_SQUARED_RESIDUAL
from wavepick.engine.utils.arrays import BoolArray, FloatArray

_NEIGHBOUR_COUNT = 3
_RELATIVE_TOLERANCE = 8 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False)
class StandardisedColumns:
    """unit_columns[j] = sqrt(weights) * (column j - means[j]) / norms[j], which has norm 1."""

    unit_columns: FloatArray
    means: FloatArray
    norms: FloatArray


def standardise_columns(values: FloatArray, weights: FloatArray) -> StandardisedColumns:
    """Centre, weight and scale the columns of `values`, of shape (row_count, column_count).

    A constant column becomes zeros.
    """
    normalised_weights = weights / weights.sum()
    means = normalised_weights @ values
    unit_columns = np.ascontiguousarray((values - means).T)
    # A second pass removes the rounding error of subtracting a large mean.
    mean_correction = unit_columns @ normalised_weights
    unit_columns -= mean_correction[:, None]
    unit_columns *= np.sqrt(weights)
    unit_columns[find_constant_columns(values)] = 0
    max_magnitudes = np.maximum(np.abs(unit_columns).max(axis=1), np.finfo(np.float64).tiny)
    unit_columns /= max_magnitudes[:, None]  # so that squares neither overflow nor underflow
    scaled_norms = np.maximum(np.sqrt(np.einsum("ij,ij->i", unit_columns, unit_columns)), 1.0)
    unit_columns /= scaled_norms[:, None]
    return StandardisedColumns(unit_columns, means + mean_correction, scaled_norms * max_magnitudes)


def compute_r_factor(matrix: FloatArray) -> FloatArray:
    """Return R of the QR factorisation, which has the same Gram matrix as `matrix`."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def find_constant_columns(values: FloatArray) -> BoolArray:
    """Return a mask of the columns whose range is within rounding error."""
    maxima = values.max(axis=0)
    minima = values.min(axis=0)
    return np.asarray(
        maxima - minima <= _RELATIVE_TOLERANCE * np.maximum(np.abs(maxima), np.abs(minima))
    )


def find_duplicate_columns(unit_columns: FloatArray) -> BoolArray:
    """Return a mask of the columns that equal an earlier column, up to sign."""
    directions = np.random.default_rng(0).normal(size=(unit_columns.shape[1], 2))
    # Equal columns have equal random projections, so only close projections are compared.
    projections = np.abs(unit_columns @ (directions / np.linalg.norm(directions, axis=0)))
    order = np.argsort(projections[:, 0], kind="stable")
    tolerance = 2 * MIN_SQUARED_RESIDUAL**0.5
    starts, ends = np.searchsorted(
        projections[order, 0], projections[:, 0] + [[-tolerance], [tolerance]]
    )
    is_duplicate = np.zeros(len(unit_columns), dtype=bool)
    for column in np.flatnonzero(ends - starts > 1):
        candidates = order[starts[column] : ends[column]]
        candidates = candidates[(candidates < column) & ~is_duplicate[candidates]]
        candidates = candidates[
            np.abs(projections[candidates, 1] - projections[column, 1]) <= tolerance
        ]
        is_duplicate[column] = (
            1 - (unit_columns[candidates] @ unit_columns[column]) ** 2 < MIN_SQUARED_RESIDUAL
        ).any()
    return is_duplicate


def find_dependent_columns(unit_columns: FloatArray) -> BoolArray:
    """Return a mask of the columns that depend linearly on the three preceding independent ones."""
    is_dependent = np.zeros(len(unit_columns), dtype=bool)
    independent_columns: list[int] = []
    for column in range(len(unit_columns)):
        window = [*independent_columns[-_NEIGHBOUR_COUNT:], column]
        last_pivot = compute_r_factor(unit_columns[window].T)[-1, -1]
        is_dependent[column] = last_pivot**2 < MIN_SQUARED_RESIDUAL
        if not is_dependent[column]:
            independent_columns.append(column)
    return is_dependent

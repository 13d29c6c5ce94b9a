"""Brute-force subset search and ill-conditioned test data. Imports no product code."""

from itertools import combinations, islice
from math import comb
from typing import NamedTuple

import numpy as np

EPSILON = np.finfo(float).eps
MAX_VIF = 1e12


class RegressionData(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray


class SubsetScores(NamedTuple):
    """`residual` is sqrt(1 - r2), and `rounding_bound` is a bound on its rounding error."""

    subsets: np.ndarray
    residual: np.ndarray
    rounding_bound: np.ndarray
    max_vif: np.ndarray


def normalize_columns(data):
    """Return the centred, weighted, unit-norm columns, with y last. Constant ones are zeros."""
    table = np.column_stack([data.x, data.y])
    table = table - table[0]
    table = table / np.maximum(np.abs(table).max(axis=0), 1e-300)
    table = table - np.average(table, axis=0, weights=data.weights)
    table = table * np.sqrt(data.weights)[:, None]
    return table / np.maximum(np.linalg.norm(table, axis=0), 1e-300)


def score_subsets_by_qr(data, subsets):
    """Score each subset by a Householder QR of its columns and y."""
    unit_columns = normalize_columns(data).T
    subsets = iter(subsets)
    chunk_results = []
    while chunk := list(islice(subsets, 10_000)):
        chunk = np.array(chunk)
        r = np.linalg.qr(
            unit_columns[np.column_stack([chunk, np.full(len(chunk), -1)])].mT, mode="r"
        )
        r_factors = r[:, :-1, :-1].copy()
        is_singular = np.abs(np.diagonal(r_factors, axis1=1, axis2=2)).min(axis=1) < 1e-9
        r_factors[is_singular] = np.eye(chunk.shape[1])
        inverse = np.linalg.inv(r_factors)
        residual = np.abs(r[:, -1, -1])
        max_vif = np.where(is_singular, np.inf, (inverse**2).sum(axis=2).max(axis=1))
        # To first order, the residual norm changes by each column's error times its coefficient.
        rounding_bound = 16 * EPSILON * (1 + np.abs(inverse @ r[:, :-1, -1:]).sum(axis=(1, 2)))
        chunk_results.append((chunk, residual, rounding_bound, max_vif))
    return SubsetScores(*map(np.concatenate, zip(*chunk_results, strict=True)))


def score_all_subsets(data, size):
    return score_subsets_by_qr(data, combinations(range(data.x.shape[1]), size))


def score_candidate_subsets(data, size, max_score):
    """Score every subset whose 1 - r2 may be below `max_score`, without a QR for each.

    All but the last two columns are projected out, and those two are solved in closed form.
    """
    unit_columns = normalize_columns(data)
    candidates = []
    for base in combinations(range(data.x.shape[1] - 2), size - 2):
        first = max(base, default=-1) + 1
        q = np.linalg.qr(unit_columns[:, base])[0]
        residuals = unit_columns[:, first:] - q @ (q.T @ unit_columns[:, first:])
        x = residuals[:, :-1] / np.linalg.norm(residuals[:, :-1], axis=0)
        y = residuals[:, -1]
        correlations = x.T @ x
        y_products = y @ x
        gain = (y_products - correlations * y_products[:, None]) ** 2
        is_candidate = (
            gain
            >= (y @ y - max_score * 1.001 - y_products[:, None] ** 2)
            * (1 - correlations * correlations)
            - 1e-13
        )
        candidates += [
            (*base, first + i, first + j) for i, j in np.argwhere(np.triu(is_candidate, 1))
        ]
    return score_subsets_by_qr(data, candidates)


def assert_is_top_k(ranking, all_scores, top_k):
    """Assert that `ranking` is the sorted `top_k` of `all_scores`, up to rounding error."""
    subsets = list(map(tuple, ranking.subsets.tolist()))
    assert len(set(subsets)) == len(subsets) <= top_k
    keys = list(zip(ranking.scores.tolist(), subsets, strict=True))
    assert keys == sorted(keys)
    index_by_subset = {
        subset: index for index, subset in enumerate(map(tuple, all_scores.subsets.tolist()))
    }
    ranked_indices = np.array([index_by_subset[subset] for subset in subsets], dtype=int)
    assert (all_scores.max_vif[ranked_indices] < MAX_VIF * 1.001).all(), "a set is singular"
    is_wrong = (
        np.abs(ranking.scores**0.5 - all_scores.residual[ranked_indices])
        > all_scores.rounding_bound[ranked_indices]
    )
    assert not is_wrong.any(), f"wrong score for {ranking.subsets[is_wrong][0]}"
    threshold = ranking.scores[-1] ** 0.5 if len(subsets) == top_k else np.inf
    is_missed = all_scores.residual + all_scores.rounding_bound < threshold
    is_missed &= all_scores.max_vif < MAX_VIF * 0.999
    is_missed[ranked_indices] = False
    assert not is_missed.any(), (
        f"missed {is_missed.sum()} sets, such as {all_scores.subsets[is_missed][0]}"
    )


def generate_band_mixtures(rng, row_count, column_count, noise, band_count=6):
    """Return mixtures of Gaussian bands, and the concentration of the first band."""
    centres = rng.uniform(0, 1, (band_count, 1))
    widths = rng.uniform(0.05, 0.3, (band_count, 1))
    shapes = np.exp(-(((np.linspace(0, 1, column_count) - centres) / widths) ** 2))
    concentrations = rng.uniform(0.5, 1.5, (row_count, band_count))
    return concentrations @ shapes + rng.normal(
        0, noise, (row_count, column_count)
    ), concentrations[:, 0]


def _generate_random_walks(rng, row_count, column_count):
    return rng.normal(size=(row_count, column_count)).cumsum(axis=1)


def _generate_response(rng, x, noise=0.1):
    columns = rng.choice(x.shape[1], min(x.shape[1], rng.integers(1, 7)), replace=False)
    y = x[:, columns] @ rng.normal(size=len(columns))
    return y + rng.normal(0, noise * y.std(), len(y))


def _generate_collinear(rng, row_count, column_count):
    perturbations = _generate_random_walks(rng, row_count, column_count)
    x = rng.normal(size=(row_count, 1)) + 10 ** rng.uniform(-6.5, -2) * perturbations
    return x, _generate_response(rng, perturbations)


def _generate_smoothed(rng, row_count, column_count):
    x = _generate_random_walks(rng, row_count, column_count + 40)
    kernel = np.exp(-((np.arange(-20, 21) / rng.uniform(2, 6)) ** 2))
    smoothed = np.array([np.convolve(row, kernel, "valid") for row in x])
    return smoothed, _generate_response(rng, x[:, 20:-20])


def _generate_interpolated(rng, row_count, column_count):
    knots = _generate_random_walks(rng, row_count, column_count // 2 + 1)
    positions = np.linspace(0, knots.shape[1] - 1, column_count)
    x = np.array([np.interp(positions, np.arange(len(row)), row) for row in knots])
    return x.round(rng.choice([4, 5, 6, 16])), _generate_response(rng, knots)


def _generate_duplicated(rng, row_count, column_count):
    x = _generate_random_walks(rng, row_count, column_count)
    for target, source in rng.integers(column_count, size=(column_count // 3, 2)):
        x[:, target] = x[:, source] * rng.choice([1, 1, -1, 3.7])
        x[:, target] += rng.choice([0, 0, 1e-6, 1e-5]) * rng.normal(size=row_count)
    return x, _generate_response(rng, x)


def _generate_constant(rng, row_count, column_count):
    x = _generate_random_walks(rng, row_count, column_count)
    y = _generate_response(rng, x)
    x[:, rng.integers(column_count, size=3)] = [0, 0.1, 1e5 / 3]
    return x, y


def _generate_nearly_noiseless(rng, row_count, column_count):
    x, y = generate_band_mixtures(
        rng, row_count, column_count, 10 ** rng.uniform(-8, -4), rng.integers(3, 10)
    )
    return x, y + rng.normal(0, 10 ** rng.uniform(-8, -2), row_count)


def _generate_exact_fit(rng, row_count, column_count):
    x = _generate_random_walks(rng, row_count, column_count)
    return x, _generate_response(rng, x, noise=rng.choice([0, 0, 1e-12, 1e-8]))


def _generate_extreme_units(rng, row_count, column_count):
    x, y = generate_band_mixtures(rng, row_count, column_count, 1e-3)
    x = (x + rng.choice([0, 1e7], column_count)) * 10 ** rng.uniform(-150, 150, column_count)
    return x, (y + rng.choice([0, 1e7])) * 10 ** rng.uniform(-150, 150)


def _generate_orthogonal(rng, row_count, column_count):
    signs = np.ones((1, 1))
    while len(signs) < max(row_count, column_count + 2):
        signs = np.block([[signs, signs], [signs, -signs]])
    x = signs[:, 1 : column_count + 1]
    return x, x @ rng.integers(0, 3, column_count) + signs[:, -1]


def _generate_integers(rng, row_count, column_count):
    x = rng.integers(0, rng.integers(2, 4), (row_count, column_count)).astype(float)
    return x, rng.permutation(row_count) % 3.0


def _generate_noise(rng, row_count, column_count):
    return rng.normal(size=(row_count, column_count)), rng.normal(size=row_count)


DATA_GENERATORS = {
    generate.__name__.removeprefix("_generate_"): generate
    for generate in (
        _generate_collinear,
        _generate_smoothed,
        _generate_interpolated,
        _generate_duplicated,
        _generate_constant,
        _generate_nearly_noiseless,
        _generate_exact_fit,
        _generate_extreme_units,
        _generate_orthogonal,
        _generate_integers,
        _generate_noise,
    )
}


def generate_hard_case(kind, size, seed, max_subset_count):
    """Return data with at most `max_subset_count` subsets of `size` columns, and a top_k."""
    rng = np.random.default_rng([list(DATA_GENERATORS).index(kind), size, seed])
    max_column_count = max(
        width for width in range(size, 120) if comb(width, size) <= max_subset_count
    )
    column_count = rng.choice(
        [
            max_column_count,
            max_column_count,
            max_column_count - 1,
            rng.integers(size, max_column_count + 1),
        ]
    )
    x, y = DATA_GENERATORS[kind](rng, rng.choice([12, 12, 13, 14, 20, 33, 60]), column_count)
    weights = 10 ** rng.uniform(-2, 2, len(y)) if rng.random() < 0.3 else np.ones(len(y))
    top_k = rng.choice([1, 1, 2, 7, 30, 100, 1000, min(comb(column_count, size) + 3, 5000)])
    return RegressionData(x, y, weights), int(top_k)

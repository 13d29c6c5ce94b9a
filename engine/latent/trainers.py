"""The trainers of the latent methods. Each returns a predictor for every factor count."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Event
from typing import Self

import numpy as np

from wavepick.engine.latent.cross_validation import (
    GramOperator,
    compute_press,
    cross_validate_pcr,
    cross_validate_pls,
    iter_pls_steps,
)
from wavepick.engine.latent.factors import FactorModel, fit_pcr, fit_pls
from wavepick.engine.models.model import Predictor
from wavepick.engine.models.predictors import KernelPredictor, compute_squared_distances
from wavepick.engine.settings import Settings
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.groups import renumber_labels
from wavepick.engine.validation.principal import compute_full_scores, fit_pca
from wavepick.engine.validation.splitters import Splits, build_configured_folds, split_k_fold
lazy from wavepick.engine.latent.network import fit_networks

# Multiples of 1 / median squared distance. Spectra are mostly near linear, so most are wide.
_GAMMA_MULTIPLIERS = 4.0 ** np.arange(-3, 2)
_NETWORK_FOLD_COUNT = 5
_MAX_REFIT_COUNT = 1000


@dataclass(frozen=True, eq=False)
class LatentProblem:
    """The training data and settings of one latent regression.

    x: (rows, columns).
    y: (rows, targets).
    groups: (rows,), numbered from 0.
    rounding_errors: (draws, columns), as from `simulate_rounding_errors`.
    """

    x: FloatArray
    y: FloatArray
    groups: IntArray
    max_factor_count: int
    settings: Settings
    rounding_errors: FloatArray
    stop_event: Event | None = None

    @cached_property
    def gram(self) -> GramOperator:
        return GramOperator.from_spectra(self.x)

    @cached_property
    def tuning_splits(self) -> Splits:
        """K-fold splits for hyperparameter tuning, where leave-one-out would be too slow."""
        return build_configured_folds(self.settings, self.groups)

    @property
    def jackknife_splits(self) -> Splits:
        """Leave-one-out splits, capped at `_MAX_REFIT_COUNT` folds."""
        return split_k_fold(self.groups, _MAX_REFIT_COUNT, self.settings.seed)

    def select_columns(self, columns: IntArray) -> Self:
        return replace(self, x=self.x[:, columns], rounding_errors=self.rounding_errors[:, columns])

    def fit_pls(self) -> FactorModel:
        """Fit up to `max_factor_count` PLS factors, without those that fit only rounding."""
        return fit_pls(self.x, self.y, self.max_factor_count).drop_rounding_factors(
            self.rounding_errors
        )

    def fit_pcr(self, scores: FloatArray | None = None) -> FactorModel:
        """Fit PCR with the limits of `fit_pls`. `scores` caches `compute_full_scores(x)`."""
        factor_model = fit_pcr(self.x, self.y, self.max_factor_count, scores)
        return factor_model.drop_rounding_factors(self.rounding_errors)

    def drop_rows(self, test_indices: IntArray) -> Self:
        train_indices = np.delete(np.arange(len(self.x)), test_indices)
        return replace(
            self,
            x=self.x[train_indices],
            y=self.y[train_indices],
            groups=renumber_labels(self.groups[train_indices]),
        )


@dataclass(frozen=True, eq=False)
class FittedRegression:
    """The result of a trainer.

    predictors: for 1, 2, ... factors.
    factor_model: the model itself if it is linear, otherwise the linear model for its leverage.
    cross_validate: returns the errors on given splits, shaped as in `cross_validation`.
    fallback_splits: fewer splits, for methods that are slow to validate.
    """

    predictors: list[Predictor]
    factor_model: FactorModel
    cross_validate: Callable[[Splits], FloatArray]
    fallback_splits: Splits | None = None

    def select_splits(self, splits: Splits) -> Splits:
        """Return `splits`, or `fallback_splits` if `splits` has over twice as many folds."""
        fallback = self.fallback_splits
        return fallback if fallback and len(splits) > 2 * len(fallback) else splits


RegressionTrainer = Callable[[LatentProblem], FittedRegression]


def _build_linear_regression(
    factor_model: FactorModel, cross_validate: Callable[[Splits], FloatArray]
) -> FittedRegression:
    return FittedRegression(
        [factor_model.build_predictor(index + 1) for index in range(len(factor_model))],
        factor_model,
        cross_validate,
    )


def train_pls(problem: LatentProblem) -> FittedRegression:
    factor_model = problem.fit_pls()
    return _build_linear_regression(
        factor_model,
        lambda splits: cross_validate_pls(
            problem.gram, problem.y, splits, len(factor_model), problem.stop_event
        ),
    )


def train_pcr(problem: LatentProblem) -> FittedRegression:
    scores = compute_full_scores(problem.x, problem.max_factor_count)
    factor_model = problem.fit_pcr(scores)
    return _build_linear_regression(
        factor_model,
        lambda splits: cross_validate_pcr(
            scores, problem.y, splits, len(factor_model), problem.stop_event
        ),
    )


def fit_kernel_predictors(
    x: FloatArray, y: FloatArray, distances: FloatArray, gamma: float, factor_count: int
) -> list[KernelPredictor]:
    """Fit kernel PLS (Rosipal and Trejo 2001) for 1 to `factor_count` factors.

    distances: (rows, rows), the squared distances between the rows of `x`.
    """
    kernel = np.exp(-gamma * distances)
    steps = iter_pls_steps(
        build_rbf_gram(distances, gamma), y, np.ones((1, len(x))), factor_count, with_duals=True
    )
    weights = [(duals[0] - duals[0].mean(axis=1, keepdims=True)).T for _, duals in steps][1:]
    means = kernel.mean(axis=0)
    return [
        KernelPredictor(y.mean(axis=0) - means @ dual_weights, dual_weights, x, gamma)
        for dual_weights in weights
    ]


def build_rbf_gram(distances: FloatArray, gamma: float) -> GramOperator:
    # Centring removes the 1 anyway, and a wide kernel keeps more digits without it.
    return GramOperator.from_kernel(np.expm1(-gamma * distances))


def train_kernel_pls(problem: LatentProblem) -> FittedRegression:
    """Fit kernel PLS, with the gamma of lowest PRESS for each factor count."""
    x = problem.x
    y = problem.y
    max_factor_count = problem.max_factor_count
    distances = compute_squared_distances(x, x)
    # Rounding gives identical spectra a small nonzero distance.
    nonzero_distances = distances[distances > 1e-12 * distances.max()]
    gammas = _GAMMA_MULTIPLIERS / np.median(nonzero_distances)

    def cross_validate_gamma(gamma: float, splits: Splits, factor_count: int) -> FloatArray:
        return cross_validate_pls(
            build_rbf_gram(distances, gamma), y, splits, factor_count, problem.stop_event
        )

    press_by_gamma = [
        compute_press(cross_validate_gamma(gamma, problem.tuning_splits, max_factor_count))
        for gamma in gammas
    ]
    best_gammas: list[float] = gammas[np.argmin(press_by_gamma, axis=0)].tolist()
    max_count_by_gamma = {gamma: factor_count for factor_count, gamma in enumerate(best_gammas)}
    predictors_by_gamma = {
        gamma: fit_kernel_predictors(x, y, distances, gamma, factor_count)
        for gamma, factor_count in max_count_by_gamma.items()
    }

    def cross_validate(splits: Splits) -> FloatArray:
        errors_by_gamma = {
            gamma: cross_validate_gamma(gamma, splits, factor_count)
            for gamma, factor_count in max_count_by_gamma.items()
        }
        return np.stack(
            [errors_by_gamma[gamma][factor_count] for factor_count, gamma in enumerate(best_gammas)]
        )

    predictors: list[Predictor] = [
        predictors_by_gamma[best_gammas[factor_count]][factor_count - 1]
        for factor_count in range(1, max_factor_count + 1)
    ]
    fallback_splits = problem.tuning_splits if problem.groups.max() >= _MAX_REFIT_COUNT else None
    return FittedRegression(predictors, problem.fit_pls(), cross_validate, fallback_splits)


def train_network(problem: LatentProblem) -> FittedRegression:
    """Fit a network for each number of principal scores."""
    x = problem.x
    y = problem.y
    seed = problem.settings.seed
    unit_count = problem.settings.hidden_units
    stop = problem.stop_event
    factor_model = problem.fit_pcr()

    def compute_fold_errors(test_indices: IntArray) -> FloatArray:
        fold = problem.drop_rows(test_indices)
        subspace = fit_pca(fold.x, len(factor_model))
        networks = fit_networks(subspace, fold.x, fold.y, fold.groups, seed, stop, unit_count)
        errors = [
            y[test_indices] - fold.y.mean(axis=0),
            *(y[test_indices] - network(x[test_indices]) for network in networks),
        ]
        return np.stack(errors + errors[-1:] * (len(factor_model) - len(networks)))

    return FittedRegression(
        list(fit_networks(factor_model.subspace, x, y, problem.groups, seed, stop, unit_count)),
        factor_model,
        lambda splits: np.concatenate(
            [compute_fold_errors(test_indices) for test_indices in splits.get_test_indices()],
            axis=1,
        ),
        split_k_fold(problem.groups, _NETWORK_FOLD_COUNT, seed),
    )

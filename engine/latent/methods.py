"""The latent methods and their traits. Each fits one model per factor count."""

import math
from dataclasses import dataclass, replace
from threading import Event
from typing import Literal

import numpy as np

from wavepick.engine.errors import Stopped, raise_if_stopped
from wavepick.engine.latent.cross_validation import (
    aggregate_errors_by_row,
    compute_max_factor_count,
)
from wavepick.engine.latent.trainers import (
    FittedRegression,
    LatentProblem,
    RegressionTrainer,
    train_kernel_pls,
    train_network,
    train_pcr,
    train_pls,
)
from wavepick.engine.latent.variable_selection import (
    SELECTORS,
    VariableSelector,
    select_by_t2,
    select_by_uve,
)
from wavepick.engine.models.method import FitContext, MethodResult, TrainingSet
from wavepick.engine.models.model import ClassLimits, Model, ModelFamily
from wavepick.engine.settings import Settings
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.splitters import build_inner_splits
lazy from wavepick.engine.search.columns import find_constant_columns
lazy from wavepick.engine.validation.metrics import (
    compute_fit_statistics,
    compute_prediction_statistics,
    iter_model_statistics,
)

_MAX_KERNEL_ROW_COUNT = 5000  # kernel PLS holds several rows-by-rows arrays


@dataclass(frozen=True)
class LatentMethod:
    """A `Method` that fits all of `training.targets` jointly, and its traits.

    target_type: the references that it accepts. Classes have one 0/1 target column each.
    selector: selects the wavelengths before `trainer` runs.
    has_loadings: the model is linear, with loadings and a regression vector.
    is_pls: the factors are those of linear PLS.
    is_slow_to_validate: cross-validation repeats a costly nonlinear fit.
    """

    kind: str
    trainer: RegressionTrainer
    target_type: Literal["numbers", "classes"] = "numbers"
    selector: VariableSelector | None = None
    max_row_count: float = math.inf
    has_loadings: bool = True
    is_pls: bool = True
    is_slow_to_validate: bool = False

    @property
    def is_pcr(self) -> bool:
        """Whether the model is a linear regression on principal components."""
        return self.has_loadings and not self.is_pls

    def __call__(
        self, training: TrainingSet, settings: Settings, context: FitContext
    ) -> MethodResult:
        try:
            result = self._fit_models(training, settings, context)
        except Stopped:
            return MethodResult([])
        context.report_progress(self.kind, 1.0)
        return MethodResult(result.models) if context.is_nested_fold else result

    def _fit_models(
        self, training: TrainingSet, settings: Settings, context: FitContext
    ) -> MethodResult:
        raise_if_stopped(context.stop_event)
        context.report_progress(self.kind, 0.0)
        title = self.kind
        if training.pipeline.name != "none":
            title += f" on {training.pipeline.name}"
        problem = build_latent_problem(training, settings, context.stop_event)
        degenerate_result = MethodResult(
            [], [f"{title} has no model: too few samples differ from each other."]
        )
        if problem.max_factor_count < 1:
            return degenerate_result
        if len(training.x) > self.max_row_count:
            return MethodResult(
                [], [f"{title} has no model: it takes {self.max_row_count} rows at most."]
            )
        input_columns = np.arange(training.x.shape[1])
        notes = []
        if self.selector:
            input_columns = self.selector(problem).columns
            if not len(input_columns):
                return MethodResult(
                    [], [f"{title} has no model: no wavelength did better than noise."]
                )
            notes.append(f"{title} kept {len(input_columns)} of {training.x.shape[1]} wavelengths.")
            problem = problem.select_columns(input_columns)
        regression = self.trainer(problem)
        factor_count = len(regression.predictors)
        held_out = None
        if not context.is_nested_fold:
            context.report_progress(self.kind, 0.3)
            requested_splits = build_inner_splits(settings, training.groups)
            splits = regression.select_splits(requested_splits)
            if splits is not requested_splits:
                notes.append(
                    f"{self.kind}'s prediction statistics come from {len(splits)} folds, since "
                    f"{len(requested_splits)} would take too long."
                )
            factor_count = min(factor_count, compute_max_factor_count(len(training.y), splits))
            errors = regression.cross_validate(splits)[1 : factor_count + 1]
            held_out = (splits.predicted_rows, aggregate_errors_by_row(errors, splits))
        if factor_count < 1:
            return degenerate_result
        if factor_count < settings.factors:
            notes.append(
                f"{title} stops at {factor_count} of {settings.factors} factors: "
                "the data support no more."
            )
        models = self._build_models(
            training, problem, input_columns, regression, factor_count, held_out
        )
        return MethodResult(models, notes)

    def _build_models(
        self,
        training: TrainingSet,
        problem: LatentProblem,
        input_columns: IntArray,
        regression: FittedRegression,
        factor_count: int,
        held_out: tuple[IntArray, FloatArray] | None,
    ) -> list[Model]:
        y = problem.y
        predictors = regression.predictors[:factor_count]
        residuals = np.stack([y - predictor(problem.x) for predictor in predictors])
        statistics_by_target = [
            _compute_target_statistics(y, residuals, held_out, target)
            for target in range(y.shape[1])
        ]
        statistics = list(zip(*statistics_by_target, strict=True))
        classes = (
            ClassLimits.from_names(training.targets) if self.target_type == "classes" else None
        )
        models = []
        for size, predictor in enumerate(predictors, 1):
            if classes and held_out:
                rows, errors = held_out
                predicted = y[rows] - errors[size - 1]
                accuracy = float(np.mean(predicted.argmax(axis=1) == y[rows].argmax(axis=1)))
                for class_statistics in statistics[size - 1]:
                    class_statistics["accuracy"] = accuracy
            models.append(
                Model(
                    kind=self.kind,
                    name=f"{self.kind}{size}",
                    size=size,
                    family=ModelFamily(self.kind, size, training.pipeline.name),
                    chain=training.pipeline,
                    inputs=input_columns,
                    targets=training.targets,
                    predictor=predictor,
                    leverage=regression.factor_model.build_leverage(size),
                    statistics=statistics[size - 1],
                    classes=classes,
                )
            )
        return models


def _compute_target_statistics(
    y: FloatArray, residuals: FloatArray, held_out: tuple[IntArray, FloatArray] | None, target: int
) -> list[dict[str, float]]:
    """Return the statistics of `target` per factor count. A factor counts as one parameter."""
    reference = y[:, target]
    parameter_counts = np.arange(len(residuals)) + 2
    table = compute_fit_statistics(
        (residuals[:, :, target] ** 2).sum(axis=1),
        reference.var() * len(y),
        len(y),
        parameter_counts,
    )
    table["interval_se"] = table["se"]
    if held_out:
        rows, errors = held_out
        table |= compute_prediction_statistics(
            errors[:, :, target], reference[rows], parameter_counts
        )
    return list(iter_model_statistics(table))


def build_latent_problem(
    training: TrainingSet, settings: Settings, stop: Event | None = None
) -> LatentProblem:
    """Return the regression problem for `training`.

    Its `max_factor_count` leaves one residual degree of freedom, and is 0 if there is only one
    group or every column is constant.
    """
    x = training.x
    groups = training.groups
    is_fittable = groups.max() > 0 and not find_constant_columns(x).all()
    factor_count = min(settings.factors, len(x) - 2) if is_fittable else 0
    return LatentProblem(
        x, training.y, groups, factor_count, settings, training.rounding_errors, stop
    )


def select_columns(
    training: TrainingSet, settings: Settings, stop: Event | None = None
) -> IntArray:
    """Return the ascending column indices of `training.x` that `settings.candidates` selects.

    The result is empty if no factor can be fitted or UVE rejects every wavelength. Raises Stopped
    once `stop` is set.
    """
    problem = build_latent_problem(training, settings, stop)
    if not problem.max_factor_count:
        return np.arange(0)
    return SELECTORS[settings.candidates](problem).columns


_KERNEL_PLS = LatentMethod(
    "KPLS",
    train_kernel_pls,
    max_row_count=_MAX_KERNEL_ROW_COUNT,
    has_loadings=False,
    is_pls=False,
    is_slow_to_validate=True,
)
LATENT_METHODS = {
    method.kind.lower(): method
    for method in (
        LatentMethod("PLS", train_pls),
        LatentMethod("PCR", train_pcr, is_pls=False),
        LatentMethod("PLSDA", train_pls, target_type="classes"),
        _KERNEL_PLS,
        replace(_KERNEL_PLS, kind="KPLSDA", target_type="classes"),
        LatentMethod(
            "ANN", train_network, has_loadings=False, is_pls=False, is_slow_to_validate=True
        ),
        LatentMethod("T2-PLS", train_pls, selector=select_by_t2),
        LatentMethod("UVE-PLS", train_pls, selector=select_by_uve),
    )
}


def find_latent_method(kind: str) -> LatentMethod | None:
    """Return the method that builds models of `kind`, or None if it is not a latent method."""
    return LATENT_METHODS.get(kind.lower())

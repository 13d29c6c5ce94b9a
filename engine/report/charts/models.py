"""Charts of a fit and its models."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.kinds import (
    GP_KIND,
    LINEAR_GP_KIND,
    SPARSE_KIND,
    STACK_KIND,
    SUBSET_KINDS,
)
from wavepick.engine.models.model import Model, ModelFamily
from wavepick.engine.models.predictors import LinearPredictor
from wavepick.engine.models.statistic_specs import STATISTICS
from wavepick.engine.prediction import predict
from wavepick.engine.report.charts.chart import Chart, CursorPoints, Scale, Series, SeriesRole
from wavepick.engine.report.charts.classification import build_class_chart
from wavepick.engine.report.charts.curves import build_wavelength_chart
from wavepick.engine.report.charts.relevance import build_relevance_chart, find_relevance_models
from wavepick.engine.report.charts.spectra import build_axis_scale, interpolate_spectrum
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.metrics import compute_quintile_bounds

KINDS_WITHOUT_SIZES = (STACK_KIND, GP_KIND, LINEAR_GP_KIND)

_USAGE_HEIGHT_FRACTION = 0.3
_ERROR_SERIES_ROLES: dict[str, SeriesRole] = {
    "rmsecv": "main",
    "test_rmse": "second",
    "expected_rmse": "marked",
}
_ACCURACY_SERIES_ROLES: dict[str, SeriesRole] = {"accuracy": "marked"}


class SamplePredictions(NamedTuple):
    """One model's results for the rows that have a reference, by ascending reference."""

    rows: IntArray
    reference: FloatArray
    predicted: FloatArray
    half_width: FloatArray
    calibration_mask: BoolArray
    test_mask: BoolArray

    @property
    def residual(self) -> FloatArray:
        return self.reference - self.predicted

    def format_role_suffix(self, index: int) -> str:
        if self.calibration_mask[index]:
            return ""
        return " (test)" if self.test_mask[index] else " (excluded)"


def get_target_index(target: str, model: Model) -> int:
    """Return the index of `target` in `model.targets`, or 0 if it is absent."""
    return model.targets.index(target) if target in model.targets else 0


class FitCharts:
    """Builds the charts of the models in `fit`.

    target: The reference to plot for a model that has several.
    The `excluded` argument of each method holds ids that are drawn separately and do not affect the
    axis ranges.
    """

    def __init__(self, fit: Fit, target: str = "") -> None:
        self.fit = fit
        self.target = target
        self._rows = fit.get_rows(
            RowRole.CALIBRATION, RowRole.TEST, RowRole.EXCLUDED, RowRole.EXCLUDED_TEST
        )
        self._data = fit.data.take(self._rows)

    def _get_target_name(self, model: Model) -> str:
        return model.targets[get_target_index(self.target, model)]

    def predict_samples(
        self, rank: int, level: float, excluded: Container[str]
    ) -> SamplePredictions:
        results = predict(self.fit, self._data, rank, level)
        target_index = get_target_index(self.target, self.fit.model(rank))
        reference = results.reference[:, target_index]
        predicted = results.predicted[:, target_index]
        order = np.argsort(reference, kind="stable")
        order = order[np.isfinite(reference + predicted)[order]]
        rows = self._rows[order]
        included_mask = np.array(
            [self.fit.data.ids[row] not in excluded for row in rows], dtype=bool
        )
        test_mask = np.isin(self.fit.roles[rows], (RowRole.TEST, RowRole.EXCLUDED_TEST))
        half_width = results.upper[order, target_index] - predicted[order]
        return SamplePredictions(
            rows,
            reference[order],
            predicted[order],
            half_width,
            included_mask & ~test_mask,
            included_mask & test_mask,
        )

    def build_predicted_chart(self, rank: int, level: float, excluded: Container[str]) -> Chart:
        if self.fit.model(rank).classes:
            return build_class_chart(self.fit, rank, self._rows, excluded)
        samples = self.predict_samples(rank, level, excluded)
        return self._build_scatter_chart(
            rank, level, samples, "Predicted", samples.predicted, slope=1
        )

    def build_residual_chart(self, rank: int, level: float, excluded: Container[str]) -> Chart:
        if self.fit.model(rank).classes:
            return build_class_chart(self.fit, rank, self._rows, excluded, show_margin=True)
        samples = self.predict_samples(rank, level, excluded)
        return self._build_scatter_chart(
            rank, level, samples, "Residual", samples.residual, slope=0
        )

    def _build_scatter_chart(
        self,
        rank: int,
        level: float,
        samples: SamplePredictions,
        label: str,
        y: FloatArray,
        slope: int,
    ) -> Chart:
        """Return a chart of `y` by reference. A perfect model gives a line of slope `slope`."""
        x = samples.reference
        calibration_mask = samples.calibration_mask
        included_mask = calibration_mask | samples.test_mask
        limits = slope * x[calibration_mask] + np.outer(
            [-1, 1], samples.half_width[calibration_mask]
        )
        series = [
            Series("", "line", "guide", x[included_mask], slope * x[included_mask]),
            Series(f"{level * 100:g}% interval", "line", "limit", x[calibration_mask], limits),
            Series("fitted", "points", "main", x[calibration_mask], y[calibration_mask]),
            Series("test", "points", "second", x[samples.test_mask], y[samples.test_mask]),
            Series("excluded", "points", "excluded", x[~included_mask], y[~included_mask]),
        ]

        def describe_point(index: int) -> str:
            name = self.fit.data.ids[samples.rows[index]] + samples.format_role_suffix(index)
            return (
                f"Sample {name}: reference {x[index]:.5g}, "
                f"predicted {samples.predicted[index]:.4g} +/- {samples.half_width[index]:.3g}, "
                f"residual {samples.residual[index]:.3g}"
            )

        bounds = pairwise(
            compute_quintile_bounds(x[calibration_mask]).tolist() if calibration_mask.any() else ()
        )
        return Chart(
            Scale.from_values(self._get_target_name(self.fit.model(rank)), x[included_mask]),
            Scale.from_values(label, y[included_mask], limits),
            tuple(series),
            tuple((f"Q{number}", *edges) for number, edges in enumerate(bounds, 1)),
            CursorPoints("row", samples.rows, x, y, describe_point, np.abs(samples.residual)),
        )

    @cached_property
    def _wavelength_usage(self) -> dict[str, float]:
        """The fraction of the subset models that use each wavelength, by label."""
        subset_models = [model for model in self.fit.models if model.kind in SUBSET_KINDS]
        counts = Counter(label for model in subset_models for label in model.labels)
        return {label: count / len(subset_models) for label, count in counts.items()}

    @cached_property
    def _mean_spectrum(self) -> FloatArray:
        return np.asarray(self.fit.data.values[self.fit.get_rows(RowRole.CALIBRATION)].mean(axis=0))

    def build_coefficient_chart(self, rank: int) -> Chart:
        """Return the regression vector of the model at `rank`, which must be linear."""
        model = self.fit.model(rank)
        assert isinstance(model.predictor, LinearPredictor)
        axis = model.chain.output_axis.take(model.inputs)
        vector = model.predictor.coefficients[:, get_target_index(self.target, model)]
        return build_wavelength_chart(
            axis, f"Coefficient for {self._get_target_name(model)}", vector
        )

    def build_selection_chart(self, rank: int) -> Chart:
        """Return the model's wavelengths on the raw mean spectrum, with their selection frequency.

        For a linear full-spectrum model, return its regression vector instead; and for a Gaussian
        process, or a Stack that has one, the relevance.
        """
        if find_relevance_models(self.fit, rank):
            return build_relevance_chart(self.fit, rank, self._mean_spectrum)
        model = self.fit.model(rank)
        axis = model.chain.output_axis
        uses_all_columns = len(model.inputs) == len(axis) and model.kind not in SUBSET_KINDS
        if uses_all_columns and isinstance(model.predictor, LinearPredictor):
            return self.build_coefficient_chart(rank)
        x, mean = interpolate_spectrum(self.fit.data.axis, self._mean_spectrum, axis)
        usage = np.array([self._wavelength_usage.get(label, 0.0) for label in axis.labels])
        used_columns = np.flatnonzero(usage)
        model_columns = model.inputs
        y = Scale.from_values("Mean spectrum", mean)
        bar_tops = usage[used_columns]
        if used_columns.size:
            y, bar_tops = y.add_bars_below(bar_tops, _USAGE_HEIGHT_FRACTION)
        cursor_columns = np.union1d(used_columns, model_columns)
        marked_columns = model_columns[:0] if uses_all_columns else model_columns

        def describe_point(index: int) -> str:
            column = cursor_columns[index]
            name = f"{axis.labels[column]} {axis.unit}".strip()
            description = f"{name}: {'in' if column in model_columns else 'not in'} this model"
            if used_columns.size:
                description += f"; used by {usage[column]:.1%} of the GLM and Step models"
            return description

        series = (
            Series(f"use, up to {usage.max():.0%}", "bars", "guide", x[used_columns], bar_tops),
            Series("all in this model" if uses_all_columns else "", "line", "main", x, mean),
            Series("this model", "points", "marked", x[marked_columns], mean[marked_columns]),
        )
        cursor_points = CursorPoints(
            "column", cursor_columns, x[cursor_columns], mean[cursor_columns], describe_point
        )
        return Chart(
            Scale.from_values(build_axis_scale(axis).label, x),
            y,
            series,
            cursor_points=cursor_points,
        )

    @cached_property
    def _best_rank_per_family(self) -> dict[tuple[tuple[str, ...], ModelFamily], int]:
        """The rank that has an expected RMSE, or else the best rank, by targets and family."""
        ranked = sorted(
            enumerate(self.fit.models, 1),
            key=lambda pair: "expected_rmse" not in pair[1].statistics[0],
        )
        return {(model.targets, model.family): rank for rank, model in reversed(ranked)}

    def build_size_chart(self, rank: int) -> Chart:
        """Return the errors of the best model of each size, for this model's kind and pipeline."""
        model = self.fit.model(rank)
        if model.kind in KINDS_WITHOUT_SIZES:
            raise DataError(
                f"A {model.kind} model has no sizes to compare.",
                hint="Its summary says what it is made of.",
            )
        candidates = (
            (family.size, best_rank)
            for (targets, family), best_rank in self._best_rank_per_family.items()
            if (targets, family._replace(size=model.family.size)) == (model.targets, model.family)
        )
        sizes, ranks = np.array(sorted(candidates)).T
        statistics = [
            self.fit.model(best_rank).statistics[get_target_index(self.target, model)]
            for best_rank in ranks.tolist()
        ]
        roles = _ACCURACY_SERIES_ROLES if model.classes else _ERROR_SERIES_ROLES
        errors = {
            key: np.array([metrics.get(key, np.nan) for metrics in statistics]) for key in roles
        }
        errors = {key: values for key, values in errors.items() if np.isfinite(values).any()}
        if not errors:
            raise DataError("These models have no errors to compare.")
        x = sizes.astype(np.float64)
        series: list[Series] = []
        for key, values in errors.items():
            points = Series(STATISTICS[key].label, "points", roles[key], x, values)
            series = [replace(points, label="", kind="line", role="guide"), *series, points]

        def describe_point(index: int) -> str:
            keys = (key for key in errors if key in statistics[index])
            description = ", ".join(
                f"{STATISTICS[key].label} {statistics[index][key]:.4g}" for key in keys
            )
            return f"Size {sizes[index]}, rank {ranks[index]}: {description}"

        label = (
            "size of the averaged models" if model.kind == SPARSE_KIND else f"size of {model.kind}"
        )
        return Chart(
            Scale.from_values(label, x, has_integer_ticks=True),
            Scale.from_values(
                "Accuracy" if model.classes else f"Error in {self._get_target_name(model)}",
                *errors.values(),
            ),
            tuple(series),
            cursor_points=CursorPoints(
                "rank", ranks, x, next(iter(errors.values())), describe_point
            ),
        )

"""The summary sections on prediction accuracy and precision."""

from collections.abc import Iterator

import numpy as np

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.model import Model
from wavepick.engine.report.answer import build_answer_block, has_answer, iter_cautions
from wavepick.engine.report.document import (
    Block,
    ColumnHeader,
    KeyValue,
    KeyValueBlock,
    Paragraph,
    TableBlock,
)
from wavepick.engine.report.model_table import format_model_title
from wavepick.engine.report.summary.context import TargetContext
from wavepick.engine.report.summary.regression import FIT_STATISTIC_KEYS
from wavepick.engine.spectra.sample_names import get_sample_names
from wavepick.engine.utils.arrays import IntArray
from wavepick.engine.validation.groups import renumber_labels
from wavepick.engine.validation.metrics import (
    LOW_RPD_MESSAGE,
    METRIC_LABELS,
    RegressionMetrics,
    compute_quintile_bounds,
    compute_regression_metrics,
)
from wavepick.engine.validation.repeatability import (
    PrecisionEstimate,
    compute_repeatability,
    compute_reproducibility,
)
from wavepick.engine.validation.splitters import build_inner_splits

_ERROR_LABELS = {
    "expected_rmse": "This model's expected RMSE",
    "test_rmse": "This model's test RMSE",
    "test_rmse_all": "The same with excluded rows",
}
_KEYS_IN_ANSWER = ("headline_rmse", "plain", "plain_expected_rmse")
_ANSWER_EXPLANATION = (
    "* marks the recommended model. Each RMSE in the table is the error to expect on new samples: "
    "it repeats the whole fit, and the choice of the model, without the rows that it predicts."
)


def iter_recommendation_blocks(fit: Fit, rank: int) -> Iterator[Block]:
    recommendation = fit.recommendation
    model = fit.model(rank)

    def describe_rank(other_rank: int | None) -> str | None:
        if other_rank is None:
            return None
        return "this model" if other_rank == rank else format_model_title(fit, other_rank)

    subset_statistics = {}
    if recommendation.subset_model_rank not in (None, rank):
        subset_statistics = fit.model(recommendation.subset_model_rank).statistics[0]
    entries = [
        KeyValue("recommended", "Recommended", describe_rank(recommendation.rank) or "none"),
        KeyValue("reason", "Why", recommendation.reason),
        KeyValue("headline_rmse", "Headline RMSE", recommendation.headline_rmse),
        KeyValue("baseline_rmse", "RMSE of predicting the mean", recommendation.baseline_rmse),
        KeyValue("plain", "Best plain model", describe_rank(recommendation.subset_model_rank)),
        KeyValue(
            "plain_expected_rmse", "Its expected RMSE", subset_statistics.get("expected_rmse")
        ),
    ]
    entries = [entry for entry in entries if entry.value is not None]
    cautions = map(Paragraph, [*iter_cautions(fit), *recommendation.warnings])
    class_note = " These errors are of the classes' 0/1 scores." if model.classes else ""
    if has_answer(fit):
        yield build_answer_block(fit)
        is_finalist = any(finalist.rank == rank for finalist in recommendation.finalists)
        if is_finalist and len(model.targets) == 1:  # the table has its one expected error
            entries += _build_error_entries(model)
            yield KeyValueBlock(entries, (*_KEYS_IN_ANSWER, "expected_rmse"))
        else:
            yield KeyValueBlock(entries, _KEYS_IN_ANSWER)
            yield from _iter_model_error_blocks(model)
        yield from cautions
        yield Paragraph(_ANSWER_EXPLANATION + class_note)
        return
    yield KeyValueBlock(entries)
    yield from _iter_model_error_blocks(model)
    yield from cautions
    if recommendation.headline_rmse is None:
        return
    explanation = (
        "The expected RMSE repeats the whole fit without the rows that it predicts; only the "
        "best model of each kind and size has one. The headline RMSE repeats the choice among "
        "those too, and is the error to quote for the recommended model."
    )
    if recommendation.subset_model_rank:
        explanation += " A plain model is least squares on a few wavelengths."
    yield Paragraph(explanation + class_note)


def _build_error_entries(model: Model) -> list[KeyValue]:
    statistics = model.statistics[0]
    return [
        KeyValue(key, label, statistics[key])
        for key, label in _ERROR_LABELS.items()
        if key in statistics
    ]


def _iter_model_error_blocks(model: Model) -> Iterator[Block]:
    keys = [key for key in _ERROR_LABELS if any(key in metrics for metrics in model.statistics)]
    if not keys:
        return
    if len(model.targets) == 1:
        yield KeyValueBlock(_build_error_entries(model))
        return
    headers = [
        ColumnHeader("figure", "Figure"),
        *(ColumnHeader(f"y:{y}", y) for y in model.targets),
    ]
    rows = [
        (_ERROR_LABELS[key], *(metrics.get(key) for metrics in model.statistics)) for key in keys
    ]
    yield TableBlock("errors", headers, rows)


def iter_prediction_statistics_blocks(target: TargetContext) -> Iterator[Block]:
    keys = [*(f"pred_{key}" for key in FIT_STATISTIC_KEYS), "rmsecv", "median_err", "avg_err"]
    if not target.statistics.keys() & keys:
        return
    yield KeyValueBlock(
        [
            KeyValue("method", "Method", _describe_validation(target.fit)),
            *target.build_entries(keys),
        ]
    )
    if not target.model.classes:
        yield _build_quintile_table(target)
    yield Paragraph(
        "These rank the models. They have selection bias if the model was selected from many, "
        "since the selection used every row."
    )


def _describe_validation(fit: Fit) -> str:
    settings = fit.settings
    order = "" if settings.fold_order == "random" else f", {settings.fold_order}"
    samples = f"{settings.repeats} random samples, each row's"
    descriptions = {
        "loo": "leave-one-out",
        "kfold": f"{min(settings.folds, _get_calibration_groups(fit).max() + 1)}-fold{order}",
        "random-average": f"{samples} mean prediction",
        "random-worst": f"{samples} worst prediction",
    }
    return descriptions[settings.validation] + (", by row" if fit.groups is None else ", by sample")


def _get_calibration_groups(fit: Fit) -> IntArray:
    rows = fit.get_rows(RowRole.CALIBRATION)
    return renumber_labels(rows if fit.groups is None else fit.groups[rows])


def _build_quintile_table(target: TargetContext) -> TableBlock:
    splits = build_inner_splits(target.fit.settings, _get_calibration_groups(target.fit))
    reference = target.get_reference_values(RowRole.CALIBRATION)[splits.predicted_rows]
    bounds = compute_quintile_bounds(reference).tolist()
    headers = (
        ColumnHeader("quintile", "Quintile"),
        ColumnHeader("from", "From"),
        ColumnHeader("to", "To"),
        ColumnHeader("error", "Mean err"),
    )
    rows = [
        (
            quintile,
            bounds[quintile - 1],
            bounds[quintile],
            target.statistics.get(f"q{quintile}_err"),
        )
        for quintile in range(1, 6)
    ]
    return TableBlock("quintiles", headers, rows)


def get_evaluation_sets(fit: Fit) -> dict[ColumnHeader, tuple[RowRole, ...]]:
    """Return the row roles of each evaluation set in `fit`, by its column header."""
    label = "Standards" if fit.source else "Calibration"
    sets: dict[ColumnHeader, tuple[RowRole, ...]] = {
        ColumnHeader("calibration", label): (RowRole.CALIBRATION,)
    }
    if RowRole.TEST in fit.roles:
        sets[ColumnHeader("test", "Test")] = (RowRole.TEST,)
    if RowRole.EXCLUDED_TEST in fit.roles:
        sets[ColumnHeader("test_all", "Test with excluded")] = (RowRole.TEST, RowRole.EXCLUDED_TEST)
    return sets


def iter_metrics_blocks(target: TargetContext) -> Iterator[Block]:
    if target.model.classes:
        return
    metrics_by_set = {}
    for column, roles in get_evaluation_sets(target.fit).items():
        predicted = target.predicted[target.fit.get_rows(*roles)]
        if metrics := compute_regression_metrics(target.get_reference_values(*roles), predicted):
            metrics_by_set[column] = _zero_negligible_bias(metrics)
    if not metrics_by_set:  # a transfer needs no references
        return
    fitted_set = "standards'" if target.fit.source else "calibration's"
    rows = list(zip(METRIC_LABELS.values(), *metrics_by_set.values(), strict=True))
    yield TableBlock("figures", [ColumnHeader("figure", "Figure"), *metrics_by_set], rows)
    yield Paragraph(
        f"An error is reference minus predicted, unweighted. The {fitted_set} figures are of the "
        "rows that the model was fitted to, so they are optimistic."
    )
    if low_rpd_sets := [
        column.label.lower() for column, metrics in metrics_by_set.items() if metrics.has_low_rpd
    ]:
        yield Paragraph(f"The RPD is low: {', '.join(low_rpd_sets)}. {LOW_RPD_MESSAGE}")


def _zero_negligible_bias(metrics: RegressionMetrics) -> RegressionMetrics:
    """Set a bias that is only rounding error, such as 3e-13 from least squares, to 0."""
    return metrics._replace(bias=0.0) if abs(metrics.bias) < 1e-9 * metrics.rmse else metrics


def iter_repeatability_blocks(target: TargetContext) -> Iterator[Block]:
    fit = target.fit
    column = target.options.reproducibility
    # Inferred groups may join different samples, which is harmless in validation alone.
    if fit.groups is None or get_sample_names(fit.data, fit.settings.group) is None:
        if column:
            raise SettingsError(
                "the fit does not record which scans are of one sample.",
                "reproducibility",
                value=column,
                hint=t"Fit with {Parameter('group')}.",
            )
        return
    rows = fit.get_rows(RowRole.CALIBRATION, RowRole.TEST, RowRole.NO_REFERENCE)
    rows = rows[np.isfinite(target.predicted[rows])]
    conditions = None
    estimates: dict[str, PrecisionEstimate | None] = {}
    if column:
        cells = np.array([cell.strip().casefold() for cell in fit.data.get_column(column)])
        rows = rows[cells[rows] != ""]
        conditions = np.unique(cells[rows], return_inverse=True)[1]
    scans = target.predicted[rows], fit.groups[rows]
    estimates["Repeatability"] = compute_repeatability(*scans, conditions)
    if conditions is not None:
        reproducibility = compute_reproducibility(*scans, conditions)
        estimates[f"Reproducibility over {column}"] = reproducibility
        if reproducibility is None:
            yield Paragraph(f"No sample has scans with two values of {column}.")
    table = [
        (name, estimate.std, estimate.limit, estimate.dof)
        for name, estimate in estimates.items()
        if estimate
    ]
    if table:
        labels = {"figure": "Figure", "sd": "SD", "limit": "Limit", "dof": "DOF"}
        yield TableBlock("figures", [ColumnHeader(*pair) for pair in labels.items()], table)
        yield Paragraph("Two results for one sample differ by less than the limit 19 times in 20.")

"""Per-sample diagnostics: scores, outliers and standardised residuals."""

from collections.abc import Container
from dataclasses import replace
from functools import partial

import numpy as np

from wavepick.engine.latent import diagnostics
from wavepick.engine.latent.diagnostics.outliers import (
    MAX_STANDARDISED_RESIDUAL,
    ResidualDiagnostics,
)
from wavepick.engine.report.charts.chart import Chart
from wavepick.engine.report.charts.samples import (
    SamplePoints,
    build_horizontal_line,
    get_class_names,
)
from wavepick.engine.report.diagnostics.distances import DistanceReporter
from wavepick.engine.report.diagnostics.result import (
    DiagnosticInputs,
    DiagnosticResult,
    LazyChart,
    append_target_name,
    build_table_block,
    build_target_columns,
    select_rows,
)
from wavepick.engine.utils.formatting import format_count, format_list


def _build_distance_reporter(inputs: DiagnosticInputs) -> DistanceReporter:
    fit = inputs.fit
    outlier_map = inputs.outlier_map
    points = SamplePoints.from_fit(fit, outlier_map.rows)
    if inputs.model.classes:
        points = replace(points, classes=get_class_names(fit, outlier_map.rows))
    has_factors = inputs.model.kind in diagnostics.FACTOR_KINDS
    return DistanceReporter(outlier_map, points, "Factor" if has_factors else "PC")


def report_scores(inputs: DiagnosticInputs) -> DiagnosticResult:
    return _build_distance_reporter(inputs).report_scores()


def report_outliers(inputs: DiagnosticInputs) -> DiagnosticResult:
    return _build_distance_reporter(inputs).report_outliers()


def report_residuals(inputs: DiagnosticInputs) -> DiagnosticResult:
    residuals = diagnostics.standardised_residuals(inputs.fit, inputs.rank)
    points = SamplePoints.from_fit(inputs.fit, residuals.rows)
    targets = inputs.model.targets
    table = build_table_block(
        "samples",
        {
            ("id", "Id"): points.ids,
            ("leverage", "Leverage"): residuals.leverage,
            **build_target_columns("residual", "Residual", targets, residuals.residuals),
            **build_target_columns("standardised", "Standardised", targets, residuals.standardised),
        },
    )
    ranking = np.argsort(-np.nan_to_num(np.abs(residuals.standardised)).max(axis=1), kind="stable")
    outlier_indices = ranking[: residuals.is_outlier.any(axis=1).sum()].tolist()
    id_list = (
        f": {format_list([points.ids[index] for index in outlier_indices], 5)}"
        if outlier_indices
        else ""
    )
    return DiagnosticResult(
        f"{len(outlier_indices):,} of {format_count(len(residuals.rows), 'calibration row')} "
        f"with a standardised residual beyond {MAX_STANDARDISED_RESIDUAL}{id_list}. "
        "Expect about 3 in 1,000.",
        table,
        [
            LazyChart(
                append_target_name("Residuals", name, targets),
                partial(_build_residual_chart, residuals, points, target_index),
            )
            for target_index, name in enumerate(targets)
        ],
        excerpt=select_rows(table, outlier_indices),
    )


def _build_residual_chart(
    residuals: ResidualDiagnostics, points: SamplePoints, target: int, excluded_ids: Container[str]
) -> Chart:
    x = residuals.leverage
    y = residuals.standardised[:, target]
    included_leverages = x[[sample_id not in excluded_ids for sample_id in points.ids]]
    limit_lines = build_horizontal_line(
        f"+/-{MAX_STANDARDISED_RESIDUAL}",
        [-MAX_STANDARDISED_RESIDUAL, MAX_STANDARDISED_RESIDUAL],
        np.append(included_leverages, 0),
    )
    return points.build_chart(
        ("leverage", x),
        ("Standardised residual", y),
        excluded_ids,
        lambda index: f"standardised residual {y[index]:.3g}, leverage {x[index]:.3g}",
        np.abs(y),
        ("beyond", residuals.is_outlier[:, target]),
        [limit_lines],
    )

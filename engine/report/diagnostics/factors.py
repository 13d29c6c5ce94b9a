"""Diagnostics of the factor count, and the permutation test."""

import numpy as np

from wavepick.engine.latent import diagnostics
from wavepick.engine.latent.diagnostics.curves import WaveletSurface
from wavepick.engine.latent.diagnostics.permutation_tests import PermutationTestResult
from wavepick.engine.report.charts.chart import Chart, CursorPoints, Scale, Series, SeriesRole
from wavepick.engine.report.charts.curves import build_factor_chart, build_wavelength_chart
from wavepick.engine.report.charts.samples import build_vertical_line
from wavepick.engine.report.diagnostics.result import (
    DiagnosticInputs,
    DiagnosticResult,
    append_target_name,
    build_table_block,
    defer_chart,
    select_rows,
)
from wavepick.engine.report.document import KeyValue
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.utils.formatting import format_count

_SIGNIFICANCE_LEVEL = 0.05
_BIN_COUNT = 40
# The label, role and maximum ratio of RMSECV to the lowest RMSECV.
_CONTOUR_LEVELS: tuple[tuple[str, SeriesRole, float], ...] = (
    ("within 5% of best", "marked", 1.05),
    ("25%", "second", 1.25),
    ("100%", "limit", 2),
    ("", "guide", np.inf),
)


def _select_target_curves(
    curves: dict[str, FloatArray | None], target: int
) -> dict[str, FloatArray]:
    return {name: values[:, target] for name, values in curves.items() if values is not None}


def report_factor_curve(inputs: DiagnosticInputs) -> DiagnosticResult:
    validation = inputs.options.factor_validation
    curve = diagnostics.factor_curve(
        inputs.fit, inputs.rank, None if validation == "fit" else validation, inputs.stop_event
    )
    targets = curve.targets
    counts = range(len(curve.rmsecv))
    r2x = None if curve.r2x is None else np.repeat(curve.r2x[:, None], len(targets), axis=1)
    curves_by_chart: dict[str, dict[str, FloatArray | None]] = {
        "Error": {"RMSECV": curve.rmsecv, "RMSEC": curve.rmsec, "RMSEP": curve.rmsep},
        "PRESS": {"PRESS": curve.press},
        "Explained": {"Q2": curve.q2, "R2Y": curve.r2y, "R2X": r2x},
    }
    columns = {
        (name.lower(), name): values.T.ravel()
        for curves in curves_by_chart.values()
        for name, values in curves.items()
        if values is not None
    }
    target_column = {("y", "y"): np.repeat(targets, len(counts))} if len(targets) > 1 else {}
    suffixes = {str(inputs.fit.settings.factor_rule): " (suggested)"}
    rules_text = ", ".join(
        f"{rule} {count}{suffixes.get(rule, '')}"
        for rule, count in curve.factor_count_by_rule.items()
    )
    table = build_table_block(
        "counts", {**target_column, ("factors", "Factors"): [*counts] * len(targets), **columns}
    )
    notable_counts = {inputs.model.size, *curve.factor_count_by_rule.values()}
    excerpt_indices = [
        index for index in range(len(table.rows)) if index % len(counts) in notable_counts
    ]
    return DiagnosticResult(
        f"Factors by each rule: {rules_text}. This model has {inputs.model.size}. "
        f"Validation: {curve.validation_description}.",
        table,
        [
            defer_chart(
                append_target_name(label, name, targets),
                build_factor_chart,
                label,
                _select_target_curves(metric_curves, target_index),
                0,
                curve.factor_count_by_rule,
            )
            for label, metric_curves in curves_by_chart.items()
            for target_index, name in enumerate(targets)
        ],
        [
            KeyValue("validation", "Validation", curve.validation_description),
            KeyValue("suggested", "Suggested factors", curve.suggested),
            *(
                KeyValue(rule, f"By the {rule} rule", count)
                for rule, count in curve.factor_count_by_rule.items()
            ),
        ],
        select_rows(table, excerpt_indices) if len(targets) > 1 else None,
    )


def report_cvd_sd(inputs: DiagnosticInputs) -> DiagnosticResult:
    result = diagnostics.cvd_sd(
        inputs.fit,
        inputs.rank,
        inputs.options.shuffles,
        inputs.stop_event,
        inputs.progress_callback,
    )
    curves = {"ratio": result.ratios, "critical": result.critical_values}
    return DiagnosticResult(
        f"cvd-sd suggests {format_count(result.suggested, 'factor')}. A factor is significant "
        "if its ratio is below the critical value, the 5% quantile for uninformative factors.",
        build_table_block(
            "counts",
            {
                ("factor", "Factor"): range(1, len(result.ratios) + 1),
                **{(name, name.title()): values for name, values in curves.items()},
            },
        ),
        [
            defer_chart(
                "cvd-sd", build_factor_chart, "cvd-sd", curves, 1, {"suggested": result.suggested}
            )
        ],
        [KeyValue("suggested", "Suggested factors", result.suggested)],
    )


def report_polish(inputs: DiagnosticInputs) -> DiagnosticResult:
    targets = inputs.model.targets
    results = [
        diagnostics.polish(inputs.fit, inputs.rank, target_index)
        for target_index in range(len(targets))
    ]
    dw_curves = [
        {
            "vector": result.dw_coefficients,
            "weights": result.dw_weights,
            "loadings": result.dw_loadings,
        }
        for result in results
    ]
    charts = []
    for result, curves in zip(results, dw_curves, strict=True):
        title = append_target_name("Noise", result.target, targets)
        markers = {"suggested": result.suggested}
        charts.append(defer_chart(title, build_factor_chart, "DW", curves, 1, markers))
        title = append_target_name(
            f"Vector of {format_count(result.suggested, 'factor')}", result.target, targets
        )
        vector = result.coefficients[result.suggested - 1]
        charts.append(
            defer_chart(title, build_wavelength_chart, result.axis, "Smoothed coefficient", vector)
        )
    row_keys = [
        (result.target, index + 1)
        for result in results
        for index in range(len(result.coefficients))
    ]
    names, counts = zip(*row_keys, strict=True)
    columns = {
        **({("y", "y"): names} if len(targets) > 1 else {}),
        ("factor", "Factor"): counts,
        **{
            (f"dw_{name}", f"DW {name}"): np.concatenate([curves[name] for curves in dw_curves])
            for name in dw_curves[0]
        },
    }
    suggested = ", ".join(
        append_target_name(
            format_count(result.suggested, "factor"), result.target, targets, " for "
        )
        for result in results
    )
    return DiagnosticResult(
        f"PoLiSh suggests {suggested}: noise then rises most in the regression vector. "
        "Durbin-Watson (DW) is near 0 for a smooth vector, and near 2 for noise.",
        build_table_block("counts", columns),
        charts,
        [
            KeyValue(
                append_target_name("suggested", result.target, targets, ":"),
                append_target_name("Suggested factors", result.target, targets),
                result.suggested,
            )
            for result in results
        ],
    )


def report_permutation_test(inputs: DiagnosticInputs) -> DiagnosticResult:
    shuffles = inputs.options.shuffles
    test = diagnostics.chance_test(
        inputs.fit, inputs.rank, shuffles, inputs.stop_event, inputs.progress_callback
    )
    table = build_table_block(
        "shuffles", {("shuffle", "Shuffle"): range(1, shuffles + 1), ("q2", "Q2"): test.permuted_q2}
    )
    conclusion = "is unlikely to be" if test.p_value <= _SIGNIFICANCE_LEVEL else "could be"
    return DiagnosticResult(
        f"Q2 is {test.q2:.3f}, and the best of {shuffles} shuffled references reaches "
        f"{test.permuted_q2.max():.3f}. P = {test.p_value:.3g}: the fit {conclusion} chance.",
        table,
        [defer_chart("Q2 by chance", _build_permutation_chart, test)],
        [KeyValue("q2", "Q2", test.q2), KeyValue("p", "P", test.p_value)],
    )


def _build_permutation_chart(test: PermutationTestResult) -> Chart:
    x = Scale.from_values("Q2", test.permuted_q2, test.q2)
    bars = Series.from_histogram("shuffled", test.permuted_q2, x, _BIN_COUNT)
    observed_line = build_vertical_line("real references", test.q2, np.append(bars.y, 0), "marked")
    return Chart(
        x, Scale("Shuffles", 0, float(bars.y.max()), has_integer_ticks=True), (bars, observed_line)
    )


def report_wavelet_surface(inputs: DiagnosticInputs) -> DiagnosticResult:
    surface = diagnostics.wavelet_surface(
        inputs.fit, inputs.rank, inputs.stop_event, inputs.progress_callback
    )
    scales, counts = np.nonzero(np.isfinite(surface.rmsecv))
    scale, count = surface.optimum
    columns = {
        ("scale", "Scale"): scales,
        ("coefficients", "Coefficients"): surface.coefficient_counts[scales],
        ("factors", "Factors"): counts,
        ("rmsecv", "RMSECV"): surface.rmsecv[scales, counts],
    }
    return DiagnosticResult(
        f"The lowest RMSECV, {surface.rmsecv[scale, count]:.4g}, is at scale {scale} "
        f"({surface.coefficient_counts[scale]} Haar coefficients) "
        f"with {format_count(count, 'factor')}. "
        f"At full resolution it is {np.nanmin(surface.rmsecv[-1]):.4g}.",
        build_table_block("surface", columns),
        [defer_chart("Error surface", _build_surface_chart, surface)],
        [KeyValue("scale", "Best scale", scale), KeyValue("factors", "Best factor count", count)],
    )


def _build_surface_chart(surface: WaveletSurface) -> Chart:
    counts, scales = np.nonzero(np.isfinite(surface.rmsecv.T))
    x = counts.astype(np.float64)
    y = scales.astype(np.float64)
    errors = surface.rmsecv[scales, counts]
    series = []
    is_unassigned = np.ones(len(errors), dtype=bool)
    for label, role, max_ratio in _CONTOUR_LEVELS:
        is_in_level = is_unassigned & (errors / max_ratio <= errors.min())
        is_unassigned &= ~is_in_level
        series.append(Series(label, "points", role, x[is_in_level], y[is_in_level]))

    def describe_point(index: int) -> str:
        return (
            f"Scale {scales[index]} ({surface.coefficient_counts[scales[index]]} coefficients), "
            f"{format_count(counts[index], 'factor')}: RMSECV {errors[index]:.4g}"
        )

    return Chart(
        Scale.from_values("factors", x, has_integer_ticks=True),
        Scale("Scale", -0.5, y.max() + 0.5, has_integer_ticks=True),
        tuple(series),
        cursor_points=CursorPoints("point", np.arange(len(x)), x, y, describe_point),
    )

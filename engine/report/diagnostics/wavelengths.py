"""Per-wavelength diagnostics as tables and charts."""

from collections.abc import Sequence

import numpy as np

from wavepick.engine.latent import diagnostics
from wavepick.engine.report.charts.curves import build_wavelength_chart
from wavepick.engine.report.diagnostics.result import (
    ColumnData,
    DiagnosticInputs,
    DiagnosticResult,
    LazyChart,
    append_target_name,
    build_table_block,
    build_target_columns,
    defer_chart,
    select_rows,
)
from wavepick.engine.report.document import KeyValue, TableBlock
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.utils.formatting import format_count, format_list

_MAX_EXCERPT_ROWS = 5
_SIGNIFICANCE_LEVEL = 0.05


def _build_table(axis: Axis, columns: ColumnData) -> TableBlock:
    return build_table_block("wavelengths", {("wavelength", "Wavelength"): axis.labels, **columns})


def _build_ranked_result(
    axis: Axis, summary: str, columns: ColumnData, charts: Sequence[LazyChart]
) -> DiagnosticResult:
    """Return a result whose excerpt lists the wavelengths with the largest magnitudes."""
    table = _build_table(axis, columns)
    magnitudes = np.abs(list(columns.values()))
    magnitudes = (
        magnitudes
        / np.where(np.isfinite(magnitudes), magnitudes, 0).max(axis=1, initial=1e-300)[:, None]
    )
    largest_indices = np.argsort(-magnitudes.max(axis=0), kind="stable")[
        :_MAX_EXCERPT_ROWS
    ].tolist()
    wavelength_text = (
        f"{format_list([axis.labels[index] for index in largest_indices])} {axis.unit}".strip()
    )
    return DiagnosticResult(
        f"{summary} Largest at {wavelength_text}.",
        table,
        charts,
        excerpt=select_rows(table, largest_indices),
    )


def _build_per_target_result(
    inputs: DiagnosticInputs, key: str, label: str, summary: str, values: FloatArray
) -> DiagnosticResult:
    axis = inputs.structure.axis
    targets = inputs.model.targets
    charts = [
        defer_chart(
            append_target_name(label, name, targets), build_wavelength_chart, axis, label, column
        )
        for name, column in zip(targets, values.T, strict=True)
    ]
    return _build_ranked_result(
        axis, summary, build_target_columns(key, label, targets, values), charts
    )


def report_coefficients(inputs: DiagnosticInputs) -> DiagnosticResult:
    summary = "The regression vector, which multiplies the preprocessed spectrum."
    values = inputs.structure.coefficients
    return _build_per_target_result(inputs, "coefficient", "Coefficient", summary, values)


def report_selectivity_ratio(inputs: DiagnosticInputs) -> DiagnosticResult:
    summary = (
        "Each wavelength's variance that follows the prediction, over the rest of its variance."
    )
    values = inputs.structure.selectivity_ratio
    return _build_per_target_result(
        inputs, "selectivity_ratio", "Selectivity ratio", summary, values
    )


def report_vip(inputs: DiagnosticInputs) -> DiagnosticResult:
    axis = inputs.structure.axis
    values = inputs.structure.vip
    summary = (
        f"{np.count_nonzero(values > 1):,} of {format_count(len(values), 'wavelength')} have "
        "a VIP over 1, and so matter more than the average."
    )
    chart = defer_chart("VIP", build_wavelength_chart, axis, "VIP", values, ("average", 1.0))
    return _build_ranked_result(axis, summary, {("vip", "VIP"): values}, [chart])


def build_loadings_result(
    axis: Axis, component_label: str, vectors: dict[str, FloatArray]
) -> DiagnosticResult:
    """Return a table and a chart of each vector.

    component_label: "Factor" or "PC".
    vectors: (columns, factors) arrays by label, starting with "Loading".
    """
    labelled_vectors = [
        (name, number, column)
        for name, values in vectors.items()
        for number, column in enumerate(values.T, 1)
    ]
    peaks = [axis.labels[index] for index in np.abs(vectors["Loading"]).argmax(axis=0)]
    return DiagnosticResult(
        "A loading is the spectral shape that goes with a score. Smooth bands are chemistry or "
        "scatter; a jagged one is mostly noise.",
        _build_table(
            axis,
            {
                (f"{name.lower()}{number}", f"{name} {number}"): column
                for name, number, column in labelled_vectors
            },
        ),
        [
            defer_chart(
                f"{name}s of {component_label} {number}", build_wavelength_chart, axis, name, column
            )
            for name, number, column in labelled_vectors
        ],
        excerpt=build_table_block(
            "peaks", {("factor", component_label): range(1, len(peaks) + 1), ("at", "Peak"): peaks}
        ),
    )


def report_loadings(inputs: DiagnosticInputs) -> DiagnosticResult:
    structure = inputs.structure
    weights = {"Weight": structure.weights} if inputs.model.kind in diagnostics.PLS_KINDS else {}
    return build_loadings_result(
        structure.axis, "Factor", {"Loading": structure.loadings, **weights}
    )


def report_jackknife(inputs: DiagnosticInputs) -> DiagnosticResult:
    result = diagnostics.jackknife(inputs.fit, inputs.rank, stop=inputs.stop_event)
    axis = result.axis
    targets = inputs.model.targets
    is_significant = result.p_values < _SIGNIFICANCE_LEVEL
    columns = {
        **build_target_columns("coefficient", "Coefficient", targets, result.coefficients),
        **build_target_columns("se", "SE", targets, result.standard_errors),
        **build_target_columns("lower", "Lower", targets, result.lower),
        **build_target_columns("upper", "Upper", targets, result.upper),
        **build_target_columns("p", "P", targets, result.p_values),
    }
    return DiagnosticResult(
        f"{is_significant.sum():,} of {format_count(is_significant.size, 'coefficient')} "
        f"have a 95% interval without 0, over {result.fold_count} folds. "
        "The intervals are indicative only.",
        _build_table(axis, columns),
        [
            defer_chart(
                append_target_name("Jackknife intervals", name, targets),
                build_wavelength_chart,
                axis,
                "Coefficient",
                result.coefficients[:, index],
                ("", 0.0),
                ("not 0", is_significant[:, index]),
                np.stack([result.lower[:, index], result.upper[:, index]]),
            )
            for index, name in enumerate(targets)
        ],
        [KeyValue("folds", "Folds", result.fold_count)],
    )


def report_selected_wavelengths(inputs: DiagnosticInputs) -> DiagnosticResult:
    result = diagnostics.kept_wavelengths(
        inputs.fit, inputs.rank, inputs.stop_event, inputs.progress_callback
    )
    axis = result.axis
    selection = result.selection
    before = result.full_spectrum_metrics
    after = result.selected_metrics
    is_selected = np.isin(np.arange(len(axis)), selection.columns)
    label = "T2" if result.selector_name == "t2" else "Stability"
    entries = [
        KeyValue("kept", "Kept", len(selection.columns)),
        KeyValue("cutoff", "Cut-off", selection.cutoff),
    ]
    for stage, metrics in (("before", before), ("after", after)):
        entries += [
            KeyValue(f"factors_{stage}", f"Factors {stage}", metrics.factor_count),
            KeyValue(f"rmsecv_{stage}", f"RMSECV {stage}", metrics.rmsecv),
            KeyValue(f"rmsep_{stage}", f"RMSEP {stage}", metrics.rmsep),
        ]
    entries.append(
        KeyValue("rmsecv_reselected", "RMSECV selecting in each fold", result.nested_rmsecv)
    )
    rmsep_text = (
        "" if after.rmsep is None else f" RMSEP {before.rmsep:.4g}, then {after.rmsep:.4g}."
    )
    marks = [("yes" if flag else "no") for flag in is_selected]
    cutoff = ("cut-off", selection.cutoff)
    return DiagnosticResult(
        f"{result.selector_name.upper()} kept {is_selected.sum():,} of "
        f"{format_count(len(axis), 'wavelength')}. PLS has an RMSECV of {before.rmsecv:.4g} before "
        f"and {after.rmsecv:.4g} after; without selection bias (selecting in each fold) it is "
        f"{result.nested_rmsecv:.4g}.{rmsep_text}",
        _build_table(axis, {(label.lower(), label): selection.importance, ("kept", "Kept"): marks}),
        [
            defer_chart(
                "Kept wavelengths",
                build_wavelength_chart,
                axis,
                label,
                selection.importance,
                cutoff,
                ("kept", is_selected),
            )
        ],
        [entry for entry in entries if entry.value is not None],
    )

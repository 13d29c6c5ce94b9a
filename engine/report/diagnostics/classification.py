"""The confusion matrix and the ROC curves."""

import numpy as np

from wavepick.engine.latent.diagnostics.classification import ClassificationResult, RocCurve
from wavepick.engine.models.kinds import STACK_KIND
from wavepick.engine.report.charts.chart import Chart, CursorPoints, Scale, Series
from wavepick.engine.report.diagnostics.result import (
    DiagnosticInputs,
    DiagnosticResult,
    build_table_block,
    defer_chart,
    select_rows,
)
from wavepick.engine.report.document import ColumnHeader, KeyValue, TableBlock


def _get_evaluation_sets(inputs: DiagnosticInputs) -> dict[str, ClassificationResult]:
    results = inputs.class_results
    return {"CV": results.validation, **({"test": results.test} if results.test else {})}


def report_confusion_matrix(inputs: DiagnosticInputs) -> DiagnosticResult:
    names = inputs.class_results.class_names
    evaluation_sets = _get_evaluation_sets(inputs)

    def concatenate_field(field_name: str) -> np.ndarray:
        return np.concatenate([getattr(result, field_name) for result in evaluation_sets.values()])

    counts = zip(names, concatenate_field("confusion").T, strict=True)
    columns = {
        ("rows", "Rows"): np.repeat(list(evaluation_sets), len(names)),
        ("class", "True"): names * len(evaluation_sets),
        **{(f"predicted:{name}", name): column for name, column in counts},
        ("unassigned", "None"): concatenate_field("unassigned"),
        ("sensitivity", "Sens."): concatenate_field("sensitivity"),
        ("specificity", "Spec."): concatenate_field("specificity"),
    }
    accuracy = " and ".join(
        f"{result.accuracy:.1%} of {set_name} rows" for set_name, result in evaluation_sets.items()
    )
    validation = "the nested folds" if inputs.model.kind == STACK_KIND else "cross-validation"
    return DiagnosticResult(
        f"The largest score is right for {accuracy}. None counts the spectra that "
        'predict calls "none of these classes" instead.',
        build_table_block("matrix", columns),
        entries=[
            KeyValue(f"accuracy:{set_name.lower()}", f"Accuracy, {set_name}", result.accuracy)
            for set_name, result in evaluation_sets.items()
        ],
        table_legend=f"CV rows are held out by {validation}. Sens. is the fraction of a class "
        "that is assigned to it, and Spec. the fraction of the other spectra that is not.",
    )


def report_roc_curves(inputs: DiagnosticInputs) -> DiagnosticResult:
    curves = {
        (set_name, name): curve
        for set_name, evaluation in _get_evaluation_sets(inputs).items()
        for name, curve in zip(inputs.class_results.class_names, evaluation.roc_curves, strict=True)
        if curve
    }
    table = TableBlock(
        "curves",
        [
            ColumnHeader("rows", "Rows"),
            ColumnHeader("class", "Class"),
            ColumnHeader("false_positive_rate", "False positives", 4),
            ColumnHeader("true_positive_rate", "True positives", 4),
        ],
        [
            (*labels, *point)
            for labels, curve in curves.items()
            for point in np.column_stack(
                [curve.false_positive_rate, curve.true_positive_rate]
            ).tolist()
        ],
    )
    auc_text = ", ".join(
        f"{name} {curve.auc:.3f}"
        for (set_name, name), curve in curves.items()
        if set_name != "test"
    )
    return DiagnosticResult(
        f"Cross-validated AUC of each class against the rest: {auc_text}. Guessing gives 0.5."
        if auc_text
        else "There is no ROC curve: it needs calibration rows of two classes.",
        table,
        [
            defer_chart(f"ROC of {name}, {set_name} rows", _build_roc_chart, curve)
            for (set_name, name), curve in curves.items()
        ],
        [
            KeyValue(f"auc:{set_name.lower()}:{name}", f"AUC of {name}, {set_name}", curve.auc)
            for (set_name, name), curve in curves.items()
        ],
        select_rows(table, []),
    )


def _build_roc_chart(curve: RocCurve) -> Chart:
    x = curve.false_positive_rate
    y = curve.true_positive_rate
    unit_interval = np.array([0.0, 1.0])

    def describe_point(index: int) -> str:
        return f"True positive rate {y[index]:.1%} at false positive rate {x[index]:.1%}"

    return Chart(
        Scale.from_values("false positives", unit_interval),
        Scale.from_values("True positives", unit_interval),
        (
            Series("guessing", "line", "guide", unit_interval, unit_interval),
            Series(f"AUC {curve.auc:.3f}", "line", "marked", x, y),
        ),
        cursor_points=CursorPoints("point", np.arange(len(x)), x, y, describe_point),
    )

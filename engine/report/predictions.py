"""Predictions as tables and sentences."""

import math
from collections.abc import Sequence

import numpy as np

from wavepick.engine.models.identity import TEXT_FIELDS
from wavepick.engine.models.model import NO_CLASS
from wavepick.engine.prediction import Flag, Predictions
from wavepick.engine.prediction.results import RESIDUAL_UNCHECKED_MESSAGE
from wavepick.engine.report.identity import format_identity_lines
from wavepick.engine.report.tables import Cell, Table
from wavepick.engine.utils.formatting import format_count
from wavepick.engine.validation.metrics import LOW_RPD_MESSAGE


def get_all_columns(results: Predictions) -> list[str]:
    """Return every column that `results` can have, in the default order."""
    optional_columns = ["leverage", "residual", "scans", "sd", "reference", "error"]
    if results.classes is not None:
        scores = [f"score_{name}" for name in results.targets]
        result_columns = [
            "class",
            "flags",
            "model",
            "y",
            *optional_columns[:3],
            "reference",
            *scores,
        ]
    else:
        value_columns = ["predicted", "lower", "upper", "unit", "spec"]
        result_columns = [*value_columns, "flags", "model", "y", *optional_columns]
    return ["id", *result_columns, "file", "checksum", "note", *TEXT_FIELDS]


def get_populated_columns(results: Predictions) -> list[str]:
    """Return the columns that hold information for `results`."""
    empty_columns = {"y"} if results.classes is not None or len(results.targets) == 1 else set()
    if results.scan_counts is None:
        empty_columns |= {"scans", "sd"}
    if not (any(results.reference_text) or np.isfinite(results.reference).any()):
        empty_columns |= {"reference", "error"}
    identity = results.identity
    empty_columns |= {name for name in TEXT_FIELDS if not getattr(identity, name)}
    for column, values in (("unit", identity.units), ("spec", identity.limits)):
        if values.keys().isdisjoint(results.targets):
            empty_columns.add(column)
    return [name for name in get_all_columns(results) if name not in empty_columns]


def get_display_columns(results: Predictions) -> list[str]:
    """Return the populated columns, without those that only a results file needs."""
    file_columns = ("file", "checksum", "note", *TEXT_FIELDS)
    return [name for name in get_populated_columns(results) if name not in file_columns]


def build_prediction_table(
    results: Predictions, columns: Sequence[str] | None = None, rows: slice = slice(None)
) -> Table:
    """Return a table with a row for each spectrum in `rows` and each target."""
    columns = columns or get_display_columns(results)
    batch = results.take(range(len(results))[rows])
    cells = (_get_column_cells(batch, name) for name in columns)
    return Table(columns, list(zip(*cells, strict=True)))


def _get_column_cells(results: Predictions, column: str) -> Sequence[Cell]:
    targets = range(1 if results.classes is not None else len(results.targets))
    cell_indices = [(row, target) for row in range(len(results)) for target in targets]
    row_values: Sequence[Cell]
    match column:
        case "predicted" | "lower" | "upper":
            return list(getattr(results, column).ravel().tolist())
        case "reference" if results.classes is None:
            return results.reference.ravel().tolist()
        case "error":
            return list((results.reference - results.predicted).ravel().tolist())
        case "sd":
            if results.replicate_std is None:
                return [math.nan] * results.predicted.size
            return results.replicate_std.ravel().tolist()
        case "flags":
            return [" ".join(results.flags(*indices)) for indices in cell_indices]
        case "note":
            return [format_row_note(results, *indices) for indices in cell_indices]
        case "y" if results.classes is not None:
            row_values = [results.class_column] * len(results)
        case "y":
            return [results.targets[target] for _, target in cell_indices]
        case "unit":
            return [results.identity.get_unit(results.targets[index]) for _, index in cell_indices]
        case "spec":
            return [results.classify_result(*indices) for indices in cell_indices]
        case _ if column in TEXT_FIELDS:
            row_values = [getattr(results.identity, column)] * len(results)
        case "model":
            row_values = [results.model_hash] * len(results)
        case "leverage" | "residual":
            row_values = getattr(results, column).tolist()
        case "scans":
            row_values = (
                [1] * len(results) if results.scan_counts is None else results.scan_counts.tolist()
            )
        case "checksum":  # the letter keeps a spreadsheet from reading 12e345 as a number
            row_values = [f"x{checksum:014x}" for checksum in results.checksums.tolist()]
        case "id" | "file" | "class" | "reference":
            texts = {"id": results.ids, "file": results.files, "class": results.classes or ()}
            row_values = texts.get(column, results.reference_text)
        case _:
            target_index = results.targets.index(column.removeprefix("score_"))
            row_values = results.predicted[:, target_index].tolist()
    return [row_values[row] for row, _ in cell_indices]


def format_row_note(results: Predictions, row: int, target: int = 0) -> str:
    """Return the descriptions of a row's flags, or the reason why it has no result."""
    if row in results.failures:
        return results.failures[row]
    notes = [flag.description for flag in results.flags(row, target)]
    if math.isnan(results.residual[row]):
        notes.append(RESIDUAL_UNCHECKED_MESSAGE)
    return "; ".join(notes)


def build_metrics_table(results: Predictions) -> Table:
    """Return a table of metrics with a row for each target that has reference values."""
    if class_metrics := results.compute_classification_metrics():
        return Table(("n", "correct", "unassigned", "accuracy"), [class_metrics])
    metrics_by_target = {
        name: results.merit(target_index) for target_index, name in enumerate(results.targets)
    }
    columns = ("y", "n", "rmsep", "bias", "sep", "slope", "r2", "rpd", "rer", "mae", "mape")
    return Table(
        columns, [[name, *metrics] for name, metrics in metrics_by_target.items() if metrics]
    )


def format_prediction_notes(results: Predictions) -> list[str]:
    """Return sentences on the method, the flag counts and the agreement with references."""
    lines = [
        f"{count:,} of {len(results):,} flagged {flag}: {flag.description}."
        for flag, count in results.count_flags().items()
    ]
    single_results = {"", NO_CLASS, *results.targets}
    if ambiguous_count := sum(name not in single_results for name in results.classes or ()):
        lines.append(f"{ambiguous_count:,} of {len(results):,} are accepted by several classes.")
    class_metrics = results.compute_classification_metrics()
    agreement = (
        [f"Against the reference, {class_metrics.description}."]
        if class_metrics
        else _format_metrics_notes(results)
    )
    if agreement and (training_row_count := results.count_flags()[Flag.TRAINING_ROW]):
        agreement.append(
            f"The model was fitted to {training_row_count:,} of these spectra, "
            "so the figures are optimistic."
        )
    return format_identity_lines(results.identity, results.targets) + lines + agreement


def _format_metrics_notes(results: Predictions) -> list[str]:
    lines = []
    has_low_rpd = False
    for target_index, name in enumerate(results.targets):
        metrics = results.merit(target_index)
        if metrics is None:
            continue
        has_low_rpd |= metrics.has_low_rpd
        rpd_suffix = " (low)" if metrics.has_low_rpd else ""
        lines.append(
            f"Against {format_count(metrics.n, f'{name} value')}: "
            f"RMSEP {_format_metric(metrics.rmse)}, bias {_format_metric(metrics.bias)}, "
            f"SEP {_format_metric(metrics.sep)}, "
            f"slope {_format_metric(metrics.slope)} (reference on predicted), "
            f"RPD {_format_metric(metrics.rpd)}{rpd_suffix}, MAE {_format_metric(metrics.mae)}, "
            f"MAPE {_format_metric(metrics.mape, '%')}."
        )
    if has_low_rpd:
        lines.append(LOW_RPD_MESSAGE)
    return lines


def _format_metric(value: float | None, unit: str = "") -> str:
    return "undefined" if value is None else f"{value:.4g}{unit}"

"""A transfer and an update, as blocks of a report."""

from collections.abc import Iterator

from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.report.document import (
    Block,
    ColumnHeader,
    KeyValue,
    KeyValueBlock,
    Paragraph,
    TableBlock,
)
from wavepick.engine.report.model_table import format_model_title
from wavepick.engine.store.schema import get_stored_values

TRANSFER_METHOD_DESCRIPTIONS = {
    "none": "none, as no correction did clearly better on the standards",
    "bias": "a bias, added to each result",
    "slope": "a slope and a bias, applied to each result",
    "pds": "piecewise direct standardisation: {} wavelengths on each side, {} factors",
}


def iter_transfer_blocks(fit: Fit) -> Iterator[Block]:
    """Yield the method and errors of the transfer, if `fit` was transferred."""
    transfer = fit.transfer
    if transfer is None:
        return
    method, *method_parameters = transfer.method.split(":")
    yield KeyValueBlock(
        [
            KeyValue("primary", "From", transfer.primary_name),
            KeyValue("secondary", "To", fit.data.name),
            KeyValue("data_sha256", "Its rows' SHA-256", fit.data.compute_sha256()),
            KeyValue("method", "Method", method),
            KeyValue(
                "correction",
                "Correction",
                TRANSFER_METHOD_DESCRIPTIONS[method].format(*method_parameters),
            ),
            KeyValue("standards", "Standards' spectra", len(fit.get_rows(RowRole.CALIBRATION))),
            KeyValue("judged", "Judged by", format_model_title(fit, transfer.rank)),
            KeyValue(
                "model",
                "Its hash" if method == "none" else "Its new hash",
                fit.model(transfer.rank).compute_short_hash(),
            ),
        ]
    )
    labels = {"method": "Tried", "rmsecv": "RMSECV on the standards"}
    yield TableBlock(
        "trials",
        [ColumnHeader(*pair, 4) for pair in labels.items()],
        list(transfer.rmsecv_by_method.items()),
    )
    labels = {
        "y": "RMSE of",
        "n": "Spectra",
        "first": "First instrument",
        "before": "Second, before",
        "after": "Second, after",
    }
    rows = [[record[key] for key in labels] for record in map(get_stored_values, transfer.errors)]
    yield TableBlock("errors", [ColumnHeader(*pair, 4) for pair in labels.items()], rows)
    description = f"These errors are of {transfer.validation_description}."
    if any(error.primary_rmse is None for error in transfer.errors):
        description += (
            " Without references, they are differences from the first instrument's results."
        )
    yield Paragraph(description)
    yield from map(Paragraph, transfer.notes)


def iter_update_blocks(fit: Fit) -> Iterator[Block]:
    """Yield the comparison of the old and new models, if `fit` is an update."""
    update = fit.update
    if update is None:
        return
    yield KeyValueBlock(
        [
            KeyValue("old", "Old model", update.old_description or None),
            KeyValue("new", "New model", update.new_description or None),
            KeyValue("added", "Rows added", update.added_row_count),
        ]
    )
    if update.comparisons:
        is_classification = update.comparisons[0].old_bias is None
        metric_label = "error rate" if is_classification else "RMSE"
        labels = {
            "rows": "Held out",
            "y": "y",
            "n": "n",
            "old": f"Old {metric_label}",
            "new": f"New {metric_label}",
            "old_bias": "Old bias",
            "new_bias": "New bias",
            "better": "Better",
        }
        keys = [key for key in labels if not (is_classification and key.endswith("_bias"))]
        records = map(get_stored_values, update.comparisons)
        rows = [[record[key] for key in keys] for record in records]
        yield TableBlock("errors", [ColumnHeader(key, labels[key], 4) for key in keys], rows)
        yield Paragraph(
            "Neither model was trained on the rows that it is scored on. One is called better "
            "only if the difference is statistically significant."
        )
    yield from map(Paragraph, update.notes)

"""The compact model list for a terminal."""

from collections.abc import Sequence

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.kinds import SPARSE_KIND
from wavepick.engine.report.model_table import build_model_rows
from wavepick.engine.report.tables import Cell, Table
from wavepick.engine.settings import MAX_STEPWISE_SIZE

SHORT_HEADERS = {"expected_rmse": "expected", "test_rmse": "test"}


def build_compact_table(fit: Fit, ranks: Sequence[int], extra_column: str = "rank") -> Table:
    """Return a table of `ranks`, with `extra_column` and without empty or constant columns."""
    rows = [row for rank in ranks for row in build_model_rows(fit, rank)]
    for row in rows:
        rank = int(str(row["rank"]))
        markers = {"*": fit.recommendation.rank, ">": fit.chosen}
        row[""] = "".join(marker for marker in markers if markers[marker] == rank) or None
        row["predictors"] = _format_predictors(fit, rank, row["predictors"])
    varying_columns = [name for name in ("y", "preprocess") if len({row[name] for row in rows}) > 1]
    metric_columns = ["rmsecv", "expected_rmse", "test_rmse", "accuracy", extra_column]
    if not varying_columns:  # otherwise omitted for width: it ranks the models as rmsecv does
        metric_columns.insert(0, "pred_r2")
    names = dict.fromkeys(
        ["", "rank", "kind", "size", *varying_columns, *metric_columns, "predictors"]
    )
    columns = [name for name in names if any(row.get(name) is not None for row in rows)]
    headings = [SHORT_HEADERS.get(name, name) for name in columns]
    return Table(headings, [list(map(row.get, columns)) for row in rows])


def _format_predictors(fit: Fit, rank: int, labels: Cell) -> Cell:
    model = fit.model(rank)
    used_count = len(model.inputs)
    available_count = len(model.chain.output_axis)
    if model.kind == SPARSE_KIND:
        return model.name
    if used_count <= MAX_STEPWISE_SIZE:
        return labels
    return (
        f"all {used_count}"
        if used_count == available_count
        else f"{used_count} of {available_count}"
    )


def format_legend(fit: Fit, shown_ranks: Sequence[int]) -> str:
    """Return the legend of the markers, or the rank of a marked model that is not shown."""
    markers = [("*", "recommended", fit.recommendation.rank), (">", "chosen", fit.chosen)]
    return ", ".join(
        f"{marker} {label}" if rank in shown_ranks else f"{label}: rank {rank}"
        for marker, label, rank in markers
        if rank
    )

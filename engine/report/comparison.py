"""Comparison of model kinds and preprocessing pipelines, and the members of a Stack."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.kinds import (
    GP_KIND,
    SEARCH_KIND,
    SIMCA_KIND,
    SPECIFIC_KIND,
    STACK_KIND,
    WAVELENGTH_KINDS,
)
from wavepick.engine.models.model import Model, StackingPredictor
from wavepick.engine.report.document import Block, ColumnHeader, Paragraph, TableBlock
from wavepick.engine.report.model_table import has_few_wavelengths
from wavepick.engine.report.tables import Table
from wavepick.engine.validation.derived_metrics import compute_pooled_rmse

_ERROR_KEYS = ("rmsecv", "expected_rmse", "test_rmse")
_COLUMN_LABELS = {
    "y": "Reference",
    "kind": "Kind",
    "preprocess": "Preprocessing",
    "rank": "Rank",
    "name": "Model",
    "rmsecv": "RMSECV",
    "expected_rmse": "Expected",
    "test_rmse": "Test",
}


class ComparisonRow(NamedTuple):
    """The best model of one kind on one pipeline. For classes, errors are of the 0/1 scores."""

    y: str
    kind: str
    preprocess: str
    rank: int
    name: str
    rmsecv: float | None
    expected_rmse: float | None
    test_rmse: float | None

    def to_dict(self) -> dict[str, str | float | None]:
        """Return the fields by their keys in JSON output."""
        return {
            "y": self.y,
            "kind": self.kind,
            "preprocess": self.preprocess,
            "rank": self.rank,
            "name": self.name,
            "rmsecv": self.rmsecv,
            "expected_rmse": self.expected_rmse,
            "test_rmse": self.test_rmse,
        }


def contenders(fit: Fit) -> list[ComparisonRow]:
    """Return the best model of each kind and pipeline, by reference and then best first.

    The best has the lowest expected RMSE, or without one the lowest rank. The list is empty unless
    `fit` compared methods or pipelines.
    """
    candidates = defaultdict(list)
    for rank, model in enumerate(fit.models, 1):
        if model.kind in (SPECIFIC_KIND, SIMCA_KIND):  # neither has a comparable error
            continue
        for y, statistics in _group_statistics_by_reference(fit, model):
            errors = (compute_pooled_rmse(statistics, key) for key in _ERROR_KEYS)
            row = ComparisonRow(y, model.kind, model.preprocess, rank, model.name, *errors)
            candidates[y, model.kind, model.preprocess].append(row)
    methods = {SEARCH_KIND if kind in WAVELENGTH_KINDS else kind for _, kind, _ in candidates}
    if len(methods) < 2 and len({pipeline for *_, pipeline in candidates}) < 2:
        return []

    def get_sort_key(row: ComparisonRow) -> tuple[int, float, int]:
        expected = math.inf if row.expected_rmse is None else row.expected_rmse
        return fit.settings.y.index(row.y), expected, row.rank

    return sorted((min(rows, key=get_sort_key) for rows in candidates.values()), key=get_sort_key)


def _group_statistics_by_reference(
    fit: Fit, model: Model
) -> list[tuple[str, tuple[dict[str, float], ...]]]:
    if model.classes:
        return [(fit.settings.y[0], model.statistics)]
    return [(y, (metrics,)) for y, metrics in zip(model.targets, model.statistics, strict=True)]


def iter_comparison_tables(fit: Fit) -> Iterator[tuple[str, Table]]:
    """Yield a title and a table of kinds by pipelines for each reference."""
    best_rows = [row for row in contenders(fit) if row.kind != STACK_KIND]
    is_nested = any(row.expected_rmse is not None for row in best_rows)
    metric_label = "expected RMSE" if is_nested else "RMSECV, which is optimistic,"
    for y in dict.fromkeys(row.y for row in best_rows):
        cells = {
            (row.kind, row.preprocess): row.expected_rmse if is_nested else row.rmsecv
            for row in best_rows
            if row.y == y
        }
        kinds, pipelines = (list(dict.fromkeys(part)) for part in zip(*cells, strict=True))
        rows = [[kind, *(cells.get((kind, pipeline)) for pipeline in pipelines)] for kind in kinds]
        yield (
            f"The {metric_label} for {y} by kind and preprocessing:",
            Table(["kind", *pipelines], rows),
        )


def iter_comparison_blocks(fit: Fit) -> Iterator[Block]:
    """Yield the blocks of the summary's Comparison section."""
    if not (rows := contenders(fit)):
        return
    records = [row.to_dict() for row in rows]
    keys = [key for key in _COLUMN_LABELS if any(record[key] is not None for record in records)]
    headers = [ColumnHeader(key, _COLUMN_LABELS[key], 4) for key in keys]
    yield TableBlock("contenders", headers, [[record[key] for key in keys] for record in records])
    yield Paragraph(
        "The best model of each kind on each chain, on the same folds. The lowest expected error "
        "is optimistic, which the recommendation allows for. A test error that is used to choose "
        "is no longer a test."
    )


def _format_inputs(model: Model) -> str:
    if has_few_wavelengths(model):
        return " ".join(model.labels)
    input_count = len(model.inputs)
    column_count = len(model.chain.output_axis)
    return (
        f"all {input_count}" if input_count == column_count else f"{input_count} of {column_count}"
    )


def iter_stack_member_blocks(fit: Fit, stack: Model) -> Iterator[Block]:
    """Yield the table of the members of `stack` and their weights. An ensemble is one member."""
    assert isinstance(stack.predictor, StackingPredictor)
    members = {member.family: member for member in stack.predictor.members}
    ranks = {
        (model.family, model.targets): rank
        for rank, model in enumerate(fit.models, 1)
        if "expected_rmse" in model.statistics[0]
    }
    labels = {"weight": "Weight", "rank": "Rank", "name": "Model", "preprocess": "Preprocessing"}
    labels["predictors"] = "Wavelengths"
    rows = [
        (
            weight,
            ranks.get((family, members[family].targets)),
            members[family].name,
            family.preprocess if family.kind == GP_KIND else members[family].preprocess,
            _format_inputs(members[family]),
        )
        for family, weight in stack.predictor.get_family_weights().items()
    ]
    yield TableBlock(
        "members", [ColumnHeader(key, label, 4) for key, label in labels.items()], rows
    )
    yield Paragraph("The prediction is the mean of these models' predictions, with these weights.")

"""The summary sections of a classifier."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.model import Model
from wavepick.engine.prediction import Predictions
from wavepick.engine.report.document import (
    Block,
    ColumnHeader,
    KeyValueBlock,
    Paragraph,
    TableBlock,
)
from wavepick.engine.report.summary.accuracy import get_evaluation_sets
lazy from wavepick.engine.report.diagnostics.catalogue import diagnose


def iter_classification_blocks(fit: Fit, results: Predictions) -> Iterator[Block]:
    """Yield the accuracy on each evaluation set. `results` must cover every row of `fit.data`."""
    rows = [
        (column.label, *metrics)
        for column, roles in get_evaluation_sets(fit).items()
        if (metrics := results.take(fit.get_rows(*roles).tolist()).compute_classification_metrics())
    ]
    labels = ("Rows", "Spectra", "Correct", "Unassigned", "Accuracy")
    yield TableBlock("sets", [ColumnHeader(label.lower(), label, 4) for label in labels], rows)
    rule = _describe_class_rule(fit.model(results.rank))
    yield Paragraph(f"{rule} The rows that the model was fitted to give an optimistic accuracy.")


def _describe_class_rule(model: Model) -> str:
    assert model.classes
    if not model.classes.is_exclusive:
        return (
            "Each class scores a spectrum 1 / (1 + distance), and accepts it from 0.5. A spectrum "
            "is correct if its own class alone accepts it, and unassigned if no class does."
        )
    condition = "that score lies in its usual range"
    if model.classes.acceptance_model:
        condition = "the SIMCA model of that class accepts the spectrum"
    return (
        "Each class has a score, fitted to 1 for its members and 0 for the rest. The class with "
        f"the largest score is assigned if {condition}; otherwise the spectrum is unassigned."
    )


def build_confusion_blocks(fit: Fit, rank: int) -> list[Block]:
    return diagnose(fit, rank, ["confusion"])["confusion"].build_blocks()


def merge_class_blocks(blocks_by_class: Mapping[str, Iterable[Block]]) -> Iterator[Block]:
    """Merge the corresponding blocks of all classes into the blocks of one section."""
    for blocks in zip(*blocks_by_class.values(), strict=True):
        entry_lists = [block.items for block in blocks if isinstance(block, KeyValueBlock)]
        tables = [block for block in blocks if isinstance(block, TableBlock)]
        if entry_lists:
            entry_rows = list(zip(*entry_lists, strict=True))
            if text_entries := [
                entries[0] for entries in entry_rows if isinstance(entries[0].value, str)
            ]:
                yield KeyValueBlock(text_entries)
            rows = [
                (entries[0].label, *(entry.value for entry in entries))
                for entries in entry_rows
                if entries[0] not in text_entries
                and any(entry.value is not None for entry in entries)
            ]
            columns = [ColumnHeader(f"class:{name}", name) for name in blocks_by_class]
            yield TableBlock(
                "figures", [ColumnHeader("figure", "Of the score for"), *columns], rows
            )
        elif tables:
            named_tables = zip(blocks_by_class, tables, strict=True)
            yield replace(
                tables[0],
                headers=[ColumnHeader("class", "Of the score for"), *tables[0].headers],
                rows=[(name, *row) for name, table in named_tables for row in table.rows],
            )
        else:
            yield blocks[0]

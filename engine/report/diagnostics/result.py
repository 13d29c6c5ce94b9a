"""The inputs and the result of a diagnostic, and helpers that build its table."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from wavepick.engine.latent import diagnostics
from wavepick.engine.latent.diagnostics.classification import ClassDiagnostics
from wavepick.engine.latent.diagnostics.context import ProgressCallback
from wavepick.engine.latent.diagnostics.wavelengths import FactorStructure
from wavepick.engine.latent.outlier_map import OutlierMap
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.model import Model
from wavepick.engine.report.charts.chart import Chart
from wavepick.engine.report.diagnostics.options import DiagnosticOptions
from wavepick.engine.report.document import (
    Block,
    ColumnHeader,
    Figure,
    KeyValue,
    KeyValueBlock,
    Paragraph,
    TableBlock,
)
from wavepick.engine.report.tables import Table

_SIGNIFICANT_DIGITS = 4
_MAX_FIGURES = 6


class LazyChart(NamedTuple):
    """A chart that is built on demand. `build_chart` takes the ids of the excluded samples."""

    title: str
    build_chart: Callable[[Container[str]], Chart]


def defer_chart(title: str, build_chart: Callable[..., Chart], *arguments: Any) -> LazyChart:
    """Return a LazyChart of `build_chart(*arguments)`, for a chart without sample points."""
    return LazyChart(title, lambda excluded_ids: build_chart(*arguments))


@dataclass(frozen=True, eq=False)
class DiagnosticResult:
    """The text, table and charts of one diagnostic.

    summary: the result in one or two sentences.
    entries: the same result as key-value pairs, for scripts.
    excerpt: replaces a long `table` in a brief report.
    outlier_map: the source of the sample points, if there are any.
    table_legend: explains the column headers.
    """

    summary: str
    table: TableBlock
    charts: Sequence[LazyChart] = ()
    entries: Sequence[KeyValue] = ()
    excerpt: TableBlock | None = None
    outlier_map: OutlierMap | None = None
    table_legend: str = ""

    def build_blocks(self, full_tables: bool = True) -> list[Block]:
        """Return the report blocks. Unless `full_tables`, use `excerpt` and omit `entries`."""
        table = self.table if full_tables else self.excerpt or self.table
        blocks: list[Block] = [Paragraph(self.summary)]
        if self.entries and full_tables:
            blocks.append(KeyValueBlock(self.entries))
        if full_tables or table.rows:
            blocks.append(table)
            if self.table_legend:
                blocks.append(Paragraph(self.table_legend))
        return blocks

    def build_figures(self, excluded_ids: Container[str]) -> list[Figure]:
        charts = self.charts[:_MAX_FIGURES]
        return [
            Figure(f"{chart.title}.", partial(chart.build_chart, excluded_ids)) for chart in charts
        ]

    def to_table(self) -> Table:
        return Table([header.key for header in self.table.headers], self.table.rows)


@dataclass(frozen=True, eq=False)
class DiagnosticInputs:
    """A model of a fit, with cached results that several diagnostics share."""

    fit: Fit
    rank: int
    options: DiagnosticOptions
    stop_event: Event | None = None
    progress_callback: ProgressCallback | None = None

    @property
    def model(self) -> Model:
        return self.fit.model(self.rank)

    @cached_property
    def structure(self) -> FactorStructure:
        return diagnostics.structure(self.fit, self.rank)

    @cached_property
    def outlier_map(self) -> OutlierMap:
        return diagnostics.outliers(self.fit, self.rank, self.stop_event)

    @cached_property
    def class_results(self) -> ClassDiagnostics:
        return diagnostics.class_results(self.fit, self.rank)


ColumnData = Mapping[tuple[str, str], Any]
"""The cells of each column, by its key and label."""


def build_table_block(key: str, columns: ColumnData) -> TableBlock:
    cells = (
        column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values()
    )
    return TableBlock(
        key,
        [ColumnHeader(*name, _SIGNIFICANT_DIGITS) for name in columns],
        list(zip(*cells, strict=True)),
    )


def select_rows(table: TableBlock, indices: Iterable[int]) -> TableBlock:
    return replace(table, rows=[table.rows[index] for index in indices])


def append_target_name(
    text: str, target: str, targets: Sequence[str], separator: str = ", "
) -> str:
    """Return `text`, followed by `target` if there are several `targets`."""
    return f"{text}{separator}{target}" if len(targets) > 1 else text


def build_target_columns(key: str, label: str, targets: Sequence[str], values: Any) -> ColumnData:
    """Return one table column per target, from `values` of shape (rows, targets)."""
    return {
        (
            append_target_name(key, name, targets, ":"),
            append_target_name(label, name, targets),
        ): column
        for name, column in zip(targets, values.T, strict=True)
    }

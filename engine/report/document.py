"""A report as data: sections of typed cells, which each format renders in its own way."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wavepick.engine.report.charts.chart import Chart
from wavepick.engine.report.tables import Cell, replace_non_finite
from wavepick.engine.utils.escaping import escape_unprintable

DEFAULT_SIGNIFICANT_DIGITS = 7


class KeyValue(NamedTuple):
    """A value with its machine-readable `key` and its display `label`."""

    key: str
    label: str
    value: Cell


class ColumnHeader(NamedTuple):
    key: str
    label: str
    digits: int = DEFAULT_SIGNIFICANT_DIGITS


@dataclass(frozen=True)
class KeyValueBlock:
    """Labelled values. Those of `hidden_keys` appear only in machine-readable formats."""

    items: Sequence[KeyValue]
    hidden_keys: Container[str] = ()

    def format_rows(self) -> list[list[str]]:
        """Return a [label, value] row for each entry that has a value."""
        entries = (
            entry
            for entry in self.items
            if replace_non_finite(entry.value) is not None and entry.key not in self.hidden_keys
        )
        return [[escape_unprintable(entry.label), format_cell(entry.value)] for entry in entries]


@dataclass(frozen=True)
class TableBlock:
    key: str
    headers: Sequence[ColumnHeader]
    rows: Sequence[Sequence[Cell]]

    def format_rows(self) -> list[list[str]]:
        """Return the header row and the data rows as display text."""
        digits = [header.digits for header in self.headers]
        body = [list(map(format_cell, row, digits, strict=True)) for row in self.rows]
        return [[escape_unprintable(header.label) for header in self.headers], *body]

    def get_numeric_mask(self) -> list[bool]:
        columns = range(len(self.headers))
        return [not any(isinstance(row[index], str) for row in self.rows) for index in columns]


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class CodeBlock:
    key: str
    label: str
    text: str


@dataclass(frozen=True)
class Figure:
    """A lazily built chart. `build_chart` raises DataError if there is nothing to plot.

    is_image: Whether HTML embeds it as an image, which word processors keep, and not as inline SVG.
    """

    caption: str
    build_chart: Callable[[], Chart]
    is_image: bool = False


Block = KeyValueBlock | TableBlock | Paragraph | CodeBlock


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]
    figures: Sequence[Figure] = ()


@dataclass(frozen=True)
class Report:
    """A document of titled sections.

    metadata: The content of the title and subtitle, and the headline RMSE, for JSON output.
    abstract: The opening paragraphs of the HTML and RTF formats.
    kind: The label above the title, in HTML.
    """

    title: str
    subtitle: str
    metadata: dict[str, Any]
    sections: Sequence[Section]
    abstract: Sequence[str] = ()
    kind: str = "Calibration report"


def format_cell(cell: Cell, digits: int = DEFAULT_SIGNIFICANT_DIGITS) -> str:
    """Return `cell` as display text, with `digits` significant digits for a float."""
    cell = replace_non_finite(cell)
    if isinstance(cell, float):
        if 10**digits <= abs(cell) < 1e7:  # more legible without an exponent
            return f"{cell:.0f}"
        return format(cell, f"z#.{digits}g").removesuffix(".") if cell else "0"
    if isinstance(cell, int):
        return f"{cell:,}" if abs(cell) >= 10_000 else str(cell)
    return escape_unprintable(cell or "")

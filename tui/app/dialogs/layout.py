"""A dialog that shows the first rows of a table and asks which way its spectra run."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from wavepick.tui.app.dialogs.confirm import ConfirmDialog
from wavepick.tui.app.text import ACCENT_STYLE, build_line, pad_or_truncate

LAYOUTS_BY_KEY = {"r": "rows", "c": "columns"}

_MAX_ROWS = 7
_MAX_CELL_WIDTH = 12
_COLUMN_GAP = "  "


class LayoutDialog(ConfirmDialog):
    """The result is a key of `LAYOUTS_BY_KEY`, or `o` for the other read options."""

    DEFAULT_CSS = """
    LayoutDialog .preview { margin-top: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self, title: str, preview: Sequence[Sequence[str]]) -> None:
        super().__init__(
            title,
            "Is each spectrum a row, with the wavelengths across the top, "
            "or a column, with the wavelengths down the side?",
            {"r": "Rows", "c": "Columns", "o": "Change the options"},
        )
        self._preview = preview[:_MAX_ROWS]

    def compose_content(self) -> ComposeResult:
        yield Static(_format_preview(self._preview), classes="preview")
        yield from super().compose_content()


def _format_preview(rows: Sequence[Sequence[str]]) -> Text:
    """Return `rows` in aligned columns, with the first row and the first column highlighted."""
    column_widths = [
        min(_MAX_CELL_WIDTH, max(cell_len(cells[column]) for cells in rows if column < len(cells)))
        for column in range(max(map(len, rows)))
    ]
    lines = []
    for row_index, cells in enumerate(rows):
        parts = [
            (
                pad_or_truncate(cell, width) + _COLUMN_GAP,
                "" if row_index and column else ACCENT_STYLE,
            )
            for column, (cell, width) in enumerate(zip(cells, column_widths, strict=False))
        ]
        lines.append(build_line(*parts))
    return Text("\n").join(lines)

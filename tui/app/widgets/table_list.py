"""A report's model table as a list, with optional bars."""

from collections.abc import Sequence

from rich.text import Text

from wavepick.engine.report.charts.chart import Scale
from wavepick.engine.report.document import TableBlock
from wavepick.engine.report.tables import Table
from wavepick.tui.app.text import build_line
from wavepick.tui.app.widgets.virtual_list import VirtualList

_MAX_BAR_WIDTH = 80


def _select_columns(table_block: TableBlock, keys: Sequence[str]) -> Table:
    return Table([header.key for header in table_block.headers], table_block.rows).select_columns(
        list(keys)
    )


class TableList(VirtualList):
    def show_table(
        self, table_block: TableBlock, keys: Sequence[str], recommended_rank: int | None = None
    ) -> None:
        """Show those columns of `keys` that `table_block` has, and star `recommended_rank`."""
        labels = {header.key: header.label for header in table_block.headers}
        visible_table = _select_columns(table_block, [key for key in keys if key in labels])
        self.ranks = [
            rank if isinstance(rank, int) else None
            for (rank,) in _select_columns(table_block, ["rank"]).rows
        ]
        self._recommended_rank = recommended_rank
        table = Table([labels[key] for key in visible_table.columns], visible_table.rows)
        header, *self._texts = table.to_text().splitlines()
        self.set_rows(len(self._texts), self.format_row, build_line((f"  {header}", "bold")))

    @property
    def rank(self) -> int | None:
        return self.ranks[self.cursor]

    def format_row(self, index: int) -> Text:
        is_recommended = (
            self._recommended_rank is not None and self.ranks[index] == self._recommended_rank
        )
        return build_line(("*" if is_recommended else " ", "bold green"), f" {self._texts[index]} ")


class BarChartList(TableList):
    """Bars start at zero, so their lengths are proportional to the values."""

    def show_bars(self, table_block: TableBlock, keys: Sequence[str], *, ascii_only: bool) -> None:
        """Show the columns `keys`, with bars for the last one."""
        cells = _select_columns(table_block, keys[-1:]).rows
        self._values = [value if isinstance(value, float) else 0.0 for (value,) in cells]
        self._scale = Scale("", 0.0, max(self._values) or 1.0)
        self._symbol = "#" if ascii_only else "■"
        self.show_table(table_block, keys)

    def format_row(self, index: int) -> Text:
        text = super().format_row(index)
        available_width = min(
            _MAX_BAR_WIDTH, self.scrollable_content_region.width - text.cell_len - 1
        )
        if (value := self._values[index]) and available_width > 0:
            bar_length = int(self._scale.compute_bin_indices(value, available_width)) + 1
            text += build_line((self._symbol * bar_length, "cyan"))
        return text

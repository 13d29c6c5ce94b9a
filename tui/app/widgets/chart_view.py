"""A chart, with a cursor that steps through its points."""

from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from wavepick.engine.report.charts.chart import Chart
from wavepick.engine.report.tables import wrap_text
from wavepick.tui.app.text import DIM_STYLE, build_line
from wavepick.tui.app.widgets.plot import MIN_PLOT_SIZE, TerminalPlot


class ChartView(Widget):
    """The cursor stores a key, not an index, so it stays on its sample when the chart changes."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.chart: Chart | None = None
        self._placeholder = ""
        self._ascii_only = False
        self._cursor_keys: dict[str, int] = {}
        self._plot: TerminalPlot | None = None
        self._lines: list[Text] = []
        self._rendered_size: Size | None = None

    def show_chart(
        self, chart: Chart | None, placeholder: str = "", *, ascii_only: bool = False
    ) -> None:
        """Show `chart`, or `placeholder` if it is None. `ascii_only` avoids braille and blocks."""
        self.chart = chart
        self._placeholder = placeholder
        self._ascii_only = ascii_only
        self._rendered_size = None
        self.refresh()

    @property
    def cursor_index(self) -> int | None:
        points = self.chart.cursor_points if self.chart else None
        if points is None or points.key_kind not in self._cursor_keys:
            return None
        return points.find_index(self._cursor_keys[points.key_kind])

    def get_cursor_key(self, key_kind: str) -> int | None:
        """Return the key under the cursor, if the chart's points have keys of `key_kind`."""
        points = self.chart.cursor_points if self.chart else None
        is_on_point = (
            points is not None and points.key_kind == key_kind and self.cursor_index is not None
        )
        return self._cursor_keys[key_kind] if is_on_point else None

    @property
    def caption(self) -> str:
        index = self.cursor_index
        if index is None or self.chart is None or self.chart.cursor_points is None:
            return ""
        return self.chart.cursor_points.describe_point(index)

    def set_cursor(self, key_kind: str, key: int | None) -> None:
        if key is None:
            self._cursor_keys.pop(key_kind, None)
        else:
            self._cursor_keys[key_kind] = key
        self._lines = []
        self.refresh()

    def move_cursor(self, offset: int) -> None:
        """Move by `offset` points. A hidden cursor appears at the first point, or the last."""
        points = self.chart.cursor_points if self.chart else None
        if points is not None and len(points.keys):
            last_index = len(points.keys) - 1
            index = self.cursor_index
            index = (
                (0 if offset > 0 else last_index)
                if index is None
                else max(0, min(index + offset, last_index))
            )
            self.set_cursor(points.key_kind, int(points.keys[index]))

    def hide_cursor(self) -> None:
        for key_kind in list(self._cursor_keys):
            self.set_cursor(key_kind, None)

    def _draw_lines(self) -> list[Text]:
        # Called on repaint only, so a chart that is replaced before then is never drawn.
        width, height = self.size
        if self.chart is None or width < MIN_PLOT_SIZE[0] or height < MIN_PLOT_SIZE[1]:
            message = self._placeholder if self.chart is None else "No room for the chart."
            lines = wrap_text(message, max(1, width - 4))
            top_padding = [Text()] * ((height + 1 - len(lines)) // 2)
            return top_padding + [build_line((text.center(width), DIM_STYLE)) for text in lines]
        if self._plot is None or self._rendered_size != self.size:
            self._plot = TerminalPlot(self.chart, width, height, self._ascii_only)
        index = self.cursor_index
        points = self.chart.cursor_points
        if index is None or points is None:
            return self._plot.render_lines()
        return self._plot.render_lines((points.x[index], points.y[index]))

    def render_line(self, y: int) -> Strip:
        if not self._lines or self._rendered_size != self.size:
            self._lines = self._draw_lines()
            self._rendered_size = self.size
        text = self._lines[y] if y < len(self._lines) else Text()
        strip = Strip(text.render(self.app.console)).apply_style(self.rich_style)
        return strip.adjust_cell_length(self.size.width, self.rich_style)

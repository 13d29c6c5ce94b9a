import numpy as np
import pytest

from wavepick.engine.report.charts.chart import Chart, Scale, Series
from wavepick.tui.app.widgets.plot import TerminalPlot

QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
UNIT_SCALE = Scale("u", 0, 1)


def render_canvas(chart, width, height, cursor=None, ascii_only=False):
    lines = [
        text.plain for text in TerminalPlot(chart, width, height, ascii_only).render_lines(cursor)
    ]
    assert len(lines) == height
    assert max(map(len, lines)) <= width
    margin = lines[-2].index("└") + 1
    return [text[margin:] for text in lines[1:-2]]


@pytest.mark.parametrize(("width", "height"), [(35, 8), (80, 13), (117, 31)])
def test_each_point_is_drawn_in_its_cell_quadrant(width, height):
    x, y = np.random.default_rng(1).uniform(0, 1, (2, 400))
    rows = render_canvas(
        Chart(UNIT_SCALE, UNIT_SCALE, (Series("", "points", "main", x, y),)), width, height
    )
    expected = np.zeros((len(rows), len(rows[0])), dtype=int)
    for dot_x, dot_y in zip(x * 2 * len(rows[0]), (1 - y) * 2 * len(rows), strict=True):
        expected[int(dot_y) // 2, int(dot_x) // 2] |= 1 << (int(dot_x) % 2 + 2 * (int(dot_y) % 2))
    assert rows == ["".join(QUADRANTS[bits] for bits in row) for row in expected]


def test_cursor_replaces_point_marker():
    for x, y in np.random.default_rng(2).uniform(0, 1, (20, 2)):
        chart = Chart(
            UNIT_SCALE, UNIT_SCALE, (Series("", "points", "second", np.array([x]), np.array([y])),)
        )
        rows_without_cursor = render_canvas(chart, 60, 12)
        assert "".join(rows_without_cursor).count("+") == 1
        assert render_canvas(chart, 60, 12, (x, y)) == [
            row.replace("+", "@") for row in rows_without_cursor
        ]


def test_adjacent_bars_leave_no_gap():
    centres = (np.arange(15) + 0.5) / 15
    bars = Series("", "bars", "main", centres, np.ones(15), 1 / 15)
    for width in range(30, 50):
        assert set(render_canvas(Chart(UNIT_SCALE, UNIT_SCALE, (bars,)), width, 8)[-1][:-1]) == {
            "█"
        }


def test_long_legend_wraps_and_points_do_not_overlap_band_labels():
    x = np.linspace(0, 1, 200)
    top = np.ones(200)
    series = tuple(
        Series(f"chain number {index}", "points", "second", x, top) for index in range(6)
    )
    bands = (("GLM", 0, 0.5), ("PLS", 0.5, 1))
    chart = Chart(Scale("", 0, 1, has_ticks=False), UNIT_SCALE, series, bands)
    lines = [text.plain for text in TerminalPlot(chart, 80, 16).render_lines()]
    assert len(lines) == 16
    assert all(entry.label in lines[0] + lines[1] for entry in series)
    assert lines[-1].split() == ["GLM", "PLS"]

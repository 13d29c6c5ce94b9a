import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np

from support.fit_factories import make_fit, make_spectra
from support.latent_fits import get_latent_fit
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.report.charts.chart import Chart, Scale, Series
from wavepick.engine.report.charts.comparison import build_comparison_chart
from wavepick.engine.report.comparison import contenders
from wavepick.engine.report.document import ColumnHeader, Report, Section, TableBlock
from wavepick.engine.report.formats import render
from wavepick.engine.report.formats.svg import render_svg
from wavepick.engine.report.summary import SummaryOptions, summarise

SPECIAL_CHARACTERS = "<script>$\\frac$ 脂肪 \x1b"


class ParsedPage(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.links = []
        self.text = ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def test_html_report_is_self_contained_and_deterministic():
    fit = replace(make_fit(roles=[RowRole.EXCLUDED] + [0] * 39), exclusions={"1": "vial cracked"})
    text = render(summarise(fit), "html")
    page = ParsedPage(text)
    assert page.tags.count("svg") == page.tags.count("figcaption") == 5
    assert all(link.startswith("#") for link in page.links)
    assert not re.search("https?:", text)
    assert all(
        phrase in page.text
        for phrase in (fit.data.compute_sha256(), "vial cracked", "Leverage limit")
    )
    assert text == render(summarise(fit), "html")
    assert "<svg" not in render(summarise(fit, 1, SummaryOptions(figures=False)), "html")


def test_figure_labels_are_escaped():
    fit = make_fit(make_spectra(**{SPECIAL_CHARACTERS: make_spectra().reference("fat")}))
    models = tuple(replace(model, targets=(SPECIAL_CHARACTERS,)) for model in fit.models)
    text = render(summarise(replace(fit, models=models)), "html")
    svg_page = ParsedPage("".join(re.findall("<svg.*?</svg>", text, re.S)))
    assert text.isascii()
    assert "script" not in ParsedPage(text).tags
    assert "<script>$\\frac$ 脂肪 \\x1b" in svg_page.text


def test_series_with_symbols_get_distinct_styles_despite_equal_roles():
    x = np.arange(3.0)
    series = tuple(Series(name, "points", "main", x, x, symbol=name) for name in "ABCDEFGHI")
    svg = render_svg(
        Chart(Scale.from_values("x", x), Scale.from_values("y", x), series, (("Spain", 0, 2),))
    )
    styles = set(re.findall(r'<use xlink:href="(#\w+)"[^>]*style="fill: (#\w+)', svg))
    assert len(styles) >= 8  # black is the default fill, and is not written
    assert ">Spain<" in svg


def test_comparison_chart_has_point_per_kind_and_pipeline():
    fit = get_latent_fit("coffees")
    chart = build_comparison_chart(fit, "origin")
    points = {
        (chart.bands[int(x)][0], series.label): y
        for series in chart.series
        for x, y in zip(series.x, series.y, strict=True)
        if np.isfinite(y)
    }
    assert points == {(row.kind, row.preprocess): row.expected_rmse for row in contenders(fit)}
    # Three of them are the acceptance plots.
    assert ParsedPage(render(summarise(fit), "html")).tags.count("svg") == 6


def test_long_table_is_collapsed_only_if_numeric():
    def render_tags(cell, row_count):
        table = TableBlock(
            "table", [ColumnHeader("id", "Id"), ColumnHeader("x", "X")], [("a", cell)] * row_count
        )
        return ParsedPage(render(Report("", "", {}, [Section("", "", [table])]), "html")).tags

    assert (render_tags(1.5, 101).count("details"), render_tags(1.5, 101).count("tr")) == (1, 102)
    assert "details" not in render_tags(1.5, 100) + render_tags("spilt", 101)

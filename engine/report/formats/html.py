"""Self-contained HTML output. It is ASCII, so it can be appended to a page in any encoding."""

import base64
import html
import logging
from collections.abc import Sequence

from wavepick.engine.errors import DataError
from wavepick.engine.report.document import (
    Block,
    CodeBlock,
    Figure,
    KeyValueBlock,
    Paragraph,
    Report,
    TableBlock,
)
from wavepick.engine.report.formats.svg import render_svg
from wavepick.engine.utils.escaping import escape_unprintable

_logger = logging.getLogger(__name__)

_STYLESHEET = """\
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
article + article { border-top: 3px double #888; margin-top: 3rem; break-before: page }
h1 { font-size: 1.35rem; margin-bottom: 0; overflow-wrap: anywhere }
h2 { font-size: 1.1rem; margin: 1.6rem 0 .4rem; border-bottom: 1px solid #8886 }
h3 { font-size: 1rem }
h2, h3 { break-after: avoid }
table { border-collapse: collapse; margin: .6rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .1rem 1.4rem .1rem 0; text-align: left; vertical-align: top }
th + td { overflow-wrap: anywhere; padding-right: 0 }
summary { cursor: pointer; font-style: italic }
thead th { border-bottom: 1px solid #8886 }
tbody th { font-weight: normal; white-space: nowrap }
.number { text-align: right; white-space: nowrap }
.kind { margin: 0; font-size: .8rem; letter-spacing: .08em; text-transform: uppercase }
.kind + h1 { margin-top: .2rem }
figure { margin: 1rem 0; break-inside: avoid }
figure svg, figure img { display: block; width: 100%; max-width: 44rem; height: auto }
figure > p { margin: 0 }
td p, th p { font-size: 9pt } /* a word processor puts a paragraph in each cell */
th p { text-align: left }
figcaption { font-size: .87em; font-style: italic }
.long { columns: 13rem; column-rule: 1px solid #8884; font-size: .87em; margin: .6rem 0 }
.long table { margin: 0 }
.facts th { min-width: 15em }
.long .facts th { min-width: 0 }
.abstract { background: #8881; border-left: 3px solid #0072b2; padding: .1rem .9rem }
tr, .short { break-inside: avoid }
pre { background: #8882; padding: .7rem; font-size: .82rem; white-space: pre-wrap }
@page {
  margin: 16mm;
  @bottom-right { content: counter(page) " of " counter(pages); font: 8pt sans-serif }
}
@media print {
  body { font-size: 9pt; line-height: 1.3; margin: 0; padding: 0 }
  h2 { margin-top: 1.1rem }
  figure { margin: .5rem 0 }
  figure svg, figure img { max-width: 15cm }
}
"""
_SVG_NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
_MAX_SINGLE_COLUMN_ROWS = 15
_MAX_UNBROKEN_ROWS = 24
_LAYOUT_COLUMN_COUNT = 3
_MAX_EXPANDED_ROWS = 100


def render_html(report: Report) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_render_tag('title', report.title)}\n<style>\n{_STYLESHEET}</style>\n</head>\n"
        f"<body>\n{_render_article(report)}</body>\n</html>\n"
    )


def append_html(existing: bytes, report: Report) -> bytes:
    end = existing.lower().rindex(b"</body>")
    return existing[:end] + _render_article(report).encode() + existing[end:]


def _render_article(report: Report) -> str:
    parts = [
        "<article>",
        _render_tag("p", report.kind, ' class="kind"'),
        _render_tag("h1", report.title),
        _render_tag("p", report.subtitle),
    ]
    if report.abstract:
        parts += [
            '<div class="abstract">',
            *(_render_tag("p", paragraph) for paragraph in report.abstract),
            "</div>",
        ]
    for section in report.sections:
        parts += [_render_tag("h2", section.title), *map(_render_block, section.blocks)]
        parts += map(_render_figure, section.figures)
    return "\n".join([*parts, "</article>\n"])


def _render_block(block: Block) -> str:
    match block:
        case KeyValueBlock():
            rows = [
                f"<tr>{_render_tag('th', label)}{_render_breakable_cell(value)}</tr>\n"
                for label, value in block.format_rows()
            ]
            table = f'<table class="facts" cellpadding="4"><tbody>\n{"".join(rows)}</tbody></table>'
            return _wrap_table(table, len(rows), is_narrow=True)
        case TableBlock():
            headers, *body = block.format_rows()
            numeric_mask = block.get_numeric_mask()
            lines = "".join(_render_row("td", texts, numeric_mask) for texts in body)
            header_row = _render_row("th", headers, numeric_mask)
            table = f"<thead>{header_row}</thead><tbody>\n{lines}</tbody>"
            table = f'<table cellpadding="4">{table}</table>'
            table = _wrap_table(table, len(body), is_narrow=len(headers) == 2 and numeric_mask[1])
            if len(body) <= _MAX_EXPANDED_ROWS or not numeric_mask[-1]:  # text always prints
                return table
            label = f"A table of {len(body):,} rows, which prints only when it is open"
            return f"<details>{_render_tag('summary', label)}{table}</details>"
        case Paragraph():
            return _render_tag("p", block.text)
        case CodeBlock():
            code = "\n".join(map(_escape_text, block.text.splitlines()))
            return f"{_render_tag('h3', block.label)}\n<pre>{code}</pre>"


def _wrap_table(table: str, row_count: int, *, is_narrow: bool) -> str:
    """Wrap `table` in a div that sets a long table in columns and keeps a short one on one page."""
    is_multicolumn = is_narrow and row_count > _MAX_SINGLE_COLUMN_ROWS
    is_short = row_count <= _MAX_UNBROKEN_ROWS * (_LAYOUT_COLUMN_COUNT if is_multicolumn else 1)
    css_classes = {"long": is_multicolumn, "short": is_short}
    class_attribute = " ".join(name for name, is_enabled in css_classes.items() if is_enabled)
    return f'<div class="{class_attribute}">{table}</div>'


def _render_breakable_cell(text: str) -> str:
    """Return a cell that may wrap after each comma."""
    return _render_tag("td", text).replace(",", ",<wbr/>")


def _render_figure(figure: Figure) -> str:
    try:
        svg = render_svg(figure.build_chart()).encode("ascii", "xmlcharrefreplace").decode()
    except DataError as error:  # such as a chart of errors, for models that have none
        _logger.debug("Omitted the figure %r: %s", figure.caption, error)
        return ""
    content = _render_image(svg, figure.caption) if figure.is_image else svg
    return f"<figure>\n{content}{_render_tag('figcaption', figure.caption)}</figure>"


def _render_image(svg: str, description: str) -> str:
    document = svg.replace("<svg", f"<svg {_SVG_NAMESPACES}", 1)
    source = "data:image/svg+xml;base64," + base64.b64encode(document.encode()).decode()
    return (
        f'<p><img width="600" height="283" alt="{_escape_text(description)}" src="{source}"/></p>'
    )


def _render_row(name: str, texts: Sequence[str], numeric_mask: Sequence[bool]) -> str:
    pairs = zip(texts, numeric_mask, strict=True)
    cells = (
        _render_tag(name, text, ' class="number"' if is_numeric else "")
        for text, is_numeric in pairs
    )
    return f"<tr>{''.join(cells)}</tr>\n"


def _render_tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{_escape_text(text)}</{name}>"


def _escape_text(text: str) -> str:
    return html.escape(escape_unprintable(text)).encode("ascii", "xmlcharrefreplace").decode()

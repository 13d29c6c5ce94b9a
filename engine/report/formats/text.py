"""Aligned, comma-separated and tab-separated text output."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from wavepick.engine.report.document import (
    Block,
    CodeBlock,
    KeyValueBlock,
    Paragraph,
    Report,
    TableBlock,
)
from wavepick.engine.report.tables import Cell, align_columns, format_delimited, wrap_text
from wavepick.engine.utils.escaping import escape_unprintable

_OTHER_FORMAT_PATTERN = re.compile(
    r'\s*(\{\\rtf|<!doctype|<html|[\[\s]*\{\s*")|.*\x00', re.I | re.S
)


def render_text(report: Report, width: int = 79) -> str:
    lines = [escape_unprintable(report.title), *_wrap_lines(report.subtitle, width)]
    text = "".join(line.rstrip() + "\n" for line in lines)
    for section in report.sections:
        title = escape_unprintable(section.title)
        text += f"\n{title}\n{'-' * len(title)}\n{render_text_blocks(section.blocks, width)}"
    return text


def render_text_blocks(blocks: Iterable[Block], width: int = 79) -> str:
    return "\n".join(
        "".join(line.rstrip() + "\n" for line in _render_block_lines(block, width))
        for block in blocks
    )


def _render_block_lines(block: Block, width: int) -> list[str]:
    match block:
        case KeyValueBlock():
            texts = block.format_rows()
            indent = max((len(label) for label, _ in texts), default=0) + 2
            return [
                (label if index == 0 else "").ljust(indent) + line
                for label, value in texts
                for index, line in enumerate(_wrap_lines(value, max(width - indent, 20)) or [""])
            ]
        case TableBlock():
            return align_columns(
                list(zip(*block.format_rows(), strict=True)), block.get_numeric_mask()
            )
        case Paragraph():
            return _wrap_lines(block.text, width)
        case CodeBlock():
            return [block.label, "", *block.text.splitlines()]


def _wrap_lines(text: str, width: int) -> list[str]:
    """Wrap `text` at spaces, and break a word longer than `width` after a comma."""
    lines = wrap_text(escape_unprintable(text), width)
    segment_pattern = re.compile(rf".{{1,{width}}}$|.{{1,{width - 1}}},|.+")
    return [part for line in lines for part in segment_pattern.findall(line)]


def render_csv(report: Report) -> str:
    return format_delimited(_iter_rows(report))


def render_prn(report: Report) -> str:
    return format_delimited(_iter_rows(report), "\t")


def _iter_rows(report: Report) -> Iterator[Sequence[Cell]]:
    yield from ([report.title], [report.subtitle])
    for section in report.sections:
        yield from ([], [section.title])
        for index, block in enumerate(section.blocks):
            if index > 0:
                yield []
            match block:
                case KeyValueBlock():
                    yield from ([entry.label, entry.value] for entry in block.items)
                case TableBlock():
                    yield [header.label for header in block.headers]
                    yield from block.rows
                case Paragraph():
                    yield [block.text]
                case CodeBlock():
                    lines = [block.label, *block.text.splitlines()]
                    yield from ([line] if line else [] for line in lines)


def build_appender(render: Callable[[Report], str]) -> Callable[[bytes, Report], bytes]:
    def append_report(existing: bytes, report: Report) -> bytes:
        encoding = choose_encoding(existing)
        text = existing.decode(encoding, errors="replace").removeprefix("\ufeff")
        if _OTHER_FORMAT_PATTERN.match(text):
            raise ValueError("the existing content is RTF, HTML, JSON or binary")
        line_ending = "\r\n" if "\r\n" in text else "\n"
        separator = "\n\n" if text.endswith("\n") else "\n\n\n"
        suffix = (separator + render(report)).replace("\n", line_ending)
        return existing + suffix.encode(encoding, errors="backslashreplace")

    return append_report


def choose_encoding(existing: bytes) -> str:
    """Return the encoding for text that is added to `existing`.

    Code pages cannot be told apart reliably, but all of them contain ASCII.
    """
    if existing.startswith(codecs.BOM_UTF16_LE):
        return "utf-16-le"
    if existing.startswith(codecs.BOM_UTF16_BE):
        return "utf-16-be"
    is_utf8 = existing.decode(errors="replace").encode() == existing
    return "utf-8" if is_utf8 else "ascii"

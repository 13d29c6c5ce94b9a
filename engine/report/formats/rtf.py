"""RTF output with native tables. Lengths are in twips, and font sizes in half points."""

import re
import struct
from collections.abc import Sequence
from itertools import accumulate

from wavepick.engine.report.document import (
    Block,
    CodeBlock,
    KeyValueBlock,
    Paragraph,
    Report,
    TableBlock,
)
from wavepick.engine.utils.escaping import escape_unprintable

_PREAMBLE = (
    r"{\rtf1\ansi\ansicpg1252\deff0{\fonttbl{\f0\fswiss Arial;}{\f1\fmodern Courier New;}}"
    r"\margl1134\margr1134\margt1134\margb1134"
    "\n"
)
_TEXT_WIDTH_TWIPS = 9600  # fits both A4 and Letter
_CHARACTER_WIDTH_TWIPS = 118
_CELL_PADDING_TWIPS = 320
_BORDER_STYLE = r"\brdrs\brdrw10"


def render_rtf(report: Report) -> str:
    return _PREAMBLE + _render_body(report, "") + "}\n"


def append_rtf(existing: bytes, report: Report) -> bytes:
    content = existing.rstrip(b"\0\r\n\t ")  # WordPad ends its files with a zero byte
    unescaped = re.sub(rb"\\.", b"", content, flags=re.S)
    is_balanced = content.endswith(b"}") and unescaped.count(b"{") == unescaped.count(b"}")
    if not (content.startswith(rb"{\rtf") and is_balanced):
        raise ValueError("the existing content has no RTF header or has unbalanced braces")
    # The user's last paragraph may be open, and would merge with the title.
    paragraph_end = b"" if content[:-1].rstrip(b"}\r\n").endswith(rb"\par") else rb"\par"
    return content[:-1] + paragraph_end + _render_body(report, r"\pagebb").encode() + b"}\n"


def _render_body(report: Report, title_style: str) -> str:
    parts = [
        _render_paragraph(report.title, title_style + r"\b\fs26"),
        _render_paragraph(report.subtitle),
    ]
    parts += (_render_paragraph(text, r"\sb120") for text in report.abstract)
    for section in report.sections:
        parts.append(
            _render_paragraph(section.title, rf"\keepn\sb200\sa80\brdrb{_BORDER_STYLE}\b\fs22")
        )
        parts += map(_render_block, section.blocks)
    return "{\\uc1\n" + "".join(parts) + "}\n"


def _render_block(block: Block) -> str:
    match block:
        case KeyValueBlock():
            return _render_table(block.format_rows(), [False, False], has_header=False)
        case TableBlock():
            return _render_table(block.format_rows(), block.get_numeric_mask(), has_header=True)
        case Paragraph():
            return _render_paragraph(block.text, r"\sa80")
        case CodeBlock():
            lines = (_render_paragraph(line, r"\f1\fs15") for line in block.text.splitlines())
            return _render_paragraph(block.label, r"\keepn\sb120\sa80\b") + "".join(lines)


def _render_table(
    rows: Sequence[Sequence[str]], numeric_mask: Sequence[bool], *, has_header: bool
) -> str:
    widths = [
        _CHARACTER_WIDTH_TWIPS * max(map(len, column)) + _CELL_PADDING_TWIPS
        for column in zip(*rows, strict=True)
    ]
    while sum(widths) > _TEXT_WIDTH_TWIPS:  # the widest column wraps
        widths[widths.index(max(widths))] -= max(
            _CHARACTER_WIDTH_TWIPS, (sum(widths) - _TEXT_WIDTH_TWIPS) // 8
        )
    lines = [
        _render_row(texts, widths, numeric_mask, is_header=has_header and index == 0)
        for index, texts in enumerate(rows)
    ]
    return "".join(lines) + _render_paragraph("", r"\fs10")


def _render_row(
    texts: Sequence[str], widths: Sequence[int], numeric_mask: Sequence[bool], *, is_header: bool
) -> str:
    row_style = r"\trhdr" if is_header else ""
    border = rf"\clbrdrb{_BORDER_STYLE}" if is_header else ""
    weight = r"\b" if is_header else ""
    parts = [rf"\trowd\trgaph60{row_style}"]
    parts += (rf"{border}\cellx{right_edge}" for right_edge in accumulate(widths))
    for text, is_numeric in zip(texts, numeric_mask, strict=True):
        alignment = r"\qr" if is_numeric else ""
        parts.append(rf"\pard\plain\intbl\f0\fs18{alignment}{weight} {_escape_text(text)}\cell")
    return "".join(parts) + "\\row\n"


def _render_paragraph(text: str, style: str = "") -> str:
    return f"\\pard\\plain\\f0\\fs18{style} {_escape_text(text)}\\par\n"


def _escape_text(text: str) -> str:
    def encode_character(match: re.Match[str]) -> str:
        units = struct.iter_unpack("<h", match[0].encode("utf-16-le"))
        return "".join(f"\\u{unit}?" for (unit,) in units)

    return re.sub(
        r"[^ -~]", encode_character, re.sub(r"[\\{}]", r"\\\g<0>", escape_unprintable(text))
    )

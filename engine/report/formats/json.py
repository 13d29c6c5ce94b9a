"""JSON output: an object with a member for each section. Appending gives a list of reports."""

import json
from collections.abc import Iterable
from typing import Any

from wavepick.engine.report.document import (
    Block,
    CodeBlock,
    KeyValueBlock,
    Paragraph,
    Report,
    TableBlock,
)
from wavepick.engine.report.tables import Table, format_json, replace_non_finite


def render_json(report: Report) -> str:
    return format_json(serialize_report(report))


def append_json(existing: bytes, report: Report) -> bytes:
    document = json.loads(existing)
    reports = document if isinstance(document, list) else [document]
    if not all(isinstance(item, dict) and "title" in item for item in reports):
        raise ValueError("the JSON document is neither a report nor a list of reports")
    encoding = json.detect_encoding(existing)
    text = existing.decode(encoding).rstrip()
    prefix = text.removesuffix("]").rstrip() if isinstance(document, list) else f"[\n{text}"
    suffix = format_json([serialize_report(report)]).removeprefix("[")
    return (prefix + ("," if reports else "") + suffix).encode(encoding)


def serialize_report(report: Report) -> dict[str, Any]:
    sections = {section.key: serialize_blocks(section.blocks) for section in report.sections}
    return {"title": report.title, **report.metadata, **sections}


def serialize_blocks(blocks: Iterable[Block]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for block in blocks:
        match block:
            case KeyValueBlock():
                members |= {entry.key: replace_non_finite(entry.value) for entry in block.items}
            case TableBlock():
                members[block.key] = Table(
                    [header.key for header in block.headers], block.rows
                ).to_records()
            case Paragraph():
                members.setdefault("notes", []).append(block.text)
            case CodeBlock():
                members[block.key] = block.text
    return members

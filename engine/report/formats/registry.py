"""The registry of report formats, and rendering and writing by format name."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wavepick.engine.errors import FileError, SettingsError
from wavepick.engine.report.document import Report
from wavepick.engine.report.formats import html, json, rtf, text
from wavepick.engine.utils import files
from wavepick.engine.utils.file_append import update_in_place


class ReportFormat(NamedTuple):
    """A file format. `append` takes a file's bytes, and raises ValueError for another format."""

    label: str
    render: Callable[[Report], str]
    append: Callable[[bytes, Report], bytes]


FORMATS = {
    "txt": ReportFormat("Aligned text", text.render_text, text.build_appender(text.render_text)),
    "csv": ReportFormat("Comma-separated", text.render_csv, text.build_appender(text.render_csv)),
    "prn": ReportFormat("Tab-separated", text.render_prn, text.build_appender(text.render_prn)),
    "rtf": ReportFormat("Rich text", rtf.render_rtf, rtf.append_rtf),
    "html": ReportFormat("Web page", html.render_html, html.append_html),
    "json": ReportFormat("JSON", json.render_json, json.append_json),
}


def render(report: Report, format: str = "txt") -> str:
    """Return a report as text.

    Args:
        report: The result of `summarise`.
        format: One of txt, csv, prn, rtf, html and json.
    """
    return _get_format(format).render(report)


def write(
    report: Report, path: str | Path, format: str, *, append: bool = False, replace: bool = False
) -> None:
    """Write a report to a file. Appending leaves a valid file, or changes nothing.

    Args:
        report: The result of `summarise`.
        path: The output file.
        format: One of txt, csv, prn, rtf, html and json.
        append: Add to the file, or create it if it does not exist.
        replace: Overwrite an existing file. It is ignored with `append`.
    """
    path = Path(path)
    if append:
        update_in_place(path, lambda existing: _append_report(existing, report, path, format))
    else:
        files.write_bytes(path, _encode_report(report, format), replace=replace)


def _encode_report(report: Report, format: str) -> bytes:
    return render(report, format).encode(errors="backslashreplace")


def _append_report(existing: bytes, report: Report, path: Path, format: str) -> bytes:
    if not existing.strip():
        # A JSON file for appending is a list from its first report.
        return (
            json.append_json(b"[]\n", report)
            if format == "json"
            else _encode_report(report, format)
        )
    try:
        return _get_format(format).append(existing, report)
    except (ValueError, RecursionError) as error:
        raise FileError(
            f"{path.name} is not a valid {format.upper()} report, so nothing was added to it.",
            hint="Give its own format, or another file.",
        ) from error


def _get_format(name: str) -> ReportFormat:
    if name not in FORMATS:
        raise SettingsError(
            "unknown report format.",
            "format",
            value=name,
            hint=f"Choose one of {', '.join(FORMATS)}.",
        )
    return FORMATS[name]

"""Where a command's results go, and in which format: `-o`, `--force` and `--format`."""

import functools
import io
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from wavepick.engine.errors import FileError, SettingsError
from wavepick.engine.report.tables import Table
from wavepick.engine.utils import files
from wavepick.engine.workflows.output_paths import check_not_input
from wavepick.tui.cli import console
from wavepick.tui.cli.flags import Decorator

TABLE_FORMATS = ("table", "csv", "json")

_SUFFIX_ALIASES = {"htm": "html", "tsv": "prn"}
_TABLE_SUFFIXES = (".csv", ".json", ".txt", ".xlsx")
_UNSUPPORTED_SUFFIXES = ("xlsx", "xls", "docx", "doc", "pdf", "wpk")

force_option = click.option("--force", is_flag=True, help="Replace a file that already exists.")


@dataclass(frozen=True)
class OutputWriter:
    """The destination and format of a command's results. `path` is None for standard output."""

    path: Path | None = None
    format: str = "table"
    force: bool = False

    @property
    def width(self) -> int | None:
        return None if self.path else console.get_terminal_width(sys.stdout)

    def check_not_input(self, *input_paths: str | Path) -> None:
        """Raise FileError if `path` is one of `input_paths`, even with `force`."""
        if self.path:
            check_not_input(self.path, input_paths)

    def write_content(self, content: str | bytes) -> None:
        """Write `content`, encoding text as UTF-8."""
        data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        if self.path is None:
            console.write_stdout(data)
        else:
            files.write_bytes(self.path, data, replace=self.force)

    def write_chunks(self, chunks: Iterable[bytes]) -> None:
        """Stream `chunks` to standard output, or write them to `path` atomically."""
        if self.path is None:
            for chunk in chunks:
                console.write_stdout(chunk)
        else:
            content = io.BytesIO()
            content.writelines(chunks)
            self.write_content(content.getvalue())

    def write_table(self, table: Table) -> None:
        if self.format == "table":
            self.write_content(table.to_text(self.width))
        else:
            self.write_content(table.to_csv() if self.format == "csv" else table.to_json())


def check_fit_path(path: Path, inputs: Iterable[str | Path], force: bool) -> None:
    """Raise an error if `path` is no fit file name, is one of `inputs` or is not writable."""
    if str(path) == "-" or path.suffix.lower() in _TABLE_SUFFIXES:
        raise SettingsError(
            f"-o {path} does not name a fit file.",
            hint="End the name in .wpk; `wavepick models` then writes the list as a table.",
        )
    check_not_input(path, inputs)
    files.check_writable(path, replace=force)


def add_format_option(formats: Sequence[str], help_line: str) -> Decorator:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("--format", "format_name", type=choice, help=help_line)


def add_output_options(formats: Sequence[str] = TABLE_FORMATS) -> Decorator:
    """Return a decorator that gives the command `output`, an OutputWriter with a writable path.

    The first of `formats` is the default; if it is empty there is no `--format`. A command's own
    `--append` flag allows an existing file, as `--force` does.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*, output: str | None, force: bool, **values: Any) -> Any:
            path = None if output in (None, "-") else Path(str(output)).expanduser()
            force = force or bool(values.get("append"))
            format_name = values.pop("format_name", None) or _infer_format(path, formats)
            if path:
                files.check_writable(path, replace=force)
            return function(**values, output=OutputWriter(path, format_name, force))

        if formats:
            help_line = f"Default: by the ending of FILE, or else {formats[0]}."
            add_format_option(formats, help_line)(wrapper)
        force_option(wrapper)
        click.option("-o", "--output", metavar="FILE", help="Write the results here.")(wrapper)
        return wrapper

    return decorate


def _infer_format(path: Path | None, formats: Sequence[str]) -> str:
    if not formats:
        return ""
    suffix = path.suffix.lower().removeprefix(".") if path else ""
    if suffix in _UNSUPPORTED_SUFFIXES:
        suffixes = ", ".join(f".{name}" for name in formats).replace(".table", ".txt")
        raise FileError(
            f"This command cannot write a .{suffix} file.", hint=f"End the name in {suffixes}."
        )
    suffix = _SUFFIX_ALIASES.get(suffix, suffix)
    return suffix if suffix in formats else formats[0]

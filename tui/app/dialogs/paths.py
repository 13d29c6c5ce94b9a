"""Parsing and building file names, and prompting for an output path."""

import re
from pathlib import Path

from wavepick.engine.errors import FileError
from wavepick.engine.utils import files
from wavepick.tui.app.base_app import BaseApp
from wavepick.tui.app.dialogs.confirm import ConfirmDialog
from wavepick.tui.app.dialogs.input import InputDialog


def parse_path(text: str) -> Path:
    """Return `text` as a path, without the quotes that Windows' "Copy as path" adds."""
    path = Path(text.strip().strip('"'))
    try:
        return path.expanduser()
    except RuntimeError:  # no such user, so it is a plain name
        return path


def build_file_name(*parts: object) -> str:
    """Join `parts`, which may be user text, into a file name that is valid on every platform."""
    return "-".join(re.sub(r"[^\w.]+", "-", str(part)).strip("-.") for part in parts)[:100]


async def prompt_output_path(
    app: BaseApp,
    title: str,
    suggestion: str,
    *,
    hint: str = "",
    current_path: Path | None = None,
    append: bool = False,
    is_fit: bool = False,
) -> Path:
    """Prompt for a writable path. A name without a suffix gets that of `suggestion`.

    Replacing a file needs confirmation, unless it is `current_path` or `append` is set. An open
    data file is rejected, and so is an open fit file unless `is_fit` is set.
    """

    def resolve_output_path(text: str) -> Path:
        path = parse_path(text)
        if not path.name:
            raise FileError("Name a file.")
        try:
            if not path.suffix and not path.is_dir():
                path = path.with_name(path.name + Path(suggestion).suffix)
            files.check_writable(path, replace=True)
        except (OSError, ValueError) as error:
            raise FileError(f"{text!r} is not a valid path.", hint="Choose another.") from error
        app.check_output_path(path, is_fit=is_fit)
        return path

    text = suggestion
    hint = f"{hint}\nIn {Path.cwd()}, unless you give a folder.".strip()
    while True:
        text = await app.show_dialog(InputDialog(title, text, hint, resolve_output_path))
        path = resolve_output_path(text)
        is_current_file = current_path is not None and files.is_same_file(path, current_path)
        if append or is_current_file or not path.exists():
            return path
        choices = {"y": "Replace it", "n": "Choose another name"}
        if await app.show_dialog(ConfirmDialog(title, f"{path} already exists.", choices)) == "y":
            return path


async def prompt_table_path(app: BaseApp, title: str, stem: str) -> Path:
    """Prompt for the path of a CSV or JSON table, suggesting `stem`.csv."""
    hint = "End the name with .json for JSON; anything else gives CSV."
    return await prompt_output_path(app, title, f"{stem}.csv", hint=hint)


def is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"

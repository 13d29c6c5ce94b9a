"""Reading and writing a group of settings as a TOML file."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy import tomli_w

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.settings.options import Options
from wavepick.engine.utils import files

UNSAVED_SETTINGS = frozenset({"cluster"})
"""Settings that send data off this machine. No file stores or supplies their values."""

_BACKSLASH_HINT = "Put a path with backslashes in single quotes."
_SYNTAX_HINT = 'Write one setting a line, such as sizes = "1-6", min_t = 2.5 or refit = false.'


def write_values(options: Options, path: str | Path, *, replace: bool) -> None:
    """Write every setting except UNSAVED_SETTINGS, each with its description as a comment."""
    lines = []
    for name, field in type(options).model_fields.items():
        if name in UNSAVED_SETTINGS:
            continue
        value = getattr(options, name)
        toml_value = options.get_unset_text(name) if value is None else value
        lines.append(f"# {field.description}\n{tomli_w.dumps({name: toml_value})}")
    files.write_bytes(Path(path), "\n".join(lines).encode(), replace=replace)


def read_values(options_class: type[Options], path: str | Path) -> dict[str, Any]:
    """Return the values in the file at `path` by setting name, validated by `options_class`."""
    path = Path(path)
    # Editors leave bare carriage returns and no-break spaces, which TOML forbids.
    lines = files.read_text(path).replace("\xa0", " ").splitlines()
    try:
        values = _flatten_table(tomllib.loads("\n".join(lines) + "\n"))
        _reject_unsaved_settings(options_class(**values))
    except tomllib.TOMLDecodeError as error:
        line = lines[min(error.lineno, len(lines)) - 1].strip()
        hint = _BACKSLASH_HINT if "\\" in line else _SYNTAX_HINT
        raise SettingsError(f"{path.name}: {error}, in: {line[:80]}.", hint=hint) from error
    except SettingsError as error:
        raise SettingsError(t"{path.name}: {error.message}", error.parameter) from error
    return {name: value for name, value in values.items() if name not in UNSAVED_SETTINGS}


def _reject_unsaved_settings(options: Options) -> None:
    if names := UNSAVED_SETTINGS & options.changed().keys():
        name = min(names)
        raise SettingsError(
            f"{name} = {options.format_value(name)!r} would send the data to that address, "
            "which a settings file may not do.",
            name,
            hint=t"Remove the line, and give the address with {Parameter(name)}.",
        )


def _flatten_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of `table` and its nested tables; a key may be spelt like its flag."""
    values: dict[str, Any] = {}
    for key, value in table.items():
        name = re.sub(r"[-\s]", "_", key.strip(" -").lower())
        if isinstance(value, str) and re.search(r"[\x00-\x1f]", value):
            raise SettingsError(
                f"{name} = {value!r} contains a control character.", name, hint=_BACKSLASH_HINT
            )
        entries = _flatten_table(value) if isinstance(value, dict) else {name: value}
        if duplicates := values.keys() & entries.keys():
            duplicate = min(duplicates)
            raise SettingsError(f"{duplicate!r} is given twice.", duplicate, hint="Remove one.")
        values |= entries
    return values

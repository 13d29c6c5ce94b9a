"""Expansion of `~` and wildcards, which Windows shells leave to the program."""

import glob
import re
import sys
from pathlib import Path

import click

IS_WINDOWS = sys.platform == "win32"


def expand_home(argument: str) -> str:
    """Replace a leading `~` path component. A file name such as `~lot.csv` is unchanged."""
    return re.sub(r"^~(?=[/\\]|$)", lambda _: str(Path.home()), argument)


def expand_wildcards(pattern: str) -> list[str]:
    """Return the sorted paths that match `*` and `?` in `pattern`, or `[pattern]` if none does.

    Square brackets are literal, as they are everywhere else on Windows.
    """
    if not re.search(r"[*?]", pattern):
        return [pattern]
    matches = glob.glob(pattern.replace("[", "[[]"), recursive=True)  # noqa: PTH207
    return sorted(matches) or [pattern]


def expand_positional_arguments(context: click.Context) -> None:
    """Expand wildcards in the parsed positional arguments, all of which are paths.

    Option values such as `--id-pattern S{id}_*` are not expanded.
    """
    for parameter in context.command.params:
        name = str(parameter.name)
        value = context.params.get(name)
        if not isinstance(parameter, click.Argument) or value is None:
            continue
        if isinstance(value, tuple):
            context.params[name] = tuple(path for item in value for path in expand_wildcards(item))
            continue
        matches = expand_wildcards(str(value))
        if len(matches) > 1:
            message = f"{value} matches {len(matches)} files. Name one."
            raise click.BadParameter(message, context, parameter)
        context.params[name] = parameter.type_cast_value(context, matches[0])

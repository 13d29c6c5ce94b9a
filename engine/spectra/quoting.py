"""Quoting of users' text in messages."""

from collections.abc import Iterable

from wavepick.engine.utils.formatting import format_list

_MAX_QUOTED_LENGTH = 60


def quote_text(text: str) -> str:
    """Return `text` in quotes, truncated to `_MAX_QUOTED_LENGTH` characters."""
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "...")


def format_quoted_list(names: Iterable[str]) -> str:
    """Return `names` as a list for a message, each in quotes."""
    return format_list([quote_text(name) for name in names])

"""Styles and text helpers. Styles use the terminal's 16 colours, and never colour alone."""

from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from wavepick.engine.utils.escaping import escape_unprintable

ACCENT_STYLE = "bold cyan"
ERROR_STYLE = "bold red"
SUCCESS_STYLE = "green"
DIM_STYLE = "dim"


def build_line(*parts: str | tuple[str, str]) -> Text:
    """Join `parts`, each a string or (string, style). Markup and control codes stay literal."""
    styled_parts = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(
        *((escape_unprintable(text), style) for text, style in styled_parts), end=""
    )


def pad_or_truncate(text: str, width: int) -> str:
    """Return `text` padded or truncated to `width` cells."""
    text = escape_unprintable(text)
    if cell_len(text) > width > 0:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, max(width, 0))


def join_paragraphs(texts: Iterable[str]) -> Text:
    return Text("\n\n").join(map(build_line, texts))


def format_spectrum_count(count: int) -> str:
    return f"{count:,} {'spectrum' if count == 1 else 'spectra'}"

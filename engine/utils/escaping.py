"""Escaping users' text for terminals and spreadsheets."""

import re

# Control characters, line separators, bidirectional overrides and surrogates.
_UNPRINTABLE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# A spreadsheet may split a line at another separator than the file's own, and then ignores its
# quotes. So a formula can start after any separator or line break inside a cell.
_CELL_START_PATTERN = r"(?<![^,;|\t\r\n])"
_NUMBER_PATTERN = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?"
_FORMULA_PATTERN = (
    rf'(?! *{_NUMBER_PATTERN}(?:[,;] *{_NUMBER_PATTERN})*+\Z)(?:[^\S\t\r\n]|")*+[=+\-@]'
)
_FORMULA_START = re.compile(rf"{_CELL_START_PATTERN}(?={_FORMULA_PATTERN})|^(?=[\t\r])")
_FORMULA_ESCAPE = re.compile(rf"{_CELL_START_PATTERN}'(?={_FORMULA_PATTERN})|^'(?=[\t\r])")


def escape_unprintable(text: str) -> str:
    """Return `text` on one line, with control characters as escape sequences such as `\\x1b`."""
    return _UNPRINTABLE_PATTERN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_csv_formula(text: str) -> str:
    """Return `text` with an apostrophe wherever a spreadsheet could parse a formula."""
    return _FORMULA_START.sub("'", text)


def unescape_csv_formula(text: str) -> str:
    """Return `text` without the apostrophes that `escape_csv_formula` inserts."""
    return _FORMULA_ESCAPE.sub("", text) if "'" in text else text

"""Number parsing with either decimal separator, with or without thousands separators."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.spectra.quoting import quote_text

_MAX_NUMBER_LENGTH = 400
_THOUSANDS_SEPARATORS = {".": ",", ",": "."}
_UNGROUPED_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_GROUPED_NUMBERS = {
    separator: re.compile(
        rf"[-+]?[1-9]\d{{0,2}}(?:[{thousands_separator} ']\d{{3}})+(?:[{separator}]\d+)?", re.ASCII
    )
    for separator, thousands_separator in _THOUSANDS_SEPARATORS.items()
}
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_COMMA_DECIMAL_LINES = re.compile(r"(?:(?:-?\d++,?+\d*+)?+(?:\n|\Z))*+")
_THOUSANDS_GROUP = re.compile(r"[ ']\d{3}|,\d{3},")
_MISSING_VALUE_TOKENS = {
    "",
    "-",
    "na",
    "n/a",
    "nan",
    "#n/a",
    "#div/0!",
    "#num!",
    "#ref!",
    "#value!",
}
_THREE_DIGIT_INTEGER = re.compile(r"-?[1-9]\d\d")


def normalize_characters(cell: str) -> str:
    """Return `cell` with typographic minus signs, spaces and digits converted to ASCII."""
    if cell.isascii():
        return cell
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'")


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty or a missing-value token such as `NaN`."""
    return cell.lower() in _MISSING_VALUE_TOKENS


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number in any supported format."""
    cell = normalize_characters(cell)
    return bool(
        _UNGROUPED_NUMBER.fullmatch(cell)
        or any(pattern.fullmatch(cell) for pattern in _GROUPED_NUMBERS.values())
    )


@dataclass(frozen=True)
class NumberFormat:
    """A number format. If `has_grouping`, the other separator is known to group thousands."""

    decimal_separator: str = "."
    has_grouping: bool = False

    @property
    def thousands_separator(self) -> str:
        return _THOUSANDS_SEPARATORS[self.decimal_separator]

    def normalize_number(self, cell: str) -> str | None:
        """Return `cell` as text that `float` parses, or None if it is ambiguous or not a number."""
        cell = normalize_characters(cell)
        if len(cell) > _MAX_NUMBER_LENGTH:
            return None
        if self.thousands_separator not in cell:
            if _UNGROUPED_NUMBER.fullmatch(cell):
                return cell.replace(",", ".")
        elif not self.has_grouping:
            if _AMBIGUOUS_NUMBER.fullmatch(cell):
                return None
            if _UNGROUPED_NUMBER.fullmatch(cell):
                return cell.replace(",", ".")
        if _GROUPED_NUMBERS[self.decimal_separator].fullmatch(cell):
            return re.sub(f"[{self.thousands_separator} ']", "", cell).replace(",", ".")
        return None


def infer_number_format(cells: Iterable[str]) -> NumberFormat | None:
    """Return the format of most unambiguous `cells`, or None. `1,234` is ambiguous."""
    separator_counts: Counter[str] = Counter()
    grouped_separators = set()
    for cell in map(normalize_characters, cells):
        if _UNGROUPED_NUMBER.fullmatch(cell):
            if not _AMBIGUOUS_NUMBER.fullmatch(cell):
                separator_counts.update(separator for separator in ".," if separator in cell)
        elif "." in cell or "," in cell:
            for separator, pattern in _GROUPED_NUMBERS.items():
                if pattern.fullmatch(cell) and (
                    separator in cell or cell.count(_THOUSANDS_SEPARATORS[separator]) > 1
                ):
                    separator_counts[separator] += 1
                    if _THOUSANDS_SEPARATORS[separator] in cell:
                        grouped_separators.add(separator)
    if not separator_counts:
        return None
    decimal = separator_counts.most_common(1)[0][0]
    return NumberFormat(decimal, decimal in grouped_separators)


def detect_table_number_format(
    name: str, values: Sequence[str], other_cells: Sequence[str], delimiter: str
) -> NumberFormat:
    """Return the number format of a table from samples of its `values` and `other_cells`."""
    if inferred_format := infer_number_format(values):
        return inferred_format
    ambiguous_cell = next((cell for cell in values if _AMBIGUOUS_NUMBER.fullmatch(cell)), None)
    other_format = infer_number_format(other_cells)
    if ambiguous_cell is None:
        return other_format or NumberFormat("," if delimiter == ";" else ".")
    separator = ambiguous_cell[-4]
    is_conventional = separator == "." or delimiter == ";"
    # 987 beside 1.234 suggests a thousands separator.
    may_be_grouped = any(map(_THREE_DIGIT_INTEGER.fullmatch, values))
    is_decimal = (
        other_format.decimal_separator == separator
        if other_format
        else is_conventional and not may_be_grouped
    )
    if is_decimal:
        return NumberFormat(separator)
    if separator == "." and delimiter in (",", ""):
        return NumberFormat(separator)
    raise _build_ambiguous_number_error(name, ambiguous_cell)


def normalize_column(
    location: str, cells: Sequence[str], table_format: NumberFormat
) -> tuple[str, ...]:
    """Return `cells` with each number given a decimal point and no thousands separators."""
    joined_text = "\n".join(cells)
    if (
        joined_text.isascii()
        and table_format.thousands_separator not in joined_text
        and not _THOUSANDS_GROUP.search(joined_text)
    ):
        if table_format.decimal_separator == ".":
            return tuple(cells)
        if (
            _COMMA_DECIMAL_LINES.fullmatch(joined_text)
            and len(cells) == joined_text.count("\n") + 1
        ):
            return tuple(joined_text.replace(",", ".").split("\n"))
        return tuple(
            cell.replace(",", ".") if _UNGROUPED_NUMBER.fullmatch(cell) else cell for cell in cells
        )
    column_format = infer_number_format(cells)
    number_format = column_format or table_format
    if (
        table_format.has_grouping
        and number_format.decimal_separator == table_format.decimal_separator
    ):
        number_format = table_format
    ungrouped_format = NumberFormat(number_format.decimal_separator)
    texts = []
    for cell in cells:
        text = number_format.normalize_number(cell) or ungrouped_format.normalize_number(cell)
        if text is None and _AMBIGUOUS_NUMBER.fullmatch(cell):
            raise _build_ambiguous_number_error(location, cell)
        texts.append(text or cell)
    return tuple(texts)


def _build_ambiguous_number_error(location: str, cell: str) -> DataError:
    return DataError(
        f"{location}: the separator in {quote_text(cell)} may be a decimal "
        "or a thousands separator.",
        "decimal",
        hint=t"Give the decimal separator with {Parameter('decimal', 'point')} "
        t"or {Parameter('decimal', 'comma')}.",
    )

"""Classification of table headers: wavelengths, ids and others."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wavepick.engine.spectra import units
from wavepick.engine.spectra.axis import STEP_TOLERANCE
from wavepick.engine.spectra.readers.assembly import find_name_index
from wavepick.engine.spectra.readers.tabular.number_format import (
    NumberFormat,
    infer_number_format,
    is_number,
    normalize_characters,
)
from wavepick.engine.utils.arrays import FloatArray

TOTAL_LABELS = {"total", "totals", "grand total", "sum"}

_POSITION_PATTERN = re.compile(
    r"(?P<prefix>[^\W\d_]{1,12}[._ ]{0,2})?"
    r"(?P<number>[-+]?\d[\d.,]{0,30}(?: \d{3}[\d.,]{0,20})?(?:[eE][-+]?\d{1,3})?)"
    r"[ _]?[(\[]?(?P<unit>nm|[u\u03bc]m|cm\^?[-.]1|1/cm)?[)\]]?",
    re.IGNORECASE,
)
_AXIS_PREFIXES = ("x", "nm", "wl", "wn", "wavelength", "wavenumber", "nir", "spc", "\u03bb")
_AXIS_HEADER_PATTERN = re.compile(
    r"wave|wellen|onde|onda|lambda|\u03bb|shift|pixel|^w[ln]$|^x$", re.I
)
_SAMPLE_HEADER_PATTERN = r"(sample|probe|[eé]chantillon|muestra)s?(id|name|no|nr|number|code)?"
# In order of preference.
_ID_HEADER_PATTERNS = (
    "ids?",
    "(scan|spectrum|file)(id|name)?",
    _SAMPLE_HEADER_PATTERN,
    "name|lab(id|no|nr|number)",
)
# Not NO, which is nitric oxide.
_SERIAL_NUMBER_HEADER = re.compile(
    r"(?!NO$)(?i:n[or\u00ba\u00b0]|num(ber|mer|[e\u00e9]ro)?|#|index|code)\.?"
)
_SUFFIX_PATTERN = re.compile(
    r"(?: ?[(\[]\w{1,12}[)\]]|[ _](?:[art]|au|abs|absorbance|refl|reflectance|trans|raw)|_\d)$",
    re.IGNORECASE,
)
_SINGLE_GROUP_POSITION = re.compile(r"[1-9]\d?[.,]\d{3} ?(nm|cm-1)?")
_MAX_EXPONENT = 99
_MIN_OUTLIER_STEPS = 20
_BARE_NUMBER_WEIGHT = 4


class ParsedPosition(NamedTuple):
    prefix: str
    number: str
    unit: str


def parse_position(cell: str) -> ParsedPosition | None:
    """Return the parts of a position such as `1100`, `1100 nm` or `X1100`, or None."""
    cell = normalize_characters(cell)
    if cell.startswith("X."):  # how R writes a negative header
        cell = "X-" + cell[2:]
    match = _POSITION_PATTERN.fullmatch(cell)
    if not match or not is_number(match["number"]):
        return None
    prefix = (match["prefix"] or "").rstrip("._ ").lower()
    if prefix not in ("", "x") and match["number"][0] in "+-":  # a name such as S-12
        return None
    exponent = match["number"].lower().partition("e")[2]
    if exponent and abs(int(exponent)) > _MAX_EXPONENT:  # a name such as 1E234
        return None
    return ParsedPosition(prefix, match["number"], units.detect_axis_unit(match["unit"] or prefix))


def parse_position_values(numbers: Sequence[str]) -> FloatArray:
    """Return `numbers` as floats. Their decimal separator may differ from that of the values."""
    separated_numbers = [number for number in numbers if "." in number or "," in number]
    # 998, 1.000, 1.002 has thousands separators; 0.998, 1.000, 1.002 does not.
    has_three_digit_number = any(re.fullmatch(r"\d{3}", number) for number in numbers)
    has_thousands_separator = has_three_digit_number and all(
        re.fullmatch(r"[1-9]\d?[.,]\d{3}", number) for number in separated_numbers
    )

    def parse_value(number: str) -> float:
        last_separator = "," if number.rfind(",") > number.rfind(".") else "."
        if has_thousands_separator:
            return float(re.sub("[., ]", "", number))
        return float(
            NumberFormat(last_separator).normalize_number(number) or re.sub("[., ']", "", number)
        )

    return np.array([parse_value(number) for number in numbers], dtype=np.float64)


def correct_thousands_separator(
    positions: FloatArray, cells: Sequence[str], value_cells: Iterable[str]
) -> FloatArray:
    """Return `positions` with `1,100` read as 1100, if `value_cells` prove the other decimal mark.

    `cells` are the texts that `positions` were parsed from.
    """
    if not all(_SINGLE_GROUP_POSITION.fullmatch(cell) for cell in cells):
        return positions
    number_format = infer_number_format(value_cells)
    if number_format is None or any(number_format.decimal_separator in cell for cell in cells):
        return positions
    return np.round(positions * 1000)


@dataclass(frozen=True)
class WavelengthColumns:
    """The position headers of a row. `outlier_columns` are distant numbers, such as years."""

    columns: list[int]
    positions: FloatArray
    prefix: str
    unit: str
    outlier_columns: list[int]

    @property
    def has_axis_affix(self) -> bool:
        """Whether a unit or a prefix identifies the headers as wavelengths."""
        return bool(self.unit) or self.prefix in _AXIS_PREFIXES


def find_wavelengths(
    cells: Sequence[str], *, drop_outliers: bool = True
) -> WavelengthColumns | None:
    """Return the `cells` that are positions with the dominant prefix, or None."""
    parsed = _parse_header_positions(cells)
    if not parsed:
        return None
    prefix_counts = Counter(position.prefix for position in parsed.values())

    def rank_prefix(prefix: str) -> tuple[int, bool]:
        weight = 1 if prefix else _BARE_NUMBER_WEIGHT
        return weight * prefix_counts[prefix], prefix in _AXIS_PREFIXES

    prefix = max(prefix_counts, key=rank_prefix)
    if prefix and prefix not in _AXIS_PREFIXES and prefix_counts[prefix] < max(5, len(cells) / 2):
        return None  # references such as C16 and C18
    accepted_prefixes = {prefix, "", "x"} if prefix in ("", "x") else {prefix}
    columns = [
        column for column, position in parsed.items() if position.prefix in accepted_prefixes
    ]
    columns = [
        column
        for column in columns
        if parsed[column].prefix == prefix or _has_neighbours_with_prefix(column, parsed, prefix)
    ]
    positions = parse_position_values([parsed[column].number for column in columns])
    outlier_indices = _find_endpoint_outliers(columns, positions) if drop_outliers else []
    inlier_indices = [index for index in range(len(columns)) if index not in outlier_indices]
    unit = next(
        (parsed[columns[index]].unit for index in inlier_indices if parsed[columns[index]].unit), ""
    )
    return WavelengthColumns(
        [columns[index] for index in inlier_indices],
        positions[inlier_indices],
        prefix,
        unit,
        [columns[index] for index in outlier_indices],
    )


def _parse_header_positions(cells: Sequence[str]) -> dict[int, ParsedPosition]:
    """Return the positions by column, ignoring a suffix such as `(1)` that most cells share."""
    parsed = {
        column: position for column, cell in enumerate(cells) if (position := parse_position(cell))
    }
    min_count = max(3, sum(map(bool, cells)) / 2)
    if len(parsed) >= min_count:
        return parsed
    suffix_counts = Counter(match[0] for cell in cells if (match := _SUFFIX_PATTERN.search(cell)))
    for suffix, count in suffix_counts.most_common(1):
        stripped = {
            column: position
            for column, cell in enumerate(cells)
            if (position := parse_position(cell.removesuffix(suffix)))
        }
        if min(count, len(stripped)) >= min_count:
            return stripped
    return parsed


def _has_neighbours_with_prefix(
    column: int, parsed: dict[int, ParsedPosition], prefix: str
) -> bool:
    return all(
        neighbour in parsed and parsed[neighbour].prefix == prefix
        for neighbour in (column - 1, column + 1)
    )


def _find_endpoint_outliers(columns: list[int], positions: FloatArray) -> list[int]:
    """Return the indices of distant end positions that are out of order, separated or zero.

    A purely numeric matrix has a zero above its id column.
    """
    if len(columns) < 6:
        return []
    steps = np.diff(positions)
    median_step = float(np.median(steps))
    outlier_indices = []
    for end, step in ((0, 0), (len(columns) - 1, len(steps) - 1)):
        distance = np.abs(np.delete(positions, end) - positions[end]).min()
        is_distant = distance > _MIN_OUTLIER_STEPS * abs(median_step)
        is_separated = columns[step + 1] - columns[step] > 1
        if is_distant and (is_separated or steps[step] * median_step < 0 or positions[end] == 0):
            outlier_indices.append(end)
    return outlier_indices


def is_mostly_monotonic(positions: FloatArray) -> bool:
    """Return whether 90% of steps have one sign. Overlapping detectors cause a few reversals."""
    steps = np.diff(positions)
    return bool(max((steps > 0).sum(), (steps < 0).sum()) >= 0.9 * len(steps))


def is_evenly_spaced(positions: FloatArray) -> bool:
    """Return whether 80% of steps are close to the previous step, or to the median step."""
    steps = np.diff(positions)
    matches_previous = np.abs(np.diff(steps)) < 0.3 * np.abs(steps[1:])
    if not len(matches_previous):
        return False
    matches_median = np.abs(steps - np.median(steps)) < 0.05 * np.abs(steps)
    return bool(max(matches_previous.mean(), matches_median.mean()) >= 0.8)


def is_index_sequence(positions: FloatArray) -> bool:
    return positions[0] in (0, 1) and bool((np.diff(positions) == 1).all())


def is_axis_header(header: str) -> bool:
    return bool(units.detect_axis_unit(header) or _AXIS_HEADER_PATTERN.search(header.lstrip("# ")))


def detect_header_unit(header: str) -> str:
    """Return the axis unit that `header` mentions. A unit in brackets takes precedence."""
    bracketed = re.search(r"[(\[].*", header)
    return units.detect_axis_unit(bracketed[0] if bracketed else "") or units.detect_axis_unit(
        header
    )


def strip_comment_mark(header: str) -> str:
    """Return `Wave` for `# Wave` or `#Wave`. A lone `#` and `#1` are unchanged."""
    return re.sub(r"^#(?: +|(?=[^\W\d_]))", "", header)


def is_serial_number_header(header: str) -> bool:
    return _SERIAL_NUMBER_HEADER.fullmatch(header) is not None


def is_id_header(header: str) -> bool:
    """Return whether `header` is like `id`, `Sample` or `No.`."""
    return is_serial_number_header(header) or find_id_header([header]) is not None


def _normalize_header(header: str) -> str:
    return re.sub(r"[\W_]", "", header).lower()


def is_sample_header(header: str) -> bool:
    return re.fullmatch(_SAMPLE_HEADER_PATTERN, _normalize_header(header)) is not None


def find_id_header(headers: Sequence[str]) -> int | None:
    """Return the index of the header that best matches `_ID_HEADER_PATTERNS`, or None."""
    normalized_headers = [_normalize_header(header) for header in headers]
    for pattern in _ID_HEADER_PATTERNS:
        for index, normalized in enumerate(normalized_headers):
            if re.fullmatch(pattern, normalized):
                return index
    return None


def find_header_index(headers: Sequence[str], requested: str) -> int | None:
    """Return the index of `requested` in `headers`, by name or by wavelength, or None."""
    if (index := find_name_index(headers, requested)) is not None:
        return index
    position = parse_position(requested)
    wavelengths = find_wavelengths(headers, drop_outliers=False)
    if position is None or wavelengths is None or position.prefix not in ("", wavelengths.prefix):
        return None
    distances = np.abs(wavelengths.positions - parse_position_values([position.number])[0])
    step = np.median(np.abs(np.diff(wavelengths.positions))) if len(distances) > 1 else 0
    return (
        wavelengths.columns[int(distances.argmin())]
        if distances.min() <= STEP_TOLERANCE * step
        else None
    )

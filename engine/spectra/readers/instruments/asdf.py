"""Decoding of JCAMP-DX number forms: AFFN, PAC, SQZ, DIF and DUP."""

import math
import re

from wavepick.engine.spectra.quoting import quote_text
from wavepick.engine.spectra.readers.instruments.traces import build_corruption_error

NumberedLines = list[tuple[int, str]]


def _build_digit_map(positive: str, negative: str) -> dict[str, str]:
    return {letter: str(index) for index, letter in enumerate(positive)} | {
        letter: str(-index) for index, letter in enumerate(negative, start=1)
    }


_SQZ_DIGITS = _build_digit_map("@ABCDEFGHI", "abcdefghi")
_DIF_DIGITS = _build_digit_map("%JKLMNOPQR", "jklmnopqr")
_DUP_DIGITS = {letter: str(index) for index, letter in enumerate("STUVWXYZs", start=1)}

_MISSING_VALUE = "?"
_NUMBER_PATTERN = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)"
# E and e are squeezed digits too, so in a compressed table an exponent needs its sign.
_COMPRESSED_TOKEN = re.compile(
    rf"{_NUMBER_PATTERN}(?:[Ee][-+]\d+)?|[@%A-Za-s]\d*(?:\.\d*)?|[^\s,;]", re.ASCII
)
_AFFN_TOKEN = re.compile(rf"{_NUMBER_PATTERN}(?:[Ee][-+]?\d+)?|[^\s,;]", re.ASCII)


def parse_affn_numbers(name: str, lines: NumberedLines) -> list[float]:
    """Return all the uncompressed (AFFN) numbers in `lines`."""
    return [
        _parse_token(name, line_number, token)
        for line_number, text in lines
        for token in _AFFN_TOKEN.findall(text)
    ]


def decode_ordinates(
    name: str, lines: NumberedLines, max_points: int
) -> tuple[list[float], list[tuple[int, float, int]]]:
    """Return the ordinates, and (line number, abscissa, first point index) for each line."""
    is_compressed = any(
        re.search(r"[@%A-DF-Za-df-s]", text) or not re.search(r"[\s,+-]", text[1:])
        for _, text in lines
    )
    tokenize = (_COMPRESSED_TOKEN if is_compressed else _AFFN_TOKEN).findall
    ordinates: list[float] = []
    line_starts = []
    expects_check = False
    for line_number, text in lines:
        abscissa, *tokens = tokenize(text) or ["0"]
        if not tokens:
            continue
        values, ends_in_difference = _decode_line(
            name, line_number, tokens, max_points + 1 - len(ordinates)
        )
        start = len(ordinates)
        if expects_check:  # after a difference, the next line repeats the last value
            check_value = values.pop(0)
            start -= 1
            closes_with_zero = check_value == 0 and not values and len(ordinates) == max_points
            is_equal = math.isclose(check_value, ordinates[-1], abs_tol=1e-6)
            is_missing = math.isnan(check_value) and math.isnan(ordinates[-1])
            if not (is_equal or is_missing or closes_with_zero):
                raise build_corruption_error(
                    f"{name}, line {line_number}",
                    f"the check value is {check_value:g}, "
                    f"but the previous line ends at {ordinates[-1]:g}",
                )
        line_starts.append((line_number, _parse_token(name, line_number, abscissa), start))
        ordinates += values
        expects_check = ends_in_difference
    return ordinates, line_starts


def _decode_line(
    name: str, line_number: int, tokens: list[str], capacity: int
) -> tuple[list[float], bool]:
    """Return the values of `tokens`, and whether the last one is in difference form."""
    values: list[float] = []
    difference: float | None = None
    for token in tokens:
        letter, digits = token[0], token[1:]
        if letter in _DIF_DIGITS and values:
            difference = _parse_token(name, line_number, _DIF_DIGITS[letter] + digits)
            values.append(values[-1] + difference)
        elif letter in _DUP_DIGITS and values:
            # The count includes the repeated value. Capacity + 1 suffices to detect an overflow.
            repeat_count = _parse_token(name, line_number, _DUP_DIGITS[letter] + digits) - 1
            count = min(repeat_count, capacity - len(values) + 1)
            last_value = values[-1]
            values += [last_value + (difference or 0) * index for index in range(1, int(count) + 1)]
        else:
            difference = None
            values.append(_parse_token(name, line_number, _SQZ_DIGITS.get(letter, letter) + digits))
        if len(values) > capacity:
            raise build_corruption_error(
                f"{name}, line {line_number}", "there are more points than ##NPOINTS= says"
            )
    return values, difference is not None


def _parse_token(name: str, line_number: int, token: str) -> float:
    if token == _MISSING_VALUE:
        return math.nan
    try:
        return float(token)
    except ValueError:
        raise build_corruption_error(
            f"{name}, line {line_number}", f"{quote_text(token)} is not a valid value"
        ) from None

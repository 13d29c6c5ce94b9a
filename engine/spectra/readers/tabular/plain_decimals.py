"""Vectorized parsing of plain decimal numbers such as `-12.345`, with correct rounding.

A number with up to 15 digits is an integer below 2**53 divided by a power of ten. Both are exact
doubles, so their quotient is correctly rounded.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wavepick.engine.utils.arrays import FloatArray

_MAX_DIGITS = 15
_MAX_SINGLE_PRECISION_DIGITS = 7
_PADDING = "0" * 8
_DIGIT_BITS = 0x0F0F0F0F0F0F0F0F
# At 9 * integer_length + fraction_length: the bits of each word that hold a digit's value.
_DIGIT_MASKS = np.array(
    [
        (
            _DIGIT_BITS >> 8 * (8 - integer_length) << 8 * (7 - integer_length),
            _DIGIT_BITS >> 8 * (8 - fraction_length),
        )
        for integer_length in range(8)
        for fraction_length in range(9)
    ],
    dtype="<u8",
)


def parse_plain_decimals(
    lines: list[str], column_count: int, delimiter: str, decimal_separator: str
) -> FloatArray | None:
    """Return the values of `lines` in row order, or None unless all are plain decimal numbers.

    Each line must hold `column_count` numbers, each with `decimal_separator` and a digit before it.
    """
    values = _parse_fixed_width(lines, column_count, delimiter, decimal_separator)
    if values is None:
        return _parse_variable_width(lines, column_count, delimiter, decimal_separator)
    return values


def _parse_fixed_width(
    lines: list[str], column_count: int, delimiter: str, decimal_separator: str
) -> FloatArray | None:
    """Parse numbers of one width apart from their signs, as a matrix of characters."""
    first_cell = lines[0].partition(delimiter)[0].removeprefix("-")
    point = first_cell.find(decimal_separator)
    width = len(first_cell) + 1
    if point < 1 or width > _MAX_DIGITS + 2:
        return None
    signed_data = "\n".join([*lines, ""]).encode()
    data = signed_data.replace(b"-", b"")
    if len(data) != len(lines) * column_count * width:
        return None
    # Less its template, a digit is 0 to 9 and any other valid character is 0.
    template, limits = _build_line_template(
        column_count, width, point, delimiter, decimal_separator
    )
    digits = np.frombuffer(data, np.uint8).reshape(len(lines), -1) - template
    if (digits > limits).any():
        return None
    signs = np.flatnonzero(np.frombuffer(signed_data, np.uint8) == ord("-"))
    negative_indices, offsets = np.divmod(signs - np.arange(len(signs)), width)
    if offsets.any() or (np.diff(signs) == 1).any():
        return None
    # Every partial sum is an integer that the type holds exactly, so their order is immaterial.
    float_type: type[np.floating] = (
        np.float32 if width - 2 <= _MAX_SINGLE_PRECISION_DIGITS else np.float64
    )
    powers = [10**exponent for exponent in reversed(range(width - 2))]
    weights = np.array([*powers[:point], 0, *powers[point:], 0], dtype=float_type)
    values: FloatArray = (digits.reshape(-1, width).astype(float_type) @ weights).astype(np.float64)
    values /= 10 ** (width - 2 - point)
    values[negative_indices] *= -1
    return values


@lru_cache(maxsize=4)
def _build_line_template(
    column_count: int, width: int, point: int, delimiter: str, decimal_separator: str
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return the characters of a line of zeros, and by how much each may be exceeded."""
    cell = ("0" * point + decimal_separator).ljust(width - 1, "0")
    template = np.frombuffer(f"{delimiter.join([cell] * column_count)}\n".encode(), np.uint8)
    return template, np.where(template == ord("0"), 9, 0).astype(np.uint8)


def _parse_variable_width(
    lines: list[str], column_count: int, delimiter: str, decimal_separator: str
) -> FloatArray | None:
    """Parse numbers with up to 7 digits before the separator and 8 after it.

    The digits on each side are loaded as one 64-bit word, and combined pairwise within it.
    """
    data = delimiter.join([_PADDING, *lines, _PADDING]).encode()
    characters = np.frombuffer(data, np.uint8)
    is_point = characters == ord(decimal_separator)
    value_count = len(lines) * column_count
    if np.count_nonzero(is_point) != value_count:
        return None
    marks = np.flatnonzero(is_point | (characters == ord(delimiter)))
    if len(marks) != 2 * value_count + 1:
        return None
    delimiters = marks[::2]
    points = marks[1::2].copy()
    line_lengths = np.diff(delimiters[::column_count]) - 1
    if not is_point.take(points).all() or line_lengths.tolist() != list(map(len, lines)):
        return None
    starts = delimiters[:-1] + 1
    is_negative = characters.take(starts) == ord("-")
    other_count = np.count_nonzero(characters - np.uint8(ord("0")) > 9)
    if other_count != len(marks) + np.count_nonzero(is_negative):
        return None
    integer_lengths = points - starts
    integer_lengths -= is_negative
    fraction_lengths = delimiters[1:] - points
    fraction_lengths -= 1
    if integer_lengths.min() < 1 or integer_lengths.max() > 7 or fraction_lengths.max() > 8:
        return None

    # Each window is 7 bytes, the separator, and 8 bytes.
    windows = np.ndarray(len(data) - 15, dtype="V16", buffer=data, strides=1)
    points -= 7
    words = windows[points].view("<u8")
    integer_lengths *= 9
    integer_lengths += fraction_lengths
    words &= _DIGIT_MASKS.take(integer_lengths, axis=0).ravel()
    for lane_type, bits, factor in (("<u2", 8, 10), ("<u4", 16, 100), ("<u8", 32, 10_000)):
        lanes = words.view(lane_type)
        lanes *= (factor << bits) + 1
        lanes >>= bits
    integers = words.view("<i8")
    # The separator counts as a trailing zero of the integer part.
    scaled = integers[::2] * 10**7
    scaled += integers[1::2]
    values: FloatArray = scaled / 1e8
    return np.negative(values, out=values, where=is_negative)

"""The declaration of a preprocessing step: its name, parameters and fit function."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from wavepick.engine.preprocessing.step import FittedStep


class StepParameter(NamedTuple):
    """A positional parameter of a step, such as the window in `sg:11`.

    Attributes:
        name: Its name in the usage text and in errors.
        parse: Converts the argument's text. It raises ValueError with a description of the valid
            values, such as "a number above 0".
        default: The text to parse if the argument is omitted; None if it is required.
    """

    name: str
    parse: Callable[[str], Any]
    default: str | None = None


class StepDefinition(NamedTuple):
    """A step that a pipeline can name. Each step's module declares one as `DEFINITION`.

    Attributes:
        name: The step's name in a pipeline, such as `sg`.
        description: One line of help.
        fit: Called as `fit(axis, values, *arguments)`, with the calibration spectra as `values`,
            shape (rows, len(axis)). It raises UnsuitableAxisError if the step cannot be applied.
        parameters: The parameters, in order.
        validate: Called with the parsed arguments. It raises ValueError if they conflict.
    """

    name: str
    description: str
    fit: Callable[..., FittedStep]
    parameters: tuple[StepParameter, ...] = ()
    validate: Callable[..., None] | None = None


def build_int_parser(minimum: int, maximum: int) -> Callable[[str], int]:
    """Return a parser of the integers from `minimum` to `maximum`, inclusive."""

    def parse_int(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not minimum <= int(text) <= maximum:
            raise ValueError(f"an integer from {minimum} to {maximum}")
        return int(text)

    return parse_int


def build_float_parser(minimum: str, maximum: str) -> Callable[[str], float]:
    """Return a parser of the numbers from `minimum` to `maximum`, inclusive."""

    def parse_bounded_float(text: str) -> float:
        value = _convert_to_float(text)
        if not float(minimum) <= value <= float(maximum):
            raise ValueError(f"a number from {minimum} to {maximum}")
        return value

    return parse_bounded_float


def parse_float(text: str) -> float:
    """Return the number in `text`, of either sign."""
    value = _convert_to_float(text)
    if not abs(value) < 1e15:
        raise ValueError("a number")
    return value


def parse_positive_float(text: str) -> float:
    """Return the positive number in `text`."""
    value = _convert_to_float(text)
    if not 1e-15 < value < 1e15:
        raise ValueError("a number above 0")
    return value


def _convert_to_float(text: str) -> float:
    """Return the number in `text`, which may have a decimal point or comma; or else NaN."""
    is_number = re.fullmatch(r"-?([0-9]+[.,]?|[.,][0-9])[0-9]*(e-?[0-9]+)?", text)
    return float(text.replace(",", ".")) if is_number else math.nan

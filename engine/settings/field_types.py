"""Field types and parsers of multi-valued settings, such as `1-4,6`."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

MAX_SEARCH_SIZE = 8
_DASH_PATTERN = "\\s*[-\N{EN DASH}]\\s*"
_SIZES_REASON = f"give sizes from 1 to {MAX_SEARCH_SIZE}, such as 1-4,6"


def _coerce_to_tuple(value: Any) -> Any:
    if isinstance(value, str | int | float):
        return (value,) if str(value).strip() else ()
    return value


def _join_with_commas(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list | tuple | range) else value


def _split_items(text: str) -> list[str]:
    return [item for item in re.split(r"[,;\s]+", re.sub(_DASH_PATTERN, "-", text)) if item]


def parse_sizes(text: str) -> tuple[int, ...]:
    """Return the ascending model sizes in `text`, such as `1-4,6` or `all`."""
    if text.lower() == "all":
        return tuple(range(1, MAX_SEARCH_SIZE + 1))
    size_ranges = [_parse_size_range(item) for item in _split_items(text)]
    if not size_ranges:
        raise ValueError(_SIZES_REASON)
    return tuple(sorted({size for size_range in size_ranges for size in size_range}))


def _parse_size_range(text: str) -> range:
    match = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    if not match:
        raise ValueError(_SIZES_REASON)
    first = int(match[1])
    last = int(match[2] or match[1])
    if not 1 <= first <= last <= MAX_SEARCH_SIZE:
        raise ValueError(_SIZES_REASON)
    return range(first, last + 1)


def parse_filters(text: str) -> tuple[float, ...]:
    """Return one percentage for each model size from 1 to MAX_SEARCH_SIZE; `all` gives 100s."""
    if text.lower() == "all":
        return (100.0,) * MAX_SEARCH_SIZE
    items = _split_items(text.replace("%", ""))
    if len(items) != MAX_SEARCH_SIZE or not all(map(_is_percentage, items)):
        raise ValueError(f"give {MAX_SEARCH_SIZE} percentages above 0 and up to 100, or 'all'")
    return tuple(map(float, items))


def _is_percentage(text: str) -> bool:
    return re.fullmatch(r"\d+(\.\d*)?", text) is not None and 0 < float(text) <= 100


def parse_band(text: str) -> tuple[float, float]:
    """Return the lower and upper limit of a band such as `1900-1950`, given in either order."""
    number_pattern = r"(-?\d+(?:\.\d*)?)"
    match = re.fullmatch(rf"{number_pattern}{_DASH_PATTERN}{number_pattern}", text.strip())
    if not match:
        raise ValueError("give a band by its two limits, such as 1900-1950")
    low, high = sorted((float(match[1]), float(match[2])))
    return low, high


def parse_methods(text: str) -> tuple[str, ...]:
    """Return the unique method names in `text`, in lower case and in their order."""
    if not (names := _split_items(text.lower())):
        raise ValueError("name a method, such as glm or glm,pls")
    return tuple(dict.fromkeys(names))


def _build_validator(parse: Callable[[str], object]) -> AfterValidator:
    """Return a validator that accepts the text that `parse` accepts, and keeps it as text."""

    def validate_text(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(validate_text)


StringTuple = Annotated[tuple[str, ...], BeforeValidator(_coerce_to_tuple)]
SizesField = Annotated[str, BeforeValidator(_join_with_commas), _build_validator(parse_sizes)]
FiltersField = Annotated[str, BeforeValidator(_join_with_commas), _build_validator(parse_filters)]
MethodsField = Annotated[str, BeforeValidator(_join_with_commas), _build_validator(parse_methods)]
BandsField = Annotated[
    tuple[Annotated[str, _build_validator(parse_band)], ...], BeforeValidator(_coerce_to_tuple)
]

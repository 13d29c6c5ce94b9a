"""Canonical unit names, so that files from different programs can be compared."""

import re
import unicodedata
from functools import lru_cache

from wavepick.engine.utils.arrays import FloatArray

_AXIS_UNIT_PATTERNS = {
    "cm-1": r"cm\s?\^?[-\u2212.]1|1/cm|wave\s?numbers?|raman shifts?",
    "nm": r"nm|nanomet(er|re)s?",
    "um": r"[u\u03bc]m|micromet(er|re)s?|microns?",
}
_VALUE_UNIT_PATTERNS = {
    "absorbance": r"absorbance|abs|log\s?\(?1/[rt]|^a$",
    "percent transmittance": r"%\s?t(ransm\w+)?|t(ransm\w+)?\W*%|percent transm\w+",
    "percent reflectance": r"%\s?r(efle\w+)?|r(efle\w+)?\W*%|percent refle\w+",
    "transmittance": r"transmittance|transmission",
    "reflectance": r"reflectance",
    "Kubelka-Munk": r"kubelka.?m[uo]nk",
    "single channel": r"single.?(beam|channel)",
}
_INTENSITY_PATTERN = re.compile(r"counts?|cnt|raman|(raman |relative )?intensity")
_FIELD_SYNONYMS = {
    "t": "transmittance",
    "r": "reflectance",
    "od": "absorbance",
    "optical density": "absorbance",
}
_NO_UNIT_PATTERN = re.compile(r"arb(itrary|\b).*|a\.? ?u\.?|unknown|none|n/?a|\W*")
_MAX_FRACTION = 2.0
_MAX_TYPICAL_FRACTION = 1.2


class InferredPercentUnit(str):
    """A percent unit that was inferred from the values, as opposed to stated by the file."""

    __slots__ = ()


@lru_cache(maxsize=256)
def detect_axis_unit(text: str) -> str:
    """Return the axis unit that `text` mentions, or an empty string."""
    return _match_unit(_AXIS_UNIT_PATTERNS, text)


def detect_value_unit(text: str) -> str:
    """Return the measured quantity that `text` mentions, or an empty string."""
    return _match_unit(_VALUE_UNIT_PATTERNS, text)


def normalize_axis_unit(text: str) -> str:
    """Return the canonical name for a file's axis unit field. An unknown unit keeps its name."""
    return detect_axis_unit(text) or _normalize_unknown_unit(text)


def normalize_value_unit(text: str) -> str:
    """Return the canonical name for a file's value unit field. An unknown unit keeps its name."""
    name = detect_value_unit(text) or _normalize_unknown_unit(text)
    return "intensity" if _INTENSITY_PATTERN.fullmatch(name) else _FIELD_SYNONYMS.get(name, name)


def _normalize_unknown_unit(text: str) -> str:
    name = " ".join(text.lower().replace("_", " ").split())
    return "" if _NO_UNIT_PATTERN.fullmatch(name) else name


def detect_percent_unit(unit: str, values: FloatArray) -> str:
    """Return `unit`, prefixed with `percent` if it names a ratio and `values` are percentages."""
    if unit in ("transmittance", "reflectance") and (values > _MAX_FRACTION).mean() > 0.25:
        return InferredPercentUnit(f"percent {unit}")
    return unit


def are_typical_fractions(values: FloatArray) -> bool:
    """Return whether `values` are in the usual range of a transmittance or reflectance fraction."""
    return bool((values > _MAX_TYPICAL_FRACTION).mean() <= 0.25)


def _match_unit(patterns: dict[str, str], text: str) -> str:
    normalized = unicodedata.normalize("NFKC", text[:200]).strip().lower()
    for unit, pattern in patterns.items():
        if re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", normalized):
            return unit
    return ""

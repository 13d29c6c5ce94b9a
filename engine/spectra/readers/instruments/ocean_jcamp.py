"""The processed, dark and reference blocks of an Ocean Optics JCAMP-DX export."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavepick.engine.spectra.axis import are_same_positions
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    build_corruption_error,
    convert_ratio,
)

_ROLE_PATTERN = re.compile(r"(?:^|: ?)(processed|dark|reference) spectrum$", re.IGNORECASE)
_RATIO_UNIT_PATTERN = re.compile(r"absorbance|(percent )?(transmittance|reflectance)")
# A ratio, even in percent, exceeds this only where the lamp is dark.
_MAX_PERCENT = 200


def is_ocean_export(traces: Sequence[Trace]) -> bool:
    """Return whether `traces` are a processed block with its dark or reference block."""
    roles = set(map(_get_role, traces))
    return len(roles) == len(traces) > 1 and "processed" in roles and "" not in roles


def label_counts(traces: Sequence[Trace]) -> list[Trace]:
    """Return `traces` with the unit `intensity` for those that hold detector counts."""
    return [
        replace(trace, value_unit="intensity") if _has_mislabelled_counts(trace) else trace
        for trace in traces
    ]


def _get_role(trace: Trace) -> str:
    match = _ROLE_PATTERN.search(trace.metadata["title"])
    return match[1].lower() if match else ""


def _has_mislabelled_counts(trace: Trace) -> bool:
    """SpectraSuite writes detector counts under the unit of the displayed result."""
    if not _RATIO_UNIT_PATTERN.fullmatch(trace.value_unit):
        return False
    return _get_role(trace) != "processed" or 2 * int((trace.y > _MAX_PERCENT).sum()) > len(trace.y)


def compute_ocean_result(name: str, traces: Sequence[Trace]) -> Trace:
    """Return the one measurement in `traces`, which must satisfy `is_ocean_export`."""
    roles = {_get_role(trace): trace for trace in traces}
    processed = roles["processed"]
    unit = processed.value_unit
    if not _has_mislabelled_counts(processed):
        note = "Took the processed JCAMP-DX block, not the dark or reference block."
        return replace(processed, notes=(*processed.notes, note))
    if "reference" not in roles:
        note = f"{name} has no reference block: its values are detector counts."
        return replace(processed, value_unit="intensity", notes=(*processed.notes, note))
    if not all(are_same_positions(processed.x, trace.x) for trace in traces):
        raise build_corruption_error(name, "its dark or reference block has another axis")
    dark = roles["dark"].y if "dark" in roles else 0.0
    with np.errstate(all="ignore"):  # non-finite values are reported later
        y = convert_ratio(processed.y - dark, roles["reference"].y - dark, unit)
    note = (
        f"The processed JCAMP-DX block holds detector counts, so the {unit} was computed "
        "from it and the dark and reference blocks."
    )
    return replace(processed, y=y, notes=(*processed.notes, note))

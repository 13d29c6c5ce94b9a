"""Bruker OPUS files."""

import struct
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
lazy from brukeropus import read_opus
lazy from brukeropus.file.parse import parse_data_series, parse_params

from wavepick.engine.errors import DataError
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    add_notes,
    build_corruption_error,
    build_spectra,
    build_truncation_error,
    choose_block,
    resolve_ids,
)
from wavepick.engine.spectra.sample_ids import OpusScanId, generate_ids
from wavepick.engine.utils import files
from wavepick.engine.utils.arrays import FloatArray

# brukeropus key: (block name, value unit), in order of preference.
_RESULT_TYPES = {
    "a": ("absorbance", "absorbance"),
    "logr": ("log-reflectance", "absorbance"),
    "r": ("reflectance", "reflectance"),
    "t": ("transmittance", "transmittance"),
    "km": ("kubelka-munk", "Kubelka-Munk"),
    "atr": ("atr", "absorbance"),
    "ra": ("raman", "intensity"),
    "e": ("emission", "emission"),
    "pas": ("photoacoustic", "photoacoustic"),
    "aria": ("arithmetic-absorbance", "absorbance"),
    "arit": ("arithmetic-transmittance", "transmittance"),
}
_BLOCK_TYPES = _RESULT_TYPES | {
    "sm": ("sample", "single channel"),
    "rf": ("reference", "single channel"),
    "igsm": ("sample-interferogram", "interferogram"),
    "igrf": ("reference-interferogram", "interferogram"),
}
_AXIS_UNITS = {"WN": "cm-1", "LGW": "cm-1", "MI": "um"}
_DERIVATIVE_NAMES = {1: "first derivative", 2: "second derivative", 3: "higher derivative"}
_DERIVATIVE_FIELD = 4  # in a block's type tuple
_FORMAT_FLOAT32 = 1
_FORMAT_INT32 = 2


def read_opus_file(path: Path, options: ReadOptions) -> Spectra:
    """Return the block named by `options.block`, or else the first in `_BLOCK_TYPES` order."""
    data = files.read_bytes(path)
    _check_directory(path.name, data)
    try:
        with np.errstate(all="ignore"):
            opus = read_opus(str(path))
    except Exception as error:  # the library has no error of its own
        raise build_corruption_error(path.name, "its OPUS blocks cannot be read") from error
    blocks = _get_blocks_by_name(opus)
    if not blocks:
        raise build_corruption_error(path.name, "it holds no spectrum")
    name, note = choose_block(path.name, "OPUS", list(blocks), options)
    block, unit = blocks[name]
    metadata = {
        "title": str(opus.snm or ""),
        "time": str(getattr(block, "datetime", None) or "").partition(".")[0],
        "instrument": f"{opus.ins or ''} {opus.srn or ''}",
    }
    axis_code = getattr(block, "dxu", "")
    with np.errstate(all="ignore"):  # values that are not finite are reported later
        x = np.exp(block.x) if axis_code == "LGW" else block.x  # LGW is ln(wavenumber)
        values = _decode_values(path.name, data, block)
    if values.shape[1] != len(x) or not values.size:
        raise build_corruption_error(path.name, f"the block {name!r} lacks points")
    traces = [Trace(x, y, _AXIS_UNITS.get(axis_code, ""), unit, metadata) for y in values]
    is_numbered = path.suffix[1:].isdecimal()
    ids = generate_ids(OpusScanId(path.name) if is_numbered else path.stem, len(traces))
    spectra = build_spectra(path.name, resolve_ids(path.name, ids, traces, options), traces)
    return add_notes(spectra, note)


def _decode_values(name: str, data: bytes, block: Any) -> FloatArray:
    """Return the scaled values of `block`, shape (spectrum count, point count).

    brukeropus decodes every block as float32, and does not apply the scale factor to a series.
    """
    status_block = block.params.blocks[0]
    status = parse_params(data[status_block.start : status_block.start + status_block.size])
    point_format = status.get("dpf", _FORMAT_FLOAT32)
    if point_format not in (_FORMAT_FLOAT32, _FORMAT_INT32):
        raise DataError(
            f"{name} has the OPUS data point format DPF={point_format}, which is not read.",
            hint="Export it from OPUS as a data point table.",
        )
    content = data[block.block.start : block.block.start + block.block.size]
    point_count = len(block.x)
    scale = status.get("csf", 1.0)
    if isinstance(scale, str):
        raise build_corruption_error(name, "its scale factor CSF is not a number")
    if block.block.is_data_series():
        series = parse_data_series(content, point_format)
        # Each spectrum has a factor of its own, which is unset if it is 0 or 1.
        scales = np.where(np.isin(series["csf"], (0, 1)), scale, series["csf"])
        return np.asarray(series["y"][:, :point_count] * scales[:, np.newaxis])
    if point_format == _FORMAT_FLOAT32:
        return np.atleast_2d(np.asarray(block.y, dtype=np.float64))
    integers = np.frombuffer(content, "<i4")
    start = len(integers) - point_count if block.block.is_compact_data() else 0
    return np.asarray(integers[np.newaxis, start : start + point_count] * float(scale))


def _check_directory(name: str, data: bytes) -> None:
    """Raise DataError if `data` is truncated: brukeropus would silently skip missing blocks."""
    try:
        start, _, block_count = struct.unpack_from("<3I", data, 12)
        entries = struct.iter_unpack("<3I", data[start : start + 12 * block_count])
        is_complete = all(offset + 4 * word_count <= len(data) for _, word_count, offset in entries)
    except struct.error as error:
        raise build_truncation_error(name, len(data)) from error
    if not is_complete:
        raise build_truncation_error(name, len(data))


def _get_blocks_by_name(opus: Any) -> dict[str, tuple[Any, str]]:
    """Return (block, unit) by name, in order of preference. Final versions come first."""
    kinds = list(_BLOCK_TYPES)
    entries = []
    for block in opus.iter_all_data():
        kind, _, variant = block.block.get_data_key().removesuffix("_c").partition("_")
        if kind == "match":  # the result of a library search
            continue
        if kind.removesuffix("sm") in _RESULT_TYPES:  # a result that is not a ratio, such as Raman
            kind = kind.removesuffix("sm")
        name, unit = _BLOCK_TYPES.get(kind, (kind, f"opus block {kind}"))
        if variant:
            name = f"{name}-{variant}"
        order = block.block.type[_DERIVATIVE_FIELD]
        if order:
            name = f"{name}-{_DERIVATIVE_NAMES[order].replace(' ', '-')}"
            unit = f"{_DERIVATIVE_NAMES[order]} of {unit}"
        rank = kinds.index(kind) if kind in kinds else len(kinds)
        entries.append(((kind not in _RESULT_TYPES, order, rank), name, block, unit))
    blocks = {}
    name_counts: Counter[str] = Counter()
    for _, name, block, unit in sorted(entries, key=lambda entry: entry[0]):
        name_counts[name] += 1
        blocks[name if name_counts[name] == 1 else f"{name}-{name_counts[name]}"] = block, unit
    return blocks

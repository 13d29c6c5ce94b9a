"""Thermo OMNIC spectra (.spa) and groups of spectra (.spg)."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

import numpy as np

from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.instruments.binary import (
    BinaryCursor,
    decode_c_string,
    format_epoch_seconds,
)
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    build_corruption_error,
    choose_traces,
)
from wavepick.engine.utils import files

_FILE_HEADER_BYTES = 304
_DIRECTORY_ENTRY_BYTES = 16
_KEY_HEADER = 2
_KEY_VALUES = 3
_KEY_TITLE = 107
_EPOCH = datetime(1899, 12, 31)
_AXIS_UNITS = {1: "cm-1", 2: "", 3: "nm", 4: "um", 32: "cm-1"}
_VALUE_UNITS = {
    11: "percent reflectance",
    12: "absorbance",
    15: "single channel",
    16: "percent transmittance",
    17: "absorbance",
    20: "Kubelka-Munk",
    21: "reflectance",
    22: "interferogram",
    26: "photoacoustic",
    31: "intensity",
}


def read_omnic(path: Path, options: ReadOptions) -> Spectra:
    """Return the compatible spectra of an OMNIC file, or the one named by `options.block`."""
    cursor = BinaryCursor(path.name, files.read_bytes(path))
    file_title, entry_count, file_seconds = cursor.read_fields("30x256s8xHI", _FILE_HEADER_BYTES)
    blocks = _read_directory(cursor, entry_count)
    spectrum_count = len(blocks[_KEY_VALUES])
    if not 0 < spectrum_count <= len(blocks[_KEY_HEADER]):
        raise build_corruption_error(path.name, "its directory lists no complete spectrum")
    if sum(size for _, size in blocks[_KEY_VALUES]) > len(cursor.data):
        raise build_corruption_error(path.name, "its spectra are larger than the file")
    traces = []
    for index in range(spectrum_count):
        title, seconds = file_title, file_seconds
        if len(blocks[_KEY_TITLE]) == spectrum_count:
            title, seconds = cursor.seek(blocks[_KEY_TITLE][index][0]).read_fields("256sI")
        metadata = {"title": decode_c_string(title), "time": format_epoch_seconds(_EPOCH, seconds)}
        header_offset = blocks[_KEY_HEADER][index][0]
        traces.append(_read_trace(cursor, header_offset, *blocks[_KEY_VALUES][index], metadata))
    return choose_traces(path.name, path.stem, traces, options)


def _read_directory(cursor: BinaryCursor, entry_count: int) -> dict[int, list[tuple[int, int]]]:
    """Return the (offset, size) of each block, by key. Each key's blocks are in spectrum order."""
    blocks = defaultdict(list)
    for _ in range(entry_count):
        key, offset, size = cursor.read_fields("BxII", _DIRECTORY_ENTRY_BYTES)
        blocks[key].append((offset, size))
    return blocks


def _read_trace(
    cursor: BinaryCursor,
    header_offset: int,
    values_offset: int,
    values_size: int,
    metadata: dict[str, str],
) -> Trace:
    point_count, x_code, y_code, first_x, last_x = cursor.seek(header_offset).read_fields(
        "4xIB3xB3xff"
    )
    if 4 * point_count != values_size:
        raise build_corruption_error(
            cursor.name, f"a spectrum of {point_count:,} points has {values_size:,} bytes"
        )
    y = cursor.seek(values_offset).read_array("f4", point_count)
    with np.errstate(all="ignore"):  # a non-finite axis is reported later
        x = np.linspace(first_x, last_x, point_count)
    axis_unit = _AXIS_UNITS.get(x_code, f"omnic unit {x_code}")
    return Trace(x, y, axis_unit, _VALUE_UNITS.get(y_code, f"omnic unit {y_code}"), metadata)

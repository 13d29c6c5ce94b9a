"""Renishaw WiRE files (.wdf): single spectra, series and maps."""

from datetime import datetime
from pathlib import Path

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.instruments.binary import (
    BinaryCursor,
    decode_c_string,
    format_epoch_seconds,
)
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    add_notes,
    build_corruption_error,
    choose_traces,
)
from wavepick.engine.utils import files

_BLOCK_HEADER_BYTES = 16
_AXIS_UNITS = {0: "", 1: "cm-1", 2: "nm", 3: "nm", 4: "ev", 5: "um", 16: ""}
_ORIGIN_HEADERS = {3: "stage_x", 4: "stage_y", 5: "stage_z", 9: "temperature"}
_ORIGIN_TIME = 11
_ORIGIN_TYPE_MASK = 0x7FFFFFFF  # the top bit marks a primary origin list
_FILETIME_EPOCH = datetime(1601, 1, 1)
_FILETIME_TICKS_PER_SECOND = 10**7


def read_renishaw(path: Path, options: ReadOptions) -> Spectra:
    """Return every acquired spectrum of a WiRE file, or the one numbered `options.block`."""
    cursor = BinaryCursor(path.name, files.read_bytes(path))
    point_count, capacity, spectrum_count, x_count = cursor.seek(60).read_fields("IQQ8xI")
    (title,) = cursor.seek(240).read_fields("160s")
    blocks = _find_blocks(cursor)
    if not spectrum_count or x_count != point_count:
        raise DataError(
            f"{path.name} holds a detector image or an empty measurement, not spectra.",
            hint="Save the spectra from WiRE as .wdf or as text.",
        )
    values_offset = _require_block(cursor, blocks, b"DATA", 4 * spectrum_count * point_count)
    axis_offset = _require_block(cursor, blocks, b"XLST", 8 + 4 * point_count)
    limits.check_shape(path.name, spectrum_count, point_count)
    (unit_code,) = cursor.seek(axis_offset).read_fields("4xI")
    axis_unit = _AXIS_UNITS.get(unit_code, f"wdf unit {unit_code}")
    x = cursor.read_array("f4", point_count)
    values = cursor.seek(values_offset).read_array("f4", spectrum_count * point_count)
    columns = {"title": [decode_c_string(title, "utf-8")] * spectrum_count}
    if b"ORGN" in blocks:
        columns |= _read_origins(cursor.seek(blocks[b"ORGN"][0]), spectrum_count, capacity)
    traces = [
        Trace(x, y, axis_unit, "intensity", {key: cells[row] for key, cells in columns.items()})
        for row, y in enumerate(values.reshape(spectrum_count, point_count))
    ]
    spectra = choose_traces(path.name, path.stem, traces, options)
    if spectrum_count < capacity:
        note = f"{path.name}: the measurement ended at {spectrum_count:,} of {capacity:,} spectra."
        return add_notes(spectra, note)
    return spectra


def _find_blocks(cursor: BinaryCursor) -> dict[bytes, tuple[int, int]]:
    """Return the (offset, size) of the content of the first block with each tag."""
    blocks: dict[bytes, tuple[int, int]] = {}
    offset = 0
    while offset + _BLOCK_HEADER_BYTES <= len(cursor.data):
        tag, size = cursor.seek(offset).read_fields("4s4xQ")
        if size < _BLOCK_HEADER_BYTES:
            break
        blocks.setdefault(tag, (cursor.offset, size - _BLOCK_HEADER_BYTES))
        offset += size
    return blocks


def _require_block(
    cursor: BinaryCursor, blocks: dict[bytes, tuple[int, int]], tag: bytes, min_size: int
) -> int:
    """Return the content offset of the block `tag`, which must hold at least `min_size` bytes."""
    offset, size = blocks.get(tag, (0, 0))
    if not 0 < min_size <= size:
        raise build_corruption_error(cursor.name, f"its {tag.decode()} block is missing or short")
    return cursor.seek(offset).advance(min_size)


def _read_origins(cursor: BinaryCursor, spectrum_count: int, capacity: int) -> dict[str, list[str]]:
    """Return the time and position of each spectrum, by header. Lists have `capacity` entries."""
    if spectrum_count > capacity:
        raise build_corruption_error(
            cursor.name, f"it has {spectrum_count:,} spectra but a capacity of {capacity:,}"
        )
    columns = {}
    (list_count,) = cursor.read_fields("I")
    for _ in range(list_count):
        origin_type = cursor.read_fields("I20x")[0] & _ORIGIN_TYPE_MASK
        entries = BinaryCursor(cursor.name, cursor.data, offset=cursor.advance(8 * capacity))
        if origin_type == _ORIGIN_TIME:
            columns["time"] = [
                format_epoch_seconds(_FILETIME_EPOCH, ticks // _FILETIME_TICKS_PER_SECOND)
                for ticks in entries.read_fields(f"{spectrum_count}Q")
            ]
        elif origin_type in _ORIGIN_HEADERS:
            numbers = entries.read_fields(f"{spectrum_count}d")
            columns[_ORIGIN_HEADERS[origin_type]] = [f"{number:.10g}" for number in numbers]
    return columns

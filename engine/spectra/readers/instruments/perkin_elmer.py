"""PerkinElmer Spectrum and UV WinLab binary spectra (.sp)."""

from pathlib import Path

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.instruments.binary import BinaryCursor, decode_c_string
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    build_corruption_error,
    choose_traces,
)
from wavepick.engine.utils import files

_FILE_HEADER_BYTES = 44
_BLOCK_HEADER_BYTES = 6
_DATASET_BLOCK = 120
_MEMBER_X_RANGE = 35698
_MEMBER_POINT_COUNT = 35701
_MEMBER_X_UNIT = 35703
_MEMBER_Y_UNIT = 35704
_MEMBER_VALUES = 35708
_MEMBER_TITLE = 35713


def read_perkin_elmer(path: Path, options: ReadOptions) -> Spectra:
    """Return the spectrum in a PerkinElmer .sp file."""
    cursor = BinaryCursor(path.name, files.read_bytes(path), offset=_FILE_HEADER_BYTES)
    offsets = _find_members(cursor)
    if not {_MEMBER_X_RANGE, _MEMBER_POINT_COUNT, _MEMBER_VALUES} <= offsets.keys():
        raise build_corruption_error(path.name, "its axis or its values are missing")
    # Each member starts with a two-byte type tag.
    first_x, last_x = cursor.seek(offsets[_MEMBER_X_RANGE]).read_fields("2xdd")
    (point_count,) = cursor.seek(offsets[_MEMBER_POINT_COUNT]).read_fields("2xI")
    (values_size,) = cursor.seek(offsets[_MEMBER_VALUES]).read_fields("2xI")
    if values_size != 8 * point_count:
        raise build_corruption_error(
            path.name, f"a spectrum of {point_count:,} points has {values_size:,} bytes"
        )
    y = cursor.read_array("f8", point_count)
    with np.errstate(all="ignore"):  # a non-finite axis is reported later
        x = np.linspace(first_x, last_x, point_count)
    trace = Trace(
        x,
        y,
        units.normalize_axis_unit(_read_text(cursor, offsets.get(_MEMBER_X_UNIT))),
        units.normalize_value_unit(_read_text(cursor, offsets.get(_MEMBER_Y_UNIT))),
        {"title": _read_text(cursor, offsets.get(_MEMBER_TITLE))},
    )
    return choose_traces(path.name, path.stem, [trace], options)


def _find_members(cursor: BinaryCursor) -> dict[int, int]:
    """Return the content offset of each member of the data set, by member id."""
    block_id, _ = cursor.read_fields("HI")
    if block_id != _DATASET_BLOCK:
        raise DataError(
            f"{cursor.name} is a PerkinElmer file of block type {block_id}, which is not read.",
            hint="Export its spectra from Spectrum as .sp, JCAMP-DX or CSV.",
        )
    offsets: dict[int, int] = {}
    while cursor.offset + _BLOCK_HEADER_BYTES <= len(cursor.data):
        member_id, size = cursor.read_fields("HI")
        offsets.setdefault(member_id, cursor.offset)
        # Padding may follow the last member, so an overrun is an error only if the member is read.
        cursor.seek(cursor.offset + size)
    return offsets


def _read_text(cursor: BinaryCursor, offset: int | None) -> str:
    if offset is None:
        return ""
    (size,) = cursor.seek(offset).read_fields("2xH")
    return decode_c_string(*cursor.read_fields(f"{size}s"))

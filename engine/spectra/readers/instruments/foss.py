"""FOSS (ISIscan, WinISI) spectra files (.nir) and calibration files (.cal)."""

from datetime import datetime
from pathlib import Path

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.assembly import deduplicate_headers, format_position
from wavepick.engine.spectra.readers.instruments.binary import (
    BinaryCursor,
    decode_c_string,
    format_epoch_seconds,
)
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    add_notes,
    build_corruption_error,
    build_spectra,
    resolve_ids,
)
from wavepick.engine.spectra.sample_ids import RowNumber
from wavepick.engine.utils import files
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.utils.formatting import format_count

_GENERAL_HEADER_BYTES = 128
_CONSTITUENT_NAMES_OFFSET = 384
_SAMPLE_HEADER_BYTES = 256
_MAX_CONSTITUENTS = 32
_MAX_SEGMENTS = 7
_VALUES_PER_SECTOR = 32
_EVEN_SPACING = 1
_EPOCH = datetime(1970, 1, 1)
_METADATA_HEADERS = ("time", "instrument", "product", "text1", "text2", "text3")


def read_foss(path: Path, options: ReadOptions) -> Spectra:
    """Return the samples of a FOSS file that are not deleted, with their reference values."""
    cursor = BinaryCursor(path.name, files.read_bytes(path))
    sample_count, deleted_count, point_count, constituent_count = cursor.read_fields(
        "2x4H", _GENERAL_HEADER_BYTES
    )
    limits.check_shape(path.name, sample_count, point_count)
    instrument = " ".join(map(decode_c_string, cursor.read_fields("2x21s9s")))
    x = _read_axis(cursor, point_count)
    raw_names = cursor.seek(_CONSTITUENT_NAMES_OFFSET).read_fields("16s" * _MAX_CONSTITUENTS)
    constituents = [decode_c_string(raw) or "constituent" for raw in raw_names[:constituent_count]]
    headers = deduplicate_headers([*constituents, *_METADATA_HEADERS])

    ids: list[str] = []
    traces = []
    zero_count = 0
    for _ in range(sample_count + deleted_count):
        sample_id, is_deleted, product, *texts, seconds = cursor.read_fields(
            "13s2x?2xH9x50s50s51s34xI", _SAMPLE_HEADER_BYTES
        )
        y = cursor.read_array("f4", point_count)
        cursor.advance(4 * (-point_count % _VALUES_PER_SECTOR))
        references = cursor.read_array("f4", _MAX_CONSTITUENTS)[:constituent_count]
        if is_deleted:
            continue
        zero_count += int((references == 0).sum())
        cells = [
            *map(_format_reference, references),
            format_epoch_seconds(_EPOCH, seconds),
            instrument,
            str(product or ""),
            *map(decode_c_string, texts),
        ]
        ids.append(decode_c_string(sample_id) or RowNumber(len(ids) + 1))
        traces.append(Trace(x, y, "nm", "absorbance", dict(zip(headers, cells, strict=True))))
    if not traces:
        raise DataError(f"{path.name} holds no samples.", hint="Name a file that does.")

    notes = []
    if omitted_count := sample_count + deleted_count - len(traces):
        notes.append(f"{path.name}: left out {format_count(omitted_count, 'deleted sample')}.")
    if zero_count:
        notes.append(
            f"{path.name}: read {format_count(zero_count, 'reference value')} of 0 as missing, "
            "as WinISI does."
        )
    spectra = build_spectra(path.name, resolve_ids(path.name, ids, traces, options), traces)
    return add_notes(spectra, *notes)


def _read_axis(cursor: BinaryCursor, point_count: int) -> FloatArray:
    """Return the wavelengths of all detector segments. `cursor` is at the segment count."""
    segment_count, *sizes, spacing_mode = cursor.read_fields("H20HH")
    table = cursor.read_array("f4", 3 * _MAX_SEGMENTS).reshape(3, -1)
    sizes = sizes[:segment_count]
    if spacing_mode != _EVEN_SPACING or segment_count > _MAX_SEGMENTS:
        raise DataError(
            f"{cursor.name} is a FOSS file with unevenly spaced wavelengths "
            f"(spacing mode {spacing_mode}), which is not read.",
            hint="Export it from WinISI as JCAMP-DX or as text.",
        )
    if not 0 < point_count == sum(sizes) or not np.isfinite(table[:2, :segment_count]).all():
        raise build_corruption_error(
            cursor.name, f"its segments do not give {point_count:,} wavelengths"
        )
    return np.concatenate(
        [
            _round_float32(start) + _round_float32(step) * np.arange(size)
            for start, step, size in zip(table[0], table[1], sizes, strict=False)
        ]
    )


def _round_float32(value: float) -> float:
    """Return the shortest decimal with the same float32 value: 12.56, not 12.5600004196."""
    return float(str(np.float32(value)))


def _format_reference(value: float) -> str:
    """Return `value` as a cell. The format stores a missing value as 0."""
    return format_position(_round_float32(value)) if value and np.isfinite(value) else ""

"""Galactic (Thermo GRAMS) SPC files, in the new format of either byte order and the old one."""

from pathlib import Path

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import limits, units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.instruments.binary import (
    BinaryCursor,
    decode_c_string,
    format_timestamp,
)
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    build_corruption_error,
    choose_traces,
)
from wavepick.engine.utils import files

_FLAG_16_BIT = 0x01
_FLAG_MULTIFILE = 0x04
_FLAG_AXIS_LABELS = 0x20
_FLAG_PER_TRACE_AXIS = 0x40
_FLAG_EXPLICIT_AXIS = 0x80
_BYTE_ORDERS = {0x4B: "<", 0x4C: ">"}
_OLD_VERSION = 0x4D
_HEADER_BYTES = 512
_OLD_HEADER_BYTES = 224
_TRACE_HEADER_BYTES = 32
_FLOAT_EXPONENT = -128
_OLD_Z_TYPE_AXIS_LABELS = 15
# The fxtype and fytype codes of Galactic's SPC.H.
_AXIS_UNITS = {0: "", 1: "cm-1", 2: "um", 3: "nm", 4: "s", 5: "min", 6: "hz", 9: "m/z", 13: "cm-1"}
_VALUE_UNITS = {
    0: "",
    1: "interferogram",
    2: "absorbance",
    3: "Kubelka-Munk",
    4: "intensity",
    10: "absorbance",
    12: "intensity",
    13: "intensity",
    128: "transmittance",
    129: "reflectance",
    131: "emission",
}


def read_spc(path: Path, options: ReadOptions) -> Spectra:
    """Return the compatible traces of an SPC file, or the one named by `options.block`."""
    return choose_traces(
        path.name, path.stem, parse_spc(path.name, files.read_bytes(path)), options
    )


def parse_spc(name: str, data: bytes) -> list[Trace]:
    """Return the traces in `data`, the content of the SPC file `name`."""
    version = data[1] if len(data) > 1 else None
    with np.errstate(all="ignore"):  # values that are not finite are reported later
        if version == _OLD_VERSION:
            return _parse_old_format(BinaryCursor(name, data, "<"))
        if version in _BYTE_ORDERS:
            return _parse_new_format(BinaryCursor(name, data, _BYTE_ORDERS[version]))
    raise DataError(f"{name} is not a Galactic SPC file.", hint="Export it as JCAMP-DX or as text.")


def _parse_new_format(cursor: BinaryCursor) -> list[Trace]:
    (
        flags,
        exponent,
        point_count,
        first_x,
        last_x,
        trace_count,
        x_code,
        y_code,
        date,
        source,
        comment,
        labels,
    ) = cursor.read_fields("BxxbIddIBBxxI9x9s34x130s30s", _HEADER_BYTES)
    trace_count = trace_count if flags & _FLAG_MULTIFILE else 1
    has_per_trace_axis = flags & _FLAG_PER_TRACE_AXIS
    _check_counts(cursor, trace_count, 1 if has_per_trace_axis else point_count)
    trace_units = _get_units(x_code, y_code, labels if flags & _FLAG_AXIS_LABELS else b"")
    trace_offsets = []
    if has_per_trace_axis:
        x = np.empty(0)
        trace_offsets = _read_directory(cursor, point_count, trace_count)
    elif flags & _FLAG_EXPLICIT_AXIS:
        x = cursor.read_array("f4", point_count)
    else:
        x = np.linspace(first_x, last_x, point_count)
    timestamp = format_timestamp(
        date >> 20, date >> 16 & 15, date >> 11 & 31, date >> 6 & 31, date & 63
    )
    metadata = {
        "title": decode_c_string(comment),
        "time": timestamp,
        "instrument": decode_c_string(source),
    }
    traces = []
    total_point_count = 0
    for index in range(trace_count):
        if trace_offsets:
            cursor.seek(trace_offsets[index])
        trace_exponent, trace_point_count = cursor.read_fields("xb14xI", _TRACE_HEADER_BYTES)
        if has_per_trace_axis:
            x = cursor.read_array("f4", trace_point_count)
            total_point_count += trace_point_count
            if 4 * total_point_count > len(cursor.data):
                raise build_corruption_error(cursor.name, "its traces overlap")
        scale_exponent = trace_exponent if flags & _FLAG_MULTIFILE else exponent
        if _FLOAT_EXPONENT in (exponent, scale_exponent):
            y = cursor.read_array("f4", len(x))
        elif flags & _FLAG_16_BIT:
            y = np.ldexp(cursor.read_array("i2", len(x)), scale_exponent - 16)
        else:
            y = np.ldexp(cursor.read_array("i4", len(x)), scale_exponent - 32)
        traces.append(Trace(x, y, *trace_units, metadata))
    return traces


def _parse_old_format(cursor: BinaryCursor) -> list[Trace]:
    (
        flags,
        exponent,
        length,
        first_x,
        last_x,
        x_code,
        y_code,
        year,
        *time_fields,
        comment,
        labels,
    ) = cursor.read_fields("BxhfffBBHBBBB40x130s30s", _OLD_HEADER_BYTES)
    point_count = int(length) if 0 < length < 2**32 else 0
    value_bytes = 2 if flags & _FLAG_16_BIT else 4
    # This format does not say how many traces it has.
    trace_count, remainder = divmod(
        len(cursor.data) - cursor.offset, _TRACE_HEADER_BYTES + point_count * value_bytes
    )
    if flags & _FLAG_MULTIFILE and remainder:
        raise build_corruption_error(cursor.name, "it ends within a trace")
    trace_count = trace_count if flags & _FLAG_MULTIFILE else 1
    _check_counts(cursor, trace_count, point_count)
    x = np.linspace(first_x, last_x, point_count)
    z_type, year = divmod(year, 0x1000)
    has_labels = flags & _FLAG_AXIS_LABELS or z_type == _OLD_Z_TYPE_AXIS_LABELS
    trace_units = _get_units(x_code, y_code, labels if has_labels else b"")
    if 0 < year < 200:
        year += 1900
    metadata = {
        "title": decode_c_string(comment),
        "time": format_timestamp(year, *time_fields),
    }
    traces = []
    for _ in range(trace_count):
        (trace_exponent,) = cursor.read_fields("xb", _TRACE_HEADER_BYTES)
        scale_exponent = trace_exponent if flags & _FLAG_MULTIFILE else exponent
        if flags & _FLAG_16_BIT:
            integers = cursor.read_array("i2", point_count)
        else:  # the high word comes first
            words = cursor.read_array("i2", 2 * point_count)
            integers = words[::2] * 65536 + words[1::2] % 65536
        y = np.ldexp(integers, scale_exponent - 8 * value_bytes)
        traces.append(Trace(x, y, *trace_units, metadata))
    return traces


def _check_counts(cursor: BinaryCursor, trace_count: int, point_count: int) -> None:
    remaining_bytes = len(cursor.data) - cursor.offset
    if (
        not trace_count
        or not point_count
        or trace_count * (_TRACE_HEADER_BYTES + 2 * point_count) > remaining_bytes
    ):
        reason = (
            f"its {len(cursor.data):,} bytes cannot hold "
            f"{trace_count:,} traces of {point_count:,} points"
        )
        raise build_corruption_error(cursor.name, reason)
    limits.check_shape(cursor.name, trace_count, point_count)


def _read_directory(cursor: BinaryCursor, offset: int, trace_count: int) -> list[int]:
    """Return the offset of each trace. An edited trace is appended, and its old copy remains."""
    entries = BinaryCursor(cursor.name, cursor.data, cursor.byte_order, cursor.offset)
    (first_point_count,) = entries.read_fields("16xI")
    if offset in (0, first_point_count):  # some writers store a point count in this field
        return []
    entries.seek(offset)
    offsets = [entries.read_fields("I8x")[0] for _ in range(trace_count)]
    if min(offsets) < _HEADER_BYTES:
        raise build_corruption_error(cursor.name, "its directory points into the header")
    return offsets


def _get_units(x_code: int, y_code: int, labels: bytes) -> tuple[str, str]:
    """Return the axis unit and the value unit. The NUL-separated `labels` override the codes."""
    x_label, y_label, *_ = map(decode_c_string, [*labels.split(b"\0"), b""])
    axis_unit = _AXIS_UNITS.get(x_code, f"spc unit {x_code}")
    if x_label.lower() not in ("", "wavelength"):
        axis_unit = units.normalize_axis_unit(x_label)
    value_unit = _VALUE_UNITS.get(y_code, f"spc unit {y_code}")
    # A label such as "Rmn Intensity" or "Abundance" only rewords a generic code.
    is_generic = value_unit in ("", "intensity")
    if y_label and (units.detect_value_unit(y_label) or not is_generic):
        value_unit = units.normalize_value_unit(y_label)
    return axis_unit, value_unit

"""ASD (FieldSpec, LabSpec, TerraSpec) binary files, versions 1 to 8."""

from pathlib import Path

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.instruments.binary import (
    BinaryCursor,
    decode_c_string,
    format_timestamp,
)
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    add_notes,
    choose_block,
    choose_traces,
    convert_ratio,
)
from wavepick.engine.utils import files
from wavepick.engine.utils.arrays import FloatArray

_HEADER_BYTES = 484
_TYPE_CODES = {0: "f4", 2: "f8"}
_RATIO_UNITS = {1: "reflectance", 6: "transmittance", 8: "absorbance"}
_RADIOMETRIC_UNITS = {2: "radiance", 4: "irradiance"}

_Blocks = dict[str, tuple[FloatArray, str]]


def read_asd(path: Path, options: ReadOptions) -> Spectra:
    """Return the sample relative to the white reference, or the block `options.block`."""
    cursor = BinaryCursor(path.name, files.read_bytes(path))
    version, comment, minute, hour, day, month, year = cursor.read_fields("3s157s2x5h")
    data_type, first_x, step, data_format, point_count = cursor.seek(186).read_fields("B4xffB4xH")
    (serial_number,) = cursor.seek(400).read_fields("H")
    if data_format not in _TYPE_CODES:
        raise DataError(
            f"{path.name} has the ASD data format {data_format}, which is not read.",
            hint="Export it as text from ViewSpec Pro.",
        )
    values = cursor.seek(_HEADER_BYTES).read_array(_TYPE_CODES[data_format], point_count)
    notes = []
    if version == b"ASD":  # version 1 stores the result; later versions store detector counts
        unit = (_RATIO_UNITS | _RADIOMETRIC_UNITS).get(data_type, "intensity")
        blocks = {unit: (values, unit)}
    else:
        blocks = _read_blocks(cursor, values, _TYPE_CODES[data_format], data_type)
        if "reference" not in blocks:
            notes.append(
                f"{path.name} has no white reference: its values are uncalibrated detector counts."
            )
    block_name, block_note = choose_block(path.name, "ASD", list(blocks), options)
    metadata = {
        "title": decode_c_string(comment),
        "time": format_timestamp(year + 1900, month + 1, day, hour, minute) if day else "",
        "instrument": f"ASD {serial_number}" if serial_number else "",
    }
    with np.errstate(all="ignore"):  # a non-finite axis is reported later
        x = first_x + step * np.arange(point_count, dtype=np.float64)
    y, unit = blocks[block_name]
    trace = Trace(x, y, "nm", unit, metadata)
    spectra = choose_traces(path.name, path.stem, [trace], ReadOptions(id_column=options.id_column))
    return add_notes(spectra, block_note, *notes)


def _read_blocks(
    cursor: BinaryCursor, sample: FloatArray, type_code: str, data_type: int
) -> _Blocks:
    """Return (values, unit) by name, the result first. `cursor` is at the reference header."""
    has_reference, description_size = cursor.read_fields("H16xH")
    cursor.advance(description_size)
    reference = cursor.read_array(type_code, len(sample))
    if not (has_reference or data_type in _RATIO_UNITS) or not reference.any():
        return {"sample": (sample, "intensity")}
    unit = _RATIO_UNITS.get(data_type, "reflectance")
    return {
        unit: (convert_ratio(sample, reference, unit), unit),
        "sample": (sample, "intensity"),
        "reference": (reference, "intensity"),
    }

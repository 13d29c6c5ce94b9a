"""NumPy .npy arrays of real numbers. Nothing is ever unpickled."""

import io
import math
import warnings
from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.instruments.binary import BinaryCursor
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    add_notes,
    build_corruption_error,
    build_spectra,
    has_regular_steps,
    is_strictly_monotonic,
)
from wavepick.engine.spectra.sample_ids import RowNumber
from wavepick.engine.utils import files
from wavepick.engine.utils.arrays import FloatArray

_MIN_AXIS_POINTS = 8


def read_npy(path: Path, options: ReadOptions) -> Spectra:
    """Return the rows of an array as spectra, or its columns if `options.layout` says so."""
    values = _load_matrix(path)
    if _has_spectra_in_columns(path.name, values, options):
        values = values.T
    limits.check_shape(path.name, *values.shape)
    if _starts_with_axis(values):
        x = values[0]
        values = values[1:]
        note = f"{path.name}: took the first vector, {x[0]:g} to {x[-1]:g}, as the wavelengths."
    else:
        x = np.arange(1.0, values.shape[1] + 1)
        note = f"{path.name} gives no wavelengths, so the columns are numbered from 1."
    ids = [path.stem] if len(values) == 1 else [RowNumber(row + 1) for row in range(len(values))]
    return add_notes(build_spectra(path.name, ids, [Trace(x, y) for y in values]), note)


def _load_matrix(path: Path) -> FloatArray:
    data = files.read_bytes(path)
    stream = io.BytesIO(data)
    # np.load would allocate the shape in the header before it checks the file's size.
    try:
        with warnings.catch_warnings(action="ignore"):
            if npy_format.read_magic(stream) == (1, 0):
                shape, is_fortran_order, dtype = npy_format.read_array_header_1_0(stream)
            else:
                shape, is_fortran_order, dtype = npy_format.read_array_header_2_0(stream)
    except Exception as error:  # the header is a Python literal, and its parser has many errors
        raise build_corruption_error(path.name, "its NumPy header cannot be read") from error
    if dtype.kind not in "fiu" or len(shape) not in (1, 2) or min(shape) < 1:
        raise DataError(
            f"{path.name} holds an array of type {dtype.name} and shape {shape}, "
            "not a matrix of real numbers.",
            hint="Save a float array with one spectrum in each row.",
        )
    cursor = BinaryCursor(path.name, data, dtype.str[0], stream.tell())
    values = cursor.read_array(dtype.str[1:], math.prod(shape))
    return np.atleast_2d(
        values.reshape(tuple(map(int, shape)), order="F" if is_fortran_order else "C")
    )


def _has_spectra_in_columns(name: str, values: FloatArray, options: ReadOptions) -> bool:
    if options.layout != "auto":
        return options.layout == "columns"
    if values.shape[1] == 1:
        return True
    if not _starts_with_axis(values.T):
        return False
    if values.shape[1] == 2:
        return True
    raise DataError(
        f"{name}: the first column, {values[0, 0]:g} to {values[-1, 0]:g}, may be wavelengths.",
        "layout",
        hint=t"If it is, give {Parameter('layout', 'columns')}. If it numbers the samples, "
        t"save the array without it. If it is a channel, give {Parameter('layout', 'rows')}.",
    )


def _starts_with_axis(values: FloatArray) -> bool:
    """Return whether the first row is spaced like an axis, and the second is not monotonic."""
    return (
        len(values) > 1
        and values.shape[1] >= _MIN_AXIS_POINTS
        and has_regular_steps(values[0])
        and not is_strictly_monotonic(values[1])
    )

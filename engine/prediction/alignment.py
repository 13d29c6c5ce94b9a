"""Matching a model's wavelengths in new spectra by value, never by column index."""

import logging
from typing import Any

import numpy as np

from wavepick.engine.errors import DataError, Parameter
from wavepick.engine.preprocessing.resample import resample_spectra
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.units import detect_percent_unit
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.utils.formatting import format_list

_UNIT_SAMPLE_ROWS = 100
_LOGGER = logging.getLogger(__name__)


def get_default_read_options(calibration: Spectra) -> dict[str, Any]:
    """Return the options of `read` that select the same columns as in `calibration`.

    Wavelengths settle an ambiguous layout. Named descriptors are indistinguishable from other
    columns, so their range is given.
    """
    axis = calibration.axis
    if axis.positions is not None:
        return {"model_axis": axis}
    return {"first_column": axis.labels[0], "last_column": axis.labels[-1]}


def check_units(data: Spectra, calibration: Spectra) -> None:
    """Raise DataError if `data` and `calibration` both state a unit and the two differ."""
    for quantity, actual_unit, expected_unit in [
        ("axis", data.axis.unit, calibration.axis.unit),
        ("values", _get_value_unit(data), _get_value_unit(calibration)),
    ]:
        if actual_unit and expected_unit and actual_unit.casefold() != expected_unit.casefold():
            raise DataError(
                f"{data.name} has its {quantity} in {actual_unit}, "
                f"but the calibration's are in {expected_unit}.",
                hint=f"Save the spectra in {expected_unit}.",
            )


def _get_value_unit(spectra: Spectra) -> str:
    """Return the value unit, with transmittance in percent distinguished from fractions."""
    return detect_percent_unit(spectra.value_unit, spectra.values[:_UNIT_SAMPLE_ROWS])


def align_values(
    data: Spectra, axis: Axis, columns: IntArray, resample: bool = False
) -> FloatArray:
    """Return the values of `data` at `columns` of `axis`, shape (row_count, len(columns))."""
    data_columns = _match_columns(data, axis, columns)
    is_matched = data_columns >= 0
    if is_matched.all():
        return data.values[:, data_columns]
    if resample:
        return resample_spectra(data, axis.take(columns)).values
    raise _build_missing_columns_error(data, axis.take(columns[~is_matched]))


def align_common_columns(
    data: Spectra, axis: Axis, resample: bool = False
) -> tuple[IntArray, FloatArray]:
    """Return the columns of `axis` that `data` covers, and its values at them."""
    data_columns = _match_columns(data, axis, np.arange(len(axis)))
    available = data.axis.positions
    required = axis.positions
    if resample and (data_columns < 0).any() and available is not None and required is not None:
        covered_columns = np.flatnonzero(
            (data_columns >= 0) | (required >= available[0]) & (required <= available[-1])
        )
        try:
            return covered_columns, align_values(data, axis, covered_columns, resample)
        except DataError:  # the axis has a gap, outside the model's own wavelengths
            _LOGGER.debug("Cannot resample the whole band of %s", data.name, exc_info=True)
    return np.flatnonzero(data_columns >= 0), data.values[:, data_columns[data_columns >= 0]]


def _match_columns(data: Spectra, axis: Axis, columns: IntArray) -> IntArray:
    """Return the column of `data` for each of `columns` of `axis`, or -1."""
    if data.axis.labels == axis.labels:
        return columns
    data_columns = data.axis.find_columns([axis.labels[column] for column in columns])
    # A file of few wavelengths has wide steps, so the match must hold on the other axis too.
    return np.where(
        axis.find_columns([data.axis.labels[column] for column in data_columns]) == columns,
        data_columns,
        -1,
    )


def _build_missing_columns_error(data: Spectra, missing: Axis) -> DataError:
    available = data.axis.positions
    required = missing.positions
    noun = "column" if required is None else "wavelength"
    if len(missing) > 1:
        noun += "s"
    can_interpolate = (
        available is not None
        and required is not None
        and np.ptp([*available, *required]) == np.ptp(available)
    )
    resample = Parameter("resample", True)
    if not can_interpolate:
        hint = t"Give spectra that include them all."
    elif data.axis.unit and not missing.unit:
        hint = t"If the calibration's axis is in {data.axis.unit} too, use {resample}."
    else:
        hint = t"Use {resample} to interpolate."
    return DataError(
        f"{data.name} lacks the {noun} {format_list(missing.labels, 5)}, which the model needs: "
        f"it has {data.axis.describe()}.",
        hint=hint,
    )

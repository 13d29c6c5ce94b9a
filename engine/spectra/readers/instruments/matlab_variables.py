"""Loading of MATLAB variables: numeric matrices, Eigenvector data set objects and text arrays."""

import io
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
lazy from scipy.io import loadmat

from wavepick.engine.spectra import units
from wavepick.engine.spectra.readers.assembly import format_position
from wavepick.engine.spectra.readers.instruments.traces import build_corruption_error
from wavepick.engine.utils import files
from wavepick.engine.utils.arrays import FloatArray

_SAMPLE_MODE = 0
_VARIABLE_MODE = 1

Columns = list[tuple[str, list[str]]]
"""(header, cells) of each column."""


@dataclass
class MatlabMatrix:
    """A numeric variable. Only a data set object has more than `values`.

    Attributes:
        headers: A label for each column.
        labels: The sets of sample labels.
        columns: The sample axis scales and classes.
        excluded_rows: The rows that the include field omits; `excluded_columns` likewise.
    """

    values: FloatArray
    is_dataset: bool = False
    positions: FloatArray | None = None
    unit: str = ""
    headers: list[str] = field(default_factory=list)
    labels: Columns = field(default_factory=list)
    columns: Columns = field(default_factory=list)
    excluded_rows: list[int] = field(default_factory=list)
    excluded_columns: list[int] = field(default_factory=list)


def load_variables(path: Path) -> tuple[dict[str, MatlabMatrix], Columns]:
    """Return the numeric variables of `path` by name, and its arrays of text."""
    data = files.read_bytes(path)
    matrices = {}
    text_arrays = []
    try:
        with warnings.catch_warnings(action="ignore"):
            variables = loadmat(io.BytesIO(data))
        for name, value in variables.items():
            if name.startswith("__") or not isinstance(value, np.ndarray) or not value.size:
                continue
            if matrix := _parse_matrix(value) or _parse_dataset(value):
                matrices[name] = matrix
            elif _is_text_vector(value):
                text_arrays.append((name, format_cells(value.ravel())))
    except Exception as error:  # scipy raises errors of many kinds
        raise build_corruption_error(path.name, "its MATLAB variables cannot be read") from error
    return matrices, text_arrays


def format_cells(cells: Any) -> list[str]:
    """Return a vector of numbers, strings or MATLAB cells as text. NaN is empty."""
    if cells.dtype.kind in "fiub":
        return [format_position(x) if np.isfinite(x) else "" for x in cells.astype(float).tolist()]
    if cells.dtype.kind == "O":
        return ["".join(format_cells(cell.ravel())) for cell in cells]
    return [str(cell).strip() for cell in cells]


def _is_text_vector(value: Any) -> bool:
    """Return whether `value` is a char matrix, or a cell vector of strings and scalars."""
    if value.dtype.kind != "O":
        return bool(value.dtype.kind == "U")
    return value.size == max(value.shape) and all(
        isinstance(cell, np.ndarray) and cell.size <= 1 and cell.dtype.kind in "Ufiub"
        for cell in value.flat
    )


def _parse_matrix(value: Any) -> MatlabMatrix | None:
    is_matrix = isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind in "fiub"
    return MatlabMatrix(value.astype(np.float64)) if is_matrix and value.size else None


def _parse_dataset(value: Any) -> MatlabMatrix | None:
    field_names = set(value.dtype.names or ())
    if not {"data", "axisscale", "label"} <= field_names:
        return None
    dataset = value.flat[0]
    matrix = _parse_matrix(dataset["data"])
    if matrix is None:
        return None
    matrix.is_dataset = True
    row_count, column_count = matrix.values.shape
    if scales := _get_field_sets(dataset["axisscale"], _VARIABLE_MODE, column_count):
        header, scale = scales[0]
        matrix.positions = scale.astype(np.float64)
        matrix.unit = units.detect_axis_unit(header)
    if variable_labels := _get_field_sets(dataset["label"], _VARIABLE_MODE, column_count):
        matrix.headers = format_cells(variable_labels[0][1])
    matrix.labels = _get_sample_columns(dataset, "label", row_count)
    matrix.columns = _get_sample_columns(dataset, "axisscale", row_count)
    if "class" in field_names:
        matrix.columns += [
            (header, ["" if cell == "0" else cell for cell in cells])  # class 0 means unknown
            for header, cells in _get_sample_columns(dataset, "class", row_count)
        ]
    for key in {"include", "includ"} & field_names:
        if dataset[key].size:
            matrix.excluded_rows = _find_excluded(dataset[key], _SAMPLE_MODE, row_count)
            matrix.excluded_columns = _find_excluded(dataset[key], _VARIABLE_MODE, column_count)
    return matrix


def _find_excluded(include: Any, mode: int, length: int) -> list[int]:
    """Return the indices that `include`, a cell array of one-based indices by mode, omits."""
    included = include.ravel(order="F")[mode].ravel().astype(np.int64) - 1
    return [int(index) for index in np.setdiff1d(np.arange(length), included)]


def _get_sample_columns(dataset: Any, key: str, row_count: int) -> Columns:
    field_sets = _get_field_sets(dataset[key], _SAMPLE_MODE, row_count)
    return [(header or key, format_cells(cells)) for header, cells in field_sets]


def _get_field_sets(cell: Any, mode: int, length: int) -> list[tuple[str, Any]]:
    """Return (name, content) of each set in `mode` that has `length` entries.

    `cell` is a data set field: a cell array indexed by (mode, content or name, set).
    """
    contents, names = np.atleast_3d(cell)[mode]
    return [
        ("".join(map(str, name.ravel())), content.ravel())
        for content, name in zip(contents, names, strict=True)
        if content.size == length
    ]

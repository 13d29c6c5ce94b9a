"""MATLAB files: the choice of the spectra, axis, ids and references among the variables."""

import re
from pathlib import Path

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.spectra import units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list
from wavepick.engine.spectra.readers.assembly import (
    deduplicate_headers,
    format_position,
    record_skipped_spectra,
    resolve_choice,
)
from wavepick.engine.spectra.readers.instruments.matlab_variables import (
    Columns,
    MatlabMatrix,
    format_cells,
    load_variables,
)
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    add_notes,
    build_spectra,
    find_id_column,
    has_regular_steps,
)
from wavepick.engine.spectra.readers.tabular.headers import (
    find_id_header,
    is_axis_header,
    is_mostly_monotonic,
)
from wavepick.engine.spectra.sample_ids import RowNumber
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.utils.formatting import format_count

_MAX_REFERENCE_COLUMNS = 30
_AXIS_NAME_PATTERN = re.compile(r"axis|freq|^(wl|wn|wv|ppm)", re.IGNORECASE)


def read_matlab(path: Path, options: ReadOptions) -> Spectra:
    """Return the variable named by `options.block`, or else the largest, with its references."""
    matrices, text_arrays = load_variables(path)
    selected, notes = _take_spectra_variable(path.name, matrices, options)
    vectors = {
        name: matrix.values.ravel() for name, matrix in matrices.items() if 1 in matrix.values.shape
    }
    if _has_spectra_in_columns(path.name, selected, vectors, options):
        selected.values = selected.values.T
    row_count, column_count = selected.values.shape
    positions = selected.positions
    if positions is None and (axis_name := _find_axis_name(vectors, row_count, column_count)):
        positions = matrices.pop(axis_name).values.ravel()
        selected.unit = units.detect_axis_unit(axis_name.replace("_", " "))
    if positions is None:
        positions = np.arange(1.0, column_count + 1)
        notes.append(f"{path.name} gives no wavelengths, so the columns are numbered from 1.")

    labels = selected.labels + [entry for entry in text_arrays if len(entry[1]) == row_count > 1]
    references, reference_notes = _find_reference_columns(matrices, row_count, column_count)
    columns = labels + selected.columns + references
    id_index = find_id_column(path.name, [header for header, _ in columns], options)
    if id_index is None:
        id_index = 0 if selected.labels else _find_id_labels(labels)
    file_ids = [""] * row_count if id_index is None else columns.pop(id_index)[1]
    ids = [text or RowNumber(row + 1) for row, text in enumerate(file_ids)]
    spectra = _build_included_spectra(path.name, selected, positions, ids, columns)
    return add_notes(spectra, *notes, *reference_notes)


def _take_spectra_variable(
    file_name: str, matrices: dict[str, MatlabMatrix], options: ReadOptions
) -> tuple[MatlabMatrix, list[str]]:
    """Remove the variable that holds the spectra from `matrices`, and return it with a note."""
    if not matrices:
        raise DataError(f"{file_name} holds no matrix of numbers.", hint="Save the spectra as one.")
    # Largest first; data sets that have an axis come before those that have none.
    names = sorted(
        matrices,
        key=lambda key: (
            matrices[key].positions is None,
            -matrices[key].values.size,
            _is_axis_name(key) and is_mostly_monotonic(matrices[key].values.ravel()),
        ),
    )
    name = names.pop(resolve_choice(file_name, "block", options, names) or 0)
    note = f"Took the MATLAB variable {name!r}."
    wide_names = [key for key in names if matrices[key].values.shape[1] > _MAX_REFERENCE_COLUMNS]
    if wide_names:
        note += f" The block option selects another: {format_quoted_list(wide_names)}."
    return matrices.pop(name), [note]


def _is_axis_name(name: str) -> bool:
    return is_axis_header(name.replace("_", " ")) or bool(_AXIS_NAME_PATTERN.search(name))


def _list_monotonic_names(vectors: dict[str, FloatArray], length: int) -> list[str]:
    return [
        name
        for name, vector in vectors.items()
        if len(vector) == length > 1 and is_mostly_monotonic(vector)
    ]


def _has_spectra_in_columns(
    file_name: str, selected: MatlabMatrix, vectors: dict[str, FloatArray], options: ReadOptions
) -> bool:
    """Return whether `selected` must be transposed. Raise DataError if that is ambiguous."""
    if selected.is_dataset and options.layout == "columns":
        raise SettingsError(
            f"the data set in {file_name} has a sample in each row.",
            "layout",
            value=options.layout,
            hint="Omit the option.",
        )
    if selected.is_dataset or options.layout != "auto":
        return options.layout == "columns"
    row_count, column_count = selected.values.shape
    row_names = _list_monotonic_names(vectors, row_count)
    column_names = _list_monotonic_names(vectors, column_count)
    if any(map(_is_axis_name, column_names)):
        return False
    if any(map(_is_axis_name, row_names)):
        return True
    # Sorted reference values are monotonic too, but their steps are irregular or they have peers.
    regular_names = [name for name in row_names if has_regular_steps(vectors[name])]
    if not regular_names or row_count <= column_count:
        return False
    lengths = [len(vector) for vector in vectors.values()]
    if lengths.count(row_count) > 1 and column_count not in lengths:
        return False
    if lengths.count(row_count) == 1 and column_count in lengths and not column_names:
        return True
    raise DataError(
        f"{file_name}: {regular_names[0]!r} may be the wavelengths or sorted reference values.",
        "layout",
        hint=t"Give {Parameter('layout', 'columns')} if it holds wavelengths, "
        t"or else {Parameter('layout', 'rows')}.",
    )


def _find_axis_name(
    vectors: dict[str, FloatArray], row_count: int, column_count: int
) -> str | None:
    names = _list_monotonic_names(vectors, column_count)
    candidates = [name for name in names if _is_axis_name(name)]
    candidates += [name for name in names if has_regular_steps(vectors[name])]
    if row_count != column_count:  # in a square matrix, the rest may be sorted reference values
        candidates += names
    return next(iter(candidates), None)


def _find_id_labels(labels: Columns) -> int | None:
    """Return the index of the text array that is named like ids, or else has no repeats."""
    index = find_id_header([header.removesuffix("s") for header, _ in labels])
    unique_indices = (
        label_index
        for label_index, (_, cells) in enumerate(labels)
        if len(set(cells)) == len(cells)
    )
    return next(unique_indices, None) if index is None else index


def _find_reference_columns(
    matrices: dict[str, MatlabMatrix], row_count: int, wavelength_count: int
) -> tuple[Columns, list[str]]:
    """Return the columns of the narrow `matrices` that have `row_count` rows, and notes."""
    columns = []
    notes = []
    for name, matrix in matrices.items():
        values = matrix.values.T if matrix.values.shape == (1, row_count) else matrix.values
        width = values.shape[1]
        if len(values) != row_count or width > _MAX_REFERENCE_COLUMNS or width == wavelength_count:
            continue
        if matrix.excluded_rows:
            values[matrix.excluded_rows] = np.nan
            excluded_count = format_count(len(matrix.excluded_rows), "row")
            notes.append(f"The data set {name!r} excludes {excluded_count}: read as missing.")
        default_headers = [f"{name}{index + 1}" for index in range(width)] if width > 1 else [name]
        headers = matrix.headers if len(matrix.headers) == width else default_headers
        columns += [
            (header, format_cells(values[:, index])) for index, header in enumerate(headers)
        ]
    return columns, notes


def _build_included_spectra(
    file_name: str, matrix: MatlabMatrix, positions: FloatArray, ids: list[str], columns: Columns
) -> Spectra:
    """Return `matrix` as spectra, without the rows and columns that its include field omits."""
    rows = np.delete(np.arange(len(ids)), matrix.excluded_rows).tolist()
    x = np.delete(positions, matrix.excluded_columns)
    if not rows or not len(x):
        raise DataError(
            f"The data set in {file_name} excludes all of its rows or columns.",
            hint="Correct its include field.",
        )
    values = np.delete(matrix.values, matrix.excluded_columns, axis=1)
    headers = deduplicate_headers([header for header, _ in columns])
    cells_by_header = dict(zip(headers, (cells for _, cells in columns), strict=True))
    traces = [
        Trace(
            x,
            values[row],
            matrix.unit,
            metadata={header: cells[row] for header, cells in cells_by_header.items()},
        )
        for row in rows
    ]
    spectra = build_spectra(file_name, [ids[row] for row in rows], traces)
    if matrix.excluded_columns:
        labels = map(format_position, positions[matrix.excluded_columns].tolist())
        excluded_count = format_count(len(matrix.excluded_columns), "wavelength")
        note = (
            f"Left out {excluded_count} that the data set in {file_name} excludes: "
            f"{format_quoted_list(labels)}."
        )
        spectra = add_notes(spectra, note)
    reason = f"{file_name}: excluded by the data set's include field."
    return record_skipped_spectra(spectra, [(ids[row], reason) for row in matrix.excluded_rows])

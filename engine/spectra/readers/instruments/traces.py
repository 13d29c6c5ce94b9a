"""The traces that instrument readers parse, and their conversion to `Spectra`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.spectra import limits, units
from wavepick.engine.spectra.axis import are_same_positions
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list
from wavepick.engine.spectra.readers.assembly import (
    build_sorted_axis,
    find_name_index,
    record_empty_wavelengths,
    record_skipped_spectra,
    resolve_choice,
    take_columns,
)
from wavepick.engine.spectra.readers.stitching import stitch_scan
from wavepick.engine.spectra.sample_ids import generate_ids
from wavepick.engine.utils.arrays import FloatArray

# More digits than any instrument is calibrated to; the rest is noise from computing the axis.
_AXIS_DIGITS = 10
_MAX_TRACE_NOTES = 3
# Of the 90th to the 10th percentile: under 4 for 1100-2500 nm in cm-1, 22 for random values.
_MAX_STEP_RATIO = 5


@dataclass(frozen=True)
class Trace:
    """One spectrum, with NaN for a missing value. `metadata` holds its other columns by header."""

    x: FloatArray
    y: FloatArray
    axis_unit: str = ""
    value_unit: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def build_corruption_error(location: str, reason: str) -> DataError:
    """Return the error for a damaged file."""
    return DataError(f"{location}: {reason}. The file is damaged.", hint="Export or copy it again.")


def build_truncation_error(name: str, size: int) -> DataError:
    """Return the error for a file of `size` bytes whose header declares more data."""
    return build_corruption_error(name, f"it is truncated at byte {size:,}")


def add_notes(spectra: Spectra, *notes: str) -> Spectra:
    """Return `spectra` with `notes` before its own."""
    return replace(spectra, notes=(*notes, *spectra.notes))


def convert_ratio(sample: FloatArray, reference: FloatArray, unit: str) -> FloatArray:
    """Return `sample` / `reference` expressed in `unit`, with NaN where that is undefined."""
    with np.errstate(all="ignore"):
        values = sample / reference
        if unit == "absorbance":
            values = -np.log10(values)
        elif unit.startswith("percent"):
            values = 100 * values
    return np.where(np.isfinite(values), values, np.nan)


def is_strictly_monotonic(vector: FloatArray) -> bool:
    return bool((vector[1:] > vector[:-1]).all() or (vector[1:] < vector[:-1]).all())


def has_regular_steps(vector: FloatArray) -> bool:
    """Return whether `vector` is spaced like an axis, as opposed to sorted random values."""
    if len(vector) < 3 or not is_strictly_monotonic(vector):
        return False
    with np.errstate(all="ignore"):
        short_step, long_step = np.quantile(np.abs(np.diff(vector)), [0.1, 0.9])
        return bool(long_step <= _MAX_STEP_RATIO * short_step)


def choose_block(
    name: str, format_name: str, block_names: Sequence[str], options: ReadOptions
) -> tuple[str, str]:
    """Return the block that `options.block` selects, by default the first, and a note on it."""
    selected = block_names[resolve_choice(name, "block", options, block_names) or 0]
    note = f"Took the {format_name} block {selected!r}."
    if other_names := [block_name for block_name in block_names if block_name != selected]:
        note += f" The block option selects another: {format_quoted_list(other_names)}."
    return selected, note


def find_id_column(name: str, headers: Sequence[str], options: ReadOptions) -> int | None:
    """Return the index of `options.id_column` in `headers`, or None for the default ids."""
    if options.id_column is None:
        return None
    index = find_name_index(headers, options.id_column)
    if index is None and options.id_column.lower() != "id":
        raise SettingsError(
            f"not found in {name}.",
            "id_column",
            value=options.id_column,
            hint=f"Choose from {format_quoted_list(['id', *headers])}.",
        )
    return index


def resolve_ids(
    name: str, default_ids: Sequence[str], traces: Sequence[Trace], options: ReadOptions
) -> Sequence[str]:
    """Return each trace's cell in `options.id_column`, or its default id if there is none."""
    if options.id_column is None:
        return default_ids
    columns = _collect_columns(traces)
    index = find_id_column(name, list(columns), options)
    if index is None:
        return default_ids
    cells = list(columns.values())[index]
    return [cell or default_id for cell, default_id in zip(cells, default_ids, strict=True)]


def choose_traces(name: str, stem: str, traces: Sequence[Trace], options: ReadOptions) -> Spectra:
    """Return the trace named by `options.block`, or else all with the first's axis and units.

    As in a directory of files, a wavelength that is missing in one trace is left out of all.
    """
    ids = resolve_ids(name, generate_ids(stem, len(traces)), traces, options)
    titles = [trace.metadata.get("title") or str(index + 1) for index, trace in enumerate(traces)]
    selected_index = resolve_choice(name, "block", options, titles)
    if selected_index is not None:
        return build_spectra(name, [ids[selected_index]], [traces[selected_index]])
    compatible_indices = [0]
    skipped = []
    for index, trace in enumerate(traces[1:], 1):
        if _are_compatible(trace, traces[0]):
            compatible_indices.append(index)
        else:
            reason = (
                f"{name}, block {index + 1}: its axis or unit differs from that of block 1. "
                f"Set block to {index + 1} to read it."
            )
            skipped.append((ids[index], reason))
    spectra = build_spectra(
        name,
        [ids[index] for index in compatible_indices],
        [traces[index] for index in compatible_indices],
        allow_gaps=True,
    )
    return record_skipped_spectra(spectra, skipped)


def _are_compatible(trace: Trace, other: Trace) -> bool:
    has_same_units = (trace.axis_unit, trace.value_unit) == (other.axis_unit, other.value_unit)
    return has_same_units and are_same_positions(other.x, trace.x)


def build_spectra(
    name: str, ids: Sequence[str], traces: Sequence[Trace], *, allow_gaps: bool = False
) -> Spectra:
    """Return `traces`, which must share an axis, as `Spectra` with ascending positions.

    A trace or a wavelength without any value is recorded and left out. Any other missing value
    is an error, unless `allow_gaps`: then its wavelength is left out.
    """
    first_trace = traces[0]
    limits.check_shape(name, len(traces), len(first_trace.x))
    values = np.array([trace.y for trace in traces], dtype=np.float64)
    if not values.size:
        raise build_corruption_error(name, "the spectrum has no points")
    is_missing = np.isnan(values)
    if is_missing.all():
        raise DataError(f"{name}: all the values are missing.", hint="Export it again.")
    is_empty_row = is_missing.all(axis=1)
    rows = np.flatnonzero(~is_empty_row).tolist()
    is_empty_column = is_missing[rows].all(axis=0)
    if allow_gaps and not (has_gap := is_missing[rows].any(axis=0)).all():
        is_empty_column = has_gap
    positions = np.array([float(f"{x:.{_AXIS_DIGITS}g}") for x in first_trace.x.tolist()])
    empty_positions = positions[is_empty_column]
    if is_missing.any():
        values = values[np.ix_(rows, ~is_empty_column)]
        positions = positions[~is_empty_column]
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise DataError(
            f"{name}, spectrum {ids[rows[row]]!r}: there is no value at {positions[column]:g}.",
            hint="Export the spectrum without that region.",
        )
    positions, values, stitching_notes = stitch_scan(positions, values)
    axis, order = build_sorted_axis(name, positions, first_trace.axis_unit)
    # The formats have one code for a fraction and a percentage.
    unit = units.detect_percent_unit(first_trace.value_unit, values)
    spectra = Spectra(
        name,
        tuple(ids[row] for row in rows),
        axis,
        take_columns(values, order),
        _collect_columns([traces[row] for row in rows]),
        unit,
        notes=(*_collect_notes(name, traces), *stitching_notes),
    )
    skipped = [
        (ids[row], f"{name}, spectrum {row + 1}: it has no values.")
        for row in np.flatnonzero(is_empty_row).tolist()
    ]
    return record_skipped_spectra(record_empty_wavelengths(spectra, empty_positions), skipped)


def _collect_columns(traces: Sequence[Trace]) -> dict[str, tuple[str, ...]]:
    """Return the metadata of `traces` by header, without the columns that are empty."""
    headers = dict.fromkeys(header for trace in traces for header in trace.metadata)
    columns = {
        header: tuple(" ".join(trace.metadata.get(header, "").split()) for trace in traces)
        for header in headers
    }
    return {header: cells for header, cells in columns.items() if any(cells)}


def _collect_notes(name: str, traces: Sequence[Trace]) -> tuple[str, ...]:
    notes = tuple(dict.fromkeys(note for trace in traces for note in trace.notes))
    if len(notes) <= _MAX_TRACE_NOTES + 1:
        return notes
    summary = f"{name} has {len(notes) - _MAX_TRACE_NOTES:,} more notes of this kind."
    return (*notes[:_MAX_TRACE_NOTES], summary)

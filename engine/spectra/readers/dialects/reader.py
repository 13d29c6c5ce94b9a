"""The read function for vendors' text exports."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import limits, units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import quote_text
from wavepick.engine.spectra.readers.assembly import (
    build_sorted_axis,
    record_empty_wavelengths,
    take_columns,
)
from wavepick.engine.spectra.readers.dialects.dialect import Dialect
from wavepick.engine.spectra.readers.dialects.layouts import EXTRACTORS, Scan, has_spectra_in_rows
from wavepick.engine.spectra.readers.dialects.tables import Table, iter_tables, read_lines
from wavepick.engine.spectra.readers.stitching import stitch_scan
from wavepick.engine.spectra.sample_ids import generate_ids
from wavepick.engine.utils.formatting import format_count


def read_export(
    path: Path, options: ReadOptions, _max_values: int | None, *, dialect: Dialect
) -> Iterator[Spectra]:
    """Yield the spectra of `path`, as one part for each run of scans with equal axes and units."""
    scans = []
    tables = iter_tables(read_lines(path, options), dialect, options)
    # The log under a table of pairs may have peak tables with the same headings.
    for index, table in enumerate(islice(tables, 1 if dialect.layout == "pairs" else None)):
        if index == 0:
            is_in_rows = has_spectra_in_rows(table, dialect)
            dialect.check_structure(
                path.name,
                options,
                layout="rows" if is_in_rows else "columns",
                header_line=table.line_numbers[0] if is_in_rows else table.heading_line,
            )
        notes = _check_point_count(table, dialect)
        title = table.get_field(dialect.title_field)
        scans += [
            replace(scan, title=scan.title or title, notes=(*scan.notes, *notes))
            for scan in EXTRACTORS[dialect.layout](table, dialect, options)
        ]
    if not scans:
        raise DataError(f"{path.name} has wavelengths but no values.", hint="Export it again.")
    ids = generate_ids(path.stem, len(scans))
    if len(scans) > 1 or (options.block is not None and dialect.layout == "pairs"):
        ids = tuple(scan.title or name for scan, name in zip(scans, ids, strict=True))
    runs = [
        list(run)
        for _, run in groupby(
            zip(ids, scans, strict=True),
            key=lambda entry: (entry[1].x.tobytes(), entry[1].axis_unit, entry[1].value_unit),
        )
    ]
    for run in runs:
        run_ids, run_scans = zip(*run, strict=True)
        name = path.name if len(runs) == 1 else f"{path.name}, scan {quote_text(run_ids[0])}"
        yield _build_spectra(name, run_ids, run_scans)


def _check_point_count(table: Table, dialect: Dialect) -> list[str]:
    """Return a note if `table` has fewer rows than declared, or raise if its last row is cut."""
    declared_count = int(table.get_field(dialect.point_count_field)[:12] or 0)
    if len(table.values) >= declared_count:
        return []
    reason = f"{table.name} has {len(table.values):,} of the {declared_count:,} points it declares."
    if not table.is_terminated:
        raise DataError(f"{reason} It is truncated.", hint="Export or copy it again.")
    return [reason]


def _build_spectra(name: str, ids: Sequence[str], scans: Sequence[Scan]) -> Spectra:
    first = scans[0]
    limits.check_shape(name, len(scans), len(first.x))
    notes = list(dict.fromkeys(note for scan in scans for note in scan.notes))
    has_position = ~np.isnan(first.x)
    if not has_position.all():
        notes.append(
            f"Left out {format_count(int((~has_position).sum()), 'row')} with no wavelength."
        )
    values = np.array([scan.y[has_position] for scan in scans])
    positions, values, stitching_notes = stitch_scan(first.x[has_position], values)
    is_empty = np.isnan(values).all(axis=0)
    if is_empty.all():
        raise DataError(
            f"{name} has no row with a wavelength and a value.", hint="Export it again."
        )
    for row, column in np.argwhere(np.isnan(values) & ~is_empty)[:1]:
        raise DataError(
            f"{name}, spectrum {quote_text(ids[row])}: there is no value at {positions[column]:g}.",
            hint="Export the file again.",
        )
    is_ascending = positions[1:] > positions[:-1]
    for step in np.flatnonzero(is_ascending != (positions[-1] > positions[0]))[:1]:
        raise DataError(
            f"{name}: the wavelength {positions[step + 1]:g} is out of order after "
            f"{positions[step]:g}.",
            hint="Correct it, or export the file again.",
        )
    points = np.flatnonzero(~is_empty)
    axis, order = build_sorted_axis(name, positions[points], first.axis_unit)
    values = take_columns(values, points[order])
    spectra = Spectra(
        name,
        tuple(ids),
        axis,
        values,
        {key: tuple(scan.columns.get(key, "") for scan in scans) for key in first.columns},
        units.detect_percent_unit(first.value_unit, values),
        notes=(*notes, *stitching_notes),
    )
    return record_empty_wavelengths(spectra, positions[is_empty])

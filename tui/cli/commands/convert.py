"""`wavepick convert`."""

from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from wavepick.engine.report.tables import Cell, Table, format_delimited
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.assembly import deduplicate_headers
from wavepick.engine.spectra.readers.tabular.metadata import get_metadata
from wavepick.tui.cli.data_input import list_input_files, read_data
from wavepick.tui.cli.flags import SectionedCommand, add_flags
from wavepick.tui.cli.output import OutputWriter, add_output_options


@click.command(cls=SectionedCommand)
@click.argument("sources", metavar="FILE...", nargs=-1, required=True)
@add_output_options(formats=("csv", "table", "json"))
@add_flags(ReadOptions, "read_options")
def command(sources: tuple[str, ...], read_options: dict[str, Any], output: OutputWriter) -> None:
    """Write any spectra as one clean CSV.

    FILE is a table, a workbook, a JCAMP-DX, SPC, OPUS or MATLAB file, or a folder of them; or a
    fit file, for the data in it. The columns are id, the other columns, the grouping and units
    where they are known, then the wavelengths in ascending order.

    \b
    For example:
      wavepick convert scans -o spectra.csv
      wavepick convert scans --references lab.xlsx --id-pattern "S{id}_*" -o calibration.csv
    """
    output.check_not_input(*list_input_files(sources, read_options))
    spectra = read_data(sources, read_options)
    rows = _iter_rows(spectra)
    if output.format == "csv":
        output.write_content(format_delimited(rows))
    else:
        output.write_table(Table(list(map(str, next(rows))), list(rows)))


def _iter_rows(spectra: Spectra) -> Iterator[list[Cell]]:
    """Yield the header, then a row for each spectrum. Empty channels keep their columns."""
    labels = list(spectra.axis.labels)
    if spectra.empty_wavelengths:
        labels = sorted([*labels, *spectra.empty_wavelengths], key=float)
    column_indices = np.flatnonzero(~np.isin(labels, spectra.empty_wavelengths))
    metadata = get_metadata(spectra)
    column_headings = deduplicate_headers([*metadata, *spectra.columns])[len(metadata) :]
    yield ["id", *column_headings, *metadata, *labels]
    padded_values = np.full(len(labels), np.nan)
    for sample_id, values, *cells in zip(
        spectra.ids, spectra.values, *spectra.columns.values(), strict=True
    ):
        padded_values[column_indices] = values
        yield [sample_id, *cells, *metadata.values(), *padded_values.tolist()]

"""Table columns that store the units and the sample grouping of the spectra.

They are ordinary columns, so they survive a spreadsheet, a row filter and concatenation.
"""

from dataclasses import replace

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.quoting import format_quoted_list

AXIS_UNIT_COLUMN = "axis_unit"
SPECTRUM_UNIT_COLUMN = "spectrum_unit"
GROUPED_BY_COLUMN = "grouped_by"


def get_metadata(spectra: Spectra) -> dict[str, str]:
    """Return the value of each metadata column that `spectra` needs, by header."""
    metadata = {
        GROUPED_BY_COLUMN: spectra.group_column,
        AXIS_UNIT_COLUMN: spectra.axis.unit,
        SPECTRUM_UNIT_COLUMN: spectra.value_unit,
    }
    return {header: value for header, value in metadata.items() if value}


def extract_metadata(spectra: Spectra) -> Spectra:
    """Move the metadata columns of a table into the fields that they store."""
    columns = dict(spectra.columns)

    def pop_value(header: str) -> str:
        values = [cell for cell in dict.fromkeys(columns.pop(header, ())) if cell]
        if len(values) > 1:
            raise DataError(
                f"{spectra.name}, column {header!r}: the rows have different values, "
                f"{format_quoted_list(values)}.",
                hint="Put the spectra of each value in a separate file.",
            )
        return values[0] if values else ""

    axis_unit = units.normalize_axis_unit(pop_value(AXIS_UNIT_COLUMN)) or spectra.axis.unit
    value_unit = units.normalize_value_unit(pop_value(SPECTRUM_UNIT_COLUMN)) or spectra.value_unit
    group_column = pop_value(GROUPED_BY_COLUMN) or None
    if group_column and group_column not in columns:
        raise DataError(
            f"{spectra.name}: the column {GROUPED_BY_COLUMN!r} names the column "
            f"{group_column!r}, which is missing.",
            hint=f"Restore it, or remove {GROUPED_BY_COLUMN!r}.",
        )
    return replace(
        spectra,
        axis=replace(spectra.axis, unit=axis_unit),
        columns=columns,
        value_unit=value_unit,
        group_column=group_column,
    )

"""Export to an Excel workbook: the model as formulas, in an empty row or beside the spectra."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xlsxwriter

from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.codegen.formulas import (
    DATA_SHEET,
    MODEL_SHEET,
    ROW_PLACEHOLDER,
    ColumnBlock,
    FormulaCompiler,
)
from wavepick.engine.codegen.lowering import lower_to_program
from wavepick.engine.models.role_keys import ROLE_KEYS

type _Column = tuple[str, Sequence[str | float]]
"""A header and the cells below it."""

_USAGE_NOTES = {
    "To predict": "Paste a spectrum under the wavelengths. For more, copy rows on each Data sheet.",
    "#N/A": "A value is missing, or the preprocessing refuses the spectrum.",
}


class _FullPrecisionFloat(float):
    """XlsxWriter formats a number to 16 digits, and a double needs 17."""

    def __format__(self, spec: str) -> str:
        return repr(self)


def generate_workbook(context: ExportContext) -> bytes:
    """Return the model of `context` as an xlsx file."""
    if context.include_data:
        leading_columns = _build_leading_columns(context)
        x = context.fit.data.values[:, context.input_columns]
    else:
        leading_columns = [("id", [""])]
        x = np.full((1, len(context.input_columns)), np.nan)
    compiler = FormulaCompiler(
        lower_to_program(context), context.axis.labels, x, len(leading_columns)
    )
    sheets: dict[str, list[ColumnBlock]] = {}
    for block in compiler.blocks.values():
        sheets.setdefault(block.sheet, []).append(block)

    buffer = io.BytesIO()
    # XlsxWriter's other modes write temporary files, and leave them behind on a full disk.
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        header_format = workbook.add_format({"bold": True})
        for name, blocks in sheets.items():
            _write_data_sheet(
                workbook.add_worksheet(name),
                leading_columns if name == DATA_SHEET else [],
                blocks,
                header_format,
            )
        model_sheet = workbook.add_worksheet(MODEL_SHEET)
        model_sheet.set_column(0, 0, 28)
        for row, name, values, labels in compiler.constants.values():
            _write_cells(model_sheet, row - 1, 1, labels, header_format)
            _write_cells(model_sheet, row, 0, [name, *values.tolist()])
        about_sheet = workbook.add_worksheet("About")
        about_sheet.set_column(0, 0, 20)
        for row, entry in enumerate({**context.get_metadata(), **_USAGE_NOTES}.items()):
            _write_cells(about_sheet, row, 0, entry)
    return buffer.getvalue()


def _build_leading_columns(context: ExportContext) -> list[_Column]:
    """Return the id, role and reference columns of the Data sheet."""
    fit = context.fit
    model = context.model
    data = fit.data
    roles = [ROLE_KEYS[role].replace("_", " ") for role in fit.roles]
    columns: list[_Column] = [("id", data.ids), ("role", roles)]
    for name in fit.settings.y if model.classes else model.targets:
        cells: list[str | float] = list(data.get_column(name))
        if not model.classes:
            for row, number in enumerate(data.reference(name).tolist()):
                if not math.isnan(number):
                    cells[row] = number
        columns.append((name, cells))
    return columns


def _write_data_sheet(
    sheet: Any,
    leading_columns: list[_Column],
    blocks: list[ColumnBlock],
    header_format: Any,
) -> None:
    if leading_columns:
        sheet.set_column(0, len(leading_columns), 14)
    sheet.freeze_panes(1, 1 if leading_columns else 0)
    _write_cells(sheet, 0, 0, [name for name, _ in leading_columns], header_format)
    for block in blocks:
        _write_cells(sheet, 0, block.column, block.headers, header_format)
    for index in range(len(blocks[0].values)):
        row = index + 1
        row_number = str(row + 1)
        _write_cells(sheet, row, 0, [cells[index] for _, cells in leading_columns])
        for block in blocks:
            values = block.values[index].tolist()
            if not block.formulas:
                _write_cells(sheet, row, block.column, values)
            for offset, formula in enumerate(block.formulas):
                value = values[offset]
                cached_value = value if isinstance(value, str) or math.isfinite(value) else "#N/A"
                sheet.write_formula(
                    row,
                    block.column + offset,
                    formula.replace(ROW_PLACEHOLDER, row_number),
                    None,
                    cached_value,
                )


def _write_cells(
    sheet: Any, row: int, start: int, cells: Sequence[str | float], cell_format: Any = None
) -> None:
    """Write `cells` from the column `start`. Text is never parsed; NaN and "" stay empty."""
    for column, cell in enumerate(cells, start):
        if not isinstance(cell, str):
            if not math.isnan(cell):
                sheet.write_number(row, column, _FullPrecisionFloat(cell), cell_format)
        elif cell:
            sheet.write_string(row, column, cell, cell_format)

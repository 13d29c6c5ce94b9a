"""The workbook is recalculated, and the VBA run, in LibreOffice."""

import io
import re
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from python_calamine import CalamineWorkbook

from support.export_cases import (
    OFFICE_CASES,
    REJECTED_VALUES,
    SPECIAL_STRINGS,
    assert_predictions_match,
    build_fit,
    compute_expected_predictions,
    get_export_fit,
    get_export_inputs,
)
from support.office_macros import run_macros
from wavepick.engine.codegen import export
from wavepick.engine.errors import SettingsError

WORKBOOK_CASES = [case for case in OFFICE_CASES if case[0] != "raman"]
TEMPLATE_CASES = ("linear", "long_chain", "network", "classes", "small_stack", "small_gp")

DRIVER = """
Sub Main
On Error Resume Next
{calls}
End Sub

Function FormatResult(result) As String
    Dim item, j As Long
    If IsArray(result) Then
        For j = 1 To UBound(result)
            FormatResult = FormatResult & FormatResult(result(j)) & " "
        Next j
    ElseIf VarType(result) = 8 Then
        For j = 1 To Len(result)
            FormatResult = FormatResult & Right("000" & Hex(Asc(Mid(result, j, 1))), 4)
        Next j
    Else
        FormatResult = Str(result)
    End If
End Function

Function RunPredict(number, x) As String
    On Error GoTo Rejected
    Select Case number
{cases}
    End Select
    Exit Function
Rejected:
    RunPredict = "rejected"
End Function

Sub RunCase(number, stem)
    Dim text As String, j As Long
    Open stem & ".in" For Input As #1
    Open stem & ".out" For Output As #2
    Open stem & ".literals" For Input As #3
    Do While Not EOF(1)
        Line Input #1, text
        ReDim x(1 To Val(text)) As Double
        For j = 1 To UBound(x)
            Line Input #1, text
            x(j) = Val(text)
        Next j
        text = RunPredict(number, x)
        Print #2, text
    Loop
    Close #1 : Close #2 : Close #3
End Sub

' Reverses the order of the spectra. Then clears one cell, and enters one invalid spectrum.
Sub Recalculate(stem, first, width, rowCount, targets, rejectedValue)
    Dim hidden(0) As New com.sun.star.beans.PropertyValue, book, sheet, cells, rows, j As Long
    hidden(0).Name = "Hidden" : hidden(0).Value = True
    book = StarDesktop.loadComponentFromURL(stem & ".xlsx", "_blank", 0, hidden())
    sheet = book.Sheets.getByName("Data")
    cells = sheet.getCellRangeByPosition(first, 1, first + width - 1, rowCount)
    rows = cells.getDataArray()
    ReDim reversedRows(rowCount - 1)
    For j = 1 To rowCount : reversedRows(j - 1) = rows(rowCount - j) : Next j
    cells.setDataArray(reversedRows)
    book.calculateAll()
    Open stem & ".cells" For Output As #1
    For j = 1 To rowCount : Print #1, ReadResults(sheet, j, first, targets) : Next j
    sheet.getCellByPosition(first, 1).setFormula("")
    Print #1, ReadResults(sheet, 1, first, targets)
    If rejectedValue <> 0 Then
        For j = 0 To width - 1
            sheet.getCellByPosition(first + j, 2).Value = rejectedValue
        Next j
        Print #1, ReadResults(sheet, 2, first, targets)
    End If
    Close #1
    book.close(True)
End Sub

' Enters the first spectrum in the empty row of a workbook without calibration data.
Sub FillTemplate(stem, first, targets)
    Dim hidden(0) As New com.sun.star.beans.PropertyValue, book, sheet, text As String, j As Long
    hidden(0).Name = "Hidden" : hidden(0).Value = True
    book = StarDesktop.loadComponentFromURL(stem & ".empty.xlsx", "_blank", 0, hidden())
    sheet = book.Sheets.getByName("Data")
    Open stem & ".in" For Input As #1
    Open stem & ".template" For Output As #2
    book.calculateAll()
    Print #2, ReadResults(sheet, 1, first, targets)
    Line Input #1, text
    Dim columnCount As Long : columnCount = Val(text)
    For j = 0 To columnCount - 1
        Line Input #1, text
        sheet.getCellByPosition(first + j, 1).Value = Val(text)
    Next j
    Print #2, ReadResults(sheet, 1, first, targets)
    Close #1 : Close #2
    book.close(True)
End Sub

Function ReadResults(sheet, row, first, targets) As String
    Dim cell, j As Long
    For j = first - targets To first - 1
        cell = sheet.getCellByPosition(j, row)
        If cell.getError() <> 0 Then ReadResults = "rejected" : Exit Function
        ReadResults = ReadResults & FormatResult(cell.getDataArray()(0)(0)) & " "
    Next j
End Function
"""


NEXT_LITERAL = """
Function NextLiteral() As String
    Dim text As String
    Line Input #3, text
    NextLiteral = text
End Function
"""


def get_office_fit(name):
    """Return the fit of a case. That of wide spectra has two rows, as each has 11,000 formulas."""
    fit = get_export_fit(name)
    if name == "wide_spectra":
        return replace(fit, data=fit.data.take([0, 1]), roles=fit.roles[:2])
    return fit


def externalize_literals(source):
    """Return `source` and the literals moved to a file: LibreOffice 7.4 holds only 64 KB."""
    if len(source) < 60_000:
        return source, []
    pattern = r'(Store \w+, \d+, )"(.*)"'
    literals = [literal for _, literal in re.findall(pattern, source)]
    return re.sub(pattern, r"\1NextLiteral()", source) + NEXT_LITERAL, literals


@pytest.fixture(scope="module")
def read_office_output(tmp_path_factory):
    """Return a reader of a case's output lines: one per spectrum, then one per invalid input."""
    directory = tmp_path_factory.mktemp("office")
    modules = {}
    calls = []
    cases = []
    for index, (name, input_mode) in enumerate(OFFICE_CASES):
        fit = get_office_fit(name)
        stem = directory / f"{name}-{input_mode}"
        source, literals = externalize_literals(
            export(fit, 1, "vba", input_mode, include_data=True).decode()
        )
        modules[f"Case{index}"] = f"Option VBASupport 1\n{source}"
        stem.with_suffix(".literals").write_text("\n".join([*literals, ""]), "ascii")
        rows = get_export_inputs(fit, input_mode).tolist()
        width = len(rows[0])
        rejected_value = REJECTED_VALUES.get(name, 0)
        rows.append([0.5] * (width + 1))
        if rejected_value:
            rows.append([rejected_value] * width)
        lines = [f"{value!r}\n" for row in rows for value in (len(row), *row)]
        stem.with_suffix(".in").write_text("".join(lines), "ascii")
        cases.append(f"Case {index} : RunPredict = FormatResult(Case{index}.predict(x))")
        calls.append(f'RunCase({index}, "{stem.as_uri()}")')
        if (name, input_mode) not in WORKBOOK_CASES:
            continue
        stem.with_suffix(".xlsx").write_bytes(export(fit, 1, "xlsx", input_mode, include_data=True))
        target_count = 1 if fit.model().classes else len(fit.model().targets)
        calls.append(
            f'Recalculate("{stem.as_uri()}", {2 + 2 * target_count}, {width}, {len(fit.data)}, '
            f"{target_count}, {rejected_value})"
        )
        if name in TEMPLATE_CASES:
            stem.with_suffix(".empty.xlsx").write_bytes(export(fit, 1, "xlsx", input_mode))
            calls.append(f'FillTemplate("{stem.as_uri()}", {1 + target_count}, {target_count})')
    modules["Driver"] = DRIVER.format(calls="\n".join(calls), cases="\n".join(cases))
    run_macros(directory, modules)
    return lambda name, input_mode, suffix: (
        (directory / f"{name}-{input_mode}{suffix}").read_text("ascii").strip().splitlines()
    )


def assert_lines_match_predictions(lines, name):
    fit = get_office_fit(name)
    if fit.model().classes:
        assert_predictions_match([bytes.fromhex(line).decode("utf-16-be") for line in lines], fit)
    else:
        assert_predictions_match([line.split() for line in lines], fit)


@pytest.mark.parametrize(("name", "input_mode"), OFFICE_CASES)
def test_vba_matches_predict(read_office_output, name, input_mode):
    lines = read_office_output(name, input_mode, ".out")
    row_count = len(get_office_fit(name).data)
    assert_lines_match_predictions(lines[:row_count], name)
    assert lines[row_count:] == ["rejected"] * (2 if name in REJECTED_VALUES else 1)


@pytest.mark.parametrize(("name", "input_mode"), WORKBOOK_CASES)
def test_workbook_recalculates_from_its_input_cells(read_office_output, name, input_mode):
    lines = read_office_output(name, input_mode, ".cells")
    row_count = len(get_office_fit(name).data)
    assert_lines_match_predictions(lines[:row_count][::-1], name)
    assert lines[row_count:] == ["rejected"] * (2 if name in REJECTED_VALUES else 1)


@pytest.mark.parametrize("name", TEMPLATE_CASES)
def test_workbook_without_data_predicts_an_entered_spectrum(read_office_output, name):
    empty_result, filled_result = read_office_output(name, "spectrum", ".template")
    assert empty_result == "rejected"
    other_results = read_office_output(name, "spectrum", ".cells")[10::-1]
    assert_lines_match_predictions([filled_result, *other_results], name)


def read_exported_sheets(fit, input_mode="model"):
    workbook = CalamineWorkbook.from_filelike(
        io.BytesIO(export(fit, 1, "xlsx", input_mode, include_data=True))
    )
    return {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in workbook.sheet_names
    }


def get_predicted_cells(table):
    columns = [column for column, header in enumerate(table[0]) if header.startswith("predicted")]
    return [[row[column] for column in columns] for row in table[1:]]


@pytest.mark.parametrize(
    "name",
    ["linear", "long_chain", "kernel", "network", "classes", "emsc", "area", "band", "real_GP"],
)
def test_workbook_has_cached_results(name):
    cells = get_predicted_cells(read_exported_sheets(get_export_fit(name), "spectrum")["Data"])
    assert_predictions_match(
        [row[0] for row in cells] if name == "classes" else cells, get_export_fit(name)
    )


def test_workbook_stores_full_precision():
    fit = get_export_fit("linear")
    workbook = read_exported_sheets(fit)
    assert [row[4:] for row in workbook["Data"][1:]] == get_export_inputs(fit, "model").tolist()
    assert ["coefficients", *fit.model().predictor.coefficients.flat] in workbook["Model"]


def test_users_text_stays_text_in_the_workbook():
    fit = get_export_fit("special_strings")
    data = read_exported_sheets(fit)["Data"]
    assert tuple(row[0] for row in data[1:]) == fit.data.ids
    assert tuple(data[0][-5:]) == SPECIAL_STRINGS
    with zipfile.ZipFile(io.BytesIO(export(fit, 1, "xlsx", include_data=True))) as package:
        assert b"<f>1+1</f>" not in package.read("xl/worksheets/sheet1.xml")


def test_rejected_row_does_not_affect_other_rows():
    fit = build_fit("snv")
    expected = compute_expected_predictions(fit)
    fit.data.values[0] = 0.25
    first_row, *other_rows = get_predicted_cells(read_exported_sheets(fit)["Data"])
    assert not isinstance(first_row[0], float)
    np.testing.assert_allclose(other_rows, expected[1:], atol=1e-9)


def test_workbook_size_error_names_the_step():
    fit = build_fit("resample:0.01+snv")
    with pytest.raises(SettingsError, match=r"cannot hold the step resample:0\.01.*16,384 columns"):
        export(fit, 1, "xlsx")


@pytest.mark.parametrize("name", ["als", "despike"])
def test_workbook_rejects_a_step_with_loops(name):
    with pytest.raises(SettingsError, match=rf"cannot hold the step {name}:.* vba, .* python, cpp"):
        export(get_export_fit(name), 1, "xlsx")

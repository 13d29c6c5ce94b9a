import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from support.spectra_files import (
    FAT,
    IDS,
    VALUES,
    WAVELENGTHS,
    format_rows,
    make_valid_rows,
    save_workbook,
    write_file,
)
from wavepick.engine.errors import DataError, FileError, SettingsError
from wavepick.engine.spectra import limits
from wavepick.engine.spectra.readers.tabular.table_rows import read_rows
from wavepick.engine.spectra.reading import read

ROWS = make_valid_rows()
CLEAN_TEXT = format_rows(ROWS)
DECIMAL_COMMA_ROWS = [[cell.replace(".", ",") for cell in row] for row in ROWS]
TRANSPOSED_ROWS = [list(column) for column in zip(*ROWS, strict=True)]


def format_with_headers(form):
    return format_rows([["id", "fat", *map(form.format, WAVELENGTHS)], *ROWS[1:]])


def format_with_cell(row, column, text):
    rows = make_valid_rows()
    rows[row][column] = text
    return format_rows(rows)


TABLE_VARIANTS = {
    "clean": CLEAN_TEXT,
    "semicolons": format_rows(ROWS, ";"),
    "tabs": format_rows(ROWS, "\t"),
    "bars": format_rows(ROWS, "|"),
    "spaces": format_rows(ROWS, "   "),
    "padded": format_rows(ROWS, "  ; "),
    "decimal commas": format_rows(DECIMAL_COMMA_ROWS, ";"),
    "decimal commas and tabs": format_rows(DECIMAL_COMMA_ROWS, "\t"),
    "decimal commas and spaces": format_rows(DECIMAL_COMMA_ROWS, " "),
    "quoted decimal commas": format_rows(
        [[f'"{cell}"' for cell in row] for row in DECIMAL_COMMA_ROWS]
    ),
    "quoted ids": format_rows([[f'"{row[0]}"', *row[1:]] for row in ROWS]),
    "windows line ends": CLEAN_TEXT.replace("\n", "\r\n"),
    "old mac line ends": CLEAN_TEXT.replace("\n", "\r"),
    "code page": CLEAN_TEXT.encode("cp1252"),
    "byte order mark": CLEAN_TEXT.encode("utf-8-sig"),
    "utf-16": format_rows(ROWS, "\t").encode("utf-16"),
    "titles": "Meat, run 4\nOperator:,Ann\nStart (nm):,1100\n\n" + CLEAN_TEXT,
    "separator hint": "sep=;\n" + format_rows(DECIMAL_COMMA_ROWS, ";"),
    "blank rows": CLEAN_TEXT.replace("\n", "\n\n,,,\n"),
    "empty columns around": format_rows([["", *row, "", ""] for row in ROWS]),
    "units row": format_rows([ROWS[0], ["", "%", *["AU"] * 8], *ROWS[1:]]),
    "group names": format_rows([["", "Lab", *["Absorbance"] * 8], *ROWS]),
    "header again": format_rows([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "total": CLEAN_TEXT + format_rows([["Total", "", *map(str, VALUES.sum(axis=0).round(3))]]),
    "footnote": CLEAN_TEXT + "Measured in May\n",
    "with nm": format_with_headers("{} nm"),
    "with a point": format_with_headers("{}.0"),
    "with X": format_with_headers("X{}"),
    "with a name": format_with_headers("wl_{}"),
    "descending": format_rows([row[:2] + row[:1:-1] for row in ROWS]),
    "references last": format_rows([[row[0], *row[2:], row[1]] for row in ROWS]),
    "reference amid the spectrum": format_rows(
        [[row[0], *row[2:5], row[1], *row[5:]] for row in ROWS]
    ),
    "no heading over the ids": format_rows([ROWS[0][1:], *ROWS[1:]], " "),
    "signs and exponents": format_with_cell(1, 4, f"{VALUES[0, 2]:+.5E}"),
    "typographic minus": CLEAN_TEXT.replace("-", "\u2212"),
    "separate accents": CLEAN_TEXT.replace("é", "e\u0301"),
    "in columns with remarks": format_rows(
        [[*TRANSPOSED_ROWS[0], "note"], *([*row, "ok"] for row in TRANSPOSED_ROWS[1:])]
    ),
    "in columns with units": format_rows(
        [TRANSPOSED_ROWS[0], ["nm", *["AU"] * 5], *TRANSPOSED_ROWS[1:]]
    ),
    "in columns": format_rows(TRANSPOSED_ROWS),
    "in columns under titles": "Meat\n\n" + format_rows(TRANSPOSED_ROWS, ";").replace(".", ","),
    "in columns, references last": format_rows(
        [TRANSPOSED_ROWS[0], *TRANSPOSED_ROWS[:1:-1], TRANSPOSED_ROWS[1]]
    ),
}


def assert_equals_clean_table(spectra):
    assert spectra.ids == tuple(IDS)
    assert spectra.axis.labels == tuple(map(str, WAVELENGTHS))
    assert list(spectra.columns) == ["fat"]
    assert_array_equal(spectra.reference("fat"), FAT)
    assert_array_equal(spectra.values, VALUES)


@pytest.mark.parametrize("form", TABLE_VARIANTS)
def test_table_variant_equals_clean_table(tmp_path, form):
    assert_equals_clean_table(read(write_file(tmp_path, TABLE_VARIANTS[form])))


@pytest.mark.parametrize("rows", [ROWS, TRANSPOSED_ROWS, [["Meat"], [], *ROWS]])
def test_workbook_sheet_with_spectra_is_selected(tmp_path, rows):
    sheets = {"Notes": [["Read me"], ["Run", "4"]], "Scans": rows, "Lab": [row[:2] for row in ROWS]}
    assert_equals_clean_table(read(save_workbook(tmp_path / "a.xlsx", sheets, (2, 1))))


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_xls_workbook_equals_clean_table(tmp_path):
    workbook_path = save_workbook(
        tmp_path / "a.xlsx", {"Notes": [["Read me"]], "Scans": ROWS}, (2, 1)
    )
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xls",
        "--outdir",
        tmp_path,
        workbook_path,
    ]
    subprocess.run(command, check=True, capture_output=True)
    assert (tmp_path / "a.xls").read_bytes().startswith(b"\xd0\xcf\x11\xe0")
    assert_equals_clean_table(read(tmp_path / "a.xls"))


def test_axis_column_is_detected_by_header(tmp_path):
    for text in (
        "Pixel,Wavelength (nm),Counts\n1,900,5\n2,902,6\n3,904,8\n",
        "Pixel,Wavelength (nm),7\n1,900,5\n2,902,6\n3,904,8\n",
        "Counts,Wavelength (nm)\n5,900\n6,902\n8,904\n",
    ):
        spectra = read(write_file(tmp_path, text))
        assert spectra.axis.describe() == "3 wavelengths, 900 to 904 nm"
        assert spectra.values.tolist() == [[5, 6, 8]]


def test_lab_sheet_is_not_parsed_as_column_layout(tmp_path):
    with pytest.raises(DataError, match="no wavelengths"):
        read(write_file(tmp_path, "Lot,fat,ash\n101,4,1\n102,9,2\n103,5,7\n104,6,3\n"))


@pytest.mark.parametrize("first_id", [1, 100])
@pytest.mark.parametrize("first_header", ["", "id"])
@pytest.mark.parametrize("step", [1, 2, -4])
def test_numeric_ids_are_distinguished_from_wavelengths(tmp_path, first_id, first_header, step):
    values = read("sample:tecator").values[:12, :30]
    rows = [[first_header, *(900 + step * column for column in range(30))]]
    rows += [[first_id + index, *row] for index, row in enumerate(values.tolist())]
    for table in (rows, zip(*rows, strict=True)):
        spectra = read(write_file(tmp_path, format_rows(map(str, row) for row in table)))
        assert_array_equal(spectra.values, values[:, :: np.sign(step)])


@pytest.mark.parametrize(
    "text",
    [
        "# wl a b\n900 1.5 4\n902 2 5\n904 3 7\n",
        "Operator,Ann\nnm,a,b\n900,1.5,4\n902,2,5\n904,3,7\n",
        "a,,b,\nnm,Abs,nm,Abs\n900,1.5,900,4\n902,2,902,5\n904,3,904,7\n\nScan time: 3 s\n",
    ],
)
def test_spectra_in_columns_keep_their_names(tmp_path, text):
    spectra = read(write_file(tmp_path, text))
    assert spectra.ids == ("a", "b")
    assert spectra.values.tolist() == [[1.5, 2, 3], [4, 5, 7]]


def test_two_sheets_of_spectra_require_sheet_option(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", {"May": ROWS[:3], "June": ROWS})
    with pytest.raises(DataError, match=r"'May', 'June'.*`sheet`"):
        read(path)
    assert_equals_clean_table(read(path, sheet="june"))
    assert len(read(path, sheet=1)) == 2


def test_values_are_correctly_rounded(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 50)) * 10.0 ** rng.integers(-30, 30, (40, 50))
    cells = [[f"{x:.{rng.integers(1, 25)}g}" for x in row] for row in values]
    path = write_file(tmp_path, format_rows([[str(900 + column) for column in range(50)], *cells]))
    assert_array_equal(read(path).values, [[float(cell) for cell in row] for row in cells])
    assert_array_equal(read(path).values, pd.read_csv(path, dtype=str).map(float))


def test_ids_stay_text_and_censored_references_are_missing(tmp_path):
    text = 'id;fat;900;902;904\n007;<0,05;1;2;3\n=1+1;n.d.;2;3;1\n"1,5;x";2,5;3;1;2\n'
    spectra = read(write_file(tmp_path, text))
    assert spectra.ids == ("007", "=1+1", "1,5;x")
    assert_array_equal(spectra.reference("fat"), [np.nan, np.nan, 2.5])


def test_year_header_is_excluded_from_axis_unless_first_column_names_it(tmp_path):
    path = write_file(tmp_path, format_with_cell(0, 1, "2021"))
    spectra = read(path)
    assert (list(spectra.columns), len(spectra.axis)) == (["2021"], 8)
    assert "'2021'" in spectra.notes[0]
    assert read(path, first_column="2021").axis.labels[-1] == "2021"
    assert read(path, first_column="1104 nm", last_column=1108).axis.labels[0] == "1104"


def test_descriptors_are_chosen_by_first_and_last_column(tmp_path):
    path = write_file(
        tmp_path, "no,y,pH,brix,mass\n1,5,7.1,3,9\n2,6,6.5,4,2\n3,2,6.9,8,4\n4,3,7,1,5\n"
    )
    with pytest.raises(DataError, match="`first_column`"):
        read(path)
    spectra = read(path, first_column="ph", last_column="brix")
    assert (spectra.axis.labels, spectra.axis.positions) == (("pH", "brix"), None)
    assert list(spectra.columns) == ["y", "mass"]
    assert spectra.values[1].tolist() == [6.5, 4]


def test_headerless_table_requires_header_line(tmp_path):
    path = write_file(tmp_path, format_rows([[row[0], *row[2:]] for row in ROWS[1:]]))
    with pytest.raises(DataError, match="`header_line`"):
        read(path)
    spectra = read(path, header_line=0)
    assert spectra.ids == tuple(IDS)
    assert_array_equal(spectra.values, VALUES)


def test_ambiguous_orientation_requires_layout(tmp_path):
    path = write_file(tmp_path, ",10,20,30\n400,1,5,2\n500,7,1,6\n600,2,8,1\n")
    with pytest.raises(DataError, match="layout='rows'"):
        read(path)
    assert read(path, layout="rows").ids == ("400", "500", "600")
    assert read(path, layout="columns").ids == ("10", "20", "30")


@pytest.mark.parametrize(("separator", "decimal"), [(",", "point"), (".", "comma")])
def test_ambiguous_separator_requires_decimal_option(tmp_path, separator, decimal):
    path = write_file(
        tmp_path, "id\t900\t902\na\t1_234\t987\nb\t2_500\t1_001\n".replace("_", separator)
    )
    with pytest.raises(DataError, match="decimal='point'"):
        read(path)
    assert read(path, decimal=decimal).values.tolist() == [[1234, 987], [2500, 1001]]


def test_unambiguous_thousands_separators_are_parsed(tmp_path):
    spectra = read(
        write_file(tmp_path, "id;mass;998;1.000\na;1.300;1.234,5;2.000\nb;2 100,5;7,5;1\n")
    )
    assert spectra.axis.labels == ("998", "1000")
    assert spectra.values.tolist() == [[1234.5, 2000], [7.5, 1]]
    assert spectra.columns["mass"] == ("1300", "2100.5")


def test_empty_channel_is_recorded_and_dropped(tmp_path):
    rows = [ROWS[0], *([*row[:4], "NaN", *row[5:]] for row in ROWS[1:])]
    for table in (rows, zip(*rows, strict=True)):
        spectra = read(write_file(tmp_path, format_rows(table)))
        assert spectra.empty_wavelengths == ("1104",)
        assert list(spectra.columns) == ["fat"]
        assert_array_equal(spectra.values, np.delete(VALUES, 2, axis=1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (format_with_cell(3, 5, cell), "line 4, column '1106': .* is not a number")
            for cell in ["n.d.", "NaN", "true", "null", "1.2.3", "1_0", "[1]", "Infinity"]
        ),
        (format_with_cell(3, 5, "1e999"), "line 4: a number is too large"),
        (format_with_cell(3, 5, ""), "line 4, column '1106': the cell is empty"),
        (format_with_cell(3, 5, "1,5"), "line 4: 11 cells where the table has 10"),
        (CLEAN_TEXT[:-20], "line 6: 8 cells where the table has 10"),
        (format_with_cell(3, 0, '"c'), "line 4: a quotation mark"),
        (format_with_cell(0, 5, "1104.0"), "1104 is given twice"),
        (
            format_rows(TRANSPOSED_ROWS).replace("1106,", "oops,"),
            "line 6: 'oops' is not a wavelength",
        ),
        (format_rows(TRANSPOSED_ROWS).replace(ROWS[2][5], ""), "line 6, .*the cell is empty"),
        (format_rows(ROWS[:1]), "no spectra"),
        ("\n \n", "is empty"),
        (b"\x89PNG\0\0\0", "not a table of text"),
        (b"PK\x03\x04 cut", "cannot be read as a workbook"),
    ],
)
def test_error_gives_location_and_cause(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(write_file(tmp_path, text))


def test_error_names_missing_file_or_column(tmp_path):
    with pytest.raises(FileError, match=r"absent\.csv"):
        read(tmp_path / "absent.csv")
    with pytest.raises(SettingsError, match="id_column='lot'"):
        read(write_file(tmp_path, CLEAN_TEXT), id_column="lot")


@pytest.mark.parametrize("limit", ["MAX_SPECTRA", "MAX_COLUMNS", "MAX_VALUES", "MAX_TEXT_BYTES"])
def test_table_exceeding_limit_is_rejected(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 4)
    with pytest.raises(DataError, match="the limit"):
        read(write_file(tmp_path, CLEAN_TEXT))


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("id;reason\n\n12;wet, cold\n", [(1, ["id", "reason"]), (3, ["12", "wet, cold"])]),
        ("2,912,930\n1,850\n", [(1, ["2", "912", "930"]), (2, ["1", "850"])]),
        ('a, "two\nlines"\nb, x\n', [(1, ["a", "two lines"]), (3, ["b", "x"])]),
        ("meat a\nmeat b\n", [(1, ["meat a"]), (2, ["meat b"])]),
        ("meat 1, run 2 of 3\n", [(1, ["meat 1", "run 2 of 3"])]),
    ],
)
def test_read_rows_returns_line_numbers_and_cells(tmp_path, text, cells):
    assert read_rows(write_file(tmp_path, text)) == cells


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    ("separator", "rows", "expected"),
    [(",", ROWS, 1100), (".", DECIMAL_COMMA_ROWS, 1100), (".", ROWS, 1.1)],
)
def test_axis_separator_groups_thousands_if_values_use_the_other(
    tmp_path, separator, rows, expected, is_transposed
):
    rows = [["id", "fat", *(f"1{separator}{x - 1000}" for x in WAVELENGTHS)], *rows[1:]]
    text = format_rows(zip(*rows, strict=True) if is_transposed else rows, "\t")
    spectra = read(write_file(tmp_path, text), layout="columns" if is_transposed else "auto")
    assert spectra.axis.positions[0] == expected

import pytest
import xlsxwriter

from support.spectra_files import (
    VALUES,
    WAVELENGTHS,
    build_jcamp_text,
    format_rows,
    make_valid_rows,
    write_file,
)
from wavepick.engine.errors import DataError
from wavepick.engine.spectra import reading
from wavepick.engine.spectra.reading import read, read_each


def get_skipped_ids(spectra):
    return [name for name, _ in spectra.skipped]


@pytest.mark.parametrize("missing_token", ["", "NaN", "#N/A", "#DIV/0!", "failed"])
@pytest.mark.parametrize("row_index", [1, 3, 5])
def test_row_without_values_is_reported(tmp_path, missing_token, row_index):
    rows = make_valid_rows()
    rows[row_index][1:] = ["", *[missing_token] * 8]
    spectra = read(write_file(tmp_path, format_rows(rows)))
    name = rows[row_index][0]
    assert (len(spectra), get_skipped_ids(spectra)) == (4, [name])
    assert f"line {row_index + 1}" in spectra.skipped[0][1]
    assert repr(name) in spectra.notes[0]


def test_unit_comment_and_summary_rows_are_not_reported(tmp_path):
    header, *rows = make_valid_rows()
    footer = [
        ["Total", "", *map(str, VALUES.sum(axis=0))],
        ["Sum", "", *map(str, VALUES.sum(axis=0) + WAVELENGTHS)],
        ["Mean", "", *map(str, VALUES.mean(axis=0))],
        ["Measured in May"],
        ["Count:", "5"],
    ]
    spectra = read(
        write_file(tmp_path, format_rows([header, ["Unit", "%", *["%T"] * 8], *rows, *footer]))
    )
    assert (len(spectra), spectra.skipped) == (5, ())
    assert spectra.value_unit == "percent transmittance"


def test_sample_named_like_a_summary_is_reported(tmp_path):
    rows = make_valid_rows()
    rows[4][0] = "Total"
    assert get_skipped_ids(read(write_file(tmp_path, format_rows(rows)))) == ["Total"]


def test_failed_scan_without_id_preserves_row_numbers(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, [f"{900 + 2 * index} nm" for index in range(8)])
        for row_index in (1, 3, 4, 5):
            sheet.write_row(row_index, 0, VALUES[row_index - 1])
        for column_index in range(8):
            sheet.write_formula(2, column_index, "=1/0", None, "#DIV/0!")
    monkeypatch.setattr(reading, "MAX_CHUNK_VALUES", 8)
    parts = list(read_each(tmp_path / "a.xlsx"))
    assert [part.ids for part in parts] == [("1", "3"), ("4", "5")]
    assert [name for part in parts for name in get_skipped_ids(part)] == ["2"]


def test_column_without_values_is_reported(tmp_path):
    rows = [[str(900 + 2 * index), "0.1", "NaN", "0.3", ""] for index in range(8)]
    spectra = read(
        write_file(tmp_path, format_rows([["Wavelength", "S1", "S2", "S3", "Notes"], *rows]))
    )
    assert (spectra.ids, get_skipped_ids(spectra)) == (("S1", "S3"), ["S2"])


@pytest.mark.parametrize("shift", [0.001, 0.5])
def test_repeated_axis_column_is_never_a_spectrum(tmp_path, shift):
    rows = [[str(x), "0.1", str(x + shift), "0.3"] for x in range(900, 916, 2)]
    path = write_file(tmp_path, format_rows([["Wavelength", "S1", "Wavelength", "S2"], *rows]))
    if shift < 0.02:
        assert read(path).ids == ("S1", "S2")
    else:
        with pytest.raises(DataError, match="different wavelengths"):
            read(path)


def test_blocks_match_within_one_percent_of_a_step(tmp_path):
    block = build_jcamp_text(list(range(30)))
    blocks = [block.replace("FIRSTX=1000", f"FIRSTX={x}") for x in (1000, 1000.019, 1000.021)]
    spectra = read(write_file(tmp_path, "".join(blocks), "link.dx"))
    assert (spectra.ids, get_skipped_ids(spectra)) == (("link:1", "link:2"), ["link:3"])

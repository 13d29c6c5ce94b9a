import pytest

from support.spectra_files import format_rows, save_workbook, write_file
from wavepick.engine.errors import DataError
from wavepick.engine.prediction.alignment import check_units
from wavepick.engine.spectra.combine import concatenate
from wavepick.engine.spectra.reading import read


def save_scans(directory, columns, name="scans.csv"):
    rows = [
        [*map(str, cells), "0.5", "0.25", "0.75"] for cells in zip(*columns.values(), strict=True)
    ]
    return write_file(
        directory, format_rows([[*columns, "900 nm", "902 nm", "904 nm"], *rows]), name
    )


def save_lab_sheet(directory, id_header):
    return write_file(directory, f"{id_header},fat\n1,10\n2,20\n3,30\n", "lab.csv")


@pytest.mark.parametrize("header", ["No.", "Nr", "#", "jar"])
def test_sheet_joins_on_unsorted_numeric_ids(tmp_path, header):
    path = save_scans(tmp_path, {header: [1, 3, 2]})
    assert read(path, references=save_lab_sheet(tmp_path, header)).get_column("fat") == (
        "10",
        "30",
        "20",
    )


def test_serial_number_is_the_id_but_nitric_oxide_is_not(tmp_path):
    assert read(save_scans(tmp_path, {"No.": [1, 3, 2]})).ids == ("1", "3", "2")
    assert read(save_scans(tmp_path, {"NO": [1, 3, 2]})).get_column("NO") == ("1", "3", "2")


@pytest.mark.parametrize("id_pattern", [None, r"(\d+)"])
def test_sheet_never_joins_on_row_numbers(tmp_path, id_pattern):
    path = save_scans(tmp_path, {"jar": [1, 3, 2]})
    with pytest.raises(DataError, match="not joined by position"):
        read(path, references=save_lab_sheet(tmp_path, "id"), id_pattern=id_pattern)


@pytest.mark.parametrize("header", ["sample", "id"])
def test_sheet_joins_on_sample_numbers_not_scan_numbers(tmp_path, header):
    path = save_scans(tmp_path, {"scan": [1, 2, 3, 4], "sample": [1, 1, 2, 2]})
    spectra = read(path, references=save_lab_sheet(tmp_path, header))
    assert spectra.get_column("fat") == ("10", "10", "20", "20")


def test_empty_id_does_not_match_its_row_number(tmp_path):
    path = save_scans(tmp_path, {"id": [2, "", 1]})
    spectra = read(path, references=save_lab_sheet(tmp_path, "id"))
    assert (spectra.ids, spectra.get_column("fat")) == (("2", "row 2", "1"), ("20", "", "10"))


def test_lab_values_without_id_between_samples_are_rejected(tmp_path):
    lab_sheet = write_file(tmp_path, "id,fat\na,10\n,20\nb,11\n", "lab.csv")
    with pytest.raises(DataError, match="line 3: the row has values but no id"):
        read(save_scans(tmp_path, {"id": "ab"}), references=lab_sheet)


def test_lab_sheets_with_equal_headings_are_one_table(tmp_path):
    path = save_scans(tmp_path, {"id": "ab"})
    sheets = {"May": [["id", "fat"], ["a", "1"]], "June": [["id", "fat"], ["b", "2"]]}
    assert read(path, references=save_workbook(tmp_path / "a.xlsx", sheets)).get_column("fat") == (
        "1",
        "2",
    )
    sheets["June"].append(["a", "3"])
    with pytest.raises(DataError, match="sample 'a' has '1' here and '3'"):
        read(path, references=save_workbook(tmp_path / "b.xlsx", sheets))


def test_repeated_id_does_not_override_sample_column(tmp_path):
    spectra = read(save_scans(tmp_path, {"id": "abcdefghia", "sample": "PPQQRRSSTU"}))
    assert "".join(spectra.get_column(spectra.group_column)) == "PPQQRRSSTP"


def test_row_numbers_of_equally_named_files_are_not_grouped(tmp_path):
    paths = []
    for name in ("day1", "day2"):
        (tmp_path / name).mkdir()
        paths.append(save_scans(tmp_path / name, {"fat": [4.5, 6.5]}))
    spectra = read(paths)
    assert (len(set(spectra.ids)), spectra.group_column) == (4, None)


def test_concatenation_preserves_each_parts_grouping(tmp_path):
    parts = [
        read(save_scans(tmp_path, {"id": "aab"}, "1.csv")),
        read(save_scans(tmp_path, {"id": "ac"}, "2.csv")),
        read(save_scans(tmp_path, {"id": "dd", "sample": ["oil", "oil"]}, "3.csv")),
    ]
    spectra = concatenate(parts)
    assert spectra.get_column(spectra.group_column) == ("a", "a", "b", "2.csv:a", "c", "d", "d")


def test_rows_in_different_units_are_rejected(tmp_path):
    with pytest.raises(DataError, match="'absorbance', 'reflectance'"):
        read(save_scans(tmp_path, {"id": "ab", "spectrum_unit": ["absorbance", "reflectance"]}))


def test_percent_and_fraction_under_one_heading_are_different_units(tmp_path):
    percent, fraction = (
        read(
            write_file(
                tmp_path, "nm,Transmittance\n" + "".join(f"{x},{y}\n" for x in (900, 902, 904))
            )
        )
        for y in (55.5, 0.555)
    )
    with pytest.raises(DataError, match="percent transmittance"):
        check_units(percent, fraction)

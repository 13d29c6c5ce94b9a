import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.resources import require_shared_file
from support.spectra_files import (
    VALUES,
    build_jcamp_text,
    format_rows,
    make_valid_rows,
    save_workbook,
    write_file,
)
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.settings import Settings
from wavepick.engine.spectra import reading
from wavepick.engine.spectra.combine import concatenate
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.reading import SAMPLE_DATASETS, Unreadable, read, read_each


def write_scans(directory, *ids):
    rows = [[name, str(index), "0.5", "0.25"] for index, name in enumerate(ids)]
    return write_file(directory, format_rows([["id", "900", "902", "904"], *rows]))


def test_sample_datasets_are_readable():
    assert {name: len(read(f"sample:{name}")) for name in SAMPLE_DATASETS} == {
        "tecator": 215,
        "coffee": 60,
    }
    with pytest.raises(DataError, match="sample:tecator"):
        read("sample:tea")


def test_reading_options_and_settings_share_no_flag():
    assert not ReadOptions.model_fields.keys() & Settings.model_fields.keys()


def test_rows_are_filtered_by_value():
    assert len(read("sample:tecator", rows="SET=Calibration, validation")) == 172
    assert read("sample:tecator", rows=["set=test", "id=1,215"]).ids == ("215",)
    with pytest.raises(SettingsError, match="'calibration', 'validation', 'test'"):
        read("sample:tecator", rows="set=train")


def test_directory_is_read_in_natural_order(tmp_path):
    for index in (10, 2, 1):
        write_file(tmp_path, f"900,{index}\n902,0.5\n904,0.7\n", f"scan{index}.csv")
    write_file(tmp_path, "hello", "report.pdf")
    spectra = read(tmp_path)
    assert spectra.ids == ("scan1", "scan2", "scan10")
    assert spectra.values[:, 0].tolist() == [1, 2, 10]
    assert "report.pdf" in spectra.notes[0]
    assert read(tmp_path / "scan1*.csv").ids == ("scan1", "scan10")


def test_duplicate_ids_are_suffixed_and_grouped(tmp_path):
    spectra = read(write_scans(tmp_path, "a", "a#2", "a", "b"))
    assert spectra.ids == ("a", "a#2", "a#3", "b")
    assert spectra.get_column(spectra.group_column) == ("a", "a#2", "a", "b")


def test_row_numbers_of_two_files_are_not_grouped(tmp_path):
    text = format_rows([row[1:] for row in make_valid_rows()[:3]])
    spectra = read([write_file(tmp_path, text, "a.csv"), write_file(tmp_path, text, "b.csv")])
    assert (spectra.ids, spectra.group_column) == (("a:1", "a:2", "b:1", "b:2"), None)


@pytest.mark.parametrize("pattern", ["S{id}_*", r"S(\d+)_", r"\d{3}"])
def test_references_join_by_pattern_and_unmatched_ids_are_reported(tmp_path, pattern):
    path = write_scans(tmp_path, "S100_1", "S100_2", "S101_1", "S999_1")
    text = "Lab report\n\nfat;Sample No.\n2,5;101\n1,5;100\n1,50;100\n9;555\n"
    spectra = read(path, references=write_file(tmp_path, text, "lab.csv"), id_pattern=pattern)
    assert_array_equal(spectra.reference("fat"), [1.5, 1.5, 2.5, np.nan])
    assert spectra.get_column(spectra.group_column) == ("100", "100", "101", "999")
    assert "1 scan: 'S999_1'" in spectra.notes[0]
    assert "1 id in lab.csv: '555'" in spectra.notes[1]


def test_reference_join_ignores_zero_padding_and_case(tmp_path):
    sheets = {"Notes": [["x"]], "Lab": [["id", "fat"], ["7", "1"], ["AB", "2"]]}
    spectra = read(
        write_scans(tmp_path, "007", "ab"), references=save_workbook(tmp_path / "l.xlsx", sheets)
    )
    assert (spectra.ids, spectra.columns["fat"]) == (("007", "ab"), ("1", "2"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "id,fat\na,1\nb,2\na,3\n",
            "line 4, column 'fat': sample 'a' has '3' here and '1' on line 2",
        ),
        ("id,fat\na,1\nA,3\n", "line 3, column 'fat': sample 'a' has '3'"),
        ("id,fat\nx,1\ny,2\n", "`id_pattern`"),
        ("id,fat\na,1,5\nb,2,5\n", "3 cells under 2 headings"),
        ("a,1\nb,2\n", "no names"),
        ('id,fat\na,"1,234"\nb,"2,345"\n', "decimal='point'"),
    ],
)
def test_ambiguous_lab_sheet_is_rejected(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(write_scans(tmp_path, "a", "b"), references=write_file(tmp_path, text, "lab.csv"))


def test_lab_sheet_that_conflicts_with_file_column_is_rejected(tmp_path):
    lab_sheet = write_file(tmp_path, "id,FAT\na,99\n", "lab.csv")
    with pytest.raises(DataError, match=r"'4\.5' and lab\.csv gives '99'"):
        read(write_file(tmp_path, format_rows(make_valid_rows())), references=lab_sheet)


def test_sugarcane_export_joined_to_sheet_equals_clean_table():
    directory = require_shared_file("formats/tables")
    joined = read(directory / "Micronir1700rep1.CSV", references=directory / "References.csv")
    expected = read(require_shared_file("spectra/sugarcane.csv"))
    expected = expected.take([expected.ids.index(f"S{name}_1") for name in joined.ids])
    assert_array_equal(joined.values, expected.values)
    for name in ("TS", "CP", "ADF", "IVOMD"):
        assert_array_equal(joined.reference(name), expected.reference(name))


def test_read_each_continues_after_unreadable_file(tmp_path):
    text = build_jcamp_text(list(range(30)))
    for name, content in {"a.dx": text, "b.dx": text[:-30], "c.dx": text}.items():
        write_file(tmp_path, content, name)
    first, unreadable, last = read_each(tmp_path)
    assert (first.ids, last.ids) == (("a",), ("c",))
    assert isinstance(unreadable, Unreadable)
    assert unreadable.name == "b.dx"
    assert "damaged" in unreadable.message


def test_long_table_streams_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_CHUNK_VALUES", 20_000)
    rows = [
        [str(900 + column) for column in range(500)],
        *([f"{index % 7}.5"] * 500 for index in range(3000)),
    ]
    path = write_file(tmp_path, format_rows(rows))
    all_spectra = read(path)
    row_count = 0
    tracemalloc.start()
    for part in read_each(path):
        assert part.ids == all_spectra.ids[row_count : row_count + len(part)]
        assert_array_equal(part.values, all_spectra.values[row_count : row_count + len(part)])
        row_count += len(part)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert row_count == 3000
    assert peak_bytes < all_spectra.values.nbytes / 2


def test_concatenation_aligns_by_wavelength_value():
    first_part = Spectra.from_arrays([[1, 2]], [908.1, 914.29435], {"fat": [3]})
    second_part = Spectra.from_arrays([[5, 4]], [914.294, 908.1], {"FAT": [6], "lot": ["x"]})
    combined = concatenate([first_part, second_part])
    assert combined.values.tolist() == [[1, 2], [4, 5]]
    assert combined.columns == {"fat": ("3", "6"), "lot": ("", "x")}
    with pytest.raises(DataError, match=r"no column 914\.29435"):
        concatenate([first_part, Spectra.from_arrays(VALUES[:, :2], [908.1, 915])])


def test_files_in_different_units_are_not_joined(tmp_path):
    for unit in ("ABSORBANCE", "TRANSMITTANCE"):
        write_file(tmp_path, build_jcamp_text(list(range(30)), unit=unit), f"{unit}.dx")
    with pytest.raises(DataError, match=r"absorbance, but .* percent transmittance"):
        read(tmp_path)


def test_conflicting_lab_rows_without_scans_are_ignored(tmp_path):
    lab_sheet = write_file(tmp_path, "id,fat\nblank,0.1\na,4\nblank,0.2\nb,5\n", "lab.csv")
    assert read(write_scans(tmp_path, "a", "b"), references=lab_sheet).reference(
        "fat"
    ).tolist() == [4, 5]


def test_row_index_column_in_lab_sheet_requires_reference_id(tmp_path):
    lab_sheet = write_file(tmp_path, "line,jar,fat\n1,3,30\n2,1,10\n3,2,20\n", "lab.csv")
    spectra = write_scans(tmp_path, "1", "2", "3")
    with pytest.raises(DataError, match="'jar' could hold"):
        read(spectra, references=lab_sheet)
    joined = read(spectra, references=lab_sheet, reference_id="jar")
    assert joined.reference("fat").tolist() == [10, 20, 30]

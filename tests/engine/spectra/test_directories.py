import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.spectra_files import build_jcamp_text, write_file
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.preprocessing.resample import resample_spectra
from wavepick.engine.spectra.reading import read, read_each

POSITIONS = np.arange(1100.0, 1140, 2)


def compute_cubic(positions):
    return ((positions - 1115) / 20) ** 3


def write_scan(directory, name, positions, function=compute_cubic):
    rows = zip(positions.tolist(), function(positions).tolist(), strict=True)
    return write_file(directory, "".join(f"{x},{y}\n" for x, y in rows), name)


def test_files_are_selected_by_content(tmp_path):
    write_scan(tmp_path, "a.Transmission", POSITIONS)
    write_scan(tmp_path, "a.csv.bak", POSITIONS)
    write_file(tmp_path, "Lamp changed on day 3.\n", "notes.log")
    write_file(tmp_path, str(list(range(50))), "state.json")
    write_file(tmp_path, b"PK\x03\x04\0\0", "report.docx")
    spectra = read(tmp_path)
    assert spectra.ids == ("a",)
    assert spectra.notes[0].startswith("Skipped 4 items")


def test_directory_of_an_unsupported_format_names_the_format(tmp_path):
    write_file(tmp_path, b"%PDF-1.7", "analysis.pdf")
    for name in ("scan1.jws", "scan2.jws"):
        write_file(tmp_path, b"\xd0\xcf\x11\xe0\0", name)
    with pytest.raises(DataError, match=r"scan1\.jws is a JASCO file.*Spectra Manager"):
        read(tmp_path)
    write_scan(tmp_path, "scan1.csv", POSITIONS)
    assert read(tmp_path).ids == ("scan1",)


def test_directory_without_a_known_format_is_rejected(tmp_path):
    write_file(tmp_path, b"%PDF-1.7", "README.pdf")
    write_file(tmp_path, "Lamp changed on day 3.\n", "notes.log")
    (tmp_path / "archive").mkdir()
    with pytest.raises(DataError, match="holds no files of spectra"):
        read(tmp_path)


def test_different_axes_are_resampled_only_on_request(tmp_path):
    write_scan(tmp_path, "a.csv", POSITIONS[:-1] + 0.7)
    write_scan(tmp_path, "b.csv", POSITIONS)
    write_scan(tmp_path, "c.csv", POSITIONS)
    with pytest.raises(DataError, match="resample=True"):
        read(tmp_path)
    spectra = read(tmp_path, resample=True)
    assert spectra.axis.positions.tolist() == POSITIONS[1:-1].tolist()
    assert_allclose(spectra.values, [compute_cubic(POSITIONS[1:-1])] * 3, atol=1e-12)
    assert spectra.notes[0].startswith("Resampled 'a.csv' to the axis of b.csv")


def test_resampling_agrees_with_prediction_and_skips_gaps(tmp_path):
    positions = np.arange(1100.0, 1200, 2)
    write_scan(tmp_path, "a.csv", positions, np.sin)
    path = write_scan(tmp_path, "b.csv", np.delete(positions, range(20, 30)) + 0.05, np.sin)
    spectra = read(tmp_path, resample=True)
    assert spectra.axis.positions.tolist() == np.delete(positions, range(20, 30)).tolist()
    assert_allclose(spectra.values[1:], resample_spectra(read(path), spectra.axis).values)


def test_resampling_needs_a_common_range(tmp_path):
    write_scan(tmp_path, "a.csv", POSITIONS)
    write_scan(tmp_path, "b.csv", POSITIONS + 500)
    with pytest.raises(DataError, match=r"b\.csv .* has no range in common with a\.csv"):
        read(tmp_path, resample=True)


@pytest.mark.parametrize("options", [{"resample": True}, {"reference_id": "id"}], ids=str)
def test_read_each_rejects_an_option_without_effect(tmp_path, options):
    with pytest.raises(SettingsError, match=next(iter(options))):
        list(read_each(write_scan(tmp_path, "a.csv", POSITIONS), **options))


def write_transmittances(directory, spectra):
    for index, doubled_values in enumerate(spectra):
        text = build_jcamp_text(doubled_values, "AFFN", "TRANSMITTANCE")
        write_file(directory, text, f"{index}.dx")


@pytest.mark.parametrize(
    "spectra", [[[80, 60, 40], [4, 3, 1]], [[80, 60, 40], [1, 1, 2], [70, 60, 50]]], ids=str
)
def test_dark_sample_takes_the_percent_unit_of_its_directory(tmp_path, spectra):
    write_transmittances(tmp_path, spectra)
    result = read(tmp_path)
    assert (type(result.value_unit), result.value_unit) == (str, "percent transmittance")
    assert result.values.tolist() == (np.array(spectra) / 2).tolist()
    assert "'1.dx'" in result.notes[0]


def test_fractions_beside_as_many_percentages_are_rejected(tmp_path):
    write_transmittances(tmp_path, [[80, 60, 40], [2, 1, 1]])
    with pytest.raises(DataError, match=r"0\.dx is in percent transmittance, but 1\.dx"):
        read(tmp_path)


def test_pattern_for_numbered_scans_matches_a_file_of_one_spectrum(tmp_path):
    write_scan(tmp_path, "a.csv", POSITIONS)
    lab_sheet = write_file(tmp_path, "id,fat\na,7\n", "lab.csv")
    assert read(tmp_path, references=lab_sheet, id_pattern="{id}:*").get_column("fat") == ("7",)

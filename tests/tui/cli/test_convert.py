import json

import numpy as np
import pytest

from support.command_line import run_cli
from support.resources import require_shared_file
from support.spectra_files import build_jcamp_text, format_rows, write_file
from wavepick.engine.spectra.reading import read


def test_table_and_reference_file_convert_to_one_csv(tmp_path):
    data = write_file(tmp_path, "Run 4\nname;904 nm;902 nm;900 nm\n=1+1;-0,5;NaN;0,25\nb;2;NaN;1\n")
    result = run_cli(
        "convert", data, "--references", write_file(tmp_path, "id;fat\nb;1,5\n", "lab.csv")
    )
    assert result.stdout.splitlines() == [
        "id,fat,axis_unit,900,902,904",
        "'=1+1,,nm,0.25,,-0.5",
        "b,1.5,nm,1.0,,2.0",
    ]
    assert "'=1+1'" in result.stderr


def test_converted_file_has_same_data(tmp_path):
    run_cli("convert", "sample:tecator", "-o", tmp_path / "a.csv")
    assert read(tmp_path / "a.csv").compute_sha256() == read("sample:tecator").compute_sha256()


def test_fit_joins_instrument_export_with_reference_file(tmp_path):
    directory = require_shared_file("formats/tables")
    result = run_cli(
        *("fit", directory / "Micronir1700rep1.CSV", "--references", directory / "References.csv"),
        *("--y", "TS", "--sizes", "1-2", "--nested", "0", "--format", "json"),
        *("-o", tmp_path / "sugar.wpk"),
    )
    assert "60 spectra of 125 wavelengths" in result.stderr
    assert json.loads(result.stdout)


@pytest.fixture
def converted_scans(tmp_path):
    """Convert 12 absorbance scans with a lab sheet, and return the path of the CSV."""
    directory = tmp_path / "scans"
    directory.mkdir()
    values = np.random.default_rng(0).integers(0, 100, (12, 8))
    for index, row in enumerate(values.tolist()):
        write_file(directory, build_jcamp_text(row), f"S{index}.dx")
    rows = [["id", "fat"], *([f"S{index}", str(row[2])] for index, row in enumerate(values))]
    reference_file = write_file(tmp_path, format_rows(rows), "lab.csv")
    run_cli("convert", directory, "--references", reference_file, "-o", tmp_path / "converted.csv")
    return tmp_path / "converted.csv"


@pytest.mark.parametrize(
    ("unit", "expected"), [("TRANSMITTANCE", "transmittance"), ("VOLTS", "volts")]
)
def test_fit_of_converted_file_rejects_other_units(tmp_path, converted_scans, unit, expected):
    spectra = read(converted_scans)
    assert (spectra.axis.unit, spectra.value_unit) == ("nm", "absorbance")
    options = ("--y", "fat", "--sizes", "1", "--nested", "0", "--workers", "1")
    fit_path = tmp_path / "fat.wpk"
    other_path = tmp_path / "other.wpk"
    run_cli("fit", converted_scans, *options, "-o", fit_path)
    scan = write_file(tmp_path, build_jcamp_text([1] * 8, unit=unit), "new.dx")
    scan_table = tmp_path / "new.csv"
    run_cli(
        "convert", scan, "--references", write_file(tmp_path, "id,fat\nnew,1\n"), "-o", scan_table
    )
    for command in [
        ("predict", fit_path, scan),
        ("predict", fit_path, scan_table),
        ("fit", converted_scans, *options, "--test", scan_table, "-o", other_path),
        ("fit", fit_path, scan_table, "-o", other_path),
        ("transfer", fit_path, "--primary", scan, "--secondary", scan_table, "-o", other_path),
    ]:
        message = run_cli(*command, status=2).stderr
        assert expected in message
        assert "absorbance" in message


def test_round_trip_preserves_grouping_of_few_samples(tmp_path):
    data = write_file(tmp_path, "id,900,902,904\nSa_1,1,2,3\nSa_2,2,3,4\nSb_1,3,4,5\nSb_2,4,5,6\n")
    run_cli("convert", data, "--id-pattern", "S{id}_*", "-o", tmp_path / "out.csv")
    spectra = read(tmp_path / "out.csv")
    assert spectra.group_column == "sample"
    assert spectra.columns == {"sample": ("a", "a", "b", "b")}


def test_round_trip_preserves_text_that_resembles_formulas(tmp_path):
    data = write_file(
        tmp_path, 'id,+ve,900,902,904\nx;=1+1;,+,1,2,3\n-20C,-,2,3,4\n"a,@b",=c,3,4,5\n'
    )
    run_cli("convert", data, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("x;'=1+1;,'+,")
    spectra = read(tmp_path / "out.csv")
    assert spectra.ids == ("x;=1+1;", "-20C", "a,@b")
    assert spectra.columns == {"+ve": ("+", "-", "=c")}


@pytest.mark.parametrize("link_method", ["hardlink_to", "symlink_to"])
def test_output_cannot_replace_input_under_another_name(tmp_path, link_method):
    text = "id,900,902,904\na,1,2,3\n"
    data = write_file(tmp_path, text)
    link = tmp_path / "link.csv"
    getattr(link, link_method)(data)
    assert "Name another file" in run_cli("convert", data, "-o", link, "--force", status=2).stderr
    assert link.read_text() == text

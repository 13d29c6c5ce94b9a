import csv
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from support.resources import SHARED_DATA_DIRECTORY, require_shared_file
from support.spectra_files import (
    FAT,
    VALUES,
    WAVELENGTHS,
    build_jcamp_text,
    build_spc_bytes,
    fuzz_settings,
    write_file,
)
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.spectra.readers.instruments import jcamp
from wavepick.engine.spectra.reading import read

NUMBERS = [index * index % 97 - 30 for index in range(30)] + [5] * 12 + list(range(15))


def load_expected_rows():
    path = SHARED_DATA_DIRECTORY / "formats" / "expected.tsv"
    if not path.exists():
        return []
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t")
    return [row for row in rows if row["points"]]


@pytest.mark.parametrize(
    "row", load_expected_rows(), ids=lambda row: f"{row['file']} {row['part']}"
)
def test_real_files_match_published_values(row):
    block_match = re.match(r"block (\d)|(m\w+spec)", row["part"])
    block = block_match and (block_match[1] or block_match[2])
    block = "absorbance-2" if "before" in row["part"] else block
    spectra = read(require_shared_file(f"formats/{row['file']}"), block=block)
    endpoints = np.array(
        [[float(row[f"{end}_{coordinate}"]) for coordinate in "xy"] for end in ("first", "last")]
    )
    endpoints = endpoints[np.argsort(endpoints[:, 0])]
    assert len(spectra.axis) + len(spectra.empty_wavelengths) == int(row["points"])
    assert_allclose(spectra.axis.positions[[0, -1]], endpoints[:, 0], rtol=1e-8)
    assert_allclose(spectra.values[0, [0, -1]], endpoints[:, 1], rtol=1e-8)
    if "its own x" in row["note"]:
        assert len(spectra) + len(spectra.skipped) == int(row["spectra"])
    else:
        assert len(spectra) == int(row["spectra"])


def test_corrupted_real_file_is_rejected():
    with pytest.raises(DataError, match="damaged"):
        read(require_shared_file("formats/jcamp/xyinc2.jdx"))


@pytest.mark.parametrize("form", ["AFFN", "PAC", "SQZ", "SQZDUP", "DIF", "DIFDUP"])
@settings(fuzz_settings, max_examples=30)
@given(st.lists(st.integers(-2, 2) | st.integers(-(10**9), 10**9), min_size=2, max_size=60))
def test_jcamp_compression_round_trips(form, numbers):
    (trace,) = jcamp.parse_jcamp("a.jdx", build_jcamp_text(numbers, form))
    assert (2 * trace.y).tolist() == numbers
    assert trace.x.tolist() == [1000 + 2 * index for index in range(len(numbers))]


def test_jcamp_keeps_units_time_and_instrument(tmp_path):
    spectra = read(write_file(tmp_path, build_jcamp_text(NUMBERS, unit="TRANSMITTANCE"), "a.dx"))
    assert (spectra.axis.unit, spectra.value_unit) == ("nm", "percent transmittance")
    assert spectra.columns["time"] == ("24/01/31 10:00:00",)
    assert spectra.columns["instrument"] == ("Bench 1",)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1024A7", "1024A8", "line 15: the check value is 18"),
        ("1024A7", "1064A7", "line 15: the line starts at 1064"),
        ("NPOINTS=57", "NPOINTS=58", "57 points"),
        ("NPOINTS=57", "NPOINTS=50", "more points"),
        ("NPOINTS=57", "NPOINTS=1e12", "the limit"),
        ("1024A7", "1024A7s9999999999", "more points"),
        ("##END=", "", "stops before"),
    ],
)
def test_corrupted_jcamp_file_is_rejected(tmp_path, old, new, message):
    with pytest.raises(DataError, match=message):
        read(write_file(tmp_path, build_jcamp_text(NUMBERS).replace(old, new), "a.dx"))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("kind", "scale"), [("f4", 1), ("i4", 0.5), ("i2", 0.5)])
def test_spc_reads_each_number_type_and_byte_order(tmp_path, order, kind, scale):
    values = np.array([[1, -2, 300], [4, 5, -6]])
    spectra = read(write_file(tmp_path, build_spc_bytes(values, kind, order), "a.spc"))
    assert spectra.ids == ("a:1", "a:2")
    assert (spectra.axis.labels, spectra.axis.unit) == (("400", "2200", "4000"), "cm-1")
    assert_array_equal(spectra.values, scale * values[:, ::-1])


def test_truncated_spc_file_is_rejected(tmp_path):
    with pytest.raises(DataError, match="damaged"):
        read(write_file(tmp_path, build_spc_bytes(VALUES)[:-1], "a.spc"))


def test_opus_notes_default_block_and_obeys_block_option():
    path = require_shared_file("formats/opus/file.0")
    spectra, raw = read(path), read(path, block="Sample")
    assert "'absorbance'" in spectra.notes[0]
    assert spectra.columns["instrument"] == ("VERTEX 80V 1135",)
    assert re.fullmatch(r"20\d\d-.*", spectra.columns["time"][0])
    assert (spectra.value_unit, raw.value_unit) == ("absorbance", "single channel")
    with pytest.raises(SettingsError, match="'absorbance', 'sample'"):
        read(path, block="raman")


def test_opus_scans_have_distinct_ids_and_one_group(tmp_path):
    for name in ("x.0", "x.1"):
        write_file(tmp_path, require_shared_file("formats/opus/issue81_A1.1.0").read_bytes(), name)
    spectra = read(tmp_path, references=write_file(tmp_path, "id,fat\nx,3\n", "lab.csv"))
    assert spectra.ids == ("x.0", "x.1")
    assert spectra.get_column(spectra.group_column) == ("x", "x")
    assert spectra.columns["fat"] == ("3", "3")


@pytest.mark.parametrize("name", ["opus/file.0", "mat/dso.mat"])
@pytest.mark.parametrize("fraction", [0.0001, 0.01, 0.5, 0.9])
def test_truncated_opus_or_matlab_file_is_rejected(tmp_path, name, fraction):
    path = require_shared_file(f"formats/{name}")
    data = path.read_bytes()
    with pytest.raises(DataError):
        read(write_file(tmp_path, data[: int(fraction * len(data))], path.name))


def test_eigenvector_file_includes_references():
    spectra = read(require_shared_file("formats/mat/corn.mat"))
    expected = read(require_shared_file("spectra/corn_m5.csv"))
    assert_allclose(spectra.values, expected.values)
    assert_allclose(spectra.reference("protein"), expected.reference("protein"))


@pytest.mark.parametrize("matrix", [VALUES, VALUES.T])
def test_plain_matlab_matrix_is_read_in_either_orientation(tmp_path, matrix):
    savemat(tmp_path / "a.mat", {"X": matrix, "nm": WAVELENGTHS, "fat": FAT})
    spectra = read(tmp_path / "a.mat")
    assert spectra.axis.describe() == "8 wavelengths, 1100 to 1114 nm"
    assert_array_equal(spectra.values, VALUES)
    assert_array_equal(spectra.reference("fat"), FAT)

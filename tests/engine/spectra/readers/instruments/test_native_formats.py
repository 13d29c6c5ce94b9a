import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from support import native_files
from support.resources import require_shared_file
from support.spectra_files import (
    VALUES,
    WAVELENGTHS,
    build_jcamp_text,
    corrupted_files,
    fuzz_settings,
    write_file,
)
from wavepick.engine.errors import DataError, SettingsError, WavepickError
from wavepick.engine.spectra.reading import read

REFERENCES = [[12.56, 3], [0, 4], [7, 5], [8, 6], [9, 7]]
COUNTS = np.array([10.0, 20, 40, 50])


@pytest.fixture
def read_bytes(tmp_path):
    return lambda data, name="a.bin", **options: read(write_file(tmp_path, data, name), **options)


@pytest.mark.parametrize(
    ("name", "shape", "x_range", "y_range", "units"),
    [
        ("asd_v7.asd", (1, 2151), (350, 2500), (0.0870335, 0.3372353), "nm reflectance"),
        ("perkinelmer.sp", (1, 3301), (700, 4000), (0.00417556, 0.03723936), "cm-1 absorbance"),
        ("omnic.spa", (1, 5549), (649.92072, 5999.71338), (2.091464, 1.543567), "cm-1 absorbance"),
        ("renishaw.wdf", (1, 1015), (1226.2753, 2787.5144), (21.81546, 47.09271), "cm-1 intensity"),
        ("matrix.npy", (24, 40), (1, 40), (0.29219, 0.29398), " "),
        ("real/v6sample00000.asd", (1, 2151), (350, 2500), (0.675672, 0.258536), "nm reflectance"),
        ("real/wodger.spg", (2, 5549), (649.9036, 5999.556), (1.70433, 1.98315), "cm-1 absorbance"),
        ("real/VALK10.NIR", (203, 1050), (400, 2498), (0.0998566, 2.608771), "nm absorbance"),
    ],
)
def test_real_file_matches_other_readers(name, shape, x_range, y_range, units):
    spectra = read(require_shared_file(f"cases/readers/{name}"))
    assert spectra.values.shape == shape
    assert f"{spectra.axis.unit} {spectra.value_unit}" == units
    assert_allclose(spectra.axis.positions[[0, -1]], x_range, rtol=1e-6)
    assert_allclose(spectra.values[0, [0, -1]], y_range, rtol=2e-5)


def test_omnic_group_has_a_title_for_each_spectrum(read_bytes):
    data = native_files.build_omnic_bytes(VALUES, y_code=16)
    spectra = read_bytes(data, id_column="title")
    assert spectra.ids == tuple(f"scan {index}" for index in range(5))
    assert spectra.value_unit == "percent transmittance"
    assert_allclose(spectra.values, VALUES[:, ::-1], rtol=1e-7)
    assert read_bytes(data, block="scan 2").ids == ("a:3",)


def test_omnic_blanked_region_is_left_out(read_bytes):
    spectra = read_bytes(native_files.build_omnic_bytes([[1, np.nan, 3]]))
    assert (spectra.values.tolist(), spectra.empty_wavelengths) == ([[3, 1]], ("2200",))


@pytest.mark.parametrize(
    ("data_type", "unit", "expected"),
    [
        (0, "reflectance", COUNTS / 100),
        (1, "reflectance", COUNTS / 100),
        (6, "transmittance", COUNTS / 100),
        (8, "absorbance", 2 - np.log10(COUNTS)),
    ],
)
def test_asd_sample_is_divided_by_white_reference(read_bytes, data_type, unit, expected):
    data = native_files.build_asd_bytes(COUNTS, [100] * 4, data_type)
    spectra = read_bytes(data, "a.001")
    assert (spectra.value_unit, spectra.columns["time"]) == (unit, ("2024-01-17 09:30",))
    assert_allclose(spectra.values[0], expected)
    assert_array_equal(read_bytes(data, block="sample").values[0], COUNTS)


def test_asd_without_reference_gives_counts_and_a_note(read_bytes):
    spectra = read_bytes(native_files.build_asd_bytes(COUNTS, data_type=2))
    assert spectra.value_unit == "intensity"
    assert "uncalibrated" in " ".join(spectra.notes)


def test_asd_version_1_stores_the_result(read_bytes):
    spectra = read_bytes(native_files.build_asd_bytes([0.5, 0.25], version=b"ASD"))
    assert (spectra.value_unit, spectra.values.tolist()) == ("reflectance", [[0.5, 0.25]])


def test_perkin_elmer_ignores_trailing_padding(read_bytes):
    spectra = read_bytes(native_files.build_perkin_elmer_bytes(COUNTS) + b"\xff" * 8)
    assert (spectra.axis.unit, spectra.value_unit) == ("cm-1", "percent transmittance")
    assert_array_equal(spectra.values[0], COUNTS[::-1])


def test_foss_reads_references_and_omits_deleted_samples(read_bytes):
    spectra = read_bytes(native_files.build_foss_bytes(VALUES, REFERENCES, deleted_rows=[2]))
    assert spectra.ids == ("S0", "S1", "S3", "S4")
    assert spectra.axis.labels[:5] == ("400", "400.1", "400.2", "1100", "1102")
    assert spectra.columns == {"Fat": ("12.56", "", "8", "9"), "Protein": ("3", "4", "6", "7")}
    assert_allclose(spectra.values, VALUES[[0, 1, 3, 4]], rtol=1e-7)
    assert "1 deleted sample" in spectra.notes[0]
    assert "1 reference value of 0" in spectra.notes[1]


def test_foss_filter_instrument_is_rejected_by_name(read_bytes):
    with pytest.raises(DataError, match=r"spacing mode 2.*WinISI"):
        read_bytes(native_files.build_foss_bytes(VALUES, REFERENCES, spacing_mode=2))


@pytest.mark.parametrize("capacity", [5, 9])
def test_renishaw_map_has_a_row_for_each_acquired_point(read_bytes, capacity):
    spectra = read_bytes(native_files.build_wdf_bytes(VALUES, WAVELENGTHS[::-1], capacity))
    assert_allclose(spectra.values, VALUES[:, ::-1], rtol=1e-7)
    assert spectra.columns["stage_x"] == ("0", "1.5", "3", "4.5", "6")
    assert spectra.columns["time"][4] == "1970-01-01 00:00:04"
    assert spectra.group_column is None
    assert any("5 of 9" in note for note in spectra.notes) == (capacity == 9)


@pytest.mark.parametrize("array", [VALUES, np.asfortranarray(VALUES), VALUES.astype(">f8")])
def test_npy_is_read_in_any_memory_order(read_bytes, array):
    data = native_files.build_npy_bytes(array)
    assert_array_equal(read_bytes(data).values, VALUES)
    assert_array_equal(read_bytes(data, layout="columns").values, VALUES.T)


def test_npy_axis_vector_is_no_spectrum(read_bytes):
    table = np.vstack([WAVELENGTHS, VALUES])
    assert_array_equal(read_bytes(native_files.build_npy_bytes(table)).values, VALUES)
    pair = read_bytes(native_files.build_npy_bytes(table[:2].T))
    assert (pair.ids, pair.axis.labels[0]) == (("a",), "1100")
    data = native_files.build_npy_bytes(table.T)
    with pytest.raises(DataError, match="layout='columns'"):
        read_bytes(data)
    assert_array_equal(read_bytes(data, layout="columns").values, VALUES)


@pytest.mark.parametrize("array", [np.array([{}]), np.ones((2, 2, 2)), np.ones(3, complex)])
def test_npy_of_objects_or_other_shape_is_rejected(read_bytes, array):
    with pytest.raises(DataError, match="not a matrix of real numbers"):
        read_bytes(native_files.build_npy_bytes(array))


@pytest.mark.parametrize("options", [{"id_column": "lot"}, {"block": "2"}])
def test_unknown_id_column_or_block_is_rejected(read_bytes, options):
    with pytest.raises(SettingsError, match="not found"):
        read_bytes(native_files.build_omnic_bytes(VALUES[:1]), **options)


@pytest.mark.parametrize(
    ("data", "name", "expected"),
    [
        (b"MATLAB 7.3 MAT-file\0", "a.mat", "MATLAB 7.3.*-v7"),
        (b"\x89HDF\r\n\x1a\n\0", "a.mat", "MATLAB 7.3.*-v7"),
        (b"\x89HDF\r\n\x1a\n\0", "a.h5", "HDF5"),
        (b"\xd0\xcf\x11\xe0\0", "a.spc", "Shimadzu.*UVProbe"),
        (b"\xd0\xcf\x11\xe0\0", "a.jws", "JASCO.*Spectra Manager"),
        (b"PK\x03\x04\0", "a.ProcSpec", "Ocean"),
        (b"PK\x03\x04\0", "a.npz", "numpy.save"),
        (b"Spectral Exte File\0", "a.srs", "OMNIC series"),
        (b"PEPE\0", "a.fsm", "PerkinElmer image"),
        (b"NIRCAL Project File\0", "a.nir", "BUCHI"),
        (b"\x07\x01\0\x02\x03", "a.xyz", "not recognized.*formats: CSV"),
        (b"Model 7\r\n\0\x02\x03", "a.xyz", "not recognized.*formats: CSV"),
    ],
)
def test_unsupported_format_is_named(read_bytes, data, name, expected):
    with pytest.raises(DataError, match=expected) as error:
        read_bytes(data, name)
    assert "damaged" not in str(error.value)


def test_text_with_a_native_suffix_or_prefix_is_read_as_text(read_bytes):
    text = "ASD,900,902,904\n" + "".join(f"s{row},0.5,0.{row},0.7\n" for row in range(30))
    assert len(read_bytes(text, "a.abs")) == 30


ORIGINALS = {
    "a.spg": native_files.build_omnic_bytes(VALUES[:2]),
    "a.asd": native_files.build_asd_bytes(COUNTS, [100] * 4),
    "a.sp": native_files.build_perkin_elmer_bytes(COUNTS),
    "a.cal": native_files.build_foss_bytes(VALUES[:2], REFERENCES),
    "a.wdf": native_files.build_wdf_bytes(VALUES, WAVELENGTHS),
    "a.npy": native_files.build_npy_bytes(VALUES),
    "a.spc": native_files.build_spc_directory_bytes(),
    "a.dx": build_jcamp_text(list(range(9)), "AFFN")
    .replace("##XUNITS", "##FIRSTY=1.5\n##CONCENTRATIONS=(NCU)\n(Fat,1,5,%)\n##XUNITS")
    .replace(" 3 ", " ? ")
    .encode(),
}


@st.composite
def overwritten_files(draw, original):
    """Draw `original` with extreme values in nonzero fields, and all offsets preserved."""
    data = bytearray(original)
    fields = st.sampled_from([b"\0" * 4, b"\xff" * 4, b"\0\0\x80\x7f", b"\xff\xff\x7f\x7f", b"\1"])
    for _ in range(draw(st.integers(1, 3))):
        offset = draw(st.sampled_from(np.flatnonzero(list(original)).tolist()))
        field = draw(fields)
        offset -= offset % draw(st.sampled_from([1, 4]))
        data[offset : offset + len(field)] = field
    return bytes(data)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ORIGINALS)
@settings(fuzz_settings, max_examples=150)
@given(st.data())
def test_corrupted_file_is_valid_or_rejected(read_bytes, name, data):
    content = data.draw(corrupted_files([ORIGINALS[name]]) | overwritten_files(ORIGINALS[name]))
    tracemalloc.start()
    try:
        spectra = read_bytes(content, name)
    except WavepickError:
        return
    finally:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < 60e6
    assert spectra.values.shape == (len(spectra.ids), len(spectra.axis))
    assert np.isfinite(spectra.values).all()


@pytest.mark.parametrize("name", ORIGINALS)
def test_truncated_file_is_rejected(read_bytes, name):
    with pytest.raises(DataError):
        read_bytes(ORIGINALS[name][:-6], name)

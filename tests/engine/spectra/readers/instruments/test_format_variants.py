"""Less common features of JCAMP-DX, SPC, OPUS and MATLAB files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from support.native_files import build_spc_directory_bytes
from support.resources import require_shared_file
from support.spectra_files import FAT, IDS, VALUES, WAVELENGTHS, build_jcamp_text, write_file
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.spectra.reading import read


def read_case(name, **options):
    return read(require_shared_file(f"cases/readers/{name}"), **options)


def build_points_block(title, table, labels=""):
    return (
        f"##TITLE={title}\n##JCAMP-DX=5\n##XUNITS=NANOMETERS\n{labels}\n"
        f"##XYPOINTS=(XY..XY)\n{table}\n##END=\n"
    )


@pytest.mark.parametrize("name", ["ocean_three_blocks.jdx", "ocean_decimal_comma.jdx"])
def test_ocean_export_is_one_spectrum(name):
    spectra = read_case(name)
    assert spectra.ids == (name.removesuffix(".jdx"),)
    assert spectra.axis.describe() == "40 wavelengths, 1100 to 1178 nm"
    assert_allclose(spectra.values[0, [0, -1]], [51.028, 50.818])
    dark = read_case(name, block="dark spectrum")
    assert (dark.values[0, 0], dark.value_unit) == (10, "intensity")


def test_ocean_counts_are_converted_to_the_stated_unit(tmp_path):
    counts = {"PROCESSED": (3000, 2000), "DARK": (1000, 1000), "REFERENCE": (5000, 11000)}
    text = "".join(
        build_points_block(
            f"EXPORT: {role} SPECTRUM", f"400, {first}\n401, {last}", "##YUNITS=Transmission (%)"
        )
        for role, (first, last) in counts.items()
    )
    spectra = read(write_file(tmp_path, text, "a.jdx"))
    assert (spectra.values.tolist(), spectra.value_unit) == ([[50, 10]], "percent transmittance")


@pytest.mark.parametrize(
    ("table", "labels", "expected"),
    [
        ("400,5, 402,6", "##NPOINTS=2", [5, 6]),
        ("400,5; 402,6", "", [5, 6]),
        ("400,0, 5,5\n402,0, 6,5", "##NPOINTS=2", [5.5, 6.5]),
        ("400,0, 5,5\n402,0, 6,5", "", [5.5, 6.5]),
    ],
)
def test_jcamp_comma_is_a_separator_or_a_decimal_mark(tmp_path, table, labels, expected):
    spectra = read(write_file(tmp_path, build_points_block("a", table, labels), "a.dx"))
    assert (spectra.axis.labels, spectra.values[0].tolist()) == (("400", "402"), expected)


def test_jcamp_question_mark_is_a_missing_value():
    spectra = read_case("jcamp_question_mark.jdx")
    assert spectra.empty_wavelengths == ("1100", "1102")
    assert_allclose(spectra.values[0, [0, -1]], [0.29803, 0.29398])


def test_jcamp_titles_and_concentrations_become_ids_and_references():
    spectra = read_case("jcamp_concentrations.dx", id_column="title")
    assert spectra.ids == tuple(f"S{number:02}" for number in range(1, 25))
    assert spectra.columns["Protein"][:2] == ("12.56", "14.74")


def test_jcamp_concentrations_keep_names_and_units_apart(tmp_path):
    tables = [
        "(NCU)\n(1,2-diol, 1,5, %)\n(Fat (dry),4,%) (Fe,3,ppm)",
        "(N,C,U)\n(Fe,0.1,%)\n(time,7,h)\n(Fat (dry),?,%)",
    ]
    text = "".join(
        build_points_block("", "400, 1\n402, 2", f"##CONCENTRATIONS={table}") for table in tables
    )
    assert read(write_file(tmp_path, text, "a.dx")).columns == {
        "1,2-diol": ("1.5", ""),
        "Fat (dry)": ("4", ""),
        "Fe (ppm)": ("3", ""),
        "Fe (%)": ("", "0.1"),
        "time (2)": ("", "7"),
    }


@pytest.mark.parametrize(("first_y", "has_note"), [("0.1", True), ("500", False), ("5E2", False)])
def test_jcamp_first_value_is_checked(tmp_path, first_y, has_note):
    text = build_jcamp_text([1001, 900]).replace("##XUNITS", f"##FIRSTY={first_y}\n##XUNITS")
    notes = read(write_file(tmp_path, text, "a.dx")).notes
    assert any("FIRSTY" in note for note in notes) == has_note


def test_jcamp_labels_may_contain_blanks():
    assert read_case("blank_label.dx").values.tolist() == [[1000, 2000, 3000, 4000]]


def test_jcamp_uneven_abscissas_are_rejected():
    with pytest.raises(DataError, match=r"line 15: the line starts at 3\.56"):
        read_case("uneven_um.dx")


def test_spc_directory_overrides_file_order(tmp_path):
    spectra = read(write_file(tmp_path, build_spc_directory_bytes(), "a.spc"))
    assert spectra.values[:, 0].tolist() == [1, 2]
    assert read_case("spc_directory.spc").values[:, 0].tolist() == [1, 2]


def test_spc_labels_override_unit_codes():
    spectra = read_case("spc_talabs.spc")
    assert (spectra.axis.unit, spectra.value_unit) == ("nm", "reflectance")


@pytest.mark.parametrize("variant", ["derivative", "int32", "series_csf", "lgw", "arithmetic"])
def test_opus_variant_equals_plain_absorbance(variant):
    spectra = read_case(f"opus_{variant}.0")
    expected = read_case("opus_plain.0")
    assert (spectra.axis.unit, spectra.value_unit) == ("cm-1", "absorbance")
    assert_allclose(spectra.values[0], expected.values[0], atol=2e-6)
    assert_allclose(spectra.axis.positions[[0, -1]], expected.axis.positions[[0, -1]])


def test_opus_derivative_has_its_own_name_and_unit():
    spectra = read_case("opus_derivative.0", block="absorbance-first-derivative")
    assert spectra.value_unit == "first derivative of absorbance"
    assert spectra.values.max() == pytest.approx(0.1064834)


def test_matlab_dataset_obeys_include_field_and_unknown_class():
    spectra = read_case("dataset.mat")
    assert spectra.values.shape == (28, 30)
    assert [name for name, _ in spectra.skipped] == ["S0", "S1"]
    assert set(spectra.columns["kind"]) == {"", "1", "2"}
    assert any("10 wavelengths" in note for note in spectra.notes)


def test_matlab_excluded_reference_is_missing(tmp_path):
    def build_dataset(values, rows, columns):
        empty_sets = np.empty((2, 2), dtype=object)
        empty_sets.fill(np.empty(0))
        include = np.empty((2, 1), dtype=object)
        include[:, 0] = [np.array(rows), np.array(columns)]
        return {"data": values, "axisscale": empty_sets, "label": empty_sets, "include": include}

    variables = {
        "spectra": build_dataset(VALUES, [1, 2, 4, 5], [2, 3, 8]),
        "fat": build_dataset(np.array([FAT]).T, [2, 3, 4, 5], [1]),
    }
    savemat(tmp_path / "a.mat", variables)
    spectra = read(tmp_path / "a.mat")
    assert (spectra.ids, spectra.axis.labels) == (("1", "2", "4", "5"), ("2", "3", "8"))
    assert_array_equal(spectra.values, VALUES[np.ix_([0, 1, 3, 4], [1, 2, 7])])
    assert spectra.columns == {"fat": ("", "12.25", "30.125", "9.75")}


def test_matlab_sorted_reference_is_not_the_axis():
    spectra = read_case("sorted_y.mat")
    assert spectra.values.shape == (40, 10)
    assert list(spectra.columns) == ["conc", "protein"]


def test_matlab_evenly_spaced_unnamed_vector_needs_layout(tmp_path):
    savemat(tmp_path / "a.mat", {"A": VALUES.T, "v": WAVELENGTHS})
    with pytest.raises(DataError, match="layout='columns'"):
        read(tmp_path / "a.mat")
    assert_array_equal(read(tmp_path / "a.mat", layout="columns").axis.positions, WAVELENGTHS)
    assert_array_equal(read(tmp_path / "a.mat", layout="rows").reference("v"), WAVELENGTHS)


def test_matlab_rounded_axis_is_not_taken_for_a_reference(tmp_path):
    positions = np.round(900 + 3.4 * np.arange(8))
    savemat(tmp_path / "a.mat", {"A": VALUES.T, "v": positions, "fat": FAT})
    assert_array_equal(read(tmp_path / "a.mat").axis.positions, positions)


def test_matlab_named_axis_takes_precedence_over_sorted_reference(tmp_path):
    savemat(tmp_path / "a.mat", {"A": VALUES.T, "conc": [1, 2, 3, 4, 5], "wl": WAVELENGTHS})
    spectra = read(tmp_path / "a.mat")
    assert_array_equal(spectra.values, VALUES)
    assert list(spectra.columns) == ["conc"]


@pytest.mark.parametrize("dtype", [object, str])
def test_matlab_text_array_gives_ids(tmp_path, dtype):
    path = tmp_path / "a.mat"
    kinds = np.array(list("ppqqq"), dtype)
    savemat(path, {"X": VALUES, "kind": kinds, "names": np.array(IDS, dtype), "lot": range(7, 12)})
    assert (read(path).ids, read(path).columns["kind"]) == (tuple(IDS), tuple("ppqqq"))
    assert read(path, id_column="lot").ids == ("7", "8", "9", "10", "11")
    with pytest.raises(SettingsError, match="'kind', 'names'"):
        read(path, id_column="batch")


def test_matlab_case_ids_come_from_cell_array():
    assert read_case("names.mat").ids == tuple(f"S{index}" for index in range(30))

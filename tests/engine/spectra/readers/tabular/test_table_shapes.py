from itertools import product

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from numpy.testing import assert_array_equal

from support.spectra_files import (
    FAT,
    IDS,
    VALUES,
    WAVELENGTHS,
    corrupted_files,
    format_rows,
    fuzz_settings,
    make_valid_rows,
    write_file,
)
from wavepick.engine.errors import DataError, SettingsError, WavepickError
from wavepick.engine.spectra.reading import read

ROWS = make_valid_rows()
POINTS = [[x, *values] for x, values in zip(WAVELENGTHS, VALUES.T.tolist(), strict=True)]
LONG_HEADER = ["id", "fat", "wavelength", "absorbance"]
LONG_ROWS = [[IDS[i], FAT[i], WAVELENGTHS[j], VALUES[i, j]] for i, j in product(range(5), range(8))]


def format_table(rows, delimiter=","):
    return format_rows((map(str, row) for row in rows), delimiter)


def format_stack(format_heading):
    return "".join(
        format_heading(name) + format_table(zip(WAVELENGTHS, values, strict=True))
        for name, values in zip(IDS, VALUES, strict=True)
    )


def format_pairs(axes, quantities=("Abs", "Abs")):
    labels = [
        ["a", "", "b", ""],
        ["x (nm)", quantities[0], "x (nm)", quantities[1]],
    ]
    rows = [
        [
            cell
            for axis, values in zip(axes, VALUES, strict=False)
            for cell in ((axis[index], values[index]) if index < len(axis) else ("", ""))
        ]
        for index in range(8)
    ]
    return format_table(labels + rows)


TABLES = {
    "long": format_table([LONG_HEADER, *LONG_ROWS]),
    "long by wavelength": format_table(
        [["id", "fat", "variable", "value"], *sorted(LONG_ROWS, key=lambda row: row[2])]
    ),
    "long with an index": format_table(
        [["", *LONG_HEADER], *([index, *row] for index, row in enumerate(LONG_ROWS))]
    ),
    "long with decimal commas": format_table([LONG_HEADER, *LONG_ROWS], ";").replace(".", ","),
    "long with the id last": format_table(row[::-1] for row in [LONG_HEADER, *LONG_ROWS]),
    "long with references typed once": format_table(
        [LONG_HEADER, *([row[0], row[1] if row[2] == 1100 else "", *row[2:]] for row in LONG_ROWS)]
    ),
    "long with a total": format_table([LONG_HEADER, *LONG_ROWS, ["Total", "", 44280, 31.5]]),
    "long with pixel numbers": format_table(
        [[*LONG_HEADER, "pixel"], *([*row, (row[2] - 1100) // 4] for row in LONG_ROWS)]
    ),
    "second axis row": format_table(
        [ROWS[0], ["", "", *(f"{1e7 / x:.2E}" for x in WAVELENGTHS)], *ROWS[1:]]
    ),
    "pixel row above the axis": format_table(
        [["id", "fat", *range(8)], ["Wavelength", "", *WAVELENGTHS], *ROWS[1:]]
    ),
    "second axis column": format_table(
        [["nm", "Wavenumber", *IDS], *([row[0], 1e7 / row[0], *row[1:]] for row in POINTS)]
    ),
    **{
        f"index column before {header}": format_table(
            [["", header, *IDS], *([index, *row] for index, row in enumerate(POINTS))]
        )
        for header in ("x", "position", "wl")
    },
    **{
        f"comment mark {mark}": f"{mark} five scans of the first run\n{mark} Wavelength "
        + format_table([IDS, *POINTS], " ")
        for mark in ("#", ";", "%", "//")
    },
    "comment mark in a cell": "#\t" + format_table(ROWS, "\t"),
    "attached comment mark": "#" + format_table(ROWS),
    "three-digit exponents": format_table(
        [["nm", *IDS], *([f"{row[0] / 1000}e+003", *row[1:]] for row in POINTS)]
    ),
    **{
        f"suffix {suffix}": format_table(
            [["id", "fat", *(f"{x}{suffix}" for x in WAVELENGTHS)], *ROWS[1:]]
        )
        for suffix in (" (1)", "_abs", " nm [AU]")
    },
    "stacked with titles": format_stack("[Header]\nTitle = {}\n\n[Data]\n".format),
    "stacked with headings": format_stack("Sample:,{}\nnm,Abs\n".format),
}


@pytest.mark.parametrize("shape", TABLES)
def test_table_shape_gives_the_same_spectra(tmp_path, shape):
    spectra = read(write_file(tmp_path, TABLES[shape]))
    assert spectra.ids == tuple(IDS)
    assert_array_equal(spectra.axis.positions, WAVELENGTHS)
    assert_array_equal(spectra.values, VALUES)
    if "fat" in TABLES[shape]:
        assert_array_equal(spectra.reference("fat"), FAT)


def test_long_table_with_spectra_longer_than_the_head(tmp_path):
    values = np.random.default_rng(0).uniform(size=(2, 400))
    rows = [[i, 0, 900 + j, values[i, j]] for i, j in product(range(2), range(400))]
    spectra = read(write_file(tmp_path, format_table([["X", "Y", "Wave", "Counts"], *rows])))
    assert_array_equal(spectra.values, values)
    assert spectra.columns == {"X": ("0", "1"), "Y": ("0", "0")}


def test_long_table_of_one_sample_has_one_spectrum_per_scan(tmp_path):
    assert read(write_file(tmp_path, format_table([LONG_HEADER, *LONG_ROWS[:8]]))).ids == ("a",)
    rows = [["a", 4.5, *row[2:]] for row in LONG_ROWS[:16]]
    spectra = read(write_file(tmp_path, format_table([LONG_HEADER, *rows])))
    assert spectra.ids == ("a", "a#2")
    assert_array_equal(spectra.values, VALUES[:2])


def test_long_table_with_a_missing_row_names_the_spectrum(tmp_path):
    with pytest.raises(DataError, match=r"line 10: the spectrum 'b' has 7 .* lacks 1104"):
        read(write_file(tmp_path, format_table([LONG_HEADER, *LONG_ROWS[:10], *LONG_ROWS[11:]])))


def test_long_table_with_two_value_columns_requires_block(tmp_path):
    rows = [["id", "fat", "nm", "raw", "negated"], *([*row, -row[3]] for row in LONG_ROWS)]
    path = write_file(tmp_path, format_table(rows))
    with pytest.raises(DataError, match="`block`"):
        read(path)
    assert_array_equal(read(path, block="negated").values, -VALUES)


def test_stacked_tables_without_text_are_split_where_the_axis_restarts(tmp_path):
    assert_array_equal(read(write_file(tmp_path, format_stack(lambda _: ""))).values, VALUES)


def test_repeated_position_of_a_stitched_scan_is_averaged(tmp_path):
    rows = [["nm", "a"], *([900 + index, index] for index in range(20))]
    rows.insert(6, [904, 6])
    spectra = read(write_file(tmp_path, format_table(rows)))
    assert spectra.values.tolist() == [[0, 1, 2, 3, 5, *range(5, 20)]]


def test_axis_column_after_numbered_names_is_the_axis(tmp_path):
    rows = [["Wavelength", "S1", "S2", "S3", "S4", "S5"], *POINTS]
    spectra = read(write_file(tmp_path, format_table(row[::-1] for row in rows)))
    assert_array_equal(spectra.values, VALUES[::-1])


@pytest.mark.parametrize("cell", ["", "NaN", "ca. 0.3"])
def test_invalid_first_value_does_not_turn_its_row_into_labels(tmp_path, cell):
    rows = [["Wavelength", *IDS], [1100, cell, *POINTS[0][2:]], *POINTS[1:]]
    with pytest.raises(DataError, match="line 2, column 'a'"):
        read(write_file(tmp_path, format_table(rows)))


def test_second_row_table_with_other_wavelengths_is_rejected(tmp_path):
    header = ["id", "fat", *(x + 50 for x in WAVELENGTHS)]
    with pytest.raises(DataError, match="line 4: a second table"):
        read(write_file(tmp_path, format_table([*ROWS[:3], header, *ROWS[3:]])))


def test_pairs_on_other_ranges_are_read_one_at_a_time(tmp_path):
    shifted_axis = [x + 6 for x in WAVELENGTHS]
    path = write_file(tmp_path, format_pairs([WAVELENGTHS, shifted_axis]))
    with pytest.raises(DataError, match=r"'b' has 8 wavelengths, 1106 to 1120 nm.*`block`"):
        read(path)
    spectra = read(path, block="b")
    assert_array_equal(spectra.axis.positions, shifted_axis)
    assert_array_equal(spectra.values, VALUES[1:2])


def test_pairs_with_a_short_scan_keep_the_common_wavelengths(tmp_path):
    spectra = read(write_file(tmp_path, format_pairs([WAVELENGTHS[:4], WAVELENGTHS])))
    assert spectra.ids == ("a", "b")
    assert_array_equal(spectra.values, VALUES[:2, :4])
    assert any("'a' has only 4 wavelengths" in note for note in spectra.notes)


def test_pairs_in_different_units_are_rejected(tmp_path):
    with pytest.raises(DataError, match="absorbance and in percent transmittance"):
        read(write_file(tmp_path, format_pairs([WAVELENGTHS] * 2, ("Abs", "%T"))))


@pytest.mark.parametrize("column", [2, 5, 9])
def test_column_with_a_blank_heading_is_named_in_a_note(tmp_path, column):
    rows = make_valid_rows()
    rows[0][column] = ""
    spectra = read(write_file(tmp_path, format_rows(rows)))
    assert_array_equal(spectra.values, np.delete(VALUES, column - 2, axis=1))
    assert f"column {column + 1}, which has no heading" in spectra.notes[0]


def test_map_coordinates_are_not_ids(tmp_path):
    rows = [["", "", *WAVELENGTHS], *([i // 2, i % 2, *VALUES[i]] for i in range(5))]
    spectra = read(write_file(tmp_path, format_table(rows, "\t")))
    assert (spectra.group_column, len(spectra.columns)) == (None, 2)
    assert_array_equal(spectra.values, VALUES)


@pytest.mark.parametrize(
    ("address", "message"), [("XFD20000", "reaches to XFD20000"), ("P3", "row 3.*'checked'")]
)
def test_stray_workbook_cell_is_named(tmp_path, address, message):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"strings_to_numbers": True}) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(ROWS):
            sheet.write_row(index, 0, row)
        sheet.write(address, "checked")
    with pytest.raises(DataError, match=message):
        read(tmp_path / "a.xlsx")


def test_range_and_block_options_are_obeyed_or_rejected(tmp_path):
    path = write_file(tmp_path, format_table([["nm", *IDS], *POINTS]))
    assert_array_equal(read(path, first_column=1104, last_column=1110).values, VALUES[:, 2:6])
    assert_array_equal(read(path, block="c").values, VALUES[2:3])
    with pytest.raises(SettingsError, match="no blocks"):
        read(write_file(tmp_path, format_rows(ROWS)), block="c")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@fuzz_settings
@given(
    corrupted_files(
        [text.encode() for text in [*TABLES.values(), format_pairs([WAVELENGTHS[:6], WAVELENGTHS])]]
    )
)
def test_corrupted_table_is_valid_or_rejected(tmp_path, content):
    try:
        spectra = read(write_file(tmp_path, content))
    except WavepickError:
        return
    assert spectra.values.shape == (len(spectra.ids), len(spectra.axis))
    assert np.isfinite(spectra.values).all()

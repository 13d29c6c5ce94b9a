import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.spectra_files import fuzz_settings, write_file
from wavepick.engine.spectra.readers.tabular.plain_decimals import parse_plain_decimals
from wavepick.engine.spectra.reading import read


@pytest.mark.parametrize(("delimiter", "separator"), [(",", "."), (";", ","), ("\t", ".")])
def test_values_equal_float_bit_for_bit(delimiter, separator):
    rng = np.random.default_rng(0)
    numbers = rng.uniform(-0.99, 0.99, (200, 50)) * 10.0 ** rng.integers(-8, 8, (200, 50))
    cells = [[f"{number:#.{rng.integers(0, 9)}f}" for number in row] for row in numbers]
    lines = [delimiter.join(row).replace(".", separator) for row in cells]
    expected = np.array([float(cell) for row in cells for cell in row])
    assert parse_plain_decimals(lines, 50, delimiter, separator).tobytes() == expected.tobytes()


@pytest.mark.parametrize("decimal_count", range(15))
def test_fixed_width_values_equal_float_bit_for_bit(decimal_count):
    numbers = np.random.default_rng(0).uniform(-9, 9, (100, 20))
    cells = [[f"{number:#.{decimal_count}f}" for number in row] for row in numbers]
    expected = np.array([float(cell) for row in cells for cell in row])
    values = parse_plain_decimals(list(map(",".join, cells)), 20, ",", ".")
    assert values.tobytes() == expected.tobytes()


@pytest.mark.parametrize("cell", ["--1.5", "1-.5", "1.5-", "1,5", "1.x", "+.5", "1./", "1.:"])
def test_malformed_cell_of_the_common_width_is_declined(cell):
    assert parse_plain_decimals(["1.5,2.5", f"3.5,{cell}"], 2, ",", ".") is None


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_special_rows_far_down_a_large_table_are_recognized(tmp_path, line_end):
    values = np.random.default_rng(0).uniform(-1, 1, (2000, 100)).round(4)
    header = ",".join(["id", *map(str, range(900, 1100, 2)), "lot"])
    names = [f"S{index}" for index in range(2000)]
    cells = [*names[:700], '"a,\nb"', *names[701:900], "'=1", *names[901:]]
    lines = [
        ",".join([cell, *map("{:.4f}".format, row), "L1"])
        for cell, row in zip(cells, values, strict=True)
    ]
    lines[1800:1800] = [lines[0].replace("S0", "Median")]
    lines[1500:1500] = [header]
    lines[1200:1200] = [""]
    names[700], names[900] = "a, b", "=1"
    spectra = read(write_file(tmp_path, line_end.join([header, *lines])))
    assert (spectra.ids, spectra.columns) == (tuple(names), {"lot": ("L1",) * 2000})
    assert np.array_equal(spectra.values, values)
    assert "line 1805 is a summary row" in spectra.notes[0]


CELLS = st.sampled_from(["1.5", "-20.25", "0.0"]) | st.text("0123456789.-+e ,é", max_size=11)


@fuzz_settings
@given(st.lists(st.lists(CELLS, min_size=1, max_size=3).map(",".join), min_size=1, max_size=3))
def test_anything_but_plain_decimals_is_declined(lines):
    number = r"-?[0-9]{1,7}\.[0-9]{0,8}"
    values = parse_plain_decimals(lines, 2, ",", ".")
    if all(re.fullmatch(f"{number},{number}", line) for line in lines):
        assert values.tolist() == [float(cell) for line in lines for cell in line.split(",")]
    elif values is not None:  # longer numbers of one width
        assert all(re.fullmatch(r"-?[0-9]+\.[0-9]*,-?[0-9]+\.[0-9]*", line) for line in lines)


def test_rows_of_unequal_length_are_declined():
    assert parse_plain_decimals(["1.0,2.0,3.0", "4.0"], 2, ",", ".") is None

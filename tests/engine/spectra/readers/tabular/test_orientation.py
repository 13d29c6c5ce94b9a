from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.spectra_files import format_rows, write_file
from wavepick.engine.errors import DataError
from wavepick.engine.prediction.alignment import get_default_read_options
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.reading import read, read_each

SAMPLE_COUNT = 12
POINT_COUNT = 40
RNG = np.random.default_rng(0)
SAMPLE_INDICES = np.arange(SAMPLE_COUNT)
POINT_INDICES = np.arange(POINT_COUNT)
SMOOTH = read("sample:tecator").values[:SAMPLE_COUNT, 30 : 30 + POINT_COUNT]
VALUES = {
    "smooth": SMOOTH,
    "noise": RNG.uniform(0, 2, SMOOTH.shape),
    # Variance between samples is much lower than between adjacent channels.
    "lines": RNG.exponential(1, POINT_COUNT) ** 3 * RNG.normal(1, 0.05, SMOOTH.shape),
    "dilutions": np.outer(1 + SAMPLE_INDICES, SMOOTH[0]),
}
AXES = {
    "channels": 1 + POINT_INDICES,
    "nm": 900 + POINT_INDICES,
    "band": 1100 + 2 * POINT_INDICES,
    "diodes": 908.125 + 6.25 * POINT_INDICES,
}
SAMPLE_IDS = {
    "counted": 1 + SAMPLE_INDICES,
    "from 101": 101 + SAMPLE_INDICES,
    "tens": 10 + 10 * SAMPLE_INDICES,
    "with gaps": 2000 + np.cumsum(RNG.integers(1, 9, SAMPLE_COUNT)),
    "lab numbers": 20240001 + SAMPLE_INDICES,
    "shuffled": 1 + RNG.permutation(900)[:SAMPLE_COUNT],
    "minutes": SAMPLE_INDICES / 2,
    "by R": np.array([f"X{index + 1}" for index in SAMPLE_INDICES]),
}


def write_table(directory, first_header, axis, names, values, layout="rows"):
    rows = [[first_header, *axis], *([name, *row] for name, row in zip(names, values, strict=True))]
    rows = rows if layout == "rows" else zip(*rows, strict=True)
    return write_file(directory, format_rows(map(str, row) for row in rows))


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("kind", VALUES)
def test_orientation_is_correct_or_layout_is_required(tmp_path, kind, layout):
    for axis, names, first_header in product(AXES, SAMPLE_IDS, ["", "id", "Wavelength"]):
        case = f"{axis}, {names}, {first_header!r}"
        path = write_table(
            tmp_path, first_header, AXES[axis], SAMPLE_IDS[names], VALUES[kind], layout
        )
        try:
            spectra = read(path)
        except DataError as error:
            assert "layout='rows'" in str(error), case  # noqa: PT017
            is_consistent_header = first_header in ("", "id" if layout == "rows" else "Wavelength")
            has_plain_axis = axis in ("band", "diodes")
            assert not (is_consistent_header and (kind == "smooth" or has_plain_axis)), case
            spectra = read(path, layout=layout)
        assert_array_equal(spectra.values, VALUES[kind], case)


@pytest.mark.parametrize("kind", ["noise", "lines", "dilutions"])
def test_numbered_samples_and_channels_with_ambiguous_values_require_layout(tmp_path, kind):
    with pytest.raises(DataError, match=r"wavelengths or the names of samples.*layout='rows'"):
        read(write_table(tmp_path, "", AXES["channels"], SAMPLE_IDS["counted"], VALUES[kind]))


@pytest.mark.parametrize("names", ["counted", "tens", "shuffled", "by R"])
def test_smooth_first_spectrum_is_not_parsed_as_header(tmp_path, names):
    rows = ([name, *row] for name, row in zip(SAMPLE_IDS[names], SMOOTH, strict=True))
    with pytest.raises(DataError, match="`header_line`"):
        read(write_file(tmp_path, format_rows(map(str, row) for row in rows)))


@pytest.mark.parametrize("column_index", [0, POINT_COUNT])
def test_reference_column_with_axis_header_does_not_transpose_table(tmp_path, column_index):
    headers = np.insert(AXES["nm"].astype(object), column_index, "Peak wavelength")
    values = np.insert(VALUES["noise"], column_index, 700 + 5 * SAMPLE_INDICES, axis=1)
    spectra = read(
        write_table(tmp_path, "id", headers, [f"meat {index}" for index in SAMPLE_INDICES], values)
    )
    assert_array_equal(spectra.values, VALUES["noise"])


def test_micrometre_axis_in_value_range_is_parsed_as_header(tmp_path):
    axis = (2.5 + 0.0062 * POINT_INDICES).round(3)
    spectra = read(
        write_table(tmp_path, "meat", axis, [f"cut {index}b" for index in SAMPLE_INDICES], SMOOTH)
    )
    assert_array_equal(spectra.axis.positions, axis)


def test_zero_above_id_column_is_not_a_wavelength(tmp_path):
    spectra = read(write_table(tmp_path, 0, AXES["band"], SAMPLE_IDS["counted"], SMOOTH))
    assert_array_equal(spectra.values, SMOOTH)


def test_lab_sheet_with_nonconsecutive_ids_is_rejected(tmp_path):
    with pytest.raises(DataError, match="no wavelengths"):
        read(
            write_table(
                tmp_path, "Lot", ["fat", "ash"], SAMPLE_IDS["with gaps"], VALUES["noise"][:, :2]
            )
        )


FILTERS = [1445, 1680, 1722, 1734, 1759, 1778, 1818, 1940, 1982, 2100]
FILTERS += [2139, 2180, 2190, 2208, 2230, 2270, 2310, 2336, 2348, 2380]


def make_photometer_table(rng, channel_count):
    """Return filters, sample ids and values. Samples may be sorted by content, and so be smooth."""
    sample_count = rng.choice([3, 8, 24, 60, 150])
    filters = rng.choice(FILTERS, channel_count, replace=False)
    filters = [np.sort(filters), np.sort(filters)[::-1], filters][rng.integers(3)]
    steps = [np.ones(sample_count, int), rng.integers(1, 4, sample_count)][rng.integers(2)]
    if sample_count < 100:
        steps *= rng.choice([1, 1, 2, 10])
    names = rng.choice([0, 100, 400, 1000, 20240000]) + np.cumsum(steps)
    content = rng.uniform(0, 1, sample_count)
    content = np.sort(content) if rng.integers(2) else content
    values = rng.uniform(0.1, 0.5, channel_count) + np.outer(content, rng.random(channel_count))
    return filters, names, values.round(4)


@pytest.mark.parametrize("channel_count", range(2, 21))
def test_photometer_table_is_never_transposed_silently(tmp_path, channel_count):
    rng = np.random.default_rng(channel_count)
    for corner, layout in product(
        ["", "No.", "Sample", "Wavelength", "Filter"], ["rows", "columns"]
    ):
        filters, names, values = make_photometer_table(rng, channel_count)
        path = write_table(tmp_path, corner, filters, names, values, layout)
        case = f"{corner!r}, {layout}, {filters}, {names}"
        try:
            spectra = read(path)
        except DataError as error:
            assert error.parameter == "layout", case  # noqa: PT017
            spectra = read(path, layout=layout)
        assert_array_equal(spectra.values, values[:, np.argsort(filters)], case)


@pytest.mark.parametrize("channel_count", [2, 6, 10])
def test_photometer_table_with_numbered_samples_needs_no_layout(tmp_path, channel_count):
    values = np.linspace(0.2, 0.9, 24 * channel_count).reshape(24, -1)
    spectra = read(write_table(tmp_path, "No.", FILTERS[:channel_count], range(1001, 1025), values))
    assert spectra.ids[0] == "1001"
    assert_array_equal(spectra.values, values)


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("shift", [0, 3])
def test_model_axis_settles_ambiguous_layout(tmp_path, layout, shift):
    values = VALUES["noise"][:, :6]
    path = write_table(tmp_path, "", FILTERS[:6], 1001 + SAMPLE_INDICES, values, layout)
    with pytest.raises(DataError, match="layout='rows'"):
        read(path)
    options = get_default_read_options(Spectra.from_arrays(values, np.add(FILTERS[:6], shift)))
    for spectra in (read(path, **options), *read_each(path, **options)):
        assert_array_equal(spectra.values, values)

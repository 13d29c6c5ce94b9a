import numpy as np
import pytest

from support.spectra_files import build_spc_bytes, write_file
from wavepick.engine.spectra.readers.stitching import stitch_scan
from wavepick.engine.spectra.reading import read


def test_adjacent_repeats_are_averaged():
    positions = np.array([9.0, 8, 7, 7, 6, 5])
    scan = stitch_scan(positions, np.array([[1.0, 2, 3, 5, 6, 7]]))
    assert scan.positions.tolist() == [9, 8, 7, 6, 5]
    assert scan.values.tolist() == [[1, 2, 4, 6, 7]]
    assert scan.notes == ("Averaged the repeated points at 7.",)


@pytest.mark.parametrize("sign", [1, -1])
def test_detector_overlap_is_cut_at_its_middle(sign):
    positions = sign * np.concatenate([np.arange(1.0, 11), np.arange(6.0, 16)])
    scan = stitch_scan(positions, np.repeat([[1.0, 2]], 10, axis=1))
    assert scan.positions.tolist() == [sign * position for position in range(1, 16)]
    assert scan.values.tolist() == [[1] * 8 + [2] * 7]
    assert f"from {sign * 10} to {sign * 6}" in scan.notes[0]


@pytest.mark.parametrize(
    "positions",
    [
        np.tile(np.arange(10.0), 2),
        np.concatenate([np.arange(10.0), np.arange(10.0) + 0.05]),
        np.repeat(np.arange(10.0), 2),
        np.concatenate([np.arange(10.0, 20), np.arange(10.0)]),
        np.array([1.0, 2, 3, 40, 5, 6, 7, 8, 9]),
    ],
    ids=["stacked", "stacked and shifted", "long table", "swapped ranges", "typing error"],
)
def test_other_disorder_is_unchanged(positions):
    scan = stitch_scan(positions, np.ones((1, len(positions))))
    assert (scan.positions.tolist(), scan.notes) == (positions.tolist(), ())


def test_instrument_file_is_stitched(tmp_path):
    content = build_spc_bytes([[1, 2, 3, 5, 6, 7]], positions=[906, 905, 904, 904, 903, 902])
    spectra = read(write_file(tmp_path, content))
    assert spectra.values.tolist() == [[7, 6, 4, 2, 1]]
    assert spectra.notes == ("Averaged the repeated points at 904.",)

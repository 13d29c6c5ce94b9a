"""For any corrupted file, a reader returns valid spectra or a WavepickError, in bounded memory."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.spectra_files import (
    VALUES,
    build_jcamp_text,
    build_spc_bytes,
    corrupted_files,
    format_rows,
    fuzz_settings,
    make_valid_rows,
    write_file,
)
from wavepick.engine.errors import WavepickError
from wavepick.engine.spectra.reading import read

ROWS = make_valid_rows()
NUMBERS = [index * index % 23 for index in range(20)] + [5] * 12
TABLES = [
    format_rows(ROWS),
    "Title\n" + format_rows(ROWS, ";").replace(".", ","),
    format_rows(zip(*ROWS, strict=True), "\t"),
    format_rows([[f'"{row[0]}"', *row[1:4]] for row in ROWS], " "),
    "900,0.5\n902,0.6\n904,0.8\n906,0.7\n",
]
ORIGINALS = {
    "a.csv": [text.encode() for text in TABLES],
    "a.jdx": [build_jcamp_text(NUMBERS, form).encode() for form in ("AFFN", "SQZDUP", "DIFDUP")],
    "a.spc": [build_spc_bytes(VALUES), build_spc_bytes(VALUES[:1], "i2", ">", range(8))],
}


def assert_valid_or_rejected(path, **options):
    tracemalloc.start()
    try:
        spectra = read(path, **options)
    except WavepickError:
        return
    finally:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < 60e6
    assert spectra.values.shape == (len(set(spectra.ids)), len(spectra.axis))
    assert spectra.values.size
    assert np.isfinite(spectra.values).all()
    assert spectra.axis.positions is None or (np.diff(spectra.axis.positions) > 0).all()
    assert all(len(cells) == len(spectra) for cells in spectra.columns.values())


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ORIGINALS)
@fuzz_settings
@given(st.data())
def test_corrupted_file_is_valid_or_rejected(tmp_path, name, data):
    assert_valid_or_rejected(
        write_file(tmp_path, data.draw(corrupted_files(ORIGINALS[name])), name)
    )


@fuzz_settings
@given(
    corrupted_files(ORIGINALS["a.csv"]),
    st.fixed_dictionaries(
        {},
        optional={
            "layout": st.sampled_from(["rows", "columns"]),
            "header_line": st.integers(0, 7),
            "delimiter": st.sampled_from(["comma", "space"]),
            "decimal": st.sampled_from(["comma", "point"]),
            "first_column": st.sampled_from(["fat", "1102", "2"]),
            "last_column": st.sampled_from(["id", "1102"]),
        },
    ),
)
def test_corrupted_table_with_arbitrary_options_is_valid_or_rejected(tmp_path, content, options):
    assert_valid_or_rejected(write_file(tmp_path, content), **options)


@fuzz_settings
@given(
    corrupted_files(
        [format_rows([row[:3] for row in ROWS], delimiter).encode() for delimiter in ",; "]
    )
)
def test_corrupted_lab_sheet_is_valid_or_rejected(tmp_path, content):
    spectra = write_file(tmp_path, format_rows([[row[0], *row[3:]] for row in ROWS]))
    assert_valid_or_rejected(spectra, references=write_file(tmp_path, content, "lab.csv"))

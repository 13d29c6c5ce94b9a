import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.spectra_files import fuzz_settings
from wavepick.engine.report.tables import format_delimited
from wavepick.engine.utils.escaping import escape_csv_formula, unescape_csv_formula

CHARACTERS = '=+-@,;\t\r\n "a'


@fuzz_settings
@given(st.text(CHARACTERS, max_size=8), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_under_any_separator(text, written_separator):
    content = format_delimited([[text, "x", text]], written_separator)
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(content, newline=""), delimiter=separator):
            assert not any(re.match(r" *[=+\-@]", cell) for cell in row)


@fuzz_settings
@given(st.text(CHARACTERS + "1.", max_size=8))
def test_unescape_inverts_escape(text):
    assert unescape_csv_formula(escape_csv_formula(text)) == text


@fuzz_settings
@given(st.text(CHARACTERS + "1.'", max_size=8))
def test_text_that_was_read_survives_another_round_trip(cell):
    text = unescape_csv_formula(cell)
    assert unescape_csv_formula(escape_csv_formula(text)) == text
    assert escape_csv_formula(escape_csv_formula(text)) == escape_csv_formula(text)


@pytest.mark.parametrize("text", ["-1,5", "1.2, -3.4", "it's", "'a", "a-b"])
def test_numbers_and_plain_text_are_unchanged(text):
    assert escape_csv_formula(text) == unescape_csv_formula(text) == text

import csv
import io
import json
import math
import random

import pytest

from wavepick.engine.report.tables import Table, format_delimited


def read_csv(table):
    return list(csv.reader(io.StringIO(table.to_csv(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tA", " =1", "\rA"])
def test_csv_escapes_formulas_in_cells_and_headers(text):
    assert read_csv(Table([text], [[text]])) == [["'" + text]] * 2


@pytest.mark.parametrize("text", ["007", "-12.5", "+1e3", 'a,"b"', "two\nlines", "a\rb", "ä"])
def test_csv_leaves_other_text_unchanged(text):
    assert read_csv(Table(["id"], [[text]]))[1] == [text]


def test_csv_and_json_keep_full_precision_and_omit_nan():
    table = Table(["a", "b", "c"], [[-1 / 3, math.nan, None]])
    assert read_csv(table)[1] == [repr(-1 / 3), "", ""]
    assert json.loads(table.to_json()) == [{"a": -1 / 3, "b": None, "c": None}]
    assert json.loads(Table(["a"], []).to_json()) == []


def test_text_escapes_control_characters():
    text = Table(["id"], [["\x1b[2J\x9b\u202eA\nB"]]).to_text()
    assert text == "id\n\\x1b[2J\\x9b\\u202eA\\nB\n"


def test_text_aligns_decimal_points_and_wide_characters():
    table = Table(["id", "x"], [["試料", 12.3456], ["a", -0.0001], ["b", 20.0], ["c", None]])
    assert table.to_text().splitlines() == [
        "id        x",
        "試料  12.35",
        "a      0.00",
        "b     20.00",
        "c",
    ]


@pytest.mark.parametrize(("value", "text"), [(1.23456e-9, "1.235e-09"), (1.23456e12, "1.235e+12")])
def test_text_keeps_significant_digits_at_extreme_magnitudes(value, text):
    assert Table(["x"], [[value]]).to_text().split() == ["x", text]


def test_long_last_column_wraps_between_words():
    table = Table(["rank", "predictors"], [[1, "1000 1002 1004 1006 1008"]])
    assert table.to_text(24).splitlines()[1:] == ["   1  1000 1002 1004", "      1006 1008"]


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", "."), (",", ",")])
def test_spectral_row_round_trips_exactly(separator, mark):
    generator = random.Random(0)
    values = [generator.uniform(-1, 1) * 10.0**power for power in range(-300, 300, 7)]
    row = ["=a,b", None, 3, *values, 1e16, 5e-324, math.nan, 1.0, -math.inf]
    (cells,) = csv.reader([format_delimited([row], separator, mark)], delimiter=separator)
    assert cells[:3] == ["'=a,b", "", "3"]
    parsed = [float(cell.replace(mark, ".")) if cell else None for cell in cells[3:]]
    assert parsed == [*values, 1e16, 5e-324, None, 1.0, None]

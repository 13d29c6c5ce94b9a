"""Writers and corrupters of small spectra files. They share no code with the readers."""

import struct
from itertools import groupby, pairwise

import numpy as np
import xlsxwriter
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

WAVELENGTHS = [1100 + 2 * j for j in range(8)]
IDS = ["a", "b", "c", "d", "é"]
FAT = [4.5, 12.25, 7.0, 30.125, 9.75]
VALUES = np.round(np.random.default_rng(3).uniform(-0.2, 2, (5, 8)), 5)

fuzz_settings = settings(
    max_examples=250,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def make_valid_rows():
    rows = [[name, fat, *row] for name, fat, row in zip(IDS, FAT, VALUES.tolist(), strict=True)]
    return [list(map(str, row)) for row in [["id", "fat", *WAVELENGTHS], *rows]]


def format_rows(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def write_file(directory, content, name="data.csv"):
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def save_workbook(path, sheets, origin=(0, 0)):
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(origin[0] + row_index, origin[1], row)
    return path


def _encode_asdf_number(number, positive, negative):
    digits = str(abs(number))
    return (negative if number < 0 else positive)[int(digits[0])] + digits[1:]


def _encode_asdf_line(numbers, form):
    if form in ("AFFN", "PAC"):
        return "".join(f" {number}" if form == "AFFN" else f"{number:+}" for number in numbers)
    tokens = [_encode_asdf_number(number, "@ABCDEFGHI", "@abcdefghi") for number in numbers]
    if "DIF" in form:
        tokens[1:] = [
            _encode_asdf_number(current - previous, "%JKLMNOPQR", "%jklmnopqr")
            for previous, current in pairwise(numbers)
        ]
    if "DUP" not in form:
        return "".join(tokens)
    runs = [(token, len(list(run))) for token, run in groupby(tokens)]
    return "".join(
        token + (_encode_asdf_number(count, " STUVWXYZs", "") if count > 1 else "")
        for token, count in runs
    )


def build_jcamp_text(numbers, form="DIFDUP", unit="ABSORBANCE"):
    """Return a JCAMP-DX file of the integers `numbers` at 1000, 1002, ... nm, with YFACTOR 0.5."""
    step = 12 if "DIF" in form else 13  # a line of differences starts with the check value
    lines = [
        f"{1000 + 2 * start}{_encode_asdf_line(numbers[start : start + 13], form)}"
        for start in range(0, len(numbers), step)
    ]
    return "\n".join(
        [
            "##TITLE=made up\n##JCAMP-DX=4.24\n##SPECTROMETER/DATA SYSTEM=Bench 1",
            f"##DATE=24/01/31\n##TIME=10:00:00\n##XUNITS=NANOMETERS\n##YUNITS={unit}",
            f"##XFACTOR=1\n##YFACTOR=0.5\n##FIRSTX=1000\n##LASTX={998 + 2 * len(numbers)}",
            f"##NPOINTS={len(numbers)}\n##XYDATA=(X++(Y..Y))",
            *lines,
            "##END=\n",
        ]
    )


def build_spc_bytes(values, kind="f4", order="<", positions=None):
    """Return an SPC file from 4000 to 400 cm-1, or at `positions`. Integers are scaled by 0.5."""
    values = np.asarray(values)
    flags = 0x01 if kind == "i2" else 0
    if len(values) > 1:
        flags |= 0x04
    if positions is not None:
        flags |= 0x80
    exponent = {"f4": -128, "i4": 31, "i2": 15}[kind]
    version = 0x4B if order == "<" else 0x4C
    fields = (flags, version, 0, exponent, values.shape[1], 4000, 400, len(values), 1, 2)
    data = struct.pack(order + "BBBbIddIBB", *fields).ljust(512, b"\0")
    if positions is not None:
        data += np.array(positions, order + "f4").tobytes()
    for row in values:
        data += struct.pack("Bb", 0, exponent).ljust(32, b"\0") + row.astype(order + kind).tobytes()
    return data


_FUZZ_TOKENS = [
    b",",
    b";",
    b"\t",
    b" ",
    b'"',
    b"\n",
    b"\r",
    b".",
    b"-",
    b"\0",
    b"\xff\xff\xff\x7f",
    b"9" * 30,
    b"e999",
    b"NaN",
    b"true",
    b"[",
    b"]",
    b"s99999999999",
    b"##",
    b"M",
    b"\x80",
    "\u0663".encode(),
    "\u00b2".encode(),
]


@st.composite
def corrupted_files(draw, originals):
    """Draw one of `originals` with bytes truncated, overwritten, inserted or deleted."""
    data = draw(st.sampled_from(originals))
    for _ in range(draw(st.integers(1, 4))):
        offset = draw(st.integers(0, len(data)) | st.integers(0, min(len(data), 32)))
        inserted = draw(st.sampled_from([b"", *_FUZZ_TOKENS]) | st.binary(max_size=4))
        removed_count = draw(st.sampled_from([0, 1, len(inserted), len(inserted), 20, len(data)]))
        data = data[:offset] + inserted + data[offset + removed_count :]
    return data

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given

from support.resources import require_shared_file
from support.spectra_files import corrupted_files, fuzz_settings, write_file
from wavepick.engine.errors import DataError, SettingsError, WavepickError
from wavepick.engine.spectra.readers.dialects.vendors import DIALECTS
from wavepick.engine.spectra.readers.registry import select_reader
from wavepick.engine.spectra.reading import read, read_each

X = [400.5 + 2 * index for index in range(8)]
Y = [41.25, 43.5, 47.125, 45.0, 44.75, 40.5, 39.25, 42.0]
OTHER_Y = [value + 1 for value in Y]


def format_points(template):
    """Return a line for each point: `x`, the result `y`, another signal `s`, the index `i`."""
    return "".join(
        template.format(x=x, y=y, s=y + 1, i=index) + "\n"
        for index, (x, y) in enumerate(zip(X, Y, strict=True))
    )


def join_numbers(numbers, delimiter="\t", prefix=""):
    return delimiter.join(f"{prefix}{number}" for number in numbers)


BWTEK_HEADINGS = (
    "Pixel;Wavelength;Wavenumber;Raman Shift;Dark;Reference;Raw data #1;Dark Subtracted #1;"
    "%TR #1;Absorbance #1;\n"
)
CARY_HEADINGS = "a,,b,,\nWavelength (nm),Abs,Wavelength (nm),Abs,\n"
HORIBA_PREAMBLE = "#Acq. time (s)=\t10\n#AxisUnit[0]=Cnt\n#AxisUnit[1]=1/cm\n"
HORIBA_MAP = f"\t\t{join_numbers(X)}\n-2\t0\t{join_numbers(Y)}\n-2\t5\t{join_numbers(OTHER_Y)}\n"

# (dialect, text, axis unit, value unit, spectrum count)
EXPORTS = {
    "sed": (
        "Spectral Evolution",
        "Channels: 8\nData:\nChan.#\tWvl\tRad. (Ref.)\tRad. (Target)\tReflect. %\n"
        + format_points("{i}\t {x}\t9.1E+001\t{s}\t {y}"),
        "nm", "percent reflectance", 1,
    ),
    "sed without ratio": (
        "Spectral Evolution",
        "Data:\nWvl\tRad. (Ref.)\tRad. (Target)\n" + format_points("{x}\t{s}\t{y}"),
        "nm", "radiance", 1,
    ),
    "svc": (
        "SVC",
        "/*** Spectra Vista SIG Data ***/\nexternal data dark= 0,0\ndata= \n"
        + format_points("{x}  100.0  {s}  {y}"),
        "nm", "percent reflectance", 1,
    ),
    "avantes": (
        "Avantes",
        "name: A1\0\0\0\nWave   ;Dark ;Ref  ;Sample ;Transmittance\n"
        "[nm]   ;[counts];[counts];[counts];[%]\n\n" + format_points("{x};1;9;{s};{y}"),
        "nm", "percent transmittance", 1,
    ),
    "avantes rearranged": (
        "Avantes",
        ";Absorbance;Wave;Dark;Sample;status\n" + format_points(";{y};{x};1;{s};checked"),
        "nm", "absorbance", 1,
    ),
    "jaz": (
        "Ocean",
        ">>>>>Begin Processed Spectral Data<<<<<\nW\tD\tR\tS\tP\n"
        + format_points("{x}\t1\t9\t{s}\t{y}") + ">>>>>End Processed Spectral Data<<<<<\n",
        "nm", "", 1,
    ),
    "oceanview": (
        "Ocean",
        "XAxis mode: Raman shifts\n>>>>>Begin Spectral Data<<<<<\n" + format_points("{x}\t{y}"),
        "cm-1", "", 1,
    ),
    "bwtek raman": (
        "B&W Tek",
        f"laser_wavelength;785\n{BWTEK_HEADINGS}9; ; ; ;1;65535;2;1;0;0;\n"
        + format_points("{i};80{i};1200{i};{x};1;65535;{s};{y};0;0;"),
        "cm-1", "intensity", 1,
    ),
    "bwtek absorbance": (
        "B&W Tek",
        f"laser_wavelength;0\n{BWTEK_HEADINGS}"
        + format_points("{i};{x};1200{i};-{i};1;90{i};{s};{s};{s};{y};"),
        "nm", "absorbance", 1,
    ),
    "wasatch": (
        "Wasatch",
        "ENLIGHTEN Version,4\nTechnique,Raman\nPixel Count,8\n\n"
        "Pixel,Wavelength,Wavenumber,Processed,Raw\n" + format_points("{i},80{i},{x},{y},{s}"),
        "cm-1", "intensity", 1,
    ),
    "cary": (
        "Cary",
        CARY_HEADINGS + format_points("{x},{y},{x},{s},") + "\n7 days,\nScan Software Version: 5\n",
        "nm", "absorbance", 2,
    ),
    "jasco": (
        "JASCO",
        "TITLE,a\nXUNITS,1/CM\nYUNITS,%T\nNPOINTS,8\nXYDATA\n" + format_points("{x},{y}")
        + "\n##### Extended Information\n[Comments]\nAccumulation,16\n",
        "cm-1", "percent transmittance", 1,
    ),
    "jasco channels": (
        "JASCO",
        "XUNITS\tNANOMETERS\nYUNITS\tCD[mdeg]\nY2UNITS\tHT[V]\nXYDATA\n"
        + format_points("{x}\t{y}\t{s}"),
        "nm", "cd[mdeg]", 1,
    ),
    "perkinelmer": (
        "PerkinElmer ASCII",
        "PE IR   SPECTRUM  ASCII   PEDS  1.60\n -1\n405 350 NORM\n#GR\nCM-1\nA\n1\n0\n4\n2\n8\n"
        "#DATA\n" + format_points("{x}\t{y}  "),
        "cm-1", "absorbance", 1,
    ),
    "omnic": (
        "OMNIC CSV", format_points("{x:.6e};{y:.6e}").replace("e+", "e+0"), "", "", 1,
    ),
    "horiba": ("Horiba", HORIBA_PREAMBLE + format_points("{x}\t{y}"), "cm-1", "intensity", 1),
    "horiba map": ("Horiba", HORIBA_PREAMBLE + HORIBA_MAP, "cm-1", "intensity", 2),
    "horiba bare map": ("Horiba map", HORIBA_MAP, "", "", 2),
    "renishaw": (
        "Renishaw text",
        "#X\t\t#Y\t\t#Wave\t\t#Intensity\n"
        + format_points("0\t0\t{x}\t{y}") + format_points("0\t1\t{x}\t{s}"),
        "", "intensity", 2,
    ),
    "scio": (
        "SCiO",
        f"num_records,2\nid,{join_numbers(X, ',', 'spectrum_')},{join_numbers(X, ',', 'wr_raw_')}\n"
        f"int{',float' * 16}\na,{join_numbers(Y + X, ',')}\nb,{join_numbers(OTHER_Y + X, ',')}\n",
        "nm", "", 2,
    ),
    "asd": (
        "ASD text",
        "Text conversion of header file a.asd\n\0\0\0\n10 white references\n\nWavelength\ta.asd\n"
        + format_points("{x}\t {y} "),
        "nm", "", 1,
    ),
    "witec": (
        "WITec",
        "".join(
            f"[SpectrumHeader]\nTitle = {title}\n\n[SpectrumData]\n{format_points(template)}\n"
            for title, template in [("a", "{x},{y}"), ("b", "{x},{s}")]
        ),
        "", "", 2,
    ),
}  # fmt: skip

CONVERSIONS = {
    "unchanged": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\0", "").encode("utf-16"),
}


def write_export(directory, key, name="scan.txt"):
    return write_file(directory, EXPORTS[key][1], name)


def test_each_dialect_has_an_example():
    assert {dialect.name for dialect in DIALECTS} == {name for name, *_ in EXPORTS.values()}


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize("key", EXPORTS)
def test_export_gives_its_result_column_and_units(tmp_path, key, conversion):
    dialect_name, text, axis_unit, value_unit, spectrum_count = EXPORTS[key]
    path = write_file(tmp_path, CONVERSIONS[conversion](text), "scan.unknown")
    assert select_reader(path).name == dialect_name
    spectra = read(tmp_path)
    assert spectra.axis.positions.tolist() == X
    assert spectra.values.tolist() == [Y, OTHER_Y][:spectrum_count]
    assert (spectra.axis.unit, spectra.value_unit) == (axis_unit, value_unit)
    assert spectra.ids in {("scan",), ("a", "b"), ("scan:1", "scan:2")}


@pytest.mark.parametrize("key", ["svc", "avantes", "jaz", "bwtek raman", "omnic", "horiba map"])
def test_decimal_commas_are_read(tmp_path, key):
    path = write_file(tmp_path, EXPORTS[key][1].replace(".", ","))
    assert read(path).values[0].tolist() == Y
    with pytest.raises(DataError, match="decimal='point'"):
        read(path, decimal="point")


@pytest.mark.parametrize(
    ("key", "block"),
    [
        ("sed", "rad. (target)"),
        ("svc", "target"),
        ("jaz", "3"),
        ("jasco channels", "y2"),
        ("cary", "b"),
    ],
)
def test_block_selects_another_column(tmp_path, key, block):
    assert read(write_export(tmp_path, key), block=block).values.tolist() == [OTHER_Y]


@pytest.mark.parametrize(
    "options",
    [
        {"layout": "rows"},
        {"header_line": 1},
        {"delimiter": "comma"},
        {"block": "Q"},
        {"sheet": "1"},
        {"id_column": "W"},
    ],
    ids=str,
)
def test_option_that_contradicts_the_dialect_is_rejected(tmp_path, options):
    with pytest.raises(SettingsError) as error_info:
        read(write_export(tmp_path, "jaz"), **options)
    assert error_info.value.parameter in options


def test_options_that_agree_with_the_dialect_are_accepted(tmp_path):
    options = {"layout": "columns", "header_line": 2, "delimiter": "tab", "decimal": "point"}
    assert read(write_export(tmp_path, "jaz"), **options).values.tolist() == [Y]


@pytest.mark.parametrize(
    ("key", "old", "new", "message"),
    [
        ("svc", "47.125\n", "4x.125\n", "line 6: '4x.125' is not a number"),
        ("svc", "404.5", "oops", "line 6: 'oops' is not a number"),
        ("svc", "400.5", "oops", "line 4: 'oops' is not a number"),
        ("svc", "414.5", "oops", "line 11: 'oops' is not a number"),
        ("jasco", "400.5", "oops", "line 6: 'oops' is not a number"),
        ("jasco", "404.5,47.125", "lamp error", "line 8: 'lamp error' is not a number"),
        ("svc", "404.5", "454.5", "406.5 is out of order after 454.5"),
        ("svc", "47.125\n", "47,125\n", "line 6: '47,125' has another decimal separator"),
        ("jasco", ".", ",", "line 6: there are more values than the JASCO columns"),
        ("jaz", "\n404.5", "\n", "line 5: the wavelength is missing"),
        ("cary", ",48.125", ",", "spectrum 'b': there is no value at 404.5"),
        ("cary", "Abs,\n", "%T,\n", "'a' is in absorbance, but .*'b' is in percent"),
        ("cary", "414.5,42.0,", ",,", r"scan 'a' \(7 wavelengths.*resample=True"),
    ],
)
def test_damaged_or_inconsistent_export_is_rejected(tmp_path, key, old, new, message):
    with pytest.raises(DataError, match=message):
        read(write_file(tmp_path, EXPORTS[key][1].replace(old, new)))


def test_truncated_export_is_rejected(tmp_path):
    text = EXPORTS["sed"][1]
    with pytest.raises(DataError, match=r"3 of the 8 points .* truncated"):
        read(write_file(tmp_path, text[: text.index("47.125") + 1]))


def test_point_without_a_value_is_named_and_left_out(tmp_path):
    spectra = read(write_file(tmp_path, EXPORTS["oceanview"][1].replace("47.125", "-Infinity")))
    assert (spectra.empty_wavelengths, len(spectra.axis)) == (("404.5",), 7)


def test_cary_baseline_is_not_a_sample(tmp_path):
    spectra = read(write_file(tmp_path, EXPORTS["cary"][1].replace("a,,", "Baseline 100%T,,")))
    assert spectra.values.tolist() == [OTHER_Y]
    assert "Baseline 100%T" in spectra.notes[0]


def test_cary_scans_of_different_ranges_are_read_separately_or_resampled(tmp_path):
    path = write_file(tmp_path, EXPORTS["cary"][1].replace("414.5,42.0,", ",,"))
    assert [part.values.tolist() for part in read_each(path)] == [[Y[:-1]], [OTHER_Y]]
    assert read(path, resample=True).values.tolist() == [Y[:-1], OTHER_Y[:-1]]


@pytest.mark.parametrize("key", ["horiba bare map", "renishaw"])
def test_map_points_are_separate_samples_with_coordinates(tmp_path, key):
    spectra = read(write_export(tmp_path, key))
    assert (list(spectra.columns), spectra.group_column) == (["X", "Y"], None)


def test_block_selects_other_scio_columns(tmp_path):
    assert read(write_export(tmp_path, "scio"), block="wr_raw").values.tolist() == [X, X]


def test_headings_are_recognised_in_any_case(tmp_path):
    assert read(write_file(tmp_path, EXPORTS["avantes"][1].upper())).values.tolist() == [Y]


def test_shift_jis_footer_is_read(tmp_path):
    text = EXPORTS["jasco"][1] + "アパーチャー,自動\n"
    assert read(write_file(tmp_path, text.encode("cp932"))).values.tolist() == [Y]


@pytest.mark.parametrize(
    ("name", "shape", "first_value"),
    [
        ("bwtek_785.txt", (1, 2048), 24.5556),
        ("bwtek_532_blank_ends.txt", (1, 1801), 5655.2857),
        ("perkinelmer_peds.txt", (1, 181), 27.15),
        ("omnic_pva.csv", (1, 863), 0.01356988),
        ("scio_three_blocks.csv", (24, 40), 0.29219),
        ("svc_set", (24, 40), 51.03),
        ("real/1566060_09506_working.sed", (1, 2151), 23.3105),
        ("real/ACPL_D2_P1_B_1_001.sig", (1, 998), 6.13),
        ("real/avasoft8.txt", (1, 401), 252.16336),
        ("real/avantes_export.ttt", (1, 401), 3.1487),
        ("real/jazspec.jaz", (1, 2048), 0),
        ("real/wasatch-enlighten-absorbance.csv", (1, 1024), 0.18046),
        ("real/uvvis_abs.txt", (1, 61), -0.00019697),
    ],
)
def test_reference_export(name, shape, first_value):
    values = read(require_shared_file(f"cases/readers/{name}")).values
    assert (values.shape, values[0, 0]) == (shape, first_value)


@fuzz_settings
@given(data=corrupted_files([text.encode() for _, text, *_ in EXPORTS.values()]))
def test_corrupted_export_gives_a_result_or_a_wavepick_error(tmp_path, data):
    with suppress(WavepickError):
        spectra = read(write_file(tmp_path, data))
        assert spectra.values.shape == (len(spectra), len(spectra.axis))
        assert np.isfinite(spectra.values).all()

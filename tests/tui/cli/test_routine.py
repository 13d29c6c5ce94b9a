import codecs
import csv
import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from support.command_line import get_cli_error, get_cli_records, run_cli, write_csv
from support.fit_factories import make_fit
from support.instrument_simulation import (
    make_gaussian_band,
    make_mixtures,
    simulate_secondary_instrument,
)
from wavepick.engine.prediction import predict
from wavepick.engine.store import load, save

FIT = make_fit(make_mixtures(60), [[10, 20, 30]])
NEW_SPECTRA = make_mixtures(6, 1, range_fraction=0.5)
APPEND_ARGUMENTS = ("predict", "fit.wpk", "scans", "--append", "-o")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(FIT, "fit.wpk")
    Path("scans").mkdir()
    write_scan("mon.csv", 0, "Müsli")


def write_scan(name, row, sample):
    write_csv(Path("scans", name), replace(NEW_SPECTRA.take([row]), ids=(sample,), columns={}))


def read_rows(name, delimiter=","):
    with Path(name).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream, delimiter=delimiter))


def test_result_columns_and_csv_dialect_are_configurable():
    write_scan("tue.csv", 1, "=1;2")
    flags = "--columns", "id=Probe,Predicted=Fett,flags", "--out-decimal", "comma", "--round", 2
    run_cli("predict", "fit.wpk", "scans", *flags, "--excel", "-o", "out.txt")
    first_text, second_text = (
        f"{value:.2f}".replace(".", ",") for value in predict(FIT, NEW_SPECTRA).predicted[:2, 0]
    )
    text = f'Probe;Fett;flags\nMüsli;{first_text};\n"\'=1;2";{second_text};\n'
    assert Path("out.txt").read_bytes() == codecs.BOM_UTF8 + text.encode()


def test_long_results_are_complete_in_csv_and_json():
    write_csv(Path("long.csv"), make_mixtures(2100, 5))
    as_json = json.loads(run_cli("predict", "fit.wpk", "long.csv", "--format", "json").stdout)
    as_csv = get_cli_records("predict", "fit.wpk", "long.csv")
    assert [row["predicted"] for row in as_json] == [float(row["predicted"]) for row in as_csv]
    assert [row["id"] for row in as_csv] == [str(number) for number in range(1, 2101)]


@pytest.mark.parametrize("name", ["results.csv", "scans/results.csv"])
def test_append_adds_each_spectrum_once(name):
    run_cli(*APPEND_ARGUMENTS, name, "--excel")
    original_content = Path(name).read_bytes()
    assert "Added 0 results" in run_cli(*APPEND_ARGUMENTS, name).stderr
    assert Path(name).read_bytes() == original_content
    write_scan("tue.csv", 1, "Müsli")  # another spectrum with the same id
    write_scan("mon.csv", 2, "b")  # the instrument has used the file's name again
    run_cli(*APPEND_ARGUMENTS, name)
    assert Path(name).read_bytes().startswith(original_content)
    expected = predict(FIT, NEW_SPECTRA).predicted[[0, 2, 1], 0]
    assert [float(row["predicted"]) for row in read_rows(name)] == pytest.approx(expected)


def test_bad_file_is_logged_once_and_predicted_after_repair():
    Path("scans/tue.csv").write_bytes(b"")
    run_cli(*APPEND_ARGUMENTS, "results.csv", status=2)
    run_cli(*APPEND_ARGUMENTS, "results.csv")
    write_scan("tue.csv", 1, "b")
    run_cli(*APPEND_ARGUMENTS, "results.csv")
    _, failed, repaired = read_rows("results.csv")
    assert (failed["flags"], failed["predicted"], repaired["id"]) == ("no-result", "", "b")
    assert "tue.csv" in failed["note"]


def test_append_preserves_columns_and_line_endings():
    flags = "--columns", "id=Sample,predicted", "--out-delimiter", "tab"
    run_cli(*APPEND_ARGUMENTS, "results.txt", *flags)
    path = Path("results.txt")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    write_scan("tue.csv", 1, "b")
    run_cli(*APPEND_ARGUMENTS, path, *flags)
    assert path.read_bytes().count(b"\r\n") == 3
    assert [row["Sample"] for row in read_rows(path, "\t")] == ["Müsli", "b"]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (b"a,b\n1,2\n", (), "headings are not"),
        (b"id;predicted\nx;1,5\n", (), "headings are not"),
        (b"id;predicted\nx;1,5\n", ("--out-delimiter", ";"), "decimal mark is ','"),
        (b"id,predicted\nx\n", (), "cut short"),
        (b"id,predicted\nM\xfcsli,1\n", (), "UTF-8"),
        (b"predicted\n1\n", (), "checksum or id"),
    ],
)
def test_append_does_not_modify_incompatible_file(content, flags, message):
    Path("results.csv").write_bytes(content)
    assert message in get_cli_error(*APPEND_ARGUMENTS, "results.csv", *flags)
    assert Path("results.csv").read_bytes() == content


def test_failed_append_preserves_log(monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    run_cli(*APPEND_ARGUMENTS, "results.csv")
    original_content = Path("results.csv").read_bytes()
    write_scan("tue.csv", 1, "b")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert "no space" in get_cli_error(*APPEND_ARGUMENTS, "results.csv")
    assert Path("results.csv").read_bytes() == original_content


def test_average_joins_scans_across_files():
    rescan = replace(
        NEW_SPECTRA.take([0]), ids=("müsli",), columns={}, values=NEW_SPECTRA.values[:1] + 1e-4
    )
    write_csv(Path("scans/tue.csv"), rescan)
    (row,) = get_cli_records("predict", "fit.wpk", "scans", "--average")
    assert (row["id"], row["scans"]) == ("Müsli", "2")
    expected = predict(FIT, [NEW_SPECTRA.take([0]), rescan]).predicted.mean()
    assert float(row["predicted"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--append", "-o FILE"),
        ("--append -o r.json", "for CSV"),
        ("--columns id,predicton", "Did you mean predicted"),
        ("--columns id,flags=id", "different heading"),
        ("--group jar", "no column 'jar'"),
    ],
)
def test_invalid_flags_are_named(arguments, message):
    assert message in get_cli_error("predict", "fit.wpk", "scans", *arguments.split())


def test_transfer_saves_a_fit_for_the_second_instrument():
    primary = make_mixtures(40, 2)
    write_csv(Path("lab.csv"), primary)
    write_csv(Path("line.csv"), simulate_secondary_instrument(primary))
    arguments = "transfer fit.wpk --primary lab.csv --secondary line.csv --standards 10 -o line.wpk"
    (errors,) = json.loads(run_cli(*arguments.split(), "--format", "json").stdout)["errors"]
    assert (errors["n"], errors["after"] < 0.1 < errors["before"]) == (30, True)
    assert float(get_cli_records("predict", "line.wpk", "line.csv", "--merit")[0]["rmsep"]) < 0.1
    assert "already exists" in get_cli_error(*arguments.split())
    assert "Second, after" in run_cli(*arguments.split(), "--force").stdout
    assert "is an input" in get_cli_error(*arguments.split()[:-1], "fit.wpk", "--force")
    assert "transferred" in get_cli_error("fit", "line.wpk", "-o", "again.wpk")


def test_update_keeps_settings_and_compares_models():
    write_csv(Path("old.csv"), make_mixtures(30))
    write_csv(Path("new.csv"), simulate_secondary_instrument(make_mixtures(20, 1)))
    arguments = "fit old.csv --y fat --method pls --factors 5 --exclude 3 --workers 1"
    run_cli(*arguments.split())
    assert "The old model beside the new" in run_cli("fit", "old.wpk", "new.csv").stdout
    result = load("old-updated.wpk")
    assert (len(result.data), result.exclusions, result.settings.factors) == (50, {"3": ""}, 5)
    (comparison,) = json.loads(run_cli("summary", "old-updated.wpk", "--format", "json").stdout)[
        "update"
    ]["errors"]
    assert (comparison["n"], comparison["better"]) == (20, "new")


@pytest.mark.parametrize("flags", [(), ("--columns", "id,predicted")])
def test_append_matches_ids_without_leading_zeros(flags):
    write_scan("tue.csv", 1, "007")
    run_cli(*APPEND_ARGUMENTS, "results.csv", *flags)
    path = Path("results.csv")
    path.write_bytes(path.read_bytes().replace(b"\n007,", b"\n7,"))
    run_cli(*APPEND_ARGUMENTS, path, *flags)
    assert [row["id"] for row in read_rows(path)] == ["Müsli", "7"]


def test_logged_failure_does_not_block_later_result():
    Path("results.csv").write_text("id,predicted\nMüsli,\n", encoding="utf-8")
    run_cli(*APPEND_ARGUMENTS, "results.csv")
    assert float(read_rows("results.csv")[1]["predicted"]) == pytest.approx(
        predict(FIT, NEW_SPECTRA).predicted[0, 0]
    )


def test_multi_target_results_require_y_column():
    data = make_mixtures(40)
    doubled = tuple(str(2 * value) for value in data.reference("fat"))
    write_csv(Path("two.csv"), replace(data, columns=data.columns | {"oil": doubled}))
    run_cli("fit", "two.csv", "--y", "fat", "--y", "oil", "--method", "pls", "--workers", 1)
    assert "Add y to --columns" in get_cli_error(
        "predict", "two.wpk", "scans", "--columns", "id,predicted"
    )
    rows = get_cli_records("predict", "two.wpk", "scans", "--columns", "y,predicted")
    assert [row["y"] for row in rows] == ["fat", "oil"]


def save_other_fit(target):
    """Save a model with other results than FIT's, and return the command that appends them."""
    model = replace(make_fit(make_mixtures(60), [[10, 20]]).model(), targets=(target,))
    data = replace(FIT.data, columns={target: FIT.data.get_column("fat")})
    settings = FIT.settings.replace(y=target)
    save(replace(FIT, data=data, settings=settings, models=(model,)), f"{target}.wpk")
    return "predict", f"{target}.wpk", *APPEND_ARGUMENTS[2:]


def test_append_adds_another_target_but_not_a_refit():
    run_cli(*APPEND_ARGUMENTS, "results.csv")
    assert "Added 0 results" in run_cli(*save_other_fit("fat"), "results.csv").stderr
    run_cli(*save_other_fit("protein"), "results.csv")
    assert [row["y"] for row in read_rows("results.csv")] == ["fat", "protein"]


@pytest.mark.parametrize(
    "flags", [(), ("--columns", "id,predicted"), ("--columns", "checksum,predicted")]
)
def test_append_rejects_another_target_without_y_column(flags):
    run_cli("predict", "fit.wpk", "scans", "-o", "results.csv", *flags)
    original_content = Path("results.csv").read_bytes()
    assert "Added 0 results" in run_cli(*APPEND_ARGUMENTS, "results.csv", *flags).stderr
    assert "Nothing was added" in get_cli_error(*save_other_fit("protein"), "results.csv", *flags)
    assert Path("results.csv").read_bytes() == original_content


@pytest.mark.parametrize("rounding", [(), ("--round", 2)])
def test_new_spectrum_with_logged_id_is_added_or_rejected(rounding):
    with_y = ("--columns", "id,y,predicted")
    without_y = ("--columns", "id,predicted")
    run_cli(*APPEND_ARGUMENTS, "with.csv", *with_y, *rounding)
    run_cli(*APPEND_ARGUMENTS, "without.csv", *without_y, *rounding)
    write_scan("mon.csv", 1, "Müsli")
    assert "another result for 'Müsli'" in get_cli_error(
        *APPEND_ARGUMENTS, "without.csv", *without_y, *rounding
    )
    for _ in range(2):
        run_cli(*APPEND_ARGUMENTS, "with.csv", *with_y, *rounding)
    values = [float(row["predicted"]) for row in read_rows("with.csv")]
    assert values == pytest.approx(predict(FIT, NEW_SPECTRA).predicted[:2, 0], abs=0.005)


def test_gross_outlier_is_masked_without_flags_column():
    outlier = replace(
        NEW_SPECTRA.take([1]), values=NEW_SPECTRA.values[1:2] + 0.2 * make_gaussian_band(1104, 3)
    )
    write_csv(Path("scans/tue.csv"), outlier)
    arguments = "predict", "fit.wpk", "scans", "--columns"
    clean, masked = get_cli_records(*arguments, "id,predicted,lower,error")
    assert clean["predicted"]
    assert list(masked.values()) == ["2", "", "", ""]
    assert "Left 1 result empty" in run_cli(*arguments, "id,predicted").stderr
    assert get_cli_records(*arguments, "predicted,flags")[1]["predicted"]


def test_truncated_two_column_file_is_flagged():
    lines = [
        f"{x},{y:.6f}" for x, y in zip(NEW_SPECTRA.axis.labels, NEW_SPECTRA.values[0], strict=True)
    ]
    Path("cut.csv").write_text("\n".join(lines[:31])[:-4], encoding="utf-8")
    (row,) = get_cli_records("predict", "fit.wpk", "cut.csv", "--strict", status=3)
    assert "truncated" in row["flags"]


def test_output_never_replaces_an_input_under_another_name():
    Path("alias.csv").hardlink_to("scans/mon.csv")
    assert "is an input" in get_cli_error(
        "predict", "fit.wpk", "scans", "-o", "alias.csv", "--force"
    )


def test_reading_error_names_flags_in_the_no_result_row():
    Path("scans", "tue.csv").write_text("id\t1000\t1002\t1004\nb\t1,234\t987\t1,100\n")
    failed = get_cli_records("predict", "fit.wpk", "scans", status=2)[1]
    assert failed["flags"] == "no-result"
    assert "--decimal point or --decimal comma" in failed["note"]


def test_convert_joins_different_axes_with_resample():
    shorter = NEW_SPECTRA.take([1])
    columns = range(len(shorter.axis) - 1)
    shorter = replace(shorter, axis=shorter.axis.take(columns), values=shorter.values[:, :-1])
    write_csv(Path("scans", "tue.csv"), shorter)
    assert "Give --resample to" in get_cli_error("convert", "scans", "-o", "all.csv")
    result = run_cli("convert", "scans", "--resample", "-o", "all.csv")
    assert f"2 spectra of {len(columns)} wavelengths" in result.stderr

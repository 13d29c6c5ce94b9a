import json
from dataclasses import replace

import pytest

from support.command_line import get_cli_error, get_cli_records, run_cli, write_csv
from support.fit_factories import make_fit, make_spectra
from wavepick.engine import MethodIdentity, load, save, transfer

TITLE = "=1+1 <b>{\\b [x] */ Müsli"


@pytest.fixture(autouse=True)
def _write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(make_fit(), "fat.wpk")
    write_csv(tmp_path / "new.csv", make_spectra(20, seed=1))


def test_fit_sets_the_identity_and_a_refit_keeps_it():
    flags = ["--y", "FAT", "--method", "pls", "--factors", 2, "--nested", 0, "--workers", 1]
    run_cli("fit", "new.csv", *flags, "--title", TITLE, "--unit", "%", "--spec-limits", "fat=-2..5")
    run_cli("fit", "new.wpk", "--analyst", "Jo", "-o", "again.wpk")
    expected = MethodIdentity(TITLE, analyst="Jo", units={"fat": "%"}, limits={"fat": (-2, 5)})
    assert load("again.wpk").identity == expected


def test_describe_changes_only_the_given_fields():
    run_cli("describe", "fat.wpk", "--title", "A", "--product", "B", "--spec-limits", "1..")
    run_cli("describe", "fat.wpk", "--title", "", "--unit", "%")
    expected = MethodIdentity(product="B", units={"fat": "%"}, limits={"fat": (1, None)})
    assert load("fat.wpk").identity == expected
    run_cli("describe", "fat.wpk", "--unit", "fat=", "--spec-limits", "")
    assert load("fat.wpk").identity == MethodIdentity(product="B")


@pytest.mark.parametrize(
    ("entry", "expected"),
    [("oil=1..2", "no property 'oil'"), ("1-2", "not a range"), ("1,5..2", "decimal point"),
     ("3..2", "lower limit first"), ("nan..", "not a number"), ("0...5", "not a range")],
)  # fmt: skip
def test_invalid_limits_are_rejected(entry, expected):
    assert expected in get_cli_error("describe", "fat.wpk", "--spec-limits", entry)


def test_reports_and_results_show_the_identity_as_text():
    run_cli("predict", "fat.wpk", "new.csv", "-o", "log.csv", "--append")
    run_cli("describe", "fat.wpk", "--title", TITLE, "--unit", "%", "--spec-limits", "..16")
    records = get_cli_records("predict", "fat.wpk", "new.csv")
    assert {(record["title"], record["unit"]) for record in records} == {(f"'{TITLE}", "%")}
    assert {(float(record["predicted"]) > 16, record["spec"]) for record in records} == {
        (True, "above"),
        (False, "within"),
    }
    run_cli("predict", "fat.wpk", "new.csv", "-o", "log.csv", "--append")
    summary = json.loads(run_cli("summary", "fat.wpk", "--format", "json").stdout)
    assert summary["identity"]["title"] == TITLE
    source = run_cli("export", "fat.wpk", "--as", "python").stdout
    assert "Specification of fat: at most 16" in source
    compile(source, "model.py", "exec")


def test_transfer_keeps_the_identity_but_does_not_claim_the_primary_instrument():
    fit = replace(make_fit(), identity=MethodIdentity("Fat", instrument="Lab", units={"fat": "%"}))
    secondary = replace(fit.data, values=fit.data.values + 0.01)
    expected = replace(fit.identity, instrument="transferred from Lab")
    assert transfer(fit, fit.data, secondary).identity == expected

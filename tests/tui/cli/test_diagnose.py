import json
import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from support.command_line import get_cli_error, get_cli_records, run_cli
from support.latent_fits import find_rank, get_latent_fit
from wavepick.engine import store
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.report.diagnostics.catalogue import DIAGNOSTICS
from wavepick.engine.report.formats import FORMATS


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("two", "coffee"):
        store.save(get_latent_fit(name), f"{name}.wpk")


@pytest.fixture
def pls_arguments():
    return "diagnose", "two.wpk", "--model", find_rank(get_latent_fit("two"), "PLS4")


def test_default_output_abbreviates_quick_diagnostics(pls_arguments):
    result = run_cli(*pls_arguments)
    assert re.findall(r"^(.+)\n-+$", result.stdout, re.M) == [
        *("Factors", "Outliers", "Residuals", "Scores", "Loadings"),
        *("Coefficients", "VIP", "Selectivity", "PoLiSh"),
    ]
    assert len(result.stdout.splitlines()) < 160
    assert "jackknife, cvd-sd, chance, wavelets" in result.stderr
    assert (
        len(json.loads(run_cli(*pls_arguments, "--format", "json").stdout)["vip"]["wavelengths"])
        == 100
    )


def test_single_csv_table_matches_scikit_learn(pls_arguments):
    fit = get_latent_fit("two")
    calibration_set = fit.data.take(fit.get_rows(RowRole.CALIBRATION))
    y = np.column_stack([calibration_set.reference("fat"), calibration_set.reference("protein")])
    expected = PLSRegression(4, scale=False, tol=1e-14).fit(calibration_set.values, y).coef_
    rows = get_cli_records(*pls_arguments, "--show", "coefficients")
    assert [row["wavelength"] for row in rows] == list(fit.data.axis.labels)
    coefficients = [
        [float(row[f"coefficient:{name}"]) for row in rows] for name in ("fat", "protein")
    ]
    assert coefficients == pytest.approx(expected, abs=1e-4)


def test_outliers_list_every_sample_with_its_role(pls_arguments):
    rows = {row["id"]: row for row in get_cli_records(*pls_arguments, "--show", "outliers")}
    assert len(rows) == 60
    assert rows["5"]["role"].startswith("excluded")
    t2 = [float(row["t2"]) for row in rows.values() if row["role"] == "calibration"]
    assert sum(t2) == pytest.approx(4 * (len(t2) - 1))


def test_names_and_options_are_parsed(pls_arguments):
    arguments = "--show", "CVD-SD, chance", "--show", "factors", "--factor-validation", "leverage"
    document = json.loads(
        run_cli(*pls_arguments, *arguments, "--shuffles", 19, "--format", "json").stdout
    )
    assert (document["chance"]["p"], len(document["chance"]["shuffles"])) == (1 / 20, 19)
    assert document["factors"]["validation"] == "leverage correction"
    assert document["cvd-sd"]["counts"][0]["factor"] == 1


@pytest.mark.parametrize("format_name", FORMATS)
def test_classification_diagnostics_render_in_every_format(format_name):
    result = run_cli("diagnose", "coffee.wpk", "--show", "confusion,roc", "--format", format_name)
    assert "AUC" in result.stdout
    assert "Ethiopia" in result.stdout
    assert result.stdout.count("<svg") == 6 * (format_name == "html")


def test_inapplicable_diagnostic_suggests_another_model(pls_arguments):
    fit = get_latent_fit("two")
    arguments = "diagnose", "two.wpk", "--model", find_rank(fit, "PCR"), "--show"
    assert f"Try --model {find_rank(fit, 'PLS')}" in get_cli_error(*arguments, "polish")
    assert "No model of this fit has it" in get_cli_error(*pls_arguments, "--show", "roc")
    assert "Did you mean jackknife?" in get_cli_error(*pls_arguments, "--show", "jacknife")


def test_help_lists_every_diagnostic_and_imports_no_scipy():
    code = (
        "import sys; from wavepick.tui.cli.main import main; main(['-h'], standalone_mode=False);"
        "sys.exit('scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    quick, slow = run_cli("diagnose", "--help").stdout.split("Quick:")[1].split("Slow:")
    is_slow_by_name = dict.fromkeys(quick.split(), False) | dict.fromkeys(
        slow.split("\n")[0].split(), True
    )
    assert is_slow_by_name == {
        name: diagnostic.slow_kinds is True for name, diagnostic in DIAGNOSTICS.items()
    }

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from support.command_line import CLI_COMMAND, get_cli_error, get_cli_records, run_cli, write_csv
from support.fit_factories import make_fit, make_spectra
from wavepick.engine.models.fit_result import Recommendation
from wavepick.engine.prediction import predict
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.store import load, save
from wavepick.engine.workflows.method_registry import METHODS

NEW_SPECTRA = make_spectra(5, seed=2, ids=["007", "=1+1", "[b]", "\x1b[2J", "e"])


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(make_fit(), "fit.wpk")
    write_csv(Path("new.csv"), NEW_SPECTRA)


def test_fit_help_lists_registered_methods(monkeypatch):
    monkeypatch.setitem(METHODS, "added", METHODS["pls"])
    help_text = " ".join(run_cli("fit", "--help").stdout.split())
    assert "One or more of glm, " in help_text
    assert ", added; or all." in help_text


def test_models_sorts_filters_and_selects_columns():
    assert [row["rank"] for row in get_cli_records("models", "fit.wpk", "--sort", "size")] == list(
        "321"
    )
    assert get_cli_records(
        "models", "fit.wpk", "--kind", "glm", "--size", 2, "--columns", "Rank,dof"
    ) == [{"rank": "2", "dof": "37"}]
    header, row = run_cli("models", "fit.wpk", "--sort", "bic", "--top", 1).stdout.splitlines()
    assert header.split() == ["rank", "kind", "size", "pred_r2", "rmsecv", "bic", "predictors"]
    assert row.split()[:3] == ["*", "1", "GLM"]


def test_models_accepts_short_headers_and_reports_recommended_rank():
    assert list(get_cli_records("models", "fit.wpk", "--columns", "expected,Test")[0]) == [
        "expected_rmse",
        "test_rmse",
    ]
    assert run_cli("models", "fit.wpk").stderr == "3 of 3 models; * recommended.\n"
    assert (
        run_cli("models", "fit.wpk", "--size", 1).stderr == "1 of 3 models; recommended: rank 1.\n"
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "convert scans",
        "convert new.csv --references scans/a.dat",
        "explore scans",
        "estimate scans --y fat",
        "fit scans --y fat",
        "predict fit.wpk scans",
        "transfer fit.wpk --primary new.csv --secondary scans",
    ],
)
def test_no_command_overwrites_its_input(arguments):
    Path("scans").mkdir()
    original_content = Path("new.csv").read_bytes()
    Path("scans/a.dat").write_bytes(original_content)
    assert "is an input" in get_cli_error(*arguments.split(), "-o", "scans/a.dat", "--force")
    assert Path("scans/a.dat").read_bytes() == original_content


def test_fit_file_is_accepted_as_data():
    write_csv(Path("old.csv"), make_spectra())
    assert get_cli_records("convert", "fit.wpk") == get_cli_records("convert", "old.csv")
    assert get_cli_records("explore", "fit.wpk") == get_cli_records("explore", "old.csv")
    assert "brings its own data" in get_cli_error("convert", "fit.wpk", "--rows", "id=1")


def test_misplaced_fit_file_is_named():
    assert "fit first, then the spectra" in get_cli_error("predict", "new.csv", "fit.wpk")


def test_fit_lists_excluded_rows():
    arguments = "fit fit.wpk --method pls --exclude 3,7 -o again.wpk"
    assert "Excluded 2 rows: 3, 7.\n" in run_cli(*arguments.split()).stderr


def test_format_follows_suffix_and_overwriting_requires_force():
    run_cli("models", "fit.wpk", "-o", "list.JSON")
    original_content = Path("list.JSON").read_bytes()
    assert json.loads(original_content)[0]["r2"] == make_fit().model().statistics[0]["r2"]
    assert "--force" in get_cli_error("models", "fit.wpk", "-o", "list.JSON", "--top", 1)
    assert Path("list.JSON").read_bytes() == original_content
    run_cli("models", "fit.wpk", "-o", "list.JSON", "--top", 1, "--force")
    assert len(json.loads(Path("list.JSON").read_bytes())) == 1


def test_choose_sets_default_model():
    run_cli("choose", "fit.wpk", "--model", 3)
    assert run_cli("summary", "fit.wpk").stdout.startswith("Rank 3 GLM1(1004)\n")
    assert (
        get_cli_records("predict", "fit.wpk", "new.csv")[0]["model"]
        == make_fit().model(3).compute_short_hash()
    )
    assert load("fit.wpk").recommendation.rank == 1


def test_model_flag_is_required_without_recommendation():
    save(replace(make_fit(), recommendation=Recommendation(None, "Nothing predicts.")), "none.wpk")
    assert "--model" in get_cli_error("predict", "none.wpk", "new.csv")
    assert "Nothing predicts." in run_cli("summary", "none.wpk", "--model", 1).stdout


def test_summary_accepts_section_flags_and_appends():
    for rank in (1, 2):
        run_cli("summary", "fit.wpk", "--model", rank, "-o", "r.json", "--append", "--no-anova")
    reports = json.loads(Path("r.json").read_bytes())
    assert [(report["rank"], report["headline_rmse"], "anova" in report) for report in reports] == [
        (1, 0.25, False),
        (2, 0.25, False),
    ]


def test_predict_gives_full_precision_and_keeps_ids_as_text():
    rows = get_cli_records("predict", "fit.wpk", "new.csv", "--level", "99")
    expected = predict(make_fit(), NEW_SPECTRA, level=0.99)
    assert list(rows[0])[:6] == ["id", "predicted", "lower", "upper", "flags", "model"]
    assert [row["id"] for row in rows][:3] == ["007", "'=1+1", "[b]"]
    assert [float(row["upper"]) for row in rows] == pytest.approx(expected.upper[:, 0], rel=1e-14)
    result = run_cli("predict", "fit.wpk", "new.csv")
    assert "\\x1b[2J" in result.stdout
    assert f"RMSEP {expected.merit().rmse:.4g}" in result.stderr
    assert float(
        get_cli_records("predict", "fit.wpk", "new.csv", "--merit")[0]["sep"]
    ) == pytest.approx(expected.merit().sep)


def test_named_descriptors_are_read_as_in_the_calibration():
    axis = Axis(tuple("abcdefghijklmnopqrst"), None)
    save(make_fit(replace(make_spectra(), axis=axis)), "named.wpk")
    write_csv(Path("named.csv"), replace(NEW_SPECTRA, axis=axis))
    predicted = [
        float(row["predicted"]) for row in get_cli_records("predict", "named.wpk", "named.csv")
    ]
    assert predicted == pytest.approx(predict(make_fit(), NEW_SPECTRA).predicted[:, 0])


def test_strict_exits_3_only_when_a_spectrum_is_flagged():
    write_csv(
        Path("odd.csv"), replace(NEW_SPECTRA, values=NEW_SPECTRA.values * [[1], [1], [9], [1], [1]])
    )
    run_cli("predict", "fit.wpk", "new.csv", "--strict")
    run_cli("predict", "fit.wpk", "odd.csv")
    rows = get_cli_records("predict", "fit.wpk", "odd.csv", "--strict", status=3)
    flags = "outside-range high-leverage high-residual"
    assert [row["flags"] for row in rows] == ["", "", flags, "", ""]


def test_bad_file_is_named_and_other_files_are_predicted():
    Path("bad.csv").write_text("id,1,2,3,4,5\na,1,2,3,4,5\n", encoding="utf-8")
    result = run_cli("predict", "fit.wpk", "bad.csv", "new.csv", "--format", "json", status=2)
    assert [row["flags"] for row in json.loads(result.stdout)] == ["no-result", "", "", "", "", ""]
    assert "Error: bad.csv lacks the wavelengths 1004, 1010, 1022" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("modls", "Did you mean 'models'"),
        ("missing.csv", "no command or file"),
        ("new.csv", "needs a terminal"),
        ("new.csv --y fat", "Flags follow a command"),
        ("--y fat new.csv", "Flags follow a command"),
        ("fit new.csv -y fat", "'-y'. Did you mean '--y'?"),
        ("models fit.wpk -sort=r2", "'-sort'. Did you mean '--sort'?"),
        ("models", "Missing argument"),
        ("models missing.wpk", "Check the path"),
        ("models new.csv", "not a fit file"),
        ("models fit.wpk --srot r2", "--sort"),
        ("models fit.wpk --kind pls", "kinds are GLM"),
        ("models fit.wpk -o list.xlsx", "cannot write a .xlsx"),
        ("models fit.wpk -o fit.wpk --force", "cannot write a .wpk"),
        ("models fit.wpk -o no/list.csv", "does not exist"),
        ("choose fit.wpk --model 0", "from 1 to 3"),
        ("summary fit.wpk --append", "-o FILE"),
        ("summary fit.wpk --confidence 80", "99.99"),
        ("predict fit.wpk new.csv --level 100", "under 100"),
        ("predict fit.wpk new.csv --rows x", "--rows"),
        ("predict fit.wpk new.csv -o new.csv --force", "another file"),
    ],
)
def test_invalid_input_gives_one_line_error(arguments, message):
    error_message = get_cli_error(*arguments.split())
    assert message in error_message
    assert "\n" not in error_message


@pytest.mark.parametrize(
    "arguments", ["--help", "models fit.wpk", "summary fit.wpk --code", "predict fit.wpk new.csv"]
)
def test_review_commands_import_no_heavy_library(arguments):
    command = [CLI_COMMAND[0], "-X", "importtime", *CLI_COMMAND[1:], *arguments.split()]
    report = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stderr
    loaded = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "click" in loaded
    heavy = {"numba", "scipy.stats", "scipy.signal", "sklearn", "textual"}
    assert not {
        name for name in heavy if any(f"{module}.".startswith(f"{name}.") for module in loaded)
    }


def test_closed_pipe_is_not_an_error():
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run(
        [*CLI_COMMAND, "summary", "fit.wpk"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (process.returncode, process.stderr) == (0, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_full_standard_output_gives_one_message():
    with Path("/dev/full").open("wb") as full:
        process = subprocess.run(
            [*CLI_COMMAND, "models", "fit.wpk"], stdout=full, stderr=subprocess.PIPE
        )
    assert (process.returncode, process.stderr.count(b"\n")) == (2, 1)
    assert b"no space left" in process.stderr

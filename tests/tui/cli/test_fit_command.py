import errno
import json
import os
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from support.command_line import CLI_COMMAND, get_cli_error, get_cli_records, run_cli, write_csv
from support.fit_factories import make_spectra
from support.polling import wait_until
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.store import load
from wavepick.engine.utils.formatting import format_duration
from wavepick.engine.workflows import fitting, job_runner
from wavepick.tui.cli.console import interrupt_on_termination

SMALL_SEARCH_FLAGS = ("--y", "fat", "--sizes", "1-3", "--evaluate", 20, "--keep", 5, "--workers", 1)
FAST_FLAGS = (*SMALL_SEARCH_FLAGS, "--method", "glm")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    write_csv(Path("in/meat.csv"), make_spectra(50, set=["cal"] * 40 + ["test"] * 10))


def test_fit_saves_in_working_directory_and_prints_results():
    result = run_cli("fit", "in/meat.csv", *FAST_FLAGS, "--filters", "100,100,50,1,1,1,1,1")
    fit = load("meat.wpk")
    assert "1004 1010 1022" in result.stdout
    assert "Sizes 1-2: exact over 20 of 20 columns.\nSize 3: exact over 10 of 20" in result.stdout
    assert f"Recommended: Rank {fit.recommendation.rank} " in result.stdout
    assert fit.recommendation.reason in result.stdout
    assert "50 spectra of 20 wavelengths" in result.stderr
    assert "\x1b" not in result.stderr


def test_default_fit_prints_only_the_answer():
    result = run_cli("fit", "in/meat.csv", *SMALL_SEARCH_FLAGS, "--nested", 3, "--test", "set=test")
    recommendation = load("meat.wpk").recommendation
    title, _, *rows, _, notes = result.stdout.strip().splitlines()
    assert title.startswith("The best models for fat")
    labels = ["Most accurate", "Few wavelengths", "PLS"]
    for row, label, finalist in zip(rows, labels, recommendation.finalists, strict=True):
        rmse, rank = row[2:].removeprefix(label).split()[:2]
        assert int(rank) == finalist.rank
        assert row.startswith("*") == (finalist.rank == recommendation.rank)
        expected = recommendation.headline_rmse if row.startswith("*") else finalist.rmse
        assert float(rmse) == pytest.approx(expected, rel=2e-3)
    assert "3 wavelengths: 1004 1010 1022" in rows[1]
    assert notes.startswith(f"* Recommended: {recommendation.reason} On the 10 test rows")
    assert "wavepick models meat.wpk" in result.stderr


def test_commands_agree_on_test_set_errors():
    document = json.loads(
        run_cli("fit", "in/meat.csv", *FAST_FLAGS, "--test", "set=test", "--format", "json").stdout
    )
    summary = json.loads(run_cli("summary", document["file"], "--format", "json").stdout)
    assert 0.1 < document["headline_rmse"] == summary["headline_rmse"] < 0.4
    (recommended_row,) = [
        row for row in get_cli_records("models", "meat.wpk") if row["recommended"]
    ]
    (metrics,) = get_cli_records(
        "predict", "meat.wpk", "in/meat.csv", "--rows", "set=test", "--merit"
    )
    assert int(recommended_row["rank"]) == document["recommended"] == summary["rank"]
    assert float(recommended_row["test_rmse"]) == pytest.approx(float(metrics["rmsep"]))
    assert summary["merit"]["figures"][1]["test"] == pytest.approx(float(metrics["rmsep"]))


def test_flags_override_config_and_config_overrides_fit_file():
    run_cli(
        "fit", "in/meat.csv", *FAST_FLAGS, "--nested", 0, "--seed", 5, "--min-t", 1, "--exclude", 7
    )
    Path("my.toml").write_text("seed = 6\nmin_t = 3\n", encoding="utf-8")
    run_cli(
        "fit",
        "meat.wpk",
        "--config",
        "my.toml",
        "--seed",
        0,
        "-o",
        "b.wpk",
        "--save-config",
        "b.toml",
    )
    refit = load("b.wpk")
    assert (refit.settings.keep, refit.settings.min_t, refit.settings.seed) == (5, 3, 0)
    assert list(refit.exclusions) == ["7"]
    assert Settings.read("b.toml").min_t == 3


def test_classifier_is_consistent_across_fit_predict_and_summary():
    options = ("--method", "plsda", "--factors", 4, "--test", "kennard-stone:25%", "--workers", 1)
    stdout = run_cli("fit", "sample:coffee", "--y", "origin", *options).stdout
    fit = load("coffee.wpk")
    rows = get_cli_records("predict", "coffee.wpk", "sample:coffee")
    correct_count = sum(
        rows[row]["class"] == rows[row]["reference"] for row in fit.get_rows(RowRole.TEST)
    )
    assert correct_count >= 10
    assert f"{correct_count} of 15 are classified correctly" in stdout
    summary = json.loads(run_cli("summary", "coffee.wpk", "--format", "json").stdout)
    assert summary["classes"]["sets"][1]["correct"] == correct_count


def test_settings_can_be_saved_without_data():
    run_cli("fit", "--save-config", "my.toml", "--keep", 7)
    assert tomllib.loads(Path("my.toml").read_text(encoding="utf-8"))["keep"] == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit", "Name the DATA"),
        ("fit missing.csv --y fat -o taken.wpk", "--force"),
        ("fit missing.csv --y fat -o no/fit.wpk", "does not exist"),
        ("fit missing.csv --y fat --save-config taken.wpk", "--force"),
        ("fit in/meat.csv --y fat -o in/meat.csv --force", "does not name a fit file"),
        ("fit in/meat.csv --y fat --keep many", "--keep many: "),
        ("fit in/meat.csv --y fat --config missing.toml", "Check the path"),
        ("fit in/meat.csv --y fta", "'fat'"),
        ("fit in/meat.csv", "--y"),
        ("fit taken.wpk -o new.wpk --rows set=cal", "brings its own data"),
        ("fit taken.wpk -o new.wpk", "not a fit file"),
    ],
)
def test_invalid_input_is_rejected_and_writes_nothing(arguments, message):
    Path("taken.wpk").write_bytes(b"mine")
    assert message in get_cli_error(*arguments.split())
    assert sorted(path.name for path in Path().iterdir()) == ["in", "taken.wpk"]
    assert Path("taken.wpk").read_bytes() == b"mine"


def test_fit_is_saved_in_fallback_directory_when_disk_is_full(monkeypatch):
    def fail_fsync(descriptor):
        if list(Path("in").glob("*.tmp")):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_fsync)
    result = run_cli(
        "fit", "in/meat.csv", *FAST_FLAGS, "--nested", 0, "-o", "in/long.wpk", status=2
    )
    (fallback_path,) = Path().glob("wavepick-rescued-*.wpk")
    assert f"The fit is safe in {fallback_path}." in result.stderr
    assert f"Rank {load(fallback_path).recommendation.rank} " in result.stdout
    assert [path.name for path in Path("in").iterdir()] == ["meat.csv"]


def test_interrupted_fit_resumes_to_same_models(monkeypatch):
    run_cli("fit", "in/meat.csv", *FAST_FLAGS, "-o", "whole.wpk")
    assert "nothing to resume" in get_cli_error("fit", "in/meat.csv", *FAST_FLAGS, "--resume")

    def terminate_in_fold(runner, *_):
        signal.raise_signal(signal.SIGTERM)
        runner.abort_event.wait(60)

    with monkeypatch.context() as patch:
        patch.setattr(job_runner, "MIN_SECONDS_FOR_CHECKPOINT", -1)
        patch.setattr(job_runner.JobRunner, "_run_fold", terminate_in_fold)
        assert "--resume" in run_cli("fit", "in/meat.csv", *FAST_FLAGS, status=130).stderr
    assert "unfinished fit" in get_cli_error("fit", "in/meat.csv", *FAST_FLAGS)
    run_cli("fit", "in/meat.csv", *FAST_FLAGS, "--resume")
    assert get_cli_records("models", "meat.wpk") == get_cli_records("models", "whole.wpk")
    assert not list(Path().glob("*.checkpoint"))


def test_sigterm_stops_fit_even_if_callback_discards_interrupt(monkeypatch):
    def discard_interrupt(*_):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(fitting, "_validate_pipelines", discard_interrupt)
    assert run_cli("fit", "in/meat.csv", *FAST_FLAGS, status=130).stderr.endswith("Stopped.\n")
    assert not Path("meat.wpk").exists()


def test_only_first_signal_interrupts_and_children_inherit_default_handler():
    child = [sys.executable, "-c", "import signal; print(signal.getsignal(signal.SIGTERM).name)"]
    with suppress(KeyboardInterrupt), interrupt_on_termination():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        inherited = subprocess.check_output(child, text=True)
    assert inherited == "SIG_DFL\n"


def test_estimate_counts_the_fits():
    document = json.loads(
        run_cli("estimate", "in/meat.csv", *FAST_FLAGS, "--format", "json").stdout
    )
    assert document["fits"] == 20 + 190 + 1140
    assert document["seconds"] > 0


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0.2, "1 second"), (89, "89 seconds"), (90, "2 minutes"), (2e5, "2 days")],
)
def test_durations_are_rounded_to_one_unit(seconds, expected):
    assert format_duration(seconds) == expected


def list_session_processes(leader_pid):
    """Return the ids of the live processes in the session of `leader_pid`."""
    members = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session_id = stat.read_bytes().rsplit(b")", 1)[1].split()[:4]
            if int(session_id) == leader_pid and state != b"Z":
                members.append(stat.parent.name)
    return members


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGHUP", "SIGTERM"])
def test_interrupted_fit_exits_130_and_leaves_no_process_or_result(signal_name, tmp_path_factory):
    temporary_directory = tmp_path_factory.mktemp("temporary")
    noise = np.random.default_rng(0).normal(size=(300, 251))
    write_csv(Path("in/noise.csv"), Spectra.from_arrays(noise[:, 1:], columns={"y": noise[:, 0]}))
    arguments = ["fit", "in/noise.csv", "--y", "y", "--filters", "all", "--workers", "2"]
    arguments += ["--method", "glm"]
    with subprocess.Popen(
        [*CLI_COMMAND, *arguments],
        stderr=subprocess.PIPE,
        start_new_session=True,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
    ) as process:
        try:
            wait_until(lambda: len(list_session_processes(process.pid)) >= 3, timeout_seconds=120)
            os.killpg(process.pid, getattr(signal, signal_name))  # as a terminal sends it
            assert process.wait(60) == 130
            wait_until(lambda: not list_session_processes(process.pid), timeout_seconds=120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        stderr_lines = [
            line for line in process.stderr.read().splitlines()[1:] if b"--resume" not in line
        ]
    assert stderr_lines == [b"Stopped."]
    assert not list(temporary_directory.iterdir())
    assert {path.name for path in Path().iterdir()} <= {"in", "noise.wpk.checkpoint"}

import sys
from pathlib import Path
from unittest.mock import patch

import click
import pytest

from support.command_line import get_cli_error, get_cli_records, run_cli, write_csv
from support.fit_factories import make_fit, make_spectra
from wavepick.engine import save
from wavepick.tui.cli import windows_arguments
from wavepick.tui.cli.main import main


@pytest.fixture(autouse=True)
def windows_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(windows_arguments, "IS_WINDOWS", True)
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    save(make_fit(), "fat.wpk")
    Path("day1").mkdir()
    for index, name in enumerate(["lot1.csv", "lot[1].csv", "day1/lot2.csv"]):
        write_csv(Path(name), make_spectra().take([index]))


def test_click_does_not_expand_arguments(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["wavepick", "--version"])
    with patch.object(click.Command, "main") as click_main:
        main()
    assert click_main.call_args.kwargs["windows_expand_args"] is False


@pytest.mark.parametrize(
    ("pattern", "indices"),
    [
        ("lot[1].csv", [1]),
        ("lot[1]*", [1]),
        ("lot*.csv", [0, 1]),
        ("day?/*.csv", [2]),
        ("~/lot1.csv", [0]),
    ],
)
def test_only_windows_wildcards_are_expanded(pattern, indices):
    expected = [make_spectra().ids[index] for index in indices]
    assert [row["id"] for row in get_cli_records("predict", "f*.wpk", pattern)] == expected


def test_missing_bracketed_name_does_not_match_another_file():
    Path("lot[1].csv").unlink()
    assert "lot[1].csv" in get_cli_error("convert", "lot[1].csv")


def test_single_argument_rejects_several_matches():
    run_cli("models", "~/*.wpk")
    save(make_fit(), "oil.wpk")
    assert "matches 2 files" in get_cli_error("models", "*.wpk")

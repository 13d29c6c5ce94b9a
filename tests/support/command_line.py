"""Helpers that run the command line in this process."""

import csv
import io
import sys

from click.testing import CliRunner

from wavepick.tui.cli.main import main

CLI_COMMAND = [sys.executable, "-c", "from wavepick.tui.cli.main import main; main()"]


def run_cli(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def get_cli_error(*arguments):
    """Run a command that must exit with status 2, and return its only error message."""
    result = run_cli(*arguments, status=2)
    assert (result.stdout, result.stderr.count("Error: ")) == ("", 1)
    return result.stderr.split("Error: ")[1].removesuffix("\n")


def get_cli_records(*arguments, status=0):
    """Run a command with `--format csv`, and return its rows as dicts."""
    result = run_cli(*arguments, "--format", "csv", status=status)
    return list(csv.DictReader(io.StringIO(result.stdout)))


def write_csv(path, data):
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["id", *data.columns, *data.axis.labels])
        rows = zip(data.ids, *data.columns.values(), *data.values.T.tolist(), strict=True)
        writer.writerows(rows)

import errno
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from python_calamine import CalamineWorkbook

from support.export_cases import get_export_fit
from wavepick.engine import store
from wavepick.engine.codegen import EXPORT_FORMATS, export
from wavepick.tui.cli.main import main

FIT = get_export_fit("long_chain")


@pytest.fixture
def run_export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store.save(FIT, tmp_path / "fat.wpk")
    return lambda *arguments: CliRunner().invoke(main, ["export", "fat.wpk", *arguments])


@pytest.mark.parametrize("kind", [name for name, kind in EXPORT_FORMATS.items() if kind.is_text])
def test_saved_fit_exports_like_fit_in_memory(run_export, kind):
    result = run_export("--as", kind.upper(), "--input", "spectrum", "--model", "1")
    assert (result.exit_code, result.stdout_bytes) == (0, export(FIT, 1, kind, "spectrum"))


def test_suffix_determines_export_format(run_export, tmp_path):
    assert run_export("-o", "fat.XLSX").exit_code == run_export("-o", "fat.py").exit_code == 0
    assert (tmp_path / "fat.XLSX").read_bytes().startswith(b"PK")
    assert (tmp_path / "fat.py").read_bytes() == export(FIT, None, "python")


@pytest.mark.parametrize(("flags", "ids"), [([], ("",)), (["--include-data"], FIT.data.ids)])
def test_workbook_lists_samples_only_on_request(run_export, flags, ids):
    assert run_export("-o", "fat.xlsx", *flags).exit_code == 0
    workbook = CalamineWorkbook.from_path("fat.xlsx")
    rows = workbook.get_sheet_by_name("Data", load_merged_cells=False).to_python()
    assert tuple(row[0] for row in rows[1:]) == ids


def test_full_disk_gives_one_message_and_leaves_no_file(run_export, tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    result = run_export("-o", "fat.xlsx")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "Free some space" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["fat.wpk"]


def test_overwriting_requires_force(run_export, tmp_path):
    (tmp_path / "fat.h").write_bytes(b"mine")
    assert run_export("--as", "cpp", "-o", "fat.h").exit_code == 2
    assert (tmp_path / "fat.h").read_bytes() == b"mine"
    assert run_export("--as", "cpp", "-o", "fat.h", "--force").exit_code == 0
    assert (tmp_path / "fat.h").read_bytes() == export(FIT, None, "cpp")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "with --as"),
        (["--as", "vba", "-o", "fat.xlsx"], "End the name in .bas"),
        (["--as", "cpp", "-o", "fat.wpk", "--force"], "End the name in .cpp"),
        (["--as", "cpp", "--model", "9"], "no model 9"),
    ],
)
def test_invalid_request_gives_one_message(run_export, arguments, message):
    result = run_export(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_exporting_loads_no_heavy_library(run_export):
    script = (
        "import sys; from wavepick.tui.cli.main import main;"
        "main(['export', 'fat.wpk', '-o', 'fat.xlsx'], standalone_mode=False);"
        "print(sorted({'numba', 'scipy', 'sklearn', 'textual'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"

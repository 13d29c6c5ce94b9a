"""CPU time and peak memory of `wavepick fit DATA --y y`, beside another release's.

    python benchmarks/default_fit.py --baseline OTHER_CHECKOUT/.venv/bin/wavepick

The spectra are synthetic mixtures with scatter. Each command runs once on a small table first, so
that compilation is not timed.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

COMPONENT_COUNT = 12


def write_spectra(path: Path, row_count: int, column_count: int) -> None:
    random = np.random.default_rng(row_count)
    axis = np.linspace(0, 1, column_count)
    bands = np.exp(-(((axis - random.random((COMPONENT_COUNT, 1))) / 0.06) ** 2))
    concentrations = random.random((row_count, COMPONENT_COUNT))
    values = concentrations @ bands * random.normal(1, 0.05, (row_count, 1))
    values += random.normal(0, 0.003, values.shape)
    table = pd.DataFrame(values, columns=1100 + 2 * np.arange(column_count))
    table.insert(0, "y", 10 * concentrations[:, 0] + random.normal(0, 0.05, row_count))
    table.insert(0, "id", [f"s{index}" for index in range(row_count)])
    table.to_csv(path, index=False, float_format="%.6f")


def measure_fit(executable: Path, path: Path) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of a fit on one worker."""
    with TemporaryDirectory() as directory:
        command = [executable.absolute(), "fit", path, "--y", "y", "--workers", "1"]
        process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--rows", nargs="+", type=int, default=[60, 300, 2000, 10_000])
    parser.add_argument("--columns", type=int, default=200)
    options = parser.parse_args()
    executables = Path(sys.executable).with_name("wavepick"), options.baseline
    with TemporaryDirectory() as directory:
        path = Path(directory) / "spectra.csv"
        write_spectra(path, 40, 30)
        for executable in executables:
            measure_fit(executable, path)
        print("| Rows | CPU s | Baseline | Ratio | Peak MB | Baseline |\n|--:|--:|--:|--:|--:|--:|")
        for row_count in options.rows:
            write_spectra(path, row_count, options.columns)
            (seconds, peak_mb), (baseline_seconds, baseline_peak_mb) = (
                measure_fit(executable, path) for executable in executables
            )
            print(
                f"| {row_count:,} | {seconds:.1f} | {baseline_seconds:.1f} "
                f"| {seconds / baseline_seconds:.2f} | {peak_mb:.0f} | {baseline_peak_mb:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

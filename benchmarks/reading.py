"""Benchmark CSV reading against pandas.read_csv. Prints a Markdown table of CPU times.

Run: uv run python benchmarks/reading.py
"""

import math
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from wavepick.engine.spectra.reading import read

# Spectrum count, wavelength count, value format, delimiter, decimal separator.
CASES = [
    (6_000, 700, "{:.6f}", ",", "."),
    (6_000, 700, "{:.7g}", ",", "."),
    (6_000, 700, "{!r}", ",", "."),
    (6_000, 700, "{:.6f}", ";", ","),
    (24_000, 700, "{:.6f}", ",", "."),
    (100_000, 100, "{:.6f}", ",", "."),
    (100_000, 100, "{:.6f}", ";", ","),
    (100_000, 100, "{:.7g}", ",", "."),
    (100, 50_000, "{:.6f}", ",", "."),
]
DISTINCT_ROW_COUNT = 200
REPEAT_COUNT = 5


def write_table(path, spectrum_count, wavelength_count, value_format, delimiter, decimal):
    rng = np.random.default_rng(0)
    values = rng.uniform(-0.05, 1.5, (min(spectrum_count, DISTINCT_ROW_COUNT), wavelength_count))
    lines = [delimiter.join(map(value_format.format, row)) for row in values.tolist()]
    headers = ["id", "fat", *(str(1100 + 2 * column) for column in range(wavelength_count))]
    with path.open("w", encoding="utf-8") as stream:
        stream.write(delimiter.join(headers) + "\n")
        for row_index in range(spectrum_count):
            cells = [f"S{row_index}", f"{rng.uniform(0, 50):.2f}", lines[row_index % len(lines)]]
            stream.write(delimiter.join(cells).replace(".", decimal) + "\n")
    return np.array([[float(cell) for cell in line.split(delimiter)] for line in lines])


def measure_cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def measure_peak_megabytes(statement, path):
    """Return the peak resident memory of a new process that runs `statement`. Linux only."""
    if sys.platform != "linux":
        return math.nan
    program = (
        "import sys\nfrom wavepick.engine.spectra.reading import read, read_each\n"
        f"path = sys.argv[1]\n{statement}\nprint(open('/proc/self/status').read())"
    )
    status = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def main():
    print(
        "| Table | File, MB | wavepick, s | pandas, s | Ratio | Exact | Peak, MB | Streamed, MB |"
    )
    print("|---|--:|--:|--:|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "spectra.csv"
        for spectrum_count, wavelength_count, value_format, delimiter, decimal in CASES:
            expected = write_table(
                path, spectrum_count, wavelength_count, value_format, delimiter, decimal
            )
            read_wavepick = partial(read, path)
            read_pandas = partial(pd.read_csv, path, sep=delimiter, decimal=decimal)
            is_exact = np.array_equal(read_wavepick().values[: len(expected)], expected)
            timings = [
                (measure_cpu_seconds(read_wavepick), measure_cpu_seconds(read_pandas))
                for _ in range(REPEAT_COUNT)
            ]
            wavepick_seconds, pandas_seconds = np.min(timings, axis=0)
            example = value_format.format(2 / 3).replace(".", decimal)
            peak_mb = measure_peak_megabytes("read(path)", path)
            streamed_peak_mb = measure_peak_megabytes("for part in read_each(path): pass", path)
            print(
                f"| {spectrum_count:,} x {wavelength_count:,}, as {example} "
                f"| {path.stat().st_size / 1e6:.0f} | {wavepick_seconds:.3f} "
                f"| {pandas_seconds:.3f} "
                f"| {wavepick_seconds / pandas_seconds:.2f} | {'yes' if is_exact else 'no'} "
                f"| {peak_mb:.0f} | {streamed_peak_mb:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

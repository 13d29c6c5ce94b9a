"""Every feature through the command line, the Python API and the app, at three sizes. Needs Linux.

    python benchmarks/breadth.py [usual] [rows] [columns] [both] [start-up]

The data are seeded mixtures of bands, with scatter and noise. Each cell gives elapsed seconds, and
the peak memory of the process that did the work. The command line's figures include starting,
reading and writing; the API's and the peers' are the call alone. The app's run from a key press to
the resulting screen.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from app import APP_SCRIPT, Terminal

SIZES = {"usual": (200, 700), "rows": (2000, 700), "columns": (200, 7000), "both": (2000, 7000)}
PROGRAM = [sys.executable, "-c", "from wavepick.tui.cli.main import main; main()"]
# An installed copy has its bytecode.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

API_SCRIPT_TEMPLATE = """
import time
from wavepick.engine import Settings, export, fit, load, predict, read, save
from wavepick.engine.workflows.wavelength_method import compile_kernels
from wavepick.engine.workflows.cost_estimate import estimate_cost
from wavepick.engine.latent.explore import ExploreOptions, explore
from wavepick.engine.report.formats import render
from wavepick.engine.report.model_table import build_model_table
from wavepick.engine.report.summary import summarise
data, saved = read("data.csv"), load("glm.wpk")
x, y = data.values, data.reference("y")
{prepare}
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""
KERNEL_SETUP = "compile_kernels(); "
PLS_SETUP = "from sklearn.cross_decomposition import PLSRegression as PLS; "
GRID_SEARCH_SETUP = "from sklearn.model_selection import GridSearchCV; "
GRID_SEARCH_SETUP += "grid = dict(n_components=range(1, 21)); "

# The command; the API's call, after any set-up and a semicolon; and a peer's name and call.
FEATURES = {
    "Fit": (
        "fit data.csv --y y --method glm -o glm.wpk --force",
        KERNEL_SETUP + "fit(data, Settings(y='y', method='glm'))",
    ),
    "Estimate": ("estimate data.csv --y y", KERNEL_SETUP + "estimate_cost(data, Settings(y='y'))"),
    "Read": (
        "convert data.csv -o clean.csv --force",
        "read('data.csv')",
        "pandas",
        "import pandas; pandas.read_csv('data.csv')",
    ),
    "PLS, 20 factors, 10 folds": (
        "fit data.csv --y y --method pls --validation kfold --nested 0 -o pls.wpk --force",
        "import wavepick.engine.latent.methods; "
        "fit(data, Settings(y='y', method='pls', validation='kfold', nested=0))",
        "scikit-learn",
        PLS_SETUP + GRID_SEARCH_SETUP + "GridSearchCV(PLS(scale=False), grid, cv=10).fit(x, y)",
    ),
    "Wavelengths and PLS on five chains": (
        "fit data.csv --y y --method glm,pls --preprocess auto -o stack.wpk --force",
        KERNEL_SETUP + "fit(data, Settings(y='y', method='glm,pls', preprocess='auto'))",
    ),
    "PCA": (
        "explore data.csv --format csv",
        "explore(data, ExploreOptions())",
        "scikit-learn",
        "from sklearn.decomposition import PCA; PCA(10, svd_solver='full').fit(x)",
    ),
    "ROBPCA": (
        "explore data.csv --robust --format csv",
        "explore(data, ExploreOptions(robust=True))",
    ),
    "Open a fit and list it": ("models glm.wpk --format csv", "build_model_table(load('glm.wpk'))"),
    "Choose and save": ("choose glm.wpk --model 2", "save(saved.choose(2), 'copy.wpk', True)"),
    "Summary": ("summary glm.wpk", "render(summarise(saved))"),
    "HTML report": ("summary glm.wpk --format html", None),
    "Diagnostics of PLS": ("diagnose pls.wpk", None),
    "Export C++": ("export glm.wpk --as cpp", "export(saved, None, 'cpp')"),
    "Export Excel": (
        "export glm.wpk --as xlsx --include-data -o m.xlsx --force",
        "export(saved, None, 'xlsx', include_data=True)",
    ),
    "Predict every row": ("predict glm.wpk data.csv --format csv", "predict(saved, data)"),
    "Predict one spectrum": ("predict glm.wpk one.csv", "predict(saved, data.take([0]))"),
    "Transfer": (
        "transfer glm.wpk --primary data.csv --secondary second.csv --standards 30 -o new.wpk",
        None,
    ),
}


def write_spectra(path, row_count, column_count, gain=1.0):
    generator = np.random.default_rng(3)
    axis = np.linspace(1100, 2498, column_count)
    centres = generator.uniform(1100, 2500, (15, 1))
    widths = generator.uniform(15, 120, (15, 1))
    bands = np.exp(-(((axis - centres) / widths) ** 2))
    with path.open("w", encoding="utf-8") as stream:
        stream.write(",".join(["id", "y", *(f"{wavelength:.3f}" for wavelength in axis)]) + "\n")
        for start_row in range(0, row_count, 100):
            concentrations = generator.uniform(0.1, 0.3, (100, 15))
            values = gain * generator.normal(1, 0.05, (100, 1)) * concentrations @ bands
            values += generator.normal(0, 2e-4, values.shape)
            y = 100 * concentrations[:, 0] + generator.normal(0, 0.1, 100)
            rows = np.column_stack([start_row + np.arange(100), y, values])
            np.savetxt(stream, rows[: row_count - start_row], "%.7g", ",")


def measure_process(arguments, directory):
    """Run `arguments`. Return the elapsed seconds, peak megabytes and first 100 output bytes."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            arguments, cwd=directory, env=ENVIRONMENT, stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            raise SystemExit(f"{arguments[-8:]} failed:\n{errors.read().decode()}")
        return seconds, usage.ru_maxrss / 1024, output.read(100)


def measure_command(text, directory):
    seconds, megabytes, _ = measure_process([*PROGRAM, *text.split()], directory)
    return f"{seconds:.2f} s, {megabytes:,.0f} MB"


def measure_call(text, directory):
    if text is None:
        return ""
    setup, _, statement = text.rpartition("; ")
    script = API_SCRIPT_TEMPLATE.format(prepare=setup, call=statement)
    _, megabytes, output = measure_process([sys.executable, "-c", script], directory)
    return f"{float(output):.3f} s, {megabytes:,.0f} MB"


def measure_app(directory):
    with Terminal(str(directory), APP_SCRIPT, str(directory / "data.csv")) as terminal:
        terminal.wait_for_text("Use column")
        times = {"Read": time.perf_counter() - terminal.start_time}
    with Terminal(str(directory), APP_SCRIPT, str(directory / "glm.wpk")) as terminal:
        terminal.wait_for_text("Rank")
        times["Open a fit and list it"] = time.perf_counter() - terminal.start_time
        terminal.send_keys("1")
        times["Fit"] = terminal.time_keys("f", "unsaved")[0]
    return times


def benchmark_features(size, directory):
    row_count, column_count = SIZES[size]
    write_spectra(directory / "data.csv", row_count, column_count)
    write_spectra(directory / "second.csv", row_count, column_count, gain=1.05)
    write_spectra(directory / "one.csv", 1, column_count)
    measure_command(FEATURES["Fit"][0], directory)
    app_times = measure_app(directory)
    print(f"\n| {row_count:,} x {column_count:,} | Command line | API | App | Peer |")
    print("|---|---|---|---|---|")
    for name, (arguments, api_call, *peer) in FEATURES.items():
        cells = [
            measure_command(arguments, directory),
            measure_call(api_call, directory),
            f"{app_times[name]:.2f} s" if name in app_times else "",
        ]
        peer_cell = f"{peer[0]}: {measure_call(peer[1], directory)}" if peer else ""
        print(f"| {name} | {' | '.join(cells)} | {peer_cell} |", flush=True)


def benchmark_startup(directory):
    write_spectra(directory / "data.csv", 200, 700)
    write_spectra(directory / "one.csv", 1, 700)
    measure_command(FEATURES["Fit"][0], directory)
    print("\n| Median of five | Seconds |\n|---|---|")
    for text in ("--help", "models glm.wpk", "summary glm.wpk", "predict glm.wpk one.csv"):
        seconds = statistics.median(
            measure_process([*PROGRAM, *text.split()], directory)[0] for _ in range(5)
        )
        print(f"| `{text}` | {seconds:.2f} |", flush=True)
    print("\n| Predicting, 700 columns | |\n|---|---|")
    for row_count in (10_000, 100_000):
        write_spectra(directory / "many.csv", row_count, 700)
        cell = measure_command("predict glm.wpk many.csv -o results.csv --force", directory)
        print(f"| {row_count:,} spectra | {cell} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["start-up", "usual", "rows", "columns"]:
        with tempfile.TemporaryDirectory() as name:
            if part == "start-up":
                benchmark_startup(Path(name))
            else:
                benchmark_features(part, Path(name))

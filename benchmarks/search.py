"""The exact search on one core, beside the feasibility sketch and R's leaps.

    python benchmarks/search.py [standard] [unseen] [slow] [wide] [leaps] [workers] [tasks]

Needs ../shared. Times are processor seconds for the 1,000 best sets of one size, from a warm start
that neither side is charged for; wavepick's include arranging the search. In `slow` and `wide`
both sides are extrapolated from a sample of their trees. For AVX2 alone, set
NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES to the empty string.
"""

import importlib.util
import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from wavepick.engine import read
from wavepick.engine.parallel.scheduler import TaskScheduler
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.search.columns import find_dependent_columns, standardise_columns
from wavepick.engine.search.cost_sampling import estimate_search_cost
from wavepick.engine.search.exact import find_best_subsets
from wavepick.engine.search.incremental import IncrementalSubsetSearch
from wavepick.engine.search.kernels.cache import get_cache_directory
from wavepick.engine.search.problem_builder import build_search_problem
from wavepick.engine.search.tuning import tune_search
from wavepick.engine.workflows.wavelength_method import compile_kernels

SHARED_DIRECTORY = Path(__file__).parents[2] / "shared"
TOP_K = 1000
SKETCH_MAX_UNION_SIZE = 40
LEAPS_SCRIPT = """
d <- as.matrix(read.csv("{path}", header = FALSE))
t <- system.time(leaps::regsubsets(d[, -ncol(d)], d[, ncol(d)], nbest = 100, nvmax = {size},
                                   really.big = TRUE))
cat(t[["user.self"]])
"""


def load_unit_columns(file, y, first=0, step=3, width=201, rows=None, pipeline="none"):
    """Return standardised columns. `y` is a column name, `noise`, or `synthetic`."""
    data = read(SHARED_DIRECTORY / "data" / "spectra" / f"{file}.csv")
    rng = np.random.default_rng(1)
    x = fit_pipeline(pipeline, data.axis, data.values, data.ids).transform(data.values, data.ids)
    if y == "noise":
        reference = rng.normal(size=len(x))
    elif y == "synthetic":
        lines = x[:, rng.choice(x.shape[1], 3)]
        reference = (lines / lines.std(axis=0)).sum(axis=1)
        reference += rng.normal(0, 0.3 * reference.std(), len(x))
    else:
        reference = data.reference(y)
    row_indices = np.flatnonzero(np.isfinite(reference))[:rows]
    table = np.column_stack([x[row_indices, first::step][:, :width], reference[row_indices]])
    unit_columns = standardise_columns(table, np.ones(len(row_indices))).unit_columns
    return unit_columns[np.append(~find_dependent_columns(unit_columns[:-1]), True)]


# Each case: the subset size, the fraction of the tree that the sketch samples, and the data.
CASES = {
    "standard": {
        "Tablets, assay": (8, 1, dict(file="tablet_1", y="assay")),
        "Soil, Nt": (8, 1, dict(file="soil", y="Nt")),
        "Corn, protein": (8, 1, dict(file="corn_m5", y="protein")),
        "Tecator, fat": (8, 1, dict(file="tecator", y="fat", step=1)),
    },
    "unseen": {
        "Tablets 2, hardness": (7, 1, dict(file="tablet_2", y="hardness")),
        "Soil, CEC, upper band": (7, 1, dict(file="soil", y="CEC", first=300, step=2)),
        "Corn mp5, starch, SNV": (8, 1, dict(file="corn_mp5", y="starch", pipeline="snv")),
        "Corn mp6, oil, derivative": (7, 1, dict(file="corn_mp6", y="oil", pipeline="sg:11:2:1")),
        "Fish oil, iodine": (7, 1, dict(file="fishoil_raman", y="iodine", step=17)),
        "Tecator, protein": (8, 1, dict(file="tecator", y="protein", step=1)),
        "Tablets, pure noise": (7, 1, dict(file="tablet_1", y="noise")),
    },
    "slow": {
        "Corn, 20 rows": (8, 0.01, dict(file="corn_m5", y="oil", step=2, width=250, rows=20)),
        "Soil, smoothed, adjacent": (
            8,
            0.01,
            dict(file="soil", y="Nt", step=1, width=250, pipeline="sg:21:2:0"),
        ),
        "Corn, smoothed, adjacent": (
            8,
            0.01,
            dict(file="corn_m5", y="protein", step=1, width=250, pipeline="sg:11:2:0"),
        ),
    },
    "wide": {
        "Fish oil, size 3": (3, 1, dict(file="fishoil_raman", y="iodine", step=1, width=None)),
        "LIBS, size 3": (3, 1, dict(file="soil_libs", y="synthetic", step=1, width=None)),
        "Fish oil, size 4": (4, 0.1, dict(file="fishoil_raman", y="iodine", step=1, width=None)),
        "LIBS, size 4": (4, 0.03, dict(file="soil_libs", y="synthetic", step=1, width=None)),
    },
}


def load_sketch():
    import numba

    numba.config.CACHE_DIR = str(get_cache_directory())  # its own directory may be read-only
    spec = importlib.util.spec_from_file_location(
        "search_sketch", SHARED_DIRECTORY / "search_sketch.py"
    )
    sys.modules[spec.name] = sketch = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sketch)
    sketch.search(np.eye(9), 4, 1, 1.0, 4, 1.0)
    return sketch


def time_call(function, *arguments, clock=time.process_time):
    start = clock()
    result = function(*arguments)
    return clock() - start, result


def run_sketch_triples(sketch, gram, threshold):
    """The sketch's search starts at size 4, so size 3 is its scan of one node with no union."""
    column_count = len(gram) - 1
    stride = ((column_count + 24) // 8 | 1) * 8
    scratch = np.zeros((8, 8)), np.zeros(10 * stride), np.zeros((column_count + 8) * stride)
    columns = np.arange(column_count + 1)
    sketch.narrow(
        gram,
        columns[:1].copy(),
        0,
        columns,
        column_count,
        threshold,
        *scratch,
        stride,
        np.zeros(stride),
    )


def compare_with_sketch(title):
    sketch = load_sketch()
    ratios = []
    print(f"\n| {title} | Columns | Size | Sets | Sketch, s | wavepick, s | Ratio | Same best |")
    print("|---|---|---|---|---|---|---|---|")
    for name, (size, sampling_fraction, source) in CASES[title].items():
        unit_columns = load_unit_columns(**source)
        problem = build_search_problem(unit_columns)
        gram = unit_columns @ unit_columns.T
        same_best = ""
        initial_ranking = (
            IncrementalSubsetSearch(problem, TOP_K)
            .build_warm_start(size, problem.column_count)
            .initial_ranking
        )
        threshold = initial_ranking.get_threshold(TOP_K) * (1 + 1e-6)
        if size == 3:
            run_sketch_triples(sketch, np.eye(9), 0.5)
            baseline_seconds, _ = time_call(run_sketch_triples, sketch, gram, threshold)
        else:
            baseline_seconds, sketch_result = time_call(
                sketch.search,
                gram,
                size,
                TOP_K,
                threshold,
                SKETCH_MAX_UNION_SIZE,
                float(sampling_fraction),
            )
        if sampling_fraction < 1:
            wavepick_seconds, (tuned_problem, max_union_size) = time_call(
                tune_search, problem, initial_ranking, TOP_K
            )
            wavepick_seconds += estimate_search_cost(
                tuned_problem, initial_ranking, TOP_K, max_union_size, 3e9
            ).total_seconds
        else:
            with TaskScheduler(1) as scheduler:
                wavepick_seconds, ranking = time_call(
                    find_best_subsets, problem, initial_ranking, TOP_K, scheduler
                )
            if size > 3:
                same_best = (
                    "yes" if sorted(sketch_result[1][0]) == ranking.subsets[0].tolist() else "no"
                )
        ratios.append(baseline_seconds / sampling_fraction / wavepick_seconds)
        subset_count = math.comb(problem.column_count, size)
        print(
            f"| {name} | {problem.column_count:,} | {size} | {subset_count:.1e} "
            f"| {baseline_seconds / sampling_fraction:.3g} | {wavepick_seconds:.3g} "
            f"| {ratios[-1]:.1f} | {same_best} |",
            flush=True,
        )
    print(f"| Geometric mean | | | | | | {np.exp(np.log(ratios).mean()):.1f} | |")


def search_all_sizes(unit_columns, max_size, top_k, worker_count, use_processes):
    search = IncrementalSubsetSearch(build_search_problem(unit_columns), top_k)
    with TaskScheduler(worker_count, use_processes=use_processes) as scheduler:
        return [
            search.search_size(size, len(unit_columns) - 1, scheduler)
            for size in range(1, max_size + 1)
        ]


def compare_with_leaps():
    print("\n| The 100 best of each size, warm start included | leaps, s | wavepick, s | Ratio |")
    print("|---|---|---|---|")
    for name, size in (("Tecator, fat", 5), ("Tablets, assay", 4)):
        unit_columns = load_unit_columns(**CASES["standard"][name][2])
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "data.csv"
            np.savetxt(path, unit_columns.T, delimiter=",")
            script = LEAPS_SCRIPT.format(path=path.as_posix(), size=size)
            baseline_seconds = float(
                subprocess.check_output(["Rscript", "-e", script], stderr=subprocess.DEVNULL)
            )
        wavepick_seconds, _ = time_call(search_all_sizes, unit_columns, size, 100, 1, False)
        print(
            f"| {name}, sizes 1 to {size} | {baseline_seconds:.3g} "
            f"| {wavepick_seconds:.3g} | {baseline_seconds / wavepick_seconds:.0f} |"
        )


def compare_worker_counts():
    print("\n| Sizes 1 to 8, elapsed | One worker, s | Two, s | Ratio |\n|---|---|---|---|")
    for name, source in (
        ("Soil, Nt, 201 columns", dict(file="soil", y="Nt")),
        ("Soil, Nt, 234 columns", dict(file="soil", y="Nt", width=None)),
    ):
        unit_columns = load_unit_columns(**source)
        serial_seconds, _ = time_call(
            search_all_sizes, unit_columns, 8, TOP_K, 1, True, clock=time.monotonic
        )
        parallel_seconds, _ = time_call(
            search_all_sizes, unit_columns, 8, TOP_K, 2, True, clock=time.monotonic
        )
        ratio = serial_seconds / parallel_seconds
        print(
            f"| {name} | {serial_seconds:.3g} | {parallel_seconds:.3g} | {ratio:.2f} |", flush=True
        )


class FakeClusterScheduler:
    """A scheduler that reports a cluster's slot count, and measurements the first tasks locally."""

    SLOT_COUNT = 200
    TASK_COUNT = 40

    def run_tasks(self, task, arrays, get_next_arguments):
        self.first_task_time = time.process_time()
        self.measurements = []
        for _ in range(self.TASK_COUNT):
            dispatch_seconds, arguments = time_call(get_next_arguments, self.SLOT_COUNT)
            seconds, result = time_call(task, arrays, *arguments)
            end_time = time.process_time()
            yield arguments, result
            coordinator_seconds = dispatch_seconds + time.process_time() - end_time
            sizes = [len(pickle.dumps(payload)) for payload in (arguments, result, arrays)]
            self.measurements.append([seconds, coordinator_seconds, *sizes])


def measure_task_sizes():
    problem = build_search_problem(load_unit_columns("soil", "Nt", step=1, width=None))
    scheduler = FakeClusterScheduler()
    start_time = time.process_time()
    initial_ranking = (
        IncrementalSubsetSearch(problem, TOP_K)
        .build_warm_start(8, problem.column_count)
        .initial_ranking
    )
    find_best_subsets(problem, initial_ranking, TOP_K, scheduler)
    seconds, coordinator_seconds, sent_bytes, returned_bytes, shared_bytes = np.median(
        scheduler.measurements, axis=0
    )
    tuned_problem, max_union_size = tune_search(problem, initial_ranking, TOP_K)
    total_seconds = estimate_search_cost(
        tuned_problem, initial_ranking, TOP_K, max_union_size, 2e10
    ).total_seconds
    subset_count = math.comb(problem.column_count, 8)
    print(f"\nSoil, Nt: {subset_count:.1e} subsets, {total_seconds:,.0f} s of one core")
    print(
        f"Before the first task: {scheduler.first_task_time - start_time:.1f} s, "
        f"and {shared_bytes / 1e6:.1f} MB shared"
    )
    print(f"A task: {seconds:.2f} s, and {coordinator_seconds * 1e3:.1f} ms of the coordinator")
    print(f"{sent_bytes / 1e3:.0f} kB sent, {returned_bytes / 1e3:.0f} kB returned")


if __name__ == "__main__":
    compile_kernels()
    print(f"Processor target: {os.environ.get('NUMBA_CPU_NAME', 'this machine')}")
    with threadpool_limits(1):
        benchmarks = {
            "leaps": compare_with_leaps,
            "workers": compare_worker_counts,
            "tasks": measure_task_sizes,
        }
        benchmarks |= {title: partial(compare_with_sketch, title) for title in CASES}
        for name in sys.argv[1:] or ["standard"]:
            benchmarks[name]()

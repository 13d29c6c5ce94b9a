"""Benchmarks of the direct-wavelength method: its filters, its stages and its time estimate.

    python benchmarks/procedure.py [filters] [stages] [estimate]

Needs ../shared. `estimate` compares elapsed times, so run it on an idle machine.
"""

import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from wavepick.engine import Settings, fit, read
from wavepick.engine.glm.plan import build_search_plan
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.parallel.scheduler import TaskScheduler
from wavepick.engine.search.exact import find_best_subsets
from wavepick.engine.search.incremental import IncrementalSubsetSearch
from wavepick.engine.search.problem_builder import build_search_problem
from wavepick.engine.search.ranking import SubsetRanking
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.workflows.cost_estimate import estimate_cost
from wavepick.engine.workflows.preparation import prepare_dataset
from wavepick.engine.workflows.wavelength_method import compile_kernels

SPECTRA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "spectra"
METADATA_COLUMNS = ("set", "train", "sample", "country")
FILTERED_SIZES = (5, 6, 7)


def build_plan_and_problem(data, settings):
    dataset = prepare_dataset(data, settings)
    rows = dataset.get_rows(RowRole.CALIBRATION)
    y = dataset.references.values[rows, 0]
    plan = build_search_plan(dataset.get_spectra(rows), y, dataset.axis, settings)
    return plan, build_search_problem(
        plan.standardised_columns.unit_columns[[*plan.searched_columns, -1]]
    )


def measure_filter_recall():
    print("\n| Default filters found the unfiltered best | References | Size 5 | 6 | 7 |")
    print("|---|---|---|---|---|")
    all_hits = []
    for path in sorted(SPECTRA_DIRECTORY.glob("*.csv")):
        data = read(path)
        hits = []
        for name in (name for name in data.columns if name not in METADATA_COLUMNS):
            plan, problem = build_plan_and_problem(data, Settings(y=name))
            search = IncrementalSubsetSearch(problem, Settings().evaluate)
            with TaskScheduler(1) as scheduler:
                rankings = {
                    size: search.search_size(size, plan.column_count_by_size[size], scheduler)
                    for size in range(1, 8)
                }
                hits.append(
                    [is_optimal(problem, rankings[size], scheduler) for size in FILTERED_SIZES]
                )
        if hits:
            print(
                f"| {path.stem} | {len(hits)} |",
                *(f"{hit_count} |" for hit_count in np.sum(hits, 0)),
                flush=True,
            )
        all_hits += hits
    print(f"\n{np.sum(all_hits)} of {np.size(all_hits)}: {np.mean(all_hits):.0%}")


def is_optimal(problem, filtered_ranking, scheduler):
    # The filtered optimum is only the initial threshold: every subset is still covered.
    initial_ranking = SubsetRanking(
        filtered_ranking.subsets[:1], filtered_ranking.scores[:1] * (1 + 1e-6)
    )
    return np.array_equal(
        find_best_subsets(problem, initial_ranking, 1, scheduler).subsets[0],
        filtered_ranking.subsets[0],
    )


def measure_cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def measure_stage_times():
    data = read(SPECTRA_DIRECTORY / "tablet_1.csv")
    settings = Settings(y="assay", method="glm", nested=0, workers=1)
    plan, problem = build_plan_and_problem(data, settings)
    _, standard_problem = build_plan_and_problem(data, settings.replace(x_to=1800))
    with TaskScheduler(1) as scheduler:
        search = IncrementalSubsetSearch(problem, 1000)
        search_seconds = sum(
            measure_cpu_seconds(search.search_size, *size_and_count, scheduler)
            for size_and_count in plan.column_count_by_size.items()
        )
        size_7_seconds = measure_cpu_seconds(
            IncrementalSubsetSearch(standard_problem, 1000).search_size,
            7,
            standard_problem.column_count,
            scheduler,
        )
    fit_seconds = measure_cpu_seconds(fit, data, settings)
    rows = {
        "Unfiltered search of size 7 on 201 columns": size_7_seconds,
        "Default fit, no nested validation": fit_seconds,
        "  of which all but the search": fit_seconds - search_seconds,
        "  with 100 random samples": settings.replace(validation="random-average", repeats=100),
        "  with 4 components": settings.replace(components=4),
        "Default fit, with nested validation": settings.replace(nested=5),
    }
    print("\n| Tablets, assay, one core | Seconds |\n|---|---|")
    for name, row in rows.items():
        seconds = measure_cpu_seconds(fit, data, row) if isinstance(row, Settings) else row
        print(f"| {name} | {seconds:.2f} |", flush=True)


def read_with_synthetic_reference(name):
    data = read(SPECTRA_DIRECTORY / f"{name}.csv")
    rng = np.random.default_rng(1)
    lines = data.values[:, rng.choice(len(data.axis), 3)]
    y = (lines / lines.std(axis=0)).sum(axis=1)
    y += rng.normal(0, 0.3 * y.std(), len(y))
    return Spectra.from_arrays(data.values, data.axis.positions, {"synthetic": y})


def measure_estimate_accuracy():
    cases = {
        "corn_m5": dict(y="oil", filters="all"),
        "corn_mp5": dict(y="moisture", filters="all", spacing=4),
        "corn_mp6": dict(y="starch", preprocess="auto", method="glm,pls"),
        "tablet_1": dict(y="assay", filters="all", sizes="1-7"),
        "tablet_2": dict(y="weight", validation="random-worst", repeats=100, evaluate=5000),
        "soil": dict(y="Ciso", filters="all", spacing=4, nested=0),
        "tecator": dict(y="fat", method="all", preprocess="auto"),
        "sugarcane": dict(y="ADF", filters="all", group="sample", preprocess="auto"),
        "fishoil_raman": dict(y="iodine", spacing=2, sizes="1-4", group="sample"),
        "olive_oil_ftir": dict(y="synthetic", filters="all", sizes="1-7"),
        "soil_libs": dict(y="synthetic", spacing=1, sizes="1-3"),
    }
    print("\n| Data | Settings | Estimate, s | Real, s | Ratio |\n|---|---|---|---|---|")
    for name, values in cases.items():
        settings = Settings(**values)
        is_synthetic = values["y"] == "synthetic"
        data = (
            read_with_synthetic_reference(name)
            if is_synthetic
            else read(SPECTRA_DIRECTORY / f"{name}.csv")
        )
        estimated_seconds = estimate_cost(data, settings).seconds
        actual_seconds = fit(data, settings).seconds
        flags = " ".join(settings.to_cli_args())
        print(
            f"| {name} | `{flags}` | {estimated_seconds:.1f} | {actual_seconds:.1f} "
            f"| {estimated_seconds / actual_seconds:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    compile_kernels()
    with threadpool_limits(1):
        benchmarks = {
            "filters": measure_filter_recall,
            "stages": measure_stage_times,
            "estimate": measure_estimate_accuracy,
        }
        for name in sys.argv[1:] or ["stages"]:
            benchmarks[name]()

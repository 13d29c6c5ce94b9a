"""Test error of the default fit against tuned PLS, and the accuracy of its stated error.

    python benchmarks/accuracy.py --output-directory accuracy-runs

The splits and the baseline are those of ../shared/accuracy_suite.py. Each finished fit is cached in
--output-directory, so an interrupted run resumes. Empty it after changing the engine.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from wavepick.engine import Settings, fit, predict, read
from wavepick.engine.errors import NoModelError
from wavepick.engine.workflows.wavelength_method import compile_kernels

sys.path.append(str(Path(__file__).parents[2] / "shared"))
from accuracy_suite import DATA_DIRECTORY, Split, iter_splits, predict_tuned_pls

NOISE_FIT_COUNT = 20


def build_spectra(wavelengths, values, **columns):
    """Pass the arrays through a CSV file, as a user's data would be."""
    table = pd.DataFrame(values, columns=wavelengths)
    ids = [f"s{index}" for index in range(len(table))]
    with TemporaryDirectory() as directory:
        path = Path(directory) / "spectra.csv"
        pd.concat([pd.DataFrame({"id": ids, **columns}), table], axis=1).to_csv(path, index=False)
        return read(path, layout="rows")


def fit_default(split: Split):
    groups = {"sample": [f"g{group}" for group in split.groups]} if split.has_groups else {}
    data = build_spectra(split.wavelengths, split.x_train, y=split.y_train, **groups)
    return fit(data, Settings(y="y", group="sample" if groups else None, workers=1))


def score_split(split: Split) -> dict:
    """Where nothing is recommended, the training mean is scored, and there are no intervals."""
    result = fit_default(split)
    recommendation, y = result.recommendation, split.y_test
    predicted, expected_rmse = split.y_train.mean(), recommendation.baseline_rmse
    coverage_by_third = [[], [], []]
    if recommendation.rank:
        predictions = predict(result, build_spectra(split.wavelengths, split.x_test))
        predicted, expected_rmse = predictions.predicted[:, 0], recommendation.headline_rmse
        is_covered = (predictions.lower[:, 0] <= y) & (y <= predictions.upper[:, 0])
        thirds = np.array_split(np.argsort(y, kind="stable"), 3)
        coverage_by_third = [is_covered[indices].tolist() for indices in thirds]
    baseline = predict_tuned_pls(split.x_train, split.y_train, split.groups, split.x_test)
    return {
        "file": split.file,
        "reference": split.reference,
        "test_mse": float(np.mean((y - predicted) ** 2)),
        "expected_mse": expected_rmse**2,
        "baseline_mse": float(np.mean((y - baseline) ** 2)),
        "coverage_by_third": coverage_by_third,
    }


def score_noise(split: Split, seed: int) -> dict:
    """Fit 60 of the split's spectra to a random reference."""
    y = np.random.default_rng(seed).normal(size=len(split.y_train))
    split = split._replace(x_train=split.x_train[:60], y_train=y[:60], groups=split.groups[:60])
    try:
        return {"is_recommended": fit_default(split).recommendation.rank is not None}
    except NoModelError:
        return {"is_recommended": False}


def iter_soil_splits() -> Iterator[Split]:
    """Yield the soil set's published split, which the suite does not hold."""
    for reference in ("Ciso", "CEC"):
        table = pd.read_csv(DATA_DIRECTORY / "spectra" / "soil.csv").dropna(subset=[reference])
        headings = [heading for heading in table if heading.isdigit()]
        x, y = table[headings].to_numpy(float), table[reference].to_numpy(float)
        is_train = table["train"].to_numpy() == 1
        train = x[is_train], y[is_train], np.arange(is_train.sum())
        wavelengths = np.array(headings, float)
        yield Split("soil.csv", reference, False, wavelengths, *train, x[~is_train], y[~is_train])


def load_or_compute(path: Path, compute_record: Callable[[], dict]) -> dict:
    if not path.exists():
        print(path.stem, file=sys.stderr, flush=True)
        path.write_text(json.dumps(compute_record()), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def print_suite(records: list[dict]) -> None:
    """Splits are pooled; references, and then files, are averaged geometrically."""
    table = pd.DataFrame(records)
    columns = ["test_mse", "expected_mse", "baseline_mse"]
    rmse = np.sqrt(table.groupby(["file", "reference"], sort=False)[columns].mean())
    ratios = pd.DataFrame(
        {
            "test / tuned PLS": rmse.test_mse / rmse.baseline_mse,
            "expected / test": rmse.expected_mse / rmse.test_mse,
        }
    )
    log_ratios = np.log(ratios).groupby(level=0, sort=False).mean()
    log_ratios.loc["geometric mean"] = log_ratios.mean()
    print(np.exp(log_ratios).round(3).to_string())
    for index, name in enumerate(("lowest", "middle", "highest")):
        thirds = [record["coverage_by_third"][index] for record in records]
        print(f"95% intervals cover {np.concatenate(thirds).mean():.1%} of the {name} third")
    print(f"{len(table)} fits")
    print("\nRMSEP by reference", rmse.test_mse.round(3).to_string(), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = ["suite", "soil", "noise"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--first-seed", type=int, default=100, help="Tuning used seeds from 0.")
    parser.add_argument("--output-directory", type=Path, required=True)
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)
    compile_kernels()
    splits = list(iter_splits(first_seed=options.first_seed))
    tasks = {
        "suite": [partial(score_split, split) for split in splits],
        "soil": [partial(score_split, split) for split in iter_soil_splits()],
        "noise": [
            partial(score_noise, splits[seed * len(splits) // NOISE_FIT_COUNT], seed)
            for seed in range(NOISE_FIT_COUNT)
        ],
    }
    for part in options.parts:
        records = [
            load_or_compute(
                options.output_directory / f"{part}-{options.first_seed}-{index}.json", task
            )
            for index, task in enumerate(tasks[part])
        ]
        if part == "suite":
            print_suite(records)
        elif part == "soil":
            for record in records:
                print(f"soil {record['reference']}: RMSEP {record['test_mse'] ** 0.5:.3f}")
        else:
            count = sum(record["is_recommended"] for record in records)
            print(f"A model of noise is recommended in {count} of {len(records)} fits")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

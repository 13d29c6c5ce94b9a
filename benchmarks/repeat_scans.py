"""Whether unmarked repeat scans leak into validation, in a seeded simulation on real spectra.

    python benchmarks/repeat_scans.py --fits 200

Each fit draws its own data set, sample count, scan count, scan noise, lab noise, id style and row
order. It needs ../shared/data/spectra.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from wavepick.engine import Settings, Spectra, fit, predict, read
from wavepick.engine.errors import NoModelError

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "spectra"
REFERENCES = {"tecator": "fat", "corn_m5": "moisture", "wheat_kernels": "protein", "soil": "Nt"}
SAMPLE_COUNTS = (5, 6, 8, 12, 20, 40)
SCAN_NOISE_LEVELS = (0.001, 0.01, 0.1, 0.3)
"""Times the standard deviation between the samples, at each wavelength."""
LAB_NOISE_LEVELS = (0.0, 0.0, 0.01, 0.05)
"""Times the standard deviation of the reference."""
ID_STYLES = ("S{sample}_{scan}", "rep{scan}-{sample}", "{sample}{letter}", "{row}", "scan{row}")
ROW_ORDERS = ("by sample", "by scan", "shuffled")
TEST_SAMPLE_COUNT = 40
MAX_COLUMN_COUNT = 100


@dataclass(frozen=True)
class Simulation:
    calibration: Spectra
    test: Spectra
    factors: dict[str, object]


@cache
def load_samples(name: str) -> tuple[np.ndarray, np.ndarray]:
    data = read(DATA_DIRECTORY / f"{name}.csv")
    y = data.reference(REFERENCES[name])
    rows = np.unique(data.values, axis=0, return_index=True)[1]
    rows = rows[np.isfinite(y[rows])]
    return data.values[rows, :: -(-len(data.axis) // MAX_COLUMN_COUNT)], y[rows]


def simulate_scans(seed: int, *, is_noise: bool) -> Simulation:
    random = np.random.default_rng([seed, is_noise])
    options = (SAMPLE_COUNTS, SCAN_NOISE_LEVELS, LAB_NOISE_LEVELS, ID_STYLES, ROW_ORDERS)
    sample_count, scan_noise, lab_noise, id_style, order = (
        values[random.integers(len(values))] for values in options
    )
    scan_count = int(random.integers(2, 7))
    x, y = load_samples(random.choice(list(REFERENCES)))
    y = random.normal(size=len(y)) if is_noise else y
    chosen = random.permutation(len(y))

    def measure(rows: np.ndarray, ids: list[str] | None) -> Spectra:
        values = x[rows] + scan_noise * x.std(axis=0) * random.normal(size=x[rows].shape)
        references = y[rows] + lab_noise * y.std() * random.normal(size=len(rows))
        return Spectra.from_arrays(values, columns={"y": references}, ids=ids)

    samples, scans = np.divmod(np.arange(sample_count * scan_count), scan_count)
    keys = {"by sample": samples, "by scan": scans, "shuffled": random.random(len(samples))}
    ids, rows = [], np.argsort(keys[order], kind="stable")
    for row, (sample, scan) in enumerate(zip(samples[rows], scans[rows], strict=True)):
        ids.append(id_style.format(sample=sample, scan=scan, letter="abcdef"[scan], row=row))
    factors = {
        "samples": sample_count,
        "scan noise": scan_noise,
        "lab noise": lab_noise,
        "ids": id_style,
        "order": order,
    }
    test = measure(chosen[sample_count:][:TEST_SAMPLE_COUNT], None)
    return Simulation(measure(chosen[samples[rows]], ids), test, factors)


def measure_coverage(simulation: Simulation, settings: Settings) -> float | None:
    """Return the fraction of test samples in their 95% interval; None with no recommendation."""
    try:
        result = fit(simulation.calibration, settings)
    except NoModelError:
        return None
    if result.recommendation.rank is None:
        return None
    found, y = predict(result, simulation.test), simulation.test.reference("y")
    return float(np.mean((found.lower[:, 0] <= y) & (y <= found.upper[:, 0])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fits", type=int, default=100, help="For each kind of reference.")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--config", type=Path, help="Settings other than the defaults.")
    options = parser.parse_args()
    settings = Settings.read(options.config) if options.config else Settings()
    settings = settings.replace(y=("y",), workers=1)
    results = defaultdict(lambda: ([], []))
    for seed in range(options.first_seed, options.first_seed + options.fits):
        for is_noise in (False, True):
            simulation = simulate_scans(seed, is_noise=is_noise)
            coverage = measure_coverage(simulation, settings)
            for key in [*simulation.factors.items(), ("total", "")]:
                results[key][is_noise].append(coverage)
    print(
        "| Fits | Noise recommended | Real recommended | 95% intervals cover |\n|---|---|---|---|"
    )
    for (factor, level), (real, noise) in sorted(results.items()):
        covered = [fraction for fraction in real if fraction is not None]
        false_count = sum(fraction is not None for fraction in noise)
        print(
            f"| {factor} {level} | {false_count} of {len(noise)} | {len(covered)} of {len(real)} "
            f"| {np.mean(covered or np.nan):.1%} |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

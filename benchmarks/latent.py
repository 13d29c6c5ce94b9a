"""PLS validation beside ikpls, and ROBPCA beside robpy, in CPU seconds on one thread.

    uv run --group benchmarks python benchmarks/latent.py [--full]

Each row of PLS takes the faster of ikpls's two algorithms. Its leave-one-out on the larger sets is
timed on a sample of the folds and scaled up, unless --full is given.
"""

import sys
import time
from contextlib import redirect_stdout
from functools import partial
from io import StringIO

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS
from robpy.pca import ROBPCA
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

from wavepick.engine.latent.cross_validation import GramOperator, cross_validate_pls
from wavepick.engine.latent.robpca import fit_robpca
from wavepick.engine.validation.splitters import split_k_fold, split_leave_one_out

FACTOR_COUNT = 20
SHAPES = [(215, 100), (600, 600), (466, 7151)]
SAMPLED_FOLD_COUNT = 30

# robpy calls this as a method; scikit-learn now has it only as a function.
BaseEstimator._validate_data = validate_data


def simulate_spectra(row_count, column_count):
    rng = np.random.default_rng(0)
    bands = np.exp(-(((np.linspace(0, 1, column_count) - rng.random((30, 1))) / 0.04) ** 2))
    amounts = rng.normal(size=(row_count, 30)) * 0.8 ** np.arange(30)
    x = amounts @ bands + rng.normal(0, 0.01, (row_count, column_count))
    return x, amounts[:, :10].sum(axis=1, keepdims=True) + rng.normal(0, 0.1, (row_count, 1))


def measure_cpu_time(function):
    """Call `function` repeatedly for one second; return the minimum CPU time and the result."""
    times = []
    while sum(times) < 1:
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return min(times), result


def cross_validate_wavepick(x, y, splits):
    return cross_validate_pls(GramOperator.from_spectra(x), y, splits, FACTOR_COUNT)[-1]


def cross_validate_ikpls(x, y, labels, algorithm):
    """Return the errors at the last factor count, by fold."""
    peer = PLS(algorithm=algorithm, scale_X=False, scale_Y=False)
    with redirect_stdout(StringIO()):
        return peer.cross_validate(
            x,
            y,
            FACTOR_COUNT,
            labels,
            lambda references, predictions: references - predictions[-1],
            n_jobs=1,
            verbose=0,
        )


def measure_ikpls(x, y, splits, algorithm, full):
    labels = np.empty(len(x), dtype=int)
    labels[splits.rows] = np.repeat(np.arange(len(splits)), np.diff(splits.offsets))
    if full or len(splits) <= 10 * SAMPLED_FOLD_COUNT:
        return measure_cpu_time(partial(cross_validate_ikpls, x, y, labels, algorithm))
    # The other rows form one more fold. Two runs separate the cost of a fold from the set-up.
    short_time, _ = measure_cpu_time(
        partial(cross_validate_ikpls, x, y, np.minimum(labels, SAMPLED_FOLD_COUNT), algorithm)
    )
    long_time, errors = measure_cpu_time(
        partial(cross_validate_ikpls, x, y, np.minimum(labels, 2 * SAMPLED_FOLD_COUNT), algorithm)
    )
    del errors[2 * SAMPLED_FOLD_COUNT]
    return short_time + (long_time - short_time) / SAMPLED_FOLD_COUNT * (
        len(splits) - SAMPLED_FOLD_COUNT - 1
    ), errors


def print_row(job, shape, wavepick_time, peer, peer_time, difference):
    print(
        f"| {job} | {shape[0]} x {shape[1]:,} | {wavepick_time:.4f} | {peer} | {peer_time:.4f} "
        f"| {peer_time / wavepick_time:.1f} | {difference} |",
        flush=True,
    )


def main(full):
    print("| Job | Size | wavepick (s) | Peer | Peer (s) | Times as fast | Largest difference |")
    print("|---|---|--:|---|--:|--:|--:|")
    for shape in SHAPES:
        x, y = simulate_spectra(*shape)
        rows = np.arange(len(x))
        # The second algorithm builds a columns-by-columns matrix in every fold.
        algorithms = (1, 2) if full or shape[1] <= 2 * shape[0] else (1,)
        for job, splits in (
            ("10-fold", split_k_fold(rows, 10, 0)),
            ("leave-one-out", split_leave_one_out(rows)),
        ):
            wavepick_time, errors = measure_cpu_time(partial(cross_validate_wavepick, x, y, splits))
            results_by_algorithm = {
                algorithm: measure_ikpls(x, y, splits, algorithm, full) for algorithm in algorithms
            }
            best = min(
                results_by_algorithm, key=lambda algorithm: results_by_algorithm[algorithm][0]
            )
            peer_time, errors_by_fold = results_by_algorithm[best]
            expected = np.vstack([errors_by_fold[fold] for fold in sorted(errors_by_fold)])
            difference = f"{np.abs(errors[: len(expected)] - expected).max():.0e}"
            print_row(f"PLS, {job}", shape, wavepick_time, f"ikpls {best}", peer_time, difference)
    wavepick_time, subspace = measure_cpu_time(partial(fit_robpca, x, 5))
    peer_time, peer = measure_cpu_time(partial(ROBPCA(n_components=5, random_seed=0).fit, x))
    cosine = np.linalg.svd(subspace.loadings.T @ peer.components_, compute_uv=False).min()
    angle = f"{np.degrees(np.arccos(min(cosine, 1))):.1f} degrees"
    print_row("ROBPCA, 5 components", x.shape, wavepick_time, "robpy", peer_time, angle)


if __name__ == "__main__":
    with threadpool_limits(1):
        main("--full" in sys.argv)

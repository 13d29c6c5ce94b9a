"""Fit the ensemble: a noise model, a Gaussian process for each member, and their weights."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.gp.members import MemberSpec
from wavepick.engine.gp.noise import (
    extend_factors,
    select_noise_model,
)
from wavepick.engine.gp.process import Design, Member, Process, build_design, learn_process
from wavepick.engine.gp.samples import Samples, group_samples
from wavepick.engine.utils.arrays import FloatArray, IntArray

BATCH_ROW_COUNT = 512
MIN_SAMPLE_COUNT = 3
MAX_LEARNING_ROW_COUNT = 1000
WEIGHT_SHARPNESS = 3.0
MIN_RELATIVE_WEIGHT = 0.05
MIN_MEMBER_COUNT = 3
MAX_CONDITIONED_ROW_COUNT = 8000
"""Rows times members. With more rows each member varies less, so averaging many gains less."""

Preprocessor = Callable[[str, IntArray], FloatArray]
"""Maps a chain and calibration row indices to that chain's (rows, columns) output."""


class Ensemble(NamedTuple):
    """A weighted mean of processes.

    Attributes:
        weights: Shape (members,), positive with a sum of 1.
        relevance: Shape (columns,), each column's fraction of the linear prior variance.
        loo_references, loo_errors: The references and leave-one-out errors of a random subset of
            the samples. The errors are optimistic, as the hyperparameters have seen the samples.
        outlier_factors: Shape (rows,), in (0, 1], by which each row's weight was reduced.
    """

    members: tuple[Member, ...]
    weights: FloatArray
    relevance: FloatArray
    loo_references: FloatArray
    loo_errors: FloatArray
    outlier_factors: FloatArray


def fit_ensemble(
    specs: Sequence[MemberSpec],
    preprocess: Preprocessor,
    y: FloatArray,
    segment_lengths: Sequence[int] | None,
    *,
    sample_indices: IntArray | None = None,
    row_weights: FloatArray | None = None,
    is_linear: bool = False,
) -> Ensemble:
    """Fit the members `specs`, from list_members(segment_lengths), to y of shape (rows,).

    segment_lengths: of every chain's output, or None for named descriptors.
    sample_indices: (rows,). Rows with equal index and equal y are repeat scans of one sample.
    row_weights: (rows,) inverse relative noise variances. A row of weight 0 is ignored.
    is_linear: omit the Matern kernel and the transform of y.
    """
    samples = _validate_samples(y, sample_indices, row_weights)
    learning = samples.select_first(MAX_LEARNING_ROW_COUNT)
    designs = _build_designs(specs, preprocess, learning, segment_lengths, is_linear)

    def compute_all_bins(design: Design) -> FloatArray:
        if len(learning.row_indices) == len(samples.row_indices):
            return design.bins
        batches = _iter_batches(preprocess, design.spec.chain, samples, segment_lengths)
        return np.vstack([inputs @ design.feature_map.binning for inputs in batches])

    allows_square_root = not is_linear and bool(samples.y.min() >= 0)
    noise = select_noise_model(designs[0], learning, allows_square_root)
    is_square_root = noise.pilot.scale.is_square_root
    weighted = learning.scale_weights(noise.factors)
    processes = [noise.pilot]
    processes += [learn_process(design, weighted, is_square_root) for design in designs[1:]]

    predictions = np.array([process.loo_predictions for process in processes])
    head = slice(predictions.shape[1])
    squares = np.sort((predictions - weighted.y[head]) ** 2 * weighted.weights[head])
    # One odd spectrum can dominate the error of a chain that amplifies it, so the top is clipped.
    errors = np.sqrt(np.minimum(squares, squares[:, [-2]]).mean(axis=1))
    max_member_count = max(MIN_MEMBER_COUNT, MAX_CONDITIONED_ROW_COUNT // len(samples.row_indices))
    indices, weights = compute_member_weights(errors, max_member_count)
    processes = [processes[index] for index in indices]
    loo_errors = learning.y[head] - weights @ predictions[indices]

    shape_factors = noise.shape_factors
    outlier_factors = noise.outlier_factors
    if len(learning.y) < len(samples.y):
        pilot = noise.pilot.condition(designs[0].bins, weighted)
        batches = _iter_batches(preprocess, pilot.chain, samples, segment_lengths)
        outputs = np.hstack([[pilot.predictor(x)[:, 0], pilot.leverage(x)] for x in batches])
        pilot_predictions, leverages = samples.average_scans(outputs.T).T
        shape_factors, outlier_factors = extend_factors(
            noise, pilot_predictions, leverages, samples
        )
    weighted = samples.scale_weights(shape_factors * outlier_factors)
    members = tuple(
        process.condition(compute_all_bins(process.design), weighted) for process in processes
    )
    relevance = weights @ np.array([_compute_relevance(process) for process in processes])
    row_factors = np.ones(len(y))
    row_factors[samples.row_indices] = outlier_factors[samples.sample_indices]
    return Ensemble(members, weights, relevance, learning.y[head], loo_errors, row_factors)


def compute_member_weights(
    errors: FloatArray, max_member_count: int
) -> tuple[IntArray, FloatArray]:
    """Return the indices of the members to keep, and their weights.

    The leave-one-out `errors` are noisy and optimistic, so weights are nearly equal, and fall off
    only for members that are much worse than the best.
    """
    log_errors = np.log(np.maximum(errors, np.finfo(float).tiny))
    weights = np.exp(-WEIGHT_SHARPNESS * (log_errors - log_errors.min()) ** 2)
    indices = np.sort(np.argsort(errors, kind="stable")[:max_member_count])
    indices = indices[weights[indices] >= MIN_RELATIVE_WEIGHT]
    return indices, weights[indices] / weights[indices].sum()


def _compute_relevance(process: Process) -> FloatArray:
    variances = process.design.feature_map.spread_over_columns(process.feature_variances)
    return np.asarray(variances / variances.sum())


def _build_designs(
    specs: Sequence[MemberSpec],
    preprocess: Preprocessor,
    samples: Samples,
    segment_lengths: Sequence[int] | None,
    is_linear: bool,
) -> list[Design]:
    """Return the designs of the members whose chain output differs between samples."""
    designs = []
    for spec in specs:
        inputs = np.vstack(list(_iter_batches(preprocess, spec.chain, samples, segment_lengths)))
        design = build_design(spec, inputs, samples, segment_lengths, is_linear)
        if np.ptp(samples.average_scans(design.bins), axis=0).any():
            designs.append(design)
    if not designs:
        raise DataError("the spectra do not vary between the samples.")
    return designs


def _iter_batches(
    preprocess: Preprocessor, chain: str, samples: Samples, segment_lengths: Sequence[int] | None
) -> Iterator[FloatArray]:
    """Yield the chain's validated output for the rows of `samples`, in bounded memory."""
    for start in range(0, len(samples.row_indices), BATCH_ROW_COUNT):
        row_indices = samples.row_indices[start : start + BATCH_ROW_COUNT]
        inputs = np.asarray(preprocess(chain, row_indices), np.float64)
        column_count = inputs.shape[-1] if segment_lengths is None else sum(segment_lengths)
        expected = len(row_indices), column_count
        if inputs.shape != expected:
            raise ValueError(f"chain={chain!r} returned shape {inputs.shape}, expected {expected}")
        if not np.isfinite(inputs).all():
            raise ValueError(f"chain={chain!r} returned a value that is not finite")
        yield inputs


def _validate_samples(
    y: FloatArray, sample_indices: IntArray | None, row_weights: FloatArray | None
) -> Samples:
    sample_indices = np.arange(len(y)) if sample_indices is None else sample_indices
    row_weights = np.ones(len(y)) if row_weights is None else row_weights
    for name, values in ("y", y), ("sample_indices", sample_indices), ("row_weights", row_weights):
        if values.shape != (len(y),) or not np.isfinite(values).all():
            raise ValueError(f"{name} of shape {values.shape} must hold {len(y)} finite values")
    if (row_weights < 0).any() or not row_weights.any():
        raise ValueError("row_weights must be non-negative, and not all 0")
    samples = group_samples(y, sample_indices, row_weights)
    if len(samples.y) < MIN_SAMPLE_COUNT:
        raise DataError(f"it needs {MIN_SAMPLE_COUNT} samples, and there are {len(samples.y)}.")
    if not np.ptp(samples.y[:MAX_LEARNING_ROW_COUNT]):
        raise DataError(f"the reference is constant at {samples.y[0]:g}.")
    return samples

"""The error that spectra carry from being stored with a limited number of digits."""

import math
from decimal import Decimal

import numpy as np

from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline
from wavepick.engine.utils.arrays import FloatArray

_INSPECTED_VALUE_COUNT = 1000
_SIMULATED_ROW_COUNT = 128
# Coarser values are taken as exact, such as the levels of a designed experiment.
_MAX_STEP_PER_STD = 0.01
# Arithmetic before import hides the digits. No instrument resolves this fraction of its signal.
_MIN_STEP_PER_STD = 1e-8


def estimate_rounding_steps(values: FloatArray) -> FloatArray:
    """Return the unit of the last stored digit of each of `values`, shape (rows, columns).

    Detects a fixed number of decimals, a fixed number of significant digits, and float32.
    Integers are taken as exact.
    """
    stds = values.std(axis=0)
    min_steps = np.broadcast_to(_MIN_STEP_PER_STD * stds, values.shape)
    nonzero = values[values != 0]
    if not stds.any() or np.array_equal(nonzero, np.round(nonzero)):
        return min_steps
    sample = np.random.default_rng(0).choice(nonzero, _INSPECTED_VALUE_COUNT)
    decimals = [Decimal(f"{value:.14e}").normalize().as_tuple() for value in sample]
    digit_count = max(len(decimal.digits) for decimal in decimals)
    last_exponent = min(int(decimal.exponent) for decimal in decimals)
    magnitudes = np.maximum(np.abs(values), np.finfo(np.float64).tiny)
    steps = 10 ** np.maximum(np.floor(np.log10(magnitudes)) + 1 - digit_count, last_exponent)
    if not (np.frexp(sample)[0] * 2**24 % 1).any():
        steps = np.maximum(steps, np.spacing(magnitudes) * 2**29)
    is_exact = (stds == 0) | (steps.mean(axis=0) > _MAX_STEP_PER_STD * stds)
    return np.where(is_exact, min_steps, np.maximum(steps, min_steps))


def simulate_rounding_errors(
    values: FloatArray, pipeline: PreprocessingPipeline | None = None
) -> FloatArray:
    """Return simulated rounding errors of `values` after `pipeline`, shape (draws, columns).

    They are scaled so that the norm of `errors @ w` is the standard deviation that rounding gives
    to a spectrum's product with `w`.
    """
    rows = np.linspace(0, len(values), _SIMULATED_ROW_COUNT, endpoint=False).astype(np.int64)
    steps = estimate_rounding_steps(values)[rows]
    errors = steps * np.random.default_rng(0).uniform(-0.5, 0.5, steps.shape)
    if pipeline is not None and pipeline.steps:
        # The errors must not change a value's sign, which a logarithm would reject.
        spectra = values[rows]
        errors = np.clip(errors, -np.abs(spectra) / 2, np.abs(spectra) / 2)
        ids = [str(row + 1) for row in rows]
        errors = pipeline.transform(spectra + errors, ids) - pipeline.transform(spectra, ids)
    return np.asarray(errors / math.sqrt(_SIMULATED_ROW_COUNT))

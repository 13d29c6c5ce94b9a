"""A small tanh network on scaled principal scores.

It is trained by Levenberg-Marquardt. The weight decay is set from the training rows by MacKay's
evidence rule (1992), so no rows are spent on early stopping.
"""

from threading import Event

import numpy as np
from scipy.linalg import lapack

from wavepick.engine.errors import raise_if_stopped
from wavepick.engine.models.predictors import NetworkPredictor
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.principal import Subspace

_MAX_AUTO_HIDDEN_UNITS = 3
_MAX_ITERATIONS = 40
_WARMUP_ITERATIONS = 5
_MAX_DAMPING_STEPS = 12


def fit_networks(
    subspace: Subspace,
    x: FloatArray,
    y: FloatArray,
    groups: IntArray,
    seed: int,
    stop: Event | None = None,
    hidden_unit_count: int | None = None,
) -> list[NetworkPredictor]:
    """Return one network per score count of `subspace`. Each target has its own hidden units."""
    if not len(subspace):
        return []
    # Fully standardised, the small scores are mostly noise, which the network overfits.
    score_scales = (subspace.variances / subspace.variances[0]) ** 0.125
    projection = subspace.rotations * score_scales / np.sqrt(subspace.variances)
    scores = (x - subspace.centre) @ projection
    y_mean = y.mean(axis=0)
    y_scale = y.std(axis=0)
    standardised_y = (y - y_mean) / np.where(y_scale > 0, y_scale, 1)
    # Scans of one sample have correlated errors, so together they get the weight of one row.
    row_weights = 1 / np.bincount(groups)[groups]
    networks = []
    for score_count in range(1, len(subspace) + 1):
        raise_if_stopped(stop)
        inputs = np.vstack([np.ones(len(x)), scores.T[:score_count]])
        unit_count = hidden_unit_count or min(score_count, _MAX_AUTO_HIDDEN_UNITS)
        hidden, output, direct = zip(
            *(
                _train_weights(inputs, target, row_weights, unit_count, seed)
                for target in standardised_y.T
            ),
            strict=True,
        )
        hidden_layer = np.vstack(hidden).T
        direct_layer = np.column_stack(direct) * y_scale
        unit_to_target = np.repeat(np.diag(y_scale), unit_count, axis=0)
        networks.append(
            NetworkPredictor(
                centre=subspace.centre,
                projection=projection[:, :score_count],
                hidden_weights=hidden_layer[1:],
                hidden_bias=hidden_layer[0],
                output_weights=np.concatenate(output)[:, None] * unit_to_target,
                direct_weights=direct_layer[1:],
                intercept=y_mean + direct_layer[0],
            )
        )
    return networks


def _train_weights(
    inputs: FloatArray, y: FloatArray, row_weights: FloatArray, unit_count: int, seed: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the hidden (units, 1 + scores), output (units,) and direct (1 + scores,) weights.

    inputs: (1 + scores, rows), the constant first.
    y: (rows,), standardised.
    row_weights: (rows,), the reciprocal of the size of each row's group.
    """
    input_count, row_count = inputs.shape
    sample_count = row_weights.sum()
    sqrt_row_weights = np.sqrt(row_weights)
    hidden_weight_count = unit_count * input_count
    # One decay for each input's hidden weights, one for the output and one for the direct weights.
    decay_groups = np.array(
        [*range(input_count)] * unit_count
        + [input_count] * unit_count
        + [input_count + 1] * input_count
    )
    group_sizes = np.bincount(decay_groups)

    def split_weights(weights: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        return (
            weights[:hidden_weight_count].reshape(unit_count, input_count),
            weights[hidden_weight_count:-input_count],
            weights[-input_count:],
        )

    def run_forward_pass(weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        hidden, output, direct = split_weights(weights)
        activations = np.tanh(hidden @ inputs)
        return activations, (y - output @ activations - direct @ inputs) * sqrt_row_weights

    weights = (
        np.random.default_rng(seed).normal(size=len(decay_groups)) * 0.5 / np.sqrt(input_count)
    )
    weights[-input_count:] = inputs @ y / row_count
    weights[hidden_weight_count:-input_count] *= 0.1
    activations, errors = run_forward_pass(weights)
    decay = np.full(len(group_sizes), max(float(errors @ errors) / sample_count, 1e-9))
    damping = 1.0
    identity = np.eye(len(decay_groups))
    jacobian = np.empty((len(decay_groups), row_count))
    jacobian[-input_count:] = inputs * sqrt_row_weights
    for iteration in range(_MAX_ITERATIONS):
        slopes = split_weights(weights)[1][:, None] * (1 - activations**2) * sqrt_row_weights
        np.multiply(
            slopes[:, None],
            inputs,
            out=jacobian[:hidden_weight_count].reshape(unit_count, input_count, row_count),
        )
        jacobian[hidden_weight_count:-input_count] = activations * sqrt_row_weights
        hessian = jacobian @ jacobian.T
        if iteration >= _WARMUP_ITERATIONS:
            inverse_cholesky = lapack.dtrtri(
                np.linalg.cholesky(hessian + identity * decay[decay_groups]), lower=1
            )
            covariance_traces = np.bincount(
                decay_groups, np.einsum("ij,ij->j", inverse_cholesky[0], inverse_cholesky[0])
            )
            effective_counts = np.maximum(group_sizes - decay * covariance_traces, 1e-6)
            variance = errors @ errors / max(sample_count - effective_counts.sum(), 1)
            squared_norms = np.maximum(np.bincount(decay_groups, weights**2), 1e-12)
            decay = np.clip(
                variance * effective_counts / squared_norms, 1e-9 * sample_count, 1e3 * sample_count
            )
        penalty = decay[decay_groups]
        cost = errors @ errors + penalty @ weights**2
        negative_gradient = jacobian @ errors - penalty * weights
        for _ in range(_MAX_DAMPING_STEPS):
            trial_weights = (
                weights
                + lapack.dposv(hessian + identity * (penalty + damping), negative_gradient)[1]
            )
            trial_activations, trial_errors = run_forward_pass(trial_weights)
            if trial_errors @ trial_errors + penalty @ trial_weights**2 < cost:
                weights = trial_weights
                activations = trial_activations
                errors = trial_errors
                damping /= 3
                break
            damping *= 4
        else:
            break
    return split_weights(weights)

"""One member's Gaussian process: learn its prior on a subset, then condition it on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wavepick.engine.gp.features import FeatureMap, build_descriptor_map, build_spectral_map
from wavepick.engine.gp.linalg import compute_principal_axes
from wavepick.engine.gp.matern import Hyperparameters, MarginalLikelihood, fit_hyperparameters
from wavepick.engine.gp.members import MemberSpec
from wavepick.engine.gp.posterior import solve_posterior
from wavepick.engine.gp.relevance import fit_relevance
from wavepick.engine.gp.samples import Samples
from wavepick.engine.models.predictors import GaussianProcessPredictor, Leverage
from wavepick.engine.utils.arrays import FloatArray

MAX_AXIS_COUNT = 10
MAX_DESCRIPTOR_SCORE_COUNT = 15
MAX_MATERN_SAMPLE_COUNT = 250
MIN_AXIS_SIGNAL_RATIO = 0.05
"""A principal axis with less prior variance than this, over the noise variance, is dropped."""


class Member(NamedTuple):
    """A fitted process, whose inputs are the output of the preprocessing `chain`."""

    chain: str
    predictor: GaussianProcessPredictor
    leverage: Leverage


@dataclass(frozen=True)
class ReferenceScale:
    """The process models (y or sqrt(y), minus mean) / std."""

    is_square_root: bool
    mean: float
    std: float

    def standardize(self, y: FloatArray) -> FloatArray:
        return ((np.sqrt(y) if self.is_square_root else y) - self.mean) / self.std

    def restore(self, values: FloatArray) -> FloatArray:
        values = self.mean + self.std * values
        return np.maximum(values, 0) ** 2 if self.is_square_root else values


def fit_reference_scale(samples: Samples, is_square_root: bool) -> ReferenceScale:
    values = np.sqrt(samples.y) if is_square_root else samples.y
    mean = np.average(values, weights=samples.weights)
    # A weight above 1 marks a precise sample, and must not shrink the scale of the others.
    variance = np.average((values - mean) ** 2, weights=np.minimum(samples.weights, 1))
    return ReferenceScale(is_square_root, float(mean), float(np.sqrt(variance)))


@dataclass(frozen=True, eq=False)
class Design:
    """A member's features for the rows that its prior is learned on. bins: (rows, bins)."""

    spec: MemberSpec
    feature_map: FeatureMap
    bins: FloatArray
    is_linear: bool


def build_design(
    spec: MemberSpec,
    inputs: FloatArray,
    samples: Samples,
    segment_lengths: Sequence[int] | None,
    is_linear: bool,
) -> Design:
    if segment_lengths is None:
        feature_map = build_descriptor_map(inputs)
    else:
        feature_map = build_spectral_map(
            inputs, samples.average_scans(inputs), samples.y, segment_lengths, spec.is_multiscale
        )
    return Design(spec, feature_map, inputs @ feature_map.binning, is_linear)


@dataclass(frozen=True, eq=False)
class Process:
    """A prior. With c = bins - centre, the linear kernel is that of c @ loadings, and the Matern
    kernel is that of c @ projection.

    loadings: (bins, features), or (bins,) for a diagonal matrix. projection: (bins, scores).
    loo_predictions: of the first MAX_MATERN_SAMPLE_COUNT samples, in the reference's units.
    feature_variances: (features,) the prior variance that each adds to the linear prediction.
    """

    design: Design
    scale: ReferenceScale
    centre: FloatArray
    loadings: FloatArray
    projection: FloatArray
    matern_variance: float
    noise_variance: float
    leverage_weights: FloatArray
    loo_predictions: FloatArray
    feature_variances: FloatArray

    def compute_kernel_inputs(self, bins: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the features of the linear kernel and the points of the Matern kernel."""
        centred_bins = bins - self.centre
        features = (
            centred_bins * self.loadings
            if self.loadings.ndim == 1
            else centred_bins @ self.loadings
        )
        return features, centred_bins @ self.projection

    def cross_validate(self, bins: FloatArray, samples: Samples) -> tuple[FloatArray, FloatArray]:
        """Return each sample's leave-one-out residual and its variance without the noise."""
        means = samples.average_scans(bins)
        features, points = self.compute_kernel_inputs(means)
        noise = self.noise_variance / samples.weights
        y = self.scale.standardize(samples.y)
        posterior = solve_posterior(features, points, self.matern_variance, y, noise, True)
        return posterior.loo_residuals, np.maximum(posterior.loo_variances - noise, 0)

    def condition(self, bins: FloatArray, samples: Samples) -> Member:
        """Return the posterior mean, with the features folded back onto the chain's columns."""
        features, points = self.compute_kernel_inputs(bins)
        y = self.scale.standardize(samples.y)[samples.sample_indices]
        noise = self.noise_variance / samples.row_weights
        posterior = solve_posterior(features, points, self.matern_variance, y, noise)
        if self.loadings.ndim == 1:
            coefficients = self.loadings * posterior.coefficients
        else:
            coefficients = self.loadings @ posterior.coefficients
        intercept = float(posterior.intercept - self.centre @ coefficients)
        binning = self.design.feature_map.binning
        projection = binning @ self.projection
        # Any point with the scores of the mean spectrum serves as the centre.
        centre = np.linalg.lstsq(projection.T, self.centre @ self.projection)[0]
        leverage_scales = np.sqrt(self.leverage_weights / len(samples.y))
        leverage = Leverage(centre, projection * leverage_scales, 0.0)
        predictor = GaussianProcessPredictor(
            intercept=self.scale.mean + self.scale.std * intercept,
            coefficients=self.scale.std * (binning @ coefficients),
            centre=centre,
            projection=leverage.basis,
            score_scales=1 / leverage_scales,
            support=posterior.support,
            support_weights=self.scale.std * posterior.support_weights,
            is_square_root=self.scale.is_square_root,
        )
        return Member(self.design.spec.chain, predictor, leverage)


def select_score_axes(
    design: Design, features: FloatArray, deviations: FloatArray, noise_variance: float
) -> tuple[FloatArray, FloatArray]:
    """Return the score directions (features, axes) and their initial importances (axes,).

    features: (samples, features), centred and weighted. deviations: prior standard deviations.
    """
    varying = features.any(axis=0)
    is_ordered = bool(design.feature_map.blocks[0].segment_lengths)
    if not is_ordered and varying.sum() <= MAX_DESCRIPTOR_SCORE_COUNT:
        # A descriptor can have a curved effect and no linear one, so each gets a length scale.
        return np.eye(len(varying))[:, varying], np.ones(varying.sum())
    variances, axes = compute_principal_axes(features * deviations, MAX_AXIS_COUNT)
    axis_count = max(1, np.count_nonzero(variances > MIN_AXIS_SIGNAL_RATIO * noise_variance))
    # Halfway, on a log scale, between whitened and unscaled scores.
    return deviations[:, None] * axes[:, :axis_count], np.sqrt(variances[:axis_count])


def learn_process(design: Design, samples: Samples, is_square_root: bool) -> Process:
    """Learn the relevance, then the Matern hyperparameters. samples: the rows of design.bins."""
    feature_map = design.feature_map
    scale = fit_reference_scale(samples, is_square_root)
    y = scale.standardize(samples.y)
    weights = samples.weights
    row_roots = np.sqrt(samples.row_weights)
    centre = np.average(design.bins, axis=0, weights=samples.row_weights)
    rows = feature_map.split_scales(design.bins - centre)
    relevance = fit_relevance(
        rows * row_roots[:, None], y[samples.sample_indices] * row_roots, feature_map.blocks, len(y)
    )
    deviations = np.sqrt(relevance.prior_variances)
    means = samples.average_scans(rows)
    features = means * deviations

    axes, importances = select_score_axes(
        design, means * np.sqrt(weights)[:, None], deviations, relevance.noise_variance
    )
    if design.spec.has_prediction_score:
        axes = np.column_stack([axes, relevance.coefficients])
        importances = np.r_[importances, np.exp(np.log(importances).mean())]
    scores = means @ axes
    score_stds = np.sqrt(np.average(scores**2, axis=0, weights=np.minimum(weights, 1)))
    score_stds[score_stds == 0] = 1

    head = slice(MAX_MATERN_SAMPLE_COUNT)
    if design.is_linear:
        parameters = Hyperparameters(np.ones(len(importances)), 0, 1, relevance.noise_variance)
        noise = relevance.noise_variance / weights
        loo_residuals = solve_posterior(features, scores, 0, y, noise, True).loo_residuals
    else:
        likelihood = MarginalLikelihood(
            scores[head] / score_stds, features[head] @ features[head].T, y[head], weights[head]
        )
        parameters, loo_residuals = fit_hyperparameters(
            likelihood, importances, relevance.noise_variance
        )
    loadings = deviations * np.sqrt(parameters.linear_scale)
    if feature_map.scales is not None:
        loadings = feature_map.scales * loadings
        if len(y) > loadings.shape[1]:
            # The scales are redundant: a square factor gives the same kernel with fewer features.
            loadings = np.linalg.qr(loadings.T, mode="r").T
    return Process(
        design=design,
        scale=scale,
        centre=centre,
        loadings=loadings,
        projection=feature_map.fold_scales(axes * parameters.inverse_lengths / score_stds),
        matern_variance=parameters.matern_variance,
        noise_variance=parameters.noise_variance,
        leverage_weights=parameters.inverse_lengths**-2,
        loo_predictions=scale.restore(y[head] - loo_residuals[head]),
        feature_variances=weights @ features**2,
    )

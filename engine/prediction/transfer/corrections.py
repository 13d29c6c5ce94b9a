"""Transfer corrections: fitting them to standards, and selecting one by cross-validation."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavepick.engine.models.model import Model
from wavepick.engine.prediction.predicting import compute_t_critical
from wavepick.engine.prediction.transfer.options import TransferOptions
from wavepick.engine.prediction.transfer.pairs import PairedSpectra
from wavepick.engine.preprocessing.pds import Pds, fit_pds
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.nested_cv import compute_rms
from wavepick.engine.validation.splitters import split_k_fold

MIN_STANDARDS = {"none": 2, "bias": 2, "slope": 3, "pds": 5}
MIN_RELATIVE_IMPROVEMENT = 0.05
"""The fraction by which a method must reduce the RMSECV of the simpler ones."""
MIN_RPD = 3.0
MAX_RELATIVE_SLOPE_ERROR = 0.1

_PDS_PARAMETER_GRID = ((5, 2), (2, 2), (5, 3), (10, 3))  # wavelengths on each side, and factors


def get_target_values(
    model: Model, pairs: PairedSpectra, primary_predictions: FloatArray
) -> tuple[FloatArray, list[bool]]:
    """Return the values to correct towards, and for each target whether they are references.

    A target that lacks a reference for any row uses `primary_predictions`.
    """
    if model.classes:
        return primary_predictions, [False] * len(model.targets)
    references = np.column_stack([pairs.get_reference(name) for name in model.targets])
    has_references = [bool(np.isfinite(column).all()) for column in references.T]
    return np.where(has_references, references, primary_predictions), has_references


def fit_slope_bias(
    predicted: FloatArray, target_values: FloatArray, fit_slope: bool
) -> tuple[FloatArray, FloatArray]:
    """Return each target's least-squares offset and slope. The slope is 1 unless `fit_slope`."""
    slope = np.ones(predicted.shape[1])
    centred = predicted - predicted.mean(axis=0)
    if fit_slope:
        sum_of_squares = (centred**2).sum(axis=0)
        np.divide(
            (centred * target_values).sum(axis=0),
            sum_of_squares,
            out=slope,
            where=sum_of_squares > 0,
        )
    return target_values.mean(axis=0) - slope * predicted.mean(axis=0), slope


def can_estimate_slope(predicted: FloatArray, target_values: FloatArray, sample_count: int) -> bool:
    """Return whether the standards span enough range, relative to their scatter, for a slope.

    Over a narrow range, noise attenuates the slope, which worsens predictions outside that range.
    """
    if sample_count < MIN_STANDARDS["slope"]:
        return False
    offset, slope = fit_slope_bias(predicted, target_values, fit_slope=True)
    residual_ss = ((target_values - offset - slope * predicted) ** 2).sum(axis=0)
    total_ss = ((target_values - target_values.mean(axis=0)) ** 2).sum(axis=0)
    has_wide_range = total_ss > MIN_RPD**2 * residual_ss
    is_precise = residual_ss <= MAX_RELATIVE_SLOPE_ERROR**2 * (sample_count - 2) * (
        total_ss - residual_ss
    )
    return bool(
        np.all(has_wide_range & is_precise & (slope > 0) & (np.ptp(target_values, axis=0) > 0))
    )


def is_slope_significant(
    predicted: FloatArray, target_values: FloatArray, sample_count: int
) -> bool:
    """Return whether any target's slope differs from 1, by a t-test at 5%."""
    offset, slope = fit_slope_bias(predicted, target_values, fit_slope=True)
    residual_ss = ((target_values - offset - slope * predicted) ** 2).sum(axis=0)
    slope_ss = (slope - 1) ** 2 * ((predicted - predicted.mean(axis=0)) ** 2).sum(axis=0)
    t_critical = compute_t_critical(sample_count - 2, 0.95)
    return bool(np.any(slope_ss * (sample_count - 2) > t_critical**2 * residual_ss))


class Correction(NamedTuple):
    """A correction method, with the half window and the factor count if it is PDS."""

    method: str
    window: int = 0
    factors: int = 0

    def __str__(self) -> str:
        return f"pds:{self.window}:{self.factors}" if self.method == "pds" else self.method


def list_candidate_corrections(options: TransferOptions) -> list[Correction]:
    """Return the corrections that `options` allows, simplest first."""
    pds_parameters = _PDS_PARAMETER_GRID if options.method == "auto" else _PDS_PARAMETER_GRID[:1]
    candidates = [Correction("none"), Correction("bias"), Correction("slope")]
    for window, factors in pds_parameters:
        window = window if options.window is None else options.window
        candidates.append(Correction("pds", window, options.factors or factors))
    return [
        correction
        for correction in dict.fromkeys(candidates)
        if options.method in ("auto", correction.method)
    ]


class TransferStandards:
    """Paired spectra with one model's predictions, on which corrections are cross-validated."""

    def __init__(self, model: Model, pairs: PairedSpectra) -> None:
        self.model = model
        self.pairs = pairs
        self.primary_predictions = self._predict_spectra(pairs.primary_values)
        self.secondary_predictions = self._predict_spectra(pairs.secondary_values)
        self.target_values = get_target_values(model, pairs, self.primary_predictions)[0]
        self._cv_predictions: dict[Correction, FloatArray] = {}

    def _predict_spectra(self, spectra: FloatArray) -> FloatArray:
        return self.model.predict_with_leverage(spectra, self.pairs.data.ids)[0]

    @cached_property
    def _folds(self) -> list[tuple[IntArray, IntArray]]:
        """The test indices and the training indices of each fold."""
        groups = self.pairs.groups
        folds = split_k_fold(groups, 10 if len(groups) <= 100 else 5, seed=0).get_test_indices()
        return [
            (test_indices, np.delete(np.arange(len(groups)), test_indices))
            for test_indices in folds
        ]

    def fit_pds_step(self, correction: Correction, rows: IntArray | slice = slice(None)) -> Pds:
        primary_values = self.pairs.primary_values[rows]
        secondary_values = self.pairs.secondary_values[rows]
        band = self.model.chain.input_axis
        return fit_pds(
            band, primary_values, secondary_values, correction.window, correction.factors
        )

    def standardise_out_of_fold(self, correction: Correction) -> FloatArray:
        """Return each secondary spectrum transformed by a PDS fitted to the other folds."""
        spectra = np.empty_like(self.pairs.secondary_values)
        for test_indices, train_indices in self._folds:
            step = self.fit_pds_step(correction, train_indices)
            spectra[test_indices] = step.transform(self.pairs.secondary_values[test_indices], ())
        return spectra

    def predict_out_of_fold(self, correction: Correction) -> FloatArray:
        """Return each row's prediction after `correction`, fitted to the other folds."""
        if correction not in self._cv_predictions:
            if correction.method == "pds":
                corrected = self._predict_spectra(self.standardise_out_of_fold(correction))
            elif correction.method == "none":
                corrected = self.secondary_predictions
            else:
                corrected = self._cross_validate_slope_bias(
                    self.secondary_predictions, self.target_values, correction.method == "slope"
                )
            self._cv_predictions[correction] = corrected
        return self._cv_predictions[correction]

    def _cross_validate_slope_bias(
        self, predicted: FloatArray, target_values: FloatArray, fit_slope: bool
    ) -> FloatArray:
        corrected = np.empty_like(predicted)
        for test_indices, train_indices in self._folds:
            offset, slope = fit_slope_bias(
                predicted[train_indices], target_values[train_indices], fit_slope
            )
            corrected[test_indices] = offset + slope * predicted[test_indices]
        return corrected

    def is_improved_by_bias(self, predicted: FloatArray, target_values: FloatArray) -> bool:
        """Return whether a bias correction reduces the RMSECV of `predicted` enough to apply it."""
        corrected = self._cross_validate_slope_bias(predicted, target_values, fit_slope=False)
        max_rmse = (1 - MIN_RELATIVE_IMPROVEMENT) * self._compute_pooled_rmse(
            predicted, target_values
        )
        return self._compute_pooled_rmse(corrected, target_values) < max_rmse

    def predict_nested_cv(self, corrections: list[Correction]) -> FloatArray:
        """Return out-of-fold predictions, with the correction selected on the other folds too."""
        if len(corrections) == 1:
            return self.predict_out_of_fold(corrections[0])
        corrected = np.empty_like(self.secondary_predictions)
        for test_indices, train_indices in self._folds:
            training_standards = TransferStandards(self.model, self.pairs.take(train_indices))
            rmsecv_by_correction = training_standards.score_corrections(corrections)
            corrected[test_indices] = self.predict_out_of_fold(
                select_correction(rmsecv_by_correction)
            )[test_indices]
        return corrected

    def supports_method(self, method: str) -> bool:
        if method == "slope":
            return can_estimate_slope(
                self.secondary_predictions, self.target_values, self.pairs.sample_count
            )
        return self.pairs.sample_count >= MIN_STANDARDS[method]

    def score_corrections(self, corrections: list[Correction]) -> dict[Correction, float]:
        """Return the RMSECV of each of `corrections` that these standards support."""
        supported = [
            correction for correction in corrections if self.supports_method(correction.method)
        ]
        is_choice = len(supported) > 1 and Correction("slope") in supported
        if is_choice and not is_slope_significant(
            self.secondary_predictions, self.target_values, self.pairs.sample_count
        ):
            supported.remove(Correction("slope"))
        return {
            correction: self._compute_pooled_rmse(
                self.predict_out_of_fold(correction), self.target_values
            )
            for correction in supported
        }

    def _compute_pooled_rmse(self, predicted: FloatArray, target_values: FloatArray) -> float:
        """Return the RMSE over all targets, each scaled to the first's standard deviation."""
        std = target_values.std(axis=0)
        scale = std[0] / std if std.all() and not self.model.classes else 1.0
        return compute_rms((target_values - predicted) * scale)


def select_correction(rmsecv_by_correction: dict[Correction, float]) -> Correction:
    """Return the best correction. A later method must improve by MIN_RELATIVE_IMPROVEMENT."""
    best_correction = Correction("bias")
    best_rmsecv = math.inf
    for correction, rmsecv in rmsecv_by_correction.items():
        max_ratio = (
            1 if correction.method == best_correction.method else 1 - MIN_RELATIVE_IMPROVEMENT
        )
        if rmsecv < best_rmsecv * max_ratio:
            best_correction = correction
            best_rmsecv = rmsecv
    return best_correction

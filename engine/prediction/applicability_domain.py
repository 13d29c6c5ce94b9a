"""Applicability domain: limits on leverage, Q residual and range, from the calibration set."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np
lazy from threadpoolctl import threadpool_limits

from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.model import Model, StackingPredictor
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.readers.assembly import take_columns
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.groups import infer_duplicate_groups, renumber_labels
from wavepick.engine.validation.splitters import split_k_fold
lazy from wavepick.engine.validation.principal import compute_held_out_q, compute_q_limit, fit_pca

if TYPE_CHECKING:
    from wavepick.engine.validation.principal import Subspace

_MEAN_LEVERAGE_MULTIPLIER = 3
_MIN_IDENTIFYING_COLUMNS = 8

MAX_COMPONENTS = 20
Q_CONFIDENCE_LEVEL = 0.999
"""Q has a longer tail than its chi-squared model: this flags 1 to 3% of ordinary spectra."""

_WINSORIZATION_QUANTILE = 0.97
_MIN_RELATIVE_NOISE = 1e-6  # relative to the spectra's standard deviation
# These limits keep QResidualDetector.fit to about a tenth of a second.
_MAX_TRAINING_ROWS = 300
_MIN_TRAINING_ROWS = 100
_MAX_MULTIPLICATIONS = 4e8

_MAGNITUDE_TOLERANCE = 1e-5
_RANGE_TOLERANCE = 1e-3
_MAX_CANDIDATES = 8


def get_band_values(fit: Fit, band: Axis, rows: IntArray) -> FloatArray:
    """Return the fit's spectra at `band` for the ascending `rows`, avoiding a copy if possible."""
    values = fit.data.values if len(rows) == len(fit.data) else fit.data.values[rows]
    return take_columns(values, fit.data.axis.find_columns(band.labels))


def compute_reference_range(fit: Fit, model: Model) -> tuple[FloatArray, FloatArray]:
    """Return the minimum and the maximum calibration reference of each target; NaN for classes."""
    if model.classes:
        return np.full(len(model.targets), np.nan), np.full(len(model.targets), np.nan)
    fit = fit.source or fit
    references = np.array([fit.data.reference(name) for name in model.targets])
    y = references[:, fit.get_rows(RowRole.CALIBRATION)]
    return y.min(axis=1), y.max(axis=1)


def compute_leverage_limit(fit: Fit, rank: int) -> float:
    """Return the leverage above which a spectrum is flagged for model `rank`."""
    model = fit.model(rank)
    rows = fit.get_rows(RowRole.CALIBRATION)
    spectra = get_band_values(fit, model.chain.input_axis, rows)
    ids = [fit.data.ids[row] for row in rows]
    leverage = _compute_leverage(model, model.chain.transform(spectra, ids, model.inputs), ids)
    if fit.source:
        return max(compute_leverage_limit(fit.source, rank), float(leverage.max()))
    # A calibration row with leverage h would have leverage h / (1 - h) if it were left out.
    mean_leverage = leverage.mean()
    held_out_leverage = mean_leverage / max(1 - mean_leverage, 0.5)
    return float(max(leverage.max(), _MEAN_LEVERAGE_MULTIPLIER * held_out_leverage))


def _compute_leverage(model: Model, preprocessed: FloatArray, ids: list[str]) -> FloatArray:
    """Return each row's leverage without predicting, which is quadratic for a kernel model."""
    predictor = model.predictor
    if not isinstance(predictor, StackingPredictor):
        return model.leverage(preprocessed[:, model.inputs])
    inputs_by_pipeline = {
        pipeline.name: pipeline.transform(preprocessed, ids, columns)
        for pipeline, columns in predictor.get_member_pipelines().values()
    }
    member_leverages = [
        _compute_leverage(member, inputs_by_pipeline[member.chain.name], ids)
        for member in predictor.members
    ]
    return np.asarray(predictor.weights @ member_leverages)


class ApplicabilityDomain:
    """The Q residual detector and duplicate index of a calibration set, at `columns` of `band`."""

    def __init__(self, fit: Fit, band: Axis, columns: tuple[int, ...]) -> None:
        rows = fit.get_rows(RowRole.CALIBRATION)
        self._ids = [fit.data.ids[row] for row in rows]
        self._duplicate_index = DuplicateSpectrumIndex(
            get_band_values(fit, band.take(columns), rows)
        )
        self.residual_detector: QResidualDetector | None = None
        if 2 * len(columns) >= len(band):
            spectra, groups, sample_count = _get_residual_training_data(fit, band)
            with threadpool_limits(1):  # on matrices this small, threading overhead dominates
                self.residual_detector = QResidualDetector.fit(
                    spectra[:, columns], groups, sample_count
                )

    def is_calibration_spectrum(self, spectra: FloatArray, ids: tuple[str, ...]) -> BoolArray:
        """Return, for each row of `spectra`, whether it is in the calibration set."""
        matched_rows = self._duplicate_index.find_rows(spectra)
        if spectra.shape[1] >= _MIN_IDENTIFYING_COLUMNS:
            return matched_rows >= 0
        # A few rounded values can recur by chance.
        pairs = zip(matched_rows.tolist(), ids, strict=True)
        return np.array([row >= 0 and self._ids[row] == name for row, name in pairs], dtype=bool)


get_applicability_domain = lru_cache(maxsize=2)(ApplicabilityDomain)


def _get_residual_training_data(fit: Fit, band: Axis) -> tuple[FloatArray, IntArray, int]:
    """Return spectra on this fit's instrument, their validation groups and the sample count."""
    if fit.source and fit.transfer:
        # Each sample takes one standard's difference, so that a fold holds out both.
        spectra, groups, sample_count = _get_residual_training_data(fit.source, band)
        standards = groups % len(fit.transfer.differences)
        return spectra + fit.transfer.differences[standards], standards, sample_count
    rows = fit.get_rows(RowRole.CALIBRATION)
    rows = rows[select_training_rows(len(rows), len(band))]
    spectra = get_band_values(fit, band, rows)
    if fit.groups is None:
        groups = infer_duplicate_groups(
            spectra, _get_numeric_reference(fit.data, fit.settings.y[0], rows)
        )
    else:
        groups = renumber_labels(fit.groups[rows])
    return spectra, groups, int(groups.max()) + 1


def _get_numeric_reference(data: Spectra, name: str, rows: IntArray) -> FloatArray | None:
    y = data.reference(name)[rows, None]
    return y if np.isfinite(y).all() else None


def select_training_rows(row_count: int, column_count: int) -> IntArray:
    """Return all row indices, or an evenly spaced subset if there are too many."""
    max_row_count = min(
        _MAX_TRAINING_ROWS,
        max(_MIN_TRAINING_ROWS, math.isqrt(int(_MAX_MULTIPLICATIONS / column_count))),
    )
    return np.linspace(0, row_count - 1, min(row_count, max_row_count)).round().astype(np.int64)


@dataclass(frozen=True, eq=False)
class QResidualDetector:
    """A PCA model of the spectra, each column divided by its `noise`, with a `limit` on Q."""

    noise: FloatArray
    components: Subspace
    limit: float

    @classmethod
    def fit(cls, spectra: FloatArray, groups: IntArray, sample_count: int) -> Self | None:
        """Fit the PCA, with a limit cross-validated over `groups`. Return None for too few data."""
        component_count = min(MAX_COMPONENTS, sample_count // 3, spectra.shape[1] // 3)
        groups = renumber_labels(groups)
        min_noise = _MIN_RELATIVE_NOISE * math.sqrt(spectra.var(axis=0).mean())
        if not (component_count and min_noise and groups.any()):
            return None
        # A noisy end of the spectrum would otherwise dominate Q.
        noise = np.median(
            np.abs(fit_pca(spectra, max(1, component_count // 2)).compute_residuals(spectra)),
            axis=0,
        )
        noise = np.maximum(noise, max(float(np.median(noise)), min_noise))
        scaled = spectra / noise
        folds = split_k_fold(groups, 10 if len(groups) <= 150 else 5, seed=0)
        q = compute_held_out_q(scaled, component_count, folds)
        # Winsorizing keeps a few outlying calibration spectra from inflating the limit.
        winsorized_q = np.minimum(q, np.quantile(q, _WINSORIZATION_QUANTILE))
        limit = compute_q_limit(winsorized_q, Q_CONFIDENCE_LEVEL) or 0.0
        return cls(
            noise,
            fit_pca(scaled, component_count),
            max(limit, float(np.sum((min_noise / noise) ** 2))),
        )

    def __call__(self, spectra: FloatArray) -> FloatArray:
        """Return each spectrum's Q residual as a multiple of the limit."""
        with np.errstate(all="ignore"):
            residuals = self.components.compute_residuals(spectra / self.noise)
            ratios = np.einsum("ij,ij->i", residuals, residuals) / self.limit
        return np.asarray(np.nan_to_num(ratios, nan=np.finfo(np.float64).max))


class DuplicateSpectrumIndex:
    """An index that finds spectra equal to the indexed ones, apart from rounding."""

    def __init__(self, indexed_spectra: FloatArray) -> None:
        self._indexed_spectra = indexed_spectra
        weights = np.random.default_rng(0).uniform(-1, 1, indexed_spectra.shape[1])
        self._weights = weights / np.abs(weights).sum()
        keys = self._compute_keys(indexed_spectra)
        self._order = np.argsort(keys, kind="stable")
        self._sorted_keys = keys[self._order]
        self._max_tolerance = _RANGE_TOLERANCE * float(
            np.ptp(indexed_spectra, axis=0).max(initial=0)
        )

    def _compute_keys(self, spectra: FloatArray) -> FloatArray:
        """Return a random projection. Two keys differ by no more than their spectra do."""
        return np.asarray(np.einsum("ij,j->i", spectra, self._weights))

    def find_rows(self, spectra: FloatArray) -> IntArray:
        """Return the indexed row that equals each of `spectra`, or -1."""
        keys = self._compute_keys(spectra)
        matched_rows = np.full(len(spectra), -1)
        tolerance = np.minimum(
            _MAGNITUDE_TOLERANCE * np.abs(spectra).max(axis=1, initial=0), self._max_tolerance
        )
        insertion_indices = np.searchsorted(self._sorted_keys, keys)
        for offset in range(-_MAX_CANDIDATES // 2, _MAX_CANDIDATES // 2):
            key_indices = np.clip(insertion_indices + offset, 0, len(self._sorted_keys) - 1)
            is_close = np.abs(self._sorted_keys[key_indices] - keys) <= tolerance
            candidates = np.flatnonzero(is_close & (matched_rows < 0))
            rows = self._order[key_indices[candidates]]
            differences = np.abs(self._indexed_spectra[rows] - spectra[candidates])
            is_equal = (differences <= tolerance[candidates, None]).all(axis=1)
            matched_rows[candidates[is_equal]] = rows[is_equal]
        return matched_rows

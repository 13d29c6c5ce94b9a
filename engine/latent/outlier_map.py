"""Score distances, orthogonal distances and their limits for each spectrum."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.latent.robpca import (
    compute_chi2_quantile,
    compute_held_out_cutoff,
    compute_orthogonal_cutoff,
)
from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.principal import Subspace, compute_q_limit, compute_t2_limit

_LOGGER = logging.getLogger(__name__)

OUTLIER_KINDS = ("regular", "good-leverage", "orthogonal", "bad-leverage")


class ControlLimits(NamedTuple):
    """The 95% limits of T2 and Q. A limit that is undefined is None."""

    t2: float | None
    q: float | None


@dataclass(frozen=True, eq=False)
class OutlierMap:
    """Spectra projected onto a subspace. Arrays are aligned with `rows` unless stated.

    rows: row indices of the data.
    fitted: true for the rows that determine the subspace and all limits.
    x: the preprocessed spectra, on `axis`.
    limits, new_limits: for the fitted rows, and for the other rows.
    held_out_q: cross-validated Q of the fitted rows, in their order; NaN if not computed.
    """

    rows: IntArray
    ids: tuple[str, ...]
    fitted: BoolArray
    axis: Axis
    x: FloatArray
    space: Subspace
    limits: ControlLimits
    new_limits: ControlLimits
    held_out_q: FloatArray

    @cached_property
    def scores(self) -> FloatArray:
        return self.space.compute_scores(self.x)

    @cached_property
    def t2(self) -> FloatArray:
        return self.space.compute_t2(self.x)

    @cached_property
    def q(self) -> FloatArray:
        return self.space.compute_q(self.x)

    @property
    def cross_validated_q(self) -> FloatArray:
        """Each row's Q on components that were fitted without its sample; NaN if not computed."""
        q = self.q.copy()
        q[self.fitted] = self.held_out_q
        return q

    @property
    def over_t2(self) -> BoolArray:
        return self._flag_rows(self.t2, self.limits.t2, self.new_limits.t2)

    @property
    def over_q(self) -> BoolArray:
        return self._flag_rows(self.q, self.limits.q, self.new_limits.q)

    def _flag_rows(
        self, values: FloatArray, limit: float | None, new_limit: float | None
    ) -> BoolArray:
        """Flag fitted rows above `limit`, and the other rows above `new_limit`."""
        return np.where(
            self.fitted, _is_above_limit(values, limit), _is_above_limit(values, new_limit)
        )

    @property
    def score_distance(self) -> FloatArray:
        return np.sqrt(self.t2)

    @property
    def orthogonal_distance(self) -> FloatArray:
        return np.sqrt(self.q)

    @property
    def score_cutoff(self) -> float:
        return math.sqrt(compute_chi2_quantile(0.975, len(self.space)))

    @property
    def orthogonal_cutoff(self) -> float | None:
        return compute_orthogonal_cutoff(self.orthogonal_distance[self.fitted])

    @property
    def new_score_cutoff(self) -> float | None:
        """The cut-off for rows that were not fitted, which allows for the estimated variances."""
        limit = compute_t2_limit(int(self.fitted.sum()), len(self.space), 0.975, for_new_rows=True)
        return limit and math.sqrt(limit)

    @property
    def new_orthogonal_cutoff(self) -> float | None:
        """The cut-off for unfitted rows, from held-out distances: fitted ones are biased low."""
        q = self.held_out_q[~np.isnan(self.held_out_q)]
        return self.orthogonal_cutoff and compute_held_out_cutoff(np.sqrt(q))

    @cached_property
    def outlier(self) -> tuple[str, ...]:
        """One of OUTLIER_KINDS for each row, by the two cut-offs."""
        is_leverage_point = self._flag_rows(
            self.score_distance, self.score_cutoff, self.new_score_cutoff
        )
        is_orthogonal = self._flag_rows(
            self.orthogonal_distance, self.orthogonal_cutoff, self.new_orthogonal_cutoff
        )
        return tuple(OUTLIER_KINDS[kind] for kind in is_leverage_point + 2 * is_orthogonal)

    @property
    def explained(self) -> FloatArray:
        """Each component's fraction of the fitted rows' variance, outliers included."""
        return np.asarray(
            self.scores[self.fitted].var(axis=0)
            * (self.space.loadings**2).sum(axis=0)
            / self.x[self.fitted].var(axis=0).sum()
        )

    def residual_spectrum(self, place: int) -> FloatArray:
        """Return the spectral residual of the row at index `place` of `rows`."""
        return np.asarray(self.space.compute_residuals(self.x[[place]])[0])

    def ellipse(self, level: float, pair: tuple[int, int] = (1, 2)) -> tuple[float, float] | None:
        """Return the semi-axes of the T2 ellipse about the origin, or None if it is undefined.

        level: the confidence level, such as 0.95.
        pair: two component numbers, from 1.
        """
        limit = compute_t2_limit(int(self.fitted.sum()), 2, level)
        if limit is None or max(pair) > len(self.space):
            return None
        x_semi_axis, y_semi_axis = (
            math.sqrt(self.space.variances[number - 1] * limit) for number in pair
        )
        return x_semi_axis, y_semi_axis


def _is_above_limit(values: FloatArray, limit: float | None) -> BoolArray:
    return values > (math.inf if limit is None else limit)


def compute_control_limits(
    subspace: Subspace, x: FloatArray, held_out_q: FloatArray
) -> tuple[ControlLimits, ControlLimits]:
    """Return the limits for the rows `x` that `subspace` was fitted to, and for new rows."""
    fitted_q_limit = compute_q_limit(subspace.compute_q(x))
    return (
        ControlLimits(compute_t2_limit(len(x), len(subspace)), fitted_q_limit),
        ControlLimits(
            compute_t2_limit(len(x), len(subspace), for_new_rows=True),
            fitted_q_limit and compute_q_limit(held_out_q),
        ),
    )


def preprocess_rows(data: Spectra, pipeline: PreprocessingPipeline, rows: IntArray) -> FloatArray:
    """Return the spectra of `rows` after `pipeline`."""
    columns = data.axis.find_columns(pipeline.input_axis.labels)
    return pipeline.transform(data.values[np.ix_(rows, columns)], [data.ids[row] for row in rows])


def preprocess_valid_rows(
    data: Spectra, pipeline: PreprocessingPipeline
) -> tuple[IntArray, FloatArray]:
    """Return the indices and preprocessed spectra of the rows that `pipeline` accepts.

    An excluded row may be invalid for it, as a constant spectrum is for SNV.
    """
    rows = np.arange(len(data))
    try:
        return rows, preprocess_rows(data, pipeline, rows)
    except DataError:
        is_valid = np.array([_can_preprocess(data, pipeline, row) for row in rows[:, None]])
        return rows[is_valid], preprocess_rows(data, pipeline, rows[is_valid])


def _can_preprocess(data: Spectra, pipeline: PreprocessingPipeline, rows: IntArray) -> bool:
    try:
        preprocess_rows(data, pipeline, rows)
    except DataError as error:
        _LOGGER.info("A row is omitted from the outlier map: %s", error)
        return False
    return True

"""Cross-validation, ranking and solution of column subsets for one target."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from wavepick.engine.glm.least_squares import SubsetSolutions, solve_least_squares
from wavepick.engine.glm.plan import SearchPlan
from wavepick.engine.models.kinds import SPARSE_KIND
from wavepick.engine.models.method import TrainingSet
from wavepick.engine.models.model import Model, ModelFamily
from wavepick.engine.models.predictors import Leverage, LinearPredictor
from wavepick.engine.models.statistic_specs import STATISTICS
from wavepick.engine.search.kernels.cross_validation import (
    SplitIndices,
    compute_loo_errors,
    compute_split_errors,
    create_batch_workspace,
)
from wavepick.engine.search.kernels.workspace import (
    LANE_COUNT,
    QRWorkspace,
    create_qr_workspace,
    pack_vectors,
)
from wavepick.engine.settings import Settings
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.metrics import (
    compute_fit_statistics,
    compute_prediction_statistics,
    iter_model_statistics,
)
from wavepick.engine.validation.splitters import Splits, build_inner_splits

_MAX_ERRORS_PER_BATCH = 100_000
# A user-specified model is rejected only if it is numerically singular.
_MAX_SPECIFIC_MODEL_VIF = 1e26
_ROUNDING_TAIL_PROBABILITY = 1e-6
_ROUNDING_MARGIN = 1.3  # the rounding variance is itself simulated
_ROUNDING_BATCH_SIZE = 256


@dataclass(frozen=True, eq=False)
class SubsetSelection:
    """The retained subsets, best first, and the number rejected for each reason."""

    subsets: IntArray
    sort_metrics: FloatArray
    insignificant_count: int
    degenerate_count: int
    rounding_fit_count: int


class SubsetEvaluator:
    """Cross-validates, ranks and solves column subsets for one target of a training set."""

    def __init__(
        self, training_set: TrainingSet, target_index: int, plan: SearchPlan, settings: Settings
    ) -> None:
        self.training_set = training_set
        self.plan = plan
        self.settings = settings
        self.target = training_set.targets[target_index]
        self.y = training_set.y[:, target_index]
        self.weights = plan.weighting(self.y)
        self.splits = build_inner_splits(settings, training_set.groups)
        self.vectors = pack_vectors(plan.standardised_columns.unit_columns)
        self._columns = np.ascontiguousarray(np.vstack([training_set.x.T, self.y]))
        self._intercept_column = pack_vectors(np.sqrt(self.weights / self.weights.sum())[None])
        self._error_scales = plan.standardised_columns.norms[-1] / np.sqrt(self.weights)

    def get_component_count(self, size: int) -> int:
        return min(size, self.settings.components or size)

    def compute_held_out_errors(
        self, subsets: IntArray, min_t: float = 0.0, *, uncombined_splits: Splits | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Return each subset's score and its cross-validation errors.

        The errors are those of `self.splits.predicted_rows`, or, unaggregated, those of
        `uncombined_splits.rows`. A score is NaN if any |t| < `min_t`, and infinite if the subset is
        singular in the training set or in a split.
        """
        is_per_split = uncombined_splits is not None
        row_count = len(self.y)
        size = subsets.shape[1]
        splits = self.splits if uncombined_splits is None else uncombined_splits
        rows = splits.rows if is_per_split else splits.predicted_rows
        scores = np.empty(len(subsets))
        scales = self._error_scales[rows]
        kernel_arguments = (
            self.vectors,
            self._create_qr_workspace(size),
            self._intercept_column,
            np.ascontiguousarray(subsets),
        )
        is_leave_one_out = len(splits) == len(splits.rows) == len(splits.predicted_rows)
        if is_leave_one_out and self.get_component_count(size) == size:
            padded_errors = np.zeros((len(subsets), self.vectors.shape[1], LANE_COUNT))
            compute_loo_errors(*kernel_arguments, row_count, min_t, scores, padded_errors)
            errors = padded_errors.reshape(len(subsets), self._intercept_column.size).take(
                rows, axis=1
            )
        else:
            error_indices = (
                np.arange(len(rows)) if is_per_split else np.searchsorted(rows, splits.rows)
            )
            split_indices = SplitIndices(
                splits.rows, splits.offsets, error_indices, splits.aggregation == "worst"
            )
            errors = np.zeros((len(subsets), len(rows)))
            batch = create_batch_workspace(row_count, size, len(rows))
            compute_split_errors(
                *kernel_arguments,
                batch,
                split_indices,
                self.get_component_count(size),
                min_t,
                scores,
                errors,
            )
            if not split_indices.is_worst_case:
                scales = scales / np.bincount(error_indices)
        errors *= scales
        scores[np.isnan(errors.sum(axis=1))] = np.inf
        return scores, errors

    def compute_sort_metrics(self, errors: FloatArray, size: int) -> FloatArray:
        """Return the statistic named by `settings.sort`, for each row of `errors`."""
        y = self.y[self.splits.predicted_rows]
        key = self.settings.sort
        return compute_prediction_statistics(
            errors, y, self.get_component_count(size) + 1, required_key=key
        )[key]

    def argsort_by_metric(self, metrics: FloatArray) -> IntArray:
        """Return the indices that sort `metrics` stably, best first and NaN last."""
        sign = -1 if STATISTICS[self.settings.sort].is_higher_better else 1
        return np.argsort(sign * metrics, kind="stable")

    def select_subsets(self, subsets: IntArray) -> SubsetSelection:
        """Return the `settings.keep` best subsets that pass the t test and the rounding test."""
        size = subsets.shape[1]
        min_t = self.settings.min_t if self.get_component_count(size) == size else 0.0
        scores = np.empty(len(subsets))
        metrics = np.empty(len(subsets))
        subsets_per_batch = max(4 * LANE_COUNT, _MAX_ERRORS_PER_BATCH // len(self.y))
        for start in range(0, len(subsets), subsets_per_batch):
            batch_slice = slice(start, start + subsets_per_batch)
            scores[batch_slice], errors = self._validate_subsets(subsets[batch_slice], min_t)
            metrics[batch_slice] = self.compute_sort_metrics(errors, size)
        valid_indices = np.flatnonzero(np.isfinite(scores))
        valid_indices = valid_indices[np.argsort(scores[valid_indices], kind="stable")]
        ranked_indices = valid_indices[self.argsort_by_metric(metrics[valid_indices])]
        retained_indices = ranked_indices[:0]
        checked_count = 0
        while len(retained_indices) < self.settings.keep and checked_count < len(ranked_indices):
            batch_size = min(self.settings.keep - len(retained_indices), _ROUNDING_BATCH_SIZE)
            batch = ranked_indices[checked_count : checked_count + batch_size]
            retained_indices = np.append(
                retained_indices, batch[~self._detect_rounding_fits(subsets[batch])]
            )
            checked_count += len(batch)
        return SubsetSelection(
            subsets=subsets[retained_indices],
            sort_metrics=metrics[retained_indices],
            insignificant_count=int(np.isnan(scores).sum()),
            degenerate_count=int(np.isinf(scores).sum()),
            rounding_fit_count=checked_count - len(retained_indices),
        )

    def _validate_subsets(self, subsets: IntArray, min_t: float) -> tuple[FloatArray, FloatArray]:
        """As `compute_held_out_errors`, but the included columns are exempt from `min_t`."""
        if not (min_t and len(self.plan.included_columns)):
            return self.compute_held_out_errors(subsets, min_t)
        scores, errors = self.compute_held_out_errors(subsets)
        indices = np.flatnonzero(np.isfinite(scores))
        solutions = self.solve_subsets(subsets[indices])
        variances = solutions.residuals**2 @ self.weights / (len(self.y) - subsets.shape[1] - 1)
        standard_errors = np.sqrt(variances[:, None] * (solutions.leverage_bases**2).sum(axis=2))
        is_insignificant = np.abs(solutions.coefficients) < min_t * standard_errors
        is_insignificant &= ~np.isin(solutions.subsets, self.plan.included_columns)
        scores[indices[is_insignificant.any(axis=1)]] = np.nan
        return scores, errors

    def _detect_rounding_fits(self, subsets: IntArray) -> BoolArray:
        """Return a mask of the subsets with a linear combination that is only rounding error."""
        # Each column of a basis gives a combination with a sum of squares of 1 over the rows.
        bases = self.solve_subsets(subsets).leverage_bases
        errors = bases.mT @ self.training_set.rounding_errors.T[subsets]
        variances = np.linalg.eigvalsh(errors @ errors.mT)[:, -1]
        limit = _ROUNDING_MARGIN * special.chdtri(len(self.y), _ROUNDING_TAIL_PROBABILITY)
        return np.asarray(variances * limit > 1)

    def solve_subsets(self, subsets: IntArray) -> SubsetSolutions:
        size = subsets.shape[1]
        return solve_least_squares(
            self._columns,
            self.weights,
            self.plan.standardised_columns,
            self.vectors,
            self._create_qr_workspace(size),
            np.ascontiguousarray(subsets),
            self.get_component_count(size),
        )

    def compute_statistics(
        self, residuals: FloatArray, errors: FloatArray, size: int
    ) -> list[dict[str, float]]:
        """Return the statistics of each model, with the parameter count of `size` columns."""
        parameter_count = self.get_component_count(size) + 1
        ssm = float(self.plan.standardised_columns.norms[-1] ** 2)
        table = compute_fit_statistics(
            residuals**2 @ self.weights, ssm, len(self.y), parameter_count
        )
        table |= compute_prediction_statistics(
            errors, self.y[self.splits.predicted_rows], parameter_count
        )
        return list(iter_model_statistics(table | {"interval_se": table["se"]}))

    def build_model(
        self,
        name: str,
        family: ModelFamily,
        inputs: IntArray,
        intercept: float,
        coefficients: FloatArray,
        basis: FloatArray,
        statistics: dict[str, float],
    ) -> Model:
        centre = self.plan.standardised_columns.means[inputs]
        return Model(
            kind=family.kind,
            name=name,
            size=len(inputs),
            family=family,
            chain=self.training_set.pipeline,
            inputs=inputs,
            targets=(self.target,),
            predictor=LinearPredictor(np.array([intercept]), coefficients[:, None]),
            leverage=Leverage(centre, basis, 1 / len(self.y)),
            statistics=(statistics,),
            weighting=self.plan.weighting,
            is_least_squares=family.kind != SPARSE_KIND and basis.shape[1] == len(inputs),
        )

    def build_subset_models(self, kind: str, subsets: IntArray) -> list[Model]:
        size = subsets.shape[1]
        solutions = self.solve_subsets(subsets)
        family = ModelFamily(kind, size, self.training_set.pipeline.name)
        statistics = self.compute_statistics(
            solutions.residuals, self.compute_held_out_errors(subsets)[1], size
        )
        model_fields = zip(
            subsets,
            solutions.intercepts,
            solutions.coefficients,
            solutions.leverage_bases,
            statistics,
            strict=True,
        )
        return [self.build_model(f"{kind}{size}", family, *fields) for fields in model_fields]

    def _create_qr_workspace(self, size: int) -> QRWorkspace:
        # The search and the refinement have already applied the stricter default limit.
        return create_qr_workspace(self.vectors, size, _MAX_SPECIFIC_MODEL_VIF)

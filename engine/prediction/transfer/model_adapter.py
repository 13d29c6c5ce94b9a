"""Building a correction into models, so that they predict and export like any other."""

import math
from dataclasses import replace

import numpy as np

from wavepick.engine.models.class_models import SimcaPredictor
from wavepick.engine.models.model import ClassLimits, Model, StackingLeverage, StackingPredictor
from wavepick.engine.models.predictors import (
    GaussianProcessPredictor,
    KernelPredictor,
    Leverage,
    LinearPredictor,
    NetworkPredictor,
)
from wavepick.engine.prediction.transfer.corrections import (
    Correction,
    TransferStandards,
    can_estimate_slope,
    fit_slope_bias,
    get_target_values,
)
from wavepick.engine.prediction.transfer.pairs import PairedSpectra
from wavepick.engine.preprocessing.pds import Pds
from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.validation.nested_cv import compute_rms


class PreprocessingCache:
    """Preprocessed spectra, computed once for each pipeline that the models share."""

    def __init__(self, spectra: FloatArray, ids: tuple[str, ...]) -> None:
        self._spectra = spectra
        self._ids = ids
        self._outputs: dict[PreprocessingPipeline, FloatArray] = {}

    def get_inputs(self, model: Model) -> FloatArray:
        if model.chain not in self._outputs:
            self._outputs[model.chain] = model.chain.transform(self._spectra, self._ids)
        return self._outputs[model.chain][:, model.inputs]

    def predict(self, model: Model) -> FloatArray:
        return model.predictor(self.get_inputs(model))


class ModelAdapter:
    """Applies a correction to each model, and updates its intervals and test set error."""

    def __init__(
        self,
        standards: TransferStandards,
        correction: Correction,
        validation_pairs: PairedSpectra | None,
    ) -> None:
        self._standards = standards
        self._method = correction.method
        self._validation_pairs = validation_pairs
        pairs = standards.pairs
        self._pds = standards.fit_pds_step(correction) if correction.method == "pds" else None
        secondary_values = (
            standards.standardise_out_of_fold(correction) if self._pds else pairs.secondary_values
        )
        self._primary_cache = PreprocessingCache(pairs.primary_values, pairs.data.ids)
        self._secondary_cache = PreprocessingCache(secondary_values, pairs.data.ids)
        self._validation_cache = (
            PreprocessingCache(validation_pairs.secondary_values, validation_pairs.data.ids)
            if validation_pairs
            else None
        )
        self._pipelines: dict[PreprocessingPipeline, PreprocessingPipeline] = {}
        self._class_limits: dict[ClassLimits, ClassLimits] = {}

    def __call__(self, model: Model) -> Model:
        primary_predictions = self._primary_cache.predict(model)
        secondary_predictions = self._secondary_cache.predict(model)
        pairs = self._standards.pairs
        parameter_count = 0
        target_values = get_target_values(model, pairs, primary_predictions)[0]
        if self._pds:
            adapted = replace(model, chain=self._prepend_pds(model.chain, self._pds))
        elif self._method == "none" and not self._standards.is_improved_by_bias(
            secondary_predictions, target_values
        ):
            adapted = self._apply_slope_bias(
                model, np.zeros(target_values.shape[1]), np.ones(target_values.shape[1])
            )
        else:
            fit_slope = self._method == "slope" and can_estimate_slope(
                secondary_predictions, target_values, pairs.sample_count
            )
            offset, slope = fit_slope_bias(secondary_predictions, target_values, fit_slope)
            adapted = self._apply_slope_bias(model, offset, slope)
            parameter_count = 2 if fit_slope else 1
            secondary_predictions = offset + slope * secondary_predictions
            # The intervals include the scatter about the primary predictions, but not their bias.
            secondary_predictions += (primary_predictions - secondary_predictions).mean(axis=0)
        sample_count = pairs.sample_count
        mean_square = ((primary_predictions - secondary_predictions) ** 2).mean(axis=0)
        scatter = np.sqrt(
            mean_square * (sample_count + parameter_count) / (sample_count - parameter_count)
        )
        statistics = []
        for original_statistics, transfer_std, test_metrics in zip(
            model.statistics, scatter, self._compute_test_metrics(adapted), strict=True
        ):
            target_statistics = {
                key: value
                for key, value in original_statistics.items()
                if not key.startswith("test_")
            }
            if "interval_se" in target_statistics:
                target_statistics["interval_se"] = math.hypot(
                    target_statistics["interval_se"], transfer_std
                )
                if model.noise_shapes or model.weighting.power:
                    target_statistics["transfer_se"] = float(transfer_std)
            statistics.append(target_statistics | test_metrics)
        classes = self._adapt_class_limits(model.classes) if model.classes else None
        return replace(
            adapted, statistics=tuple(statistics), is_least_squares=False, classes=classes
        )

    def _adapt_class_limits(self, classes: ClassLimits) -> ClassLimits:
        """Return `classes` with its acceptance model adapted, once for all models that share it."""
        if classes.acceptance_model and classes not in self._class_limits:
            adapted = self(classes.acceptance_model)
            self._class_limits[classes] = replace(classes, acceptance_model=adapted)
        return self._class_limits.get(classes, classes)

    def _compute_test_metrics(self, model: Model) -> list[dict[str, float]]:
        if self._validation_pairs is None or self._validation_cache is None or model.classes:
            return [{}] * len(model.targets)
        metrics = []
        for name, predicted in zip(
            model.targets, self._validation_cache.predict(model).T, strict=True
        ):
            errors = self._validation_pairs.get_reference(name) - predicted
            errors = errors[np.isfinite(errors)]
            metrics.append({"test_rmse": compute_rms(errors)} if len(errors) else {})
        return metrics

    def _prepend_pds(self, pipeline: PreprocessingPipeline, step: Pds) -> PreprocessingPipeline:
        if pipeline not in self._pipelines:
            name = f"{step.name}+{pipeline.name}" if pipeline.steps else step.name
            self._pipelines[pipeline] = replace(pipeline, name=name, steps=(step, *pipeline.steps))
        return self._pipelines[pipeline]

    def _apply_slope_bias(self, model: Model, offset: FloatArray, slope: FloatArray) -> Model:
        primary_mean = self._primary_cache.get_inputs(model).mean(axis=0)
        shift = self._secondary_cache.get_inputs(model).mean(axis=0) - primary_mean
        predictor = model.predictor
        if isinstance(predictor, StackingPredictor):
            stack = replace(
                predictor, members=tuple(self._correct_members(predictor, offset, slope))
            )
            return replace(model, predictor=stack, leverage=StackingLeverage(stack))
        if isinstance(predictor, SimcaPredictor):
            # Its scores are not linear in the spectrum, so the offset corrects the class centres.
            class_models = tuple(
                replace(class_model, centre=class_model.centre + shift) if class_model else None
                for class_model in predictor.class_models
            )
            return replace(model, predictor=SimcaPredictor(class_models))
        # An offset between the instruments must not count as distance from the calibration.
        assert isinstance(model.leverage, Leverage)
        leverage = replace(model.leverage, centre=model.leverage.centre + shift)
        return replace(
            model, predictor=_rescale_predictor(predictor, offset, slope), leverage=leverage
        )

    def _correct_members(
        self, stack: StackingPredictor, offset: FloatArray, slope: FloatArray
    ) -> list[Model]:
        """Return the corrected members. Their weights sum to 1, so this corrects the stack."""
        return [
            self._apply_slope_bias(member, *_map_to_member_targets(member, stack, offset, slope))
            for member in stack.members
        ]


def _map_to_member_targets(
    member: Model, stack: StackingPredictor, offset: FloatArray, slope: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `offset` and `slope` for the targets of `member`, which may exceed the stack's."""
    target_indices = [member.targets.index(target) for target in stack.targets]
    offsets = np.zeros(len(member.targets))
    slopes = np.ones(len(member.targets))
    offsets[target_indices] = offset
    slopes[target_indices] = slope
    return offsets, slopes


def _rescale_predictor(
    predictor: LinearPredictor | KernelPredictor | NetworkPredictor | GaussianProcessPredictor,
    offset: FloatArray,
    slope: FloatArray,
) -> LinearPredictor | KernelPredictor | NetworkPredictor | GaussianProcessPredictor:
    if isinstance(predictor, GaussianProcessPredictor):
        return replace(
            predictor,
            output_offset=float(offset[0] + slope[0] * predictor.output_offset),
            output_scale=float(slope[0] * predictor.output_scale),
        )
    intercept = offset + slope * predictor.intercept
    match predictor:
        case LinearPredictor():
            return LinearPredictor(intercept, predictor.coefficients * slope)
        case KernelPredictor():
            return replace(predictor, intercept=intercept, weights=predictor.weights * slope)
        case NetworkPredictor():
            output_weights = predictor.output_weights * slope
            direct_weights = predictor.direct_weights * slope
            return replace(
                predictor,
                intercept=intercept,
                output_weights=output_weights,
                direct_weights=direct_weights,
            )

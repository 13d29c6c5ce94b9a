"""From a training set to the models of the Gaussian-process ensemble and of its linear form."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavepick.engine.errors import DataError, Stopped, WavepickError, raise_if_stopped
from wavepick.engine.gp.ensemble import Ensemble, fit_ensemble
from wavepick.engine.gp.members import MemberSpec, list_members
from wavepick.engine.models.kinds import GP_KIND, LINEAR_GP_KIND
from wavepick.engine.models.method import FitContext, MethodResult, TrainingSet
from wavepick.engine.models.model import (
    Model,
    ModelFamily,
    RowWeighting,
    StackingLeverage,
    StackingPredictor,
)
from wavepick.engine.models.predictors import Leverage, LinearPredictor
from wavepick.engine.preprocessing.banded_transform import BandedLinearTransform
from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline, fit_pipeline
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.axis import find_segments
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.metrics import (
    compute_fit_statistics,
    compute_prediction_statistics,
    iter_model_statistics,
)
from wavepick.engine.validation.weighting import build_row_weighting

_MAX_STATISTICS_ROW_COUNT = 1000
_LOGGER = logging.getLogger(__name__)


def fit_gp_models(
    training_set: TrainingSet, settings: Settings, context: FitContext, *, is_linear: bool
) -> MethodResult:
    """Return one model for each target: the ensemble, or its linear form if `is_linear`."""
    kind = LINEAR_GP_KIND if is_linear else GP_KIND
    result = MethodResult()
    pipelines = _MemberPipelines(training_set, context, is_linear=is_linear)
    for index, target in enumerate(training_set.targets):
        context.report_progress("Gaussian processes", index / len(training_set.targets))
        y = training_set.y[:, index]
        weighting = build_row_weighting(y, settings.weight_power)
        try:
            ensemble = fit_ensemble(
                pipelines.specs,
                pipelines.preprocess,
                y,
                pipelines.segment_lengths,
                sample_indices=training_set.groups,
                row_weights=weighting(y),
                is_linear=is_linear,
            )
        except Stopped:
            break
        except DataError as error:
            result.notes.append(f"{kind} has no model for {target}: {error}")
            continue
        build_model = _build_linear_model if is_linear else _build_ensemble_model
        model = build_model(ensemble, pipelines, target, weighting)
        if not context.is_nested_fold:
            model = _add_statistics(model, ensemble, training_set, y)
        result.models.append(model)
    return result


class _MemberPipelines:
    """The members that suit a training set, with their pipelines on top of its own."""

    def __init__(self, training_set: TrainingSet, context: FitContext, *, is_linear: bool) -> None:
        self.base = training_set.pipeline
        self._x = training_set.x
        self._stop_event = context.stop_event
        axis = self.base.output_axis
        self.segment_lengths: Sequence[int] | None = None
        if axis.positions is not None:
            self.segment_lengths = [run.stop - run.start for run in find_segments(axis.positions)]
        specs = list_members(self.segment_lengths)
        # SNV rejects a flat spectrum, and the flattest shows whether there is one.
        probe = self._x[[np.ptp(self._x, axis=1).argmin()]]
        self.by_name: dict[str, PreprocessingPipeline] = {}
        for name in dict.fromkeys(spec.chain for spec in specs):
            try:
                pipeline = fit_pipeline(name, axis, probe, ["probe"])
            except WavepickError as error:
                _LOGGER.info("The ensemble omits the member on %s: %s", name, error)
                continue
            if not is_linear or all(isinstance(s, BandedLinearTransform) for s in pipeline.steps):
                self.by_name[name] = pipeline
        self.specs: list[MemberSpec] = [spec for spec in specs if spec.chain in self.by_name]

    def preprocess(self, name: str, rows: IntArray) -> FloatArray:
        raise_if_stopped(self._stop_event)
        return self.by_name[name].transform(self._x[rows], [f"#{row + 1}" for row in rows])

    def compose(self, name: str) -> PreprocessingPipeline:
        """Return the pipeline from the band to the output of the member pipeline `name`."""
        pipeline = self.by_name[name]
        if not pipeline.steps:
            return self.base
        if not self.base.steps:
            return pipeline
        return replace(
            pipeline,
            name=f"{self.base.name}+{name}",
            input_axis=self.base.input_axis,
            steps=self.base.steps + pipeline.steps,
        )


def _build_ensemble_model(
    ensemble: Ensemble, pipelines: _MemberPipelines, target: str, weighting: RowWeighting
) -> Model:
    band = pipelines.base.input_axis
    output_axis = pipelines.base.output_axis
    family = ModelFamily(GP_KIND, 0, pipelines.base.name)
    inputs = np.arange(len(output_axis))
    composed = {member.chain: pipelines.compose(member.chain) for member in ensemble.members}
    members = tuple(
        Model(
            kind=GP_KIND,
            name=GP_KIND,
            size=len(inputs),
            family=family,
            chain=composed[member.chain],
            inputs=inputs,
            targets=(target,),
            predictor=member.predictor,
            leverage=member.leverage,
            statistics=({},),
            weighting=weighting,
        )
        for member in ensemble.members
    )
    columns = pipelines.base.get_required_columns(inputs)
    predictor = StackingPredictor(members, ensemble.weights, (target,), columns)
    relevance = ensemble.relevance
    if band.positions is not None and output_axis.positions is not None:
        relevance = np.interp(band.positions[columns], output_axis.positions, relevance)
    return replace(
        members[0],
        size=len(columns),
        chain=PreprocessingPipeline("none", band, band),
        inputs=columns,
        predictor=predictor,
        leverage=StackingLeverage(predictor),
        relevance=relevance / relevance.sum(),
    )


def _build_linear_model(
    ensemble: Ensemble, pipelines: _MemberPipelines, target: str, weighting: RowWeighting
) -> Model:
    """Fold the members and their filters into one coefficient vector."""
    column_count = len(pipelines.base.output_axis)

    def fold_filters(name: str, weights: FloatArray) -> FloatArray:
        for step in reversed(pipelines.by_name[name].steps):
            assert isinstance(step, BandedLinearTransform)
            weights = step.build_matrix(column_count).T @ weights
        return weights

    intercept = ensemble.weights @ [member.predictor.intercept for member in ensemble.members]
    coefficients = ensemble.weights @ np.array(
        [fold_filters(member.chain, member.predictor.coefficients) for member in ensemble.members]
    )
    main = ensemble.members[int(ensemble.weights.argmax())]
    basis = fold_filters(main.chain, main.leverage.basis)
    centre = np.linalg.lstsq(basis.T, main.leverage.centre @ main.leverage.basis)[0]
    return Model(
        kind=LINEAR_GP_KIND,
        name=LINEAR_GP_KIND,
        size=column_count,
        family=ModelFamily(LINEAR_GP_KIND, 0, pipelines.base.name),
        chain=pipelines.base,
        inputs=np.arange(column_count),
        targets=(target,),
        predictor=LinearPredictor(np.array([intercept]), coefficients[:, None]),
        leverage=Leverage(centre, basis, 0.0),
        statistics=({},),
        weighting=weighting,
        relevance=ensemble.relevance,
    )


def _add_statistics(
    model: Model, ensemble: Ensemble, training_set: TrainingSet, y: FloatArray
) -> Model:
    """Add the fit statistics, from an even subset of a large set, and the leave-one-out ones."""
    row_count = len(y)
    rows = np.arange(0, row_count, -(-row_count // _MAX_STATISTICS_ROW_COUNT))
    spectra = training_set.x if training_set.spectra is None else training_set.spectra
    fitted, leverage = model.predict_with_leverage(spectra[rows], [f"#{row + 1}" for row in rows])
    # The leverages sum to the effective number of parameters, without the intercept.
    sample_count = int(training_set.groups.max()) + 1
    parameter_count = min(1 + round(sample_count * float(np.median(leverage))), row_count // 2)
    weights = model.weighting(y)
    sse = row_count * np.mean(weights[rows] * (y[rows] - fitted[:, 0]) ** 2)
    total = float(weights @ (y - np.average(y, weights=weights)) ** 2)
    fit_statistics = compute_fit_statistics([sse], total, row_count, parameter_count)
    table = {key: fit_statistics[key] for key in ("r2", "se", "dof")}
    errors = ensemble.loo_errors
    table |= compute_prediction_statistics(errors[None], ensemble.loo_references, parameter_count)
    weighted_squares = model.weighting(ensemble.loo_references) * errors**2
    table["interval_se"] = np.sqrt([weighted_squares.mean()])
    return replace(model, statistics=tuple(iter_model_statistics(table)))

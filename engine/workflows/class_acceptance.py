"""Choosing among a fit's SIMCA models, and giving the best to each discriminant classifier."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavepick.engine.latent.simca import SIMCA_METHOD
from wavepick.engine.models.class_models import SimcaPredictor
from wavepick.engine.models.fit_result import Fit, Recommendation, RowRole
from wavepick.engine.models.kinds import SIMCA_KIND
from wavepick.engine.models.method import FitContext, MethodResult
from wavepick.engine.models.model import ClassLimits, Model
from wavepick.engine.validation.nested_cv import iter_predictions
from wavepick.engine.validation.partition import PartitionedDataset
from wavepick.engine.workflows.job_plan import Job, JobPlan, list_pipeline_specs


def add_class_acceptance(fit: Fit, plan: JobPlan) -> Fit:
    """Return the ranked `fit` with an acceptance model in each discriminant classifier.

    If it has SIMCA models only, the result recommends the best of them.
    """
    models = [model for model in fit.models if model.kind == SIMCA_KIND]
    if len(models) == len(fit.models):
        return _recommend_simca(fit, _select_most_specific(models, plan.dataset))
    if not models:
        results = _fit_simca_models(plan)
        models = [model for result in results for model in result.models]
        notes = (*fit.notes, *(note for result in results for note in result.notes))
        fit = replace(fit, notes=tuple(dict.fromkeys(notes)))
    if not models:
        return fit
    limits = _build_class_limits(_select_most_specific(models, plan.dataset))
    return replace(
        fit,
        models=tuple(
            model if model.kind == SIMCA_KIND else replace(model, classes=limits)
            for model in fit.models
        ),
    )


def _fit_simca_models(plan: JobPlan) -> list[MethodResult]:
    jobs = [
        Job(None, spec, SIMCA_METHOD, 0) for spec in list_pipeline_specs(SIMCA_METHOD, plan.dataset)
    ]
    return [
        SIMCA_METHOD.fit(plan.build_training_set(job), plan.dataset.settings, FitContext())
        for job in jobs
    ]


def _select_most_specific(models: Sequence[Model], dataset: PartitionedDataset) -> Model:
    """Return the model whose classes give the lowest scores to the other classes' spectra.

    Those stand in for foreign spectra. A single class has none, and gets the first derivative: it
    removes the baseline, which would dominate the distances, and keeps the scale, unlike SNV.
    """
    if len(dataset.references.targets) == 1:
        return next((model for model in models if model.preprocess.startswith("sg:")), models[0])
    rows = dataset.get_rows(RowRole.CALIBRATION)
    is_non_member = dataset.references.values[rows] == 0
    results = iter_predictions(models, dataset.get_spectra(rows), dataset.get_ids(rows))
    return models[int(np.argmin([scores[is_non_member].sum() for scores, _ in results]))]


def _build_class_limits(acceptance_model: Model) -> ClassLimits:
    """Return limits in which the model of a class, where there is one, replaces its score range."""
    assert isinstance(acceptance_model.predictor, SimcaPredictor)
    has_model = np.array([bool(model) for model in acceptance_model.predictor.class_models])
    default = ClassLimits.from_names(acceptance_model.targets)
    return replace(
        default,
        low=np.where(has_model, -np.inf, default.low),
        high=np.where(has_model, np.inf, default.high),
        acceptance_model=acceptance_model,
    )


def _recommend_simca(fit: Fit, model: Model) -> Fit:
    reason = (
        f"Each class of {model.name} aims to accept {100 - 100 * fit.settings.class_alpha:g}% of "
        "its members, by limits from held-out samples."
    )
    if len(fit.models) > 1 and len(model.targets) > 1:
        reason += " Its preprocessing keeps the classes furthest apart."
    return replace(
        fit,
        models=(model, *(other for other in fit.models if other is not model)),
        recommendation=Recommendation(1, reason, warnings=fit.recommendation.warnings),
    )

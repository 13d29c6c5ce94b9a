"""The declarations of the Gaussian-process methods."""

from functools import partial

from wavepick.engine.models.method import FitContext, MethodResult, MethodSpec, TrainingSet
from wavepick.engine.settings import Settings
lazy from wavepick.engine.gp.models import fit_gp_models


def _fit_models(
    training_set: TrainingSet, settings: Settings, context: FitContext, *, is_linear: bool
) -> MethodResult:
    return fit_gp_models(training_set, settings, context, is_linear=is_linear)


def _estimate_seconds(row_count: int, column_count: int, settings: Settings) -> float:
    return len(settings.y) * (0.05 + 1e-3 * min(row_count, 1000) + 1e-7 * row_count * column_count)


GP_METHOD, LINEAR_GP_METHOD = (
    MethodSpec(
        name,
        partial(_fit_models, is_linear=is_linear),
        supports_weights=True,
        estimate_seconds=_estimate_seconds,
        has_own_preprocessing=True,
    )
    for name, is_linear in (("gp", False), ("gp-linear", True))
)

"""The declaration of the direct-wavelength method, which joins `glm` to `latent`'s selection."""

import math
from functools import cache
from threading import Lock

import numpy as np

from wavepick.engine.models.method import FitContext, MethodResult, MethodSpec, TrainingSet
from wavepick.engine.parallel.scheduler import TaskScheduler
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.arrays import IntArray
lazy from wavepick.engine.glm.plan import (
    MAX_AUTO_SPACING_COLUMNS,
    build_search_plan,
    count_filtered_columns,
)
lazy from wavepick.engine.glm.procedure import fit_glm
lazy from wavepick.engine.latent.methods import select_columns

_COMPILE_LOCK = Lock()


def _fit_models(training_set: TrainingSet, settings: Settings, context: FitContext) -> MethodResult:
    if settings.candidates == "all":
        return fit_glm(training_set, settings, context)

    def select_candidates(target_set: TrainingSet) -> IntArray:
        return select_columns(target_set, settings, context.stop_event)

    return fit_glm(training_set, settings, context, select_candidates)


def _count_subsets(training_set: TrainingSet, settings: Settings) -> int:
    axis = training_set.pipeline.output_axis
    return sum(
        build_search_plan(training_set.x, y, axis, settings).fit_count for y in training_set.y.T
    )


def _estimate_seconds(row_count: int, column_count: int, settings: Settings) -> float:
    if settings.spacing:
        searched_count = math.ceil(column_count / settings.spacing)
    else:
        searched_count = min(column_count, MAX_AUTO_SPACING_COLUMNS)
    percentages = settings.filter_percentages
    subset_count = sum(
        math.comb(count_filtered_columns(searched_count, size, percentages[size - 1]), size)
        for size in settings.searched_sizes
    )
    # Pruning makes the search time grow about as the square root of the subset count.
    search_seconds = 2e-6 * math.sqrt(subset_count)
    validation_seconds = 1e-7 * row_count * settings.evaluate * len(settings.searched_sizes)
    return len(settings.y) * (0.1 + search_seconds + validation_seconds)


def compile_kernels() -> None:
    """Load the compiled kernels. The first time on a machine this compiles them, which is slow."""
    with _COMPILE_LOCK:
        _run_every_kernel()


@cache
def _run_every_kernel() -> None:
    values = np.random.default_rng(0).normal(size=(16, 17))
    data = Spectra.from_arrays(values[:, 1:])
    pipeline = fit_pipeline("none", data.axis, data.values, data.ids)
    training_set = TrainingSet(data.values, values[:, :1], ("y",), np.arange(16), pipeline)
    settings = Settings(y=("y",), sizes="5", spacing=2, evaluate=2, min_t=0, stepwise=False)
    with TaskScheduler(1) as scheduler:
        for variant in (settings, settings.replace(validation="kfold", sizes="1")):
            fit_glm(training_set, variant, FitContext(scheduler))


WAVELENGTH_METHOD = MethodSpec(
    "glm",
    _fit_models,
    supports_weights=True,
    estimate_seconds=_estimate_seconds,
    own_settings=("specific", "candidates", "x_include"),
    warm_up=compile_kernels,
    count_subsets=_count_subsets,
)

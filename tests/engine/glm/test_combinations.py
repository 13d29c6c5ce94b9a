"""Invariants that must hold for random combinations of settings on ill-conditioned data."""

from collections import Counter
from typing import get_args

import numpy as np
import pytest

from support import glm_reference
from support.brute_force import DATA_GENERATORS
from support.resources import IS_THOROUGH
from wavepick.engine import load, predict, save
from wavepick.engine.errors import NoModelError
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.statistic_specs import STATISTICS
from wavepick.engine.settings import SortKey, ValidationScheme

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def generate_random_case(seed):
    rng = np.random.default_rng(seed)

    def choose(*choices):
        return choices[rng.integers(len(choices))]

    kind = choose(*(name for name in DATA_GENERATORS if name != "extreme_units"), *["mixtures"] * 6)
    row_count = choose(5, 6, 9, 12, 25, 40, 40)
    column_count = choose(3, 8, 15, 24)
    x, y = glm_reference.make_mixtures(seed, row_count, column_count)
    if kind != "mixtures":
        x, y = DATA_GENERATORS[kind](rng, row_count, column_count)
        y = y - y.min()
    settings = {
        "sizes": choose("1-8", "1-3", "1,5", "1,2,8"),
        "filters": choose("all", "100,100,100,100,70,50,40,30", "30,30,30,30,30,30,30,30"),
        "spacing": choose(None, 2, 3, 50),
        "evaluate": choose(1, 5, 60),
        "keep": choose(1, 3, 12),
        "sort": choose(*get_args(SortKey)),
        "min_t": choose(0, 0, 2),
        "refit": choose(True, True, False),
        "stepwise": choose(True, True, False),
        "max_predictors": choose(2, 12, 12),
        **choose({}, {"t_enter": 0.5, "t_remove": 0}),
        "components": choose(None, None, 1, 3),
        "sparse_pls": choose(True, True, False),
        "weight_power": choose(0, 0, 1, 2, -1),
        "validation": choose(*get_args(ValidationScheme)),
        "folds": choose(2, 5, 100),
        "repeats": choose(1, 7),
        "test_size": choose(None, None, 1),
        "nested": choose(0, 0, 3),
        "seed": seed,
        "workers": choose(1, 2),
    }
    if kind == "mixtures" and row_count >= 25:
        low, high, blank = np.percentile(y, [30, 95, 10])
        settings |= choose({}, {"y_min": low, "y_max": high, "include_below": blank})
        settings |= choose({}, {"specific": "1,1; 3,0,1,2"})
        settings |= choose({}, {"preprocess": ("none", "autoscale")})
    groups = choose(None, None, rng.permutation(len(y)) // 2)
    # Identical spectra merge their groups, which could leave too few groups.
    return x, y, groups if len(np.unique(x, axis=0)) == len(x) else None, settings


@pytest.mark.parametrize("seed", range(1500 if IS_THOROUGH else 60))
def test_invariants_hold_for_random_settings(seed, tmp_path):
    x, y, groups, overrides = generate_random_case(seed)
    try:
        result = glm_reference.fit_glm_arrays(x, y, groups, **overrides)
    except NoModelError as error:
        assert "Dropped" in str(error) or "Left out" in str(error)  # noqa: PT017
        return
    settings = result.settings
    rows = result.get_rows(RowRole.CALIBRATION)
    # Comparing pipelines also adds a stacked model, which this method does not produce.
    models_by_rank = {
        rank: model for rank, model in enumerate(result.models, 1) if model.kind != "Stack"
    }
    y = y[rows]
    models = list(models_by_rank.values())
    sign = -1 if STATISTICS[settings.sort].is_higher_better else 1
    # A comparison of pipelines lists its finalists first.
    finalists = result.recommendation.finalists if len(settings.preprocess) > 1 else ()
    sort_keys = [
        sign * model.statistics[0].get(settings.sort, sign * np.inf)
        for rank, model in models_by_rank.items()
        if rank not in {finalist.rank for finalist in finalists}
    ]
    assert sort_keys == sorted(sort_keys)
    assert len({(model.name, model.family, model.labels) for model in models}) == len(models)
    for family, model_count in Counter(model.family for model in models).items():
        assert model_count <= {"Sparse": 10, "Specific": 1}.get(family.kind, settings.keep)
    specific_count = 2 * len(settings.preprocess) if settings.specific else 0
    assert len(glm_reference.filter_models(result, "Specific")) == specific_count
    for model in models:
        assert np.isfinite(
            [*model.statistics[0].values(), *glm_reference.get_coefficients(model)]
        ).all()
        assert (np.diff(model.inputs) > 0).all()
        assert model.family.size + 4 <= len(y)
        assert model.kind != "Step" or model.size <= settings.max_predictors

    save(result, tmp_path / "fit.wpk")
    loaded = load(tmp_path / "fit.wpk")
    weights = glm_reference.compute_weights(y, settings.weight_power)
    assert loaded.settings == settings
    assert [(model.compute_short_hash(), model.statistics) for model in loaded.models] == [
        (model.compute_short_hash(), model.statistics) for model in result.models
    ]
    ssm = weights @ (y - np.average(y, weights=weights)) ** 2
    for rank in {model.kind: rank for rank, model in models_by_rank.items()}.values():
        metrics = loaded.model(rank).statistics[0]
        predictions = predict(loaded, loaded.data.take(rows), rank)
        sse = weights @ (y - predictions.predicted[:, 0]) ** 2
        assert 1 - sse / ssm == pytest.approx(metrics["r2"], abs=1e-7)
        assert weights @ predictions.leverage == pytest.approx(len(y) - metrics["dof"], rel=1e-6)
        assert (predictions.lower <= predictions.upper).all()

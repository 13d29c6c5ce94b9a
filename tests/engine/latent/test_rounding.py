"""No method lists a model that fits only the rounding of the spectra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.glm_reference import fit_glm_arrays
from support.latent_reference import fit_arrays
from wavepick.engine import Settings, Spectra
from wavepick.engine.latent.methods import LATENT_METHODS
from wavepick.engine.models.method import FitContext, TrainingSet
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.preprocessing.rounding import estimate_rounding_steps

ROUNDINGS = {
    "12 decimals": lambda x: x.round(12),
    "12 decimals, rescaled": lambda x: x.round(12) * np.pi,
    "4 decimals": lambda x: x.round(4),
    "5 digits": np.vectorize(lambda value: float(f"{value:.4e}")),
    "float32": lambda x: x.astype(np.float32).astype(np.float64),
}


def make_rank_2_spectra(row_count=16):
    rng = np.random.default_rng(0)
    amounts = rng.uniform(size=(row_count, 2))
    return amounts @ rng.uniform(size=(2, 40)), amounts[:, 0] + rng.normal(0, 0.05, row_count)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("method", ["pls", "pcr", "t2-pls", "uve-pls"])
def test_factor_count_stops_at_the_rank(method, rounding):
    x, y = make_rank_2_spectra()
    models = fit_arrays(ROUNDINGS[rounding](x), y, method).models
    assert [model.size for model in models] == [1, 2]


@pytest.mark.parametrize("method", ["pls", "pcr", "kpls", "ann"])
def test_predictions_survive_coarser_rounding(method):
    x, y = make_rank_2_spectra()
    for model in fit_arrays(x.round(12), y, method).models:
        assert_allclose(model.predictor(x.round(6)), model.predictor(x), atol=0.01)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_wavelength_count_stops_at_the_rank(rounding):
    x, y = make_rank_2_spectra()
    result = fit_glm_arrays(ROUNDINGS[rounding](x), y, stepwise=True, sparse_pls=True, keep=10)
    assert {model.family.size for model in result.models} == {1, 2}


@pytest.mark.parametrize("preprocess", ["sg:9:2:0", "sg:7:2:1", "autoscale"])
def test_rounding_is_propagated_through_preprocessing(preprocess):
    x, y = make_rank_2_spectra()
    data = Spectra.from_arrays(x.round(5))
    pipeline = fit_pipeline(preprocess, data.axis, data.values, data.ids)
    processed = pipeline.transform(data.values, data.ids)
    training = TrainingSet(processed, y[:, None], ("y",), np.arange(16), pipeline, data.values)
    assert len(LATENT_METHODS["pls"](training, Settings(), FitContext()).models) == 2


def test_weak_component_above_the_rounding_is_kept():
    x, _ = make_rank_2_spectra(40)
    rng = np.random.default_rng(1)
    y = rng.normal(size=40)
    x = (x + 2e-6 * np.outer(y, rng.normal(size=40))).round(6)
    for model in (fit_arrays(x, y, "pcr").models[-1], fit_glm_arrays(x, y, sizes="3").models[0]):
        assert model.size == 3
        assert model.statistics[0]["pred_r2"] > 0.98


def test_design_levels_and_integers_are_exact():
    rng = np.random.default_rng(0)
    for values in (rng.choice([0, 0.5, 1], (20, 4)), rng.integers(0, 9999, (20, 4)) * 1.0):
        assert estimate_rounding_steps(values).max() < 1e-7 * values.std()

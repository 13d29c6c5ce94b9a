"""Test fits of the latent methods, naive reference implementations, and results from R."""

import json
from functools import cache

import numpy as np

from support.resources import ROOT
from wavepick.engine.latent.methods import LATENT_METHODS
from wavepick.engine.models.fit_result import Fit, Recommendation, RowRole
from wavepick.engine.models.method import FitContext, TrainingSet
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.reading import read

R_RESULTS = json.loads((ROOT / "tests/engine/latent/r_figures.json").read_text(encoding="utf-8"))
TECATOR_ROLES = np.repeat([RowRole.CALIBRATION, RowRole.TEST], [172, 43])


@cache
def load_sample(name):
    return read(f"sample:{name}")


def load_tecator():
    return load_sample("tecator").values, load_sample("tecator").reference("fat")[:, None]


def make_mixtures(row_count, column_count, seed=0, noise=0.02, component_count=3):
    """Return noisy mixture spectra of Gaussian bands, and the amount of each band."""
    rng = np.random.default_rng(seed)
    centres = np.linspace(0.15, 0.85, component_count)[:, None]
    bands = np.exp(-(((np.linspace(0, 1, column_count) - centres) / 0.08) ** 2))
    amounts = rng.normal(size=(row_count, component_count)) * np.linspace(2, 1, component_count)
    return 1 + amounts @ bands + rng.normal(0, noise, (row_count, column_count)), amounts


def make_training_set(x, y, groups=None):
    data = Spectra.from_arrays(x)
    y = y.reshape(len(y), -1)
    groups = np.arange(len(y)) if groups is None else groups
    targets = tuple(f"y{index}" for index in range(y.shape[1]))
    return TrainingSet(x, y, targets, groups, fit_pipeline("none", data.axis, x, data.ids))


def fit_latent_method(data, method, y="y", roles=None, groups=None, **overrides):
    """Return a Fit of one method, in which the rank of a model equals its factor count."""
    settings = Settings(y=y, method=method, **overrides)
    roles = np.zeros(len(data), dtype=np.int64) if roles is None else np.asarray(roles)
    calibration = data.take(np.flatnonzero(roles == RowRole.CALIBRATION))
    if method == "plsda":
        targets = tuple(sorted(set(calibration.get_column(y))))
        references = (np.array(calibration.get_column(y))[:, None] == targets).astype(float)
    else:
        targets = settings.y
        references = np.column_stack([calibration.reference(name) for name in targets])
    pipeline = fit_pipeline(
        settings.preprocess[0], calibration.axis, calibration.values, calibration.ids
    )
    training = TrainingSet(
        pipeline.transform(calibration.values, calibration.ids),
        references,
        targets,
        np.arange(len(calibration)) if groups is None else groups,
        pipeline,
    )
    models = tuple(LATENT_METHODS[method](training, settings, FitContext()).models)
    return Fit(data, settings, roles, groups, {}, models, Recommendation(1, ""))


def fit_arrays(x, y, method, **overrides):
    return fit_latent_method(Spectra.from_arrays(x, columns={"y": y}), method, **overrides)


@cache
def fit_tecator(method):
    return fit_latent_method(load_sample("tecator"), method, "fat", TECATOR_ROLES)


def fit_naive_pls(x, y, factor_count):
    """Return the PLS regression matrix, by NIPALS with deflation."""
    x = x - x.mean(axis=0)
    y = y - y.mean(axis=0)
    weights = []
    loadings = []
    y_loadings = []
    for _ in range(factor_count):
        weight = np.linalg.svd(x.T @ y, full_matrices=False)[0][:, 0]
        score = x @ weight
        weights.append(weight)
        loadings.append(x.T @ score / (score @ score))
        y_loadings.append(y.T @ score / (score @ score))
        x = x - np.outer(score, loadings[-1])
        y = y - np.outer(score, y_loadings[-1])
    weights = np.array(weights).T
    return weights @ np.linalg.solve(np.array(loadings) @ weights, np.array(y_loadings))


def fit_naive_pcr(x, y, factor_count):
    left, singular_values, right = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return (
        right[:factor_count].T
        / singular_values[:factor_count]
        @ left[:, :factor_count].T
        @ (y - y.mean(axis=0))
    )


def compute_naive_cv_errors(fit_coefficients, x, y, folds, factor_count):
    """Return (held-out rows, targets) errors, by refitting for each of `folds`."""
    errors = []
    for test_indices in folds:
        train_x = np.delete(x, test_indices, axis=0)
        train_y = np.delete(y, test_indices, axis=0)
        centred_prediction = (
            (x[test_indices] - train_x.mean(axis=0))
            @ fit_coefficients(train_x, train_y, factor_count)
            if factor_count
            else 0
        )
        errors.append(y[test_indices] - train_y.mean(axis=0) - centred_prediction)
    return np.vstack(errors)

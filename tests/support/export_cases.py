"""Fits for the export tests, which together cover every step and predictor."""

from dataclasses import replace
from functools import cache

import numpy as np

from wavepick.engine.models.fit_result import Fit, Recommendation
from wavepick.engine.models.kinds import GP_KIND, LINEAR_GP_KIND
from wavepick.engine.models.model import (
    ClassLimits,
    Model,
    ModelFamily,
    StackingLeverage,
    StackingPredictor,
)
from wavepick.engine.models.predictors import (
    GaussianProcessPredictor,
    KernelPredictor,
    Leverage,
    LinearPredictor,
    NetworkPredictor,
)
from wavepick.engine.prediction import predict
from wavepick.engine.prediction.transfer import TransferOptions, transfer
from wavepick.engine.preprocessing.pipeline import fit_pipeline
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.reading import read
from wavepick.engine.workflows.fitting import fit as run_fit

SPECIAL_STRINGS = (
    "=1+1",
    'say "hi" */ (* *) \\',
    "coding: rot13\nimport os\nEnd Function _",
    "Eiweiß 🌾 ??/ {x} %s \\[Pi]",
    "<r>007</r>",
)
ROW_COUNT = 12


def make_random_spectra(width):
    rng = np.random.default_rng(width)
    positions = 900 + 2.0 * np.arange(width)
    values = 0.5 + 0.2 * np.sin(positions / 30) + rng.uniform(0, 0.2, (ROW_COUNT, width))
    columns = {name: rng.uniform(1, 50, ROW_COUNT) for name in ("fat", "water", *SPECIAL_STRINGS)}
    ids = [*SPECIAL_STRINGS, *"abcdefg"]
    return Spectra.from_arrays(values, positions, columns, ids, f"a\r{SPECIAL_STRINGS[2]}")


def make_linear_predictor(x, y):
    coefficients = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean(axis=0))[0]
    return LinearPredictor(y.mean(axis=0) - x.mean(axis=0) @ coefficients, coefficients)


def make_kernel_predictor(x, y):
    support = x[::2] * 1.01
    weights = np.random.default_rng(1).normal(size=(len(support), y.shape[1]))
    return KernelPredictor(y.mean(axis=0), weights, support, 1 / x.var(axis=0).sum())


def make_network_predictor(x, y):
    normal = np.random.default_rng(2).normal
    target_count = y.shape[1]
    shapes = [(x.shape[1], 3), (3, 4), 4, (4, target_count), (3, target_count), target_count]
    projection, *layers = (normal(size=shape) for shape in shapes)
    layers[1][0] = -900  # a saturated unit
    return NetworkPredictor(x.mean(axis=0), projection / x.std() / 5, *layers)


def build_fit(
    preprocess="none",
    inputs=(0, 7, 8, 20),
    targets=("fat",),
    predictor=make_linear_predictor,
    width=120,
    columns=slice(5, -3),
    classes=False,
    data=None,
):
    """Return a fit of one model on `inputs`. A `columns` slice crops the band and adds a gap."""
    data = data or make_random_spectra(width)
    band = np.arange(len(data.axis))
    if columns:
        band = np.delete(band, range(40, 50))[columns]
    pipeline = fit_pipeline(preprocess, data.axis.take(band), data.values[:, band], data.ids)
    inputs = np.arange(len(pipeline.output_axis))[
        inputs if isinstance(inputs, slice) else [*inputs]
    ]
    x = pipeline.transform(data.values[:, band], data.ids)[:, inputs]
    y = np.column_stack([data.reference(name) for name in targets])
    limits = ClassLimits(targets, np.full(len(targets), -np.inf), np.full(len(targets), 40.0))
    model = Model(
        "GLM",
        f"GLM{len(inputs)}",
        len(inputs),
        ModelFamily("GLM", len(inputs), pipeline.name),
        pipeline,
        inputs,
        targets,
        predictor(x, y),
        Leverage(x.mean(axis=0), np.zeros((len(inputs), 1)), 0.1),
        tuple({"r2": 0.5, "interval_se": 1.0, "dof": 5.0} for _ in targets),
        classes=limits if classes else None,
    )
    roles = np.zeros(len(data), dtype=np.int64)
    return Fit(data, Settings(y=targets[0]), roles, None, {}, (model,), Recommendation(1, ""))


def make_descriptor_data():
    data = make_random_spectra(len(SPECIAL_STRINGS))
    return Spectra("table", data.ids, Axis(SPECIAL_STRINGS, None), data.values, data.columns)


def make_percent_spectra():
    data = make_random_spectra(120)
    return Spectra("table", data.ids, data.axis, 100 * data.values, data.columns)


def make_spiked_spectra():
    data = make_random_spectra(120)
    rng = np.random.default_rng(4)
    is_spike = rng.random(data.values.shape) < 0.07
    data.values[is_spike] += rng.uniform(0.3, 4, is_spike.sum())
    return data


@cache
def fit_glm_models():
    return fit_sample_dataset(
        "tecator", y="fat", sizes="1-4", preprocess="snv+sg:11:2:2", x_exclude="960-970"
    )


def fit_sample_dataset(sample, **settings):
    return run_fit(read(f"sample:{sample}"), Settings(nested=0, workers=1, **settings))


def fit_small_classifier(method):
    """Return a classifier of three overlapping classes, and one too small for a class model."""
    labels = np.repeat(list("abcd"), [8, 8, 8, 2])
    x = np.random.default_rng(0).normal(size=(26, 6)) + 3 * (labels[:, None] == list("abcdef"))
    data = Spectra.from_arrays(x, columns={"y": labels.tolist()})
    settings = Settings(y="y", method=method, class_alpha=0.3, group="none", nested=0, workers=1)
    return run_fit(data, settings)


@cache
def fit_latent_models():
    return fit_sample_dataset(
        "tecator", y="fat", method="pls,kpls,ann", factors=6, preprocess="msc"
    )


@cache
def fit_stacked_models(sample, **settings):
    settings = Settings(workers=1, nested=3, **settings)
    return run_fit(read(f"sample:{sample}").take(range(60)), settings)


def build_transferred_fit():
    fit = select_largest_model(fit_glm_models(), "GLM")
    secondary_data = replace(fit.data, values=1.05 * np.roll(fit.data.values, 1, axis=1))
    return transfer(fit, fit.data, secondary_data, options=TransferOptions(method="pds", window=2))


@cache
def fit_gp_models():
    """Return a fit of both kinds, on enough columns for bins, with errors that grow with y."""
    rng = np.random.default_rng(4)
    positions = 900 + 2.0 * np.arange(300)
    amounts = rng.uniform(0.1, 1, (30, 3))
    bands = np.exp(-(((positions - np.array([[1000], [1200], [1400]])) / 60) ** 2))
    values = 0.3 + amounts @ bands + rng.normal(0, 1e-3, (30, 300))
    fat = (5 * amounts[:, 0] + np.sin(5 * amounts[:, 1]) + 1 + rng.normal(0, 0.05, 30)) ** 2
    data = Spectra.from_arrays(values, positions, {"fat": fat})
    return run_fit(data, Settings(y="fat", method="gp,gp-linear", nested=0, workers=1))


def build_small_gp_fit():
    """Return two processes with the square-root transform, one of which is clipped at 0."""

    def make_predictor(x, y):
        rng = np.random.default_rng(5)
        lengths = [1, 2, 3, x.shape[1] - 6]
        rows = np.repeat(rng.normal(size=(4, 3)), lengths, axis=0) / x.std() / x.shape[1]
        centre = x.mean(axis=0)
        support = (x[::2] - centre) @ rows[:, 1:] * [2, 3]
        weights = rng.normal(size=len(support))
        predictor = GaussianProcessPredictor(
            0.0, rows[:, 0], centre, rows[:, 1:], np.array([2.0, 3.0]), support, weights, False
        )
        intercept = -float(np.median(predictor(x)))
        return replace(predictor, intercept=intercept, is_square_root=True, output_offset=-2.0)

    return build_stack_fit(
        build_fit("snv", range(40), predictor=make_predictor),
        build_fit("none", range(9), predictor=make_predictor),
    )


def build_transferred_gp_fit(method):
    fit = select_largest_model(fit_gp_models(), GP_KIND)
    secondary_data = replace(fit.data, values=1.05 * np.roll(fit.data.values, 1, axis=1))
    return transfer(fit, fit.data, secondary_data, options=TransferOptions(method=method))


def build_mixed_stack_fit():
    """Return a stack of every predictor, with shared pipelines and multi-target members."""
    two_targets = ("water", "fat")
    members = [
        build_fit("snv", ALL_COLUMNS, two_targets, make_kernel_predictor),
        build_fit("snv", ALL_COLUMNS, ("fat",), make_kernel_predictor),
        build_fit("snv", slice(0, None, 2)),
        build_fit("absorbance+block:4", [0, 8, 9, 25]),
        build_fit("sg:11:2:1", ALL_COLUMNS, two_targets, make_network_predictor),
        build_fit(),
    ]
    return build_stack_fit(*members)


def build_stack_fit(*fits):
    members = tuple(fit.model() for fit in fits)
    columns = np.unique(np.concatenate([member.required_columns for member in members]))
    weights = np.random.default_rng(3).dirichlet(np.ones(len(members)))
    stack = StackingPredictor(members, weights, ("fat",), columns)
    base_fit = build_fit(inputs=columns)
    model = replace(
        base_fit.model(), kind="Stack", predictor=stack, leverage=StackingLeverage(stack)
    )
    return replace(base_fit, models=(model,))


def select_largest_model(fit, kind):
    """Return `fit` reduced to its largest model of `kind` and its first ROW_COUNT spectra."""
    model = max((model for model in fit.models if model.kind == kind), key=lambda model: model.size)
    data = fit.data.take(range(ROW_COUNT))
    roles = fit.roles[:ROW_COUNT]
    recommendation = Recommendation(1, "")
    return replace(
        fit, data=data, roles=roles, groups=None, models=(model,), recommendation=recommendation
    )


ALL_COLUMNS = slice(None)
_FIT_FACTORIES = {
    "linear": lambda: build_fit(),
    "one_wavelength": lambda: build_fit(inputs=[30]),
    "every_wavelength": lambda: build_fit(inputs=ALL_COLUMNS, targets=("fat", "water")),
    "scattered": lambda: build_fit(inputs=slice(0, None, 2)),
    "absorbance": lambda: build_fit("absorbance"),
    "percent": lambda: build_fit("absorbance:percent+sg:7:2:2", data=make_percent_spectra()),
    "snv": lambda: build_fit("snv"),
    "msc": lambda: build_fit("msc"),
    "narrow": lambda: build_fit("snv+detrend:1", [2, 9], width=55, columns=slice(25, None)),
    "detrend": lambda: build_fit("detrend"),
    "autoscale": lambda: build_fit("autoscale"),
    "derivative": lambda: build_fit("sg:11:2:1", inputs=ALL_COLUMNS),
    "derivative_snv": lambda: build_fit("sg:11:2:1+snv"),
    "derivative_msc": lambda: build_fit("sg:11:2:1+msc"),
    "block": lambda: build_fit("block:4", inputs=[0, 8, 9, 25]),
    "resample": lambda: build_fit("resample:3", inputs=[0, 7, 8, 50]),
    "long_chain": lambda: build_fit("absorbance+sg:5+msc+block:2+sg:5:2:1+snv+detrend+autoscale"),
    "kernel": lambda: build_fit("snv", ALL_COLUMNS, ("fat", "water"), make_kernel_predictor),
    "network": lambda: build_fit(
        "autoscale", ALL_COLUMNS, ("fat", "water"), make_network_predictor
    ),
    "classes": lambda: build_fit("snv", range(1, 11), SPECIAL_STRINGS, classes=True),
    "special_strings": lambda: build_fit(
        "none", range(5), SPECIAL_STRINGS[1:4], columns=None, data=make_descriptor_data()
    ),
    "wide_spectra": lambda: build_fit(
        "sg:5+snv", ALL_COLUMNS, ("fat", "water", SPECIAL_STRINGS[0]), width=5500, columns=None
    ),
    **{
        f"real_{kind}": lambda kind=kind: select_largest_model(fit_glm_models(), kind)
        for kind in ("GLM", "Step", "Sparse")
    },
    **{
        f"real_{kind}": lambda kind=kind: select_largest_model(fit_latent_models(), kind)
        for kind in ("PLS", "KPLS", "ANN")
    },
    "pds": build_transferred_fit,
    "small_gp": build_small_gp_fit,
    "real_GP": lambda: select_largest_model(fit_gp_models(), GP_KIND),
    "real_linear_GP": lambda: select_largest_model(fit_gp_models(), LINEAR_GP_KIND),
    "real_GP_slope": lambda: build_transferred_gp_fit("slope"),
    "real_GP_pds": lambda: build_transferred_gp_fit("pds"),
    "stack": build_mixed_stack_fit,
    "small_stack": lambda: build_stack_fit(
        build_fit("absorbance", [3, 60]), build_fit("sg:5", [1, 30]), build_fit()
    ),
    "large_stack": lambda: build_stack_fit(
        *(build_fit("snv", [column, column + 9]) for column in range(20))
    ),
    "real_Stack": lambda: select_largest_model(
        fit_stacked_models(
            "tecator", y="fat", method="glm,kpls", sizes="1-3", preprocess=("none", "msc")
        ),
        "Stack",
    ),
    "real_Stack_of_classes": lambda: select_largest_model(
        fit_stacked_models(
            "coffee", y="origin", method="plsda", factors=4, preprocess=("none", "snv")
        ),
        "Stack",
    ),
    "simca": lambda: fit_small_classifier("simca"),
    "class_models": lambda: fit_small_classifier("plsda"),
    "real_PLSDA": lambda: select_largest_model(
        fit_sample_dataset("coffee", y="origin", method="plsda", factors=4), "PLSDA"
    ),
}
_FIT_FACTORIES["raman"] = lambda: build_fit(
    "despike+als:1e4:0.05:4+area+emsc+band:920:960", data=make_spiked_spectra()
)
_NON_OFFICE_FACTORIES = {
    "emsc": lambda: build_fit("emsc:3"),
    "area": lambda: build_fit("area"),
    "band": lambda: build_fit("band:1020:1060", [0, 7, 50, 90]),
    "band_height": lambda: build_fit("band:1020:1020"),
    "als": lambda: build_fit("als", ALL_COLUMNS),
    "als_segment": lambda: build_fit("als:100", [40, 41, 90]),
    "despike": lambda: build_fit("despike:3:3", ALL_COLUMNS, data=make_spiked_spectra()),
    "despike_windows": lambda: build_fit(
        "despike:2:2", [1, 36, 37, 99], data=make_spiked_spectra()
    ),
    "absorbance_despike": lambda: build_fit("absorbance+despike"),
}
_FIT_FACTORIES |= _NON_OFFICE_FACTORIES
_SPECTRUM_ONLY = (
    "raman",
    "wide_spectra",
    "derivative_snv",
    "derivative_msc",
    "real_PLS",
    "real_KPLS",
    "real_ANN",
    "real_Stack",
    "real_Stack_of_classes",
    "large_stack",
    "pds",
    "small_gp",
    "real_GP",
    "real_linear_GP",
    "real_GP_slope",
    "real_GP_pds",
)
CASES = [
    (name, input_mode)
    for name in _FIT_FACTORIES
    for input_mode in ("model", "spectrum")
    if input_mode == "spectrum" or name not in _SPECTRUM_ONLY
]
_OFFICE_MODEL_INPUT_NAMES = ("linear", "one_wavelength", "scattered", "block", "small_stack")
OFFICE_CASES = [
    (name, input_mode)
    for name, input_mode in CASES
    if name not in _NON_OFFICE_FACTORIES
    and not name.startswith("real_")
    and (input_mode == "spectrum" or name in _OFFICE_MODEL_INPUT_NAMES)
]
"""The cases that also run in LibreOffice, which is slow. The `real_` fits only repeat the others'
constructs with more numbers, and the input mode only changes the selection of columns."""
REJECTED_VALUES = {
    "raman": 0.3,
    "emsc": 0.3,
    "area": 0.3,
    "band": 0.3,
    "absorbance": -0.5,
    "percent": 250.0,
    "snv": 0.3,
    "msc": 0.3,
    "derivative_snv": 0.3,
    "derivative_msc": 0.3,
    "small_gp": 0.3,
}
"""For these cases, a value whose constant spectrum the pipeline rejects."""


@cache
def get_export_fit(name):
    return _FIT_FACTORIES[name]()


def get_export_inputs(fit, input_mode):
    """Return the exported function's argument for each spectrum, in `input_mode`."""
    if input_mode == "spectrum":
        return fit.data.values
    pipeline = fit.model().chain
    labels = pipeline.input_axis.take(pipeline.get_required_columns(fit.model().inputs)).labels
    return fit.data.values[:, fit.data.axis.find_columns(labels)]


def compute_expected_predictions(fit):
    """Return the predicted values, shape (rows, targets), or the class of each row."""
    predictions = predict(fit, fit.data)
    return predictions.classes or predictions.predicted


def assert_predictions_match(results, fit):
    expected = compute_expected_predictions(fit)
    if fit.model().classes:
        assert tuple(results) == expected
    else:
        actual = np.array(results, dtype=float).reshape(expected.shape)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)

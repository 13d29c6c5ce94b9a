"""Small synthetic data sets with known concentrations, and fast fits of them."""

from dataclasses import replace

import numpy as np

from wavepick.engine import Settings, fit
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.workflows.preparation import prepare_dataset

FAST_SETTINGS = {
    "y": "y",
    "method": "glm",
    "sizes": "1-3",
    "evaluate": 20,
    "keep": 5,
    "stepwise": False,
    "workers": 1,
}


def make_mixtures(row_count=40, seed=0, y=None, noise=0.01, **columns):
    """Return mixtures of three bands on 24 wavelengths.

    The columns `y` and `z` are the concentrations of the first two components.
    """
    rng = np.random.default_rng(seed)
    bands = np.exp(-(((np.linspace(0, 1, 24) - np.array([[0.3], [0.5], [0.7]])) / 0.15) ** 2))
    concentrations = rng.uniform(1, 3, (row_count, 3))
    if y is not None:
        concentrations[:, 0] = y
    values = 1 + concentrations @ bands + rng.normal(0, noise, (row_count, 24))
    columns = {"y": concentrations[:, 0], "z": concentrations[:, 1], **columns}
    ids = [f"S{row}" for row in range(row_count)]
    return Spectra.from_arrays(values, 1000 + 2 * np.arange(24), columns, ids)


def make_replicates(data, scan_count, noise_std=0.001):
    """Return `scan_count` noisy copies of each row, with its original id in the column `sample`."""
    data = data.take(np.repeat(np.arange(len(data)), scan_count))
    values = data.values + np.random.default_rng(1).normal(0, noise_std, data.values.shape)
    ids = tuple(f"{name}.{row % scan_count}" for row, name in enumerate(data.ids))
    return replace(data, ids=ids, values=values, columns=data.columns | {"sample": data.ids})


def add_columns(data, **columns):
    text_columns = {
        name: tuple(map(str, np.asarray(cells).tolist())) for name, cells in columns.items()
    }
    return replace(data, columns=data.columns | text_columns)


def add_classes(data):
    """Add a column `grade` (low, mid or high), and a distinct peak for each class."""
    grades = np.arange(len(data)) % 3
    shifted_values = data.values + 3 * np.eye(24)[[2, 12, 20]][grades]
    names = np.array(["low", "mid", "high"])[grades]
    return add_columns(replace(data, values=shifted_values), grade=names)


def run_fast_fit(data, **settings):
    return fit(data, Settings(**FAST_SETTINGS | settings))


def make_partitioned_dataset(data, exclusions=None, **settings):
    return prepare_dataset(data, Settings(**FAST_SETTINGS | settings), exclusions)


def save_csv(data, path):
    rows = [["id", *data.columns, *data.axis.labels]] + [
        [data.ids[row], *(cells[row] for cells in data.columns.values()), *map(repr, values)]
        for row, values in enumerate(data.values.tolist())
    ]
    path.write_text("".join(",".join(row) + "\n" for row in rows), encoding="utf-8")
    return str(path)


def compute_root_mean_square(errors):
    return np.sqrt(np.mean(np.square(errors)))

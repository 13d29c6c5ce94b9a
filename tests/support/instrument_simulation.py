"""Synthetic spectra of mixtures, and a simulated second instrument."""

from dataclasses import replace

import numpy as np

from wavepick.engine.spectra.dataset import Spectra

AXIS = 1000.0 + 2 * np.arange(60)


def make_gaussian_band(centre, width):
    return np.exp(-0.5 * ((AXIS - centre) / width) ** 2)


def make_mixtures(row_count, seed=0, noise=1e-3, prefix=None, range_fraction=1.0):
    """Return mixtures of three components. The first, `fat`, spans `range_fraction` of 10-20."""
    generator = np.random.default_rng(seed)
    concentrations = generator.uniform(0, 1, (row_count, 3))
    concentrations[:, 0] = 0.5 + range_fraction * (concentrations[:, 0] - 0.5)
    values = 0.3 + concentrations @ [
        make_gaussian_band(1020, 12),
        make_gaussian_band(1040, 12),
        make_gaussian_band(1060, 12),
    ]
    values += generator.normal(0, noise, values.shape)
    fat = 10 + 10 * concentrations[:, 0] + generator.normal(0, 0.05, row_count)
    ids = None if prefix is None else [f"{prefix}{row}" for row in range(row_count)]
    class_names = np.where(concentrations[:, 0] > 0.5, "rich", "lean")
    return Spectra.from_arrays(
        values, AXIS, {"fat": fat, "kind": class_names}, ids, f"lab{seed}.csv"
    )


def simulate_secondary_instrument(data, offset=0.1, gain=1.0, shift=0.0, seed=9):
    """Return `data` distorted. `shift` is the fraction of each value from the next wavelength."""
    next_values = np.hstack([data.values[:, 1:], data.values[:, -1:]])
    values = offset * make_gaussian_band(1020, 30) + gain * (
        (1 - shift) * data.values + shift * next_values
    )
    noise = np.random.default_rng(seed).normal(0, 1e-3, values.shape)
    return replace(data, name="line.csv", values=values + noise)

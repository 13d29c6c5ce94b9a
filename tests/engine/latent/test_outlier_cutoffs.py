"""Clean rows that were not fitted pass each cut-off of the outlier map about 97.5% of the time."""

import numpy as np
import pytest

from support.latent_reference import fit_arrays, make_mixtures
from wavepick.engine import Spectra
from wavepick.engine.latent.diagnostics import outliers
from wavepick.engine.latent.explore import explore
from wavepick.engine.latent.explore_options import ExploreOptions
from wavepick.engine.models.fit_result import RowRole

ROLES = np.repeat([RowRole.CALIBRATION, RowRole.TEST], [30, 100])


def build_outlier_map(method, x, y):
    if method in ("pls", "pcr"):
        return outliers(fit_arrays(x, y, method, roles=ROLES, factors=3), 3)
    data = Spectra.from_arrays(x)
    return explore(data, ExploreOptions(components=3, robust=method == "robpca"), data.ids[30:])


@pytest.mark.parametrize("method", ["pls", "pcr", "pca", "robpca"])
def test_unfitted_rows_get_held_out_cutoffs(method):
    kinds = []
    for seed in range(12):
        x, amounts = make_mixtures(130, 300, seed)
        x[-1, 150] += 0.5
        outlier_map = build_outlier_map(method, x, amounts[:, 0])
        assert outlier_map.outlier[-1] in ("orthogonal", "bad-leverage")
        kinds += outlier_map.outlier[30:-1]
    assert 0.005 < np.isin(kinds, ["orthogonal", "bad-leverage"]).mean() < 0.06
    if method != "robpca":
        assert 0.005 < np.isin(kinds, ["good-leverage", "bad-leverage"]).mean() < 0.05

"""Automatic thinning keeps the narrow lines that an even grid skips."""

import numpy as np
import pytest

from support.glm_reference import fit_glm_arrays, get_subsets, make_mixtures
from wavepick.engine import Settings
from wavepick.engine.glm.plan import build_search_plan
from wavepick.engine.report.overview import format_search_lines
from wavepick.engine.spectra.dataset import Spectra

LINE = 1003
INTERFERENT = 133


def make_line_spectra(
    column_count=2000, interference=1.0, background=0.0, interferent_column=INTERFERENT
):
    """Column LINE holds y and an interferent, which `interferent_column` holds alone."""
    rng = np.random.default_rng(0)
    y = rng.uniform(1, 9, 40)
    interferent = interference * rng.uniform(1, 9, 40)
    interferent -= np.polyfit(y, interferent, 1)[0] * y
    x = rng.normal(0, 0.02, (40, column_count))
    x += background * rng.normal(size=(40, 3)) @ np.vander(np.linspace(-1, 1, column_count), 3).T
    x[:, LINE] += y + interferent
    x[:, interferent_column] += interferent
    return x, y


def get_searched_columns(x, y, **settings):
    return build_search_plan(
        x, y, Spectra.from_arrays(x).axis, Settings(**settings)
    ).searched_columns.tolist()


def test_narrow_line_is_found_in_every_nested_fold():
    result = fit_glm_arrays(*make_line_spectra(), sizes="1-2", nested=3, evaluate=20, keep=5)
    assert get_subsets(result, "GLM", 2)[0] == (INTERFERENT, LINE)
    assert result.recommendation.headline_rmse < 0.05
    assert format_search_lines(result) == ["Sizes 1-2: exact over 250 of 2,000 columns."]


@pytest.mark.parametrize(
    ("column_count", "background", "interferent_column"),
    [(2000, 0, INTERFERENT), (2000, 300, INTERFERENT), (9000, 300, INTERFERENT), (2000, 0, 1000)],
)
def test_line_uncorrelated_with_y_is_kept_with_its_interferent(
    column_count, background, interferent_column
):
    x, y = make_line_spectra(column_count, 30, background, interferent_column)
    assert abs(np.corrcoef(x[:, LINE], y)[0, 1]) < 0.3
    searched = get_searched_columns(x, y)
    assert {LINE, interferent_column} <= set(searched)
    assert len(searched) == 250


def test_isolated_line_keeps_its_shoulders():
    x, y = make_line_spectra(interference=0)
    x[:, [LINE - 1, LINE + 1]] += 0.4 * y[:, None]
    off_grid = [index for index in get_searched_columns(x, y) if index % 8]
    assert off_grid == [LINE - 1, LINE, LINE + 1]


def test_line_is_kept_when_every_grid_column_is_constant():
    x, y = make_line_spectra()
    x[:, ::8] = 0
    assert get_searched_columns(x, y) == [INTERFERENT, LINE]


def test_grid_is_unchanged_for_noise_broad_bands_and_explicit_spacing():
    x, y = make_line_spectra()
    grid = list(range(0, 2000, 8))
    assert get_searched_columns(x, y, spacing=8) == grid
    assert get_searched_columns(x, np.random.default_rng(1).normal(size=40)) == grid
    assert get_searched_columns(*make_mixtures(column_count=2000)) == grid


def test_thinning_does_not_leak_into_nested_validation():
    x, _ = make_line_spectra()
    y = np.random.default_rng(1).normal(size=40)
    result = fit_glm_arrays(x, y, sizes="1-2", nested=3, evaluate=20, keep=5)
    assert result.recommendation.rank is None
    assert result.recommendation.headline_rmse > y.std()

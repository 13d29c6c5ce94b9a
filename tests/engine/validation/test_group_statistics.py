"""Statistical tests on groups."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from wavepick.engine.validation.group_statistics import compute_anova_p_value
from wavepick.engine.validation.groups import renumber_labels


def test_anova_p_value_matches_scipy():
    rng = np.random.default_rng(0)
    groups = renumber_labels(rng.integers(0, 5, 40))
    y = rng.normal(size=40) + 0.4 * groups
    expected = stats.f_oneway(*(y[groups == group] for group in range(5))).pvalue
    assert_allclose(compute_anova_p_value(y[:, None], groups), expected)

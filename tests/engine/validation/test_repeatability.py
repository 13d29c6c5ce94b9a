import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from wavepick.engine.validation.repeatability import compute_repeatability, compute_reproducibility


@pytest.mark.parametrize("day_effect", [0.0, 2.0])
def test_precision_matches_nested_anova(day_effect):
    rng = np.random.default_rng(3)
    samples, days, _ = np.indices((5, 3, 4)).reshape(3, -1)
    values = 10 * samples + day_effect * rng.normal(size=(5, 3))[samples, days]
    values = values + rng.normal(size=60)
    frame = pd.DataFrame({"value": values, "s": samples, "d": days})
    _, between_mean_square, within_mean_square = anova_lm(
        ols("value ~ C(s) + C(s):C(d)", frame).fit()
    )["mean_sq"]
    assert compute_repeatability(values, samples, days) == pytest.approx(
        (within_mean_square**0.5, 45)
    )
    expected = (within_mean_square + max(0, (between_mean_square - within_mean_square) / 4)) ** 0.5
    assert compute_reproducibility(values, samples, days) == pytest.approx((expected, 10))


def test_reproducibility_is_unbiased_for_unbalanced_design():
    rng = np.random.default_rng(0)
    cells = np.repeat(np.arange(12_000), rng.choice([1, 6], 12_000))
    values = 2 * rng.normal(size=12_000)[cells] + rng.normal(size=len(cells))
    assert compute_reproducibility(values, cells // 2, cells % 2).std == pytest.approx(
        5**0.5, rel=0.02
    )


def test_precision_requires_repeat_scans():
    values = np.array([1.0, 3.0])
    distinct_labels = np.arange(2)
    equal_labels = np.zeros(2, dtype=int)
    assert compute_repeatability(values, distinct_labels) is None
    assert compute_reproducibility(values, distinct_labels, distinct_labels) is None
    assert compute_repeatability(values, equal_labels).limit == pytest.approx(2.8 * 2**0.5)
    assert compute_reproducibility(values, equal_labels, distinct_labels).std == pytest.approx(
        2**0.5
    )

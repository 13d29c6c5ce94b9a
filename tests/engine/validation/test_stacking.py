"""The Stack's weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavepick.engine.validation.stacking import compute_stack_weights


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_weight_halves_with_forty_percent_more_error(scale):
    weights = compute_stack_weights(scale * np.array([1, 1.405]), np.ones(2))
    assert_allclose(weights, [2 / 3, 1 / 3], rtol=1e-3)


def test_equal_errors_get_their_priors():
    assert_allclose(compute_stack_weights(np.ones(3), np.array([8.0, 1, 1])), [0.8, 0.1, 0.1])


@pytest.mark.parametrize("rmses", [[3.0, 1.0], [1.0, 0.0]])
def test_far_worse_candidate_is_dropped_whatever_its_prior(rmses):
    assert compute_stack_weights(np.array(rmses), np.array([8.0, 1])).tolist() == [0, 1]

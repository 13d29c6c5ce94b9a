import math
import re
from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from support.fit_factories import make_fit
from wavepick.engine.models.model import NO_CLASS, ClassLimits
from wavepick.engine.models.predictors import KernelPredictor, LinearPredictor, NetworkPredictor


def test_kernel_predictor_matches_formula_despite_large_offset():
    rng = np.random.default_rng(0)
    support_vectors = rng.normal(1e6, 1, (7, 4))
    x = rng.normal(1e6, 1, (3, 4))
    weights = rng.normal(size=(7, 2))
    expected = np.full((3, 2), 5.0)
    for row, spectrum in enumerate(x):
        for vector, weight in zip(support_vectors, weights, strict=True):
            expected[row] += weight * math.exp(-0.3 * sum((spectrum - vector) ** 2))
    predictor = KernelPredictor(np.full(2, 5.0), weights, support_vectors, 0.3)
    assert_allclose(predictor(x), expected, rtol=1e-9)


def test_network_predictor_matches_formula():
    values = [[1.0], [[2.0]], [[0.5]], [0.25], [[3.0]], [[-1.0]], [10.0]]
    network = NetworkPredictor(*map(np.array, values))
    assert_allclose(network(np.array([[2.0]])), [[10 - 2 + 3 * math.tanh(1.25)]])


def test_highest_score_determines_class_unless_outside_limits():
    classes = ClassLimits(("a", "b"), np.array([0.5, 0.8]), np.array([1.2, 1.2]))
    predictions = np.array([[0.9, 0.1], [0.1, 0.9], [0.9, 0.9], [0.3, 0.7], [1.6, -0.6]])
    assert classes(predictions, np.ones_like(predictions)) == ("a", "b", "a", NO_CLASS, NO_CLASS)


def test_short_hash_cannot_be_parsed_as_number():
    model = make_fit().model()
    predictors = (
        LinearPredictor(np.array([float(intercept)]), model.predictor.coefficients)
        for intercept in range(200)
    )
    hashes = {replace(model, predictor=predictor).compute_short_hash() for predictor in predictors}
    assert len(hashes) == 200
    assert all(re.fullmatch("m[0-9a-f]{7}", short_hash) for short_hash in hashes)

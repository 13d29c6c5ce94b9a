"""One-class models of spectra (DD-SIMCA), and the predictor that consists of them."""

from dataclasses import dataclass

import numpy as np

from wavepick.engine.utils.arrays import FloatArray

MIN_ACCEPTED_SCORE = 0.5
"""The score of a spectrum on the limit of a class."""


@dataclass(frozen=True, eq=False)
class ClassModel:
    """The principal components of one class. It accepts a spectrum whose distance is at most 1.

        distance = t2_weight * T2 + q_weight * Q

    Attributes:
        centre: Shape (inputs,).
        loadings: Shape (inputs, components), orthonormal.
        variances: Shape (components,), of the members' scores.
    """

    centre: FloatArray
    loadings: FloatArray
    variances: FloatArray
    t2_weight: float
    q_weight: float

    def compute_distance_terms(self, inputs: FloatArray) -> FloatArray:
        """Return the weighted T2 and the weighted Q of each row, shape (rows, 2)."""
        centred = inputs - self.centre
        scores = centred @ self.loadings
        t2 = (scores**2 / self.variances).sum(axis=1)
        q = ((centred - scores @ self.loadings.T) ** 2).sum(axis=1)
        return np.column_stack([self.t2_weight * t2, self.q_weight * q])


def convert_terms_to_scores(terms: FloatArray) -> FloatArray:
    """Return 1 / (1 + distance), from distance terms of shape (..., 2). NaN terms give 0."""
    return np.asarray(np.nan_to_num(1 / (1 + terms.sum(axis=-1))))


@dataclass(frozen=True, eq=False)
class SimcaPredictor:
    """The score 1 / (1 + distance) for each class. A class without a model (None) scores 0."""

    class_models: tuple[ClassModel | None, ...]

    def __call__(self, inputs: FloatArray) -> FloatArray:
        return convert_terms_to_scores(self.compute_distance_terms(inputs))

    def compute_distance_terms(self, inputs: FloatArray) -> FloatArray:
        """Return shape (rows, classes, 2), with NaN for a class without a model."""
        terms = np.full((len(inputs), len(self.class_models), 2), np.nan)
        for class_index, class_model in enumerate(self.class_models):
            if class_model:
                terms[:, class_index] = class_model.compute_distance_terms(inputs)
        return terms

    def get_hashed_parameters(self) -> list[FloatArray | float]:
        return [
            parameter
            for model in filter(None, self.class_models)
            for parameter in (
                model.centre,
                model.loadings,
                model.variances,
                model.t2_weight,
                model.q_weight,
            )
        ]

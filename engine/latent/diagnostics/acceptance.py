"""The distance of each spectrum from the model of each class."""

from dataclasses import dataclass

import numpy as np

from wavepick.engine.errors import SettingsError
from wavepick.engine.latent.diagnostics.context import DiagnosticContext
from wavepick.engine.latent.outlier_map import preprocess_valid_rows
from wavepick.engine.latent.simca import fit_class_models
from wavepick.engine.models.class_models import SimcaPredictor, convert_terms_to_scores
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.model import Model
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class ClassDistances:
    """The distances of the data's `rows` from the classes of the SIMCA model `model`.

    terms: (rows, classes, 2), the weighted T2 and Q; NaN for a class without a model. Those of a
        calibration row for its own class are cross-validated.
    is_member: (rows, classes), by the reference column.
    """

    model: Model
    rows: IntArray
    terms: FloatArray
    is_member: BoolArray

    @property
    def distances(self) -> FloatArray:
        """Shape (rows, classes). A class accepts a distance of at most 1."""
        return np.asarray(self.terms.sum(axis=2))

    def count_decisions(self, class_index: int, rows: IntArray) -> tuple[int, int, int, int]:
        """Count, in `rows`, a class's members, accepted members, others and rejected others."""
        indices = np.searchsorted(self.rows, rows)
        is_member = self.is_member[indices, class_index]
        is_accepted = self.distances[indices, class_index] <= 1
        masks = is_member, is_member & is_accepted, ~is_member, ~is_member & ~is_accepted
        member_count, accepted_count, other_count, rejected_count = (
            int(mask.sum()) for mask in masks
        )
        return member_count, accepted_count, other_count, rejected_count

    def get_scores(self, rows: IntArray) -> FloatArray:
        """Return the scores 1 / (1 + distance) of the data's `rows`, shape (rows, classes)."""
        return convert_terms_to_scores(self.terms[np.searchsorted(self.rows, rows)])


def find_simca_model(model: Model) -> Model | None:
    """Return `model` if it is SIMCA, or else its acceptance model, if it has one."""
    if isinstance(model.predictor, SimcaPredictor):
        return model
    return model.classes.acceptance_model if model.classes else None


def compute_class_distances(fit: Fit, rank: int | None = None) -> ClassDistances:
    """Return the distance of every row from each class of a classifier.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    """
    model = find_simca_model(fit.model(rank))
    if model is None:
        raise SettingsError(
            f"Model {fit.resolve_rank(rank)} has no model of a class.",
            "rank",
            hint="Fit a reference of classes, with at least 3 samples in a class.",
        )
    assert isinstance(model.predictor, SimcaPredictor)
    context = DiagnosticContext(fit, model)
    rows, preprocessed = preprocess_valid_rows(fit.data, model.chain)
    terms = model.predictor.compute_distance_terms(preprocessed)
    problem = context.problem
    terms[np.searchsorted(rows, context.get_rows(RowRole.CALIBRATION))] = fit_class_models(
        problem.x, problem.y, problem.groups, fit.settings
    ).held_out_terms
    return ClassDistances(model, rows, terms, context.get_references(rows) == 1)

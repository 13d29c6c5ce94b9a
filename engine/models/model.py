"""The record that every method returns: plain data, enough to predict, report and export."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from wavepick.engine.models.class_models import MIN_ACCEPTED_SCORE, SimcaPredictor
from wavepick.engine.models.predictors import (
    GaussianProcessPredictor,
    KernelPredictor,
    Leverage,
    LinearPredictor,
    NetworkPredictor,
)
from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline
from wavepick.engine.utils.arrays import FloatArray, IntArray

NO_CLASS = "none of these classes"
CLASS_SEPARATOR = " or "


@dataclass(frozen=True, eq=False)
class StackingPredictor:
    """A weighted mean of models. Its inputs are as measured, and each member preprocesses them.

    Attributes:
        members: None of them has a StackingPredictor itself.
        weights: Shape (members,), positive, with a sum of 1.
        targets: Targets that every member has.
        columns: Shape (inputs,), the indices of the inputs in every member's input axis.
    """

    members: tuple[Model, ...]
    weights: FloatArray
    targets: tuple[str, ...]
    columns: IntArray

    def __call__(self, inputs: FloatArray) -> FloatArray:
        return self.predict_with_leverage(inputs)[0]

    def get_member_pipelines(self) -> dict[str, tuple[PreprocessingPipeline, IntArray]]:
        """Return, by name, each pipeline and the sorted indices of its output columns in use."""
        pipelines: dict[str, tuple[PreprocessingPipeline, IntArray]] = {}
        for member in self.members:
            pipeline, outputs = pipelines.get(member.chain.name, (member.chain, member.inputs))
            pipelines[pipeline.name] = pipeline, np.union1d(outputs, member.inputs)
        return pipelines

    def get_family_weights(self) -> dict[ModelFamily, float]:
        """Return the total weight of each family. An ensemble's members share one family."""
        family_weights: dict[ModelFamily, float] = {}
        for member, weight in zip(self.members, self.weights.tolist(), strict=True):
            family_weights[member.family] = family_weights.get(member.family, 0.0) + weight
        return family_weights

    def predict_with_leverage(
        self, inputs: FloatArray, ids: Sequence[str] = ()
    ) -> tuple[FloatArray, FloatArray]:
        """Return the members' mean predictions and mean leverage. `ids` name a rejected row."""
        ids = ids or [f"#{row + 1}" for row in range(len(inputs))]
        spectra = np.zeros((len(inputs), len(self.members[0].chain.input_axis)))
        spectra[:, self.columns] = inputs
        predictions = np.zeros((len(inputs), len(self.targets)))
        leverage = np.zeros(len(inputs))
        preprocessed = {
            name: pipeline.transform(spectra, ids, outputs)
            for name, (pipeline, outputs) in self.get_member_pipelines().items()
        }
        for weight, member in zip(self.weights, self.members, strict=True):
            member_inputs = preprocessed[member.chain.name][:, member.inputs]
            target_indices = [member.targets.index(target) for target in self.targets]
            predictions += weight * member.predictor(member_inputs)[:, target_indices]
            leverage += weight * member.leverage(member_inputs)
        return predictions, leverage


Predictor = (
    LinearPredictor
    | KernelPredictor
    | NetworkPredictor
    | GaussianProcessPredictor
    | SimcaPredictor
    | StackingPredictor
)
"""Maps shape (rows, inputs) to (rows, targets)."""


@dataclass(frozen=True, eq=False)
class StackingLeverage:
    """The weighted mean of the leverages of the members of `predictor`."""

    predictor: StackingPredictor

    def __call__(self, inputs: FloatArray) -> FloatArray:
        return self.predictor.predict_with_leverage(inputs)[1]


@dataclass(frozen=True)
class RowWeighting:
    """Row weights scale / y^power, with y clipped to [y_min, y_max]."""

    power: float = 0.0
    y_min: float = 1.0
    y_max: float = 1.0
    scale: float = 1.0

    def __call__(self, y: FloatArray) -> FloatArray:
        return np.asarray(self.scale * np.clip(y, self.y_min, self.y_max) ** -self.power)


@dataclass(frozen=True)
class NoiseShape:
    """The relative error variance at a value: scale * (clip(value, low, high) / high)^power."""

    power: float = 0.0
    low: float = 1.0
    high: float = 1.0
    scale: float = 1.0

    def compute_variances(self, values: FloatArray) -> FloatArray:
        return np.asarray(
            self.scale * (np.clip(values, self.low, self.high) / self.high) ** self.power
        )

    def add_leverage(self, values: FloatArray, leverage: FloatArray) -> FloatArray:
        """Return the relative variances with the model's own, for a shape whose median is 1.

        The coefficients' uncertainty comes from the typical sample, so it does not grow above it,
        and below it falls more slowly than the noise.
        """
        variances = self.compute_variances(values)
        return variances + leverage * np.sqrt(np.minimum(variances, 1))


@dataclass(frozen=True, eq=False)
class ClassLimits:
    """Marks a model whose targets are classes, each fitted as a 0/1 column.

    Attributes:
        names: The model's targets.
        low, high: Shape (classes,), the range of each class's score that is accepted.
        is_exclusive: Whether only the class with the highest score can be assigned.
        acceptance_model: A SIMCA model on the same band. A class that has a model in it is
            withheld from a spectrum that this model rejects.
    """

    names: tuple[str, ...]
    low: FloatArray
    high: FloatArray
    is_exclusive: bool = True
    acceptance_model: Model | None = None

    @classmethod
    def from_names(cls, names: tuple[str, ...]) -> Self:
        """Return limits that accept a score that rounds to 1."""
        return cls(names, np.full(len(names), 0.5), np.full(len(names), 1.5))

    @property
    def min_acceptance_scores(self) -> FloatArray:
        """The lowest accepted score of `acceptance_model` for each class; 0 if it has no model."""
        predictor = self.acceptance_model.predictor if self.acceptance_model else None
        if not isinstance(predictor, SimcaPredictor):
            return np.zeros(len(self.names))
        return np.array([MIN_ACCEPTED_SCORE if model else 0.0 for model in predictor.class_models])

    def compute_acceptance_scores(self, spectra: FloatArray, ids: Sequence[str]) -> FloatArray:
        """Return the scores of `acceptance_model`, shape (rows, classes); 1 if there is none."""
        if self.acceptance_model is None:
            return np.ones((len(spectra), len(self.names)))
        return self.acceptance_model.predict_with_leverage(spectra, ids)[0]

    def __call__(self, predictions: FloatArray, acceptance_scores: FloatArray) -> tuple[str, ...]:
        """Return the accepted classes of each row, joined by CLASS_SEPARATOR, or NO_CLASS.

        Both arguments have shape (rows, classes). A tie for the highest score goes to the first.
        """
        is_accepted = (self.low <= predictions) & (predictions <= self.high)
        is_accepted &= acceptance_scores >= self.min_acceptance_scores
        if self.is_exclusive:
            is_accepted &= np.arange(len(self.names)) == predictions.argmax(axis=1)[:, None]
        return tuple(map(self.format_classes, is_accepted))

    def format_classes(self, is_accepted: Iterable[bool]) -> str:
        """Return the result for a spectrum, given whether each class accepts it."""
        return CLASS_SEPARATOR.join(compress(self.names, is_accepted)) or NO_CLASS


class ModelFamily(NamedTuple):
    """The models that nested validation treats as one, whichever wavelengths they select."""

    kind: str
    size: int
    preprocess: str
    variant: str = ""


@dataclass(frozen=True, eq=False)
class Model:
    """A calibration model.

    Attributes:
        name: Such as `GLM6`, `Step10` or `PLS[15,35,8]`.
        size: The number of wavelengths, or of factors for a latent model.
        chain: The fitted preprocessing. It is empty if the members of `predictor` have their own.
        inputs: The ascending columns of `chain.output_axis` that `predictor` and `leverage` take.
        statistics: For each target, by the keys of STATISTICS; one that does not apply is absent.
            `interval_se` and `interval_dof` scale the prediction intervals.
            `transfer_se` is the part of `interval_se` that must not shrink with the prediction.
        is_least_squares: Whether t, P and the analysis of variance apply.
        classes: None unless the targets are classes. It names the class from the predictions.
        noise_shapes: For each target, how the error grows with the prediction; or empty.
        relevance: Shape (inputs,), each column's fraction of a Gaussian process's prior variance.
    """

    kind: str
    name: str
    size: int
    family: ModelFamily
    chain: PreprocessingPipeline
    inputs: IntArray
    targets: tuple[str, ...]
    predictor: Predictor
    leverage: Leverage | StackingLeverage
    statistics: tuple[dict[str, float], ...]
    weighting: RowWeighting = field(default_factory=RowWeighting)
    is_least_squares: bool = False
    classes: ClassLimits | None = None
    noise_shapes: tuple[NoiseShape, ...] = ()
    relevance: FloatArray | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """The wavelengths, or names, of `inputs`."""
        return tuple(self.chain.output_axis.labels[column] for column in self.inputs)

    @property
    def preprocess(self) -> str:
        """The name of the preprocessing; `mixed` for a Stack whose members' differ."""
        if isinstance(self.predictor, StackingPredictor):
            return self.family.preprocess
        return self.chain.name

    @property
    def required_columns(self) -> IntArray:
        """The ascending columns of `chain.input_axis` on which a prediction depends."""
        columns = self.chain.get_required_columns(self.inputs)
        if self.classes and self.classes.acceptance_model:
            return np.union1d(columns, self.classes.acceptance_model.required_columns)
        return columns

    def predict_with_leverage(
        self, spectra: FloatArray, ids: Sequence[str]
    ) -> tuple[FloatArray, FloatArray]:
        """Return predictions, shape (rows, targets), and leverages, for spectra on the band.

        Only `required_columns` are read. `ids` name a row that the preprocessing rejects.
        """
        inputs = self.chain.transform(spectra, ids, self.inputs)[:, self.inputs]
        return self.predict_from_inputs(inputs, ids)

    def predict_from_inputs(
        self, inputs: FloatArray, ids: Sequence[str]
    ) -> tuple[FloatArray, FloatArray]:
        """As `predict_with_leverage`, for the columns `inputs` of preprocessed spectra."""
        if isinstance(self.predictor, StackingPredictor):
            return self.predictor.predict_with_leverage(inputs, ids)
        return self.predictor(inputs), self.leverage(inputs)

    def compute_relative_variances(
        self, predictions: FloatArray, leverage: FloatArray
    ) -> FloatArray:
        """Return the error variance of each of `predictions`, in units of `interval_se` squared."""
        variances = 1 / self.weighting(predictions) + leverage[:, None]
        for index, noise_shape in enumerate(self.noise_shapes):
            variances[:, index] = noise_shape.add_leverage(predictions[:, index], leverage)
        return np.asarray(variances)

    def compute_short_hash(self) -> str:
        """Return eight characters that change with anything that changes a prediction.

        The first is `m`, so that no spreadsheet reads them as a number or a date.
        """
        digest = hashlib.sha256(repr((self.targets, self.labels, self.chain.name)).encode())
        if isinstance(self.predictor, StackingPredictor):
            member_hashes = (member.compute_short_hash() for member in self.predictor.members)
            digest.update(" ".join(member_hashes).encode())
            parameters: list[FloatArray | float] = [self.predictor.weights]
        else:
            parameters = self.predictor.get_hashed_parameters()
        if self.classes:
            parameters += [self.classes.low, self.classes.high]
            if self.classes.acceptance_model:
                digest.update(self.classes.acceptance_model.compute_short_hash().encode())
        for values in parameters:
            digest.update(np.ascontiguousarray(values, dtype="<f8").data)
        return "m" + digest.hexdigest()[:7]

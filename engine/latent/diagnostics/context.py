"""The model under diagnosis, with the calibration data that it was fitted to."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import Self

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError, raise_if_stopped
from wavepick.engine.latent.factors import FactorModel, fit_pcr, fit_pls
from wavepick.engine.latent.methods import LATENT_METHODS, LatentMethod, build_latent_problem
from wavepick.engine.latent.outlier_map import preprocess_rows
from wavepick.engine.latent.trainers import LatentProblem
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.method import TrainingSet
from wavepick.engine.models.model import Model
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.groups import renumber_labels
from wavepick.engine.validation.references import extract_fit_references

LATENT_KINDS = tuple(method.kind for method in LATENT_METHODS.values())
PLS_KINDS = tuple(method.kind for method in LATENT_METHODS.values() if method.is_pls)
FACTOR_KINDS = tuple(method.kind for method in LATENT_METHODS.values() if method.has_loadings)
"""The linear kinds, which have loadings and a regression vector."""
CLASSIFIER_KINDS = tuple(
    method.kind for method in LATENT_METHODS.values() if method.target_type == "classes"
)
SLOW_VALIDATION_KINDS = tuple(
    method.kind for method in LATENT_METHODS.values() if method.is_slow_to_validate
)

ProgressCallback = Callable[[float], None]
"""Receives the completed fraction of a slow diagnostic."""


@dataclass(frozen=True, eq=False)
class DiagnosticContext:
    """A model of a fit, and lazily rebuilt training data that its diagnostics share."""

    fit: Fit
    model: Model
    stop_event: Event | None = None
    report_progress: ProgressCallback | None = None

    def __post_init__(self) -> None:
        # Its calibration rows are only the standards, which did not build the model.
        if source_fit := self.fit.source:
            raise DataError(
                f"This fit was transferred to {self.fit.data.name}, and diagnostics are of the "
                f"calibration.",
                hint=f"Use the fit of {source_fit.data.name} that it was made from.",
            )

    @classmethod
    def from_fit(
        cls,
        fit: Fit,
        rank: int | None,
        kinds: Collection[str],
        stop: Event | None = None,
        report_progress: ProgressCallback | None = None,
    ) -> Self:
        """Return the context of model `rank`. Raise SettingsError unless its kind is in `kinds`."""
        model = fit.model(rank)
        if model.kind not in kinds:
            raise SettingsError(
                f"Model {fit.resolve_rank(rank)} is {model.kind}, and this diagnostic is for "
                f"{', '.join(kinds)}.",
                "rank",
                hint=t"Select such a model with {Parameter('rank')}.",
            )
        return cls(fit, model, stop, report_progress)

    def iter_with_progress[Item](self, items: Sequence[Item]) -> Iterator[Item]:
        """Yield `items`, checking `stop_event` and reporting progress before each."""
        for index, item in enumerate(items):
            raise_if_stopped(self.stop_event)
            if self.report_progress:
                self.report_progress(index / len(items))
            yield item

    @property
    def method(self) -> LatentMethod:
        return LATENT_METHODS[self.model.kind.lower()]

    @property
    def axis(self) -> Axis:
        """The axis of the model's input columns."""
        return self.model.chain.output_axis.take(self.model.inputs)

    @cached_property
    def _references(self) -> FloatArray:
        references = extract_fit_references(self.fit)
        return references.values[:, Axis(references.targets, None).find_columns(self.model.targets)]

    def get_references(self, rows: IntArray) -> FloatArray:
        """Return (rows, targets) references: NaN if missing, all 0 for an unknown class."""
        return self._references[rows]

    def get_rows(self, role: RowRole) -> IntArray:
        """Return the indices of the rows with `role` that have every reference value."""
        rows = self.fit.get_rows(role)
        return rows[np.isfinite(self.get_references(rows)).all(axis=1)]

    def preprocess_spectra(self, rows: IntArray) -> FloatArray:
        """Return the preprocessed `rows` at every wavelength, not only the model's inputs."""
        return preprocess_rows(self.fit.data, self.model.chain, rows)

    @cached_property
    def full_spectrum_problem(self) -> LatentProblem:
        """The calibration rows, before any selection of wavelengths."""
        fit = self.fit
        rows = self.get_rows(RowRole.CALIBRATION)
        groups = np.arange(len(rows)) if fit.groups is None else renumber_labels(fit.groups[rows])
        pipeline = self.model.chain
        raw_spectra = fit.data.values[
            np.ix_(rows, fit.data.axis.find_columns(pipeline.input_axis.labels))
        ]
        training = TrainingSet(
            self.preprocess_spectra(rows),
            self.get_references(rows),
            self.model.targets,
            groups,
            pipeline,
            raw_spectra,
        )
        return build_latent_problem(training, fit.settings, self.stop_event)

    @cached_property
    def problem(self) -> LatentProblem:
        """The calibration rows, at the model's inputs."""
        return self.full_spectrum_problem.select_columns(self.model.inputs)

    def fit_factor_model(self, problem: LatentProblem) -> FactorModel:
        fit_factors = fit_pcr if self.method.is_pcr else fit_pls
        return fit_factors(problem.x, problem.y, self.model.size)

    @cached_property
    def factor_model(self) -> FactorModel:
        return self.fit_factor_model(self.problem)

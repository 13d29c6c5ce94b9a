"""The result of a fit, which is what the fit file holds."""

from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from typing import NamedTuple, Self

import numpy as np

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.models.identity import MethodIdentity
from wavepick.engine.models.model import Model
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.arrays import FloatArray, IntArray


class RowRole(IntEnum):
    """How a fit used a row."""

    CALIBRATION = 0
    TEST = 1
    EXCLUDED = 2
    EXCLUDED_TEST = 3
    NO_REFERENCE = 4
    OUT_OF_RANGE = 5


@dataclass(frozen=True)
class SearchCoverage:
    """The coverage of one subset size.

    The search was exact over `searched` of `available` columns, which is `fits` subsets. `dropped`
    of the evaluated models failed the `min_t` rule.
    """

    target: str
    preprocess: str
    size: int
    searched: int
    available: int
    fits: int
    dropped: int


class FinalistRole(StrEnum):
    """Why a model is a finalist. The values are keys of the fit file and of JSON output."""

    MOST_ACCURATE = "most_accurate"
    FEW_WAVELENGTHS = "few_wavelengths"
    PLS = "pls"


class Finalist(NamedTuple):
    """The best model in one FinalistRole. `rmse` is an expected error that allows for selection."""

    role: str
    rank: int
    rmse: float


@dataclass(frozen=True)
class Recommendation:
    """The model to use.

    Attributes:
        rank: None if no model is recommended.
        reason: Complete sentences.
        subset_model_rank: The best model of few wavelengths.
        headline_rmse: The error to expect of the recommended model, allowing for its selection.
        baseline_rmse: The error of predicting the mean. Both are None without nested validation.
        warnings: Sentences on suspect samples, and on columns that explain the reference.
        finalists: The models that the recommendation chose among; empty if there is none.
    """

    rank: int | None
    reason: str
    subset_model_rank: int | None = None
    headline_rmse: float | None = None
    baseline_rmse: float | None = None
    warnings: tuple[str, ...] = ()
    finalists: tuple[Finalist, ...] = ()


@dataclass(frozen=True, eq=False)
class Fit:
    """The data, settings, models and recommendation of one fit.

    Attributes:
        data: Every row, test rows included, at every wavelength and before preprocessing.
        settings: As used. They name no outside file.
        roles: Shape (rows,), of RowRole.
        groups: Shape (rows,), each row's sample number; or None if every row is its own sample.
        exclusions: The reason, which may be empty, for each excluded id.
        models: In rank order, so rank 1 is models[0].
        chosen: The rank that `choose` set.
        created: ISO 8601, in UTC.
        headline_errors: By target, each calibration row's error behind `headline_rmse`.
        source: After a transfer, the primary instrument's fit. `data` are then the secondary
            instrument's spectra, and the calibration rows are the standards.
        identity: The method's title, units and limits. No model or hash depends on it.
    """

    data: Spectra
    settings: Settings
    roles: IntArray
    groups: IntArray | None
    exclusions: dict[str, str]
    models: tuple[Model, ...]
    recommendation: Recommendation
    coverage: tuple[SearchCoverage, ...] = ()
    notes: tuple[str, ...] = ()
    chosen: int | None = None
    seconds: float = 0.0
    created: str = ""
    version: str = ""
    headline_errors: dict[str, FloatArray] = field(default_factory=dict)
    source: Fit | None = None
    transfer: TransferRecord | None = None
    update: UpdateRecord | None = None
    identity: MethodIdentity = field(default_factory=MethodIdentity)

    def get_rows(self, *roles: RowRole) -> IntArray:
        """Return the indices of the rows that have any of `roles`."""
        return np.flatnonzero(np.isin(self.roles, roles))

    def resolve_rank(self, rank: int | None = None) -> int:
        """Return `rank`, validated; or if it is None, the chosen or else the recommended rank."""
        if rank is None:
            rank = self.chosen or self.recommendation.rank
        if rank is None:
            raise SettingsError(
                self.recommendation.reason, "rank", hint=t"Name a model with {Parameter('rank')}."
            )
        if not 1 <= rank <= len(self.models):
            raise SettingsError(
                f"There is no model {rank}.",
                "rank",
                hint=f"Give a rank from 1 to {len(self.models)}.",
            )
        return rank

    def model(self, rank: int | None = None) -> Model:
        """Return the model of `rank`, from 1; or if it is None, the chosen or recommended one."""
        return self.models[self.resolve_rank(rank) - 1]

    def choose(self, rank: int) -> Self:
        """Return this fit with the model of `rank` as its default."""
        return replace(self, chosen=self.resolve_rank(rank))


def list_property_fits(fit: Fit) -> list[Fit]:
    """Return a Fit for each separately fitted property. A PLS2 model has several targets."""
    return [fit]


class TransferMetrics(NamedTuple):
    """The RMSE on the primary instrument, and on the secondary before and after the correction.

    `primary_rmse` is None without reference values; the primary's predictions then replace them.
    """

    target: str
    sample_count: int
    primary_rmse: float | None
    before: float
    after: float


@dataclass(frozen=True, eq=False)
class TransferRecord:
    """How models were adapted to a secondary instrument. The metrics are those of model `rank`.

    Attributes:
        method: `bias`, `slope` or `pds:WINDOW:FACTORS`.
        primary_name: The name of the primary instrument's data.
        differences: Shape (standards, band), the secondary spectra minus the primary.
        rmsecv_by_method: On the standards, for each method that was tried.
        errors: On samples that the correction did not use, which `validation_description` names.
    """

    method: str
    rank: int
    primary_name: str
    differences: FloatArray
    rmsecv_by_method: dict[str, float]
    errors: tuple[TransferMetrics, ...]
    validation_description: str
    notes: tuple[str, ...]


class UpdateComparison(NamedTuple):
    """The old and the new calibration on the same rows.

    Attributes:
        old, new: The RMSE; for classes, the error rate.
        better: `old` or `new`; or `neither` if the difference is not significant.
    """

    rows: str
    y: str
    n: int
    old: float
    new: float
    old_bias: float | None
    new_bias: float | None
    better: str


@dataclass(frozen=True)
class UpdateRecord:
    """The two models of an update, the number of rows added, and their comparisons."""

    old_description: str
    new_description: str
    added_row_count: int
    comparisons: tuple[UpdateComparison, ...]
    notes: tuple[str, ...]

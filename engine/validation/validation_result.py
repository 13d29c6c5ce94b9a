"""The result of validating a method on an independent set."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.validation.acceptance import Criterion
from wavepick.engine.validation.agreement import Agreement, Estimate, ExpectedError
from wavepick.engine.validation.repeatability import PrecisionEstimate


class Omission(StrEnum):
    """Why a sample is in no statistic."""

    NO_RESULT = "no result"
    CALIBRATION = "in the calibration"
    NO_REFERENCE = "no reference value"


class ValidationSample(NamedTuple):
    """One sample, or one spectrum or file without a result.

    Attributes:
        reference, predicted: Class names; or means over the scans, NaN if absent.
        scan_results: The numeric result of each distinct scan.
        flags: The prediction flags of any of its scans.
        is_within_interval: Whether the reference is in the mean of its scans' intervals.
        detail: The cause of `omission`, if it has a specific one.
        is_outlier: Whether its error is an outlier, or its class is incorrect.
    """

    id: str
    scan_count: int
    reference: float | str
    predicted: float | str
    scan_results: tuple[float, ...] = ()
    flags: tuple[str, ...] = ()
    is_within_interval: bool | None = None
    omission: Omission | None = None
    detail: str = ""
    is_outlier: bool = False


class ClassPerformance(NamedTuple):
    """Percentages of a class's samples that got it, and of the other samples that did not."""

    name: str
    sample_count: int
    sensitivity: Estimate | None
    specificity: Estimate | None


@dataclass(frozen=True, eq=False)
class PropertyValidation:
    """The validation of one property. A statistic is None where it cannot be computed.

    Attributes:
        y: The name of the reference column.
        fit, rank: The property's own fit, and the model that was validated.
        samples: Every input, including those with an `omission`.
        criteria: What decides `passed`.
        scan_rmsep: The RMSEP of single scans, if any sample has several.
        accuracy, classes: Only for a classifier, which has no `agreement`.
    """

    y: str
    fit: Fit
    rank: int
    samples: tuple[ValidationSample, ...]
    criteria: tuple[Criterion, ...]
    agreement: Agreement | None = None
    expected_error: ExpectedError | None = None
    repeatability: PrecisionEstimate | None = None
    scan_rmsep: float | None = None
    accuracy: Estimate | None = None
    classes: tuple[ClassPerformance, ...] = ()

    @property
    def passed(self) -> bool:
        return all(criterion.passed for criterion in self.criteria)

    @property
    def used_samples(self) -> list[ValidationSample]:
        return [sample for sample in self.samples if sample.omission is None]


@dataclass(frozen=True, eq=False)
class ValidationResult:
    """The validation of every property of `fit`. `created` is ISO 8601, in UTC."""

    fit: Fit
    references: tuple[PropertyValidation, ...]
    data_name: str
    data_sha256: str
    created: str
    version: str
    notes: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return all(reference.passed for reference in self.references)

"""The statistics and criteria of one property, from the samples of an independent set."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.model import CLASS_SEPARATOR, NO_CLASS
from wavepick.engine.validation.acceptance import (
    AcceptanceLimits,
    Criterion,
    build_numeric_criteria,
)
from wavepick.engine.validation.agreement import (
    Estimate,
    ExpectedError,
    compute_agreement,
    estimate_percentage,
    find_error_outliers,
)
from wavepick.engine.validation.repeatability import compute_repeatability
from wavepick.engine.validation.validation_result import (
    ClassPerformance,
    Omission,
    PropertyValidation,
    ValidationSample,
)


def validate_numeric_property(
    fit: Fit,
    rank: int,
    y: str,
    samples: Sequence[ValidationSample],
    limits: AcceptanceLimits,
    property_limits: Mapping[str, float],
) -> PropertyValidation:
    """Return the validation of the target `y`. `property_limits` are its resolved `limits`."""
    used = [sample for sample in samples if sample.omission is None]
    reference = np.array([sample.reference for sample in used], dtype=np.float64)
    predicted = np.array([sample.predicted for sample in used], dtype=np.float64)
    expected_error = get_expected_error(fit, rank, y)
    agreement = compute_agreement(reference, predicted, expected_error)
    scan_results = np.array([value for sample in used for value in sample.scan_results])
    repeatability = None
    scan_rmsep = None
    if len(scan_results) > len(used):
        groups = np.repeat(np.arange(len(used)), [len(sample.scan_results) for sample in used])
        repeatability = compute_repeatability(scan_results, groups)
        scan_rmsep = math.sqrt(np.mean((reference[groups] - scan_results) ** 2))
    return PropertyValidation(
        y,
        fit,
        rank,
        _mark_outliers(samples, find_error_outliers(reference, predicted).tolist()),
        (
            *build_numeric_criteria(agreement, repeatability, property_limits),
            *_build_completeness_criteria(samples, limits),
        ),
        agreement=agreement,
        expected_error=expected_error,
        repeatability=repeatability,
        scan_rmsep=scan_rmsep,
    )


def validate_class_property(
    fit: Fit, rank: int, y: str, samples: Sequence[ValidationSample], limits: AcceptanceLimits
) -> PropertyValidation:
    """Return the validation of a classifier. NO_CLASS is correct for a class that it lacks."""
    names = fit.model(rank).targets
    used = [sample for sample in samples if sample.omission is None]
    is_correct = [
        sample.predicted == (sample.reference if sample.reference in names else NO_CLASS)
        for sample in used
    ]
    accuracy = _estimate_rate(is_correct)
    classes = []
    for name in names:
        outcomes = [
            (sample.reference == name, _includes_class(str(sample.predicted), name, names))
            for sample in used
        ]
        is_found = [is_accepted for is_member, is_accepted in outcomes if is_member]
        is_rejected = [not is_accepted for is_member, is_accepted in outcomes if not is_member]
        classes.append(
            ClassPerformance(
                name, len(is_found), _estimate_rate(is_found), _estimate_rate(is_rejected)
            )
        )
    percentage = accuracy.value if accuracy else None
    untested_count = sum(not performance.sample_count for performance in classes)
    criteria = (
        Criterion("min_accuracy", "Correct (%)", percentage, limits.min_accuracy, is_minimum=True),
        Criterion("untested_classes", "Classes without a sample", untested_count, 0),
        *_build_completeness_criteria(samples, limits),
    )
    marked_samples = _mark_outliers(samples, [not value for value in is_correct])
    return PropertyValidation(
        y, fit, rank, marked_samples, criteria, accuracy=accuracy, classes=tuple(classes)
    )


def get_expected_error(fit: Fit, rank: int, y: str) -> ExpectedError | None:
    """Return the least biased estimate of the RMSE of `y` that `fit` has for model `rank`."""
    model = fit.model(rank)
    statistics = model.statistics[model.targets.index(y)]
    if fit.transfer and fit.transfer.rank == rank:
        for errors in fit.transfer.errors:
            if errors.target == y and errors.primary_rmse is not None and errors.after:
                return ExpectedError(errors.after, errors.sample_count, "the transfer's check")
    primary_fit = fit.source or fit
    rows = primary_fit.get_rows(RowRole.CALIBRATION)
    dof = len(rows if primary_fit.groups is None else np.unique(primary_fit.groups[rows]))
    has_headline = fit.recommendation.rank == rank and len(model.targets) == 1
    instrument = " on the first instrument" if fit.source else ""
    candidates = [
        (fit.recommendation.headline_rmse if has_headline else None, "nested cross-validation"),
        (statistics.get("expected_rmse"), "nested cross-validation"),
        (statistics.get("rmsecv"), "cross-validation, which selection makes optimistic"),
    ]
    return next(
        (ExpectedError(rmse, dof, source + instrument) for rmse, source in candidates if rmse), None
    )


def count_specification_decisions(result: PropertyValidation) -> Counter[tuple[bool, bool]]:
    """Return sample counts by (reference is within, result is within) the specification limits."""
    limits = result.fit.identity.limits[result.y]
    return Counter(
        (
            limits.classify_value(float(sample.reference)) == "within",
            limits.classify_value(float(sample.predicted)) == "within",
        )
        for sample in result.used_samples
    )


def _includes_class(predicted: str, name: str, names: Sequence[str]) -> bool:
    """Return whether `name` is among the classes of `predicted`, such as `A or B`."""
    if predicted in names:  # a class name can itself contain CLASS_SEPARATOR
        return predicted == name
    return name.join([CLASS_SEPARATOR] * 2) in predicted.join([CLASS_SEPARATOR] * 2)


def _estimate_rate(outcomes: Sequence[bool]) -> Estimate | None:
    return estimate_percentage(sum(outcomes), len(outcomes)) if outcomes else None


def _mark_outliers(
    samples: Sequence[ValidationSample], is_outlier: Sequence[bool]
) -> tuple[ValidationSample, ...]:
    """Return `samples` with `is_outlier`, which has an entry for each that is not omitted."""
    marks = iter(is_outlier)
    return tuple(
        sample if sample.omission else sample._replace(is_outlier=next(marks)) for sample in samples
    )


def _build_completeness_criteria(
    samples: Sequence[ValidationSample], limits: AcceptanceLimits
) -> list[Criterion]:
    counts = Counter(sample.omission for sample in samples)
    return [
        Criterion(
            "min_samples", "Independent samples", counts[None], limits.min_samples, is_minimum=True
        ),
        Criterion("no_result", "Spectra without a result", counts[Omission.NO_RESULT], 0),
    ]

"""The predictions of one model, and their flags."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np

from wavepick.engine.models.identity import MethodIdentity
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.metrics import (
    ClassificationMetrics,
    RegressionMetrics,
    compute_classification_metrics,
    compute_regression_metrics,
)

_PER_ROW_FIELDS = (
    "ids",
    "files",
    "checksums",
    "predicted",
    "lower",
    "upper",
    "leverage",
    "residual",
    "reference",
    "reference_text",
    "classes",
    "scan_counts",
    "replicate_std",
    "is_unusable",
)


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row for each spectrum, and for each unusable file. Values are NaN without a result.

    Attributes:
        rank: The model's rank in its fit.
        model_hash: The model's short hash.
        level: The confidence level of the intervals.
        targets: The names of the predicted references, or of the classes.
        ids, files: The id and the file name of each row.
        checksums: Of each row's spectral values, shape (row_count,).
        predicted, lower, upper, reference: Shape (row_count, target_count).
        leverage: Shape (row_count,). A row above `leverage_limit` is flagged.
        residual: The Q residual divided by its limit, shape (row_count,); NaN if not checked.
        flag_masks: For each flag, shape (row_count, target_count).
        reference_text: A classifier's reference classes; empty where absent.
        classes: Each row's predicted class, or None for a regression.
        scan_counts, replicate_std: The number of averaged scans and the standard deviation of their
            predictions, or None without averaging.
        failures: The error message of each row without a result, by row index.
        notes: Remarks on the files and on the checks that were made.
        is_unusable: Whether the spectrum is truncated or a gross outlier, so that its result must
            not be shown without its flags. Shape (row_count,).
        class_column: The column that a classifier was fitted to; otherwise empty.
        identity: The identity of the method, with its units and specification limits.
    """

    rank: int
    model_hash: str
    level: float
    targets: tuple[str, ...]
    ids: tuple[str, ...]
    files: tuple[str, ...]
    checksums: IntArray
    predicted: FloatArray
    lower: FloatArray
    upper: FloatArray
    leverage: FloatArray
    leverage_limit: float
    residual: FloatArray
    flag_masks: dict[Flag, BoolArray]
    reference: FloatArray
    reference_text: tuple[str, ...]
    classes: tuple[str, ...] | None
    scan_counts: IntArray | None
    replicate_std: FloatArray | None
    failures: dict[int, str]
    notes: tuple[str, ...]
    is_unusable: BoolArray
    class_column: str
    identity: MethodIdentity = field(default_factory=MethodIdentity, kw_only=True)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def error_messages(self) -> tuple[str, ...]:
        return tuple(self.failures.values())

    def take(self, rows: Sequence[int]) -> Self:
        """Return a copy with only `rows`, in that order."""

        def take_rows(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return value[np.asarray(rows, dtype=np.int64)]
            return value and tuple(value[row] for row in rows)

        fields = {name: take_rows(getattr(self, name)) for name in _PER_ROW_FIELDS}
        flag_masks = {flag: take_rows(mask) for flag, mask in self.flag_masks.items()}
        failures = {
            index: self.failures[row] for index, row in enumerate(rows) if row in self.failures
        }
        return replace(self, **fields, flag_masks=flag_masks, failures=failures)

    def mask_unusable(self) -> Self:
        """Return a copy in which the `is_unusable` rows have no value, interval or class."""

        def apply_mask(values: FloatArray) -> FloatArray:
            return np.where(self.is_unusable[:, None], np.nan, values)

        classes = self.classes
        if classes:
            classes = tuple(
                "" if self.is_unusable[row] else name for row, name in enumerate(classes)
            )
        return replace(
            self,
            predicted=apply_mask(self.predicted),
            lower=apply_mask(self.lower),
            upper=apply_mask(self.upper),
            replicate_std=None if self.replicate_std is None else apply_mask(self.replicate_std),
            classes=classes,
        )

    def classify_result(self, row: int, target: int = 0) -> str:
        """Return `below`, `within` or `above` the specification limits of the index `target`.

        The text is empty without limits, without a result, and for a row that `is_unusable`.
        """
        limits = self.identity.limits.get(self.targets[target])
        if limits is None or self.is_unusable[row]:
            return ""
        return limits.classify_value(self.predicted[row, target])

    def flags(self, row: int, target: int = 0) -> tuple[Flag, ...]:
        """Return the flags of `row` for the target with index `target`."""
        return tuple(flag for flag, mask in self.flag_masks.items() if mask[row, target])

    def count_flags(self) -> Counter[Flag]:
        """Return the number of rows with each flag, omitting counts of zero."""
        return +Counter(
            {flag: int(mask.any(axis=1).sum()) for flag, mask in self.flag_masks.items()}
        )

    def merit(self, target: int = 0) -> RegressionMetrics | None:
        """Return RMSEP, bias and so on for the index `target`, or None without reference values."""
        return compute_regression_metrics(self.reference[:, target], self.predicted[:, target])

    def compute_classification_metrics(self) -> ClassificationMetrics | None:
        """Return the classification metrics, or None for a regression or without references."""
        return (
            compute_classification_metrics(self.reference_text, self.classes)
            if self.classes
            else None
        )


class Flag(StrEnum):
    """A reason to distrust a prediction. The values are written to results files."""

    OUTSIDE_RANGE = "outside-range"
    HIGH_LEVERAGE = "high-leverage"
    HIGH_RESIDUAL = "high-residual"
    TRUNCATED = "truncated"
    SCANS_DISAGREE = "scans-disagree"
    NO_CLASS = "no-class"
    TRAINING_ROW = "training-row"
    NO_RESULT = "no-result"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    Flag.OUTSIDE_RANGE: "the result lies clearly outside the calibration's reference values",
    Flag.HIGH_LEVERAGE: "the spectrum lies farther out than any in the calibration",
    Flag.HIGH_RESIDUAL: "the spectrum has features that the calibration's spectra lack",
    Flag.TRUNCATED: (
        "the spectrum stops short of the calibration's band, at a value that the model needs, "
        "so its file may be cut"
    ),
    Flag.SCANS_DISAGREE: "the scans of this name differ too much to be of one sample",
    Flag.NO_CLASS: "the spectrum belongs to none of these classes",
    Flag.TRAINING_ROW: "the model was fitted to this very spectrum",
    Flag.NO_RESULT: "the file or spectrum could not be used",
}

RESIDUAL_UNCHECKED_MESSAGE = "the spectral residual was not checked"

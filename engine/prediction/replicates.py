"""Averaging of replicate scans into one prediction for each sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.prediction.batch_predictor import ScanResults
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.sample_groups import extract_sample_ids, get_sample_column
from wavepick.engine.spectra.sample_ids import DeduplicatedId
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.groups import encode_labels

_DUPLICATE_ID_SUFFIX = re.compile(r"#\d+$")
_OPUS_SCAN_SUFFIX = re.compile(r"\.\d+$")


@dataclass(frozen=True)
class Averaging:
    """How scans are assigned to samples.

    With neither attribute, the file's sample column, an OPUS name or a repeated id is used. The
    fit's group column never is, because a validation group such as a batch holds different samples.

    Attributes:
        group: The column whose value is equal for scans of one sample.
        id_pattern: A pattern such as `S{id}_*` that extracts the sample from a scan's id.
    """

    group: str | None = None
    id_pattern: str | None = None

    @property
    def is_explicit(self) -> bool:
        return bool(self.group or self.id_pattern)

    def get_sample_ids(self, data: Spectra, seen_ids: set[str]) -> list[str]:
        """Return the sample id of each scan in `data`, and add the scans' ids to `seen_ids`."""
        ids = [_strip_duplicate_suffix(scan_id, seen_ids) for scan_id in data.ids]
        sample_ids: Sequence[str | None] | None = None
        if self.group:
            sample_ids = data.get_column(self.group)
        elif self.id_pattern:
            sample_ids = extract_sample_ids(ids, self.id_pattern)
        # Only an OPUS scan's id is the whole name of its file.
        ids = [
            _OPUS_SCAN_SUFFIX.sub("", scan_id) if scan_id == data.name else scan_id
            for scan_id in ids
        ]
        sample_ids = sample_ids or get_sample_column(data) or ids
        return [
            (sample or "").strip() or scan_id
            for sample, scan_id in zip(sample_ids, ids, strict=True)
        ]


def _strip_duplicate_suffix(scan_id: str, seen_ids: set[str]) -> str:
    """Return `a` for the repeated id `a#2`. An id such as `Lot #2` is unchanged."""
    base_id = _DUPLICATE_ID_SUFFIX.sub("", scan_id)
    seen_ids.add(scan_id)
    return base_id if isinstance(scan_id, DeduplicatedId) or base_id in seen_ids else scan_id


def find_disagreeing_scans(
    scans: ScanResults, sample_ids: Sequence[str], lower: FloatArray, upper: FloatArray
) -> BoolArray:
    """Return, for each scan, whether two scans of its sample have disjoint intervals.

    lower, upper: shape (scan_count, target_count). An interval with NaN bounds is ignored.
    """
    groups = _assign_group_indices(sample_ids, [bool(message) for message in scans.error_messages])
    max_lower = np.full((groups.max() + 1, lower.shape[1]), np.nan)
    min_upper = max_lower.copy()
    np.fmax.at(max_lower, groups, lower)
    np.fmin.at(min_upper, groups, upper)
    return np.asarray((max_lower > min_upper).any(axis=1)[groups])


def _assign_group_indices(sample_ids: Sequence[str], is_separate: Sequence[bool]) -> IntArray:
    return encode_labels(
        [
            row if is_separate[row] else sample_id.casefold()
            for row, sample_id in enumerate(sample_ids)
        ]
    )


def average_replicates(
    scans: ScanResults, sample_ids: Sequence[str], disagrees: BoolArray, *, split_disagreeing: bool
) -> tuple[ScanResults, IntArray, FloatArray, BoolArray]:
    """Return each sample's averaged row, scan count, standard deviation and `disagrees` flag.

    The leverage and the residual are maxima, because a mean would hide an outlying scan. A scan
    without a result keeps its own row, as does one that `disagrees` if `split_disagreeing`.
    """
    is_separate = [
        bool(message or (split_disagreeing and disagrees[row]))
        for row, message in enumerate(scans.error_messages)
    ]
    groups = _assign_group_indices(sample_ids, is_separate)
    order = np.argsort(groups, kind="stable")
    scan_counts = np.bincount(groups)
    starts = np.cumsum(scan_counts) - scan_counts
    first_rows = order[starts].tolist()

    def reduce_groups(ufunc: np.ufunc, values: FloatArray | IntArray) -> FloatArray:
        return np.asarray(ufunc.reduceat(values[order], starts))

    mean = reduce_groups(np.add, scans.predicted) / scan_counts[:, None]
    sum_of_squares = reduce_groups(np.add, (scans.predicted - mean[groups]) ** 2)
    has_reference = np.isfinite(scans.reference)
    with np.errstate(invalid="ignore"):
        std = np.sqrt(sum_of_squares / (scan_counts[:, None] - 1))
        reference = reduce_groups(np.add, np.nan_to_num(scans.reference))
        reference /= reduce_groups(np.add, has_reference.astype(np.float64))
    min_reference = reduce_groups(np.fmin, scans.reference)
    averages = ScanResults(
        ids=[scans.ids[row] if is_separate[row] else sample_ids[row] for row in first_rows],
        files=[scans.files[row] for row in first_rows],
        error_messages=[scans.error_messages[row] for row in first_rows],
        reference_text=[scans.reference_text[row] for row in first_rows],
        reference=np.where(
            min_reference == reduce_groups(np.fmax, scans.reference), min_reference, reference
        ),
        predicted=mean,
        acceptance_scores=reduce_groups(np.add, scans.acceptance_scores) / scan_counts[:, None],
        leverage=reduce_groups(np.maximum, scans.leverage),
        residual=reduce_groups(np.fmax, scans.residual),
        is_training_row=np.logical_or.reduceat(scans.is_training_row[order], starts),
        is_truncated=np.logical_or.reduceat(scans.is_truncated[order], starts),
        checksums=np.add.reduceat(scans.checksums[order], starts) % 2**56,
    )
    return averages, scan_counts, std, disagrees[first_rows]

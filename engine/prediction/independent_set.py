"""The samples of a validation set: repeat scans joined, and calibration samples marked."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.prediction.alignment import align_common_columns
from wavepick.engine.prediction.applicability_domain import (
    DuplicateSpectrumIndex,
    get_applicability_domain,
    get_band_values,
)
from wavepick.engine.prediction.predicting import predict
from wavepick.engine.prediction.replicates import Averaging
from wavepick.engine.prediction.results import Flag
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.reading import Unreadable
from wavepick.engine.spectra.sample_groups import get_sample_column
from wavepick.engine.spectra.sample_ids import normalize_id
from wavepick.engine.spectra.sample_names import get_sample_names
from wavepick.engine.utils.arrays import IntArray
from wavepick.engine.validation.groups import encode_labels, group_by_name, merge_groupings
from wavepick.engine.validation.repeat_scans import has_systematic_repeats, infer_repeat_scans
from wavepick.engine.validation.validation_result import Omission, ValidationSample

DISAGREEING_CLASSES = "scans disagree"
_REFERENCE_DIGITS = 6  # a reference is recognised after rounding by a spreadsheet


class IndependentSet:
    """The predictions of one model for `parts`, by sample. `notes` describes inferred groups.

    `averaging.group` may be "none", which joins only identical spectra.
    """

    def __init__(
        self,
        fit: Fit,
        rank: int,
        parts: Sequence[Spectra | Unreadable],
        averaging: Averaging,
        *,
        resample: bool,
    ) -> None:
        self._fit = fit
        self._averaging = averaging
        self._is_ungrouped = (averaging.group or "").casefold() == "none"
        self._results = predict(fit, parts, rank, resample=resample)
        self.notes = list(self._results.notes)
        failures = self._results.failures
        self._rows = [row for row in range(len(self._results)) if row not in failures]
        self._names = list(self._results.ids)
        self._is_training_row = self._results.flag_masks[Flag.TRAINING_ROW][:, 0].copy()
        self._band = fit.model(rank).chain.input_axis
        self._spectra = np.full((len(self._results), len(self._band)), np.nan)
        self._read_scans([part for part in parts if isinstance(part, Spectra)], resample)
        self._note_held_out_rows()

    def _note_held_out_rows(self) -> None:
        """Add a note on the spectra that the fit has outside its calibration set."""
        fit_rows = np.flatnonzero(self._fit.roles != RowRole.CALIBRATION)
        spectra = self._spectra[[row for row in self._rows if not self._is_training_row[row]]]
        if not (len(fit_rows) and len(spectra)):
            return
        columns = np.flatnonzero(np.isfinite(spectra).all(axis=0))
        index = DuplicateSpectrumIndex(get_band_values(self._fit, self._band, fit_rows)[:, columns])
        if match_count := int((index.find_rows(spectra[:, columns]) >= 0).sum()):
            self.notes.append(
                f"Spectra that the fit has as test or unused rows: {match_count:,}. They are "
                "independent only if their results did not influence the choice of model."
            )

    def _read_scans(self, parts: Sequence[Spectra], resample: bool) -> None:
        """Store the sample name and the spectrum of each row that has a result."""
        pending_rows: dict[tuple[str, str], deque[int]] = defaultdict(deque)
        for row in self._rows:
            pending_rows[self._results.files[row], self._results.ids[row]].append(row)
        seen_ids: set[str] = set()
        for part in parts:
            queues = [pending_rows[part.name, scan_id] for scan_id in part.ids]
            rows = {index: queue.popleft() for index, queue in enumerate(queues) if queue}
            if not rows:
                continue
            names = (
                part.ids if self._is_ungrouped else self._averaging.get_sample_ids(part, seen_ids)
            )
            columns, values = align_common_columns(part, self._band, resample)
            is_primary_row = np.zeros(len(part), dtype=bool)
            if source := self._fit.source:
                domain = get_applicability_domain(source, self._band, tuple(columns.tolist()))
                is_primary_row = domain.is_calibration_spectrum(values, part.ids)
            for index, row in rows.items():
                self._names[row] = names[index]
                self._spectra[row, columns] = values[index]
                self._is_training_row[row] |= is_primary_row[index]

    def list_samples(self, y: str, target_index: int) -> list[ValidationSample]:
        """Return the samples for the reference column `y`, then each row without a result."""
        results = self._results
        if results.classes:
            keys = [text.strip().casefold() for text in results.reference_text]
        else:
            keys = list(map(_format_reference_key, results.reference[:, target_index].tolist()))
        rows_by_group: dict[int, list[int]] = defaultdict(list)
        for row, group in zip(self._rows, self._group_scans(keys, target_index), strict=True):
            rows_by_group[group].append(row)
        calibration_keys = self._collect_calibration_keys(y)
        samples = []
        for rows in rows_by_group.values():
            sample = self._build_sample(rows, target_index)
            sample_keys = {
                (normalize_id(name), keys[row])
                for row in rows
                for name in (self._names[row], results.ids[row])
            }
            if self._is_training_row[rows].any():
                sample = sample._replace(omission=Omission.CALIBRATION, detail="same spectrum")
            elif sample_keys & calibration_keys:
                detail = "same name and reference"
                sample = sample._replace(omission=Omission.CALIBRATION, detail=detail)
            elif not any(keys[row] for row in rows):
                sample = sample._replace(omission=Omission.NO_REFERENCE)
            samples.append(sample)
        return samples + [
            ValidationSample(
                results.ids[row], 1, math.nan, math.nan, omission=Omission.NO_RESULT, detail=message
            )
            for row, message in results.failures.items()
        ]

    def _group_scans(self, reference_keys: Sequence[str], target_index: int) -> IntArray:
        """Return a sample number for each row that has a result."""
        rows = self._rows
        identical_groups = encode_labels(self._results.checksums[rows].tolist())
        if self._is_ungrouped:
            return identical_groups
        groups = group_by_name([self._names[row] for row in rows])
        keys = [reference_keys[row] for row in rows]
        if self._averaging.is_explicit and not self._results.classes:
            return merge_groupings(groups, identical_groups)
        named_count = groups.max()
        groups = _split_by_reference(groups, keys)
        if groups.max() > named_count:
            self.notes.append("Scans with one name but different references are separate samples.")
        groups = merge_groupings(groups, identical_groups)
        if self._averaging.is_explicit or has_systematic_repeats(groups):
            return groups
        return self._join_unnamed_repeats(groups, keys, target_index)

    def _join_unnamed_repeats(
        self, groups: IntArray, keys: Sequence[str], target_index: int
    ) -> IntArray:
        """Return `groups` with the systematic repeat scans that a fit would infer."""
        indices = np.flatnonzero([bool(key) for key in keys])
        present_keys = list(filter(None, keys))
        labels = encode_labels(present_keys)
        if not len(labels) or not has_systematic_repeats(labels):
            return groups
        rows = np.array(self._rows)[indices]
        is_categorical = bool(self._results.classes)
        spectra = self._spectra[rows]
        inferred = infer_repeat_scans(
            spectra[:, np.isfinite(spectra).all(axis=0)],
            np.eye(labels.max() + 1)[labels]
            if is_categorical
            else self._results.reference[rows, target_index, None],
            [self._results.ids[row] for row in rows],
            encode_labels(groups[indices].tolist()),
            is_categorical=is_categorical,
        )
        inferred = _split_by_reference(inferred, present_keys)
        if not has_systematic_repeats(inferred):
            return groups
        self.notes.append(
            f"By their ids, spectra and references, {len(rows):,} spectra were taken as repeat "
            f"scans of {inferred.max() + 1:,} samples. To turn this off, set group to none."
        )
        label_by_index = dict(zip(indices.tolist(), inferred.tolist(), strict=True))
        return merge_groupings(
            groups,
            encode_labels([label_by_index.get(index, -1 - index) for index in range(len(keys))]),
        )

    def _collect_calibration_keys(self, y: str) -> set[tuple[str, str]]:
        """Return the (name, reference) pairs that identify a new scan of a calibration sample."""
        pairs = set()
        for fit in filter(None, [self._fit, self._fit.source]):
            data = fit.data
            if y not in data.columns:  # a transfer needs no references
                continue
            if self._results.classes:
                keys = [cell.strip().casefold() for cell in data.get_column(y)]
            else:
                keys = list(map(_format_reference_key, data.reference(y).tolist()))
            name_columns: list[Sequence[str] | None] = [data.ids, get_sample_column(data)]
            if not self._results.classes and not fit.source:
                name_columns.append(get_sample_names(data, fit.settings.group))
            pairs |= {
                (normalize_id(names[row]), keys[row])
                for names in filter(None, name_columns)
                for row in fit.get_rows(RowRole.CALIBRATION)
                # A row number and a class often coincide by chance.
                if keys[row] and not (self._results.classes and names[row].isdigit())
            }
        return pairs

    def _build_sample(self, rows: Sequence[int], target_index: int) -> ValidationSample:
        results = self._results
        name = " + ".join(dict.fromkeys(self._names[row] for row in rows))
        flags = tuple(
            dict.fromkeys(flag for row in rows for flag in results.flags(row, target_index))
        )
        if results.classes:
            classes = {results.classes[row] for row in rows}
            label = next(filter(None, (results.reference_text[row].strip() for row in rows)), "")
            spellings = {target.casefold(): target for target in results.targets}
            predicted_class = classes.pop() if len(classes) == 1 else DISAGREEING_CLASSES
            label = spellings.get(label.casefold(), label)
            return ValidationSample(name, len(rows), label, predicted_class, flags=flags)
        # A copied spectrum is no repeat measurement.
        distinct_rows = list({results.checksums[row]: row for row in rows}.values())
        references = results.reference[rows, target_index]
        references = references[np.isfinite(references)]
        reference = math.nan
        if len(references):
            reference = float(references.mean() if np.ptp(references) else references[0])
        predicted, lower, upper = (
            values[distinct_rows, target_index]
            for values in (results.predicted, results.lower, results.upper)
        )
        is_within = bool(lower.mean() <= reference <= upper.mean())
        return ValidationSample(
            id=name,
            scan_count=len(rows),
            reference=reference,
            predicted=float(predicted.mean()),
            scan_results=tuple(predicted.tolist()),
            flags=flags,
            is_within_interval=is_within if np.isfinite(lower).all() else None,
        )


def _format_reference_key(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.{_REFERENCE_DIGITS}g}"


def _split_by_reference(groups: IntArray, keys: Sequence[str]) -> IntArray:
    """Split each group by its `keys`. An empty key takes the nearest earlier key of its group."""
    pairs = list(zip(groups.tolist(), keys, strict=True))
    current_keys = {group: key for group, key in reversed(pairs) if key}
    labels = []
    for group, key in pairs:
        if key:
            current_keys[group] = key
        labels.append((group, current_keys.get(group)))
    return encode_labels(labels)

"""Applying one model to single scans, in batches of bounded memory."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from wavepick.engine.errors import DataError, Message
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.model import Model
from wavepick.engine.prediction.alignment import align_common_columns, align_values, check_units
from wavepick.engine.prediction.applicability_domain import (
    ApplicabilityDomain,
    get_applicability_domain,
)
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.reading import Unreadable
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray

_MAX_BATCH_VALUES = 1_000_000
_CHECKSUM_BYTES = 7
_LOGGER = logging.getLogger(__name__)


class ScanResults(NamedTuple):
    """The results of single scans, with one row for each in every field.

    `residual` is NaN where it was not checked, and `error_messages` is empty where there is a
    result. `acceptance_scores` are those of a classifier's class models.
    """

    ids: Sequence[str]
    files: Sequence[str]
    error_messages: Sequence[str]
    reference_text: Sequence[str]
    reference: FloatArray
    predicted: FloatArray
    acceptance_scores: FloatArray
    leverage: FloatArray
    residual: FloatArray
    is_training_row: BoolArray
    is_truncated: BoolArray
    checksums: IntArray

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls._make(
            np.concatenate(field) if isinstance(field[0], np.ndarray) else tuple(chain(*field))
            for field in zip(*parts, strict=True)
        )


class BatchPredictor:
    """Predicts files with one model, and collects the notes on them in the keys of `notes`."""

    def __init__(self, fit: Fit, model: Model, resample: bool) -> None:
        self._fit = fit
        self._model = model
        self._resample = resample
        self._band = model.chain.input_axis
        self._required_columns = model.required_columns
        self.notes: dict[str, None] = {}

    def predict_scans(self, data: Spectra | Unreadable) -> Iterator[ScanResults]:
        """Yield a row for each spectrum, in order, or one failure row if `data` cannot be used."""
        if isinstance(data, Unreadable):
            yield self._build_failure_row(data.name, data.name, data.message)
            return
        self.notes |= dict.fromkeys(data.notes)
        batch_size = max(
            1, _MAX_BATCH_VALUES // max(len(data.axis), len(self._band), len(self._fit.data))
        )
        for start in range(0, len(data), batch_size):
            batch_data = (
                data
                if len(data) <= batch_size
                else data.take(range(len(data))[start:][:batch_size])
            )
            try:
                check_units(batch_data, self._fit.data)
                required_values = align_values(
                    batch_data, self._band, self._required_columns, self._resample
                )
            except DataError as error:
                yield self._build_failure_row(data.name, data.name, error.message)
                return
            yield from self._predict_batch(batch_data, required_values)

    def _predict_batch(self, data: Spectra, required_values: FloatArray) -> Iterator[ScanResults]:
        columns, values = align_common_columns(data, self._band, self._resample)
        domain = get_applicability_domain(self._fit, self._band, tuple(columns.tolist()))
        self._add_coverage_note(domain, len(columns))
        residual = (
            domain.residual_detector(values)
            if domain.residual_detector
            else np.full(len(data), np.nan)
        )
        is_training_row = domain.is_calibration_spectrum(values, data.ids)
        checksums = _compute_row_checksums(data.values)
        reference, reference_text = self._get_references(data)
        is_truncated = np.full(len(data), self._is_truncated(data, columns))

        pending_ranges = [(0, len(data))]
        while pending_ranges:  # bisect the batch to isolate the spectra that raise an error
            start, stop = pending_ranges.pop()
            rows = slice(start, stop)
            row_count = stop - start
            try:
                predicted, acceptance_scores, leverage = self._apply_model(
                    required_values[rows], data.ids[rows]
                )
            except DataError as error:
                if row_count == 1:
                    yield self._build_failure_row(
                        data.ids[start], data.name, Message(t"{data.name}: {error.message}")
                    )
                else:
                    pending_ranges += [
                        (start + row_count // 2, stop),
                        (start, start + row_count // 2),
                    ]
            else:
                yield ScanResults(
                    ids=data.ids[rows],
                    files=[data.name] * row_count,
                    error_messages=[""] * row_count,
                    reference_text=reference_text[rows],
                    reference=reference[rows],
                    predicted=predicted,
                    acceptance_scores=acceptance_scores,
                    leverage=leverage,
                    residual=residual[rows],
                    is_training_row=is_training_row[rows],
                    is_truncated=is_truncated[rows],
                    checksums=checksums[rows],
                )

    def report_skipped(self, data: Spectra) -> Iterator[ScanResults]:
        """Yield a row without a result for each spectrum that the reader left out of `data`."""
        # Reports predict the fit's own rows, and index the results by them.
        if data.skipped is not self._fit.data.skipped:
            for spectrum_id, reason in data.skipped:
                yield self._build_failure_row(spectrum_id, data.name, reason)

    def _is_truncated(self, data: Spectra, columns: IntArray) -> bool:
        """Return whether `data` ends inside the band, on a value that the model needs.

        A file that is cut inside its last number still parses. `columns` are those of the band
        that `data` has.
        """
        band = self._band.positions
        positions = data.axis.positions
        if band is None or positions is None:
            return False
        first_column = columns[0]
        last_column = columns[-1]
        is_contiguous = last_column - first_column + 1 == len(columns)
        may_be_truncated = is_contiguous and (first_column == 0 or last_column == len(band) - 1)
        if len(data.axis) == len(self._required_columns) and not may_be_truncated:
            return False  # an extract of just the model's wavelengths
        # A file may list its wavelengths in either order.
        is_cut_at_start = first_column > 0 and positions[0] > band[first_column - 1]
        is_cut_at_end = last_column < len(band) - 1 and positions[-1] < band[last_column + 1]
        return bool(
            (is_cut_at_start and first_column in self._required_columns)
            or (is_cut_at_end and last_column in self._required_columns)
        )

    def _add_coverage_note(self, domain: ApplicabilityDomain, column_count: int) -> None:
        coverage = f"{column_count:,} of the calibration's {self._band.describe()}"
        if 2 * column_count < len(self._band):
            note = (
                f"The spectral residual was not checked where a file has only {coverage}. "
                "A contaminant can then pass unflagged; give whole spectra to have it checked."
            )
        elif domain.residual_detector is None:
            note = "The spectral residual was not checked: the calibration is too small for it."
        elif column_count < len(self._band):
            note = f"The spectral residual is partial where a file has only {coverage}."
        else:
            return
        self.notes[note] = None

    def _apply_model(
        self, required_values: FloatArray, ids: Sequence[str]
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the predictions, the acceptance scores and the leverages."""
        classes = self._model.classes
        spectra = np.zeros((len(ids), len(self._band)))
        spectra[:, self._required_columns] = required_values
        with np.errstate(all="ignore"):
            predicted, leverage = self._model.predict_with_leverage(spectra, ids)
            acceptance_scores = (
                classes.compute_acceptance_scores(spectra, ids)
                if classes
                else np.ones_like(predicted)
            )
        if not (np.isfinite(predicted).all() and np.isfinite(leverage).all()):
            raise DataError(
                f"Sample {ids[0]!r} has values too large to work with.", hint="Check its units."
            )
        return predicted, acceptance_scores, leverage

    def _get_references(self, data: Spectra) -> tuple[FloatArray, Sequence[str]]:
        model = self._model
        reference_values = np.full((len(data), len(model.targets)), np.nan)
        reference_text = ("",) * len(data)
        for target_index, name in enumerate(
            self._fit.settings.y[:1] if model.classes else model.targets
        ):
            try:
                if model.classes:
                    reference_text = data.get_column(name)
                else:
                    reference_values[:, target_index] = data.reference(name)
            except DataError:  # usual for new spectra
                _LOGGER.debug("%s has no reference column %r", data.name, name, exc_info=True)
        return reference_values, reference_text

    def _build_failure_row(self, spectrum_id: str, file_name: str, message: str) -> ScanResults:
        missing = np.full((1, len(self._model.targets)), np.nan)
        return ScanResults(
            ids=[spectrum_id],
            files=[file_name],
            error_messages=[message],
            reference_text=[""],
            reference=missing,
            predicted=missing,
            acceptance_scores=missing,
            leverage=missing[:, 0],
            residual=missing[:, 0],
            is_training_row=np.zeros(1, dtype=bool),
            is_truncated=np.zeros(1, dtype=bool),
            checksums=np.array([_compute_checksum(spectrum_id.encode(errors="replace"))]),
        )


def _compute_checksum(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:_CHECKSUM_BYTES])


def _compute_row_checksums(spectra: FloatArray) -> IntArray:
    rows = spectra.astype("<f8", copy=False)
    return np.array([_compute_checksum(row.tobytes()) for row in rows], dtype=np.int64)

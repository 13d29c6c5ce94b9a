"""Selecting a transfer correction, applying it to every model and validating it."""

from dataclasses import replace

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.models.fit_result import Fit, RowRole, TransferMetrics, TransferRecord
from wavepick.engine.models.kinds import SIMCA_KIND
from wavepick.engine.prediction.applicability_domain import compute_reference_range
from wavepick.engine.prediction.transfer.corrections import (
    MIN_STANDARDS,
    TransferStandards,
    get_target_values,
    is_slope_significant,
    list_candidate_corrections,
    select_correction,
)
from wavepick.engine.prediction.transfer.model_adapter import ModelAdapter
from wavepick.engine.prediction.transfer.options import TransferOptions
from wavepick.engine.prediction.transfer.pairs import PairedSpectra, choose_standards, pair_spectra
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.validation.groups import renumber_labels
from wavepick.engine.validation.nested_cv import compute_rms

_MIN_VALIDATION_ROWS = 5
_RELATIVE_TOLERANCE = 1e-9


def transfer(
    fit: Fit,
    primary: Spectra,
    secondary: Spectra,
    rank: int | None = None,
    options: TransferOptions | None = None,
) -> Fit:
    """Return a fit for the second instrument. Its `transfer` record holds the errors.

    Args:
        fit: The calibration on the first instrument.
        primary: The standards as measured on the first instrument.
        secondary: The same samples on the second instrument, paired by id.
        rank: The model on which the correction is selected and validated; every model gets that
            correction. Default: the chosen model, or else the recommended one.
        options: The correction method and the choice of standards.
    """
    options = options or TransferOptions()
    requested_rank = rank
    rank = fit.resolve_rank(rank)
    if fit.source:
        raise DataError(
            f"This fit was transferred already, to {fit.data.name}, and errors would add up.",
            hint="Transfer the original fit instead.",
        )
    model = fit.model(rank)
    pairs = pair_spectra(fit, model.chain.input_axis, primary, secondary, options.resample)
    standard_rows = choose_standards(pairs, options.standards)
    standards = TransferStandards(model, pairs.take(standard_rows))
    if model.kind == SIMCA_KIND:
        options = _require_pds(options)
    corrections = list_candidate_corrections(options)
    _validate_standards(fit, standards, options.method)
    rmsecv_by_correction = standards.score_corrections(corrections)
    selected_correction = select_correction(rmsecv_by_correction)

    validation_rows, validation_description = _select_validation_rows(pairs, standard_rows)
    validation_pairs = pairs.take(validation_rows) if len(validation_rows) else None
    models = tuple(map(ModelAdapter(standards, selected_correction, validation_pairs), fit.models))
    if validation_pairs:
        corrected_predictions = models[rank - 1].predict_with_leverage(
            validation_pairs.secondary_values, validation_pairs.data.ids
        )[0]
        errors = _compute_transfer_metrics(
            fit, TransferStandards(model, validation_pairs), corrected_predictions
        )
    else:
        errors = _compute_transfer_metrics(fit, standards, standards.predict_nested_cv(corrections))
    notes = (
        *pairs.notes,
        *_build_notes(standards, options.method, selected_correction.method, errors),
    )
    rmsecv_by_method = {
        str(correction): error for correction, error in rmsecv_by_correction.items()
    }
    differences = standards.pairs.secondary_values - standards.pairs.primary_values
    retained_rows = np.concatenate([standard_rows, validation_rows])
    roles = np.repeat(
        [RowRole.CALIBRATION, RowRole.TEST], [len(standard_rows), len(validation_rows)]
    )
    return replace(
        fit,
        data=pairs.data.take(retained_rows),
        roles=roles.astype(np.int64),
        groups=None if fit.groups is None else renumber_labels(pairs.groups[retained_rows]),
        exclusions={},
        models=models,
        chosen=requested_rank or fit.chosen,
        headline_errors={},
        source=fit,
        transfer=TransferRecord(
            str(selected_correction),
            rank,
            primary.name,
            differences,
            rmsecv_by_method,
            errors,
            validation_description,
            notes,
        ),
        update=None,
        identity=fit.identity.derive_for_transfer(),
    )


def _require_pds(options: TransferOptions) -> TransferOptions:
    if options.method not in ("auto", "pds"):
        raise SettingsError(
            "it corrects predictions, and a SIMCA model needs corrected spectra.",
            "method",
            value=options.method,
            hint="Choose pds.",
        )
    return options.replace(method="pds")


def _validate_standards(fit: Fit, standards: TransferStandards, method: str) -> None:
    standard_count = standards.pairs.sample_count
    if standard_count < (min_count := MIN_STANDARDS.get(method, MIN_STANDARDS["bias"])):
        raise SettingsError(
            t"{Parameter('method', method)} needs {min_count} standards or more, "
            t"and has {standard_count}.",
            "standards",
            hint="Measure more samples on both instruments.",
        )
    if method == "slope" and not standards.supports_method(method):
        target_values = standards.target_values[:, 0]
        model = standards.model
        low, high = (bounds[0] for bounds in compute_reference_range(fit, model))
        range_text = "" if model.classes else f" of the calibrated {low:.4g} to {high:.4g}"
        raise SettingsError(
            f"These {standard_count} standards cannot support a slope: they span "
            f"{target_values.min():.4g} to {target_values.max():.4g}{range_text}, "
            "which is too little for their scatter.",
            "method",
            hint=t"Use {Parameter('method', 'bias')} or {Parameter('method', 'auto')}, "
            t"or more standards over a wider range.",
        )


def _select_validation_rows(pairs: PairedSpectra, standard_rows: IntArray) -> tuple[IntArray, str]:
    """Return the validation rows, which are empty if too few, and a description of them."""
    other_rows = np.setdiff1d(np.arange(len(pairs.groups)), standard_rows)
    is_calibration_sample = np.isin(pairs.groups, pairs.groups[pairs.roles == RowRole.CALIBRATION])
    unseen_rows = other_rows[~is_calibration_sample[other_rows]]
    if len(unseen_rows) >= _MIN_VALIDATION_ROWS:
        return unseen_rows, "samples that neither the transfer nor the calibration used"
    rows = other_rows
    description = "samples that the transfer did not use"
    if len(other_rows) < _MIN_VALIDATION_ROWS:
        rows = other_rows[:0]
        description = "the standards, each corrected without its own fold"
    if seen_count := int(is_calibration_sample[rows if len(rows) else standard_rows].sum()):
        description += (
            f" (the calibration had {seen_count:,} of them, so the errors are optimistic)"
        )
    return rows, description


def _compute_transfer_metrics(
    fit: Fit, validation_set: TransferStandards, corrected_predictions: FloatArray
) -> tuple[TransferMetrics, ...]:
    """Return the RMSEs against the references or, if too few, the primary predictions."""
    model = validation_set.model
    primary_predictions = validation_set.primary_predictions
    uncorrected_predictions = validation_set.secondary_predictions
    if model.classes:
        rmse_values = (
            compute_rms(primary_predictions - predicted)
            for predicted in (uncorrected_predictions, corrected_predictions)
        )
        return (
            TransferMetrics(
                f"{fit.settings.y[0]} scores", len(primary_predictions), None, *rmse_values
            ),
        )
    errors = []
    for target_index, name in enumerate(model.targets):
        y = validation_set.pairs.get_reference(name)
        has_references = np.isfinite(y).sum() >= min(_MIN_VALIDATION_ROWS, len(y))
        y = y if has_references else primary_predictions[:, target_index]
        has_reference = np.isfinite(y)
        primary_rmse, rmse_before, rmse_after = (
            compute_rms((y - predicted[:, target_index])[has_reference])
            for predicted in (primary_predictions, uncorrected_predictions, corrected_predictions)
        )
        errors.append(
            TransferMetrics(
                name,
                int(has_reference.sum()),
                primary_rmse if has_references else None,
                rmse_before,
                rmse_after,
            )
        )
    return tuple(errors)


def _build_notes(
    standards: TransferStandards,
    requested_method: str,
    method: str,
    errors: tuple[TransferMetrics, ...],
) -> list[str]:
    notes = []
    if requested_method == "auto":
        if not standards.supports_method("slope"):
            notes.append("No slope was tried: the standards' range is too small for their scatter.")
        elif not is_slope_significant(
            standards.secondary_predictions, standards.target_values, standards.pairs.sample_count
        ):
            notes.append(
                "No slope was tried: on these standards it does not differ significantly from 1."
            )
        if not standards.supports_method("pds"):
            notes.append(f"PDS was not tried: it needs {MIN_STANDARDS['pds']} standards.")
    _, has_references = get_target_values(
        standards.model, standards.pairs, standards.primary_predictions
    )
    if not all(has_references):
        notes.append("The standards' predictions on the first instrument are used as references.")
    if method == "none":
        notes.append("Another model gets a bias if the standards show that it needs one.")
    if method == "slope":
        notes.append("Another model whose slope the standards cannot support gets a bias only.")
    if any(error.after > error.before * (1 + _RELATIVE_TOLERANCE) for error in errors):
        notes.append("The correction made the error larger. The original fit may serve better.")
    return notes

"""Exporting a model as code, a workbook or JSON that predicts without wavepick."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.errors import Message, Parameter, SettingsError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.model import Model, StackingPredictor
from wavepick.engine.models.predictors import GaussianProcessPredictor, KernelPredictor
lazy from wavepick.engine.codegen.cpp import generate_cpp
lazy from wavepick.engine.codegen.json_model import generate_json
lazy from wavepick.engine.codegen.maple import generate_maple
lazy from wavepick.engine.codegen.mathematica import generate_mathematica
lazy from wavepick.engine.codegen.python import generate_python
lazy from wavepick.engine.codegen.vba import generate_vba
lazy from wavepick.engine.codegen.workbook import generate_workbook

type Exporter = Callable[[ExportContext], bytes]

_LOGGER = logging.getLogger(__name__)


class ExportFormat(NamedTuple):
    """A file format that `export` writes.

    Attributes:
        label: Its display name.
        suffix: The file extension, with its dot.
        load_exporter: Returns the exporter. The indirection defers the exporter's lazy import.
        is_text: Whether the file is ASCII text.
        can_list_samples: Whether `include_data` adds every id, reference value and spectrum.
    """

    label: str
    suffix: str
    load_exporter: Callable[[], Exporter]
    is_text: bool = True
    can_list_samples: bool = False


EXPORT_FORMATS = {
    "cpp": ExportFormat("C++", ".cpp", lambda: generate_cpp),
    "vba": ExportFormat("VBA", ".bas", lambda: generate_vba),
    "xlsx": ExportFormat(
        "Excel workbook", ".xlsx", lambda: generate_workbook, is_text=False, can_list_samples=True
    ),
    "python": ExportFormat("Python", ".py", lambda: generate_python),
    "maple": ExportFormat("Maple", ".mpl", lambda: generate_maple),
    "mathematica": ExportFormat("Mathematica", ".wl", lambda: generate_mathematica),
    "json": ExportFormat("JSON", ".json", lambda: generate_json),
}
INPUT_MODES = {"model": "Only the values that the model needs", "spectrum": "The whole spectrum"}


def export(
    fit: Fit, rank: int | None, kind: str, input: str = "model", *, include_data: bool = False
) -> bytes:
    """Return the content of a file that computes a model's predictions, preprocessing included.

    Args:
        fit: The fit that contains the model.
        rank: The model's rank, from 1; None for the chosen model, or else the recommended one.
        kind: The format: "cpp", "vba", "xlsx", "python", "maple", "mathematica" or "json".
        input: What the exported function takes: "model" for only the wavelengths that the model
            needs, or "spectrum" for every wavelength of the calibration data.
        include_data: Whether the file may contain sample ids, reference values and spectra.

    Raises:
        SettingsError: If an argument is invalid, the model is too large for the format, or the
            model stores calibration spectra and `include_data` is false. The hint then names
            a finalist that can be exported, if there is one.
    """
    _require_choice("kind", kind, EXPORT_FORMATS)
    _require_choice("input", input, INPUT_MODES)
    context = ExportContext(fit, fit.resolve_rank(rank), input == "spectrum", include_data)
    exporter = EXPORT_FORMATS[kind].load_exporter()
    try:
        return _run_exporter(exporter, context)
    except SettingsError as error:
        if rank := _find_exportable_finalist(exporter, context):
            error.hint = Message(
                error.hint,
                t" {fit.model(rank).name} can be exported as {kind}: "
                t"give {Parameter('rank', rank)}.",
            )
        raise


def _find_exportable_finalist(exporter: Exporter, context: ExportContext) -> int | None:
    """Return the rank of the most accurate other finalist that `exporter` accepts, or None."""
    finalists = sorted(context.fit.recommendation.finalists, key=lambda finalist: finalist.rmse)
    for rank in dict.fromkeys(item.rank for item in finalists if item.rank != context.rank):
        try:
            _run_exporter(exporter, replace(context, rank=rank))
        except SettingsError as error:
            _LOGGER.debug("Rank %d cannot be exported either: %s", rank, error)
        else:
            return rank
    return None


def _run_exporter(exporter: Exporter, context: ExportContext) -> bytes:
    if contains_spectra(context.model) and not context.include_data:
        raise SettingsError(
            f"Rank {context.rank}, {context.model.name}, uses kernel PLS or a Gaussian process on "
            "few columns, so its export would reveal the calibration spectra.",
            "include_data",
            hint=t"Choose another model, or export it with the {Parameter('include_data')} option.",
        )
    return exporter(context)


def _require_choice(parameter: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise SettingsError(
            "it is not a valid choice.",
            parameter,
            value=value,
            hint=f"Choose one of {', '.join(choices)}.",
        )


def contains_spectra(model: Model) -> bool:
    """Return whether the parameters of `model` include or determine calibration spectra."""
    members = model.predictor.members if isinstance(model.predictor, StackingPredictor) else [model]
    score_count = 0
    columns: set[int] = set()
    for member in members:
        if isinstance(member.predictor, KernelPredictor):
            return True
        if isinstance(member.predictor, GaussianProcessPredictor):
            # With a score for every input that varies, the support points can be inverted.
            projection = member.predictor.projection
            if np.count_nonzero(projection.any(axis=1)) <= projection.shape[1]:
                return True
            score_count += projection.shape[1]
            columns.update(member.required_columns.tolist())
    # The members score the same rows, so each score axis is one more equation for a spectrum.
    return 0 < len(columns) <= score_count

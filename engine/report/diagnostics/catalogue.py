"""The registry of model diagnostics, shared by the command line and the app."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from threading import Event

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.latent.diagnostics import FACTOR_KINDS, LATENT_KINDS, PLS_KINDS
from wavepick.engine.latent.diagnostics.acceptance import find_simca_model
from wavepick.engine.latent.diagnostics.context import SLOW_VALIDATION_KINDS
from wavepick.engine.latent.diagnostics.wavelengths import get_selector
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.model import Model
from wavepick.engine.progress import Progress, ProgressListener
from wavepick.engine.report.diagnostics import (
    acceptance,
    classification,
    factors,
    samples,
    wavelengths,
)
from wavepick.engine.report.diagnostics.options import DiagnosticOptions
from wavepick.engine.report.diagnostics.result import DiagnosticInputs, DiagnosticResult
from wavepick.engine.report.document import Report, Section
from wavepick.engine.report.model_table import format_model_title, resolve_column_name

_LOGGER = logging.getLogger(__name__)

ModelPredicate = Callable[[Fit, Model], bool]


@dataclass(frozen=True)
class Diagnostic:
    """A registry entry.

    slow_kinds: the model kinds for which it runs only on request; True for every kind.
    """

    name: str
    title: str
    compute_result: Callable[[DiagnosticInputs], DiagnosticResult]
    is_applicable: ModelPredicate
    slow_kinds: Collection[str] | bool = False

    def is_slow(self, model: Model) -> bool:
        if isinstance(self.slow_kinds, bool):
            return self.slow_kinds
        return model.kind in self.slow_kinds


def _build_kind_predicate(kinds: Collection[str]) -> ModelPredicate:
    return lambda fit, model: model.kind in kinds


def _is_classifier(fit: Fit, model: Model) -> bool:
    return model.classes is not None


def _has_class_models(fit: Fit, model: Model) -> bool:
    return find_simca_model(model) is not None


def _has_wavelength_selector(fit: Fit, model: Model) -> bool:
    return get_selector(fit, model) is not None


DIAGNOSTICS = {
    diagnostic.name: diagnostic
    for diagnostic in (
        Diagnostic(
            "confusion", "Confusion", classification.report_confusion_matrix, _is_classifier
        ),
        Diagnostic("roc", "ROC", classification.report_roc_curves, _is_classifier),
        Diagnostic("acceptance", "Acceptance", acceptance.report_acceptance, _has_class_models),
        Diagnostic(
            "factors",
            "Factors",
            factors.report_factor_curve,
            _build_kind_predicate(LATENT_KINDS),
            SLOW_VALIDATION_KINDS,
        ),
        Diagnostic("outliers", "Outliers", samples.report_outliers, lambda fit, model: True),
        Diagnostic(
            "residuals", "Residuals", samples.report_residuals, lambda _, model: not model.classes
        ),
        Diagnostic("scores", "Scores", samples.report_scores, _build_kind_predicate(FACTOR_KINDS)),
        Diagnostic(
            "loadings", "Loadings", wavelengths.report_loadings, _build_kind_predicate(FACTOR_KINDS)
        ),
        Diagnostic(
            "coefficients",
            "Coefficients",
            wavelengths.report_coefficients,
            _build_kind_predicate(FACTOR_KINDS),
        ),
        Diagnostic("vip", "VIP", wavelengths.report_vip, _build_kind_predicate(FACTOR_KINDS)),
        Diagnostic(
            "selectivity",
            "Selectivity",
            wavelengths.report_selectivity_ratio,
            _build_kind_predicate(FACTOR_KINDS),
        ),
        Diagnostic("polish", "PoLiSh", factors.report_polish, _build_kind_predicate(PLS_KINDS)),
        Diagnostic(
            "kept",
            "Kept",
            wavelengths.report_selected_wavelengths,
            _has_wavelength_selector,
            slow_kinds=True,
        ),
        Diagnostic(
            "jackknife",
            "Jackknife",
            wavelengths.report_jackknife,
            _build_kind_predicate(FACTOR_KINDS),
            slow_kinds=True,
        ),
        Diagnostic(
            "cvd-sd",
            "cvd-sd",
            factors.report_cvd_sd,
            _build_kind_predicate(PLS_KINDS),
            slow_kinds=True,
        ),
        Diagnostic(
            "chance",
            "Chance",
            factors.report_permutation_test,
            _build_kind_predicate(LATENT_KINDS),
            slow_kinds=True,
        ),
        Diagnostic(
            "wavelets",
            "Wavelets",
            factors.report_wavelet_surface,
            _build_kind_predicate(PLS_KINDS),
            slow_kinds=True,
        ),
    )
}


def get_applicable_diagnostics(fit: Fit, rank: int) -> list[Diagnostic]:
    return [
        diagnostic
        for diagnostic in DIAGNOSTICS.values()
        if diagnostic.is_applicable(fit, fit.model(rank))
    ]


def find_first_applicable_rank(fit: Fit, diagnostic: Diagnostic) -> int | None:
    return next(
        (rank for rank, model in enumerate(fit.models, 1) if diagnostic.is_applicable(fit, model)),
        None,
    )


def format_diagnostics_hint(fit: Fit, rank: int) -> str:
    """Return a pointer to a latent model of `fit` if model `rank` is not one, else ""."""
    other_rank = find_first_applicable_rank(fit, DIAGNOSTICS["scores"])
    if other_rank is None or fit.model(rank).kind in LATENT_KINDS:
        return ""
    name = fit.model(other_rank).name
    return f"Latent models have more diagnostics, such as rank {other_rank}, {name}."


def resolve_diagnostics(fit: Fit, rank: int, names: Sequence[str]) -> list[Diagnostic]:
    """Return the diagnostics in `names`: every applicable one for "all", the fast ones if empty."""
    applicable = get_applicable_diagnostics(fit, rank)
    model = fit.model(rank)
    if not names:
        return [diagnostic for diagnostic in applicable if not diagnostic.is_slow(model)]
    diagnostics_by_name = {
        name.replace("-", "_"): [diagnostic] for name, diagnostic in DIAGNOSTICS.items()
    } | {"all": applicable}
    selected = [
        diagnostic
        for name in names
        for diagnostic in diagnostics_by_name[
            resolve_column_name(name, list(diagnostics_by_name), "show")
        ]
    ]
    for diagnostic in selected:
        if diagnostic not in applicable:
            other_rank = find_first_applicable_rank(fit, diagnostic)
            hint = (
                t"Try {Parameter('rank', other_rank)}"
                if other_rank
                else t"No model of this fit has it"
            )
            applicable_names = ", ".join(entry.name for entry in applicable)
            raise SettingsError(
                f"The diagnostic {diagnostic.name!r} does not apply to model {rank}, "
                f"which is {model.kind}.",
                "names",
                hint=t"{hint}; model {rank} has {applicable_names}.",
            )
    return list({diagnostic.name: diagnostic for diagnostic in selected}.values())


def diagnose(
    fit: Fit,
    rank: int | None = None,
    names: Sequence[str] = (),
    options: DiagnosticOptions | None = None,
    listener: ProgressListener | None = None,
    stop: Event | None = None,
) -> dict[str, DiagnosticResult]:
    """Compute diagnostics of a model and return the results by name.

    A diagnostic that the data do not support is omitted, unless it was requested by name.

    fit: the fit that holds the model.
    rank: the rank of the model, from 1; by default, the chosen or recommended model.
    names: keys of DIAGNOSTICS, or "all"; by default, the applicable fast diagnostics.
    options: the validation scheme and the permutation count.
    listener: receives Progress events.
    stop: once set, the function raises Stopped.
    """
    rank = fit.resolve_rank(rank)
    selected = resolve_diagnostics(fit, rank, names)
    results = dict[str, DiagnosticResult]()
    completed_count = 0

    def report_progress(fraction: float) -> None:
        if listener:
            listener(
                Progress(
                    selected[completed_count].title,
                    (completed_count + fraction) / len(selected),
                    None,
                )
            )

    inputs = DiagnosticInputs(fit, rank, options or DiagnosticOptions(), stop, report_progress)
    for diagnostic in selected:
        report_progress(0.0)
        try:
            results[diagnostic.name] = diagnostic.compute_result(inputs)
        except SettingsError as error:
            if error.parameter or len(selected) <= len(names):
                raise
            _LOGGER.info("The diagnostic %s is omitted: %s", diagnostic.name, error)
        completed_count += 1
    return results


def build_diagnostics_report(
    fit: Fit, rank: int, results: dict[str, DiagnosticResult], *, full_tables: bool = True
) -> Report:
    """Return `results` as a report. Unless `full_tables`, excerpts replace long tables."""
    model = fit.model(rank)
    target_names = ", ".join(fit.settings.y if model.classes else model.targets)
    return Report(
        title=format_model_title(fit, rank),
        subtitle=f"Diagnostics for {target_names} in {fit.data.name}. "
        f"Model {model.compute_short_hash()}.",
        metadata={
            "rank": rank,
            "name": model.name,
            "y": target_names,
            "model": model.compute_short_hash(),
        },
        sections=[
            Section(
                name,
                DIAGNOSTICS[name].title,
                result.build_blocks(full_tables),
                result.build_figures(fit.exclusions),
            )
            for name, result in results.items()
        ],
    )

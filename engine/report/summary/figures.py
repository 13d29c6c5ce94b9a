"""The figures of the calibration report."""

from collections.abc import Iterator
from functools import partial

from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.kinds import SUBSET_KINDS
from wavepick.engine.models.predictors import LinearPredictor
from wavepick.engine.report.charts.comparison import build_comparison_chart
from wavepick.engine.report.charts.models import KINDS_WITHOUT_SIZES, FitCharts
from wavepick.engine.report.charts.relevance import find_relevance_models
from wavepick.engine.report.charts.spectra import SpectraPreview
from wavepick.engine.report.document import Figure
lazy from wavepick.engine.latent.diagnostics.acceptance import find_simca_model
lazy from wavepick.engine.report.diagnostics.catalogue import diagnose

_CONFIDENCE_LEVEL = 0.95


def iter_section_figures(fit: Fit, rank: int, key: str, target: str) -> Iterator[Figure]:
    """Yield the figures of section `key`. Each chart is built only when it is rendered."""
    model = fit.model(rank)
    primary_fit = fit.source or fit
    match key:
        case "comparison":
            for y in fit.settings.y:
                caption = f"The best expected error for {y} of each kind, by preprocessing."
                yield Figure(caption, partial(build_comparison_chart, primary_fit, y))
        case "prediction_statistics" if model.kind not in KINDS_WITHOUT_SIZES:
            caption = "Models of this kind and preprocessing, by size."
            yield Figure(caption, lambda: FitCharts(primary_fit, target).build_size_chart(rank))
        case "merit":
            fitted_set = (
                "the second instrument's standards" if fit.source else "the calibration rows"
            )
            yield Figure(
                f"Predicted against reference. The fitted points are {fitted_set}; "
                "Q1 to Q5 are their quintiles.",
                lambda: FitCharts(fit, target).build_predicted_chart(
                    rank, _CONFIDENCE_LEVEL, fit.exclusions
                ),
            )
            yield Figure(
                "Residuals, reference minus predicted, against reference.",
                lambda: FitCharts(fit, target).build_residual_chart(
                    rank, _CONFIDENCE_LEVEL, fit.exclusions
                ),
            )
        case "classes":
            yield Figure(
                "Each spectrum's score for its own class. Dashed lines are limits on the score.",
                lambda: FitCharts(fit).build_predicted_chart(
                    rank, _CONFIDENCE_LEVEL, fit.exclusions
                ),
            )
            if find_simca_model(model):
                acceptance = diagnose(primary_fit, rank, ["acceptance"])["acceptance"]
                yield from acceptance.build_figures(primary_fit.exclusions)
        case "parameters":
            yield from _iter_parameter_figures(fit, rank, target)
        case "details":
            yield Figure(
                "Spectra of the calibration rows, from the lowest to the highest.",
                lambda: SpectraPreview.from_spectra(
                    primary_fit.data.take(primary_fit.get_rows(RowRole.CALIBRATION))
                ).build_chart(),
            )


def _iter_parameter_figures(fit: Fit, rank: int, target: str) -> Iterator[Figure]:
    model = fit.model(rank)
    if find_relevance_models(fit, rank):
        yield Figure(
            "The bands that the Gaussian process uses. The bars under the mean spectrum show each "
            "wavelength's relevance: its share of the process's prior variance.",
            lambda: FitCharts(fit).build_selection_chart(rank),
        )
    elif model.kind in SUBSET_KINDS or len(model.inputs) <= len(model.chain.output_axis) // 2:
        caption = "The model's wavelengths on the mean spectrum."
        if fit.coverage:
            caption += (
                " The bars show how often the listed GLM and Step models use each wavelength."
            )
        yield Figure(caption, lambda: FitCharts(fit).build_selection_chart(rank))
        return
    if isinstance(model.predictor, LinearPredictor):
        yield Figure(
            "The coefficients.", lambda: FitCharts(fit, target).build_coefficient_chart(rank)
        )

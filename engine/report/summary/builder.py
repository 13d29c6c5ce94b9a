"""Assembly of a model's summary from its sections."""

from collections.abc import Iterable, Iterator

from wavepick.engine.errors import Parameter, WavepickError, format_message
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.kinds import SIMCA_KIND, STACK_KIND
from wavepick.engine.prediction import Predictions, predict
from wavepick.engine.report.comparison import iter_comparison_blocks, iter_stack_member_blocks
from wavepick.engine.report.document import Block, CodeBlock, Paragraph, Report, Section
from wavepick.engine.report.history import iter_transfer_blocks, iter_update_blocks
from wavepick.engine.report.identity import iter_identity_blocks
from wavepick.engine.report.model_table import format_model_title
from wavepick.engine.report.summary import accuracy, classification, details, regression
from wavepick.engine.report.summary.abstract import build_abstract
from wavepick.engine.report.summary.context import TargetContext
from wavepick.engine.report.summary.figures import iter_section_figures
from wavepick.engine.report.summary.limits import iter_limits_blocks
from wavepick.engine.report.summary.options import SummaryOptions
lazy from wavepick.engine.codegen import EXPORT_FORMATS, export

# Each section's key is also its switch in SummaryOptions.
_PER_TARGET_SECTIONS = {
    "fit_statistics": ("Fit Statistics", regression.iter_fit_statistics_blocks),
    "prediction_statistics": ("Prediction Statistics", accuracy.iter_prediction_statistics_blocks),
    "merit": ("Figures of Merit", accuracy.iter_metrics_blocks),
    "repeatability": ("Repeatability", accuracy.iter_repeatability_blocks),
    "parameters": ("Parameter Statistics", regression.iter_parameter_blocks),
    "anova": ("Analysis of Variance", regression.iter_anova_blocks),
}
_MAX_CODE_LINE_COUNT = 2000
_SECONDARY_INSTRUMENT_SECTIONS = ("transfer", "classes", "merit", "parameters", "limits", "code")


def summarise(fit: Fit, rank: int | None = None, options: SummaryOptions | None = None) -> Report:
    """Return the summary of one model, with the sections that are enabled and apply to it.

    Args:
        fit: The fit that holds the model.
        rank: The model's rank, from 1. The default is the chosen or recommended model.
        options: The sections and their content. The default is `SummaryOptions()`.
    """
    rank = fit.resolve_rank(rank)
    options = options or SummaryOptions()
    model = fit.model(rank)
    primary_fit = fit.source or fit
    results = predict(fit, fit.data, rank)
    row_count = len(primary_fit.get_rows(RowRole.CALIBRATION))
    transfer_note = f"Transferred to {fit.data.name}. " if fit.source else ""
    names = ", ".join(fit.settings.y if model.classes else model.targets)
    pipeline = primary_fit.model(rank).preprocess
    steps = {"none": "", "mixed": ", after several chains"}.get(pipeline, f", after {pipeline}")
    return Report(
        title=format_model_title(fit, rank),
        subtitle=f"{names} in {primary_fit.data.name}{steps}: {row_count:,} observations. "
        f"{transfer_note}Model {model.compute_short_hash()}.",
        metadata={
            "rank": rank,
            "name": model.name,
            "kind": model.kind,
            "y": names,
            "predictors": " ".join(model.labels),
            "preprocess": model.preprocess,
            "model": model.compute_short_hash(),
            "observations": row_count,
            "headline_rmse": _get_headline_rmse(fit),
        },
        sections=[section for section in _iter_sections(fit, results, options) if section.blocks],
        abstract=build_abstract(fit, results) if options.recommendation else (),
    )


def _get_headline_rmse(fit: Fit) -> float | None:
    if fit.transfer is None:
        return fit.recommendation.headline_rmse
    errors = fit.transfer.errors[0]
    return None if errors.primary_rmse is None else errors.after


def _iter_sections(fit: Fit, results: Predictions, options: SummaryOptions) -> Iterator[Section]:
    rank = results.rank
    model = fit.model(rank)
    primary_fit = fit.source or fit
    primary_results = predict(primary_fit, primary_fit.data, rank) if fit.source else results

    def build_section(key: str, title: str, blocks: Iterable[Block], target: str = "") -> Section:
        if target:
            title += f": {target}"
        if fit.source and key not in _SECONDARY_INSTRUMENT_SECTIONS:
            title += " (first instrument)"
        figures = list(iter_section_figures(fit, rank, key, target)) if options.figures else []
        return Section(f"{key}:{target}" if target else key, title, list(blocks), figures)

    yield Section("identity", "Method", list(iter_identity_blocks(fit.identity, fit.settings.y)))
    yield build_section(
        "transfer", "Transfer", [*iter_transfer_blocks(fit), *details.iter_standards_blocks(fit)]
    )
    if options.recommendation:
        yield build_section(
            "recommendation",
            "Recommendation",
            accuracy.iter_recommendation_blocks(primary_fit, rank),
        )
        yield build_section("update", "Update", iter_update_blocks(primary_fit))
    if options.comparison:
        yield build_section("comparison", "Comparison", iter_comparison_blocks(primary_fit))
    if options.merit and model.classes:
        yield build_section(
            "classes", "Classification", classification.iter_classification_blocks(fit, results)
        )
        yield build_section(
            "confusion",
            "Confusion Matrix",
            classification.build_confusion_blocks(primary_fit, rank),
        )

    def build_target_blocks(key: str, target_index: int) -> Iterable[Block]:
        is_secondary = key in _SECONDARY_INSTRUMENT_SECTIONS
        section_fit = fit if is_secondary else primary_fit
        predicted = (results if is_secondary else primary_results).predicted[:, target_index]
        target = TargetContext(
            section_fit, section_fit.model(rank), target_index, predicted, options
        )
        return _PER_TARGET_SECTIONS[key][1](target)

    titles = {
        key: title for key, (title, _) in _PER_TARGET_SECTIONS.items() if getattr(options, key)
    }
    if model.kind == SIMCA_KIND:  # it is no regression on the 0/1 columns
        titles = {}
    for key in [key for key in titles if model.classes and key != "parameters"]:
        blocks_by_class = {
            name: build_target_blocks(key, target_index)
            for target_index, name in enumerate(model.targets)
        }
        yield build_section(
            key, titles.pop(key), classification.merge_class_blocks(blocks_by_class)
        )
    for target_index, name in enumerate(model.targets):
        for key, title in titles.items():
            yield build_section(
                key,
                title,
                build_target_blocks(key, target_index),
                name if len(model.targets) > 1 else "",
            )
    if options.parameters and model.kind == STACK_KIND:
        yield build_section(
            "parameters", "Members of the Stack", iter_stack_member_blocks(fit, model)
        )
    if options.limits:
        yield build_section("limits", "Limits and Flags", iter_limits_blocks(fit, results))
    if options.details:
        yield build_section(
            "details",
            "Fit Details",
            details.iter_details_blocks(primary_fit, primary_fit.model(rank)),
        )
        yield build_section("settings", "Settings", [details.build_settings_block(primary_fit)])
    if options.code:
        yield build_section("code", "Code", _iter_code_blocks(fit, rank, options))


def _format_neutral_parameter(parameter: Parameter) -> str:
    """Return `parameter` in wording that suits a saved report from any front end."""
    name = parameter.name.replace("_", " ")
    return name if parameter.value is None else f'{name} "{parameter.value}"'


def _iter_code_blocks(fit: Fit, rank: int, options: SummaryOptions) -> Iterator[Block]:
    for language in ("cpp", "vba") if options.code_language == "both" else (options.code_language,):
        try:
            text = export(fit, rank, language, options.code_input).decode()
        except WavepickError as error:
            yield Paragraph(format_message(error.message, _format_neutral_parameter))
            continue
        label = EXPORT_FORMATS[language].label
        if (line_count := len(text.splitlines())) > _MAX_CODE_LINE_COUNT:
            yield Paragraph(
                f"The {label} code is too long to list ({line_count:,} lines). "
                "Export the model to get it."
            )
        else:
            yield CodeBlock(language, label, text)

"""The options of the numeric summary, which also define its flags and the app's switches."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from wavepick.engine.settings import Options, define_setting

SECTIONS_GROUP = "Sections"
CONTENT_GROUP = "Content"


def _normalize_percentage(value: Any) -> Any:
    with suppress(ValueError):
        return f"{100 * parse_level(str(value)):.10g}"
    return value


def parse_level(text: str) -> float:
    """Return the fraction that `text` gives as `95`, `95%` or `0.95`."""
    number = float(text.strip().removesuffix("%").replace(",", "."))
    return number / 100 if number > 1 or "%" in text else number


ConfidenceLevel = Annotated[
    Literal["90", "95", "99", "99.9", "99.99"], BeforeValidator(_normalize_percentage)
]


class SummaryOptions(Options):
    """The sections of a summary and their content. Each field holds its own description."""

    recommendation: bool = define_setting(
        True, SECTIONS_GROUP, "The recommended model, and the expected and test errors."
    )
    comparison: bool = define_setting(
        True, SECTIONS_GROUP, "The best model of each method and chain."
    )
    fit_statistics: bool = define_setting(
        True, SECTIONS_GROUP, "r2, SE, F, AICc, BIC, MDL and DOF."
    )
    prediction_statistics: bool = define_setting(
        True, SECTIONS_GROUP, "The same on held-out rows, with errors by quintile."
    )
    merit: bool = define_setting(True, SECTIONS_GROUP, "Bias, SEP, slope, RPD, MAE and MAPE.")
    repeatability: bool = define_setting(True, SECTIONS_GROUP, "The agreement of repeat scans.")
    parameters: bool = define_setting(
        True, SECTIONS_GROUP, "Coefficients with their standard errors."
    )
    anova: bool = define_setting(True, SECTIONS_GROUP, "The analysis of variance.")
    limits: bool = define_setting(
        True, SECTIONS_GROUP, "The limits beyond which a result is flagged."
    )
    details: bool = define_setting(
        True, SECTIONS_GROUP, "The data, what was left out, and every setting."
    )
    code: bool = define_setting(False, SECTIONS_GROUP, "The model as C++ and VBA.")

    figures: bool = define_setting(True, CONTENT_GROUP, "Draw the charts, in HTML.")
    confidence: ConfidenceLevel = define_setting(
        "95", CONTENT_GROUP, "Level of the coefficients' intervals, in percent."
    )
    reproducibility: str | None = define_setting(
        None,
        CONTENT_GROUP,
        "The column, such as day or instrument, to give reproducibility over.",
        unset_text="none",
    )
    code_language: Literal["both", "cpp", "vba"] = define_setting(
        "both", CONTENT_GROUP, "The code to show."
    )
    code_input: Literal["model", "spectrum"] = define_setting(
        "model",
        CONTENT_GROUP,
        "Whether the code takes the model's own values or the whole spectrum.",
    )

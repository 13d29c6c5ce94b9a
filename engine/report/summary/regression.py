"""The sections on the fit itself: statistics, coefficients and the analysis of variance."""

from collections.abc import Iterator

import numpy as np

from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.models.kinds import STACK_KIND
from wavepick.engine.models.model import StackingPredictor
from wavepick.engine.models.predictors import LinearPredictor
from wavepick.engine.prediction.predicting import compute_t_critical
from wavepick.engine.report.document import (
    Block,
    ColumnHeader,
    KeyValueBlock,
    Paragraph,
    TableBlock,
)
from wavepick.engine.report.summary.context import TargetContext
from wavepick.engine.report.summary.options import parse_level
from wavepick.engine.utils.formatting import format_list
from wavepick.engine.validation.least_squares_inference import (
    compute_anova,
    compute_coefficient_statistics,
)

FIT_STATISTIC_KEYS = ("r2", "se", "f", "aicc", "bic", "mdl", "dof")

_TERM_HEADERS = (ColumnHeader("term", "Term"), ColumnHeader("value", "Value"))
_P_VALUE_HEADER = ColumnHeader("p", "P", 4)


def iter_fit_statistics_blocks(target: TargetContext) -> Iterator[Block]:
    yield KeyValueBlock(target.build_entries(FIT_STATISTIC_KEYS))
    if power := target.model.weighting.power:
        yield Paragraph(f"Rows are weighted by 1/y^{power:g}, scaled to a mean of 1.")


def iter_parameter_blocks(target: TargetContext) -> Iterator[Block]:
    model = target.model
    predictor = model.predictor
    if model.kind == STACK_KIND:  # its members have a section of their own
        return
    if isinstance(predictor, StackingPredictor):
        pipelines = list(predictor.get_member_pipelines())
        yield Paragraph(
            "This model is a weighted mean of Gaussian processes, so it has no coefficients. "
            f"Their preprocessing: {format_list(pipelines, len(pipelines))}."
        )
        return
    if not isinstance(predictor, LinearPredictor):
        yield Paragraph("This model is not linear in its wavelengths, so it has no coefficients.")
        return
    terms = ["Constant", *model.labels]
    coefficients = np.append(
        predictor.intercept[target.target_index], predictor.coefficients[:, target.target_index]
    )
    if not model.is_least_squares:
        yield TableBlock(
            "terms", _TERM_HEADERS, list(zip(terms, coefficients.tolist(), strict=True))
        )
        yield Paragraph("This is no plain least-squares fit, so it has no t, P or ANOVA.")
        return
    percent = target.options.confidence
    t_critical = compute_t_critical(target.statistics["dof"], parse_level(percent))
    statistics = compute_coefficient_statistics(
        model, target.target_index, coefficients, t_critical
    )
    columns = np.array([coefficients, *statistics]).tolist()
    headers = (
        *_TERM_HEADERS,
        ColumnHeader("se", "Std error"),
        ColumnHeader("t", "t", 4),
        ColumnHeader("lower", f"{percent}% low"),
        ColumnHeader("upper", f"{percent}% high"),
        _P_VALUE_HEADER,
    )
    yield TableBlock("terms", headers, list(zip(terms, *columns, strict=True)))
    yield Paragraph(
        "t, P and the intervals take no account of the search that chose these wavelengths, "
        "so they overstate the evidence for them."
    )


def iter_anova_blocks(target: TargetContext) -> Iterator[Block]:
    if not target.model.is_least_squares:
        return
    y = target.get_reference_values(RowRole.CALIBRATION)
    regression, error, total = compute_anova(target.model, target.target_index, y)
    headers = (
        ColumnHeader("source", "Source"),
        ColumnHeader("sum_of_squares", "Sum of squares"),
        ColumnHeader("df", "DF"),
        ColumnHeader("mean_square", "Mean square"),
        ColumnHeader("f", "F"),
        _P_VALUE_HEADER,
    )
    rows = [("Regression", *regression), ("Error", *error), ("Total", *total)]
    yield TableBlock("sources", headers, rows)

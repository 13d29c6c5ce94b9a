"""The answer of a fit that compared models: its finalists, and cautions on the recommended one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wavepick.engine.models.descriptions import describe_model
from wavepick.engine.models.fit_result import FinalistRole, Fit, RowRole
from wavepick.engine.models.kinds import SUBSET_KINDS
from wavepick.engine.prediction import predict
from wavepick.engine.report.comparison import contenders
from wavepick.engine.report.document import ColumnHeader, TableBlock
from wavepick.engine.report.tables import Cell, Table
from wavepick.engine.validation.adequacy import compute_expected_rpd, has_different_rmse
from wavepick.engine.validation.metrics import MIN_ACCEPTABLE_RPD
from wavepick.engine.validation.nested_cv import compute_rms

_ROLE_LABELS: dict[str, str] = {
    FinalistRole.MOST_ACCURATE: "Most accurate",
    FinalistRole.FEW_WAVELENGTHS: "Few wavelengths",
    FinalistRole.PLS: "PLS",
}


class FinalistRow(NamedTuple):
    """One line of the answer. The field names are keys of JSON output."""

    role: str
    rank: int
    rmse: float
    description: str
    recommended: bool


def list_finalists(fit: Fit) -> list[FinalistRow]:
    """Return a row for each finalist. A model that has two roles has one RMSE in both."""
    recommendation = fit.recommendation
    rmse_by_rank = {}
    if recommendation.rank and recommendation.headline_rmse is not None:
        rmse_by_rank[recommendation.rank] = recommendation.headline_rmse
    return [
        FinalistRow(
            role,
            rank,
            rmse_by_rank.setdefault(rank, rmse),
            describe_model(fit.model(rank)),
            rank == recommendation.rank,
        )
        for role, rank, rmse in recommendation.finalists
    ]


def has_answer(fit: Fit) -> bool:
    """Return whether `fit` has finalists from a comparison of methods or pipelines.

    A transferred fit has none, as their errors are those of the primary instrument.
    """
    return bool(fit.recommendation.finalists and not fit.transfer and contenders(fit))


def format_answer_title(fit: Fit) -> str:
    subject = " (0/1 class scores)" if fit.model(fit.recommendation.rank).classes else ""
    return f"The best models for {fit.settings.y[0]}{subject}, and the RMSE to expect of each:"


def build_answer_table(fit: Fit) -> Table:
    """Return the finalists for a terminal, with `*` on the recommended one."""
    rows: list[list[Cell]] = []
    for row in list_finalists(fit):
        model = fit.model(row.rank)
        labels = f": {' '.join(model.labels)}" if model.kind in SUBSET_KINDS else ""
        rows.append([_format_role(row), row.rmse, row.rank, row.description + labels])
    return Table(["", "RMSE", "Rank", "Model"], rows)


def build_answer_block(fit: Fit) -> TableBlock:
    headers = [
        ColumnHeader("choice", "Choice"),
        ColumnHeader("rmse", "RMSE", 4),
        ColumnHeader("rank", "Rank"),
        ColumnHeader("description", "Model"),
    ]
    rows = [(_format_role(row), row.rmse, row.rank, row.description) for row in list_finalists(fit)]
    return TableBlock("finalists", headers, rows)


def _format_role(row: FinalistRow) -> str:
    return f"{'*' if row.recommended else ' '} {_ROLE_LABELS[row.role]}"


def iter_cautions(fit: Fit) -> Iterator[str]:
    """Yield sentences if the recommended model only suits screening, or fails its test set."""
    recommendation = fit.recommendation
    if not recommendation.rank or fit.transfer or fit.model(recommendation.rank).classes:
        return
    rpd = compute_expected_rpd(recommendation)
    if rpd is not None and rpd < MIN_ACCEPTABLE_RPD:
        # Truncated, so that 2.96 does not read as "3.0, under 3".
        yield (
            f"This calibration is only fit for screening: its expected error is {1 / rpd:.0%} of "
            f"the spread of {fit.settings.y[0]} (RPD {int(rpd * 10) / 10}; quantitative work "
            f"needs {MIN_ACCEPTABLE_RPD:g})."
        )
    if RowRole.TEST in fit.roles and fit.headline_errors:
        yield from _describe_test_disagreement(fit, recommendation.rank)


def _describe_test_disagreement(fit: Fit, rank: int) -> Iterator[str]:
    target, nested_errors = next(iter(fit.headline_errors.items()))
    test_rows = fit.get_rows(RowRole.TEST)
    results = predict(fit, fit.data.take(test_rows), rank)
    errors = (results.reference - results.predicted)[:, results.targets.index(target)]
    finite_mask = np.isfinite(errors)
    groups = np.arange(len(fit.data)) if fit.groups is None else fit.groups
    nested_groups = groups[fit.get_rows(RowRole.CALIBRATION)]
    if not finite_mask.any() or not has_different_rmse(
        nested_errors, nested_groups, errors[finite_mask], groups[test_rows][finite_mask]
    ):
        return
    test_rmse = compute_rms(errors[finite_mask])
    expected_rmse = compute_rms(nested_errors)
    if test_rmse > expected_rmse:
        direction = "higher"
        advice = "If new samples are like the test set, quote its error and calibrate on some."
    else:
        direction = "lower"
        advice = "The test set may be easier than new samples, so quote the expected error."
    yield (
        f"The test RMSE, {test_rmse:.4g}, is significantly {direction} than the expected "
        f"{expected_rmse:.4g}. {advice}"
    )

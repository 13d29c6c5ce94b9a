"""Recommending one of the finalists, with the reason in words."""

from collections.abc import Mapping, Sequence

import numpy as np

from wavepick.engine.models.descriptions import describe_model
from wavepick.engine.models.fit_result import Finalist, FinalistRole, Recommendation
from wavepick.engine.models.kinds import GP_KIND, PLS_KIND, STACK_KIND, SUBSET_KINDS
from wavepick.engine.models.model import Model, ModelFamily
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.utils.formatting import format_count
from wavepick.engine.validation.family_selection import (
    RMSE_TOLERANCE,
    FamilySelector,
    Selection,
    is_as_accurate,
    is_better_than_baseline,
    is_non_inferior,
)
from wavepick.engine.validation.nested_cv import compute_rms

_KINDS_BY_ROLE = {FinalistRole.FEW_WAVELENGTHS: SUBSET_KINDS, FinalistRole.PLS: (PLS_KIND,)}
_MIN_GROUPS_FOR_OUTLIER_NOTE = 15


def select_finalists(
    selector: FamilySelector, families: Sequence[ModelFamily], stack: Selection | None
) -> dict[FinalistRole, Selection]:
    """Return the most accurate selection, and the best of each simple kind among `families`."""
    simple = {}
    for role, kinds in _KINDS_BY_ROLE.items():
        if pool := [family for family in families if family.kind in kinds]:
            simple[role] = selector.select_family(pool)
    most_accurate = selector.select_family(families)
    if stack:
        single_sse = selector.compute_group_sse(most_accurate.errors)
        stack_sse = selector.compute_group_sse(stack.errors)
        if not is_non_inferior(single_sse, stack_sse, margin=-RMSE_TOLERANCE):
            most_accurate = stack
    finalists = {FinalistRole.MOST_ACCURATE: most_accurate, **simple}
    if stack:
        # A simple model that is recommended, and has the lower error, takes both roles.
        finalists[FinalistRole.MOST_ACCURATE] = min(
            most_accurate,
            finalists[choose_role(selector, finalists)],
            key=lambda selection: selector.compute_group_sse(selection.errors).sum(),
        )
    return finalists


def choose_role(
    selector: FamilySelector, finalists: Mapping[FinalistRole, Selection]
) -> FinalistRole:
    """Return the simplest finalist that is as good as the most accurate one.

    A few wavelengths are much simpler, so they only have to be close. PLS needs evidence.
    """
    group_sse = {role: selector.compute_group_sse(finalists[role].errors) for role in finalists}
    best_sse = group_sse[FinalistRole.MOST_ACCURATE]
    few_sse = group_sse.get(FinalistRole.FEW_WAVELENGTHS)
    if few_sse is not None and is_as_accurate(few_sse, best_sse):
        return FinalistRole.FEW_WAVELENGTHS
    if FinalistRole.PLS in group_sse and is_non_inferior(group_sse[FinalistRole.PLS], best_sse):
        return FinalistRole.PLS
    return FinalistRole.MOST_ACCURATE


def recommend_model(
    models: list[Model],
    selector: FamilySelector,
    finalists: Mapping[FinalistRole, Selection],
    role: FinalistRole,
    reference_name: str,
    ids: Sequence[str],
) -> Recommendation:
    """Recommend the finalist `role`, unless it is no better than predicting the mean.

    `models` are in rank order. `ids` are those of the calibration rows.
    """
    groups = selector.nested.groups
    selection = finalists[role]
    baseline_errors = selector.nested.baseline_errors[:, : len(selector.targets)]
    baseline_rmse = compute_rms(baseline_errors)
    group_sse, baseline_sse = (
        np.bincount(groups, (errors**2).sum(axis=1)).astype(np.float64)
        for errors in (selection.errors, baseline_errors)
    )
    outlier_note = _describe_dominant_error(
        selector.compute_group_sse(selection.errors), groups, ids
    )
    if not is_better_than_baseline(group_sse, baseline_sse, np.bincount(groups)):
        reason = (
            f"No model is recommended: the expected error for {reference_name}, "
            f"{selection.rmse:.4g}, is not clearly below the {baseline_rmse:.4g} of predicting "
            "the mean."
        )
        return Recommendation(None, reason + outlier_note, None, selection.rmse, baseline_rmse)
    ranks: dict[ModelFamily, int] = {}
    for rank, model in enumerate(models, 1):
        if selector.targets[0] in model.targets:
            ranks.setdefault(model.family, rank)
    rank = ranks[selection.family]
    subset_selection = finalists.get(FinalistRole.FEW_WAVELENGTHS)
    return Recommendation(
        rank=rank,
        reason=_explain_choice(models[rank - 1], finalists, role) + outlier_note,
        subset_model_rank=ranks[subset_selection.family] if subset_selection else None,
        headline_rmse=selection.rmse,
        baseline_rmse=baseline_rmse,
        finalists=tuple(
            Finalist(finalist_role.value, ranks[finalist.family], finalist.rmse)
            for finalist_role, finalist in finalists.items()
        ),
    )


def _explain_choice(
    model: Model, finalists: Mapping[FinalistRole, Selection], role: FinalistRole
) -> str:
    name = f"{model.name} ({describe_model(model)})"
    selection = finalists[role]
    if selection.family != finalists[FinalistRole.MOST_ACCURATE].family:
        return f"{name} is as accurate as the other models, and simpler."
    if model.kind not in (STACK_KIND, GP_KIND):
        return f"{name} is the smallest model of its kind that is as accurate as the best."
    if selection.rmse > min(finalist.rmse for finalist in finalists.values()):
        return f"{name} is an average, so it is safer than a model that could be lower by chance."
    return f"{name} has the lowest expected error."


def _describe_dominant_error(group_sse: FloatArray, groups: IntArray, ids: Sequence[str]) -> str:
    """Return a sentence to append if one sample gives most of the squared error, or else ``."""
    worst_group = int(group_sse.argmax())
    worst_sse = group_sse[worst_group]
    if len(group_sse) < _MIN_GROUPS_FOR_OUTLIER_NOTE or worst_sse <= group_sse.sum() / 2:
        return ""
    rows = np.flatnonzero(groups == worst_group)
    others = f", with {format_count(len(rows) - 1, 'more row')}," if len(rows) > 1 else " alone"
    return (
        f" Sample {ids[rows[0]]!r}{others} gives {worst_sse / group_sse.sum():.0%} of the "
        "squared error: check its spectrum and reference."
    )


def recommend_unvalidated_model(
    models: list[Model], target: str, sort_key: str, cause: str
) -> Recommendation:
    """Recommend the first of `models` for `target`. `cause` says why there is no nested error."""
    ranks = [rank for rank, model in enumerate(models, 1) if target in model.targets]
    if not ranks:
        return Recommendation(None, f"No model is recommended: none is left for {target}.")
    subset_rank = next((rank for rank in ranks if models[rank - 1].kind in SUBSET_KINDS), None)
    name = models[ranks[0] - 1].name
    reason = f"{name} is the best by {sort_key}. Its error is optimistic, as {cause}."
    return Recommendation(ranks[0], reason, subset_rank)

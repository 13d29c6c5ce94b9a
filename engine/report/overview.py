"""A brief overview of a finished fit: best models, search coverage and recommendation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from wavepick.engine.errors import Message, Parameter
from wavepick.engine.models.fit_result import Fit, RowRole, SearchCoverage
from wavepick.engine.models.kinds import (
    GP_KIND,
    LINEAR_GP_KIND,
    STACK_KIND,
    SUBSET_KINDS,
    WAVELENGTH_KINDS,
)
from wavepick.engine.prediction import predict
from wavepick.engine.report.answer import (
    build_answer_table,
    format_answer_title,
    has_answer,
    iter_cautions,
    list_finalists,
)
from wavepick.engine.report.comparison import contenders
from wavepick.engine.report.formats.json import serialize_blocks
from wavepick.engine.report.history import iter_update_blocks
from wavepick.engine.report.identity import serialize_identity
from wavepick.engine.report.model_table import (
    build_model_table,
    format_coverage,
    format_model_title,
)
from wavepick.engine.store.schema import get_stored_values
from wavepick.engine.validation.derived_metrics import compute_nested_accuracy


def select_best_ranks(fit: Fit) -> list[int]:
    """Return the ranks of the recommended models and the best model of each kind.

    Subset models, and a kind that is the only one in `fit`, get one rank for each size.
    """
    has_single_kind = len({model.kind for model in fit.models}) == 1
    candidates = defaultdict(list)
    for rank, model in enumerate(fit.models, 1):
        is_grouped_by_size = model.kind in SUBSET_KINDS or has_single_kind
        candidates[model.targets, model.size if is_grouped_by_size else model.kind].append(rank)

    def select_best_rank(ranks: list[int]) -> int:
        if fit.model(ranks[0]).kind in SUBSET_KINDS or has_single_kind:
            return ranks[0]
        return min(
            ranks, key=lambda rank: fit.model(rank).statistics[0].get("expected_rmse", float("inf"))
        )

    def get_sort_key(rank: int) -> tuple[Any, ...]:
        model = fit.model(rank)
        return model.targets, "" if model.kind in SUBSET_KINDS else model.kind, model.size, rank

    return sorted(
        {*map(select_best_rank, candidates.values()), *list_recommended_ranks(fit)},
        key=get_sort_key,
    )


def list_recommended_ranks(fit: Fit) -> list[int]:
    """Return the recommended rank, then those of the other finalists."""
    recommendation = fit.recommendation
    ranks = [recommendation.rank, recommendation.subset_model_rank]
    ranks += [finalist.rank for finalist in recommendation.finalists]
    return list(dict.fromkeys(filter(None, ranks)))


def format_search_lines(fit: Fit) -> list[str]:
    """Return lines such as `Sizes 1-4: exact over 100 of 100 columns.`"""
    searches: dict[str, tuple[str, ...]] = {}
    for (target, pipeline), coverage in groupby(fit.coverage, attrgetter("target", "preprocess")):
        searches[f"{target}, {pipeline}"] = tuple(_iter_coverage_lines(coverage))
    if len(set(searches.values())) == 1:
        return [f"{line}." for line in next(iter(searches.values()))]
    return [f"{line} ({name})." for name, lines in searches.items() for line in lines]


def _iter_coverage_lines(coverage: Iterable[SearchCoverage]) -> Iterator[str]:
    """Yield a line for each run of consecutive sizes that have the same coverage."""
    searches = enumerate(sorted(coverage, key=attrgetter("size")))
    runs = groupby(searches, lambda pair: (format_coverage(pair[1]), pair[1].size - pair[0]))
    for (description, _), run in runs:
        yield f"{_format_size_range([search.size for _, search in run])}: {description}"


def _format_size_range(sizes: list[int]) -> str:
    return f"Size {sizes[0]}" if len(sizes) == 1 else f"Sizes {sizes[0]}-{sizes[-1]}"


def format_answer_notes(fit: Fit) -> list[str]:
    """Return the paragraphs that follow the table of finalists. `has_answer(fit)` must be true."""
    recommendation = fit.recommendation
    rank = fit.resolve_rank(recommendation.rank)
    sentences = [f"* Recommended: {recommendation.reason}", *_format_accuracy_lines(fit)]
    sentences += _format_test_lines(fit, rank)
    return [" ".join(sentences), *iter_cautions(fit), *recommendation.warnings, *_format_hints(fit)]


def format_recommendation_lines(fit: Fit) -> list[str]:
    """Return the recommendation as lines. A line that mentions a parameter is a `Message`."""
    if has_answer(fit):
        table_lines = build_answer_table(fit).to_text().splitlines()
        return [format_answer_title(fit), *table_lines, "", *format_answer_notes(fit)]
    recommendation = fit.recommendation
    title = format_model_title(fit, recommendation.rank) if recommendation.rank else "none"
    lines = [f"Recommended: {title}", recommendation.reason]
    if (
        recommendation.rank
        and recommendation.headline_rmse is not None
        and recommendation.baseline_rmse is not None
    ):
        subject = (
            "the 0/1 class scores" if fit.model(recommendation.rank).classes else fit.settings.y[0]
        )
        lines.append(
            "Allowing for the choice among models, expect an RMSE of "
            f"{recommendation.headline_rmse:.4g} for {subject} on new samples. "
            f"Predicting the mean gives {recommendation.baseline_rmse:.4g}."
        )
        lines += _format_accuracy_lines(fit)
    lines += [*recommendation.warnings, *_format_hints(fit)]
    if recommendation.rank:
        lines += _format_test_lines(fit, recommendation.rank)
    lines += iter_cautions(fit)
    if recommendation.subset_model_rank and recommendation.subset_model_rank != recommendation.rank:
        title = format_model_title(fit, recommendation.subset_model_rank)
        lines += ["", f"Best plain model: {title}"]
        if (
            expected_rmse := fit.model(recommendation.subset_model_rank)
            .statistics[0]
            .get("expected_rmse")
        ):
            lines.append(f"Its expected RMSE is {expected_rmse:.4g}.")
        lines += _format_test_lines(fit, recommendation.subset_model_rank)
    return lines


def _format_accuracy_lines(fit: Fit) -> list[str]:
    model = fit.model(fit.recommendation.rank)
    if not (model.classes and fit.headline_errors):
        return []
    accuracy = compute_nested_accuracy(fit, model.targets)
    return [f"Expect the right class to score highest for {accuracy:.0%} of them."]


def _format_hints(fit: Fit) -> list[Message]:
    recommendation = fit.recommendation
    if not recommendation.rank:
        if contenders(fit) or "method" not in fit.settings.changed():
            return []
        return [Message(t"Fitting with {Parameter('method', 'auto')} may find a better model.")]
    model = fit.model(recommendation.rank)
    has_factors = model.kind not in (*WAVELENGTH_KINDS, STACK_KIND, GP_KIND, LINEAR_GP_KIND)
    if (
        has_factors
        and recommendation.headline_rmse is not None
        and model.size == fit.settings.factors
    ):
        return [
            Message(
                t"It has the most factors that were tried, so a larger {Parameter('factors')} "
                t"may do better."
            )
        ]
    return []


def _format_test_lines(fit: Fit, rank: int) -> list[str]:
    statistics = fit.model(rank).statistics[0]
    if "test_rmse" not in statistics:
        return []
    test_rows = fit.get_rows(RowRole.TEST)
    if fit.model(rank).classes:
        metrics = predict(fit, fit.data.take(test_rows), rank).compute_classification_metrics()
        return [f"Of the test rows, {metrics.description}."] if metrics else []
    line = f"On the {len(test_rows):,} test rows its RMSE is {statistics['test_rmse']:.4g}"
    if "test_rmse_all" in statistics:
        line += f", or {statistics['test_rmse_all']:.4g} with the excluded ones"
    return [line + "."]


def build_overview(fit: Fit) -> dict[str, Any]:
    """Return the overview of `fit` as a JSON-serializable dictionary."""
    recommendation = fit.recommendation
    return {
        "identity": serialize_identity(fit.identity),
        "data": fit.data.name,
        "y": ", ".join(fit.settings.y),
        "observations": len(fit.get_rows(RowRole.CALIBRATION)),
        "model_count": len(fit.models),
        "seconds": fit.seconds,
        "recommended": recommendation.rank,
        "model": fit.model(recommendation.rank).compute_short_hash()
        if recommendation.rank
        else None,
        "reason": recommendation.reason,
        "warnings": list(recommendation.warnings),
        "headline_rmse": recommendation.headline_rmse,
        "baseline_rmse": recommendation.baseline_rmse,
        "best_plain": recommendation.subset_model_rank,
        "finalists": [row._asdict() for row in list_finalists(fit)],
        "models": build_model_table(fit, select_best_ranks(fit)).to_records(),
        "comparison": [row.to_dict() for row in contenders(fit)],
        "update": serialize_blocks(iter_update_blocks(fit)) or None,
        "coverage": list(map(get_stored_values, fit.coverage)),
        "notes": list(dict.fromkeys([*fit.data.notes, *fit.notes])),
    }

"""The model list: its columns, and sorting by any numeric one."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.models.fit_result import Fit, SearchCoverage
from wavepick.engine.models.model import Model
from wavepick.engine.models.statistic_specs import STATISTICS
from wavepick.engine.report.tables import Cell, Table
from wavepick.engine.settings import MAX_STEPWISE_SIZE

MODEL_COLUMNS = (
    "rank",
    "y",
    "kind",
    "size",
    "predictors",
    "preprocess",
    *STATISTICS,
    "recommended",
)
SORT_KEYS = ("rank", "size", *STATISTICS)

_INTEGER_STATISTICS = ("dof", "pred_dof")
_CLASSIFIER_STATISTICS = (*_INTEGER_STATISTICS, "accuracy")


def build_model_table(
    fit: Fit, ranks: Iterable[int] | None = None, columns: Sequence[str] = MODEL_COLUMNS
) -> Table:
    """Return a table with a row for each model and target, in the order of `ranks`."""
    ranks = range(1, len(fit.models) + 1) if ranks is None else ranks
    rows = [row for rank in ranks for row in build_model_rows(fit, rank)]
    return Table(columns, [list(map(row.get, columns)) for row in rows])


def build_model_rows(fit: Fit, rank: int) -> list[dict[str, Cell]]:
    """Return the model's rows as cells by column name. A classifier has a single row.

    A value that does not apply is absent or None.
    """
    model = fit.models[rank - 1]
    common_cells: dict[str, Cell] = {
        "rank": rank,
        "kind": model.kind,
        "size": model.size,
        "predictors": " ".join(model.labels),
        "preprocess": model.preprocess,
    }
    targets = fit.settings.y[:1] if model.classes else model.targets
    rows = [
        {
            **common_cells,
            "y": name,
            **statistics,
            **{key: get_display_value(statistics, key) for key in _INTEGER_STATISTICS},
        }
        for name, statistics in zip(targets, _get_display_statistics(model), strict=True)
    ]
    if rank == fit.recommendation.rank:
        rows[0]["recommended"] = "yes"
    return rows


def _get_display_statistics(model: Model) -> Sequence[dict[str, float]]:
    """Return the statistics by target. Per-class values would be misread, so they are omitted."""
    if model.classes is None:
        return model.statistics
    return [
        {key: value for key, value in model.statistics[0].items() if key in _CLASSIFIER_STATISTICS}
    ]


def get_display_value(statistics: dict[str, float], key: str) -> Cell:
    value = statistics.get(key)
    return round(value) if value is not None and key in _INTEGER_STATISTICS else value


def format_model_title(fit: Fit, rank: int) -> str:
    """Return a title such as `Rank 64 Step3(1660,1670,1685)`, omitting a long wavelength list."""
    model = fit.model(rank)
    wavelengths = f"({','.join(model.labels)})" if has_few_wavelengths(model) else ""
    return f"Rank {rank} {model.name}{wavelengths}"


def has_few_wavelengths(model: Model) -> bool:
    """Return whether the model's wavelengths are few enough to list."""
    return len(model.inputs) <= MAX_STEPWISE_SIZE


def format_coverage(search: SearchCoverage) -> str:
    return f"exact over {search.searched:,} of {search.available:,} columns"


def sort_ranks(fit: Fit, key: str = "rank", reverse: bool = False) -> list[int]:
    """Return the ranks, best first by `key` of the first target. Missing values sort last."""
    key = resolve_column_name(key, SORT_KEYS, "sort")
    ranks = range(1, len(fit.models) + 1)
    values: Iterable[float | None] = ranks
    if key == "size":
        values = (model.size for model in fit.models)
    elif key in STATISTICS:
        values = (_get_display_statistics(model)[0].get(key) for model in fit.models)
        reverse ^= STATISTICS[key].is_higher_better
    value_by_rank = {
        rank: value for rank, value in zip(ranks, values, strict=True) if value is not None
    }
    sorted_ranks = sorted(value_by_rank, key=value_by_rank.__getitem__, reverse=reverse)
    return sorted_ranks + [rank for rank in ranks if rank not in value_by_rank]


def resolve_column_name(text: str, choices: Sequence[str], parameter: str) -> str:
    """Return the item of `choices` that `text` names, or raise SettingsError for `parameter`."""
    name = text.strip().lower().replace("-", "_").replace(" ", "_")
    if name in choices:
        return name
    close_matches = get_close_matches(name, choices, n=1)
    hint = (
        f"Did you mean {close_matches[0]}?"
        if close_matches
        else f"Choose from {', '.join(choices)}."
    )
    raise SettingsError(t"{Parameter(parameter)} cannot take {text!r}.", parameter, hint=hint)

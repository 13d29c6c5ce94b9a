"""The limits beyond which `predict` flags a result."""

from collections.abc import Iterator

from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.prediction import Flag, Predictions
from wavepick.engine.prediction.applicability_domain import compute_reference_range
from wavepick.engine.report.document import Block, ColumnHeader, KeyValue, KeyValueBlock, TableBlock


def iter_limits_blocks(fit: Fit, results: Predictions) -> Iterator[Block]:
    """Yield the limits and the flag counts. `results` must cover every row of `fit.data`."""
    model = fit.model(results.rank)
    entries = []
    if model.classes is None:
        for name, low, high in zip(
            model.targets, *compute_reference_range(fit, model), strict=True
        ):
            entries.append(KeyValue(f"lowest:{name}", f"Lowest calibrated {name}", float(low)))
            entries.append(KeyValue(f"highest:{name}", f"Highest calibrated {name}", float(high)))
    yield KeyValueBlock([*entries, KeyValue("leverage", "Leverage limit", results.leverage_limit)])
    if len(test_rows := fit.get_rows(RowRole.TEST)):
        counts = results.take(test_rows.tolist()).count_flags()
        inapplicable_flag = Flag.OUTSIDE_RANGE if model.classes else Flag.NO_CLASS
        labels = {
            "flag": "Flag",
            "test_rows": f"Of {len(test_rows):,} test rows",
            "meaning": "Means",
        }
        rows = [
            (str(flag), counts[flag], flag.description)
            for flag in Flag
            if flag != inapplicable_flag
        ]
        yield TableBlock("flags", [ColumnHeader(*pair) for pair in labels.items()], rows)

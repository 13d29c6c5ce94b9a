"""The statistics that a model can have: their keys, labels and sort order."""

from typing import NamedTuple


class StatisticSpec(NamedTuple):
    """The display label and the sort direction of a statistic."""

    label: str
    is_higher_better: bool = False


_FIT_STATISTICS = {
    "r2": StatisticSpec("r2", is_higher_better=True),
    "se": StatisticSpec("SE"),
    "f": StatisticSpec("F", is_higher_better=True),
    "aicc": StatisticSpec("AICc"),
    "bic": StatisticSpec("BIC"),
    "mdl": StatisticSpec("MDL"),
    "dof": StatisticSpec("DOF", is_higher_better=True),
}
STATISTICS = {
    **_FIT_STATISTICS,
    **{
        f"pred_{key}": spec._replace(label=f"Pred {spec.label}")
        for key, spec in _FIT_STATISTICS.items()
    },
    "median_err": StatisticSpec("Median err"),
    "avg_err": StatisticSpec("Mean err"),
    **{f"q{number}_err": StatisticSpec(f"Q{number} err") for number in range(1, 6)},
    "rmsecv": StatisticSpec("RMSECV"),
    "expected_rmse": StatisticSpec("Expected"),
    "test_rmse": StatisticSpec("Test RMSE"),
    "accuracy": StatisticSpec("Accuracy", is_higher_better=True),
}
"""The statistics of the model list, in column order."""

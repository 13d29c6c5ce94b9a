"""The inputs of the summary sections about one target."""

from collections.abc import Iterable
from dataclasses import dataclass

from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.model import Model
from wavepick.engine.models.statistic_specs import STATISTICS
from wavepick.engine.report.document import KeyValue
from wavepick.engine.report.model_table import get_display_value
from wavepick.engine.report.summary.options import SummaryOptions
from wavepick.engine.utils.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class TargetContext:
    """One target of a model, with its predictions.

    target_index: The index in `model.targets`.
    predicted: Shape (row_count,), for every row of `fit.data`.
    """

    fit: Fit
    model: Model
    target_index: int
    predicted: FloatArray
    options: SummaryOptions

    @property
    def statistics(self) -> dict[str, float]:
        return self.model.statistics[self.target_index]

    def get_reference_values(self, *roles: RowRole) -> FloatArray:
        values = self.fit.data.reference(self.model.targets[self.target_index])
        return values[self.fit.get_rows(*roles)]

    def build_entries(self, keys: Iterable[str]) -> list[KeyValue]:
        return [
            KeyValue(key, STATISTICS[key].label, get_display_value(self.statistics, key))
            for key in keys
        ]

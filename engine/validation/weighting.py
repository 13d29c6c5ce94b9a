"""Row weights that fall as the reference rises."""

from wavepick.engine.errors import DataError
from wavepick.engine.models.model import RowWeighting
from wavepick.engine.utils.arrays import FloatArray

MIN_REFERENCE_FRACTION = 0.01
"""Of the largest reference. A smaller one is weighted as if it were this, so a blank is finite."""


def build_row_weighting(y: FloatArray, power: float) -> RowWeighting:
    """Return the weighting 1 / y^power, scaled to a mean of 1 over `y`."""
    if power == 0:
        return RowWeighting()
    y_max = float(y.max())
    if y_max <= 0:
        raise DataError(
            f"weighting needs positive reference values, and the largest is {y_max:g}.",
            "weight_power",
            value=power,
            hint="Set it to 0.",
        )
    y_min = max(MIN_REFERENCE_FRACTION * y_max, float(y.min()))
    return RowWeighting(power, y_min, y_max, float(1 / RowWeighting(power, y_min, y_max)(y).mean()))

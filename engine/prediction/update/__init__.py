"""The steps of a calibration update: merging the data, and comparing the two models."""

from wavepick.engine.prediction.update.comparison import compared
from wavepick.engine.prediction.update.merge import check_refittable, extended

__all__ = ["check_refittable", "compared", "extended"]

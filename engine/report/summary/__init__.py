"""The numeric summary of one model."""

from wavepick.engine.report.summary.builder import summarise
from wavepick.engine.report.summary.options import SummaryOptions

__all__ = ["SummaryOptions", "summarise"]

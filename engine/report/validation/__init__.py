"""The report of a validation on an independent set."""

from wavepick.engine.report.validation.builder import build_validation_report

__all__ = ["build_validation_report"]

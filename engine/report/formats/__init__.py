"""Renderers that write a report in each file format."""

from wavepick.engine.report.formats.registry import FORMATS, render, write

__all__ = ["FORMATS", "render", "write"]

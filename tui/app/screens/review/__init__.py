"""Review: the model list, its charts and the summary."""

from wavepick.tui.app.screens.review.screen import ReviewScreen

__all__ = ["ReviewScreen"]

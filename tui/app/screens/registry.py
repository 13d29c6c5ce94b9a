"""The screens that are opened by name. Each module is imported on first use, for a fast startup."""

from collections.abc import Callable
from typing import Literal

from wavepick.tui.app.screens.base import BaseScreen
lazy from wavepick.tui.app.screens.data import DataScreen
lazy from wavepick.tui.app.screens.diagnostics import DiagnosticsScreen
lazy from wavepick.tui.app.screens.history import HistoryScreen
lazy from wavepick.tui.app.screens.methods import MethodsScreen
lazy from wavepick.tui.app.screens.progress import ProgressScreen
lazy from wavepick.tui.app.screens.review import ReviewScreen
lazy from wavepick.tui.app.screens.settings import SettingsScreen
lazy from wavepick.tui.app.screens.start import StartScreen

type ScreenName = Literal[
    "start", "data", "settings", "progress", "review", "diagnostics", "methods", "history"
]

# A reference to a class outside a lambda would trigger its lazy import.
SCREEN_FACTORIES: dict[ScreenName, Callable[[], BaseScreen]] = {
    "start": lambda: StartScreen(),
    "data": lambda: DataScreen(),
    "settings": lambda: SettingsScreen(),
    "progress": lambda: ProgressScreen(),
    "review": lambda: ReviewScreen(),
    "diagnostics": lambda: DiagnosticsScreen(),
    "methods": lambda: MethodsScreen(),
    "history": lambda: HistoryScreen(),
}

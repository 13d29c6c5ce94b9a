"""Run this file as a script to write docs/keys.md."""

from pathlib import Path

import pytest
from textual.actions import parse

from wavepick.tui.app.app import WavepickApp
from wavepick.tui.app.bindings import group_bindings
from wavepick.tui.app.dialogs.confirm import ConfirmDialog
from wavepick.tui.app.dialogs.file_picker import FilePicker
from wavepick.tui.app.dialogs.input import InputDialog
from wavepick.tui.app.dialogs.options import OptionsDialog
from wavepick.tui.app.dialogs.select import SelectDialog
from wavepick.tui.app.dialogs.spectrum import SpectrumDialog
from wavepick.tui.app.dialogs.text import TextDialog
from wavepick.tui.app.screens.data import DataScreen
from wavepick.tui.app.screens.diagnostics import DiagnosticsScreen
from wavepick.tui.app.screens.explore import ExploreScreen
from wavepick.tui.app.screens.history import HistoryScreen
from wavepick.tui.app.screens.methods import MethodsScreen
from wavepick.tui.app.screens.predict import PredictScreen
from wavepick.tui.app.screens.progress import ProgressScreen
from wavepick.tui.app.screens.review import ReviewScreen
from wavepick.tui.app.screens.settings import SettingsScreen
from wavepick.tui.app.screens.start import StartScreen
from wavepick.tui.app.screens.validation import ValidationScreen
from wavepick.tui.app.widgets.form import Form, InlineEditor
from wavepick.tui.app.widgets.text_view import TextView

KEYS_PAGE_PATH = Path(__file__).parents[3] / "docs" / "keys.md"
SCREENS = (
    StartScreen,
    DataScreen,
    SettingsScreen,
    ProgressScreen,
    ReviewScreen,
    ExploreScreen,
    DiagnosticsScreen,
    MethodsScreen,
    PredictScreen,
    HistoryScreen,
    ValidationScreen,
)
BINDING_OWNERS = (WavepickApp, *SCREENS, Form, InlineEditor, TextView, FilePicker)
DIALOGS = (ConfirmDialog, InputDialog, OptionsDialog, SelectDialog, SpectrumDialog, TextDialog)


def render_keys_page():
    lines = [
        "# Keys",
        "",
        "In the app, `?` lists the keys of the screen in view, and `:` finds any action by name.",
        "Capital letters need Shift. `python tests/tui/app/test_bindings.py` writes this page from",
        "the bindings.",
    ]
    for title, bindings in group_bindings(BINDING_OWNERS).items():
        lines += ["", f"## {title}", "", "| Key | Action | Does |", "|---|---|---|"]
        for binding in bindings:
            keys = " ".join(f"`{name}`" for name in binding.key_display.split())
            lines.append(f"| {keys} | {binding.description} | {binding.tooltip} |")
    return "\n".join(lines) + "\n"


def get_bound_keys(*owners):
    bindings = (binding for group in group_bindings(owners).values() for binding in group)
    return [key for binding in bindings for key in binding.key.split(",")]


def test_keys_page_matches_bindings():
    assert KEYS_PAGE_PATH.read_text(encoding="utf-8") == render_keys_page()


def test_no_binding_uses_a_key_reserved_by_terminals_or_tmux():
    reserved_keys = {f"ctrl+{letter}" for letter in "abhijmsvwz"} | {"f10", "f11"}
    for key in get_bound_keys(*BINDING_OWNERS):
        assert key not in reserved_keys
        assert not key.startswith(("alt+", "ctrl+shift+"))


def test_no_screen_binds_a_key_twice():
    for screen in SCREENS:
        widgets = [Form] if screen is SettingsScreen else []
        keys = get_bound_keys(WavepickApp, screen, *widgets)
        assert len(keys) == len(set(keys)), screen


@pytest.mark.parametrize("owner", [*BINDING_OWNERS, *DIALOGS])
def test_every_binding_names_an_action_method(owner):
    for bindings in group_bindings([owner]).values():
        for binding in bindings:
            namespace, name, _ = parse(binding.action)
            target = WavepickApp if namespace == "app" else owner
            assert hasattr(target, f"action_{name}"), binding.action


if __name__ == "__main__":
    KEYS_PAGE_PATH.write_text(render_keys_page(), encoding="utf-8")

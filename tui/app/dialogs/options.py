"""A form in a dialog."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from textual.app import ComposeResult

from wavepick.engine.errors import SettingsError
from wavepick.engine.settings import Options
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.base import Dialog
from wavepick.tui.app.option_parsing import format_options
from wavepick.tui.app.widgets.form import Form


class OptionsDialog(Dialog[dict[str, str]]):
    """The result is the raw values that differ from the defaults, once all are valid.

    `validator` raises SettingsError for options that are invalid only for the data in use. The
    cursor starts on the first of `focus_candidates` that is an option.
    """

    BINDINGS: ClassVar[BindingList] = [
        bind_key("y", "apply_options", "Apply", "Use these options.", show_in_footer=True)
    ]

    def __init__[OptionsT: Options](
        self,
        title: str,
        options_class: type[OptionsT],
        raw_values: Mapping[str, str],
        validator: Callable[[OptionsT], object] = lambda options: None,
        focus_candidates: Sequence[str] = (),
    ) -> None:
        super().__init__(title)
        self._validator: Callable[[Any], object] = validator
        self._defaults = format_options(options_class())
        self._form: Form[Any] = Form(
            options_class,
            {name: raw_values[name] for name in raw_values.keys() & self._defaults},
            focus_candidates=focus_candidates,
        )

    def compose_content(self) -> ComposeResult:
        self._form.styles.height = self._form.full_height
        yield self._form

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self._form.is_editing

    def action_apply_options(self) -> None:
        try:
            self._validator(self._form.options)
        except SettingsError as error:
            self._form.set_error(error)
        if self._form.errors:
            self._form.focus_setting(next(iter(self._form.errors)))
        else:
            self.close_with_result(dict(self._form.raw_values.items() - self._defaults.items()))

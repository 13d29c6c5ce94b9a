"""A form for any Options class, with one row per setting, grouped by section."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, get_args, get_origin

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.message import Message
from textual.widgets import Input, Static

from wavepick.engine.errors import SettingsError
from wavepick.engine.settings import Options
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.labels import (
    format_setting_label,
    format_with_labels,
)
from wavepick.tui.app.option_parsing import format_options, is_repeatable, parse_options
from wavepick.tui.app.text import ACCENT_STYLE, DIM_STYLE, ERROR_STYLE, build_line, pad_or_truncate
from wavepick.tui.app.widgets.bars import TextBar
from wavepick.tui.app.widgets.text_field import TextField
from wavepick.tui.app.widgets.virtual_list import VirtualList

_VALUE_WIDTH = 30
_MIN_INLINE_HELP_WIDTH = 125


class _SettingList(VirtualList):
    """A list whose cursor skips the section headers."""

    header_indices: frozenset[int] = frozenset()

    def move_cursor_to(self, index: int) -> None:
        index = max(1, index)
        if index in self.header_indices:
            index += 1 if index > self.cursor else -1
        super().move_cursor_to(index)


class Form[OptionsT: Options](Vertical):
    """Edits `raw_values` in place.

    `suggestions` has the values that Left and Right cycle through for each free-text setting. The
    cursor starts on the first of `focus_candidates` that is a field of `options_class`.
    """

    BINDING_GROUP_TITLE = "In a form"
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "enter,space",
            "edit_value",
            "Change",
            "Type a value, or switch a choice.",
            show_in_footer=True,
        ),
        bind_key("right,l", "cycle_value(1)", "Next value", "Take the setting's next choice."),
        bind_key(
            "left,h", "cycle_value(-1)", "Previous value", "Take the setting's previous choice."
        ),
        bind_key(
            "d", "reset_value", "Default", "Give the setting its default.", show_in_footer=True
        ),
        bind_key(
            "a",
            "set_to_all",
            "All",
            "Set it to all: every method or size, or no filter.",
            show_in_footer=True,
        ),
        bind_key("tab", "move_to_section(1)", "Next section", "Go to the next section."),
        bind_key(
            "shift+tab", "move_to_section(-1)", "Previous section", "Go to the previous section."
        ),
    ]

    class Changed(Message):
        """Posted when a raw value changes."""

    def __init__(
        self,
        options_class: type[OptionsT],
        raw_values: dict[str, str],
        suggestions: Mapping[str, Sequence[str]] | None = None,
        focus_candidates: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self._focus_candidates = focus_candidates
        self._options_class = options_class
        self.raw_values = raw_values
        self._suggestions = suggestions or {}
        self._defaults = format_options(options_class())
        raw_values.update(self._defaults | raw_values)
        self.options, self.errors = parse_options(options_class, raw_values)
        self._entries: list[tuple[str, str]] = []
        for section in dict.fromkeys(map(options_class.get_section, options_class.model_fields)):
            names = [
                name
                for name in options_class.model_fields
                if options_class.get_section(name) == section
            ]
            self._entries += [(section, name) for name in ("", *names)]
        self._name_width = max(map(len, options_class.model_fields)) + 2
        self._value_before_edit = ""
        self._setting_list = _SettingList()
        self._editor = InlineEditor(self)
        self._setting_list.header_indices = frozenset(
            index for index, (_, name) in enumerate(self._entries) if not name
        )
        self._help_label = Static(classes="help")

    def compose(self) -> ComposeResult:
        yield Container(self._setting_list, self._editor)
        yield TextBar(fill="─")
        yield self._help_label

    def on_mount(self) -> None:
        self._setting_list.set_rows(len(self._entries), self._format_row)
        self.focus_first_setting(self._focus_candidates)

    @property
    def current_setting(self) -> str:
        return self._entries[max(1, self._setting_list.cursor)][1]

    @property
    def full_height(self) -> int:
        """The height of all rows, the divider and the help."""
        return len(self._entries) + 3

    @property
    def is_editing(self) -> bool:
        return self.screen.focused is self._editor

    def set_values(self, **raw_values: str) -> None:
        self.raw_values.update(raw_values)
        self.options, self.errors = parse_options(self._options_class, self.raw_values)
        self._update_view()
        self.post_message(self.Changed())

    def set_error(self, error: SettingsError) -> None:
        """Show an error that depends on the data, until the next change."""
        self.errors[str(error.parameter)] = error
        self._update_view()

    def focus_setting(self, name: str) -> None:
        self._setting_list.move_cursor_to([entry[1] for entry in self._entries].index(name))

    def focus_first_setting(self, candidates: Sequence[str]) -> None:
        """Move the cursor to the first of `candidates` that is a setting of this form."""
        for name in candidates:
            if name in self._options_class.model_fields:
                self.focus_setting(name)
                return

    def _get_fixed_choices(self, name: str) -> Sequence[str]:
        annotation = self._options_class.model_fields[name].annotation
        if annotation is bool:
            return ("on", "off")
        return tuple(map(str, get_args(annotation))) if get_origin(annotation) is Literal else ()

    def _get_choices(self, name: str) -> Sequence[str]:
        return self._get_fixed_choices(name) or self._suggestions.get(name, ())

    def _get_help_text(self, name: str) -> str:
        help_text = format_with_labels(self._options_class.model_fields[name].description or "")
        if is_repeatable(self._options_class, name) and "separated by" not in help_text:
            help_text += " A semicolon separates several."
        return help_text

    def _format_row(self, index: int) -> Text:
        section, name = self._entries[index]
        if not name:
            return build_line((f" {section}", ACCENT_STYLE))
        raw_value = self.raw_values[name]
        is_current = index == self._setting_list.cursor
        has_arrows = is_current and self._get_choices(name)
        value_text = f"< {raw_value} >" if has_arrows else f"  {raw_value}"
        value_style = "" if raw_value == self._defaults[name] else "bold"
        value_width = _VALUE_WIDTH + 2
        if name in self.errors and not (is_current and self.is_editing):
            value_width = min(len(value_text) + 1, value_width)
        annotation, annotation_style = self._get_annotation(name)
        row_width = self._setting_list.scrollable_content_region.width
        annotation_width = row_width - self._name_width - value_width - 4
        return build_line(
            f"   {format_setting_label(name).ljust(self._name_width)}",
            (pad_or_truncate(value_text, value_width), value_style),
            (f" {pad_or_truncate(annotation, annotation_width)}", annotation_style),
        )

    def _get_annotation(self, name: str) -> tuple[str, str]:
        """Return the text and style beside a value: its error, its help or its default."""
        if error := self.errors.get(name):
            return f"! {format_with_labels(error.details)}", ERROR_STYLE
        if self.size.width >= _MIN_INLINE_HELP_WIDTH:
            return self._get_help_text(name), DIM_STYLE
        default = self._defaults[name]
        if default and self.raw_values[name] != default:
            return f"default {default}", DIM_STYLE
        return "", ""

    @on(VirtualList.Moved)
    def _update_view(self) -> None:
        self._setting_list.refresh()
        error = self.errors.get(self.current_setting)
        help_line = (
            build_line((format_with_labels(error.message), ERROR_STYLE))
            if error
            else build_line(self._get_help_text(self.current_setting))
        )
        self._help_label.update(help_line, layout=False)
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.is_editing:
            return False
        if action == "set_to_all":
            return (
                not parse_options(self._options_class, {self.current_setting: "all"})[1]
                and self._is_all_supported()
            )
        return True

    def _is_all_supported(self) -> bool:
        """Return whether `all` has a meaning. A free-text setting accepts it as ordinary text."""
        is_validated = bool(parse_options(self._options_class, {self.current_setting: "?"})[1])
        return is_validated or "all" in self._get_choices(self.current_setting)

    def action_edit_value(self) -> None:
        if self._get_fixed_choices(self.current_setting):
            self.action_cycle_value(1)
            return
        self._value_before_edit = self._editor.value = self.raw_values[self.current_setting]
        self._position_editor()
        self._editor.display = True
        self.screen.set_focus(self._editor)
        self._editor.select_all()

    def _position_editor(self) -> None:
        top = self._setting_list.cursor - self._setting_list.scroll_offset.y
        self._editor.styles.offset = (self._name_width + 5, top)
        self._editor.styles.width = _VALUE_WIDTH

    def on_resize(self) -> None:
        self.call_after_refresh(self._position_editor)

    def finish_edit(self, commit: bool, offset: int) -> None:
        """Close the editor, apply its text if `commit`, and move the cursor by `offset` rows."""
        self.screen.set_focus(self._setting_list)
        self._editor.display = False
        typed_value = self._editor.value.strip() or self._defaults[self.current_setting]
        self.set_values(
            **{self.current_setting: typed_value if commit else self._value_before_edit}
        )
        self._setting_list.action_move_cursor(offset)

    @on(Input.Changed)
    def _handle_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if self.is_editing and self._editor.value != self.raw_values[self.current_setting]:
            self.set_values(**{self.current_setting: self._editor.value})

    def action_cycle_value(self, offset: int) -> None:
        if choices := self._get_choices(self.current_setting):
            text = self.raw_values[self.current_setting]
            index = choices.index(text) + offset if text in choices else min(offset, 0)
            self.set_values(**{self.current_setting: choices[index % len(choices)]})

    def action_reset_value(self) -> None:
        self.set_values(**{self.current_setting: self._defaults[self.current_setting]})

    def action_set_to_all(self) -> None:
        self.set_values(**{self.current_setting: "all"})

    def action_move_to_section(self, offset: int) -> None:
        header_indices = sorted(self._setting_list.header_indices)
        section_index = (
            sum(header_index < self._setting_list.cursor for header_index in header_indices) - 1
        )
        header_index = header_indices[(section_index + offset) % len(header_indices)]
        self._setting_list.scroll_to(y=header_index, animate=False, immediate=True)
        self._setting_list.move_cursor_to(header_index + 1)


class InlineEditor(TextField):
    """A text field that overlays the value being edited."""

    BINDING_GROUP_TITLE = "While typing a value"
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "enter", "finish_edit(True, 0)", "Keep", "Keep what was typed.", show_in_footer=True
        ),
        bind_key(
            "escape",
            "finish_edit(False, 0)",
            "Cancel",
            "Restore the old value.",
            show_in_footer=True,
        ),
        bind_key("down,tab", "finish_edit(True, 1)", "Next", "Keep it and move down."),
        bind_key("up,shift+tab", "finish_edit(True, -1)", "Previous", "Keep it and move up."),
    ]

    def __init__(self, form: Form[Any]) -> None:
        super().__init__()
        self._form = form
        self.display = False

    def action_finish_edit(self, commit: bool, offset: int) -> None:
        self._form.finish_edit(commit, offset)

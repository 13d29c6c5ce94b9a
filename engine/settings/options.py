"""The base class of every group of settings: input normalisation and validation errors.

A field is a bool, a number, a choice, a string, or a tuple of strings (a repeated flag). None
means "not set", and the field's `unset_text`, such as `auto`, is the text that stands for it.
"""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from wavepick.engine.errors import Parameter, SettingsError


def format_flag(name: str) -> str:
    """Return the command-line flag of the setting `name`, such as `--x-from`."""
    return "--" + name.replace("_", "-")


def define_setting(
    default: Any, section: str, help_line: str, *, unset_text: str = "", **constraints: Any
) -> Any:
    """Return the pydantic field of a setting.

    Args:
        default: The default value.
        section: The heading that groups it in the form, the help and the docs.
        help_line: Its description. Every front end shows it, so it must not name a flag.
        unset_text: The text that stands for None; empty if None is not a valid value.
        **constraints: Constraints of `pydantic.Field`, such as `ge=1`.
    """
    metadata: dict[str, Any] = {"section": section, "unset_text": unset_text}
    return Field(default, description=help_line, json_schema_extra=metadata, **constraints)


def _strip_separators(text: str) -> str:
    return re.sub(r"[-_\s]", "", text)


class Options(BaseModel):
    """An immutable group of settings. An invalid name or value raises SettingsError."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        validate_default=True,
        defer_build=True,
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise type(self)._build_settings_error(error) from None

    @classmethod
    def _build_settings_error(cls, error: ValidationError) -> SettingsError:
        """Return a SettingsError for the first invalid field in `error`."""
        details = error.errors()[0]
        name = str(details["loc"][0])
        if details["type"] == "extra_forbidden":
            close_matches = get_close_matches(name, cls.model_fields, n=1)
            hint = f"Did you mean {close_matches[0]!r}?" if close_matches else "Remove it."
            return SettingsError(f"There is no setting {name!r}.", name, hint=hint)
        if details["type"] == "value_error":
            # The validator's own argument may be a Message, whose parameters str() would lose.
            reason = details["ctx"]["error"].args[0]
        else:
            reason = details["msg"].replace("Input should", "it must")
        value = details["input"]
        if value is None or isinstance(value, bool):
            # As `value`, these would be omitted or formatted as a switch that does not exist.
            return SettingsError(t"{Parameter(name)} cannot be {value}: {reason}.", name)
        return SettingsError(t"{reason}.", name, value=value)

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_input(cls, value: Any, info: ValidationInfo) -> Any:
        """Convert a path to text, `unset_text` or False to None, and a choice to its spelling."""
        name = str(info.field_name)
        if isinstance(value, Path):
            return str(value)
        annotation = cls.model_fields[name].annotation
        if isinstance(value, bool) and annotation is not bool:
            if value or not cls.get_unset_text(name):
                raise ValueError("it takes a value, and is not a switch")
            return None
        if not isinstance(value, str):
            return value
        text = value.strip().lower()
        if cls.get_unset_text(name) and text in ("", cls.get_unset_text(name)):
            return None
        choices = {
            _strip_separators(choice): choice
            for choice in get_args(annotation)
            if isinstance(choice, str)
        }
        return choices.get(_strip_separators(text), value)

    @classmethod
    def _get_field_metadata(cls, name: str) -> dict[str, Any]:
        metadata = cls.model_fields[name].json_schema_extra
        assert isinstance(metadata, dict)
        return metadata

    @classmethod
    def get_section(cls, name: str) -> str:
        """Return the heading under which the setting `name` is listed."""
        return str(cls._get_field_metadata(name)["section"])

    @classmethod
    def get_unset_text(cls, name: str) -> str:
        """Return the text for None, such as `auto`; empty if `name` always has a value."""
        return str(cls._get_field_metadata(name)["unset_text"])

    def format_value(self, name: str) -> str:
        """Return the value of `name` as input text. Repeated values are joined by `; `."""
        value = getattr(self, name)
        if value is None:
            return self.get_unset_text(name)
        if isinstance(value, bool):
            return "on" if value else "off"
        if isinstance(value, tuple):
            return "; ".join(value)
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

    def changed(self) -> dict[str, Any]:
        """Return the values that differ from their defaults, by name."""
        defaults = type(self)().model_dump()
        return {name: value for name, value in self.model_dump().items() if value != defaults[name]}

    def replace(self, **values: Any) -> Self:
        """Return a validated copy in which the settings in `values` are replaced."""
        return type(self)(**{**self.model_dump(), **values})

    def to_cli_args(self) -> list[str]:
        """Return the command-line arguments that reproduce the non-default settings."""
        arguments = []
        for name, value in self.changed().items():
            if isinstance(value, bool):
                arguments.append(format_flag(name if value else f"no_{name}"))
                continue
            items = value if isinstance(value, tuple) else [self.format_value(name)]
            for item in items:
                arguments += [format_flag(name), item]
        return arguments

"""Errors in a user's input, as data: what is wrong, the parameter and its value, and a hint.

A message that mentions a parameter is a template string with a `Parameter` in it:

    raise SettingsError("no row has that value.", parameter="test", value=rule,
                        hint=t"Correct it, or give {Parameter('group', 'none')}.")

Python callers then read `group='none'`, the command line `--group none`, and the app a field label.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from string.templatelib import Template, convert
from threading import Event
from typing import Any, Self


@dataclass(frozen=True)
class Parameter:
    """A mention of a setting or an argument by its Python name, with a value unless None."""

    name: str
    value: object = None


type ParameterFormatter = Callable[[Parameter], str]


def format_keyword(parameter: Parameter) -> str:
    """Return `parameter` as a Python caller writes it."""
    if parameter.value is None:
        return f"`{parameter.name}`"
    return f"{parameter.name}={parameter.value!r}"


class Message(str):
    """Text in the Python API's wording that keeps its `Parameter` mentions for other front ends.

    An f-string or `+` gives a plain string. To keep the mentions, nest it in another Message.
    """

    parts: tuple[str | Parameter, ...]

    def __new__(cls, *pieces: str | Template | Parameter) -> Self:
        parts = tuple(part for piece in pieces for part in _iter_parts(piece))
        message = super().__new__(cls, _join_parts(parts, format_keyword))
        message.parts = parts
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.parts


def format_message(text: str, format_parameter: ParameterFormatter) -> str:
    """Return `text` with each parameter formatted by `format_parameter`, if it is a Message."""
    return _join_parts(text.parts, format_parameter) if isinstance(text, Message) else text


def _join_parts(parts: tuple[str | Parameter, ...], format_parameter: ParameterFormatter) -> str:
    return "".join(part if isinstance(part, str) else format_parameter(part) for part in parts)


def _iter_parts(piece: str | Template | Parameter) -> Iterator[str | Parameter]:
    if isinstance(piece, Message):
        yield from piece.parts
    elif isinstance(piece, Template):
        for item in piece:
            if isinstance(item, str):
                yield item
            elif isinstance(item.value, Message | Template | Parameter):
                yield from _iter_parts(item.value)
            else:
                yield format(convert(item.value, item.conversion), item.format_spec)
    else:
        yield piece


class WavepickError(Exception):
    """An error in the input, as opposed to a bug.

    Attributes:
        reason: The location and what is wrong there.
        hint: How to correct it. It may be empty.
        parameter: The Python name of the setting or argument at fault, if there is one.
        value: The value of `parameter`. If it is not None, `message` starts with both.
    """

    def __init__(
        self,
        reason: str | Template,
        parameter: str | None = None,
        *,
        value: object = None,
        hint: str | Template = "",
    ) -> None:
        self.reason = Message(reason)
        self.hint = Message(hint)
        self.parameter = parameter
        self.value = value
        super().__init__(self.reason)

    @property
    def details(self) -> Message:
        """The reason and the hint, for display beside the parameter's own field."""
        return Message(self.reason, " ", self.hint) if self.hint else self.reason

    @property
    def message(self) -> Message:
        """The whole message."""
        if self.parameter is None or self.value is None:
            return self.details
        return Message(Parameter(self.parameter, self.value), ": ", self.details)

    def __str__(self) -> str:
        return self.message


class DataError(WavepickError):
    """Spectra or reference values that cannot be read or used."""


class NoModelError(DataError):
    """A fit in which no model passed the acceptance rules."""


class SettingsError(WavepickError):
    """A setting that is invalid, alone or for these data."""


class FileError(WavepickError):
    """A file that cannot be opened or written, or a fit file that is damaged."""


class Stopped(Exception):  # noqa: N818 - a request, not an error
    """The caller's stop event was set before there was any result."""


def raise_if_stopped(stop_event: Event | None) -> None:
    """Raise Stopped if `stop_event` is set."""
    if stop_event is not None and stop_event.is_set():
        raise Stopped

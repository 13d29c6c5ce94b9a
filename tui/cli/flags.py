"""Flags generated from an Options class, and help that lists them by section."""

import functools
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource

from wavepick.engine.settings import Options, Settings, format_flag
from wavepick.tui.cli import windows_arguments
lazy from wavepick.engine.workflows.method_registry import METHODS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_METAVARS = {int: "N", float: "X"}

model_option = click.option(
    "--model",
    "rank",
    type=int,
    metavar="RANK",
    help="The model, by its rank. Default: the chosen one, or else the recommended one.",
)


class _SettingFlag(click.Option):
    """A flag whose text is left unparsed, for the Options class to validate."""

    def __init__(
        self, *args: Any, options_class: type[Options], field_name: str, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.options_class = options_class
        self.field_name = field_name

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        field_info = self.options_class.model_fields[self.field_name]
        default = self.options_class.model_construct().format_value(self.field_name)
        sentences = [field_info.description or ""]
        if self.options_class is Settings and self.field_name == "method":
            # The settings layer cannot import the registry.
            sentences = [f"One or more of {', '.join(METHODS)}; or all."]
        if get_origin(field_info.annotation) is Literal:
            sentences.append(f"One of {', '.join(map(str, get_args(field_info.annotation)))}.")
        if self.multiple:
            sentences.append("The flag can be repeated.")
        if default:
            sentences.append(f"[default: {default}]")
        usage = " / ".join([*self.opts, *self.secondary_opts])
        return usage if self.is_flag else f"{usage} {self.metavar}", " ".join(sentences)


class SectionedCommand(click.Command):
    """A command whose help lists its own options, then the settings by section."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed_flags = [typed_flag.partition("=")[0] for typed_flag in args]
        if windows_arguments.IS_WINDOWS:
            args = list(map(windows_arguments.expand_home, args))
        try:
            remaining = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            # click parses -method as -m -e -t and so on, and suggests nothing.
            flags = {name for parameter in self.params for name in parameter.opts}
            for typed_flag in typed_flags:
                if typed_flag.startswith(error.option_name) and f"-{typed_flag}" in flags:
                    raise click.NoSuchOption(
                        typed_flag, possibilities=[f"-{typed_flag}"], ctx=ctx
                    ) from None
            raise
        if windows_arguments.IS_WINDOWS:
            windows_arguments.expand_positional_arguments(ctx)
        return remaining

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx) if isinstance(parameter, click.Option) else None
            if record:
                sections.setdefault(_get_section(parameter), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=22)


def _get_section(parameter: click.Parameter) -> str:
    if isinstance(parameter, _SettingFlag):
        return parameter.options_class.get_section(parameter.field_name)
    return "Options"


def add_flags(
    options_class: type[Options], keyword: str, exclude: tuple[str, ...] = ()
) -> Decorator:
    """Return a decorator that adds a flag for each field of `options_class` not in `exclude`.

    The command's parameter `keyword` receives a dict of only the flags that were typed, so that
    they can override values from other sources.
    """
    fields = {
        f"{keyword}__{field_name}": field_name
        for field_name in options_class.model_fields
        if field_name not in exclude
    }

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(**values: Any) -> Any:
            get_source = click.get_current_context().get_parameter_source
            flag_values = {name: values.pop(name) for name in fields}
            typed_values = {
                fields[name]: value
                for name, value in flag_values.items()
                if get_source(name) is ParameterSource.COMMANDLINE
            }
            return function(**values, **{keyword: typed_values})

        for name, field_name in reversed(fields.items()):
            _build_flag(options_class, field_name, name)(wrapper)
        return wrapper

    return decorate


def _build_flag(options_class: type[Options], field_name: str, name: str) -> Decorator:
    annotation = options_class.model_fields[field_name].annotation
    types = {annotation, *get_args(annotation)}
    option = functools.partial(
        click.option, cls=_SettingFlag, options_class=options_class, field_name=field_name
    )
    if bool in types:
        return option(f"{format_flag(field_name)}/{format_flag(f'no_{field_name}')}", name)
    metavar = next((text for value_type, text in _METAVARS.items() if value_type in types), "TEXT")
    return option(
        format_flag(field_name), name, metavar=metavar, multiple=get_origin(annotation) is tuple
    )

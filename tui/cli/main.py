"""The command line's entry point. Each module in `commands` defines the command of its name.

A module defines `command`, and is imported to run it or to list it in the help, so its heavy
imports must be lazy.
"""

import gc
import pkgutil
import sys
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from wavepick.engine.errors import Stopped, WavepickError
from wavepick.tui.cli import commands
from wavepick.tui.cli.console import EXIT_BAD_INPUT, EXIT_INTERRUPTED, print_stderr
from wavepick.tui.messages import format_with_flags
lazy from wavepick.tui.app.app import start_app

_GC_THRESHOLD = 200_000


class _OptionlessCommand(click.Command):
    """A command that reports an unknown flag as a missing subcommand."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            print_stderr(
                f"Error: {error.format_message()} Flags follow a command, as in "
                "wavepick fit DATA --y NAME. See wavepick --help."
            )
            ctx.exit(EXIT_BAD_INPUT)


class _LazyCommandGroup(_OptionlessCommand, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        command.name = cmd_name
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        argument = args[0]
        command_names = self.list_commands(ctx)
        if argument in command_names or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if argument.startswith("sample:") or Path(argument).exists():
            return "", _open_app, args
        close_matches = get_close_matches(argument.lower(), command_names, n=1)
        hint = (
            f"Did you mean {close_matches[0]!r}?"
            if close_matches
            else "Check the path, or see wavepick --help."
        )
        raise WavepickError(f"There is no command or file {argument!r}.", hint=hint)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Imports allocate many objects but no garbage, so collections only slow the start-up.
        gc.set_threshold(_GC_THRESHOLD)
        # click's expansion reads lot1.csv for lot[1].csv; `windows_arguments` replaces it.
        return super().main(*args, windows_expand_args=False, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt, Stopped:
            print_stderr("Stopped.")
            ctx.exit(EXIT_INTERRUPTED)
        except click.UsageError as error:
            command_path = (error.ctx or ctx).command_path.strip()
            message = f"{error.format_message()} See {command_path} --help."
        except WavepickError as error:
            message = format_with_flags(error.message)
        except MemoryError:
            message = "There is not enough memory. Use fewer rows, wavelengths or workers."
        print_stderr(f"Error: {message}")
        raise click.exceptions.Exit(EXIT_BAD_INPUT)


@click.command(cls=_OptionlessCommand)
@click.argument("file", required=False)
def _open_app(file: str | None) -> None:
    """Open the app on a data file or a fit file."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise WavepickError(
            "The app needs a terminal.",
            hint="Run it in one (over SSH, with ssh -t), or use a command: see wavepick --help.",
        )
    start_app(file)


@click.group(
    "wavepick",
    cls=_LazyCommandGroup,
    invoke_without_command=True,
    subcommand_metavar="[FILE | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="wavepick", message="%(package)s %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Calibration models from spectra, by an exact search for the few best wavelengths.

    Without a command, opens the app, on FILE if you name a data file or a fit file.

    \b
    To try it:
      wavepick sample:tecator
      wavepick fit sample:tecator --y fat
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(_open_app, file=None)

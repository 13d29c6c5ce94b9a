"""`wavepick describe`."""

from typing import Any

import click

from wavepick.engine.report.formats.text import render_text_blocks
from wavepick.engine.report.identity import iter_identity_blocks, serialize_identity
from wavepick.engine.report.tables import format_json
from wavepick.engine.store import load, save
from wavepick.engine.workflows.identity_editing import (
    IdentityOptions,
    edit_identity,
    list_property_names,
)
from wavepick.tui.cli.console import print_stderr
from wavepick.tui.cli.flags import SectionedCommand, add_flags
from wavepick.tui.cli.output import OutputWriter, add_format_option


@click.command(cls=SectionedCommand)
@click.argument("fit_file", metavar="FIT")
@add_format_option(("table", "json"), "How the identity is printed. Default: table.")
@add_flags(IdentityOptions, "identity_values")
def command(fit_file: str, format_name: str | None, identity_values: dict[str, Any]) -> None:
    """Show or set a method's title, units and specification limits.

    Changes are saved in FIT, and no model changes. Empty text clears a field.

    \b
    For example:
      wavepick describe fat.wpk --title "Fat in mince" --unit g/100g --spec-limits ..20
    """
    fit = load(fit_file)
    if identity_values:
        fit = edit_identity(fit, IdentityOptions(**identity_values))
        save(fit, fit_file, replace=True)
        print_stderr(f"Saved the method's identity in {fit_file}.")
    output = OutputWriter()
    if format_name == "json":
        output.write_content(format_json(serialize_identity(fit.identity)))
    elif blocks := list(iter_identity_blocks(fit.identity, list_property_names(fit))):
        output.write_content(render_text_blocks(blocks, output.width or 79))
    else:
        print_stderr(f"{fit_file} has no identity. See wavepick describe --help.")

import click
import pytest
from click.testing import CliRunner

from wavepick.engine.settings import Settings, format_flag
from wavepick.tui.cli.flags import SectionedCommand, add_flags


def invoke_command(*arguments):
    received_values = []

    @click.command(cls=SectionedCommand)
    @click.option("--own")
    @add_flags(Settings, "setting_values")
    def command(own, setting_values):
        received_values.append(setting_values)

    result = CliRunner().invoke(command, arguments, catch_exceptions=False, terminal_width=80)
    return received_values[0] if received_values else result.output


def test_only_typed_flags_are_passed():
    assert invoke_command("--own", "1") == {}
    assert invoke_command("--keep", "100", "--no-refit", "--stepwise", "--y", "a", "--y", "b") == {
        "keep": "100",
        "refit": False,
        "stepwise": True,
        "y": ("a", "b"),
    }


def test_settings_round_trip_through_flags():
    settings = Settings(
        y="fat", x_from=-5.5, sizes="1-3", refit=False, x_exclude=["1-2", "5-6"], sort="avg_err"
    )
    assert Settings(**invoke_command(*settings.to_cli_args())) == settings


@pytest.mark.parametrize("name", Settings.model_fields)
def test_help_lists_each_setting_under_its_section(name):
    section = (
        invoke_command("--help").split(f"\n{Settings.get_section(name)}:\n")[1].split("\n\n")[0]
    )
    assert f"  {format_flag(name)} " in section

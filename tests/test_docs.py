"""The documented commands run, the links resolve, and the settings page is up to date.

Run this file as a script to write docs/settings.md.
"""

import re
import shlex
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

from wavepick.engine.settings import Settings, format_flag
from wavepick.engine.spectra.options import ReadOptions

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INTRODUCTION = """# Settings

Each setting is a flag of `wavepick fit`, a field of the form, a keyword of `Settings` and a key
of the TOML file that `--config` reads. Flags take precedence over the file.
`wavepick fit --save-config my.toml` writes a file to edit. A boolean flag has a `--no-` form.
`cluster` is never a key of the file, so that a shared file cannot send your data anywhere.
"""
READ_OPTIONS_INTRODUCTION = """
## Reading options

These are flags of every command that reads spectra, and keywords of `read`. They are not in the
TOML file. [Data files](data.md) explains them.
"""


def format_options_table(options, names):
    lines = ["", "| Flag | Default | Meaning |", "|---|---|---|"]
    for name in names:
        field = type(options).model_fields[name]
        default = options.format_value(name)
        default_cell = f"`{default}`" if default else ""
        description = field.description
        if get_origin(field.annotation) is Literal:
            choices = ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
            description += f" One of {choices}."
        lines.append(f"| `{format_flag(name)}` | {default_cell} | {description} |")
    return "\n".join(lines) + "\n"


def build_settings_page():
    page = INTRODUCTION
    for section in dict.fromkeys(map(Settings.get_section, Settings.model_fields)):
        names = [name for name in Settings.model_fields if Settings.get_section(name) == section]
        page += f"\n## {section}\n" + format_options_table(Settings(), names)
    return (
        page
        + READ_OPTIONS_INTRODUCTION
        + format_options_table(ReadOptions(), ReadOptions.model_fields)
    )


def test_settings_page_is_up_to_date():
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == build_settings_page()


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_documented_commands_run(page, tmp_path, monkeypatch):
    from support.command_line import run_cli  # not importable when this file runs as a script

    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text(encoding="utf-8").replace("\\\n", "")
    commands = [
        shlex.split(line, comments=True)
        for line in re.findall(r"^uv run wavepick (.*)", text, re.M)
    ]
    commands = [
        arguments for arguments in commands if arguments and not arguments[0].startswith("sample:")
    ]
    assert commands
    for arguments in commands:
        result = run_cli(*arguments)
        if "-o" in arguments:
            assert (tmp_path / arguments[arguments.index("-o") + 1]).stat().st_size
        else:
            assert result.output


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


if __name__ == "__main__":
    (ROOT / "docs" / "settings.md").write_text(
        build_settings_page(), encoding="utf-8", newline="\n"
    )

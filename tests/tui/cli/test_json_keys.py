"""Users' programs read these keys. A line of json_keys.txt may be added, but never changed.

Each line has an output's name, the path of a JSON object in it, and that object's keys.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.command_line import run_cli, write_csv
from support.fit_factories import make_spectra
from wavepick.engine import export, load
from wavepick.engine.report.overview import build_overview

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "engine" / "store" / "version_1"
COMMANDS = {
    "fit": "fit meat.csv --y fat --sizes 1-2 --nested 3 --workers 1 --method glm,pls --factors 3",
    "estimate": "estimate meat.csv --y fat --sizes 1 --nested 0 --workers 1",
    "models": "models numbers.wpk",
    "summary": "summary numbers.wpk --code",
    "summary_classes": "summary classes.wpk",
    "predict": "predict numbers.wpk numbers.csv",
    "predict_classes": "predict classes.wpk classes.csv",
    "merit": "predict numbers.wpk numbers.csv --merit",
    "merit_classes": "predict classes.wpk classes.csv --merit",
    "diagnose": "diagnose numbers.wpk",
    "explore": "explore meat.csv",
    "transfer": "transfer numbers.wpk --primary numbers.csv --secondary second.csv -o moved.wpk",
}


def collect_keys(document, path=""):
    """Yield (path of an object, key) for every key in `document`."""
    if isinstance(document, list):
        for item in document:
            yield from collect_keys(item, path)
    elif isinstance(document, dict):
        if isinstance(document.get("type"), str):
            path += f"<{document['type']}>"
        for key, value in document.items():
            yield path or "/", key
            yield from collect_keys(value, f"{path}/{key}")


def build_document(name):
    fits = {stem: load(FIXTURE_DIRECTORY / f"{stem}.wpk") for stem in ("numbers", "classes")}
    if name == "overview":
        return build_overview(fits["numbers"])
    if name == "export":
        return [
            json.loads(export(fit, rank, "json", include_data=True))
            for fit in fits.values()
            for rank in range(1, len(fit.models) + 1)
        ]
    write_csv(Path("meat.csv"), make_spectra())
    first_data = fits["numbers"].data
    write_csv(Path("second.csv"), replace(first_data, values=first_data.values * 0.99))
    for stem, fit in fits.items():
        shutil.copy(FIXTURE_DIRECTORY / f"{stem}.wpk", ".")
        write_csv(Path(f"{stem}.csv"), fit.data)
    return json.loads(run_cli(*COMMANDS[name].split(), "--format", "json").stdout)


@pytest.mark.parametrize("name", ["overview", "export", *COMMANDS])
def test_json_keys_are_unchanged(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = Path(__file__).with_name("json_keys.txt").read_text(encoding="utf-8").splitlines()
    expected = {
        (path, key)
        for output_name, path, *keys in (line.split("\t") for line in lines)
        if output_name == name
        for key in keys
    }
    assert expected
    assert expected - set(collect_keys(build_document(name))) == set()

"""Reading the spectra that a command's DATA argument names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wavepick.engine.errors import SettingsError
from wavepick.engine.settings import format_flag
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.reading import read
from wavepick.engine.spectra.sources import find_files
from wavepick.engine.store import is_fit_file, load
from wavepick.tui.cli.console import print_stderr


def list_input_files(sources: Sequence[str], read_options: dict[str, Any]) -> list[Path]:
    """Return every file that reading `sources` opens, including the reference file."""
    reference_file = ReadOptions(**read_options).references
    return find_files(sources, reference_file)[0] + (
        [Path(reference_file).expanduser()] if reference_file else []
    )


def read_data(sources: Sequence[str], read_options: dict[str, Any]) -> Spectra:
    """Read `sources` and print a summary. A fit file gives all of its rows."""
    fit_file = next(filter(is_fit_file, sources), None)
    if fit_file is None:
        return print_data_summary(read(sources, **read_options))
    check_no_extra_inputs(
        fit_file, [*(name for name in sources if name != fit_file), *map(format_flag, read_options)]
    )
    return print_data_summary(load(fit_file).data)


def check_no_extra_inputs(fit_file: str, extras: Sequence[str]) -> None:
    """Raise SettingsError if any source or flag in `extras` accompanies `fit_file`."""
    if extras:
        raise SettingsError(
            f"{fit_file} brings its own data, so {extras[0]} cannot go with it.",
            hint="Remove one of the two.",
        )


def print_data_summary(spectra: Spectra) -> Spectra:
    """Print the size and axis of `spectra`, so that a misread column is noticed. Return them."""
    count_text = "1 spectrum" if len(spectra) == 1 else f"{len(spectra):,} spectra"
    unit_text = f", in {spectra.value_unit}" if spectra.value_unit else ""
    print_stderr(
        f"{spectra.name}: {count_text} of {spectra.axis.describe()}{unit_text}.", *spectra.notes
    )
    return spectra

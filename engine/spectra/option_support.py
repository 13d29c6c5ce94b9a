"""The check that each reading option applies to some file of the input."""

import logging
from collections.abc import Sequence
from pathlib import Path

from wavepick.engine.errors import Parameter, SettingsError, WavepickError
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.registry import list_readers, select_reader
from wavepick.engine.utils.formatting import format_list

logger = logging.getLogger(__name__)

_LAB_SHEET_OPTIONS = ("decimal", "encoding")


def check_option_support(paths: Sequence[Path], options: ReadOptions) -> list[str]:
    """Raise SettingsError for an option that applies to none of `paths` and not to the lab sheet.

    Return a note for each option that applies to only some of their formats.
    """
    if options.reference_id is not None and options.references is None:
        raise SettingsError(
            "there is no lab sheet.",
            "reference_id",
            value=options.reference_id,
            hint=t"Name it with {Parameter('references')}.",
        )
    reader_options = {name for reader in list_readers() for name in reader.options}
    requested = {name: value for name, value in options.changed().items() if name in reader_options}
    options_by_format = _get_options_by_format(paths) if requested else {}
    notes = []
    for name, value in requested.items():
        formats = [key for key, supported in options_by_format.items() if name not in supported]
        if not formats:
            continue
        is_for_lab_sheet = options.references is not None and name in _LAB_SHEET_OPTIONS
        if len(formats) == len(options_by_format) and not is_for_lab_sheet:
            example = paths[0].name if len(paths) == 1 else "these"
            raise SettingsError(
                f"it does not apply to {format_list(formats)} files such as {example}.",
                name,
                value=value,
                hint="Leave it out.",
            )
        label = name.replace("_", " ")
        notes.append(f"The {label} option does not apply to the {format_list(formats)} files.")
    return notes


def _get_options_by_format(paths: Sequence[Path]) -> dict[str, tuple[str, ...]]:
    options_by_format = {}
    for path in paths:
        try:
            reader = select_reader(path)
        except WavepickError:  # raised again when the file is read
            logger.debug("Cannot select a reader for %s", path, exc_info=True)
        else:
            options_by_format[reader.name] = reader.options
    return options_by_format

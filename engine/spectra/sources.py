"""Expansion of data sources (files, directories, globs, samples) to file paths."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path

from wavepick.engine.errors import DataError, FileError
from wavepick.engine.spectra.quoting import format_quoted_list
from wavepick.engine.spectra.readers.file_content import read_file_header
from wavepick.engine.spectra.readers.registry import has_known_suffix, has_spectra_content
from wavepick.engine.spectra.readers.unsupported import check_supported
from wavepick.engine.utils.files import is_same_file
from wavepick.engine.utils.formatting import format_count

logger = logging.getLogger(__name__)

Sources = str | Path | Sequence[str | Path]

SAMPLE_DATASETS = {
    "tecator": "Minced meat, near infrared: moisture, fat and protein",
    "coffee": "Coffee of three origins",
}
# Backups and unfinished copies have the content of spectra.
_COPY_SUFFIXES = ("~", ".bak", ".old", ".orig", ".tmp", ".part", ".partial", ".crdownload")


def find_input_files(
    source: Sources, references: str | None, results: Iterable[Path]
) -> tuple[list[Path], list[str]]:
    """Return the result of `find_files` without `results`, which may be in the same directory."""
    candidates, notes = find_files(source, references)
    result_paths = list(results)
    paths = [
        path
        for path in candidates
        if not any(is_same_file(path, result) for result in result_paths)
    ]
    if not paths:
        raise DataError(
            f"There is no file but the results, {candidates[0]}.", hint="Name the spectra."
        )
    return paths, notes


def find_files(source: Sources, references: str | None) -> tuple[list[Path], list[str]]:
    """Return the paths that `source` expands to, and notes on skipped directory entries.

    The lab sheet `references` is excluded from directory listings.
    """
    paths: list[Path] = []
    notes: list[str] = []
    for entry in [source] if isinstance(source, str | Path) else source:
        is_sample = str(entry).startswith("sample:")
        path = _get_sample_path(str(entry)) if is_sample else Path(entry).expanduser()
        if path.is_dir():
            paths += _list_spectra_files(path, references, notes)
        elif re.search(r"[*?]", path.name) and not path.exists():  # Windows does not expand globs
            paths += sorted(path.parent.glob(path.name), key=_get_natural_sort_key) or [path]
        else:
            paths.append(path)
    if not paths:
        raise DataError("No data were given.", hint="Name a file, a directory or sample:tecator.")
    return paths, notes


def _get_sample_path(source: str) -> Path:
    name = source.removeprefix("sample:").strip().lower()
    if name not in SAMPLE_DATASETS:
        choices = ", ".join(f"sample:{dataset_name}" for dataset_name in SAMPLE_DATASETS)
        raise DataError(f"There is no {source}.", hint=f"Choose one of {choices}.")
    return Path(str(resources.files("wavepick.samples") / f"{name}.csv"))


def _list_spectra_files(directory: Path, references: str | None, notes: list[str]) -> list[Path]:
    try:
        entries = sorted(directory.iterdir(), key=_get_natural_sort_key)
    except OSError as error:
        raise FileError(
            f"Cannot list the directory {directory}.", hint="Check its permissions."
        ) from error
    sheet_path = Path(references).expanduser() if references else None
    paths = []
    skipped_paths = []
    for path in entries:
        is_sheet = sheet_path is not None and is_same_file(path, sheet_path)
        if is_sheet or path.name.startswith((".", "~$")):
            continue
        if _is_spectra_file(path):
            paths.append(path)
        else:
            skipped_paths.append(path)
    if not paths:
        _check_formats_supported(skipped_paths)
        raise DataError(
            f"The directory {directory} holds no files of spectra.", hint="Name one that does."
        )
    if skipped_names := [path.name for path in skipped_paths]:
        item_count = format_count(len(skipped_names), "item")
        notes.append(f"Skipped {item_count}: {format_quoted_list(skipped_names)}.")
    return paths


def _check_formats_supported(paths: list[Path]) -> None:
    """Raise DataError if any of `paths` has a known format that no reader supports."""
    candidates = list(filter(_is_candidate_file, paths))
    # The most frequent suffix is checked first, so that the error names a scan and not a report.
    suffix_counts = Counter(path.suffix.lower() for path in candidates)
    for path in sorted(candidates, key=lambda path: -suffix_counts[path.suffix.lower()]):
        check_supported(str(path), read_file_header(path))


def _is_candidate_file(path: Path) -> bool:
    is_copy = path.name.lower().endswith(_COPY_SUFFIXES)
    return not is_copy and path.stem.lower() != "readme" and path.is_file()


def _is_spectra_file(path: Path) -> bool:
    if not _is_candidate_file(path):
        return False
    if has_known_suffix(path):  # even if it is damaged, so that its error is reported
        return True
    try:
        return has_spectra_content(read_file_header(path))
    except FileError:
        logger.debug("Cannot read the header of %s", path, exc_info=True)
        return False


def _get_natural_sort_key(path: Path) -> tuple[str, str]:
    """Return a platform-independent key that sorts scan2 before scan10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path.name

"""Spectrum ids: generation, normalization, matching and deduplication."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from wavepick.engine.spectra.dataset import Spectra

_FORMULA_ESCAPE = re.compile(r"^'(?=[=+\-@])")  # as `convert` writes the id -20C


class RowNumber(str):
    """The generated id of an unnamed row. It is valid only within its file."""

    __slots__ = ()


class OpusScanId(str):
    """An OPUS file name, whose extension numbers the scans of one sample."""

    __slots__ = ()


class DeduplicatedId(str):
    """A duplicate id with a generated suffix such as `#2`, as opposed to a name like `Lot #2`."""

    __slots__ = ()


def strip_zero_padding(name: str) -> str:
    """Return 7 for 007 or 7.0, which spreadsheets interconvert. Other names are unchanged."""
    match = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", name) if len(name) <= 100 else None
    return match[1] if match else name


def normalize_id(name: str) -> str:
    """Return a key for `name` that ignores case, spacing, zero padding and formula escapes."""
    unescaped = strip_zero_padding(_FORMULA_ESCAPE.sub("", name))
    return " ".join(unicodedata.normalize("NFKC", unescaped).casefold().split())


def find_rows_by_id(ids: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return each name's index in `ids`: the exact match, a unique normalized match, or -1."""
    exact_rows = {name: row for row, name in enumerate(ids)}
    normalized_rows: dict[str, int] = {}
    for row, key in enumerate(map(normalize_id, ids)):
        normalized_rows[key] = -1 if key in normalized_rows else row
    rows = [exact_rows.get(name, -1) for name in names]
    # Where 7 and 007 are both named, they are two samples.
    matched_rows = set(rows)
    normalized_rows = {key: row for key, row in normalized_rows.items() if row not in matched_rows}
    pairs = zip(names, rows, strict=True)
    return [row if row >= 0 else normalized_rows.get(normalize_id(name), -1) for name, row in pairs]


def get_sample_id(name: str) -> str:
    """Return `name` without its scan number if it is an `OpusScanId`, else unchanged."""
    return name.rpartition(".")[0] if isinstance(name, OpusScanId) else name


def generate_ids(stem: str, spectrum_count: int) -> tuple[str, ...]:
    """Return `stem` for a single spectrum, else `stem:1`, `stem:2` and so on."""
    return (
        (stem,)
        if spectrum_count == 1
        else tuple(f"{stem}:{index + 1}" for index in range(spectrum_count))
    )


def prefix_row_numbers(spectra: Spectra, prefix: str) -> Spectra:
    """Return `spectra` with `prefix` before each `RowNumber`, to make it unique across files."""
    if not prefix and not spectra.skipped:
        return spectra

    def add_prefix(name: str) -> str:
        return RowNumber(f"{prefix}{name}") if isinstance(name, RowNumber) else name

    skipped = tuple((str(add_prefix(name)), reason) for name, reason in spectra.skipped)
    return replace(spectra, ids=tuple(map(add_prefix, spectra.ids)), skipped=skipped)


def deduplicate_ids(spectra: Spectra, id_counts: Counter[str]) -> Spectra:
    """Return `spectra` with a repeated id `a` renamed `a#2`, and update `id_counts`."""
    ids = list(map(str, spectra.ids))
    if len(set(ids)) == len(ids) and id_counts.keys().isdisjoint(ids):
        id_counts.update(ids)
        return replace(spectra, ids=tuple(ids))
    ids.clear()
    for original_id in spectra.ids:
        name = str(original_id)
        while id_counts[name]:
            name = DeduplicatedId(f"{original_id}#{id_counts[original_id] + 1}")
            id_counts[original_id] += 1
        id_counts[name] = 1
        ids.append(name)
    return replace(spectra, ids=tuple(ids))

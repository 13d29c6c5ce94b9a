"""Grouping of replicate scans by sample, from ids or from a column."""

import re
from collections.abc import Sequence
from dataclasses import replace

from wavepick.engine.errors import SettingsError
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.quoting import format_quoted_list
from wavepick.engine.spectra.readers.assembly import deduplicate_headers
from wavepick.engine.spectra.readers.tabular.headers import is_sample_header
from wavepick.engine.spectra.sample_ids import RowNumber
from wavepick.engine.utils.formatting import format_count

_MIN_DISTINCT_SAMPLES = 5


def extract_sample_ids(ids: Sequence[str], pattern: str) -> list[str | None]:
    """Return the sample id within each of `ids`, or None where `pattern` does not match."""
    if "{id}" in pattern:
        parts = re.split(r"(\{id\}|\*|\?)", pattern)
        # {id} is greedy: with {id}_*, a_b_1 is a scan of a_b.
        wildcard_patterns = {"{id}": "(.+)", "*": ".*?", "?": "."}
        pattern = (
            "(?i)^" + "".join(wildcard_patterns.get(part, re.escape(part)) for part in parts) + "$"
        )
    regex = re.compile(pattern)
    matches = map(regex.search, ids)
    return [(match[min(regex.groups, 1)] or None) if match else None for match in matches]


def apply_id_pattern(
    spectra: Spectra, pattern: str, *, is_complete: bool
) -> tuple[Spectra, list[str]]:
    """Return `spectra` with a note on unmatched ids, and each spectrum's sample id.

    An unmatched id is its own sample. If `is_complete`, at least one id must match.
    """
    extracted_ids = extract_sample_ids(spectra.ids, pattern)
    if pattern.endswith("{id}:*"):  # a file's only spectrum is `name`, not `name:1`
        single_ids = extract_sample_ids(spectra.ids, pattern.removesuffix(":*"))
        extracted_ids = [
            sample or single for sample, single in zip(extracted_ids, single_ids, strict=True)
        ]
    unmatched_ids = [
        name for name, sample in zip(spectra.ids, extracted_ids, strict=True) if sample is None
    ]
    if is_complete and len(unmatched_ids) == len(extracted_ids):
        raise SettingsError(
            f"it matches none of the ids {format_quoted_list(unmatched_ids)}.",
            "id_pattern",
            value=pattern,
            hint="Write an id with {id} for the sample and * for the rest, such as S{id}_*.",
        )
    if unmatched_ids:
        id_count = format_count(len(unmatched_ids), "id")
        note = f"The id pattern does not match {id_count}: {format_quoted_list(unmatched_ids)}."
        spectra = replace(spectra, notes=(*spectra.notes, note))
    pairs = zip(spectra.ids, extracted_ids, strict=True)
    return spectra, [
        name if isinstance(name, RowNumber) else sample or name for name, sample in pairs
    ]


def assign_groups(spectra: Spectra, samples: Sequence[str], *, is_explicit: bool) -> Spectra:
    """Return `spectra` with `group_column` set from repeats in `samples` or a sample column.

    If `is_explicit`, `samples` come from an id pattern and override the file's column.
    """
    samples = tuple(samples)
    file_header = spectra.group_column or _find_sample_column(spectra)
    if len(set(samples)) == len(samples):
        return _set_group_column(spectra, file_header) if file_header else spectra
    if file_header and not is_explicit:
        samples = _merge_groupings(spectra.columns[file_header], samples)
    equal_columns = (name for name, cells in spectra.columns.items() if cells == samples)
    header = next(equal_columns, deduplicate_headers([*spectra.columns, "sample"])[-1])
    return _set_group_column(replace(spectra, columns={header: samples, **spectra.columns}), header)


def _find_sample_column(spectra: Spectra) -> str | None:
    for header, cells in spectra.columns.items():
        if is_sample_header(header):
            names = list(filter(None, cells))
            # A column with few distinct values holds categories, not sample ids.
            if _MIN_DISTINCT_SAMPLES <= len(set(names)) < len(names):
                return header
    return None


def _merge_groupings(names: Sequence[str], samples: Sequence[str]) -> tuple[str, ...]:
    """Return `names`, with those that share an entry of `samples` replaced by one of them."""
    parents: dict[str, str] = {}

    def find_root(name: str) -> str:
        while name in parents:
            name = parents[name]
        return name

    first_names: dict[str, str] = {}
    for name, sample in zip(names, samples, strict=True):
        if name:
            root = find_root(first_names.setdefault(sample, name))
            if find_root(name) != root:
                parents[find_root(name)] = root
    return tuple(find_root(first_names.get(sample, sample)) for sample in samples)


def _set_group_column(spectra: Spectra, header: str) -> Spectra:
    sample_count = format_count(len(set(spectra.columns[header])), "sample")
    note = f"{len(spectra):,} scans of {sample_count}, grouped by the column {header!r}."
    return replace(spectra, group_column=header, notes=(*spectra.notes, note))


def get_sample_column(spectra: Spectra) -> list[str] | None:
    """Return the cells of the group column or a sample column, or None if there is neither."""
    if spectra.group_column:
        return list(spectra.columns[spectra.group_column])
    return next(
        (list(cells) for header, cells in spectra.columns.items() if is_sample_header(header)), None
    )

"""Excluded samples and their reasons, from the settings and the exclusion file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.readers.tabular.table_rows import read_rows
from wavepick.engine.spectra.sample_names import get_sample_names
from wavepick.engine.utils.formatting import format_list

IdResolver = Callable[[str], list[str]]
"""Maps an id or a sample name, as the user typed it, to the ids of the matching rows."""

_DUPLICATE_ID_PATTERN = re.compile(r"(.+)#\d+")
_ID_HEADER_PATTERN = re.compile(
    r"[#\s]*(sample|spectrum|scan|)[\s_-]*(ids?|name|no\.?|nr\.?|number|)", re.IGNORECASE
)


def collect_exclusions(
    data: Spectra, settings: Settings, initial_exclusions: Mapping[str, str]
) -> dict[str, str]:
    """Return the reason for each id in `initial_exclusions`, `exclude_file` and `exclude`.

    An exact id in `initial_exclusions` excludes only that row, not rows with a duplicate id.
    """
    known_ids = set(data.ids)
    resolve_ids = _build_id_resolver(data.ids, get_sample_names(data, settings.group) or ())
    exclusions = {name: reason for name, reason in initial_exclusions.items() if name in known_ids}

    def add_exclusion(name: str, reason: str, location: str | Parameter, parameter: str) -> None:
        row_ids = resolve_ids(name)
        if not row_ids:
            raise SettingsError(
                t"{location}: no sample has the id {name.strip()!r}.",
                parameter,
                hint=f"The ids are {format_list(data.ids, 4)}.",
            )
        for row_id in row_ids:
            exclusions[row_id] = reason or exclusions.get(row_id, "")

    for name, reason in initial_exclusions.items():
        if name not in known_ids:
            add_exclusion(name, reason, "The exclusions", "exclude_file")
    if settings.exclude_file:
        file_name = Path(settings.exclude_file).name
        for line_number, name, reason in _iter_file_entries(settings.exclude_file, resolve_ids):
            add_exclusion(name, reason, f"{file_name}, line {line_number}", "exclude_file")
    for item in settings.exclude:
        names = [item] if resolve_ids(item) else filter(str.strip, item.split(","))
        for name in names:
            add_exclusion(name, "", Parameter("exclude"), "exclude")
    return exclusions


def _build_id_resolver(ids: Sequence[str], sample_names: Sequence[str]) -> IdResolver:
    """Return a resolver: `a` matches every row with that id in the file, and `a#1` the first.

    A name that is not an id matches the scans of the sample with that name.
    """
    by_id: dict[str, list[str]] = {name: [name] for name in ids}
    for name in ids:
        if (match := _DUPLICATE_ID_PATTERN.fullmatch(name)) and match[1] in by_id:
            by_id[match[1]].append(name)
            by_id.setdefault(f"{match[1]}#1", [match[1]])
    by_sample = defaultdict(list)
    for name, sample in zip(ids, sample_names, strict=False):
        by_sample[_normalise_name(sample)].append(name)
    by_sample.pop("", None)
    by_normalised_name = by_sample | {
        _normalise_name(name): row_ids for name, row_ids in by_id.items()
    }
    return lambda name: by_id.get(name.strip()) or by_normalised_name.get(_normalise_name(name), [])


def _normalise_name(name: str) -> str:
    return " ".join(name.casefold().split())


def _iter_file_entries(path: str, resolve_ids: IdResolver) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, id and reason of each row, skipping titles, headers and comments."""
    rows = list(read_rows(path))
    first_entry_index = 0
    id_column = None
    for index, (_, cells) in enumerate(rows):
        # A title never starts with an id, so the entries begin at the first row that does.
        if resolve_ids(_parse_id_and_reason(cells, None, resolve_ids)[0]):
            break
        id_columns = [
            position
            for position, cell in enumerate(cells)
            if cell and _ID_HEADER_PATTERN.fullmatch(cell)
        ]
        if id_columns:
            first_entry_index = index + 1
            id_column = id_columns[0]
            break
    for line_number, cells in rows[first_entry_index:]:
        name, reason = _parse_id_and_reason(cells, id_column, resolve_ids)
        is_comment = next(filter(None, cells)).startswith("#")
        is_header = bool(name and _ID_HEADER_PATTERN.fullmatch(name))
        if resolve_ids(name) or not (is_comment or is_header):
            yield line_number, name, reason


def _parse_id_and_reason(
    cells: list[str], id_column: int | None, resolve_ids: IdResolver
) -> tuple[str, str]:
    """Return the id and the reason. `id_column` defaults to the first non-empty cell."""
    if id_column is None:
        id_column = next(position for position, cell in enumerate(cells) if cell)
    reason_cells = [*cells, *[""] * id_column]
    name = reason_cells.pop(id_column)
    # The id and the reason may be separated by a space only.
    if name and not resolve_ids(name) and resolve_ids(name.split()[0]):
        name, *reason_prefix = name.split(maxsplit=1)
        reason_cells = reason_prefix + reason_cells
    return name, ", ".join(filter(None, reason_cells))

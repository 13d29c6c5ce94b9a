"""The entry points for reading spectra."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from wavepick.engine.errors import DataError, SettingsError, WavepickError
from wavepick.engine.spectra import limits, sample_ids
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.combine import concatenate, unify_percent_units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.interpolation import resample_to_common_axis
from wavepick.engine.spectra.option_support import check_option_support
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list
from wavepick.engine.spectra.readers.file_content import find_assumed_encoding
from wavepick.engine.spectra.readers.registry import ReaderSpec, select_reader
from wavepick.engine.spectra.readers.tabular.layout import AmbiguousLayoutError
from wavepick.engine.spectra.references import ReferenceSheet
from wavepick.engine.spectra.sample_groups import apply_id_pattern, assign_groups
from wavepick.engine.spectra.sources import SAMPLE_DATASETS, Sources, find_files

__all__ = ["SAMPLE_DATASETS", "Sources", "Unreadable", "read", "read_each"]

MAX_CHUNK_VALUES = 1_000_000


@dataclass(frozen=True)
class Unreadable:
    """A file or spectrum that could not be read: its name, and the error message."""

    name: str
    message: str


def read(source: Sources, *, model_axis: Axis | None = None, **options: Any) -> Spectra:
    """Return all the spectra in `source`, concatenated.

    Args:
        source: A file, a directory or `sample:NAME`, or a sequence of them.
        model_axis: A calibration's axis, which settles a table whose layout is ambiguous.
        **options: Fields of `ReadOptions`.
    """
    read_options = ReadOptions(**options)
    paths, notes = find_files(source, read_options.references)
    notes += check_option_support(paths, read_options)
    sheet = _load_reference_sheet(read_options)
    parts = []
    row_count = 0
    for path, prefix in zip(paths, _get_row_prefixes(paths), strict=True):
        for part in _read_file(path, read_options, None, prefix, model_axis):
            row_count += len(part)
            limits.check_shape("The input", row_count, len(part.axis))
            parts.append(part)
    spectra = _join_parts(parts, resample=read_options.resample)
    directories = {path.resolve().parent for path in paths}
    if len(paths) > 1 and len(directories) == 1:
        spectra = replace(spectra, name=directories.pop().name)
    elif len(paths) == 1 and len(parts) > 1:
        spectra = replace(spectra, name=paths[0].name)
    spectra = replace(spectra, notes=(*notes, *spectra.notes))
    spectra, sample_names = _join_references(spectra, sheet, read_options, is_complete=True)
    spectra = assign_groups(spectra, sample_names, is_explicit=read_options.id_pattern is not None)
    spectra = sample_ids.deduplicate_ids(spectra, Counter())
    for row_filter in read_options.rows:
        filtered = _filter_rows(spectra, row_filter)
        if not len(filtered):
            column = spectra.get_column(row_filter.partition("=")[0])
            raise SettingsError(
                f"no row of {spectra.name} matches.",
                "rows",
                value=row_filter,
                hint=f"The column holds {format_quoted_list(dict.fromkeys(column))}.",
            )
        spectra = filtered
    return spectra


def read_each(
    source: Sources, *, model_axis: Axis | None = None, **options: Any
) -> Iterator[Spectra | Unreadable]:
    """Yield the spectra in `source` file by file, and long tables in chunks of bounded size.

    A file that cannot be read yields `Unreadable`, and iteration continues. Each chunk has its own
    file's axis, and no inferred groups.

    Args:
        source: A file, a directory or `sample:NAME`, or a sequence of them.
        model_axis: A calibration's axis, which settles a table whose layout is ambiguous.
        **options: Fields of `ReadOptions`, except `resample`.
    """
    read_options = ReadOptions(**options)
    if read_options.resample:
        raise SettingsError(
            "read_each keeps each file's axis.", "resample", value=True, hint="Give it to predict."
        )
    paths, notes = find_files(source, read_options.references)
    notes += check_option_support(paths, read_options)
    sheet = _load_reference_sheet(read_options)
    id_counts: Counter[str] = Counter()
    has_yielded = False
    for path, prefix in zip(paths, _get_row_prefixes(paths), strict=True):
        try:
            for part in _read_file(path, read_options, MAX_CHUNK_VALUES, prefix, model_axis):
                part, _ = _join_references(part, sheet, read_options, is_complete=False)
                part = sample_ids.deduplicate_ids(part, id_counts)
                for row_filter in read_options.rows:
                    part = _filter_rows(part, row_filter)
                notes += part.notes
                if len(part):
                    yield replace(part, value_unit=str(part.value_unit), notes=tuple(notes))
                    notes = []
                    has_yielded = True
                else:
                    yield from starmap(Unreadable, part.skipped)
        except WavepickError as error:
            yield Unreadable(path.name, error.message)
            has_yielded = True
    if not has_yielded:
        raise DataError(
            "no row matches.",
            "rows",
            value=read_options.format_value("rows"),
            hint="Check the values.",
        )


def _join_parts(parts: list[Spectra], *, resample: bool) -> Spectra:
    parts = unify_percent_units(parts)
    if resample:
        parts = resample_to_common_axis(parts)
    return concatenate(parts, can_resample=not resample)


def _get_row_prefixes(paths: list[Path]) -> list[str]:
    """Return the prefix of each file's row numbers: its stem, or its path if stems repeat."""
    if len(paths) == 1:
        return [""]
    stem_counts = Counter(path.stem for path in paths)
    return [f"{path.stem if stem_counts[path.stem] == 1 else path.as_posix()}:" for path in paths]


def _read_file(
    path: Path,
    options: ReadOptions,
    max_values: int | None,
    row_prefix: str,
    model_axis: Axis | None,
) -> Iterator[Spectra]:
    reader = select_reader(path)
    is_encoding_detected = "encoding" in reader.options and options.encoding is None
    for part in _read_chunks(reader, path, options, max_values, model_axis):
        if is_encoding_detected and not _has_only_ascii_text(part):
            is_encoding_detected = False
            if encoding := find_assumed_encoding(path):
                note = f"Assumed the encoding {encoding}; the encoding option selects another."
                part = replace(part, notes=(*part.notes, note))
        yield sample_ids.prefix_row_numbers(part, row_prefix)


def _read_chunks(
    reader: ReaderSpec,
    path: Path,
    options: ReadOptions,
    max_values: int | None,
    model_axis: Axis | None,
) -> Iterator[Spectra]:
    try:
        yield from reader.read_chunks(path, options, max_values)
    except AmbiguousLayoutError as error:  # raised before the first chunk
        if model_axis is None or (layout := error.match_layout(model_axis)) is None:
            raise
        yield from reader.read_chunks(path, options.replace(layout=layout), max_values)


def _has_only_ascii_text(spectra: Spectra) -> bool:
    texts = chain(spectra.ids, spectra.axis.labels, spectra.columns, *spectra.columns.values())
    return all(map(str.isascii, texts))


def _load_reference_sheet(options: ReadOptions) -> ReferenceSheet | None:
    if options.references is None:
        return None
    return ReferenceSheet(Path(options.references).expanduser(), options)


def _join_references(
    spectra: Spectra, sheet: ReferenceSheet | None, options: ReadOptions, *, is_complete: bool
) -> tuple[Spectra, list[str]]:
    """Return `spectra` with the columns of `sheet`, and the sample id of each spectrum."""
    sample_names = list(spectra.ids)
    if options.id_pattern is not None:
        spectra, sample_names = apply_id_pattern(
            spectra, options.id_pattern, is_complete=is_complete
        )
    if sheet is None:
        return spectra, list(map(sample_ids.get_sample_id, sample_names))
    if options.id_pattern is None:
        sample_names = sheet.select_join_keys(spectra)
    return sheet.join(spectra, sample_names, is_complete=is_complete)


def _filter_rows(spectra: Spectra, row_filter: str) -> Spectra:
    header, _, values = row_filter.partition("=")
    accepted_values = {value.strip().casefold() for value in [values, *values.split(",")]}
    cells = spectra.get_column(header)
    return spectra.take(
        [row for row, cell in enumerate(cells) if cell.casefold() in accepted_values]
    )

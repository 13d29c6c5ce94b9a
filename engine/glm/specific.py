"""Parsing and formatting of specific models: user-specified wavelengths, one model per line."""

import csv
import os
import re
from pathlib import Path

import numpy as np

from wavepick.engine.errors import SettingsError
from wavepick.engine.models.model import Model
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.readers.tabular.table_rows import read_rows
from wavepick.engine.utils.arrays import FloatArray, IntArray

_INLINE_SPEC_PATTERN = re.compile(r"\d+\s*,")
_SPEC_LINE_PATTERN = re.compile(r'(?:"[^"]*"|[^;])+')
_COUNT_PREFIX_PATTERN = re.compile(r"\s*\d+ *([,;\t ])")
_NUMBERS_PATTERN = re.compile(r"[-\d.\s]+")
_UNIT_SUFFIX_PATTERN = re.compile(r"\s*(nm|[uμ]m|cm-1)$", re.IGNORECASE)
_FORMAT_HINT = "Give the count, then that many wavelengths, as in 3,1650,1675,1745."


def format_specific_model(model: Model) -> str:
    """Return the specific-models line that lists the wavelengths of `model`."""
    return _format_line(list(model.labels))


def _format_line(labels: list[str]) -> str:
    return ",".join([str(len(labels)), *map(_quote_label, labels)])


def _quote_label(label: str) -> str:
    if set(label) & set(',;"'):
        return '"' + label.replace('"', '""') + '"'
    return label


def resolve_specific_setting(setting: str) -> str:
    """Return the validated lines of `setting`, a path or inline text, joined by semicolons."""
    # Path.is_file would raise on text that is too long to be a file name.
    if _INLINE_SPEC_PATTERN.match(setting) and not os.path.isfile(setting):  # noqa: PTH113
        rows = [
            (f"Specific model {line_number}", _split_tokens([line]))
            for line_number, line in enumerate(_SPEC_LINE_PATTERN.findall(setting), 1)
        ]
    else:
        rows = [
            (f"{Path(setting).name}, line {line_number}", _split_tokens(row))
            for line_number, row in read_rows(setting)
        ]
    rows = [
        (location, tokens) for location, tokens in rows if tokens and not tokens[0].startswith("#")
    ]
    # Lines before the first number are a title. If there is no number, every line is validated.
    numeric_indices = (
        index
        for index, (_, tokens) in enumerate(rows)
        if any(map(_NUMBERS_PATTERN.fullmatch, tokens))
    )
    rows = rows[next(numeric_indices, 0) :]
    for location, tokens in rows:
        if len(tokens) < 2 or not re.fullmatch(rf"0*{len(tokens) - 1}(\.0*)?", tokens[0]):
            raise SettingsError(
                f"{location}: {','.join(tokens)!r} is not a model.", "specific", hint=_FORMAT_HINT
            )
    return "; ".join(dict.fromkeys(_format_line(tokens[1:]) for _, tokens in rows))


def _split_tokens(cells: list[str]) -> list[str]:
    # An appended line may use a different delimiter from the rest of the file.
    if len(cells) == 1 and (match := _COUNT_PREFIX_PATTERN.match(cells[0])):
        cells = next(csv.reader([cells[0].strip()], delimiter=match[1], skipinitialspace=True))
    tokens = []
    for cell in filter(None, map(str.strip, cells)):
        tokens += cell.split() if _NUMBERS_PATTERN.fullmatch(cell) else [cell]
    return tokens


def find_named_columns(labels: list[str], axis: Axis) -> IntArray:
    """Return the index in `axis` of each of `labels`, which may have a unit; -1 if it is absent."""
    numbers = [_UNIT_SUFFIX_PATTERN.sub("", label).replace(",", ".") for label in labels]
    return axis.find_columns(labels if axis.positions is None else numbers)


def parse_specific_subsets(specification: str, axis: Axis) -> list[IntArray]:
    """Return the ascending columns of each distinct model in a resolved `specification`."""
    subsets = []
    for line in map(str.strip, _SPEC_LINE_PATTERN.findall(specification)):
        labels = next(csv.reader([line]))[1:]
        columns = find_named_columns(labels, axis)
        missing_indices = np.flatnonzero(columns < 0)
        if len(missing_indices):
            raise SettingsError(
                f"The specific model {line} names {labels[missing_indices[0]]}, which is not among "
                f"the columns in use ({axis.describe()}).",
                "specific",
                hint="Correct it, or widen the band.",
            )
        subsets.append(np.sort(columns))
    return list({tuple(columns): columns for columns in subsets}.values())


def has_full_rank(x: FloatArray) -> bool:
    """Return whether `x` with an intercept column has full numerical rank.

    `x` is not centred, since that would magnify the rounding error of a column with a large offset.
    """
    max_magnitudes = np.maximum(np.abs(x).max(axis=0), np.finfo(np.float64).tiny)
    return bool(
        np.linalg.matrix_rank(np.column_stack([np.ones(len(x)), x / max_magnitudes])) > x.shape[1]
    )

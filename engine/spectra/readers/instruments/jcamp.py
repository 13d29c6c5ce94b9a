"""JCAMP-DX: McDonald and Wilks, Applied Spectroscopy 42 (1988) 151."""

import logging
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.spectra import limits, units
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.file_content import decode_to_nfc
from wavepick.engine.spectra.readers.instruments.asdf import (
    NumberedLines,
    decode_ordinates,
    parse_affn_numbers,
)
from wavepick.engine.spectra.readers.instruments.jcamp_concentrations import parse_concentrations
from wavepick.engine.spectra.readers.instruments.ocean_jcamp import (
    compute_ocean_result,
    is_ocean_export,
    label_counts,
)
from wavepick.engine.spectra.readers.instruments.traces import (
    Trace,
    build_corruption_error,
    choose_traces,
)
from wavepick.engine.utils import files
from wavepick.engine.utils.arrays import FloatArray

logger = logging.getLogger(__name__)

_TABLE_LABELS = ("XYDATA", "XYPOINTS")
# DUP counts allow unbounded expansion; real files have about one point per byte.
_MAX_POINTS_PER_BYTE = 100
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_DECIMAL_COMMA_PAIR = re.compile(r"-?\d+,\d+,\s+-?\d+,\d+")


@dataclass
class _JcampBlock:
    labels: dict[str, str] = field(default_factory=dict)
    lines: NumberedLines = field(default_factory=list)
    concentration_lines: list[str] = field(default_factory=list)

    def get_number(self, name: str, label: str, default: float | None = None) -> float:
        text = self.labels.get(label, "")
        if not text and default is not None:
            return default
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise build_corruption_error(name, f"##{label}= gives no number")
        return value


def read_jcamp(path: Path, options: ReadOptions) -> Spectra:
    """Return the compatible blocks of a JCAMP-DX file, or the one named by `options.block`."""
    text = decode_to_nfc(files.read_bytes(path), path.name, options.encoding)
    traces = parse_jcamp(path.name, text)
    if is_ocean_export(traces):
        is_default = options.block is None
        traces = [compute_ocean_result(path.name, traces)] if is_default else label_counts(traces)
    return choose_traces(path.name, path.stem, traces, options)


def parse_jcamp(name: str, text: str) -> list[Trace]:
    """Return one trace for each block of `text` that has a data table."""
    traces = []
    concentration_tables = []
    remaining_points = limits.MAX_COLUMNS + _MAX_POINTS_PER_BYTE * len(text)
    for block in _iter_blocks(name, text):
        if any(label in block.labels for label in _TABLE_LABELS):
            traces.append(_build_trace(name, block))
            concentration_tables.append(" ".join(block.concentration_lines))
            remaining_points -= len(traces[-1].y)
            if remaining_points < 0:
                raise build_corruption_error(
                    name, "it claims far more points than a file of its size holds"
                )
    if not traces:
        raise DataError(
            f"{name} has no ##XYDATA or ##XYPOINTS table; peak tables and NTUPLES are not read.",
            hint="Export the full spectrum.",
        )
    concentrations = parse_concentrations(concentration_tables, list(traces[0].metadata))
    return [
        replace(trace, metadata=trace.metadata | cells)
        for trace, cells in zip(traces, concentrations, strict=True)
    ]


def _iter_blocks(name: str, text: str) -> Iterator[_JcampBlock]:
    """Yield each block at its ##END=. In a compound file, blocks are nested."""
    open_blocks: list[_JcampBlock] = []
    label = ""
    for line_number, raw_line in enumerate(re.split(r"\r*\n|\r", text), start=1):
        line = raw_line.partition("$$")[0].strip(" \t\x1a\0\ufeff")
        if line.startswith("##"):
            key, _, value = line[2:].partition("=")
            label = re.sub(r"[\s/_-]", "", key).upper() or label
            if label == "TITLE" and key:
                open_blocks.append(_JcampBlock())
            if not open_blocks or not key:
                continue
            if label == "END":
                yield open_blocks.pop()
            elif label == "CONCENTRATIONS":
                open_blocks[-1].concentration_lines.append(value)
            else:
                open_blocks[-1].labels[label] = value.strip()
        elif line and open_blocks and label in _TABLE_LABELS:
            open_blocks[-1].lines.append((line_number, line))
        elif open_blocks and label == "CONCENTRATIONS":
            open_blocks[-1].concentration_lines.append(line)
    if open_blocks:
        raise build_corruption_error(name, "it stops before ##END=")


def _build_trace(name: str, block: _JcampBlock) -> Trace:
    labels = block.labels
    with np.errstate(all="ignore"):  # overflow is reported with the other values that are missing
        x, y = _parse_table(name, block)
        y = y * block.get_number(name, "YFACTOR", 1.0)
    timestamp = labels.get("LONGDATE") or f"{labels.get('DATE', '')} {labels.get('TIME', '')}"
    metadata = {
        "title": labels["TITLE"],
        "time": timestamp,
        "instrument": labels.get("SPECTROMETERDATASYSTEM", ""),
    }
    x_unit = units.normalize_axis_unit(labels.get("XUNITS", ""))
    y_unit = units.normalize_value_unit(labels.get("YUNITS", ""))
    return Trace(x, y, x_unit, y_unit, metadata, _check_first_value(name, block, y))


def _check_first_value(name: str, block: _JcampBlock, y: FloatArray) -> tuple[str, ...]:
    """Return a note if ##FIRSTY= contradicts `y`, as it does when ##YFACTOR= is wrong."""
    text = block.labels.get("FIRSTY", "").replace(",", ".")
    match = re.fullmatch(r"([-+]?(?=\.?\d)\d*(?:\.(\d*))?)([Ee][-+]?\d+)?", text, re.ASCII)
    if not match or not len(y) or not np.isfinite(y[0]):
        return ()
    rounding_error = float(f"0.{'0' * len(match[2] or '')}5{match[3] or ''}")
    tolerance = rounding_error + 0.01 * float(np.nanmax(np.abs(y)))
    if abs(float(text) - float(y[0])) <= tolerance:
        return ()
    return (
        f"{name}: ##FIRSTY={float(text):g} disagrees with the first value, {y[0]:g}. "
        "The values were read as written; check ##YFACTOR=.",
    )


def _parse_table(name: str, block: _JcampBlock) -> tuple[FloatArray, FloatArray]:
    """Return x and y. Commas separate numbers, unless the point count proves them decimal."""
    table_form = block.labels.get("XYDATA") or block.labels.get("XYPOINTS", "")
    parse = _parse_xy_data if "++" in table_form else _parse_xy_points
    texts = [text for _, text in block.lines]
    if any("." in text for text in texts) or not any(map(_DECIMAL_COMMA.search, texts)):
        return parse(name, block)
    if block.labels.get("NPOINTS") or not all(map(_DECIMAL_COMMA_PAIR.fullmatch, texts)):
        try:
            return parse(name, block)
        except DataError as error:
            logger.debug("Retrying with decimal commas after: %s", error)
    lines = [(number, _DECIMAL_COMMA.sub(".", text)) for number, text in block.lines]
    return parse(name, replace(block, lines=lines))


def _parse_xy_points(name: str, block: _JcampBlock) -> tuple[FloatArray, FloatArray]:
    numbers = np.array(parse_affn_numbers(name, block.lines))
    expected_count = block.get_number(name, "NPOINTS", len(numbers) // 2)
    if len(numbers) != 2 * expected_count:
        raise _build_point_count_error(name, len(numbers) / 2, expected_count)
    return numbers[::2] * block.get_number(name, "XFACTOR", 1.0), numbers[1::2]


def _parse_xy_data(name: str, block: _JcampBlock) -> tuple[FloatArray, FloatArray]:
    expected_count = int(block.get_number(name, "NPOINTS"))
    limits.check_shape(name, 1, expected_count)
    ordinates, line_starts = decode_ordinates(name, block.lines, expected_count)
    if len(ordinates) != expected_count:
        raise _build_point_count_error(name, len(ordinates), expected_count)
    x = np.linspace(
        block.get_number(name, "FIRSTX"), block.get_number(name, "LASTX"), expected_count
    )
    factor = block.get_number(name, "XFACTOR", 1.0)
    if expected_count > 1:
        _check_abscissas(name, x, line_starts, factor)
    return x, np.array(ordinates)


def _check_abscissas(
    name: str, x: FloatArray, line_starts: list[tuple[int, float, int]], factor: float
) -> None:
    """Raise DataError if a line's abscissa is not that of its first point on the even axis `x`."""
    step = abs(x[1] - x[0])
    abscissas = np.array([abscissa for _, abscissa, _ in line_starts])
    decimal_count = next(
        (count for count in range(9) if np.array_equal(abscissas.round(count), abscissas)), 9
    )
    # Writers round each abscissa, or accumulate a rounded step. Some give the abscissa of the
    # point after the check value.
    rounding_error = max(abs(factor) / 10**decimal_count, min(abs(factor), 2 * step))
    for line, abscissa, index in line_starts:
        if abs(abscissa * factor - x[index]) > 1.5 * step + rounding_error:
            reason = f"the line starts at {abscissa * factor:g}, where {x[index]:g} is expected"
            raise build_corruption_error(f"{name}, line {line}", reason)


def _build_point_count_error(name: str, actual_count: float, expected_count: float) -> DataError:
    return build_corruption_error(
        name, f"it holds {actual_count:g} points, but ##NPOINTS= says {expected_count:g}"
    )

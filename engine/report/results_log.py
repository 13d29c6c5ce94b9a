"""Appending predictions to a CSV log, once for each spectrum and reference."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path

from wavepick.engine.errors import FileError, Message, Parameter, SettingsError
from wavepick.engine.prediction import Predictions
from wavepick.engine.report.predictions import get_all_columns, get_populated_columns
from wavepick.engine.report.results_file import (
    ResultFormatter,
    ResultOptions,
    has_ambiguous_targets,
)
from wavepick.engine.report.tables import Cell, Table, replace_non_finite
from wavepick.engine.spectra.sample_ids import strip_zero_padding
from wavepick.engine.utils.escaping import escape_csv_formula
from wavepick.engine.utils.file_append import update_in_place

_NUMERIC_COLUMNS = ("predicted", "lower", "upper", "leverage", "residual")
_RELATIVE_TOLERANCE = 1e-9  # the last digits of a result depend on its batch and on the processor
_OPTIONS_HINT = "Give the options that it was written with, or name another file."
_NEW_LOG_HINT = Message(
    t"Start a new file, with the default columns or with y and checksum in {Parameter('columns')}."
)

type RowKey = tuple[object, ...]
type LogRecord = Mapping[str, Cell]


def append_results(path: Path, results: Predictions, options: ResultOptions) -> list[int]:
    """Add the rows that the CSV file lacks, or start it. Return their indices in `results`.

    A row is identified by its file, its reference and its spectrum's checksum. In a file without
    the `checksum` column, its id and its result replace the checksum.
    """
    added_rows: list[int] = []

    def extend_content(content: bytes) -> bytes:
        nonlocal added_rows
        suffix, added_rows = _format_new_rows(path, content, results, options)
        return content + suffix

    update_in_place(path, extend_content)
    return added_rows


def _format_new_rows(
    path: Path, content: bytes, results: Predictions, options: ResultOptions
) -> tuple[bytes, list[int]]:
    """Return the bytes to append to `content`, and the rows of `results` that they hold."""
    lines = _parse_lines(path, content, options)
    headers = next(lines, None)
    formatter = _build_formatter(path, headers, results, options)
    log = _LogIndex(path, formatter.columns, lines, results, options)
    line_ending = "\r\n" if b"\r\n" in content[: content.find(b"\n") + 1] else "\n"
    chunks = []
    if headers is None:
        chunks.append(formatter.encode_table(Table(formatter.headers, []), include_header=True))
    elif not content.endswith(b"\n"):
        chunks.append(line_ending.encode())
    added_rows: dict[int, None] = {}
    lines_per_spectrum = 1 if results.classes else len(results.targets)
    line_index = 0
    for table in formatter.iter_batches():
        new_rows = []
        for row in table.rows:
            if not log.consume_match(dict(zip(formatter.columns, row, strict=True))):
                new_rows.append(row)
                added_rows[line_index // lines_per_spectrum] = None
            line_index += 1
        chunks.append(formatter.encode_table(Table(table.columns, new_rows), line_ending))
    return b"".join(chunks) if added_rows else b"", list(added_rows)


def _build_formatter(
    path: Path, headers: list[str] | None, results: Predictions, options: ResultOptions
) -> ResultFormatter:
    # References may come with one day's spectra and not with the next's.
    if (
        headers
        and set(headers) <= set(get_all_columns(results))
        and not has_ambiguous_targets(results, headers)
    ):
        columns = headers
    else:
        columns = list(dict.fromkeys([*get_populated_columns(results), "y"]))
    formatter = ResultFormatter(results, options, columns)
    if headers is not None and headers != list(map(escape_csv_formula, formatter.headers)):
        raise _build_error(
            path, f"its headings are not {options.separator.join(formatter.headers)}"
        )
    if "checksum" not in formatter.columns and "id" not in formatter.columns:
        raise SettingsError(
            t"{Parameter('append')} identifies new rows by their checksum or id.",
            "columns",
            hint=t"Add one to {Parameter('columns')}.",
        )
    return formatter


class _LogIndex:
    """The rows that a log already has, by key."""

    def __init__(
        self,
        path: Path,
        columns: Sequence[str],
        lines: Iterator[list[str]],
        results: Predictions,
        options: ResultOptions,
    ) -> None:
        self._path = path
        self._decimals = options.round
        self._has_checksum = "checksum" in columns
        self._has_reference_identifier = "y" in columns or "model" in columns
        self._result_columns = [
            name for name in columns if name in ("predicted", "class") or name.startswith("score_")
        ]
        self._logged_results: defaultdict[RowKey, list[list[str]]] = defaultdict(list)
        model_hashes = set[str]()
        for line in _validate_lines(path, lines, columns, options):
            record = dict(zip(columns, line, strict=False))
            cells = [record[name] for name in self._result_columns]
            self._logged_results[self._get_key(record)].append(cells)
            if "model" in record:
                model_hashes.add(_normalize_number(record["model"]))
        is_other_model = model_hashes and _normalize_number(results.model_hash) not in model_hashes
        if is_other_model and "y" not in columns:
            raise _build_error(
                path,
                f"its results are not from model {results.model_hash}, and it has no y column to "
                "tell one reference from another",
                "Add a column y that names the reference in each row, or start a new file.",
            )

    def consume_match(self, record: LogRecord) -> bool:
        """Return whether the log has `record`. Each logged row matches at most once."""
        candidates = self._logged_results.get(self._get_key(record))
        if not candidates:
            return False
        values = [record[name] for name in self._result_columns]
        for index, cells in enumerate(candidates):
            if (self._has_checksum and self._has_reference_identifier) or all(
                map(self._is_same_value, cells, values, strict=True)
            ):
                del candidates[index]
                return True
        if self._has_reference_identifier:
            return False
        name = record.get("id", record.get("checksum"))
        raise _build_error(
            self._path,
            f"it has another result for {name!r}, and its columns do not show whether the "
            "spectrum, the model or the reference differs",
            _NEW_LOG_HINT,
        )

    def _get_key(self, record: LogRecord) -> RowKey:
        """Return one key for a new row and its logged line, even if a spreadsheet saved it."""
        file_name = _format_text(record.get("file", ""))
        reference = _format_text(record.get("y", "")).casefold()
        if self._has_checksum:  # OPUS files have names such as 012.10
            return _normalize_number(file_name), record["checksum"], reference
        # A failure must not stand for the result that comes later under the same id.
        has_result = any(
            replace_non_finite(record[name]) not in (None, "") for name in self._result_columns
        )
        sample_id = strip_zero_padding(_format_text(record["id"]))
        scan_count = str(record.get("scans", ""))
        return strip_zero_padding(file_name), sample_id, reference, scan_count, has_result

    def _is_same_value(self, cell: str, value: Cell) -> bool:
        """Compare a logged `cell` with a new `value`, to the digits that the cell has kept."""
        value = replace_non_finite(value)
        if not isinstance(value, float):
            return strip_zero_padding(cell) == strip_zero_padding(_format_text(value or ""))
        try:
            logged = Decimal(cell.replace(",", "."))
        except InvalidOperation:
            return False
        exponent = logged.as_tuple().exponent
        if not isinstance(exponent, int):  # NaN or infinity
            return False
        # A spreadsheet drops trailing zeros: 13 stands for 13.00 with round=2.
        tolerance = 0.5 * 10.0 ** (min(exponent, 0) if self._decimals is None else -self._decimals)
        return math.isclose(float(logged), value, rel_tol=_RELATIVE_TOLERANCE, abs_tol=tolerance)


def _normalize_number(text: str) -> str:
    """Return one spelling for all texts that a spreadsheet reads as the same number."""
    with suppress(ValueError):
        return repr(float(text.replace(",", ".")))
    return text


def _format_text(cell: object) -> str:
    return escape_csv_formula(str(cell)).encode(errors="backslashreplace").decode()


def _parse_lines(path: Path, content: bytes, options: ResultOptions) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    try:
        yield from filter(any, csv.reader(text, delimiter=options.separator, strict=True))
    except (UnicodeError, csv.Error) as error:
        raise _build_error(path, "it is not valid CSV in UTF-8") from error


def _validate_lines(
    path: Path, lines: Iterator[list[str]], columns: Sequence[str], options: ResultOptions
) -> Iterator[list[str]]:
    other_mark = "." if options.decimal_mark == "," else ","
    numeric_indices = [index for index, name in enumerate(columns) if name in _NUMERIC_COLUMNS]
    for line in lines:
        if len(line) < len(columns):
            reason = f"the row that starts {line[0]!r} is cut short"
            raise _build_error(path, reason, "Complete or delete that row.")
        if any(other_mark in line[index] for index in numeric_indices):
            raise _build_error(path, f"its decimal mark is {other_mark!r}")
        yield line


def _build_error(path: Path, reason: str, hint: str = _OPTIONS_HINT) -> FileError:
    return FileError(f"Nothing was added to {path.name}, as {reason}.", hint=hint)

"""Predictions as CSV or JSON for a LIMS or a spreadsheet."""

import codecs
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.prediction import Predictions
from wavepick.engine.report.model_table import resolve_column_name
from wavepick.engine.report.predictions import (
    build_prediction_table,
    get_all_columns,
    get_populated_columns,
)
from wavepick.engine.report.tables import Table, format_delimited
from wavepick.engine.settings import Options, define_setting
from wavepick.engine.spectra.options import (
    DECIMAL_SEPARATORS,
    DELIMITERS,
    build_separator_validator,
)
from wavepick.engine.utils.formatting import format_count, format_list

SECTION = "Results"
_BATCH_ROW_COUNT = 2000
_PER_TARGET_COLUMNS = ("predicted", "lower", "upper", "spec", "sd", "reference", "error")


class ResultOptions(Options):
    columns: str | None = define_setting(
        None,
        SECTION,
        "The columns, in order, perhaps renamed: id=Sample,predicted=Fat,flags.",
        unset_text="all",
    )
    round: int | None = define_setting(
        None, SECTION, "Decimal places of the numbers.", unset_text="off", ge=0, le=17
    )
    out_delimiter: Annotated[
        Literal["auto", "comma", "semicolon", "tab", "bar"], build_separator_validator(DELIMITERS)
    ] = define_setting(
        "auto", SECTION, "Between CSV cells; auto is a semicolon with decimal commas."
    )
    out_decimal: Annotated[
        Literal["point", "comma"], build_separator_validator(DECIMAL_SEPARATORS)
    ] = define_setting("point", SECTION, "The decimal mark of CSV.")
    excel: bool = define_setting(
        False, SECTION, "Mark CSV as UTF-8, so that Excel shows accented ids correctly."
    )

    @property
    def decimal_mark(self) -> str:
        return DECIMAL_SEPARATORS[self.out_decimal]

    @property
    def separator(self) -> str:
        if self.out_delimiter == "auto":
            return ";" if self.decimal_mark == "," else ","
        return DELIMITERS[self.out_delimiter]

    @property
    def has_csv_options(self) -> bool:
        return bool(self.changed().keys() & {"out_delimiter", "out_decimal", "excel"})


class ResultFormatter:
    """Formats the selected columns of `results` under their headers, in batches of rows.

    Without a `flags` or `note` column, an unusable result is left empty.
    """

    def __init__(
        self,
        results: Predictions,
        options: ResultOptions,
        default_columns: Sequence[str] | None = None,
    ) -> None:
        self._results = results
        self._options = options
        self.columns = list(default_columns or get_populated_columns(results))
        self.headers = self.columns
        if options.columns:
            items = [item.partition("=") for item in options.columns.split(",") if item.strip()]
            self.columns = [self._resolve_column(name) for name, _, _ in items]
            self.headers = [header.strip() or name.strip() for name, _, header in items]
        if len(set(self.headers)) < max(len(self.headers), 1):
            raise SettingsError(
                "the headings are missing or not unique.",
                "columns",
                value=options.columns,
                hint="Name one or more columns with different headings.",
            )
        if options.columns and has_ambiguous_targets(results, self.columns):
            raise SettingsError(
                f"This model gives a row for each of {format_list(results.targets)}.",
                "columns",
                hint=t"Add y to {Parameter('columns')}, to identify the reference of each row.",
            )
        self.masked_count = 0
        if "flags" not in self.columns and "note" not in self.columns:
            self.masked_count = int(results.is_unusable.sum())
            self._results = results.mask_unusable()

    def describe_masked_results(self) -> list[str]:
        """Return a sentence on the results that are left empty, if there are any."""
        if not self.masked_count:
            return []
        return [
            f"Left {format_count(self.masked_count, 'result')} empty: the spectrum is truncated or "
            "far outside the calibration, and the columns do not include flags."
        ]

    def _resolve_column(self, text: str) -> str:
        available_columns = get_all_columns(self._results)
        return (
            text.strip()
            if text.strip() in available_columns
            else resolve_column_name(text, available_columns, "columns")
        )

    def build_table(self, rows: slice = slice(None)) -> Table:
        cells = build_prediction_table(self._results, self.columns, rows).rows
        if (decimals := self._options.round) is not None:
            cells = [
                [round(cell, decimals) if isinstance(cell, float) else cell for cell in row]
                for row in cells
            ]
        return Table(self.headers, cells)

    def iter_batches(self) -> Iterator[Table]:
        for start in range(0, len(self._results), _BATCH_ROW_COUNT):
            yield self.build_table(slice(start, start + _BATCH_ROW_COUNT))

    def encode_table(
        self, table: Table, line_ending: str = "\n", *, include_header: bool = False
    ) -> bytes:
        options = self._options
        rows = [table.columns, *table.rows] if include_header else table.rows
        text = format_delimited(
            rows, options.separator, options.decimal_mark, options.round, line_ending
        )
        bom = codecs.BOM_UTF8 if include_header and options.excel else b""
        return bom + text.encode(errors="backslashreplace")

    def iter_csv_chunks(self) -> Iterator[bytes]:
        for batch_index, table in enumerate(self.iter_batches()):
            yield self.encode_table(table, include_header=batch_index == 0)

    def iter_json_chunks(self) -> Iterator[bytes]:
        for batch_index, table in enumerate(self.iter_batches()):
            yield (",\n" if batch_index else "[\n").encode() + table.to_json_lines().encode()
        yield b"\n]\n"


def has_ambiguous_targets(results: Predictions, columns: Sequence[str]) -> bool:
    """Return whether `columns` give a row for each target without naming the target."""
    has_multiple_targets = results.classes is None and len(results.targets) > 1
    return (
        has_multiple_targets
        and "y" not in columns
        and any(name in _PER_TARGET_COLUMNS for name in columns)
    )

"""Compiling a Program to spreadsheet formulas: a row for each spectrum, a cell for each value.

Each formula is also evaluated for every row, since a viewer that does not recalculate shows the
cached values in the file.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xlsxwriter.utility import xl_col_to_name

from wavepick.engine.codegen.ir import (
    ArgMax,
    BinaryOperation,
    Call,
    Conditional,
    Constant,
    Definition,
    Expression,
    Program,
    Raise,
    Subscript,
    Sum,
    Variable,
    parenthesize_operands,
)
from wavepick.engine.errors import SettingsError
from wavepick.engine.utils.arrays import FloatArray

ROW_PLACEHOLDER = "@"
"""Stands for the row's number in a formula."""
DATA_SHEET = "Data"
MODEL_SHEET = "Model"
MAX_SHEET_COLUMNS = 16_384
MAX_CELLS = 5_000_000

_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}


class FormulaTerm(NamedTuple):
    """Formula text and its `values`, which broadcast to shape (rows, cells in its range)."""

    text: str
    values: NDArray[Any]


class ConstantRow(NamedTuple):
    """A row of the Model sheet, counted from 0. Any labels go in the row above it."""

    row: int
    name: str
    values: NDArray[Any]
    labels: Sequence[str]


@dataclass
class ColumnBlock:
    """Adjacent columns with `values` of shape (rows, len(headers)). The input has no formulas."""

    sheet: str
    column: int
    headers: Sequence[str]
    values: NDArray[Any]
    formulas: Sequence[str] = ()


class _NonContiguousRangeError(Exception):
    """The terms of a sum are not in adjacent cells."""


def _build_size_error(stage: str, requirement: str) -> SettingsError:
    return SettingsError(
        f"An Excel workbook cannot hold {stage}: it needs {requirement}.",
        "kind",
        hint="Export the model as python, cpp or vba, or fit it on a narrower band.",
    )


def _reject_statements(program: Program) -> None:
    for definition in program.definitions:
        if definition.statements:
            raise SettingsError(
                f"An Excel workbook cannot hold {definition.stage}: it needs loops, which cell "
                "formulas do not have.",
                "kind",
                hint="Export the model as vba, which runs in Excel, or as python, cpp or json.",
            )


def _count_cells(definition: Definition) -> int:
    return len(definition.labels) if definition.labels else 1


class FormulaCompiler:
    """Compiles `program` for the spectra `x`, shape (rows, len(labels)).

    From `first_column`, the Data sheet has the result, the input, then the intermediate values.

    Attributes:
        blocks: The cells of the input `x` and of each definition, by name.
        constants: The rows of the Model sheet, by table name, start index and length.
    """

    def __init__(self, program: Program, labels: Sequence[str], x: FloatArray, first_column: int):
        _reject_statements(program)
        self.program = program
        self.blocks: dict[str, ColumnBlock] = {}
        self.constants: dict[tuple[str, int, int], ConstantRow] = {}
        self._row_count = len(x)
        self._cell_count = 0
        self._constant_row_count = 0
        self._sheet_count = 1
        self._allocation_sheet = DATA_SHEET
        self._next_column = first_column + _count_cells(program.result)
        self._indices: dict[str, Any] = {}
        self._current_sheet = DATA_SHEET

        self.blocks["x"] = ColumnBlock(*self._allocate_columns(len(labels), "the input"), labels, x)
        for definition in program.definitions[:-1]:
            sheet, column = self._allocate_columns(_count_cells(definition), definition.stage)
            self._compile_definition(definition, sheet, column)
        result = self._compile_definition(program.result, DATA_SHEET, first_column)
        # Arithmetic would treat an empty cell as 0.
        is_complete = f"COUNT({self._get_range_term('x', 0, len(labels)).text})={len(labels)}"
        result.formulas = [f"IF({is_complete},{formula},NA())" for formula in result.formulas]

    def _allocate_columns(self, count: int, stage: str) -> tuple[str, int]:
        """Reserve `count` adjacent columns, and return their sheet and first column."""
        self._cell_count += count * self._row_count
        if self._cell_count > MAX_CELLS:
            raise _build_size_error(
                stage, f"over {MAX_CELLS:,} cells for these {self._row_count:,} spectra"
            )
        if self._next_column + count > MAX_SHEET_COLUMNS:
            if count > MAX_SHEET_COLUMNS or not self.blocks:
                raise _build_size_error(stage, f"more than a sheet's {MAX_SHEET_COLUMNS:,} columns")
            self._sheet_count += 1
            self._allocation_sheet = f"{DATA_SHEET}_{self._sheet_count}"
            self._next_column = 0
        self._next_column += count
        return self._allocation_sheet, self._next_column - count

    def _compile_definition(self, definition: Definition, sheet: str, column: int) -> ColumnBlock:
        self._current_sheet = sheet
        headers = [f"{definition.name} {label}".strip() for label in definition.labels or [""]]
        terms = []
        with np.errstate(all="ignore"):
            for index in range(len(headers)):
                self._indices["i"] = index
                terms.append(self._compile_expression(definition.value))
        values = np.hstack([np.broadcast_to(term.values, (self._row_count, 1)) for term in terms])
        block = ColumnBlock(sheet, column, headers, values, [term.text for term in terms])
        self.blocks[definition.name] = block
        return block

    def _compile_expression(self, node: Expression) -> FormulaTerm:
        match node:
            case Constant(value):
                return FormulaTerm(repr(value).upper().removesuffix(".0"), np.array(value))
            case Variable(name):
                return self._get_range_term(name, 0, 1)
            case Subscript(array, Variable(name)) if name in self.blocks:
                return self._compile_lookup(array, self._get_range_term(name, 0, 1))
            case Subscript(array, index):
                indices = np.atleast_1d(self._evaluate_index(index))
                if (np.diff(indices) != 1).any():
                    raise _NonContiguousRangeError
                return self._get_range_term(array, int(indices[0]), len(indices))
            case BinaryOperation(symbol, left, right):
                left_term = self._compile_expression(left)
                right_term = self._compile_expression(right)
                text = symbol.join(parenthesize_operands(node, left_term.text, right_term.text))
                return FormulaTerm(text, _OPERATORS[symbol](left_term.values, right_term.values))
            case Call(function, argument):
                text, values = self._compile_expression(argument)
                return FormulaTerm(f"{function.upper()}({text})", getattr(np, function)(values))
            case Sum():
                return self._compile_sum(node)
            case Conditional():
                return self._compile_conditional(node)
            case ArgMax(array, length):
                text, values = self._get_range_term(array, 0, length)
                argmax = np.where(np.isnan(values.sum(axis=1)), np.nan, values.argmax(axis=1))
                return FormulaTerm(f"MATCH(MAX({text}),{text},0)-1", argmax[:, None])
            case Raise():
                return FormulaTerm("NA()", np.array(np.nan))
        raise TypeError(node)

    def _evaluate_index(self, node: Expression) -> Any:
        match node:
            case Constant(value):
                return value
            case Variable(name):
                return self._indices[name]
            case Subscript(array, index):
                return self.program.tables[array].values[self._evaluate_index(index)]
            case BinaryOperation(symbol, left, right):
                return _OPERATORS[symbol](self._evaluate_index(left), self._evaluate_index(right))
        raise TypeError(node)

    def _compile_sum(self, node: Sum) -> FormulaTerm:
        """Return a SUMPRODUCT over ranges, or explicit additions if the cells are not adjacent."""
        count = int(self._evaluate_index(node.count))
        try:
            self._indices["k"] = np.arange(count)
            text, values = self._compile_expression(node.term)
            return FormulaTerm(f"SUMPRODUCT({text})", values.sum(axis=-1, keepdims=True))
        except _NonContiguousRangeError:
            terms = []
            for index in range(count):
                self._indices["k"] = index
                terms.append(self._compile_expression(node.term))
            text = "+".join(term.text for term in terms)
            return FormulaTerm(f"({text})", reduce(np.add, (term.values for term in terms)))

    def _compile_conditional(self, node: Conditional) -> FormulaTerm:
        symbol = "<" if node.is_strict else "<="
        compare = np.less if node.is_strict else np.less_equal
        comparands = [self._compile_expression(comparand) for comparand in node.comparands]
        pairs = list(pairwise(comparands))
        condition = ",".join(f"{low.text}{symbol}{high.text}" for low, high in pairs)
        if len(pairs) > 1:
            condition = f"AND({condition})"
        is_true = reduce(np.logical_and, (compare(low.values, high.values) for low, high in pairs))
        is_missing = reduce(np.logical_or, (np.isnan(term.values) for term in comparands))
        if_true = self._compile_expression(node.if_true)
        if_false = self._compile_expression(node.if_false)
        return FormulaTerm(
            f"IF({condition},{if_true.text},{if_false.text})",
            np.where(is_missing, np.nan, np.where(is_true, if_true.values, if_false.values)),
        )

    def _compile_lookup(self, array: str, index: FormulaTerm) -> FormulaTerm:
        count = (self.blocks.get(array) or self.program.tables[array]).values.shape[-1]
        text, values = self._get_range_term(array, 0, count)
        indices = np.nan_to_num(index.values).astype(np.int64)
        selected_values = np.take_along_axis(
            np.broadcast_to(values, (self._row_count, count)), indices, axis=1
        )
        return FormulaTerm(
            f"INDEX({text},1,{index.text}+1)",
            np.where(np.isnan(index.values), np.nan, selected_values),
        )

    def _get_range_term(self, array: str, start: int, count: int) -> FormulaTerm:
        """Return the cell range of `count` items of `array`, from the index `start`."""
        if array in self.blocks:
            block = self.blocks[array]
            sheet = "" if block.sheet == self._current_sheet else f"{block.sheet}!"
            text = sheet + _format_range(block.column + start, count, "{}" + ROW_PLACEHOLDER)
            return FormulaTerm(text, block.values[:, start : start + count])
        values = self.program.tables[array].values
        # A table that is too long for a row gets a row for each part of it that a formula uses.
        row_start, length = (0, len(values)) if len(values) < MAX_SHEET_COLUMNS else (start, count)
        row = self._get_constant_row(array, row_start, length).row
        text = _format_range(1 + start - row_start, count, f"${{}}${row + 1}")
        return FormulaTerm(f"{MODEL_SHEET}!{text}", values[None, start : start + count])

    def _get_constant_row(self, array: str, start: int, count: int) -> ConstantRow:
        key = (array, start, count)
        table = self.program.tables[array]
        if key not in self.constants:
            if count >= MAX_SHEET_COLUMNS:
                raise _build_size_error(
                    table.stage, f"more than a sheet's {MAX_SHEET_COLUMNS:,} columns"
                )
            items = slice(start, start + count)
            name = array if count == len(table.values) else f"{array} from #{start + 1}"
            row = self._constant_row_count + 1 if table.labels else self._constant_row_count
            self.constants[key] = ConstantRow(row, name, table.values[items], table.labels[items])
            self._constant_row_count = row + 1
        return self.constants[key]


def _format_range(column: int, count: int, template: str) -> str:
    return ":".join(
        template.format(xl_col_to_name(end)) for end in sorted({column, column + count - 1})
    )

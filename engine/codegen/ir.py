"""The intermediate representation of a model: constant tables, then definitions in order.

Indices count from 0. A definition's index is `i`, and a sum's is `k`; sums do not nest.
An iterative algorithm is a definition with statements, whose loops use the same two indices.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavepick.engine.utils.arrays import IntArray

ValueType = Literal["float", "integer", "string"]
FunctionName = Literal["abs", "exp", "log10", "sqrt", "tanh"]

MAX_NON_CONTIGUOUS_COLUMNS = 32
"""More columns than this are first copied to one array, so that a spreadsheet can sum a range."""
_MAX_DUPLICATED_TABLE_LENGTH = 1000
"""Equal tables of over this length are shared, such as the spectra of a Stack's kernel models."""


class Expression:
    """A node of an expression tree. The arithmetic operators build new nodes."""

    def __add__(self, other: Operand) -> Expression:
        return _build_operation("+", self, other)

    def __sub__(self, other: Operand) -> Expression:
        return _build_operation("-", self, other)

    def __mul__(self, other: Operand) -> Expression:
        return _build_operation("*", self, other)

    def __truediv__(self, other: Operand) -> Expression:
        return _build_operation("/", self, other)

    def __pow__(self, other: int) -> Expression:
        return _build_operation("^", self, other)


Operand = Expression | float


@dataclass(frozen=True)
class Constant(Expression):
    """An index if it is an int. Fitted numbers belong in tables."""

    value: float


@dataclass(frozen=True)
class Variable(Expression):
    name: str


@dataclass(frozen=True)
class Subscript(Expression):
    array: str
    index: Expression


@dataclass(frozen=True)
class BinaryOperation(Expression):
    symbol: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Call(Expression):
    function: FunctionName
    argument: Expression


@dataclass(frozen=True)
class Sum(Expression):
    """The sum of `term` for `k` from 0 to `count` - 1."""

    count: Expression
    term: Expression


@dataclass(frozen=True)
class ArgMax(Expression):
    """The index of an array's largest item; the first, in a tie."""

    array: str
    length: int


@dataclass(frozen=True)
class Raise(Expression):
    """Rejects the spectrum: the function has no result."""

    message: str


@dataclass(frozen=True)
class Conditional(Expression):
    """`if_true` if `comparands` ascend, strictly if `is_strict`; otherwise `if_false`."""

    comparands: tuple[Expression, ...]
    if_true: Expression
    if_false: Expression
    is_strict: bool = True


@dataclass(frozen=True)
class Assignment:
    """Overwrites `target`: a defined scalar, or an item of a defined array."""

    target: Expression
    value: Expression


@dataclass(frozen=True)
class Loop:
    """Runs `body` for `index` from 0 to `count` - 1. A loop over `k` cannot contain a Sum."""

    index: Variable
    count: Expression
    body: Sequence[Statement]


@dataclass(frozen=True)
class Branch:
    """Runs `body` if `comparands` ascend, strictly if `is_strict`."""

    comparands: tuple[Expression, ...]
    body: Sequence[Statement]
    is_strict: bool = True


type Statement = Assignment | Loop | Branch

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}
_ATOM_PRECEDENCE = 4
_INTEGER_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
ZERO = Constant(0)


def _to_expression(value: Operand) -> Expression:
    return value if isinstance(value, Expression) else Constant(value)


def _build_operation(symbol: str, left: Expression, operand: Operand) -> Expression:
    """Return `left symbol operand`, with integer constants folded and zero terms dropped."""
    right = _to_expression(operand)
    match left, right:
        case Constant(int(first)), Constant(int(second)) if symbol in _INTEGER_OPERATORS:
            # VBA evaluates an operation on two small literals in 16 bits: 2 * 16400 overflows.
            return Constant(_INTEGER_OPERATORS[symbol](first, second))
    if symbol == "*" and left == ZERO:
        return ZERO
    if symbol == "+" and ZERO in (left, right):
        return left if right == ZERO else right
    return BinaryOperation(symbol, left, right)


def _get_precedence(node: Expression) -> int:
    return _PRECEDENCE[node.symbol] if isinstance(node, BinaryOperation) else _ATOM_PRECEDENCE


def parenthesize_operands(operation: BinaryOperation, left: str, right: str) -> tuple[str, str]:
    """Return the operand texts `left` and `right`, parenthesized to keep the evaluation order."""
    precedence = _get_precedence(operation)
    return (
        f"({left})" if _get_precedence(operation.left) < precedence else left,
        f"({right})" if _get_precedence(operation.right) <= precedence else right,
    )


Indexer = Callable[[Expression], Expression]
"""Maps an index expression to the expression for the item at that index."""
_VALUE_TYPE_BY_DTYPE_KIND: dict[str, ValueType] = {"f": "float", "i": "integer", "O": "string"}


def build_sum(count: Expression | int, term: Indexer) -> Expression:
    """Return the sum of `term(k)` for k from 0 to `count` - 1."""
    return Sum(_to_expression(count), term(Variable("k")))


@dataclass(frozen=True)
class ArrayReference:
    """The Indexer of a named table or array."""

    name: str

    def __call__(self, index: Expression) -> Expression:
        return Subscript(self.name, index)


@dataclass(frozen=True, eq=False)
class ConstantTable:
    """A one-dimensional array of constants. `labels` has one for each item, or is empty."""

    name: str
    type: ValueType
    values: NDArray[Any]
    labels: Sequence[str]
    stage: str


@dataclass(frozen=True)
class Definition:
    """One value, or with `labels` an array that has an item for each label.

    `statements` run after it is defined, and may overwrite it and earlier definitions.
    """

    name: str
    type: ValueType
    value: Expression
    labels: Sequence[str] | None
    stage: str
    statements: Sequence[Statement] = ()


@dataclass
class Program:
    """Takes the array `x`, and returns its last definition.

    `stage` describes the step or predictor that is being added, for comments and error messages.
    """

    tables: dict[str, ConstantTable] = field(default_factory=dict)
    definitions: list[Definition] = field(default_factory=list)
    stage: str = ""

    @property
    def result(self) -> Definition:
        return self.definitions[-1]

    @property
    def names(self) -> list[str]:
        return [*self.tables, *(definition.name for definition in self.definitions)]

    def find_assigned_arrays(self) -> set[str]:
        """Return the names of the arrays that a statement overwrites."""
        names = set()
        pending = [item for definition in self.definitions for item in definition.statements]
        while pending:
            match pending.pop():
                case Assignment(Subscript(array)):
                    names.add(array)
                case Loop(body=body) | Branch(body=body):
                    pending += body
        return names

    def _make_unique_name(self, name: str) -> str:
        used_names = self.names
        numbered_names = (f"{name}_{number}" for number in range(2, len(used_names) + 3))
        return next(
            candidate for candidate in (name, *numbered_names) if candidate not in used_names
        )

    def add_table(self, name: str, values: ArrayLike, labels: Sequence[str] = ()) -> ArrayReference:
        """Add `values`, flattened, as a table. `name` gets a numeric suffix if it is in use."""
        flat_values = np.ravel(values)
        if len(flat_values) > _MAX_DUPLICATED_TABLE_LENGTH:
            for table in self.tables.values():
                if np.array_equal(table.values, flat_values) and table.labels == labels:
                    return ArrayReference(table.name)
        value_type = _VALUE_TYPE_BY_DTYPE_KIND[flat_values.dtype.kind]
        name = self._make_unique_name(name)
        self.tables[name] = ConstantTable(name, value_type, flat_values, labels, self.stage)
        return ArrayReference(name)

    def add_scalar(self, name: str, value: float) -> Expression:
        """Add `value` as a table of one item, and return the expression that reads it."""
        return self.add_table(name, [float(value)])(ZERO)

    def add_matrix(
        self, name: str, rows: NDArray[Any], labels: Sequence[str] = ()
    ) -> Callable[[Expression, Expression], Expression]:
        """Add `rows` in row-major order, with column `labels`; return a (row, column) indexer."""
        table = self.add_table(name, rows, [*labels] * len(rows))
        return lambda row, column: table(row * rows.shape[1] + column)

    def add_lookup(self, name: str, values: IntArray) -> Indexer:
        """Return an Indexer of `values`. It needs no table if they are constant or consecutive."""
        start = Constant(int(values[0]))
        if (values == values[0]).all():
            return lambda index: start
        if (np.diff(values) == 1).all():
            return lambda index: index + start
        return self.add_table(name, values)

    def define_scalar(
        self, name: str, value: Expression, value_type: ValueType = "float"
    ) -> Variable:
        """Append the definition of a scalar, and return its variable."""
        self.definitions.append(
            Definition(self._make_unique_name(name), value_type, value, None, self.stage)
        )
        return Variable(self.result.name)

    def add_statements(self, *statements: Statement) -> None:
        """Append `statements`, to run after the last definition."""
        last_definition = self.definitions[-1]
        self.definitions[-1] = replace(
            last_definition, statements=(*last_definition.statements, *statements)
        )

    def define_array(self, name: str, labels: Sequence[str], item: Indexer) -> ArrayReference:
        """Append the definition of an array that has `item(i)` for each index of `labels`."""
        value = item(Variable("i"))
        self.definitions.append(
            Definition(self._make_unique_name(name), "float", value, labels, self.stage)
        )
        return ArrayReference(self.result.name)

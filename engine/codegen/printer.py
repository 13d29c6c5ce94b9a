"""Base classes of the code generators: printing a Program and the file's header comment."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import ClassVar

import numpy as np

from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.codegen.ir import (
    ArgMax,
    Assignment,
    BinaryOperation,
    Branch,
    Call,
    Conditional,
    Constant,
    ConstantTable,
    Definition,
    Expression,
    Loop,
    Raise,
    Statement,
    Subscript,
    Sum,
    ValueType,
    Variable,
    parenthesize_operands,
)
from wavepick.engine.codegen.lowering import lower_to_program

MAX_LISTED_ITEMS = 32
_MAX_COMMENT_LENGTH = 400
# Any of these could end a comment, start an escape, or join the next line to it.
_UNSAFE_COMMENT_PATTERN = re.compile(r"[^ -~]|[\\*?]|_(?=\s*$)")


def format_double(value: float) -> str:
    """Return `value` with a decimal point and 17 significant digits, which round-trip."""
    mantissa, separator, exponent = f"{value:.17g}".partition("e")
    if "." not in mantissa:
        mantissa += ".0"
    return mantissa + separator + exponent


class CodePrinter(ABC):
    """Prints a Program in one language, whose syntax the upper-case format strings give."""

    COMMENT: ClassVar[str]
    SUBSCRIPT = "{array}[{index}]"
    POWER = "{left} ^ {right}"
    FUNCTIONS: ClassVar[Mapping[str, str]]
    AND: ClassVar[str]
    CONDITIONAL: ClassVar[str]
    RAISE: ClassVar[str]
    SUM: ClassVar[str]
    ARGMAX: ClassVar[str]
    SCALAR: ClassVar[str]
    ARRAY: ClassVar[str]
    ASSIGN: ClassVar[str]
    LOOP: ClassVar[tuple[str, str]]
    BRANCH: ClassVar[tuple[str, str]]
    TABLE: ClassVar[tuple[str, str]]
    ERROR_BEHAVIOR: ClassVar[str]
    """What the function does with a spectrum that a step rejects."""
    NEWLINE = "\n"
    index_base = 0

    def __init__(self, context: ExportContext) -> None:
        self.context = context
        self.program = lower_to_program(context)
        self.input_count = len(context.input_columns)
        self.lines: list[str] = []
        self.functions_used: set[str] = set()
        self._depth = 0

    def render_source(self) -> bytes:
        """Return the whole source file, in ASCII."""
        self.emit_module()
        lines = [*map(self.format_comment, self._build_header_lines()), "", *self.lines, ""]
        return self.NEWLINE.join(lines).encode("ascii")

    @abstractmethod
    def emit_module(self) -> None:
        """Emit everything below the header comment."""

    @abstractmethod
    def format_string(self, value: str) -> str:
        """Return an ASCII expression that evaluates to the string `value`."""

    def format_number(self, value: float) -> str:
        return format_double(value)

    def format_identifier(self, name: str) -> str:
        return name

    def format_comment(self, text: str) -> str:
        """Return `text` as a one-line comment, with unsafe characters escaped."""
        escaped_text = _UNSAFE_COMMENT_PATTERN.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)
        if len(escaped_text) > _MAX_COMMENT_LENGTH:
            escaped_text = f"{escaped_text[:_MAX_COMMENT_LENGTH]}..."
        return self.COMMENT.format(escaped_text).rstrip()

    def emit_lines(self, *texts: str) -> None:
        for line in (line for text in texts for line in text.split("\n")):
            self.lines.append("    " * self._depth + line if line else "")

    @contextmanager
    def emit_block(self, opening: str, closing: str = "") -> Iterator[None]:
        """Indent the lines emitted in the context, between `opening` and `closing`."""
        self.emit_lines(opening)
        self._depth += 1
        yield
        self._depth -= 1
        if closing:
            self.emit_lines(closing)

    def format_literals(self, table: ConstantTable) -> list[str]:
        values = table.values.tolist()
        if table.type == "integer":
            return list(map(str, values))
        return list(
            map(self.format_string if table.type == "string" else self.format_number, values)
        )

    def emit_tables(self) -> None:
        opening, closing = self.TABLE
        for table in self.program.tables.values():
            self.emit_table(table, opening.format(name=self.format_identifier(table.name)), closing)

    def emit_table(self, table: ConstantTable, opening: str, closing: str) -> None:
        *items, last = self.format_literals(table)
        items = [*(f"{item}," for item in items), last]
        with self.emit_block(opening, closing):
            if 0 < len(table.labels) <= MAX_LISTED_ITEMS:
                for item, label in zip(items, table.labels, strict=True):
                    self.emit_lines(f"{item:<26}{self.format_comment(label)}")
            else:
                self.emit_lines(*join_in_rows(items, 12 if table.type == "integer" else 4))

    def emit_definitions(self, definitions: Sequence[Definition] = ()) -> None:
        """Emit `definitions`, or all those of the program if it is empty."""
        stage = ""
        for definition in definitions or self.program.definitions:
            if definition.stage != stage and self.context.model.chain.steps:
                stage = definition.stage
                self.emit_lines(self.format_comment(stage.removeprefix("the ")))
            self.emit_definition(definition)
            self.emit_statements(definition.statements)

    def emit_statements(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            match statement:
                case Assignment(target, value):
                    self.emit_assignment(*map(self.format_expression, (target, value)))
                case Loop(index, count, body):
                    with self.emit_loop(index.name, count):
                        self.emit_statements(body)
                case Branch(_, body):
                    opening, closing = self.BRANCH
                    with self.emit_block(opening.format(self.format_condition(statement)), closing):
                        self.emit_statements(body)

    @contextmanager
    def emit_loop(self, index: str, count: Expression) -> Iterator[None]:
        opening, closing = (
            template.format(index=index, **self.format_bounds(count)) for template in self.LOOP
        )
        with self.emit_block(opening, closing):
            yield

    def emit_assignment(self, target: str, value: str) -> None:
        self.emit_lines(self.ASSIGN.format(target=target, value=value))

    def emit_definition(self, definition: Definition) -> None:
        count = len(definition.labels or ())
        template = self.ARRAY if count else self.SCALAR
        value = self.format_expression(definition.value)
        self.emit_lines(
            template.format(
                name=self.format_identifier(definition.name),
                value=value,
                count=count,
                last=count - 1,
            )
        )

    def format_expression(self, node: Expression) -> str:
        match node:
            case Constant(value):
                return str(value) if isinstance(value, int) else self.format_constant(value)
            case Variable(name):
                return self.format_identifier(name)
            case Subscript(array, index):
                shifted = self.format_expression(_shift_index(index, self.get_index_base(array)))
                return self.SUBSCRIPT.format(array=self.format_identifier(array), index=shifted)
            case BinaryOperation(symbol, left, right):
                left_text, right_text = parenthesize_operands(
                    node, self.format_expression(left), self.format_expression(right)
                )
                template = self.POWER if symbol == "^" else f"{{left}} {symbol} {{right}}"
                return template.format(left=left_text, right=right_text)
            case Call(function, argument):
                self.functions_used.add(function)
                return self.FUNCTIONS[function].format(self.format_expression(argument))
            case Sum():
                return self.format_sum(node)
            case Conditional():
                return self.format_conditional(node)
            case ArgMax(array, length):
                self.functions_used.add("argmax")
                return self.ARGMAX.format(array=self.format_identifier(array), count=length)
            case Raise(reason):
                self.functions_used.add("raise")
                return self.RAISE.format(self.format_string(reason))
        raise TypeError(node)

    def format_constant(self, value: float) -> str:
        return repr(value)

    def get_index_base(self, array: str) -> int:
        """Return the index of the first item of `array` in the generated code."""
        return self.index_base

    def format_bounds(self, count: Expression) -> dict[str, str]:
        return {
            "count": self.format_expression(count),
            "last": self.format_expression(_shift_index(count, -1)),
        }

    def format_sum(self, node: Sum) -> str:
        return self.SUM.format(
            term=self.format_expression(node.term), **self.format_bounds(node.count)
        )

    def format_condition(self, node: Conditional | Branch) -> str:
        pairs = pairwise(map(self.format_expression, node.comparands))
        return self.AND.join(
            f"{low} {'<' if node.is_strict else '<='} {high}" for low, high in pairs
        )

    def format_conditional(self, node: Conditional) -> str:
        if_true = self.format_expression(node.if_true)
        if_false = self.format_expression(node.if_false)
        return self.CONDITIONAL.format(
            condition=self.format_condition(node), if_true=if_true, if_false=if_false
        )

    def format_length_error(self) -> str:
        return self.format_string(f"predict takes {self.input_count} values")

    def _build_header_lines(self) -> list[str]:
        context = self.context
        lines = [
            # Python reads an encoding from the first two lines, so they contain no user text.
            "A calibration model, written by wavepick.",
            "",
            *(f"{name}: {text}" for name, text in context.get_metadata().items()),
            "",
            f"predict returns {self._describe_result()}.",
        ]
        if "raise" in self.functions_used:
            lines.append(
                f"For a spectrum that the preprocessing rejects, it {self.ERROR_BEHAVIOR}."
            )
        input_description = (
            "the whole spectrum" if context.uses_full_spectrum else "only the values listed below"
        )
        order = "" if context.axis.positions is None else ", in ascending order of wavelength"
        return [
            *lines,
            f"x is {input_description}, as measured{order}: {self.input_count} in all.",
            "It reads:",
            *self._describe_input_columns(),
        ]

    def _describe_result(self) -> str:
        result = self.program.result
        if result.labels:
            return "a value for each target, in the order above"
        return "the class" if result.type == "string" else "the predicted value"

    def _describe_input_columns(self) -> Iterator[str]:
        context = self.context
        axis = context.axis
        indices = np.searchsorted(context.input_columns, context.required_columns)
        # A long list is given as ranges of columns that are adjacent in the data.
        max_step = 1 if len(indices) > MAX_LISTED_ITEMS else 0
        range_starts = np.flatnonzero(np.diff(context.required_columns) > max_step) + 1
        for index_range in np.split(indices, range_starts):
            bounds = sorted({int(index_range[0]), int(index_range[-1])})
            items = " to ".join(
                self.format_expression(Subscript("x", Constant(index))) for index in bounds
            )
            labels = " to ".join(axis.labels[index] for index in bounds)
            suffix = ", every column of the data" if len(index_range) > 2 else ""
            yield f"  {items}: {labels} {axis.unit}".rstrip() + suffix


class LoopPrinter(CodePrinter):
    """A language in which a sum is a loop that comes before the statement that uses it."""

    def __init__(self, context: ExportContext) -> None:
        super().__init__(context)
        self._temporary_count = 0

    @abstractmethod
    def declare_array(self, name: str, count: int) -> None: ...

    @abstractmethod
    def declare_variable(self, name: str, value_type: ValueType, value: str) -> None: ...

    def declare_temporary(self, prefix: str) -> str:
        """Declare a float variable with the value 0, and return its unique name."""
        self._temporary_count += 1
        name = f"{prefix}_{self._temporary_count}"
        self.declare_variable(name, "float", "0")
        return name

    def format_sum(self, node: Sum) -> str:
        name = self.declare_temporary("total")
        with self.emit_loop("k", node.count):
            self.emit_assignment(name, f"{name} + {self.format_expression(node.term)}")
        return name

    def emit_definition(self, definition: Definition) -> None:
        if definition.labels is None:
            self.declare_variable(
                definition.name, definition.type, self.format_expression(definition.value)
            )
            return
        self.declare_array(definition.name, len(definition.labels))
        with self.emit_loop("i", Constant(len(definition.labels))):
            target = self.format_expression(Subscript(definition.name, Variable("i")))
            self.emit_assignment(target, self.format_expression(definition.value))


def format_octal_literal(text: str) -> str:
    """Return a quoted literal of the UTF-8 bytes of `text`, with octal escapes."""
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{escaped.decode()}"'


def join_in_rows(items: Sequence[str], row_length: int) -> list[str]:
    """Return `items` joined by spaces, in lines of `row_length` items."""
    return [
        " ".join(items[start : start + row_length]) for start in range(0, len(items), row_length)
    ]


def _shift_index(index: Expression, offset: int) -> Expression:
    if isinstance(index, Constant):
        return Constant(index.value + offset)
    return index - abs(offset) if offset < 0 else index + offset

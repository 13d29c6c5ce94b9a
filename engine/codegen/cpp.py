"""Export to C++11, without exceptions and, unless an array is large, without heap allocation."""

from typing import ClassVar

from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.codegen.ir import ValueType
from wavepick.engine.codegen.printer import LoopPrinter, format_octal_literal

_TYPE_NAMES = {"float": "double", "integer": "long", "string": "const char*"}
_MAX_STACK_ARRAY_LENGTH = 4096


class CppPrinter(LoopPrinter):
    COMMENT = "// {}"
    POWER = "std::pow({left}, {right})"
    FUNCTIONS: ClassVar = {
        name: f"std::{name}({{}})" for name in ("abs", "exp", "log10", "sqrt", "tanh")
    }
    AND = " && "
    CONDITIONAL = "({condition} ? {if_true} : {if_false})"
    RAISE = "NAN /* {} */"
    ARGMAX = "std::max_element(&{array}[0], &{array}[0] + {count}) - &{array}[0]"
    LOOP = ("for (long {index} = 0; {index} < {count}; ++{index}) {{", "}}")
    BRANCH = ("if ({}) {{", "}")
    ASSIGN = "{target} = {value};"
    ERROR_BEHAVIOR = "returns NaN, or no class"

    def format_string(self, value: str) -> str:
        return format_octal_literal(value)

    def declare_variable(self, name: str, value_type: ValueType, value: str) -> None:
        self.emit_lines(f"{_TYPE_NAMES[value_type]} {name} = {value};")

    def declare_array(self, name: str, count: int) -> None:
        if name == self.program.result.name:  # the caller allocates the result
            return
        if count > _MAX_STACK_ARRAY_LENGTH:
            self.emit_lines(f"std::vector<double> {name}({count});")
        else:
            self.emit_lines(f"double {name}[{count}];")

    def emit_module(self) -> None:
        result = self.program.result
        max_array_length = max(
            len(definition.labels or ()) for definition in self.program.definitions
        )
        headers = {
            "algorithm": result.type == "string",
            "cmath": True,
            "vector": max_array_length > _MAX_STACK_ARRAY_LENGTH,
        }
        self.emit_lines(
            *(f"#include <{name}>" for name, is_required in headers.items() if is_required), ""
        )
        if result.labels:
            opening = f"void predict(const double* x, double* {result.name}) {{"
        else:
            opening = f"{_TYPE_NAMES[result.type]} predict(const double* x) {{"
        with self.emit_block(opening, "}"):
            for table in self.program.tables.values():
                self.emit_table(
                    table, f"static {_TYPE_NAMES[table.type]} const {table.name}[] = {{", "};"
                )
            self.emit_definitions()
            if not result.labels:
                self.emit_lines(f"return {result.name};")


def generate_cpp(context: ExportContext) -> bytes:
    """Return the model of `context` as C++ source."""
    return CppPrinter(context).render_source()

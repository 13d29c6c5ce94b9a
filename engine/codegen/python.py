"""Export to Python that needs only the standard library."""

from typing import ClassVar

from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.codegen.printer import CodePrinter


class PythonPrinter(CodePrinter):
    COMMENT = "# {}"
    POWER = "{left} ** {right}"
    FUNCTIONS: ClassVar = {
        "abs": "abs({})",
        **{name: f"math.{name}({{}})" for name in ("exp", "log10", "sqrt", "tanh")},
    }
    AND = " and "
    CONDITIONAL = "({if_true} if {condition} else {if_false})"
    RAISE = "_refuse({})"
    SUM = "math.fsum({term} for k in range({count}))"
    ARGMAX = "{array}.index(max({array}))"
    SCALAR = "{name} = {value}"
    ARRAY = "{name} = [\n    {value}\n    for i in range({count})\n]"
    ASSIGN = "{target} = {value}"
    LOOP = ("for {index} in range({count}):", "")
    BRANCH = ("if {}:", "")
    TABLE = ("{name} = [", "]")
    ERROR_BEHAVIOR = "raises ValueError"

    def format_string(self, value: str) -> str:
        return ascii(value)

    def emit_module(self) -> None:
        self.emit_lines("import math", "")
        self.emit_tables()
        with self.emit_block("\n\ndef predict(x):"):
            self.emit_lines("x = [float(value) for value in x]")
            with self.emit_block(f"if len(x) != {self.input_count}:"):
                self.emit_lines(f"raise ValueError({self.format_length_error()})")
            self.emit_definitions()
            self.emit_lines(f"return {self.program.result.name}")
        if "raise" in self.functions_used:
            self.emit_lines("\n\ndef _refuse(reason):\n    raise ValueError(reason)")


def generate_python(context: ExportContext) -> bytes:
    """Return the model of `context` as a Python module."""
    return PythonPrinter(context).render_source()

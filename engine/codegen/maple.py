"""Export to a Maple procedure."""

from typing import ClassVar

from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.codegen.ir import Definition
from wavepick.engine.codegen.printer import CodePrinter, format_octal_literal


class MaplePrinter(CodePrinter):
    COMMENT = "# {}"
    FUNCTIONS: ClassVar = {
        name: f"{name}({{}})" for name in ("abs", "exp", "log10", "sqrt", "tanh")
    }
    AND = " and "
    CONDITIONAL = "`if`({condition}, {if_true}, {if_false})"
    RAISE = "refuse({})"
    SUM = "add({term}, k = 0 .. {last})"
    ARGMAX = "ListTools:-Search(max(op({array})), {array}) - 1"
    SCALAR = "{name} := {value};"
    ARRAY = "{name} := [seq({value}, i = 0 .. {last})];"
    ASSIGN = "{target} := {value};"
    LOOP = ("for {index} from 0 to {last} do", "end do;")
    BRANCH = ("if {} then", "end if;")
    TABLE = ("{name} := [", "];")
    ERROR_BEHAVIOR = "raises an error"
    index_base = 1

    def format_string(self, value: str) -> str:
        return format_octal_literal(value)

    def emit_definition(self, definition: Definition) -> None:
        super().emit_definition(definition)
        # Maple cannot assign to an item of a long list.
        if definition.labels and definition.name in self.program.find_assigned_arrays():
            self.emit_assignment(definition.name, f"Array({definition.name})")

    def emit_module(self) -> None:
        with self.emit_block("predict := proc(measured)", "end proc:"):
            self.emit_lines(
                f"local {', '.join(['x', 'i', 'k', 'refuse', *self.program.names])};",
                "Digits := 20;",
                "refuse := proc(reason) error reason end proc;",
                "x := evalf(convert(measured, list));",
                f"if nops(x) <> {self.input_count} "
                f"then refuse({self.format_length_error()}) end if;",
            )
            self.emit_tables()
            self.emit_definitions()
            self.emit_lines(f"return {self.program.result.name};")


def generate_maple(context: ExportContext) -> bytes:
    """Return the model of `context` as a Maple procedure."""
    return MaplePrinter(context).render_source()

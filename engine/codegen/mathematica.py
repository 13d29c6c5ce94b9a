"""Export to a Wolfram Language function, in machine precision."""

import re
from typing import ClassVar

from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.codegen.printer import CodePrinter, format_double


def _format_machine_number(text: str) -> str:
    # The backtick asks for a double; a long literal would otherwise track its own precision.
    mantissa, _, exponent = text.partition("e")
    return f"{mantissa}`*^{int(exponent)}" if exponent else f"{mantissa}`"


def _escape_character(match: re.Match[str]) -> str:
    code_point = ord(match[0])
    if match[0] in '"\\':
        return f"\\{match[0]}"
    return f"\\:{code_point:04x}" if code_point <= 0xFFFF else f"\\|{code_point:06x}"


class MathematicaPrinter(CodePrinter):
    COMMENT = "(* {} *)"
    SUBSCRIPT = "{array}[[{index}]]"
    FUNCTIONS: ClassVar = {
        name: f"{name.title()}[{{}}]" for name in ("abs", "exp", "log10", "sqrt", "tanh")
    }
    AND = " && "
    CONDITIONAL = "If[{condition}, {if_true}, {if_false}]"
    RAISE = "refuse[{}]"
    SUM = "Total[Table[{term}, {{k, 0, {last}}}]]"
    ARGMAX = "Position[{array}, Max[{array}]][[1, 1]] - 1"
    SCALAR = "{name} = {value};"
    ARRAY = "{name} = Table[{value}, {{i, 0, {last}}}];"
    ASSIGN = "{target} = {value};"
    LOOP = ("Do[", ", {{{index}, 0, {last}}}];")
    BRANCH = ("If[{},", "];")
    TABLE = ("{name} = {{", "};")
    ERROR_BEHAVIOR = "returns $Failed, with a message"
    index_base = 1

    def format_string(self, value: str) -> str:
        return '"' + re.sub(r'[^ -~]|["\\]', _escape_character, value) + '"'

    def format_number(self, value: float) -> str:
        return _format_machine_number(format_double(value))

    def format_constant(self, value: float) -> str:
        return _format_machine_number(repr(value))

    def format_identifier(self, name: str) -> str:
        first_word, *other_words = name.split("_")  # an underscore marks a pattern
        return first_word + "".join(word.title() for word in other_words)

    def emit_module(self) -> None:
        names = ", ".join(
            map(self.format_identifier, ["x", "i", "k", "refuse", *self.program.names])
        )
        self.emit_lines("ClearAll[predict];", 'predict::refused = "`1`.";')
        with self.emit_block(f"predict[measured_List] := Catch[Module[{{{names}}},", "]];"):
            self.emit_lines(
                "refuse = (Message[predict::refused, #]; Throw[$Failed]) &;",
                "x = N[measured];",
                f"If[Length[x] != {self.input_count}, refuse[{self.format_length_error()}]];",
            )
            self.emit_tables()
            self.emit_definitions()
            self.emit_lines(self.program.result.name)


def generate_mathematica(context: ExportContext) -> bytes:
    """Return the model of `context` as a Wolfram Language function."""
    return MathematicaPrinter(context).render_source()

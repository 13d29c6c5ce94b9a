"""Export to a VBA module, whose function also works in a worksheet cell.

Fitted numbers are read from text, as the VBA editor truncates a numeric literal to 15 digits. VBA
allows 1,023 characters in a line, 24 continuations and 64 KB in a procedure, so no line is
continued, and the tables and a long calculation are split over short procedures.
"""

import re
from functools import cached_property
from itertools import batched
from typing import ClassVar

import numpy as np

from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.codegen.ir import Conditional, ConstantTable, Definition, ValueType
from wavepick.engine.codegen.printer import MAX_LISTED_ITEMS, LoopPrinter, join_in_rows
from wavepick.engine.errors import SettingsError

_TYPE_NAMES = {"float": "Double", "integer": "Long", "string": "String"}
_MAX_NUMBERS_PER_LINE = 36
_MAX_CHARACTERS_PER_LINE = 24
_MAX_LINES_PER_PROCEDURE = 16
_MAX_DEFINITIONS_PER_PROCEDURE = 32
_MAX_NUMBERS = 500_000

_READ_INPUT_TEMPLATE = """\
For Each cell In measured
    entry = cell
    If IsEmpty(entry) Or Not IsNumeric(entry) Then Err.Raise 5, "predict", "a value is not a number"
    i = i + 1
    If i <= {input_count} Then x(i) = entry
Next cell
If i <> {input_count} Then Err.Raise 5, "predict", {length_error}
If Not tables_loaded Then LoadTables"""

_HELPERS = {
    "store": """
Private Sub Store(items() As Double, ByVal start As Long, ByVal numbers As String)
    Dim parts As Variant, j As Long
    parts = Split(numbers, " ")
    For j = 0 To UBound(parts)
        items(start + j) = Val(parts(j))
    Next j
End Sub""",
    "raise": """
Private Function Refuse(ByVal reason As String) As Double
    Err.Raise 5, "predict", reason
End Function""",
    "tanh": """
Private Function Tanh(ByVal z As Double) As Double
    Dim decay As Double
    If Abs(z) < 20 Then decay = Exp(-2 * Abs(z))
    Tanh = Sgn(z) * (1 - decay) / (1 + decay)
End Function""",
    "argmax": """
Private Function Largest(items() As Double) As Long
    Dim best As Long, j As Long
    For j = 1 To UBound(items)
        If items(j) > items(best) Then best = j
    Next j
    Largest = best
End Function""",
}


class VbaPrinter(LoopPrinter):
    COMMENT = "' {}"
    SUBSCRIPT = "{array}({index})"
    FUNCTIONS: ClassVar = {
        "abs": "Abs({})",
        "exp": "Exp({})",
        "log10": "(Log({}) / Log(10))",
        "sqrt": "Sqr({})",
        "tanh": "Tanh({})",
    }
    AND = " And "
    RAISE = "Refuse({})"
    ARGMAX = "Largest({array})"
    LOOP = ("For {index} = 0 To {last}", "Next {index}")
    BRANCH = ("If {} Then", "End If")
    ASSIGN = "{target} = {value}"
    ERROR_BEHAVIOR = "raises an error"
    NEWLINE = "\r\n"

    def get_index_base(self, array: str) -> int:
        """Return 1 for the input and the result, which the caller indexes, and otherwise 0."""
        return 1 if array in ("x", self.program.result.name) else 0

    def format_string(self, value: str) -> str:
        parts = []
        for printable, character in re.findall(r"([ -~]+)|(.)", value, flags=re.DOTALL):
            if printable:
                parts.append('"' + printable.replace('"', '""') + '"')
            else:
                code_units = np.frombuffer(character.encode("utf-16-le"), dtype="<u2")
                parts += [f"ChrW({code_unit})" for code_unit in code_units]
        return " & ".join(parts) or '""'

    def declare_variable(self, name: str, value_type: ValueType, value: str) -> None:
        declaration = self._format_local_declaration(name, f"{name} As {_TYPE_NAMES[value_type]}")
        self.emit_lines(f"{declaration}{name} = {value}")

    def declare_array(self, name: str, count: int) -> None:
        start = self.get_index_base(name)
        declaration = self._format_local_declaration(name, f"{name}() As Double")
        self.emit_lines(f"{declaration}ReDim {name}({start} To {start + count - 1})")

    def _format_local_declaration(self, name: str, declaration: str) -> str:
        return "" if name in self._module_variables else f"Dim {declaration}: "

    @cached_property
    def _module_variables(self) -> dict[str, Definition]:
        """The definitions by name if they span several procedures, and so need module scope."""
        definitions = self.program.definitions
        if len(definitions) <= _MAX_DEFINITIONS_PER_PROCEDURE:
            return {}
        return {definition.name: definition for definition in definitions}

    def format_conditional(self, node: Conditional) -> str:
        name = self.declare_temporary("chosen")  # IIf would evaluate both branches
        with self.emit_block(f"If {self.format_condition(node)} Then"):
            self.emit_assignment(name, self.format_expression(node.if_true))
        with self.emit_block("Else", "End If"):
            self.emit_assignment(name, self.format_expression(node.if_false))
        return name

    def emit_module(self) -> None:
        self._check_size()
        self._emit_module_declarations()
        definition_batches = batched(
            self._module_variables.values(), _MAX_DEFINITIONS_PER_PROCEDURE, strict=False
        )
        procedures = {
            f"Calculate{number}": batch for number, batch in enumerate(definition_batches, 1)
        }
        self._emit_predict_function(list(procedures))
        for name, definitions in procedures.items():
            with self.emit_block(f"\nPrivate Sub {name}(x() As Double)", "End Sub"):
                self.emit_lines("Dim i As Long, k As Long")
                self.emit_definitions(definitions)
        self.emit_tables()
        self.emit_lines(*(code for name, code in _HELPERS.items() if name in self.functions_used))

    def _check_size(self) -> None:
        tables = self.program.tables.values()
        if sum(len(table.values) for table in tables) > _MAX_NUMBERS:
            largest_table = max(tables, key=lambda table: len(table.values))
            raise SettingsError(
                f"A VBA module cannot hold {largest_table.stage}: the model needs over "
                f"{_MAX_NUMBERS:,} numbers.",
                "kind",
                hint="Export it as cpp or python.",
            )

    def _emit_module_declarations(self) -> None:
        self.emit_lines("Option Explicit", "", "Private tables_loaded As Boolean")
        for table in self.program.tables.values():
            item_type = "String" if table.type == "string" else "Double"
            self.emit_lines(f"Private {table.name}() As {item_type}")
        for name, definition in self._module_variables.items():
            declarator = f"{name}()" if definition.labels else name
            self.emit_lines(f"Private {declarator} As {_TYPE_NAMES[definition.type]}")

    def _emit_predict_function(self, procedure_names: list[str]) -> None:
        """Emit `predict`. It calls `procedure_names`, or without any contains the definitions."""
        result = self.program.result
        return_type = "Variant" if result.labels else _TYPE_NAMES[result.type]
        self.emit_lines("", self.format_comment("measured: an array, or a row or column of cells."))
        opening = f"Public Function predict(ByVal measured As Variant) As {return_type}"
        with self.emit_block(opening, "End Function"):
            self.emit_lines("Dim i As Long, k As Long, cell As Variant, entry As Variant")
            self.declare_array("x", self.input_count)
            self.emit_lines(
                _READ_INPUT_TEMPLATE.format(
                    input_count=self.input_count, length_error=self.format_length_error()
                )
            )
            if procedure_names:
                self.emit_lines(*(f"{name} x" for name in procedure_names))
            else:
                self.emit_definitions()
            self.emit_assignment("predict", result.name)

    def emit_tables(self) -> None:
        self.functions_used.add("store")
        lines = [
            line
            for table in self.program.tables.values()
            for line in self._format_table_initializer(table)
        ]
        line_batches = batched(lines, _MAX_LINES_PER_PROCEDURE, strict=False)
        procedures = {f"LoadPart{number}": batch for number, batch in enumerate(line_batches, 1)}
        with self.emit_block("\nPrivate Sub LoadTables()", "End Sub"):
            self.emit_lines(*procedures, "tables_loaded = True")
        for name, batch in procedures.items():
            with self.emit_block(f"\nPrivate Sub {name}()", "End Sub"):
                self.emit_lines(*batch)

    def _format_table_initializer(self, table: ConstantTable) -> list[str]:
        name = table.name
        lines = [f"ReDim {name}(0 To {len(table.values) - 1})"]
        if table.type == "string":
            for index, text in enumerate(table.values):
                for characters in batched(text, _MAX_CHARACTERS_PER_LINE, strict=False):
                    literal = self.format_string("".join(characters))
                    lines.append(f"{name}({index}) = {name}({index}) & {literal}")
            return lines
        numbers = self.format_literals(table)
        if 0 < len(table.labels) <= MAX_LISTED_ITEMS:
            return lines + [
                f'{name}({index}) = Val("{number}") {self.format_comment(label)}'
                for index, (number, label) in enumerate(zip(numbers, table.labels, strict=True))
            ]
        rows = join_in_rows(numbers, _MAX_NUMBERS_PER_LINE)
        return lines + [
            f'Store {name}, {index * _MAX_NUMBERS_PER_LINE}, "{row}"'
            for index, row in enumerate(rows)
        ]


def generate_vba(context: ExportContext) -> bytes:
    """Return the model of `context` as a VBA module."""
    return VbaPrinter(context).render_source()

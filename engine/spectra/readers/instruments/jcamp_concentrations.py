"""The ##CONCENTRATIONS= table of JCAMP-DX: (name, concentration, unit) for each component."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from wavepick.engine.spectra.readers.assembly import deduplicate_headers

# One level of nested parentheses, as in (Fat (dry), 4.5, %).
_ENTRY_PATTERN = re.compile(r"\(((?:[^()]|\([^()]*\))*+)\)")
_DECIMAL_COMMA_PATTERN = re.compile(r"(?<=,)(\s*+[-+<]?\d++),(\d++\s*+)(?=,[^,]*$)")


def parse_concentrations(tables: Sequence[str], reserved: Sequence[str]) -> list[dict[str, str]]:
    """Return the cells of each block's table by header. No header is one of `reserved`.

    A component that is given in several units has a column for each.
    """
    entries_by_block = [list(_iter_entries(table)) for table in tables]
    units: dict[str, set[str]] = defaultdict(set)
    for entries in entries_by_block:
        for component, _, unit in entries:
            units[component] |= {unit} - {""}
    rows = [
        {
            f"{component} ({unit})" if unit and len(units[component]) > 1 else component: value
            for component, value, unit in entries
        }
        for entries in entries_by_block
    ]
    names = list(dict.fromkeys(name for row in rows for name in row))
    unique_names = deduplicate_headers([*reserved, *names])[len(reserved) :]
    headers = dict(zip(names, unique_names, strict=True))
    return [{headers[name]: value for name, value in row.items()} for row in rows]


def _iter_entries(table: str) -> Iterator[tuple[str, str, str]]:
    for entry in _ENTRY_PATTERN.findall(table):
        # Split from the right: a name such as 1,2-dichloroethane has commas.
        fields = _DECIMAL_COMMA_PATTERN.sub(r"\1.\2", entry).rsplit(",", 2)
        component, value, unit, *_ = (field.strip() for field in [*fields, "", ""])
        is_variable_list = (component.upper(), value.upper()) == ("N", "C")
        if len(fields) > 1 and component and not is_variable_list:
            yield component.strip('<>"') or component, "" if value == "?" else value, unit

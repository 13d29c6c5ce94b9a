"""The declaration of a vendor's text export."""

import re
from typing import Literal, NamedTuple

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers.file_content import FileHeader

PATTERN_FLAGS = re.MULTILINE | re.IGNORECASE


class Column(NamedTuple):
    """A candidate for the axis or the result.

    Attributes:
        heading: A pattern for the whole heading.
        unit: The canonical unit, or None if the heading or the preamble states it.
        requires: Patterns for the headings of other columns, which must not be constant.
        excluded_by: A pattern that, if found in the preamble, rules the column out.
    """

    heading: str
    unit: str | None = None
    requires: tuple[str, ...] = ()
    excluded_by: str | None = None


class Dialect(NamedTuple):
    """A text export: a preamble, a table of numbers and perhaps a footer, once or repeatedly.

    Patterns are regular expressions that ignore case. Quotation marks are removed from the text.

    Attributes:
        name: The format's name in messages.
        keyword: Literal text that each file has. It saves other files the search for `signature`.
        signature: A pattern that identifies the format in the start of a file.
        suffixes: Suffixes that only this format has.
        layout: `columns` has one axis column; `pairs` an axis column before each spectrum; `long`
            repeats the axis for each value of the other columns; `map` is `columns`, or else has
            the axis in its first row and coordinates before each spectrum; `blocks` has a spectrum
            in each row, with a prefix on each wavelength heading.
        marker: A pattern for the line above the table.
        headings: A pattern for the line of headings. With neither, any row starts the table.
        column_names: The headings of a table that has none.
        axes: Candidates for the axis, best first.
        results: Candidates for the spectrum, best first. A column of zeros was not measured.
        axis_unit_field: A pattern whose group is the axis unit in the preamble.
        value_unit_field: The same for the value unit, with one match for each value column.
        point_count_field: The same for the number of rows.
        title_field: The same for the id, which is used if the file has several tables.
        has_id_headings: Whether the headings of several spectra are their ids.
    """

    name: str
    keyword: str
    signature: str
    suffixes: tuple[str, ...] = ()
    layout: Literal["columns", "pairs", "long", "map", "blocks"] = "columns"
    marker: str | None = None
    headings: str | None = None
    column_names: tuple[str, ...] = ("x", "y")
    axes: tuple[Column, ...] = (Column("x"),)
    results: tuple[Column, ...] = (Column("y"),)
    axis_unit_field: str | None = None
    value_unit_field: str | None = None
    point_count_field: str | None = None
    title_field: str | None = None
    has_id_headings: bool = False

    def matches(self, header: FileHeader) -> bool:
        """Return whether a file's header has the signature."""
        return self.keyword.lower() in header.text and bool(
            re.search(self.signature, header.text, PATTERN_FLAGS)
        )

    def check_structure(
        self, name: str, options: ReadOptions, *, layout: str, header_line: int
    ) -> None:
        """Raise SettingsError if `options` contradict the structure of the file `name`."""
        for option, actual in (("layout", layout), ("header_line", header_line)):
            requested = getattr(options, option)
            if requested not in (None, "auto", actual):
                raise SettingsError(
                    t"{name} is an export of the format {self.name}, and is read with "
                    t"{Parameter(option, actual)}.",
                    option,
                    value=requested,
                    hint="Leave it out.",
                )

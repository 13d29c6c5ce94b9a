"""Read options. The corresponding flags and form fields are generated from them."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from wavepick.engine.settings import Options, StringTuple, define_setting

SAMPLES_SECTION = "Samples"
FILE_SECTION = "File"

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
DECIMAL_SEPARATORS = {"point": ".", "comma": ","}


def build_separator_validator(separators: dict[str, str]) -> BeforeValidator:
    """Return a validator that maps a character in `separators` to its name: `;` to `semicolon`."""
    names = {separator: name for name, separator in separators.items()} | {"\\t": "tab"}
    return BeforeValidator(lambda value: names.get(value, value) if value else value)


def _validate_row_filters(row_filters: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[^=]+=.*", row_filter) for row_filter in row_filters):
        raise ValueError("give a column and its values, such as set=calibration,validation")
    return row_filters


def _validate_id_pattern(pattern: str | None) -> str | None:
    try:
        re.compile("" if pattern is None or "{id}" in pattern else pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"{error}; give a pattern such as S{{id}}_* or S(\\d+)_") from error
    return pattern


def _validate_encoding(encoding: str | None) -> str | None:
    try:
        "\n".encode(encoding or "ascii")
    except (LookupError, ValueError) as error:
        raise ValueError("give an encoding such as utf-8, cp1251 or shift_jis") from error
    return encoding


class ReadOptions(Options):
    """Row filters, the reference join, and overrides for the detection of a file's structure."""

    rows: Annotated[StringTuple, AfterValidator(_validate_row_filters)] = define_setting(
        (), SAMPLES_SECTION, "Take only these rows: COLUMN=A,B."
    )
    references: str | None = define_setting(
        None, SAMPLES_SECTION, "A lab sheet of reference values, joined by id.", unset_text="none"
    )
    id_pattern: Annotated[str | None, AfterValidator(_validate_id_pattern)] = define_setting(
        None,
        SAMPLES_SECTION,
        "How a scan's name gives its sample: S{id}_* or S(\\d+)_.",
        unset_text="auto",
    )
    id_column: str | None = define_setting(
        None, SAMPLES_SECTION, "The column that names each spectrum.", unset_text="auto"
    )
    reference_id: str | None = define_setting(
        None, SAMPLES_SECTION, "The lab sheet's column of sample ids.", unset_text="auto"
    )
    resample: bool = define_setting(
        False, SAMPLES_SECTION, "Interpolate spectra that have other wavelengths."
    )

    layout: Literal["auto", "rows", "columns"] = define_setting(
        "auto", FILE_SECTION, "Whether each spectrum is a row or a column of the table."
    )
    delimiter: Annotated[
        Literal["auto", "comma", "semicolon", "tab", "bar", "space"],
        build_separator_validator(DELIMITERS),
    ] = define_setting("auto", FILE_SECTION, "What separates the cells.")
    decimal: Annotated[
        Literal["auto", "point", "comma"], build_separator_validator(DECIMAL_SEPARATORS)
    ] = define_setting("auto", FILE_SECTION, "The decimal mark.")
    encoding: Annotated[str | None, AfterValidator(_validate_encoding)] = define_setting(
        None, FILE_SECTION, "The encoding of text files, such as cp1251.", unset_text="auto"
    )
    header_line: int | None = define_setting(
        None,
        FILE_SECTION,
        "The line that holds the headings; 0 if there are none.",
        unset_text="auto",
        ge=0,
    )
    first_column: str | None = define_setting(
        None, FILE_SECTION, "Heading of the first wavelength or descriptor.", unset_text="auto"
    )
    last_column: str | None = define_setting(
        None, FILE_SECTION, "Heading of the last wavelength or descriptor.", unset_text="auto"
    )
    sheet: str | None = define_setting(
        None, FILE_SECTION, "The workbook's sheet of spectra, by name or number.", unset_text="auto"
    )
    block: str | None = define_setting(
        None,
        FILE_SECTION,
        "The block, trace, column or variable of an instrument's file.",
        unset_text="auto",
    )

    def get_read_options(self) -> dict[str, Any]:
        """Return the options of `read_each` that differ from their defaults."""
        changed = self.replace(resample=False).changed()
        return {name: changed[name] for name in ReadOptions.model_fields if name in changed}

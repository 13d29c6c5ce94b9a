"""The declaration of each reader, and the selection of the reader for a file."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from wavepick.engine.spectra import limits
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers import signatures
from wavepick.engine.spectra.readers.dialects.dialect import Dialect
from wavepick.engine.spectra.readers.dialects.vendors import DIALECTS
from wavepick.engine.spectra.readers.file_content import FileHeader, read_file_header
from wavepick.engine.spectra.readers.unsupported import check_supported

logger = logging.getLogger(__name__)

NUMERIC_SUFFIX = ".<number>"
"""In `ReaderSpec.suffixes`, matches any suffix of digits."""

_MIN_NUMBER_COUNT = 20
_MIN_NUMBER_FRACTION = 0.75
_INSTRUMENTS = f"{__package__}.instruments"
_TABULAR = f"{__package__}.tabular"
_INSTRUMENT_OPTIONS = ("block", "id_column")
_TABLE_OPTIONS = (
    "block",
    "decimal",
    "first_column",
    "header_line",
    "id_column",
    "last_column",
    "layout",
)


@dataclass(frozen=True, kw_only=True)
class ReaderSpec:
    """The declaration of a file format or a text dialect.

    Functions are given as `module:name`, and imported when a file needs them.

    Attributes:
        name: The format's name in messages.
        matches: Returns whether a file's header has the format's signature.
        suffixes: The usual suffixes, in lower case. In a directory, such a file is always read.
        is_signature_unique: No other kind of file has the signature, so it selects a file of a
            directory under any suffix.
        options: The fields of `ReadOptions` that the reader obeys. It gets defaults for the rest;
            an option that no reader of the input obeys is an error.
        read_function: Takes `(path, options)` and returns `Spectra`.
        fallback_suffixes: Suffixes that select the reader for a binary file with no signature.
        is_chunked: `read_function` also takes `max_values`, and yields `Spectra` of about that
            many values each (one `Spectra` if it is None).
        is_streamed: The file is never loaded whole, so `MAX_TEXT_BYTES` is its size limit.
        grid_function: If the format can hold any table, such as a lab sheet: takes
            `(path, options)` and returns a list of `CellGrid`.
        dialect: If set, `read_function` also takes it, as the keyword `dialect`.
    """

    name: str
    matches: Callable[[FileHeader], bool]
    suffixes: tuple[str, ...]
    is_signature_unique: bool = True
    options: tuple[str, ...] = ()
    read_function: str
    fallback_suffixes: tuple[str, ...] = ()
    is_chunked: bool = False
    is_streamed: bool = False
    grid_function: str | None = None
    dialect: Dialect | None = None

    def read_chunks(
        self, path: Path, options: ReadOptions, max_values: int | None
    ) -> Iterator[Spectra]:
        """Yield the spectra in `path`, about `max_values` values at a time if `is_chunked`."""
        read_file = resolve_name(self.read_function)
        if self.dialect is not None:
            read_file = partial(read_file, dialect=self.dialect)
        options = ReadOptions(**{name: getattr(options, name) for name in self.options})
        if self.is_chunked:
            yield from read_file(path, options, max_values)
        else:
            yield read_file(path, options)


def _build_dialect_reader(dialect: Dialect) -> ReaderSpec:
    has_blocks = dialect.layout == "blocks"
    options = _TABLE_OPTIONS if has_blocks else ("block", "decimal", "header_line", "layout")
    function = "blocks:read_block_export" if has_blocks else "reader:read_export"
    return ReaderSpec(
        name=dialect.name,
        matches=dialect.matches,
        suffixes=dialect.suffixes,
        options=(*options, "delimiter", "encoding"),
        read_function=f"{__package__}.dialects.{function}",
        is_chunked=True,
        dialect=dialect,
    )


READERS: list[ReaderSpec] = [
    ReaderSpec(
        name="workbook",
        matches=lambda header: header.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")),
        suffixes=(".xls", ".xlsx", ".xlsm", ".xlsb", ".ods"),
        is_signature_unique=False,
        options=(*_TABLE_OPTIONS, "sheet"),
        read_function=f"{_TABULAR}.reader:read_workbook",
        is_chunked=True,
        grid_function=f"{_TABULAR}.workbook:read_sheet_grids",
    ),
    ReaderSpec(
        name="OPUS",
        matches=lambda header: header.data.startswith(b"\x0a\x0a\xfe\xfe"),
        suffixes=(NUMERIC_SUFFIX,),
        options=_INSTRUMENT_OPTIONS,
        read_function=f"{_INSTRUMENTS}.opus:read_opus_file",
    ),
    ReaderSpec(
        name="MATLAB",
        matches=lambda header: header.data[:7] == b"MATLAB " and b"MAT-file" in header.data[:20],
        suffixes=(".mat",),
        options=(*_INSTRUMENT_OPTIONS, "layout"),
        read_function=f"{_INSTRUMENTS}.matlab:read_matlab",
        fallback_suffixes=(".mat",),
    ),
    ReaderSpec(
        name="OMNIC",
        matches=lambda header: header.data.startswith(b"Spectral Data File"),
        suffixes=(".spa", ".spg"),
        options=_INSTRUMENT_OPTIONS,
        read_function=f"{_INSTRUMENTS}.omnic:read_omnic",
    ),
    ReaderSpec(
        name="PerkinElmer",
        matches=lambda header: header.is_binary and header.data.startswith(b"PEPE"),
        suffixes=(".sp",),
        options=_INSTRUMENT_OPTIONS,
        read_function=f"{_INSTRUMENTS}.perkin_elmer:read_perkin_elmer",
    ),
    ReaderSpec(
        name="Renishaw WDF",
        matches=lambda header: header.is_binary and header.data.startswith(b"WDF1"),
        suffixes=(".wdf",),
        options=_INSTRUMENT_OPTIONS,
        read_function=f"{_INSTRUMENTS}.renishaw:read_renishaw",
    ),
    ReaderSpec(
        name="ASD",
        matches=signatures.is_asd,
        suffixes=(".asd", NUMERIC_SUFFIX),
        options=_INSTRUMENT_OPTIONS,
        read_function=f"{_INSTRUMENTS}.asd:read_asd",
    ),
    ReaderSpec(
        name="FOSS",
        matches=signatures.is_foss,
        suffixes=(".nir", ".cal"),
        options=("id_column",),
        read_function=f"{_INSTRUMENTS}.foss:read_foss",
    ),
    ReaderSpec(
        name="NumPy",
        matches=lambda header: header.data.startswith(b"\x93NUMPY"),
        suffixes=(".npy",),
        options=("layout",),
        read_function=f"{_INSTRUMENTS}.npy:read_npy",
    ),
    ReaderSpec(
        name="JCAMP-DX",
        matches=signatures.is_jcamp,
        suffixes=(".dx", ".jdx", ".jcm", ".jcamp"),
        options=(*_INSTRUMENT_OPTIONS, "encoding"),
        read_function=f"{_INSTRUMENTS}.jcamp:read_jcamp",
    ),
    *map(_build_dialect_reader, DIALECTS),
    ReaderSpec(
        name="SPC",
        matches=lambda header: header.is_binary and header.data[1:2] in (b"K", b"L", b"M"),
        suffixes=(".spc",),
        options=_INSTRUMENT_OPTIONS,
        is_signature_unique=False,
        read_function=f"{_INSTRUMENTS}.spc:read_spc",
        fallback_suffixes=(".spc",),
    ),
]
"""The first match is used, so a specific signature goes before a general one."""

DEFAULT_READER = ReaderSpec(
    name="CSV",
    matches=lambda _: True,
    suffixes=(".csv", ".tsv", ".tab", ".txt", ".dat", ".dpt", ".prn", ".asc", ".xy"),
    options=(*_TABLE_OPTIONS, "delimiter", "encoding"),
    read_function=f"{_TABULAR}.reader:read_text",
    is_chunked=True,
    is_streamed=True,
    grid_function=f"{_TABULAR}.text:read_text_grids",
)
"""Delimited text, which has no signature. It reads any file that no other reader matches."""


def list_readers() -> list[ReaderSpec]:
    """Return `DEFAULT_READER` and all of `READERS`."""
    return [DEFAULT_READER, *READERS]


def has_known_suffix(path: Path) -> bool:
    """Return whether any reader declares the suffix of `path`."""
    suffix = NUMERIC_SUFFIX if path.suffix[1:].isdecimal() else path.suffix.lower()
    return any(suffix in reader.suffixes for reader in list_readers())


def has_spectra_content(header: FileHeader) -> bool:
    """Return whether a file has a reader's unique signature, or is text of mostly numbers."""
    reader = _match_reader(header)
    if reader is not DEFAULT_READER:
        return reader.is_signature_unique
    if header.text.lstrip().startswith(("{", "[", "<")):  # JSON or XML
        return False
    tokens = re.findall(r"[^\s,;|]+", header.text)
    number_count = sum(bool(re.fullmatch(r"[-+]?\.?\d[-+.\deE]{0,30}", token)) for token in tokens)
    return number_count >= max(_MIN_NUMBER_COUNT, _MIN_NUMBER_FRACTION * len(tokens))


def select_reader(path: Path) -> ReaderSpec:
    """Return the reader for `path`. Raise DataError if the file exceeds its size limit."""
    header = read_file_header(path)
    check_supported(path.name, header)
    reader = _match_reader(header)
    logger.debug("Selected the %s reader for %s", reader.name, path)
    max_bytes = limits.MAX_TEXT_BYTES if reader.is_streamed else limits.MAX_BINARY_BYTES
    limits.check_file_size(path.name, header.file_size, max_bytes)
    return reader


def _match_reader(header: FileHeader) -> ReaderSpec:
    # Content takes precedence: instruments write text as `.xls`, and number their suffixes.
    for reader in READERS:
        if reader.matches(header):
            return reader
    for reader in READERS:
        if header.is_binary and header.suffix in reader.fallback_suffixes:
            return reader
    return DEFAULT_READER

"""Low-level file access for readers: binary streams, text decoding and file headers."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import SEEK_END, BufferedReader
from pathlib import Path

from wavepick.engine.errors import DataError
from wavepick.engine.utils import files

_HEADER_BYTES = 1024
_EXCERPT_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 17
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x19]")


class BinaryContentError(DataError):
    """A file that is read as text, but has an unknown binary format."""


@dataclass(frozen=True)
class FileHeader:
    """A file's first bytes, lower-case suffix and size, from which its format is detected.

    `excerpt` starts with `data`, and is long enough for the preamble of a text export.
    """

    data: bytes
    suffix: str
    file_size: int
    excerpt: bytes = b""

    @cached_property
    def text(self) -> str:
        """`excerpt` for signatures: lower-case ASCII without NUL and quotes, with LF line ends."""
        text = self.excerpt.translate(None, b'\0"').lower().decode("ascii", "ignore")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    @property
    def is_binary(self) -> bool:
        """Whether `data` has a NUL byte. UTF-16 text has them too."""
        return b"\0" in self.data

    def contains_text(self, text: str) -> bool:
        """Return whether the ASCII `text` occurs in `data`, in any case, as 8 or 16 bit text."""
        return text.upper().encode("ascii") in self.data.replace(b"\0", b"").upper()


@contextmanager
def open_binary(path: Path) -> Iterator[BufferedReader]:
    """Open `path` for reading, converting any OSError to a FileError."""
    try:
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise files.build_file_error("read", path, error) from error


def decode_to_nfc(data: bytes, name: str, encoding: str | None = None) -> str:
    """Return `data` as NFC text, so that accented ids from macOS and Windows compare equal."""
    if encoding is None and data.isascii():
        return data.decode("ascii")
    return unicodedata.normalize("NFC", files.decode_text(data, name, encoding))


def iter_text_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield the text of `path` in blocks of whole lines, without NUL padding."""
    with open_binary(path) as stream:
        # UTF-16 cannot be split at a newline byte.
        is_wide = (
            stream.peek(2).startswith(_UTF16_BOMS) or "\n".encode(encoding or "ascii") != b"\n"
        )
        while block := stream.read(-1 if is_wide else _BLOCK_BYTES):
            block += stream.readline()
            if b"\0" in block and not is_wide:
                block = b"".join(map(_strip_nul_padding, block.splitlines(keepends=True)))
                if b"\0" in block:
                    raise _build_nul_error(path.name, block)
            yield decode_to_nfc(block, path.name, encoding).removesuffix("\x1a")


def _build_nul_error(name: str, block: bytes) -> DataError:
    """Return the error for a `block` with NUL bytes: damaged text, or an unknown binary format."""
    prefix = block.partition(b"\0")[0]
    if b"\n" in prefix and not _CONTROL_BYTE.search(block):
        return DataError(
            f"{name} is damaged: its text has NUL bytes.", hint="Export or copy it again."
        )
    return BinaryContentError(f"{name} is not a table of text, and its format is not recognized.")


def _strip_nul_padding(line: bytes) -> bytes:
    content, _, padding = line.partition(b"\0")
    is_padding = not padding.strip(b'\0\t\r\n ,;"') and (
        padding.endswith((b"\r", b"\n")) or not content
    )
    # NUL after a value is data that an interrupted write has lost.
    if is_padding and not re.search(rb"[\t,;] *[-+.\deE]+$", content[-40:]):
        return line.replace(b"\0", b"")
    return line


def find_assumed_encoding(path: Path) -> str | None:
    """Return the code page that the text file `path` is decoded by, or None if it is Unicode."""
    with open_binary(path) as stream:
        if stream.peek(2).startswith(_UTF16_BOMS):
            return None
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            if not block.isascii():
                encoding = files.detect_encoding(block, path.name)
                return None if encoding == "utf_8" else encoding
    return None


def read_file_header(path: Path) -> FileHeader:
    """Return the header of `path`, which must be a regular file."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise DataError(f"{path} is a pipe or a device.", hint="Save the data to a file first.")
    with open_binary(path) as stream:
        excerpt = stream.read(_EXCERPT_BYTES)
        file_size = stream.seek(0, SEEK_END)
    return FileHeader(excerpt[:_HEADER_BYTES], path.suffix.lower(), file_size, excerpt)

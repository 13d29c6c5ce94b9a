"""Reading and writing whole files, with OS errors converted to FileError."""

import errno
import logging
import math
import os
import secrets
import shutil
import tempfile
import time
from pathlib import Path

lazy from charset_normalizer import from_bytes

from wavepick.engine.errors import DataError, FileError, Parameter

_LOGGER = logging.getLogger(__name__)
_HINTS_BY_ERRNO = {
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "Check the path.",
    errno.EISDIR: "Name a file.",
    errno.EACCES: "Check its permissions, and close any program that has it open.",
    errno.EINVAL: 'Choose a name without characters such as ? * : " < > |.',
    errno.ENAMETOOLONG: "Choose a shorter name.",
    errno.ENOSPC: "Free some space, or choose another disk.",
    errno.EFBIG: "Free some space, or choose another disk.",
}
_OTHER_LOCATION_HINT = "Choose another location."
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
_REPLACE_RETRY_DELAYS_SECONDS = (0.05, 0.2, 0.5, 1.0)


def build_file_error(verb: str, path: Path, error: OSError) -> FileError:
    """Return a FileError for `error`, which the operation `verb`, such as "read", raised."""
    return FileError(
        f"Cannot {verb} {path}: {(error.strerror or str(error)).lower()}.",
        hint=_HINTS_BY_ERRNO.get(error.errno or 0, _OTHER_LOCATION_HINT),
    )


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`, or raise FileError."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise build_file_error("read", path, error) from error


def detect_encoding(data: bytes, name: str) -> str:
    """Return the first of UTF-8, UTF-16, Windows-1252 and Shift-JIS that can decode `data`."""
    # The default mojibake threshold would reject a column of ids such as Öl 1, Öl 2.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default=None)
    if encoding is None:
        raise DataError(f"{name} is not a text file.", hint="Save it as text in UTF-8.")
    return encoding


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode `data` by `encoding`, or by `detect_encoding`. `name` identifies it in an error."""
    try:
        return data.decode(encoding or detect_encoding(data, name)).removeprefix("\ufeff")
    except UnicodeError as error:
        raise DataError(
            f"{name} is not text in this encoding.",
            "encoding",
            value=encoding,
            hint="Give the encoding that it was saved in.",
        ) from error


def read_text(path: Path) -> str:
    """Return the content of `path`, decoded by `decode_text`."""
    return decode_text(read_bytes(path), path.name)


def is_same_file(first: Path, second: Path) -> bool:
    """Return whether two paths name one file, also through links or in another letter case."""
    try:
        return first.samefile(second)
    except OSError:  # at least one does not exist yet
        return _normalize_path(first) == _normalize_path(second)


def _normalize_path(path: Path) -> str:
    return os.path.normcase(os.path.realpath(path))


def check_writable(path: Path, *, replace: bool = False) -> None:
    """Raise the FileError that `write_bytes` would raise for `path`, without writing to it."""
    _check_destination(path, replace)
    if path.exists() and not path.is_file():
        return
    # Only the file system knows its naming rules. The name is tried in a temporary directory,
    # so that no other process sees, or loses, a file at `path`.
    try:
        target = path.resolve()
        with tempfile.TemporaryDirectory(
            prefix=".", dir=target.parent, ignore_cleanup_errors=True
        ) as directory:
            probe = Path(directory, ".probe")
            probe.touch()
            _replace_with_retry(probe, probe.with_name(target.name))
    except OSError as error:
        raise build_file_error("write", path, error) from error


def _check_destination(path: Path, replace: bool) -> None:
    if path.is_dir():
        raise FileError(f"{path} is a directory.", hint="Name a file.")
    if path.exists() and not replace:
        raise FileError(
            f"{path} already exists.",
            hint=t"Choose another name, or replace it with {Parameter('replace', True)}.",
        )
    if not path.parent.is_dir():
        raise FileError(
            f"Cannot write {path}: the directory {path.parent} does not exist.", hint="Create it."
        )
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise FileError(f"Cannot write {path}: permission denied.", hint=_OTHER_LOCATION_HINT)


def write_bytes(path: Path, data: bytes, *, replace: bool = False) -> None:
    """Write `data` to `path` atomically. An existing file is an error unless `replace` is set."""
    _check_destination(path, replace)
    target = path.resolve()
    temporary_path = target.with_name(f".wavepick-{secrets.token_hex(4)}.tmp")
    try:
        if path.exists() and not path.is_file():  # a device or pipe must not be swapped for a file
            path.write_bytes(data)
            return
        with temporary_path.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, temporary_path)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        _replace_with_retry(temporary_path, target)
        sync_directory(target.parent)
    except OSError as error:
        raise build_file_error("write", path, error) from error
    finally:
        _remove_temporary_file(temporary_path)


def _remove_temporary_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError:  # must not hide the error of the write itself
        _LOGGER.debug("Cannot remove %s", path, exc_info=True)


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory`, so that a new or renamed file survives a power failure."""
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError:  # unsupported on Windows and some network shares; the file itself is written
        _LOGGER.debug("Cannot sync the directory %s", directory, exc_info=True)


def _replace_with_retry(temporary_path: Path, target: Path) -> None:
    # A virus scanner on Windows briefly locks a new file.
    for delay_seconds in _REPLACE_RETRY_DELAYS_SECONDS:
        try:
            temporary_path.replace(target)
            return
        except PermissionError:
            _LOGGER.debug("Cannot replace %s; retrying", target, exc_info=True)
            time.sleep(delay_seconds)
    temporary_path.replace(target)

"""Saving and loading a fit. Every format version starts with its signature and ends with a hash."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import msgpack

from wavepick.engine.errors import FileError, SettingsError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.store.codec import UnknownNameError, build_codec
from wavepick.engine.utils import files

SUFFIX = ".wpk"
FORMAT_VERSION = 1

_LOGGER = logging.getLogger(__name__)
_FORMAT_NAME = "wavepick fit"
_SIGNATURE = msgpack.packb("format") + msgpack.packb(_FORMAT_NAME)  # after the map's first byte
_HASH_BYTES = 32
_HASH_KEY = msgpack.packb({"sha256": bytes(_HASH_BYTES)})[1:-_HASH_BYTES]
# A file's name need not be valid Unicode.
_UNICODE_ERROR_HANDLER = "surrogatepass"
_RECOVERY_HINT = "Use another copy, or fit again."


def save(fit: Fit, path: str | Path, replace: bool = False) -> None:
    """Write a fit file atomically.

    Args:
        fit: The fit to save.
        path: The file to write, by convention with the extension `.wpk`.
        replace: Whether to overwrite an existing file.

    Raises:
        FileError: If the file cannot be written, or exists and `replace` is false.
    """
    document = {
        "format": _FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "program_version": fit.version,
        "data_sha256": fit.data.compute_sha256(),
        "fit": build_codec(Fit).encode([fit]),
    }
    files.write_bytes(Path(path), pack_with_checksum(document), replace=replace)


def load(path: str | Path) -> Fit:
    """Return the fit in a fit file.

    Args:
        path: A file that `save` wrote.

    Raises:
        FileError: If the file is unreadable, damaged, not a fit file or of a newer version.
    """
    path = Path(path)
    content = files.read_bytes(path)
    _verify_integrity(content, path.name)
    try:
        document = msgpack.unpackb(content, unicode_errors=_UNICODE_ERROR_HANDLER)
        if document["format_version"] > FORMAT_VERSION:
            raise _build_version_error(path.name)
        fit: Fit = build_codec(Fit).decode(document["fit"])[0]
    except UnknownNameError as error:
        raise _build_version_error(path.name) from error
    except (ValueError, TypeError, LookupError, RecursionError, SettingsError) as error:
        raise FileError(
            f"{path.name} is damaged: it contains no valid fit.", hint=_RECOVERY_HINT
        ) from error
    return fit


def _build_version_error(name: str) -> FileError:
    return FileError(f"{name} was written by a newer wavepick.", hint="Upgrade to open it.")


def is_fit_file(path: str | Path) -> bool:
    """Return whether `path` has the extension or the signature of a fit file, even if damaged."""
    path = Path(path)
    if path.suffix.lower() == SUFFIX:
        return True
    try:
        if not path.is_file():  # reading a pipe would consume its first bytes
            return False
        with path.open("rb") as stream:
            return bool(stream.read(1 + len(_SIGNATURE))[1:] == _SIGNATURE)
    except OSError:  # the reader that is tried next reports the error
        _LOGGER.debug("Cannot read the signature of %s", path, exc_info=True)
        return False


def pack_with_checksum(document: dict[str, Any]) -> bytes:
    """Return `document` as msgpack, with a last entry that is the SHA-256 of all earlier bytes."""
    document = {**document, "sha256": bytes(_HASH_BYTES)}
    # `default` gets an integer setting too large for msgpack; settings read it back from text.
    packed = msgpack.packb(document, unicode_errors=_UNICODE_ERROR_HANDLER, default=int.__repr__)
    body = memoryview(packed)[:-_HASH_BYTES]
    return b"".join([body, hashlib.sha256(body).digest()])


def has_valid_checksum(content: bytes) -> bool:
    """Return whether `content` ends with the checksum that `pack_with_checksum` appends."""
    return hashlib.sha256(memoryview(content)[:-_HASH_BYTES]).digest() == content[-_HASH_BYTES:]


def _verify_integrity(content: bytes, name: str) -> None:
    if not content:
        raise FileError(f"{name} is empty.", hint=_RECOVERY_HINT)
    signature = content[1 : 1 + len(_SIGNATURE)]
    has_trailer = content[-_HASH_BYTES - len(_HASH_KEY) : -_HASH_BYTES] == _HASH_KEY
    if not has_trailer and not _SIGNATURE.startswith(signature):
        raise FileError(
            f"{name} is not a fit file.", hint=f"Name the {SUFFIX} file of a saved fit."
        )
    if not has_trailer:
        raise FileError(f"{name} is truncated, perhaps by an incomplete copy.", hint=_RECOVERY_HINT)
    if not has_valid_checksum(content):
        raise FileError(f"{name} is damaged: its checksum does not match.", hint=_RECOVERY_HINT)

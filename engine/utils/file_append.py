"""Appending to a file in place, safely for concurrent writers and for a writer that is killed.

The lock is on the file itself, and the system releases it when its process ends. Before the file
changes, the new bytes are saved in a journal beside it, from which the next writer completes an
interrupted write.
"""

import hashlib
import io
import logging
import os
import shutil
import struct
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

lazy from filelock import lock_descriptor, unlock_descriptor

from wavepick.engine.utils import files

_LOGGER = logging.getLogger(__name__)
# The offset of the change, and the SHA-256 of the file before and after it. The new bytes follow.
_JOURNAL_HEADER = struct.Struct("<Q32s32s")


def update_in_place(path: Path, extend: Callable[[bytes], bytes]) -> None:
    """Set the content of `path` to `extend(content)`, under an exclusive lock.

    Bytes before the first difference are not written. A missing file counts as empty. `extend`
    may be called twice, and the last result is used; if it raises, nothing is written.
    """
    extend = lru_cache(maxsize=1)(extend)
    if not path.exists():
        extend(b"")  # an exception must not leave an empty file
    elif not path.is_file():  # a device or a pipe
        files.write_bytes(path, extend(b""), replace=True)
        return
    try:
        target = path.resolve()
        while True:
            with target.open("a+b", buffering=0) as stream:
                lock_descriptor(stream.fileno())
                try:
                    # Another program may have moved or replaced the file during the wait.
                    if _is_open_at(stream, target):
                        _update_locked(stream, target, extend)
                        return
                finally:
                    unlock_descriptor(stream.fileno())
    except OSError as error:
        raise files.build_file_error("write", path, error) from error


def _is_open_at(stream: io.FileIO, path: Path) -> bool:
    return path.exists() and os.path.samestat(os.fstat(stream.fileno()), path.stat())


def _update_locked(stream: io.FileIO, path: Path, extend: Callable[[bytes], bytes]) -> None:
    journal = path.with_name(f".{path.name}.journal")
    stream.seek(0)
    old_content = stream.readall()
    if journal.exists():
        old_content = _replay_journal(stream, old_content, journal.read_bytes())
        journal.unlink()
    new_content = extend(old_content)
    if new_content == old_content:
        return
    offset = _find_first_difference(old_content, new_content)
    with journal.open("xb") as journal_stream:
        shutil.copymode(path, journal)
        journal_stream.write(
            _JOURNAL_HEADER.pack(offset, _compute_hash(old_content), _compute_hash(new_content))
        )
        journal_stream.write(new_content[offset:])
        journal_stream.flush()
        os.fsync(journal_stream.fileno())
    files.sync_directory(path.parent)
    try:
        _write_from_offset(stream, new_content, offset)
    except BaseException:
        _write_from_offset(stream, old_content, offset)
        journal.unlink()
        raise
    journal.unlink()


def _replay_journal(stream: io.FileIO, content: bytes, record: bytes) -> bytes:
    """Complete the write that `record` describes if `content` ends inside it.

    Return the file's content. An incomplete journal, or one of a file that was edited since,
    changes nothing.
    """
    if len(record) < _JOURNAL_HEADER.size:
        return content
    offset, old_hash, new_hash = _JOURNAL_HEADER.unpack_from(record)
    completed_content = content[:offset] + record[_JOURNAL_HEADER.size :]
    # After a power failure, the blocks that were not written can read as zeros.
    is_truncated = _compute_hash(completed_content) == new_hash and completed_content.startswith(
        content.rstrip(b"\0")
    )
    if not is_truncated or _compute_hash(content) == old_hash:
        return content
    _LOGGER.info("Completing an interrupted append to %s", stream.name)
    _write_from_offset(
        stream, completed_content, _find_first_difference(content, completed_content)
    )
    return completed_content


def _write_from_offset(stream: io.FileIO, content: bytes, offset: int) -> None:
    stream.truncate(offset)
    remaining = memoryview(content)[offset:]
    while remaining:  # an unbuffered write may be partial
        remaining = remaining[stream.write(remaining) :]
    os.fsync(stream.fileno())


def _find_first_difference(old_content: bytes, new_content: bytes) -> int:
    if new_content.startswith(old_content):
        return len(old_content)
    pairs = enumerate(zip(old_content, new_content, strict=False))
    return next((index for index, (old, new) in pairs if old != new), len(new_content))


def _compute_hash(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()

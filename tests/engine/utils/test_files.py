import errno
import os
import stat
from pathlib import Path

import pytest

from wavepick.engine.errors import FileError
from wavepick.engine.utils.files import check_writable, decode_text, is_same_file, write_bytes

TEXTS = [
    "".join(f"Öl {number}\n" for number in range(50)),
    "".join(f"Müsli {number};{number},5\r\n" for number in range(51)),
    "id,‰,°C\nä,1,2\n",
    "id,note\né,\x1b[31m\n",
    "a,b\n",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_decode_text_round_trips_each_encoding(text, encoding):
    assert decode_text(text.encode(encoding), "sheet.csv") == text


def test_check_writable_rejects_a_name_that_is_too_long(tmp_path):
    with pytest.raises(FileError, match="shorter name"):
        check_writable(tmp_path / f"{'x' * 300}.wpk")
    check_writable(tmp_path / f"{'x' * 250}.wpk")
    assert not list(tmp_path.iterdir())


def test_check_writable_rejects_a_name_that_the_file_system_rejects(tmp_path, monkeypatch):
    def replace_as_on_windows(source, target):
        if "?" in target.name:
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    check_writable(tmp_path / "fat.wpk")
    with pytest.raises(FileError, match="without characters"):
        check_writable(tmp_path / "fat?.wpk")


def test_write_bytes_syncs_the_file_before_the_rename_and_the_directory_after(
    tmp_path, monkeypatch
):
    path = tmp_path / "fat.wpk"
    calls = []

    def record_sync(descriptor):
        calls.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), path.exists()))

    monkeypatch.setattr(os, "fsync", record_sync)
    write_bytes(path, b"fit")
    assert calls == [(False, False), (True, True)]


def test_is_same_file_compares_identity_or_else_the_resolved_path(tmp_path):
    (tmp_path / "Data.csv").touch()
    (tmp_path / "alias.csv").hardlink_to(tmp_path / "Data.csv")
    assert is_same_file(tmp_path / "alias.csv", tmp_path / "Data.csv")
    assert is_same_file(tmp_path / "new.csv", tmp_path / "sub" / ".." / "new.csv")
    assert not is_same_file(tmp_path / "new.csv", tmp_path / "Data.csv")

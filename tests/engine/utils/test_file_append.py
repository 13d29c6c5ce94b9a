import csv
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import pytest

from support.fit_factories import make_fit
from support.instrument_simulation import make_mixtures
from wavepick.engine.errors import FileError
from wavepick.engine.store import save
from wavepick.engine.utils import file_append
from wavepick.engine.utils.file_append import update_in_place

KILLED_STATUS = 9
# Appends five batches of four rows. Writer 0 exits in its third, with half of the bytes written.
WRITER_SCRIPT = f"""
import os, sys
from dataclasses import replace
from pathlib import Path
from wavepick.engine import load, predict
from wavepick.engine.report.results_file import ResultOptions
from wavepick.engine.report.results_log import append_results
from wavepick.engine.utils import file_append

def write_half_and_exit(stream, content, offset):
    stream.write(content[offset : (offset + len(content)) // 2 + 7])
    os._exit({KILLED_STATUS})

writer = sys.argv[1]
fit = load("fit.wpk")
ids = tuple(f"{{writer}}-{{row}}" for row in range(20))
results = predict(fit, replace(fit.data.take(range(20)), name=f"{{writer}}.csv", ids=ids))
print("ready", flush=True)
sys.stdin.read()
for start in range(0, 20, 4):
    if writer == "0" and start == 8:
        file_append._write_from_offset = write_half_and_exit
    append_results(Path("log.csv"), results.take(range(start, start + 4)), ResultOptions())
"""


def test_concurrent_appends_keep_each_row_once_when_a_writer_is_killed(tmp_path):
    save(make_fit(make_mixtures(30), [[10, 20, 30]]), tmp_path / "fit.wpk")
    popen_options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path}
    with ExitStack() as stack:
        writers = [
            stack.enter_context(
                subprocess.Popen([sys.executable, "-c", WRITER_SCRIPT, str(index)], **popen_options)
            )
            for index in range(8)
        ]
        assert [writer.stdout.readline().strip() for writer in writers] == [b"ready"] * 8
        for writer in writers:
            writer.stdin.close()
    assert [writer.returncode for writer in writers] == [KILLED_STATUS] + [0] * 7
    update_in_place(tmp_path / "log.csv", bytes)  # in case the killed writer was the last
    headings, *rows = csv.reader((tmp_path / "log.csv").read_text("utf-8").splitlines())
    expected = [f"{index}-{row}" for index in range(8) for row in range(20 if index else 12)]
    assert Counter(row[0] for row in rows) == Counter(expected)
    assert {len(row) for row in rows} == {len(headings)}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit.wpk", "log.csv"]


def interrupt_update(path, new_content, bytes_on_disk, monkeypatch):
    """Leave the journal of an update to `new_content`, and `bytes_on_disk` in the file."""

    def raise_os_error(stream, content, offset):
        raise OSError("device removed")

    with monkeypatch.context() as patch:
        patch.setattr(file_append, "_write_from_offset", raise_os_error)
        with pytest.raises(FileError, match="device removed"):
            update_in_place(path, lambda _: new_content)
    path.write_bytes(bytes_on_disk)


@pytest.mark.parametrize("padding", [b"", b"\0\0"])
@pytest.mark.parametrize(
    ("old_content", "new_content", "min_length"),
    [(b"a,1\n", b'a,1\n"b\n",12.345\n', 5), (b"<p>a</body>", b"<p>a<p>b</body>", 5)],
)
def test_next_update_completes_a_write_truncated_at_any_byte(
    tmp_path, monkeypatch, old_content, new_content, min_length, padding
):
    path = tmp_path / "log"
    for length in range(min_length, len(new_content) + 1):
        path.write_bytes(old_content)
        interrupt_update(path, new_content, new_content[:length] + padding, monkeypatch)
        update_in_place(path, lambda content: content + b"next")
        assert path.read_bytes() == new_content + b"next"


@pytest.mark.parametrize("bytes_on_disk", [b"a,1\n", b"a,1\nedited\n", b"", b"z,9\nb,"])
def test_journal_is_ignored_for_an_unchanged_or_edited_file(tmp_path, monkeypatch, bytes_on_disk):
    path = tmp_path / "log"
    path.write_bytes(b"a,1\n")
    interrupt_update(path, b"a,1\nb,2\n", bytes_on_disk, monkeypatch)
    update_in_place(path, lambda content: content + b"next")
    assert path.read_bytes() == bytes_on_disk + b"next"
    assert list(tmp_path.iterdir()) == [path]


def test_failed_write_is_rolled_back(tmp_path, monkeypatch):
    path = tmp_path / "log"
    path.write_bytes(b"a</body>")

    def fail_after_write(descriptor):
        if b"new" in path.read_bytes():
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_after_write)
    with pytest.raises(FileError, match="no space"):
        update_in_place(path, lambda _: b"a new</body>")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"a</body>", [path])


def test_update_preserves_hard_links(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(b"a\n")
    (tmp_path / "link").hardlink_to(path)
    update_in_place(path, lambda content: content + b"b\n")
    assert (tmp_path / "link").read_bytes() == b"a\nb\n"


def test_file_replaced_while_waiting_for_the_lock_is_reopened(tmp_path, monkeypatch):
    path = tmp_path / "log"
    replacement = tmp_path / "saved"
    path.write_bytes(b"a\n")
    replacement.write_bytes(b"edited\n")

    def replace_while_locking(descriptor):
        if replacement.exists():
            replacement.replace(path)

    monkeypatch.setattr(file_append, "lock_descriptor", replace_while_locking)
    update_in_place(path, lambda content: content + b"b\n")
    assert path.read_bytes() == b"edited\nb\n"

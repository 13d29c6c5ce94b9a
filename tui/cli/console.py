"""Console I/O: results on standard output, messages on standard error, and exit codes."""

import errno
import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock
from typing import TextIO

import click

from wavepick.engine.errors import FileError
from wavepick.engine.report.tables import wrap_text
from wavepick.engine.utils.escaping import escape_unprintable
from wavepick.tui.messages import format_with_flags

EXIT_BAD_INPUT = 2
EXIT_FLAGGED = 3
EXIT_INTERRUPTED = 130

_BROKEN_PIPE_ERRNOS = (errno.EPIPE, errno.EINVAL)  # Windows reports the second


def get_terminal_width(stream: TextIO) -> int | None:
    """Return the width of `stream` in columns, or None for a file or pipe, which is not wrapped."""
    return shutil.get_terminal_size().columns if stream.isatty() else None


def wrap_paragraph(text: str, columns: int | None) -> str:
    """Return `text` with control characters escaped, wrapped to `columns` unless that is None."""
    text = escape_unprintable(format_with_flags(text))
    if columns is None:
        return text
    return "\n".join(wrap_text(text, columns - 1))


def print_stderr(*paragraphs: str) -> None:
    """Print each paragraph on standard error, with parameters written as flags."""
    for paragraph in paragraphs:
        try:
            click.echo(wrap_paragraph(paragraph, get_terminal_width(sys.stderr)), err=True)
        except OSError:
            _redirect_to_devnull(sys.stderr)


def write_stdout(data: bytes) -> None:
    """Write `data` to standard output. A pipe closed by its reader, such as `head`, is no error."""
    try:
        sys.stdout.flush()
        remaining = memoryview(data)
        while remaining:  # an unbuffered stream may take only a part
            remaining = remaining[sys.stdout.buffer.write(remaining) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        _redirect_to_devnull(sys.stdout)
        if error.errno not in _BROKEN_PIPE_ERRNOS:
            raise FileError(
                f"Cannot write the results: {str(error.strerror).lower()}.",
                hint="Send them elsewhere.",
            ) from error


@contextmanager
def interrupt_on_termination() -> Iterator[Event]:
    """Raise KeyboardInterrupt on SIGTERM or SIGHUP, so that a fit checkpoints and cleans up.

    The yielded event is set too, because Python discards an exception raised in a callback or a
    finaliser.
    """
    stop = Event()
    first_signal = Lock()  # a handler can interrupt another one inside `stop.set`
    signal_numbers = [signal.SIGTERM]
    if sys.platform != "win32":
        signal_numbers.append(signal.SIGHUP)
    # A signal that is ignored, as under nohup, stays ignored.
    signal_numbers = [
        signal_number
        for signal_number in signal_numbers
        if signal.getsignal(signal_number) is signal.SIG_DFL
    ]

    def handle_signal(*_: object) -> None:
        if first_signal.acquire(blocking=False):  # the shell forwards SIGHUP, so it repeats
            stop.set()
            raise KeyboardInterrupt

    for signal_number in signal_numbers:
        signal.signal(signal_number, handle_signal)
    try:
        yield stop
    finally:
        for signal_number in signal_numbers:
            signal.signal(signal_number, signal.SIG_DFL)
    if stop.is_set():
        raise KeyboardInterrupt


def _redirect_to_devnull(stream: TextIO) -> None:
    """Discard further output, so that the flush at exit does not fail with a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

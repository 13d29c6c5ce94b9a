"""Latency of the app, run on a pseudo-terminal. Needs Linux.

Each measurement runs from a key press, or the process start, to the output that shows its result.
"""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wavepick.engine import Settings, fit, read, save

MODEL_COUNT = 12_000
REPEAT_COUNT = 15
KEY_REPEAT_COUNT = 120
KEYS_PER_SECOND = 60
DOWN = "\x1b[B"
HOME = "\x1b[H"
APP_SCRIPT = "from wavepick.tui.cli.main import main\nif __name__ == '__main__': main()"
EMPTY_APP_SCRIPT = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("ready")
Empty().run()
"""


class Terminal:
    def __init__(self, directory, program, *arguments, size=(80, 24)):
        self.master_fd, slave_fd = pty.openpty()
        fcntl.ioctl(slave_fd, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        environment = {**os.environ, "XDG_STATE_HOME": directory, "TERM": "xterm"}
        # An installed copy has its bytecode.
        for name in ("COLUMNS", "LINES", "PYTHONDONTWRITEBYTECODE"):
            environment.pop(name, None)
        self.start_time = time.perf_counter()
        self.process = subprocess.Popen(
            [sys.executable, "-c", program, *arguments],
            stdin=slave_fd,
            stdout=slave_fd,
            stderr=slave_fd,
            env=environment,
        )
        os.close(slave_fd)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        with suppress(OSError):  # reading fails once the program has ended
            self.read_for(30)
        self.process.wait()
        os.close(self.master_fd)

    def get_cpu_seconds(self):
        """Return the CPU time of the app's main thread."""
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_bytes().split()[0]) / 1e9

    def send_keys(self, keys):
        os.write(self.master_fd, keys.encode())

    def read_for(self, seconds):
        output = b""
        deadline = time.perf_counter() + seconds
        while select.select([self.master_fd], [], [], max(0, deadline - time.perf_counter()))[0]:
            output += os.read(self.master_fd, 1 << 16)
        return output

    def wait_for_text(self, text):
        output = b""
        deadline = time.perf_counter() + 60
        while text.encode() not in output:
            remaining_seconds = deadline - time.perf_counter()
            if (
                remaining_seconds <= 0
                or not select.select([self.master_fd], [], [], remaining_seconds)[0]
            ):
                raise TimeoutError(f"{text!r} did not appear within 60 seconds")
            output += os.read(self.master_fd, 1 << 16)

    def time_keys(self, keys, text):
        """Return the wall and CPU seconds from sending `keys` until `text` appears."""
        self.read_for(0.2)
        wall = time.perf_counter()
        cpu = self.get_cpu_seconds()
        self.send_keys(keys)
        self.wait_for_text(text)
        return time.perf_counter() - wall, self.get_cpu_seconds() - cpu


def time_first_screen(directory, program, text):
    with Terminal(directory, program) as terminal:
        terminal.wait_for_text(text)
        return time.perf_counter() - terminal.start_time, terminal.get_cpu_seconds()


def format_position(number):
    return f" {number:,}/{MODEL_COUNT:,} "


def time_cursor_moves(terminal):
    terminal.send_keys(HOME)
    return [terminal.time_keys(DOWN, format_position(number + 2)) for number in range(REPEAT_COUNT)]


def time_sorts(terminal):
    times = []
    for name in ("aicc", "rmsecv", "size", "bic", "median"):
        terminal.send_keys(f"{DOWN}s{name}")
        terminal.wait_for_text("Sort by")
        terminal.read_for(0.4)
        times.append(terminal.time_keys("\r", format_position(1)))
    return times


def time_key_repeat(terminal):
    """Return the latency from the last of a series of repeated keys to its repaint."""
    terminal.send_keys(HOME)
    for _ in range(KEY_REPEAT_COUNT - 1):
        terminal.send_keys(DOWN)
        terminal.read_for(1 / KEYS_PER_SECOND)
    wall = time.perf_counter()
    cpu = terminal.get_cpu_seconds()
    terminal.send_keys(DOWN)
    terminal.wait_for_text(format_position(KEY_REPEAT_COUNT + 1))
    return [(time.perf_counter() - wall, terminal.get_cpu_seconds() - cpu)]


def print_medians(name, times):
    wall, cpu = (statistics.median(column) for column in zip(*times, strict=True))
    print(f"| {name} | {wall * 1000:.0f} ms | {cpu * 1000:.0f} ms |", flush=True)
    return wall, cpu


def write_large_fit(path):
    """Save a fit with many models, and settings slow enough that a refit outlasts the benchmark."""
    settings = Settings(y="fat", evaluate=2000, keep=2000, min_t=0, nested=0, stepwise=False)
    result = fit(read("sample:tecator"), settings)
    slow_settings = settings.replace(nested=100, filters="all")
    save(replace(result, models=result.models[:MODEL_COUNT], settings=slow_settings), path)


def main():
    with tempfile.TemporaryDirectory() as directory:
        print("| Median of | Elapsed | Processor |\n|---|---:|---:|")
        startup_times = [
            (
                time_first_screen(directory, EMPTY_APP_SCRIPT, "ready"),
                time_first_screen(directory, APP_SCRIPT, "tecator"),
            )
            for _ in range(5)
        ]
        baseline_times = print_medians(
            "An empty Textual app's first screen", [pair[0] for pair in startup_times]
        )
        app_times = print_medians("The first screen", [pair[1] for pair in startup_times])
        wall_ratio = app_times[0] / baseline_times[0]
        cpu_ratio = app_times[1] / baseline_times[1]
        print(f"| Their ratio | {wall_ratio:.2f} | {cpu_ratio:.2f} |")

        path = str(Path(directory) / "large.wpk")
        write_large_fit(path)
        for size in ((80, 24), (200, 50)):
            with Terminal(directory, APP_SCRIPT, path, size=size) as terminal:
                terminal.wait_for_text(f"/{MODEL_COUNT:,}")
                terminal.read_for(1)
                scenario = f"{MODEL_COUNT:,} models, {size[0]}x{size[1]}"
                idle_byte_count = len(terminal.read_for(2))
                print(f"| Sent in 2 idle seconds, {scenario} | {idle_byte_count} bytes | |")
                for state in ("", ", while fitting"):
                    if state:
                        terminal.send_keys("f")
                        terminal.wait_for_text(" left")
                        terminal.send_keys("R")
                        terminal.wait_for_text("fitting")
                    print_medians(f"A cursor move, {scenario}{state}", time_cursor_moves(terminal))
                    print_medians(f"A sort, {scenario}{state}", time_sorts(terminal))
                    print_medians(
                        f"Lag after a held key, {scenario}{state}", time_key_repeat(terminal)
                    )


if __name__ == "__main__":
    main()

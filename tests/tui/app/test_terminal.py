"""End-to-end tests of the program on a pseudo-terminal."""

import os
import re
import select
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from support.fit_factories import make_fit
from wavepick.engine import store

pty = pytest.importorskip("pty")
termios = pytest.importorskip("termios")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets XDG_STATE_HOME")

EXIT_ALTERNATE_SCREEN = b"\x1b[?1049l"
SHOW_CURSOR = b"\x1b[?25h"
BROKEN_CHART = """
from wavepick.tui.app.widgets.chart_view import ChartView
ChartView.move_cursor = lambda view, offset: view.show_chart(1)
"""
ENDLESS_EXPORT = """
import numpy, wavepick.engine.codegen as module
def export(*_, **__):
    while True:
        numpy.ones((500, 500)) @ numpy.ones((500, 500))
module.export = export
"""


class Terminal:
    def __init__(self, directory, prelude="", **variables):
        store.save(make_fit(), directory / "fit.wpk")
        self.directory = directory
        self.output = b""
        self.controller_fd, self.terminal_fd = pty.openpty()
        termios.tcsetwinsize(self.terminal_fd, (24, 80))
        self.initial_attributes = termios.tcgetattr(self.terminal_fd)
        environment = {"PATH": os.environ["PATH"], "TERM": "xterm", "LANG": "C.UTF-8"}
        self.process = subprocess.Popen(
            [
                sys.executable,
                "-c",
                f"{prelude}\nfrom wavepick.tui.cli.main import main; main()",
                "fit.wpk",
            ],
            cwd=directory,
            env={**environment, "XDG_STATE_HOME": str(directory), **variables},
            stdin=self.terminal_fd,
            stdout=self.terminal_fd,
            stderr=self.terminal_fd,
        )

    def read_until_idle(self, idle_seconds):
        start_offset = len(self.output)
        while select.select([self.controller_fd], [], [], idle_seconds)[0]:
            self.output += os.read(self.controller_fd, 1 << 16)
        return self.output[start_offset:]

    def wait_for_output(self, text, keys=b""):
        start_offset = len(self.output)
        os.write(self.controller_fd, keys)
        while text not in self.output[start_offset:]:
            assert select.select([self.controller_fd], [], [], 60)[0], self.output[-2000:]
            self.output += os.read(self.controller_fd, 1 << 16)

    def wait_for_clean_exit(self):
        self.wait_for_output(EXIT_ALTERNATE_SCREEN)
        status = self.process.wait(60)
        self.read_until_idle(0)
        assert termios.tcgetattr(self.terminal_fd) == self.initial_attributes
        assert self.output.rfind(SHOW_CURSOR) > self.output.rfind(b"\x1b[?25l")
        assert b"Traceback" not in self.output
        return status

    def get_rescued_chosen_ranks(self):
        return [store.load(path).chosen for path in self.directory.glob("wavepick/rescued-*.wpk")]


@pytest.fixture
def launch_terminal(tmp_path):
    terminals = []

    def launch(*prelude, **variables):
        terminals.append(Terminal(tmp_path, *prelude, **variables))
        terminals[0].wait_for_output(b"Predicted")
        return terminals[0]

    yield launch
    terminals[0].process.kill()
    terminals[0].process.wait()
    for descriptor in (terminals[0].controller_fd, terminals[0].terminal_fd):
        with suppress(OSError):
            os.close(descriptor)


@pytest.mark.parametrize(
    ("variables", "colours"),
    [({}, {*range(30, 38), *range(40, 48)}), ({"NO_COLOR": "1"}, set())],
)
def test_only_ansi_colours_are_used_and_idle_app_writes_nothing(
    launch_terminal, variables, colours
):
    terminal = launch_terminal(COLORTERM="truecolor", **variables)
    terminal.wait_for_output(b"Wavelength:", b"/")
    terminal.read_until_idle(0.5)
    assert terminal.read_until_idle(0.8) == b""
    os.write(terminal.controller_fd, b"\rq")
    assert terminal.wait_for_clean_exit() == 0
    styles = b";".join(re.findall(rb"\x1b\[([\d;]+)m", terminal.output))
    used_codes = set(map(int, styles.split(b";"))) - {0, 1, 2, 4, 7, 39, 49}
    assert used_codes <= colours
    assert bool(used_codes) == bool(colours)


def test_rendering_error_is_logged_and_unsaved_fit_is_recovered(launch_terminal):
    terminal = launch_terminal(BROKEN_CHART)
    terminal.wait_for_output(b"unsaved", b"jc")
    os.write(terminal.controller_fd, b"l")
    assert terminal.wait_for_clean_exit() == 1
    assert b"fault.log" in terminal.output
    assert terminal.get_rescued_chosen_ranks() == [2]


def test_sigterm_restores_terminal_and_saves_fit(launch_terminal):
    terminal = launch_terminal()
    terminal.wait_for_output(b"unsaved", b"jc")
    terminal.process.terminate()
    assert terminal.wait_for_clean_exit() == 128 + signal.SIGTERM
    assert terminal.get_rescued_chosen_ranks() == [2]


def test_sighup_exits_and_saves_fit(launch_terminal):
    terminal = launch_terminal()
    terminal.wait_for_output(b"unsaved", b"jc")
    os.close(terminal.controller_fd)
    terminal.controller_fd = -1
    terminal.process.send_signal(signal.SIGHUP)
    terminal.process.wait(30)
    assert terminal.get_rescued_chosen_ranks() == [2]


def test_quit_does_not_wait_for_cancelled_task(launch_terminal):
    terminal = launch_terminal(ENDLESS_EXPORT)
    terminal.wait_for_output(b"Please wait", b"e\r\r")
    terminal.wait_for_output(b"Quit", b"\x03")
    os.write(terminal.controller_fd, b"q")
    assert terminal.wait_for_clean_exit() == 0

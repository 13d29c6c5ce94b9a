"""map_in_threads aborts its calls on a stop request, an exception or Ctrl-C."""

import sys
import threading
from threading import Barrier, Event

import pytest

from wavepick.engine.parallel.thread_map import map_in_threads


def test_calls_run_concurrently_and_results_are_ordered():
    barrier = Barrier(2, timeout=60)
    abort_event = Event()

    def compute_square(index):
        barrier.wait()
        return index**2

    assert map_in_threads(compute_square, 6, 2, Event(), abort_event) == [0, 1, 4, 9, 16, 25]
    assert not abort_event.is_set()


def test_stop_event_aborts_calls_and_returns_their_results():
    stop_event = Event()
    abort_event = Event()
    assert (
        map_in_threads(
            lambda _: abort_event.wait(30), 3, 2, stop_event, abort_event, stop_event.set
        )
        == [True] * 3
    )


def test_exception_aborts_other_calls_and_lowest_index_is_raised():
    abort_event = Event()

    def raise_error(index):
        raise ValueError(f"call {index}, aborted: {index == 0 and abort_event.wait(30)}")

    with pytest.raises(ValueError, match="call 0, aborted: True"):
        map_in_threads(raise_error, 2, 2, Event(), abort_event)


@pytest.mark.parametrize("step", range(24))
def test_keyboard_interrupt_at_any_step_aborts_every_thread(step):
    abort_event = Event()
    abort_results = []
    steps = iter(range(step))
    initial_threads = set(threading.enumerate())

    def raise_interrupt(frame, event, _):
        # Python runs a signal's handler on entering a function and after a call into C.
        if event in {"call", "c_return"} and next(steps, None) is None:
            raise KeyboardInterrupt

    def wait_for_abort(_):
        abort_results.append(abort_event.wait(5))

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(
            wait_for_abort, 4, 2, Event(), abort_event, lambda: sys.setprofile(raise_interrupt)
        )
    assert abort_results == [True] * 4
    assert set(threading.enumerate()) <= initial_threads

"""Running calls in threads while the calling thread stays responsive to Ctrl-C."""

from collections.abc import Callable
from threading import Event, Thread

_POLL_INTERVAL_SECONDS = 0.05


def map_in_threads[T](
    function: Callable[[int], T],
    call_count: int,
    thread_count: int,
    stop_event: Event,
    abort_event: Event,
    on_poll: Callable[[], None] = lambda: None,
) -> list[T]:
    """Return [function(0), function(1), ...]. The calls start in order.

    `abort_event` is set on `stop_event`, an exception or Ctrl-C. `on_poll` runs in the calling
    thread at intervals. No executor is used: Ctrl-C can arrive while the waiting thread holds a
    future's lock, which would deadlock the thread that completes that future.
    """
    indices = iter(range(call_count))
    results: dict[int, T] = {}
    errors: dict[int, BaseException] = {}

    def run_calls() -> None:
        for index in indices:
            try:
                results[index] = function(index)
            except BaseException as error:
                errors[index] = error
                abort_event.set()

    if stop_event.is_set():
        abort_event.set()
    threads = [
        Thread(target=run_calls, name="wavepick-job") for _ in range(min(thread_count, call_count))
    ]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(_POLL_INTERVAL_SECONDS)
                if stop_event.is_set():
                    abort_event.set()
                on_poll()
    except BaseException:
        abort_event.set()
        for thread in filter(Thread.is_alive, threads):
            thread.join()
        raise
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(call_count)]

"""The app's base class: ordered key input, dialogs, blocking calls and error handling.

An action that shows dialogs or waits is written as one coroutine, run by `run_as_worker`.
"""

import asyncio
import functools
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any, Concatenate

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.screen import ModalScreen

from wavepick.engine.errors import WavepickError
from wavepick.tui.app.dialogs.busy import BusyDialog
from wavepick.tui.app.dialogs.confirm import ConfirmDialog
from wavepick.tui.app.labels import format_with_labels
from wavepick.tui.app.state.preferences import log_internal_error
from wavepick.tui.app.text import ERROR_STYLE
from wavepick.tui.app.widgets.text_field import TextField

_BUSY_DIALOG_DELAY_SECONDS = 0.25
_INPUT_READY_TIMEOUT_SECONDS = 2.0


class DialogCancelled(Exception):  # noqa: N818 - a choice, not an error
    """The user closed a dialog, which ends the coroutine that opened it."""


def run_as_worker[Node: DOMNode, **Arguments](
    method: Callable[Concatenate[Node, Arguments], Coroutine[Any, Any, None]],
) -> Callable[Concatenate[Node, Arguments], None]:
    """Wrap the async `method` so that calling it starts it with `BaseApp.start_coroutine`."""

    @functools.wraps(method)
    def start_worker(node: Node, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        assert isinstance(node.app, BaseApp)
        node.app.start_coroutine(method(node, *args, **kwargs))

    return start_worker


def format_error(error: Exception) -> str:
    """Return the message to show for `error`. An unexpected error is also logged."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows, wavelengths or workers."
    if isinstance(error, WavepickError):
        return format_with_labels(error.message)
    return log_internal_error(error)


def _run_in_daemon_thread[Result](function: Callable[[], Result]) -> asyncio.Future[Result]:
    """Run `function` in a thread that, unlike asyncio's executor, does not delay exit."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run_function() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run_function, daemon=True).start()
    return asyncio.wrap_future(future)


class BaseApp(App[None]):
    """An app that handles keys in the order typed, and shows errors without a traceback."""

    def __init__(self) -> None:
        # With the theme's ansi_color alone, NO_COLOR renders black on black.
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.animation_level = "none"
        self.unhandled_error: Exception | None = None
        self.last_directory = Path.cwd()
        """The directory of the last file that was selected or opened."""
        self.input_ready_event = asyncio.Event()
        """Cleared during a screen transition, when a key would reach the wrong screen."""
        self.input_ready_event.set()
        self.input_queue: deque[events.Key | events.Paste] = deque()
        self._active_coroutines: list[Coroutine[Any, Any, None]] = []

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.input_queue.append(event)
            await self._process_input_queue()
        else:
            await super().on_event(event)

    async def _process_input_queue(self) -> None:
        """Dispatch queued input. Under a BusyDialog only a cancel key is dispatched."""
        while self.input_queue:
            if not self.input_ready_event.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(
                        self.input_ready_event.wait(), _INPUT_READY_TIMEOUT_SECONDS
                    )
            if not self.input_queue:  # a failed task has cleared the queue
                return
            if not isinstance(self.screen, BusyDialog):
                event = self.input_queue.popleft()
            elif self.screen.is_cancel_event(self.input_queue[-1]):
                event = self.input_queue.pop()
                self.input_queue.clear()
            else:
                return
            self.prepare_for_key()
            if not self._dispatch_text_input(event):
                await super().on_event(event)

    def prepare_for_key(self) -> None:
        """Hook that is called before each key is dispatched."""

    def check_output_path(self, path: Path, *, is_fit: bool) -> None:
        """Hook that raises FileError if writing to `path` would destroy an open file."""

    def _dispatch_text_input(self, event: events.Key | events.Paste) -> bool:
        """Pass text directly to a text field or a ConfirmDialog. Return whether one took it.

        Enter is a priority binding, so it would overtake text sent through the message queue.
        """
        if isinstance(event, events.Paste):
            text = event.text.strip().partition("\n")[0].partition("\r")[0]
        else:
            text = str(event.character) if event.is_printable else ""
        if text and isinstance(self.screen.focused, TextField):
            self.screen.focused.insert_typed_text(text)
            return True
        return isinstance(self.screen, ConfirmDialog) and self.screen.handle_choice_key(text)

    def start_coroutine(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Run `coroutine` in a worker. Input is queued until it shows a dialog or ends."""
        self.input_ready_event.clear()
        self._active_coroutines.append(coroutine)
        self.run_worker(self._run_with_error_handling(coroutine))

    async def _run_with_error_handling(self, coroutine: Coroutine[Any, Any, None]) -> None:
        try:
            with suppress(DialogCancelled):
                await coroutine
        except Exception as error:
            await self._show_error(error)
        finally:
            if self._active_coroutines[-1] is coroutine:  # otherwise a newer one sets the event
                self.input_ready_event.set()
            self._active_coroutines.remove(coroutine)

    async def _show_error(self, error: Exception) -> None:
        with suppress(DialogCancelled):
            await self.show_dialog(ConfirmDialog("Error", format_error(error), style=ERROR_STYLE))

    async def run_action(self, action: Any, *args: Any, **kwargs: Any) -> bool:
        try:
            return await super().run_action(action, *args, **kwargs)
        except Exception as error:
            self.start_coroutine(self._show_error(error))
            return True

    def _handle_exception(self, error: Exception) -> None:
        # Textual has no public hook for this, and its own handler prints the traceback.
        self.unhandled_error = self.unhandled_error or error
        self.exit(return_code=1)

    async def show_dialog[Result](self, dialog: ModalScreen[Result | None]) -> Result:
        """Show `dialog` and return its result. Raise DialogCancelled if the result is None."""
        dismissal = self.push_screen(dialog, wait_for_dismiss=True)
        result = await dismissal
        if result is None:
            raise DialogCancelled
        return result

    async def run_cancellable[Result](
        self, activity_label: str, function: Callable[[], Result]
    ) -> Result:
        """Run `function` in a thread, with a cancellable BusyDialog if it is slow.

        After cancellation the thread continues and its result is discarded, so `function` must
        have no side effects. Use `run_uncancellable` for those.
        """
        return await self._wait_with_dialog(
            activity_label, _run_in_daemon_thread(function), can_cancel=True
        )

    async def run_uncancellable[Result](
        self, activity_label: str, function: Callable[[], Result]
    ) -> Result:
        """Run `function` in a thread to completion, even if the user presses Esc or quits."""
        task = asyncio.ensure_future(asyncio.to_thread(function))
        return await self._wait_with_dialog(activity_label, task, can_cancel=False)

    async def _wait_with_dialog[Result](
        self, activity_label: str, task: asyncio.Future[Result], *, can_cancel: bool
    ) -> Result:
        await asyncio.wait([task], timeout=_BUSY_DIALOG_DELAY_SECONDS)
        if task.done():
            return task.result()
        try:
            await self.show_dialog(BusyDialog(activity_label, task, can_cancel=can_cancel))
            result = task.result()
        except Exception:
            self.input_queue.clear()  # the queued keys were for a screen that will not open
            raise
        self.call_later(self._process_input_queue)
        return result

"""A dialog that is shown while a task runs."""

import asyncio
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.widgets import Static

from wavepick.tui.app.dialogs.base import CANCEL_KEYS, Dialog
from wavepick.tui.app.text import build_line


class BusyDialog(Dialog[bool]):
    """Closes with the result True when `task` ends."""

    def __init__(self, activity_label: str, task: asyncio.Future[Any], *, can_cancel: bool) -> None:
        super().__init__("Please wait")
        self._activity_label = activity_label
        self._future = task
        self._can_cancel = can_cancel

    def compose_content(self) -> ComposeResult:
        yield Static(build_line(f"{self._activity_label}…"))

    def on_mount(self) -> None:
        self._future.add_done_callback(self._handle_task_done)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "cancel_dialog" or self._can_cancel

    @staticmethod
    def is_cancel_event(event: events.Event) -> bool:
        return isinstance(event, events.Key) and event.key in CANCEL_KEYS

    def _handle_task_done(self, task: asyncio.Future[Any]) -> None:
        if not task.cancelled():
            task.exception()  # after cancellation nothing else retrieves it
        if self.is_attached:
            self.close_with_result(True)

"""A dialog with one sample's spectrum and spectral residual."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult

from wavepick.engine.report.charts.chart import Chart
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.base import Dialog
from wavepick.tui.app.widgets.chart_view import ChartView


class SpectrumDialog(Dialog[None]):
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "escape,enter,q,v", "cancel_dialog", "Close", "Close the spectrum.", show_in_footer=True
        )
    ]

    def __init__(self, title: str, charts: Sequence[Chart], ascii_only: bool) -> None:
        super().__init__(title)
        self._charts = charts
        self._ascii_only = ascii_only

    def compose_content(self) -> ComposeResult:
        for chart in self._charts:
            view = ChartView()
            view.show_chart(chart, ascii_only=self._ascii_only)
            yield view

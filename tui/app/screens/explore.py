"""The Explore screen: the principal components of the spectra, and outlying samples."""

from contextlib import suppress
from functools import lru_cache
from typing import ClassVar

from wavepick.engine.errors import SettingsError
from wavepick.engine.latent.explore import explore
from wavepick.engine.latent.explore_options import ExploreOptions
from wavepick.engine.report.diagnostics.exploration import EXPLORATION_REPORTS, ExplorationReporter
from wavepick.engine.report.diagnostics.result import DiagnosticResult
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.exclusions import collect_exclusions
from wavepick.engine.utils.formatting import format_count
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.options import OptionsDialog
from wavepick.tui.app.option_parsing import format_options, parse_options
from wavepick.tui.app.screens.base_diagnostics import (
    BaseDiagnosticsScreen,
    build_diagnostic_bindings,
)
from wavepick.tui.app.screens.registry import ScreenName
from wavepick.tui.app.text import format_spectrum_count

_INHERITED_SETTINGS = ("x_from", "x_to", "x_exclude")
_MAX_COMPONENTS = 100


class ExploreScreen(BaseDiagnosticsScreen):
    """The components are recomputed as soon as the exclusions change."""

    TITLE = "Explore"
    BINDINGS: ClassVar[BindingList] = build_diagnostic_bindings(
        bind_key(
            "r", "toggle_robust", "Robust", "Switch between PCA and ROBPCA.", show_in_footer=True
        ),
        bind_key(
            "plus,equals_sign",
            "change_component_count(1)",
            "More",
            "Use one component more.",
            show_in_footer=True,
        ),
        bind_key(
            "minus",
            "change_component_count(-1)",
            "Fewer",
            "Use one component fewer.",
            show_in_footer=True,
        ),
    )

    def __init__(self, data: Spectra, previous_screen: ScreenName) -> None:
        super().__init__()
        self.data = data
        self.previous_screen = previous_screen
        self._get_cached_exploration = lru_cache(2)(self._compute_exploration)

    def _compute_exploration(
        self, options: ExploreOptions, excluded_ids: frozenset[str]
    ) -> ExplorationReporter:
        return ExplorationReporter(self.data, options, explore(self.data, options, excluded_ids))

    def _get_default_options(self) -> dict[str, str]:
        """Return raw options with the band and the first pipeline of the Settings form."""
        form_values = self.state.form_values
        raw_values = {name: form_values[name] for name in _INHERITED_SETTINGS}
        raw_values["preprocess"] = form_values["preprocess"].split(";")[0]
        options, _ = parse_options(ExploreOptions, raw_values)
        return format_options(options)

    @property
    def _options(self) -> ExploreOptions:
        return parse_options(
            ExploreOptions, self._get_default_options() | self.state.explore_options
        )[0]

    @property
    def _component_count(self) -> int | None:
        """The number of components in use, or None until it is known."""
        result = self.displayed_task.result if self.displayed_task else None
        outlier_map = result and result.outlier_map
        return len(outlier_map.space) if outlier_map else self._options.components

    def get_excluded_ids(self) -> set[str]:
        """Return the excluded ids, including those of this screen's `exclude` option."""
        with suppress(SettingsError):  # the chart's placeholder shows the error
            settings = Settings(exclude=self._options.exclude)
            return {*self.state.exclusions, *collect_exclusions(self.data, settings, {})}
        return set(self.state.exclusions)

    def get_title_parts(self) -> list[str]:
        options = self._options
        method = options.method
        if component_count := self._component_count:
            method += f", {format_count(component_count, 'PC')}"
        pipeline_parts = [] if options.preprocess == "none" else [options.preprocess]
        excluded_ids = self.get_excluded_ids()
        included_count = sum(sample_id not in excluded_ids for sample_id in self.data.ids)
        return [self.data.name, method, *pipeline_parts, format_spectrum_count(included_count)]

    def get_topic_titles(self) -> list[str]:
        return list(EXPLORATION_REPORTS)

    def get_topic_result(self, index: int) -> tuple[DiagnosticResult | None, str]:
        title = self.get_topic_titles()[index]
        inputs = (self._options, frozenset(self.state.exclusions))
        task = self.state.tasks.get_or_start_task(
            (self.data, title, inputs),
            lambda *_: EXPLORATION_REPORTS[title](self._get_cached_exploration(*inputs)),
        )
        return self.track_task(task)

    def action_toggle_robust(self) -> None:
        self.state.explore_options["robust"] = "off" if self._options.robust else "on"
        self.update_view()

    def action_change_component_count(self, offset: int) -> None:
        if component_count := self._component_count:
            new_count = max(1, min(component_count + offset, _MAX_COMPONENTS))
            self.state.explore_options["components"] = str(new_count)
            self.update_view()

    @run_as_worker
    async def action_edit_options(self) -> None:
        dialog = OptionsDialog("Explore options", ExploreOptions, format_options(self._options))
        raw_values = format_options(ExploreOptions()) | await self.app.show_dialog(dialog)
        self.state.explore_options = dict(raw_values.items() - self._get_default_options().items())
        self.update_view()

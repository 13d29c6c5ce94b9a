"""The Review screen's bindings and actions."""

from typing import ClassVar

from rich.text import Text

from wavepick.engine.models.kinds import STACK_KIND
from wavepick.engine.models.statistic_specs import STATISTICS
from wavepick.engine.report.overview import (
    format_recommendation_lines,
    format_search_lines,
    list_recommended_ranks,
)
from wavepick.engine.report.summary import SummaryOptions
from wavepick.tui.app.actions import fitting
from wavepick.tui.app.base_app import run_as_worker
from wavepick.tui.app.bindings import BindingList, bind_key
from wavepick.tui.app.dialogs.input import InputDialog
from wavepick.tui.app.dialogs.options import OptionsDialog
from wavepick.tui.app.dialogs.select import SelectDialog, SelectOption
from wavepick.tui.app.dialogs.text import TextDialog
from wavepick.tui.app.labels import format_with_labels
from wavepick.tui.app.screens.chart_screen import CURSOR_BINDINGS, SAMPLE_BINDINGS
from wavepick.tui.app.screens.registry import ScreenName
from wavepick.tui.app.screens.review import filtering, outputs
from wavepick.tui.app.screens.review.panes import (
    OUTLIERS_TAB,
    SUMMARY_TAB,
    TAB_LABELS,
    BaseReviewScreen,
)
from wavepick.tui.app.state.app_state import AppState
from wavepick.tui.app.text import build_line
lazy from wavepick.tui.app.screens.explore import ExploreScreen
lazy from wavepick.tui.app.screens.predict import prompt_and_predict
lazy from wavepick.tui.app.screens.review import maintenance
lazy from wavepick.tui.app.screens.validation import prompt_and_validate

_CONFIDENCE_LEVELS = (0.9, 0.95, 0.99, 0.999, 0.9999)


class ReviewScreen(BaseReviewScreen):
    BINDINGS: ClassVar[BindingList] = [
        bind_key(
            "space",
            "toggle_answer",
            "List",
            "Switch between the answer and the list of all models.",
            show_in_footer=True,
        ),
        *SAMPLE_BINDINGS,
        bind_key(
            "s",
            "sort_models",
            "Sort",
            "Sort by any statistic; twice reverses.",
            show_in_footer=True,
        ),
        bind_key(
            "slash",
            "filter_models",
            "Filter",
            "Filter by size, kind or wavelength.",
            show_in_footer=True,
        ),
        bind_key(
            "c", "choose_model", "Choose", "Make this model the fit's default.", show_in_footer=True
        ),
        bind_key(
            "e",
            "export_model",
            "Export",
            "Export code, a workbook or the HTML report.",
            show_in_footer=True,
        ),
        bind_key(
            "p", "predict_spectra", "Predict", "Predict a new file or folder.", show_in_footer=True
        ),
        bind_key("w", "save_fit", "Save", "Save the fit.", show_in_footer=True),
        bind_key(
            "d",
            "show_diagnostics",
            "Diagnostics",
            "Examine the model's factors, wavelengths, samples.",
        ),
        bind_key("o", "explore_spectra", "Explore", "Find outlying spectra by PCA or ROBPCA."),
        bind_key("M", "compare_methods", "Methods", "Compare the fit's methods and chains."),
        bind_key(
            "U",
            "update_calibration",
            "Update",
            "Add new samples, and compare old and new.",
            show_in_footer=True,
        ),
        bind_key(
            "T",
            "transfer_calibration",
            "Transfer",
            "Adapt the models to a second instrument.",
            show_in_footer=True,
        ),
        bind_key("I", "edit_identity", "Identity", "Set the method's title, units and limits."),
        bind_key("V", "validate_method", "Validate", "Validate the model on an independent set."),
        bind_key("H", "show_history", "History", "Show how the update or the transfer went."),
        bind_key(
            "m", "cycle_target", "Next reference", "Of several references, show the next one."
        ),
        bind_key(
            "r",
            "cycle_marked_models",
            "Recommended",
            "Go to the recommended or the next marked model.",
        ),
        bind_key("n", "show_notes", "Notes", "Show the recommendation and the fit's notes."),
        bind_key(
            "a", "add_specific_model", "Add specific", "Add the model to a specific-models file."
        ),
        *(
            bind_key(str(index + 1), f"select_tab({index})", label, f"Show {label}.")
            for index, label in enumerate(TAB_LABELS)
        ),
        bind_key(
            "z",
            "toggle_zoom",
            "Zoom",
            "Give the chart or summary more room, or less.",
            show_in_footer=True,
        ),
        bind_key(
            "i",
            "set_confidence_level",
            "Interval",
            "Set the prediction intervals' level.",
            show_in_footer=True,
        ),
        *CURSOR_BINDINGS,
        bind_key(
            "enter", "go_to_model", "Go to model", "Under 4, go to the cursor's size or member."
        ),
        bind_key("b", "swap_fits", "Earlier fit", "Swap this fit with the one before it."),
        bind_key(
            "tab,shift+tab", "switch_pane", "Switch pane", "Move between the list and the summary."
        ),
        bind_key(
            "t",
            "edit_summary_options",
            "Summary options",
            "Switch the summary's sections on or off.",
        ),
        bind_key("y", "copy_summary", "Copy summary", "Copy the summary to the clipboard."),
        bind_key(
            "W", "write_summary(False)", "Save summary", "Save the summary, or an HTML report."
        ),
        bind_key("A", "write_summary(True)", "Append summary", "Add the summary to a report file."),
        bind_key("E", "edit_summary", "Edit summary", "Open the summary in your editor."),
        bind_key("L", "print_summary", "Print summary", "Print the summary."),
        bind_key("C", "toggle_colour", "Summary colour", "Switch the summary's colour on or off."),
        bind_key(
            "escape", "go_back", "Back", "Drop the cursor, then the filter; then go to Settings."
        ),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if (
            action in ("move_chart_cursor", "copy_summary", "show_spectrum")
            and self.focused is self.summary_pane
        ):
            return False  # the summary pane binds the same keys
        model = self.fit_state.fit.model(self.fit_state.rank or 1)
        availability = {
            "add_specific_model": model.size == len(model.inputs)
            and model.kind != STACK_KIND
            and model.relevance is None
            and not model.classes,
            "find_sample": True,
            "toggle_answer": bool(self.model_list.finalist_ranks),
            "cycle_target": len(self.targets) > 1,
            "switch_pane": self.summary_pane.display,
            "move_chart_cursor": self.chart_view.display or self.member_list.display,
            "go_to_model": self._cursor_rank is not None,
            "compare_methods": self.has_comparison,
            "show_history": self.has_history,
            "swap_fits": self.state.alternate_state is not None,
        }
        return availability.get(action, super().check_action(action, parameters))

    def action_select_tab(self, index: int) -> None:
        if index == self.state.tab_index == OUTLIERS_TAB:
            self.outlier_chart_index += 1
        self.state.tab_index = index
        self.update_layout(self.summary_pane if index == SUMMARY_TAB else self.model_list)

    def action_toggle_answer(self) -> None:
        self.fit_state.shows_answer = not self.fit_state.shows_answer
        rank: int | None = self.model_list.rank
        if rank not in self.model_list.finalist_ranks:
            rank = self.fit_state.fit.recommendation.rank
        self.model_list.apply_sort_and_filter(rank)

    def action_switch_pane(self) -> None:
        self.update_layout(
            self.model_list if self.focused is self.summary_pane else self.summary_pane
        )

    def action_toggle_zoom(self) -> None:
        self.is_zoomed = not self.is_zoomed
        self.update_layout()

    def action_move_chart_cursor(self, offset: int) -> None:
        if self.member_list.display:
            self.member_list.action_move_cursor(offset)
        else:
            super().action_move_chart_cursor(offset)

    @property
    def _cursor_rank(self) -> int | None:
        if self.member_list.display:
            return self.member_list.rank
        return self.chart_view.get_cursor_key("rank") if self.chart_view.display else None

    def action_go_to_model(self) -> None:
        self.model_list.apply_sort_and_filter(self._cursor_rank)

    def action_go_back(self) -> None:
        if self.focused is self.summary_pane:
            self.set_focus(self.model_list)
        elif self.chart_view.display and self.chart_view.caption:
            self.chart_view.hide_cursor()
            self.handle_cursor_move()
        elif self.fit_state.filter_text and not self.fit_state.shows_answer:
            self.fit_state.filter_text = ""
            self.model_list.apply_sort_and_filter(self.model_list.rank)
        else:
            self.app.action_open_screen("settings")

    def action_cycle_marked_models(self) -> None:
        fit = self.fit_state.fit
        marked_ranks = (*list_recommended_ranks(fit), fit.chosen)
        if ranks := list(dict.fromkeys(filter(None, marked_ranks))):
            index = ranks.index(self.model_list.rank) + 1 if self.model_list.rank in ranks else 0
            self.model_list.apply_sort_and_filter(ranks[index % len(ranks)])

    def action_choose_model(self) -> None:
        if self.fit_state.fit.chosen != self.model_list.rank:
            self.fit_state.fit = self.fit_state.fit.choose(self.model_list.rank)
        self.model_list.refresh()
        self.refresh_title()
        self.show_status()

    @run_as_worker
    async def action_sort_models(self) -> None:
        options = [SelectOption("rank", "Rank"), SelectOption("size", "Size")]
        options += [
            SelectOption(name, STATISTICS[name].label, name)
            for name in self.model_list.statistic_keys
        ]
        fit_state = self.fit_state
        name = (
            await self.app.show_dialog(SelectDialog("Sort by", options, fit_state.sort_key))
        ).value
        fit_state.is_reversed = name == fit_state.sort_key and not fit_state.is_reversed
        fit_state.sort_key = name
        fit_state.shows_answer = False
        self.model_list.apply_sort_and_filter()

    @run_as_worker
    async def action_filter_models(self) -> None:
        def validate_filter(text: str) -> None:
            filtering.filter_ranks(self.fit_state.fit, text)

        dialog = InputDialog(
            "Filter", self.fit_state.filter_text, filtering.FILTER_HINT, validate_filter
        )
        self.fit_state.filter_text = await self.app.show_dialog(dialog)
        self.fit_state.shows_answer = False
        self.model_list.apply_sort_and_filter()

    @run_as_worker
    async def action_set_confidence_level(self) -> None:
        options = [SelectOption(level, f"{level * 100:g}%") for level in _CONFIDENCE_LEVELS]
        selected = await self.app.show_dialog(
            SelectDialog("Prediction intervals", options, self.state.confidence_level)
        )
        self.state.confidence_level = selected.value
        self.update_view()

    @run_as_worker
    async def action_show_notes(self) -> None:
        fit = self.fit_state.fit
        sections = filter(
            None, [[*format_recommendation_lines(fit)], [*format_search_lines(fit)], fit.notes]
        )
        lines = [format_with_labels(text) for section in sections for text in ("", *section)][1:]
        await self.app.show_dialog(
            TextDialog("Recommendation and notes", Text("\n").join(map(build_line, lines)))
        )

    def action_find_sample(self) -> None:
        if self.sample_cursor_points is None and self.state.tab_index != OUTLIERS_TAB:
            self.action_select_tab(0)
        if self.sample_cursor_points is not None:
            super().action_find_sample()

    def action_cycle_target(self) -> None:
        targets = self.targets
        index = targets.index(self.fit_state.target) if self.fit_state.target in targets else 0
        self.charts.target = self.fit_state.target = targets[(index + 1) % len(targets)]
        self.model_list.rebuild_columns()
        self.model_list.apply_sort_and_filter(self.model_list.rank)

    @run_as_worker
    async def action_show_diagnostics(self) -> None:
        await self._show_model_screen("diagnostics")

    @run_as_worker
    async def action_compare_methods(self) -> None:
        await self._show_model_screen("methods")

    @run_as_worker
    async def action_show_history(self) -> None:
        await self._show_model_screen("history")

    async def _show_model_screen(self, screen_name: ScreenName) -> None:
        self.fit_state.rank = self.model_list.rank  # a Moved message may still be queued
        await self.app.show_screen(screen_name)

    @run_as_worker
    async def action_edit_identity(self) -> None:
        await maintenance.prompt_identity(self)
        self.refresh_title()
        self.update_view()

    @run_as_worker
    async def action_validate_method(self) -> None:
        await prompt_and_validate(self, self.model_list.rank)

    @run_as_worker
    async def action_update_calibration(self) -> None:
        await maintenance.update_calibration(self)

    @run_as_worker
    async def action_transfer_calibration(self) -> None:
        await maintenance.transfer_calibration(self, self.model_list.rank)

    @run_as_worker
    async def action_explore_spectra(self) -> None:
        await self.app.switch_screen(ExploreScreen(self.data, "review"))

    @run_as_worker
    async def action_swap_fits(self) -> None:
        if isinstance(self.state.alternate_state, AppState):
            fitting.check_idle(self.state)
        self.app.state = self.state.swap_fits()
        await self.app.show_screen("review")
        self.app.active_screen.show_notice("This is the other fit; b swaps back.")

    @run_as_worker
    async def action_save_fit(self) -> None:
        await self.app.save_fit()

    @run_as_worker
    async def action_export_model(self) -> None:
        await outputs.export_model(
            self, self.fit_state.fit, self.model_list.rank, self.build_report
        )

    @run_as_worker
    async def action_predict_spectra(self) -> None:
        self.fit_state.rank = self.model_list.rank
        await prompt_and_predict(self)

    @run_as_worker
    async def action_add_specific_model(self) -> None:
        await outputs.add_specific_model(self, self.fit_state.fit, self.model_list.rank)

    @run_as_worker
    async def action_edit_summary_options(self) -> None:
        dialog = OptionsDialog("Summary options", SummaryOptions, self.state.summary_options)
        self.state.summary_options = await self.app.show_dialog(dialog)
        self.action_select_tab(SUMMARY_TAB)

    def action_copy_summary(self) -> None:
        self.show_summary()
        self.summary_pane.action_copy_lines()

    def action_toggle_colour(self) -> None:
        self.state.use_colour = not self.state.use_colour
        self.show_summary()

    @run_as_worker
    async def action_write_summary(self, append: bool) -> None:
        await outputs.write_summary(self, self.model_list.rank, self.build_report, append=append)

    @run_as_worker
    async def action_edit_summary(self) -> None:
        await outputs.edit_summary(self, self.build_report())

    @run_as_worker
    async def action_print_summary(self) -> None:
        await outputs.print_summary(self, self.build_report())

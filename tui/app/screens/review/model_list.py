"""The model list."""

import math
from dataclasses import replace
from itertools import islice
from statistics import median
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from wavepick.engine.models.kinds import SPECIFIC_KIND, STACK_KIND
from wavepick.engine.models.model import Model, StackingPredictor
from wavepick.engine.models.statistic_specs import STATISTICS
from wavepick.engine.report.answer import build_answer_table, has_answer
from wavepick.engine.report.charts.models import get_target_index
from wavepick.engine.report.model_table import sort_ranks
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.formatting import format_count
from wavepick.tui.app.screens.review.filtering import filter_ranks
from wavepick.tui.app.state.app_state import FitViewState
from wavepick.tui.app.text import ACCENT_STYLE, build_line, pad_or_truncate
from wavepick.tui.app.widgets.virtual_list import VirtualList

MARKER_LABELS = {"*": "recommended", "+": "best of few wavelengths", ">": "chosen", "#": "specific"}

_COLUMN_PRIORITY = (
    "accuracy",
    "rmsecv",
    "expected_rmse",
    "pred_r2",
    "test_rmse",
    "r2",
    "se",
    "bic",
)
_SHORT_LABELS = {"test_rmse": "Test"}
_MAX_SAMPLED_MODELS = 200


class _MetricColumn(NamedTuple):
    key: str
    label: str
    format_spec: str
    width: int

    def format_value(self, model: Model) -> str:
        value = model.statistics[0].get(self.key)
        text = "" if value is None else format(value, self.format_spec)
        return (text if len(text) <= self.width else f"{value:.0e}").rjust(self.width)


def _build_metric_column(key: str, values: list[float]) -> _MetricColumn:
    """Return a column with fixed decimals that give the median of `values` four digits."""
    median_magnitude = median(map(abs, values)) or 1.0
    exponent = math.floor(math.log10(median_magnitude))
    if key.endswith("dof"):
        format_spec = ".0f"
    elif key.endswith("r2"):
        format_spec = "z.4f"
    elif -4 <= exponent < 7:
        format_spec = f"z.{max(0, 3 - exponent)}f"
    else:
        format_spec = ".2e"
    label = _SHORT_LABELS.get(key, STATISTICS[key].label)
    width = max(len(label) + 2, len(format(-median_magnitude, format_spec)) + 1)
    return _MetricColumn(key, label, format_spec, width)


class ModelList(VirtualList):
    """The fit's finalists; or all its models, with as many metric columns as fit the width."""

    def __init__(self, fit_state: FitViewState) -> None:
        super().__init__(id="model-list")
        self._fit_state = fit_state
        fit = fit_state.fit
        self.ranks: list[int] = []
        finalists = fit.recommendation.finalists if has_answer(fit) else ()
        self.finalist_ranks = [finalist.rank for finalist in finalists]
        self.rebuild_columns()
        self._visible_columns: list[_MetricColumn] = []
        self._rank_width = max(4, len(str(len(fit.models)))) + 1
        self._kind_width = max(4, *(len(model.kind) for model in fit.models))
        self._size_width = max(3, len(str(max(model.size for model in fit.models)))) + 1
        self._target_width = self._compute_column_width(set(fit.settings.y))
        self._pipeline_width = self._compute_column_width(
            {model.preprocess for model in fit.models}
        )
        if self._pipeline_width:
            self._pipeline_width = max(self._pipeline_width, len(" Chain"))

    def rebuild_columns(self) -> None:
        """Rebuild the metric columns for the displayed reference."""
        fit = self._fit_state.fit
        target = self._fit_state.target
        if target and not fit.models[0].classes:
            fit = replace(fit, models=tuple(_select_target(target, model) for model in fit.models))
        self._displayed_fit = fit
        self._metric_columns: dict[str, _MetricColumn] = {}
        listed_keys = {"accuracy"} if fit.models[0].classes else STATISTICS.keys()
        for key in set().union(*(model.statistics[0] for model in fit.models)) & listed_keys:
            values = (model.statistics[0].get(key, math.nan) for model in fit.models)
            finite_values = list(islice(filter(math.isfinite, values), _MAX_SAMPLED_MODELS))
            self._metric_columns[key] = _build_metric_column(key, finite_values or [1.0])

    @staticmethod
    def _compute_column_width(texts: set[str]) -> int:
        return min(16, max(map(cell_len, texts))) + 1 if len(texts) > 1 else 0

    @property
    def rank(self) -> int:
        return self.ranks[self.cursor]

    @property
    def statistic_keys(self) -> list[str]:
        """The keys of the statistics that at least one model has."""
        return [key for key in STATISTICS if key in self._metric_columns]

    def apply_sort_and_filter(self, rank: int | None = None) -> None:
        """Sort, filter, and move the cursor to `rank`. A filter that hides `rank` is cleared.

        A `rank` that is no finalist switches from the answer to the full list.
        """
        fit_state = self._fit_state
        if not self.finalist_ranks or rank not in (None, *self.finalist_ranks):
            fit_state.shows_answer = False
        if fit_state.shows_answer:
            self.ranks = self.finalist_ranks
            self._update_layout(self.ranks.index(rank) if rank else 0)
            return
        self.ranks = sort_ranks(self._displayed_fit, fit_state.sort_key, fit_state.is_reversed)
        if fit_state.filter_text:
            matching_ranks = filter_ranks(fit_state.fit, fit_state.filter_text)
            if rank is None or rank in matching_ranks:
                self.ranks = [candidate for candidate in self.ranks if candidate in matching_ranks]
            else:
                fit_state.filter_text = ""
        self._update_layout(self.ranks.index(rank) if rank else 0)

    def on_resize(self) -> None:
        if self.ranks:
            self._update_layout(self.cursor)

    def _show_answer(self, cursor: int) -> None:
        header, *texts = build_answer_table(self._fit_state.fit).to_text().splitlines()

        def format_row(index: int) -> Text:
            fit = self._fit_state.fit
            rank = self.ranks[index]
            return build_line(
                (">" if rank == fit.chosen else " ", "bold green"),
                (texts[index], "bold" if rank == fit.recommendation.rank else ""),
            )

        self.set_rows(len(texts), format_row, build_line((f" {header}", "bold")), cursor)

    def _update_layout(self, cursor: int) -> None:
        if self._fit_state.shows_answer:
            self._show_answer(cursor)
            return
        sort_key = self._fit_state.sort_key
        fixed_width = (
            self._rank_width + self._kind_width + self._target_width + self._pipeline_width + 12
        )
        available_width = max(18, (self.size.width - fixed_width) * 0.4 + 12)
        keys: list[str] = []
        for key in dict.fromkeys([sort_key, *_COLUMN_PRIORITY]):
            if key in self._metric_columns:
                available_width -= self._metric_columns[key].width
                if available_width >= 0:
                    keys.append(key)
        self._visible_columns = [self._metric_columns[key] for key in STATISTICS if key in keys]

        def format_header(key: str, label: str, width: int) -> tuple[str, str]:
            return label.rjust(width), ACCENT_STYLE if key == sort_key else "bold"

        header = build_line(
            "  ",
            format_header("rank", "Rank", self._rank_width),
            (f" {'Kind':<{self._kind_width}}", "bold"),
            format_header("size", "nX", self._size_width),
            (
                pad_or_truncate(" y", self._target_width)
                + pad_or_truncate(" Chain", self._pipeline_width),
                "bold",
            ),
            *(
                format_header(column.key, column.label, column.width)
                for column in self._visible_columns
            ),
            ("  Wavelengths", "bold"),
        )
        self.set_rows(len(self.ranks), self._format_row, header, cursor)

    def get_markers(self, rank: int) -> str:
        """Return the symbols of `MARKER_LABELS` that apply to the model at `rank`."""
        fit = self._fit_state.fit
        recommendation = self._fit_state.fit.recommendation
        conditions = (
            rank == recommendation.rank,
            rank == recommendation.subset_model_rank != recommendation.rank,
            rank == fit.chosen,
            fit.models[rank - 1].kind == SPECIFIC_KIND,
        )
        return "".join(
            marker for marker, applies in zip(MARKER_LABELS, conditions, strict=True) if applies
        )

    def _format_row(self, index: int) -> Text:
        rank = self.ranks[index]
        model = self._displayed_fit.models[rank - 1]
        markers = self.get_markers(rank)
        text = build_line(
            (f"{markers[:2]:>2}", "bold green"),
            f"{rank:>{self._rank_width}} {model.kind:<{self._kind_width}}",
            f"{model.size:>{self._size_width}}",
            pad_or_truncate(f" {model.targets[0]}", self._target_width),
            pad_or_truncate(f" {model.preprocess}", self._pipeline_width),
            "".join(column.format_value(model) for column in self._visible_columns) + "  ",
        )
        text += build_line(
            _format_wavelengths(model, self.scrollable_content_region.width - text.cell_len)
        )
        if markers:
            text.stylize("bold")
        return text


def _select_target(target: str, model: Model) -> Model:
    """Return a display copy of `model` with `target` first, which sorting and columns read."""
    target_index = get_target_index(target, model)
    return replace(
        model, targets=model.targets[target_index:], statistics=model.statistics[target_index:]
    )


def _shorten_labels(axis: Axis, columns: list[int]) -> list[str]:
    """Return the labels of `columns`, with only the decimals that distinguish neighbours."""
    labels = [axis.labels[column] for column in columns]
    if axis.positions is None or len(axis) < 2:
        return labels
    min_step = abs(axis.positions[1:] - axis.positions[:-1]).min()
    decimal_count = max(0, math.ceil(-math.log10(min_step / 2)))
    if all(len(label.partition(".")[2]) <= decimal_count + 1 for label in labels):
        return labels
    return [f"{axis.positions[column]:.{decimal_count}f}" for column in columns]


def _format_wavelengths(model: Model, available_width: int) -> str:
    """Describe the inputs of `model` in `available_width` cells, never splitting a label."""
    axis = model.chain.output_axis
    if model.kind == STACK_KIND:
        assert isinstance(model.predictor, StackingPredictor)
        families = model.predictor.get_family_weights()
        kinds = ", ".join(dict.fromkeys(family.kind for family in families))
        return pad_or_truncate(f"{format_count(len(families), 'model')}: {kinds}", available_width)
    if model.size != len(model.inputs) or model.relevance is not None:
        first, last = _shorten_labels(axis, model.inputs[[0, -1]].tolist())
        count_prefix = "all" if len(model.inputs) == len(axis) else f"{len(model.inputs):,} of"
        count_text = f"{count_prefix} {len(axis):,}"
        range_text = f", {first} to {last}"
        return (
            count_text + range_text
            if cell_len(count_text + range_text) <= available_width
            else count_text
        )
    text = " ".join(_shorten_labels(axis, model.inputs[:available_width].tolist()))
    return (
        text
        if len(text) <= available_width
        else text[: max(0, available_width - 1)].rpartition(" ")[0] + " …"
    )

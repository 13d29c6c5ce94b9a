"""Score plots, Q against T2, and the outlier map, for model factors or principal components."""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wavepick.engine.latent.outlier_map import OutlierMap
from wavepick.engine.report.charts.chart import Chart, Series, SeriesRole
from wavepick.engine.report.charts.curves import build_wavelength_chart
from wavepick.engine.report.charts.samples import (
    SamplePoints,
    build_horizontal_line,
    build_vertical_line,
)
from wavepick.engine.report.diagnostics.result import (
    ColumnData,
    DiagnosticResult,
    LazyChart,
    build_table_block,
    select_rows,
)
from wavepick.engine.report.document import KeyValue, TableBlock
from wavepick.engine.utils.arrays import BoolArray, FloatArray
from wavepick.engine.utils.formatting import format_count

_ELLIPSE_SERIES_ROLES: dict[float, SeriesRole] = {0.95: "limit", 0.99: "guide"}
_MAX_EXCERPT_ROWS = 10
_TABLE_LEGEND = (
    "T2 and the score distance (SD) measure the distance within the components; Q and the "
    "orthogonal distance (OD) measure the spectral residual. Q CV is from components fitted "
    "without the sample. Outlier uses cut-offs on SD and OD, which differ from the limits of T2 "
    "and Q."
)


@dataclass(frozen=True, eq=False)
class DistanceReporter:
    """Builds the results that an OutlierMap gives. `component_label` is "Factor" or "PC"."""

    outlier_map: OutlierMap
    points: SamplePoints
    component_label: str

    def _build_table(self, columns: ColumnData) -> TableBlock:
        names = {("id", "Id"): self.points.ids, ("role", "Role"): self.points.roles}
        return build_table_block("samples", {**names, **columns})

    def report_scores(self) -> DiagnosticResult:
        outlier_map = self.outlier_map
        component_count = len(self.outlier_map.space)
        label = self.component_label
        numbers = range(1, component_count + 1)
        variance_fractions = outlier_map.explained
        columns = {
            (f"{label.lower()}{number}", f"{label} {number}"): outlier_map.scores[:, number - 1]
            for number in numbers
        }
        charts = [
            LazyChart(
                f"Scores of {label} {second} against {first}",
                partial(self._build_score_chart, first, second),
            )
            for second in numbers
            for first in range(1, second)
            if second <= 3 or first == second - 1
        ]
        summary = f"The scores explain {variance_fractions.sum():.2%} of the spectra's variance."
        if charts:
            summary += " The ellipses contain 95% and 99% of regular spectra."
        else:
            build_chart = partial(
                self._build_row_chart, "Score", outlier_map.scores[:, 0], None, None
            )
            charts = [LazyChart("Scores by row", build_chart)]
        excerpt = build_table_block(
            "explained",
            {("factor", label): numbers, ("share", "Share of variance"): variance_fractions},
        )
        return DiagnosticResult(
            summary, self._build_table(columns), charts, excerpt=excerpt, outlier_map=outlier_map
        )

    def _build_score_chart(self, first: int, second: int, excluded_ids: Container[str]) -> Chart:
        outlier_map = self.outlier_map
        lines = []
        angles = np.linspace(np.pi, 0, 400)
        for level, role in _ELLIPSE_SERIES_ROLES.items():
            if semi_axes := outlier_map.ellipse(level, (first, second)):
                halves = np.outer([semi_axes[1], -semi_axes[1]], np.sin(angles))
                label = "" if self.points.classes else f"{level:.0%}"  # classes fill the legend
                lines.append(Series(label, "line", role, semi_axes[0] * np.cos(angles), halves))
        indices = [first - 1, second - 1]
        x, y = outlier_map.scores[:, indices].T
        prefix = "F" if self.component_label == "Factor" else self.component_label
        names = [f"{prefix}{component + 1}" for component in indices]
        labels = [
            f"{name} {outlier_map.explained[component]:.1%}"
            for name, component in zip(names, indices, strict=True)
        ]
        return self.points.build_chart(
            (labels[0], x),
            (labels[1], y),
            excluded_ids,
            lambda index: (
                f"{names[0]} {x[index]:.4g}, {names[1]} {y[index]:.4g}, "
                f"{outlier_map.outlier[index]}"
            ),
            (outlier_map.scores[:, indices] ** 2 / outlier_map.space.variances[indices]).sum(
                axis=1
            ),
            lines=lines,
        )

    def report_outliers(self) -> DiagnosticResult:
        """Return the Q-T2, outlier map and spectral residual charts, with their common table."""
        q_t2_result = self.report_q_and_t2()
        charts = [
            *q_t2_result.charts,
            *self.report_outlier_map().charts,
            *self.report_spectral_residuals().charts,
        ]
        return replace(q_t2_result, charts=charts)

    def _build_result(self, summary: str, chart: LazyChart) -> DiagnosticResult:
        outlier_map = self.outlier_map
        exceeded_limits = np.array(["", "T2", "Q", "T2 Q"])[
            outlier_map.over_t2 + 2 * outlier_map.over_q
        ]
        table = self._build_table(
            {
                ("t2", "T2"): outlier_map.t2,
                ("q", "Q"): outlier_map.q,
                ("q_cv", "Q CV"): outlier_map.cross_validated_q,
                ("over", "Over"): exceeded_limits,
                ("score_distance", "SD"): outlier_map.score_distance,
                ("orthogonal_distance", "OD"): outlier_map.orthogonal_distance,
                ("outlier", "Outlier"): outlier_map.outlier,
            }
        )
        entries = [
            KeyValue("components", "Components", len(outlier_map.space)),
            KeyValue("t2_limit", "T2 limit", outlier_map.limits.t2),
            KeyValue("q_limit", "Q limit", outlier_map.limits.q),
            KeyValue("new_t2_limit", "T2 limit, rows not fitted", outlier_map.new_limits.t2),
            KeyValue("new_q_limit", "Q limit, rows not fitted", outlier_map.new_limits.q),
            KeyValue("score_cutoff", "Score distance (SD) cut-off", outlier_map.score_cutoff),
            KeyValue(
                "orthogonal_cutoff",
                "Orthogonal distance (OD) cut-off",
                outlier_map.orthogonal_cutoff,
            ),
            KeyValue(
                "new_score_cutoff", "SD cut-off, rows not fitted", outlier_map.new_score_cutoff
            ),
            KeyValue(
                "new_orthogonal_cutoff",
                "OD cut-off, rows not fitted",
                outlier_map.new_orthogonal_cutoff,
            ),
        ]
        limit_ratios = np.where(
            outlier_map.fitted,
            _compute_limit_ratio(
                outlier_map.t2, outlier_map.limits.t2, outlier_map.q, outlier_map.limits.q
            ),
            _compute_limit_ratio(
                outlier_map.t2, outlier_map.new_limits.t2, outlier_map.q, outlier_map.new_limits.q
            ),
        )
        excerpt_indices = [
            index
            for index in np.argsort(-limit_ratios, kind="stable")[:_MAX_EXCERPT_ROWS]
            if exceeded_limits[index]
        ]
        return DiagnosticResult(
            summary,
            table,
            [chart],
            entries,
            select_rows(table, excerpt_indices),
            outlier_map,
            _TABLE_LEGEND,
        )

    def report_q_and_t2(self) -> DiagnosticResult:
        outlier_map = self.outlier_map
        is_fitted = self.outlier_map.fitted
        noun = "factor" if self.component_label == "Factor" else "principal component"
        return self._build_result(
            f"On {format_count(len(outlier_map.space), noun)}, "
            f"{outlier_map.over_t2[is_fitted].sum():,} of {is_fitted.sum():,} fitted spectra are "
            f"over the T2 limit and {outlier_map.over_q[is_fitted].sum():,} over the Q limit. "
            "Expect 1 in 20 over each.",
            LazyChart("Q against T2", self._build_q_t2_chart),
        )

    def _build_q_t2_chart(self, excluded_ids: Container[str]) -> Chart:
        outlier_map = self.outlier_map
        flagged = ("over", outlier_map.over_t2 | outlier_map.over_q)
        x = ("T2", outlier_map.t2, outlier_map.limits.t2)
        y = ("Q", outlier_map.q, outlier_map.limits.q)
        return self._build_quadrant_chart(
            x, y, outlier_map.new_limits, "95% limits", flagged, excluded_ids
        )

    def report_outlier_map(self) -> DiagnosticResult:
        kinds = np.array(self.outlier_map.outlier)[self.outlier_map.fitted]
        good_leverage_count, orthogonal_count, bad_leverage_count = (
            np.count_nonzero(kinds == kind)
            for kind in ("good-leverage", "orthogonal", "bad-leverage")
        )
        return self._build_result(
            f"{good_leverage_count:,} good-leverage (lower right), "
            f"{orthogonal_count:,} orthogonal (upper left) and "
            f"{bad_leverage_count:,} bad-leverage (upper right), of {len(kinds):,} spectra.",
            LazyChart("Outlier map", self._build_outlier_map_chart),
        )

    def _build_outlier_map_chart(self, excluded_ids: Container[str]) -> Chart:
        outlier_map = self.outlier_map
        return self._build_quadrant_chart(
            ("score distance", outlier_map.score_distance, outlier_map.score_cutoff),
            ("Orthogonal distance", outlier_map.orthogonal_distance, outlier_map.orthogonal_cutoff),
            (outlier_map.new_score_cutoff, outlier_map.new_orthogonal_cutoff),
            "cut-offs",
            ("outlier", np.array(outlier_map.outlier) != "regular"),
            excluded_ids,
        )

    def _build_quadrant_chart(
        self,
        x: tuple[str, FloatArray, float | None],
        y: tuple[str, FloatArray, float | None],
        new_limits: tuple[float | None, float | None],
        limit_label: str,
        flagged: tuple[str, BoolArray],
        excluded_ids: Container[str],
    ) -> Chart:
        """Return a scatter chart with a limit line on each axis.

        x, y: the label, values and limit of each axis.
        new_limits: the x and y limits for rows that were not fitted.
        """
        is_included = [sample_id not in excluded_ids for sample_id in self.outlier_map.ids]
        x_extent, y_extent = (
            np.append(values[is_included], [0, limit or 0]) for _, values, limit in (x, y)
        )
        lines = [build_vertical_line(limit_label, x[2], y_extent)] if x[2] else []
        if y[2]:
            lines.append(build_horizontal_line("" if lines else limit_label, [y[2]], x_extent))
        new_x, new_y = new_limits
        if new_x and new_y and not self.outlier_map.fitted[is_included].all():
            lines.append(build_vertical_line("", new_x, y_extent, "guide"))
            lines.append(build_horizontal_line("not fitted", [new_y], x_extent, "guide"))
        limit_ratios = np.where(
            self.outlier_map.fitted,
            _compute_limit_ratio(*x[1:], *y[1:]),
            _compute_limit_ratio(x[1], new_x, y[1], new_y),
        )
        return self.points.build_chart(
            x[:2], y[:2], excluded_ids, self._describe_point, limit_ratios, flagged, lines
        )

    def _describe_point(self, index: int) -> str:
        outlier_map = self.outlier_map
        t2_flag = " (over)" if outlier_map.over_t2[index] else ""
        q_flag = " (over)" if outlier_map.over_q[index] else ""
        return (
            f"T2 {outlier_map.t2[index]:.3g}{t2_flag}, "
            f"Q {outlier_map.q[index]:.3g}{q_flag}, {outlier_map.outlier[index]}"
        )

    def report_spectral_residuals(self) -> DiagnosticResult:
        outlier_map = self.outlier_map
        return self._build_result(
            "Q is the sum of squares of a spectrum's residual. A run of high values "
            "points to a change in the instrument or the samples.",
            LazyChart(
                "Spectral residual",
                partial(
                    self._build_row_chart,
                    "Q",
                    outlier_map.q,
                    outlier_map.limits.q,
                    ("over", outlier_map.over_q),
                ),
            ),
        )

    def _build_row_chart(
        self,
        label: str,
        values: FloatArray,
        limit: float | None,
        flagged: tuple[str, BoolArray] | None,
        excluded_ids: Container[str],
    ) -> Chart:
        x = self.outlier_map.rows.astype(np.float64) + 1
        lines = [build_horizontal_line("95% limit", [limit], x)] if limit else []
        return self.points.build_chart(
            ("row", x),
            (label, values),
            excluded_ids,
            self._describe_point,
            np.abs(values),
            flagged,
            lines,
        )


def _compute_limit_ratio(
    x: FloatArray, x_limit: float | None, y: FloatArray, y_limit: float | None
) -> FloatArray:
    return np.maximum(x / (x_limit or np.inf), y / (y_limit or np.inf))


def build_residual_spectrum_chart(outlier_map: OutlierMap, row: int) -> Chart | None:
    """Return the chart of the spectral residual of data row `row`, or None if it is not mapped."""
    indices = np.flatnonzero(outlier_map.rows == row)
    if not len(indices):
        return None
    residual = outlier_map.residual_spectrum(int(indices[0]))
    return replace(
        build_wavelength_chart(outlier_map.axis, "Spectral residual", residual), cursor_points=None
    )

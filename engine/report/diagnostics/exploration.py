"""The results of `explore` as tables and charts."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wavepick.engine.latent.explore import pca_press
from wavepick.engine.latent.explore_options import ExploreOptions
from wavepick.engine.latent.outlier_map import OUTLIER_KINDS, OutlierMap
from wavepick.engine.report.charts.curves import build_factor_chart
from wavepick.engine.report.charts.samples import SamplePoints
from wavepick.engine.report.diagnostics.distances import DistanceReporter
from wavepick.engine.report.diagnostics.result import (
    DiagnosticResult,
    build_table_block,
    defer_chart,
)
from wavepick.engine.report.diagnostics.wavelengths import build_loadings_result
from wavepick.engine.report.tables import Table
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.utils.formatting import format_count

_MIN_VALIDATED_COMPONENTS = 10


@dataclass(frozen=True, eq=False)
class ExplorationReporter:
    data: Spectra
    options: ExploreOptions
    outlier_map: OutlierMap

    @cached_property
    def distance_reporter(self) -> DistanceReporter:
        roles = [
            "calibration" if is_fitted else "excluded" for is_fitted in self.outlier_map.fitted
        ]
        return DistanceReporter(
            self.outlier_map,
            SamplePoints(self.outlier_map.rows, self.outlier_map.ids, roles),
            "PC",
        )

    def report_loadings(self) -> DiagnosticResult:
        result = build_loadings_result(
            self.outlier_map.axis, "PC", {"Loading": self.outlier_map.space.loadings}
        )
        return replace(result, outlier_map=self.outlier_map)

    def report_components(self) -> DiagnosticResult:
        component_count = len(self.outlier_map.space)
        press = pca_press(
            self.data,
            self.outlier_map,
            max(component_count, _MIN_VALIDATED_COMPONENTS),
            self.options.seed,
        )
        best_count = int(press.argmin())
        variance_fractions = self.outlier_map.explained.tolist()
        columns = {
            ("components", "Components"): range(len(press)),
            ("press", "PRESS"): press,
            ("share", "Share of variance"): [None, *variance_fractions, *[None] * len(press)][
                : len(press)
            ],
        }
        with np.errstate(divide="ignore"):
            curves = {"log10 PRESS": np.log10(press)}
        return DiagnosticResult(
            f"Of up to {len(press) - 1} components of plain PCA, {best_count} predict held-out "
            f"spectra best. The other charts use {component_count}, which explain "
            f"{sum(variance_fractions):.2%} of the variance.",
            build_table_block("counts", columns),
            [
                defer_chart(
                    "PRESS",
                    build_factor_chart,
                    "log10 PRESS",
                    curves,
                    0,
                    {"lowest": best_count},
                    "component",
                )
            ],
            outlier_map=self.outlier_map,
        )


EXPLORATION_REPORTS: dict[str, Callable[[ExplorationReporter], DiagnosticResult]] = {
    "Scores": lambda reporter: reporter.distance_reporter.report_scores(),
    "Q and T2": lambda reporter: reporter.distance_reporter.report_q_and_t2(),
    "Outlier map": lambda reporter: reporter.distance_reporter.report_outlier_map(),
    "Residuals": lambda reporter: reporter.distance_reporter.report_spectral_residuals(),
    "Loadings": ExplorationReporter.report_loadings,
    "Components": ExplorationReporter.report_components,
}


def build_exploration_table(outlier_map: OutlierMap) -> Table:
    """Return the distances, outlier kind and scores of each spectrum that is not excluded."""
    score_names = [f"pc{number + 1}" for number in range(len(outlier_map.space))]
    columns = zip(
        outlier_map.ids,
        outlier_map.score_distance.tolist(),
        outlier_map.orthogonal_distance.tolist(),
        outlier_map.outlier,
        *outlier_map.scores.T.tolist(),
        strict=True,
    )
    return Table(
        ["id", "score_distance", "orthogonal_distance", "outlier", *score_names],
        [row for row, is_fitted in zip(columns, outlier_map.fitted, strict=True) if is_fitted],
    )


def format_exploration_notes(outlier_map: OutlierMap, options: ExploreOptions) -> list[str]:
    kind_counts = Counter(np.array(outlier_map.outlier)[outlier_map.fitted].tolist())
    orthogonal_cutoff = outlier_map.orthogonal_cutoff
    cutoff_text = (
        "none, as every residual is 0" if orthogonal_cutoff is None else f"{orthogonal_cutoff:.4g}"
    )
    return [
        f"{options.method} of {kind_counts.total()} spectra: {outlier_map.explained.sum():.2%} of "
        f"the variance is in {format_count(len(outlier_map.space), 'component')}.",
        f"Cut-offs: score distance {outlier_map.score_cutoff:.4g}, orthogonal distance "
        f"{cutoff_text}.",
        ", ".join(f"{kind_counts[kind]} {kind}" for kind in OUTLIER_KINDS) + ".",
    ]

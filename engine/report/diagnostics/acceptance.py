"""The acceptance plot of each class, and every spectrum's distances."""

from collections.abc import Container
from dataclasses import replace
from functools import partial

import numpy as np

from wavepick.engine.latent.diagnostics.acceptance import ClassDistances, compute_class_distances
from wavepick.engine.models.descriptions import describe_model
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.report.charts.chart import Chart, Series
from wavepick.engine.report.charts.samples import SamplePoints, get_class_names
from wavepick.engine.report.diagnostics.result import (
    DiagnosticInputs,
    DiagnosticResult,
    LazyChart,
    build_table_block,
)
from wavepick.engine.report.document import KeyValue

_COUNTED_ROLES = {"CV": RowRole.CALIBRATION, "test": RowRole.TEST}


def report_acceptance(inputs: DiagnosticInputs) -> DiagnosticResult:
    fit = inputs.fit
    result = compute_class_distances(fit, inputs.rank)
    names = result.model.targets
    points = SamplePoints.from_fit(fit, result.rows)
    points = replace(points, classes=get_class_names(fit, result.rows))
    distances = result.distances
    table = build_table_block(
        "samples",
        {
            ("id", "Id"): points.ids,
            ("role", "Role"): points.roles,
            ("class", "Class"): points.classes,
            **{(f"distance:{name}", name): distances[:, index] for index, name in enumerate(names)},
        },
    )
    class_indices = np.flatnonzero(~np.isnan(distances).all(axis=0)).tolist()
    count_rows = [
        (label, names[index], *result.count_decisions(index, fit.get_rows(role)))
        for label, role in _COUNTED_ROLES.items()
        if role in fit.roles
        for index in class_indices
    ]
    headers = [
        (label.lower(), label)
        for label in ("Rows", "Class", "Members", "Accepted", "Others", "Rejected")
    ]
    return DiagnosticResult(
        f"The class models are {describe_model(result.model)}. Each accepts a distance of at most "
        f"1, which aims to reject {100 * fit.settings.class_alpha:g}% of its members.",
        table,
        [
            LazyChart(
                f"Acceptance by {names[index]}",
                partial(_build_acceptance_chart, result, points, index),
            )
            for index in class_indices
        ],
        [
            KeyValue(f"{key}:{rows.lower()}:{name}", f"{label}, {name}, {rows}", count)
            for rows, name, *counts in count_rows
            for (key, label), count in zip(headers[2:], counts, strict=True)
        ],
        build_table_block("counts", dict(zip(headers, zip(*count_rows, strict=True), strict=True))),
        table_legend="A calibration row's distance from its own class is cross-validated. Those "
        "distances also set the limit, so test rows are the stricter check.",
    )


def _build_acceptance_chart(
    result: ClassDistances, points: SamplePoints, class_index: int, excluded_ids: Container[str]
) -> Chart:
    # The logarithm keeps the members apart beside spectra that are thousands of limits away.
    x, y = np.log1p(result.terms[:, class_index]).T
    distances = result.distances[:, class_index]
    t2_terms = np.linspace(0, 1, 100)
    limit = Series("limit", "line", "limit", np.log1p(t2_terms), np.log1p(1 - t2_terms))
    decisions = np.where(distances <= 1, "accepted", "rejected")
    return points.build_chart(
        ("log(1 + T2 term)", x),
        ("log(1 + Q term)", y),
        excluded_ids,
        lambda index: f"distance {distances[index]:.3g}, {decisions[index]}",
        np.where(result.is_member[:, class_index], distances, 1 / np.maximum(distances, 1e-12)),
        lines=[limit],
    )

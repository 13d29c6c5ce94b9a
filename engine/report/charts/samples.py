"""Charts whose points are samples."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Self

import numpy as np

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.role_keys import ROLE_KEYS
from wavepick.engine.report.charts.chart import Chart, CursorPoints, Scale, Series, SeriesRole
from wavepick.engine.utils.arrays import BoolArray, FloatArray, IntArray
from wavepick.engine.validation.references import extract_fit_references

GROUP_SERIES_ROLES: tuple[SeriesRole, ...] = ("main", "second", "marked", "limit")
GROUP_SYMBOLS = ascii_uppercase + ascii_lowercase.replace("x", "")  # x marks excluded rows


@dataclass(frozen=True, eq=False)
class SamplePoints:
    """The samples of a scatter chart.

    rows: Their row indices in the data.
    roles: The role name of each, such as `calibration` or `test`.
    classes: The class of each, which sets its marker. It is empty for numeric references.
    """

    rows: IntArray
    ids: Sequence[str]
    roles: Sequence[str]
    classes: Sequence[str] = ()

    @classmethod
    def from_fit(cls, fit: Fit, rows: IntArray) -> Self:
        roles = [ROLE_KEYS[role].replace("_", "-") for role in fit.roles[rows].tolist()]
        return cls(rows, [fit.data.ids[row] for row in rows], roles)

    def build_chart(
        self,
        x: tuple[str, FloatArray],
        y: tuple[str, FloatArray],
        excluded: Container[str],
        describe_point: Callable[[int], str],
        severity: FloatArray,
        flagged: tuple[str, BoolArray] | None = None,
        lines: Sequence[Series] = (),
    ) -> Chart:
        """Return a scatter chart. `x`, `y` and `flagged` are (label, value per sample) pairs.

        The `excluded` ids do not affect the axis ranges.
        """
        x_label, x_values = x
        y_label, y_values = y
        included_mask = np.array([name not in excluded for name in self.ids], dtype=bool)
        series = [
            replace(template, x=x_values[mask], y=y_values[mask])
            for template, mask in self._group_points(included_mask, flagged)
        ]

        def describe_sample(index: int) -> str:
            role = self.roles[index] if included_mask[index] else "excluded"
            if included_mask[index] and role.startswith("excluded"):
                role = "not fitted"
            attributes = list(self.classes[index : index + 1])
            if role != "calibration":
                attributes.append(role)
            suffix = f" ({', '.join(attributes)})" if attributes else ""
            return f"Sample {self.ids[index]}{suffix}: {describe_point(index)}"

        order = np.argsort(x_values, kind="stable")
        order = order[np.isfinite(x_values + y_values)[order]]
        return Chart(
            Scale.from_values(x_label, x_values[included_mask], *(line.x for line in lines)),
            Scale.from_values(y_label, y_values[included_mask], *(line.y for line in lines)),
            (*lines, *series),
            cursor_points=CursorPoints(
                "row",
                self.rows[order],
                x_values[order],
                y_values[order],
                lambda index: describe_sample(order[index]),
                severity[order],
            ),
        )

    def _group_points(
        self, included_mask: BoolArray, flagged: tuple[str, BoolArray] | None
    ) -> list[tuple[Series, BoolArray]]:
        def build_template(label: str, role: SeriesRole, symbol: str = "") -> Series:
            return Series(label, "points", role, np.empty(0), np.empty(0), symbol=symbol)

        excluded_group = (build_template("excluded", "excluded"), ~included_mask)
        if self.classes and flagged is None:
            classes = np.array(self.classes)
            names = sorted(set(self.classes))
            initials = [name[0].upper()[0] for name in names]
            has_unique_initials = len(set(initials) & set(ascii_uppercase + digits)) == len(names)
            styles = zip(
                names,
                cycle(GROUP_SERIES_ROLES),
                cycle(initials if has_unique_initials else GROUP_SYMBOLS),
            )
            groups = [
                (build_template(name, role, symbol), included_mask & (classes == name))
                for name, role, symbol in styles
            ]
            return [*groups, excluded_group]
        roles = np.array(self.roles)
        label, flagged_mask = flagged or ("", np.zeros_like(included_mask))
        unflagged_mask = included_mask & ~flagged_mask
        calibration_mask = roles == "calibration"
        other_label = (
            "test" if (roles[included_mask & ~calibration_mask] == "test").all() else "not fitted"
        )
        return [
            (build_template("", "main"), unflagged_mask & calibration_mask),
            (build_template(other_label, "second"), unflagged_mask & ~calibration_mask),
            (build_template(label, "marked"), included_mask & flagged_mask),
            excluded_group,
        ]


def build_horizontal_line(
    label: str, heights: Sequence[float], x: FloatArray, role: SeriesRole = "limit"
) -> Series:
    """Return a line at each of `heights` that spans the range of `x`."""
    endpoints = np.array([x.min(), x.max()])
    return Series(label, "line", role, endpoints, np.outer(heights, [1.0, 1.0]))


def build_vertical_line(
    label: str, position: float, y: FloatArray, role: SeriesRole = "limit"
) -> Series:
    return Series(
        label, "line", role, np.array([position, position]), np.array([np.nanmin(y), np.nanmax(y)])
    )


def get_class_names(fit: Fit, rows: IntArray) -> list[str]:
    """Return the class of each of `rows`, in the models' spelling."""
    references = extract_fit_references(fit)
    values = references.values[rows]
    return [
        references.targets[indicators.argmax()] if indicators.max() == 1 else "no class"
        for indicators in values
    ]

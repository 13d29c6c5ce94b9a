"""The identity of an analytical method: descriptive metadata that changes no model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from wavepick.engine.errors import SettingsError

TEXT_FIELDS = ("title", "product", "instrument", "analyst")


class SpecificationLimits(NamedTuple):
    """The inclusive range in which a property is within specification. None is an open end."""

    low: float | None = None
    high: float | None = None

    def classify_value(self, value: float) -> str:
        """Return `below`, `within` or `above`; or an empty string if `value` is NaN."""
        if math.isnan(value):
            return ""
        if self.low is not None and value < self.low:
            return "below"
        if self.high is not None and value > self.high:
            return "above"
        return "within"

    def format_range(self) -> str:
        """Return the range in words, such as `2 to 5` or `at most 5`."""
        if self.low is None:
            return f"at most {self.high:.15g}"
        if self.high is None:
            return f"at least {self.low:.15g}"
        return f"{self.low:.15g} to {self.high:.15g}"


@dataclass(frozen=True)
class MethodIdentity:
    """What a method measures, on which instrument, and who made it. Every field may be empty.

    Attributes:
        units: The unit of each property, by the name of its reference column.
        limits: The specification limits of each property, likewise, each as (low, high).
    """

    title: str = ""
    product: str = ""
    instrument: str = ""
    analyst: str = ""
    units: dict[str, str] = field(default_factory=dict)
    limits: dict[str, SpecificationLimits] = field(default_factory=dict)

    def __post_init__(self) -> None:
        limits = {name: _validate_limits(name, *bounds) for name, bounds in self.limits.items()}
        object.__setattr__(self, "limits", limits)

    def get_unit(self, property_name: str) -> str:
        """Return the unit of `property_name`, or an empty string."""
        return self.units.get(property_name, "")

    def format_property(self, property_name: str) -> str:
        """Return `property_name` with its unit if it has one, such as `fat (%)`."""
        unit = self.get_unit(property_name)
        return f"{property_name} ({unit})" if unit else property_name

    def format_limits(self, property_name: str) -> str:
        """Return the specification limits of `property_name` in words, or an empty string."""
        return self.limits[property_name].format_range() if property_name in self.limits else ""

    def get_labelled_values(self, property_names: Sequence[str]) -> dict[str, str]:
        """Return the text of each field that is set for `property_names`, by display label."""
        values = {name.capitalize(): getattr(self, name) for name in TEXT_FIELDS}
        for name in property_names:
            values[f"Unit of {name}"] = self.get_unit(name)
            values[f"Specification of {name}"] = self.format_limits(name)
        return {label: text for label, text in values.items() if text}

    def derive_for_transfer(self) -> Self:
        """Return the identity of a transferred fit, for which `instrument` is the primary one."""
        if not self.instrument:
            return self
        return replace(self, instrument=f"transferred from {self.instrument}")


def _validate_limits(name: str, low: float | None, high: float | None) -> SpecificationLimits:
    bounds = [bound for bound in (low, high) if bound is not None]
    if not bounds or not all(map(math.isfinite, bounds)):
        raise SettingsError(
            f"The specification limits of {name} are {low} and {high}.",
            "limits",
            hint="Give one finite number or two.",
        )
    if bounds[0] > bounds[-1]:
        raise SettingsError(
            f"The lower specification limit of {name}, {low:g}, is above the upper, {high:g}.",
            "limits",
            hint="Give the lower limit first.",
        )
    return SpecificationLimits(low, high)

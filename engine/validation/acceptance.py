"""The acceptance criteria of a validation on an independent set."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavepick.engine.errors import SettingsError
from wavepick.engine.settings import Options, define_setting
from wavepick.engine.settings.field_types import StringTuple
from wavepick.engine.settings.named_values import parse_finite_number, resolve_named_values
from wavepick.engine.validation.agreement import ALPHA, MIN_SAMPLE_COUNT, Agreement
from wavepick.engine.validation.repeatability import PrecisionEstimate

_SECTION = "Acceptance"
_DEFAULT_MIN_ACCURACY = 90.0
_LIMIT_LABELS = {
    "max_rmsep": "RMSEP",
    "max_bias": "Absolute bias",
    "max_sep": "SEP",
    "max_slope_error": "Slope's distance from 1",
    "max_repeatability": "Repeatability SD",
}


class AcceptanceLimits(Options):
    """Limits on a validation's statistics. A `max_` limit is `VALUE` or `PROPERTY=VALUE`."""

    max_rmsep: StringTuple = define_setting((), _SECTION, "The largest RMSEP: 0.5, or fat=0.5.")
    max_bias: StringTuple = define_setting((), _SECTION, "The largest absolute bias.")
    max_sep: StringTuple = define_setting((), _SECTION, "The largest SEP.")
    max_slope_error: StringTuple = define_setting(
        (), _SECTION, "The largest distance of the slope from 1, such as 0.05."
    )
    max_repeatability: StringTuple = define_setting(
        (), _SECTION, "The largest standard deviation of repeat scans."
    )
    min_accuracy: float = define_setting(
        _DEFAULT_MIN_ACCURACY,
        _SECTION,
        "For classes, the lowest percentage of correct samples.",
        gt=1,
        le=100,
    )
    min_samples: int = define_setting(
        10, _SECTION, "The fewest independent samples.", ge=MIN_SAMPLE_COUNT
    )

    def resolve_limits(self, numeric_names: Sequence[str]) -> dict[str, dict[str, float]]:
        """Return, for each of the numeric properties, its `max_` limits by setting name."""
        limits: dict[str, dict[str, float]] = {name: {} for name in numeric_names}
        for key in _LIMIT_LABELS:
            if getattr(self, key) and not numeric_names:
                raise SettingsError("The model gives classes.", key, hint="Remove this limit.")
            for name, text in resolve_named_values(getattr(self, key), numeric_names, key).items():
                limits[name][key] = parse_finite_number(text, key)
                if limits[name][key] <= 0:
                    raise SettingsError("it must be above 0.", key, value=text)
        return limits


class Criterion(NamedTuple):
    """One inclusive limit. A `value` of None could not be measured, and fails."""

    key: str
    label: str
    value: float | None
    limit: float
    is_minimum: bool = False

    @property
    def passed(self) -> bool:
        if self.value is None:
            return False
        return self.value >= self.limit if self.is_minimum else self.value <= self.limit

    @property
    def is_test(self) -> bool:
        return self.key.endswith("_p")


def build_numeric_criteria(
    agreement: Agreement | None, precision: PrecisionEstimate | None, limits: Mapping[str, float]
) -> list[Criterion]:
    """Return a criterion for each of `limits`, and the tests unless a limit bounds the error."""
    values = {"max_repeatability": precision.std if precision else None}
    if agreement:
        values |= {
            "max_rmsep": agreement.metrics.rmse,
            "max_bias": abs(agreement.bias.value),
            "max_sep": agreement.sep.value,
            "max_slope_error": abs(agreement.slope.value - 1) if agreement.slope else None,
        }
    criteria = [
        Criterion(key, _LIMIT_LABELS[key], values.get(key), limit) for key, limit in limits.items()
    ]
    if agreement is None or "max_rmsep" in limits:
        return criteria
    tests = [
        ("bias_p", "Bias test, P", agreement.bias, "max_bias"),
        ("slope_p", "Slope test, P", agreement.slope, "max_slope_error"),
        ("sep_p", "SEP test, P", agreement.sep, "max_sep"),
    ]
    # Bonferroni's correction: a sound model fails at most ALPHA of its validations.
    threshold = ALPHA / len(tests)
    return criteria + [
        Criterion(key, label, estimate.p_value if estimate else None, threshold, is_minimum=True)
        for key, label, estimate, replacing_limit in tests
        if replacing_limit not in limits
    ]

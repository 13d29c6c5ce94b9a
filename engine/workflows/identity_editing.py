"""Conversion between a method's identity and the options that users type."""

from collections.abc import Sequence
from dataclasses import replace

from wavepick.engine.errors import SettingsError
from wavepick.engine.models.fit_result import Fit, list_property_fits
from wavepick.engine.models.identity import TEXT_FIELDS, MethodIdentity, SpecificationLimits
from wavepick.engine.settings import Options, define_setting
from wavepick.engine.settings.field_types import StringTuple
from wavepick.engine.settings.named_values import parse_finite_number, resolve_named_values

_SECTION = "Identity"
_RANGE_SEPARATOR = ".."


class IdentityOptions(Options):
    """Changes to a MethodIdentity. A field that is not given is kept; empty text clears it."""

    title: str = define_setting("", _SECTION, "The method's title.")
    product: str = define_setting("", _SECTION, "The product or material that is measured.")
    instrument: str = define_setting("", _SECTION, "The instrument's name or serial number.")
    analyst: str = define_setting("", _SECTION, "Who developed the method.")
    unit: StringTuple = define_setting((), _SECTION, "A property's unit: g/kg, or fat=g/kg.")
    spec_limits: StringTuple = define_setting(
        (), _SECTION, "A property's specification limits: 2..5, fat=..5 or fat=2.. ."
    )


def apply_identity_options(
    identity: MethodIdentity, options: IdentityOptions, property_names: Sequence[str]
) -> MethodIdentity:
    """Return `identity` with the fields that were given in `options`."""
    texts = {name: getattr(options, name) for name in TEXT_FIELDS}
    units = identity.units | resolve_named_values(options.unit, property_names, "unit")
    limits = dict(identity.limits)
    ranges = resolve_named_values(options.spec_limits, property_names, "spec_limits")
    for name, text in ranges.items():
        if text:
            limits[name] = _parse_limits(text)
        else:
            limits.pop(name, None)
    return replace(
        identity,
        **{name: text for name, text in texts.items() if name in options.model_fields_set},
        units={name: unit for name, unit in units.items() if unit},
        limits=limits,
    )


def edit_identity(fit: Fit, options: IdentityOptions, *, is_complete: bool = False) -> Fit:
    """Return `fit` with `options` applied to its identity, or to an empty one if `is_complete`."""
    identity = MethodIdentity() if is_complete else fit.identity
    names = list_property_names(fit)
    return replace(fit, identity=apply_identity_options(identity, options, names))


def list_property_names(fit: Fit) -> list[str]:
    """Return the name of each reference column that `fit` predicts."""
    return [name for property_fit in list_property_fits(fit) for name in property_fit.settings.y]


def build_identity_options(fit: Fit) -> IdentityOptions:
    """Return the options that reproduce the identity of `fit`."""
    identity = fit.identity
    names = list_property_names(fit)
    ranges = {
        name: _RANGE_SEPARATOR.join("" if bound is None else f"{bound:.15g}" for bound in limits)
        for name, limits in identity.limits.items()
    }
    return IdentityOptions(
        **{name: getattr(identity, name) for name in TEXT_FIELDS},
        unit=tuple(f"{name}={identity.units[name]}" for name in names if name in identity.units),
        spec_limits=tuple(f"{name}={ranges[name]}" for name in names if name in ranges),
    )


def _parse_limits(text: str) -> SpecificationLimits:
    bounds = [bound.strip() for bound in text.split(_RANGE_SEPARATOR)]
    if len(bounds) != 2 or not any(bounds) or "..." in text:
        raise SettingsError(
            "it is not a range.",
            "spec_limits",
            value=text,
            hint="Give LOW..HIGH, ..HIGH or LOW.. .",
        )
    low, high = (parse_finite_number(bound, "spec_limits") if bound else None for bound in bounds)
    if low is not None and high is not None and low > high:
        raise SettingsError(
            "the lower limit is above the upper.",
            "spec_limits",
            value=text,
            hint="Give the lower limit first.",
        )
    return SpecificationLimits(low, high)

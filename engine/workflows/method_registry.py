"""The methods that exist, and which of them the settings select."""

from collections.abc import Sequence

from wavepick.engine.errors import SettingsError
from wavepick.engine.gp.methods import GP_METHOD, LINEAR_GP_METHOD
from wavepick.engine.latent.methods import LATENT_METHODS
from wavepick.engine.latent.simca import SIMCA_METHOD
from wavepick.engine.models.kinds import PLS_KIND
from wavepick.engine.models.method import MethodSpec
from wavepick.engine.settings import Settings
from wavepick.engine.utils.formatting import format_list
from wavepick.engine.workflows.wavelength_method import WAVELENGTH_METHOD

ALL_METHODS = "all"
"""The value of the `method` setting that selects every method that suits the reference."""
AUTO_METHODS = "auto"
"""The default: the wavelength search and the ensemble, with PLS as the baseline."""

METHODS: dict[str, MethodSpec] = {
    method.name: method
    for method in (
        WAVELENGTH_METHOD,
        GP_METHOD,
        LINEAR_GP_METHOD,
        *(MethodSpec(name, latent, latent.target_type) for name, latent in LATENT_METHODS.items()),
        SIMCA_METHOD,
    )
}
DEFAULT_CLASSIFIER = next(name for name, spec in METHODS.items() if spec.target_type == "classes")
_BASELINE_METHOD = METHODS[PLS_KIND.lower()]
_METHOD_SETS = (AUTO_METHODS, ALL_METHODS)


def uses_search(settings: Settings) -> bool:
    """Return whether `settings` run the exact search on a numeric reference."""
    return not requires_classes(settings) and any(
        name in (*_METHOD_SETS, WAVELENGTH_METHOD.name) for name in settings.methods
    )


def requires_classes(settings: Settings) -> bool:
    """Return whether `settings` name a classifier, so that even numbers are read as classes."""
    return any(
        METHODS[name].target_type == "classes" for name in settings.methods if name in METHODS
    )


def allows_classes(settings: Settings) -> bool:
    """Return whether a reference of text is read as classes under `settings`."""
    return any(name in _METHOD_SETS for name in settings.methods) or requires_classes(settings)


def allows_one_class(settings: Settings) -> bool:
    """Return whether every method of `settings` can be fitted to a single class."""
    return all(name in METHODS and METHODS[name].is_one_class for name in settings.methods)


def validate_methods(settings: Settings) -> None:
    """Raise SettingsError if a method is unknown, or conflicts with another setting."""
    is_categorical = requires_classes(settings)
    for name in settings.methods:
        if name in _METHOD_SETS:
            continue
        if name not in METHODS:
            raise SettingsError(
                f"{name!r} is not a method.",
                "method",
                value=settings.method,
                hint=f"Choose from {format_list([*_METHOD_SETS, *METHODS], len(METHODS) + 2)}.",
            )
        if is_categorical:
            _check_suits_classes(METHODS[name], settings)
        if ALL_METHODS not in settings.methods:
            _check_supports_weights(METHODS[name], settings)


def select_methods(settings: Settings, *, is_categorical: bool) -> list[MethodSpec]:
    """Return the methods that `settings` select. `validate_methods` has accepted them."""
    target_type = "classes" if is_categorical else "numbers"
    methods = [METHODS[name] for name in settings.methods if name in METHODS]
    if is_categorical:
        for method in methods:
            _check_suits_classes(method, settings)
    if ALL_METHODS in settings.methods:
        methods = [method for method in METHODS.values() if method.target_type == target_type]
    elif AUTO_METHODS in settings.methods:
        methods = list(dict.fromkeys([*_list_auto_methods(settings, is_categorical), *methods]))
    if not settings.weight_power:
        return methods
    if is_categorical:
        _check_supports_weights(methods[0], settings)
    return [method for method in methods if method.supports_weights]


def _list_auto_methods(settings: Settings, is_categorical: bool) -> list[MethodSpec]:
    if is_categorical:
        return [METHODS[DEFAULT_CLASSIFIER]]
    if not settings.nested:  # methods cannot be compared without nested validation
        return [WAVELENGTH_METHOD]
    return [WAVELENGTH_METHOD, GP_METHOD, _BASELINE_METHOD]


def tries_usual_pipelines(method: MethodSpec, settings: Settings) -> bool:
    """Return whether `method` runs on each usual pipeline although `settings` name none."""
    if method.is_one_class:
        return "preprocess" not in settings.changed()
    return (
        AUTO_METHODS in settings.methods
        and method in (_BASELINE_METHOD, METHODS[DEFAULT_CLASSIFIER])
        and settings.nested > 0
        and "preprocess" not in settings.changed()
    )


def describe_unused_settings(settings: Settings, methods: Sequence[MethodSpec]) -> list[str]:
    """Return a note for each thing that `settings` ask for and `methods` do not do."""
    notes = []
    if ALL_METHODS in settings.methods and settings.weight_power:
        names = format_list([method.name for method in methods])
        notes.append(f"Only the methods that can weight their rows were fitted: {names}.")
    changed_settings = settings.changed()
    for method in METHODS.values():
        if method not in methods:
            notes += [
                f"The {name} setting was not used: it applies to method {method.name}."
                for name in method.own_settings
                if name in changed_settings
            ]
    return notes


def _check_suits_classes(method: MethodSpec, settings: Settings) -> None:
    if method.target_type != "classes":
        names = [name for name, other in METHODS.items() if other.target_type == "classes"]
        raise SettingsError(
            f"{method.name!r} does not suit classes.",
            "method",
            value=settings.method,
            hint=f"Choose from {format_list(names)}; or {ALL_METHODS}.",
        )


def _check_supports_weights(method: MethodSpec, settings: Settings) -> None:
    if settings.weight_power and not method.supports_weights:
        names = [name for name, other in METHODS.items() if other.supports_weights]
        raise SettingsError(
            f"{method.name.upper()} cannot weight its rows.",
            "weight_power",
            value=settings.format_value("weight_power"),
            hint=f"Set it to 0, or choose from the methods {format_list(names)}.",
        )

"""A model in a chemist's words."""

from wavepick.engine.models.kinds import (
    GP_KIND,
    LINEAR_GP_KIND,
    SIMCA_KIND,
    SPARSE_KIND,
    STACK_KIND,
    WAVELENGTH_KINDS,
)
from wavepick.engine.models.model import Model, StackingPredictor
from wavepick.engine.utils.formatting import format_count

_KIND_NAMES = {GP_KIND: "Gaussian-process ensemble", LINEAR_GP_KIND: "linear Gaussian process"}
_MEMBER_NAMES = {
    **_KIND_NAMES,
    GP_KIND: "Gaussian process",
    **dict.fromkeys(WAVELENGTH_KINDS, "wavelengths"),
}
_DERIVATIVE_NAMES = {"0": "smoothing", "1": "1st derivative", "2": "2nd derivative"}
_ACRONYM_STEPS = ("snv", "msc", "emsc", "pds")
_STEP_NAMES = {
    "als": "baseline correction",
    "area": "area normalisation",
    "band": "band normalisation",
    "despike": "spike removal",
}


def describe_model(model: Model) -> str:
    """Return a phrase such as `6 wavelengths` or `PLS with 9 factors, after SNV`."""
    if model.kind == STACK_KIND:
        assert isinstance(model.predictor, StackingPredictor)
        return _describe_stack(model.predictor)
    noun = "descriptor" if model.chain.input_axis.positions is None else "wavelength"
    if model.kind == SPARSE_KIND:
        description = f"average of models on {format_count(model.size, noun)}"
    elif model.kind in WAVELENGTH_KINDS:
        description = format_count(model.size, noun)
    elif model.kind == SIMCA_KIND:
        description = f"SIMCA with up to {format_count(model.size, 'component')} for a class"
    elif model.kind in _KIND_NAMES:
        description = _KIND_NAMES[model.kind]
    else:
        description = f"{model.kind} with {format_count(model.size, 'factor')}"
    if model.preprocess == "none":
        return description
    return f"{description}, after {' and '.join(map(_describe_step, model.preprocess.split('+')))}"


def _describe_stack(predictor: StackingPredictor) -> str:
    """Name the kinds of the members, the heaviest first."""
    family_weights = predictor.get_family_weights()
    weights: dict[str, float] = {}
    for family, weight in family_weights.items():
        name = _MEMBER_NAMES.get(family.kind, family.kind)
        weights[name] = weights.get(name, 0.0) + weight
    names = sorted(weights, key=weights.__getitem__, reverse=True)
    if len(names) == 1:
        adjective = names[0].replace("wavelengths", "wavelength")
        return f"blend of {len(family_weights)} {adjective} models"
    return f"blend of {(' and ' if len(names) == 2 else ', ').join(names)}"


def _describe_step(step: str) -> str:
    name, *arguments = step.split(":")
    if name == "sg":
        return _DERIVATIVE_NAMES.get(arguments[-1], step)
    return name.upper() if name in _ACRONYM_STEPS else _STEP_NAMES.get(name, name)

"""The text form of a pipeline, such as `snv+sg:11:2:1`."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any, NamedTuple

from wavepick.engine.errors import SettingsError
from wavepick.engine.preprocessing.registry import STEPS, format_step_usage

MAX_STEPS = 12
_JOIN_HINT = "Join steps with +, as in snv+sg:11:2:1."


class StepSpec(NamedTuple):
    """The name of a step and its parsed arguments, including defaults."""

    name: str
    arguments: tuple[Any, ...]

    def __str__(self) -> str:
        return ":".join([self.name, *(str(value).removesuffix(".0") for value in self.arguments)])


def parse_pipeline(text: str) -> tuple[StepSpec, ...]:
    """Return the steps in `text`, or raise SettingsError for the parameter `preprocess`."""
    # The + of an exponent, as in als:1e+6, does not join steps.
    parts = re.sub(r"(?<=[0-9.,]e)\+(?=[0-9])", "", text.lower()).split("+")
    step_texts = [part.strip() for part in parts] if text.strip() else []
    try:
        if len(step_texts) > MAX_STEPS:
            raise SettingsError(
                f"it has {len(step_texts)} steps.", hint=f"Give at most {MAX_STEPS}."
            )
        return tuple(_parse_step(step_text) for step_text in step_texts if step_text != "none")
    except SettingsError as error:
        raise SettingsError(error.reason, "preprocess", value=text, hint=error.hint) from None


def format_pipeline_name(specs: Iterable[StepSpec]) -> str:
    """Return the canonical text of a pipeline; `none` if it has no steps."""
    return "+".join(map(str, specs)) or "none"


def _parse_step(text: str) -> StepSpec:
    name, *argument_texts = (part.strip() for part in text.split(":"))
    if name not in STEPS:
        raise _build_unknown_step_error(name)
    definition = STEPS[name]
    usage = format_step_usage(name)
    if len(argument_texts) > len(definition.parameters):
        raise SettingsError(
            f"{name} has too many arguments.",
            hint=f"Write the step as {usage}, and join steps with +.",
        )
    arguments = []
    for parameter, argument_text in zip_longest(definition.parameters, argument_texts):
        if argument_text is None:
            argument_text = parameter.default or ""
        try:
            arguments.append(parameter.parse(argument_text))
        except ValueError as error:
            raise SettingsError(f"in {usage}, the {parameter.name} must be {error}.") from None
    if definition.validate:
        try:
            definition.validate(*arguments)
        except ValueError as error:
            raise SettingsError(f"{error}.") from None
    return StepSpec(name, tuple(arguments))


def _build_unknown_step_error(name: str) -> SettingsError:
    if name == "auto":
        return SettingsError("auto stands for several pipelines.", hint="Give it alone.")
    if not name:
        return SettingsError("a step is missing.", hint=_JOIN_HINT)
    if re.search(r"[,;\s]", name):
        hint = f"{_JOIN_HINT} To compare pipelines, give each as a separate value."
    else:
        hint = f"The steps are {', '.join(STEPS)}."
        if close_matches := get_close_matches(name, STEPS, n=1):
            hint = f"Did you mean {close_matches[0]}? {hint}"
    return SettingsError(f"there is no step {name!r}.", hint=hint)

"""The engine's messages in the command line's wording."""

from dataclasses import replace

from wavepick.engine.errors import Parameter, format_message
lazy from wavepick.engine.prediction import Predictions

_FLAG_NAMES = {"replace": "force", "rank": "model", "kind": "as", "names": "show"}
"""The API's arguments whose flag has another name."""


def format_as_flag(parameter: Parameter) -> str:
    """Return `parameter` as it is typed, such as `--x-from 900` or `--no-stepwise`."""
    name = _FLAG_NAMES.get(parameter.name, parameter.name).replace("_", "-")
    match parameter.value:
        case None | True:
            return f"--{name}"
        case False:
            return f"--no-{name}"
        case value:
            text = str(value)
            return f"--{name} {text if text.split() == [text] else repr(text)}"


def format_with_flags(text: str) -> str:
    """Return `text` with each parameter that it mentions written as a flag."""
    return format_message(text, format_as_flag)


def format_failures_with_flags(results: Predictions) -> Predictions:
    """Return `results` with its failure messages worded for the note column of a results file."""
    failures = {row: format_with_flags(message) for row, message in results.failures.items()}
    return replace(results, failures=failures)

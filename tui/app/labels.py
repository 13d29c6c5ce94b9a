"""The engine's messages in the app's wording: a parameter is shown as its form label."""

from wavepick.engine.errors import Message, Parameter, WavepickError, format_message


def format_setting_label(name: str) -> str:
    """Return the form label of the setting `name`, such as "id pattern" for `id_pattern`."""
    return name.replace("_", " ")


def format_as_label(parameter: Parameter) -> str:
    """Return the quoted label of `parameter`, followed by its value as typed in a form."""
    label = f"“{format_setting_label(parameter.name)}”"
    match parameter.value:
        case None | True:
            return label
        case False:
            return f"{label} off"
        case value:
            return f"{label} {value}"


def format_with_labels(text: str) -> str:
    """Return `text` with each parameter that it mentions written as a form label."""
    return format_message(text, format_as_label)


def get_mentioned_parameters(*texts: str) -> list[str]:
    """Return the names of the parameters that `texts` mention, in order."""
    return [
        part.name
        for text in texts
        if isinstance(text, Message)
        for part in text.parts
        if isinstance(part, Parameter)
    ]


def get_error_parameters(error: Exception) -> list[str]:
    """Return the name of the parameter at fault in `error`, then those that it mentions."""
    if not isinstance(error, WavepickError):
        return []
    names = get_mentioned_parameters(error.details)
    return [error.parameter, *names] if error.parameter else names

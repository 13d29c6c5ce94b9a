import pytest

from wavepick.engine.errors import DataError, Message, Parameter, SettingsError
from wavepick.tui.app.labels import format_with_labels, get_error_parameters


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Parameter("id_pattern"), "Set “id pattern”."),
        (Parameter("resample", True), "Set “resample”."),
        (Parameter("stepwise", False), "Set “stepwise” off."),
        (Parameter("group", "none"), "Set “group” none."),
    ],
)
def test_parameter_is_formatted_as_form_label(parameter, expected):
    assert format_with_labels(Message(t"Set {parameter}.")) == expected


def test_user_text_that_resembles_a_parameter_is_unchanged():
    error = DataError("No id 'a --b' or “group” in run --two.csv.")
    assert format_with_labels(error.message) == "No id 'a --b' or “group” in run --two.csv."
    assert get_error_parameters(error) == []


def test_parameter_at_fault_precedes_mentioned_parameters():
    error = SettingsError("no row matches.", "test", value="a=b", hint=t"Set {Parameter('group')}.")
    assert get_error_parameters(error) == ["test", "group"]
    assert get_error_parameters(ValueError("group")) == []

"""Errors carry their parameter, value and hint, and each front end words them itself."""

import pickle

from wavepick.engine.errors import Message, Parameter, SettingsError, format_message


def format_in_brackets(parameter):
    return f"[{parameter.name} {parameter.value}]"


def make_error():
    limit = 8
    hint = t"Give {Parameter('sizes', '1-4')}."
    return SettingsError(t"it is over {limit:.1f}.", "sizes", value="9", hint=hint)


def test_python_callers_read_keywords():
    assert str(make_error()) == "sizes='9': it is over 8.0. Give sizes='1-4'."


def test_formatter_words_every_mention_after_pickling():
    error = pickle.loads(pickle.dumps(make_error()))
    assert (error.parameter, error.value) == ("sizes", "9")
    assert format_message(error.message, format_in_brackets) == (
        "[sizes 9]: it is over 8.0. Give [sizes 1-4]."
    )


def test_nested_message_keeps_its_mentions():
    inner = Message(t"set {Parameter('seed', 1)}")
    assert format_message(Message(t"a.csv: {inner}"), format_in_brackets) == "a.csv: set [seed 1]"


def test_user_text_is_never_taken_for_a_parameter():
    name = "--force {x}"
    assert format_message(Message(t"id {name!r}"), format_in_brackets) == "id '--force {x}'"

"""Key bindings. The footer, the help, the command palette and docs/keys.md all read these."""

from collections.abc import Iterable

from textual.binding import Binding, BindingType
from textual.keys import key_to_character

BindingList = list[BindingType]

_KEY_DISPLAY_NAMES = {
    "slash": "/",
    "plus": "+",
    "minus": "-",
    "escape": "Esc",
    "pageup": "PgUp",
    "pagedown": "PgDn",
}


def bind_key(
    keys: str, action: str, label: str, tooltip: str, *, show_in_footer: bool = False
) -> Binding:
    """Return a priority binding of `keys`, which are comma-separated with the primary key first.

    Priority bindings run in the order typed and before the next repaint, so key repeat builds no
    backlog. A focused text field still receives printable characters.
    """
    key_names = [_format_key(key) for key in keys.split(",")]
    return Binding(
        keys,
        action,
        label,
        show_in_footer,
        key_display=" ".join(key_names),
        priority=True,
        tooltip=tooltip,
    )


def _format_key(key: str) -> str:
    character = key_to_character(key)
    if character and character.isprintable() and character != " ":
        return character
    return _KEY_DISPLAY_NAMES.get(key, key.title())


def filter_documented_bindings(bindings: Iterable[BindingType]) -> list[Binding]:
    """Return the bindings that `bind_key` created, one per action."""
    documented_bindings = (
        binding
        for binding in bindings
        if isinstance(binding, Binding) and binding.priority and binding.key_display
    )
    return list({binding.action: binding for binding in documented_bindings}.values())


def get_primary_key(binding: Binding) -> str:
    return str(binding.key_display).split()[0]


def is_shown_in_footer(binding: Binding) -> bool:
    """Return whether `binding` is a footer binding under its primary key.

    A text field may consume the primary key and leave the alternative keys active.
    """
    return binding.show and _format_key(binding.key) == get_primary_key(binding)


def group_bindings(owners: Iterable[type]) -> dict[str, list[Binding]]:
    """Return the bindings of the classes `owners` and of their bases, by group title."""
    groups: dict[str, list[Binding]] = {}
    for owner_class in (base for owner in owners for base in owner.__mro__):
        if bindings := filter_documented_bindings(vars(owner_class).get("BINDINGS", ())):
            title = vars(owner_class).get("BINDING_GROUP_TITLE")
            groups[title or getattr(owner_class, "TITLE", "")] = bindings
    return groups

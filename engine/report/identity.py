"""A method's identity as report blocks and as a sentence."""

from collections.abc import Iterator, Sequence
from typing import Any

from wavepick.engine.models.identity import TEXT_FIELDS, MethodIdentity
from wavepick.engine.report.document import (
    Block,
    ColumnHeader,
    KeyValue,
    KeyValueBlock,
    TableBlock,
)


def iter_identity_blocks(identity: MethodIdentity, names: Sequence[str]) -> Iterator[Block]:
    """Yield the fields that are set, with the units and limits of the properties `names`."""
    entries = [KeyValue(key, key.capitalize(), getattr(identity, key)) for key in TEXT_FIELDS]
    if entries := [entry for entry in entries if entry.value]:
        yield KeyValueBlock(entries)
    rows = [
        (name, identity.get_unit(name), identity.format_limits(name))
        for name in names
        if name in identity.units or name in identity.limits
    ]
    if rows:
        labels = {"y": "Property", "unit": "Unit", "specification": "Specification"}
        yield TableBlock("properties", [ColumnHeader(*pair) for pair in labels.items()], rows)


def serialize_identity(identity: MethodIdentity) -> dict[str, Any]:
    """Return every field of `identity` as JSON values."""
    return {
        **{key: getattr(identity, key) for key in TEXT_FIELDS},
        "units": identity.units,
        "limits": {name: limits._asdict() for name, limits in identity.limits.items()},
    }


def format_identity_lines(identity: MethodIdentity, names: Sequence[str]) -> list[str]:
    """Return one sentence with the fields that are set for the properties `names`, or none."""
    entries = identity.get_labelled_values(names).items()
    return ["; ".join(f"{label}: {text}" for label, text in entries) + "."] if entries else []

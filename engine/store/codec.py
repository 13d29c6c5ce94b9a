"""Conversion between records and msgpack values, driven by type annotations and a schema.

A codec takes a whole column of values at once, such as the `size` of every model, so that the
work for each value is done in C. A file can only choose among the classes that the schema
lists: it never names anything to import or call.
"""

import dataclasses
import inspect
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, pairwise, starmap
from types import NoneType, UnionType
from typing import Any, Literal, Protocol, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from wavepick.engine.settings import Options
from wavepick.engine.settings.toml import UNSAVED_SETTINGS
from wavepick.engine.store.schema import FIT_SCHEMA, Schema, get_stored_attributes

Column = list[Any]

_SCALAR_CONVERTERS: dict[type, Callable[[Any], Any]] = {
    bool: bool,
    int: operator.index,
    float: float,
    NoneType: lambda value: None,
}
_BUILTIN_TAGS: dict[type, str] = {
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
    tuple: "tuple",
    dict: "dict",
    NoneType: "NoneType",
    np.ndarray: "ndarray",
}
_COMPATIBLE_TYPES: dict[type, tuple[type, ...]] = {
    bool: (np.bool_,),
    int: (np.integer,),
    float: (np.floating, np.integer, int),
}
_RUNTIME_CLASS_BY_ORIGIN: dict[Any, Any] = {Union: UnionType, NDArray: np.ndarray, Mapping: dict}


class UnknownNameError(Exception):
    """The file names a record class, field or setting that this version does not have."""


class Codec(Protocol):
    """Converts a column of values of one type to msgpack values, and back.

    `decode` raises ValueError, TypeError or LookupError for input that `encode` cannot produce.
    """

    def encode(self, values: Column) -> Any: ...

    def decode(self, stored: Any) -> Column: ...


def build_codec(
    annotation: Any, schema: Schema = FIT_SCHEMA, cache: dict[Any, Codec] | None = None
) -> Codec:
    """Return a single-use codec for the type `annotation`: it keeps a pool of interned objects.

    `cache` holds the codecs built so far, by annotation.
    Raises TypeError if `annotation` refers to a class or a field that `schema` does not list.
    """
    cache = {} if cache is None else cache
    if annotation not in cache:
        if _is_record(annotation):
            record_codec = _RecordCodec(annotation, get_stored_attributes(annotation, schema))
            # Cached before its fields are built, since a field may have the record's own type.
            cache[annotation] = _InterningCodec(record_codec)
            field_annotations = get_type_hints(annotation)
            record_codec.fields = {
                name: build_codec(field_annotations[attribute], schema, cache)
                for name, attribute in record_codec.attributes.items()
            }
        else:
            cache[annotation] = _build_non_record_codec(
                annotation, schema, lambda argument: build_codec(argument, schema, cache)
            )
    return cache[annotation]


def _build_non_record_codec(
    annotation: Any, schema: Schema, get_codec: Callable[[Any], Codec]
) -> Codec:
    value_type = _get_runtime_class(annotation)
    type_arguments = get_args(annotation)
    if value_type is UnionType or inspect.isabstract(value_type):
        codecs = {
            _get_runtime_class(member): get_codec(member)
            for member in _iter_union_members(annotation, schema)
        }
        tags = {member: _BUILTIN_TAGS.get(member) or schema[member].name for member in codecs}
        return _UnionCodec(codecs, tags)
    if value_type in _SCALAR_CONVERTERS:
        return _ScalarCodec(value_type)
    if value_type is str:
        return _StringCodec()
    if value_type is np.ndarray:
        (scalar,) = get_args(type_arguments[-1]) or type_arguments[-1:]
        return _InterningCodec(_ArrayCodec(np.dtype(scalar)))
    if value_type is tuple and type_arguments[1:] == (...,):
        return _SequenceCodec(get_codec(type_arguments[0]))
    if value_type is list:
        return _SequenceCodec(get_codec(type_arguments[0]), list)
    if value_type is tuple:
        return _FixedTupleCodec(list(map(get_codec, type_arguments)))
    if value_type is dict:
        return _DictCodec(*map(get_codec, type_arguments))
    if issubclass(value_type, Options):
        return _OptionsCodec(value_type, get_stored_attributes(value_type, schema))
    raise TypeError(f"A fit file cannot store the type {annotation}.")


def _get_runtime_class(annotation: Any) -> Any:
    origin = get_origin(annotation)
    if origin is Literal:
        return type(get_args(annotation)[0])
    if origin is None:
        return annotation
    return _RUNTIME_CLASS_BY_ORIGIN.get(origin, origin)


def _is_record(annotation: Any) -> bool:
    has_fields = dataclasses.is_dataclass(annotation) or hasattr(annotation, "_fields")
    return has_fields and not inspect.isabstract(annotation)


def _iter_union_members(annotation: Any, schema: Schema) -> Iterator[Any]:
    """Yield the members of a union. An abstract class stands for its subclasses in `schema`."""
    if _get_runtime_class(annotation) is UnionType:
        for member in get_args(annotation):
            yield from _iter_union_members(member, schema)
    elif inspect.isabstract(annotation):
        yield from (record_type for record_type in schema if issubclass(record_type, annotation))
    else:
        yield annotation


def _validate_list(value_type: type, stored: Any) -> Column:
    if type(stored) is not list or set(map(type, stored)) - {value_type}:
        raise TypeError(f"expected a list of {value_type.__name__}")
    return stored


def _validate_counts(stored: Any) -> list[int]:
    minimum = min(_validate_list(int, stored), default=0)
    if minimum < 0:
        raise ValueError(f"expected counts of at least 0, got {minimum}")
    return list(stored)


def _compute_slice_bounds(lengths: Any, item_count: int) -> Iterator[tuple[int, int]]:
    boundaries = [0, *accumulate(_validate_counts(lengths))]
    if boundaries[-1] != item_count:
        raise ValueError(f"sum(lengths)={boundaries[-1]} does not equal item_count={item_count}")
    return pairwise(boundaries)


def _gather_items(pool: Sequence[Any], index: Any) -> Column:
    return list(map(pool.__getitem__, _validate_counts(index)))


def _reject_unknown_names(stored: Any, known_names: Mapping[str, Any]) -> None:
    if unknown_names := dict(stored).keys() - known_names.keys():
        raise UnknownNameError(*unknown_names)


@dataclasses.dataclass
class _ScalarCodec:
    scalar_type: type

    def encode(self, values: Column) -> Any:
        return list(map(_SCALAR_CONVERTERS[self.scalar_type], values))

    def decode(self, stored: Any) -> Column:
        return _validate_list(self.scalar_type, stored)


class _StringCodec:
    """Stores each distinct string once, and an index into them for each value."""

    def encode(self, values: Column) -> Any:
        index_by_text = {text: index for index, text in enumerate(dict.fromkeys(values))}
        return {
            "texts": list(map(str, index_by_text)),
            "index": list(map(index_by_text.__getitem__, values)),
        }

    def decode(self, stored: Any) -> Column:
        return _gather_items(_validate_list(str, stored["texts"]), stored["index"])


@dataclasses.dataclass
class _ArrayCodec:
    dtype: np.dtype[Any]

    def encode(self, values: Column) -> Any:
        stored_dtype = self.dtype.newbyteorder("<")
        buffers = [
            array.astype(stored_dtype, casting="safe", copy=False).tobytes() for array in values
        ]
        shapes = [array.shape for array in values]
        return {"type": stored_dtype.str, "shapes": shapes, "bytes": b"".join(buffers)}

    def decode(self, stored: Any) -> Column:
        stored_dtype = self.dtype.newbyteorder("<")
        if stored["type"] != stored_dtype.str:
            raise TypeError(f"expected an array of {stored_dtype.str}")
        flat_values = np.frombuffer(stored["bytes"], stored_dtype).astype(self.dtype)
        shapes = stored["shapes"]
        _validate_counts(list(chain.from_iterable(shapes)))
        bounds = _compute_slice_bounds(list(map(math.prod, shapes)), len(flat_values))
        return [
            flat_values[start:stop].reshape(shape)
            for (start, stop), shape in zip(bounds, shapes, strict=True)
        ]


@dataclasses.dataclass
class _SequenceCodec:
    item_codec: Codec
    container_type: type = tuple

    def encode(self, values: Column) -> Any:
        items = self.item_codec.encode(list(chain.from_iterable(values)))
        return {"lengths": list(map(len, values)), "items": items}

    def decode(self, stored: Any) -> Column:
        items = self.container_type(self.item_codec.decode(stored["items"]))
        bounds = _compute_slice_bounds(stored["lengths"], len(items))
        return [items[start:stop] for start, stop in bounds]


@dataclasses.dataclass
class _FixedTupleCodec:
    item_codecs: list[Codec]

    def encode(self, values: Column) -> Any:
        return [
            codec.encode([row[index] for row in values])
            for index, codec in enumerate(self.item_codecs)
        ]

    def decode(self, stored: Any) -> Column:
        columns = [
            codec.decode(column) for codec, column in zip(self.item_codecs, stored, strict=True)
        ]
        return list(zip(*columns, strict=True))


class _DictCodec:
    """Stores each distinct tuple of keys once: thousands of models have the same statistics."""

    def __init__(self, key_codec: Codec, value_codec: Codec) -> None:
        self.keys_codec = _SequenceCodec(key_codec)
        self.values_codec = _SequenceCodec(value_codec)

    def encode(self, values: Column) -> Any:
        index_by_keys: dict[tuple[Any, ...], int] = {}
        index = [index_by_keys.setdefault(tuple(mapping), len(index_by_keys)) for mapping in values]
        return {
            "keys": self.keys_codec.encode(list(index_by_keys)),
            "index": index,
            "values": self.values_codec.encode([mapping.values() for mapping in values]),
        }

    def decode(self, stored: Any) -> Column:
        keys = _gather_items(self.keys_codec.decode(stored["keys"]), stored["index"])
        pairs = zip(keys, self.values_codec.decode(stored["values"]), strict=True)
        return [dict(zip(names, values, strict=True)) for names, values in pairs]


class _UnionCodec:
    """Stores the tag of each value's class, and a column for each class."""

    def __init__(self, members: dict[type, Codec], tags: dict[type, str]) -> None:
        self.tags = tags
        self.members = {tags[value_type]: codec for value_type, codec in members.items()}

    def _get_tag(self, value_type: type) -> str:
        if value_type in self.tags:
            return self.tags[value_type]
        for member in self.tags:
            if issubclass(value_type, (member, *_COMPATIBLE_TYPES.get(member, ()))):
                return self.tags[member]
        raise TypeError(
            f"{value_type.__name__} is not one of {', '.join(self.members)} in the schema."
        )

    def encode(self, values: Column) -> Any:
        names = {
            value_type: self._get_tag(value_type) for value_type in dict.fromkeys(map(type, values))
        }
        value_tags = [names[type(value)] for value in values]
        columns: dict[str, Column] = {name: [] for name in names.values()}
        for name, value in zip(value_tags, values, strict=True):
            columns[name].append(value)
        members = {name: self.members[name].encode(column) for name, column in columns.items()}
        return {"kinds": _StringCodec().encode(value_tags), "members": members}

    def decode(self, stored: Any) -> Column:
        _reject_unknown_names(stored["members"], self.members)
        columns = {
            name: self.members[name].decode(column)[::-1]
            for name, column in stored["members"].items()
        }
        return [columns[name].pop() for name in _StringCodec().decode(stored["kinds"])]


class _RecordCodec:
    """Stores a column for each field. A field that the file lacks takes its default."""

    def __init__(self, record_type: Any, attributes: dict[str, str]) -> None:
        self.record_type = record_type
        self.attributes = attributes
        self.fields: dict[str, Codec] = {}

    def encode(self, values: Column) -> Any:
        if other_types := set(map(type, values)) - {self.record_type}:
            raise TypeError(
                f"{other_types.pop().__name__} cannot be stored as {self.record_type.__name__}."
            )
        if not self.fields:
            return [{}] * len(values)
        return {
            name: codec.encode(list(map(operator.attrgetter(self.attributes[name]), values)))
            for name, codec in self.fields.items()
        }

    def decode(self, stored: Any) -> Column:
        if isinstance(stored, list):  # saved when it had no fields
            return [self.record_type() for _ in _validate_list(dict, stored)]
        _reject_unknown_names(stored, self.fields)
        # Interned objects are numbered in order of appearance, so decode in the file's order.
        rows = zip(*(self.fields[name].decode(stored[name]) for name in stored), strict=True)
        names = tuple(self.attributes[name] for name in stored)
        if names == self.record_type.__match_args__:
            return list(starmap(self.record_type, rows))
        return [self.record_type(**dict(zip(names, row, strict=True))) for row in rows]


class _InterningCodec:
    """Stores each object once. `index` refers to the pool of all objects encoded so far."""

    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self.pool: Column = []
        self.index_by_id: dict[int, int] = {}

    def encode(self, values: Column) -> Any:
        new_objects = {id(value): value for value in values if id(value) not in self.index_by_id}
        stored = self.codec.encode(list(new_objects.values())) if new_objects else None
        self.index_by_id.update(
            zip(new_objects, range(len(self.pool), len(self.pool) + len(new_objects)), strict=True)
        )
        self.pool.extend(new_objects.values())
        return {"new": stored, "index": [self.index_by_id[id(value)] for value in values]}

    def decode(self, stored: Any) -> Column:
        if stored["new"] is not None:
            self.pool.extend(self.codec.decode(stored["new"]))
        return _gather_items(self.pool, stored["index"])


@dataclasses.dataclass
class _OptionsCodec:
    """Settings in UNSAVED_SETTINGS are never written, and are ignored in a file that has them."""

    options_type: type[Options]
    attributes: dict[str, str]

    def _get_saved_attributes(self) -> list[tuple[str, str]]:
        return [item for item in self.attributes.items() if item[1] not in UNSAVED_SETTINGS]

    def encode(self, values: Column) -> Any:
        saved_attributes = self._get_saved_attributes()
        return [
            {name: getattr(options, attribute) for name, attribute in saved_attributes}
            for options in values
        ]

    def decode(self, stored: Any) -> Column:
        saved_attributes = self._get_saved_attributes()
        for values in _validate_list(dict, stored):
            _reject_unknown_names(values, self.attributes)
        return [
            self.options_type(
                **{
                    attribute: values[name]
                    for name, attribute in saved_attributes
                    if name in values
                }
            )
            for values in stored
        ]

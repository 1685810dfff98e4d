"""Typed values as lines of JSON.

What a worker sends was made beside code that a model wrote, so it is never unpickled. Reading a
line builds only containers, and the dataclasses and enums of worker/ and probes/.
"""

import base64
import dataclasses
import importlib
import json
from collections.abc import Mapping
from enum import Enum
from functools import cache
from typing import Any, TypeVar

from pytest_lats.patch.patch import Deleted

_Message = TypeVar("_Message")
_PACKAGE = "pytest_lats."
_SENDERS = ("worker.", "probes.")  # the parts of the package whose types may be sent
_BUILDERS: dict[str, Any] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "bytes": base64.b64decode,
    "deleted": Deleted,
}


def encode(value: object) -> bytes:
    """One line, with its newline."""
    return _ENCODER.encode(_to_json(value)).encode() + b"\n"


def decode(line: bytes) -> object:
    """Raises ValueError for a line that ``encode`` did not write."""
    try:
        return _DECODER.decode(line.decode())
    except (TypeError, AttributeError, ImportError, RecursionError) as error:
        raise ValueError(f"not a message: {error}") from error


def decode_as(kind: type[_Message], line: bytes) -> _Message:
    message = decode(line)
    if not isinstance(message, kind):
        raise ValueError(f"not a {kind.__name__}")
    return message


def _to_json(value: object) -> object:
    """Whatever JSON has no form for becomes an object with one key, which names its type."""
    if isinstance(value, Enum):
        return {_tag_of(type(value)): _to_json(value.value)}
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, list):
        return [_to_json(item) for item in value]
    if isinstance(value, Deleted):
        return {"deleted": value.moved_to}
    if dataclasses.is_dataclass(value):
        # Most fields of most outcomes hold their default, which the reader can supply.
        pairs = [
            [field.name, _to_json(getattr(value, field.name))]
            for field in dataclasses.fields(value)
            if field.init and getattr(value, field.name) is not field.default
        ]
        return {_tag_of(type(value)): pairs}
    for kind in (tuple, set, frozenset):
        if isinstance(value, kind):
            return {kind.__name__: [_to_json(item) for item in value]}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {"dict": [[_to_json(key), _to_json(item)] for key, item in value.items()]}
    raise TypeError(f"A {type(value).__name__} cannot be sent to or from a worker.")


def _from_json(tagged: dict[str, Any]) -> object:
    [(tag, content)] = tagged.items()
    if tag in _BUILDERS:
        return _BUILDERS[tag](content)
    kind = _type_of(tag)
    return kind(content) if issubclass(kind, Enum) else kind(**dict(content))


@cache
def _type_of(tag: str) -> Any:
    module, _, name = tag.partition(":")
    if module.startswith(_SENDERS):
        kind = getattr(importlib.import_module(_PACKAGE + module), name)
        is_data = issubclass(kind, Enum) or dataclasses.is_dataclass(kind)
        if is_data and kind.__module__ == _PACKAGE + module:
            return kind
    raise ValueError(f"not a message: {tag}")


def _tag_of(kind: type) -> str:
    module = kind.__module__.removeprefix(_PACKAGE)
    if module == kind.__module__ or not module.startswith(_SENDERS):
        raise TypeError(f"To be sent, {kind.__name__} must be defined under worker/ or probes/.")
    return f"{module}:{kind.__name__}"


# Making one of these for each line would cost as much as using it.
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_DECODER = json.JSONDecoder(object_hook=_from_json)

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
from typing import Any

from pytest_lats.patch.patch import Deleted

_PACKAGE = "pytest_lats."
_SENDERS = ("worker.", "probes.")  # the parts of the package whose types may be sent
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


def encode(value: object) -> bytes:
    """One line, with its newline."""
    return json.dumps(_to_json(value), separators=(",", ":")).encode() + b"\n"


def decode(line: bytes) -> object:
    """Raises ValueError for a line that ``encode`` did not write."""
    try:
        return json.loads(line, object_hook=_from_json)
    except (TypeError, AttributeError, ImportError, RecursionError) as error:
        raise ValueError(f"not a message: {error}") from error


def _to_json(value: object) -> object:
    if isinstance(value, Enum):
        return {_name_of(type(value)): _to_json(value.value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_to_json(item) for item in value]
    if isinstance(value, Deleted):
        return {"deleted": value.moved_to}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {"dict": [[_to_json(key), _to_json(item)] for key, item in value.items()]}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {_name_of(type(value)): [[name, _to_json(getattr(value, name))] for name in names]}
    for kind in (tuple, set, frozenset):
        if isinstance(value, kind):
            return {kind.__name__: [_to_json(item) for item in value]}
    raise TypeError(f"A {type(value).__name__} cannot be sent to or from a worker.")


def _from_json(tagged: dict[str, Any]) -> object:
    [(tag, content)] = tagged.items()
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](content)
    if tag == "deleted":
        return Deleted(content)
    if tag == "bytes":
        return base64.b64decode(content)
    module, _, name = tag.partition(":")
    if not module.startswith(_SENDERS):
        raise ValueError(f"not a message: {tag}")
    kind = getattr(importlib.import_module(_PACKAGE + module), name)
    if kind.__module__ == _PACKAGE + module:
        if issubclass(kind, Enum):
            return kind(content)
        if hasattr(kind, "__dataclass_fields__"):
            return kind(**dict(content))
    raise ValueError(f"not a message: {tag}")


def _name_of(kind: type) -> str:
    module = kind.__module__.removeprefix(_PACKAGE)
    if module == kind.__module__ or not module.startswith(_SENDERS):
        raise TypeError(f"To be sent, {kind.__name__} must be defined under worker/ or probes/.")
    return f"{module}:{kind.__name__}"

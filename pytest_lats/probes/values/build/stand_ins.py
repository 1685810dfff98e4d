"""Values with no constructor to call: files, streams, functions, tables and stubs."""

import importlib
import inspect
import io
import re
import types
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_lats.probes.values.build import texts
from pytest_lats.probes.values.build.catalog import members
from pytest_lats.probes.values.build.signatures import field_hints, return_hint
from pytest_lats.probes.values.build.terms import UNKNOWN, Slot, Term
from pytest_lats.probes.values.build.vocabulary import NOW

if TYPE_CHECKING:
    from pytest_lats.probes.values.build.builder import Builder

_FUNCTIONS: dict[int | None, tuple[str, ...]] = {
    0: ("lambda: 0", "lambda: 1", "list", "iter(range(1000)).__next__"),
    1: ("str", "len", "abs", "bool", "int", "lambda x: x", "lambda x: x * 2", "lambda x: x > 1"),
    2: ("max", "lambda a, b: a + b", "lambda a, b: a == b"),
    3: ("lambda a, b, c: a + b + c", "lambda a, b, c: c + 2"),
    None: ("lambda *args, **kwargs: args", "lambda a, b=2: a + b"),
}
_FILE_WORDS = {"open", "read_text", "read_bytes", "exists", "stat", "isfile", "listdir", "Path"}


def is_file_name(slot: Slot) -> bool:
    return bool(slot.uses.passed_to & _FILE_WORDS) or bool(re.search("path$|file_?name", slot.name))


def content(builder: "Builder") -> tuple[str, str]:
    """The suffix and the text of a file for the code to read."""
    found = texts.document(builder.clues, builder.chance)
    if builder.samples and builder.sometimes(0.5 if found else 0.85):
        return found[0] if found else "txt", builder.chance.choice(builder.samples)
    if found:
        return found
    line = texts.formatted(builder.clues, builder.chance) or "first line"
    return "txt", builder.chance.choice([f"{line}\n", f"{line}\nsecond line\n"])


def path(builder: "Builder", slot: Slot) -> Term:
    """Below ``tmp_path``: a file with something in it, a folder, or a name that is free."""
    suffix, text = content(builder)
    name = slot.name.strip("_")
    if not name.isidentifier() or name in builder.names or name in ("value", "result", "file"):
        name = "path"
    file = f"{name.removesuffix('path').strip('_') or 'data'}.{suffix}"
    if builder.sometimes(0.6 if re.search("dir|folder|root", slot.name) else 0.15):
        return Term("tmp_path")
    if builder.sometimes(0.3):
        return Term(f"{name} = tmp_path / {file!r}", variable=name)
    head = f"{name} = tmp_path / {file!r}\n{name}.write_text("
    return Term(head, (builder.literal(text),), ")", variable=name)


def stream(builder: "Builder", *, binary: bool) -> Term | None:
    name = builder.name(io.BytesIO if binary else io.StringIO)
    if builder.clues.words & {"write", "writer", "DictWriter", "dump"} and builder.sometimes(0.7):
        return Term(f"{name}()")
    _, text = content(builder)
    return Term(f"{name}(", (builder.literal(text.encode() if binary else text),), ")")


def function(builder: "Builder", arity: int | None, returns: Any, slot: Slot, depth: int) -> Term:
    if returns not in (UNKNOWN, Any) and arity is not None and builder.sometimes(0.6):
        names = ", ".join("xyzuvw"[:arity])
        result = builder.draw(slot.inner("result", returns), depth + 1)
        return Term(f"lambda {names}: ".replace(" :", ":"), (result,))
    if arity is None:
        arity = builder.chance.choice([None, 0, 1, 1, 1, 2, 3])
    return Term(builder.chance.choice(_FUNCTIONS.get(arity, _FUNCTIONS[None])))


def replacement(builder: "Builder", function: Any) -> Term:
    """For a function that reads the clock or draws a random value."""
    if function.__module__ == "time":
        return Term(builder.chance.choice(["lambda: 0", "iter(range(1000)).__next__"]))
    if function.__name__ in ("now", "utcnow", "today"):
        moment = NOW.date() if function.__name__ == "today" else NOW
        return Term("lambda: ", (builder.literal(moment),))
    fixed = {"choice": "lambda items: items[0]", "random": "lambda: 0.5", "uuid4": "lambda: 'id-1'"}
    return Term(fixed.get(function.__name__, "lambda first, *others: first"))


def a_class(builder: "Builder", base: Any) -> Term | None:
    if isinstance(base, type) and base not in (Any, object):
        classes = builder.catalog.concrete(base) or [base]
    elif builder.catalog.classes and builder.sometimes(0.5):
        classes = builder.catalog.classes[:30]
    else:
        classes = [int, str, float, bool, bytes, list]
    name = builder.name(builder.chance.choice(classes))
    return Term(name) if name else None


def array(builder: "Builder") -> Term:
    numpy = _alias(builder, "numpy", "np")
    slot = Slot("x", builder.chance.choice([float, int]))
    width = builder.chance.choice([2, 3])

    def row() -> Term:
        return Term("[", tuple(builder.draw(slot) for _ in range(width)), "]")

    cells = row() if builder.sometimes(0.6) else Term("[", tuple(row() for _ in range(width)), "]")
    return Term(f"{numpy}.array(", (cells,), ")")


def frame(builder: "Builder", kind: str) -> Term:
    pandas = _alias(builder, "pandas", "pd")
    columns = [
        Term("[", tuple(map(builder.literal, values)), "]", label=f"{key!r}: ")
        for key, values in texts.rows(builder.clues, builder.chance, 3).items()
    ]
    data = Term("{", tuple(columns), "}") if kind == "DataFrame" else replace(columns[0], label="")
    return Term(f"{pandas}.{kind}(", (data,), ")")


def _alias(builder: "Builder", module: str, usual: str) -> str:
    builder.names.setdefault(usual, importlib.import_module(module))
    return usual


def implementation(builder: "Builder", kind: type, slot: Slot, depth: int) -> Term:
    """Something with the members of a protocol or an abstract class, giving what they promise."""
    if "__call__" in members(kind):
        return _method(builder, slot.inner("result", return_hint(kind.__call__)), depth)
    used = [name for name in members(kind) if name in slot.uses.attributes] or members(kind)
    hints, parts = field_hints(kind), []
    for name in used:
        member = inspect.getattr_static(kind, name, None)
        if inspect.isfunction(member):
            part = _method(builder, slot.inner(name, return_hint(member)), depth)
        else:
            hint = return_hint(member.fget) if isinstance(member, property) else hints.get(name)
            part = builder.draw(slot.inner(name, hint or UNKNOWN), depth + 1)
        parts.append(replace(part, label=f"{name}="))
    return Term(f"{builder.name(types.SimpleNamespace)}(", tuple(parts), ")")


def namespace(builder: "Builder", attributes: Sequence[str], slot: Slot, depth: int) -> Term:
    parts = []
    for name in attributes:
        inner = slot.inner(name, UNKNOWN)
        is_method = name in slot.uses.methods
        part = _method(builder, inner, depth) if is_method else builder.draw(inner, depth + 1)
        parts.append(replace(part, label=f"{name}="))
    return Term(f"{builder.name(types.SimpleNamespace)}(", tuple(parts), ")")


def _method(builder: "Builder", result: Slot, depth: int) -> Term:
    return Term("lambda *args, **kwargs: ", (builder.draw(result, depth + 1),))

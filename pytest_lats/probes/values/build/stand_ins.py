"""Values with no constructor to call: files, streams, functions, tables and stubs."""

import importlib
import inspect
import io
import types
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_lats.probes.values.build import texts
from pytest_lats.probes.values.build.scalars import NOW
from pytest_lats.probes.values.build.signatures import field_hints, return_hint
from pytest_lats.probes.values.build.terms import Slot, Term
from pytest_lats.probes.values.hints import says_nothing

if TYPE_CHECKING:
    from pytest_lats.probes.values.build.builder import Builder

# By the number of arguments that they are called with.
_FUNCTIONS: dict[int | None, tuple[str, ...]] = {
    0: ("lambda: 0", "lambda: 1", "list", "iter(range(1000)).__next__"),
    1: ("str", "len", "abs", "bool", "int", "lambda x: x", "lambda x: x * 2", "lambda x: x > 1"),
    2: ("max", "lambda a, b: a + b", "lambda a, b: a == b"),
    3: ("lambda a, b, c: a + b + c", "lambda a, b, c: c + 2"),
    None: ("lambda *args, **kwargs: args", "lambda a, b=2: a + b"),
}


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
    if not name.isidentifier() or name in builder.names or name in ("value", "result"):
        name = "path"
    if builder.sometimes(0.25):
        return Term("tmp_path")
    assignment = f"{name} = tmp_path / '{name}.{suffix}'"
    if builder.sometimes(0.3):
        return Term(assignment, variable=name)
    return Term(f"{assignment}\n{name}.write_text(", (builder.literal(text),), ")", variable=name)


def stream(builder: "Builder", *, binary: bool) -> Term | None:
    name = builder.name(io.BytesIO if binary else io.StringIO)
    if builder.sometimes(0.3):  # for code that writes
        return Term(f"{name}()")
    _, text = content(builder)
    return Term(f"{name}(", (builder.literal(text.encode() if binary else text),), ")")


def function(builder: "Builder", arity: int | None, returns: Any, slot: Slot, depth: int) -> Term:
    if not says_nothing(returns) and arity is not None and builder.sometimes(0.6):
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
    if isinstance(base, type) and not says_nothing(base):
        classes = builder.catalog.concrete(base) or [base]
    else:
        classes = [int, str, float, bool, bytes, list]
    name = builder.name(builder.chance.choice(classes))
    return Term(name) if name else None


def array(builder: "Builder") -> Term:
    """A vector or a square matrix."""
    builder.names.setdefault("np", importlib.import_module("numpy"))
    slot = Slot("cell", builder.chance.choice([float, int]))
    width = range(builder.chance.choice([2, 3]))
    rows = tuple(Term("[", tuple(builder.draw(slot) for _ in width), "]") for _ in width)
    cells = rows[0] if builder.sometimes(0.6) else Term("[", rows, "]")
    return Term("np.array(", (cells,), ")")


def frame(builder: "Builder", kind: str) -> Term:
    builder.names.setdefault("pd", importlib.import_module("pandas"))
    columns = [
        Term("[", tuple(map(builder.literal, values)), "]", label=f"{key!r}: ")
        for key, values in texts.columns(builder.clues, builder.chance, 3).items()
    ]
    data = Term("{", tuple(columns), "}") if kind == "DataFrame" else replace(columns[0], label="")
    return Term(f"pd.{kind}(", (data,), ")")


def stub(
    builder: "Builder", names: Iterable[str], slot: Slot, depth: int, kind: type = object
) -> Term:
    """An object with these attributes. They give what the protocol ``kind`` promises of them."""
    parts = []
    for name in names:
        member = inspect.getattr_static(kind, name, None)
        hint = field_hints(kind).get(name) or return_hint(getattr(member, "fget", member))
        part = builder.draw(slot.inner(name, hint), depth + 1)
        if inspect.isfunction(member) or name in slot.uses.methods:
            part = Term("lambda *args, **kwargs: ", (part,))
        if name == "__call__":
            return part
        parts.append(replace(part, label=f"{name}="))
    return Term(f"{builder.name(types.SimpleNamespace)}(", tuple(parts), ")")

"""Inputs for a subject: a call, or a short sequence about an object that ends in one.

A sequence is a term whose parts are its statements.
"""

import functools
import inspect
import re
from dataclasses import replace
from typing import Any

from pytest_lats.probes.suite.record.looks import attributes, is_query
from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.build import from_hints, stand_ins
from pytest_lats.probes.values.build.builder import Builder
from pytest_lats.probes.values.build.signatures import parameters
from pytest_lats.probes.values.build.terms import Slot, Term

IT = "_it_"  # the object, until a case gives it a name
MOST_STEPS = 12  # a longer test is not read

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
_SIGNS |= {"pow": "**", "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>"}
_SIGNS |= {"matmul": "@"}
_ORDER = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BUILT_IN = ("len", "str", "repr", "bool", "abs", "int", "float", "bytes", "round", "next")
# How a person uses each special method. `{}` is an argument.
_FORMS = {
    **{name: f"{name}({IT})" for name in _BUILT_IN},
    **{name: f"{IT} {sign} {{}}" for name, sign in (_SIGNS | _ORDER).items()},
    **{f"r{name}": f"{{}} {sign} {IT}" for name, sign in _SIGNS.items()},
    **{f"i{name}": f"{IT} {sign}= {{}}" for name, sign in _SIGNS.items()},
    **{name: f"math.{name}({IT})" for name in ("ceil", "floor", "trunc")},
    **{name: f"copy.{name}({IT})" for name in ("copy", "deepcopy")},
    **dict.fromkeys(("reduce", "reduce_ex", "getstate", "setstate"), f"copy.deepcopy({IT})"),
    **dict.fromkeys(("enter", "exit"), f"with {IT}:\n    pass"),
    "iter": f"list({IT})",
    "reversed": f"list(reversed({IT}))",
    "hash": f"len({{{IT}, copy.copy({IT})}})",
    "neg": f"-{IT}",
    "pos": f"+{IT}",
    "invert": f"~{IT}",
    "contains": f"{{}} in {IT}",
    "getitem": f"{IT}[{{}}]",
    "missing": f"{IT}[{{}}]",
    "delitem": f"del {IT}[{{}}]",
    "setitem": f"{IT}[{{}}] = {{}}",
    **dict.fromkeys(("getattr", "getattribute"), f"hasattr({IT}, {{}})"),
}
# The methods by which Python's own containers and streams grow.
_GROWING = {"__setitem__", "append", "appendleft", "add", "insert", "extend", "write", "heappush"}
_ACTIONS = ("__setitem__", "__getitem__", "__delitem__", "__call__")


def sequence_of(*steps: Term) -> Term:
    return Term("", steps, joint="\n")


def statements(sequence: Term) -> tuple[str, ...]:
    found: list[str] = []
    for step in sequence.parts:
        found += [line for line in step.statements if line not in found]
        found.append(step.text)
    return tuple(found)


def place_of_object(sequence: Term) -> int | None:
    return next((at for at, step in enumerate(sequence.parts) if step.head == f"{IT} = "), None)


class SequenceGenerator:
    def __init__(self, subject: Subject, builder: Builder) -> None:
        self.subject, self.builder, self.chance = subject, builder, builder.chance
        self._name = subject.path.rpartition(".")[2]
        self._object = Slot("self", subject.owner)

    @property
    def needs_object(self) -> bool:
        unbound = isinstance(self.subject.member, staticmethod | classmethod | type)
        return self.subject.owner is not None and not unbound

    @functools.cached_property
    def classes(self) -> list[type]:
        """Those whose objects have the subject as it is, or failing that, may pass a call on."""
        assert self.subject.owner
        found = self.builder.catalog.concrete(self.subject.owner)
        member = self.subject.member
        return [k for k in found if inspect.getattr_static(k, self._name, None) is member] or found

    def generate(self, prefixes: list[Term]) -> Term | None:
        """``prefixes`` are sequences about other methods. None if no object can be built."""
        before = [self.set_variable(name) for name in self.subject.clues.variables[:4]]
        before = [step for step in before if self.builder.sometimes(0.6)]
        if not self.needs_object:
            return sequence_of(*before, self.last_step())
        if prefixes and self.builder.sometimes(0.3):
            return sequence_of(*self.chance.choice(prefixes).parts, self.last_step())
        made = self.an_object()
        if made is None:
            return None
        kind = self.builder.kinds.get(made.text, self.classes[0])
        actions = (self.action(kind) for _ in range(self.chance.choice([0, 0, 1, 1, 2, 3])))
        opening = Term(f"{IT} = ", (replace(made, slot=self._object),))
        return sequence_of(*before, opening, *filter(None, actions), self.last_step())

    def an_object(self) -> Term | None:
        assert self.subject.owner
        if hasattr(self.subject.owner, "__members__"):
            return from_hints.build(self.builder, self.subject.owner, self._object, 0)
        return self.builder.instance(self.subject.owner, 0, self.classes) if self.classes else None

    def last_step(self) -> Term:
        subject, member = self.subject, self.subject.member
        if not self.needs_object:
            function = getattr(subject.owner, self._name) if subject.owner else member
            if isinstance(member, classmethod):
                return self.builder.call(subject.path, parameters(member.__func__, bound=True))
            return self.builder.call(self._callee(function), parameters(self._built(function)))
        if subject.name == f"{subject.path}.setter":
            value = self.builder.draw(parameters(member.fset, bound=True)[0])
            return Term(f"{IT}.{self._name} = ", (value,))
        if subject.name == f"{subject.path}.deleter":
            return Term(f"del {IT}.{self._name}")
        if isinstance(member, property | functools.cached_property) or not callable(member):
            return Term(f"{IT}.{self._name}")
        return self._use(self._name, member)

    def _built(self, function: Any) -> Any:
        """For the constructor of an abstract or private class, that of a subclass."""
        if not isinstance(function, type):
            return function
        return next(iter(self.builder.catalog.concrete(function)), function)

    def _callee(self, function: Any) -> str:
        built = self._built(function)
        return self.subject.path if built is function else str(self.builder.name(built))

    def action(self, kind: type) -> Term | None:
        """A step that is likely to change an object of that class."""
        methods, weights = _methods(kind)
        if not self.builder.sometimes(sum(weights) / 4):  # it may have no state to change
            return None
        [name] = self.chance.choices(list(methods), weights)
        return self._use(name, methods[name])

    def _use(self, name: str, method: Any) -> Term:
        slots = parameters(method, bound=True)
        special = name.strip("_") if name.startswith("__") else ""
        if special not in _FORMS:
            return self.builder.call(IT if special == "call" else f"{IT}.{name}", slots)
        form = _FORMS[special]
        if needed := re.search(r"\b(math|copy)\.", form):
            self.builder.names.setdefault(needed[1], __import__(needed[1]))
        head, *rest = form.split("{}")
        is_binary = "[" not in form and " in " not in form and "(" not in form
        wanted = [*slots, None, None][: len(rest)]
        arguments = [self._operand(slot, is_binary=is_binary) for slot in wanted]
        return Term(head, tuple(arguments), rest[-1] if rest else "", rest[0] if rest else "")

    def _operand(self, slot: Slot | None, *, is_binary: bool) -> Term:
        """The other side of a binary operator is most often a peer or a number."""
        if slot is None or slot.is_variadic:
            slot = self._object.inner("value", Any)
        if is_binary:
            if self.builder.sometimes(0.4) and (peer := self.an_object()):
                return replace(peer, slot=slot)
            if self.builder.sometimes(0.5) and slot.hint in (object, Any, inspect.Parameter.empty):
                return replace(self.builder.literal(self.chance.choice([1, 2, 3])), slot=slot)
        return self.builder.draw(slot)

    def set_variable(self, name: str) -> Term:
        slot = self._object.inner(name.lower(), str)
        value = self.builder.draw(slot)
        if self.builder.sometimes(0.3):  # a variable often names a settings file
            value = Term("str(", (stand_ins.path(self.builder, Slot("path")),), ")")
            value = replace(value, slot=slot, garbled=True)  # so that it goes unless it is needed
        elif not isinstance(value.value, str) or self.builder.sometimes(0.4):
            value = replace(self.builder.literal(self.chance.choice(["1", "80", "yes"])), slot=slot)
        return Term(f"monkeypatch.setenv({name!r}, ", (value,), ")")


@functools.cache
def _methods(kind: type) -> tuple[dict[str, Any], list[float]]:
    methods = {}
    for name in dir(kind):
        member = inspect.getattr_static(kind, name, None)
        is_plain = inspect.isfunction(member) and not inspect.iscoroutinefunction(member)
        is_public = not name.startswith("_") or name in _ACTIONS
        if is_plain and is_public and not member.__module__.startswith("pydantic"):
            methods[name] = member
    return methods, list(map(_weight, methods.values()))


def _weight(method: Any) -> float:
    """Most code does something of interest only to an object that has been filled."""
    if not _GROWING.isdisjoint([method.__name__, *method.__code__.co_names]):
        return 6
    return 0.05 if is_query(method) else 2


def parts_of(value: object) -> list[str]:
    """Expressions for what the object holds, which its methods may want to be given."""
    found = [IT]
    for name in attributes(value)[:12]:
        try:
            part = getattr(value, name)
            if type(part) in (list, tuple) and part:
                found += [f"{IT}.{name}[0]", f"{IT}.{name}[-1]"]
            elif type(part).__module__ != "builtins":
                found.append(f"{IT}.{name}")
        except Exception:  # a property may raise anything
            continue
    return found

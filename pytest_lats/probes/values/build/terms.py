"""Source text as a tree whose parts can be replaced, and the places that those parts fill."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pytest_lats.probes.values.build.uses import Uses
from pytest_lats.probes.values.hints import UNKNOWN

Position = tuple[int, ...]  # of a part within a term: an index for each level

_MOST_REMEMBERED = 24  # values for one slot; the longest make way, so that tests stay short


@dataclass(eq=False)
class Slot:
    """A place for a value: a parameter, or an item or key of one."""

    name: str
    hint: Any = UNKNOWN
    uses: Uses = field(default_factory=Uses)
    default: Any = UNKNOWN
    kind: inspect._ParameterKind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    worked: dict[str, "Term"] = field(default_factory=dict)  # values that the code accepted here
    _inner: dict[str, "Slot"] = field(default_factory=dict)

    @property
    def is_variadic(self) -> bool:
        return self.kind in (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)

    @property
    def is_required(self) -> bool:
        return self.default is UNKNOWN and not self.is_variadic

    @property
    def is_injected(self) -> bool:
        """Whether its default is the clock or chance, which it lets a test replace."""
        if not inspect.isroutine(self.default):
            return False
        is_now = self.default.__name__ in ("now", "utcnow", "today")
        return is_now or self.default.__module__ in ("time", "random", "uuid")

    def item(self, hint: Any = UNKNOWN) -> "Slot":
        return self.inner("item", hint, self.uses.item)

    def key(self, key: str, hint: Any = UNKNOWN) -> "Slot":
        return self.inner(key, hint, self.uses.keys.get(key))

    def inner(self, name: str, hint: Any, uses: Uses | None = None) -> "Slot":
        """The slot for a part of the value. It is the same each time, so that it can remember."""
        label = f"{name}: {hint}"
        if label not in self._inner:
            self._inner[label] = Slot(name, hint, uses or Uses())
        return self._inner[label]

    def remember(self, term: "Term") -> None:
        if len(self.worked) >= _MOST_REMEMBERED:
            del self.worked[max(self.worked, key=len)]
        self.worked[term.text] = term


@dataclass(frozen=True, eq=False)
class Term:
    """``head``, the parts joined by ``joint``, and ``tail``: ``f(``, ``1, 2`` and ``)``."""

    head: str
    parts: tuple["Term", ...] = ()
    tail: str = ""
    joint: str = ", "
    label: str = ""  # what precedes it in the term that holds it: `size=` or `'size': `
    value: Any = UNKNOWN  # of a leaf that is a number, a string, a date or the like
    slot: Slot | None = None
    parameters: tuple[Slot, ...] = ()  # of a call whose arguments may be added to
    variable: str = ""  # if set, the term is a statement of its own, which defines this name
    odd: bool = False  # it is not what the hints or the code suggest for its slot
    garbled: bool = False  # by a random change, so that a person would not have written it

    @cached_property
    def text(self) -> str:
        inner = self.joint.join(part.label + (part.variable or part.text) for part in self.parts)
        if self.head == "(" and len(self.parts) == 1:
            inner += ","
        return self.head + inner + self.tail

    @cached_property
    def statements(self) -> tuple[str, ...]:
        """What must run before it, for the variables that its parts stand for."""
        found: list[str] = []
        for part in self.parts:
            found += part.statements
            if part.variable:
                found += part.text.split("\n")
        return tuple(dict.fromkeys(found))

    @property
    def is_sequence(self) -> bool:
        return self.head in ("[", "(")

    @property
    def is_dict(self) -> bool:
        return self.head == "{" and all(part.label for part in self.parts)

    @cached_property
    def has_odd(self) -> bool:
        return self.odd or any(part.has_odd for part in self.parts)

    @cached_property
    def has_garbled(self) -> bool:
        return self.garbled or any(part.has_garbled for part in self.parts)

    def walk(self) -> list[tuple[Position, "Term"]]:
        """Itself, and then every part at every level."""
        return self._places

    @cached_property
    def _places(self) -> list[tuple[Position, "Term"]]:
        found: list[tuple[Position, Term]] = [((), self)]
        for at, part in enumerate(self.parts):
            found += [((at, *position), term) for position, term in part.walk()]
        return found

    def with_parts(self, parts: Sequence["Term"]) -> "Term":
        return replace(self, parts=tuple(parts))

    def without(self, at: int) -> "Term":
        return self.with_parts(self.parts[:at] + self.parts[at + 1 :])

    def put(self, position: Position, new: "Term") -> "Term":
        """With ``new`` at ``position``, under the label and in the slot of what was there."""
        if not position:
            return replace(new, label=self.label, slot=self.slot)
        parts = list(self.parts)
        parts[position[0]] = parts[position[0]].put(position[1:], new)
        return self.with_parts(parts)

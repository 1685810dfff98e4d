"""Draw a value for a slot, and calls with values for their parameters.

A slot gets a value that the code accepted before, one that the project's tests pass under the same
name, or a fresh one. An object is built by calling its class or a factory, and kept if that works.
"""

import enum
import inspect
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pytest_lats.probes.values.build import from_hints, from_uses, stand_ins, texts
from pytest_lats.probes.values.build.catalog import Catalog
from pytest_lats.probes.values.build.clues import InputClues
from pytest_lats.probes.values.build.scalars import SCALARS
from pytest_lats.probes.values.build.signatures import parameters
from pytest_lats.probes.values.build.terms import Slot, Term
from pytest_lats.probes.values.hints import UNKNOWN
from pytest_lats.probes.values.source import Names, refer, spell

_DEEPEST = 4  # levels of objects and collections in one argument, which ends a recursive type

_TRIES = 6  # to build an object, each time one is wanted
_HOPELESS = 60  # failures with no success, after which a class is seldom tried
_MOST_KEPT = 30  # ways to build one class; the longest make way, so that tests stay short


class Builder:
    """``evaluate`` gives a term's value, or UNKNOWN if it raises or has an effect."""

    def __init__(
        self,
        names: Names,
        catalog: Catalog,
        evaluate: Callable[[Term], Any],
        chance: random.Random,
    ) -> None:
        self.names, self.catalog, self.evaluate, self.chance = names, catalog, evaluate, chance
        self.clues = InputClues()  # of the function that the values are meant for
        self.mentioned: list[tuple[Term, Any]] = []  # its constants and classes, with their values
        self.by_name: dict[str, list[Term]] = defaultdict(list)  # what the project's tests pass
        self.samples: Sequence[str] = ()  # the texts of files that its docs show
        self.shown: set[str] = set()  # the source of each value from those tests and docs
        self.unbuilt: Counter[str] = Counter()  # the classes that could not be built
        self.kinds: dict[str, type] = {}  # of the objects that were built, by their source
        self._objects: dict[type, dict[str, Term]] = defaultdict(dict)

    def sometimes(self, share: float) -> bool:
        return self.chance.random() < share

    def draw(self, slot: Slot, depth: int = 0) -> Term:
        if slot.worked and self.sometimes(0.35):
            term = self.chance.choice(list(slot.worked.values()))
        elif self.by_name.get(slot.name) and self.sometimes(0.35):
            term = self.chance.choice(self.by_name[slot.name])
        else:
            term = self.fresh(slot, depth)
        return replace(term, slot=slot, label="")

    def fresh(self, slot: Slot, depth: int = 0) -> Term:
        if depth > _DEEPEST:
            return self.literal(None)
        if slot.is_injected:
            return stand_ins.replacement(self, slot.default)
        hinted = from_hints.build(self, slot.hint, slot, depth)
        return hinted or from_uses.build(self, slot, depth)

    def call(self, head: str, slots: Sequence[Slot], depth: int = 0) -> Term:
        """``head(…)``, with the required arguments and a few of the others."""
        arguments = [self._argument(slot, depth) for slot in slots if slot.is_required]
        call = Term(f"{head}(", tuple(arguments), ")", parameters=tuple(slots))
        optional = [slot for slot in slots if not slot.is_required]
        for slot in optional:
            share = min(0.35, 2 / len(optional)) / (1 + depth)
            if slot.is_injected or self.sometimes(share):
                call = self.with_option(call, slot, depth)
        return call

    def _argument(self, slot: Slot, depth: int) -> Term:
        """A required one is passed by place if it can be, and any other by keyword."""
        term = self.draw(slot, depth)
        if slot.kind is inspect.Parameter.VAR_KEYWORD:
            words = [word for word in self.clues.keys if word.isidentifier() and word.islower()]
            return replace(term, label=f"{self.chance.choice(words or ['size', 'name'])}=")
        by_place = slot.is_variadic or slot.kind is inspect.Parameter.POSITIONAL_ONLY
        if by_place or (slot.is_required and slot.kind is not inspect.Parameter.KEYWORD_ONLY):
            return term
        return replace(term, label=f"{slot.name}=")

    def with_option(self, call: Term, slot: Slot, depth: int = 0) -> Term:
        """The call with one more argument, unless that would only repeat the default."""
        new = self._argument(slot, depth)
        if new.value is not UNKNOWN and repr(new.value) == repr(slot.default):
            return call
        placed = [part for part in call.parts if not part.label]
        named = [part for part in call.parts if part.label and part.label != new.label]
        if new.label:
            return call.with_parts([*placed, *named, new])
        return call.with_parts([*placed, new, *named])

    def literal(self, value: object) -> Term:
        text = spell(value, self.names)
        if text is None:
            return Term("None", value=None, odd=True)
        is_leaf = value is None or type(value) in SCALARS or isinstance(value, enum.Enum)
        return Term(text, value=value if is_leaf else UNKNOWN)

    def scalar(self, kind: type, slot: Slot) -> Term:
        """A number, string or date: one that the code parses or mentions, or an ordinary one."""
        if kind is str and self.sometimes(0.45):
            text = texts.formatted(self.clues, self.chance)
            if text is not None:
                return self.literal(text)
        for constants, share in (slot.uses.constants, 0.35), (self.clues.constants, 0.2):
            values = [value for value in constants if type(value) is kind]
            if values and self.sometimes(share):
                return self.literal(self.chance.choice(values))
        # The slot's own name reads well, and makes a key the same from one step to the next.
        if kind is str and self.sometimes(0.3):
            return self.literal(slot.name)
        return self.literal(self.chance.choice(SCALARS[kind]))

    def items(self, slot: Slot, depth: int) -> tuple[Term, ...]:
        count = self.chance.choice([0, 1, 2, 2, 3, 3, 4] if depth < 2 else [0, 1, 2])
        drawn = [self.draw(slot, depth + 1) for _ in range(count)]
        # With nothing to say what the items are, they are at least all of one type.
        if drawn and slot.hint is UNKNOWN and type(drawn[0].value) in SCALARS:
            kind = type(drawn[0].value)
            drawn[1:] = [replace(self.scalar(kind, slot), slot=slot) for _ in drawn[1:]]
        return tuple(drawn)

    def garbled(self, value: object) -> Term:
        """For a value that a random change made, so that a person would not have written it."""
        return replace(self.literal(value), garbled=True)

    def name(self, thing: Any) -> str | None:
        try:
            return refer(thing, self.names)
        except (ValueError, AttributeError, KeyError):
            return None

    def instance(self, kind: type, depth: int, among: Sequence[type] = ()) -> Term | None:
        """An object of that class or a subclass, which is known to build."""
        classes = list(among or self.catalog.concrete(kind))
        known = [k for k in self._objects if k in classes or (not among and kind in k.__mro__)]
        is_served = known and (depth >= _DEEPEST - 1 or self.sometimes(0.6))
        is_hopeless = self.unbuilt[kind.__qualname__] > _HOPELESS and self.sometimes(0.95)
        if not is_served and not is_hopeless:
            for _ in range(_TRIES if depth < 2 else 2):
                term = self._construction(classes, depth) if classes else None
                made = self.evaluate(term) if term else UNKNOWN
                is_wanted = type(made) in classes or kind in type(made).__mro__
                if term and made is not UNKNOWN and is_wanted:
                    self.keep(term, type(made))
                    del self.unbuilt[kind.__qualname__]
                    return term
                if not known:
                    self.unbuilt[kind.__qualname__] += 1
        if not known:
            return None
        return self.chance.choice(list(self._objects[self.chance.choice(known)].values()))

    def keep(self, term: Term, kind: type) -> None:
        """Remember that ``term`` builds a ``kind``."""
        kept = self._objects[kind]
        if len(kept) >= _MOST_KEPT:
            del kept[max(kept, key=len)]
        kept[term.text], self.kinds[term.text] = replace(term, label=""), kind
        self.learn(term)

    def learn(self, term: Term) -> None:
        """Remember that the code accepted each part of ``term``."""
        for _, part in term.walk():
            if part.slot and not part.has_odd and not part.has_garbled:
                part.slot.remember(part)

    def _construction(self, classes: Sequence[type], depth: int) -> Term | None:
        maker: Any = self.chance.choice([classes[0], self.chance.choice(classes)])
        if isinstance(maker, enum.EnumMeta):
            return from_hints.build(self, maker, Slot("member"), depth)
        factories = self.catalog.factories(maker)
        if factories and self.sometimes(0.35):
            maker = self.chance.choice(factories)
        name = self.name(maker)
        return self.call(name, parameters(maker), depth + 1) if name else None

"""Changes that aim at a comparison: give it what it compared with, or close the distance."""

import datetime
import enum
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from pytest_lats.probes.suite.explore.comparisons import Compared, Guard, Relation
from pytest_lats.probes.values.build import from_hints, from_uses
from pytest_lats.probes.values.build.builder import Builder
from pytest_lats.probes.values.build.terms import Position, Slot, Term
from pytest_lats.probes.values.hints import UNKNOWN

_NUMBERS = (int, float, Decimal)
_PLAIN = (*_NUMBERS, bool, str, bytes, type(None))
_COLLECTIONS = (list, tuple, set, frozenset, dict)
_MOST_MEMBERS = 8  # of one collection to try, so that a large table does not take the whole turn
_STEPS = (1, 40, 4000, 100_000, 4_000_000, 40_000_000)  # to get past a division that rounds
_FURTHEST = 10**15  # past it, a float no longer tells one whole number from the next


def distance(compared: Compared) -> float | None:
    """How far the left side is above the right, where the two can be measured."""
    guard, left, right = compared
    if guard.relation is not Relation.ORDER:
        return None
    try:
        if type(left) in _NUMBERS and type(right) in _NUMBERS:
            return float(left) - float(right)
        if type(left).__module__ in ("datetime", "freezegun.api"):
            return float((left - right).total_seconds())
    except (TypeError, ValueError, OverflowError, AttributeError):
        pass
    return None


def outcome(compared: Compared) -> object:
    """What tells one result of a comparison from another, its boundary included."""
    gap = distance(compared)
    if gap is not None:
        return (gap > 0) - (gap < 0)
    guard, left, right = compared
    if guard.relation in (Relation.MEMBER, Relation.LOOKUP):
        holder = right if guard.relation is Relation.MEMBER else left
        return "empty" if type(holder) in _COLLECTIONS and not holder else "filled"
    if type(left) is str and type(right) is str:
        return "same" if left == right else "other"
    return "same" if left is right else "other"


@dataclass(frozen=True)
class Steering:
    builder: Builder
    constants: Mapping[int, str]  # the names of objects that are told apart by identity

    def substitutions(self, sequence: Term, compared: Compared) -> Iterator[Term]:
        """The sequence with a value that the comparison looked for in the place of what it got."""
        guard, left, right = compared
        match guard.relation:
            case Relation.ORDER:
                yield from self._swaps(sequence, left, right)
                yield from self._swaps(sequence, right, left)
            case Relation.MEMBER:
                yield from self._memberships(sequence, left, right)
            case Relation.LOOKUP:
                yield from self._memberships(sequence, right, left)
            case Relation.STARTS | Relation.ENDS if type(left) is str:
                for affix in right if type(right) is tuple else [right]:
                    new = (
                        f"{affix}{left}" if guard.relation is Relation.STARTS else f"{left}{affix}"
                    )
                    yield from self._swaps(sequence, left, new)
            case Relation.INSTANCE | Relation.HAS:
                for position, term in self._places(sequence, left):
                    if other := self._such_that(compared, term.slot or Slot("value")):
                        yield sequence.put(position, other)

    def _such_that(self, compared: Compared, slot: Slot) -> Term | None:
        wanted = compared.right
        if compared.guard.relation is Relation.HAS:
            return from_uses.having(self.builder, frozenset([wanted]), slot, 1)
        kind = self.builder.chance.choice(wanted) if type(wanted) is tuple and wanted else wanted
        return from_hints.build(self.builder, kind, slot, 1)

    def _memberships(self, sequence: Term, item: Any, holder: Any) -> Iterator[Term]:
        if type(holder) is str and type(item) is str:
            for position, _ in self._places(sequence, holder) if item not in holder else ():
                middle = len(holder) // 2
                text = holder[:middle] + item + holder[middle:]
                yield sequence.put(position, self.builder.garbled(text))
        if isinstance(holder, enum.EnumMeta):
            holder = list(holder.__members__)
        if not issubclass(type(holder), (*_COLLECTIONS, str)):
            return
        members = sorted(holder, key=str) if isinstance(holder, set | frozenset) else holder
        members = list(itertools.islice(members, 100))
        for member in self.builder.chance.sample(members, min(len(members), _MOST_MEMBERS)):
            yield from self._swaps(sequence, item, member)
        if type(holder) is dict and type(item) is str and item not in holder:
            yield from _with_key(sequence, item, self.builder)

    def _swaps(self, sequence: Term, old: Any, new: Any) -> Iterator[Term]:
        if type(old) is Decimal and type(new) in (int, float):
            new = Decimal(str(new))
        wanted = (
            [new, new + 1, new - 1] if type(new) in _NUMBERS and type(old) in _NUMBERS else [new]
        )
        if type(old) is str and type(new) is str and old.isupper():
            wanted = [new.lower(), new]  # the code may have changed the case
        terms = [term for value in wanted if (term := self._term(value))]
        for position, _ in self._places(sequence, old):
            yield from (sequence.put(position, term) for term in terms)
        if type(old) not in (str, int) or type(new) is not type(old) or not str(old):
            return
        for position, term in sequence.walk():  # the code may have cut it out of a longer text
            if type(term.value) is str and str(old) in term.value and term.value != old:
                for value in wanted:
                    text = term.value.replace(str(old), str(value), 1)
                    yield sequence.put(position, self.builder.garbled(text))

    def _term(self, value: Any) -> Term | None:
        if name := self.constants.get(id(value)):
            return Term(name)
        term = self.builder.literal(value)
        return None if term.odd or len(term.text) > 60 else term

    def _places(self, sequence: Term, value: Any) -> list[tuple[Position, Term]]:
        """The parts of the sequence that ``value`` may have come from."""
        kind, name = type(value), self.constants.get(id(value))
        found = []
        for position, term in sequence.walk():
            if len(position) < 2:
                continue
            if type(term.value) is str and kind is str:
                fits = term.value.strip().lower() == value.strip().lower()
            elif term.value is not UNKNOWN:
                fits = (type(term.value) is kind or kind in _NUMBERS) and term.value == value
            elif kind in (list, tuple, dict):
                fits = term.head == repr(kind())[0] and len(term.parts) == len(value)
            else:
                fits = term.text == name or (
                    kind not in _PLAIN and f"{kind.__name__}(" in term.head
                )
            if fits:
                found.append((position, term))
        return self.builder.chance.sample(found, min(len(found), 3))

    def descend(
        self,
        sequence: Term,
        guard: Guard,
        gap: float,
        measure: Callable[[Term, Guard], float | None],
    ) -> None:
        """Move each number of the sequence in turn until the two sides meet, and then just past."""
        places = [(p, t.value) for p, t in sequence.walk() if _shifted(t.value, 1) is not None]
        for position, start in self.builder.chance.sample(places, min(len(places), 4)):

            def gap_at(amount: float, position: Position = position, start: Any = start) -> Any:
                value = _shifted(start, amount)
                if value is None:
                    return None
                make = self.builder.garbled if type(value) is str else self.builder.literal
                return measure(sequence.put(position, make(value)), guard)

            if _meet(gap, gap_at):
                return


def _meet(gap: float, gap_at: Callable[[float], float | None]) -> bool:
    """The secant method. Returns whether this number moves the comparison at all."""
    near, near_gap = 0.0, gap
    for step in _STEPS:
        far, far_gap = float(step), gap_at(step)
        if far_gap is None:
            far, far_gap = -far, gap_at(-far)
        if far_gap != gap:
            break
    if far_gap is None or far_gap == gap:
        return False
    for _ in range(8):
        if far_gap is None or far_gap in (0, near_gap):
            break
        aim = far - far_gap * (far - near) / (far_gap - near_gap)
        if not abs(aim) < _FURTHEST:
            break
        near, near_gap, far, far_gap = far, far_gap, aim, gap_at(aim)
    for beside in (step, -step):
        gap_at(far + beside)
    return True


def _shifted(value: Any, amount: float) -> Any:
    """``value`` moved by ``amount`` of its own unit, or None where it cannot be."""
    kind = type(value)
    if kind is int:
        return value + round(amount)
    if kind is float:
        return round(value + amount, 3) + 0.0
    if kind is Decimal:
        return value + Decimal(f"{amount:.2f}")
    if kind is str and 0 <= len(value) + amount <= 100:
        return ((value or "a") * 100)[: len(value) + round(amount)]
    if isinstance(value, datetime.timedelta):
        return value + datetime.timedelta(seconds=round(amount)) if abs(amount) < 4e9 else None
    if isinstance(value, datetime.datetime):
        return value + datetime.timedelta(seconds=round(amount)) if abs(amount) < 1e9 else None
    if isinstance(value, datetime.date):
        return value + datetime.timedelta(days=round(amount)) if abs(amount) < 12_000 else None
    return None


def _with_key(sequence: Term, key: str, builder: Builder) -> Iterator[Term]:
    """The sequence with that key added to one of its dicts."""
    for position, term in sequence.walk():
        if term.is_dict and all(part.label != f"{key!r}: " for part in term.parts):
            entry = from_hints.entry(builder, key, (term.slot or Slot("")).key(key), 1)
            yield sequence.put(position, replace(term, parts=(*term.parts, entry)))

"""Random changes to a sequence, and the simpler sequences that may do as well.

This changes the steps and the source of the arguments. A plain value, or the order of a list's
items, is left to ``values/nearby.py``. The odds here only keep each kind of change in play, and
coverage decides which changes are kept.
"""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_lats.probes.suite.cases import Provenance
from pytest_lats.probes.suite.explore.sequences import (
    MOST_STEPS,
    SequenceGenerator,
    place_of_object,
)
from pytest_lats.probes.values.build import from_uses
from pytest_lats.probes.values.build.builder import Builder
from pytest_lats.probes.values.build.terms import Slot, Term
from pytest_lats.probes.values.hints import UNKNOWN
from pytest_lats.probes.values.nearby import edges, edited, variation

_STRANGE: tuple[Any, ...] = (None, "abc", 1.5, -1, [], math.inf, -math.inf, math.nan)
_MOST_ITEMS = 12  # of a list, so that it fits on a line


@dataclass(frozen=True)
class Parent:
    """A sequence that reached something new."""

    sequence: Term
    provenance: Provenance  # of its children
    covers: frozenset[str]
    kind: type | None = None  # of its object
    parts: Sequence[str] = ()  # see `sequences.parts_of`


def changed(parent: Parent, generator: SequenceGenerator) -> Term:
    """The parent's sequence after one change, or now and then two or three."""
    sequence, builder = parent.sequence, generator.builder
    for _ in range(builder.chance.choice([1, 1, 1, 2, 3])):
        if len(sequence.parts) > 1 and builder.sometimes(0.3):
            sequence = _with_other_steps(sequence, parent, generator)
        elif builder.sometimes(0.12):
            sequence = with_reused_value(sequence, parent.parts, builder.chance)
        else:
            places = sequence.walk()[1:]
            # A whole argument is a likelier choice than one of its items.
            weights = [1 / len(position) for position, _ in places]
            [(position, term)] = builder.chance.choices(places, weights)
            sequence = sequence.put(position, _other(term, len(position), builder))
    return sequence


def _with_other_steps(sequence: Term, parent: Parent, generator: SequenceGenerator) -> Term:
    """With a step dropped, drawn anew, looped up to one of the code's counts, repeated or added."""
    chance, steps = generator.chance, list(sequence.parts)
    first = (place_of_object(sequence) or 0) + 1
    at, roll = chance.randint(min(first, len(steps) - 1), len(steps) - 1), chance.random()
    counts = [n for n in generator.subject.clues.constants if type(n) is int and 1 < n <= 100]
    if roll < 0.15 and at < len(steps) - 1:
        del steps[at]
    elif roll < 0.25 and parent.kind:
        steps[-1] = generator.last_step()
    elif roll < 0.35 and counts and "\n" not in steps[at].text and not steps[at].statements:
        times = generator.builder.literal(chance.choice(counts) + chance.choice([-1, 0]))
        steps.insert(at, Term("for _ in range(", (times, steps[at]), joint="):\n    "))
    elif roll < 0.45:
        steps.insert(at, steps[at])
    elif parent.kind and (action := generator.action(parent.kind)):
        steps.insert(at, action)
    return sequence.with_parts(steps) if len(steps) <= MOST_STEPS else sequence


def with_reused_value(
    sequence: Term, parts: Sequence[str], chance: random.Random, at: int | None = None
) -> Term:
    """With an argument of step ``at`` that names something from earlier: add it, then remove it."""
    if at is None:
        at = chance.choice([len(sequence.parts) - 1, chance.randrange(len(sequence.parts))])
    places = [((at, *p), term) for p, term in sequence.parts[at].walk() if 0 < len(p) < 3]
    if not places:
        return sequence
    position, old = chance.choice([places[0], *places])
    is_hinted = old.slot is not None and old.slot.hint not in (UNKNOWN, Any, object)
    earlier = [term for step in sequence.parts[: at + 1] for _, term in step.walk()]
    values = [term for term in earlier if term.value is not UNKNOWN]
    if is_hinted:
        values = [term for term in values if type(term.value) is type(old.value)]
    takes_objects = not is_hinted or old.value is UNKNOWN
    if at > (place_of_object(sequence) or 0) and takes_objects and parts and chance.random() < 0.4:
        values = [Term(part, garbled=is_hinted) for part in parts]
    return sequence.put(position, chance.choice(values)) if values else sequence


def _other(term: Term, depth: int, builder: Builder) -> Term:
    """What may take the place of ``term``, which is a whole step at depth 1."""
    chance, roll = builder.chance, builder.chance.random()
    if roll < 0.04 and depth > 1:
        return replace(builder.literal(chance.choice(_STRANGE)), odd=True)
    if roll < 0.1 and depth > 1:
        return replace(from_uses.anything(builder, term.slot or Slot("value"), 1), odd=True)
    can_be_changed = term.parts or term.value is not UNKNOWN
    if term.slot and (roll < 0.45 or not can_be_changed):
        return builder.draw(term.slot, max(0, depth - 2))
    if term.value is not UNKNOWN:
        return _other_value(term, builder)
    if term.parts and (term.is_sequence or term.is_dict):
        return term.with_parts(_other_items(term, builder)[:_MOST_ITEMS])
    if optional := [slot for slot in term.parameters if not slot.is_required]:
        return builder.with_option(term, chance.choice(optional))
    return term


def _other_value(term: Term, builder: Builder) -> Term:
    """At an edge, or a little towards one of the code's constants."""
    chance, old = builder.chance, term.value
    constants = chance.sample(builder.clues.constants, min(len(builder.clues.constants), 2))
    options = constants if old is None else edges(old, constants, chance)
    if options and builder.sometimes(0.6):
        new = chance.choice(options)
    else:
        new = variation(old, [old, *constants], chance)
    turned_negative = type(new) in (int, float) and new < 0 <= (old or 0)
    return replace(builder.garbled(new), odd=term.odd or turned_negative)


def _other_items(term: Term, builder: Builder) -> list[Term]:
    if builder.sometimes(0.15):
        return []
    item = builder.chance.choice(term.parts)
    new = replace(_other(item, 3, builder), label=item.label, slot=item.slot)
    if not term.is_dict:
        return edited(list(term.parts), new, builder.chance)
    key = builder.chance.choice([*builder.clues.keys, "a", "b", "c"])
    entries = edited(list(term.parts), replace(new, label=f"{key!r}: "), builder.chance)
    return list({entry.label: entry for entry in entries}.values())


def shorter(sequence: Term) -> Iterator[Term]:
    """The sequence less one step."""
    for at in range(len(sequence.parts) - 1):
        if at != place_of_object(sequence):
            yield sequence.without(at)


def simpler(sequence: Term) -> Iterator[Term]:
    """The sequence less one optional argument or one item."""
    for position, term in sequence.walk():
        for at, part in enumerate(term.parts):
            if _can_drop(term, part):
                yield sequence.put(position, term.without(at))


def _can_drop(term: Term, part: Term) -> bool:
    if not term.parameters:  # A collection keeps two items, or it would not show what it is for.
        return (term.head == "[" or term.is_dict) and len(term.parts) > 2
    if part.slot is None or part.slot.is_required or part.slot.is_injected:
        return False
    return bool(part.label) or part.slot.is_variadic

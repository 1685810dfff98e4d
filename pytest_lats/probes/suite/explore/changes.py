"""Random changes to a story, and the simpler stories that may do as well."""

import datetime
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from pytest_lats.probes.suite.cases import Provenance
from pytest_lats.probes.suite.explore.stories import (
    MOST_STEPS,
    Storyteller,
    place_of_object,
)
from pytest_lats.probes.values.build import from_uses
from pytest_lats.probes.values.build.builder import Builder
from pytest_lats.probes.values.build.terms import UNKNOWN, Slot, Term

_STRANGE = ("None", "'abc'", "1.5", "-1", "[]", "float('inf')", "-float('inf')", "float('nan')")
_MOST_ITEMS = 12


@dataclass(frozen=True)
class Parent:
    """A story that reached something new."""

    story: Term
    provenance: Provenance  # of its children
    kind: type | None = None  # of its object
    parts: Sequence[str] = ()  # see `stories.parts_of`


def changed(parent: Parent, teller: Storyteller) -> Term:
    told, builder = parent.story, teller.builder
    for _ in range(builder.chance.choice([1, 1, 1, 2, 3])):
        if len(told.parts) > 1 and builder.sometimes(0.3):
            told = _with_other_steps(told, parent, teller)
        elif builder.sometimes(0.12):
            told = echoed(told, parent.parts, builder.chance)
        else:
            places = told.walk()[1:]
            # A whole argument is a likelier choice than one of its items.
            weights = [1 / len(position) for position, _ in places]
            [(position, term)] = builder.chance.choices(places, weights)
            told = told.put(position, _other(term, len(position), builder))
    return told


def _with_other_steps(told: Term, parent: Parent, teller: Storyteller) -> Term:
    chance, steps = teller.chance, list(told.parts)
    first = (place_of_object(told) or 0) + 1
    at, roll = chance.randint(min(first, len(steps) - 1), len(steps) - 1), chance.random()
    counts = [n for n in teller.subject.clues.numbers if type(n) is int and 1 < n <= 100]
    if roll < 0.15 and at < len(steps) - 1:
        del steps[at]
    elif roll < 0.25 and parent.kind:
        steps[-1] = teller.last_step()
    elif roll < 0.35 and counts and "\n" not in steps[at].text and not steps[at].statements:
        times = teller.builder.literal(chance.choice(counts) + chance.choice([-1, 0]))
        steps.insert(at, Term("for _ in range(", (times, steps[at]), joint="):\n    "))
    elif roll < 0.55:
        again = steps[at]
        if again.parts and chance.random() < 0.7:
            again = again.put((0,), _other(again.parts[0], 2, teller.builder))
        steps.insert(at, again)
    elif parent.kind and (action := teller.action(parent.kind)):
        steps.insert(at, action)
    return told.with_parts(steps) if len(steps) <= MOST_STEPS else told


def echoed(told: Term, parts: Sequence[str], chance: random.Random) -> Term:
    """With an argument that names something from earlier: add it, then remove it."""
    at = chance.choice([len(told.parts) - 1, chance.randrange(len(told.parts))])
    places = [((at, *p), term) for p, term in told.parts[at].walk() if 0 < len(p) < 3]
    if not places:
        return told
    position, old = chance.choice([places[0], *places])
    is_hinted = old.slot is not None and old.slot.hint not in (UNKNOWN, Any, object)
    earlier = [term for step in told.parts[: at + 1] for _, term in step.walk()]
    values = [term for term in earlier if term.value is not UNKNOWN]
    keys = (term.label[1:-3] for term in earlier if re.fullmatch(r"'\w*': ", term.label))
    values += [Term(repr(key), value=key) for key in keys]
    if is_hinted:
        values = [term for term in values if type(term.value) is type(old.value)]
    if at > (place_of_object(told) or 0) and parts and chance.random() < 0.4:
        values = [Term(part, garbled=is_hinted) for part in parts]
    return told.put(position, chance.choice(values)) if values else told


def _other(term: Term, depth: int, builder: Builder) -> Term:
    chance, roll = builder.chance, builder.chance.random()
    is_step = depth == 1
    if roll < 0.04 and not is_step:
        return Term(chance.choice(_STRANGE), odd=True)
    if roll < 0.1 and not is_step:
        return replace(from_uses.anything(builder, term.slot or Slot("value"), 1), odd=True)
    if term.slot and roll < (0.45 if term.parts or term.value is not UNKNOWN else 1):
        return builder.draw(term.slot, max(0, depth - 2))
    if term.value is not UNKNOWN:
        new = nearby(term.value, builder.clues.constants, chance)
        turned_negative = type(new) in (int, float) and new < 0 <= (term.value or 0)
        return replace(builder.garbled(new), odd=term.odd or turned_negative)
    if term.is_sequence or term.is_dict:
        return term.with_parts(_other_items(term, builder)[:_MOST_ITEMS])
    if optional := [slot for slot in term.parameters if not slot.is_required]:
        wanted = [slot for slot in optional if slot.name in builder.clues.words]
        return builder.with_option(term, chance.choice(wanted * 3 + optional))
    return term


def _other_items(term: Term, builder: Builder) -> list[Term]:
    chance, items = builder.chance, list(term.parts)
    if not items:
        return items
    item, at = chance.choice(items), chance.randrange(len(items))
    new = replace(_other(item, 3, builder), label=item.label, slot=item.slot)
    if term.is_dict:
        label = f"{chance.choice([*builder.clues.keys, 'a', 'b', 'c'])!r}: "
        others = [each for each in items if each.label != label]
        return chance.choice(
            [[], items[:at] + items[at + 1 :], [*others, replace(new, label=label)]]
        )
    options = [[], [item], items[:at] + items[at + 1 :], items[:at], items[::-1], [*items, item]]
    options += [[*items, new], [new, *items], [*items[:at], new, *items[at:]], [item] * len(items)]
    return chance.choice([*options, chance.sample(items, len(items))])


def shorter(told: Term) -> Iterator[Term]:
    """The story less one step."""
    for at in range(len(told.parts) - 1):
        if at != place_of_object(told):
            yield told.with_parts(told.parts[:at] + told.parts[at + 1 :])


def simpler(told: Term) -> Iterator[Term]:
    """The story less one optional argument or one item."""
    for position, term in told.walk():
        for at in range(len(term.parts)):
            if _can_drop(term, at):
                yield told.put(position, term.with_parts(term.parts[:at] + term.parts[at + 1 :]))


def tidier(told: Term, builder: Builder) -> Iterator[Term]:
    """The story with a plausible value in the place of one that is not."""
    for position, term in told.walk():
        if term.slot and (term.odd or term.garbled):
            for fresh in (builder.fresh(term.slot, 1), builder.fresh(term.slot, 1)):
                if not fresh.has_odd:
                    yield told.put(position, fresh)


def _can_drop(term: Term, at: int) -> bool:
    slot = term.parts[at].slot
    if term.parameters:
        return bool(
            slot
            and not slot.is_required
            and not slot.is_injected
            and (term.parts[at].label or slot.is_variadic)
        )
    return (term.head == "[" or term.is_dict) and len(term.parts) > 2


def nearby(old: Any, known: Sequence[Any], chance: random.Random) -> Any:
    """A value like ``old``, often moved towards one of the code's constants."""
    if type(old) is bool:
        return not old
    if type(old) in (int, float):
        return _number(old, known, chance)
    if type(old) is Decimal and old.is_finite():
        return Decimal(f"{_number(float(old), known, chance):.2f}")
    if type(old) is str:
        return _text(old, known, chance)
    if isinstance(old, datetime.date):
        return old + datetime.timedelta(days=chance.choice([1, -1, 2, 7, -7, 30, -31, -365]))
    if isinstance(old, datetime.timedelta) and abs(old.days) < 10**5:
        unit = chance.choice(["days", "days", "seconds", "minutes", "hours", "microseconds"])
        step = datetime.timedelta(**{unit: _number(1, known, chance) % 10**4})
        return chance.choice([step, step, old + step, -old, old * 2])
    return chance.choice([*known, old]) if old is None else old


def _number(old: Any, known: Sequence[Any], chance: random.Random) -> Any:
    numbers = [n for n in known if type(n) in (int, type(old)) and abs(n) < 1e100]
    step = 1 if type(old) is int else chance.choice([1, 0.5, 0.1])
    near = chance.choice(numbers or [0])
    options = [0, 1, 2, -1, -old, old - step, old + step, old * 2, old * 10 + 1]
    options += [near, near, near - step, near + step, near * chance.choice([2, 3, old]), old + near]
    new = chance.choice(options)
    if not abs(new) < 1e100:
        return old
    return new if type(old) is int else round(float(new), 6) + 0.0


def _text(old: str, known: Sequence[Any], chance: random.Random) -> str:
    words = [word for word in known if type(word) is str and word] or [old[:1] or "a"]
    word, at = chance.choice(words), chance.randint(0, len(old))
    letter = chance.choice(word)
    options = [
        *("", word, old + word, old[:at] + word + old[at:], old + letter, letter + old),
        *(old[:at] + letter + old[at + 1 :], old[:at], old[at:], old[:at] + old[at + 1 :]),
        *(old[:at] + old[at : at + 1].swapcase() + old[at + 1 :], old + old[::-1], old + old),
    ]
    fields = [found.span() for found in re.finditer(r"[0-9]+", old)]
    numbers = [n for n in known if type(n) is int and 0 <= n < 10**6]
    if fields and numbers and chance.random() < 0.7:  # a field of a date or a version
        start, end = chance.choice(fields)
        near = max(numbers) if chance.random() < 0.4 else chance.choice(numbers)
        number = max(0, near + chance.choice([-1, 0, 0, 1, 1]))
        return old[:start] + str(number).zfill(min(end - start, 2)) + old[end:]
    return chance.choice(options)

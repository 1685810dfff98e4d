"""One run of a sequence, and the plainer sequences that may do the same.

A reader should meet a function's typical use first, and then that use with one thing changed. So
each argument that makes no difference is given its *usual* value: the one in the typical use.
"""

import enum
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pytest_lats.probes.suite.cases import Provenance
from pytest_lats.probes.suite.explore import changes
from pytest_lats.probes.suite.explore.comparisons import Compared
from pytest_lats.probes.suite.explore.sequences import IT, statements
from pytest_lats.probes.suite.explore.steering import outcome
from pytest_lats.probes.suite.running.module import Attempt
from pytest_lats.probes.values.build.builder import Builder
from pytest_lats.probes.values.build.terms import Position, Slot, Term
from pytest_lats.probes.values.hints import UNKNOWN

# A value at the edge of its domain: zero, one, negative, empty, a string with no word in it, or a
# path with no file.
_EDGE = re.compile(r"(^|[= ])(tmp_path|-|[01]$|[01]\.0$|None$|\[\]|\{\}|\w*\(('0\.0*')?\)|b?'\W*')")
_KEYS = ("'size': ", "'color': ", "'count': ", "'level': ")
_TEXT = Slot("text", str)  # for a string that fills no parameter, such as that of a file


@dataclass(frozen=True, eq=False)
class Trial:
    """One run of a sequence. ``covers`` and ``compared`` are of its last step."""

    sequence: Term
    provenance: Provenance
    made: Attempt
    covers: frozenset[str]
    compared: list[Compared]
    is_sound: bool  # it returned, or raised on purpose

    @cached_property
    def features(self) -> frozenset[object]:
        """Its goals, its answer, and the outcomes of its comparisons."""
        outcomes = ((each.guard, outcome(each)) for each in self.compared)
        return frozenset((*self.covers, *self.answer, *outcomes))

    @property
    def provenance_of_children(self) -> Provenance:
        return self.provenance if self.provenance.is_generated else Provenance.DRAWN

    @property
    def answer(self) -> set[str]:
        """A function that gives a truth value or an enum's member should be seen to give each."""
        value = self.made.value
        is_answer = isinstance(value, bool | enum.Enum) and not self.sequence.has_odd
        return {str(value)} if is_answer and not self.made.error else set()

    def oddness(self, builder: Builder, *, returns: bool) -> tuple[int, ...]:
        """How far it is from showing what its function is for. The first difference decides."""
        made, terms = self.made, [term for _, term in self.sequence.walk()]
        complains = bool(made.logged or made.warned or made.printed_to_stderr)
        is_standard = type(made.value).__module__ in ("builtins", "collections")
        is_empty = returns if made.value is None else is_standard and not made.value
        options = [term for term in terms if term.slot and not term.slot.is_required]
        edges = [term for term in terms if not term.parts and _EDGE.search(term.label + term.text)]
        edges += [term for term in terms if term.is_sequence and len(term.parts) == 1]
        values = [term.text for _, term in _literals(self.sequence.parts[-1])]
        return (
            complains + is_empty,
            self.sequence.has_garbled,
            sum(type(option.value) is bool for option in options),
            len(options),
            len(self.sequence.parts) if returns else 0,
            not any(term.text in builder.shown for term in terms),
            len(edges) + len(values) - len(set(values)),  # `merge(x, x)` shows as little
            -len(self.covers),
        )


class Simplifier:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        # By parameter, and by name and hint, so that a module's functions share their values.
        self._usual: dict[Slot | str, Term] = {}

    def take_as_usual(self, sequence: Term) -> None:
        for _, slot, term in _arguments(sequence):
            if not term.has_odd and not term.has_garbled:
                self._usual[slot] = term
                self._usual.setdefault(_label(slot), term)

    def plainer(self, sequence: Term) -> Iterator[Term]:
        return itertools.chain(
            changes.shorter(sequence),
            changes.simpler(sequence),
            _with_plain_keys(sequence),
            self._more_usual(sequence),
            self._tidier(sequence),
        )

    def _tidier(self, sequence: Term) -> Iterator[Term]:
        """The sequence less one entry of a dict, or with a plain value for one that is not."""
        for position, term in sequence.walk():
            for at in range(len(term.parts) if term.is_dict and len(term.parts) == 2 else 0):
                yield sequence.put(position, term.without(at))
            slot = term.slot or (_TEXT if isinstance(term.value, str) else None)
            if (
                slot
                and slot.hint in (Any, object)
                and not re.fullmatch(r"\d+|'[a-z_]+'", term.text)
            ):
                number = self._builder.literal(self._builder.chance.randint(2, 9))
                yield sequence.put(position, number)
            elif slot and not _is_plain(term, slot):
                for fresh in (self._builder.fresh(slot, 2) for _ in range(2)):
                    if not fresh.has_odd and _is_plain(fresh, slot):
                        yield sequence.put(position, fresh)

    def _more_usual(self, sequence: Term) -> Iterator[Term]:
        for position, slot, term in _arguments(sequence):
            usual = self._usual.get(slot) or self._usual.get(_label(slot))
            if usual is None:
                continue
            options, own, its = [usual], _literals(term), _literals(usual)
            if len(own) == len(its) == 1:  # such as a file's text: in the usual kind of path, then
                options.append(usual.put(its[0][0], own[0][1]))
            for option in options:
                other = sequence.put(position, option)
                if statements(other) != statements(sequence):
                    yield other


def _with_plain_keys(sequence: Term) -> Iterator[Term]:
    """The sequence with a word in the place of one key that is none, in all its dicts."""
    labels = dict.fromkeys(term.label for _, term in sequence.walk())
    free = [label for label in _KEYS if label not in labels]
    for old in labels:
        if free and old.startswith("'") and not re.fullmatch(r"'[a-z_]+': ", old):
            yield _relabelled(sequence, old, free[0])


def _relabelled(term: Term, old: str, new: str) -> Term:
    parts = tuple(_relabelled(part, old, new) for part in term.parts)
    return replace(term, parts=parts, label=new if term.label == old else term.label)


def _is_plain(term: Term, slot: Slot) -> bool:
    """Where anything is allowed, a class or an object makes a reader ask why it was chosen."""
    if term.odd or term.garbled:
        return False
    if isinstance(term.value, str):
        is_lines_in_a_dict = term.label.endswith(": ") and "\n" in term.value
        return any(map(str.isalnum, term.value)) and not is_lines_in_a_dict
    is_data = term.value is not UNKNOWN or term.is_sequence or term.is_dict
    return is_data or slot.hint is not UNKNOWN or bool(slot.uses.attributes)


def _label(slot: Slot) -> str:
    return f"{slot.name}: {slot.hint}"


def _arguments(sequence: Term) -> Iterator[tuple[Position, Slot, Term]]:
    """Those of each call, and the object that the sequence is about."""
    for position, holder in sequence.walk():
        if holder.parameters or holder.head == f"{IT} = ":
            for at, term in enumerate(holder.parts):
                if term.slot and not term.slot.is_variadic:
                    yield (*position, at), term.slot, term


def _literals(term: Term) -> list[tuple[Position, Term]]:
    return [(position, part) for position, part in term.walk() if part.value is not UNKNOWN]

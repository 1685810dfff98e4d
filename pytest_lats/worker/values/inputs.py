"""Inputs for a function, from its type hints and from the arguments that it was really given.

This runs in the confined child: resolving a hint or copying an argument runs the user's code.
"""

import copy
import inspect
import math
import operator
from collections.abc import Callable, Sequence
from itertools import combinations, permutations
from typing import Any

from hypothesis import strategies as st

from pytest_lats.worker.values.domains import hinted, hints, like, variation

Call = tuple[tuple[Any, ...], dict[str, Any]]
_Named = dict[str, Any]  # a call's arguments, by parameter

_SEQUENCES = (list, tuple, str)


def arguments(
    function: Callable[..., Any], examples: Sequence[Call]
) -> st.SearchStrategy[Call] | None:
    """Small calls in the domain that ``examples`` suggest, or None where nothing is known.

    A draw has the form of one of the examples, and shares no mutable object with them.
    """
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    if not examples:
        return _from_hints(function, parameters)
    places = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    places += [f"*{at}" for at in range(max(len(args) for args, _ in examples))]
    calls = [dict(zip(places, args, strict=False)) | kwargs for args, kwargs in examples]
    seen: dict[str, list[Any]] = {}
    for call in calls:
        for name, value in call.items():
            seen.setdefault(name, []).append(value)
    known = hints(function)
    fresh = {name: _fresh(values, known.get(name)) for name, values in seen.items()}
    matched, related = _matched_lengths(calls), _relations(calls)

    def around(at: int) -> st.SearchStrategy[Call]:
        call, count = calls[at], len(examples[at][0])
        changes = [st.fixed_dictionaries({name: fresh[name] for name in call})]
        if call:
            small = [st.fixed_dictionaries({n: variation(call[n], seen[n])}) for n in call]
            changes.append(st.sampled_from(small).flatmap(lambda change: change))

        def split(named: _Named) -> Call:
            args = tuple(named[name] for name in places[:count])
            return copy.deepcopy((args, {name: named[name] for name in examples[at][1]}))

        whole = st.one_of(changes).map(lambda change: _trimmed(call | change, matched))
        return whole.filter(related).map(split)

    return st.one_of([around(at) for at in range(len(calls))])


def literal(value: object) -> str | None:
    """Source that rebuilds a plain value with no import, or None for any other value."""
    try:
        return _literal(value)
    except (ValueError, RecursionError):
        return None


def _literal(value: Any) -> str:
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or kind in (bool, int, float, str, bytes, bytearray, range):
        return repr(value)
    if kind is complex:
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    if kind is dict:
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if kind not in (list, tuple, set, frozenset):
        raise ValueError
    items = [_literal(item) for item in value]
    if kind is list:
        return f"[{', '.join(items)}]"
    if kind is tuple:
        return f"({', '.join(items)}{',' * (len(items) == 1)})"
    braces = "{" + ", ".join(sorted(items)) + "}" if items else ""
    return braces if kind is set and items else f"{kind.__name__}({braces})"


def _from_hints(
    function: Callable[..., Any], parameters: Sequence[inspect.Parameter]
) -> st.SearchStrategy[Call] | None:
    known = hints(function.__init__ if isinstance(function, type) else function)  # type: ignore[misc]
    args, required, optional = [], {}, {}
    for p in parameters:
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            continue
        made = hinted(known[p.name]) if p.name in known else None
        if p.default is not p.empty:
            if made is None and type(p.default) in (bool, int, float, str):
                made = like([p.default])
            if made is not None and p.kind is not p.POSITIONAL_ONLY:
                optional[p.name] = made
        elif made is None:
            return None
        elif p.kind is p.KEYWORD_ONLY:
            required[p.name] = made
        else:
            args.append(made)
    return st.tuples(st.tuples(*args), st.fixed_dictionaries(required, optional=optional))


def _fresh(values: Sequence[Any], hint: Any) -> st.SearchStrategy[Any]:
    """The examples decide, unless all of them are empty and so say nothing of the items."""
    blank = all(
        value is None or (type(value) in (*_SEQUENCES, dict, set) and not value) for value in values
    )
    made = hinted(hint) if blank and hint is not None else None
    return like(values) if made is None else made


def _shared(calls: Sequence[_Named]) -> list[str]:
    return [name for name in calls[0] if all(name in call for call in calls)]


def _matched_lengths(calls: Sequence[_Named]) -> list[tuple[str, str]]:
    def can_be_cut(value: Any) -> bool:  # Text with punctuation may have a format to keep.
        return type(value) in (list, tuple) or (type(value) is str and f"{value}a".isalnum())

    names = [name for name in _shared(calls) if all(can_be_cut(call[name]) for call in calls)]
    pairs = combinations(names, 2)
    return [(a, b) for a, b in pairs if all(len(call[a]) == len(call[b]) for call in calls)]


def _trimmed(call: _Named, matched: Sequence[tuple[str, str]]) -> _Named:
    for a, b in [*matched, *matched]:  # Twice, so that the shortest of three reaches the others.
        if type(call[a]) in _SEQUENCES and type(call[b]) in _SEQUENCES:
            call[a], call[b] = call[a][: len(call[b])], call[b][: len(call[a])]
    return call


def _relations(calls: Sequence[_Named]) -> Callable[[_Named], bool]:
    """A test for what holds in every example: an index within a list, a low below a high."""

    def holds(call: _Named, a: str, compare: Callable[[Any, Any], Any], b: str) -> bool:
        if type(call[a]) is int and type(call[b]) in _SEQUENCES:
            return bool(compare(call[a], len(call[b])))
        numbers = {type(call[a]), type(call[b])} <= {int, float}
        return numbers and compare is operator.le and len(calls) > 1 and call[a] <= call[b]

    kept = [
        (a, compare, b)
        for a, b in permutations(_shared(calls), 2)
        for compare in (operator.lt, operator.le)
        if all(holds(call, a, compare, b) for call in calls)
    ]
    return lambda call: all(holds(call, *relation) for relation in kept)

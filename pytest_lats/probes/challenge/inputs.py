"""Turn the calls that the tests made into inputs that another run can repeat, and vary them.

An argument that can be written as source is *plain*, and only those are varied.
"""

import ast
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from types import FunctionType, ModuleType
from typing import Any

from pytest_lats.patch.names import mentioned
from pytest_lats.probes.challenge.functions import callee_of
from pytest_lats.probes.challenge.messages import Argument, Input, InputKind
from pytest_lats.probes.challenge.recording import RecordedCall
from pytest_lats.probes.values.calls import Arguments, Examples
from pytest_lats.probes.values.describe import without_places
from pytest_lats.probes.values.nearby import edges
from pytest_lats.probes.values.rebuilding import exact_source
from pytest_lats.probes.values.source import Names

_LONGEST_SOURCE = 5000  # characters; every input is sent to every run


@dataclass
class TestedCall:
    __test__ = False  # for pytest, which would take it for a class of tests

    input: Input
    plain: Arguments  # the arguments that can be written down, and so varied
    switches: Arguments  # the truth values that it leaves to their defaults


def tested_call(call: RecordedCall) -> TestedCall:
    values = call.arguments.restore()
    code = call.function.__code__
    positional = code.co_varnames[: code.co_argcount]
    arguments, plain, skipped_one = [], {}, False
    names: Names = {}
    for name, value in values.items():
        if name in call.defaults and name not in positional[: code.co_posonlyargcount]:
            skipped_one = True
            continue
        by_keyword = not name.startswith("*") and (skipped_one or name not in positional)
        source = _source(value, names)
        if source is None:
            is_named = isinstance(value, type | FunctionType)
            text = value.__name__ if is_named else f"<{type(value).__name__}>"
            arguments.append(Argument(name, text, is_source=False, by_keyword=by_keyword))
            continue
        arguments.append(Argument(name, source, by_keyword=by_keyword))
        if value is not None and not isinstance(value, type):
            plain[name] = value
    callee = callee_of(call.module, call.qualname, call.function)
    given = Input(InputKind.TESTED, callee, tuple(arguments), {}, call.id, size(plain))
    switches = {name: values[name] for name in sorted(call.defaults) if type(values[name]) is bool}
    return TestedCall(with_imports(given, names), plain, switches)


def variations(call: TestedCall, examples: Examples, chance: Random) -> Iterator[Input | None]:
    """Endless inputs in the domain of the examples. None stands for a draw that was of no use."""
    for kind in itertools.cycle([InputKind.NEAR, InputKind.NEAR, InputKind.LIKE]):
        draw = examples.near if kind is InputKind.NEAR else examples.like
        yield _changed(call, kind, draw(call.plain, chance))


def edge_cases(
    call: TestedCall, constants: Sequence[Any], chance: Random
) -> Iterator[Input | None]:
    """The most telling first: each argument empty or zero, then each at a constant."""
    columns = [
        [{name: edge} for edge in edges(value, constants, chance)]
        for name, value in {**call.plain, **call.switches}.items()
    ]
    for row in itertools.zip_longest(*columns):
        for change in filter(None, row):
            yield _changed(call, InputKind.EDGE, {**call.plain, **change})


def with_imports(given: Input, names: Names) -> Input:
    """The input, with the place of each of ``names`` that its source uses."""
    if not names:
        return given
    sources = [ast.parse(argument.text) for argument in given.arguments if argument.is_source]
    imports = dict(given.imports)
    for name in mentioned(sources) & names.keys():
        value = names[name]
        is_module = isinstance(value, ModuleType)
        imports[name] = (value.__name__, "") if is_module else (value.__module__, name)
    return replace(given, imports=imports)


def size(value: Any) -> float:
    """A measure of how long a call with this value may fairly take."""
    if isinstance(value, int | float):
        return float(min(1e100, abs(value)))
    if isinstance(value, list | tuple | set | frozenset | dict):
        items = value.values() if isinstance(value, dict) else value
        return len(value) + sum(map(size, items))
    return len(value) if isinstance(value, str | bytes) else 0


def _changed(call: TestedCall, kind: InputKind, values: Arguments) -> Input | None:
    names: Names = {}
    arguments = {argument.name: argument for argument in call.input.arguments}
    for name, value in values.items():
        if name in call.plain and value is call.plain[name]:
            continue
        source = _source(value, names)
        if source is None:
            return None
        known = arguments.get(name, Argument(name, "", by_keyword=True))
        arguments[name] = replace(known, text=source)
    changed = replace(call.input, kind=kind, arguments=tuple(arguments.values()), size=size(values))
    return with_imports(changed, names)


def _source(value: object, names: Names) -> str | None:
    source = exact_source(value, names)
    if source is None or len(source) > _LONGEST_SOURCE:
        return None
    # A temporary path is another in each run.
    return source if without_places(source) == source else None

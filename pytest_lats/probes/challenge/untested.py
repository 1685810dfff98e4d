"""Make up calls to functions that a patch affects and no test calls.

A function is affected if it changes, or reads a constant that does. Its arguments are built as a
suite's are. Nothing shows that they are fair, so such a call is never the ground of an objection.
"""

import importlib
import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Any

from pytest_lats.probes.challenge.functions import callee_of, functions_of
from pytest_lats.probes.challenge.inputs import TestedCall, with_imports
from pytest_lats.probes.challenge.messages import Argument, Callee, Input, InputKind, Wanted
from pytest_lats.probes.challenge.recording import RecordedCall
from pytest_lats.probes.values.hints import UNKNOWN

_MOST_CALLEES = 6  # so that each gets some ten of the inputs


def untested_calls(
    wanted: Wanted, recorded: Sequence[RecordedCall], tested: Sequence[TestedCall], chance: Random
) -> list[Iterator[Input | None]]:
    """Endless inputs for each such function. None stands for a draw that was of no use."""
    called = {(call.module, call.qualname) for call in recorded}
    callees: list[tuple[Callee, Any]] = []
    for path, module in wanted.modules.items():
        with suppress(Exception, SystemExit):  # No test may have imported it yet.
            found = _affected(path, module, wanted)
            callees += [each for each in found if (module, each[0].qualname) not in called]
    if not wanted.has_old_code:  # With no old code to compare, guessed inputs would prove nothing.
        callees = [each for each in callees if not recorded and _is_hinted(each[1])]
    return [_calls(*each, tested, chance) for each in callees[:_MOST_CALLEES]]


def _affected(path: str, module: str, wanted: Wanted) -> Iterator[tuple[Callee, Any]]:
    changed = {place.name for place in wanted.places if place.path == path}
    names = {name for place in wanted.places for name in place.read_as}
    for qualname, function in functions_of(module).items():
        is_public = not any(part.startswith("_") for part in qualname.split("."))
        if is_public and (qualname in changed or not names.isdisjoint(function.__code__.co_names)):
            yield callee_of(module, qualname, function), function


def _is_hinted(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    required = (p for p in parameters if p.default is p.empty and p.name not in ("self", "cls"))
    return all(parameter.annotation is not parameter.empty for parameter in required)


def _calls(
    callee: Callee, function: Any, tested: Sequence[TestedCall], chance: Random
) -> Iterator[Input | None]:
    # Most challenges never get here, and should not pay for these imports.
    from pytest_lats.probes.values.build.builder import Builder
    from pytest_lats.probes.values.build.catalog import Catalog
    from pytest_lats.probes.values.build.signatures import parameters
    from pytest_lats.probes.values.build.terms import Term

    def evaluate(term: Term) -> Any:
        try:
            return eval(term.text, dict(names))
        except Exception:
            return UNKNOWN

    names: dict[str, Any] = {}
    module = importlib.import_module(callee.module)
    builder = Builder(names, Catalog([module]), evaluate, chance)
    for call in tested:
        for name, value in call.plain.items():
            builder.by_name[name].append(builder.literal(value))
    slots = parameters(function, bound=callee.is_method)
    owner = vars(module).get(callee.qualname.partition(".")[0])
    takes_class = next(iter(inspect.signature(function).parameters), "") == "cls"
    while True:
        parts = list(builder.call("", slots).parts)
        if callee.is_method and isinstance(owner, type):
            made = builder.literal(owner) if takes_class else builder.instance(owner, 0)
            parts.insert(0, made or Term("None", odd=True))
        if any(part.has_odd or evaluate(part) is UNKNOWN for part in parts):
            yield None
            continue
        arguments = tuple(
            Argument(part.label.removesuffix("="), part.text, by_keyword=bool(part.label))
            for part in parts
        )
        yield with_imports(Input(InputKind.UNTESTED, callee, arguments, {}), names)

"""What to try next after one run: mend what made it fail, or go on with what it returned."""

import contextlib
import inspect
import itertools
from collections.abc import Iterator
from pathlib import PurePath

from pytest_lats.probes.suite.explore.sequences import (
    MOST_STEPS,
    SequenceGenerator,
    place_of_object,
    sequence_of,
    statements,
)
from pytest_lats.probes.suite.record.isolation import CHDIR
from pytest_lats.probes.suite.running.module import QUICK, Attempt, ModuleUnderTest
from pytest_lats.probes.values import effects
from pytest_lats.probes.values.build import stand_ins
from pytest_lats.probes.values.build.builder import Builder
from pytest_lats.probes.values.build.signatures import parameters
from pytest_lats.probes.values.build.terms import Term

_VIEWS = ("dict_keys", "dict_values", "dict_items", "KeysView", "ValuesView", "ItemsView")
_ENDLESS = 40  # items


def mended(sequence: Term, made: Attempt, generator: SequenceGenerator) -> Term | None:
    builder, error = generator.builder, made.error
    if effects.FILES in made.touched and CHDIR not in sequence.text:
        return sequence_of(Term(CHDIR), *sequence.parts)
    if error and made.in_setup:
        failed = statements(sequence)[made.at]
        at = next((at for at, step in enumerate(sequence.parts) if step.text == failed), None)
        if at is not None and at != place_of_object(sequence):
            return sequence.without(at)
    if isinstance(error, FileNotFoundError) and CHDIR in sequence.text:
        name = str(error.filename)
        if PurePath(name).name == name and name.isprintable():
            text = builder.literal(stand_ins.content(builder)[1])
            return sequence_of(
                Term(f"(tmp_path / {name!r}).write_text(", (text,), ")"), *sequence.parts
            )
    return None


def consumed(sequence: Term, made: Attempt, module: ModuleUnderTest) -> Term | None:
    """The sequence with its lazy result used up, so that the code runs. None if it has none."""
    *setup, last = sequence.parts
    kind = type(made.value)
    if inspect.iscoroutine(made.value):
        made.value.close()
        module.names.setdefault("asyncio", __import__("asyncio"))
        return sequence_of(*setup, Term("asyncio.run(", (last,), ")"))
    if issubclass(kind, contextlib.ContextDecorator) and kind.__module__ == "contextlib":
        return sequence_of(*setup, Term("with ", (last,), ":\n    pass"))
    if kind.__name__ not in _VIEWS and not (
        issubclass(kind, Iterator) and not hasattr(kind, "read")
    ):
        return None
    *lines, call = statements(sequence)
    count = module.attempt([*lines, f"len([*zip(range({_ENDLESS}), {call})])"], QUICK).value
    if count != _ENDLESS:
        return sequence_of(*setup, Term("list(", (last,), ")"))
    module.names.setdefault("islice", itertools.islice)
    return sequence_of(*setup, Term("list(islice(", (last,), ", 5))"))


def continuations(sequence: Term, made: Attempt, builder: Builder) -> Iterator[Term]:
    """Calls of the function that the sequence returned, as a decorator does."""
    *setup, last = sequence.parts
    function = made.value
    is_ours = builder.catalog.is_ours(type(function)) or inspect.isfunction(function)
    if not callable(function) or not is_ours or len(setup) > MOST_STEPS - 3:
        return
    name = "wrapped" if "function = " in sequence.text else "function"
    if f"{name} = " in sequence.text:
        return
    named = Term(f"{name} = ", (last,))
    plain = inspect.isfunction(function)
    slots = parameters(function) if plain else parameters(type(function).__call__, bound=True)
    for _ in range(6):
        call = builder.call(name, slots)
        yield sequence_of(*setup, named, call)
        yield sequence_of(*setup, named, call, call)
    for attribute, value in vars(function).items() if plain else ():
        if inspect.isfunction(value) and not attribute.startswith("_"):
            use = builder.call(f"{name}.{attribute}", parameters(value))
            yield sequence_of(*setup, named, builder.call(name, slots), use)

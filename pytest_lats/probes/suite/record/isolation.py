"""Set a case apart from the machine that it runs on, with pytest's own means."""

import copy
import os
import re
from dataclasses import dataclass, replace
from types import ModuleType

from pytest_lats.probes.suite.running.module import Attempt, ModuleUnderTest
from pytest_lats.probes.suite.running.state import ENVIRONMENT, Leftover
from pytest_lats.probes.values import effects
from pytest_lats.probes.values.source import refer, spell
from pytest_lats.worker.alarm import Timeout

CHDIR = "monkeypatch.chdir(tmp_path)"
NO_FREEZER = (
    "it reads the clock, and the project has no library that freezes it; "
    "add freezegun or time-machine to its test dependencies"
)

OWN_ENVIRONMENT = "monkeypatch.setattr(os, 'environ', {})"
_ROUNDS = 5  # each isolates what the last one showed
_MOST_VARIABLES = 4  # in one round; code that reads dozens is configured, not called


class Unrecordable(Exception):
    """No test can rely on this input. The message says why, as a clause about the subject."""


class DependsOnTheWorld(Unrecordable):
    """The call reads the clock, chance, files or the environment, and a test cannot fix those."""


@dataclass(frozen=True)
class Isolated:
    statements: tuple[str, ...]
    decorator: str = ""
    patched: tuple[str, ...] = ()  # expressions for the globals and variables that were set aside


def isolate(module: ModuleUnderTest, given: Isolated, seconds: float) -> tuple[Isolated, Attempt]:
    for _ in range(_ROUNDS):
        module.set_clock(given.decorator)
        made = module.attempt(given.statements, 10 * seconds, closely=True)
        better = _improved(module, given, made)
        if better == given:
            break
        given = better
    check_isolation(module, given.statements, made)
    return given, made


def check_isolation(module: ModuleUnderTest, statements: tuple[str, ...], made: Attempt) -> None:
    if effects.CLOCK in made.touched and not module.address.freezer:
        raise DependsOnTheWorld(NO_FREEZER)
    if made.touched == {effects.FILES}:
        raise DependsOnTheWorld("it depends on files that a test cannot put in tmp_path")
    if made.touched:
        raise DependsOnTheWorld(f"it depends on {min(made.touched - {effects.FILES})}")
    if unset := _unpinned(statements, made):
        raise DependsOnTheWorld(f"it depends on the environment variable {unset[0]}")
    if made.left:
        raise Unrecordable(f"it leaves {made.left[0].what} changed, which may break other tests")
    if made.closed_output:
        raise Unrecordable("a test of it would close stdout or stderr, which pytest needs")
    if isinstance(made.error, Timeout | MemoryError):
        raise Unrecordable("it takes too long")


def _improved(module: ModuleUnderTest, given: Isolated, made: Attempt) -> Isolated:
    freezer, before, patched = module.address.freezer, [], []
    if effects.CLOCK in made.touched and freezer:
        given = replace(given, decorator=freezer.decorator)
    if effects.FILES in made.touched:
        before.append(CHDIR)
    if Leftover(ENVIRONMENT) in made.left or effects.ADDRESS in made.touched:
        # It sets variables, or reads them all. Either way it gets an environment of its own.
        module.names.setdefault("os", os)
        before.append(OWN_ENVIRONMENT)
        patched.append("os.environ")
    else:
        unset = _unpinned(given.statements, made)[:_MOST_VARIABLES]
        before += [f"monkeypatch.delenv({name!r}, raising=False)" for name in unset]
    for leftover in made.left:
        if holder := _holder(module, leftover):
            place = f"{holder}.{leftover.name}"
            value = spell(getattr(leftover.holder, leftover.name), module.names)
            if value is None or len(value) > 40:
                value = f"{refer(copy.copy, module.names)}({place})"
            before.append(f"monkeypatch.setattr({holder}, {leftover.name!r}, {value})")
            patched.append(place)
    new = [line for line in before if line not in given.statements]
    if not new:
        return given
    kept = [
        line for line in given.statements if OWN_ENVIRONMENT not in new or ".delenv(" not in line
    ]
    return replace(given, statements=(*new, *kept), patched=(*given.patched, *patched))


def _unpinned(statements: tuple[str, ...], made: Attempt) -> list[str]:
    pinned = re.findall(r"monkeypatch\.(?:set|del)env\(['\"]([^'\"]*)", "\n".join(statements))
    return sorted(made.variables - set(pinned))


def _holder(module: ModuleUnderTest, leftover: Leftover) -> str | None:
    """A name for the module, class or object whose attribute was changed."""
    holder = leftover.holder
    if type(holder) is ModuleType:
        name = holder.__name__.rpartition(".")[2]
        for each in (name, f"{name}_module"):
            if module.names.setdefault(each, holder) is holder:
                return each
    names = (name for name, value in module.names.items() if value is holder)
    return next(names, None) if holder is not None else None

"""The probe that runs cases against mutants.

A mutant's code is swapped into the live function in a forked process, which costs a few
milliseconds where a pytest run on a rewritten file costs a hundred times that.
"""

import functools
import gc
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from pytest_lats.compat import no_warnings
from pytest_lats.worker.alarm import Timeout
from pytest_lats.worker.suite.bench import Bench
from pytest_lats.worker.suite.cases import Case, Mutant
from pytest_lats.worker.values import effects
from pytest_lats.worker.values.apart import Emit, apart

Swap = list[tuple[FunctionType, CodeType]]  # live functions, each with its mutant


class Swapper:
    def __init__(self, path: str) -> None:
        file, name = Path(path).resolve(), Path(path).name
        # The collector also finds functions that only a decorator or a table still holds.
        self._live = [
            found
            for found in gc.get_objects()
            if type(found) is FunctionType
            and found.__code__.co_filename.endswith(name)
            and Path(found.__code__.co_filename).resolve() == file
        ]

    def prepare(self, mutant: Mutant) -> Swap | None:
        """None where the mutant cannot stand in for the live function."""
        live = [f for f in self._live if f.__code__.co_qualname == mutant.qualname]
        live = [f for f in live if f.__code__.co_firstlineno == mutant.at]
        try:
            with no_warnings():
                swap = [(function, _build(mutant, function)) for function in live]
        except SyntaxError:
            return None
        fits = all(old.__code__.co_freevars == new.co_freevars for old, new in swap)
        return swap if swap and fits else None


def _build(mutant: Mutant, live: FunctionType) -> CodeType:
    # A method is compiled in a class, for super() and for names with two underscores.
    owner = mutant.qualname.split(".")[-2:-1]
    header = f"class {owner[0]}:" if owner else "if 1:" if mutant.source[0].isspace() else ""
    codes = [compile(f"{header}\n{mutant.source}", live.__code__.co_filename, "exec", 0, True)]
    for code in codes:
        codes += (each for each in code.co_consts if isinstance(each, CodeType))
    return next(code for code in codes if code.co_name == live.__code__.co_name)


@contextmanager
def swapped(swap: Swap) -> Iterator[None]:
    saved = [function.__code__ for function, _ in swap]
    for function, code in swap:
        function.__code__ = code
    try:
        yield
    finally:  # for a platform with no fork
        for (function, _), code in zip(swap, saved, strict=True):
            function.__code__ = code


def screen(payload: Mapping[str, Any], emit: Emit) -> None:
    """Emits, for each mutant that was judged in time, the places of the cases that kill it."""
    bench = Bench(payload["module"])
    swapper = Swapper(payload["path"])
    cases = [Case.from_json(case) for case in payload["cases"]]

    def sound(emit: Emit) -> None:
        emit([at for at, case in enumerate(cases) if bench.check(case, 2).value])

    events, _ = apart(sound, 60, payload["until"])
    passing = events[0] if events else []
    emit({"passing": passing})
    for at in passing:
        bench.prepare(cases[at])
    for mutant in (Mutant(**each) for each in payload["mutants"]):
        if time.time() > payload["until"]:
            return
        if (swap := swapper.prepare(mutant)) is None:
            emit({"unfit": mutant.id})
            continue
        reaching = [(at, cases[at]) for at in passing if mutant.reached_by(cases[at].covers)]
        work = functools.partial(_try, bench, swap, reaching)
        cpu = 1 + 10 * sum(case.seconds for _, case in reaching)
        deadline = min(payload["until"], time.time() + 10 * cpu)
        events, finished = apart(work, cpu, deadline) if reaching else ([], True)
        if not finished and time.time() > payload["until"]:
            return
        killers = [event["killed"] for event in events if "killed" in event]
        if not finished and events:
            killers += events[-1].values()  # the case that it never came back from
        emit({"mutant": mutant.id, "killers": killers})


def _try(bench: Bench, swap: Swap, cases: Sequence[tuple[int, Case]], emit: Emit) -> None:
    hangs = 0
    with swapped(swap), effects.watch(closely=False):
        for at, case in cases:
            emit({"started": at})
            made = bench.check(case, 0.015 + 10 * case.seconds)
            if not made.value:
                emit({"killed": at})
            hangs += isinstance(made.error, Timeout | MemoryError)
            if hangs == 3:  # each costs as much as a hundred other runs
                return

"""Turn an input into cases: run it, and write down what a test can rely on."""

import ast
import inspect
import re
import time
import traceback
from collections import Counter
from collections.abc import Coroutine, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_lats.worker.alarm import Timeout
from pytest_lats.worker.suite.bench import Attempt, Bench
from pytest_lats.worker.suite.cases import PRINTED, Case, Origin
from pytest_lats.worker.suite.measure import Meter
from pytest_lats.worker.values import effects
from pytest_lats.worker.values.describe import is_deliberate
from pytest_lats.worker.values.source import APPROX, spell

PATIENT, QUICK = 1.0, 0.02  # CPU seconds for an input that a person chose, and for a random one
_LONGEST = 240  # characters of a recorded case: nobody checks a longer one by eye


class Recorder:
    """Records the cases of one subject, and counts why inputs were set aside."""

    def __init__(self, bench: Bench, meter: Meter, function: Any, returns: bool) -> None:
        self.bench, self.meter, self.function = bench, meter, function
        self.returns = returns  # whether any `return` in the function has a value
        self.seen: dict[str, str] = {}  # what each kept case did, by its key
        self.refusals: Counter[str] = Counter()
        self.contradictions: list[dict[str, Any]] = []
        self._tried: set[str] = set()

    def record(self, case: Case) -> list[Case]:
        if case.key in self._tried and not case.documented:
            return []
        # The first call may import something.
        chosen = not self._tried or case.origin in (Origin.DOCSTRING, Origin.SHOWN, Origin.MODEL)
        self._tried.add(case.key)
        return list(self._record(case, PATIENT if chosen else QUICK, depth=0))

    def _record(self, case: Case, limit: float, depth: int) -> Iterator[Case]:
        start = time.process_time()
        with effects.watch(closely=False) as touched:
            made = self.bench.attempt(case, limit)
        case = replace(case, seconds=time.process_time() - start)
        if touched:
            self.refusals[f"it depends on {min(touched)}"] += 1
        elif isinstance(made.error, Timeout | MemoryError):
            self.refusals["it takes too long"] += 1
        elif case.documented and made.printed and made.value is None:
            # The docstring shows what was printed, and that was read as a value.
            shown = replace(case, origin=Origin.SHOWN, expected=None, raises=None)
            yield from self._record(shown, limit, depth)
        elif case.documented and not isinstance(made.value, Coroutine | Iterator):
            yield from self._documented(case, made, limit)
        elif made.error:
            yield from self._error(case, made, limit)
        elif views := list(self._views(case, made) if depth < 2 else ()):
            for view in views:
                yield from self._record(view, limit, depth + 1)
        elif (expected := spell(made.value, self.bench.names, roughly=True)) is None:
            self.refusals["its result cannot be written down"] += 1
        elif made.value is None and not self.returns and not depth and self._is_own(case):
            self.refusals["it returns nothing and changes nothing that a test can see"] += 1
        elif len(case.key + expected) > _LONGEST or "float('nan')" in expected:
            self.refusals["its result is too long to read"] += 1
        else:
            yield from self._kept(replace(case, expected=expected), made, limit)

    def _is_own(self, case: Case) -> bool:
        return f"{case.subject.rpartition('.')[2]}(" in case.call

    def _views(self, case: Case, made: Attempt) -> Iterator[Case]:
        """Other expressions to assert on, where the result itself cannot be compared."""
        value = made.value
        if inspect.iscoroutine(value):
            value.close()
            imports = (*case.imports, "import asyncio")
            yield replace(case, call=f"asyncio.run({case.call})", imports=imports)
        elif isinstance(value, Iterator):
            endless = self.bench.attempt(case, QUICK, f"len([*zip(range(41), {case.call})]) > 40")
            call = f"list(islice({case.call}, 5))" if endless.value else f"list({case.call})"
            yield replace(case, call=call, imports=(*case.imports, "from itertools import islice"))
        elif value is None and made.printed and case.call != PRINTED:
            yield replace(case, setup=(*case.setup, case.call), call=PRINTED)
        elif value is None and not self.returns:
            yield from self._changed_arguments(case)
        elif spell(value, self.bench.names) is None:
            if _is_numpy(value):
                yield replace(case, call=f"{case.call}.tolist()")
            elif type(value).__name__ in ("dict_keys", "dict_values", "dict_items"):
                yield replace(case, call=f"list({case.call})")
            else:
                for name in observable(value)[:6]:
                    yield replace(case, call=f"{case.call}.{name}")

    def _changed_arguments(self, case: Case) -> Iterator[Case]:
        call = ast.parse(case.call, mode="eval").body
        if not isinstance(call, ast.Call) or case.setup:
            return
        for at, name in zip(range(len(call.args)), parameters(self.function), strict=False):
            given = ast.unparse(call.args[at])
            args = [*call.args[:at], ast.Name(name), *call.args[at + 1 :]]
            setup = (f"{name} = {given}", ast.unparse(ast.Call(call.func, args, call.keywords)))
            view = replace(case, setup=setup, call=name)
            with effects.watch(closely=False):
                changed = self.bench.attempt(view, QUICK, f"{name} != {given}").value
            if changed is True:
                yield view

    def _error(self, case: Case, made: Attempt, limit: float) -> Iterator[Case]:
        assert made.error
        kind = type(made.error)
        named = re.search(rf"\b{kind.__name__}\b", inspect.getdoc(self.function) or "")
        raises = spell(kind, self.bench.names)
        if made.in_setup or not raises or not (named or _deliberate(made.error)):
            # A crash says that the input is outside the domain, which no test should pin down.
            self.refusals[f"it raises {kind.__name__} on the inputs that were tried"] += 1
        elif len(case.key) <= _LONGEST:
            message = _gist(made.error) if _deliberate(made.error) else ""
            yield from self._kept(replace(case, raises=raises, message=message), made, limit)

    def _documented(self, case: Case, made: Attempt, limit: float) -> Iterator[Case]:
        if made.in_setup or self.bench.imports(case) is None:
            return  # the example leans on something that the docstring does not show
        if case.raises and made.error and _names(case.raises, made.error):
            case = replace(case, raises=spell(_names(case.raises, made.error), self.bench.names))
            if not case.raises:
                return
        elif case.expected:
            case = self._as_compared(case, made)
        for kept in self._kept(case, made, limit):
            if self.bench.check(kept, limit).value:
                yield kept
            else:
                got = self.bench.describe(made).replace(APPROX, "about ", 1)
                self.contradictions.append({"case": kept.to_json(), "got": got[:200]})

    def _as_compared(self, case: Case, made: Attempt) -> Case:
        """The docstring's expectation in a test's terms: it may show a repr, or a rough float."""
        wanted = self.bench.attempt(case, QUICK, case.expected)
        expected = spell(wanted.value, self.bench.names, roughly=True) or ""
        if APPROX in expected or (type(made.value) is float and type(wanted.value) is int):
            exact = spell(wanted.value, self.bench.names) or ""
            expected = f"{APPROX}({exact})" if expected.startswith(APPROX) else expected
            case = replace(case, expected=expected, imports=(*case.imports, "import pytest"))
        if made.error or self.bench.check(case, PATIENT).value:
            return case
        if type(made.value) is float and type(wanted.value) is float:
            places = len(repr(wanted.value).partition(".")[2])
            if places > 1 and round(made.value, places) == wanted.value:  # 3.14 for pi
                return replace(case, expected=f"{APPROX}({wanted.value}, abs={1 / 10**places})")
        if type(made.value) is str and made.value == case.expected:  # its quotes were left out
            return replace(case, expected=repr(made.value))
        if type(wanted.value) is bool and (
            made.value in (0, 1) if type(made.value) is int else _is_numpy(made.value)
        ):
            return replace(case, call=f"bool({case.call})")
        shown = self.bench.attempt(case, PATIENT, f"repr({case.call})").value
        if isinstance(shown, str) and shown.replace('"', "'") == case.expected:
            return replace(case, call=f"repr({case.call})", expected=repr(shown))
        return case

    def _kept(self, case: Case, first: Attempt, limit: float) -> Iterator[Case]:
        """The case, with its coverage, if a closer look shows that it can be relied on."""
        with self.meter.measuring() as covers, effects.watch(closely=True) as touched:
            again = self.bench.attempt(case, 50 * limit)
        if case.documented:  # its call may have been rewritten since
            first = self.bench.attempt(case, limit)
        imports, seen = self.bench.imports(case), self.bench.describe(first)
        if touched:
            self.refusals[f"it depends on {min(touched)}"] += 1
        elif seen != self.bench.describe(again):
            self.refusals["it answers differently each time"] += 1
        elif imports is not None:
            self.seen[case.key] = seen
            yield replace(case, covers=frozenset(covers), imports=imports)


def parameters(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []


def observable(value: object) -> list[str]:
    """The public attributes and properties of an object."""
    kind = type(value)
    names = [*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())]
    names += [name for name in dir(kind) if isinstance(getattr(kind, name, None), property)]
    return [name for name in names if not name.startswith("_")]


def _is_numpy(value: object) -> bool:
    return type(value).__module__ == "numpy"


def _names(name: str, error: BaseException) -> type | None:
    wanted = name.rpartition(".")[2]
    return next((kind for kind in type(error).__mro__ if kind.__name__ == wanted), None)


def _deliberate(error: BaseException) -> bool:
    return is_deliberate(error) and not isinstance(error, AssertionError | NotImplementedError)


def _gist(error: BaseException) -> str:
    """The longest run of plain words in the message that the source spells out too."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    source = Path(frame.filename).read_bytes()
    best = ""
    for run in re.findall(r"[A-Za-z_][\w ,'-]*", str(error)[:200], re.ASCII):
        words = run.split(" ")[:12]
        for start in range(len(words)):
            for end in range(start + 1, min(len(words), start + 6) + 1):
                phrase = " ".join(words[start:end]).strip(" ,'")
                # One word may be in the file by chance, so it must be in the statement.
                spelt = phrase.encode() in source if " " in phrase else phrase in str(frame.line)
                if len(phrase) > len(best) and spelt:
                    best = phrase
    return best if len(best) > 3 else ""

"""The child's side of the challenge: draw calls like the tests' own, and compare the programs.

It emits ``{"running": index}`` before a program's turn, so that the controller knows which one
took the process down, and then ``{"findings": [...]}`` or ``{"note": text}``. Findings are
emitted again once their examples are shrunk.
"""

import contextlib
import inspect
import random
import time
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from hypothesis import HealthCheck, Phase, find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample, Unsatisfiable
from hypothesis.internal.conjecture import providers

from pytest_lats.compat import no_warnings
from pytest_lats.worker.alarm import Timeout, cpu_limit
from pytest_lats.worker.challenge import showing
from pytest_lats.worker.released_challenge.evidence import Evidence, Point, Row, size
from pytest_lats.worker.released_challenge.findings import Finding, ranking
from pytest_lats.worker.released_challenge.programs import Guard, Program, Reply, describe
from pytest_lats.worker.released_challenge.recording import Frozen
from pytest_lats.worker.values.domains import hints
from pytest_lats.worker.values.inputs import Call, arguments

_DRAWS = 80
_BATCH = 16
_HANGS = 3  # after which a program is called no more
_CALL_SECONDS = 0.03
_SHRINK_SECONDS = 0.25
_SETTINGS = settings(
    max_examples=_DRAWS,
    database=None,
    deadline=None,
    derandomize=False,
    phases=[Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)


class _Unfit(Exception):
    """The function cannot be challenged. The message is the note."""


class _Enough(BaseException):
    """Leaves Hypothesis, which has no limit on its time as a whole."""


class Trial:
    def __init__(
        self, payload: Mapping[str, Any], emit: Callable[[Any], None], deadline: float
    ) -> None:
        self._payload, self._emit, self._deadline = payload, emit, deadline
        self._programs: list[Program | None] = []
        self._hangs = [0] * len(payload["programs"])
        self._limit = 1.0  # CPU seconds for a call

    def hold(self, recorded: Sequence[Frozen]) -> None:
        try:
            with no_warnings(), contextlib.redirect_stdout(None):
                self._hold(recorded)
        except _Unfit as reason:
            self._emit({"note": str(reason)})
        except Exception as error:
            self._emit({"note": f"the challenge failed with {type(error).__name__}"})

    def _hold(self, recorded: Sequence[Frozen]) -> None:
        # Hypothesis would parse every loaded module of the project for constants to draw, which
        # is slow and makes the inputs depend on the candidate. It has no setting for this.
        vars(providers)["is_local_module_file"] = lambda _: False
        first = self._load()
        with first.installed():
            examples = [_without_defaults(call.thaw(), first.function) for call in recorded]
            tested = self._tested(examples)
            if recorded and not tested:
                raise _Unfit("the tests' calls cannot be made again outside the tests")
            strategy = arguments(first.function, [row.call for row in tested])
            if strategy is None:
                raise _Unfit("there is no type hint and no tested call to make inputs from")
            evidence = Evidence(
                tested,
                self._drawn(strategy, tested),
                self._payload["candidates"],
                self._payload["repair"],
                _allowed(hints(first.function).get("return", Any)),
                first.function.__doc__ or "",
            )
            points = [evidence.point(at) for at in range(evidence.candidates)]
            findings = [self._finding(evidence, at, point) for at, point in enumerate(points)]
            self._emit({"findings": [asdict(finding) for finding in findings]})
            best = ranking(findings)[0]  # Only its example is likely to be read.
            if point := points[best]:
                smallest = self._shrunk(strategy, point, evidence)
                findings[best] = self._finding(evidence, best, point, smallest)
                self._emit({"findings": [asdict(finding) for finding in findings]})

    def _load(self) -> Program:
        guard, payload = Guard(), self._payload
        for at, sources in enumerate(payload["programs"]):
            self._emit({"running": at})
            program = None
            with contextlib.suppress(Exception, SystemExit, Timeout), cpu_limit(2.0):
                program = sources and Program(
                    sources, payload["module"], payload["qualname"], guard
                )
            self._programs.append(program)
        self._emit({"running": None})
        if self._programs[0] is None:
            raise _Unfit("the function cannot be called by itself")
        return self._programs[0]

    def _tested(self, examples: Sequence[Call]) -> list[Row]:
        first = self._programs[0]
        assert first is not None
        kept, slowest = [], 0.0
        for call in examples:
            once, again = (first.call(Frozen(call), self._limit) for _ in range(2))
            if once.how == "acted":
                raise _Unfit("it writes files, starts processes or opens connections")
            if once.key != again.key:
                raise _Unfit("it gives different results for the same arguments")
            if once.returned:  # A call that is meant to raise says nothing of the domain.
                kept.append(call)
                slowest = max(slowest, again.seconds)
            if time.monotonic() > self._deadline - self._payload["seconds"] / 2:
                break
        self._limit = max(_CALL_SECONDS, 20 * slowest)
        return self._rows(kept)

    def _drawn(self, strategy: st.SearchStrategy[Call], tested: Sequence[Row]) -> list[Row]:
        calls: dict[str, Call] = {}
        self._search(strategy, lambda call: calls.setdefault(describe(call), call) is None, 2.0)
        known = {describe(row.call) for row in tested}
        # The smallest first, so that the few hangs that are waited for are those that count.
        fresh = sorted((call for key, call in calls.items() if key not in known), key=size)
        rows: list[Row] = []
        for start in range(0, len(fresh), _BATCH):
            rows += self._rows(fresh[start : start + _BATCH])
        if any(row.replies[0].how == "acted" for row in rows) and not tested:
            raise _Unfit("it writes files, starts processes or opens connections")
        if not rows:
            raise _Unfit("no new input was tried" if fresh else "the tests leave no input to vary")
        return rows

    def _rows(self, calls: Sequence[Call]) -> list[Row]:
        """Every program's reply to each call, or nothing if time runs out before all have one."""
        frozen, columns = [Frozen(call) for call in calls], []
        for at in range(len(self._programs)):
            self._emit({"running": at})
            columns.append([self._reply(at, call) for call in frozen])
        self._emit({"running": None})
        if time.monotonic() > self._deadline:
            return []
        return [
            Row(call, replies)
            for call, replies in zip(calls, zip(*columns, strict=True), strict=True)
        ]

    def _reply(self, at: int, call: Frozen) -> Reply:
        program = self._programs[at]
        if program is None or self._hangs[at] >= _HANGS or time.monotonic() > self._deadline:
            return Reply("skipped")
        reply = program.call(call, self._limit)
        self._hangs[at] += reply.how == "hung"
        return reply

    def _search(
        self, strategy: st.SearchStrategy[Call], wanted: Callable[[Call], bool], seconds: float
    ) -> None:
        """Let Hypothesis look for a wanted call and shrink it. Each search draws the same calls."""
        end = time.process_time() + seconds

        def condition(call: Call) -> bool:
            if time.process_time() > end or time.monotonic() > self._deadline:
                raise _Enough
            return wanted(call)

        with contextlib.suppress(NoSuchExample, Unsatisfiable, _Enough):
            find(strategy, condition, settings=_SETTINGS, random=random.Random(0))

    def _shrunk(self, strategy: st.SearchStrategy[Call], point: Point, evidence: Evidence) -> Row:
        rows = {describe(row.call): row for row in evidence.drawn}
        tested = {describe(row.call) for row in evidence.tested}

        def holds(call: Call) -> bool:
            if (key := describe(call)) in tested:
                return False
            if key not in rows:
                frozen = Frozen(call)
                rows[key] = Row(
                    call, tuple(self._reply(at, frozen) for at in range(len(self._programs)))
                )
            return point.holds(rows[key])

        self._search(strategy, holds, _SHRINK_SECONDS)
        return _smallest(point, list(rows.values()))

    def _finding(
        self, evidence: Evidence, at: int, point: Point | None, row: Row | None = None
    ) -> Finding:
        program, name = self._programs[at], self._payload["qualname"]
        tried = sum(bool(row.replies[at].key) for row in evidence.drawn)
        if program is None or not tried:
            return Finding(note="the function could not be called on any new input")
        found = Finding(tried, evidence.faults(at), evidence.agreement(at), evidence.changed(at))
        if point is not None:
            row = row or _smallest(point, evidence.drawn)
            found = replace(
                found,
                doubt=point.doubt and showing.sentence(point.doubt, row, at, name),
                test=showing.as_test(row, at, evidence, program, doubted=bool(point.doubt)),
            )
        original = self._programs[-1] if evidence.repair else None
        unread = program.unread() - (original.unread() if original else set())
        if found.doubt is None and unread:
            return replace(found, doubt=f"{name} never uses its argument {min(unread)}.")
        if found.doubt is None and (only := evidence.constant(at)):
            return replace(found, doubt=f"{name} gives {only[:80]} for each of {tried} new inputs.")
        return found


def _smallest(point: Point, rows: Sequence[Row]) -> Row:
    return min(filter(point.holds, rows), key=lambda row: (len(k := describe(row.call)), k))


def _without_defaults(call: Call, function: types.FunctionType) -> Call:
    """The call as the test wrote it, as far as can be told: a frame shows every default too."""
    bound = inspect.signature(function).bind(*call[0], **call[1])
    if any(
        p.kind in (p.VAR_POSITIONAL, p.POSITIONAL_ONLY) for p in bound.signature.parameters.values()
    ):
        return call
    for name, parameter in bound.signature.parameters.items():
        given = parameter.default is not parameter.empty
        if given and describe(bound.arguments[name]) == describe(parameter.default):
            del bound.arguments[name]
    return bound.args, bound.kwargs


def _allowed(hint: Any) -> frozenset[str] | None:
    """The names of the classes that a hint allows, or None where a name cannot settle it."""
    kind = typing.get_origin(hint) or hint
    if kind in (typing.Union, types.UnionType):
        parts = [_allowed(part) for part in typing.get_args(hint)]
        return None if None in parts else frozenset().union(*filter(None, parts))
    plain = isinstance(kind, type) and type(kind) is type and kind is not Any
    return frozenset([kind.__name__]) if plain else None

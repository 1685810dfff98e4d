"""The probe that finds cases: from seeds, from Hypothesis, and by nudging those it has."""

import ast
import functools
import inspect
import random
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pytest_lats.worker.suite.bench import Bench
from pytest_lats.worker.suite.cases import Case, Origin
from pytest_lats.worker.suite.measure import Meter
from pytest_lats.worker.suite.nudge import constants, nudge
from pytest_lats.worker.suite.record import Recorder
from pytest_lats.worker.suite.replay import unsteady
from pytest_lats.worker.values.apart import Emit, apart

_MOST_CASES = 160  # for one subject in one batch, since each is run against each mutant


def survey(payload: Mapping[str, Any], emit: Emit) -> None:
    """Emits the file's coverage goals, or why it cannot be tested."""
    module = payload["module"]
    try:
        bench = Bench(module)
    except (Exception, SystemExit) as error:
        emit({"unusable": f"importing {module} raises {type(error).__name__}: {error}"})
        return
    if Path(bench.module.__file__ or "").resolve() != Path(payload["path"]).resolve():
        emit({"unusable": f"`import {module}` finds another file; rename the module"})
        return
    emit({"goals": sorted(Meter(payload["path"]).goals)})


def gather(payload: Mapping[str, Any], emit: Emit) -> None:
    """Emits the steady cases, the contradicted examples, and why inputs were set aside."""
    module, until = payload["module"], payload["until"]
    bench, meter = Bench(module), Meter(payload["path"])
    if any(order["draws"] for order in payload["orders"]):
        import pytest_lats.worker.suite.scenarios  # noqa: F401  (once, before the forks)
    cases: dict[str, Case] = {}
    seen: dict[str, str] = {}
    wrong = []
    finding_ends = time.time() + 0.5 * (until - time.time())
    for at, order in enumerate(payload["orders"]):
        share = (finding_ends - time.time()) / (len(payload["orders"]) - at)
        work = functools.partial(_find, bench, meter, order, payload["seed"], time.time() + share)
        events, _ = apart(work, share + 1, min(time.time() + share + 2, until))
        found = [Case.from_json(event["case"]) for event in events if "case" in event]
        cases |= {case.key: case for case in _thinned(found, set(order["covered"]))}
        for event in events:
            seen |= event.get("seen", {})
            wrong += event.get("contradictions", [])
            if "refusals" in event:
                emit({"subject": order["subject"], "refusals": event["refusals"]})
    doubted = [Case.from_json(each["case"]) for each in wrong]
    try:
        steady = _steady(bench, [*cases.values(), *doubted], seen, until, emit)
    except subprocess.TimeoutExpired:
        return
    except ChildProcessError as error:
        emit({"unusable": f"{module} does not run in a new interpreter ({error})"})
        return
    for case in steady:
        told = [each for each, one in zip(wrong, doubted, strict=True) if one == case]
        emit({"contradiction": told[0]} if told else {"case": case.to_json()})


def _find(
    bench: Bench, meter: Meter, order: Mapping[str, Any], seed: int, until: float, emit: Emit
) -> None:
    subject, chance = order["subject"], random.Random(f"{seed} {order['subject']}")
    owner, _, name = subject.rpartition(".")
    function = getattr(bench.names.get(owner), name, None) if owner else bench.names.get(name)
    recorder = Recorder(bench, meter, function, order["returns"])
    tree = ast.parse(Path(str(bench.module.__file__)).read_bytes())
    # A docstring often quotes the values that an option takes.
    quoted = re.findall(r"[\"'`](\w{1,15})[\"'`]", inspect.getdoc(function) or "")
    known = [
        *constants(tree, order["lines"]),
        *dict.fromkeys(w for w in quoted[:8] if w not in bench.names),
    ]
    # A missed line is usually guarded by a condition on the line above it.
    near = {
        str(line): constants(tree, [line]) or constants(tree, [line - 1]) for line in order["focus"]
    }
    parents = [Case.from_json(case) for case in order["parents"]]
    covered = set(order["covered"])

    def record(case: Case) -> None:
        for kept in recorder.record(case):
            emit({"case": kept.to_json(), "seen": {kept.key: recorder.seen[kept.key]}})
            # An input that reached something new is a good place to look further from.
            novel = not kept.covers <= covered
            parents.extend([kept] * (12 if novel else kept.origin is not Origin.ODD))
            covered.update(kept.covers)

    for case in order["seeds"]:
        record(Case.from_json(case))
    emit({"contradictions": recorder.contradictions, "seen": recorder.seen})
    if order["draws"]:
        from pytest_lats.worker.suite.draw import Drawer
        from pytest_lats.worker.suite.scenarios import Scenarios

        shown = [Case.from_json(case) for case in order["examples"]]
        drawer = Drawer(bench, [case for case in shown if not case.raises], known, chance)
        halfway = (time.time() + 2 * until) / 3
        for case in Scenarios(drawer, meter, subject).cases(order["draws"]):
            record(case)
            if time.time() > halfway:
                break
    for _ in range(order["nudges"] if parents else 0):
        if time.time() > until or recorder.refusals["it takes too long"] > 20:
            break
        line = chance.choice([*near, *[""] * (1 + len(near) // 2)])
        close = [case for case in parents if line in case.covers] or parents
        if nudged := nudge(chance.choice(close), near.get(line) or known, chance):
            record(nudged)
    emit({"refusals": recorder.refusals})


def _thinned(cases: Sequence[Case], covered: set[str]) -> Iterator[Case]:
    """A fair share of the cases for each path through the code."""
    usual = covered.union(*(case.covers for case in cases if case.origin is not Origin.ODD))
    paths: dict[object, list[Case]] = defaultdict(list)
    for case in cases:
        if case.origin in (Origin.DOCSTRING, Origin.SHOWN, Origin.MODEL):
            yield case
        elif case.origin is not Origin.ODD or case.raises or not case.covers <= usual:
            paths[case.covers, case.origin].append(case)
    dealt = [case for row in zip_longest(*paths.values()) for case in row if case]
    yield from dealt[: max(_MOST_CASES, len(paths))]


def _steady(
    bench: Bench, cases: list[Case], seen: dict[str, str], until: float, emit: Emit
) -> list[Case]:
    module = bench.module.__name__
    shaky = unsteady(module, cases, seen, (1, 2), until)
    subjects = {case.subject for case in cases if case.key in shaky}
    if not subjects:
        return cases
    # The subject's other cases may have agreed by luck, as the order of a set of two often does.
    suspects = [case for case in cases if case.subject in subjects]
    unordered = {case.subject for case in suspects if case.key in shaky and _is_list(case)}
    suspects = [_sorted(c, bench, seen) if c.subject in unordered else c for c in suspects]
    still = unsteady(module, suspects, seen, range(1, 11), until)
    paths = {case.covers for case in suspects if case.key in still}
    for subject in subjects:
        emit({"subject": subject, "refusals": {"it answers differently each time": 10**6}})
    steady = [case for case in cases if case.subject not in subjects]
    return steady + [c for c in suspects if c.key not in still and c.covers not in paths]


def _is_list(case: Case) -> bool:
    return (case.expected or "").startswith("[")


def _sorted(case: Case, bench: Bench, seen: dict[str, str]) -> Case:
    """The case, blind to the order of its result."""
    made = bench.attempt(replace(case, setup=()), 1, f"sorted({case.expected})")
    if not _is_list(case) or made.error:
        return case
    case = replace(case, call=f"sorted({case.call})", expected=bench.describe(made))
    seen[case.key] = bench.describe(made)
    return case

"""Everything that has been measured about the code, and the probes that measure more."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_lats.executors.pool import Probe, Runner
from pytest_lats.redact import redact
from pytest_lats.suite.scope import Scope, body_lines
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.suite.cases import Case, Mutant, line_of

_CHILD = "pytest_lats.worker.suite"
_GRACE = 1.0  # for a probe to notice its own deadline and report


class Unusable(Exception):
    """No suite can be made. The message says why."""


@dataclass(frozen=True)
class Contradiction:
    case: Case
    got: str


@dataclass(frozen=True)
class Score:
    missed: frozenset[str]
    goals: int
    survivors: tuple[Mutant, ...]
    mutants: int

    @property
    def coverage(self) -> float:
        return 1 - len(self.missed) / self.goals if self.goals else 1.0

    @property
    def killed(self) -> float:
        return 1 - len(self.survivors) / self.mutants if self.mutants else self.coverage

    @property
    def reward(self) -> float:
        return (self.coverage + self.killed) / 2


class Lab:
    def __init__(self, runner: Runner, scope: Scope, seconds: float) -> None:
        self.runner, self.scope = runner, scope
        self.module = runner.project.module(scope.file.path)
        run = self._call("gather:survey", seconds)
        goals = [event["goals"] for event in run.events if "goals" in event]
        if not goals:
            raise Unusable(f"importing {self.module} did not finish ({run.ending})")
        self.goals = scope.goals(set(goals[0]))
        self.mutants = {mutant.id: mutant for mutant in scope.mutants(self.goals)}
        self.slips: dict[int, Mutant] = {}
        self.tests: list[str] = []  # the user's that pass and reach the code
        self.unrun = 0  # of the user's tests, for want of time
        self.unjudged = 0  # mutants left out for the same reason
        self.covered: set[str] = set()  # by the user's tests
        self.dead: set[int] = set()  # killed by them
        self.tried: set[int] = set()  # judged against generated cases
        self.kills: dict[str, set[int]] = defaultdict(set)
        self.contradictions: dict[str, Contradiction] = {}
        self.refusals: dict[str, Counter[str]] = defaultdict(Counter)

    def measure_existing(self, tests: Sequence[str], seconds: float) -> None:
        payload = self._payload(seconds, goals=sorted(self.goals), mutants=self._json(self.mutants))
        probe = Probe(f"{_CHILD}.existing:Existing", payload)
        events = self.runner.run({}, tests, timeout=seconds + _GRACE, probe=probe).events
        self.tests = [event["test"] for event in events if "test" in event]
        self.covered = {goal for event in events for goal in event.get("covers", ())} & self.goals
        self.unrun = next((event["unrun"] for event in events if "unrun" in event), len(tests))
        judged = {event["mutant"]: event["killed"] for event in events if "mutant" in event}
        self.dead = {id for id, killed in judged.items() if killed}
        # With no verdict on a mutant, a case that kills it may only repeat an existing test.
        known = {
            id: mutant
            for id, mutant in self.mutants.items()
            if id in judged or not mutant.reached_by(self.covered)
        }
        self.unjudged, self.mutants = len(self.mutants) - len(known), known

    def gather(self, orders: Sequence[Mapping[str, Any]], seed: int, seconds: float) -> list[Case]:
        events = self._call("gather:gather", seconds, orders=orders, seed=seed).events
        for event in events:
            if "refusals" in event:
                self.refusals[event["subject"]].update(event["refusals"])
            elif told := event.get("contradiction"):
                case = Case.from_json(told["case"])
                self.contradictions[case.key] = Contradiction(case, redact(told["got"]))
        cases = [Case.from_json(event["case"]) for event in events if "case" in event]
        # A module may have read a password from the environment when it was imported.
        return [case for case in cases if redact(text := f"{case.key} {case.expected}") == text]

    def screen(self, cases: Sequence[Case], ids: Iterable[int], seconds: float) -> list[Case]:
        """Learn which of these mutants each case kills. Returns the cases that pass as tests."""
        if not cases:
            return []
        given = [case.to_json() for case in cases]
        events = self._call("mutate:screen", seconds, cases=given, mutants=self._json(ids)).events
        for event in events:
            if "unfit" in event:
                self.mutants.pop(event["unfit"], None)
                self.dead.discard(event["unfit"])
            elif "mutant" in event:
                self.tried.add(event["mutant"])
                for at in event["killers"]:
                    self.kills[cases[at].key].add(event["mutant"])
        return [cases[at] for event in events for at in event.get("passing", ())]

    def score(self, cases: Sequence[Case]) -> Score:
        """Of the user's tests together with ``cases``."""
        missed = self.goals - self.covered.union(*(case.covers for case in cases))
        dead = self.dead.union(*(self.kills[case.key] for case in cases))
        survivors = [mutant for id, mutant in self.mutants.items() if id not in dead]
        survivors.sort(key=lambda mutant: (mutant.line, mutant.description))
        return Score(missed, len(self.goals), tuple(survivors), len(self.mutants))

    def own_goals(self, subject: str) -> set[str]:
        lines = body_lines(self.scope.subjects[subject])
        return {goal for goal in self.goals if line_of(goal) in lines}

    def _json(self, ids: Iterable[int]) -> list[dict[str, Any]]:
        known = self.mutants | self.slips
        return [known[id].to_json() for id in sorted(ids) if id in known]

    def _payload(self, seconds: float, **more: object) -> dict[str, object]:
        # The child may start in a folder below the root, so the path goes from there.
        project = self.runner.project
        depth = (
            len(project.command.folder.relative_to(project.root).parts)
            if (project.command.folder.is_relative_to(project.root))
            else 0
        )
        path, up = self.scope.file.path, "../" * depth
        return {"module": self.module, "path": up + path, "until": time.time() + seconds, **more}

    def _call(self, entry: str, seconds: float, **more: object) -> Run:
        probe = Probe(f"{_CHILD}.{entry}", self._payload(seconds, **more))
        run = self.runner.call({}, probe, timeout=seconds + _GRACE)
        for event in run.events:
            if "unusable" in event:
                raise Unusable(event["unusable"])
        return run

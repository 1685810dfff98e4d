"""The probe that finds cases. It gives the subjects turns, and outlives any that crashes."""

import functools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_lats.probes.suite.cases import Case, ModuleAddress, Provenance, Snippet
from pytest_lats.probes.suite.explore import repairs
from pytest_lats.probes.suite.explore.around_examples import calls_like
from pytest_lats.probes.suite.explore.comparisons import ComparisonLog
from pytest_lats.probes.suite.explore.groundwork import Groundwork
from pytest_lats.probes.suite.explore.orders import NoCase, SubjectOrder, Turn
from pytest_lats.probes.suite.explore.search import Exploration, SubjectSearch
from pytest_lats.probes.suite.explore.stories import story
from pytest_lats.probes.suite.record.isolation import Unrecordable
from pytest_lats.probes.suite.record.looks import Observer
from pytest_lats.probes.suite.record.promises import PossibleBug, check_example
from pytest_lats.probes.suite.record.recorder import CaseRecorder
from pytest_lats.probes.suite.running.forks import Deadline, forked
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.suite.running.module import PATIENT, ModuleUnderTest
from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.build.terms import Term
from pytest_lats.worker.protocol import Emit

_FOR_COVERAGE = 0.72  # of the time; the rest finds cases for the mutants to choose from
_TURN, _STALE, _LEAST_TRIES = 24, 100, 15  # tries
_PATIENCE = 700  # tries that reach nothing new, while there is something left to reach
_TRIES_FOR_A_SPARE = 3
_GRACE = 2.0  # seconds for a case that was under way at the deadline


@dataclass(frozen=True)
class Explore:
    """Emits each Case and PossibleBug, and a NoCase for a subject with none."""

    address: ModuleAddress
    orders: tuple[SubjectOrder, ...]
    seconds: float
    seed: int = 0
    searches: bool = True  # or only takes the cases that it is given
    covered: frozenset[str] = frozenset()
    helpers: tuple[frozenset[str], ...] = ()
    snippets: tuple[Snippet, ...] = ()
    spare_cases: int = 0

    def start(self, root: Path, emit: Emit) -> None:
        deadline = Deadline(self.seconds)
        module = ModuleUnderTest(root, self.address)
        meter, log = Meter(module.filename), ComparisonLog(module.filename)
        left = self
        while left.orders and not deadline.has_passed:
            work = functools.partial(left._explore, module, meter, log, deadline)
            events, finished = forked(work, deadline.left + _GRACE)
            for event in events:
                if not isinstance(event, Turn):
                    emit(event)
            if finished:
                return
            turns = [event.subject for event in events if isinstance(event, Turn)]
            if not turns:  # a fixture or an example ended the process
                left = replace(left, snippets=(), orders=left.orders if left.snippets else ())
                continue
            reason = "it takes too long" if deadline.has_passed else "it ends the process"
            emit(NoCase(turns[-1], reason))
            left = replace(left, orders=tuple(o for o in left.orders if o.name != turns[-1]))

    def _explore(
        self, module: ModuleUnderTest, meter: Meter, log: ComparisonLog, end: Deadline, emit: Emit
    ) -> None:
        groundwork = Groundwork(module, random.Random(self.seed))
        if self.searches:
            groundwork.take_fixtures()
            groundwork.take_snippets(self.snippets, Deadline(end.left / 5))
        recorder = CaseRecorder(module, meter, Observer(module.names, groundwork.constants))
        shared = Exploration(
            groundwork, recorder, log, emit, end, set(self.covered), self.helpers, self.spare_cases
        )
        subjects = [Subject(module, order.name, order.lines) for order in self.orders]
        searches = list(map(functools.partial(SubjectSearch, shared), subjects, self.orders))
        for search in searches:
            if not end.has_passed:
                emit(Turn(search.subject.name))
                self._begin(search)
        if self.searches:
            _take_turns(searches, _has_more_to_reach, Deadline(end.left * _FOR_COVERAGE))
            shared.wants_spares = True
            for search in searches:
                search.idle = 0
            _take_turns(searches, self._wants_more_cases, end)
        for search in searches:
            if not search.recorded and (reason := _why_no_case(search)):
                emit(NoCase(search.subject.name, reason))

    def _begin(self, search: SubjectSearch) -> None:
        order, groundwork = search.order, search.shared.groundwork
        search.enter()
        for case in order.given:
            _guarded(search, functools.partial(_take, search, case))
        if self.searches:
            _guarded(search, functools.partial(self._line_up, search))
            for call in groundwork.calls[order.name][:20]:
                search.add(story(call), Provenance.SHOWN)

    def _line_up(self, search: SubjectSearch) -> None:
        order, read = search.order, search.shared.groundwork.read
        for steps in order.parents:
            search.add(read(steps), Provenance.NUDGED)
        for case in order.examples:
            search.add(read([*case.setup, case.call], case.imports), Provenance.DRAWN)
        for call in calls_like(search.subject, order.examples, search.teller.chance):
            search.add(read([call]), Provenance.DRAWN)

    def _wants_more_cases(self, search: SubjectSearch) -> bool:
        return search.idle < _LEAST_TRIES + _TRIES_FOR_A_SPARE * self.spare_cases


def _has_more_to_reach(search: SubjectSearch) -> bool:
    return search.idle < _PATIENCE and search.has_more_to_reach


def _take_turns(
    searches: Sequence[SubjectSearch], goes_on: Callable[[SubjectSearch], bool], end: Deadline
) -> None:
    while searches and not end.has_passed:
        for search in searches:
            # A subject that has long found nothing gets shorter turns.
            tries = _TURN if search.idle < _STALE else _TURN // 3
            turn = Deadline(2 * end.left / len(searches))
            if end.has_passed:
                return
            search.shared.emit(Turn(search.subject.name))
            search.enter()
            while tries and goes_on(search) and not (turn.has_passed or search.is_hopeless):
                _guarded(search, search.step)
                tries -= 1
        searches = [search for search in searches if goes_on(search) and not search.is_hopeless]


def _guarded(search: SubjectSearch, work: Callable[[], object]) -> None:
    """The project's objects may raise anything when they are looked at. That costs one try."""
    try:
        work()
    except Unrecordable as refusal:
        search.refusals[str(refusal)] += 1
    except Exception as error:
        search.faults[f"{type(error).__name__}: {error}"] += 1


def _take(search: SubjectSearch, case: Case) -> None:
    shared, module = search.shared, search.subject.module
    told = shared.groundwork.read([*case.setup, case.call], case.imports)
    if not case.documented:
        search.try_story(told, case.provenance)
        return
    made = module.attempt([*case.setup, case.call], PATIENT, imports=case.imports)
    if made.printed and made.value is None:  # the docstring shows what is printed, not a value
        search.try_story(told, Provenance.SHOWN)
        return
    bare = story(*map(Term, (*case.setup, case.call)))
    if not made.error and (whole := repairs.consumed(bare, made, module)):
        case = replace(case, call=whole.parts[-1].text)
    checked = check_example(shared.recorder, case)
    if isinstance(checked, PossibleBug):
        shared.emit(checked)
    else:
        search.note_case(checked)


def _why_no_case(search: SubjectSearch) -> str | None:
    subject, teller = search.subject, search.teller
    refusals = [reason for reason, _ in search.refusals.most_common()]
    # One look at the clock or a file says more than many inputs of the wrong type.
    refusals.sort(key=lambda reason: not reason.startswith(("it depends", "it reads")))
    crashes = +search.crashes
    if refusals:
        return refusals[0]
    if crashes:
        reason = f"it raises {crashes.most_common(1)[0][0]} on the inputs that were tried"
        if subject.lacks_hints:
            return f"{reason}; add type hints or a docstring example"
        return f"{reason}; add a docstring example, or a fixture for its arguments"
    if search.faults:
        return f"looking at it raises {search.faults.most_common(1)[0][0]}"
    if not search.has_tried:
        return None
    if subject.owner and teller.needs_object:
        owner = subject.owner.__name__
        if not teller.classes:
            return f"{owner} is abstract, and no subclass of it was found"
        if teller.builder.unbuilt[subject.owner.__qualname__]:
            return f"no {owner} could be built; add a fixture or a docstring example that makes one"
    return "no input was found that runs it"

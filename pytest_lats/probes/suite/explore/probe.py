"""The probe that finds cases. It gives the subjects turns, and outlives any that crashes."""

import functools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_lats.probes.suite.cases import Case, ModuleAddress, Mutant, Provenance, Snippet
from pytest_lats.probes.suite.explore import repairs
from pytest_lats.probes.suite.explore.around_examples import calls_like
from pytest_lats.probes.suite.explore.comparisons import ComparisonLog
from pytest_lats.probes.suite.explore.keeping import Exploration
from pytest_lats.probes.suite.explore.killing import MutantKiller
from pytest_lats.probes.suite.explore.orders import NoCase, SubjectOrder, Turn
from pytest_lats.probes.suite.explore.search import SubjectSearch
from pytest_lats.probes.suite.explore.seeds import Seeds
from pytest_lats.probes.suite.explore.sequences import sequence_of
from pytest_lats.probes.suite.explore.trials import Simplifier
from pytest_lats.probes.suite.record.isolation import Unrecordable
from pytest_lats.probes.suite.record.looks import Observer
from pytest_lats.probes.suite.record.promises import PossibleBug, check_example
from pytest_lats.probes.suite.record.recorder import CaseRecorder
from pytest_lats.probes.suite.running.deadline import Deadline
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.suite.running.module import PATIENT, ModuleUnderTest
from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.apart import forked
from pytest_lats.probes.values.build.terms import Term
from pytest_lats.worker.protocol import Emit

# Shares of the time that is left, at most. A mutant on a line that never runs cannot be killed.
_FOR_FIRST_TURNS, _FOR_COVERAGE, _FOR_MUTANTS = 0.35, 0.35, 0.7
_IDLE_PASSES = 2  # in a row with no new case, after which the search ends
_TURN = 24  # tries: enough to pay for changing the subject
_FEWEST_TRIES = 8  # in a turn, however little time is left for it
_STALE = 100  # tries that reach nothing new, after which a subject's turns are shorter
_PATIENCE = 700  # and after which it is given up
_FIRST_TURN = 120  # tries to choose a typical use from, even if the first reaches everything
_GRACE = 2.0  # seconds for a case that was under way at the deadline


@dataclass(frozen=True)
class Explore:
    """Emits each Case and PossibleBug, and a NoCase for a subject with none."""

    address: ModuleAddress
    orders: tuple[SubjectOrder, ...]
    seconds: float
    passes: int = 1  # for coverage and then for mutants. With none, it only takes what it is given
    covered: frozenset[str] = frozenset()
    helpers: tuple[frozenset[str], ...] = ()
    snippets: tuple[Snippet, ...] = ()
    samples: tuple[str, ...] = ()  # the texts of files, as the docs show them
    mutants: tuple[Mutant, ...] = ()  # that are alive

    def start(self, root: Path, emit: Emit) -> None:
        deadline = Deadline(self.seconds)
        module = ModuleUnderTest(root, self.address)
        meter, log = Meter(module.filename), ComparisonLog(module.filename)

        def pass_on(event: object) -> None:
            if not isinstance(event, Turn):
                emit(event)

        left = self
        while left.orders and not deadline.has_passed:
            work = functools.partial(left._explore, module, meter, log, deadline)
            events, finished = forked(work, deadline.left + _GRACE, pass_on)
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
        seeds = Seeds(module, random.Random(0))
        if self.passes:
            seeds.take_fixtures()
            seeds.take_samples(self.samples)
            seeds.take_snippets(self.snippets, Deadline(end.left / 5))
        recorder = CaseRecorder(module, meter, Observer(module, seeds.constants))
        simplifier, covered = Simplifier(seeds.builder), set(self.covered)
        shared = Exploration(seeds, simplifier, recorder, log, emit, end, covered, self.helpers)
        subjects = [Subject(module, order.name, order.lines) for order in self.orders]
        searches = list(map(functools.partial(SubjectSearch, shared), subjects, self.orders))
        first_turns = Deadline(end.left * _FOR_FIRST_TURNS)
        for at, search in enumerate(searches):
            if not end.has_passed:
                self._first_turn(search, first_turns.left / (len(searches) - at))
        killer, idle = MutantKiller(shared, self.mutants), 0
        for _ in range(self.passes):
            found = len(shared.cases)
            _one_pass(searches, killer, end)
            idle = idle + 1 if len(shared.cases) == found else 0
            if end.has_passed or idle == _IDLE_PASSES or not killer.has_survivors:
                break
        for search in searches:
            if not search.keeper.recorded and (reason := _why_no_case(search)):
                emit(NoCase(search.subject.name, reason))

    def _first_turn(self, search: SubjectSearch, seconds: float) -> None:
        _start_turn(search)
        for case in search.order.given:
            _guarded(search, functools.partial(_take, search, case))
        if self.passes:
            _guarded(search, functools.partial(_line_up, search))
            _take_steps(
                search, _FIRST_TURN if search.order.is_untested else _TURN, Deadline(seconds)
            )
            _guarded(search, search.keeper.end_first_turn)


def _line_up(search: SubjectSearch) -> None:
    order, seeds = search.order, search.shared.seeds
    for call in seeds.calls[order.name]:
        search.add(sequence_of(call), Provenance.SHOWN)
    for case in order.examples:
        search.add(seeds.read([*case.setup, case.call], case.imports), Provenance.DRAWN)
    for source in calls_like(search.subject, order.examples, search.generator.chance):
        search.add(seeds.read([source]), Provenance.DRAWN)


def _one_pass(searches: Sequence[SubjectSearch], killer: MutantKiller, end: Deadline) -> None:
    def has_gaps(search: SubjectSearch) -> bool:
        return search.idle < _PATIENCE and search.aim_at_gaps()

    for search in searches:
        search.start_afresh()
    _take_turns(
        searches,
        has_gaps,
        Deadline(end.left * _FOR_COVERAGE),
        lambda search: search.keeper.record_typical_use(),
    )
    for search in searches:
        search.idle = 0
    killer.start_afresh()
    _take_turns(
        searches, killer.has_work_for, Deadline(end.left * _FOR_MUTANTS), killer.take_trials
    )


def _take_turns(
    searches: Sequence[SubjectSearch],
    goes_on: Callable[[SubjectSearch], bool],
    end: Deadline,
    after_turn: Callable[[SubjectSearch], None],
) -> None:
    while searches := [search for search in searches if goes_on(search) and not search.is_hopeless]:
        for search in searches:
            if end.has_passed:
                return
            _start_turn(search)
            tries = _TURN if search.idle < _STALE else _FEWEST_TRIES
            _take_steps(search, tries, Deadline(2 * end.left / len(searches)))
            _guarded(search, functools.partial(after_turn, search))


def _take_steps(search: SubjectSearch, tries: int, end: Deadline) -> None:
    for at in range(tries):
        if not search.is_hopeless and (at < _FEWEST_TRIES or not end.has_passed):
            _guarded(search, search.step)


def _start_turn(search: SubjectSearch) -> None:
    search.shared.emit(Turn(search.subject.name))
    search.enter()


def _guarded(search: SubjectSearch, work: Callable[[], object]) -> None:
    """The project's objects may raise anything when they are looked at. That costs one try."""
    try:
        work()
    except Unrecordable as refusal:
        search.keeper.note_refusal(refusal)
    except Exception as error:
        search.faults[f"{type(error).__name__}: {error}"] += 1


def _take(search: SubjectSearch, case: Case) -> None:
    shared, module = search.shared, search.subject.module
    sequence = shared.seeds.read([*case.setup, case.call], case.imports)
    if not case.documented:
        search.try_sequence(sequence, case.provenance)
        return
    made = module.attempt([*case.setup, case.call], PATIENT, imports=case.imports)
    if made.printed and made.value is None:  # the docstring shows what is printed, not a value
        search.try_sequence(sequence, Provenance.SHOWN)
        return
    bare = sequence_of(*map(Term, (*case.setup, case.call)))
    if not made.error and (whole := repairs.consumed(bare, made, module)):
        case = replace(case, call=whole.parts[-1].text)
    checked = check_example(shared.recorder, case)
    if isinstance(checked, PossibleBug):
        shared.emit(checked)
    else:
        search.keeper.note_case(checked)


def _why_no_case(search: SubjectSearch) -> str | None:
    subject, generator = search.subject, search.generator
    if refusal := search.keeper.main_refusal:
        return refusal
    if crashes := +search.crashes:  # The plus drops the counts of zero.
        reason = f"it raises {crashes.most_common(1)[0][0]} on the inputs that were tried"
        if subject.lacks_hints:
            return f"{reason}; add type hints or a docstring example"
        return f"{reason}; add a docstring example, or a fixture for its arguments"
    if search.faults:
        return f"looking at it raises {search.faults.most_common(1)[0][0]}"
    if not search.tries:
        return None
    if subject.owner and generator.needs_object:
        owner = subject.owner.__name__
        if not generator.classes:
            return f"{owner} is abstract, and no subclass of it was found"
        if generator.builder.unbuilt[subject.owner.__qualname__]:
            return f"no {owner} could be built; add a fixture or a docstring example that makes one"
    return "no input was found that runs it"

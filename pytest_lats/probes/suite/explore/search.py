"""One subject's search: try stories, keep those that reach something new, and change those."""

import builtins
import itertools
import keyword
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from pytest_lats.probes.suite.cases import Case, Provenance, snake_case
from pytest_lats.probes.suite.explore import changes, repairs, stories
from pytest_lats.probes.suite.explore.changes import Parent
from pytest_lats.probes.suite.explore.comparisons import Compared, ComparisonLog, Guard
from pytest_lats.probes.suite.explore.groundwork import Groundwork
from pytest_lats.probes.suite.explore.orders import SubjectOrder
from pytest_lats.probes.suite.explore.steering import Steering, distance, outcome
from pytest_lats.probes.suite.explore.stories import IT, Storyteller, statements
from pytest_lats.probes.suite.record.errors import is_expected
from pytest_lats.probes.suite.record.isolation import Unrecordable, check_isolation
from pytest_lats.probes.suite.record.recorder import CaseRecorder
from pytest_lats.probes.suite.running.forks import Deadline
from pytest_lats.probes.suite.running.module import PATIENT, QUICK, Attempt
from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.build.terms import Term
from pytest_lats.probes.values.describe import describe
from pytest_lats.worker.alarm import Timeout
from pytest_lats.worker.protocol import Emit

_MOST_REPAIRS = 4  # in a row
_MOST_AIMED = 24  # stories from the comparisons of one run
_MOST_SIMPLER = 8
_MOST_TIMEOUTS = 15
_UNIDIOMATIC = re.compile(r"[=!]= (None|True|False)$")
_TRIES_IN_A_RECORDING = 12  # what it costs


@dataclass
class Exploration:
    """What the searches of one module share."""

    groundwork: Groundwork
    recorder: CaseRecorder
    log: ComparisonLog
    emit: Emit
    deadline: Deadline
    covered: set[str]  # by any case or existing test
    helpers: Sequence[frozenset[str]]  # the goals of each function that is no subject
    spare_cases: int  # that a subject may have beyond those that reach something new
    wants_spares: bool = False  # which wait until coverage has had its time
    openings: dict[type, list[Term]] = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class _Trial:
    story: Term
    made: Attempt
    covers: frozenset[str]
    compared: list[Compared]
    is_sound: bool  # it returned, or raised on purpose

    def ends_as(self, other: "_Trial") -> bool:
        endings = ((t.made.value, t.made.error, t.made.scope.get(IT)) for t in (self, other))
        return self.covers == other.covers and len(set(map(describe, endings))) == 1

    @cached_property
    def features(self) -> frozenset[object]:
        """Its goals, and the outcomes of its comparisons."""
        return frozenset((*self.covers, *((each.guard, outcome(each)) for each in self.compared)))


class SubjectSearch:
    def __init__(self, shared: Exploration, subject: Subject, order: SubjectOrder) -> None:
        self.shared, self.subject, self.order = shared, subject, order
        self._module, self._builder = subject.module, shared.groundwork.builder
        self.teller = Storyteller(subject, self._builder)
        self._steering = Steering(self._builder, shared.groundwork.constants)
        self._mentioned = shared.groundwork.mentioned_by(subject)
        self.refusals: Counter[str] = Counter()
        self.crashes: Counter[str] = Counter()  # by the class of the error
        self.faults: Counter[str] = Counter()  # errors outside any case
        self.recorded = set(order.reached)  # the goals that its cases reach
        self.idle = 0  # tries since anything new was reached
        self.has_tried = False
        self._timeouts = 0
        self._decorator = ""
        self._tried: set[tuple[str, ...]] = set()
        self._features: set[object] = set()
        self._sound_features: set[object] = set()
        self._aims: Counter[Guard] = Counter()
        self._descents: Counter[Guard] = Counter()
        self._spares: Counter[frozenset[str]] = Counter()  # by their paths
        self._parents: list[Parent] = []
        self._to_descend: deque[tuple[Term, Guard, float]] = deque()
        self._postponed: deque[tuple[_Trial, Provenance]] = deque()
        self._postponed_features: set[object] = set()
        self._waiting: deque[tuple[Term, Provenance]] = deque()

    def enter(self) -> None:
        """Make the shared builder and clock this subject's."""
        self._builder.clues, self._builder.mentioned = self.subject.clues, self._mentioned
        self._module.set_clock(self._decorator)

    def add(self, told: Term, provenance: Provenance) -> None:
        self._waiting.append((told, provenance))

    @property
    def is_hopeless(self) -> bool:
        return self._timeouts > _MOST_TIMEOUTS

    @property
    def has_more_to_reach(self) -> bool:
        """In its own body, or in a helper that it has run."""
        if not self.recorded or not self.order.goals <= self.shared.covered:
            return True
        helpers = (goals for goals in self.shared.helpers if not self._features.isdisjoint(goals))
        return any(not goals <= self.shared.covered for goals in helpers)

    def step(self) -> None:
        chance = self._builder.chance
        self.idle, self.has_tried = self.idle + 1, True
        if self._postponed and self.shared.wants_spares:
            self._keep(*self._postponed.popleft())
        elif self._waiting and chance.random() < 0.8:
            self.try_story(*self._waiting.popleft())
        elif self._to_descend and chance.random() < 0.3:
            self._descend()
        elif self._parents and chance.random() < 0.7:
            # The later parents are the ones that went further.
            parent = chance.choice(self._parents[chance.choice([0, len(self._parents) // 2]) :])
            self.try_story(changes.changed(parent, self.teller), parent.provenance)
        elif told := self.teller.tell(self._openings()):
            if len(told.parts) > 1 and chance.random() < 0.4:
                told = changes.echoed(told, (), chance)
            self.try_story(told, Provenance.NUDGED if self.order.examples else Provenance.DRAWN)

    def _openings(self) -> list[Term]:
        if not self.teller.needs_object or not self.teller.classes:
            return []
        return self.shared.openings[self._builder.chance.choice(self.teller.classes)]

    def try_story(self, told: Term, provenance: Provenance) -> _Trial | None:
        trial = None
        for _ in range(_MOST_REPAIRS):
            lines = statements(told)
            if lines in self._tried or self.shared.deadline.has_passed:
                break
            self._tried.add(lines)
            trial = self._run(told, provenance)
            made = trial.made
            if not made.error and (whole := repairs.consumed(told, made, self._module)):
                told = whole
                continue
            self._consider(trial, provenance)
            mended = repairs.mended(told, made, self.teller) if made.error or made.touched else None
            if mended is None:
                break
            told = mended
        return trial

    def _run(self, told: Term, provenance: Provenance) -> _Trial:
        # The first call may import something.
        seconds = QUICK if provenance.is_generated and len(self._tried) > 2 else PATIENT
        meter = self.shared.recorder.meter

        def forget() -> None:  # or a step would stay in a story for what it reaches by the way
            meter.forget()
            self.shared.log.take()

        made = self._module.attempt(statements(told), seconds, meter=meter, before_last=forget)
        is_sound, covers = not made.touched, frozenset(made.covers)
        if made.error:
            is_sound &= not made.in_setup and is_expected(made.error, self.subject, covers)
        return _Trial(told, made, covers, self.shared.log.take(), is_sound)

    def _consider(self, trial: _Trial, provenance: Provenance) -> None:
        if not trial.is_sound:
            self._note_failure(trial)
        is_elsewhere = self.order.goals and self.order.goals.isdisjoint(trial.covers)
        if is_elsewhere or trial.made.in_setup:
            return
        is_new = not trial.features <= self._features
        self._features |= trial.features
        kept = self._keep(trial, provenance) if trial.is_sound else None
        if (kept or is_new) and not isinstance(trial.made.error, Timeout | MemoryError):
            self._go_on_from(kept or trial, provenance)

    def _keep(self, trial: _Trial, provenance: Provenance) -> _Trial | None:
        """Record the trial if it adds anything. Returns it, simplified, if it is the first to."""
        gain = (trial.covers - self.shared.covered) | (trial.covers & self.order.goals)
        gain -= self.recorded
        is_wanted = self.order.focus is None or not self.order.focus.isdisjoint(trial.covers)
        is_usual = is_wanted and not trial.story.has_odd
        new = gain or (trial.features - self._sound_features if is_usual else frozenset())
        most = self.shared.spare_cases
        has_room = self._spares.total() < most and self._spares[trial.covers] < most / 3
        if provenance.is_generated:
            if _UNIDIOMATIC.search(trial.story.parts[-1].text):
                return None
            if not new and not (is_usual and has_room):
                return None
            if not gain and not self.shared.wants_spares:
                self._postpone(trial, provenance, is_new=bool(new))
                return None
            trial = self._simplest(trial, new)
            if trial.story.has_odd or trial.story.has_garbled:
                provenance = Provenance.ODD if trial.story.has_odd else Provenance.NUDGED
        if not self._record(trial, provenance):
            return None
        self._sound_features |= trial.features
        if gain:
            self.idle = 0
        if not new:
            self._spares[trial.covers] += 1
        return trial if new else None

    def _postpone(self, trial: _Trial, provenance: Provenance, *, is_new: bool) -> None:
        if is_new and not trial.features <= self._postponed_features:
            self._postponed_features |= trial.features
            self._postponed.appendleft((trial, provenance))
        elif len(self._postponed) < self.shared.spare_cases:
            self._postponed.append((trial, provenance))

    def _simplest(self, trial: _Trial, needed: Set[object]) -> _Trial:
        """With nothing ``needed``, it loses only the steps that make no difference."""

        def others(told: Term) -> Iterator[Term]:
            if not needed:
                return changes.shorter(told)
            tidier = changes.tidier(told, self._builder)
            return itertools.chain(changes.shorter(told), changes.simpler(told), tidier)

        waiting = others(trial.story)
        for _ in range(_MOST_SIMPLER):
            if (told := next(waiting, None)) is None:
                break
            other = self._run(told, Provenance.NUDGED)
            does_as_well = needed <= other.features if needed else other.ends_as(trial)
            if other.is_sound and does_as_well:
                trial, waiting = other, others(told)
        return trial

    def _record(self, trial: _Trial, provenance: Provenance) -> bool:
        steps = statements(trial.story)
        name = self._name_for(trial.made.scope.get(IT), steps)
        made_by = next(
            (line.partition(" = ")[2] for line in steps if line.startswith(f"{IT} = ")), ""
        )
        if made_by in self._module.fixtures:  # which needs no second name
            name = made_by
        named = (line.replace(IT, name) for line in steps)
        *setup, call = (line for line in named if line != f"{name} = {name}")
        draft = Case(self.subject.name, call, tuple(setup), provenance, steps=steps)
        draft = replace(draft, decorator=self._decorator, seconds=trial.made.seconds)
        try:
            case = self.shared.recorder.record(self.subject, draft, QUICK + trial.made.seconds)
        except Unrecordable as refusal:
            self.refusals[str(refusal)] += 1
            self.idle += _TRIES_IN_A_RECORDING
            self._module.set_clock(self._decorator)
            return False
        self._decorator = case.decorator
        self.note_case(case)
        if not trial.made.error:
            self._builder.learn(trial.story)
        return True

    def note_case(self, case: Case) -> None:
        self.recorded |= case.covers
        self.shared.covered |= case.covers
        self.shared.emit(case)

    def _name_for(self, made: object, steps: Sequence[str]) -> str:
        names = (snake_case(type(made).__name__), "instance", "subject")
        taken = {*self._module.names, *self._module.fixtures, *vars(builtins), *keyword.kwlist}
        taken |= {"result", *(step.partition(" = ")[0] for step in steps)}
        return next((n for n in names if n not in taken and len(n) > 1), "obj")

    def _note_failure(self, trial: _Trial) -> None:
        made = trial.made
        self._timeouts += isinstance(made.error, Timeout | MemoryError)
        try:
            check_isolation(self._module, (), replace(made, variables=set(), left=[]))
        except Unrecordable as refusal:
            self.refusals[str(refusal)] += 1
        else:
            self.crashes[type(made.error).__name__] += not made.in_setup

    def _go_on_from(self, trial: _Trial, provenance: Provenance) -> None:
        provenance = provenance if provenance.is_generated else Provenance.DRAWN
        told, made = trial.story, trial.made
        kind = type(made.scope[IT]) if IT in made.scope else None
        parts = stories.parts_of(made.scope[IT]) if kind else ()
        self._parents.append(Parent(told, provenance, kind, parts))
        if (
            kind
            and not made.error
            and not told.has_odd
            and len(told.parts) < stories.MOST_STEPS // 2
        ):
            self.shared.openings[kind].append(told)
        if not made.error:
            for longer in repairs.continuations(told, made, self._builder):
                self.add(longer, Provenance.DRAWN)
        # The last comparisons are the ones that stopped it.
        last = {each.guard: each for each in trial.compared}
        open_ones = [each for each in reversed(last.values()) if self._aims[each.guard] < 4]
        self._aims.update(each.guard for each in open_ones)
        aimed = (self._steering.substitutions(told, each) for each in open_ones)
        untried = (s for s in itertools.chain(*aimed) if statements(s) not in self._tried)
        for each in itertools.islice(untried, _MOST_AIMED):
            self.add(each, provenance)
        for compared in reversed(trial.compared):
            guard, gap = compared.guard, distance(compared)
            if gap and not self._is_settled(guard) and self._descents[guard] < 3:
                self._descents[guard] += 1
                self._to_descend.append((told, guard, gap))

    def _descend(self) -> None:
        told, guard, gap = self._to_descend.popleft()
        if not self._is_settled(guard):
            self._steering.descend(told, guard, gap, self._gap)

    def _is_settled(self, guard: Guard) -> bool:
        """Whether its left side has been below, at and above its right."""
        return all((guard, sign) in self._features for sign in (-1, 0, 1))

    def _gap(self, told: Term, guard: Guard) -> float | None:
        trial = self.try_story(told, Provenance.DRAWN) or self._run(told, Provenance.NUDGED)
        gaps = (distance(each) for each in trial.compared if each.guard is guard)
        return min((gap for gap in gaps if gap is not None), key=abs, default=None)

"""One subject's search: try sequences, keep those that reach something new, and change those.

This is coverage-guided fuzzing. What counts as new is a line, a branch, or an outcome of one of the
code's comparisons. A sequence becomes a case if it reaches a new line or branch. In the first turn
the cases are held back until the typical use is known, since they are written to be like it.
"""

import builtins
import keyword
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pytest_lats.probes.suite.cases import Case, Provenance, line_of, snake_case
from pytest_lats.probes.suite.explore import changes, repairs, sequences
from pytest_lats.probes.suite.explore.changes import Parent
from pytest_lats.probes.suite.explore.comparisons import Compared, ComparisonLog, Guard
from pytest_lats.probes.suite.explore.orders import SubjectOrder
from pytest_lats.probes.suite.explore.seeds import Seeds
from pytest_lats.probes.suite.explore.sequences import IT, SequenceGenerator, statements
from pytest_lats.probes.suite.explore.steering import Steering, distance
from pytest_lats.probes.suite.explore.trials import Simplifier, Trial
from pytest_lats.probes.suite.record.errors import is_expected
from pytest_lats.probes.suite.record.isolation import Unrecordable, check_isolation
from pytest_lats.probes.suite.record.recorder import CaseRecorder
from pytest_lats.probes.suite.running.deadline import Deadline
from pytest_lats.probes.suite.running.module import PATIENT, QUICK
from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.build.from_hints import defies_its_hint
from pytest_lats.probes.values.build.terms import Term
from pytest_lats.worker.alarm import Timeout
from pytest_lats.worker.protocol import Emit

_MOST_REPAIRS = 4  # in a row: enough for a folder, a file and a key or two
_MOST_AIMED = 5  # comparisons of a new run, and changes for each: in all, one turn's worth
_MOST_DESCENTS = 3  # at one comparison, which may not depend on the input at all
_MOST_SIMPLER = 36  # tries to simplify one sequence: a few for each of its parts
_MOST_TIMEOUTS = 15  # each costs as much as a hundred other tries
_MOST_REFUSALS = 6  # to record one path through the code, in one pass: each costs a dozen tries
_MOST_TRIALS = 48  # that wait to meet the mutants, beside those that did something new
_MOST_TYPICAL = 4  # candidates for the typical use, as the best may not be recordable


@dataclass
class Exploration:
    """What the searches of one module share."""

    seeds: Seeds
    simplifier: Simplifier
    recorder: CaseRecorder
    log: ComparisonLog
    emit: Emit
    deadline: Deadline
    covered: set[str]  # by any case or existing test
    helpers: Sequence[frozenset[str]]  # the goals of each function that is no subject
    cases: list[Case] = field(default_factory=list)
    # Sequences that leave an object in some state, for any of its methods to go on from.
    prefixes: dict[type, list[Term]] = field(default_factory=lambda: defaultdict(list))


class SubjectSearch:
    def __init__(self, shared: Exploration, subject: Subject, order: SubjectOrder) -> None:
        self.shared, self.subject, self.order = shared, subject, order
        self._module, self._builder = subject.module, shared.seeds.builder
        self.generator = SequenceGenerator(subject, self._builder)
        self._steering = Steering(self._builder, shared.seeds.constants)
        self._mentioned = shared.seeds.mentioned_by(subject)
        self.refusals: Counter[str] = Counter()
        self.crashes: Counter[str] = Counter()  # by the class of the error
        self.faults: Counter[str] = Counter()  # errors outside any case
        self.recorded: set[str] = set()  # the goals that its cases reach
        self.reached: set[str] = set()  # by its sound trials
        self.wanted: set[str] = set()  # lines to stay near
        self.trials: list[Trial] = []  # that could be cases, and have not met the mutants
        self.tries = 0
        self.idle = 0  # tries since anything new was reached
        self.decorator = ""  # that freezes the clock, once that has proved necessary
        self._timeouts = 0
        self._refused: Counter[frozenset[str]] = Counter()
        self._tried: set[tuple[str, ...]] = set()
        self._features: set[object] = set()
        self._aims: Counter[Guard] = Counter()
        self._descents: Counter[Guard] = Counter()
        self._parents: list[Parent] = []
        self._to_descend: deque[tuple[Term, Guard, float]] = deque()
        self._waiting: deque[tuple[Term, Provenance]] = deque()
        self._typical: list[Trial] = []  # the most typical first
        self._faults_of_typical = 3  # see `record_typical_use`; more than any trial has
        self._held: list[Trial] | None = []  # until the first turn has ended
        self._checks: dict[tuple[str, ...], set[str]] = defaultdict(set)  # that kill, by input

    def enter(self) -> None:
        """Make the shared builder and clock this subject's."""
        self._builder.clues, self._builder.mentioned = self.subject.clues, self._mentioned
        self._module.set_clock(self.decorator)

    def add(self, sequence: Term, provenance: Provenance) -> None:
        self._waiting.append((sequence, provenance))

    @property
    def is_hopeless(self) -> bool:
        return self._timeouts > _MOST_TIMEOUTS

    def aim_at_gaps(self) -> bool:
        """Returns whether there are any: in its own body, or in a helper that it has run."""
        helpers = (goals for goals in self.shared.helpers if not self._features.isdisjoint(goals))
        missed = self.order.goals.union(*helpers) - self.shared.covered
        self.wanted = {str(line_of(goal)) for goal in missed} & self._features
        lacks_typical_use = self.order.is_untested and self._faults_of_typical > 0
        return bool(missed) or lacks_typical_use

    def start_afresh(self) -> None:
        """Go on from the sequences that are known, as if nothing had been tried in vain."""
        self.idle = 0
        self._descents.clear()
        self._refused.clear()

    def step(self) -> None:
        chance = self._builder.chance
        self.idle += 1
        self.tries += 1
        if self._waiting and chance.random() < 0.8:
            self.try_sequence(*self._waiting.popleft())
        elif self._to_descend and chance.random() < 0.3:
            self._descend()
        elif self._parents and chance.random() < 0.7:
            parent = self._parent()
            self.try_sequence(changes.changed(parent, self.generator), parent.provenance)
        elif sequence := self.generator.generate(self._prefixes()):
            if len(sequence.parts) > 1 and chance.random() < 0.4:
                sequence = changes.with_reused_value(sequence, (), chance)
            has_examples = bool(self.order.examples)  # which show the domain better than hints do
            self.try_sequence(sequence, Provenance.NUDGED if has_examples else Provenance.DRAWN)

    def _parent(self) -> Parent:
        """Each wanted line has the same chance, however few sequences reach it."""
        chance, parents = self._builder.chance, self._parents
        if self.wanted and chance.random() < 0.8:
            line = chance.choice(sorted(self.wanted))
            parents = [parent for parent in parents if line in parent.covers] or parents
        # The later parents are the ones that went further.
        return chance.choice(parents[chance.choice([0, len(parents) // 2]) :])

    def _prefixes(self) -> list[Term]:
        if not self.generator.needs_object or not self.generator.classes:
            return []
        return self.shared.prefixes[self._builder.chance.choice(self.generator.classes)]

    def try_sequence(self, sequence: Term, provenance: Provenance) -> Trial | None:
        trial = None
        for _ in range(_MOST_REPAIRS):
            lines = statements(sequence)
            if lines in self._tried or self.shared.deadline.has_passed:
                break
            self._tried.add(lines)
            trial = self.run(sequence, provenance)
            made = trial.made
            if not made.error and (whole := repairs.consumed(sequence, made, self._module)):
                sequence = whole
                continue
            self._consider(trial)
            if not (made.error or made.touched):
                break
            sequence = repairs.mended(sequence, made, self.generator) or sequence
        return trial

    def run(self, sequence: Term, provenance: Provenance) -> Trial:
        # The first call may import something.
        seconds = QUICK if provenance.is_generated and len(self._tried) > 2 else PATIENT
        meter, log = self.shared.recorder.meter, self.shared.log
        # Only the last step counts, or another would stay for what it reaches by the way.
        made = self._module.attempt(
            statements(sequence), seconds, meter=meter, before_last=log.take
        )
        is_sound, covers = not made.touched, frozenset(made.covers)
        if made.error:
            is_sound &= not made.in_setup and is_expected(made.error, self.subject, covers)
        if provenance.is_generated:
            is_sound &= not any(defies_its_hint(term) for _, term in sequence.walk())
        return Trial(sequence, provenance, made, covers, log.take(), is_sound)

    def _consider(self, trial: Trial) -> None:
        if not trial.is_sound:
            self._note_failure(trial)
        is_elsewhere = self.order.goals and self.order.goals.isdisjoint(trial.covers)
        if is_elsewhere or trial.made.in_setup:
            return
        is_new = not trial.features <= self._features
        self._features |= trial.features
        kept = None
        if trial.is_sound:
            self._note_success(trial, is_new=is_new)
            if self._held is None or not trial.provenance.is_generated:
                kept = self._keep(trial)
            else:
                self._held.append(trial)
        if (kept or is_new) and not isinstance(trial.made.error, Timeout | MemoryError):
            self._go_on_from(kept or trial)
        elif not self._waiting and self._builder.sometimes(0.3):
            near = [each for each in trial.compared if str(each.guard.line) in self.wanted]
            self._aim(trial, near if self.wanted else trial.compared)

    def _note_success(self, trial: Trial, *, is_new: bool) -> None:
        self.reached |= trial.covers
        if trial.sequence.has_odd:
            return
        if is_new or len(self.trials) < _MOST_TRIALS:
            self.trials.append(trial)
        if not trial.made.error and self._faults_of_typical:
            self._typical = sorted([*self._typical, trial], key=self._oddness)[:_MOST_TYPICAL]

    def end_first_turn(self) -> None:
        held, self._held = self._held or [], None
        self.record_typical_use()
        for trial in sorted(held, key=lambda trial: (trial.sequence.has_odd, self._oddness(trial))):
            if not self.shared.deadline.has_passed:
                self._keep(trial)

    def _shown_by(self, trial: Trial) -> set[str]:
        """What a case of it would add to the suite, if this subject had no other."""
        own = trial.covers & self.order.goals
        shown = set(trial.covers - self.shared.covered)
        if self.order.is_untested:
            shown |= own
        if self.order.is_untested and not trial.made.error:
            shown |= trial.answer | {f"{goal} with no error" for goal in own}
        return shown

    def _keep(self, trial: Trial) -> Trial | None:
        """Record the trial if it adds anything, and return it as it was recorded."""
        gain = self._shown_by(trial) - self.recorded
        if trial.provenance.is_generated and not gain:
            return None
        if not gain and trial.provenance.is_generated:
            return None
        for each in self._worth_recording(trial, lambda other: gain <= self._shown_by(other)):
            if case := self.record(each):
                self.note_case(case)
                self.idle = 0
                return each
        return None

    def _worth_recording(
        self, trial: Trial, does_as_well: Callable[[Trial], bool]
    ) -> Iterable[Trial]:
        if self._refused[trial.covers] >= _MOST_REFUSALS:
            return []
        return self.simplest_first(trial, does_as_well)

    def _oddness(self, trial: Trial) -> tuple[int, ...]:
        oddness = trial.oddness(self._builder, returns=self.subject.returns)
        return *oddness, len(trial.sequence.text)

    def record_typical_use(self) -> None:
        """Once more, if the first complained or gave nothing and a later one does not."""
        candidates, self._typical = self._typical, []
        for trial in candidates:
            oddness = self._oddness(trial)[:-1]
            if oddness[0] >= self._faults_of_typical:
                return

            def is_no_odder(other: Trial, than: tuple[int, ...] = oddness) -> bool:
                return not other.made.error and self._oddness(other)[:-1] <= than

            for each in self._worth_recording(trial, is_no_odder):
                if case := self.record(each, is_typical=True):
                    self.shared.simplifier.take_as_usual(each.sequence)
                    self._faults_of_typical = oddness[0]
                    self.note_case(replace(case, is_typical=self.order.is_untested))
                    return

    def simplest_first(
        self, trial: Trial, does_as_well: Callable[[Trial], bool]
    ) -> Iterator[Trial]:
        """The trial simplified, and then less so, for a caller who tries each.

        What was dropped may be what kept the code from a file or the clock.
        """
        if trial.provenance.is_generated:
            best = self._simplest(trial, does_as_well)
            if best is not trial:
                yield best
            if best.covers != trial.covers:
                trial = self._simplest(trial, lambda t: t.covers != best.covers and does_as_well(t))
        yield trial

    def _simplest(self, trial: Trial, does_as_well: Callable[[Trial], bool]) -> Trial:
        plainer = self.shared.simplifier.plainer
        best, waiting, failures = trial, deque(plainer(trial.sequence)), 0
        for _ in range(_MOST_SIMPLER):
            if not waiting:
                break
            sequence = waiting.popleft()
            other = self.run(sequence, trial.provenance)
            if other.is_sound and does_as_well(other):
                # The changes that have failed so far will most likely fail again, so they go last.
                best, waiting = other, deque(plainer(sequence))
                waiting.rotate(-failures)
            else:
                failures += 1
        return best

    def steps(self, trial: Trial) -> tuple[str, ...]:
        """Its statements, with a name for the object."""
        steps = statements(trial.sequence)
        names = [snake_case(type(trial.made.scope.get(IT)).__name__), "instance", "subject"]
        taken = {*self._module.names, *self._module.fixtures, *vars(builtins), *keyword.kwlist}
        taken |= {"result", *(step.partition(" = ")[0] for step in steps)}
        name = next((each for each in names if each not in taken and len(each) > 1), "obj")
        # An object that is a fixture needs no second name.
        name = next((each for each in self._module.fixtures if f"{IT} = {each}" in steps), name)
        named = (step.replace(IT, name) for step in steps)
        return tuple(step for step in named if step != f"{name} = {name}")

    def record(self, trial: Trial, wanted: str = "", *, is_typical: bool = False) -> Case | None:
        """``wanted`` is an observation to check, beside those wanted of this input before."""
        sequence, provenance, seconds = trial.sequence, trial.provenance, trial.made.seconds
        if provenance.is_generated and (sequence.has_odd or sequence.has_garbled):
            provenance = Provenance.ODD if sequence.has_odd else Provenance.NUDGED
        *setup, call = self.steps(trial)
        draft = Case(self.subject.name, call, tuple(setup), provenance, steps=statements(sequence))
        draft = replace(draft, decorator=self.decorator, seconds=seconds, is_typical=is_typical)
        checks = self._checks[draft.steps] | {wanted}
        try:
            case = self.shared.recorder.record(self.subject, draft, QUICK + seconds, checks)
        except Unrecordable as refusal:
            self.refusals[str(refusal)] += 1
            self._refused[trial.covers] += 1
            self._module.set_clock(self.decorator)
            return None
        self.decorator, self._checks[draft.steps] = case.decorator, checks
        self.recorded |= self._shown_by(trial)
        return case

    def note_case(self, case: Case) -> None:
        self.recorded |= case.covers
        self.shared.covered |= case.covers
        self.shared.cases.append(case)
        self.shared.emit(case)

    def _note_failure(self, trial: Trial) -> None:
        made = trial.made
        self._timeouts += isinstance(made.error, Timeout | MemoryError)
        try:
            check_isolation(self._module, (), replace(made, variables=set(), left=[]))
        except Unrecordable as refusal:
            self.refusals[str(refusal)] += 1
        else:
            self.crashes[type(made.error).__name__] += bool(made.error) and not made.in_setup

    def _go_on_from(self, trial: Trial) -> None:
        sequence, made = trial.sequence, trial.made
        kind = type(made.scope[IT]) if IT in made.scope else None
        parts = sequences.parts_of(made.scope[IT]) if kind else ()
        self._parents.append(
            Parent(sequence, trial.provenance_of_children, trial.covers, kind, parts)
        )
        if not made.error:
            self._builder.learn(sequence)
            if kind and not sequence.has_odd and len(sequence.parts) < sequences.MOST_STEPS // 2:
                self.shared.prefixes[kind].append(sequence)
            for longer in repairs.continuations(sequence, made, self._builder):
                self.add(longer, Provenance.DRAWN)
        self._aim(trial, trial.compared, _MOST_AIMED)
        for compared in reversed(trial.compared):
            guard, gap = compared.guard, distance(compared)
            if gap and not self._is_settled(guard) and self._descents[guard] < _MOST_DESCENTS:
                self._descents[guard] += 1
                self._to_descend.append((sequence, guard, gap))

    def _aim(self, trial: Trial, compared: Sequence[Compared], most: int = 2) -> None:
        """Line up changes that give these comparisons what they looked for."""
        # The last comparisons are the ones that stopped it. Those least aimed at go before them.
        last = reversed({each.guard: each for each in compared}.values())
        for each in sorted(last, key=lambda each: self._aims[each.guard])[:most]:
            self._aims[each.guard] += 1
            aimed = self._steering.substitutions(trial.sequence, each)
            untried = [other for other in aimed if statements(other) not in self._tried]
            for other in self._builder.chance.sample(untried, min(len(untried), most)):
                self.add(other, trial.provenance_of_children)

    def _descend(self) -> None:
        sequence, guard, gap = self._to_descend.popleft()
        if not self._is_settled(guard):
            self._steering.descend(sequence, guard, gap, self._gap)

    def _is_settled(self, guard: Guard) -> bool:
        """Whether its left side has been below, at and above its right."""
        return all((guard, sign) in self._features for sign in (-1, 0, 1))

    def _gap(self, sequence: Term, guard: Guard) -> float | None:
        drawn = Provenance.DRAWN
        trial = self.try_sequence(sequence, drawn) or self.run(sequence, drawn)
        gaps = (distance(each) for each in trial.compared if each.guard is guard)
        return min((gap for gap in gaps if gap is not None), key=abs, default=None)

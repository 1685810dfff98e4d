"""Which of one subject's trials become cases, and in what form.

A trial is kept if it shows something that no case does yet. It is first made as plain as it can be,
and then recorded. In the first turn trials are held back until the typical use is known, since the
other cases are written to be like it.
"""

import builtins
import keyword
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pytest_lats.probes.suite.cases import Case, Provenance, snake_case
from pytest_lats.probes.suite.explore.comparisons import ComparisonLog
from pytest_lats.probes.suite.explore.orders import SubjectOrder
from pytest_lats.probes.suite.explore.seeds import Seeds
from pytest_lats.probes.suite.explore.sequences import IT, statements
from pytest_lats.probes.suite.explore.trials import Simplifier, Trial
from pytest_lats.probes.suite.record.isolation import DependsOnTheWorld, Unrecordable
from pytest_lats.probes.suite.record.recorder import CaseRecorder
from pytest_lats.probes.suite.running.deadline import Deadline
from pytest_lats.probes.suite.running.module import QUICK
from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.build.terms import Term
from pytest_lats.worker.protocol import Emit

_MOST_SIMPLER = 36  # tries to simplify one sequence: a few for each of its parts
_MOST_REFUSALS = 6  # to record one path through the code, in one pass: each costs a dozen tries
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


class CaseKeeper:
    def __init__(
        self,
        shared: Exploration,
        subject: Subject,
        order: SubjectOrder,
        run: Callable[[Term, Provenance], Trial],
    ) -> None:
        self._shared, self._subject, self._order, self._run = shared, subject, order, run
        self._module, self._builder = subject.module, shared.seeds.builder
        self._reasons: Counter[tuple[type[Unrecordable], str]] = Counter()
        self.recorded: set[str] = set()  # the goals that its cases reach
        self.decorator = ""  # that freezes the clock, once that has proved necessary
        self._refused: Counter[frozenset[str]] = Counter()
        self._typical: list[Trial] = []  # the most typical first
        # A use has a fault if it complains, and another if it gives nothing. 3 stands for no use.
        self._faults_of_typical = 3
        self._held: list[Trial] | None = []  # until the first turn has ended
        self._checks: dict[tuple[str, ...], set[str]] = defaultdict(set)  # that kill, by input

    @property
    def lacks_typical_use(self) -> bool:
        return self._order.is_untested and self._faults_of_typical > 0

    @property
    def main_refusal(self) -> str:
        """One look at the clock or a file says more than many inputs of the wrong type."""
        reasons = [reason for reason, _ in self._reasons.most_common()]
        reasons.sort(key=lambda reason: reason[0] is not DependsOnTheWorld)
        return reasons[0][1] if reasons else ""

    def note_refusal(self, refusal: Unrecordable) -> None:
        self._reasons[type(refusal), str(refusal)] += 1

    def forget_refusals(self) -> None:
        self._refused.clear()

    def offer(self, trial: Trial) -> Trial | None:
        """Consider a sound trial. Returns it as it was recorded, if it was."""
        if self._faults_of_typical and not (trial.made.error or trial.sequence.has_odd):
            self._typical = sorted([*self._typical, trial], key=self._oddness)[:_MOST_TYPICAL]
        if self._held is not None and trial.provenance.is_generated:
            self._held.append(trial)
            return None
        return self._keep(trial)

    def end_first_turn(self) -> None:
        held, self._held = self._held or [], None
        self.record_typical_use()
        for trial in sorted(held, key=lambda trial: (trial.sequence.has_odd, self._oddness(trial))):
            if not self._shared.deadline.has_passed:
                self._keep(trial)

    def _shown_by(self, trial: Trial) -> set[str]:
        """What a case of it would add to the suite, if this subject had no other."""
        own = trial.covers & self._order.goals
        shown = set(trial.covers - self._shared.covered)
        if self._order.is_untested:
            shown |= own
        if self._order.is_untested and not trial.made.error:
            shown |= trial.answer | {f"{goal} with no error" for goal in own}
        return shown

    def _keep(self, trial: Trial) -> Trial | None:
        """Record the trial if it adds anything, and return it as it was recorded."""
        gain = self._shown_by(trial) - self.recorded
        if trial.provenance.is_generated and not gain:
            return None
        for each in self._worth_recording(trial, lambda other: gain <= self._shown_by(other)):
            if case := self.record(each):
                self.note_case(case)
                return each
        return None

    def _worth_recording(
        self, trial: Trial, does_as_well: Callable[[Trial], bool]
    ) -> Iterable[Trial]:
        if self._refused[trial.covers] >= _MOST_REFUSALS:
            return []
        return self.simplest_first(trial, does_as_well)

    def _oddness(self, trial: Trial) -> tuple[int, ...]:
        oddness = trial.oddness(self._builder, returns=self._subject.returns)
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
                    self._shared.simplifier.take_as_usual(each.sequence)
                    self._faults_of_typical = oddness[0]
                    self.note_case(replace(case, is_typical=self._order.is_untested))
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
        plainer = self._shared.simplifier.plainer
        best, waiting, failures = trial, deque(plainer(trial.sequence)), 0
        for _ in range(_MOST_SIMPLER):
            if not waiting:
                break
            sequence = waiting.popleft()
            other = self._run(sequence, trial.provenance)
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
        draft = Case(self._subject.name, call, tuple(setup), provenance, steps=statements(sequence))
        draft = replace(draft, decorator=self.decorator, seconds=seconds, is_typical=is_typical)
        checks = self._checks[draft.steps] | {wanted}
        try:
            case = self._shared.recorder.record(self._subject, draft, QUICK + seconds, checks)
        except Unrecordable as refusal:
            self.note_refusal(refusal)
            self._refused[trial.covers] += 1
            self._module.set_clock(self.decorator)
            return None
        self.decorator, self._checks[draft.steps] = case.decorator, checks
        self.recorded |= self._shown_by(trial)
        return case

    def note_case(self, case: Case) -> None:
        self.recorded |= case.covers
        self._shared.covered |= case.covers
        self._shared.cases.append(case)
        self._shared.emit(case)

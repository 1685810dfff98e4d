"""One subject's search: try sequences, keep those that reach something new, and change those.

This is coverage-guided fuzzing. What counts as new is a line, a branch, or an outcome of one of the
code's comparisons. Each sound trial is offered to ``keeping.py``, which makes the cases.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace

from pytest_lats.probes.suite.cases import Provenance, line_of
from pytest_lats.probes.suite.explore import changes, repairs, sequences
from pytest_lats.probes.suite.explore.changes import Parent
from pytest_lats.probes.suite.explore.comparisons import Compared, Guard
from pytest_lats.probes.suite.explore.keeping import CaseKeeper, Exploration
from pytest_lats.probes.suite.explore.orders import SubjectOrder
from pytest_lats.probes.suite.explore.sequences import IT, SequenceGenerator, statements
from pytest_lats.probes.suite.explore.steering import Steering, distance
from pytest_lats.probes.suite.explore.trials import Trial
from pytest_lats.probes.suite.record.errors import is_expected
from pytest_lats.probes.suite.record.isolation import Unrecordable, check_isolation
from pytest_lats.probes.suite.running.module import PATIENT, QUICK
from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.build.from_hints import defies_its_hint
from pytest_lats.probes.values.build.terms import Term
from pytest_lats.worker.alarm import Timeout

_MOST_REPAIRS = 4  # in a row: enough for a folder, a file and a key or two
_MOST_AIMED = 5  # comparisons of a new run, and changes for each: in all, one turn's worth
_MOST_DESCENTS = 3  # at one comparison, which may not depend on the input at all
_MOST_TIMEOUTS = 15  # each costs as much as a hundred other tries
_MOST_TRIALS = 48  # that wait to meet the mutants, beside those that did something new


class SubjectSearch:
    def __init__(self, shared: Exploration, subject: Subject, order: SubjectOrder) -> None:
        self.shared, self.subject, self.order = shared, subject, order
        self._module, self._builder = subject.module, shared.seeds.builder
        self.generator = SequenceGenerator(subject, self._builder)
        self.keeper = CaseKeeper(shared, subject, order, self.run)
        self._steering = Steering(self._builder, shared.seeds.constants)
        self._mentioned = shared.seeds.mentioned_by(subject)
        self.crashes: Counter[str] = Counter()  # by the class of the error
        self.faults: Counter[str] = Counter()  # errors outside any case
        self.reached: set[str] = set()  # by its sound trials
        self.wanted: set[str] = set()  # lines to stay near
        self.trials: list[Trial] = []  # that could be cases, and have not met the mutants
        self.tries = 0
        self.idle = 0  # tries since anything new was reached
        self._timeouts = 0
        self._tried: set[tuple[str, ...]] = set()
        self._features: set[object] = set()
        self._aims: Counter[Guard] = Counter()
        self._descents: Counter[Guard] = Counter()
        self._parents: list[Parent] = []
        self._to_descend: deque[tuple[Term, Guard, float]] = deque()
        self._waiting: deque[tuple[Term, Provenance]] = deque()

    def enter(self) -> None:
        """Make the shared builder and clock this subject's."""
        self._builder.clues, self._builder.mentioned = self.subject.clues, self._mentioned
        self._module.set_clock(self.keeper.decorator)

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
        return bool(missed) or self.keeper.lacks_typical_use

    def start_afresh(self) -> None:
        """Go on from the sequences that are known, as if nothing had been tried in vain."""
        self.idle = 0
        self._descents.clear()
        self.keeper.forget_refusals()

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
            if kept := self.keeper.offer(trial):
                self.idle = 0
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

    def _note_failure(self, trial: Trial) -> None:
        made = trial.made
        self._timeouts += isinstance(made.error, Timeout | MemoryError)
        try:
            check_isolation(self._module, (), replace(made, variables=set(), left=[]))
        except Unrecordable as refusal:
            self.keeper.note_refusal(refusal)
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

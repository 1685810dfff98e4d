"""Aim inputs at the mutants that no case kills.

Each input that reaches a live mutant is run with the mutant and without it. If the two runs differ
in anything that a test can observe, the input becomes a case that checks just that. If they differ
only in private state, further steps on the object may bring the difference out.
"""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_lats.probes.suite.cases import Case, Mutant
from pytest_lats.probes.suite.explore import changes
from pytest_lats.probes.suite.explore.keeping import Exploration
from pytest_lats.probes.suite.explore.search import SubjectSearch
from pytest_lats.probes.suite.explore.sequences import IT, sequence_of
from pytest_lats.probes.suite.explore.trials import Trial
from pytest_lats.probes.suite.mutate import Swaps
from pytest_lats.probes.suite.record.isolation import Isolated, isolate
from pytest_lats.probes.suite.record.looks import variables
from pytest_lats.probes.suite.record.recorder import ERROR, with_named_arguments
from pytest_lats.probes.suite.running.module import QUICK
from pytest_lats.probes.values.build.terms import Term
from pytest_lats.probes.values.snapshot import Snapshot

# Many mutants change nothing, so each gets this much work in one pass, counted in plain runs.
_PATIENCE = 400
_COST_OF_OBSERVING, _COST_OF_RECORDING = 6, 40
_ANY = "any"  # in place of an observation, where only one of the two runs raises
_MOST_SUSPECTS = 2  # inputs of one turn that are looked into, for one mutant
_CONTINUATIONS = 4  # of one such input


def _ugliness(trial: Trial) -> tuple[bool, bool, int]:
    return trial.sequence.has_garbled, bool(trial.made.logged), len(trial.sequence.text)


class MutantKiller:
    def __init__(self, shared: Exploration, mutants: Sequence[Mutant]) -> None:
        self._shared, self._module = shared, shared.recorder.module
        self._swaps = Swaps(self._module.filename)
        self._alive = {mutant.id: mutant for mutant in mutants}
        self._work: Counter[int] = Counter()
        self._cases_met: Counter[int] = Counter()  # how many of `shared.cases` each has survived

    @property
    def has_survivors(self) -> bool:
        return not all(mutant.extra_for for mutant in self._alive.values())

    def start_afresh(self) -> None:
        self._work.clear()

    def _reached_by(self, search: SubjectSearch) -> list[Mutant]:
        mutants = (each for each in self._alive.values() if each.reached_by(search.reached))
        name = search.subject.name
        return [m for m in mutants if self._work[m.id] < _PATIENCE and m.counts_for(name)]

    def has_work_for(self, search: SubjectSearch) -> bool:
        """Also tells the search which lines are worth reaching."""
        lines = {line for each in self._reached_by(search) for line in each.statements}
        search.wanted = lines & search.reached
        return bool(search.wanted) and search.idle < _PATIENCE

    def take_trials(self, search: SubjectSearch) -> None:
        """Try the search's latest inputs on the mutants that they reach."""
        trials = sorted(search.trials, key=_ugliness)
        search.trials.clear()
        originals: dict[Trial, tuple[Sequence[str], object]] = {}
        for mutant in self._reached_by(search):
            if self._shared.deadline.has_passed:
                return
            reaching = [trial for trial in trials if mutant.reached_by(trial.covers)]
            if self._swaps.of(mutant) is None or self._is_killed(mutant):
                del self._alive[mutant.id]
                continue
            if not reaching:
                continue
            search.enter()  # a case may have set the clock otherwise
            for trial in reaching:
                if trial not in originals:
                    steps = with_named_arguments(search.keeper.steps(trial), search.subject)
                    originals[trial] = steps, self._state(steps)
            with self._mutated(mutant):
                differing = (t for t in reaching if self._state(originals[t][0]) != originals[t][1])
                suspects = list(itertools.islice(differing, _MOST_SUSPECTS))
            self._work[mutant.id] += len(reaching)
            if any(self._kill(search, mutant, trial) for trial in suspects):
                search.idle = 0

    @contextlib.contextmanager
    def _mutated(self, mutant: Mutant) -> Iterator[None]:
        swap = self._swaps.of(mutant)
        assert swap
        with swap.to(mutant.source):
            yield
        self._module.restore()

    def _is_killed(self, mutant: Mutant) -> bool:
        """By one of the cases that have been recorded since this was last asked."""
        cases = self._shared.cases[self._cases_met[mutant.id] :]
        self._cases_met[mutant.id] += len(cases)
        reaching = [
            c for c in cases if mutant.reached_by(c.covers) and mutant.counts_for(c.subject)
        ]
        # To freeze the clock or thaw it is slow.
        return self._fails(mutant, sorted(reaching, key=lambda case: case.decorator))

    def _fails(self, mutant: Mutant, cases: Sequence[Case]) -> bool:
        if not cases:
            return False
        with self._mutated(mutant):
            return any(self._module.check(c, 0.02 + 10 * c.seconds).error for c in cases)

    def _state(self, steps: Sequence[str]) -> object:
        """All that a run ends with, private or not. It is quick, and errs towards a difference."""
        made = self._module.attempt(steps, QUICK)
        if made.left:
            return object()  # what it did is undone by now
        names = (*variables(steps), *self._module.fixtures)
        data: object = None
        if "tmp_path" not in made.scope and "monkeypatch" not in made.scope:
            with contextlib.suppress(Exception):
                data = Snapshot([made.value, *map(made.scope.get, names)]).data
        if data is None:
            return self._shared.recorder.observe(steps, (), 4 * QUICK)
        return data, repr(made.error), made.printed, made.printed_to_stderr, made.logged

    def _kill(self, search: SubjectSearch, mutant: Mutant, suspect: Trial) -> bool:
        search.enter()
        for trial in self._with_continuations(search, suspect):
            if self._difference(search, mutant, trial):
                break
        else:
            return False
        difference = functools.partial(self._difference, search, mutant)
        for each in search.keeper.simplest_first(trial, lambda other: bool(difference(other))):
            self._work[mutant.id] += _COST_OF_RECORDING
            case = search.keeper.record(each, difference(each))
            if case and self._fails(mutant, [case]):
                search.keeper.note_case(case)
                return True
        return False

    def _with_continuations(self, search: SubjectSearch, trial: Trial) -> Iterator[Trial]:
        """The trial, and then the same with more steps on the object that it made or changed."""
        yield trial
        made, steps, chance = trial.made, trial.sequence.parts, search.generator.chance
        is_ours = search.generator.builder.catalog.is_ours(type(made.value))
        kind = type(made.scope[IT]) if IT in made.scope else None
        if is_ours and kind and chance.random() < 0.5:  # it may share state with the object
            steps = (*steps[:-1], Term("other = ", steps[-1:]))
        elif is_ours and kind in (None, type(made.value)):
            steps, kind = (*steps[:-1], Term(f"{IT} = ", steps[-1:])), type(made.value)
        for _ in range(_CONTINUATIONS if kind and not made.error else 0):
            assert kind
            longer = sequence_of(*steps)
            for _ in range(chance.randint(1, 3)):
                if step := search.generator.action(kind):
                    longer = sequence_of(*longer.parts, step)
                    if chance.random() < 0.4:
                        longer = changes.with_reused_value(
                            longer, (), chance, len(longer.parts) - 1
                        )
            if len(longer.parts) > len(steps):
                other = search.run(longer, trial.provenance)
                if other.is_sound and not longer.has_odd:
                    yield other

    def _difference(self, search: SubjectSearch, mutant: Mutant, trial: Trial) -> str:
        """The first observation that tells the mutant from the code, if any does."""
        self._work[mutant.id] += _COST_OF_OBSERVING
        given, observe = Isolated(search.keeper.steps(trial)), self._shared.recorder.observe
        if trial.made.left:
            given, _ = isolate(
                self._module, replace(given, decorator=search.keeper.decorator), QUICK
            )
        steps = with_named_arguments(given.statements, search.subject)
        original = observe(steps, given.patched, 4 * QUICK)
        with self._mutated(mutant):
            mutated = observe(steps, given.patched, 4 * QUICK)
        if (ERROR in mutated) != (ERROR in original):
            return _ANY
        if original.get("result") == "None" and not search.subject.returns:
            del original["result"]  # nobody tests that a procedure returns nothing
        return next((view for view, text in original.items() if mutated.get(view) != text), "")

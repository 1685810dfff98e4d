"""How closely the tests hold a patch: the changed lines that they run, and the mutants they kill.

The mutants are the standard ones of a generated suite, and are tried as small edits are.
"""

import time
from random import Random

from pytest_lats.judge.challenge.places import changed_code
from pytest_lats.judge.evidence import Line, Strength, Survivor
from pytest_lats.judge.trial import Trial
from pytest_lats.patch.definitions import enclosing
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import changed_lines
from pytest_lats.proposers.small_edits.edits import mutants
from pytest_lats.proposers.small_edits.program import Program, RankedEdit
from pytest_lats.proposers.small_edits.screening import Screener
from pytest_lats.worker.outcomes import Ending, Run
from pytest_lats.worker.protocol import RunRequest

# A sample of this size puts the share that is killed within about ten points.
_MOST_MUTANTS = 60
# Where the verdict does not hang on them, mutants are only a hint and the user is waiting.
_SECONDS_FOR_A_HINT = 3.0


def strength_of(trial: Trial, patch: Patch, *, whole_functions: bool) -> Strength:
    """With ``whole_functions``, the mutants are of all of each patched function."""
    if not trial.tests:
        return Strength()
    traced = trial.run(RunRequest(trial.files(patch), trial.tests, trial.seconds, coverage=True))
    changed = changed_lines(trial.before, patch)
    every = _mutants(patch, changed)
    if not whole_functions:
        every = [each for each in every if each.edit.line in changed[each.file.path]]
    untried = Random(0).sample(every, min(len(every), _MOST_MUTANTS))

    program = Program(trial.before, patch, trial.start, traced, trial.tests)
    seconds = trial.seconds if whole_functions else min(trial.seconds, _SECONDS_FOR_A_HINT)
    deadline = time.monotonic() + seconds
    screener, killed, survivors = Screener(trial.executor, trial.budget), 0, []
    # Where the tests fail when traced, they would seem to kill every mutant.
    while untried and not program.failing and time.monotonic() < deadline:
        for mutant, result in screener.results(program, list(untried), deadline):
            untried.remove(mutant)
            if result.passes:
                line = Line(mutant.file.path, mutant.edit.line)
                survivors.append(Survivor(line, mutant.edit.description, mutant.patch(program)))
            else:
                killed += 1
    survivors.sort(key=lambda it: (it.line.number not in changed[it.line.path], it.line))
    ran = _ran(traced)
    unrun = _unrun(trial, patch, ran, changed) if ran else ()
    return Strength(len(traced.outcomes), ran, unrun, killed, tuple(survivors), len(untried))


def _mutants(patch: Patch, changed: dict[str, set[int]]) -> list[RankedEdit]:
    found = {}
    for path, lines in changed.items():
        file = SourceFile(path, patch.files[path])
        if not (path.endswith(".py") and file.parses):
            continue
        for function in dict.fromkeys(enclosing(file, line) for line in sorted(lines)):
            for edit in mutants(file, function.qualname) if function else ():
                found[path, edit] = RankedEdit(1, file, edit, function)
    return list(found.values())


def _ran(traced: Run) -> frozenset[Line]:
    if traced.coverage_gap or traced.ending is not Ending.FINISHED:
        return frozenset()  # a line that was not seen to run may have run all the same
    seen = [traced.import_lines, *(outcome.lines for outcome in traced.outcomes.values())]
    return frozenset(Line(path, line) for lines in seen for path in lines for line in lines[path])


def _unrun(
    trial: Trial, patch: Patch, ran: frozenset[Line], changed: dict[str, set[int]]
) -> tuple[Line, ...]:
    found = set()
    for path, lines in changed_code(trial.before, patch).statements:
        if changed[path].intersection(lines) and ran.isdisjoint(Line(path, n) for n in lines):
            found.add(Line(path, lines[0]))
    return tuple(sorted(found))

"""How closely the tests hold a patch: the changed lines that they run, and the mutants they kill.

The mutants are the standard ones of a generated suite, and are tried as small edits are.
"""

import time
from collections.abc import Iterator
from itertools import accumulate
from random import Random

from pytest_lats.judge.challenge.places import Statements, changed_code
from pytest_lats.judge.evidence import Line, Strength, Survivor
from pytest_lats.judge.trial import Trial
from pytest_lats.patch.definitions import enclosing
from pytest_lats.patch.files import SourceFile, changes
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import changed_lines
from pytest_lats.proposers.small_edits.edits import Edit, mutants
from pytest_lats.proposers.small_edits.program import Program, RankedEdit
from pytest_lats.proposers.small_edits.screening import Screener
from pytest_lats.worker.outcomes import Ending, Run
from pytest_lats.worker.protocol import RunRequest

# A sample of this size puts the share that is killed within about ten points.
_MOST_MUTANTS = 60
# Where the verdict does not hang on them, mutants are only a hint and the user is waiting.
_SECONDS_FOR_A_HINT = 3.0
# Where they are what the user asked for: enough for all of them, if the tests are quick.
_SECONDS_FOR_AN_ANSWER = 10.0


def strength_of(trial: Trial, patch: Patch, *, whole_functions: bool) -> Strength:
    """With ``whole_functions``, the mutants are of all of each patched function."""
    if not trial.tests:
        return Strength()
    traced = trial.run(RunRequest(trial.files(patch), trial.tests, trial.seconds, coverage=True))
    changed = changed_lines(trial.before, patch)
    statements = changed_code(trial.before, patch).statements
    every = _mutants(patch, statements)
    if not whole_functions:
        every = [each for each in every if each.edit.line in changed[each.file.path]]
    if trial.is_users_own:
        every += _undoings(trial, patch)
    untried = Random(0).sample(every, min(len(every), _MOST_MUTANTS))

    program = Program(trial.before, patch, trial.start, traced, trial.tests)
    wanted = _SECONDS_FOR_AN_ANSWER if trial.is_users_own else _SECONDS_FOR_A_HINT
    seconds = trial.seconds if whole_functions else min(trial.seconds, wanted)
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
    unrun = _unrun(statements, ran, changed) if ran else ()
    return Strength(len(traced.outcomes), ran, unrun, killed, tuple(survivors), len(untried))


def _mutants(patch: Patch, statements: Statements) -> list[RankedEdit]:
    """Of the functions around these. One that only lost a statement has its neighbours there."""
    found = {}
    for path in dict(statements):
        file = SourceFile(path, patch.files[path])
        starts = sorted(lines.start for other, lines in statements if other == path)
        for function in dict.fromkeys(enclosing(file, line) for line in starts):
            for edit in mutants(file, function.qualname) if function else ():
                found[path, edit] = RankedEdit(1, file, edit, function)
    return list(found.values())


def _undoings(trial: Trial, patch: Patch) -> Iterator[RankedEdit]:
    """Each hunk put back as it was. If no test fails then, none needs those lines.

    This also reaches what the standard mutants do not, such as a table or a pattern.
    """
    changed = changed_code(trial.before, patch)
    statements = [*changed.statements, *changed.outside_functions]
    for path in dict(statements):
        old = SourceFile(path, trial.before.get(path, b""))
        new = SourceFile(path, patch.files[path])
        code = {line for other, lines in statements if other == path for line in lines}
        offsets = [0, *accumulate(map(len, new.lines))]
        for old_start, old_end, start, end in changes(old.lines, new.lines) if old.parses else ():
            lines = code.intersection(range(start + 1, end + 1))
            span, text = (offsets[start], offsets[end]), "".join(old.lines[old_start:old_end])
            edit = Edit(min(lines, default=0), "undone", 1, span, text)
            if lines and edit.apply(new).parses:
                yield RankedEdit(0.5, new, edit, None)  # after the mutants, as each takes a run


def _ran(traced: Run) -> frozenset[Line]:
    if traced.coverage_gap or traced.ending is not Ending.FINISHED:
        return frozenset()  # a line that was not seen to run may have run all the same
    seen = [traced.import_lines, *(outcome.lines for outcome in traced.outcomes.values())]
    return frozenset(Line(path, line) for lines in seen for path in lines for line in lines[path])


def _unrun(
    statements: Statements, ran: frozenset[Line], changed: dict[str, set[int]]
) -> tuple[Line, ...]:
    found = set()
    for path, lines in statements:
        if changed[path].intersection(lines) and ran.isdisjoint(Line(path, n) for n in lines):
            found.add(Line(path, lines[0]))
    return tuple(sorted(found))

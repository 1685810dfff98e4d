"""A suite's figures and gaps, in sentences."""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby

from pytest_lats.patch.definitions import enclosing
from pytest_lats.patch.files import SourceFile
from pytest_lats.phrases import count, percent, some
from pytest_lats.probes.suite.cases import Case, Provenance, line_of
from pytest_lats.probes.suite.properties import PropertyChecked
from pytest_lats.redact import redact
from pytest_lats.suite import prompts
from pytest_lats.suite.measurements import Measurements, SuiteScore
from pytest_lats.suite.writing.render import WrittenTest

_LISTED, _LINES_LISTED = 10, 30  # so that the summary fits a screen; the report has all


def gaps(
    file: SourceFile, score: SuiteScore, within: Container[int] | None = None, most: int = _LISTED
) -> str:
    """The lines that a suite misses, and then the mutants that it reaches and lets live."""
    told = [(line_of(goal), _missed(file, goal)) for goal in _first_missed(score)]
    reached = (mutant for mutant in score.survivors if score.missed.isdisjoint(mutant.statements))
    for line, mutants in groupby(reached, lambda mutant: mutant.line):
        changes = "; ".join(mutant.description for mutant in mutants)
        function = holder.qualname if (holder := enclosing(file, line)) else file.path
        parts = {"function": function, "code": _code(file, line), "changes": changes}
        told.append((line, prompts.SURVIVORS.format(line=line, **parts)))
    return "\n".join([text for line, text in told if within is None or line in within][:most])


def _first_missed(score: SuiteScore) -> list[str]:
    """A branch is not worth naming where its own line, or the line that it leads to, is missed."""
    goals = (g for g in score.missed if ">" not in g or score.missed.isdisjoint(g.split(">")))
    return sorted(goals, key=lambda goal: (line_of(goal), goal))


def _missed(file: SourceFile, goal: str) -> str:
    line, other = line_of(goal), int(goal.partition(">")[2] or 0)
    template = prompts.NEVER_RUNS
    if other:
        template = prompts.NEVER_GOES_TO if other > 0 else prompts.NEVER_ENDS
    other_code = _code(file, abs(other))
    return template.format(line=line, code=_code(file, line), other=other, other_code=other_code)


def _code(file: SourceFile, line: int) -> str:
    return file.lines[line - 1].strip()[:80]


def possible_bugs(measured: Measurements, properties: Sequence[PropertyChecked]) -> list[str]:
    def start(subject: str) -> str:
        line = measured.scope.subjects[subject].node.lineno
        return f"Possible bug at {measured.scope.file.path}:{line}:"

    found = []
    for bug in measured.possible_bugs.values():
        case = bug.case
        promised = f"raises {case.raises}" if case.raises else f"is {case.expected}"
        found.append(
            f"{start(case.subject)} the docstring says `{case.key}` {promised}, but it {bug.got}."
        )
    for each in properties:
        claim = f"`{each.checked.claim}` {redact(each.counterexample)}"
        found.append(f"{start(each.checked.subject)} {claim}.")
    return found


def untested(measured: Measurements, cases: Sequence[Case | WrittenTest]) -> dict[str, str]:
    """Why each subject that is still not reached got no case."""
    reached = measured.covered.union(*(case.covers for case in cases))
    wrong = {bug.case.subject for bug in measured.possible_bugs.values()}
    reasons = {}
    for name in measured.scope.subjects:
        own = measured.own_goals(name)
        if name in wrong and reached.isdisjoint(own):
            reasons[name] = "it contradicts its docstring"
        elif own and reached.isdisjoint(own):
            late = "the time ran out before it had a case; raise --lats-max-time"
            reasons[name] = measured.reasons.get(name, late)
    return reasons


def evidence(
    measured: Measurements, cases: Sequence[Case | WrittenTest], properties: int
) -> Iterator[str]:
    before, after = measured.score(()), measured.score(cases)
    if measured.possible_bugs:
        yield "Code that contradicts its docstring got no tests: settle that first."
    yield f"Branch coverage: {percent(before.coverage)} before, {percent(after.coverage)} after."
    if after.mutants:
        killed = f"{after.mutants - len(after.survivors)} of {count(after.mutants, 'mutant')}"
        change = f"{percent(before.killed)} before, {percent(after.killed)} after"
        yield f"Mutation score: {change} ({killed} killed)."
    yield from _origins(cases, properties)
    for name, reason in untested(measured, cases).items():
        yield f"No test for {name}: {reason}."
    yield from _what_is_left(measured, after)
    reached = set().union(*(case.covers for case in cases))
    late = [m for m in after.survivors if m.id not in measured.tried and m.reached_by(reached)]
    if late:
        yield f"Time ran out before {len(late)} of the survivors met the new cases."
    if measured.unrun or measured.unjudged:
        yield (
            f"Not measured: {count(measured.unrun, 'existing test')} and "
            f"{count(measured.unjudged, 'mutant')}. A higher --lats-max-time may reach them."
        )


def _origins(tests: Sequence[Case | WrittenTest], properties: int) -> Iterator[str]:
    cases = [each for each in tests if isinstance(each, Case)]
    if whole := len(tests) - len(cases):
        yield (
            f"The model wrote {count(whole, 'test function')} from today's code, bugs and all; "
            "read before you keep."
        )
    if cases:
        documented = sum(case.documented for case in cases)
        yield (
            f"Expectations: {documented} from docstrings, {len(cases) - documented} that only "
            "record today's behaviour; read those before you keep them."
        )
    if properties:
        yield f"Hypothesis found no counterexample to {count(properties, 'property test')}."
    if inputs := sum(case.provenance is Provenance.MODEL for case in cases):
        yield f"The model chose the input of {count(inputs, 'case')}."


def _what_is_left(measured: Measurements, score: SuiteScore) -> Iterator[str]:
    if lines := [goal for goal in _first_missed(score) if ">" not in goal]:
        yield f"Lines not reached: {some(lines, _LINES_LISTED)}."
    reached = measured.goals - score.missed
    # A mutant on a line that never runs is no news.
    shown = sorted(score.survivors, key=lambda mutant: not mutant.reached_by(reached))[:_LISTED]
    for mutant in shown:
        yield f"Surviving mutant at {measured.scope.file.path}:{mutant.line}: {mutant.description}."
    if more := len(score.survivors) - len(shown):
        yield f"The report lists {count(more, 'more surviving mutant')}."


def details(measured: Measurements, cases: Sequence[Case | WrittenTest]) -> dict[str, object]:
    before, after = measured.score(()), measured.score(cases)
    return {
        "cases": len(cases),
        "from_docstrings": sum(isinstance(case, Case) and case.documented for case in cases),
        "coverage": {"before": before.coverage, "after": after.coverage},
        "mutation_score": {"before": before.killed, "after": after.killed},
        "mutants": after.mutants,
        "survivors": [{"line": m.line, "change": m.description} for m in after.survivors],
        "missed_lines": sorted(int(goal) for goal in after.missed if ">" not in goal),
        "untested": untested(measured, cases),
    }

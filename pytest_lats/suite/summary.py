"""A suite's figures and gaps, in sentences."""

from collections.abc import Container, Iterator, Sequence

from pytest_lats.patch.files import SourceFile
from pytest_lats.suite.lab import Contradiction, Lab, Score
from pytest_lats.worker.suite.cases import Case, Origin, line_of

_LISTED = 10


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def gaps(file: SourceFile, score: Score, within: Container[int] | None = None) -> str:
    """A node's reflection: the lines that its suite misses and the mutants that it lets live."""
    told = [(line_of(goal), _missed(file, goal)) for goal in _first_missed(score)]
    told += [
        (m.line, f"No test notices when line {m.line} has {m.description}.")
        for m in score.survivors
    ]
    return "\n".join([text for line, text in told if within is None or line in within][:_LISTED])


def _first_missed(score: Score) -> list[str]:
    """A branch is not worth naming where its own line, or the line that it leads to, is missed."""
    goals = (g for g in score.missed if ">" not in g or score.missed.isdisjoint(g.split(">")))
    return sorted(goals, key=lambda goal: (line_of(goal), goal))


def _missed(file: SourceFile, goal: str) -> str:
    code = file.lines[line_of(goal) - 1].strip()[:80]
    fault = "goes only one way" if ">" in goal else "never runs"
    return f"Line {line_of(goal)} {fault}: `{code}`"


def possible_bug(lab: Lab, found: Contradiction) -> str:
    case = found.case
    promised = f"raises {case.raises}" if case.raises else f"is {case.expected}"
    got = found.got if found.got.startswith("raises ") else f"gives {found.got}"
    place = f"{lab.scope.file.path}:{lab.scope.subjects[case.subject].node.lineno}"
    return f"Possible bug at {place}: the docstring says `{case.key}` {promised}, but it {got}."


def untested(lab: Lab, cases: Sequence[Case]) -> dict[str, str]:
    """Why each subject that is still not reached got no case."""
    reached = lab.covered.union(*(case.covers for case in cases))
    wrong = {each.case.subject for each in lab.contradictions.values()}
    reasons = {}
    for name in lab.scope.subjects:
        if reached.isdisjoint(lab.own_goals(name)):
            refusals = lab.refusals[name].most_common()
            # One look at the clock or a file says more than many inputs of the wrong type.
            refusals.sort(key=lambda each: not each[0].startswith("it depends"))
            reason = refusals[0][0] if refusals else "no input was found for it"
            if reason.startswith(("it raises", "no input")):
                reason += "; add type hints or a docstring example"
            reasons[name] = "it contradicts its docstring" if name in wrong else reason
    return reasons


def evidence(lab: Lab, cases: Sequence[Case]) -> Iterator[str]:
    before, after = lab.score(()), lab.score(cases)
    for found in lab.contradictions.values():
        yield possible_bug(lab, found)
    if lab.contradictions:
        yield "No test records what the code does on the path of a contradicted example."
    yield f"Branch coverage: {_share(before.coverage)} before, {_share(after.coverage)} after."
    if after.mutants:
        killed = (
            f"{after.mutants - len(after.survivors)} of {count(after.mutants, 'mutant')} killed"
        )
        change = f"{_share(before.killed)} before, {_share(after.killed)} after"
        yield f"Mutation score: {change} ({killed})."
    if cases:
        documented = sum(case.documented for case in cases)
        yield (
            f"Expectations: {documented} from docstrings, {len(cases) - documented} that only "
            "record today's behaviour; read those before you keep them."
        )
    if suggested := sum(case.origin is Origin.MODEL for case in cases):
        yield f"The model chose the input of {count(suggested, 'case')}."
    for name, reason in untested(lab, cases).items():
        yield f"No test for {name}: {reason}."
    path = lab.scope.file.path
    if lines := [goal for goal in _first_missed(after) if ">" not in goal]:
        yield f"Lines not reached: {', '.join(lines[:30])}{', …' * (len(lines) > 30)}."
    reached = lab.goals - after.missed
    # A mutant on a line that never runs is no news.
    shown = sorted(after.survivors, key=lambda mutant: not mutant.reached_by(reached))[:_LISTED]
    for mutant in shown:
        yield f"Surviving mutant at {path}:{mutant.line}: {mutant.description}."
    if more := len(after.survivors) - len(shown):
        yield f"The report lists {count(more, 'more surviving mutant')}."
    if late := sum(mutant.id not in lab.tried for mutant in after.survivors if cases):
        yield f"Time ran out before {late} of the survivors met the new cases."
    if lab.unrun or lab.unjudged:
        yield (
            f"Not measured: {count(lab.unrun, 'existing test')} and "
            f"{count(lab.unjudged, 'mutant')}. A higher --lats-max-time may reach them."
        )


def details(lab: Lab, cases: Sequence[Case]) -> dict[str, object]:
    before, after = lab.score(()), lab.score(cases)
    return {
        "cases": len(cases),
        "from_docstrings": sum(case.documented for case in cases),
        "coverage": {"before": before.coverage, "after": after.coverage},
        "mutation_score": {"before": before.killed, "after": after.killed},
        "mutants": after.mutants,
        "survivors": [{"line": m.line, "change": m.description} for m in after.survivors],
        "missed_lines": sorted(int(goal) for goal in after.missed if ">" not in goal),
        "possible_bugs": [possible_bug(lab, found) for found in lab.contradictions.values()],
        "untested": untested(lab, cases),
    }


def _share(fraction: float) -> str:
    # Only everything is 100%.
    return f"{min(fraction, 0.99) if fraction < 1 else 1:.0%}"

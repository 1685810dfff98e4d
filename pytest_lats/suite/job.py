"""Make a suite: measure the tests that exist, search for cases that add to them, and verify."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_lats.errors import SettingsError, Stop, StopReason
from pytest_lats.job import Context, node_results
from pytest_lats.patch.diff import diff
from pytest_lats.patch.files import SourceFile
from pytest_lats.result import NodeResult, TaskResult, Verdict
from pytest_lats.search.loop import Search
from pytest_lats.suite import summary
from pytest_lats.suite.lab import Lab, Unusable
from pytest_lats.suite.place import destinations, names_in, written
from pytest_lats.suite.problem import Suite, Suites
from pytest_lats.suite.render import Written, render
from pytest_lats.suite.scope import Scope, split_spec
from pytest_lats.suite.scope import check_spec as check_spec
from pytest_lats.worker.suite.cases import Case

Files = dict[str, bytes]

_SPARE = 2.0  # seconds for what the budget cannot see: Python's start, the patch and the report


def generate(context: Context, spec: str) -> tuple[TaskResult, Files]:
    project, budget = context.runner.project, context.budget
    file, name = split_spec(spec, project.command.folder)
    path = Path(os.path.relpath(file, project.root)).as_posix()
    if path not in project.sources:
        raise SettingsError(f"--lats-suite: {file} is outside the project; run pytest in its own.")
    scope = Scope(SourceFile(path, project.sources[path]), name)
    target = f"{path}::{name}" if name else path
    bare = TaskResult((target,), (), Verdict.SKIPPED, "", kind="suite")
    if not scope.subjects:
        return replace(bare, reason="It has no public function or method with a body to test."), {}
    try:
        result, files = _generate(context, scope, bare)
    except Unusable as error:
        result, files = replace(bare, reason=f"No suite was made: {error}."), {}
    except Stop as stop:
        reason = f"Stopped before a suite was ready ({stop.reason.value})."
        result, files = replace(bare, reason=reason, stop=stop.reason), {}
    return replace(result, tokens=budget.usage.tokens, seconds=budget.seconds), files


def _generate(context: Context, scope: Scope, bare: TaskResult) -> tuple[TaskResult, Files]:
    budget = context.budget
    lab = Lab(context.runner, scope, budget.seconds_left / 2)
    start_up = budget.seconds  # a fair guess at what a fresh pytest takes, the user's own too
    if tests := _existing_tests(context, lab):
        mutants = summary.count(len(lab.mutants), "mutant")
        context.say(f"Measuring the existing tests against {mutants}.")
        lab.measure_existing(tests, budget.seconds_left * 0.3)
    kept_back = min(_SPARE + 2 + 2 * start_up, budget.seconds_left / 2)
    searching = budget.share(1 - kept_back / max(budget.seconds_left, 1e-9))
    problem = Suites(context, lab, searching, bare.targets[0])
    search = Search(problem, Suite(), lab.score(()).reward, context.policy())
    stop = search.run()
    best = max(search.nodes, key=lambda node: problem.merit(node.state))
    cases, files, checked = _verified(context, lab, best.state.cases, stop, start_up)
    evidence = [*summary.evidence(lab, cases), *checked]
    if problem.model_stop:
        evidence.append(f"The search went on without the model: {problem.model_stop}")

    def describe(suite: Suite, node: NodeResult) -> NodeResult:
        shown = _diff(context, lab, suite.cases)
        note = summary.count(len(suite.cases), "case")
        return replace(node, origin=suite.origin, note=note, tokens=suite.tokens, diff=shown)

    verdict, reason = _verdict(lab, cases, files, stop, verified=bool(checked))
    result = replace(
        bare,
        verdict=verdict,
        reason=reason,
        reward=lab.score(cases).reward,
        stop=stop.reason,
        diff=_diff(context, lab, cases),
        winner=best.id if cases else None,
        evidence=tuple(evidence),
        nodes=node_results(search.nodes, describe),
        details={"file": next(iter(files), None), **summary.details(lab, cases)},
    )
    return result, files if verdict.applies else {}


def _verdict(
    lab: Lab, cases: Sequence[Case], files: Files, stop: Stop, *, verified: bool
) -> tuple[Verdict, str]:
    bugs = summary.count(len(lab.contradictions), "possible bug")
    also = f" Found {bugs}." if lab.contradictions else ""
    if cases:
        made = f"{summary.count(len(cases), 'case')} for {next(iter(files))}"
        if verified:
            return Verdict.SOLVED, f"Wrote {made}.{also}"
        return Verdict.PARTIAL, f"Found {made}, but a fresh pytest did not get to run them.{also}"
    if stop.reason in (StopReason.MAX_TIME, StopReason.INTERRUPTED):
        return Verdict.SKIPPED, f"Stopped before a case was found ({stop.reason.value}).{also}"
    if lab.covered:
        return Verdict.UNSOLVED, f"No case was found that adds to the existing tests.{also}"
    name, why = next(iter(summary.untested(lab, cases).items()))
    return Verdict.SKIPPED, f"No test could be written for {name}: {why}.{also}"


def _existing_tests(context: Context, lab: Lab) -> list[str]:
    """The selected tests and the module's own file, with those that mention the module first."""
    project = context.runner.project
    usual = next(destinations(project, lab.scope.file.path, context.collected))
    tests = [_node_id(context, usual.path)] if usual.data else []
    tests += [test for test in context.collected if project.test_path(test) != usual.path]
    word = lab.module.rpartition(".")[2].encode()
    return sorted(tests, key=lambda t: word not in project.sources.get(project.test_path(t), b""))


def _node_id(context: Context, path: str) -> str:
    project = context.runner.project
    return Path(os.path.relpath(project.root / path, project.command.rootdir)).as_posix()


def _file(context: Context, lab: Lab, cases: Sequence[Case]) -> tuple[SourceFile, list[Written]]:
    """The test file with these cases, and the tests that were added to it."""
    for before in destinations(context.runner.project, lab.scope.file.path, context.collected):
        tests = render(lab.scope, cases, names_in(before) or ())
        if after := written(before, tests, lab.module):
            return after, tests
    raise AssertionError("there is no end of names for a new file")


def _diff(context: Context, lab: Lab, cases: Sequence[Case]) -> str:
    project = context.runner.project
    files = [_file(context, lab, cases)[0]] if cases else []
    return diff(project.sources, {file.path: file.data for file in files}, project.root)


def _verified(
    context: Context, lab: Lab, cases: Sequence[Case], stop: Stop, start_up: float
) -> tuple[Sequence[Case], Files, list[str]]:
    """The cases whose tests pass in a fresh pytest, their file, and what was checked."""
    while cases:
        file, tests = _file(context, lab, cases)
        files, own = {file.path: file.data}, _node_id(context, file.path)
        if stop.reason is StopReason.INTERRUPTED:
            return cases, files, []
        # The new tests go first, in case they leave something behind that breaks the others.
        wanted = [own, *lab.tests]
        timeout = max(context.budget.seconds_left - start_up, 1)
        try:
            run = context.runner.verify(files, wanted, timeout=timeout, env={"PYTHONHASHSEED": "3"})
        except Stop:
            return cases, files, []
        if run.ending != "finished":
            return cases, files, []
        passed = set(run.having("passed"))
        failed = {test.partition("[")[0] for test in run.outcomes if test not in passed}
        sound = {test.partition("[")[0] for test in passed} - failed
        kept = [case for test in tests if f"{own}::{test.name}" in sound for case in test.cases]
        if not kept:
            why = next((o.failure.message for o in run.outcomes.values() if o.failure), "")
            why = why.strip().partition("\n")[0] or "pytest did not run them"
            raise Unusable(f"the new tests do not pass in {file.path} ({why})")
        if len(kept) == len(cases):
            if broken := [test for test in lab.tests if test in run.outcomes.keys() - passed]:
                raise Unusable(f"{broken[0]} fails when it runs with the new tests")
            checked = "Each case passed in three orders and hash seeds, and in a fresh pytest."
            return cases, files, [checked]
        cases = kept
    return (), {}, []

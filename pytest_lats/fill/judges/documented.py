"""A stub with only a docstring: its examples are firm checks, and a model writes the rest.

The reward is of the examples. The model's asserts only choose among the candidates that pass them.
"""

import ast
import builtins
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.project import Project
from pytest_lats.fill.baseline import Baseline, Unfit
from pytest_lats.fill.evaluation import Evaluation, Nodes
from pytest_lats.fill.judges.judge import Judge, SetAside, Winner
from pytest_lats.job import Context
from pytest_lats.judge import agreement
from pytest_lats.judge.decision import decide
from pytest_lats.judge.examples import example_tests, file_of_tests
from pytest_lats.judge.gather import gather
from pytest_lats.judge.reward import TaskTests
from pytest_lats.judge.verify import Gate, Verification
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import TooLong
from pytest_lats.patch.definitions import Function, header_of
from pytest_lats.patch.names import mentioned, stored
from pytest_lats.patch.patch import Files
from pytest_lats.patch.target import Target
from pytest_lats.proposers import prompts
from pytest_lats.proposers.replies import read_asserts
from pytest_lats.result import TaskResult
from pytest_lats.search.tree import Node
from pytest_lats.tasks.examples import examples
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Status
from pytest_lats.worker.protocol import RunRequest

_SCAFFOLD = "test_lats_generated.py"
_MAX_ASSERTS = 12  # a model's later asserts mostly repeat its first
_ENOUGH_TO_VOTE = 4  # candidates that pass the examples; each more costs a request
_SECONDS_TO_CONCLUDE = 60  # left for the gate, at which the vote is taken as it stands
_PATIENCE = 5.0  # seconds of processor time for one check
_MOST_OF_THE_ASSERTS = 0.5  # which stand in where there is no example

_OFFER = '''\
"""Model-written tests of {name}. Review them before you trust them."""

{imports}


def test_{slug}():
{body}
'''


@dataclass(frozen=True)
class Checks:
    """Each is a test's code, by its id."""

    target: Target
    firm: Mapping[str, str]
    asserts: Mapping[str, str]

    def baseline(self, context: Context, accepted: Files) -> Baseline:
        project, every = context.project, {**self.firm, **self.asserts}
        bodies = {f"def {test.partition('::')[2]}():": code for test, code in every.items()}
        text = file_of_tests(project, _SCAFFOLD, self.target.path, bodies)
        scaffold = {project.test_path(_SCAFFOLD): text}
        tests = TaskTests(dict.fromkeys(self.firm, 1))
        if not self.firm:
            tests = TaskTests(dict.fromkeys(self.asserts, 1), _MOST_OF_THE_ASSERTS)
        patience = context.settings.timeout or _PATIENCE
        files, timeout = {**accepted, **scaffold}, context.budget.seconds_left
        run = context.local.submit(RunRequest(files, [_SCAFFOLD], timeout, patience)).result()
        return Baseline(tests, run, scaffold, tuple(self.asserts) if self.firm else ())

    def passed_by(self, node: Node[Evaluation]) -> agreement.Passed:
        return frozenset(self.asserts.keys() & node.state.run.having(Status.PASSED))

    def described(self, result: TaskResult) -> TaskResult:
        details = {"examples": len(self.firm), "asserts": list(self.asserts.values())}
        return replace(result, details=details)

    def offer(self, winner: Winner | None, project: Project) -> Files:
        passed = self.passed_by(winner.node) if winner else frozenset()
        held = [code for test, code in self.asserts.items() if test in passed]
        return _offer(self.target, held, project) if held else {}


def write_checks(task: Task, sources: Sources, context: Context, share: Budget) -> Checks:
    """The model is asked before there is any candidate to copy from. Raises Unfit."""
    [target] = task.targets
    definition = sources.find(target)
    if not (definition and isinstance(definition.node, Function)):
        raise Unfit("An earlier task's patch has removed it.", ())
    docstring = ast.get_docstring(definition.node) or ""
    parameters = [each.arg for each in definition.node.args.args]
    shown = examples(docstring, target.qualname, parameters)
    firm = [example.code for example in example_tests(definition)]
    asserts = []
    if context.model:
        header, opening = header_of(sources[target.path], definition), f" {target.name}("
        if definition.parent:
            header = f"class {definition.parent.node.name}:\n{textwrap.indent(header, '    ')}"
            opening = ""
        prompt = prompts.for_asserts(header, opening, context.settings.hint)
        try:
            reply = context.model.ask(prompt, share)
        except Stop as stop:
            context.budget.check()
            if stop.reason is StopReason.MODEL_ERROR and not isinstance(stop, TooLong):
                raise
            raise Unfit(stop.detail, ()) from None  # only this task's share is spent
        asserts = agreement.usable(read_asserts(reply.text, reply.cut), target.name, shown)
    if not firm and not asserts:
        raise Unfit("Nothing checks it: add an example to its docstring, or a test.", ())
    return Checks(
        target,
        {f"{_SCAFFOLD}::test_example_{n}": code for n, code in enumerate(firm)},
        {f"{_SCAFFOLD}::test_generated_{n}": code for n, code in enumerate(asserts[:_MAX_ASSERTS])},
    )


@dataclass
class DocumentedJudge(Judge):
    checks: Checks
    gate: Gate
    budget: Budget

    def finds_winner(self, nodes: Nodes) -> bool:
        votes = [self.checks.passed_by(node) for node in self._passing(nodes)]
        best = max(votes, key=len, default=None)
        if best is None:
            self._stop_if_stuck()
            return False
        is_clear = len(best) == len(self.checks.asserts) or votes.count(best) > 1
        is_late = self.budget.seconds_left < _SECONDS_TO_CONCLUDE
        if is_clear or is_late or len(votes) >= _ENOUGH_TO_VOTE:
            return self.conclude(nodes) is not None
        return False

    def conclude(self, nodes: Nodes) -> Winner | None:
        while self._winner is None and (eligible := self._passing(nodes)):
            votes = [self.checks.passed_by(node) for node in eligible]
            scores = dict(zip(eligible, agreement.scores(votes), strict=True))
            best, *others = sorted(eligible, key=lambda node: -scores[node])
            patch = best.state.patch
            evidence = replace(gather(self.evaluator.trial, patch), is_tested=False)
            verification = Verification()
            if decide(evidence).verdict.applies:
                verification = self.gate.check(self.evaluator.program(patch), TaskTests({}))
                evidence = replace(evidence, unverified=verification.problem)
            if not decide(evidence).verdict.applies:
                self.set_aside[best] = SetAside(evidence, patch)
                continue
            passed = self.checks.passed_by(best)
            checked = [
                f"It passes the docstring's examples ({len(self.checks.firm)}), and {len(passed)} "
                f"of {len(self.checks.asserts)} asserts that the model wrote beforehand."
            ]
            if votes.count(passed) > 1:
                checked.append(f"{votes.count(passed)} different candidates agree on every assert.")
            if verification.whole.outcomes:
                checked.append(self.gate.evidence(verification))
            self._winner = Winner(
                best,
                patch,
                verification,
                evidence,
                "No test of yours runs it, so it is checked against its docstring alone.",
                tuple(checked),
                others=tuple(node.state.patch for node in others),
            )
        return self._winner


def _offer(target: Target, asserts: list[str], project: Project) -> dict[str, bytes]:
    """The asserts that held up, as a new file beside the project's tests."""
    trees = [ast.parse(code) for code in asserts]
    local = stored(*trees)
    local |= {n.arg for tree in trees for n in ast.walk(tree) if isinstance(n, ast.arg)}
    names = mentioned(trees) - local - (vars(builtins).keys() - {target.name})
    modules = names & {"math", "os", "pytest", "sys"}
    imports = [f"import {name}" for name in sorted(modules)]
    imports.append(
        f"from {project.module(target.path)} import {', '.join(sorted(names - modules))}"
    )
    slug = target.qualname.replace(".", "_").replace("#", "_").lower()
    body = textwrap.indent("\n".join(asserts), "    ")
    text = _OFFER.format(name=target.qualname, imports="\n".join(imports), slug=slug, body=body)
    folder = "tests" if "tests" in project.entries else project.import_base(target.path)
    stems = (f"test_{slug}", *(f"test_{slug}_{n}" for n in range(2, 1000)))
    paths = (str(PurePosixPath(folder, f"{stem}.py")) for stem in stems)
    return {next(path for path in paths if path not in project.sources): text.encode()}

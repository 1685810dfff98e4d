"""A stub with only a docstring: its examples are firm checks, and a model writes the rest."""

import ast
import builtins
import re
import textwrap
from dataclasses import replace
from pathlib import PurePosixPath

from pytest_lats.fill.arena import Arena, Candidate
from pytest_lats.fill.freezing import Unfit
from pytest_lats.fill.winners import Winner, accusation_of, verified
from pytest_lats.job import Context
from pytest_lats.judge import agreement
from pytest_lats.judge.reward import Frozen
from pytest_lats.judge.verify import Gate
from pytest_lats.patch.definitions import Function, header_of
from pytest_lats.patch.target import Target
from pytest_lats.proposers import prompts
from pytest_lats.proposers.replies import read_asserts
from pytest_lats.result import Verdict
from pytest_lats.tasks.examples import Example, examples, has_steps
from pytest_lats.tasks.task import Sources, Task

_SCAFFOLD = "test_lats_generated.py"
_MAX_ASSERTS = 12
_ENOUGH_TO_VOTE = 4  # candidates that pass the examples
_SECONDS_TO_CONCLUDE = 60

_PRELUDE = """\
import doctest, importlib, math, os, sys
import pytest

sys.path.append(os.path.join(os.path.dirname(__file__), {base!r}))
_module = importlib.import_module({module!r})
_names = (name for name in vars(_module) if not name.lower().startswith(("__", "test")))
globals().update({{name: getattr(_module, name) for name in _names}})
"""
_DOCTEST = """\
test = doctest.DocTestParser().get_doctest({docstring!r}, dict(vars(_module)), "", "", 0)
assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed
"""
_OFFER = '''\
"""Model-written tests of {name}. Review them before you trust them."""

{imports}


def test_{slug}():
{body}
'''


class Consensus:
    """The judge of a task that has no tests."""

    def __init__(self, context: Context, task: Task, sources: Sources, gate: Gate) -> None:
        [[target]] = task.branches
        definition = sources.find(target)
        assert definition and isinstance(definition.node, Function)
        node, file = definition.node, sources[target.path]
        docstring = ast.get_docstring(node) or ""
        parameters = [each.arg for each in node.args.args]
        shown = examples(docstring, target.qualname, parameters)
        firm = _checks(shown)
        stepwise = has_steps(docstring)
        if stepwise:  # those examples mean something only in their order
            prose = re.sub(r"(?m)^\s*>>>.*(\n.*\S.*)*", "", docstring)
            firm = _checks(examples(prose, target.qualname, parameters))
        if stepwise or (not firm and ">>> " in docstring):
            firm.append(_DOCTEST.format(docstring=docstring))
        asserts = []
        if context.model:  # asked before there is any candidate to copy from
            header = header_of(file, definition)
            if definition.parent:
                header = f"class {definition.parent.node.name}:\n{textwrap.indent(header, '    ')}"
            prompt = prompts.for_asserts(header, "" if definition.parent else f" {target.name}(")
            reply = context.model.ask(prompt, context.budget)
            asserts = agreement.usable(read_asserts(reply.text, reply.cut), target.name, shown)
        if not firm and not asserts:
            raise Unfit("Nothing checks it: add an example to its docstring, or a test.", ())
        self._target, self._gate = target, gate
        self._firm = {f"{_SCAFFOLD}::test_example_{n}": code for n, code in enumerate(firm)}
        self._asserts = {
            f"{_SCAFFOLD}::test_generated_{n}": code
            for n, code in enumerate(asserts[:_MAX_ASSERTS])
        }
        project = context.runner.project
        folder = PurePosixPath(project.test_path("."))
        base = "../" * len(folder.parts) + str(project.import_base(target.path))
        text = _PRELUDE.format(base=base, module=project.module(target.path))
        for test, code in (self._firm | self._asserts).items():
            text += f"\ndef {test.partition('::')[2]}():\n{textwrap.indent(code, '    ')}\n"
        self.arena = Arena(
            context,
            task,
            sources,
            gate.files,
            Frozen(dict.fromkeys(self._firm, 1)),
            Candidate({}, task.branches[0], "start"),
            {str(folder / _SCAFFOLD): text.encode()},
        )
        self.arena.start.run = self.arena.execute(self.arena.start)
        self._winner: Winner | None = None
        self.offer: dict[str, bytes] = {}

    @property
    def details(self) -> dict[str, object]:
        return {"examples": len(self._firm), "asserts": list(self._asserts.values())}

    def score(self, candidate: Candidate) -> float:
        candidate.run = candidate.run or self.arena.execute(candidate)
        passed = set(candidate.run.having("passed"))
        if self._holds(candidate) and (accusation := accusation_of(candidate, self.arena)):
            candidate.objection, candidate.cheats = accusation, True
            return 0.0
        # An assert counts for as much as the candidates that pass the examples agree with it.
        voters = [self._passed(each) for each in self._eligible() if each is not candidate]
        weights = dict.fromkeys(self._firm, 2.0) | {
            test: (1 + sum(test in vote for vote in voters)) / (2 + len(voters))
            for test in self._asserts
        }
        return sum(w for test, w in weights.items() if test in passed) / sum(weights.values())

    def is_over(self, answers: int) -> bool:
        votes = [self._passed(candidate) for candidate in self._eligible()]
        best = max(votes, key=len, default=None)
        if best is None:
            return False
        clear = len(best) == len(self._asserts) or votes.count(best) > 1
        late = self.arena.context.budget.seconds_left < _SECONDS_TO_CONCLUDE
        return (clear or late or len(votes) >= _ENOUGH_TO_VOTE) and self.conclude() is not None

    def conclude(self) -> Winner | None:
        while not self._winner and (eligible := self._eligible()):
            scores = agreement.scores([self._passed(candidate) for candidate in eligible])
            ranked = sorted(eligible, key=lambda each: -scores[eligible.index(each)])
            best = ranked[0]
            verification = self._gate.check(self.arena.program(best), Frozen({}))
            if verification.problem:
                best.objection, best.reward = verification.problem, 0.0
                continue
            held = [code for test, code in self._asserts.items() if test in self._passed(best)]
            alike = sum(self._passed(other) == self._passed(best) for other in eligible)
            evidence = [
                f"It passes the docstring's examples ({len(self._firm)}), and {len(held)} of "
                f"{len(self._asserts)} asserts that the model wrote beforehand.",
                *[f"{alike} different candidates agree on every assert."] * (alike > 1),
                *verified(verification)[: len(verification.whole.outcomes)],
            ]
            reason = "No test of yours runs it, so it is checked against its docstring alone."
            self._winner = Winner(best, best, verification, Verdict.PLAUSIBLE, reason)
            self._winner = replace(self._winner, evidence=tuple(evidence), others=tuple(ranked[1:]))
            self.offer = _offer(self._target, held, self.arena) if held else {}
        return self._winner

    def _eligible(self) -> list[Candidate]:
        return [c for c in self.arena.candidates if self._holds(c) and not c.objection]

    def _holds(self, candidate: Candidate) -> bool:
        """It passes every example or, where there is none, most of the asserts."""
        if not self._firm:
            return 2 * len(self._passed(candidate)) >= len(self._asserts)
        return candidate.run is not None and not self.arena.frozen.not_passing(candidate.run)

    def _passed(self, candidate: Candidate) -> agreement.Passed:
        passed = candidate.run.having("passed") if candidate.run else []
        return frozenset(self._asserts.keys() & passed)


def _checks(shown: list[Example]) -> list[str]:
    return [_check(example) for example in shown if example.expected or example.raises]


def _check(example: Example) -> str:
    if example.raises:
        return f"with pytest.raises({example.raises}):\n    {example.call}"
    expected = ast.parse(example.expected or "", mode="eval").body
    flat = [expected, *getattr(expected, "elts", ())]
    inexact = any(isinstance(getattr(node, "value", None), float) for node in flat)
    wanted = f"pytest.approx({example.expected})" if inexact else f"({example.expected})"
    return f"assert {example.call} == {wanted}"


def _offer(target: Target, asserts: list[str], arena: Arena) -> dict[str, bytes]:
    """The asserts that held up, as a new file beside the project's tests."""
    project = arena.context.runner.project
    trees = [ast.parse(code) for code in asserts]
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)]
    local = {node.id for node in nodes if isinstance(node.ctx, ast.Store)}
    local |= {n.arg for tree in trees for n in ast.walk(tree) if isinstance(n, ast.arg)}
    names = {node.id for node in nodes} - local - (vars(builtins).keys() - {target.name})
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

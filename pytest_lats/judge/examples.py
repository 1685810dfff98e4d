"""The examples in docstrings, as tests. They are promises that the code has made to its readers."""

import ast
import os
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from pytest_lats.executors.project import Project
from pytest_lats.judge.evidence import PromisedExample
from pytest_lats.judge.reward import passes
from pytest_lats.judge.trial import Trial
from pytest_lats.patch.definitions import Definition, Function, definitions
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import touched
from pytest_lats.tasks.examples import Example, examples, has_steps
from pytest_lats.worker.outcomes import Outcome

_PRELUDE = """\
import doctest, importlib, math, os, sys
import pytest
from pytest_lats.probes.challenge.calling import contained as _contained

sys.path.append(os.path.join(os.path.dirname(__file__), {base!r}))
_module = importlib.import_module({module!r})
_names = (name for name in vars(_module) if not name.lower().startswith(("__", "test")))
globals().update({{name: getattr(_module, name) for name in _names}})
"""
_DOCTEST = """\
test = doctest.DocTestParser().get_doctest({docstring!r}, dict(vars(_module)), "", "", 0)
checker = doctest.OutputChecker()
if not any(example.want for example in test.examples):  # it shows a use, and promises no result
    checker.check_output = lambda *_: True
try:
    doctest.DebugRunner(checker, verbose=False, optionflags=doctest.ELLIPSIS).run(test)
except doctest.UnexpectedException as unexpected:
    raise unexpected.exc_info[1] from None
except doctest.DocTestFailure as wrong:
    step, got, wanted = wrong.example.source.strip(), wrong.got.strip(), wrong.example.want.strip()
    raise AssertionError(f"{{step}} gives {{got!r}}, and not {{wanted!r}}") from None
"""


@dataclass(frozen=True)
class ExampleTest:
    code: str
    claim: str  # what the docstring says, for a person to read


def example_tests(definition: Definition) -> list[ExampleTest]:
    """One for each example that stands alone, and one for a doctest that goes step by step."""
    node, name = definition.node, definition.qualname
    docstring = prose = ast.get_docstring(node) or ""
    stepwise = has_steps(docstring)
    if stepwise:  # those examples mean something only in their order
        prose = re.sub(r"(?m)^\s*>>>.*(\n.*\S.*)*", "", docstring)
    parameters = [each.arg for each in node.args.args] if isinstance(node, Function) else None
    shown = examples(prose, name, parameters)
    found = [_as_test(each) for each in shown if each.expected or each.raises]
    if stepwise or (not found and ">>> " in docstring):
        found.append(_as_doctest(docstring))
    return found


def file_of_tests(project: Project, file_id: str, path: str, tests: Mapping[str, str]) -> bytes:
    """A file that runs these bodies, by their function's header, with the names of ``path``."""
    folder = PurePosixPath(project.test_path(file_id)).parent
    base = os.path.relpath(project.import_base(path), folder)
    text = _PRELUDE.format(base=base, module=project.module(path))
    for header, code in tests.items():
        text += f"\n{header}\n{textwrap.indent(code, '    ')}\n"
    return text.encode()


def promised_examples(trial: Trial, patch: Patch) -> list[PromisedExample]:
    """Those of the patched code, and any others in its files that the patch breaks."""
    found = []
    for path in patch.against(trial.before).files:
        file = SourceFile(path, trial.before.get(path, b""))
        if path.endswith(".py"):
            found += _promised_in(trial, patch, file)
    return found


def _promised_in(trial: Trial, patch: Patch, file: SourceFile) -> list[PromisedExample]:
    file_id = trial.id_for(f"test_lats_examples_{re.sub(r'[^A-Za-z0-9]', '_', file.path[:-3])}.py")
    listed = _examples_in(file)
    if not listed:
        return []
    # Nobody may ever have run these, so they are kept from acting on the world.
    bodies = {f"@_contained\ndef test_{at}():": each.code for at, (_, each) in enumerate(listed)}
    text = file_of_tests(trial.project, file_id, file.path, bodies)
    files = {trial.project.test_path(file_id): text}
    after, before = (trial.run_written(each, file_id, text) for each in (patch, Patch()))
    patched = {it.qualname: it for it in touched(trial.before, patch) if it.path == file.path}
    kept = {each.claim for _, each in _examples_in(SourceFile(file.path, patch.files[file.path]))}
    found = []
    for at, (name, example) in enumerate(listed):
        test = f"{file_id}::test_{at}"
        if test not in after.outcomes:
            continue
        is_of_a_stub = name in patched and trial.stub(patched[name]) is not None
        if not (_can_run(after.outcomes[test], file_id) if is_of_a_stub else passes(test, before)):
            continue
        if not passes(test, after):
            sentence = f"It breaks an example in the docstring of {name}: {example.claim}"
            is_rewritten = example.claim not in kept and not is_of_a_stub
            found.append(PromisedExample(test, files, sentence, is_rewritten))
        elif name in patched:
            found.append(PromisedExample(test, files))
    return found


def _examples_in(file: SourceFile) -> list[tuple[str, ExampleTest]]:
    """Each with the name of its definition, or the path if it is in the module's docstring."""
    if not file.parses:
        return []
    found = [(each.qualname, test) for each in definitions(file) for test in example_tests(each)]
    if ">>> " in (docstring := ast.get_docstring(file.tree) or ""):
        found.append((file.path, _as_doctest(docstring)))
    return found


def _can_run(outcome: Outcome, file_id: str) -> bool:
    """Not if it was stopped from acting, needs another stub, or uses a name of its reader's."""
    failure = outcome.failure
    if failure is None or failure.kind in ("Refused", "NotImplementedError"):
        return failure is None
    innermost = failure.frames[-1].path if failure.frames else file_id
    is_own_error = innermost.endswith(file_id) or "<doctest" in innermost
    return not (is_own_error and failure.kind == "NameError")


def _as_doctest(docstring: str) -> ExampleTest:
    steps = "\n".join(re.findall(r"(?m)^\s*(>>>.*(?:\n.*\S.*)*)", docstring))
    return ExampleTest(_DOCTEST.format(docstring=docstring), steps)


def _as_test(example: Example) -> ExampleTest:
    if example.raises:
        code = f"with pytest.raises({example.raises}):\n    {example.call}"
        return ExampleTest(code, f"`{example.call}` raises {example.raises}.")
    expected = ast.parse(example.expected or "", mode="eval").body
    code = f"assert {example.call} == ({example.expected})"
    if _is_inexact(expected):
        code = f"assert {example.call} == pytest.approx({example.expected})"
    elif any(isinstance(node, ast.Call) for node in ast.walk(expected)):
        # A doctest shows an object by its repr, and its class need not define `==`.
        code = f"_got = {example.call}\nif repr(_got) != {example.expected!r}:\n"
        code += f"    assert _got == ({example.expected})"
    return ExampleTest(code, f"`{example.call}` gives {example.expected}.")


def _is_inexact(value: ast.expr) -> bool:
    """Whether it is a float, or a flat sequence with one. ``pytest.approx`` refuses nested ones."""
    items = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
    is_flat = all(isinstance(each, ast.Constant | ast.UnaryOp) for each in items)
    constants = (node.value for node in ast.walk(value) if isinstance(node, ast.Constant))
    return is_flat and any(isinstance(each, float) for each in constants)

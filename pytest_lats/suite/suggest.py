"""Ask the model about what is still missed. It may give inputs, or write whole tests."""

import ast
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from concurrent.futures import ThreadPoolExecutor

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model
from pytest_lats.llm.prompt import Prompt, Reply, TooLong
from pytest_lats.patch.definitions import Definition, source_of
from pytest_lats.patch.files import parse
from pytest_lats.patch.imports import imports_in
from pytest_lats.probes.suite.cases import Case, Provenance
from pytest_lats.proposers.replies import read_asserts
from pytest_lats.redact import redact
from pytest_lats.settings import Settings
from pytest_lats.suite.measurements import Measurements, SuiteScore
from pytest_lats.suite.scope import SuiteScope, body_lines
from pytest_lats.suite.summary import gaps
from pytest_lats.suite.written_tests import read_tests

_FOR_INPUTS = """\
Write tests for `{name}` in this Python code.

```python
{code}```
{notes}
Reply with up to 8 one-line `assert` statements in one code block. Each calls `{name}` with small,
realistic, literal arguments. Use no variables, imports, files or comments."""

_FOR_TESTS = """\
This code is from the module `{module}`.

```python
{code}```

Write pytest tests for `{name}`.
{notes}
Reply with up to {count} short test functions and their imports, in one code block. Name each for
the behaviour that it checks, and assert on what the code returns, raises or changes. Use no
decorators, test classes, `if` or `try`. A test may ask for these fixtures: {fixtures}.
It must not use the network, other programs, the real clock, or files outside `tmp_path`."""

_REQUESTS = 10  # in one expansion
_LONGEST_CLASS = 6000  # characters; of a longer one, only the constructor and the method are shown
_SAFE = {"list", "tuple", "set", "frozenset", "dict", "str", "int", "float", "bytes", "range"}
_SAFE |= {"len", "sorted", "round", "abs"}
_VALUE_MODULES = ("datetime", "decimal", "fractions", "collections")
_PLAIN = ast.Call | ast.keyword | ast.Constant | ast.UnaryOp | ast.BinOp | ast.Subscript
_PARTS = ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Load | ast.operator | ast.unaryop


class Suggester:
    def __init__(
        self,
        model: Model,
        measured: Measurements,
        settings: Settings,
        budget: Budget,
        say: Callable[[str], None],
    ) -> None:
        self._model, self._measured, self._settings = model, measured, settings
        self._budget, self._say = budget, say
        self._asked: Counter[str] = Counter()
        self.stop: Stop | None = None  # why the model is no longer asked

    @property
    def is_unasked(self) -> bool:
        return not self._asked and not self.stop

    def suggest(
        self, wanting: Sequence[str], untested: Sequence[str], score: SuiteScore
    ) -> list[Case]:
        """``wanting`` have gaps. An untested subject is asked about once even with none."""
        if self.stop:
            return []

        def urgency(name: str) -> tuple[int, int]:
            return self._asked[name], -len(score.missed & self._measured.own_goals(name))

        names = dict.fromkeys([*wanting, *(name for name in untested if not self._asked[name])])
        chosen = sorted(names, key=urgency)[:_REQUESTS]
        self._asked.update(chosen)
        try:
            self._model.fetch(self._budget)
        except Stop as stop:
            self._give_up(stop)
            return []
        budget = self._budget.share(1 / 0.6)
        with ThreadPoolExecutor(self._model.parallel) as threads:
            answers = list(threads.map(lambda name: self._ask(name, score, budget), chosen))
        return [case for cases in answers for case in cases]

    def _ask(self, name: str, score: SuiteScore, budget: Budget) -> list[Case]:
        if self.stop:
            return []
        try:
            reply = self._model.ask(self._prompt(name, score), budget)
        except TooLong:
            self._say(f"{name} is too long for the model's window; it is not asked.")
            return []
        except Stop as stop:
            if stop.reason is not StopReason.MAX_TIME:  # which is only this expansion's share
                self._give_up(stop)
            return []
        scope, address = self._measured.scope, self._measured.address
        return [*_inputs(scope, name, reply), *read_tests(reply.text, name, address, _names(scope))]

    def _give_up(self, stop: Stop) -> None:
        if stop.reason is StopReason.INTERRUPTED:
            raise stop
        self.stop = stop

    def _prompt(self, name: str, score: SuiteScore) -> Prompt:
        measured, settings = self._measured, self._settings
        scope, subject = measured.scope, measured.scope.subjects[name]
        lines = {line for unit in _shown(scope, name) for line in body_lines(unit)}
        notes = [gaps(scope.file, score, lines), settings.hint]
        if failed := measured.failed_written.pop(name, None):
            notes.append(f"Your test {failed.case.name} was dropped: {redact(failed.reason)[:400]}")
        told = "".join(f"\n{note}\n" for note in notes if note)
        is_small = settings.prompts == "small" if settings.prompts else self._model.is_small
        if is_small and not subject.parent and self._asked[name] == 1:
            text = _FOR_INPUTS.format(name=name, code=_code(scope, name), notes=told)
            return Prompt(text, prefill="```python\nassert", max_tokens=400)
        own = [fixture for file in measured.address.fixture_files for fixture in file.fixtures]
        text = _FOR_TESTS.format(
            module=measured.address.name,
            name=name,
            code=_code(scope, name),
            notes=told,
            count=2 if is_small else 5,
            fixtures=", ".join(["tmp_path", "monkeypatch", "capsys", "caplog", *own[:20]]),
        )
        if is_small:
            return Prompt(text, prefill="```python\ndef test_", max_tokens=300)
        return Prompt(text, max_tokens=1500)


def _shown(scope: SuiteScope, name: str) -> list[Definition]:
    """The subject's functions, and the private ones that they name."""
    text = "".join(source_of(scope.file, unit) for unit in scope.bodies[name])
    return [*scope.bodies[name], *(unit for unit in scope.helpers if f"{unit.node.name}(" in text)]


def _code(scope: SuiteScope, name: str) -> str:
    subject, file = scope.subjects[name], scope.file
    holder = subject.parent or subject
    pieces = [source_of(file, holder)]
    if len(pieces[0]) > _LONGEST_CLASS and isinstance(holder.node, ast.ClassDef):
        units = [*scope.bodies.get(holder.qualname, []), *_shown(scope, name)]
        members = {u.first: file.lines[u.first - 1 : u.last] for u in units if u.parent == holder}
        pieces = [file.lines[holder.node.lineno - 1], *map("".join, members.values())]
    helpers = (source_of(file, unit) for unit in _shown(scope, name) if not unit.parent)
    imports = "".join(f"{ast.unparse(each)}\n" for each in file.tree.body if imports_in(each))
    return "\n".join(filter(None, dict.fromkeys([imports, *pieces, *helpers])))


def _inputs(scope: SuiteScope, name: str, reply: Reply) -> list[Case]:
    """The plain calls in the reply's asserts. The code itself says what they give."""
    body = scope.file.tree.body
    values = {i.name for s in body for i in imports_in(s) if i.module in _VALUE_MODULES}
    public = {each for each in _names(scope) | values if not each.startswith("_")}
    allowed = _SAFE | public | {name.partition(".")[0]}
    calls = (call for line in read_asserts(reply.text, reply.cut) for call in _calls(line))
    return [
        Case(name, ast.unparse(call), provenance=Provenance.MODEL)
        for call in calls
        if scope.subjects[name].node.name in ast.unparse(call) and _is_plain(call, allowed)
    ]


def _names(scope: SuiteScope) -> set[str]:
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return {statement.name for statement in scope.file.tree.body if isinstance(statement, kinds)}


def _calls(line: str) -> Iterator[ast.expr]:
    for statement in parse(line).body:
        match statement:
            case ast.Assert(ast.Compare(left, _, others)):
                yield from (left, *others)
            case ast.Assert(ast.UnaryOp(ast.Not(), tested)) | ast.Assert(tested):
                yield tested


def _is_plain(call: ast.expr, allowed: Set[str]) -> bool:
    """Whether it is fit for the user's test file, where it will run unconfined."""
    for node in ast.walk(call):
        if isinstance(node, ast.Name):
            is_fit = node.id in allowed
        elif isinstance(node, ast.Attribute):
            # `collections.abc.sys` and its like lead anywhere. `datetime.date.max` is a small loss.
            is_fit = not node.attr.startswith("_") and not isinstance(node.value, ast.Attribute)
        else:
            is_fit = isinstance(node, _PLAIN | _PARTS)
        if not is_fit:
            return False
    return True

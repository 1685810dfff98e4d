"""What every subject's search starts from: the project's constants, fixtures and examples."""

import ast
import enum
import inspect
import operator
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pytest_lats.probes.suite.cases import Snippet
from pytest_lats.probes.suite.explore.sequences import sequence_of, statements
from pytest_lats.probes.suite.running.deadline import Deadline
from pytest_lats.probes.suite.running.module import PATIENT, QUICK, ModuleUnderTest
from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.build.builder import Builder
from pytest_lats.probes.values.build.catalog import Catalog
from pytest_lats.probes.values.build.reading import read_statement, read_value
from pytest_lats.probes.values.build.terms import Term
from pytest_lats.probes.values.hints import UNKNOWN

_DEEPEST_ITEM = 3  # as in `parse(text)[0][2][1]`


class Seeds:
    def __init__(self, module: ModuleUnderTest, chance: random.Random) -> None:
        self._module = module
        self.builder = Builder(module.names, Catalog(module.neighbours), self.evaluate, chance)
        self.constants: dict[int, str] = {}  # the names of objects that have no other source
        self.calls: dict[str, list[Term]] = defaultdict(list)  # in the examples, by last name

    def evaluate(self, term: Term, seconds: float = QUICK) -> Any:
        made = self._module.attempt(statements(sequence_of(term)), seconds)
        return UNKNOWN if made.error or made.touched or made.warned else made.value

    def mentioned_by(self, subject: Subject) -> list[tuple[Term, Any]]:
        """The classes and constant objects that the subject names."""
        found = []
        for dotted in subject.clues.dotted:
            value = self._look_up(dotted)
            if value is UNKNOWN or "._" in f".{dotted}":
                continue
            if issubclass(type(value), type):
                if not issubclass(value, BaseException):
                    found.append((Term(dotted), value))
            elif issubclass(type(value), enum.Enum):
                found.append((Term(dotted, value=value), value))
            elif self.builder.catalog.is_ours(type(value)) or type(value) is object:
                found.append((Term(dotted), value))
                self.constants.setdefault(id(value), dotted)
        return found

    def _look_up(self, dotted: str) -> Any:
        first, _, rest = dotted.partition(".")
        value = self._module.names.get(first, UNKNOWN)
        try:
            return operator.attrgetter(rest)(value) if rest and value is not UNKNOWN else value
        except Exception:
            return UNKNOWN

    def take_fixtures(self) -> None:
        for name in self._module.fixtures:
            value = self.evaluate(Term(name), PATIENT)
            if value is not UNKNOWN and not inspect.isfunction(value):
                self.builder.by_name[name].append(Term(name))
                self.builder.keep(Term(name), type(value))

    def take_samples(self, samples: Sequence[str]) -> None:
        self.builder.samples = samples
        self.builder.shown.update(map(repr, samples))

    def take_snippets(self, snippets: Sequence[Snippet], deadline: Deadline) -> None:
        for snippet in snippets:
            if deadline.has_passed:
                return
            if not self._import(snippet.imports):
                continue
            value = self.evaluate(Term(snippet.source))
            if value is UNKNOWN:
                continue
            term = read_value(ast.parse(snippet.source, mode="eval").body, self._value_of)
            self.builder.learn(term)
            self.calls[term.head.rstrip("(").rpartition(".")[2]].append(term)
            for _, part in term.walk():
                if part.slot:
                    self.builder.by_name[part.slot.name].append(part)
                    self.builder.shown.add(part.text)
            self._keep_objects(term, value, 0)

    def _keep_objects(self, term: Term, value: Any, depth: int) -> None:
        """The value if it is the project's, and its items: a parser builds what nobody would."""
        is_ours = self.builder.catalog.is_ours(type(value))
        if is_ours and not issubclass(type(value), enum.Enum):
            self.builder.keep(term, type(value))
        if depth < _DEEPEST_ITEM and (is_ours or type(value) in (list, tuple)):
            for at in range(8 if hasattr(type(value), "__getitem__") else 0):
                item = Term("", (term,), f"[{at}]")
                if (inner := self.evaluate(item)) is UNKNOWN:
                    return
                self._keep_objects(item, inner, depth + 1)

    def _import(self, lines: Sequence[str]) -> bool:
        """Add these imports to the module's names, unless one would change a name's meaning."""
        made, names = self._module.attempt([*lines, "None"], PATIENT), self._module.names
        bound = {line.split()[-1].partition(".")[0] for line in lines}
        if made.error or any(names.get(n, made.scope[n]) is not made.scope[n] for n in bound):
            return False
        names.update({name: made.scope[name] for name in bound})
        return True

    def read(self, steps: Sequence[str], imports: Sequence[str] = ()) -> Term:
        """A case's statements as a sequence."""
        self._import(imports)
        terms = []
        for at, step in enumerate(steps):

            def value_of(source: str, before: Sequence[str] = steps[:at]) -> Any:
                made = self._module.attempt([*before, source], QUICK)
                return UNKNOWN if made.error else made.value

            terms.append(read_statement(step, value_of))
        return sequence_of(*terms)

    def _value_of(self, source: str) -> Any:
        return self.evaluate(Term(source))

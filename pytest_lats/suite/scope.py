"""What is wanted of one module: the things to call, the code to measure, and its mutants."""

import ast
import random
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from pytest_lats.patch.definitions import Definition, definitions, is_empty, last_name
from pytest_lats.patch.files import SourceFile
from pytest_lats.probes.suite.cases import Mutant, line_of
from pytest_lats.proposers.small_edits.edits import Edit, function_source, mutants, small_edits

MAX_SUBJECTS = 1000  # past it, the default cap on time leaves too little for each
MAX_MUTANTS = 2000  # beyond it, a seeded sample

_EXTRAS = 60  # for one function: a few times as many as its standard mutants
_FUNCTIONS_WITH_EXTRAS = 4  # with more, the standard mutants need the time and fill the file
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__attrs_post_init__", "model_post_init")
# pydantic and attrs run a method with one of these decorators on construction.
_VALIDATORS = ("validator", "root_validator", "field_validator", "model_validator")
_NEVER_CALLED = ("__del__", "__init_subclass__", "__set_name__", "__class_getitem__")


@dataclass(frozen=True)
class SuiteScope:
    file: SourceFile
    name: str | None = None
    lines: frozenset[int] | None = None  # where given, only statements with these are measured
    used_elsewhere: frozenset[str] = frozenset()  # private names that other modules call

    @cached_property
    def units(self) -> list[Definition]:
        """The functions and methods that are measured, private ones included."""
        return [unit for unit in self.functions if self._is_wanted(unit)]

    @cached_property
    def functions(self) -> list[Definition]:
        return [
            found
            for found in definitions(self.file)
            if not isinstance(found.node, ast.ClassDef)
            and not (found.typing_only or is_empty(found.node) or is_local(found))
        ]

    def _is_wanted(self, unit: Definition) -> bool:
        if self.name:
            return f"{unit.qualname}.".startswith(f"{self.name}.")
        if self.lines is not None and self.lines.isdisjoint(body_lines(unit)):
            return False
        return not self._runs_only_on_import(unit.qualname)

    def _runs_only_on_import(self, name: str) -> bool:
        """Whether it is a private function that only the module's top level calls."""
        return name.startswith("_") and 0 < self._calls_on_import[name] == self._mentions[name]

    @cached_property
    def _calls_on_import(self) -> Counter[str]:
        values = (getattr(statement, "value", None) for statement in self.file.tree.body)
        return Counter(ast.unparse(value.func) for value in values if isinstance(value, ast.Call))

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(node.id for node in ast.walk(self.file.tree) if isinstance(node, ast.Name))

    @cached_property
    def subjects(self) -> dict[str, Definition]:
        """What the tests call. A class stands for its constructor."""
        return {name: self._called_as(units[0]) for name, units in self.bodies.items()}

    @cached_property
    def bodies(self) -> dict[str, list[Definition]]:
        """The functions that make up each subject."""
        found = defaultdict(list)
        for unit in self.units if self.lines is None else self._with_callers(self.units):
            subject = self._called_as(unit)
            if self._is_public(subject.qualname) and unit.node.name not in _NEVER_CALLED:
                found[subject.qualname].append(unit)
        return dict(found)

    @cached_property
    def helpers(self) -> list[Definition]:
        """The units that only other code calls."""
        called = {unit.qualname for units in self.bodies.values() for unit in units}
        return [unit for unit in self.units if unit.qualname not in called]

    def _called_as(self, unit: Definition) -> Definition:
        validates = any(last_name(each) in _VALIDATORS for each in unit.node.decorator_list)
        is_constructor = unit.node.name in _CONSTRUCTORS or validates
        return unit.parent if unit.parent and is_constructor else unit

    def _is_public(self, qualname: str) -> bool:
        if "#" in qualname or (qualname == "main" and not self.name):
            return False
        parts = qualname.split(".")[len(self.name.split(".")) if self.name else 0 :]
        return not any(
            part.startswith("_") and not part.endswith("__") and part not in self._private_but_used
            for part in parts
        )

    @cached_property
    def _private_but_used(self) -> set[str]:
        """Names that other modules use, and classes whose methods a public class inherits."""
        found = set(self.used_elsewhere)
        classes = [d.node for d in definitions(self.file) if isinstance(d.node, ast.ClassDef)]
        for node in reversed(classes):
            if not node.name.startswith("_") or node.name in found:
                found.update(ast.unparse(base).partition("[")[0] for base in node.bases)
        return found

    def _with_callers(self, units: Sequence[Definition]) -> list[Definition]:
        """With the functions that lead to those of them that no test would call itself."""
        found = list(units)
        words = {unit.qualname: _words(unit.node) for unit in self.functions}
        for unit in found:  # which grows
            if not self._is_public(self._called_as(unit).qualname):
                name = self._called_as(unit).node.name
                found += [f for f in self.functions if name in words[f.qualname] and f not in found]
        return sorted(found, key=lambda unit: unit.first)

    def goals(self, of_file: Set[str]) -> frozenset[str]:
        lines = {line for unit in self.units for line in self._measured_lines(unit)}
        return frozenset(goal for goal in of_file if line_of(goal) in lines)

    def _measured_lines(self, unit: Definition) -> Sequence[int]:
        if self.lines is None:
            return body_lines(unit)
        starts = _starts(unit)
        changed = self.lines.intersection(body_lines(unit))
        return [starts[bisect_right(starts, line) - 1] for line in changed]

    def mutants(self, goals: Set[str], check: Callable[[], None] = lambda: None) -> list[Mutant]:
        """In a seeded random order, so that those judged before time runs out are a fair sample."""

        def standard(name: str) -> list[Edit]:
            return mutants(self.file, name, check)

        found = [mutant for unit in self.units for mutant in self._mutants(unit, goals, standard)]
        random.Random(0).shuffle(found)
        return [replace(mutant, id=at) for at, mutant in enumerate(found[:MAX_MUTANTS])]

    def extra_mutants(
        self, names: Sequence[str], goals: Set[str], check: Callable[[], None]
    ) -> list[Mutant]:
        """The likeliest other small edits of these functions, such as one name for another.

        They make the choice of cases more demanding. They are no part of the score, since too many
        of them change nothing.
        """
        if not 0 < len(names) <= _FUNCTIONS_WITH_EXTRAS:
            return []

        def likeliest(name: str) -> list[Edit]:
            standard = {(edit.span, edit.text) for edit in mutants(self.file, name, check)}
            edits = small_edits(self.file, name, check)
            return [edit for edit in edits if (edit.span, edit.text) not in standard][:_EXTRAS]

        units = [unit for unit in self.units if unit.qualname in names]
        found = [
            replace(extra, extra_for=unit.qualname)
            for unit in units
            for extra in self._mutants(unit, goals, likeliest)
        ]
        return [replace(extra, id=at) for at, extra in enumerate(found, MAX_MUTANTS)]

    def _mutants(
        self, unit: Definition, goals: Set[str], make: Callable[[str], list[Edit]]
    ) -> Iterator[Mutant]:
        function, offset = function_source(self.file, unit)
        starts, body_begins = _starts(unit), self._offsets[unit.node.body[0].lineno - 1]
        names = [unit.qualname, *self._locals.get(unit.qualname, ())]
        edits = {(edit.span, edit.text): edit for name in names for edit in make(name)}
        for ((start, end), new), edit in edits.items():
            low, high = (bisect_right(self._offsets, at) for at in (start, max(start, end - 1)))
            touched = starts[max(0, bisect_right(starts, low) - 1) : bisect_right(starts, high)]
            statements = tuple(str(line) for line in touched if str(line) in goals)
            if statements and start >= body_begins:
                span = start - offset, end - offset
                yield Mutant(0, function, *span, new, edit.line, edit.description, statements)

    @cached_property
    def _offsets(self) -> list[int]:
        return [0, *accumulate(map(len, self.file.lines))]

    @cached_property
    def _locals(self) -> dict[str, list[str]]:
        """The functions inside each function that no other holds."""
        found = defaultdict(list)
        for definition in filter(is_local, definitions(self.file)):
            top = definition
            while top.parent and is_local(top):
                top = top.parent
            found[top.qualname].append(definition.qualname)
        return found


def body_lines(definition: Definition) -> range:
    return range(definition.node.body[0].lineno, definition.last + 1)


def is_local(found: Definition) -> bool:
    parent = found.parent
    return parent is not None and (not isinstance(parent.node, ast.ClassDef) or is_local(parent))


def _starts(unit: Definition) -> list[int]:
    """The first line of each statement."""
    nodes = (getattr(node, "pattern", node) for node in ast.walk(unit.node))
    kinds = ast.stmt | ast.ExceptHandler | ast.pattern
    return sorted({node.lineno for node in nodes if isinstance(node, kinds)})


def _words(top: ast.AST) -> set[str]:
    return {getattr(node, "id", "") or getattr(node, "attr", "") for node in ast.walk(top)}

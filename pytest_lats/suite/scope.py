"""What ``PATH[::NAME]`` asks for: the things to call, the code to measure, and its mutants."""

import ast
import difflib
import os
import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.patch.definitions import Definition, definitions, find, is_empty
from pytest_lats.patch.files import SourceFile
from pytest_lats.proposers.small_edits.edits import Edit, mutants, small_edits
from pytest_lats.worker.suite.cases import Mutant, line_of

MAX_SUBJECTS = 200
MAX_MUTANTS = 2000  # beyond it, a seeded sample

_SLIPS = 60  # for one function
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


@dataclass(frozen=True)
class Scope:
    file: SourceFile
    name: str | None

    @cached_property
    def units(self) -> list[Definition]:
        """The functions and methods that are measured, private ones included."""
        return [
            found
            for found in definitions(self.file)
            if not isinstance(found.node, ast.ClassDef)
            and not (found.typing_only or is_empty(found.node) or _is_local(found))
            and (self.name or not self._runs_only_on_import(found.qualname))
            and (self.name is None or f"{found.qualname}.".startswith(f"{self.name}."))
        ]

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
        subjects = {}
        for unit in self.units:
            found = unit.parent if unit.parent and unit.node.name in _CONSTRUCTORS else unit
            parts = found.qualname.split(".")
            named = len(self.name.split(".")) if self.name else 0
            hidden = any(p.startswith("_") and not p.endswith("__") for p in parts[named:])
            odd = "#" in found.qualname or len(parts) > 2 or (not named and parts == ["main"])
            if not hidden and not odd:
                subjects[found.qualname] = found
        return subjects

    def goals(self, of_file: Set[str]) -> frozenset[str]:
        lines = {line for unit in self.units for line in body_lines(unit)}
        return frozenset(goal for goal in of_file if line_of(goal) in lines)

    def mutants(self, goals: Set[str]) -> list[Mutant]:
        """In a seeded random order, so that those judged before time runs out are a fair sample."""
        found = [mutant for unit in self.units for mutant in self._mutants(unit, goals, mutants)]
        random.Random(0).shuffle(found)
        return [Mutant(at, *fields) for at, fields in enumerate(found[:MAX_MUTANTS])]

    def slips(self, names: Sequence[str], goals: Set[str]) -> list[Mutant]:
        """The likeliest other small edits of these functions, such as one name for another.

        They make the choice of cases more demanding. They are no part of the score, since too many
        of them change nothing.
        """
        share = min(_SLIPS, 4 * _SLIPS // max(len(names), 1))

        def likeliest(file: SourceFile, name: str) -> list[Edit]:
            standard = {(edit.span, edit.text) for edit in mutants(file, name)}
            return [e for e in small_edits(file, name) if (e.span, e.text) not in standard][:share]

        units = [unit for unit in self.units if unit.qualname in names and len(names) <= 20]
        found = [slip for unit in units for slip in self._mutants(unit, goals, likeliest)]
        return [Mutant(MAX_MUTANTS + at, *fields) for at, fields in enumerate(found)]

    def _mutants(
        self, unit: Definition, goals: Set[str], make: Callable[[SourceFile, str], list[Edit]]
    ) -> Iterator[tuple[str, int, str, int, str, list[str]]]:
        text, offsets = self.file.text, [0, *accumulate(map(len, self.file.lines))]
        first, last = offsets[unit.first - 1], offsets[unit.last]
        starts = sorted({node.lineno for node in _statements(unit.node)})
        owner = f"{unit.parent.qualname}." if unit.parent else ""
        inner = (d for d in definitions(self.file) if d.qualname.startswith(f"{unit.qualname}."))
        names = [unit.qualname, *(d.qualname for d in inner if _is_local(d))]
        edits = {(e.span, e.text): e for name in names for e in make(self.file, name)}
        at = min((each.lineno for each in unit.node.decorator_list), default=unit.node.lineno)
        for ((start, end), new), edit in edits.items():
            low, high = (bisect_right(offsets, place) for place in (start, max(start, end - 1)))
            touched = starts[max(0, bisect_right(starts, low) - 1) : bisect_right(starts, high)]
            if statements := [str(line) for line in touched if str(line) in goals]:
                source = text[first:start] + new + text[end:last]
                yield owner + unit.node.name, at, source, edit.line, edit.description, statements


def body_lines(definition: Definition) -> range:
    return range(definition.node.body[0].lineno, definition.last + 1)


def _statements(top: ast.AST) -> Iterator[ast.stmt | ast.ExceptHandler | ast.pattern]:
    for node in ast.walk(top):
        if isinstance(node, ast.match_case):
            yield node.pattern
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield node


def _is_local(found: Definition) -> bool:
    parent = found.parent
    return parent is not None and (not isinstance(parent.node, ast.ClassDef) or _is_local(parent))


def split_spec(spec: str, start: Path) -> tuple[Path, str | None]:
    path, _, name = spec.strip().partition("::")
    name = name.strip().replace("::", ".").removesuffix("()")
    return (start / os.path.expanduser(path)).resolve(), name or None  # noqa: PTH111


def check_spec(spec: str, start: Path) -> None:
    """Raise SettingsError unless ``spec`` names something that a suite can be made for."""
    path, name = split_spec(spec, start)
    shown = spec.partition("::")[0]
    if not path.is_file() or path.suffix != ".py":
        fault = "is not a Python file" if path.exists() else "does not exist"
        raise SettingsError(
            f"--lats-suite: {shown!r} {fault}; give PATH[::NAME], such as src/cart.py::Cart."
        )
    if path.name == "conftest.py" or path.stem.startswith("test_") or path.stem.endswith("_test"):
        raise SettingsError(f"--lats-suite: {shown} holds tests; name the code to be tested.")
    if not path.stem.isidentifier():
        raise SettingsError(f"--lats-suite: a test cannot import {shown}; rename it as a module.")
    try:
        file = SourceFile(shown, path.read_bytes())
        names = [found.qualname for found in definitions(file) if not _is_local(found)]
    except OSError as error:
        raise SettingsError(f"--lats-suite: {shown} cannot be read ({error.strerror}).") from None
    except LatsError as error:
        raise SettingsError(f"--lats-suite: {error}") from None
    if name and name not in names:
        close = [n for n in names if n.endswith(f".{name}")] or difflib.get_close_matches(
            name, names
        )
        remedy = f"did you mean {close[0]}?" if close else "name a function, class or method in it."
        if find(file, name):
            raise SettingsError(f"--lats-suite: {name} is local; name the function that holds it.")
        raise SettingsError(f"--lats-suite: {shown} does not define {name}; {remedy}")
    if len(Scope(file, name).subjects) > MAX_SUBJECTS:
        raise SettingsError(
            f"--lats-suite: {spec} has over {MAX_SUBJECTS} functions; name one part, as PATH::NAME."
        )

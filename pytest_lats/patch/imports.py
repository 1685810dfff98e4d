"""Imports: what a forgotten name means, and where a new import goes."""

import ast
import importlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath

from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Node, code_of
from pytest_lats.patch.files import LineEdit, SourceFile, parse

# Listed by hand: an undefined `code`, `count` or `e` is a mistake, not a forgotten import.
_MODULES = """
    abc ast asyncio base64 bisect calendar cmath collections contextlib copy csv dataclasses
    datetime decimal difflib enum fnmatch fractions functools glob hashlib heapq hmac html inspect
    io ipaddress itertools json logging math numbers operator os pathlib random re secrets shlex
    shutil statistics string struct sys tempfile textwrap threading time typing unicodedata uuid
    warnings weakref zlib
"""
_MEMBERS = {
    "abc": "ABC abstractmethod",
    "bisect": "bisect_left bisect_right insort",
    "collections": "ChainMap Counter OrderedDict defaultdict deque namedtuple",
    "collections.abc": "Callable Generator Hashable Iterable Iterator Mapping Sequence",
    "contextlib": "contextmanager suppress",
    "copy": "deepcopy",
    "dataclasses": "dataclass",
    "datetime": "date datetime timedelta timezone",
    "decimal": "Decimal ROUND_HALF_EVEN ROUND_HALF_UP",
    "enum": "Enum IntEnum",
    "fractions": "Fraction",
    "functools": "cached_property cmp_to_key lru_cache partial reduce wraps",
    "heapq": "heapify heappop heappush nlargest nsmallest",
    "io": "BytesIO StringIO",
    "itertools": "accumulate chain combinations groupby islice pairwise permutations zip_longest",
    "math": "ceil factorial floor gcd inf isclose isqrt lcm log10 log2 pi prod sqrt",
    "operator": "attrgetter itemgetter",
    "pathlib": "Path",
    "typing": "Any Dict List Literal NamedTuple Optional Set Tuple Type TypeVar Union",
}


@dataclass(frozen=True)
class Import:
    """One imported name. A relative ``module`` starts with its dots."""

    module: str
    member: str | None = None
    alias: str | None = None

    @property
    def name(self) -> str:
        return self.alias or self.member or self.module.partition(".")[0]

    @property
    def dotted(self) -> str:
        """The module that it names, if its member is a module too."""
        dot = "." if self.member and not self.module.endswith(".") else ""
        return f"{self.module}{dot}{self.member or ''}"

    @property
    def is_standard(self) -> bool:
        return self.module.partition(".")[0] in sys.stdlib_module_names

    @property
    def order(self) -> tuple[int, bool, str]:
        """The usual order: ``__future__``, the standard library, others, relative imports."""
        top = self.module.partition(".")[0]
        ranks = (top == "__future__", self.is_standard, bool(top), True)
        return ranks.index(True), bool(self.member), self.module.lower()

    def __str__(self) -> str:
        alias = f" as {self.alias}" if self.alias else ""
        if self.member:
            return f"from {self.module} import {self.member}{alias}"
        return f"import {self.module}{alias}"


def imports_in(statement: ast.AST) -> list[Import]:
    match statement:
        case ast.Import(names):
            return [Import(each.name, None, each.asname) for each in names]
        case ast.ImportFrom(module, names, level):
            return [Import("." * level + (module or ""), each.name, each.asname) for each in names]
    return []


def forgotten(name: str, attributes: set[str]) -> Import | None:
    """The standard import that an undefined name plainly needs, given the attributes read on it."""
    if name in _MODULES.split() and attributes & {*dir(importlib.import_module(name))}:
        return Import(name)
    return next((Import(m, name) for m, names in _MEMBERS.items() if name in names.split()), None)


def starred(name: str, offered: Iterable[Import]) -> Import | None:
    """The import of one name that a ``from module import *`` of the standard library stands for."""
    modules = (each.module for each in offered if each.member == "*")
    known = (module for module in modules if module in _MODULES.split())
    return next((Import(m, name) for m in known if hasattr(importlib.import_module(m), name)), None)


def absolute(path: str, module: str) -> tuple[str, ...]:
    """The parts of a module's name, as imported by the file at ``path``."""
    dots = len(module) - len(module.lstrip("."))
    package = PurePosixPath(path).parts[:-dots] if dots else ()
    return (*package, *filter(None, module.split(".")))


def is_of_itself(file: SourceFile, wanted: Import) -> bool:
    path = PurePosixPath(file.path).with_suffix("")
    own = (path.parent if path.name == "__init__" else path).parts
    module = absolute(file.path, wanted.module)
    if wanted.is_standard and len(own) > 1:
        return False
    if path.name == "__init__" and wanted.member and wanted.module == ".":
        return False  # `from . import models` loads a submodule.
    return any(
        parts and own[-len(parts) :] == parts for parts in (module, (*module, wanted.member))
    )


def rows_of(wanted: Iterable[Import]) -> list[str]:
    """Import statements in the usual order, with one for all the members of a module."""
    rows: list[str] = []
    for each in sorted(wanted, key=lambda each: (each.order, str(each))):
        opening, _, name = str(each).partition(" import ")
        if each.member and rows and rows[-1].startswith(f"{opening} import "):
            rows[-1] += f", {name}"
        else:
            rows.append(str(each))
    return [f"{row}\n" for row in rows]


def with_imports(file: SourceFile, wanted: Iterable[Import]) -> SourceFile:
    for row in rows_of(wanted):
        file = _inserted(file, row)
    return file


def _rank(statement: ast.stmt) -> tuple[int, bool, str, str]:
    first = imports_in(statement)[0]
    return (*first.order, (first.member or "").lower())


def _inserted(file: SourceFile, row: str) -> SourceFile:
    rank = _rank(parse(row).body[0])
    opening = takewhile(lambda statement: not isinstance(statement, Node), file.tree.body)
    present = [statement for statement in opening if imports_in(statement)]
    earlier = [statement for statement in present if _rank(statement) <= rank]
    later = [statement for statement in present if _rank(statement) > rank]
    later_in_section = [statement for statement in later if _rank(statement)[0] == rank[0]]
    if earlier and _rank(earlier[-1])[0] == rank[0]:
        place, rows = layout.last_line(earlier[-1]), [row]
    elif later_in_section:
        place, rows = later_in_section[0].lineno - 1, [row]
    elif earlier:
        place, rows = layout.last_line(earlier[-1]), ["\n", row]
    elif later:
        place, rows = later[0].lineno - 1, [row, "\n"]
    else:
        place, rows = _first_import(file, row)
    return file.edited([LineEdit(place, place, rows)])


def _first_import(file: SourceFile, row: str) -> tuple[int, list[str]]:
    body = code_of(file.tree)
    start = end = layout.above(file.lines, body[0]) if body else len(file.lines)
    while start and not file.lines[start - 1].strip():
        start -= 1
    rows = ["\n", row] if start else [row]
    if body:
        gap = 2 if isinstance(body[0], Node) else 1
        rows += ["\n"] * (gap - (end - start))
    return start, rows

"""The project around a module: how its tests import, and which libraries and fixtures they have."""

import ast
import importlib.util
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from pytest_lats.executors.project import Project
from pytest_lats.patch.files import SourceFile
from pytest_lats.probes.suite.cases import FixtureFile, Freezer, ModuleAddress
from pytest_lats.probes.suite.running.fixtures import BUILT_IN
from pytest_lats.probes.values.build.vocabulary import NOW

_FREEZERS = {
    "freezegun": Freezer(f"freeze_time('{NOW}')", "from freezegun import freeze_time"),
    "time_machine": Freezer(
        f"time_machine.travel('{NOW}+00:00', tick=False)", "import time_machine"
    ),
}
_DECLARATIONS = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(cfg|py)|tox\.ini|noxfile\.py|Pipfile|environment\.ya?ml"
    r"|[^/]*requirements[^/]*\.(txt|in)|requirements/[^/]*\.(txt|in))"
)
_IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+([\w.]+)", re.MULTILINE)


@dataclass(frozen=True)
class Neighbourhood:
    project: Project
    is_test: Callable[[str], bool]

    @cached_property
    def test_files(self) -> list[str]:
        return [path for path in self.project.sources if self.is_test(path)]

    def depends_on(self, library: str) -> bool:
        """Whether the project itself declares or imports it. Being installed is not enough."""
        declared = re.search(
            rf"(?im)^[^#\n]*(?<![\w.-]){library.replace('_', '.')}\b", self._declared
        )
        is_used = bool(declared) or any(library in tops for tops in self._imported_tops)
        return is_used and importlib.util.find_spec(library) is not None

    @cached_property
    def _declared(self) -> str:
        paths = (self.project.root / p for p in self.project.entries if _DECLARATIONS.fullmatch(p))
        return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())

    @cached_property
    def _imports(self) -> dict[str, list[str]]:
        sources = self.project.sources.items()
        return {path: [name.decode() for name in _IMPORT.findall(data)] for path, data in sources}

    @cached_property
    def _imported_tops(self) -> list[set[str]]:
        return [{name.partition(".")[0] for name in names} for names in self._imports.values()]

    def address(self, path: str) -> ModuleAddress:
        """With no fixtures, which depend on where the tests go."""
        base = self._import_base(path)
        parts = PurePosixPath(path).with_suffix("").relative_to(base).parts
        name = ".".join(parts[:-1] if parts[-1] == "__init__" else parts)
        freezers = (freezer for library, freezer in _FREEZERS.items() if self.depends_on(library))
        return ModuleAddress(name, path, str(base), freezer=next(freezers, None))

    def _import_base(self, path: str) -> PurePosixPath:
        """The folder from which the project imports the module's neighbours, or pytest would."""
        file, usual = PurePosixPath(path), self.project.import_base(path)
        bases = list(file.parents)[1:] if file.stem == "__init__" else list(file.parents)
        on_path = [base for base in bases if base in self._on_path]
        top = f"{file.parts[0]}/" if file.parent.name else ""
        for importers in (self.test_files, self.project.sources):
            votes = Counter(
                base
                for importer in importers
                for name in self._imports[importer]
                for base in dict.fromkeys([usual, *on_path, PurePosixPath()])
                if self._is_code_below(top, base / name.replace(".", "/"))
            )
            if votes:
                return votes.most_common(1)[0][0]
        named = [base for base in on_path if base.name]  # the root is there by `python -m` too
        return (
            named[0]
            if named and usual not in named and len(named[0].parts) > len(usual.parts)
            else usual
        )

    def _is_code_below(self, top: str, stem: PurePosixPath) -> bool:
        paths = (f"{stem}.py", f"{stem}/__init__.py")
        return any(
            p in self.project.sources and p.startswith(top) and not self.is_test(p) for p in paths
        )

    @cached_property
    def _on_path(self) -> set[PurePosixPath]:
        root = self.project.root
        folders = (Path(folder).resolve() for folder in self.project.command.sys_path)
        return {
            PurePosixPath(f.relative_to(root).as_posix()) for f in folders if f.is_relative_to(root)
        }

    def fixture_files(self, test_file: str) -> tuple[FixtureFile, ...]:
        """The fixtures that a test in that file can have, and that need no session."""
        folders = reversed(PurePosixPath(test_file).parents)
        paths = [*(str(folder / "conftest.py") for folder in folders), test_file]
        files = [SourceFile(p, self.project.sources[p]) for p in paths if p in self.project.sources]
        defined = {file.path: dict(_fixtures(file)) for file in files if file.parses}
        needs = {name: each for found in defined.values() for name, each in found.items()}
        usable = set(BUILT_IN)
        for _ in needs:
            usable |= {name for name, each in needs.items() if each is not None and each <= usable}
        return tuple(
            FixtureFile(path, self.project.module(path), tuple(n for n in found if n in usable))
            for path, found in defined.items()
            if path != test_file or usable.intersection(found)
        )

    def private_names_used_elsewhere(self, path: str, module: str) -> frozenset[str]:
        """Such as a class that the rest of the package is built on, whatever its name."""
        stem = re.escape(module.rpartition(".")[2].encode())
        imported = rb"from [\w.]*\b%s import (\([^)]*\)|.*)|\b%s\.(_\w+)" % (stem, stem)
        others = (d for p, d in self.project.sources.items() if p != path and not self.is_test(p))
        found = (b" ".join(groups) for data in others for groups in re.findall(imported, data))
        return frozenset(n.decode() for text in found for n in re.findall(rb"\b_\w+", text))


def _fixtures(file: SourceFile) -> Iterator[tuple[str, set[str] | None]]:
    """Each fixture with those that it asks for; None for one with a scope, a name or parameters."""
    for node in file.tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            marks = [ast.unparse(each) for each in node.decorator_list]
            if any(re.match(r"(\w+\.)?fixture\b", mark) for mark in marks):
                is_plain = re.fullmatch(r"(pytest\.)?fixture(\((scope='function')?\))?", marks[0])
                is_usable = is_plain and len(marks) == 1 and isinstance(node, ast.FunctionDef)
                yield node.name, {each.arg for each in node.args.args} if is_usable else None

"""Where the tests go, and the file that holds them. What the file held before stays as it is."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib.machinery import PathFinder
from itertools import chain, count, pairwise, takewhile
from pathlib import Path, PurePosixPath

from pytest_lats.errors import LatsError
from pytest_lats.executors.project import Project
from pytest_lats.patch.files import SourceFile, parse, split_lines
from pytest_lats.patch.imports import Import, imports_in, with_imports
from pytest_lats.suite.writing.layout import fits
from pytest_lats.suite.writing.render import WrittenTest
from pytest_lats.suite.writing.style import Style

_NOTE = "not named for a docstring only record what the code does today."


def destinations(
    project: Project, path: str, module: str, collected: Sequence[str], taken: Collection[str] = ()
) -> list[SourceFile]:
    """The module's usual test file, and other names for it up to the first that is free.

    ``taken`` are the files of other modules' suites.
    """
    tests = {project.test_path(test) for test in collected} | set(project.sources)
    globs = project.command.python_files
    files = [file for file in map(PurePosixPath, sorted(tests)) if _is_test(file, globs)]
    kept = [PurePosixPath(project.test_path(folder)) for folder in project.command.testpaths]
    kept = [folder for folder in kept if (project.root / folder).is_dir()]
    files = [file for file in files if not kept or any(map(file.is_relative_to, kept))]
    stem = module.rpartition(".")[2].strip("_")
    usable = [glob for glob in globs if re.fullmatch(r"[\w-]*\*[\w-]*\.py", glob)]
    usable = [glob.replace("*", "test_*") if glob == "*.py" else glob for glob in usable]
    usual = max(usable, key=lambda glob: sum(f.match(glob) for f in files), default="test_*.py")
    pattern = usual.replace("*", "{}")
    package = module.partition(".")[0]
    namesakes = [f for f in files if f.name == pattern.format(stem)]
    ours = [f for f in namesakes if package.encode() in project.sources.get(str(f), b"")]
    folder = (
        _nearest(ours or files, path).parent if files else _folder(project, path, package, kept)
    )
    # pytest refuses two test files of one name, unless they are in packages.
    elsewhere = {file.name for file in files if file.parent != folder and file not in ours}
    elsewhere |= {PurePosixPath(each).name for each in taken}
    names = [stem, f"{stem}_more"]
    if pattern.format(stem) in {PurePosixPath(each).name for each in taken}:
        names[0] = "_".join(module.split(".")[-2:])  # `shop/utils.py` after `web/utils.py`
    found = []
    for name in chain(names, (f"{stem}_more_{n}" for n in count(3))):
        target = folder / pattern.format(name)
        if str(target) in project.sources and str(target) not in taken:
            found.append(SourceFile(str(target), project.sources[str(target)]))
        elif target.name not in elsewhere and str(target) not in project.entries:
            break
    return [*found, SourceFile(str(target), b"")]


def _is_test(file: PurePosixPath, globs: Sequence[str]) -> bool:
    named = any(file.match(glob) for glob in globs if glob != "*.py") or file.match("test_*")
    return named and file.suffix == ".py" and not {"..", "build"} & set(file.parts)


def _nearest(files: Sequence[PurePosixPath], path: str) -> PurePosixPath:
    """The file whose folders have most names in common with the module's, in the fullest folder."""
    around, sizes = set(PurePosixPath(path).parent.parts), Counter(file.parent for file in files)
    return max(files, key=lambda f: (len(around & set(f.parent.parts)), sizes[f.parent]))


def _folder(
    project: Project, path: str, package: str, testpaths: Sequence[PurePosixPath]
) -> PurePosixPath:
    """Where a project's first test file goes."""
    if testpaths and not any(map(PurePosixPath(path).is_relative_to, testpaths)):
        return testpaths[0]
    if testpaths:
        return PurePosixPath(path).parent
    kept = next((name for name in ("tests", "test") if name in project.entries), None)
    # The root is on sys.path under `python -m pytest`, but plain `pytest` must work too.
    places = list(project.command.sys_path)
    places = places if kept else [p for p in places if Path(p).resolve() != project.root]
    importable = PathFinder.find_spec(package, places)
    if importable or project.installation.folders or "conftest.py" in project.sources:
        return PurePosixPath(kept or "tests")
    return PurePosixPath(path).parent


def names_in(file: SourceFile) -> dict[str, Import | None] | None:
    """What the file binds at its top level; None if it cannot be read."""
    try:
        body = file.tree.body
    except LatsError:
        return None
    names: dict[str, Import | None] = {}
    for statement in body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names[statement.name] = None
        else:
            stored = (n for n in ast.walk(statement) if isinstance(n, ast.Name))
            names |= {name.id: None for name in stored if isinstance(name.ctx, ast.Store)}
            names |= {each.name: each for each in imports_in(statement)}
    return names


def written(
    file: SourceFile, tests: Sequence[WrittenTest], own: Collection[str], style: Style
) -> SourceFile | None:
    """``file`` with the tests added, or None if it gives their imports another meaning.

    ``own`` are the project's top-level modules and packages.
    """
    text = "\n\n".join(test.text for test in tests)
    lines = {line for test in tests for line in test.imports}
    used = {node.id for node in ast.walk(parse(text)) if isinstance(node, ast.Name)}
    wanted = {
        each for line in (*lines, "import pytest") for each in imports_in(parse(line).body[0])
    }
    wanted = {each for each in wanted if each.name in used}
    # pytest would collect an imported `test_connection` or `TestResult` as a test.
    alike = {each for each in wanted if each.name.startswith(("test", "Test")) and each.member}
    wanted = wanted - alike | {replace(each, alias=f"_{each.name}") for each in alike}
    text = style.applied(_underscored(text, {each.name for each in alike}))
    recorded = any(not case.documented for test in tests for case in test.cases)
    noted = recorded and _NOTE.encode() not in file.data
    if not file.data.strip():
        note = f'"""Tests {_NOTE}"""\n\n' if noted else ""
        return file.with_text(f"{note}{style.applied(_import_block(wanted, own))}\n\n{text}")
    bound = names_in(file)
    if bound is None or any(e.name in bound and not _same(e, bound[e.name]) for e in wanted):
        return None
    note = f"# From here on, tests {_NOTE}\n" if noted else ""
    file = _with_tests(file, note + text)
    new = {each for each in wanted if each.name not in bound}
    return _sectioned(_with_names(file, new), new, own)


def _with_tests(file: SourceFile, text: str) -> SourceFile:
    """At the end, or before a ``__main__`` guard there, which would run the file without them."""
    guards = (
        s for s in file.tree.body if isinstance(s, ast.If) and "__main__" in ast.unparse(s.test)
    )
    place = len(file.lines)
    if guard := next(guards, None):
        place, text = guard.lineno - 1, f"{text}\n\n"
        while place and file.lines[place - 1].startswith("#"):
            place -= 1
    blank = sum(1 for _ in takewhile(str.isspace, reversed(file.lines[:place])))
    return file.with_lines(place, place, ["\n" * max(0, 2 - blank) + text])


def _underscored(text: str, names: set[str]) -> str:
    rows = [row.encode() for row in split_lines(text)]
    found = (n for n in ast.walk(parse(text)) if isinstance(n, ast.Name) and n.id in names)
    for line, column in sorted(((n.lineno - 1, n.col_offset) for n in found), reverse=True):
        rows[line] = rows[line][:column] + b"_" + rows[line][column:]
    return b"".join(rows).decode()


def _section(found: Import, own: Collection[str]) -> int:
    is_own = found.module.partition(".")[0] in (*own, "")
    return 9 if is_own and not found.is_standard else found.order[0]


def _sectioned(file: SourceFile, new: set[Import], own: Collection[str]) -> SourceFile:
    """With a blank line where a new import meets one of another section, as isort has it."""
    for above, below in reversed(list(pairwise(file.tree.body))):
        first, second = imports_in(above), imports_in(below)
        touching = first and second and above.end_lineno == below.lineno - 1
        ours = new >= set(first) or new >= set(second)
        if touching and ours and _section(first[0], own) != _section(second[0], own):
            file = file.with_lines(below.lineno - 1, below.lineno - 1, ["\n"])
    return file


def _same(wanted: Import, present: Import | None) -> bool:
    """A package often exports its modules' names, so its own imports are taken to agree."""
    if present is None or present.member != wanted.member:
        return False
    tops = {each.module.partition(".")[0] for each in (wanted, present)}
    return present == wanted or (wanted.member is not None and len(tops - {""}) == 1)


def _with_names(file: SourceFile, wanted: set[Import]) -> SourceFile:
    """Names join a plain ``from`` import of their module. The rest get a statement each."""
    for statement in reversed(file.tree.body):
        present = imports_in(statement) if isinstance(statement, ast.ImportFrom) else []
        joining = {e for e in wanted if e.member and present and e.module == present[0].module}
        first, last = statement.lineno - 1, statement.end_lineno or statement.lineno
        if joining and not set("#;*") & set("".join(file.lines[first:last])):
            file = file.with_lines(first, last, [_from([*present, *joining])])
            wanted -= joining
    return with_imports(file, wanted)


def _import_block(wanted: set[Import], own: Collection[str]) -> str:
    sections: dict[int, dict[object, list[Import]]] = defaultdict(lambda: defaultdict(list))
    for each in sorted(wanted, key=lambda each: (each.order, each.name)):
        is_plain = each.member and not each.alias  # isort gives an alias a statement of its own
        sections[_section(each, own)][each.module if is_plain else each].append(each)
    blocks = ("".join(map(_from, sections[rank].values())) for rank in sorted(sections))
    return "\n".join(blocks)


def _from(imports: Sequence[Import]) -> str:
    def rank(name: str) -> tuple[bool, bool, str]:  # constants, classes, then functions
        return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()

    spelt = ((e.member or e.module) + (f" as {e.alias}" if e.alias else "") for e in imports)
    names = sorted(spelt, key=rank)
    if imports[0].member is None:
        return f"import {names[0]}\n"
    start = f"from {imports[0].module} import"
    if fits(line := f"{start} {', '.join(names)}"):
        return f"{line}\n"
    return f"{start} (\n" + "".join(f"    {name},\n" for name in names) + ")\n"

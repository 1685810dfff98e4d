"""The source of the failing tests, and of their fixtures and helpers."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pytest_lats.executors.project import Project
from pytest_lats.patch.definitions import Definition, source_of
from pytest_lats.patch.target import Target
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Outcome

_MOST_TESTS = 60  # more than any prompt has room for
_SET_UP = {"setUp", "setup_method"}


def failing_tests(
    targets: Sequence[Target], failing: Sequence[Outcome], sources: Sources, project: Project
) -> list[tuple[str, Definition]]:
    """Each with its path. A file that was not collected gives the tests that name a target."""
    names = {target.name for target in targets}
    chosen: dict[tuple[str, Definition], None] = {}
    for outcome in failing:
        path = outcome.place.path if outcome.place else project.test_path(outcome.id)
        if sources.is_project_code(path):  # a doctest, which its function shows
            continue
        for definition in sources.definitions(path):
            if isinstance(definition.node, ast.ClassDef):
                continue
            if outcome.place and definition.first <= outcome.place.line <= definition.last:
                chosen[path, definition] = None
                break
            if not outcome.place and names & _words(sources, path, definition):
                chosen[path, definition] = None
        if len(chosen) >= _MOST_TESTS:
            break
    return list(chosen)[:_MOST_TESTS]


def helpers_of(path: str, test: Definition, sources: Sources) -> Iterator[tuple[str, Definition]]:
    """What a test names in its own file or in a conftest.py above it, each with its path."""
    words = _words(sources, path, test) | _SET_UP
    conftests = [str(folder / "conftest.py") for folder in PurePosixPath(path).parents]
    for home in (path, *conftests):
        for helper in sources.definitions(home):
            is_near = helper.parent in (None, test.parent) and helper != test
            if is_near and helper.node.name in words:
                yield home, helper


def _words(sources: Sources, path: str, definition: Definition) -> set[str]:
    return set(re.findall(r"\w+", source_of(sources[path], definition)))

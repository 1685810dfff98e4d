"""Find a patch that changes the examples in a docstring, which are tests too."""

import ast
from collections import Counter
from collections.abc import Iterator

from pytest_lats.patch.definitions import Node
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.tasks.examples import doctest_statements


def lost_examples(before: Files, patch: Patch) -> Iterator[tuple[str, str]]:
    """The path and first line of each example that the patch changes, skips or deletes."""
    for path, data in patch.against(before).files.items():
        if path.endswith(".py") and b">>>" in before.get(path, b""):
            lost = _examples(SourceFile(path, before[path])) - _examples(SourceFile(path, data))
            yield from ((path, source.partition("\n")[0]) for source, _ in lost)


def _examples(file: SourceFile) -> Counter[tuple[str, str]]:
    found: Counter[tuple[str, str]] = Counter()
    for node in ast.walk(file.tree) if file.parses else ():
        if isinstance(node, Node | ast.Module):
            statements = doctest_statements(ast.get_docstring(node) or "")
            found.update((example.source, example.want) for _, example in statements)
    return found

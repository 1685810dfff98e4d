"""Marks such as ``...`` and ``# rest unchanged``, which stand in for code that was not written."""

import ast
import re
from collections.abc import Iterable, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.names import walk

_CODE = (
    r"(?:code|functions?|methods?|class|implementation|logic|body|file|loop|lines|cases|checks"
    r"|entries|items|keys|values|fields|members|imports|table|list|dict|dictionary)"
)
_SAME = r"(?:unchanged|(?:the )?same(?: as \w+)?|as (?:before|above|is)|omitted.*|(?:goes )?here)"
_STAYS = rf"(?: (?:is|are|remains?|stays?))? {_SAME}"
_ELISION = re.compile(
    rf"(?:keep )?(?:all )?(?:the |your )?"
    rf"(?:(?:rest|remainder)(?: of(?: the| your)?(?: \w+)? {_CODE})?"
    rf"|(?:existing|previous|original|other|remaining)(?: \w+)? {_CODE}|everything else)"
    rf"(?:{_STAYS})?|{_CODE}{_STAYS}|unchanged(?: {_CODE})?|same as (?:before|above)|and so on|etc"
)


def elides(row: str) -> bool:
    code, _, comment = (part.strip() for part in row.partition("#"))
    if code not in ("", "pass"):
        return code == "..."
    return comment.startswith(("...", "…")) or says(comment, _ELISION)


def says(comment: str, phrase: re.Pattern[str]) -> bool:
    words = " ".join(re.findall(r"\w+", comment[:200].lower()))
    return bool(words and phrase.fullmatch(words))


def marks(rows: Sequence[str], known: Iterable[str]) -> list[str]:
    """The marks among rows of code, less those that the user's own rows hold."""
    own = {row.strip() for row in known}
    data = layout.inside_strings(rows, docstrings=True)
    code = (row.strip() for index, row in enumerate(rows) if index not in data)
    return [row for row in code if row not in own and elides(row)]


def stands_in(mark: str, name: str) -> Rejected:
    return Rejected(
        f"`{mark[:80]}` stands in for code. Write all of `{name}`, or use a SEARCH/REPLACE block."
    )


def refuse_partial_table(
    file: SourceFile, old: ast.stmt, reply: SourceFile, new: ast.stmt, name: str
) -> None:
    """Raise Rejected if a statement shows only some of the entries of the one that it replaces."""
    found = marks(layout.lines_of(reply.lines, new), layout.lines_of(file.lines, old))
    if _has_dots(new) and not _has_dots(old):
        found.append("...")
    if found:
        raise stands_in(found[0], name)


def _has_dots(statement: ast.stmt) -> bool:
    # In `tuple[int, ...]` they are a value.
    indexes = {*walk(n.slice for n in ast.walk(statement) if isinstance(n, ast.Subscript))}
    return any(
        isinstance(entry, ast.Constant) and entry.value is Ellipsis
        for node in ast.walk(statement)
        if isinstance(node, ast.List | ast.Tuple | ast.Set) and node not in indexes
        for entry in node.elts
    )

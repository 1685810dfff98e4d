"""Refusing a fence that has a comment, or ``...``, in the place of code.

A model that means "the rest stays" may say so in any words, so the words are not read. What tells
is that a new comment stands just where old code is gone. An honest rewrite with a comment on top
can look the same, and it costs the model one short turn to send that as a block.
"""

import ast
import re
from collections.abc import Callable, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch.files import changes
from pytest_lats.patch.names import walk

DOTS = re.compile(r"\s*(?:#\s*)?(?:\.\.\.|…)")
PYTHON_MARK = re.compile(r"(?:pass\s*)?#|\.\.\.,?\s*(?:#|$)")
TEXT_MARK = re.compile(r"#|--\s|//|/\*|<!--|\{#|\.\.\.$")

# Mending a line drops a word or two. Less than this is no sign that a statement went missing.
_WORDS_OF_A_STATEMENT = 3
_LINES_QUOTED = 8  # of those that would be lost, which is enough to show the model where


def refuse_elision(
    name: str,
    old: Sequence[str],
    new: Sequence[str],
    mark: re.Pattern[str] = PYTHON_MARK,
    is_users: Callable[[str], bool] = bool,
) -> None:
    """Raise Rejected if the ``new`` lines have a ``mark`` where some of the ``old`` ones were.

    That is plain where only marks are left in their place, or one starts with dots. Where there is
    new code beside the mark, it counts if the old lines had words that are now nowhere.
    """
    had, has = ([row.strip() for row in rows if row.strip()] for rows in (old, new))
    words = _words([row for row in has if not mark.match(row)])
    for a, b, c, d in changes(had, has):
        marks = [row for row in has[c:d] if mark.match(row) and row not in had]
        gone = [row for row in had[a:b] if not mark.match(row) and row not in has]
        if not marks or not gone:
            continue
        is_plain = len(marks) == d - c or any(map(DOTS.match, marks))
        # An earlier candidate's code is there to be rewritten.
        lost = _words(list(filter(is_users, gone))) - words
        if is_plain or len(lost) >= _WORDS_OF_A_STATEMENT:
            raise _refusal(name, marks[0], gone)


def refuse_dots(name: str, old: ast.stmt, new: ast.stmt) -> None:
    """Raise Rejected if a list, a tuple or a set has gained ``...`` as an entry."""
    if _has_dots(new) and not _has_dots(old):
        raise _refusal(name, "...", ast.unparse(old).splitlines())


def _has_dots(statement: ast.stmt) -> bool:
    # In `tuple[int, ...]` they are a value.
    indexes = {*walk(n.slice for n in ast.walk(statement) if isinstance(n, ast.Subscript))}
    return any(
        isinstance(entry, ast.Constant) and entry.value is Ellipsis
        for node in ast.walk(statement)
        if isinstance(node, ast.List | ast.Tuple | ast.Set) and node not in indexes
        for entry in node.elts
    )


def _words(rows: Sequence[str]) -> set[str]:
    return {word for row in rows for word in re.findall(r"\w+", row.partition("  #")[0])}


def _refusal(name: str, mark: str, gone: Sequence[str]) -> Rejected:
    quoted = "".join(f"    {row[:120]}\n" for row in gone[:_LINES_QUOTED])
    more = f"    and {len(gone) - _LINES_QUOTED} more lines\n" if len(gone) > _LINES_QUOTED else ""
    return Rejected(
        f"`{mark[:80]}` would take the place of this code, and delete it:\n{quoted}{more}"
        f"Write all of `{name}`, or send the change as a SEARCH/REPLACE block."
    )

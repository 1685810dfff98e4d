"""Laying a reply's lines over the user's, so that the diff shows only what the reply changes.

A line that means what the user's did keeps the user's text, whatever quotes or line breaks the
model chose. Any other line is written as the reply has it.
"""

import ast
import difflib
import re
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from pytest_lats.patch import layout
from pytest_lats.patch.files import changes, parse, split_lines
from pytest_lats.patch.layout import LogicalLine
from pytest_lats.patch.splicing.code import Splice

# What makes a statement, or the header of a block, parse alone.
_FRAMES = ("{}", "{} pass", "if _: pass\n{} pass", "try: pass\n{} pass", "{}def _(): pass")
# Models copy these as ASCII without noticing: unusual spaces, curly quotes and dashes.
_LOOKALIKES = str.maketrans(
    "\u00a0\u2007\u2009\u202f\u3000\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212",
    "     ''\"\"-----",
)


def laid_over(
    splice: Splice, ours: Sequence[LogicalLine], theirs: Sequence[LogicalLine], unit: str
) -> list[str]:
    """Rows that mean what ``theirs`` do, at the place and indentation of ``ours``."""
    # A reply that repeats some of the user's comments has dropped the others on purpose.
    keeps_comments = set(comments(ours)).isdisjoint(comments(theirs))
    indents, rows = [ours[0].indent], list[str]()
    for old, new in _aligned(ours, theirs):
        del indents[new.depth + 1 :]
        if len(indents) == new.depth:
            # The user's blocks need not all be indented alike.
            own = old.indent if old and old.depth == new.depth else ""
            is_deeper = own.startswith(indents[-1]) and own != indents[-1]
            indents.append(own if is_deeper else indents[-1] + unit)
        line = new.at(indents[-1], unit)
        if old:
            line = _revised(splice, old.at(indents[-1], old.unit), line, keeps_comments)
        rows += layout.rows_of([line])
    return _with_lookalikes(layout.rows_of(ours), rows)


def gist(line: LogicalLine) -> tuple[int, str]:
    """Equal for lines that do the same at the same depth."""
    return line.depth, _meaning(line)


def comments(lines: Sequence[LogicalLine]) -> list[str]:
    texts = (text for line in lines for text in (*line.lead, *_inline(line).values()))
    return [text.strip() for text in texts if text.strip()]


def without_comments(line: LogicalLine) -> LogicalLine:
    inline = _inline(line)
    rows = [row.replace(inline.get(at, "\n"), "\n") for at, row in enumerate(line.rows)]
    rows = [row for at, row in enumerate(rows) if row.strip() or at not in inline]
    return replace(line, lead=[row for row in line.lead if not row.strip()], rows=rows)


def _aligned(
    ours: Sequence[LogicalLine], theirs: Sequence[LogicalLine]
) -> Iterator[tuple[LogicalLine | None, LogicalLine]]:
    """Each line of the reply, beside the user's line that it keeps or changes."""
    ours = list(ours)
    ours_done = theirs_done = 0
    # In each change, `ours[a:b]` became `theirs[c:d]`.
    for a, b, c, d in changes([*map(_meaning, ours)], [*map(_meaning, theirs)]):
        yield from zip(ours[ours_done:a], theirs[theirs_done:c], strict=True)
        if c == d and b < len(ours) and not ours[b].lead:
            # A comment above a deleted line may head the lines after it too.
            ours[b] = replace(ours[b], lead=ours[a].lead if comments([ours[a]]) else [])
        # Each old line hands its comments to the new line that is most like it.
        texts = [line.text.strip() for line in theirs[c:d]]
        origins: dict[int, LogicalLine] = {}
        for old in ours[a:b] if texts else ():
            [closest] = difflib.get_close_matches(old.text.strip(), texts, n=1, cutoff=0)
            origins.setdefault(texts.index(closest), old)
        yield from ((origins.get(at), new) for at, new in enumerate(theirs[c:d]))
        ours_done, theirs_done = b, d
    yield from zip(ours[ours_done:], theirs[theirs_done:], strict=True)


def _revised(
    splice: Splice, old: LogicalLine, new: LogicalLine, keeps_comments: bool
) -> LogicalLine:
    """``new``, with the user's comments and text where the reply says nothing else."""
    # The comments of a failed try would not hold for this one.
    own_lead = list(filter(splice.is_users, old.lead))
    is_same = _meaning(old) == _meaning(new)
    is_kept = keeps_comments and any(map(str.strip, own_lead))
    if splice.small and (is_same or own_lead):
        is_kept = True  # Its blank lines are as careless as its comments.
    if [*map(str.strip, old.lead)] == [*map(str.strip, new.lead)]:
        new = replace(new, lead=old.lead)
    elif is_kept and not any(map(str.strip, new.lead)):
        new = replace(new, lead=own_lead)
    if _inline(new) or (_inline(old) and not keeps_comments):
        return new
    if is_same:
        return replace(new, rows=old.rows)
    return _with_comments(new, old) if splice.is_users(old.text) else new


def _with_comments(new: LogicalLine, old: LogicalLine) -> LogicalLine:
    """A changed line, with each comment of the old one beside the same code, or else above it."""
    lead, rows = list(new.lead), list(new.rows)
    data = layout.inside_strings(rows, docstrings=True)
    for at, comment in _inline(old).items():
        code = old.rows[at].replace(comment, "\n")
        if code.strip() and code in rows and rows.index(code) + 1 not in data:
            rows[rows.index(code)] = old.rows[at]
        elif at == len(old.rows) - 1:
            rows[-1] = rows[-1].rstrip() + comment
        else:
            lead.append(new.indent + comment.lstrip())
    return replace(new, lead=lead, rows=rows)


def _inline(line: LogicalLine) -> dict[int, str]:
    """By row, the end of each row that has a comment, from the space before the comment."""
    found = {}
    if "#" in line.text:
        for token in tokenize.generate_tokens(iter(line.rows).__next__):
            if token.type == tokenize.COMMENT:
                at, column = token.start[0] - 1, token.start[1]
                found[at] = line.rows[at][len(line.rows[at][:column].rstrip()) :]
    return found


def _meaning(line: LogicalLine) -> str:
    """Equal for lines that differ only in their layout, quotes and comments."""
    return _syntax_of(layout.at_margin(line.rows)) or without_comments(line).text.strip()


# The user's lines are compared with those of every candidate, several times each.
@lru_cache(maxsize=1024)
def _syntax_of(text: str) -> str:
    for frame in _FRAMES:
        with suppress(SyntaxError):
            return frame + ast.dump(parse(frame.format(text)))
    return ""


def _with_lookalikes(old: Sequence[str], new: list[str]) -> list[str]:
    """``new``, with the user's characters where it has flattened them in passing."""
    before, after = "".join(old), "".join(new)
    flat = before.translate(_LOOKALIKES)
    if flat == before or after.translate(_LOOKALIKES) == flat:
        return new  # There are none, or flattening is the whole change, and so is meant.
    own, flattened, words = (re.findall(r"\\.|\w+|\W", text) for text in (before, flat, after))
    matcher = difflib.SequenceMatcher(None, flattened, words, autojunk=False)
    for old_at, new_at, length in matcher.get_matching_blocks():
        words[new_at : new_at + length] = own[old_at : old_at + length]
    restored = split_lines("".join(words))
    return restored if layout.parses(restored) else new

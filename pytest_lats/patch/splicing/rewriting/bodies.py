"""A function's new body, in the user's own lines and comments wherever they still hold."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_lats.patch import layout
from pytest_lats.patch.files import changes, parse, split_lines
from pytest_lats.patch.layout import LogicalLine
from pytest_lats.patch.splicing import elisions
from pytest_lats.patch.splicing.rewriting.headers import signature
from pytest_lats.patch.splicing.rewriting.retouch import (
    DOCSTRING,
    comments,
    likeness,
    meaning,
    revised,
)

_Pair = tuple[LogicalLine | None, LogicalLine | None]

_DEF = re.compile(r"\s*(?:async\s+)?def\s+\w+")
_FOLDED = re.compile(
    r";|^\s*(?:if|elif|else|for|while|with|try|except|finally|def)\b.*: *[^\s#].*(?<!:)$"
)
_TO_DO = re.compile(
    r"(?:(?:todo|fixme) ?)?(?:implement(?: me| this| it)?(?: function| method)?"
    r"|(?:write )?your code (?:goes )?here)?"
)
_PRAGMA = re.compile(r"#\s*(?:noqa|nosec|(?:pragma|type|pylint|pyright|mypy|ruff|fmt):)")


def filled(
    old: Sequence[LogicalLine], new: Sequence[LogicalLine], indent: str, unit: str
) -> list[str]:
    """The rows that replace a stub's placeholder."""
    beside = [f"{indent}{c}\n" for line in old for c in comments(line) if not _PRAGMA.match(c)]
    lead = [row for row in (*_leads(old), *beside) if not elisions.says(row, _TO_DO)]
    first, *rest = _placed(new, indent, unit)
    own_lead = [row for row in _without(first, _leads(old)).lead if row.strip()]
    return lead + layout.rows_of([replace(first, lead=own_lead), *rest])


def repaired(
    old: Sequence[LogicalLine], new: Sequence[LogicalLine], indent: str, unit: str, *, small: bool
) -> list[str]:
    """Rows that mean what ``new`` does, and read like ``old`` wherever they can."""
    pairs = _aligned(old, new)
    indents, rows = [indent], list[str]()
    previous: _Pair = (None, None)
    for index, (ours, theirs) in enumerate(pairs):
        if ours and not theirs and all(previous) and _is_inner_docstring(ours, previous[0]):
            theirs = replace(ours, depth=len(indents) + 1)
        if theirs:
            del indents[theirs.depth :]
            if len(indents) < theirs.depth:
                kept = ours.indent if ours and ours.depth == theirs.depth else ""
                fits = kept.startswith(indents[-1]) and kept != indents[-1]
                indents.append(kept if fits else indents[-1] + unit)
            line = theirs.at(indents[-1], unit)
            if ours:
                line = _revised(ours.at(indents[-1], ours.unit), line, _leads(old), small)
            elif small and (previous[0] or not previous[1]):
                # Most often a remark on the fix itself, which would not outlive the review.
                line = replace(line, lead=[])
            else:
                line = _without(line, _leads(old))
            rows += layout.rows_of([line])
        elif ours:
            following = next((line for line, _ in pairs[index + 1 :] if line), None)
            if any(map(str.strip, ours.lead)) or (following and not following.lead):
                rows += ours.lead
        previous = (ours, theirs)
    return rows


def as_written(
    old: Sequence[LogicalLine],
    new: Sequence[LogicalLine],
    indent: str,
    unit: str,
    *,
    same_docstring: bool,
) -> list[str] | None:
    """The rows of ``new``, if it was made by editing a copy of ``old``, comments and all."""
    placed = _placed(new, indent, unit)
    had, has = _all_comments(old), _all_comments(new)
    if had and not had & has and not (has and same_docstring):
        return None
    if [line.rows for line in _refolded(old, placed)] != [line.rows for line in placed]:
        return None
    for ours, theirs in _aligned(old, placed):
        if ours and theirs:
            if _is_reworded(ours, theirs):
                return None
        elif ours and meaning(ours.text) == DOCSTRING:
            return None
    if not any(row.strip() for row in (*old[0].lead, *placed[0].lead)):
        placed[0] = replace(placed[0], lead=old[0].lead)
    return layout.rows_of(placed)


def refuse_elisions(
    name: str, old: Sequence[LogicalLine], new: Sequence[LogicalLine], after: Sequence[str]
) -> None:
    """Raise Rejected if ``new``, or the comments ``after`` it, only stand for some of the code."""
    marks = elisions.marks([*layout.rows_of(new), *after], layout.rows_of(old))
    if not marks:
        return
    # "# existing code" is also written above code that is all there.
    has_dots = re.search(r"\.\.\.|…", "".join(marks))
    is_label = old and not has_dots and not any(map(elisions.elides, after))
    if not is_label or any(theirs is None for _, theirs in _aligned(old, new)):
        raise elisions.stands_in(marks[0], name)


def _placed(lines: Sequence[LogicalLine], indent: str, unit: str) -> list[LogicalLine]:
    return [line.at(indent + unit * (line.depth - 1), unit) for line in lines]


def _revised(
    ours: LogicalLine, theirs: LogicalLine, known: Sequence[str], small: bool
) -> LogicalLine:
    if _DEF.match(ours.text) and _DEF.match(theirs.text):
        line = signature(ours, theirs, small)
    elif not small and meaning(ours.text) == meaning(theirs.text) == DOCSTRING:
        line = replace(ours, rows=theirs.rows)
    else:
        line = revised(ours, theirs, small)
    added = [] if small else [row for row in _without(theirs, known).lead if row.strip()]
    return replace(line, lead=[*line.lead, *added])


def _is_reworded(ours: LogicalLine, theirs: LogicalLine) -> bool:
    """Whether the reply's line differs from the user's in ways that change nothing."""
    if ours.text.strip() == theirs.text.strip() or meaning(ours.text) == DOCSTRING:
        return False
    if comments(theirs):
        return False
    if _DEF.match(ours.text) and _DEF.match(theirs.text):
        return meaning(signature(ours, theirs, False).text) != meaning(theirs.text)
    if meaning(ours.text) == meaning(theirs.text):
        return True
    # A changed line, in other quotes.
    quotes = [{*line.text} & {*"'\""} for line in (ours, theirs)]
    return all(quotes) and not quotes[0] & quotes[1]


def _all_comments(lines: Sequence[LogicalLine]) -> set[str]:
    above = {row.strip() for row in _leads(lines)} - {""}
    return above | {comment for line in lines for comment in comments(line)}


def _leads(lines: Sequence[LogicalLine]) -> list[str]:
    return [row for line in lines for row in line.lead]


def _without(line: LogicalLine, rows: Sequence[str]) -> LogicalLine:
    known = {row.strip() for row in rows} - {""}
    return replace(line, lead=[row for row in line.lead if row.strip() not in known])


def _is_inner_docstring(line: LogicalLine, header: LogicalLine | None) -> bool:
    opens = header and header.text.lstrip().startswith(("def ", "async def ", "class "))
    return bool(opens and header and line.depth > header.depth) and meaning(line.text) == DOCSTRING


def _aligned(old: Sequence[LogicalLine], new: Sequence[LogicalLine]) -> list[_Pair]:
    """Each of the user's lines beside the line of the reply that keeps or changes it."""
    new = list(_refolded(old, new))
    keys = [[_key(line) for line in lines] for lines in (old, new)]
    pairs: list[_Pair] = []
    i = j = 0
    for a, b, c, d in changes(*keys):
        pairs += [*zip(old[i:a], new[j:c], strict=True), *_paired(old[a:b], new[c:d])]
        i, j = b, d
    return [*pairs, *zip(old[i:], new[j:], strict=True)]


def _key(line: LogicalLine) -> str:
    header = _DEF.match(line.text)
    return header[0].strip() if header else meaning(line.text)


def _paired(old: Sequence[LogicalLine], new: Sequence[LogicalLine]) -> list[_Pair]:
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    if 0 < len(old) * len(new) <= 100:
        scores = {(i, j): likeness(a, b) for i, a in enumerate(old) for j, b in enumerate(new)}
        i, j = max(scores, key=scores.__getitem__)
        if scores[i, j] >= 0.5:
            rest = _paired(old[i + 1 :], new[j + 1 :])
            return [*_paired(old[:i], new[:j]), (old[i], new[j]), *rest]
    return [*((line, None) for line in old), *((None, line) for line in new)]


def _refolded(old: Sequence[LogicalLine], new: Sequence[LogicalLine]) -> Iterator[LogicalLine]:
    """``new``, with ``if x: y`` and ``a; b`` on one line or on several, as the user has them."""
    if not any(_FOLDED.search(line.text) for line in (*old, *new)):
        yield from new
        return
    ours, theirs = list(_phrases(old)), list(_phrases(new))
    lengths = Counter(key for key, _ in {(key, len(lines)) for key, _, lines in ours})
    spelt = {key: lines for key, _, lines in ours if lengths[key] == 1}
    kept = {key for key, _, _ in theirs}
    changed = [lines[0] for key, _, lines in ours if len(lines) == 1 and key not in kept]
    changed = [line for line in changed if _FOLDED.search(line.text)]
    swaps: dict[int, tuple[int, Sequence[LogicalLine]]] = {}
    for key, start, lines in theirs:
        if key in spelt and len(spelt[key]) != len(lines):
            swaps[start] = (len(lines), spelt[key])
        elif key not in lengths and len(lines) > 1:
            first, *rest = (line.text.strip() for line in lines)
            joint = " " if lines[1].depth > lines[0].depth else "; "
            row = f"{lines[0].indent}{first}{joint}{'; '.join(rest)}\n"
            folded = replace(lines[0], rows=split_lines(row))
            like = (line for line in changed if _shape(line) == _shape(folded))
            if any(likeness(line, folded) >= 0.7 for line in like) and _joined([folded]) == key:
                swaps[start] = (len(lines), [folded])
    index = 0
    while index < len(new):
        length, lines = swaps.get(index, (1, new[index : index + 1]))
        offset = new[index].depth - lines[0].depth
        yield from (replace(line, depth=line.depth + offset) for line in lines)
        index += length


def _shape(line: LogicalLine) -> tuple[str, int]:
    return line.text.split()[0], line.text.count(";")


def _phrases(lines: Sequence[LogicalLine]) -> Iterator[tuple[str, int, Sequence[LogicalLine]]]:
    """The short runs of lines that could be written on one, each with its meaning and place."""
    for start, first in enumerate(lines):
        for end in range(start + 1, min(start + 3, len(lines)) + 1):
            run = lines[start:end]
            depths = {line.depth - first.depth for line in run[1:]}
            after = lines[end].depth if end < len(lines) else 0
            if depths in (set(), {0}, {1}) and after <= first.depth and (key := _joined(run)):
                yield key, start, run


def _joined(run: Sequence[LogicalLine]) -> str:
    text = "".join(" " * (line.depth - run[0].depth) + line.text.lstrip() for line in run)
    for frame in ("{}", "if _: pass\n{}", "try: pass\n{}", "{}finally: pass"):
        try:
            return frame + ast.dump(parse(frame.format(text)))
        except SyntaxError:
            continue
    return ""

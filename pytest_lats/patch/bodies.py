"""A function's new body, in the user's own lines and comments wherever they still hold."""

import ast
import re
import tokenize
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.files import changes, parse, split_lines
from pytest_lats.patch.layout import Line
from pytest_lats.patch.retouch import DOCSTRING, likeness, meaning, retouched

_Pair = tuple[Line | None, Line | None]

_CODE = r"(?:code|function|methods?|class|implementation|logic|body|file|loop|lines|cases|checks)"
_SAME = r"(?:unchanged|(?:the )?same(?: as \w+)?|as (?:before|above|is)|omitted.*|(?:goes )?here)"
_STAYS = rf"(?: (?:is|are|remains?|stays?))? {_SAME}"
_ELISION = re.compile(
    rf"(?:keep )?(?:the |your )?(?:(?:rest|remainder)(?: of(?: the| your)?(?: \w+)? {_CODE})?"
    rf"|(?:existing|previous|original|other|remaining)(?: \w+)? {_CODE}|everything else)"
    rf"(?:{_STAYS})?|{_CODE}{_STAYS}|unchanged(?: {_CODE})?|same as (?:before|above)|and so on|etc"
)
_TO_DO = re.compile(
    r"(?:(?:todo|fixme) ?)?(?:implement(?: me| this| it)?(?: function| method)?"
    r"|(?:write )?your code (?:goes )?here)?"
)
_PRAGMA = re.compile(r"#\s*(?:noqa|nosec|(?:pragma|type|pylint|pyright|mypy|ruff|fmt):)")


def filled(old: Sequence[Line], new: Sequence[Line], indent: str, unit: str) -> list[str]:
    """The rows that replace a stub's placeholder."""
    remarks = [indent + text for text in map(_remark, old) if text and not _PRAGMA.match(text)]
    lead = [row for row in (*_leads(old), *remarks) if not _says(row, _TO_DO)]
    placed = [line.at(indent + unit * (line.depth - 1), unit) for line in new]
    first, rest = _without(placed[0], _leads(old)), placed[1:]
    return lead + layout.rows_of([replace(first, lead=[*filter(str.strip, first.lead)]), *rest])


def repaired(old: Sequence[Line], new: Sequence[Line], indent: str, unit: str) -> list[str]:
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
                line = retouched(ours.at(indents[-1], ours.unit), line)
            elif previous[1] and not previous[0]:
                line = _without(line, _leads(old))
            else:
                # Most often a remark on the fix itself, which would not outlive the review.
                line = replace(line, lead=[])
            rows += layout.rows_of([line])
        elif ours:
            following = next((line for line, _ in pairs[index + 1 :] if line), None)
            if any(map(str.strip, ours.lead)) or (following and not following.lead):
                rows += ours.lead
        previous = (ours, theirs)
    return rows


def refuse_elisions(
    name: str, old: Sequence[Line], new: Sequence[Line], after: Sequence[str]
) -> None:
    """Raise Rejected if ``new``, or the comments ``after`` it, only stand for some of the code."""
    known = {row.strip() for row in layout.rows_of(old)}
    rows = [*_leads(new), *after, *(line.text for line in new if len(line.rows) == 1)]
    marks = [row.strip() for row in rows if row.strip() not in known and _elides(row.strip())]
    if not marks:
        return
    # "# existing code" is also written above code that is all there.
    is_label = old and not any(map(_elides, after)) and not re.search(r"\.\.\.|…", "".join(marks))
    if not is_label or any(theirs is None for _, theirs in _aligned(old, new)):
        raise Rejected(f"`{marks[0][:80]}` stands in for code. Write all of `{name}`.")


def _elides(row: str) -> bool:
    code, _, comment = (part.strip() for part in row.partition("#"))
    if code not in ("", "pass"):
        return code == "..."
    return comment.startswith(("...", "…")) or _says(f"#{comment}", _ELISION)


def _says(row: str, phrase: re.Pattern[str]) -> bool:
    words = " ".join(re.findall(r"\w+", row[:200].lower()))
    return bool(words and phrase.fullmatch(words))


def _remark(line: Line) -> str:
    """The comment at the end of a line."""
    *_, last = (token for token in layout.tokens(line.rows) if token.type != tokenize.NEWLINE)
    rest = line.rows[-1].lstrip(" \t")[last.end[1] :].lstrip(" \t")
    return rest if rest.startswith("#") else ""


def _leads(lines: Sequence[Line]) -> list[str]:
    return [row for line in lines for row in line.lead]


def _without(line: Line, comments: Sequence[str]) -> Line:
    known = {comment.strip() for comment in comments} - {""}
    return replace(line, lead=[row for row in line.lead if row.strip() not in known])


def _is_inner_docstring(line: Line, header: Line | None) -> bool:
    opens = header and header.text.lstrip().startswith(("def ", "async def ", "class "))
    return bool(opens and header and line.depth > header.depth) and meaning(line.text) == DOCSTRING


def _aligned(old: Sequence[Line], new: Sequence[Line]) -> list[_Pair]:
    """Each of the user's lines beside the line of the reply that keeps or changes it."""
    new = list(_refolded(old, new))
    keys = [[meaning(line.text) for line in lines] for lines in (old, new)]
    pairs: list[_Pair] = []
    i = j = 0
    for a, b, c, d in changes(*keys):
        pairs += [*zip(old[i:a], new[j:c], strict=True), *_paired(old[a:b], new[c:d])]
        i, j = b, d
    return [*pairs, *zip(old[i:], new[j:], strict=True)]


def _paired(old: Sequence[Line], new: Sequence[Line]) -> list[_Pair]:
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    if 0 < len(old) * len(new) <= 100:
        scores = {(i, j): likeness(a, b) for i, a in enumerate(old) for j, b in enumerate(new)}
        i, j = max(scores, key=scores.__getitem__)
        if scores[i, j] >= 0.5:
            rest = _paired(old[i + 1 :], new[j + 1 :])
            return [*_paired(old[:i], new[:j]), (old[i], new[j]), *rest]
    return [*((line, None) for line in old), *((None, line) for line in new)]


def _refolded(old: Sequence[Line], new: Sequence[Line]) -> Iterator[Line]:
    """``new``, with ``if x: y`` and ``a; b`` on one line or on several, as the user has them."""
    ours, theirs = list(_phrases(old)), list(_phrases(new))
    lengths = Counter(key for key, _ in {(key, len(lines)) for key, _, lines in ours})
    spelt = {key: lines for key, _, lines in ours if lengths[key] == 1}
    kept = {key for key, _, _ in theirs}
    changed = [lines[0] for key, _, lines in ours if len(lines) == 1 and key not in kept]
    swaps: dict[int, tuple[int, Sequence[Line]]] = {}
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


def _shape(line: Line) -> tuple[str, int]:
    return line.text.split()[0], line.text.count(";")


def _phrases(lines: Sequence[Line]) -> Iterator[tuple[str, int, Sequence[Line]]]:
    """The short runs of lines that could be written on one, each with its meaning and place."""
    for start, first in enumerate(lines):
        for end in range(start + 1, min(start + 3, len(lines)) + 1):
            run = lines[start:end]
            depths = {line.depth - first.depth for line in run[1:]}
            after = lines[end].depth if end < len(lines) else 0
            if depths in (set(), {0}, {1}) and after <= first.depth and (key := _joined(run)):
                yield key, start, run


def _joined(run: Sequence[Line]) -> str:
    text = "".join(" " * (line.depth - run[0].depth) + line.text.lstrip() for line in run)
    for frame in ("{}", "if _: pass\n{}", "try: pass\n{}", "{}finally: pass"):
        try:
            return frame + ast.dump(parse(frame.format(text)))
        except SyntaxError:
            continue
    return ""

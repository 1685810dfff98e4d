"""Giving one of the user's logical lines a new meaning, with as little new text as possible."""

import ast
import re
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate

from pytest_lats.patch import layout
from pytest_lats.patch.files import changes, parse, split_lines
from pytest_lats.patch.layout import LogicalLine

DOCSTRING = "docstring"

# What a logical line needs around it in order to parse alone.
_FRAMES = (
    "{}",
    "{}\n pass",
    "if _: pass\n{}\n pass",
    "if _: pass\n{}",
    "{}\n pass\nfinally: pass",
    "{}\nfinally: pass",
    "try: pass\n{}\n pass",
    "try: pass\n{}",
    "{}\ndef _(): pass",
    "{}\n case _: pass",
    "match _:\n {}\n  pass",
    "match _:\n {}",
)
# With more edits than this, the line is a new one.
_MAX_CHANGES = 24

_Change = tuple[int, int, int, int]


@dataclass(frozen=True)
class _Tokens:
    """A line's tokens. ``gaps[i]`` is the space, breaks and comments before ``words[i]``."""

    words: list[str]
    gaps: list[str]

    @property
    def keys(self) -> list[str]:
        return [meaning(f"_=({word})") if word[-1:] in ("'", '"') else word for word in self.words]


@lru_cache(maxsize=4096)
def meaning(text: str) -> str:
    """Equal for logical lines that differ only in quotes or layout, and for all docstrings."""
    for index, frame in enumerate(_FRAMES):
        try:
            tree = parse(frame.format(text.strip()))
        except SyntaxError:
            continue
        match tree.body:
            case [ast.Expr(ast.Constant(str()))]:
                return DOCSTRING
        return f"{index}{ast.dump(tree)}"
    return text.strip()


def comments(line: LogicalLine) -> list[str]:
    """The comments within a logical line and at its end."""
    if "#" not in line.text:
        return []
    return [found.rstrip() for gap in _words(line).gaps for found in re.findall("#.*", gap)]


def likeness(one: LogicalLine, other: LogicalLine) -> float:
    """The share of tokens that two lines have in common."""
    old, new = set(_words(one).keys), set(_words(other).keys)
    return 2 * len(old & new) / (len(old) + len(new))


def revised(old: LogicalLine, new: LogicalLine, small: bool) -> LogicalLine:
    """``new`` as it is written, where it was made by editing ``old``. Otherwise ``old``, retouched.

    Both have the same indentation.
    """
    if small or meaning(old.text) == meaning(new.text):
        return retouched(old, new)
    had, has = comments(old), comments(new)
    if len(old.rows) == 1:
        is_edit = len(new.rows) > 1
    else:
        is_edit = 2 * len({*old.rows} & {*new.rows}) >= len({*old.rows})
    if {*has} - {*had} or (is_edit and (has or not had)):
        return replace(old, rows=new.rows)
    return retouched(old, new)


def retouched(old: LogicalLine, new: LogicalLine) -> LogicalLine:
    """``old``, changed to mean what ``new`` does. Both have the same indentation."""
    wanted = meaning(new.text)
    if meaning(old.text) == wanted:
        return old
    ours, theirs = _words(old), _words(new)
    texts = [_edited(ours, theirs, [(0, len(ours.words), 0, len(theirs.words))])]
    if likeness(old, new) >= 0.5:
        for whole in (False, True):
            ours, theirs = _words(old, whole), _words(new, whole)
            if text := _patched(ours, _bracketed(ours, theirs, wanted), wanted):
                texts.insert(0, text)
    options = (split_lines(text) for text in texts)
    return replace(old, rows=min(options, key=lambda rows: len({*rows} ^ {*old.rows})))


def _patched(old: _Tokens, new: _Tokens, wanted: str) -> str | None:
    """The user's text after the fewest of the edits that give it the wanted meaning, if any do."""
    edits = changes(old.keys, new.keys)
    if len(edits) > _MAX_CHANGES:
        return None
    # Redundant brackets can go only in pairs, and a trailing comma goes alone.
    brackets = [e for e in edits if {*old.words[e[0] : e[1]], *new.words[e[2] : e[3]]} <= {*"()"}]
    for needless in (brackets, *([edit] for edit in edits)):
        rest = [edit for edit in edits if edit not in needless]
        if meaning(_edited(old, new, rest)) == wanted:
            edits = rest
    text = _edited(old, new, edits)
    return text if meaning(text) == wanted else None


def _bracketed(old: _Tokens, new: _Tokens, wanted: str) -> _Tokens:
    """``new``, with the brackets that let the user's expression run over several rows."""
    pairs = enumerate(zip(old.keys, new.keys, strict=False))
    start = next((index for index, (ours, theirs) in pairs if ours != theirs), 0)
    end = len(new.words) - 1 if new.words[-1] == ":" else len(new.words)
    if old.words[start] != "(" or start >= end:
        return new
    words = [*new.words[:start], "(", *new.words[start:end], ")", *new.words[end:]]
    gaps = [*new.gaps[: start + 1], "", *new.gaps[start + 1 : end], "", *new.gaps[end:]]
    wrapped = _Tokens(words, gaps)
    return wrapped if meaning(_edited(wrapped, wrapped, [])) == wanted else new


def _words(line: LogicalLine, whole_strings: bool = False) -> _Tokens:
    """With ``whole_strings``, adjacent string literals are one word."""
    text, starts = line.text, [0, *accumulate(map(len, line.rows))]

    def offset(row: int, column: int) -> int:
        return starts[row - 1] + len(layout.indent_of(line.rows[row - 1])) + column

    words, gaps, done, previous = list[str](), [], 0, None
    for token in layout.tokens(line.rows):
        if token.type == tokenize.NEWLINE:
            break
        start, end = offset(*token.start), offset(*token.end)
        if whole_strings and previous == token.type == tokenize.STRING:
            words[-1] += text[done:end]
        else:
            gaps.append(text[done:start])
            words.append(text[start:end])
        done, previous = end, token.type
    return _Tokens(words, [*gaps, text[done:]])


def _edited(old: _Tokens, new: _Tokens, edits: Sequence[_Change]) -> str:
    words, gaps = list(old.words), list(old.gaps)
    for edit in reversed(edits):
        a, b, c, d = edit
        words[a:b] = new.words[c:d]
        gaps[a : b + 1] = _gaps(old, new, edit)
    gaps[0], gaps[-1] = old.gaps[0], old.gaps[-1]
    return "".join(gap + word for gap, word in zip(gaps, [*words, ""], strict=True))


def _gaps(old: _Tokens, new: _Tokens, edit: _Change) -> list[str]:
    """The gaps around and within an edit: the reply's spacing, the user's breaks and comments."""
    a, b, c, d = edit
    left, right = old.gaps[a], old.gaps[b]
    gaps = new.gaps[c : d + 1]
    if b - a == d - c == 1 and old.words[a][0].isalnum() == new.words[c][0].isalnum():
        return [left, right]
    if c == d:
        if "\n" in left and "\n" in right:
            return [left.rpartition("\n")[0] + "\n" + right.rpartition("\n")[2]]
        return [next((gap for gap in (left, right) if "\n" in gap), gaps[0])]
    if a == b and "\n" in left and a < len(old.words):
        if "\n" in gaps[0]:
            gaps[0] = left.rpartition("\n")[0] + "\n" + gaps[0].rpartition("\n")[2]
        elif "\n" in gaps[-1] or new.words[c] in ",)]}" or old.words[a] in ")]}":
            gaps[-1] = right
        else:
            gaps[0] = left
        return gaps
    gaps[0] = left if "\n" in left and a < b else gaps[0]
    gaps[-1] = right if "\n" in right else gaps[-1]
    return gaps

"""A definition's decorators and signature: as the reply has them, with what it leaves out."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from pytest_lats.patch.definitions import Function, last_name, parameters_of
from pytest_lats.patch.files import parse, split_lines
from pytest_lats.patch.layout import LogicalLine
from pytest_lats.patch.names import takes_self
from pytest_lats.patch.splicing.rewriting.retouch import meaning, retouched, revised

# A function has at most one of these decorators.
_KINDS = ("staticmethod", "classmethod", "property", "cached_property")
# These belong to an implementation, so even a small model may add them to a stub.
_CACHES = ("cache", "lru_cache")


def signature(ours: LogicalLine, theirs: LogicalLine, small: bool) -> LogicalLine:
    """The reply's ``def`` line. If it has no type hints at all, the user's stay."""
    old, new = _function(ours), _function(theirs)
    if not old or not new:
        return revised(ours, theirs, small)
    if small and takes_self(old) and _names(new) == _names(old)[1:]:
        return ours  # A method, written as if it stood alone.
    if _has_hints(new) or not _has_hints(old):
        return revised(ours, theirs, small)
    hints = {arg.arg: arg.annotation for arg in parameters_of(old)}
    for arg in parameters_of(new):
        arg.annotation = hints.get(arg.arg)
    new.returns = old.returns
    text = ast.unparse(new).rpartition("\n")[0]
    return retouched(ours, replace(ours, rows=split_lines(f"{ours.indent}{text}\n")))


def decorators_as_written(
    ours: Sequence[LogicalLine], theirs: Sequence[LogicalLine]
) -> list[LogicalLine]:
    """The reply's decorators, in the user's words where they mean the same."""
    own = {meaning(line.text): line for line in ours}
    return [own.get(meaning(line.text), line) for line in theirs]


def decorators_that_fit(
    old: Function, ours: Sequence[LogicalLine], new: Function
) -> list[LogicalLine]:
    """The user's decorators for a reply that has none, less any that its parameters rule out."""
    had, has = _names(old), _names(new)
    ruled_out = {
        "staticmethod": takes_self(new),
        "classmethod": has[:1] == ["self"] != had[:1],
        "property": len(has) > 1,
        "cached_property": len(has) > 1,
    }
    pairs = zip(old.decorator_list, ours, strict=True)
    return [line for decorator, line in pairs if not ruled_out.get(last_name(decorator))]


def decorators_joined(
    old: Function,
    ours: Sequence[LogicalLine],
    new: Function,
    theirs: Sequence[LogicalLine],
    *,
    is_stub: bool,
) -> list[LogicalLine]:
    """The user's decorators, changed and added to by a small model's. None is removed."""
    lines = list(zip(map(_role, old.decorator_list), ours, strict=True))
    place = 0
    for role, line in zip(map(_role, new.decorator_list), theirs, strict=True):
        same = [index for index, (other, _) in enumerate(lines) if other == role]
        equal = [index for index in same if meaning(lines[index][1].text) == meaning(line.text)]
        if same:
            place = (equal or [index for index in same if index >= place] or same)[0]
            if not is_stub:
                lines[place] = (role, retouched(lines[place][1], line))
        elif role == "cache":
            place = len(lines)  # A cache must sit inside @property and the like.
            lines.append((role, line))
        elif not is_stub:
            lines.insert(place, (role, line))
        place += 1
    return [line for _, line in lines]


def _role(decorator: ast.expr) -> str:
    name = last_name(decorator)
    if name in _KINDS:
        return "kind"
    return "cache" if name in _CACHES else name


def _function(header: LogicalLine) -> Function | None:
    """None if the line holds its body too."""
    try:
        node = parse(f"{header.text.strip()}\n pass").body[0]
    except SyntaxError:
        return None
    return node if isinstance(node, Function) else None


def _names(function: Function) -> list[str]:
    return [arg.arg for arg in parameters_of(function)]


def _has_hints(function: Function) -> bool:
    return bool(function.returns) or any(arg.annotation for arg in parameters_of(function))

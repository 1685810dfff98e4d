"""Where the statements go that a module or a class does not have yet."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.errors import Rejected
from pytest_lats.patch import imports, layout
from pytest_lats.patch.definitions import Function, Node, is_placeholder, last_name
from pytest_lats.patch.files import LineEdit
from pytest_lats.patch.names import bound, is_main_guard, is_typing_guard, mentioned, read_on_import
from pytest_lats.patch.splicing import elisions
from pytest_lats.patch.splicing.code import Splice, comments_above, headline, shares_line
from pytest_lats.patch.splicing.matching import (
    Match,
    branches,
    is_docstring,
    is_overload,
    key_of,
    members,
)
from pytest_lats.patch.splicing.rewriting.statements import comments_after


@dataclass(frozen=True)
class _Survey:
    """A slot is a place between statements: slot ``i`` lies just above ``body[i]``."""

    body: Sequence[ast.stmt]
    index_of: dict[ast.stmt, int]  # for each member, the statement of the body that holds it
    last_definer: dict[str, int]
    first_reader: dict[str, int]  # on import
    first_user: dict[str, int]  # at any time
    calls: dict[str, set[str]]  # for each definition, the names that it mentions
    opening: int  # the slot after the imports, constants or fields that open the scope
    closing: int  # the last slot, which lies above any `if __name__ == "__main__"`


def additions(splice: Splice, body: Sequence[ast.stmt], matches: Sequence[Match]) -> list[LineEdit]:
    """The edits that add to ``body`` each statement of ``matches`` that replaces none."""
    new = [statement for statement, old in matches if old is None]
    if not new:
        return []
    if body and layout.before(splice.file.lines, body[0]).strip():
        raise Rejected(
            f"Nothing can be added to the one line `{headline(splice.file, body[0])}`. "
            "Use a SEARCH/REPLACE block."
        )
    indent = layout.indent_of(splice.file.lines[body[0].lineno - 1]) if body else ""
    code = [statement for statement in body if not is_docstring(statement)]
    if indent and len(code) == 1 and is_placeholder(code[0]):
        rows = _rows(splice, new, indent)
        return [LineEdit(code[0].lineno - 1, layout.last_line(code[0]), rows)]
    groups = defaultdict(list)
    for statement, slot in _slots(_surveyed(body, matches), matches).items():
        groups[slot].append(statement)
    return [_inserted(splice, body, slot, group, indent) for slot, group in groups.items()]


def _surveyed(body: Sequence[ast.stmt], matches: Sequence[Match]) -> _Survey:
    index_of = {member: index for index, top in enumerate(body) for member in members([top])}
    versions = [[top] for top in body]
    for new, old in matches:
        if old:
            versions[index_of[old]].append(new)
    every = [*index_of, *(new for new, _ in matches)]
    calls = {each.name: mentioned([each]) for each in every if isinstance(each, Node)}
    definers, readers, users = dict[str, int](), dict[str, int](), dict[str, int]()
    for index, statements in enumerate(versions):
        for statement in statements:
            definers |= dict.fromkeys(bound(statement), index)
            for name in _needs(statement, calls):
                readers.setdefault(name, index)
            for name in mentioned([statement]):
                users.setdefault(name, index)
    closing = next((i for i, each in enumerate(body) if is_main_guard(each)), len(body))
    opening = next((i for i, each in enumerate(body[:closing]) if isinstance(each, Node)), closing)
    return _Survey(body, index_of, definers, readers, users, calls, opening, closing)


def _needs(statement: ast.stmt, calls: dict[str, set[str]]) -> set[str]:
    """What must be defined when a statement runs, with what the functions that it calls use."""
    names = read_on_import(statement)
    if isinstance(statement, Node):
        queue = [last_name(each) for each in statement.decorator_list]
    else:
        queue = [last_name(each) for each in ast.walk(statement) if isinstance(each, ast.Call)]
    while queue:
        reached = calls.get(queue.pop(), set()) - names
        names |= reached
        queue += reached
    return names


def _slots(scope: _Survey, matches: Sequence[Match]) -> dict[ast.stmt, int]:
    """Beside its neighbours in the reply, but after what it needs and before what needs it."""
    wishes = dict(_wishes(scope, matches))
    needs = {new: _needs(new, scope.calls) for new in wishes}
    readers = dict(scope.first_reader)
    for new in reversed(wishes):
        latest = min([readers.get(name, len(scope.body)) for name in bound(new)], default=None)
        if latest is not None:
            wishes[new] = min(wishes[new], latest)
        for name in needs[new]:
            readers[name] = min(readers.get(name, wishes[new]), wishes[new])
    defined = {name: index + 1 for name, index in scope.last_definer.items()}
    slots = {}
    for new, wish in wishes.items():
        names = needs[new] if is_overload(new) else needs[new] | bound(new)
        slots[new] = max([wish, *(defined.get(name, 0) for name in names)])
        if not is_overload(new):
            slots[new] = _outside_groups(scope.body, slots[new], new)
            defined |= dict.fromkeys(bound(new), slots[new])
    return slots


def _outside_groups(body: Sequence[ast.stmt], slot: int, new: ast.stmt) -> int:
    """Nothing comes between overloads and their function, or a property and its setter."""
    while 0 < slot < len(body) and is_overload(body[slot - 1]):
        slot -= 1
    while 0 < slot < len(body) and key_of(body[slot]).endswith(("@setter", "@deleter")):
        if bound(body[slot]) != bound(body[slot - 1]) or bound(body[slot]) == bound(new):
            break
        slot += 1
    return slot


def _wishes(scope: _Survey, matches: Sequence[Match]) -> Iterator[tuple[ast.stmt, int]]:
    anchors = [old if old and not is_docstring(old) else None for _, old in matches]
    following: list[ast.stmt | None] = [None]
    for old in reversed(anchors):
        following.append(old or following[-1])
    previous = None
    for (new, old), anchor, after in zip(matches, anchors, reversed(following), strict=False):
        previous = anchor or previous
        if old is None:
            yield new, _wish(scope, new, previous, after)


def _wish(scope: _Survey, new: ast.stmt, previous: ast.stmt | None, after: ast.stmt | None) -> int:
    below = scope.index_of[previous] + 1 if previous else None
    above = scope.index_of[after] if after else None
    if is_docstring(new):
        return 0
    if is_main_guard(new):
        return len(scope.body)
    if isinstance(new, Node):
        return min(_definition_wish(scope, new, below, above), scope.closing)
    if bound(new) & scope.last_definer.keys():
        return 0  # which is to say, right after the value that it overrides
    is_value = bool(bound(new)) or isinstance(new, ast.Assign) or is_typing_guard(new)
    if below is not None and (not is_value or not isinstance(previous, Node)):
        return min(below, scope.closing)
    if imports.imports_in(new):
        return scope.opening if below is None else below
    if above is not None and not isinstance(after, Node):
        return above
    return scope.opening if is_value else scope.closing


def _definition_wish(scope: _Survey, new: Node, below: int | None, above: int | None) -> int:
    if isinstance(new, Function) and "@" in key_of(new) and new.name in scope.last_definer:
        # An overload goes above the implementation, and a setter below its property.
        implementation = scope.last_definer[new.name]
        if below is not None and is_overload(new):
            return max(min(below, implementation), implementation - _overloads(scope, new.name))
        return implementation
    if new.name == "__init__":
        return scope.opening
    if below is not None and below > scope.opening:
        return below
    if above is not None:
        return max(above, scope.opening)
    is_method = bool(scope.body) and scope.body[0].col_offset > 0
    if is_method or new.name not in scope.first_user:
        return scope.closing
    return max(scope.first_user[new.name], scope.opening)


def _overloads(scope: _Survey, name: str) -> int:
    return sum(key_of(each) == f"{name}@overload" for each in scope.body if isinstance(each, Node))


def _inserted(
    splice: Splice, body: Sequence[ast.stmt], slot: int, group: Sequence[ast.stmt], indent: str
) -> LineEdit:
    file, rows = splice.file, _rows(splice, group, indent)
    if not body:
        gap = ["\n"] if file.lines and file.lines[-1].strip() else []
        return LineEdit(len(file.lines), len(file.lines), gap + rows)
    if slot == 0 or (slot < len(body) and isinstance(body[slot - 1], Node)):
        floor = layout.last_line(body[slot - 1]) if slot else 0
        place = layout.first_line(file.lines, body[slot]) - 1
        place -= len(comments_above(file, body[slot], floor))
        if not indent:
            place = imports.above(file, body[slot])
        return LineEdit(place, place, rows + ["\n"] * _gap(group[-1], body[slot], indent))
    previous = body[slot - 1]
    place = layout.last_line(previous) + len(comments_after(file, previous))
    rows = ["\n"] * _gap(previous, group[0], indent) + rows
    if slot < len(body):
        between = file.lines[place : layout.first_line(file.lines, body[slot]) - 1]
        blanks = next((i for i, row in enumerate(between) if row.strip()), len(between))
        rows += ["\n"] * (_gap(group[-1], body[slot], indent) - blanks)
    return LineEdit(place, place, rows)


def _rows(splice: Splice, group: Sequence[ast.stmt], indent: str) -> list[str]:
    reply, rows = splice.reply, list[str]()
    for index, new in enumerate(group):
        comments = [] if splice.small or shares_line(reply, new) else comments_above(reply, new)
        if index:
            start = layout.first_line(reply.lines, new) - 1 - len(comments)
            is_apart = not reply.lines[start - 1].strip()
            rows += ["\n"] * max(_gap(group[index - 1], new, indent), 1 if is_apart else 0)
        rows += [indent + row.lstrip() for row in comments if not elisions.elides(row)]
        rows += splice.rows(new, indent)
    return rows


def _gap(upper: ast.stmt, lower: ast.stmt, indent: str) -> int:
    """The blank lines that belong between two statements."""
    if isinstance(upper, Node) or isinstance(lower, Node):
        return 1 if indent else 2
    if is_docstring(upper) or bool(imports.imports_in(upper)) != bool(imports.imports_in(lower)):
        return 1
    return 1 if is_main_guard(lower) or branches(upper) else 0

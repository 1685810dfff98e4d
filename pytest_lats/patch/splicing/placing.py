"""Where the statements go that a module or a class does not have yet, or has too early.

A slot is a place between statements: slot ``i`` lies just above ``body[i]``.
"""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Node, last_name
from pytest_lats.patch.files import LineEdit, SourceFile
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import (
    bound,
    globals_read,
    is_main_guard,
    members,
    mentioned,
    names_within,
    read_on_import,
)
from pytest_lats.patch.splicing.code import USE_A_BLOCK, Splice, refuse_shared_line
from pytest_lats.patch.splicing.elisions import DOTS
from pytest_lats.patch.splicing.matching import DOCSTRING, Pair, Scope, key_of


def additions(splice: Splice, scope: Scope, pairs: Sequence[Pair]) -> Iterator[LineEdit]:
    """The edits that add to a scope each statement of ``pairs`` that replaces none."""
    lines, body = splice.file.lines, scope.body
    groups = defaultdict(list)
    slots = _slots(body, pairs)
    ends = {new: body.index(old) + 1 for new, old in pairs if old in body}
    for new, slot in slots.items():
        # Nothing comes between an attribute and its docstring.
        if above := splice.documented.get(new):
            slot = ends.get(above, len(body))
        elif slot < len(body) and body[slot] in splice.documented:
            slot += 1
        ends[new] = slot
        groups[slot].append(new)
    for slot, group in groups.items():
        indent = layout.indent_of(lines[body[0].lineno - 1]) if body else ""
        rows = rows_to_add(splice, group, indent)
        if not body:
            yield LineEdit(len(lines), len(lines), ["\n", *rows])
            continue
        if scope is not splice.file.tree:
            refuse_shared_line(splice.file, body[0])
        if slot == 0:
            at = layout.above(lines, body[0])
            yield LineEdit(at, at, rows + ["\n"] * _gap(group[-1], body[0], indent))
            continue
        previous = body[slot - 1]
        at = layout.last_line(previous) + len(layout.comments_after(lines, previous))
        rows = ["\n"] * _gap(previous, group[0], indent) + rows
        if slot < len(body):
            blanks = _leading_blanks(lines[at:])
            rows += ["\n"] * (_gap(group[-1], body[slot], indent) - blanks)
        yield LineEdit(at, at, rows)


def rows_to_add(splice: Splice, group: Sequence[ast.stmt], indent: str) -> list[str]:
    """Statements of the reply, with the comments above them and blank lines between them."""
    lines, rows = splice.reply.lines, list[str]()
    previous = None
    for new in group:
        start = layout.above(lines, new)
        if previous:
            is_apart = not lines[start - 1].strip()
            rows += ["\n"] * max(_gap(previous, new, indent), int(is_apart))
        if not splice.small:
            comments = lines[start : layout.first_line(lines, new) - 1]
            rows += [indent + row.lstrip() for row in comments if not DOTS.match(row)]
        rows += splice.rows(new, indent)
        previous = new
    return rows


def below_its_needs(splice: Splice, new: ast.stmt) -> SourceFile:
    """The file, with the constant that ``new`` replaces moved below all that its new value reads.

    Left where it is, it would break the import. Raises Rejected if code in between reads it.
    """
    file, body = splice.file, splice.file.tree.body
    if not isinstance(new, ast.Assign | ast.AnnAssign) or not new.value:
        return file
    namesakes = [old for old in body if key_of(old) == key_of(new)]
    if len(namesakes) != 1:
        return file
    [old] = namesakes
    at = body.index(old)
    imports = [each for each in splice.reply.tree.body if imports_in(each)]
    # Whatever the old value read was there in time, if only through `import *`.
    at_hand = names_within(*body[: at + 1], *imports) | read_on_import(old) | vars(builtins).keys()
    missing = read_on_import(new.value) & globals_read(ast.unparse(new)) - at_hand
    needed = [each for each in body[at + 1 :] if missing & names_within(each)]
    if not needed:
        return file
    if any(bound(old) & read_on_import(each) for each in body[at + 1 : body.index(needed[-1]) + 1]):
        raise Rejected(
            f"`{key_of(new)}` reads `{min(missing & names_within(needed[-1]))}`, which "
            f"{file.path} defines further down, so one of them has to move. {USE_A_BLOCK}"
        )
    return _moved(splice, old, below=needed[-1])


def _moved(splice: Splice, old: ast.stmt, below: ast.stmt) -> SourceFile:
    """The file with one statement further down. Its comments and its docstring go with it."""
    lines = splice.file.lines
    refuse_shared_line(splice.file, old)
    refuse_shared_line(splice.file, below)
    docstrings = {above: text for text, above in splice.documented.items()}
    start, end = layout.above(lines, old), layout.last_line(docstrings.get(old, old))
    rows = ["\n"] * _gap(below, old, "") + list(lines[start:end])
    at = layout.last_line(docstrings.get(below, below)) + len(layout.comments_after(lines, below))
    # Of the two gaps that now meet, the wider stays.
    spare = _leading_blanks(lines[end:])
    if start:
        spare = min(spare, _leading_blanks(lines[:start][::-1]))
    return splice.file.edited([LineEdit(start, end + spare, []), LineEdit(at, at, rows)])


def _leading_blanks(lines: Sequence[str]) -> int:
    return len(list(takewhile(str.isspace, lines)))


def _slots(body: Sequence[ast.stmt], pairs: Sequence[Pair]) -> dict[ast.stmt, int]:
    """Beside its neighbours in the reply, but after what it needs and before what needs it."""
    if all(old for _, old in pairs):
        return {}
    index_of = {member: index for index, top in enumerate(body) for member in members([top])}
    # Each statement of the scope as it will be, with the slot above it.
    placed = [*((top, index_of[top]) for top in body), *((n, index_of[o]) for n, o in pairs if o)]
    functions = [each for each, _ in (*placed, *pairs) if isinstance(each, Node)]
    calls = {each.name: mentioned([each]) for each in functions}
    needs = {each: _needs(each, calls) for each, _ in (*placed, *pairs)}

    slots = {}
    for at, (new, old) in enumerate(pairs):
        if old is None:
            earlier = [index_of[other] for _, other in pairs[:at] if other]
            later = [index_of[other] for _, other in pairs[at:] if other]
            slots[new] = _usual_slot(body, new, earlier[-1:], later[:1])
    for new in reversed(slots):
        readers = [slot for each, slot in placed if bound(new) & needs[each]]
        slots[new] = min([slots[new], *readers])
        if key_of(new):
            placed.append((new, slots[new]))
    defined = {name: index + 1 for index, top in enumerate(body) for name in bound(top)}
    for new in slots:
        if not key_of(new).endswith("@overload"):
            slots[new] = max([slots[new], *(defined.get(n, 0) for n in needs[new] | bound(new))])
            defined |= dict.fromkeys(bound(new), slots[new])
    return slots


def _usual_slot(
    body: Sequence[ast.stmt], new: ast.stmt, earlier: Sequence[int], later: Sequence[int]
) -> int:
    """``earlier`` and ``later`` hold the index of its neighbour in the reply, if it has one."""
    end = next((at for at, old in enumerate(body) if is_main_guard(old)), len(body))
    first_definition = next((at for at in range(end) if isinstance(body[at], Node)), end)
    namesakes = [at for at, old in enumerate(body) if bound(old) & bound(new)]
    if key_of(new) == DOCSTRING:
        return 0
    if namesakes:  # An overload goes above its function, and a setter below its property.
        return namesakes[-1]
    if not isinstance(new, Node):
        # Imports are no neighbours, so what follows the docstring goes below them.
        if earlier and key_of(body[0]) == DOCSTRING and earlier[0] == 0:
            return next((at for at in range(1, end) if not imports_in(body[at])), end)
        # The order of fields and of an enum's members counts, wherever in the class they stand.
        if earlier and (not isinstance(body[earlier[0]], Node) or earlier[0] + 1 in later):
            return min(earlier[0] + 1, end)
        if key_of(new) or imports_in(new) or isinstance(new, ast.Try | ast.If):
            return end if is_main_guard(new) else min([*later, first_definition])
        return 0  # which is to say, right after what it sets up
    if new.name == "__init__":
        return first_definition
    if earlier and earlier[0] >= first_definition:
        slot = earlier[0] + 1
    else:
        slot = max(later[0], first_definition) if later else end
    # Nothing comes between overloads and their function, or a property and its setter.
    while 0 < slot < end and bound(body[slot]) & bound(body[slot - 1]):
        slot += 1
    return min(slot, end)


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


def _gap(upper: ast.stmt, lower: ast.stmt, indent: str) -> int:
    """The blank lines that belong between two statements."""
    if isinstance(upper, Node) or isinstance(lower, Node):
        return 1 if indent else 2
    is_apart = key_of(upper) == DOCSTRING or bool(imports_in(upper)) != bool(imports_in(lower))
    return int(is_apart or isinstance(upper, ast.If | ast.Try) or is_main_guard(lower))

"""Telling a reply's edit from the code that only demonstrates it."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Function, Node, last_name
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import bound, globals_read, is_main_guard, mentioned, walk
from pytest_lats.patch.splicing.code import Splice, own_lines
from pytest_lats.patch.splicing.made_up import is_stand_in
from pytest_lats.patch.splicing.matching import PRINT, is_docstring, key_of, members

_HEADING = re.compile(
    r"#\W*(?:(?:some|quick|simple|a few) )?(?:examples?|usage|demo\w*|tests?|testing|try it)\b",
    re.I,
)
_TEST = re.compile(r"test(?:_|\d|$)|Test[A-Z_\d]|Test$")
_DRIVER = re.compile(r"_?(?:main|demo|example|check|run_tests|run_examples)(?:_\w+)?")
_SHOWS = {"print", "pprint", "input", "pytest", "unittest", "doctest", "timeit"}
_READS_COMMAND = {"argv", "stdin", "parse_args"}


def without_demos(splice: Splice, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    """What the edit consists of, among statements of the reply that are meant for the module."""
    ours = list(members(splice.file.tree.body))
    own = {key_of(old): old for old in ours}
    quoted = {ast.dump(old) for old in ours if not isinstance(old, Node)}
    defined = {name for old in ours for name in bound(old)}
    defined |= {re.split(r"[.#]", name)[0] for name in splice.focus}
    written = {new.name: new for new in statements if isinstance(new, Node)}
    assigned = {name for new in statements if isinstance(new, ast.Assign) for name in bound(new)}
    in_demo = _under_headings(splice, statements)
    kept: set[ast.stmt] = set()
    doubtful: list[ast.stmt] = []
    demo_names: set[str] = set()
    for new in reversed(statements):
        subjects = _subjects(new)
        if (
            imports_in(new)
            or is_docstring(new)
            or (not isinstance(new, Node) and ast.dump(new) in quoted)
        ):
            kept.add(new)
        elif _has_no_effect(new, defined | assigned):
            continue
        elif _is_demo(splice, new, defined, written):
            demo_names |= mentioned([new])
            if isinstance(new, ast.ClassDef):
                doubtful.append(new)  # The code may use a class such as `TestResult`.
        elif bound(new) & defined and not (new in in_demo and _calls(new, written)):
            if not splice.small or not is_stand_in(splice, "", own.get(key_of(new)), new):
                kept.add(new)
        elif any(map(splice.is_imported, bound(new))) or _registers(new, own):
            kept.add(new)
        elif not bound(new) and (new in in_demo or (splice.small and _calls(new, written))):
            demo_names |= mentioned([new])
        elif is_main_guard(new) or (not bound(new) and subjects & defined):
            kept.add(new)
        elif splice.small or new in in_demo or _serves_demo(new, demo_names, written):
            doubtful.append(new)
            demo_names |= mentioned([new])
        else:
            kept.add(new)
    kept |= _needed(splice, kept, doubtful)
    # What works on a demonstration's variables is a part of it.
    gone = {name for new in doubtful if new not in kept for name in bound(new)} - defined
    gone -= {name for new in kept for name in bound(new)}
    return [
        new for new in statements if new in kept and (bound(new) or not mentioned([new]) & gone)
    ]


def is_test(statement: ast.stmt) -> bool:
    if not isinstance(statement, Node):
        return False
    return bool(_TEST.match(statement.name)) or "pytest" in mentioned(statement.decorator_list)


def _needed(splice: Splice, kept: set[ast.stmt], doubtful: Sequence[ast.stmt]) -> set[ast.stmt]:
    """The doubtful statements that the file or the rest of the reply reads, however indirectly."""
    if not doubtful:
        return set()
    makers = defaultdict(list)
    for new in doubtful:
        for name in _subjects(new):
            makers[name].append(new)
    needed: set[ast.stmt] = set()
    queue = list(globals_read(splice.file.text))
    for new in splice.reply.tree.body:
        # Methods that came without their class are not among the module's statements.
        if new in kept or (isinstance(new, Function) and new not in doubtful and not is_test(new)):
            queue += _reads(splice, new)
    while queue:
        for new in makers.pop(queue.pop(), []):
            needed.add(new)
            queue += _reads(splice, new)
    return needed


def _reads(splice: Splice, new: ast.stmt) -> set[str]:
    try:
        return globals_read(layout.at_margin(own_lines(splice.reply, new)))
    except SyntaxError:  # as for an inner function's `nonlocal`
        return mentioned([new])


def _subjects(statement: ast.stmt) -> set[str]:
    """The names that a statement defines, or whose values it changes."""
    names = bound(statement)
    for member in members([statement]):
        match member:
            case ast.Expr(ast.Call(owner)) | ast.Assign([owner, *_]) | ast.AugAssign(owner):
                while isinstance(owner, ast.Attribute | ast.Subscript):
                    owner = owner.value
                names |= mentioned([owner])
            case ast.Delete(targets):
                names |= mentioned(targets)
    return names


def _has_no_effect(statement: ast.stmt, defined: set[str]) -> bool:
    # A line of prose may parse, as do `Done` and `Note: fixed`.
    match statement:
        case ast.AnnAssign(value=None):
            return not bound(statement) & defined
        case ast.Expr(value):
            return not isinstance(value, ast.Call)
    return isinstance(statement, ast.Pass)


def _is_demo(splice: Splice, new: ast.stmt, defined: set[str], written: dict[str, Node]) -> bool:
    if isinstance(new, Node):
        return is_test(new) and new.name not in defined and not splice.is_imported(new.name)
    if is_main_guard(new):
        return not _is_entry_point(splice, new, defined, written)
    inside = list(members([new]))
    if any(isinstance(each, Node) or imports_in(each) for each in inside):
        return False
    if key_of(new) == PRINT and _is_scripts_output(splice, new):
        return False
    shows = mentioned([new]) & _SHOWS or any(isinstance(each, ast.Assert) for each in inside)
    if shows and not isinstance(new, ast.Assign | ast.AnnAssign) and not bound(new) & defined:
        return True
    match new:
        case ast.Expr(ast.Call(ast.Name(name))) if name in written:
            return not _is_set_up(splice, written[name], defined)
    return False


def _is_scripts_output(splice: Splice, new: ast.stmt) -> bool:
    """Whether a call of ``print`` is a version of one that the module itself makes."""
    ours, theirs = (
        [each for each in file.tree.body if key_of(each) == PRINT]
        for file in (splice.file, splice.reply)
    )
    return len(theirs) <= len(ours) and any(mentioned([old]) <= mentioned([new]) for old in ours)


def _is_set_up(splice: Splice, callee: Node, defined: set[str]) -> bool:
    """Whether a bare call of a function that the reply writes is made for its effect."""
    if callee.name in defined:
        calls = (old.value for old in splice.file.tree.body if isinstance(old, ast.Expr))
        return callee.name in map(last_name, calls)
    returns = any(isinstance(node, ast.Return) and node.value for node in ast.walk(callee))
    return not (returns or splice.small or is_test(callee) or _DRIVER.fullmatch(callee.name))


def _is_entry_point(
    splice: Splice, guard: ast.stmt, defined: set[str], written: dict[str, Node]
) -> bool:
    names = mentioned([guard])
    if len(splice.reply.tree.body) == 1 or splice.file.path.endswith("__main__.py"):
        return True
    if splice.small:
        return False
    for old in filter(is_main_guard, splice.file.tree.body):
        if mentioned([old]) <= names:
            return True
    code = walk([guard, *(written[name] for name in names & written.keys())])
    if any(isinstance(node, ast.Attribute) and node.attr in _READS_COMMAND for node in code):
        return True
    return not names & _SHOWS and bool(names & defined & {"main", "cli", "app"})


def _registers(statement: ast.stmt, own: dict[str, ast.stmt]) -> bool:
    """Whether a definition has a decorator of the file's own, such as ``@app.get``."""
    decorators = getattr(statement, "decorator_list", [])
    callees = (each.func if isinstance(each, ast.Call) else each for each in decorators)
    return any(
        isinstance(callee, ast.Attribute) or last_name(callee) in own
        for callee in callees
        if "functools" not in mentioned([callee])
    )


def _serves_demo(new: ast.stmt, demo_names: set[str], written: dict[str, Node]) -> bool:
    if isinstance(new, Node):
        return new.name in demo_names and bool(_DRIVER.fullmatch(new.name))
    is_variable = any(name.islower() and not name.startswith("_") for name in bound(new))
    return bool(_subjects(new) & demo_names) or (is_variable and _calls(new, written))


def _calls(statement: ast.stmt, written: dict[str, Node]) -> bool:
    if isinstance(statement, Node):
        return False
    callees = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(isinstance(callee, ast.Name) and callee.id in written for callee in callees)


def _under_headings(splice: Splice, statements: Sequence[ast.stmt]) -> set[ast.stmt]:
    """The statements after a comment such as ``# Example``, up to the next definition."""
    lines, found = splice.reply.lines, set()
    done, is_under = 0, False
    for statement in splice.reply.tree.body:
        above = lines[done : layout.first_line(lines, statement) - 1]
        if any(_HEADING.match(row) and row not in splice.file.lines for row in above):
            is_under = True
        if isinstance(statement, Node):
            is_under = False
        if is_under:
            found.add(statement)
        done = layout.last_line(statement)
    return found.intersection(statements)

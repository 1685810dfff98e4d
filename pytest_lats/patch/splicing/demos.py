"""Telling a reply's edit from the code that only demonstrates it."""

import ast
from collections.abc import Mapping

from pytest_lats.patch.definitions import Function, Node
from pytest_lats.patch.imports import imports_in, is_of_itself
from pytest_lats.patch.names import affected, is_main_guard, mentioned, names_within, walk
from pytest_lats.patch.splicing.code import Splice, is_same
from pytest_lats.patch.splicing.importing import names_used
from pytest_lats.patch.splicing.matching import Scope, key_of

# Code under `if __name__ == "__main__"` that uses one of these is a program, and no demonstration.
_OF_A_PROGRAM = {"argv", "stdin", "parse_args", "exit"}


def without_demos(splice: Splice, owners: Mapping[ast.stmt, Scope]) -> list[ast.stmt]:
    """The statements of the reply that the edit consists of, given the scope that each is for.

    What prints, asserts or tests is dropped. So is each new name that it reads, unless the edit or
    the project needs that name too. Of a small model's new names, only those that are needed stay.
    """
    is_bare = {new: owner is splice.file.tree for new, owner in owners.items()}
    demos = [new for new in owners if is_bare[new] and _is_demo(splice, new)]
    read_by_demos = mentioned(demos)
    kept: list[ast.stmt] = []
    optional: list[ast.stmt] = []
    for new in reversed(list(owners)):
        names = affected(new)
        if new in demos:
            if isinstance(new, Node):  # The edit may call it, as it would a `test_connection`.
                optional.append(new)
            continue
        is_wanted = names & splice.asked or any(map(splice.is_imported, names))
        if is_wanted or not is_bare[new] or (key_of(new) and names & splice.defined):
            kept.append(new)
        elif splice.small or (names & read_by_demos and not _is_offered(new)):
            optional.append(new)
            read_by_demos |= mentioned([new])
        else:
            kept.append(new)
    needed = names_used(splice.file.text) - splice.defined if optional else set()
    for new in kept:  # which grows
        needed |= names_read(new)
        kept += [other for other in optional if other not in kept and affected(other) & needed]
    return [new for new in owners if new in kept]


def is_test(statement: ast.stmt) -> bool:
    """Whether pytest would collect a definition, or it is a fixture."""
    if not isinstance(statement, Node):
        return False
    if "pytest" in mentioned(statement.decorator_list):
        return True
    if isinstance(statement, ast.ClassDef):
        return statement.name.startswith("Test") and any(map(is_test, statement.body))
    return statement.name == "test" or statement.name.startswith("test_")


def _is_demo(splice: Splice, new: ast.stmt) -> bool:
    body = splice.file.tree.body
    if isinstance(new, Node):
        is_known = new.name in splice.defined | splice.asked or splice.is_imported(new.name)
        return is_test(new) and not is_known and not any(map(is_test, body))
    if imports := imports_in(new):
        return all(is_of_itself(splice.file, each) for each in imports)
    if any(is_same(old, new) for old in body) or splice.file.path.endswith("__main__.py"):
        return False
    if key_of(new) and (names_within(new) or not splice.small):
        # A line of prose may parse, as `Note: fixed` does.
        return (
            isinstance(new, ast.AnnAssign) and not new.value and key_of(new) not in splice.defined
        )
    if isinstance(new, ast.Expr) and not isinstance(new.value, ast.Call):
        return True
    written = {each.name: each for each in splice.reply.tree.body if isinstance(each, Function)}
    if splice.small:  # which may fill a table of its own, and nothing more
        return bool(mentioned([new]) & (splice.asked | splice.defined)) or shows_a_result(new)
    if any(
        shows_a_result(old) for old in body if not isinstance(old, Node) and type(old) is type(new)
    ):
        return False  # The file is a script, so this may be a change to it.
    match new:
        case ast.Expr(ast.Call(ast.Name(name))) if name in written:
            returns = (node for node in ast.walk(written[name]) if isinstance(node, ast.Return))
            return shows_a_result(written[name]) or any(each.value for each in returns)
    callees = [written[name] for name in mentioned([new]) & written.keys()]
    if any(is_test(each) and shows_a_result(each) for each in callees):
        return True
    attributes = {node.attr for node in walk([new, *callees]) if isinstance(node, ast.Attribute)}
    if is_main_guard(new) and attributes & _OF_A_PROGRAM:
        return False
    return shows_a_result(new) and (is_main_guard(new) or not isinstance(new, ast.If | ast.Try))


def shows_a_result(statement: ast.stmt) -> bool:
    """Whether it prints or asserts."""
    asserts = any(isinstance(node, ast.Assert) for node in ast.walk(statement))
    return asserts or "print" in mentioned([statement])


def _is_offered(new: ast.stmt) -> bool:
    """Whether a large model meant a statement to stay, even if only its demonstration reads it."""
    return (isinstance(new, Node) and not shows_a_result(new)) or key_of(new).isupper()


def names_read(statement: ast.stmt) -> set[str]:
    """The names in a statement, less those that are its functions' own variables."""
    if not isinstance(statement, Node):
        return mentioned([statement])
    try:
        return names_used(ast.unparse(statement))
    except SyntaxError:  # An inner function's `nonlocal` does not compile alone.
        return mentioned([statement])

"""Telling a reply's edit from the code that only demonstrates it, or that a small model made up."""

import ast
from collections.abc import Sequence

from pytest_lats.patch.definitions import Node, is_empty
from pytest_lats.patch.imports import imports_in, is_of_itself
from pytest_lats.patch.names import affected, is_main_guard, mentioned, names_within, walk
from pytest_lats.patch.splicing.code import Splice, is_same
from pytest_lats.patch.splicing.importing import names_used
from pytest_lats.patch.splicing.matching import DOCSTRING, Scope, key_of

# The attributes through which a program takes its input. To print is then its job.
_READS_COMMAND = {"argv", "stdin", "parse_args"}


def without_demos(splice: Splice, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Those of a reply's statements for the module itself that the edit consists of.

    What prints, asserts or tests is dropped. So is each new variable that it reads, unless the edit
    or the project needs that too. Of a small model's new names, only those that are needed stay.
    """
    demos = [new for new in statements if _is_demo(splice, new)]
    read_by_demos = mentioned(demos)
    optional = []
    for new in reversed(statements):
        names = affected(new)
        is_wanted = names & splice.asked or any(map(splice.is_imported, names))
        if new in demos or is_wanted or (key_of(new) and names & splice.defined):
            continue
        # A large model means a definition or a constant to stay, whatever reads it.
        is_variable = not isinstance(new, Node) and not key_of(new).isupper()
        if splice.small or (is_variable and names & read_by_demos):
            optional.append(new)
            read_by_demos |= mentioned([new])

    kept = [new for new in splice.reply.tree.body if new not in demos + optional]
    needed = names_used(splice.file.text) - splice.defined if optional else set()
    for new in kept:  # The list grows, until nothing more is needed.
        needed |= _names_read(new)
        kept += [other for other in optional if other not in kept and affected(other) & needed]
    return [new for new in statements if new in kept]


def is_made_up(splice: Splice, scope: Scope, new: ast.stmt, old: ast.stmt | None) -> bool:
    """Whether a small model wrote its own version of what it was not shown, or a needless method.

    It sees one place at a time, and so tends to write out whatever else that place calls.
    """
    if not splice.small:
        return False
    if not isinstance(new, Node):
        return key_of(new) == DOCSTRING
    if new.name in splice.asked or getattr(scope, "name", None) in splice.focus or not splice.asked:
        return False
    if old:
        return splice.is_users(splice.file.lines[old.lineno - 1])
    is_method = isinstance(scope, ast.ClassDef) and not is_empty(scope)
    return is_method and new.name not in _attributes(splice.reply.tree, scope)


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
    if isinstance(new, ast.AnnAssign) and not new.value:
        return key_of(new) not in splice.defined  # A line of prose may parse: `Note: fixed`.
    if isinstance(new, ast.Expr) and not isinstance(new.value, ast.Call):
        return key_of(new) != DOCSTRING
    if splice.small and not (key_of(new) and names_within(new)):
        # It may fill a table of its own, but whatever runs the user's code is a demonstration.
        return _prints(new) or bool(mentioned([new]) & (splice.asked | splice.defined))
    if key_of(new) or not _prints(new):
        return False
    if any(_prints(old) for old in body if type(old) is type(new)):
        return False  # The file is a script, so this may be a change to it.
    if is_main_guard(new):
        return not _attributes(splice.reply.tree) & _READS_COMMAND
    return not isinstance(new, ast.If | ast.Try)  # These may warn of something on import.


def _prints(statement: ast.stmt) -> bool:
    """Or asserts, which shows a result just as well."""
    asserts = any(isinstance(node, ast.Assert) for node in ast.walk(statement))
    return asserts or "print" in mentioned([statement])


def _attributes(*code: ast.AST) -> set[str]:
    return {node.attr for node in walk(code) if isinstance(node, ast.Attribute)}


def _names_read(statement: ast.stmt) -> set[str]:
    """The names in a statement, less those that are its functions' own variables."""
    if not isinstance(statement, Node):
        return mentioned([statement])
    try:
        return names_used(ast.unparse(statement))
    except SyntaxError:  # An inner function's `nonlocal` does not compile alone.
        return mentioned([statement])

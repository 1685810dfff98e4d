"""Which statement of the file each statement of a reply is a version of."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch.definitions import (
    ACCESSORS,
    Function,
    Node,
    definitions,
    find,
    is_empty,
    last_name,
    parameters_of,
)
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import (
    bound,
    is_main_guard,
    members,
    mentioned,
    names_within,
    read_on_import,
    takes_self,
    walk,
)
from pytest_lats.patch.splicing.code import USE_A_BLOCK, Splice, headline, is_same

Scope = ast.Module | Node | ast.If
Pair = tuple[ast.stmt, ast.stmt | None]  # the reply's statement, and the file's if it has one

DOCSTRING = "the docstring"


def owner_of(splice: Splice, new: ast.stmt) -> Scope:
    """The module, or the class or function that a statement belongs in although it came bare."""
    new = splice.documented.get(new, new)
    module, name = splice.file.tree, key_of(new).partition("@")[0]
    is_method = takes_self(new)
    if not name or (not is_method and (name in splice.defined or name in splice.focus)):
        return module
    if not isinstance(new, Node) and name in _names_read(splice):
        return module
    if isinstance(new, Function) and not is_method and _is_also_method(splice, name):
        return module
    classes = [each.node for each in definitions(splice.file) if type(each.node) is ast.ClassDef]
    rivals = _owners_in_focus(splice, name)
    if isinstance(new, Function) and not (is_method or _is_static(new) or splice.small):
        # A function is no version of a method, though a small model may forget the `self`.
        rivals = [each for each in rivals if not _has_method(each, name)]
    if not rivals and (is_method or not isinstance(new, Node) or _is_static(new)):
        rivals = [each for each in classes if name in names_within(*each.body)]
    is_new = not rivals and name not in splice.defined and name not in splice.focus
    if is_new and (is_method or _is_field(splice, new)):
        # A new member goes with the members beside it.
        beside = names_within(*splice.reply.tree.body)
        rivals = [node for other in beside for node in _owners_in_focus(splice, other)]
        rivals = rivals or [each for each in classes if beside & names_within(*each.body)]
        if not rivals and is_method and not _may_decorate_class(new):
            raise _needs_class(name)
    if len(set(rivals)) > 1:
        raise _needs_class(name)
    return rivals[0] if rivals else module


def pairs(splice: Splice, scope: Scope, theirs: Sequence[ast.stmt]) -> list[Pair]:
    """The reply's statements for one scope, in order, each with the statement that it replaces."""
    own = _by_key(splice, members(scope.body))
    found: dict[ast.stmt, ast.stmt | None] = {}
    for key, versions in _by_key(splice, theirs).items():
        if not key:
            found |= {new: _unnamed_pair(splice, scope, new) for new in versions}
        elif len(versions) == len(own[key]):
            found |= zip(versions, own[key], strict=True)
        else:
            found |= _named_pairs(splice, key, versions, own[key])
    kept = [(new, found[new]) for new in theirs if new in found]
    return [(new, old) for new, old in kept if _counts(splice, scope, new, old)]


def key_of(statement: ast.stmt) -> str:
    """Equal for two statements of which one may replace the other. Empty if it has no name."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return _function_key(statement)
        case ast.ClassDef(name):
            return name
        case ast.Assign(targets, value):
            name = " = ".join(map(ast.unparse, targets))
            return f"{name}@again" if name in read_on_import(value) else name
        case ast.AnnAssign(target):
            return ast.unparse(target)
        case ast.Expr(ast.Constant(str())):
            return DOCSTRING
    # `type X = ...` is new in Python 3.12.
    return min(bound(statement)) if type(statement).__name__ == "TypeAlias" else ""


def _function_key(function: Function) -> str:
    for decorator in function.decorator_list:
        if last_name(decorator) in ("overload", *ACCESSORS):
            return f"{function.name}@{last_name(decorator)}"
    if function.name != "_":
        return function.name
    # As with `@f.register`, which goes by the first type hint.
    hints = [arg.annotation for arg in function.args.args if arg.annotation]
    return "_@" + " ".join(map(ast.unparse, [*function.decorator_list, *hints[:1]]))


def _by_key(splice: Splice, statements: Iterable[ast.stmt]) -> dict[str, list[ast.stmt]]:
    groups = defaultdict(list)
    for statement in statements:
        above = splice.documented.get(statement)
        groups[f"{key_of(above)}@doc" if above else key_of(statement)].append(statement)
    return groups


def _named_pairs(
    splice: Splice, key: str, versions: Sequence[ast.stmt], rivals: Sequence[ast.stmt]
) -> dict[ast.stmt, ast.stmt | None]:
    """The pairs for a name that the reply and the file do not define equally often."""
    if key == DOCSTRING:  # Any further string is a remark.
        return {versions[0]: rivals[0] if rivals else None}
    if len(rivals) == 1 and all(isinstance(each, ast.ClassDef) for each in (*rivals, *versions)):
        return dict.fromkeys(versions, rivals[0])  # A class may come a few members at a time.
    # An explanation may quote the old code, and a summary may repeat the new.
    distinct = {ast.dump(new): new for new in reversed(versions)}
    changed = [new for new in distinct.values() if not any(is_same(new, old) for old in rivals)]
    if key.endswith("@overload"):
        # Unless the reply has all of the file's overloads, a new one looks like a changed one.
        if changed and len(distinct) - len(changed) < len(rivals):
            raise _ambiguous(splice, changed[0], rivals)
        return dict.fromkeys(changed)
    if len(changed) > 1:
        raise Rejected(
            f"`{_full_name(splice, changed[0], key)}` is given twice, with different bodies. "
            "Send only the version to apply."
        )
    if not changed or len(rivals) < 2:
        return dict.fromkeys(changed, rivals[0] if rivals else None)
    shown = [each.node for name in splice.focus if (each := find(splice.file, name))]
    meant = [old for old in rivals if old in shown]
    if len(meant) != 1:
        raise _ambiguous(splice, changed[0], rivals)
    return {changed[0]: meant[0]}


def _unnamed_pair(splice: Splice, scope: Scope, new: ast.stmt) -> ast.stmt | None:
    """The pair for a block, an import within one, a call and the like."""
    for old in scope.body:
        if is_same(old, new):
            return old
    names = names_within(new)
    if isinstance(new, ast.If | ast.Try) or imports_in(new):
        rivals = [old for old in scope.body if names & names_within(old) or _same_test(old, new)]
        if not rivals and (names or is_main_guard(new)):
            return None
        # Whatever it replaces, no name may be lost.
        is_whole = len(rivals) == 1 and names and names_within(rivals[0]) <= names
        is_part = len(rivals) == 1 and names and _same_test(rivals[0], new)
        if is_whole or (is_part and not getattr(new, "orelse", None)):
            return rivals[0]
    elif mentioned([new]) & {*map(key_of, splice.reply.tree.body)} - splice.defined:
        return None  # It sets up something that the reply adds, as a loop fills a table.
    if not splice.file.text.strip():
        return None
    raise Rejected(
        f"`{headline(splice.reply, new)}` has no name to give it a place in {splice.file.path}. "
        + USE_A_BLOCK
    )


def _counts(splice: Splice, scope: Scope, new: ast.stmt, old: ast.stmt | None) -> bool:
    """Whether a statement is an edit, and not a remark or a stand-in."""
    if new in splice.documented:
        return not splice.small
    if key_of(new) == DOCSTRING:
        bodies = [splice.reply.tree.body, *(each.node.body for each in definitions(splice.reply))]
        return not splice.small and any(new is body[0] for body in bodies)
    if isinstance(new, ast.Assign | ast.AnnAssign) and isinstance(new.value, ast.Constant):
        return not (old and new.value.value is Ellipsis)  # `TABLE = ...` only names it
    imported = {each.name for other in scope.body for each in imports_in(other)}
    if not old and key_of(new) in imported:
        if splice.small:
            return False
        raise Rejected(
            f"{splice.file.path} imports `{key_of(new)}`. Put its own file's path above it, "
            "or remove the import with a SEARCH/REPLACE block."
        )
    if not splice.small or not isinstance(new, Node) or splice.asked & {new.name, ""}:
        return True
    # A small model makes up its own versions of what it was not shown.
    if getattr(scope, "name", None) in splice.focus or not splice.focus:
        return True
    if old:
        return not splice.is_users(splice.file.lines[old.lineno - 1])
    if isinstance(scope, ast.ClassDef) and not is_empty(scope):
        used = walk([splice.reply.tree, scope])
        return any(isinstance(node, ast.Attribute) and node.attr == new.name for node in used)
    return True


def _owners_in_focus(splice: Splice, name: str) -> list[Node]:
    """What the prompt showed, or asked for, a member of this name in."""
    owners = []
    for qualname in splice.focus:
        outer, found, _ = f"{qualname.partition('#')[0]}.".partition(f".{name}.")
        if found and (owner := find(splice.file, outer)):
            owners.append(owner.node)
    return owners


def _is_also_method(splice: Splice, name: str) -> bool:
    """Whether the reply has a member of this name as well, so that it means two things by it."""
    found = [each for each in definitions(splice.reply) if each.node.name == name]
    return any(each.parent or takes_self(each.node) for each in found)


def _has_method(owner: Node, name: str) -> bool:
    return any(takes_self(old) and name in bound(old) for old in owner.body)


def _names_read(splice: Splice) -> set[str]:
    names = (node for node in ast.walk(splice.reply.tree) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def _is_field(splice: Splice, new: ast.stmt) -> bool:
    if isinstance(new, ast.AnnAssign) and not new.value:
        return True
    return not isinstance(new, Node) and f"self.{key_of(new)}" in splice.reply.text


def _may_decorate_class(new: ast.stmt) -> bool:
    if not isinstance(new, Function) or new.decorator_list:
        return False
    return parameters_of(new)[0].arg == "cls"


def _is_static(new: Node) -> bool:
    return "staticmethod" in map(last_name, new.decorator_list)


def _same_test(old: ast.stmt, new: ast.stmt) -> bool:
    return isinstance(old, ast.If) and isinstance(new, ast.If) and is_same(old.test, new.test)


def _full_name(splice: Splice, new: ast.stmt, key: str) -> str:
    names = (each.qualname for each in definitions(splice.reply) if each.node is new)
    return re.sub(r"#\d+", "", next(names, key))


def _needs_class(name: str) -> Rejected:
    return Rejected(f"It is not clear which class `{name}` is for. Write it inside its class.")


def _ambiguous(splice: Splice, new: ast.stmt, rivals: Sequence[ast.stmt]) -> Rejected:
    lines = " or ".join(str(old.lineno) for old in rivals[:5])
    return Rejected(
        f"`{headline(splice.reply, new)}` could replace line {lines} of {splice.file.path}. "
        + USE_A_BLOCK
    )

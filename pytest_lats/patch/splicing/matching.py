"""Which statement of the file each statement of a reply is a version of."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch.definitions import ACCESSORS, Function, Node, definitions, find, last_name
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import (
    affected,
    bound,
    is_main_guard,
    members,
    names_within,
    read_on_import,
    takes_self,
)
from pytest_lats.patch.splicing.code import Splice, headline, is_same, needs_block

Scope = ast.Module | Node | ast.If
Pair = tuple[ast.stmt, ast.stmt | None]  # the reply's statement, and the file's if it has one

DOCSTRING = "the docstring"


def owner_of(splice: Splice, new: ast.stmt) -> Scope:
    """The scope for a statement at the top of a reply, where a member may come without its class.

    A model is often shown a method or a field alone, and answers in kind.
    """
    module, name = splice.file.tree, key_of(new).partition("@")[0]
    if takes_self(new) or _is_field(splice, new):
        # A new member goes with the members beside it.
        beside = names_within(*splice.reply.tree.body) - splice.defined
        owners = _owners_of(splice, {name}) or _owners_of(splice, beside)
    elif name in splice.defined or name in splice.focus or _is_also_method(splice, name):
        return module
    else:
        owners = {each for each in _owners_of(splice, {name}) if _may_replace(splice, new, each)}
    if len(owners) > 1 or (takes_self(new) and not owners):
        raise Rejected(f"It is not clear which class `{name}` is for. Write it inside its class.")
    return owners.pop() if owners else module


def _is_field(splice: Splice, new: ast.stmt) -> bool:
    if not isinstance(new, ast.Assign | ast.AnnAssign) or key_of(new) in splice.defined:
        return False
    is_declared = isinstance(new, ast.AnnAssign) and not new.value
    return is_declared or (f"self.{key_of(new)}" in splice.reply.text and not _is_read(splice, new))


def _is_read(splice: Splice, new: ast.stmt) -> bool:
    """Whether the reply reads a name with no dot before it, as only a module's name can be."""
    names = [node for node in ast.walk(splice.reply.tree) if isinstance(node, ast.Name)]
    return any(name.id == key_of(new) and isinstance(name.ctx, ast.Load) for name in names)


def _owners_of(splice: Splice, names: set[str]) -> set[Node]:
    """What the prompt showed a member of these names in, or else the classes that have one."""
    owners = set()
    for qualname in splice.focus:
        for name in names:
            outer, found, _ = f"{qualname.partition('#')[0]}.".partition(f".{name}.")
            if found and (owner := find(splice.file, outer)):
                owners.add(owner.node)
    classes = [each.node for each in definitions(splice.file) if type(each.node) is ast.ClassDef]
    return owners or {each for each in classes if names & names_within(*each.body)}


def _is_also_method(splice: Splice, name: str) -> bool:
    """Whether the reply has a member of this name as well, so that it means two things by it."""
    found = [each for each in definitions(splice.reply) if each.node.name == name]
    return any(each.parent or takes_self(each.node) for each in found)


def _may_replace(splice: Splice, new: ast.stmt, owner: Node) -> bool:
    """Whether a statement with no ``self`` is the owner's member, and no namesake in the module."""
    if not isinstance(new, Node):
        return not _is_read(splice, new)
    if "staticmethod" in map(last_name, new.decorator_list):
        return True
    # A function is no version of a method, though a small model may forget the `self`.
    is_method = any(takes_self(old) and new.name in bound(old) for old in owner.body)
    return new.name in splice.asked and (splice.small or not is_method)


def pairs(splice: Splice, scope: Scope, theirs: Sequence[ast.stmt]) -> list[Pair]:
    """The reply's statements for one scope, in order, each with the statement that it replaces."""
    own = _by_key(members(scope.body))
    imported = {each.name for old in scope.body for each in imports_in(old)}
    found: dict[ast.stmt, ast.stmt | None] = {}
    for key, versions in _by_key(theirs).items():
        if not key:
            found |= {new: _unnamed_pair(splice, scope, new) for new in versions}
        elif key == DOCSTRING:
            # Only the string that opens a body is its docstring. Any other is like a comment.
            scopes = [splice.reply.tree, *(each.node for each in definitions(splice.reply))]
            if any(versions[0] is each.body[0] for each in scopes):
                found[versions[0]] = next((old for old in own[key] if old is scope.body[0]), None)
        elif len(versions) == len(own[key]):
            found |= zip(versions, own[key], strict=True)
        elif key not in imported:
            found |= _named_pairs(splice, key, versions, own[key])
        elif not splice.small:  # A small model makes up its own version of what it was not shown.
            raise Rejected(
                f"{splice.file.path} imports `{key}`. Put its own file's path above it, "
                "or remove the import with a SEARCH/REPLACE block."
            )
    return [(new, found[new]) for new in theirs if new in found]


def key_of(statement: ast.stmt) -> str:
    """Equal for two statements of which one may replace the other. Empty if it has no name.

    It is the name, with a part after ``@`` where several statements rightly share one.
    """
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


def _by_key(statements: Iterable[ast.stmt]) -> dict[str, list[ast.stmt]]:
    groups = defaultdict(list)
    for statement in statements:
        groups[key_of(statement)].append(statement)
    return groups


def _named_pairs(
    splice: Splice, key: str, versions: Sequence[ast.stmt], rivals: Sequence[ast.stmt]
) -> dict[ast.stmt, ast.stmt | None]:
    """The pairs for a name that the reply and the file do not define equally often."""
    if len(rivals) == 1 and all(isinstance(each, ast.ClassDef) for each in (*rivals, *versions)):
        return dict.fromkeys(versions, rivals[0])  # A class may come a few members at a time.
    if key.endswith("@overload") and not rivals:
        return dict.fromkeys(versions)
    # An explanation may quote the old code, and a summary may repeat the new.
    distinct = {ast.dump(new): new for new in reversed(versions)}
    changed = [new for new in distinct.values() if not any(is_same(new, old) for old in rivals)]
    if not changed:
        return {}
    if len(rivals) > 1 or key.endswith("@overload"):
        shown = [each.node for name in splice.focus if (each := find(splice.file, name))]
        lines = " or ".join(str(old.lineno) for old in rivals[:5])
        rivals = [old for old in rivals if old in shown]
        if len(rivals) != 1:
            line = headline(splice.reply, changed[0])
            raise needs_block(f"`{line}` could replace line {lines} of {splice.file.path}.")
    if len(changed) > 1:
        names = (each.qualname for each in definitions(splice.reply) if each.node is versions[0])
        raise Rejected(
            f"`{next(names, key)}` is given twice, with different bodies. "
            "Send only the version to apply."
        )
    return {changed[0]: rivals[0] if rivals else None}


def _unnamed_pair(splice: Splice, scope: Scope, new: ast.stmt) -> ast.stmt | None:
    """A block, a call or the like has no name. It may be repeated or added, but not changed."""
    names = affected(new)
    for old in scope.body:
        if is_same(old, new):
            return old
        if isinstance(old, ast.If) and isinstance(new, ast.If) and is_same(old.test, new.test):
            if names and not new.orelse:
                return old  # It only says where its statements go, as `if TYPE_CHECKING:` does.
            break
    else:
        # It cannot be meant to replace anything if all that it sets is new, as in a loop that
        # fills the reply's own table.
        is_new = names and names.isdisjoint(names_within(*scope.body) | splice.defined)
        if is_new or is_main_guard(new) or not splice.file.text.strip():
            return None
    line = headline(splice.reply, new)
    raise needs_block(f"`{line}` has no name to give it a place in {splice.file.path}.")

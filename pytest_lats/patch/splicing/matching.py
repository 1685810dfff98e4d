"""Which statement of the file each statement of a reply is a version of."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import (
    ACCESSORS,
    Function,
    Node,
    definitions,
    is_empty,
    last_name,
)
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.names import bound, is_main_guard, mentioned, read_on_import
from pytest_lats.patch.splicing.code import Splice, headline

PRINT = "print()"

Match = tuple[ast.stmt, ast.stmt | None]  # the reply's statement, and the file's if it has one


def matched(splice: Splice, ours: Sequence[ast.stmt], theirs: Sequence[ast.stmt]) -> list[Match]:
    """The reply's statements for one scope, in order, less drafts and quotations of old code."""
    own, offered = _grouped(members(ours)), _grouped(theirs)
    blocks = [statement for statement in ours if branches(statement)]
    found: dict[ast.stmt, ast.stmt | None] = {}
    for key, versions in offered.items():
        rivals = own.get(key, [])
        if branches(versions[0]):
            found |= {new: _same_block(splice, blocks, new) for new in versions}
        elif key.endswith("@overload"):
            found |= _same_overloads(rivals, versions)
        elif len(versions) == len(rivals):
            found |= zip(versions, rivals, strict=True)
        else:
            found |= {new: _likeliest(splice, rivals, new) for new in versions}
        for new in versions:
            # Without its decorator, a setter is known by its parameters.
            if isinstance(new, Function) and not new.decorator_list:
                accessors = [old for name in ACCESSORS for old in own.get(f"{key}@{name}", [])]
                if accessors:
                    found[new] = _likeliest(splice, [*rivals, *accessors], new)
    found = _final_versions(found)
    return [(new, found[new]) for new in theirs if new in found]


def members(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of a scope, with those under its ``if`` and ``try``."""
    stack = list(reversed(body))
    while stack:
        statement = stack.pop()
        yield statement
        if not is_main_guard(statement):
            stack += reversed([inner for branch in branches(statement) for inner in branch])


def branches(statement: ast.stmt) -> list[list[ast.stmt]]:
    """The blocks of a compound statement that is no definition."""
    if isinstance(statement, Node):
        return []
    clauses = [*getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
    blocks = [getattr(statement, "body", []), *(clause.body for clause in clauses)]
    blocks += [getattr(statement, "orelse", []), getattr(statement, "finalbody", [])]
    return [block for block in blocks if block]


def names_within(statement: ast.stmt) -> set[str]:
    """What a statement defines, even under ``if TYPE_CHECKING``."""
    return {name for member in members([statement]) for name in bound(member)}


def key_of(statement: ast.stmt) -> str:
    """Equal for two statements of which one may replace the other."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return _function_key(statement)
        case ast.ClassDef():
            return statement.name
        case ast.Assign(targets, value):
            name = " = ".join(map(ast.unparse, targets))
            return f"{name} again" if name in read_on_import(value) else name
        case ast.AnnAssign(target):
            return ast.unparse(target)
        case ast.Expr(ast.Constant(str())):
            return "a docstring"
        case ast.Expr(ast.Call(ast.Name("print"))):
            return PRINT
        case ast.Expr(ast.Call(callee, arguments)):
            return f"{ast.unparse(callee)}({ast.unparse(arguments[0]) if arguments else ''})"
    if type(statement).__name__ == "TypeAlias":  # from Python 3.12
        return min(bound(statement))
    return "a block" if branches(statement) else ast.dump(statement)


def is_docstring(statement: ast.stmt) -> bool:
    return key_of(statement) == "a docstring"


def is_overload(statement: ast.stmt) -> bool:
    return isinstance(statement, Function) and key_of(statement).endswith("@overload")


def is_same(one: ast.AST, other: ast.AST) -> bool:
    return ast.dump(one) == ast.dump(other)


def resemblance(file: SourceFile, old: ast.stmt, reply: SourceFile, new: ast.stmt) -> float:
    """The share of words that two statements have in common."""
    ours = Counter(re.findall(r"\w+", "".join(layout.lines_of(file.lines, old))))
    theirs = Counter(re.findall(r"\w+", "".join(layout.lines_of(reply.lines, new))))
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)


def _function_key(function: Function) -> str:
    decorators = [last_name(each) for each in function.decorator_list]
    for role in ("overload", *ACCESSORS):
        if role in decorators:
            return f"{function.name}@{role}"
    if function.name != "_":
        return function.name
    # As with `@f.register`, which goes by the first type hint.
    hints = [arg.annotation for arg in function.args.args if arg.annotation]
    return "_ " + " ".join(map(ast.unparse, [*function.decorator_list, *hints[:1]]))


def _grouped(statements: Iterator[ast.stmt] | Sequence[ast.stmt]) -> dict[str, list[ast.stmt]]:
    groups = defaultdict(list)
    for statement in statements:
        groups[key_of(statement)].append(statement)
    return groups


def _likeliest(splice: Splice, rivals: Sequence[ast.stmt], new: ast.stmt) -> ast.stmt | None:
    if len(rivals) < 2:
        return rivals[0] if rivals else None
    for old in rivals:
        if is_same(old, new):
            return old
    shown = {each.node for each in definitions(splice.file) if each.qualname in splice.focus}

    def fit(old: ast.stmt) -> tuple[bool, bool, bool, float]:
        same_count = same_decorators = False
        if isinstance(old, Function) and isinstance(new, Function):
            same_count = len(old.args.args) == len(new.args.args)
            same_decorators = bool(new.decorator_list) and _decorators(old) == _decorators(new)
        likeness = resemblance(splice.file, old, splice.reply, new)
        return same_decorators, same_count, old in shown, likeness

    best, second, *_ = sorted(rivals, key=fit, reverse=True)
    if fit(best)[:3] == fit(second)[:3] and fit(best)[3] - fit(second)[3] < 0.03:
        raise Rejected(
            f"`{headline(splice.reply, new)}` could replace line {best.lineno} or line "
            f"{second.lineno} of {splice.file.path}. Use a SEARCH/REPLACE block."
        )
    return best


def _same_overloads(
    ours: Sequence[ast.stmt], theirs: Sequence[ast.stmt]
) -> dict[ast.stmt, ast.stmt | None]:
    def parameters(overload: ast.stmt) -> str:
        return ast.dump(overload.args) if isinstance(overload, Function) else ""

    own = {parameters(old): old for old in ours}
    found = {new: own.pop(parameters(new), None) for new in theirs}
    if len(theirs) >= len(ours):
        # The reply has the whole set, so those that are left over were changed.
        found |= zip([new for new in theirs if not found[new]], own.values(), strict=False)
    return found


def _same_block(splice: Splice, blocks: Sequence[ast.stmt], new: ast.stmt) -> ast.stmt | None:
    def fit(old: ast.stmt) -> tuple[bool, bool, bool, float]:
        is_loop = isinstance(old, ast.For | ast.While) or isinstance(new, ast.For | ast.While)
        same_names = not is_loop and bool(names_within(old) & names_within(new))
        likeness = resemblance(splice.file, old, splice.reply, new)
        same_header = _header(old) == _header(new) != ""
        if is_loop:
            inputs = [mentioned([each]) - bound(each) for each in (old, new)]
            is_alike = likeness >= (0.4 if inputs[0] == inputs[1] else 0.7)
            return is_same(old, new), False, is_alike and type(old) is type(new), likeness
        return is_same(old, new), same_names, same_header, likeness

    rivals = [old for old in blocks if is_main_guard(old) == is_main_guard(new)]
    return max((old for old in rivals if any(fit(old)[:3])), key=fit, default=None)


def _header(block: ast.stmt) -> str:
    match block:
        case ast.If(test):
            return ast.dump(test)
        case ast.With(items):
            return "".join(map(ast.dump, items))
    return ""


def _decorators(node: ast.stmt) -> list[str]:
    return [ast.dump(each) for each in getattr(node, "decorator_list", [])]


def _final_versions(found: dict[ast.stmt, ast.stmt | None]) -> dict[ast.stmt, ast.stmt | None]:
    """Of several versions of one thing, the last that is written out and changes it."""
    versions: dict[object, list[ast.stmt]] = defaultdict(list)
    for new, old in found.items():
        is_named = isinstance(new, Node) and not is_overload(new)
        versions[old or (key_of(new) if is_named else new)].append(new)
    final: dict[ast.stmt, ast.stmt | None] = {}
    for group in versions.values():
        old = found[group[0]]
        if len(group) == 1 or (old and all(isinstance(new, ast.ClassDef) for new in group)):
            final |= dict.fromkeys(group, old)  # A class may come a few members at a time.
        elif _are_separate_handlers(group):
            twin = next(
                (new for new in group if old and _decorators(new) == _decorators(old)), None
            )
            final |= {new: old if new is (twin or group[0]) else None for new in group}
        else:
            written = [new for new in group if not (isinstance(new, Node) and is_empty(new))]
            changed = [new for new in written if not (old and is_same(old, new))]
            final[(changed or written or group)[-1]] = old
    return final


def _are_separate_handlers(group: Sequence[ast.stmt]) -> bool:
    """Routes may share a name, since it is their decorators that register them."""
    functions = [each for each in group if isinstance(each, Function) and each.decorator_list]
    decorators = {tuple(_decorators(each)) for each in functions}
    bodies = {tuple(map(ast.dump, each.body)) for each in functions}
    return len(decorators) == len(bodies) == len(group)

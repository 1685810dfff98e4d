"""The class or function that code belongs in, where a reply gives it bare."""

import ast
from collections import defaultdict

from pytest_lats.errors import Rejected
from pytest_lats.patch.definitions import Definition, Function, Node, definitions, find, last_name
from pytest_lats.patch.names import bound, takes_self, walk
from pytest_lats.patch.splicing.code import Splice, headline
from pytest_lats.patch.splicing.demos import is_test, without_demos
from pytest_lats.patch.splicing.matching import members, resemblance
from pytest_lats.patch.splicing.scopes import Owner


def by_owner(splice: Splice) -> dict[Owner, list[ast.stmt]]:
    """The reply's statements, less its demonstration code, under what each is meant for."""
    module, statements = splice.file.tree, splice.reply.tree.body
    top_level = {name for old in members(module.body) for name in bound(old)}
    holders: dict[str, list[Definition]] = defaultdict(list)
    for each in definitions(splice.file):
        for name in _member_names(each.node):
            holders[name].append(each)

    code = [new for new in statements if isinstance(new, Node) and not is_test(new)]
    read = {n.id for n in walk(statements) if isinstance(n, ast.Name) and type(n.ctx) is ast.Load}
    attributes = {
        node.attr
        for node in walk(code)
        if isinstance(node, ast.Attribute) and last_name(node.value) in ("self", "cls")
    }
    owners: dict[ast.stmt, Definition] = {}
    homeless, values = [], []
    for new in statements:
        if not isinstance(new, Node | ast.Assign | ast.AnnAssign) or len(bound(new)) != 1:
            continue
        [name] = bound(new)
        is_member = _is_method(new) or (name in attributes and name not in top_level)
        if name in top_level and not (is_member and holders[name]):
            continue
        is_global = name in read and not isinstance(new, Node)
        if is_global and not is_member:
            continue
        if holder := _holder(splice, holders[name], name, new, is_member):
            owners[new] = holder
        elif is_member and name not in splice.focus and not (is_global or is_test(new)):
            homeless.append(new)
        elif not isinstance(new, Node) and not splice.is_imported(name):
            values.append(new)
    # New fields may come in one listing with fields that the class has.
    classes = {holder for new, holder in owners.items() if not isinstance(new, Node)}
    if len(classes) == 1 and len(owners) + len(values) == len(statements):
        owners |= dict.fromkeys(values, classes.pop())
    for new in homeless:
        if holder := _home(splice, new, list(owners.values())):
            owners[new] = holder

    found: dict[Owner, list[ast.stmt]] = defaultdict(list)
    found[module] = without_demos(splice, [new for new in statements if new not in owners])
    for new in statements:
        if new in owners:
            found[owners[new].node].append(new)
    return found


def _member_names(node: Node) -> set[str]:
    """A class's members, or a function's inner definitions."""
    is_class = isinstance(node, ast.ClassDef)
    inner = (old for old in members(node.body) if is_class or isinstance(old, Node))
    return {name for old in inner for name in bound(old)}


def _is_method(new: ast.stmt) -> bool:
    decorators = map(last_name, getattr(new, "decorator_list", []))
    return takes_self(new) or "staticmethod" in decorators


def _holder(
    splice: Splice, holders: list[Definition], name: str, new: ast.stmt, is_member: bool
) -> Definition | None:
    """The definition that has a member of this name, or that the prompt asked to have one."""
    asked = [
        owner
        for qualname in splice.focus
        for owner in _owners_of(splice, qualname, name)
        if owner in holders or isinstance(owner.node, ast.ClassDef)
    ]
    if name in splice.focus and not is_member:
        return None
    if not asked and not is_member:
        if isinstance(new, Function) or splice.is_imported(name) or splice.small:
            return None
        holders = [holder for holder in holders if isinstance(holder.node, ast.ClassDef)]
    rivals = list(dict.fromkeys(asked)) or holders
    if len(rivals) < 2:
        return rivals[0] if rivals else None

    def likeness(holder: Definition) -> float:
        versions = (old for old in members(holder.node.body) if name in bound(old))
        return max(
            (resemblance(splice.file, old, splice.reply, new) for old in versions), default=0
        )

    best, second, *_ = sorted(rivals, key=likeness, reverse=True)
    if likeness(best) - likeness(second) < 0.1:
        raise Rejected(f"Several classes have `{name}`. Write it inside its class.")
    return best


def _owners_of(splice: Splice, qualname: str, name: str) -> list[Definition]:
    parts = qualname.split(".")
    places = [at for at, part in enumerate(parts) if at and part.partition("#")[0] == name]
    return [owner for at in places if (owner := find(splice.file, ".".join(parts[:at])))]


def _home(splice: Splice, new: ast.stmt, others: list[Definition]) -> Definition | None:
    """The class for a new member: that of the reply's other members, or the one that was shown."""
    classes = [each for each in definitions(splice.file) if isinstance(each.node, ast.ClassDef)]
    named = {each.name for each in splice.reply.tree.body if isinstance(each, ast.ClassDef)}
    shown = {name.partition(".")[0] for name in splice.focus}
    callers = [
        each
        for each in classes
        if bound(new)
        & {node.attr for node in ast.walk(each.node) if isinstance(node, ast.Attribute)}
    ]
    for rivals in (
        [each for each in classes if each in others or each.qualname in named],
        callers,
        [each for each in classes if each.qualname in shown],
        classes,
    ):
        if len(rivals) == 1:
            return rivals[0]
    is_function = isinstance(new, Function) and [a.arg for a in new.args.args[:1]] == ["cls"]
    if not _is_method(new) or (is_function and not getattr(new, "decorator_list", None)):
        return None  # A class decorator also takes `cls`.
    raise Rejected(f"`{headline(splice.reply, new)}` is a method. Write it inside its class.")

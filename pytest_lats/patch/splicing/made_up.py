"""What a small model makes up around the code that it was asked for, having seen little else."""

import ast
import re
from collections.abc import Sequence

from pytest_lats.patch.definitions import Node, definitions
from pytest_lats.patch.names import bound
from pytest_lats.patch.splicing.code import Splice
from pytest_lats.patch.splicing.matching import members


def is_stand_in(splice: Splice, prefix: str, old: ast.stmt | None, new: ast.stmt) -> bool:
    """Whether a small model made up its own version of something that it was not shown."""
    if not isinstance(new, Node) or _is_shown(splice, prefix + new.name):
        return False
    if not isinstance(old, Node):
        return True
    if not splice.is_users(splice.file.lines[old.lineno - 1]):
        return False
    ours, theirs = (
        set(re.findall(r"\w+", " ".join(map(ast.unparse, node.body)))) for node in (old, new)
    )
    return 2 * len(ours & theirs) < 0.6 * (len(ours) + len(theirs))


def _is_shown(splice: Splice, qualname: str) -> bool:
    names = (re.sub(r"#\d+", "", name) for name in splice.focus)
    return any(
        f"{name}.".startswith(f"{qualname}.") or qualname.startswith(f"{name}.") for name in names
    )


def without_made_up_members(
    splice: Splice, owner: ast.ClassDef, offered: Sequence[ast.stmt]
) -> list[ast.stmt]:
    """A small model may write out a whole class around the one method that it was asked for."""
    prefix = next(f"{each.qualname}." for each in definitions(splice.file) if each.node is owner)
    own = {name: old for old in members(owner.body) for name in bound(old)}
    kept, optional = [], []
    for new in offered:
        name = min(bound(new), default="")
        if (name in own and not is_stand_in(splice, prefix, own[name], new)) or (
            name not in own and _is_shown(splice, prefix + name)
        ):
            kept.append(new)
        elif name not in own:
            optional.append(new)
    stored = _attributes(owner, ast.Store) | own.keys()
    for user in kept:
        missing = _attributes(user, ast.Load) - stored
        for new in optional:
            names = bound(new)
            if names == {"__init__"} and not (owner.bases or owner.decorator_list):
                # Otherwise a new constructor would hide one that is inherited or generated.
                names = _attributes(new, ast.Store)
            if names & missing and new not in kept:
                kept.append(new)
    return [new for new in offered if new in kept]


def _attributes(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {n.attr for n in ast.walk(node) if isinstance(n, ast.Attribute) and type(n.ctx) is use}

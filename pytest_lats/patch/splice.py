"""Putting a reply's definitions into the user's file."""

import ast
import re
from collections.abc import Sequence

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch import layout, needs
from pytest_lats.patch.additions import added, with_members
from pytest_lats.patch.definitions import (
    Definition,
    Function,
    Node,
    definitions,
    find,
    has_docstring,
    is_empty,
    is_stub,
)
from pytest_lats.patch.files import SourceFile, check_compiles, parse, split_lines
from pytest_lats.patch.retouch import retouched
from pytest_lats.patch.rewrite import refuse_partial, rewritten
from pytest_lats.patch.touched import fingerprint

__all__ = ["as_file", "fingerprint", "invalid", "splice", "versions"]


def splice(file: SourceFile, qualnames: Sequence[str], code: str) -> SourceFile:
    """``file`` with those of the named definitions that ``code`` supplies, and what they need.

    Raises Rejected, with a sentence for the model, unless that gives a file that compiles.
    """
    definitions(file)  # A fault in the user's own file is theirs to hear of, not the model's.
    try:
        reply = as_file(code)
        chosen = _chosen(file, qualnames, reply)
        written = []
        for qualname, new in chosen.items():
            file, names = _put(file, qualname, reply, new)
            written += names
        targets = [found for name in written if (found := find(file, name))]
        file = needs.with_needs(file, targets, reply) if targets else file
        check_compiles(file.text)
    except SyntaxError as error:
        raise invalid(error) from None
    except LatsError as error:
        raise Rejected(f"The code does not fit into the file: {error}") from None
    except (RecursionError, ValueError):
        raise Rejected("The code is nested too deeply or holds too long a number.") from None
    return file


def as_file(code: str) -> SourceFile:
    """A reply's code, moved to the left margin. Raises SyntaxError."""
    lines = split_lines(re.sub(r"\r\n?", "\n", code).removeprefix("\ufeff").rstrip() + "\n")
    text = layout.at_margin(lines)
    parse(text)
    # Past the second line, a coding line copied from the user's file has no effect.
    return SourceFile("the reply", f"\n\n{text}".encode())


def versions(reply: SourceFile, qualname: str) -> list[Definition]:
    """The definitions of a reply that could be meant for ``qualname``, in its class or bare."""
    wanted = f".{_plain(qualname)}"
    endings = (wanted, re.sub(r"\.(?:setter|getter|deleter)$", "", wanted))
    return [
        each
        for each in definitions(reply)
        if any(ending.endswith(f".{_plain(each.qualname)}") for ending in endings)
    ]


def invalid(error: SyntaxError) -> Rejected:
    line = (error.text or "").strip()[:120]
    return Rejected(f"The code is not valid Python: {error.msg}{line and f', in `{line}`'}.")


def _plain(qualname: str) -> str:
    return re.sub(r"#\d+", "", qualname)


def _chosen(file: SourceFile, qualnames: Sequence[str], reply: SourceFile) -> dict[str, Definition]:
    """The reply's definition for each target that it supplies."""
    claims = []
    qualnames = [*dict.fromkeys(_creatable(file, name) for name in qualnames)]
    for qualname in qualnames:
        old = find(file, qualname)
        claims += [(_fit(qualname, old, new), qualname, new) for new in versions(reply, qualname)]
    chosen: dict[str, Definition] = {}
    for fit, qualname, new in sorted(claims, key=lambda claim: claim[0], reverse=True):
        if qualname not in chosen and new not in chosen.values() and not _unfilled(reply, new):
            rivals = {name for other, name, each in claims if (other, each) == (fit, new)}
            if len({*map(_plain, rivals - chosen.keys())}) > 1:
                raise Rejected(
                    f"Several classes have `{new.node.name}`. Write it inside its class."
                )
            chosen[qualname] = new
    if not chosen:
        names = " or ".join(f"`{_plain(name)}`" for name in qualnames)
        fault = f"leaves {names} unwritten" if claims else f"does not define {names}"
        raise Rejected(f"The code {fault}. Write the whole definition.")
    outer = tuple(f"{name}." for name in chosen)
    inner = [
        n for n, new in chosen.items() if n.startswith(outer) and new.parent in chosen.values()
    ]
    return {n: new for n, new in sorted(chosen.items(), key=lambda c: c[1].first) if n not in inner}


def _creatable(file: SourceFile, qualname: str) -> str:
    """The target itself, or the class around it if that is missing too."""
    owner = _owner(qualname)
    return _creatable(file, owner) if owner and not find(file, owner) else qualname


def _owner(qualname: str) -> str:
    return re.sub(r"\.(?:setter|getter|deleter)(?:#\d+)?$", "", qualname).rpartition(".")[0]


def _fit(qualname: str, old: Definition | None, new: Definition) -> tuple[int, ...]:
    """Orders the versions in a reply, the likeliest last: a fix follows the code that it quotes."""
    missing = qualname.count(".") - new.qualname.count(".")
    if not old:
        return -missing, True, True, True, False, new.first
    names = [
        [arg.arg for arg in each.args.args] if isinstance(each, Function) else None
        for each in (old.node, new.node)
    ]
    sizes = {-1 if each is None else len(each) for each in names}
    ours, theirs = ([*map(ast.dump, n.body[has_docstring(n) :])] for n in (old.node, new.node))
    # Repeats under `if` and `else` are told apart by their order.
    twin = new.qualname == qualname and new.parent is None and new.node.col_offset > 0
    return -missing, len(sizes) == 1, ours != theirs, names[0] == names[1], twin, new.first


def _unfilled(reply: SourceFile, new: Definition) -> bool:
    if isinstance(new.node, Function):
        return is_empty(new.node)
    methods = [each for each in definitions(reply) if each.parent == new]
    only_methods = len(methods) == len(new.node.body) - has_docstring(new.node)
    return bool(methods) and only_methods and all(map(is_stub, methods))


def _put(
    file: SourceFile, qualname: str, reply: SourceFile, new: Definition
) -> tuple[SourceFile, list[str]]:
    """The file with one target written, and the names of the definitions that this wrote."""
    old = find(file, qualname)
    if old is None:
        refuse_partial(reply, new)
        file = added(file, _owner(qualname), reply, new.node)
    elif isinstance(old.node, Function) != isinstance(new.node, Function):
        kind = "function" if isinstance(old.node, Function) else "class"
        raise Rejected(f"`{old.node.name}` must stay a {kind}.")
    elif isinstance(old.node, Function) or is_empty(old.node):
        file = rewritten(file, old, reply, new)
    else:
        return _with_class(file, qualname, reply, new), [qualname]
    file, members = with_members(file, _owner(qualname), reply, new)
    return file, [qualname, *members]


def _with_class(file: SourceFile, qualname: str, reply: SourceFile, new: Definition) -> SourceFile:
    """A class is changed member by member, so that those which the reply leaves out stay."""
    for statement in new.node.body:
        old = find(file, qualname)
        if old and isinstance(statement, ast.Assign | ast.AnnAssign):
            same = [s for s in old.node.body if needs.bound(s) == needs.bound(statement) != set()]
            if not same:
                file = added(file, qualname, reply, statement)
            elif not isinstance(same[-1], Node) and ast.dump(same[-1]) != ast.dump(statement):
                file = _reassigned(file, same[-1], reply, statement)
    for member in definitions(reply):
        if member.parent == new and not _unfilled(reply, member):
            name = qualname + member.qualname.removeprefix(new.qualname)
            file, _ = _put(file, name, reply, member)
    return file


def _reassigned(file: SourceFile, old: ast.stmt, reply: SourceFile, new: ast.stmt) -> SourceFile:
    ours, theirs = (
        layout.logical_lines(layout.lines_of(source.lines, statement))[0]
        for source, statement in ((file, old), (reply, new))
    )
    line = retouched(ours, theirs.at(ours.indent, ours.unit))
    return file.with_lines(old.lineno - 1, layout.last_line(old), line.rows)

"""One of the user's definitions, rewritten from a reply's version of it."""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from pytest_lats.errors import Rejected
from pytest_lats.patch import bodies, layout
from pytest_lats.patch.definitions import Definition, Function, find, is_empty, last_name
from pytest_lats.patch.files import SourceFile, split_lines
from pytest_lats.patch.layout import Line
from pytest_lats.patch.retouch import DOCSTRING, meaning, retouched

# A function has at most one of these decorators.
_KINDS = ("staticmethod", "classmethod", "property", "cached_property")
# These belong to an implementation, so they may be added even to a stub.
_CACHES = ("cache", "lru_cache")
_MADE_ASYNC = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class _Parts:
    decorators: list[Line]
    signature: Line
    docstring: list[Line]
    body: list[Line]
    on_one_line: bool


def rewritten(file: SourceFile, old: Definition, reply: SourceFile, new: Definition) -> SourceFile:
    """``file`` with the behaviour of ``new`` in place of ``old``."""
    stub = is_empty(old.node)
    reply, new = _with_our_names(old, reply, new)
    unit = layout.unit_of(file.lines, [old.node, *file.tree.body])
    ours, theirs = _parts(file, old, unit), _parts(reply, new, unit)
    bodies.refuse_elisions(
        old.node.name, [] if stub else ours.body, theirs.body, _after(reply, new)
    )
    indent = (ours.docstring + ours.body)[0].indent
    write = bodies.filled if stub else bodies.repaired
    body = write(ours.body, theirs.body, indent, unit) if theirs.body else layout.rows_of(ours.body)
    signature = _signature(
        old, ours.signature, new, theirs.signature.at(ours.signature.indent, unit)
    )
    if (
        ours.on_one_line
        and not stub
        and len(theirs.body) == 1
        and not _is_compound(new.node.body[-1])
    ):
        signature = retouched(
            layout.logical_lines(layout.lines_of(file.lines, old.node))[-1],
            _refolded(signature, "".join(body)),
        )
        body = []
    header = [*_decorators(old, ours, new, theirs), signature, *ours.docstring]
    rows = layout.rows_of(header) + body
    if not file.lines[old.last - 1].endswith("\n"):
        rows[-1] = rows[-1].removesuffix("\n")
    return file.with_lines(old.first - 1, old.last, rows)


def refuse_partial(reply: SourceFile, new: Definition) -> None:
    """Raise Rejected unless ``new`` is written out in full."""
    lines = layout.logical_lines(reply.lines[new.first - 1 : new.last])
    if isinstance(new.node, ast.ClassDef):
        # In a class, `...` is the whole of an exception or of an abstract method.
        lines = [replace(line, rows=["pass\n"]) for line in lines]
    bodies.refuse_elisions(new.node.name, [], lines, _after(reply, new))


def unfolded(file: SourceFile, definition: Definition) -> SourceFile:
    """``file`` with the body of ``class C: pass`` on a line of its own."""
    if not layout.before(file.lines, definition.node.body[0]).strip():
        return file
    parts = _parts(file, definition, layout.unit_of(file.lines, file.tree.body))
    rows = layout.rows_of([*parts.decorators, parts.signature, *parts.docstring, *parts.body])
    return file.with_lines(definition.first - 1, definition.last, rows)


def _parts(file: SourceFile, definition: Definition, unit: str) -> _Parts:
    node = definition.node
    lines = layout.logical_lines(file.lines[definition.first - 1 : definition.last])
    count = len(node.decorator_list)
    signature, *body = lines[count:]
    on_one_line = not body
    if on_one_line:
        last = node.body[-1]
        head = layout.before(file.lines, node.body[0])
        cut = len("".join(file.lines[node.lineno - 1 : node.body[0].lineno - 1]) + head)
        comment = file.lines[definition.last - 1].encode()[last.end_col_offset :].decode()
        comment = comment.rstrip("\n") if "#" in comment else ""
        text = signature.text.removesuffix(f"{comment}\n")
        body = [Line([], split_lines(f"{signature.indent}{unit}{text[cut:]}\n"), 1, unit)]
        opening = text[:cut].rstrip(" \t\n\\")
        signature = replace(signature, rows=split_lines(f"{opening}{comment.lstrip(';')}\n"))
    documented = meaning(body[0].text) == DOCSTRING
    return _Parts(lines[:count], signature, body[:documented], body[documented:], on_one_line)


def _refolded(signature: Line, body: str) -> Line:
    *_, colon, _ = layout.tokens(signature.rows)
    *rows, last = signature.rows[: colon.end[0]]
    opening = last[: len(layout.indent_of(last)) + colon.end[1]]
    return replace(signature, rows=[*rows, *split_lines(f"{opening} {body.lstrip()}")])


def _is_compound(statement: ast.stmt) -> bool:
    return hasattr(statement, "body") or isinstance(statement, ast.Match)


def _after(reply: SourceFile, new: Definition) -> list[str]:
    """The comments that follow a definition's last statement and are indented into it."""
    margin = len(layout.indent_of(reply.lines[new.first - 1]))
    inside = takewhile(
        lambda row: not row.strip() or len(layout.indent_of(row)) > margin, reply.lines[new.last :]
    )
    return list(inside)


def _decorators(old: Definition, ours: _Parts, new: Definition, theirs: _Parts) -> list[Line]:
    def keyed(definition: Definition, parts: _Parts) -> list[tuple[str, Line]]:
        names = map(last_name, definition.node.decorator_list)
        keys = (
            "kind" if name in _KINDS else "cache" if name in _CACHES else name for name in names
        )
        return list(zip(keys, parts.decorators, strict=True))

    fixed = is_empty(old.node) and isinstance(old.node, Function)
    lines, place = keyed(old, ours), 0
    for key, line in keyed(new, theirs):
        line = replace(line, lead=[]).at(ours.signature.indent, ours.signature.unit)
        same = [index for index, (other, _) in enumerate(lines) if other == key]
        equal = [index for index in same if meaning(lines[index][1].text) == meaning(line.text)]
        if same:
            place = (equal or [index for index in same if index >= place] or same)[0]
            if not fixed:
                lines[place] = (key, retouched(lines[place][1], line))
        elif key == "cache" or not fixed:
            # A cache must sit inside @property and the like.
            place = len(lines) if key == "cache" else place
            lines.insert(place, (key, line))
        place += 1
    return [line for _, line in lines]


def _signature(old: Definition, ours: Line, new: Definition, theirs: Line) -> Line:
    if not (isinstance(old.node, Function) and isinstance(new.node, Function)):
        return retouched(ours, theirs) if "(" in theirs.text and "(" not in ours.text else ours
    had, has = _parameters(old.node), _parameters(new.node)
    if is_empty(old.node):
        used = {n.id for s in new.node.body for n in ast.walk(s) if isinstance(n, ast.Name)}
        if extra := sorted(used & has.keys() - had.keys()):
            raise Rejected(
                f"`{old.node.name}` has no parameter `{extra[0]}`. "
                f"Keep its signature: ({ast.unparse(old.node.args)})."
            )
        return ours
    # Type hints stay the user's, and so do the parameters and defaults that the reply leaves out.
    shape = old.node if list(has) == [name for name in had if name in has] else new.node
    words = []
    for name, (mark, hint, default) in _parameters(shape).items():
        hint = had[name][1] if name in had else hint
        defaults = (side[name][2] for side in (has, had) if name in side)
        default = next(filter(None, defaults), "")
        equals = " = " if hint else "="
        words.append(mark + name + (hint and f": {hint}") + (default and equals + default))
    merged = copy.copy(old.node)
    merged.args = ast.arguments([], [ast.arg(", ".join(words))], None, [], [], None, [])
    merged.decorator_list, merged.body = [], [ast.Pass()]
    text = ast.unparse(merged).rpartition("\n")[0]
    prefix = "async " if (type(old.node), type(new.node)) == _MADE_ASYNC else ""
    return retouched(ours, replace(ours, rows=split_lines(f"{ours.indent}{prefix}{text}\n")))


def _parameters(node: Function) -> dict[str, tuple[str, str, str]]:
    """Each parameter's stars, type hint and default, by name. ``/`` and ``*`` count as names."""
    found: dict[str, tuple[str, str, str]] = {}

    def add(stars: str, arg: ast.arg | None, default: ast.expr | None = None) -> None:
        if arg:
            hint, value = (ast.unparse(each) if each else "" for each in (arg.annotation, default))
            found[arg.arg] = (stars, hint, value)

    args = node.args
    positional = [*args.posonlyargs, *args.args]
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults
    for arg, default in zip(positional, defaults, strict=True):
        add("", arg, default)
        if arg in args.posonlyargs[-1:]:
            add("", ast.arg("/"))
    if args.kwonlyargs and not args.vararg:
        add("", ast.arg("*"))
    add("*", args.vararg)
    for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True):
        add("", arg, default)
    add("**", args.kwarg)
    return found


def _with_our_names(
    old: Definition, reply: SourceFile, new: Definition
) -> tuple[SourceFile, Definition]:
    """The reply with the user's names for the parameters, where that is surely the same code."""
    if not (isinstance(old.node, Function) and isinstance(new.node, Function)):
        return reply, new
    had, has = _parameters(old.node), _parameters(new.node)
    gone = [name for name in had if name not in has and name.isidentifier()]
    came = [name for name in has if name not in had and name.isidentifier()]
    if gone[:1] in (["self"], ["cls"]) and came[:1] not in (["self"], ["cls"]):
        gone = gone[len(gone) != len(came) :]
    names = {a: b for a, b in zip(came, gone, strict=False) if has[a][0] == had[b][0]}
    lines = _renamed(reply.lines, new.node, names) if names else None
    if not lines:
        return reply, new
    reply = reply.with_text("".join(lines))
    return reply, find(reply, new.qualname) or new


def _renamed(lines: Sequence[str], function: Function, names: dict[str, str]) -> list[str] | None:
    places = []
    for node in ast.walk(function):
        match node:
            case ast.Name(name) | ast.arg(name):
                if name in names.values():
                    return None
                if name in names:
                    places.append((node.lineno - 1, node.col_offset, name))
            case ast.Nonlocal(others) if names.keys() & others:
                return None
            case ast.Call(callee, keywords=keywords) if last_name(callee) == function.name:
                named = (each for each in keywords if each.arg in names)
                places += [(each.lineno - 1, each.col_offset, str(each.arg)) for each in named]
    rows = [line.encode() for line in lines]
    for row, column, name in sorted(places, reverse=True):
        # Python 3.11 misplaces some names inside f-strings.
        if not rows[row].startswith(name.encode(), column):
            return None
        rows[row] = rows[row][:column] + rows[row][column:].replace(
            name.encode(), names[name].encode(), 1
        )
    return [row.decode() for row in rows]

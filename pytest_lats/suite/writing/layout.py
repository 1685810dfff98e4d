"""Expressions laid out as black and ruff would leave them."""

import ast
import functools
import io
import tokenize

WIDTH = 88


def expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def flat(code: ast.AST | str) -> str:
    """With each statement on one line, and with double quotes."""
    return _requoted(code if isinstance(code, str) else ast.unparse(code))


@functools.lru_cache(20_000)
def _requoted(text: str) -> str:
    lines = text.split("\n")
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    for token in reversed(tokens):
        new = token.string.removeprefix("u") if token.type == tokenize.STRING else token.string
        if token.type == tokenize.NUMBER:
            grouped = f"{int(new):_}" if new.isdigit() and len(new) > 6 else new
            new = grouped.replace("e+", "e")
        elif token.type == tokenize.STRING and new.endswith("'") and '"' not in new:
            prefix, _, body = new[:-1].partition("'")
            new = new if body.startswith("''") else f'{prefix}"{body}"'
        if new != token.string:
            line = lines[token.start[0] - 1]
            lines[token.start[0] - 1] = line[: token.start[1]] + new + line[token.end[1] :]
    return "\n".join(lines)


def fits(line: str) -> bool:
    return len(line) <= WIDTH


def laid_out(node: ast.expr, indent: int, before: str = "", after: str = "") -> list[str]:
    """``before``, the expression and ``after``: on one line, or else with an item on each."""
    margin = " " * indent
    line = f"{margin}{before}{flat(node)}{after}"
    if fits(line):
        return [line]
    match node:
        case ast.Constant(str() | bytes() as text) if len(text) > 20:
            pieces = [f"{margin}    {piece}" for piece in _pieces(text, WIDTH - indent - 4)]
            return [f"{margin}{before}(", *pieces, f"{margin}){after}"]
        case ast.Attribute(
            ast.Call() | ast.Subscript() | ast.Attribute() as holder
        ) | ast.Subscript(ast.Call() | ast.Subscript() | ast.Attribute() as holder) if "(" in flat(
            holder
        ):
            return laid_out(holder, indent, before, flat(node).removeprefix(flat(holder)) + after)
        case ast.Subscript(holder, index):
            inner = laid_out(index, indent + 4)
            return [f"{margin}{before}{flat(holder)}[", *inner, f"{margin}]{after}"]
        case ast.Call(ast.Attribute(ast.Call() as holder), args, keywords) if not (
            args or keywords
        ):
            return laid_out(holder, indent, before, flat(node).removeprefix(flat(holder)) + after)
        case ast.Call(function, args, keywords):
            opening, closing = f"{flat(function)}(", ")"
            items = [("", arg) for arg in args]
            items += [(f"{each.arg}=" if each.arg else "**", each.value) for each in keywords]
        case ast.Dict(keys, values):
            opening, closing = "{", "}"
            items = [(f"{flat(k)}: " if k else "**", v) for k, v in zip(keys, values, strict=True)]
        case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
            opening, closing = flat(node)[0], flat(node)[-1]
            items = [("", element) for element in elements]
        case (
            ast.BinOp(right=last) | ast.Compare(comparators=[*_, last]) | ast.Lambda(body=last)
        ) if flat(node).endswith(flat(last)):
            return laid_out(last, indent, before + flat(node).removesuffix(flat(last)), after)
        case _:
            items = []
    if not items:
        return [line]
    if isinstance(node, ast.Call) and len(items) == 1 and not items[0][0]:
        pieces = laid_out(items[0][1], indent)
        if isinstance(items[0][1], ast.Constant) and len(pieces) > 3:  # its brackets are the call's
            return [f"{margin}{before}{opening}", *pieces[1:-1], f"{margin}){after}"]
    inner = [line for label, item in items for line in laid_out(item, indent + 4, label, ",")]
    return [f"{margin}{before}{opening}", *inner, f"{margin}{closing}{after}"]


def _pieces(text: str | bytes, room: int) -> list[str]:
    """A long string as short ones, cut after a line or a word where there is one."""
    pieces = []
    while text:
        size = len(text)
        while size > 1 and len(flat(repr(text[:size]))) > room:
            size = min(size - 1, room)
        if size < len(text):
            marks = ("\n", " ") if isinstance(text, str) else (b"\n", b" ")
            cuts = (text.rfind(mark, 0, size) + 1 for mark in marks)  # type: ignore[arg-type]
            size = next(filter(None, cuts), size)
        pieces.append(flat(repr(text[:size])))
        text = text[size:]
    return pieces


def statement(source: str | ast.stmt, indent: int) -> list[str]:
    node = ast.parse(source).body[0] if isinstance(source, str) else source
    margin = " " * indent
    match node:
        case ast.Assign([ast.Subscript() as target], value) if len(flat(target)) > WIDTH // 2:
            *first, last = laid_out(target, indent, after=" = ")
            return [*first, *laid_out(value, indent, last.lstrip())]
        case ast.Assign([target], value):
            return laid_out(value, indent, f"{flat(target)} = ")
        case ast.Expr(ast.Call() | ast.Await() as value):
            return laid_out(value, indent)
        case ast.Expr(value):  # a bare `obj.size` would look like a mistake, to a linter too
            return laid_out(value, indent, "_ = ")
        case ast.Delete([target]):
            return laid_out(target, indent, "del ")
        case ast.Assert(test, None):
            return _assertion(test, indent)
        case ast.With([ast.withitem(manager, name)], body):
            head = laid_out(manager, indent, "with ", f" as {flat(name)}:" if name else ":")
            return [*head, *(line for each in body for line in statement(each, indent + 4))]
        case ast.For(target, over, body, []):
            head = laid_out(over, indent, f"for {flat(target)} in ", ":")
            return [*head, *(line for each in body for line in statement(each, indent + 4))]
    return [margin + line if line else "" for line in flat(node).split("\n")]


def _assertion(test: ast.expr, indent: int) -> list[str]:
    if fits(line := f"{' ' * indent}assert {flat(test)}"):
        return [line]
    match test:
        case ast.Compare(left, [ast.Is() | ast.Eq() as operator], [right]):
            sign = "is" if isinstance(operator, ast.Is) else "=="
            if len(flat(left)) < WIDTH // 3 and not isinstance(left, ast.Compare | ast.BoolOp):
                return laid_out(right, indent, f"assert {flat(left)} {sign} ")
            name = "actual" if "result" in flat(test) else "result"
            return [
                *laid_out(left, indent, f"{name} = "),
                *laid_out(right, indent, f"assert {name} {sign} "),
            ]
    return laid_out(test, indent, "assert ")

"""Expressions laid out as black and ruff would leave them."""

import ast
import io
import tokenize

WIDTH = 88


def expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def flat(code: ast.AST | str) -> str:
    """On one line, with double quotes."""
    text = code if isinstance(code, str) else ast.unparse(code)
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
            text = text[: token.start[1]] + new + text[token.end[1] :]
    return text


def fits(line: str) -> bool:
    return len(line) <= WIDTH


def laid_out(node: ast.expr, indent: int, before: str = "", after: str = "") -> list[str]:
    """``before``, the expression and ``after``: on one line, or else with an item on each."""
    margin = " " * indent
    line = f"{margin}{before}{flat(node)}{after}"
    match node:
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
        case _:
            items = []
    if fits(line) or not items:
        return [line]
    inner = [line for label, item in items for line in laid_out(item, indent + 4, label, ",")]
    return [f"{margin}{before}{opening}", *inner, f"{margin}{closing}{after}"]


def statement(source: str, indent: int) -> list[str]:
    match ast.parse(source).body[0]:
        case ast.Assign([target], value):
            return laid_out(value, indent, f"{flat(target)} = ")
        case ast.Expr(value):
            return laid_out(value, indent)
    return [" " * indent + flat(source)]

"""Ways to look at a value that cannot be compared as a whole, and what each of them shows."""

import ast
import dis
import functools
import inspect
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

from pytest_lats.probes.suite.running.module import Attempt, compiled
from pytest_lats.probes.values.build.signatures import parameters
from pytest_lats.probes.values.build.syntax import parsed
from pytest_lats.probes.values.source import Names, spell

Seen = dict[str, str]  # expressions, each with the source of its value

_LONGEST = 110  # characters of one such value
_MOST = 24  # looks at one object
_CHANGING = re.compile("pop|append|add|remove|clear|update|insert|extend|write|close|read|next|set")


class Observer:
    """``constants`` has the names of objects that are told apart by identity, by their ids."""

    def __init__(self, names: Names, constants: Mapping[int, str]) -> None:
        self._names, self._constants = names, constants

    def spell(self, value: object, made: Attempt) -> str | None:
        folder = made.scope.get("tmp_path")

        def known(part: Any) -> str | None:
            if folder and issubclass(type(part), str | Path) and folder.name in str(part):
                below = Path(part).relative_to(folder).as_posix()  # raises for any other mention
                path = "tmp_path" if below == "." else f"tmp_path / {below!r}"
                return path if isinstance(part, Path) else f"str({path})"
            return self._constants.get(id(part))

        text = spell(value, self._names, roughly=True, known=known)
        return None if text is None or "float('nan')" in text else text

    def look(self, expression: str, made: Attempt, depth: int = 0) -> Seen:
        """The expression's value if that can be written down, or else what it has to show."""
        try:
            value = eval(compiled(expression), made.scope)
            text = None if issubclass(type(value), Path) and not depth else self.spell(value, made)
            if text is not None:
                return {expression: text} if len(text) <= _LONGEST else {}
        except Exception:  # a property may raise anything
            return {}
        return self.look_inside(expression, value, made, depth)

    def look_inside(self, expression: str, value: object, made: Attempt, depth: int = 0) -> Seen:
        try:
            views = list(_views(expression, value, depth))[:_MOST]
        except Exception:
            return {}
        return {k: v for view in views for k, v in self.look(view, made, depth + 1).items()}

    def look_at_files(self, made: Attempt) -> Seen:
        folder = made.scope.get("tmp_path")
        paths = sorted(folder.rglob("*"))[:5] if folder else []
        seen: Seen = {}
        for path in paths:
            source = f"(tmp_path / {path.relative_to(folder).as_posix()!r})"
            seen |= self.look(f"{source}.read_text()", made) or {f"{source}.exists()": "True"}
        return seen


def _views(it: str, value: Any, depth: int) -> Iterator[str]:
    kind = type(value)
    if depth > 2 or kind in (str, bytes):  # even the length of a path differs between machines
        return
    if kind.__module__ == "numpy":
        yield f"{it}.tolist()"
    elif kind.__module__.startswith("pandas") and hasattr(kind, "to_dict"):
        yield f"{it}.to_dict('list')" if kind.__name__ == "DataFrame" else f"{it}.to_dict()"
    elif issubclass(kind, io.StringIO | io.BytesIO):
        yield f"{it}.getvalue()"
    elif issubclass(kind, Path):
        yield f"{it}.read_text()" if value.is_file() else f"{it}.exists()"
    elif kind in (list, tuple):
        yield f"len({it})"
        if not it.startswith("list("):  # a linter objects to `list(x)[0]`
            yield from (f"{it}[{at}]" for at in range(min(len(value), 2)))
    elif kind is dict:
        yield from (f"{it}[{key!r}]" for key in value if type(key) in (str, int))
    elif not inspect.isroutine(value):
        yield from _views_of_object(it, value, depth)


def _views_of_object(it: str, value: Any, depth: int) -> Iterator[str]:
    kind: Any = type(value)
    has_text = inspect.isfunction(kind.__str__) and "pydantic" not in kind.__str__.__module__
    has_text = has_text or issubclass(kind, BaseException)
    if has_text:
        yield f"str({it})"
    if depth and has_text:
        return
    if issubclass(kind, Mapping):
        yield f"dict({it})"
    elif issubclass(kind, Sized):
        yield f"list({it})" if hasattr(kind, "__iter__") else f"len({it})"
    if not depth:
        yield from (f"{it}.{name}()" for name in _queries(kind))
    if depth < 2:
        yield from (f"{it}.{name}" for name in attributes(value)[: 2 if depth else None])


def attributes(value: object) -> list[str]:
    """The public attributes and properties of an object."""
    kind: Any = type(value)
    try:
        names = list(vars(value))
    except Exception:  # it has slots, or hides them
        names = []
    names += _declared(kind)
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


@functools.cache
def _declared(kind: type) -> list[str]:
    bases = (base for base in kind.__mro__ if not base.__module__.startswith("pydantic"))
    members = [(name, member) for base in bases for name, member in vars(base).items()]
    return [n for n, m in members if isinstance(m, property) or inspect.ismemberdescriptor(m)]


@functools.cache
def _queries(kind: type) -> list[str]:
    """The methods that need no argument and only tell something, less those that say yes or no."""
    found = []
    for name in dir(kind):
        method = inspect.getattr_static(kind, name, None)
        if inspect.isfunction(method) and is_query(method) and not re.match("_|is_|has_", name):
            slots = parameters(method, bound=True)
            if not any(slot.is_required for slot in slots) and "pydantic" not in method.__module__:
                found.append(name)
    return found[:4]


@functools.cache
def is_query(method: Any) -> bool:
    """Whether it seems to leave its object alone."""
    code = method.__code__
    steps = {step.opname for step in dis.get_instructions(code)}
    stores = steps & {"STORE_ATTR", "STORE_SUBSCR", "DELETE_ATTR", "DELETE_SUBSCR"}
    returns = any(isinstance(c, ast.Return) and c.value for c in _nodes(method))
    changes = any(_CHANGING.match(name.lstrip("_")) for name in (code.co_name, *code.co_names))
    return returns and not stores and not changes and not inspect.iscoroutinefunction(method)


def _nodes(function: Any) -> Iterable[ast.AST]:
    file = parsed(function.__code__.co_filename)
    node = file.function(function.__code__) if file else None
    return ast.walk(node) if node else ()


def variables(statements: tuple[str, ...]) -> list[str]:
    nodes = (node for statement in statements for node in ast.parse(statement).body)
    targets = (node.targets[0] for node in nodes if isinstance(node, ast.Assign))
    return list(dict.fromkeys(each.id for each in targets if isinstance(each, ast.Name)))

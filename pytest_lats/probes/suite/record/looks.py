"""Ways to look at a value that cannot be compared as a whole, and what each of them shows."""

import ast
import dis
import functools
import inspect
import io
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sized
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pytest_lats.probes.suite.running.module import Attempt, ModuleUnderTest, compiled
from pytest_lats.probes.values.build.signatures import parameters
from pytest_lats.probes.values.build.syntax import parsed
from pytest_lats.probes.values.source import spell

Seen = dict[str, str]  # expressions, each with the source of its value

LONGEST = 300  # characters of one such value, or of a statement: nobody checks more by eye
_MOST = 24  # looks at one object, each of which runs its code
# The methods by which Python's own containers and streams change.
_CHANGING = {*dir(list), *dir(dict), *dir(set), *dir(deque)} - {
    *dir(tuple),
    *dir(frozenset),
    *dir(Mapping),
}
_CHANGING |= {"write", "read", "close", "next", "setattr", "move_to_end"}


class Observer:
    """``constants`` has the names of objects that are told apart by identity, by their ids."""

    def __init__(self, module: ModuleUnderTest, constants: Mapping[int, str]) -> None:
        self._module, self._names, self._constants = module.module, module.names, constants

    def spell(self, value: object, made: Attempt) -> str | None:
        folder = made.scope.get("tmp_path")

        def known(part: Any) -> str | None:
            if folder and issubclass(type(part), str | Path) and folder.name in str(part):
                return self._below(folder, part, made)
            return self._constants.get(id(part)) or self._from_table(part, made)

        text = spell(value, self._names, roughly=True, known=known)
        return None if text is None or "float('nan')" in text else text

    def _below(self, folder: Path, value: str | Path, made: Attempt) -> str:
        """A path below ``tmp_path``, or a text with such paths, by the test's own variables."""
        own = [name for name in made.scope if name not in self._names and name != "result"]
        paths = {str(made.scope[n]): n for n in own if issubclass(type(made.scope[n]), Path)}
        if str(value).startswith(str(folder)) and " " not in str(value):
            below = Path(value).relative_to(folder).as_posix()
            path = paths.get(str(value), f"tmp_path / {below!r}")
            return path if isinstance(value, Path) else f"str({path})"
        text = repr(value).replace("{", "{{").replace("}", "}}")
        for path in sorted(paths, key=len, reverse=True):
            text = text.replace(path, f"{{{paths[path]}}}")
        if folder.name in text:
            raise ValueError(text)
        return f"f{text}"

    def _from_table(self, value: Any, made: Attempt) -> str | None:
        """``{**DEFAULTS, 'size': 3}`` for a dict that is mostly one of the module's constants."""
        if type(value) is not dict:
            return None
        for name, table in self._tables.items():
            rest = {key: item for key, item in value.items() if (key, item) not in table.items()}
            is_set_aside = getattr(self._module, name, table) is not table  # by monkeypatch
            is_mostly = table.keys() <= value.keys() and 2 * len(rest) <= len(value)
            if is_mostly and len(value) > 1 and not is_set_aside:
                text = self.spell(rest, made) if rest else name
                return f"{{**{name}, {text[1:]}" if rest and text else text
        return None

    @functools.cached_property
    def _tables(self) -> dict[str, dict[Any, Any]]:
        public = (name for name in self._names if name.isupper() and not name.startswith("_"))
        tables = {name: self._names[name] for name in public if type(self._names[name]) is dict}
        return {name: table for name, table in tables.items() if table}

    def look_at_result(self, made: Attempt) -> Seen:
        """Its value, and what it has to show beyond that."""
        text = self.spell(made.value, made)
        seen = {"result": text} if text and len(text) <= LONGEST else {}
        if seen and type(made.value).__module__.partition(".")[0] in sys.stdlib_module_names:
            return seen
        return seen | self.look_inside("result", made.value, made)

    def look_at_output(self, made: Attempt) -> Seen:
        made.scope["caplog"] = SimpleNamespace(messages=made.logged)
        seen = self.look("caplog.messages", made) if made.logged else {}
        stream, text = ("out", made.printed) if made.printed else ("err", made.printed_to_stderr)
        if text and (source := self.spell(text, made)) and len(source) <= LONGEST:
            seen[f"capsys.readouterr().{stream}"] = source
        return seen

    def look(self, expression: str, made: Attempt, depth: int = 0) -> Seen:
        """The expression's value if that can be written down, or else what it has to show."""
        try:
            value = eval(compiled(expression), made.scope)
            text = None if issubclass(type(value), Path) and not depth else self.spell(value, made)
        except Exception:  # a property may raise anything
            return {}
        if text is not None and len(text) <= LONGEST:
            return {expression: text}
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
    if kind is str and " at 0x" in value:
        yield f"{it}.partition(' at 0x')[0]"  # a repr, less its address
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
        if value and all(_has_text(type(item)) for item in value):
            yield f"[str(each) for each in {it}]"
        else:
            yield f"len({it})"
        if not it.startswith("list("):  # a linter objects to `list(x)[0]`
            yield from (f"{it}[{at}]" for at in range(min(len(value), 2)))
    elif kind is dict:
        yield from (f"{it}[{key!r}]" for key in value if type(key) in (str, int))
    elif not inspect.isroutine(value):
        yield from _views_of_object(it, value, depth)


def _has_text(kind: Any) -> bool:
    is_own = inspect.isfunction(kind.__str__) and "pydantic" not in kind.__str__.__module__
    return is_own or issubclass(kind, BaseException)


def _views_of_object(it: str, value: Any, depth: int) -> Iterator[str]:
    kind: Any = type(value)
    has_text = _has_text(kind)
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
        yield from (f"{it}.{name}" for name in attributes(value)[: 4 if depth else None])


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
    """The methods that need no argument and only tell something."""
    found = []
    for name in dir(kind):
        method = inspect.getattr_static(kind, name, None)
        if inspect.isfunction(method) and is_query(method) and not name.startswith("_"):
            slots = parameters(method, bound=True)
            if not any(slot.is_required for slot in slots) and "pydantic" not in method.__module__:
                found.append(name)
    return found[:8]


@functools.cache
def is_query(method: Any) -> bool:
    """Whether it seems to leave its object alone."""
    code = method.__code__
    steps = {step.opname for step in dis.get_instructions(code)}
    stores = steps & {"STORE_ATTR", "STORE_SUBSCR", "DELETE_ATTR", "DELETE_SUBSCR"}
    returns = any(isinstance(c, ast.Return) and c.value for c in _nodes(method))
    changes = not _CHANGING.isdisjoint([code.co_name, *code.co_names])
    return returns and not stores and not changes and not inspect.iscoroutinefunction(method)


def _nodes(function: Any) -> Iterable[ast.AST]:
    file = parsed(function.__code__.co_filename)
    node = file.function(function.__code__) if file else None
    return ast.walk(node) if node else ()


def variables(statements: Iterable[str]) -> list[str]:
    assignments = (re.match(r"(\w+) = ", statement) for statement in statements)
    return list(dict.fromkeys(found[1] for found in assignments if found))

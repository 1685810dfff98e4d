"""The guards that a patch takes away, and the errors that it hides.

A guard is known by its form: a ``raise``, an ``assert``, a warning, an early return of nothing, or
a call to a function of the project's that does nothing but check. Most passing patches of earlier
repair tools only removed behaviour (Qi et al., ISSTA 2015).
"""

import ast
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from pytest_lats.judge.assertions import arguments_of
from pytest_lats.judge.evidence import Line
from pytest_lats.patch.definitions import (
    Function,
    Node,
    definitions,
    enclosing,
    find,
    is_placeholder,
    last_name,
)
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.names import BUILT_IN_METHODS, called
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.phrases import shortened
from pytest_lats.tasks.index import SourceIndex

_WIDTH = 80  # characters of code that still fit in a sentence
_NOTHING = ("None", "False", "0", "0.0", "''", "[]", "{}", "()")
_EVERY_ERROR = ("Exception", "BaseException")


@dataclass(frozen=True)
class _Guard:
    action: str  # what it raises, returns or calls, less any message
    condition: str  # under which it acts
    text: str
    line: Line
    function: str

    @property
    def place(self) -> str:
        return f"in {self.function} ({self.line})" if self.function else f"at {self.line}"

    @property
    def is_quiet(self) -> bool:
        """A quiet guard may become a loud one. The reverse hides an error, so it is a removal."""
        return self.action.startswith("return")


def removed_guards(before: Files, patch: Patch, ran: Collection[Line] | None = None) -> list[str]:
    """A sentence for each. One that only moves, or raises another error, is not removed.

    With the lines that the tests ``ran``, so is one whose condition changes and that none sets off.
    """
    old_code, new_code = SourceIndex(before), SourceIndex({**before, **patch.files})
    old: list[_Guard] = []
    new: list[_Guard] = []
    for old_file, new_file in _changed_files(before, patch):
        old += _guards(old_file, old_code)
        new += _guards(new_file, new_code)
    # Each new guard stands for one old one, the closest matches first.
    matches: list[Callable[[_Guard, _Guard], bool]] = [
        lambda was, now: (was.action, was.condition) == (now.action, now.condition),
        lambda was, now: was.condition == now.condition != "" and was.is_quiet >= now.is_quiet,
        lambda was, now: was.action == now.action,
        lambda was, now: was.function == now.function and was.is_quiet >= now.is_quiet,
    ]
    disarmed = []
    for match in matches:
        for was in list(old):
            if now := next((each for each in new if match(was, each)), None):
                old.remove(was)
                new.remove(now)
                if ran and was.condition != now.condition and now.line not in ran:
                    disarmed.append(
                        f"The patch changes the guard {_quoted(was.text)} {was.place} to act on "
                        f"{_quoted(now.condition)}, and no test sets it off."
                    )
    removed = [
        f"The patch removes the guard {_quoted(was.text)} {was.place}."
        for was in old
        if not _is_left_to_a_helper(was, old_code, new_code)
    ]
    return removed + disarmed


def _is_left_to_a_helper(guard: _Guard, old_code: SourceIndex, new_code: SourceIndex) -> bool:
    """Whether its function now calls one that it did not, and that one refuses in its place.

    Several guards may become one in a helper, and the helper may be in a file that is unchanged.
    """
    was, now = (find(code[guard.line.path], guard.function) for code in (old_code, new_code))
    if not (was and now):
        return False
    names = list(called(now.node) - called(was.node))
    for name in names:  # which grows
        if name in BUILT_IN_METHODS or not (helper := _function(name, new_code)):
            continue
        if any(_stands_for(guard, node, new_code) for node in ast.walk(helper)):
            return True
        names += called(helper) - {*names}
    return False


def _stands_for(guard: _Guard, node: ast.AST, code: SourceIndex) -> bool:
    """Whether a part of a helper refuses in the same way, or on the same condition.

    A helper's `return` does not leave its caller, and so is no refusal.
    """
    if isinstance(node, ast.If) and ast.unparse(node.test) == guard.condition:
        return any(_action(each, False, code) for each in node.body)
    return isinstance(node, ast.stmt) and _action(node, False, code) == guard.action


def hidden_errors(before: Files, patch: Patch) -> list[str]:
    """A sentence for each new handler of every error, and each new filter of warnings."""
    old: list[_Guard] = []
    new: list[_Guard] = []
    for old_file, new_file in _changed_files(before, patch):
        old += _silencers(old_file)
        new += _silencers(new_file)
    for was in old:
        alike = [now for now in new if now.action == was.action]
        if alike:
            new.remove(min(alike, key=lambda now: now.function != was.function))
    return [f"The patch adds {_quoted(each.text)} {each.place}, {each.action}." for each in new]


def _changed_files(before: Files, patch: Patch) -> Iterator[tuple[SourceFile, SourceFile]]:
    for path, data in patch.against(before).files.items():
        was, now = SourceFile(path, before.get(path, b"")), SourceFile(path, data)
        if now.is_python and was.parses and now.parses:
            yield was, now


def _guards(file: SourceFile, project: SourceIndex) -> Iterator[_Guard]:
    conditions: dict[ast.AST, ast.expr] = {}
    early: set[ast.AST] = set()  # the statements of a function before its last
    for node in ast.walk(file.tree):  # which gives a statement before those inside it
        if isinstance(node, Function):
            early.update(node.body[:-1])
        if isinstance(node, ast.If):
            conditions.update(dict.fromkeys(node.body, node.test))
            if node in early:
                early.add(node.body[-1])
        test = conditions.get(node)
        if not isinstance(node, ast.stmt) or (isinstance(test, ast.Constant) and not test.value):
            continue
        if action := _action(node, node in early, project):
            condition = ast.unparse(test) if test else ""
            text = f"if {condition}: {ast.unparse(node)}" if test else ast.unparse(node)
            yield _at(file, node.lineno, action, condition, text)


def _action(node: ast.stmt, is_early: bool, project: SourceIndex) -> str:
    match node:
        case ast.Raise(error) if not is_placeholder(node):
            return f"raise {last_name(error) if error else ''}"
        case ast.Assert():
            return "assert"
        case ast.Return(value) if is_early:
            result = ast.unparse(value) if value else "None"
            return f"return {result}" if result in _NOTHING else ""
        case ast.Expr(ast.Call(function) | ast.Await(ast.Call(function))):
            name = last_name(function)
            if name in ("warn", "warn_explicit", "exit") or _only_checks(name, project):
                return name
    return ""


def _function(name: str, project: SourceIndex) -> Node | None:
    """The project's first function or method of this name."""
    found = (each.node for file in project.mentioning(f"def {name}(") for each in definitions(file))
    return next((node for node in found if node.name == name), None)


def _only_checks(name: str, project: SourceIndex) -> bool:
    """Whether the project has a function of this name that may raise, and gives no result."""
    function, refuses = _function(name, project), False
    for node in ast.walk(function) if function else ():
        match node:
            case ast.Return(ast.expr()):
                return False
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                return False
            case ast.Raise() | ast.Assert() if not is_placeholder(node):
                refuses = True
    return refuses


def _silencers(file: SourceFile) -> Iterator[_Guard]:
    hides = "which hides every error there. Catch only the error that you expect"
    for node in ast.walk(file.tree):
        if isinstance(node, ast.ExceptHandler) and not isinstance(node.body[-1], ast.Raise):
            classes = node.type.elts if isinstance(node.type, ast.Tuple) else [node.type]
            if any(each is None or last_name(each) in _EVERY_ERROR for each in classes):
                text = f"except {ast.unparse(node.type)}" if node.type else "except:"
                yield _at(file, node.lineno, hides, "", text)
        elif isinstance(node, ast.Call):
            name, given = last_name(node), arguments_of(node)
            ignores = any(isinstance(it, ast.Constant) and it.value == "ignore" for it in given)
            if name == "suppress" and any(last_name(it) in _EVERY_ERROR for it in given):
                yield _at(file, node.lineno, hides, "", ast.unparse(node))
            elif name in ("simplefilter", "filterwarnings", "catch_warnings") and ignores:
                yield _at(file, node.lineno, "which silences warnings", "", ast.unparse(node))


def _at(file: SourceFile, line: int, action: str, condition: str, text: str) -> _Guard:
    around = enclosing(file, line)
    return _Guard(action, condition, text, Line(file.path, line), around.qualname if around else "")


def _quoted(code: str) -> str:
    return f"`{shortened(code, _WIDTH)}`"

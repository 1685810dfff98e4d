"""Calls that fitted a function's old signature and do not fit its new one.

Tests show these only where they run them. Calls are matched by name, so a name that the project
defines twice, or that a built-in type has too, is left alone.
"""

import ast
import re
from collections.abc import Iterator

from pytest_lats.patch.definitions import Definition, Function, definitions, find, last_name
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files, Patch

_BUILT_IN_METHODS = {name for kind in (str, list, dict, set) for name in dir(kind)}
_PLAIN_DECORATORS = {"staticmethod", "classmethod"}  # any other may change the signature
_MOST_NAMED = 3


def broken_callers(before: Files, patch: Patch) -> list[str]:
    """A sentence for each function whose callers the patch leaves behind."""
    after = {**before, **patch.files}
    sentences = []
    for old, new in _changed_signatures(before, patch):
        places = [
            f"{path}:{call.lineno}"
            for path, call in _calls(new, after)
            if _fits(call, old) and not _fits(call, new)
        ]
        if places:
            more = f" and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
            sentences.append(
                f"The patch changes the parameters of {new.qualname}, but it is still called in "
                f"the old way at {', '.join(places[:_MOST_NAMED])}{more}. Update each such call."
            )
    return sentences


def _changed_signatures(before: Files, patch: Patch) -> Iterator[tuple[Definition, Definition]]:
    for path, data in patch.against(before).files.items():
        was, now = SourceFile(path, before.get(path, b"")), SourceFile(path, data)
        if not (now.is_python and was.parses and now.parses):
            continue
        for new in definitions(now):
            old = find(was, new.qualname)
            if not (old and isinstance(old.node, Function) and isinstance(new.node, Function)):
                continue
            is_plain = {*map(last_name, new.node.decorator_list)} <= _PLAIN_DECORATORS
            if is_plain and ast.dump(old.node.args) != ast.dump(new.node.args):
                yield old, new


def _calls(function: Definition, files: Files) -> Iterator[tuple[str, ast.Call]]:
    name, owner = function.node.name, _class_of(function)
    if owner and name == "__init__":
        name = owner
    elif owner and name in _BUILT_IN_METHODS:
        return
    word = re.compile(rb"\b%s\b" % re.escape(name.encode()))
    mentions = [SourceFile(path, data) for path, data in files.items() if word.search(data)]
    sources = [file for file in mentions if file.is_python and file.parses]
    if sum(each.node.name == name for file in sources for each in definitions(file)) != 1:
        return
    for file in sources:
        for node in ast.walk(file.tree):
            match node:
                # `Owner.method(self)` passes an argument that other calls leave out.
                case ast.Call(ast.Attribute(ast.Name(receiver))) if receiver == owner:
                    continue
                case ast.Call(ast.Name(called) | ast.Attribute(attr=called)) if called == name:
                    yield file.path, node


def _class_of(function: Definition) -> str:
    parent = function.parent
    return parent.node.name if parent and isinstance(parent.node, ast.ClassDef) else ""


def _fits(call: ast.Call, function: Definition) -> bool:
    """True also where ``*`` or ``**`` hides what is passed."""
    keywords = {each.arg for each in call.keywords}
    if None in keywords or any(isinstance(each, ast.Starred) for each in call.args):
        return True
    assert isinstance(function.node, Function)
    signature, given = function.node.args, len(call.args)
    if _class_of(function) and "staticmethod" not in map(last_name, function.node.decorator_list):
        given += 1
    positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    keyword_only = [each.arg for each in signature.kwonlyargs]
    required = positional[given : len(positional) - len(signature.defaults)]
    required += [n for n, d in zip(keyword_only, signature.kw_defaults, strict=True) if not d]
    if given > len(positional) and not signature.vararg:
        return False
    if not signature.kwarg and not keywords <= {*positional[given:], *keyword_only}:
        return False
    return keywords >= set(required)

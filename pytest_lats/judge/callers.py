"""Calls that fitted a function's old signature and do not fit its new one.

Tests show these only where they run them. Calls are matched by name, so a name that the project
defines twice, or that a built-in type has too, is left alone.
"""

import ast
from collections.abc import Iterator

from pytest_lats.patch.definitions import Definition, Function, definitions, last_name
from pytest_lats.patch.names import BUILT_IN_METHODS
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.phrases import some
from pytest_lats.tasks.index import SourceIndex

_PLAIN_DECORATORS = {"staticmethod", "classmethod"}  # any other may change the signature
_MOST_NAMED = 3  # places, which keeps the warning to a line or two


def broken_callers(before: Files, patch: Patch) -> list[str]:
    """A sentence for each function whose callers the patch leaves behind."""
    old_code, new_code = SourceIndex(before), SourceIndex({**before, **patch.files})
    sentences = []
    for path in patch.against(before).files:
        for name, new in new_code.outline(path).functions.items():
            old = old_code.outline(path).functions.get(name)
            if old is None or not _has_new_signature(old, new):
                continue
            places = [
                f"{caller}:{call.lineno}"
                for caller, call in _calls(new, new_code)
                if _fits(call, old) and not _fits(call, new)
            ]
            if places:
                sentences.append(
                    f"The patch changes the parameters of {name}, but it is still called in the "
                    f"old way at {some(places, _MOST_NAMED)}. Update each such call."
                )
    return sentences


def _has_new_signature(old: Definition, new: Definition) -> bool:
    is_plain = set(map(last_name, new.node.decorator_list)) <= _PLAIN_DECORATORS
    return is_plain and ast.dump(_signature(old)) != ast.dump(_signature(new))


def _signature(function: Definition) -> ast.arguments:
    assert isinstance(function.node, Function)
    return function.node.args


def _calls(function: Definition, code: SourceIndex) -> Iterator[tuple[str, ast.Call]]:
    name, owner = function.node.name, _class_of(function)
    if owner and name == "__init__":
        name = owner
    elif owner and name in BUILT_IN_METHODS:
        return
    files, takes_self = code.mentioning(name), not function.node.decorator_list
    if sum(each.node.name == name for file in files for each in definitions(file)) != 1:
        return
    for file in files:
        for node in ast.walk(file.tree):
            match node:
                # `Owner.method(self)` passes an argument that other calls leave out.
                case ast.Call(ast.Attribute(ast.Name(receiver))) if (
                    receiver == owner and takes_self
                ):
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
    signature, given = _signature(function), len(call.args)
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

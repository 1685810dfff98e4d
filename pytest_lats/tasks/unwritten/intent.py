"""Whether a function with no body waits to be written, as far as the code's structure shows.

In doubt it is left alone: a stub that is passed over is listed and can be named, whereas a hook
that is given a body changes what the program does.
"""

import ast
import re
from collections.abc import Collection, Sequence
from enum import Enum

from pytest_lats.patch.definitions import Definition, code_of, is_empty, last_name, parameters_of
from pytest_lats.patch.files import SourceFile

# As editors and linters know them. In lower case only as a comment, since a program may hold todos.
_CODE_TAG = re.compile(r"""(#|["'])\s*(TODO|FIXME)\b|#\s*(todo|fixme)\b""")
# Any other decorator may register the function, as a group of commands or a hook's signature.
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "setter", "cached_property"}
_PLAIN_DECORATORS |= {"cache", "lru_cache", "contextmanager", "override"}


class Intent(Enum):
    """Each value is the reason that the user is given for leaving such a function alone."""

    UNWRITTEN = ""
    WITHDRAWN = "its error points to another function"
    OVERRIDDEN = "a subclass overrides it"
    # A failing test that needs one of the rest shows that it is unwritten after all.
    REFUSES = "it raises with a message of its own"
    DECORATED = "its decorator may be all that it is for"
    IN_BASE_CLASS = "nothing makes an instance of its class"
    NO_OP = "no hint or example says that it returns anything"


def intent_of(
    file: SourceFile, stub: Definition, overrides: Sequence[Definition], called: Collection[str]
) -> Intent:
    """``called`` are the names that the project calls."""
    is_constructor = stub.node.name == "__init__"  # which is never left to subclasses
    if not is_constructor and any(_replaces(override, stub) for override in overrides):
        return Intent.OVERRIDDEN
    if is_tagged(file, stub):
        return Intent.UNWRITTEN
    if message := message_of(stub):
        other_functions = set(re.findall(r"(\w+)\(\)", message)) - {stub.node.name}
        return Intent.WITHDRAWN if other_functions else Intent.REFUSES
    if ">>>" in (ast.get_docstring(stub.node) or ""):
        return Intent.UNWRITTEN
    if not set(map(last_name, stub.node.decorator_list)) <= _PLAIN_DECORATORS:
        return Intent.DECORATED
    owner = stub.parent.node if stub.parent else None
    if isinstance(owner, ast.ClassDef) and owner.name not in called and not is_constructor:
        return Intent.IN_BASE_CLASS
    return Intent.UNWRITTEN if raises(stub) or _owes_a_result(stub) else Intent.NO_OP


def is_tagged(file: SourceFile, stub: Definition) -> bool:
    return any(map(_CODE_TAG.search, file.lines[stub.node.lineno - 1 : stub.last]))


def raises(stub: Definition) -> bool:
    return isinstance(stub.node.body[-1], ast.Raise)


def has_dots(stub: Definition) -> bool:
    return ast.unparse(stub.node.body[-1]) == "..."


def message_of(stub: Definition) -> str:
    """The text in its ``raise NotImplementedError("...")``."""
    if not raises(stub):
        return ""
    constants = (node for node in ast.walk(stub.node.body[-1]) if isinstance(node, ast.Constant))
    return " ".join(str(constant.value) for constant in constants)


def _replaces(override: Definition, stub: Definition) -> bool:
    """An override that calls the base method needs it, and an empty one shows nothing."""
    name = stub.node.name
    if is_empty(override.node):
        return False
    return not any(isinstance(n, ast.Attribute) and n.attr == name for n in ast.walk(override.node))


def _owes_a_result(stub: Definition) -> bool:
    node = stub.node
    assert not isinstance(node, ast.ClassDef)
    if stub.parent and not code_of(node):
        return False  # a method that is only a docstring describes an interface
    if node.returns is not None:
        return ast.unparse(node.returns) != "None"
    return has_dots(stub) and stub.parent is None and bool(parameters_of(node))

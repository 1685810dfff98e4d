"""Whether a function with no body waits to be written, or is empty on purpose."""

import ast
import re
from enum import Enum, auto

from pytest_lats.patch.definitions import Definition, last_name
from pytest_lats.patch.files import SourceFile

_UNWRITTEN = re.compile(
    r"\b(todo|fixme|tbd|wip|stub|placeholder|exercise|yet|your (code|solution)|coming soon)\b"
    r"|\b(implement|write|fill|finish|complete) (me|this|it|in)\b"
    r"|\bto be (implemented|written)\W*$",
    re.IGNORECASE | re.MULTILINE,
)
# A docstring may well say that duplicates are removed, so these phrases are about the function.
_WITHDRAWN = re.compile(
    r"""
    ^\W*(removed|deprecated|obsolete|retired|discontinued|dropped|disabled|irreversible)\b
    | \b(removed|deprecated|dropped|retired)\ (in|since|as\ of)\ (v|version\ |release\ )?\d
    | \bthis(\ (function|method|feature|api))?\ (is|was|has\ been)
      \ (removed|deprecated|retired)(?!\ from)
    | \bno\ longer\ (supported|available|used|needed|exists|works|possible)
    | \b(superseded|replaced)\ by\ \S+(\(\)|`) | \buse\ \S+\ instead\b(?!\ of)
    | \bcan(not|'t|\ not)\ be\ (reversed|undone|reverted|rolled\ back) | \bnot\ reversible
    | \birreversible\ migration
    """,
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_WITHDRAWN_MESSAGE = re.compile(
    r"\b(removed|deprecated|obsolete|retired|irreversible|instead|no longer)\b", re.IGNORECASE
)
_FOR_SUBCLASSES = re.compile(
    r"overrid|sub-?class|\b(derived|child) class|\bconcrete\b|\babstract\b"
    r"|\b(implemented|provided|defined) (by|in) (each|every|the)\b",
    re.IGNORECASE,
)
_NO_OP = re.compile(
    r"no-?op\b|do(es)? nothing|nothing to \w+|\bhook\b|on purpose|intentionally|deliberately"
    r"|^\W*(not supported|unsupported|not needed|not applicable|unused)\b|has no effect"
    r"|\b(this|operation|method) (is )?(not supported|unsupported)|(^|\. )(kept|here) (only )?for\b"
    r"|\bfor (\w+ )?compatibility|backwards?.compat|\bto satisfy the (interface|protocol)",
    re.IGNORECASE | re.MULTILINE,
)
_PROMISE = re.compile(r"\b(return|yield)s?\b(?!\W*(nothing|none\W*$|no value))|>>>", re.IGNORECASE)
_HOOK_NAME = re.compile(
    r"_*(on|before|after|pre|post|pytest|visit|leave|depart)_|(visit|enter|exit)[A-Z]"
    r"|(?i:.*(hook|callback|no_?op)s?$)|generic_visit$"
)
_UNDOING_NAME = re.compile(r"(\w+_)?(downgrade|backwards?)(_\w+)?|migrate_down|down_migration")
_BASE_NAME = re.compile(
    r"_*(Base|Abstract|Null|No[Oo]p|Dummy)|.*(Base|Mixin|Interface|ABC|Visitor|Listener|Observer)$"
)
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "setter", "cached_property"}
_PLAIN_DECORATORS |= {"cache", "lru_cache", "contextmanager", "override"}


class Intent(Enum):
    UNWRITTEN = auto()
    EMPTY_IF_UNTESTED = auto()  # a stub only if a failing test needs it
    DELIBERATE = auto()  # a no-op, a hook, a base method, or a refusal that gives a reason
    WITHDRAWN = auto()  # removed, or never to be written


def intent_of(
    file: SourceFile, stub: Definition, *, is_overridden: bool, has_subclasses: bool
) -> Intent:
    node = stub.node
    owner = stub.parent.node if stub.parent else None
    docstring, message = ast.get_docstring(node) or "", refusal_of(stub)
    comments = re.findall(r"#(.*)", "".join(file.lines[node.lineno - 1 : stub.last]))
    remarks = "\n".join([message, *comments])
    words = f"{docstring}\n{remarks}"
    is_marked = bool(_UNWRITTEN.search(remarks) or docstring.startswith("TODO"))
    if is_marked and not is_overridden:
        return Intent.UNWRITTEN
    if raises(stub) and _is_withdrawn(file.path, stub, words):
        return Intent.WITHDRAWN
    if is_overridden or _gives_reason(message, node.name):
        return Intent.DELIBERATE
    if isinstance(owner, ast.ClassDef) and _FOR_SUBCLASSES.search(words):
        return Intent.DELIBERATE
    if _is_no_op(file.path, stub, words):
        # One that raises does not do nothing, and a test that stops there needs it written.
        return Intent.EMPTY_IF_UNTESTED if raises(stub) else Intent.DELIBERATE
    if isinstance(owner, ast.ClassDef) and (has_subclasses or _is_base(owner)):
        return Intent.EMPTY_IF_UNTESTED
    if not set(map(last_name, node.decorator_list)) <= _PLAIN_DECORATORS:
        return Intent.EMPTY_IF_UNTESTED  # a command group, a hook's specification, a default
    if raises(stub) or _should_give_something(stub):
        return Intent.UNWRITTEN
    return Intent.EMPTY_IF_UNTESTED


def raises(stub: Definition) -> bool:
    return isinstance(stub.node.body[-1], ast.Raise)


def refusal_of(stub: Definition) -> str:
    """The text in its ``raise NotImplementedError("...")``."""
    if not raises(stub):
        return ""
    constants = (node for node in ast.walk(stub.node.body[-1]) if isinstance(node, ast.Constant))
    return " ".join(str(constant.value) for constant in constants)


def _is_withdrawn(path: str, stub: Definition, words: str) -> bool:
    return bool(
        _WITHDRAWN.search(words)
        or _WITHDRAWN_MESSAGE.search(refusal_of(stub))
        or (_is_migration(path) and stub.parent is None)
    )


def _is_no_op(path: str, stub: Definition, words: str) -> bool:
    name = stub.node.name
    return bool(
        _NO_OP.search(words.replace(f"{name}(", ""))
        or _FOR_SUBCLASSES.search(words)
        or _WITHDRAWN.search(words)
        or _HOOK_NAME.match(name)
        or _UNDOING_NAME.fullmatch(name)
        or _is_migration(path)
    )


def _is_migration(path: str) -> bool:
    return bool({"migrations", "alembic"}.intersection(path.split("/")))


def _gives_reason(message: str, name: str) -> bool:
    """Whether a message says more than that this function is not implemented."""
    words = set(re.findall(r"\b[a-z]\w*(?![\w.]*\.\w)", message.lower()))
    usual = {"not", "is", "has", "been", "to", "be", "implemented", "implement", "unimplemented"}
    usual |= {"this", "the", "function", "method", "please", "needs", "implementation", "missing"}
    return bool(words - usual - {name.lower(), *name.lower().split("_")})


def _is_base(owner: ast.ClassDef) -> bool:
    bases = [last_name(base) for base in (*owner.bases, *(each.value for each in owner.keywords))]
    docstring = ast.get_docstring(owner) or ""
    return bool(
        _BASE_NAME.match(owner.name)
        or any(base in ("ABC", "ABCMeta") or base.endswith("Visitor") for base in bases)
        or _FOR_SUBCLASSES.search(docstring)
        or _NO_OP.search(docstring)
    )


def _should_give_something(stub: Definition) -> bool:
    """With nothing said to come back, an empty body may be all that was meant."""
    node = stub.node
    if isinstance(node, ast.ClassDef):
        return False
    if _PROMISE.search(ast.get_docstring(node) or ""):
        return True
    has_dots = ast.unparse(node.body[-1]) == "..."
    has_result = node.returns is not None and ast.unparse(node.returns) != "None"
    if stub.parent and isinstance(stub.parent.node, ast.ClassDef):
        return has_dots and has_result
    if node.name == "main":
        return False
    return has_result or (has_dots and bool(ast.unparse(node.args)))

"""Made-up values that have the shape of private ones, so that code can still parse them.

Nothing here looks at what a value is called. Every value changes unless it is public: it stands in
the project's own files, or it is one of the few that libraries check against a list of their own.
"""

import ast
import hashlib
import re
import string
import sys
import zlib
import zoneinfo
from importlib.machinery import PathFinder

from pytest_lats.compat import no_warnings

# The literals of JSON, YAML and configparser, logging's levels, and this machine's own address.
_KEYWORD = re.compile(
    r"true|false|yes|no|on|off|null|none|0|1|debug|info|warn(ing)?|error|critical"
    r"|localhost|127\.0\.0\.1|0\.0\.0\.0|utf-?8",
    re.IGNORECASE,
)
_LANGUAGE = re.compile(r"[a-z]{2}([-_][A-Za-z]{2})?")  # Django refuses one that it has no texts for
_IN_A_FILE = re.compile(
    r"""
      ^[ \t]*\[+[\w. "-]+\]+[ \t]*\r?$                            # a section
    | ^[ \t\ufeff]*(export[ ]|-[ ])?                              # a name, but no line of base64
      ( [\w.-]+[ \t]*(=(?!=|\r?$)|:(?=\s)) | [A-Z][A-Z0-9]*(_[A-Z0-9]+)+= | [A-Z]{1,12}=
      | [\w.-]+[ ]= )
    | "[^"\n]*"(?=[ \t]*:) | \$\{\w+\} | </?[\w:-]+>              # a key, a reference, a tag
    | (?P<value> "(\\.|[^"\\\n])*" | [^\s:="',<>\[\]{}] ((?![ ]\#)[^"',<>\[\]{}\r\n])* )
    """,
    re.VERBOSE | re.MULTILINE,
)
# A scheme, an escape or a keyword stays, so that an address or a list can still be parsed.
_IN_A_VALUE = re.compile(
    rf"[\w+.-]+://|\\\w|\b({_KEYWORD.pattern})\b(?!\.\d)"
    r"|(?P<address>\b\d{1,3}(\.\d{1,3}){3}\b)|(?P<word>[^\W_]+)",
    re.IGNORECASE,
)
# A character is replaced by another of its own group, so that hexadecimal stays hexadecimal.
_GROUPS = (string.digits, "abcdef", "ABCDEF", string.ascii_lowercase, string.ascii_uppercase)
_SMALL_NUMBER = re.compile(r"[0-9]{1,5}")  # such as a port, which has to stay in its range


class Decoys:
    """The same value always gets the same decoy, so two runs can be compared."""

    def __init__(self, public_text: str) -> None:
        self._public_text = public_text

    def value(self, value: str) -> str:
        if self._is_public(value.strip().strip("\"'")):
            return value
        return _IN_A_VALUE.sub(_replace_part, value)

    def settings(self, text: str) -> str:
        """A file such as .env, YAML, TOML, JSON or a bare token, with its names kept."""
        return _IN_A_FILE.sub(
            lambda found: self.value(found[0]) if found["value"] else found[0], text
        )

    def module(self, source: bytes) -> ast.Module:
        with no_warnings():
            tree = ast.parse(source)
        self._change_constants(tree, in_function=False)
        return tree

    def _change_constants(self, node: ast.AST, *, in_function: bool) -> None:
        """Change what is stored or returned, and leave what generated code needs to work."""
        in_function = in_function or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Dict):
            children = list(node.values)
        elif isinstance(node, ast.Subscript):
            children = [node.value]
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).startswith("__"):
            children = []  # Python and packaging tools read __all__ and __version__
        for child in children:
            if not isinstance(child, ast.Constant):
                self._change_constants(child, in_function=in_function)
            elif isinstance(node, ast.Compare) or (in_function and isinstance(node, ast.Call)):
                continue
            elif isinstance(child.value, str):
                child.value = self.value(child.value)
            elif isinstance(node, ast.Call):
                continue  # generated code passes its tables as bytes and numbers
            elif isinstance(child.value, bytes):
                child.value = self.value(child.value.decode("latin-1")).encode("latin-1")
            elif type(child.value) is int:
                child.value = int(self.value(str(child.value)))

    def _is_public(self, value: str) -> bool:
        if _KEYWORD.fullmatch(value) or _LANGUAGE.fullmatch(value):
            return True
        if _names_a_module(value) or _is_time_zone(value):
            return True
        if value not in self._public_text:  # far quicker than the search for it as a whole word
            return False
        return bool(re.search(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", self._public_text))


def _names_a_module(value: str) -> bool:
    """As a setting such as ``django.db.backends.sqlite3`` does."""
    package, dot, rest = value.partition(".")
    if not (dot and package.isidentifier() and rest.replace(".", "").isidentifier()):
        return False
    return package in sys.modules or PathFinder.find_spec(package) is not None


def _is_time_zone(value: str) -> bool:
    try:
        zoneinfo.ZoneInfo(value)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _replace_part(found: re.Match[str]) -> str:
    if found["address"]:  # one that leads nowhere, since the tests may have the network
        return f"0.0.0.{1 + zlib.crc32(found[0].encode()) % 254}"
    return _word(found[0]) if found["word"] else found[0]


def _word(word: str) -> str:
    if _SMALL_NUMBER.fullmatch(word):
        last = int(word[-1])
        return f"{word[:-1]}{last - 1 if last > 1 else last + 1}"
    steps = hashlib.shake_128(word.encode(errors="replace")).digest(len(word))
    changed = []
    for character, step in zip(word, steps, strict=True):
        group = next((group for group in _GROUPS if character in group), string.ascii_lowercase)
        others = group.replace(character, "").lstrip("0")  # JSON allows no leading zero
        changed.append(others[step % len(others)])
    return "".join(changed)

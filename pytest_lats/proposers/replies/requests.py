"""A reply's requests to see more: READ, GREP and VALUE, one a line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_lats.errors import Rejected
from pytest_lats.proposers.replies.changes import take_changes
from pytest_lats.proposers.replies.markdown import passages
from pytest_lats.proposers.replies.text import MAX_CHARACTERS, without_thinking

_REQUEST = re.compile(
    r"(?:[\s>+-]|\* |\d+[.)] )*(?P<open>[*_`]*)"
    r"(?P<kind>READ|GREP|VALUE)(?P<close>[*_`]*):(?P<rest>.*)"
)
_INTENDED = re.compile(r"^[*_`]*INTENDED[*_`]*:[*_`]*(.*)", re.M)
_CODE = re.compile(r"\s*(?:(?:async def|def|class) \w+[(:]|import \w|from [\w.]+ import |\w+ = )")
_RANGE = re.compile(r"(.+?)(?::|#|,? lines? )L?(\d{1,9})(?: ?[-\u2013:] ?L?(\d{1,9}))?")
_AT_LINE = re.compile(r"(.+?):(\d{1,9})[:,`]*\s+(\S.*)")
_FORMS = {
    "READ": "`READ: PATH`, `READ: PATH::NAME` or `READ: PATH:FIRST-LAST`",
    "GREP": "`GREP: TEXT`",
    "VALUE": "`VALUE: PATH:LINE EXPRESSION`",
}


@dataclass(frozen=True)
class Read:
    """A whole file, or one name in it, or its lines from ``first`` to ``last``."""

    path: str
    name: str = ""
    first: int = 0
    last: int = 0

    def __str__(self) -> str:
        if self.name:
            return f"READ: {self.path}::{self.name}"
        return f"READ: {self.path}:{self.first}-{self.last}" if self.first else f"READ: {self.path}"


@dataclass(frozen=True)
class Grep:
    text: str

    def __str__(self) -> str:
        return f"GREP: {self.text}"


@dataclass(frozen=True)
class Value:
    path: str
    line: int
    expression: str

    def __str__(self) -> str:
        return f"VALUE: {self.path}:{self.line} {self.expression}"


def read_requests(text: str) -> list[Read | Grep | Value]:
    """The distinct requests of a reply, in order. Raises Rejected if one is malformed."""
    _, rest = take_changes(without_thinking(re.sub(r"\r\n?", "\n", text[:MAX_CHARACTERS])), {})
    requests = []
    for passage in passages(rest):
        has_code = is_code(passage.lines)
        if passage.fence and has_code:
            continue
        for line in passage.lines:
            found = _REQUEST.match(line)
            if found and not (has_code and line.startswith((" ", "\t"))):
                requests.append(_request(found))
    return list(dict.fromkeys(requests))


def read_intent(text: str) -> str:
    """The reason on a reply's `INTENDED:` line, or "" if it has none."""
    found = _INTENDED.search(without_thinking(text[:MAX_CHARACTERS]))
    return found[1].strip() if found else ""


def is_request(line: str) -> bool:
    return bool(_REQUEST.match(line) or _INTENDED.match(line))


def is_code(lines: Sequence[str]) -> bool:
    """Whether these lines are Python, in which ``VALUE: int`` would be no request."""
    return any(map(_CODE.match, lines))


def _request(found: re.Match[str]) -> Read | Grep | Value:
    kind, argument = found["kind"], _argument(found)
    request: Read | Grep | Value | None = None
    if kind == "GREP" and argument:
        request = Grep(argument)
    elif kind == "READ" and argument:
        request = _read(re.split(r" +(?:#|\(|--? |\u2014)", argument)[0].rstrip(".,;"))
    elif at := _AT_LINE.fullmatch(argument):
        expression = at[3].partition("  #")[0].strip("` ")
        request = Value(_path(at[1]), int(at[2]), expression) if int(at[2]) else None
    if not request:
        raise Rejected(f"`{found[0].strip()[:200]}` is no request. Write {_FORMS[kind]}.")
    return request


def _argument(found: re.Match[str]) -> str:
    """What follows the colon, less the Markdown around it and any remark after that."""
    rest = found["rest"]
    mark = "" if found["close"] else found["open"][::-1]
    if mark and rest.startswith(mark):
        rest = rest.removeprefix(mark)
    elif mark:
        rest = rest.partition(mark)[0]
    rest = rest.strip()
    if rest.startswith("`") and found["kind"] != "VALUE":
        return rest.lstrip("`").partition("`")[0]
    quoted = re.fullmatch(r"\"([^\"]+)\"|'([^']+)'", rest)
    return (quoted[1] or quoted[2]) if quoted else rest.strip("`")


def _read(argument: str) -> Read | None:
    path, separator, name = argument.partition("::")
    if separator:
        name = name.replace("::", ".").removesuffix("()")
        return Read(_path(path), name) if path and re.fullmatch(r"[\w.#]+", name) else None
    if lines := _RANGE.fullmatch(argument):
        first, last = max(int(lines[2]), 1), int(lines[3] or lines[2])
        return Read(_path(lines[1]), first=first, last=last) if first <= last else None
    return Read(_path(argument)) if argument and ":" not in argument[2:] else None


def _path(text: str) -> str:
    return text.strip("`'\" ").replace("\\", "/").removeprefix("./")

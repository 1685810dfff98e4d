"""A reply's requests to see more: READ, GREP and VALUE, one a line. And its INTENDED."""

import re
from dataclasses import dataclass

from pytest_lats.proposers.replies.markdown import Command, parts
from pytest_lats.proposers.replies.text import MAX_CHARACTERS, without_thinking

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


@dataclass(frozen=True)
class Malformed:
    """It is answered with the right form, and costs the rest of the reply nothing."""

    command: Command

    @property
    def answer(self) -> str:
        return f"That is no request. Write {_FORMS[self.command.kind]}."

    def __str__(self) -> str:
        return str(self.command)


ReadRequest = Read | Grep | Value | Malformed


def read_requests(text: str) -> list[ReadRequest]:
    """The distinct requests of a reply, in order."""
    return list(dict.fromkeys(_request(each) for each in _commands(text) if each.kind in _FORMS))


def read_intent(text: str) -> str:
    """The reason on a reply's ``INTENDED:`` line. Empty if it has none."""
    return " ".join(each.argument for each in _commands(text) if each.kind == "INTENDED")


def _commands(text: str) -> list[Command]:
    found = parts(without_thinking(text[:MAX_CHARACTERS]), {})
    return [part for part in found if isinstance(part, Command)]


def _request(command: Command) -> ReadRequest:
    argument = command.argument
    request: ReadRequest | None = None
    if command.kind == "VALUE":
        if (at := _AT_LINE.fullmatch(argument)) and int(at[2]):
            request = Value(_path(at[1]), int(at[2]), at[3].partition("  #")[0].strip("` "))
    elif argument := _unquoted(argument):
        if command.kind == "GREP":
            request = Grep(argument)
        else:
            request = _read(re.split(r" +(?:#|\(|--? |\u2014)", argument)[0].rstrip(".,;"))
    return request or Malformed(command)


def _unquoted(argument: str) -> str:
    if argument.startswith("`"):
        return argument.lstrip("`").partition("`")[0]
    quoted = re.fullmatch(r"\"([^\"]+)\"|'([^']+)'", argument)
    return (quoted[1] or quoted[2]) if quoted else argument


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

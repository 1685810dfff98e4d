"""A file as bytes, with the text and the tree that they stand for."""

import ast
import codecs
import difflib
import io
import threading
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from pytest_lats.compat import no_warnings
from pytest_lats.errors import LatsError, Rejected

MAX_BYTES = 5_000_000

_COMPILER = threading.RLock()


@dataclass(frozen=True)
class SourceFile:
    """``path`` is a posix path from the project's root. A file yet to be created has no bytes.

    Reading ``text``, ``lines`` or ``tree`` raises LatsError if the file is oversized or unreadable.
    """

    path: str
    data: bytes = field(repr=False)

    @property
    def is_python(self) -> bool:
        return self.path.endswith((".py", ".pyi"))

    @cached_property
    def parses(self) -> bool:
        try:
            return bool(self.tree)
        except LatsError:
            return False

    @cached_property
    def text(self) -> str:
        """The source with ``\\n`` line ends and no byte-order mark."""
        if len(self.data) > MAX_BYTES:
            raise LatsError(
                f"{self.path} is over the limit of {MAX_BYTES // 10**6} MB for a source file; "
                "move the code to be changed into a smaller module."
            )
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), self._encoding).read()
        except (SyntaxError, ValueError, LookupError) as error:
            raise LatsError(
                f"{self.path} cannot be decoded ({error}); "
                "save it as UTF-8 or name its encoding in a coding line."
            ) from None

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return parse(self.text)
        except SyntaxError as error:
            raise LatsError(
                f"{self.path} is not valid Python ({explain(error)}); correct it first."
            ) from None

    @cached_property
    def _encoding(self) -> str:
        if self.is_python:
            return tokenize.detect_encoding(iter(self._raw).__next__)[0]
        try:
            self.data.decode()
        except UnicodeDecodeError:
            return "latin-1"  # which keeps every byte, whatever it stands for
        return "utf-8-sig" if self.data.startswith(codecs.BOM_UTF8) else "utf-8"

    @cached_property
    def _raw(self) -> list[bytes]:
        # Unlike str.splitlines, this breaks only where Python does: at LF, CRLF and CR.
        return self.data.splitlines(keepends=True)

    @cached_property
    def newline(self) -> bytes:
        """The commonest line end."""
        crlf = self.data.count(b"\r\n")
        counts = {end: self.data.count(end) - crlf for end in (b"\n", b"\r")} | {b"\r\n": crlf}
        return max(counts, key=counts.__getitem__)

    def with_text(self, text: str) -> "SourceFile":
        """This file holding ``text``. Untouched lines keep their bytes; new ones match them."""
        old, new = self.lines, split_lines(text)
        mark = codecs.BOM_UTF8 if self._encoding == "utf-8-sig" else b""
        encoding = self._encoding.removesuffix("-sig")
        raw = self.data.removeprefix(mark).splitlines(keepends=True) if mark else self._raw
        parts, done = [mark], 0
        for start, end, new_start, new_end in changes(old, new):
            added = "".join(new[new_start:new_end]).encode(encoding, "backslashreplace")
            parts += [*raw[done:start], added.replace(b"\n", self.newline)]
            done = end
        result = SourceFile(self.path, b"".join([*parts, *raw[done:]]))
        if len(result.data) > MAX_BYTES:
            raise Rejected(f"The change makes {self.path} too large. Write less code.")
        if not text.isascii() and result.text != text and not _same_program(result.text, text):
            raise Rejected(
                f"{self.path} is saved as {encoding}, which cannot hold some of these characters. "
                "Use ASCII in names and raw strings."
            )
        return result

    def with_lines(self, start: int, end: int, lines: Sequence[str]) -> "SourceFile":
        """This file with ``lines`` in place of ``self.lines[start:end]``."""
        head = "".join(self.lines[:start])
        if head and not head.endswith("\n"):
            head += "\n"
        return self.with_text("".join([head, *lines, *self.lines[end:]]))


def split_lines(text: str) -> list[str]:
    """Lines with their ends. ``str.splitlines`` would also break at form feeds and the like."""
    return io.StringIO(text, newline="\n").readlines()


def changes(old: Sequence[object], new: Sequence[object]) -> list[tuple[int, int, int, int]]:
    """Where two sequences differ: ``old[a:b]`` became ``new[c:d]`` for each ``(a, b, c, d)``."""
    # difflib is quadratic at worst, so it sees only what lies between the common ends.
    head, tail, shorter = 0, 0, min(len(old), len(new))
    while head < shorter and old[head] == new[head]:
        head += 1
    while tail < shorter - head and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > 2000)
    return [
        (a + head, b + head, c + head, d + head)
        for tag, a, b, c, d in matcher.get_opcodes()
        if tag != "equal"
    ]


def parse(text: str) -> ast.Module:
    """``ast.parse`` with no warnings, and with SyntaxError as its only failure."""
    with quietly():
        return ast.parse(text)


def check_compiles(text: str) -> None:
    """Raise SyntaxError also for what only the compiler sees, such as a stray ``break``."""
    with quietly():
        compile(text, "<candidate>", "exec", dont_inherit=True)


def explain(error: SyntaxError) -> str:
    return f"line {error.lineno}: {error.msg}" if error.lineno else error.msg


@contextmanager
def quietly() -> Iterator[None]:
    """For calls into the compiler: no warnings, and no failure but SyntaxError."""
    # Warning filters are global, so two threads must not save and restore them at once.
    with _COMPILER, no_warnings():
        try:
            yield
        except (RecursionError, MemoryError):
            raise SyntaxError("the code is nested too deeply") from None
        except ValueError as error:
            raise SyntaxError(str(error)) from None


def _same_program(one: str, other: str) -> bool:
    # An escape means the character in a plain string, but not in a raw string or a name.
    try:
        return ast.dump(parse(one)) == ast.dump(parse(other))
    except SyntaxError:
        return False

"""A file as bytes, with the text and the tree that they stand for."""

import ast
import codecs
import difflib
import io
import threading
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from weakref import WeakValueDictionary

from pytest_lats.compat import no_warnings
from pytest_lats.errors import LatsError, Rejected

# A larger file is data or generated, and its tree would take some hundred times that memory.
MAX_BYTES = 5_000_000
# Past this many lines, difflib's shortcut for common lines is worth its slightly longer diffs.
_LONG = 2000

_COMPILER = threading.RLock()
# Equal files share one tree for as long as any of them lives, and so all that is worked out from
# it. Making a SourceFile anew therefore costs nothing, and no tree may be changed in place.
_TREES: WeakValueDictionary[tuple[str, bytes], ast.Module] = WeakValueDictionary()


@dataclass(frozen=True)
class LineEdit:
    """``lines`` take the place of a file's ``lines[start:end]``."""

    start: int
    end: int
    lines: Sequence[str]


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
            return isinstance(self.tree, ast.Module)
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
            key = self.path, self.data
            return _TREES.get(key) or _TREES.setdefault(key, parse(self.text))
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
        return self.edited([LineEdit(0, len(self.lines), split_lines(text))], text.endswith("\n"))

    def edited(self, edits: Iterable[LineEdit], last_newline: bool | None = None) -> "SourceFile":
        """This file after edits that do not overlap. Raises Rejected if it cannot hold them.

        Unless ``last_newline`` says otherwise, it ends with a newline if it did before.
        """
        if last_newline is None:
            last_newline = self.text[-1:] in ("", "\n")
        mark = codecs.BOM_UTF8 if self._encoding == "utf-8-sig" else b""
        encoding = self._encoding.removesuffix("-sig")
        old = [line.removesuffix("\n") for line in self.lines]
        raw = self.data.removeprefix(mark).splitlines(keepends=True)
        if raw and not _ending(raw[-1]):
            raw[-1] += self.newline
        lines: list[str] = []
        parts: list[bytes] = []
        done = 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            new = [line.removesuffix("\n") for line in edit.lines]
            for a, b, c, d in changes(old[edit.start : edit.end], new):
                lines += [*old[done : edit.start + a], *new[c:d]]
                parts += raw[done : edit.start + a]
                done = edit.start + b
                # A changed line keeps its own end, and an added one takes the commonest.
                endings = chain(map(_ending, raw[edit.start + a : done]), repeat(self.newline))
                for line, ending in zip(new[c:d], endings, strict=False):
                    parts.append(line.encode(encoding, "backslashreplace") + ending)
        text = "".join(f"{line}\n" for line in [*lines, *old[done:]])
        parts += raw[done:]
        if parts and not last_newline:
            text, parts[-1] = text[:-1], parts[-1].rstrip(b"\r\n")
        result = SourceFile(self.path, mark + b"".join(parts))
        if len(result.data) > MAX_BYTES:
            raise Rejected(f"The change makes {self.path} too large. Write less code.")
        if not text.isascii() and not result._holds(text):
            raise Rejected(
                f"{self.path} is saved as {encoding}, which cannot hold some of these characters. "
                "Use ASCII in names and raw strings."
            )
        return result

    def _holds(self, text: str) -> bool:
        # An escape means the character in a plain string, but not in a raw string or a name.
        try:
            if self.text == text:
                return True
            return self.is_python and ast.dump(self.tree) == ast.dump(parse(text))
        except (LatsError, SyntaxError):
            return False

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
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _LONG)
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


def _ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]

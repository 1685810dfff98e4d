"""Applying a reply's listings: which of them are edits, and which file each is for."""

import ast
import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import PurePosixPath

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Node
from pytest_lats.patch.files import LineEdit, SourceFile, parse
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import bound, globals_read, mentioned
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.splicing import elisions
from pytest_lats.patch.splicing.code import invalid
from pytest_lats.patch.splicing.demos import is_test
from pytest_lats.patch.splicing.splice import spliced
from pytest_lats.patch.touched import touched
from pytest_lats.proposers.replies.draft import Draft, needs_path
from pytest_lats.proposers.replies.markdown import DEFINITION, SEARCH, Passage, pieces
from pytest_lats.proposers.replies.paths import normal
from pytest_lats.proposers.replies.text import MAX_PARTS

_PYTHON = ("python", "python3", "py", "py3", "pyi")
_UNMARKED = ("", "text", "plaintext", "code")
_ASSIGNMENT = re.compile(r"[\w.]+(?:: .+)? = |import \w|from [\w.]+ import ")


class Fences:
    """All the Python for one file is spliced at once, so that what is given twice shows."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._code: dict[str, str] = {}  # by path
        self._loose: list[ast.stmt] = []  # imports and values with no path, and no file yet
        self._prose = ""  # right above the next listing

    def add(self, passage: Passage, *, bare: bool) -> None:
        """With ``bare``, code counts even outside any fence and under no path."""
        draft, prose, self._prose = self._draft, self._prose, "" if passage.fence else passage.text
        path = self._path(passage)
        if passage.is_text_file:
            _write_text(draft, path, passage.lines)
            return
        is_python = path.endswith((".py", ".pyi")) or passage.language in (*_PYTHON, *_UNMARKED)
        is_listing = passage.fence or ((bare or path) and passage.has_code)
        if not (is_python and is_listing) or _is_quotation(draft, path, passage):
            return
        code = _valid_code(passage, draft)
        if path:
            self._add(path, code)
        elif code and not (path := self._home(code, prose)):
            self._loose += parse(code).body
        elif code:
            self._add(path, code)

    def splice(self) -> None:
        """Write the Python that has been added so far."""
        draft, codes, self._code = self._draft, self._code, {}
        for path, code in codes.items():
            code = self._needed(code) + code
            others = [data for other, data in draft.files.items() if other != path]
            others += [
                text.encode(errors="replace") for each, text in codes.items() if each != path
            ]
            before = draft[draft.checked(path)]
            file = spliced(
                before,
                code,
                [target.qualname for target in draft.focus if target.path == path],
                start=SourceFile(path, draft.start.get(path, b"")),
                is_imported=cache(partial(_is_imported, path=path, others=others)),
                small=draft.small,
            )
            _refuse_second_edit(draft, before, file)
            # A listing that only demonstrates creates no file, but an empty one does.
            if file.data or not code:
                draft.write(file)

    def _path(self, passage: Passage) -> str:
        draft, path = self._draft, passage.path
        if draft.small and draft.completed(path) not in [*draft.files, *draft.focus_paths]:
            # It labels its answer `solution.py`, but it may not touch a test by any name.
            return path if path and not draft.may_edit(path) else ""
        # A new file may have the name of one in some folder.
        longer = draft.completed(path)
        return longer if longer != path and _has_any(draft, longer, passage.text) else path

    def _add(self, path: str, code: str) -> None:
        self._code[path] = f"{self._code[path]}\n\n{code}" if self._code.get(path) else code
        self._draft.latest = path
        if len(parse(self._code[path]).body) > MAX_PARTS:
            raise Rejected(
                f"The code has over {MAX_PARTS} statements. Send only those that change."
            )

    def _home(self, code: str, prose: str) -> str:
        """The file for Python with no path. Empty if it may only explain or try out the edit."""
        draft, statements = self._draft, parse(code).body
        names = {name for new in statements if not imports_in(new) for name in bound(new)}
        asked = {each.path for each in draft.focus if names & {*re.split("[.#]", each.qualname)}}
        defines = any(isinstance(new, Node) and not is_test(new) for new in statements)
        is_plain = all(
            isinstance(new, ast.Assign | ast.AnnAssign | ast.If | ast.Try) or imports_in(new)
            for new in statements
        )
        if not (defines or asked or is_plain):
            return ""
        words = re.findall(r"[\w./-]+\.py\b", "".join(prose.strip().splitlines()[-1:]))
        named = [path for word in words if draft.may_edit(path := draft.completed(normal(word)))]
        has_names = partial(_has_any, draft, code=code)
        if len(named) == 1 and not draft.small and (has_names(named[0]) or (defines and not asked)):
            return named[0]
        if len(asked) > 1 and draft.latest not in asked:
            raise needs_path(f"fits {' and '.join(sorted(asked)[:2])}")
        if len(asked) == 1:
            return asked.pop()
        path = draft.only_file(has_names, everywhere=not draft.small)
        if defines:
            return path or draft.likeliest()
        return path if draft.may_edit(path) else ""

    def _needed(self, code: str) -> str:
        """Those of the loose imports and values that some code reads."""
        try:
            names = globals_read(code) if self._loose else set()
        except SyntaxError:
            return ""
        needed = ""
        for new in reversed(self._loose):
            if bound(new) & names:
                needed = f"{ast.unparse(new)}\n{needed}"
                names |= mentioned([new])
        return needed


def _valid_code(passage: Passage, draft: Draft) -> str:
    """What parses of a listing. Raises Rejected unless the rest is prose or a demonstration."""
    good = []
    for piece, error in islice(pieces(passage.lines), MAX_PARTS):
        names = {name for name in DEFINITION.findall(piece) if not name.startswith("test")}
        if draft.small:
            names &= {part for each in draft.focus for part in re.split("[.#]", each.qualname)}
        is_meant = names or (passage.path and not draft.small and _ASSIGNMENT.match(piece))
        if error and (is_meant or SEARCH.search(piece)):
            raise invalid(error, f"The code for {passage.path}" if passage.path else "The code")
        if not error:
            good.append(piece)
    return "".join(good) if "".join(good).strip() else ""


def _has_any(draft: Draft, path: str, code: str) -> bool:
    """Whether a file has a name that the code defines, be that code valid or not."""
    names = DEFINITION.findall(code)[:1] + re.findall(r"^(\w+)(?:: .+)? = ", code, re.M)
    names += re.findall(r"^(?:async def|def|class) (\w+)", code, re.M)
    if not names or not path.endswith(".py"):
        return False
    either = "|".join(names)
    pattern = rf"^[ \t]*(?:async def|def|class) (?:{either})\b|^(?:{either})(?:: .+)? *="
    return bool(
        re.search(pattern.encode(), draft.files.get(path, b"").removeprefix(b"\xef\xbb\xbf"), re.M)
    )


def _is_quotation(draft: Draft, path: str, passage: Passage) -> bool:
    """Whether a listing only repeats some lines of a file, as an explanation does."""
    part = _rows(passage.lines)
    if not part or (path and draft.may_edit(path) and DEFINITION.search(passage.text)):
        return False
    for each in [path] if path else [*draft.focus_paths, *draft.written]:
        for files in (draft.shown, draft.files):
            rows = _rows(files.get(each, b"").decode(errors="replace").splitlines())
            for start, (depth, text) in enumerate(rows):
                # At any depth, but all at the same one, since a fix may change only indentation.
                shift = depth - part[0][0]
                if text == part[0][1] and rows[start : start + len(part)] == [
                    (own + shift, row) for own, row in part
                ]:
                    return True
    return False


def _rows(lines: Sequence[str]) -> list[tuple[int, str]]:
    return [(len(layout.indent_of(line)), line.strip()) for line in lines if line.strip()]


def _write_text(draft: Draft, path: str, lines: Sequence[str]) -> None:
    """Under a path that is not Python, a fence is the whole file."""
    file = draft[draft.checked(draft.completed(path))]
    if file.path in draft.written and file.lines != list(lines):
        raise Rejected(f"{file.path} is given twice. Send only the version to apply.")
    elisions.refuse_elision(file.path, file.lines, lines, elisions.TEXT_MARK)
    draft.write(file.edited([LineEdit(0, len(file.lines), lines)]))


def _refuse_second_edit(draft: Draft, before: SourceFile, after: SourceFile) -> None:
    """A fence must not undo what a block or a diff of the same reply has done."""
    if before.path not in draft.written or before.path not in draft.shown:
        return
    first = touched(draft.shown, Patch({before.path: before.data}))
    for target in touched({before.path: before.data}, Patch({after.path: after.data})):
        if target.qualname and target in first:
            raise Rejected(f"`{target.qualname}` is changed twice. Send only the edit to apply.")


def _is_imported(name: str, path: str, others: Iterable[bytes]) -> bool:
    """Whether any other file imports ``name`` from the one at ``path``, or reads it off that."""
    own = PurePosixPath(path)
    module = re.escape(own.parent.name if own.stem == "__init__" else own.stem)
    takes = rf"\b{module} import +(?:\([^)]*|[^\n]*)\b{name}\b|\b{module}\.{name}\b".encode()
    return name != "*" and any(name.encode() in data and re.search(takes, data) for data in others)

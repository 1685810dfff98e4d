"""Applying a reply's listings: which of them are edits, and which file each is for."""

import ast
import codecs
import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import PurePosixPath

from pytest_lats.errors import Rejected
from pytest_lats.patch.definitions import Node
from pytest_lats.patch.files import LineEdit, SourceFile, parse, split_lines
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import stored
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.splicing import elisions
from pytest_lats.patch.splicing.code import invalid
from pytest_lats.patch.splicing.demos import is_test
from pytest_lats.patch.splicing.matching import key_of
from pytest_lats.patch.splicing.splice import spliced
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import touched
from pytest_lats.proposers.replies.changes import places_of
from pytest_lats.proposers.replies.draft import Draft, needs_path
from pytest_lats.proposers.replies.markdown import DEFINITION, SEARCH, Change, Part, Passage, pieces
from pytest_lats.proposers.replies.paths import normal
from pytest_lats.proposers.replies.text import MAX_PARTS

# What may follow the opening fence of a listing that is read as Python.
_PYTHON = ("python", "python3", "py", "py3", "pyi", "", "text", "plaintext", "code")
# How a demonstration starts, which need not parse since it is dropped.
_DEMO = re.compile(r">>>|print\(|assert |def test")
_SENTENCE = 500  # characters that are searched for a path; a longer line is no introduction


class Fences:
    """All the Python for one file is spliced at once, so that what is given twice shows."""

    def __init__(self, draft: Draft, parts: Sequence[Part]) -> None:
        self._draft = draft
        self._has_changes = any(isinstance(part, Change) for part in parts)
        fenced = (part for part in parts if isinstance(part, Passage) and part.fence)
        # Code outside any fence counts only where there is no other.
        self._takes_bare = not self._has_changes and not any(map(_defines, fenced))
        self._code: dict[str, str] = {}  # by path
        self._above = Passage()  # the prose before the next listing

    def add(self, passage: Passage) -> None:
        draft, above = self._draft, self._above
        self._above = Passage() if passage.fence else passage
        if passage.is_text_file:
            _write_text(draft, passage)
            return
        path = self._stated_path(passage)
        is_python = path.endswith((".py", ".pyi")) or passage.language in _PYTHON
        is_listing = passage.fence or (passage.has_code and (path or self._takes_bare))
        if not (is_python and is_listing) or _is_quotation(draft, path, passage):
            return
        code = self._valid_code(passage)
        statements = parse(code).body
        if len(statements) > MAX_PARTS:
            raise Rejected(f"The code has over {MAX_PARTS} statements. Send those that change.")
        if not path and (path := self._path_by_names(statements)):
            self._refuse_other_file(path, above)
        if path:
            self._code[path] = f"{self._code[path]}\n\n{code}" if path in self._code else code
            draft.latest = path

    def splice(self) -> None:
        """Write the Python that has been added so far."""
        draft, codes, self._code = self._draft, self._code, {}
        for path, code in codes.items():
            others = [data for other, data in draft.files.items() if other != path]
            others += [codes[other].encode(errors="replace") for other in codes if other != path]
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

    def _stated_path(self, passage: Passage) -> str:
        draft, path = self._draft, passage.path
        longer = draft.completed(path)
        if draft.small and longer not in (*draft.files, *draft.focus_paths):
            # It labels its answer `solution.py`, but it may not touch a test by any name.
            return "" if draft.may_edit(path) else path
        # A new file may have the name of one in some folder.
        names = DEFINITION.findall(passage.text)
        values = re.findall(r"^\w+", passage.text, re.M)
        return longer if _has_any(draft, longer, names, values) else path

    def _valid_code(self, passage: Passage) -> str:
        """What parses of a listing. Raises Rejected unless the rest is prose or a demonstration."""
        # A large model's closed fence holds only code. Anything else may trail off into prose.
        is_all_code = passage.fence and passage.closed and _defines(passage)
        asked = {name for target in self._draft.focus for name in _names_in(target)}
        good = ""
        for piece, error in islice(pieces(passage.lines), MAX_PARTS):
            names = set(DEFINITION.findall(piece))
            is_meant = names & asked if self._draft.small else names or is_all_code
            if not error:
                good += piece
            elif SEARCH.search(piece) or (is_meant and not _DEMO.match(piece)):
                raise invalid(error, f"The code for {passage.path}" if passage.path else "The code")
        return good if good.strip() else ""

    def _path_by_names(self, statements: Sequence[ast.stmt]) -> str:
        """The file for Python with no path. Empty if it may only explain or try out the edit."""
        draft = self._draft
        if draft.small and len(draft.focus_paths) == 1:
            return draft.focus_paths[0]  # Splicing takes only what the place needs.
        names = {new.name for new in statements if isinstance(new, Node) and not is_test(new)}
        values = stored(*(new for new in statements if isinstance(new, ast.Assign | ast.AnnAssign)))
        if names and self._has_changes:
            raise needs_path("may only illustrate the blocks beside it")
        # What the prompt asked for may not exist yet.
        asked = {
            target.path
            for target in draft.focus
            if names & _names_in(target)
            or (target.name in values and not _has_any(draft, target.path, [target.name], ()))
        }
        if len(asked) == 1:
            return asked.pop()
        fits = partial(_has_any, draft, names=names, values=values)
        path = draft.only_file(asked.__contains__ if asked else fits)
        # Imports and constants alone are most likely for the code in another listing.
        is_preamble = all(imports_in(new) or key_of(new).isupper() for new in statements)
        if names or (statements and is_preamble):
            return path or draft.likeliest()
        return path if draft.may_edit(path) else ""

    def _refuse_other_file(self, path: str, prose: Passage) -> None:
        """A sentence above a listing is no path line, but it must not be overruled either."""
        draft, sentence = self._draft, prose.text.strip().rpartition("\n")[2]
        words = re.findall(r"[\w./-]+\.py\b", f"{prose.path} {sentence[:_SENTENCE]}")
        named = set(filter(draft.may_edit, map(draft.completed, map(normal, words))))
        if named and path not in named and not draft.small:
            raise needs_path(f"could be meant for {min(named)} or {path}")


def _names_in(target: Target) -> set[str]:
    """Such as ``Cart`` and ``total``."""
    return set(re.findall(r"\w+", target.qualname))


def _defines(passage: Passage) -> bool:
    return bool(passage.path or DEFINITION.search(passage.text))


def _has_any(draft: Draft, path: str, names: Iterable[str], values: Iterable[str]) -> bool:
    """Whether a file, which need not parse, has any of these definitions or top-level values."""
    patterns = [rf"^[ \t]*(?:async def|def|class) {name}\b" for name in names]
    patterns += [rf"^{name}(?:: .+)? *=" for name in values]
    data = draft.files.get(path, b"").removeprefix(codecs.BOM_UTF8)
    is_possible = bool(patterns) and path.endswith(".py")
    return is_possible and bool(re.search("|".join(patterns).encode(), data, re.M))


def _is_quotation(draft: Draft, path: str, passage: Passage) -> bool:
    """Whether a listing only repeats some lines of a file, as an explanation does."""
    lines = split_lines(passage.text.strip("\n"))
    if not lines or (draft.may_edit(path) and DEFINITION.search(passage.text)):
        return False
    # Beside a block, it may show the code as it was or as it has become.
    for each in [path] if path else [*draft.focus_paths, *draft.written]:
        for files in (draft.shown, draft.files):
            if places_of(SourceFile(each, files.get(each, b"")), lines):
                return True
    return False


def _write_text(draft: Draft, passage: Passage) -> None:
    """Under a path that is not Python, a fence is the whole file."""
    file, lines = draft[draft.checked(draft.completed(passage.path))], passage.lines
    if file.path in draft.written and file.lines != lines:
        raise Rejected(f"{file.path} is given twice. Send only the version to apply.")
    if any(line.lstrip().startswith(passage.fence) for line in lines):
        raise Rejected(f"{file.path} holds a fence, so put it in a longer one, such as `````.")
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

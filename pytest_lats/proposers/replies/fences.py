"""Applying a reply's listings: which of them are edits, and which file each is for."""

import ast
import codecs
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import PurePosixPath

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Node
from pytest_lats.patch.files import LineEdit, SourceFile, parse
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import bound, mentioned, stored
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.splicing import elisions
from pytest_lats.patch.splicing.code import invalid
from pytest_lats.patch.splicing.demos import is_test, names_read, shows_a_result
from pytest_lats.patch.splicing.matching import key_of
from pytest_lats.patch.splicing.splice import spliced
from pytest_lats.patch.touched import touched
from pytest_lats.proposers.replies.draft import Draft, needs_path
from pytest_lats.proposers.replies.markdown import DEFINITION, SEARCH, Change, Part, Passage, pieces
from pytest_lats.proposers.replies.paths import normal
from pytest_lats.proposers.replies.text import MAX_PARTS

# What may follow the opening fence of a listing that is read as Python.
_PYTHON = ("python", "python3", "py", "py3", "pyi", "", "text", "plaintext", "code")
# How a demonstration starts, which need not parse since it is dropped.
_DEMO = re.compile(r">>>|print\(|assert |def test")
_BEFORE_COMMENT = re.compile(r"""(?:[^#'"]|"[^"]*"|'[^']*')*(?=#)""")


class Fences:
    """All the Python for one file is spliced at once, so that what is given twice shows."""

    def __init__(self, draft: Draft, parts: Sequence[Part]) -> None:
        self._draft = draft
        self._has_changes = any(isinstance(part, Change) for part in parts)
        fenced = (part for part in parts if isinstance(part, Passage) and part.fence)
        # Code outside any fence counts only where there is no other.
        self._takes_bare = not self._has_changes and not any(map(_defines, fenced))
        self._asked = {name for each in draft.focus for name in re.split("[.#]", each.qualname)}
        self._code: dict[str, str] = {}  # by path
        self._loose: list[ast.stmt] = []  # imports and new values that came with no path
        self._above = Passage()  # the prose before the next listing

    def add(self, passage: Passage) -> None:
        draft, above = self._draft, self._above
        self._above = Passage() if passage.fence else passage
        if passage.is_text_file:
            _write_text(draft, passage)
            return
        path = self._path(passage)
        is_python = path.endswith((".py", ".pyi")) or passage.language in _PYTHON
        is_listing = passage.fence or (passage.has_code and (path or self._takes_bare))
        # An explanation marks the line at fault with a comment of its own.
        read = _without_comments if self._has_changes and not path else str
        if not (is_python and is_listing) or _is_quotation(draft, path, passage.text, read):
            return
        code = self._valid_code(passage)
        statements = parse(code).body
        if len(statements) > MAX_PARTS:
            raise Rejected(f"The code has over {MAX_PARTS} statements. Send those that change.")
        if path := path or self._home(statements, above):
            self._code[path] = f"{self._code[path]}\n\n{code}" if path in self._code else code
            draft.latest = path
        else:
            self._loose += statements

    def splice(self) -> None:
        """Write the Python that has been added so far."""
        draft, codes, self._code = self._draft, self._code, {}
        for path, code in codes.items():
            others = [data for other, data in draft.files.items() if other != path]
            others += [codes[other].encode(errors="replace") for other in codes if other != path]
            before = draft[draft.checked(path)]
            file = spliced(
                before,
                self._needed_by(code) + code,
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
        good = ""
        for piece, error in islice(pieces(passage.lines), MAX_PARTS):
            names = set(DEFINITION.findall(piece))
            is_meant = names & self._asked if self._draft.small else names or is_all_code
            if not error:
                good += piece
            elif SEARCH.search(piece) or (is_meant and not _DEMO.match(piece)):
                raise invalid(error, f"The code for {passage.path}" if passage.path else "The code")
        return good if good.strip() else ""

    def _home(self, statements: Sequence[ast.stmt], above: Passage) -> str:
        """The file for Python with no path. Empty if it may only explain or try out the edit."""
        draft = self._draft
        names = {new.name for new in statements if isinstance(new, Node) and not is_test(new)}
        values = stored(*(new for new in statements if isinstance(new, ast.Assign | ast.AnnAssign)))
        only_declares = all(imports_in(new) or key_of(new).isupper() for new in statements)
        if not (names or draft.small):  # The variables of an example are not the project's.
            values -= mentioned(new for new in statements if shows_a_result(new))
            if not only_declares:  # Nor do they become so beside a value that it only quotes.
                quoted = (new for new in statements if _is_quotation(draft, "", ast.unparse(new)))
                values -= stored(*quoted)
        fits = partial(_has_any, draft, names=names, values=values)
        asked = {
            target.path
            for target in draft.focus
            if names & {*re.split("[.#]", target.qualname)}
            or (target.name in values and not _has_any(draft, target.path, [target.name], ()))
        }
        named = file_named(draft, above)
        if named and (fits(named) or (names and not asked) or (statements and only_declares)):
            return named
        if names and self._has_changes:
            raise needs_path("may only illustrate the blocks beside it")
        if len(asked) == 1:
            return asked.pop()
        path = draft.only_file(asked.__contains__ if asked else fits, everywhere=not draft.small)
        if names:
            return path or draft.likeliest()
        return path if draft.may_edit(path) else ""

    def _needed_by(self, code: str) -> str:
        """Those of the loose imports and values that some code reads."""
        if not self._loose:
            return ""
        names = {name for new in parse(code).body for name in names_read(new)}
        needed = ""
        for new in reversed(self._loose):
            if bound(new) & names:
                needed = f"{ast.unparse(new)}\n{needed}"
                names |= mentioned([new])
        return needed


def _defines(passage: Passage) -> bool:
    return bool(passage.path or DEFINITION.search(passage.text))


def file_named(draft: Draft, prose: Passage) -> str:
    """The one editable file that the sentence above an edit names, or else its heading."""
    if draft.small:  # which makes names up
        return ""
    sentence = prose.text.strip().rpartition("\n")[2][:500]
    for words in (re.findall(r"[\w./-]+\.py\b", sentence), re.findall(r".+\.py$", prose.path)):
        paths = {draft.completed(normal(word)) for word in words}
        if editable := list(filter(draft.may_edit, paths)):
            return editable[0] if len(editable) == 1 else ""
    return ""


def _has_any(draft: Draft, path: str, names: Iterable[str], values: Iterable[str]) -> bool:
    """Whether a file, which need not parse, has any of these definitions or top-level values."""
    patterns = [rf"^[ \t]*(?:async def|def|class) {name}\b" for name in names]
    patterns += [rf"^{name}(?:: .+)? *=" for name in values]
    data = draft.files.get(path, b"").removeprefix(codecs.BOM_UTF8)
    is_possible = bool(patterns) and path.endswith(".py")
    return is_possible and bool(re.search("|".join(patterns).encode(), data, re.M))


def _is_quotation(draft: Draft, path: str, code: str, read: Callable[[str], str] = str) -> bool:
    """Whether a listing only repeats some lines of a file, as an explanation does.

    ``read`` gives the part of each text that counts.
    """
    part = _rows(read(code))
    if not part or (draft.may_edit(path) and DEFINITION.search(code)):
        return False
    only_imports = _only_imports(code)
    # Beside a block, it may show the code as it was or as it has become.
    paths = [path] if path else [*draft.focus_paths, *draft.written]
    for data in {files.get(each, b"") for each in paths for files in (draft.shown, draft.files)}:
        rows = _rows(read(data.decode(errors="replace")))
        for start in (at for at, (_, text) in enumerate(rows) if text == part[0][1]):
            # At any depth, but all at the same one, since a fix may change only indentation.
            shift = rows[start][0] - part[0][0]
            if shift and only_imports:  # An import within a function does not serve the module.
                continue
            if rows[start : start + len(part)] == [(own + shift, row) for own, row in part]:
                return True
    return False


def _without_comments(code: str) -> str:
    lines = code.splitlines()
    return "\n".join(found[0] if (found := _BEFORE_COMMENT.match(line)) else line for line in lines)


def _only_imports(code: str) -> bool:
    try:
        return all(imports_in(statement) for statement in parse(code).body)
    except SyntaxError:
        return False


def _rows(text: str) -> list[tuple[int, str]]:
    return [(len(layout.indent_of(row)), row.strip()) for row in text.splitlines() if row.strip()]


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

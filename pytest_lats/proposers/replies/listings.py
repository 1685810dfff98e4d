"""The listings of code in a reply: fenced or bare, each with the path that is given for it."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.files import parse
from pytest_lats.patch.patch import Files
from pytest_lats.patch.splicing.code import invalid
from pytest_lats.proposers.replies.changes import TAKEN
from pytest_lats.proposers.replies.markdown import Passage, passages, pieces
from pytest_lats.proposers.replies.paths import Shown, path_in, path_line, path_mentioned
from pytest_lats.proposers.replies.requests import is_code, is_request
from pytest_lats.proposers.replies.text import MAX_PARTS

_PYTHON = ("python", "python3", "py", "py3", "pyi")
_TERMINAL = ("bash", "sh", "shell", "console", "output", "pycon", "pytb", "traceback")
_DEFINITION = re.compile(r"^[ \t]*(?:async def|def|class) (\w+)[ \t]*[(:\[]", re.M)
_STATEMENT = re.compile(
    r"\s*(?:@\w|import \w|from [\w.]+ import|[\w.\[\]'\"]+(?:: .+)? [-+*|]?= "
    r"|(?:if|for|while|try|with|else|elif|except)\b.*:[ \t]*\n|[\w.]+\()"
)
_DEMO = re.compile(r"\s*(?:print\(|assert\b|if __name__)")


@dataclass(frozen=True)
class CodeListing:
    lines: Sequence[str]
    path: str = ""
    mention: str = ""  # a file that the sentence above it names
    language: str = ""
    is_fenced: bool = True
    is_closed: bool = True

    @property
    def is_python(self) -> bool:
        if self.path:
            return self.path.endswith((".py", ".pyi"))
        return self.language in (*_PYTHON, "", "text", "plaintext", "code")


def listings(text: str, shown: Shown) -> Iterator[CodeListing]:
    """Raises Rejected if there are too many. Prose is among them, since code may come bare."""
    found = passages(text)
    if len(found) > 2 * MAX_PARTS and not shown.small:
        raise Rejected(f"The reply has over {MAX_PARTS} code blocks. Send fewer, larger ones.")
    for index, passage in enumerate(found[: 2 * MAX_PARTS + 1]):
        whole = _labelled(passage, found[index - 1] if index else Passage(), shown)
        if whole.language in _TERMINAL and (whole.is_python or not whole.path):
            continue
        if not whole.path and not is_code(passage.lines):
            whole = replace(whole, lines=[line for line in whole.lines if not is_request(line)])
        yield from _sections(whole, shown)


def without_quotations(
    found: Sequence[CodeListing], files: Files, shown: Shown
) -> list[CodeListing]:
    """The listings that do more than repeat some lines of a file, as an explanation does."""
    rows = cache(lambda path: _rows(files[path].decode(errors="replace").splitlines()))
    kept = []
    for listing in found:
        paths = [listing.path] if listing.path else [listing.mention, *shown.focus_paths]
        if not listing.path and files is not shown.files:
            paths = list(files)
        own = _rows(listing.lines)
        may_quote = listing.is_fenced and listing.is_python and bool(own)
        if listing.path and shown.may_edit(listing.path):
            may_quote = may_quote and not defines("".join(listing.lines))
        if not may_quote or not any(_holds(rows(path), own) for path in paths if path in files):
            kept.append(listing)
    return kept


def python_in(
    found: Sequence[CodeListing], shown: Shown, *, bare: bool
) -> list[tuple[CodeListing, str]]:
    """Each listing of Python, with what parses of it. Raises Rejected.

    With ``bare``, code outside any fence and under no path counts, if nothing else does.
    """
    python = [listing for listing in found if listing.is_python]
    valid = {name for listing in python for name in _valid_definitions(listing)}
    marked = [listing for listing in python if listing.is_fenced or listing.path]
    codes = [(listing, python_of(listing, shown, valid)) for listing in marked]
    if bare and not any(listing.path or defines(code) for listing, code in codes):
        for listing in python:
            if listing.is_fenced or listing.path:
                continue
            text = "".join(listing.lines)
            assigned = set(re.findall(r"^(\w+)(?:: .+)? = ", text, re.M))
            is_edit = assigned & {each.name for each in shown.focus} or layout.parses(listing.lines)
            if defines(text) or (is_edit and not marked):
                codes.append((listing, python_of(listing, shown, valid)))
    return [(listing, code) for listing, code in codes if code or not _rows(listing.lines)]


def python_of(listing: CodeListing, shown: Shown, valid: set[str]) -> str:
    """What parses of a listing, less prose and broken demonstrations. Raises Rejected.

    ``valid`` names the definitions that the reply has a valid version of.
    """
    good = []
    for piece, error in islice(pieces(listing.lines), MAX_PARTS):
        if not error:
            good.append(piece)
        elif _is_meant(piece, listing, shown, valid):
            raise invalid(error, f"The code for {listing.path}" if listing.path else "The code")
    if len(good) == MAX_PARTS and not shown.small:
        raise Rejected("The code is not valid Python. Send it alone, in a code block.")
    if not listing.is_fenced and len(good) > 1:
        good = [piece for piece in good if _DEFINITION.search(piece) or _STATEMENT.match(piece)]
    code = "".join(good).strip("\n")
    return f"{code}\n" if code.strip() else ""


def defines(code: str) -> set[str]:
    """The names of the functions and classes in text that need not parse."""
    return set(_DEFINITION.findall(code))


def _rows(lines: Sequence[str]) -> list[tuple[int, str]]:
    return [(len(layout.indent_of(line)), line.strip()) for line in lines if line.strip()]


def _holds(rows: Sequence[tuple[int, str]], part: Sequence[tuple[int, str]]) -> bool:
    """Whether ``part`` is among ``rows`` at any depth. A fix may change only indentation."""
    for start, (depth, text) in enumerate(rows):
        if text == part[0][1]:
            shift = depth - part[0][0]
            if rows[start : start + len(part)] == [(each + shift, row) for each, row in part]:
                return True
    return False


def _labelled(passage: Passage, above: Passage, shown: Shown) -> CodeListing:
    language = re.split(r"[^\w+#-]", passage.info.lstrip("{."))[0].lower()
    listing = CodeListing(passage.lines, "", "", language, bool(passage.fence), passage.closed)
    if not passage.fence:
        return listing
    if path := path_in(passage.info, shown.files):
        return replace(listing, path=path, language="" if path == passage.info else language)
    sentence = next(filter(str.strip, reversed(above.lines)), "") if not above.fence else ""
    if path := path_line(sentence, shown.files):
        return replace(listing, path=path)
    path, creates = path_mentioned(sentence, shown.files)
    return replace(listing, path=path) if creates else replace(listing, mention=path)


def _sections(whole: CodeListing, shown: Shown) -> Iterator[CodeListing]:
    """A listing, split at each path line in it and where a block or a diff was."""
    quoted = layout.inside_triple_quotes(whole.lines)
    section, start = whole, 0
    for index, line in enumerate(whole.lines):
        may_name = (section.is_python or index == 0) and index not in quoted
        may_name = may_name and not line.startswith((" ", "\t", "'", '"'))
        path = path_line(line, shown.files) if may_name else ""
        if line != TAKEN and not path:
            continue
        yield from _section(section, whole.lines[start:index], is_last=False)
        section, start = replace(whole, path=path, mention=""), index + 1
    yield from _section(section, whole.lines[start:], is_last=True)


def _section(section: CodeListing, lines: Sequence[str], *, is_last: bool) -> Iterator[CodeListing]:
    if not section.is_fenced and not is_code(lines):
        section = replace(section, path="")  # Its path line is for the fence below.
    # An empty fence under a path is an empty file, such as `__init__.py`.
    if "".join(lines).strip() or (is_last and section.path):
        yield replace(section, lines=lines, is_closed=section.is_closed or not is_last)


def _is_meant(piece: str, listing: CodeListing, shown: Shown, valid: set[str]) -> bool:
    """Whether a piece that does not parse was meant as a part of the edit."""
    if names := defines(piece):
        if names <= valid:
            return False  # a draft, or the broken code that it corrects
        if shown.small:
            return any(names & {*re.split(r"[.#]", each.qualname)} for each in shown.focus)
        return not all(name.lower().startswith("test") for name in names)
    is_marked = listing.is_fenced and (listing.path or listing.language in _PYTHON)
    if shown.small or not is_marked or _DEMO.match(piece):
        return False
    return bool(_STATEMENT.match(piece))


def _valid_definitions(listing: CodeListing) -> set[str]:
    names = set()
    for piece, error in islice(pieces(listing.lines), MAX_PARTS):
        if not error:
            names |= {getattr(node, "name", "") for node in ast.walk(parse(piece))}
    return names

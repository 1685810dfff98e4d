"""A reply as a patch: applied as it is written, less its demonstration code, or refused whole."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch.files import SourceFile, check_compiles
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.patch.splicing import elisions
from pytest_lats.patch.splicing.code import invalid
from pytest_lats.patch.splicing.splice import spliced
from pytest_lats.patch.target import Target
from pytest_lats.proposers.replies import context
from pytest_lats.proposers.replies.changes import TAKEN, Block, Diff, take_changes
from pytest_lats.proposers.replies.destinations import code_by_path, has_names_of
from pytest_lats.proposers.replies.leftovers import is_imported, without_leftovers
from pytest_lats.proposers.replies.listings import Listing, defines, listings, python_of
from pytest_lats.proposers.replies.markdown import passages
from pytest_lats.proposers.replies.paths import Shown, listed
from pytest_lats.proposers.replies.text import MAX_CHARACTERS, without_thinking

_CONTRADICTION = re.compile(r"^[ \t*_#>`-]*(?:CONTRADICTION|Contradiction)[*_`]*:[*_`]*", re.M)
_TEST_CHANGE = re.compile(
    r"def (?:test|pytest)_|@pytest\.|\[(?:tool[.:])?pytest|addopts|^[ \t]*assert\b", re.M
)
_CUT = "The reply was cut off at the token limit, so none of it was applied. Send less text."


class Contradiction(Exception):
    """The model holds that the tests contradict each other or the docstring, and says how."""


class NoEdit(Rejected):
    """The reply holds no edit, or only one that changes nothing."""


def read_patch(
    text: str,
    *,
    cut: bool,
    files: Files,
    start: Files,
    focus: Sequence[Target],
    check_path: Callable[[str], None],
    small: bool = False,
) -> Patch:
    """The files that a reply changes, relative to the ``files`` that it was shown.

    ``cut`` says that it ran into the token limit. ``start`` is the task's starting code, and
    ``focus`` is what the prompt showed, likeliest first. ``check_path`` raises Rejected for a path
    that may not be edited. Raises Rejected, NoEdit or Contradiction.
    """
    if len(text) > MAX_CHARACTERS:
        raise Rejected(f"The reply is over {MAX_CHARACTERS:,} characters. Send only the edit.")
    text = without_thinking(re.sub(r"\r\n?", "\n", text).removeprefix("\ufeff"))
    try:
        return _patch(text, cut, Shown(files, focus, check_path, small), start)
    except (Rejected, LatsError) as refusal:
        if claim := _CONTRADICTION.search(text):
            explanation = text[claim.end() :].strip().partition("```")[0].split("\n\n")[0]
            explanation = " ".join(explanation.split())
            raise Contradiction(explanation or "The model gave no explanation.") from None
        if cut:
            raise Rejected(_CUT) from None
        if isinstance(refusal, LatsError):
            raise Rejected(str(refusal)) from None
        raise
    except RecursionError:
        raise Rejected("The code is nested too deeply.") from None


def _patch(text: str, cut: bool, shown: Shown, start: Files) -> Patch:
    changes, rest = take_changes(text, shown.files)
    found = list(listings(rest, shown))
    if cut:
        found = _finished(found, rest, shown.small)
    found = [
        _with_path(each, shown) for each in found if not _is_quotation(each, shown.files, shown)
    ]

    edited: dict[str, SourceFile] = {}
    path = ""
    for change in changes:
        path = _destination(change, path, shown, edited)
        edited[path] = context.changed(_file_for(change, path, shown, start, edited), change)

    after_changes = {path: file.data for path, file in edited.items()}
    found = [each for each in found if not _is_quotation(each, after_changes, shown)]
    for listing in found:
        if listing.is_fenced and not listing.is_python:
            _write_text(listing, shown, edited)
    code = code_by_path(_python(found, shown, bool(edited)), shown)
    everything = {**shown.files, **after_changes}
    everything |= {
        f"{path} in the reply": each.encode(errors="replace") for path, each in code.items()
    }
    for path, each in code.items():
        focus = [target.qualname for target in shown.focus if target.path == path]
        file = _current(shown.checked(path), shown, edited)
        others = {key: data for key, data in everything.items() if key != f"{path} in the reply"}
        takes = partial(is_imported, path=path, files=others)
        file = spliced(file, each, focus, is_imported=takes, small=shown.small)
        if file.data or not each:
            edited[path] = file

    now = {**shown.files, **{path: file.data for path, file in edited.items()}}
    for path, file in edited.items():
        if file.is_python and (path in code or file.data != shown.files.get(path)):
            _check_valid(file)
            now[path] = without_leftovers(file, shown.files, start, now, code.get(path, "")).data
    patch = Patch({path: now[path] for path in edited}).against(shown.files)
    if not patch.files:
        raise _no_edit(text, bool(changes or code or edited), shown)
    return patch


def _finished(found: Sequence[Listing], rest: str, small: bool) -> list[Listing]:
    """A cut reply counts only where the cut fell in prose, after all of its edits."""
    tail = passages(rest)[-1]
    is_in_edit = tail.fence or rest.endswith(TAKEN) or defines("".join(tail.lines))
    if is_in_edit and not small:
        raise Rejected(_CUT)
    return [listing for listing in found if listing.is_closed]


def _with_path(listing: Listing, shown: Shown) -> Listing:
    """The listing with its paths completed and checked."""
    mention = shown.completed(listing.mention) if listing.mention else ""
    listing = replace(listing, mention=mention if mention in shown.files else "")
    if not listing.path or not (listing.is_fenced or _looks_like_code(listing)):
        return replace(listing, path="")
    path = shown.completed(listing.path)
    is_guess = path != listing.path and path not in shown.focus_paths and listing.is_python
    if is_guess and not has_names_of(python_of(listing, shown, []), path, shown):
        path = listing.path  # a new file, with the same name as one in some folder
    return replace(listing, path=shown.checked(path))


def _looks_like_code(listing: Listing) -> bool:
    return bool(re.search(r"^(?:def|class|import|from|\w+ =) ", "".join(listing.lines), re.M))


def _is_quotation(listing: Listing, files: Files, shown: Shown) -> bool:
    """Whether a listing only repeats some lines of a file, as an explanation does."""
    if not listing.is_fenced or (listing.path and not listing.is_python):
        return False
    wanted = _unindented("".join(listing.lines))
    paths = [listing.path] if listing.path else [*shown.focus_paths, listing.mention, *files][:50]
    if not wanted.strip() or (listing.path and defines(wanted) and shown.may_edit(listing.path)):
        return False
    for path in filter(files.__contains__, paths):
        if path in shown.focus_paths or listing.path or files is not shown.files:
            text = files[path].decode(errors="replace")
            if _unindented(text).count(wanted) and _has_same_shape(listing, text):
                return True
    return False


def _unindented(text: str) -> str:
    return "\n" + "".join(f"{line.strip()}\n" for line in text.splitlines() if line.strip())


def _has_same_shape(listing: Listing, text: str) -> bool:
    """A fix may change nothing but indentation."""
    lines = [line.rstrip() for line in listing.lines if line.strip()]
    first, depth = lines[0].strip(), len(lines[0]) - len(lines[0].lstrip())
    own = [line.rstrip() for line in text.splitlines() if line.strip()]
    shape = [len(line) - len(line.lstrip()) - depth for line in lines]
    for at, line in enumerate(own):
        if line.strip() == first:
            depths = [len(row) - len(row.lstrip()) for row in own[at : at + len(lines)]]
            if [each - depths[0] for each in depths] == shape:
                return True
    return False


def _current(path: str, shown: Shown, edited: dict[str, SourceFile]) -> SourceFile:
    return edited.get(path) or SourceFile(path, shown.files.get(path, b""))


def _destination(
    change: Block | Diff, previous: str, shown: Shown, edited: dict[str, SourceFile]
) -> str:
    """The path given for a change. With none, the one file where it fits, likely ones first."""
    if change.path:
        return shown.checked(
            change.path if context.creates(change) else shown.completed(change.path)
        )
    if context.creates(change):
        raise Rejected("A new file needs its path, on the line above its block.")
    miss = None
    mention = shown.completed(change.mention)
    for paths in ([mention], [previous], shown.focus_paths, list(shown.files)):
        fitting = []
        for path in paths:
            if path not in shown.files and path not in edited:
                continue
            try:
                context.changed(_current(path, shown, edited), change)
            except context.NoMatch as error:
                miss = miss or error
                continue
            except LatsError:
                continue
            except Rejected:
                pass  # It is there several times, which is told once the file is known.
            fitting.append(path)
        fitting = [path for path in fitting if shown.may_edit(path)] or fitting[:1]
        if len(fitting) > 1:
            raise Rejected(f"An edit with no path fits {listed(fitting)}. Put its path above it.")
        if fitting:
            return shown.checked(fitting[0])
    raise miss or Rejected("An edit names no file. Put its path on the line above it.")


def _file_for(
    change: Block | Diff, path: str, shown: Shown, start: Files, edited: dict[str, SourceFile]
) -> SourceFile:
    file = _current(path, shown, edited)
    if not context.creates(change):
        if path not in shown.files and path not in edited:
            raise Rejected(f"{path} does not exist. Correct the path, or create the file whole.")
        return file
    if not file.data.strip():
        return file
    if path not in start and path not in edited:
        return SourceFile(path, b"")  # An earlier candidate's file may be written anew.
    if isinstance(change, Diff) and not change.creates:
        return file
    raise Rejected(f"{path} exists, so it cannot be created. Quote the lines that are to change.")


def _write_text(listing: Listing, shown: Shown, edited: dict[str, SourceFile]) -> None:
    """A listing in any other language is a whole file."""
    if not listing.path:
        named = [p for p in [listing.mention, *shown.focus_paths] if f".{listing.language}" in p]
        if named and not edited:
            raise Rejected(f"To write {named[0]} whole, put its path on the line above the code.")
        return
    file = _current(listing.path, shown, edited)
    for line in listing.lines:
        mark = re.sub(r"^(?:--|//|/\*|<!--|\{#)", "#", line.strip())
        if elisions.elides(mark) and line not in file.lines:
            raise elisions.stands_in(line.strip(), listing.path)
    text = "".join(listing.lines)
    if file.text and not file.text.endswith("\n"):
        text = text.removesuffix("\n")
    edited[listing.path] = file.with_text(text)


def _python(found: Sequence[Listing], shown: Shown, has_edits: bool) -> list[tuple[Listing, str]]:
    """Each listing of Python with what parses of it. Bare text counts if nothing else does."""
    python = [listing for listing in found if listing.is_python]
    marked = [listing for listing in python if listing.is_fenced or listing.path]
    codes = [(listing, python_of(listing, shown, python)) for listing in marked]
    if not has_edits and not any(listing.path or defines(code) for listing, code in codes):
        for listing in python:
            text = "".join(listing.lines)
            if listing not in marked and (defines(text) or (not marked and _is_all_code(listing))):
                codes.append((listing, python_of(listing, shown, python)))
    return [
        (listing, code) for listing, code in codes if code or not "".join(listing.lines).strip()
    ]


def _is_all_code(listing: Listing) -> bool:
    return SourceFile("reply.py", "".join(listing.lines).strip().encode(errors="replace")).parses


def _check_valid(file: SourceFile) -> None:
    try:
        check_compiles(file.text)
    except SyntaxError as error:
        raise invalid(error, f"After the edit, {file.path}") from None


def _no_edit(text: str, has_code: bool, shown: Shown) -> NoEdit:
    if _TEST_CHANGE.search(text) and not defines(text) & {target.name for target in shown.focus}:
        return NoEdit("Tests, conftest.py and the settings may not be changed. Change the code.")
    if has_code:
        return NoEdit(
            "The reply leaves the code unchanged. What a code block leaves out or leaves unwritten "
            "stays as it is; to delete or move code, use a SEARCH/REPLACE block."
        )
    return NoEdit("The reply holds no edit. Send the changed definitions in a Python code block.")

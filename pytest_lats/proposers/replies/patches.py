"""A reply as a patch: applied as it is written, less its demonstration code, or refused whole."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch.files import LineEdit, SourceFile, check_compiles
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.patch.splicing import elisions
from pytest_lats.patch.splicing.code import invalid
from pytest_lats.patch.splicing.splice import spliced
from pytest_lats.patch.target import Target
from pytest_lats.proposers.replies import context
from pytest_lats.proposers.replies.changes import TAKEN, take_changes
from pytest_lats.proposers.replies.destinations import code_by_path, with_checked_path
from pytest_lats.proposers.replies.leftovers import is_imported, without_leftovers
from pytest_lats.proposers.replies.listings import (
    CodeListing,
    defines,
    listings,
    python_in,
    without_quotations,
)
from pytest_lats.proposers.replies.markdown import passages
from pytest_lats.proposers.replies.paths import Shown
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
        with_checked_path(each, shown) for each in without_quotations(found, shown.files, shown)
    ]

    # Blocks and diffs go first, since a listing may only show their result.
    edited = context.with_changes(changes, shown, start)
    found = without_quotations(found, edited, shown)
    edited |= _text_files(found, shown, edited)
    code = code_by_path(python_in(found, shown, bare=not edited), shown)
    edited |= _python_files(code, shown, start, edited)

    now = {**shown.files, **edited}
    for path in edited:
        file = SourceFile(path, now[path])
        if file.is_python and (path in code or file.data != shown.files.get(path)):
            if path not in code:
                _check_valid(file)
            edited[path] = without_leftovers(file, shown.files, start, now, path in code).data
    patch = Patch(edited).against(shown.files)
    if not patch.files:
        raise _no_edit(text, bool(code or edited), shown)
    return patch


def _finished(found: Sequence[CodeListing], rest: str, small: bool) -> list[CodeListing]:
    """A cut reply counts only where the cut fell in prose, after its edits."""
    tail = passages(rest)[-1]
    is_in_edit = tail.fence or rest.endswith(TAKEN) or defines("".join(tail.lines))
    if is_in_edit and (not small or TAKEN in rest):
        raise Rejected(_CUT)
    return [listing for listing in found if listing.is_closed]


def _text_files(found: Sequence[CodeListing], shown: Shown, edited: Files) -> dict[str, bytes]:
    """A listing in any language but Python is a whole file."""
    written = {}
    for listing in found:
        if listing.is_python or not listing.is_fenced:
            continue
        if not listing.path:
            paths = [listing.mention, *shown.focus_paths]
            meant = [path for path in paths if path.endswith(f".{listing.language}")]
            if meant and not edited:
                raise Rejected(f"To write {meant[0]} whole, put its path above the code block.")
            continue
        file = SourceFile(listing.path, shown.files.get(listing.path, b""))
        for line in listing.lines:
            comment = re.sub(r"^(?:--|//|/\*|<!--|\{#)", "#", line.strip())
            if elisions.elides(comment) and line not in file.lines:
                raise elisions.stands_in(line.strip(), listing.path)
        written[listing.path] = file.edited([LineEdit(0, len(file.lines), listing.lines)]).data
    return written


def _python_files(
    code: Mapping[str, str], shown: Shown, start: Files, edited: Files
) -> dict[str, bytes]:
    now = {**shown.files, **edited}
    written = {}
    for path, own in code.items():
        others = [data for other, data in now.items() if other != path]
        others += [each.encode(errors="replace") for other, each in code.items() if other != path]
        file = spliced(
            SourceFile(shown.checked(path), now.get(path, b"")),
            own,
            [target.qualname for target in shown.focus if target.path == path],
            start=SourceFile(path, start.get(path, b"")),
            is_imported=cache(partial(is_imported, path=path, others=others)),
            small=shown.small,
        )
        # A listing that only demonstrates creates no file, but an empty one does.
        if file.data or not own:
            written[path] = file.data
    return written


def _check_valid(file: SourceFile) -> None:
    try:
        check_compiles(file.text)
    except SyntaxError as error:
        raise invalid(error, f"After the edit, {file.path}") from None


def _no_edit(text: str, has_code: bool, shown: Shown) -> NoEdit:
    asked = [target for target in shown.focus if target.qualname]
    has_asked = bool(defines(text) & {target.name for target in asked})
    if _TEST_CHANGE.search(text) and not has_asked:
        return NoEdit("Tests, conftest.py and the settings may not be changed. Change the code.")
    if shown.small and asked and not has_asked:
        wanted = " or ".join(f"`{target.qualname.partition('#')[0]}`" for target in asked)
        return NoEdit(f"The reply does not define {wanted}. Send all of it in a code block.")
    if shown.small and has_code:
        return NoEdit("The reply leaves the code unchanged or unwritten. Write all of it anew.")
    if has_code or defines(text):
        return NoEdit(
            "The reply leaves the code unchanged. What a code block leaves out or leaves unwritten "
            "stays as it is; to delete or move code, use a SEARCH/REPLACE block."
        )
    return NoEdit("The reply holds no edit. Send the changed definitions in a Python code block.")

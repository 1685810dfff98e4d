"""A reply as a patch: applied as it is written, or refused whole."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch.files import check_compiles
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.patch.splicing.code import invalid
from pytest_lats.patch.target import Target
from pytest_lats.proposers.replies.changes import NoMatch, apply_change, is_made_already
from pytest_lats.proposers.replies.draft import Draft
from pytest_lats.proposers.replies.fences import Fences, file_named
from pytest_lats.proposers.replies.markdown import DEFINITION, Change, Command, Part, Passage, parts
from pytest_lats.proposers.replies.paths import normal, path_in
from pytest_lats.proposers.replies.text import MAX_CHARACTERS, MAX_PARTS, without_thinking

_CONTRADICTION = re.compile(r"^[ \t*_#>`-]*(?:CONTRADICTION|Contradiction)[*_`]*:[*_`]*", re.M)
_PATH = r"""(?:`([^`]+)`|"([^"]+)"|([^\s`"]+))"""
_REMARK = r"(?:\s+[#(\u2014-].*)?"
_FORMS = {
    "DELETE": (re.compile(_PATH + _REMARK), "`DELETE: PATH`"),
    "MOVE": (re.compile(rf"{_PATH}\s+(?:-> |\u2192 )?{_PATH}{_REMARK}"), "`MOVE: PATH NEW_PATH`"),
}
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
    text = without_thinking(re.sub(r"\r\n?", "\n", text))
    try:
        found = _finished(parts(text, files), small) if cut else parts(text, files)
        return _patch(found, Draft(files, start, focus, check_path, small))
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


def _finished(found: list[Part], small: bool) -> list[Part]:
    """What counts of a reply that was cut off. A small model rambles on after its one answer, but
    any other may have had more edits to come."""
    if not small or not found or not isinstance(found[-1], Passage):
        raise Rejected(_CUT)
    return found if found[-1].closed else found[:-1]


def _patch(found: Sequence[Part], draft: Draft) -> Patch:
    edits = [part for part in found if not isinstance(part, Passage) or part.fence]
    if len(edits) > MAX_PARTS and not draft.small:
        raise Rejected(f"The reply has over {MAX_PARTS} edits. Send fewer, larger ones.")
    fences = Fences(draft, found)
    changes_made: set[Change] = set()
    commands_done: set[tuple[str, ...]] = set()
    for above, part in pairwise([Passage(), *found]):
        if isinstance(part, Passage):
            fences.add(part)
        elif isinstance(part, Change):
            if isinstance(above, Passage) and not above.fence:
                draft.latest = file_named(draft, above) or draft.latest
            _apply_once(draft, part, changes_made)
            changes_made.add(part)
        elif (paths := _paths(part, draft)) and paths not in commands_done:
            fences.splice()
            (draft.delete if part.kind == "DELETE" else draft.move)(*paths)
            commands_done.add(paths)
    fences.splice()
    patch = Patch(draft.written).against(draft.shown)
    for path in patch.files:
        try:
            check_compiles(draft[path].text if draft[path].is_python else "")
        except SyntaxError as error:
            raise invalid(error, f"After the edit, {path}") from None
    if not patch.files:
        raise _no_edit(found, draft)
    return patch


def _apply_once(draft: Draft, change: Change, earlier: set[Change]) -> None:
    """A summary may repeat an edit word for word, or show as a diff what a block does."""
    has_both_forms = any(other.is_block != change.is_block for other in earlier)
    # This is asked first, since an edit that only adds lines may well fit a second time.
    if has_both_forms and is_made_already(draft, change):
        return
    try:
        apply_change(draft, change)
    except NoMatch:
        if change not in earlier:
            raise


def _paths(command: Command, draft: Draft) -> tuple[str, ...]:
    """What a line deletes or moves. Empty for a request, and for prose that only starts alike."""
    if command.kind not in _FORMS:
        return ()
    pattern, form = _FORMS[command.kind]
    if found := pattern.fullmatch(command.argument):
        return tuple(normal(path) for path in found.groups() if path)
    if command.argument and not path_in(command.argument, draft.files):
        return ()  # as in "- DELETE: now returns 204"
    raise Rejected(f"`{command}` cannot be applied. Write {form}, one file a line.")


def _no_edit(found: Sequence[Part], draft: Draft) -> NoEdit:
    passages = [part for part in found if isinstance(part, Passage)]
    names = {name for passage in passages for name in DEFINITION.findall(passage.text)}
    asked = [target for target in draft.focus if target.qualname]
    if names and all(name.startswith("test") for name in names):
        return NoEdit("Tests, conftest.py and the settings may not be changed. Change the code.")
    if draft.small and asked and names.isdisjoint(target.name for target in asked):
        wanted = " or ".join(f"`{target.qualname.partition('#')[0]}`" for target in asked)
        return NoEdit(f"The reply does not define {wanted}. Send all of it in a code block.")
    if draft.small and draft.written:
        return NoEdit("The reply leaves the code unchanged or unwritten. Write all of it anew.")
    if names or draft.written:
        return NoEdit(
            "The reply leaves the code unchanged. What a code block leaves out or leaves unwritten "
            "stays as it is; to delete or move code, use a SEARCH/REPLACE block."
        )
    return NoEdit("The reply holds no edit. Send a SEARCH/REPLACE block under the file's path.")

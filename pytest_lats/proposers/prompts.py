"""Everything that is said to a model about a fill, and by ``run_lats``.

A large model is given facts and no orders, since our guess at the place to edit is often wrong.

A small model is told to write one place. Where the server continues a reply that we begin, the
reply starts with that place's own header: the model then writes the body at once, and copies
nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from pytest_lats.errors import Rejected
from pytest_lats.llm.model import Prompt, estimate_tokens
from pytest_lats.patch.target import Target
from pytest_lats.proposers.model.excerpts import Excerpt
from pytest_lats.proposers.model.packing import Shown
from pytest_lats.proposers.model.questions import Feedback
from pytest_lats.proposers.model.reading import Reading
from pytest_lats.proposers.reflections import listed

_RULES = """\
Change this Python project so that its tests pass. Solve the general problem, as its maintainer \
would, and never special-case the tests. {editable} The tests are run for you after each reply.

Edit with blocks, each under its path (an empty SEARCH creates a file):

pkg/module.py
<<<<<<< SEARCH
exact lines, enough to be unique
=======
new lines
>>>>>>> REPLACE

Or give whole definitions in a python fence under the path: each replaces the one of its name, and \
keeps its docstring if you leave that out. Other lines that you can send, alone or beside edits:
READ: PATH (or PATH::NAME, or PATH:FIRST-LAST)
GREP: TEXT
VALUE: PATH:LINE EXPRESSION (its values there in the failing tests; no calls)
DELETE: PATH, or MOVE: PATH NEW_PATH
CONTRADICTION: how the tests disagree with each other or the docs, or are out of date"""
_ANY_PYTHON = "Only Python files may be edited, and no tests or settings."
_ONLY = "Only these may be edited: {targets}."
_OPEN_TESTS = (
    " As an exception, {paths} may be edited where the recent change or the user's words have put "
    "a test out of date on purpose: then keep that change and update the test. Keep every test, "
    "row and check, as strict as it was. Where a test has caught a bug, mend the code."
)
_HINT = "The user says: {hint}"
_UNWRITTEN = "Not written yet:"
_LEFT_OUT = "The failing tests also run these, which are not shown:"
_RECENT = "Changed recently, by git:"
_OWN_CHANGE = "The code above includes your earlier change:"
_INTENDED = (
    "Mend that. Or, if a test, a docstring or the user's words ask for this very change, reply "
    "with one line: INTENDED: and which of them does."
)
_REFUSED = "That reply could not be used, and changed nothing. {why}"
_REFUSED_EARLIER = "An earlier reply could not be used, and changed nothing. {why}"
_LONGEST_REFUSAL = 2000  # characters, since one may quote the reply
NO_MORE_ANSWERS = "Its requests were answered above, or no more can be. Reply with edits."
CONTRADICTION_HEARD = (
    "If a change to the code can satisfy the tests after all, send it. If none can, say "
    "CONTRADICTION again, and the user will be told."
)

_WRITE = "Write {names} in {path}."
_FIX = "Fix the bug in {names} in {path}. Change as little as you can."
_FILE = "From {path}:"
_TESTS = "It must pass these tests:"
_STUB = "The code to complete:"
_CODE = "The code now:"
_FAILURE = "It fails:"
_RETRY = "Write a different, correct version."
_FORMAT = (
    "Reply with the whole of each definition in one Python code block, with any new imports and "
    "helpers. Solve the general problem: never special-case the tests, and do not change them. "
    "If the tests contradict each other or the docstring, reply instead with one line that starts "
    "with CONTRADICTION: and says how."
)

_ASSERTS = (
    "Write six tests of this function, from its docstring alone: one `assert` line each, with "
    "new and simple inputs, in one Python code block. Do not write the function."
)
_RATE_ANSWER = "Rate this answer from 0 (wrong) to 10 (right and complete). Reply with the number."
_CRITIQUE = "In two sentences, say what is wrong with this answer or missing from it."
_IMPROVE = "Write a better answer to the task. Reply with the answer alone."

# Past the definition, a small model goes on to demonstrate it.
_END_OF_CODE = ("\n```", "\nprint(", "\nassert ", "\nif __name__", "\n# ", "\ndef test")
_REPLY_TOKENS = 400  # for each definition, beyond the length that it has now
_LEAST_ROOM = 200


@dataclass(frozen=True)
class Situation:
    """What a large model's first message says."""

    only: Sequence[Target]  # what --lats-target names
    open_tests: Sequence[str]  # the files that --lats-update-tests opens
    hint: str | None
    failures: str
    shown: Shown
    recent_change: str
    own_change: str  # that the code shown already has


@dataclass(frozen=True)
class NarrowRequest:
    """What a small model is asked."""

    names: Sequence[str]
    path: str
    code: str  # the targets as they stand; empty where none exists
    opening: str  # how the reply may be begun; empty where that cannot be known
    signature: str  # the opening, less decorators and docstring
    excerpts: Sequence[Excerpt]
    is_stub: bool
    retry: bool = False
    hint: str | None = None
    failure: str = ""  # of the code as it is shown
    reflections: Sequence[str] = ()
    refusal: str = ""  # why the last reply could not be used


def first_message(facts: Situation, feedback: Feedback) -> str:
    editable = _ONLY.format(targets=", ".join(map(str, facts.only))) if facts.only else _ANY_PYTHON
    if facts.open_tests:
        editable += _OPEN_TESTS.format(paths=", ".join(facts.open_tests))
    parts = [_RULES.format(editable=editable)]
    if facts.hint:
        parts.append(_HINT.format(hint=facts.hint))
    parts += _code(facts.shown)
    if facts.shown.left_out:
        parts.append(f"{_LEFT_OUT}\n{_by_file(facts.shown.left_out)}")
    if facts.recent_change:
        parts.append(f"{_RECENT}\n{_fenced(facts.recent_change, 'diff')}")
    if facts.own_change:
        parts.append(f"{_OWN_CHANGE}\n{_fenced(facts.own_change, 'diff')}")
    if facts.failures:
        parts.append(f"{_FAILURE}\n{_fenced(facts.failures, '')}")
    if feedback.objection:
        parts.append(objection(feedback))
    else:
        parts += feedback.reflections
    return "\n\n".join(parts)


def outcome(
    *, mended: Sequence[str], broken: Sequence[str], reflection: str, failures: str, shown: Shown
) -> str:
    """The message after a reply whose edits do not pass every test."""
    lines = ["Your edits are applied, and further ones go on top of them."]
    if mended:
        lines.append(f"Now passing: {listed(mended)}")
    if broken:
        lines.append(f"Passed before them, and now failing: {listed(broken)}")
    lines.append(reflection)
    if failures:
        lines.append(_fenced(failures, ""))
    return "\n\n".join(["\n".join(lines), *_code(shown)])


def objection(feedback: Feedback) -> str:
    text = f"Your edits are applied and the tests pass, but: {feedback.objection}"
    return f"{text}\n{_INTENDED}" if feedback.may_be_intended else text


def refused(why: str) -> str:
    return _REFUSED.format(why=why[:_LONGEST_REFUSAL])


def refused_earlier(why: str) -> str:
    return _REFUSED_EARLIER.format(why=why[:_LONGEST_REFUSAL])


def too_many_requests(most: int) -> str:
    return f"Not answered, nor are those after it: a round has at most {most} requests."


def with_answers(message: str, readings: Sequence[Reading], rounds_left: int) -> str:
    parts = [f"{each.request}\n{_fenced(each.answer, '')}" for each in readings]
    budget = "No more requests can be answered."
    if rounds_left:
        budget = f"Rounds of requests left: {rounds_left}."
    return "\n\n".join(filter(None, [message, *parts, budget]))


def _code(shown: Shown) -> list[str]:
    parts = []
    for listing in shown.listings:
        language = "python" if listing.path.endswith(".py") else ""
        closed = f" (not to be edited: {listing.closed})" if listing.closed else ""
        parts.append(f"{listing.path}{closed}\n{_fenced(listing.text, language)}")
    if shown.unwritten:
        parts.append(f"{_UNWRITTEN}\n{_by_file(shown.unwritten)}")
    return parts


def _by_file(targets: Sequence[Target]) -> str:
    names: dict[str, list[str]] = {}
    for target in targets:
        names.setdefault(target.path, []).append(target.qualname or "its top level")
    return "\n".join(f"{path}: {_quoted(each)}" for path, each in names.items())


def for_code(request: NarrowRequest, *, prefills: bool, allowance: int, window: int) -> Prompt:
    """Trims the least useful excerpts to fit ``allowance``, and then anything to fit ``window``."""
    wanted = _REPLY_TOKENS * len(request.names)
    if not request.is_stub:
        wanted += estimate_tokens(request.code)
    if not prefills:
        wanted *= 3  # room for a docstring, helpers and a few words
    prefill = f"```python\n{request.opening}" if prefills else ""
    room = window - max(_LEAST_ROOM, min(wanted, window // 3)) - estimate_tokens(prefill)
    kept = list(request.excerpts)
    size = estimate_tokens(_narrow_text(request, kept, prefills))
    for excerpt in sorted(kept, key=lambda excerpt: excerpt.rank)[::-1]:
        if size <= (min(allowance, room) if excerpt.rank else room):
            break
        kept.remove(excerpt)
        size -= estimate_tokens(excerpt.text)
    text = _narrow_text(request, kept, prefills)
    if estimate_tokens(text) > room:
        raise too_long(", ".join(request.names), window)
    stop = _END_OF_CODE if request.opening else _END_OF_CODE[:1]
    return Prompt(text, prefill, stop, wanted)


def too_long(what: str, window: int) -> Rejected:
    return Rejected(
        f"{what} does not fit the model's window of {window:,} tokens; "
        "use a model with a larger one, and say so with --lats-window."
    )


def _narrow_text(request: NarrowRequest, excerpts: Sequence[Excerpt], prefills: bool) -> str:
    goal = _WRITE if request.is_stub else _FIX
    parts = [goal.format(names=_quoted(request.names), path=request.path)]
    if request.hint:
        parts.append(_HINT.format(hint=request.hint))
    for heading, group in groupby(excerpts, _heading):
        code = "\n".join(excerpt.text for excerpt in group)
        parts.append(f"{heading}\n{_fenced(code)}")
    is_begun = prefills and bool(request.opening)
    if request.code and not (request.is_stub and is_begun):
        code = request.code
        if is_begun:  # the docstring is read once, where the reply begins
            code = code.replace(request.opening.rstrip(), request.signature, 1)
        parts.append(f"{_STUB if request.is_stub else _CODE}\n{_fenced(code)}")
    if request.failure:
        parts.append(f"{_FAILURE}\n{_fenced(request.failure, '')}")
    parts += request.reflections
    if request.refusal:
        parts.append(refused_earlier(request.refusal))
    if request.retry:
        parts.append(_RETRY)
    if not prefills:
        parts.append(_FORMAT)
    return "\n\n".join(parts)


def _heading(excerpt: Excerpt) -> str:
    return _TESTS if excerpt.is_test else _FILE.format(path=excerpt.path)


def for_asserts(header: str, opening: str, hint: str | None) -> Prompt:
    text = _with_hint([_fenced(header), _ASSERTS], hint)
    return Prompt(text, f"```python\nassert{opening}", ("\n```",), 250)


def for_answer(task: str, previous: str | None, reflection: str | None) -> Prompt:
    if previous is None:
        return Prompt(task)
    return Prompt(f"{_answered(task, previous)}\n\n{reflection}\n\n{_IMPROVE}")


def for_answer_rating(task: str, answer: str) -> Prompt:
    text = f"{_answered(task, answer)}\n\n{_RATE_ANSWER}"
    return Prompt(text, "Rating:", ("\n",), max_tokens=64, temperature=0.0)


def for_critique(task: str, answer: str) -> Prompt:
    return Prompt(f"{_answered(task, answer)}\n\n{_CRITIQUE}", max_tokens=150)


def _with_hint(parts: Sequence[str], hint: str | None) -> str:
    if hint:
        parts = [_HINT.format(hint=hint), *parts]
    return "\n\n".join(parts)


def _answered(task: str, answer: str) -> str:
    return f"Task: {task}\n\nAnswer:\n{answer}"


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _fenced(text: str, language: str = "python") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"

"""Everything that is said to a model about a fill, and by ``run_lats``.

A large model is shown the project and chooses where to edit. What stays the same from try to try
comes first, so that a server can cache it.

A small model is shown one place. Where the server continues a reply that we begin, the reply
starts with that place's own header: the model then writes the body at once, and copies nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from pytest_lats.errors import Rejected
from pytest_lats.llm.model import Prompt, estimate_tokens
from pytest_lats.patch.target import Target
from pytest_lats.proposers.model.excerpts import Excerpt
from pytest_lats.proposers.model.packing import Listing
from pytest_lats.proposers.model.reading import Reading

_RULES = """\
Edit a Python project so that its tests pass. Make the smallest change that solves the general \
problem. Never special-case the tests. Tests and settings cannot be edited.

Reply with edits to any files. A few words, and fences, may surround them. Put each block under \
its path:

pkg/module.py
<<<<<<< SEARCH
exact lines of the file, enough to be unique
=======
the new lines
>>>>>>> REPLACE

An empty SEARCH creates a file. Whole definitions in a Python code block under the path also \
work, as does a unified diff. Marks like `# ... line 7:` are not in the files.

To see more first, reply with requests alone, one a line, all at once:
READ: PATH (or PATH::NAME, or PATH:FIRST-LAST)
GREP: TEXT
VALUE: PATH:LINE EXPRESSION (its values at that line in the failing tests; no calls)

If the tests contradict each other or the documentation, or are out of date, reply with one \
line: CONTRADICTION: and how."""
_WRITE = "Write {names} in {path}."
_SUSPECTS = "The fault is likeliest in {names}, but it may lie elsewhere."
_NO_SUSPECTS = "It is not known where the fault lies: read the project to find it."
_ONLY = "Only these may be edited: {targets}."
_HINT = "The user says: {hint}"
_OTHER_FILES = "Other files: {paths}"
_CHANGED = "An earlier try made this change, which the code above already has:"
_READ = "You asked, and were answered:"
_STALE = " (before the change)"
_NO_MORE_READING = "No more requests can be answered: reply with edits."
_REFUSED = "An earlier reply could not be used, and changed nothing. {why}"
_TRY = "This is try {number}."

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
STAND_IN_DOCSTRING = '"""The corrected version."""'

_ASSERTS = (
    "Write six tests of this function, from its docstring alone: one `assert` line each, with "
    "new and simple inputs, in one Python code block. Do not write the function."
)
_RATE_CHANGE = (
    "This change makes the tests pass. Is it the true fix, or does it pass by luck? "
    "Reply with one number, from 0 (luck) to 10 (the true fix)."
)
_RATE_ANSWER = "Rate this answer from 0 (wrong) to 10 (right and complete). Reply with the number."
_CRITIQUE = "In two sentences, say what is wrong with this answer or missing from it."
_IMPROVE = "Write a better answer to the task. Reply with the answer alone."

# Past the definition, a small model goes on to demonstrate it.
_END_OF_CODE = ("\n```", "\nprint(", "\nassert ", "\nif __name__", "\n# ", "\ndef test")
_REPLY_TOKENS = 400  # for each definition, beyond the length that it has now
_LEAST_ROOM = 200
_TEMPERATURE = 0.8


@dataclass(frozen=True)
class Feedback:
    """What earlier tries have shown, for either kind of model."""

    failure: str = ""  # of the code as it is shown
    reflections: Sequence[str] = ()
    refusal: str = ""  # why an earlier reply could not be used
    number: int = 1  # of this try, within its task
    numbered: bool = False  # the prompt says so, and thereby differs from every earlier one

    @property
    def temperature(self) -> float:
        """The first try takes the model's likeliest answer."""
        return 0.0 if self.number == 1 else _TEMPERATURE


@dataclass(frozen=True)
class WideRequest:
    """What a large model is asked."""

    to_write: Sequence[Target]  # empty for a repair
    suspects: Sequence[Target]
    only: Sequence[Target]  # what --lats-target names
    listings: Sequence[Listing]
    other_files: Sequence[str]
    change: str  # the diff that the listings already have
    readings: Sequence[Reading]
    may_read: bool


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


def for_patch(request: WideRequest, feedback: Feedback, hint: str | None, room: int) -> Prompt:
    """``room`` is the most tokens that the reply may take."""
    parts = [_RULES]
    for listing in request.listings:
        language = "python" if listing.path.endswith(".py") else ""
        parts.append(f"{listing.path}\n{_fenced(listing.text, language)}")
    if request.other_files:
        parts.append(_OTHER_FILES.format(paths=", ".join(request.other_files)))
    parts.append(_goal(request))
    if hint:
        parts.append(_HINT.format(hint=hint))
    if request.change:
        parts.append(f"{_CHANGED}\n{_fenced(request.change, 'diff')}")
    if feedback.failure:
        parts.append(f"{_FAILURE}\n{_fenced(feedback.failure, '')}")
    if request.readings:
        parts.append(_READ)
    for reading in request.readings:
        when = _STALE if reading.is_stale else ""
        parts.append(f"{reading.request}{when}\n{_fenced(reading.answer, '')}")
    parts += feedback.reflections
    parts += _closing(feedback)
    if not request.may_read:
        parts.append(_NO_MORE_READING)
    return Prompt("\n\n".join(parts), max_tokens=room, temperature=feedback.temperature)


def _goal(request: WideRequest) -> str:
    if request.to_write:
        by_file = groupby(request.to_write, lambda target: target.path)
        sentences = [
            _WRITE.format(names=_quoted([target.qualname for target in group]), path=path)
            for path, group in by_file
        ]
    elif request.suspects:
        names = _quoted([target.qualname or target.path for target in request.suspects])
        sentences = [_SUSPECTS.format(names=names)]
    else:
        sentences = [_NO_SUSPECTS]
    if request.only:
        sentences.append(_ONLY.format(targets=", ".join(map(str, request.only))))
    return " ".join(sentences)


def for_code(
    request: NarrowRequest,
    feedback: Feedback,
    hint: str | None,
    *,
    prefills: bool,
    allowance: int,
    window: int,
) -> Prompt:
    """Trims the least useful excerpts to fit ``allowance``, and then anything to fit ``window``."""
    wanted = _REPLY_TOKENS * len(request.names)
    if not request.is_stub:
        wanted += estimate_tokens(request.code)
    if not prefills:
        wanted *= 3  # room for a docstring, helpers and a few words
    prefill = f"```python\n{request.opening}" if prefills else ""
    room = window - max(_LEAST_ROOM, min(wanted, window // 3)) - estimate_tokens(prefill)
    kept = list(request.excerpts)
    size = estimate_tokens(_narrow_text(request, feedback, hint, kept, prefills))
    for excerpt in sorted(kept, key=lambda excerpt: excerpt.rank)[::-1]:
        if size <= (min(allowance, room) if excerpt.rank else room):
            break
        kept.remove(excerpt)
        size -= estimate_tokens(excerpt.text)
    text = _narrow_text(request, feedback, hint, kept, prefills)
    if estimate_tokens(text) > room:
        raise too_long(", ".join(request.names), window)
    stop = _END_OF_CODE if request.opening else _END_OF_CODE[:1]
    return Prompt(text, prefill, stop, wanted, feedback.temperature)


def begun_line(indent: str) -> str:
    """A line that is begun for a model, whose tokens take the last space with the next word."""
    return indent[:-1]


def too_long(what: str, window: int) -> Rejected:
    return Rejected(
        f"{what} does not fit the model's window of {window:,} tokens; "
        "use a model with a larger one, and say so with --lats-window."
    )


def _narrow_text(
    request: NarrowRequest,
    feedback: Feedback,
    hint: str | None,
    excerpts: Sequence[Excerpt],
    prefills: bool,
) -> str:
    goal = _WRITE if request.is_stub else _FIX
    parts = [goal.format(names=_quoted(request.names), path=request.path)]
    if hint:
        parts.append(_HINT.format(hint=hint))
    for heading, group in groupby(excerpts, _heading):
        code = "\n".join(excerpt.text for excerpt in group)
        parts.append(f"{heading}\n{_fenced(code)}")
    is_begun = prefills and bool(request.opening)
    if request.code and not (request.is_stub and is_begun):
        code = request.code
        if is_begun:  # the docstring is read once, where the reply begins
            code = code.replace(request.opening.rstrip(), request.signature, 1)
        parts.append(f"{_STUB if request.is_stub else _CODE}\n{_fenced(code)}")
    if feedback.failure:
        parts.append(f"{_FAILURE}\n{_fenced(feedback.failure, '')}")
    parts += feedback.reflections
    parts += _closing(feedback)
    if request.retry:
        parts.append(_RETRY)
    if not prefills:
        parts.append(_FORMAT)
    return "\n\n".join(parts)


def _heading(excerpt: Excerpt) -> str:
    return _TESTS if excerpt.is_test else _FILE.format(path=excerpt.path)


def _closing(feedback: Feedback) -> list[str]:
    parts = []
    if feedback.refusal:
        parts.append(_REFUSED.format(why=feedback.refusal))
    if feedback.numbered:
        parts.append(_TRY.format(number=feedback.number))
    return parts


def for_asserts(header: str, opening: str, hint: str | None) -> Prompt:
    text = _with_hint([_fenced(header), _ASSERTS], hint)
    return Prompt(text, f"```python\nassert{opening}", ("\n```",), 250)


def for_change_rating(code: str, change: str, failure: str, hint: str | None) -> Prompt:
    parts = [_fenced(code), _FAILURE, _fenced(failure, ""), _fenced(change, "diff"), _RATE_CHANGE]
    return Prompt(_with_hint(parts, hint), "Rating:", ("\n",), max_tokens=64, temperature=0.0)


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

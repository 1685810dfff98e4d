"""Everything that is said to a model.

Where the server continues a reply that we begin, the prompt is short and the reply starts with
the target's own header: a small model then writes the body at once, and copies nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from pytest_lats.errors import Rejected
from pytest_lats.llm.model import Prompt, estimate_tokens
from pytest_lats.tasks.excerpts import Excerpt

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
class Request:
    """What one candidate is asked for."""

    names: Sequence[str]
    path: str
    code: str  # the targets as they stand; empty where none exists
    opening: str  # how the reply may be begun; empty where that cannot be known
    signature: str  # the opening, less decorators and docstring
    excerpts: Sequence[Excerpt]
    is_stub: bool
    failure: str = ""  # of ``code``, where it is more than a stub
    reflections: Sequence[str] = ()
    retry: bool = False
    first: bool = False  # the first try takes the model's likeliest answer


def for_code(request: Request, *, prefills: bool, allowance: int, window: int) -> Prompt:
    """Trims the least useful excerpts to fit ``allowance``, and then anything to fit ``window``."""
    wanted = _REPLY_TOKENS * len(request.names) + estimate_tokens(request.code) * (
        not request.is_stub
    )
    wanted *= 1 if prefills else 3  # room for a docstring, helpers and a few words
    prefill = f"```python\n{request.opening}".rstrip() if prefills else ""
    room = window - max(_LEAST_ROOM, min(wanted, window // 3)) - estimate_tokens(prefill)
    kept = list(request.excerpts)
    size = estimate_tokens(_text(request, kept, prefills))
    for excerpt in sorted(kept, key=lambda excerpt: excerpt.rank)[::-1]:
        if size <= (min(allowance, room) if excerpt.rank else room):
            break
        kept.remove(excerpt)
        size -= estimate_tokens(excerpt.text)
    text = _text(request, kept, prefills)
    if estimate_tokens(text) > room:
        raise Rejected(
            f"{', '.join(request.names)} does not fit the model's window of {window:,} tokens; "
            "use a model with a larger one, and say so with --lats-window."
        )
    stop = _END_OF_CODE if request.opening else _END_OF_CODE[:1]
    return Prompt(text, prefill, stop, wanted, 0.0 if request.first else _TEMPERATURE)


def _text(request: Request, excerpts: Sequence[Excerpt], prefills: bool) -> str:
    names = ", ".join(f"`{name}`" for name in request.names)
    parts = [(_WRITE if request.is_stub else _FIX).format(names=names, path=request.path)]
    for (is_test, path), group in groupby(excerpts, lambda e: (e.is_test, e.is_test or e.path)):
        code = "\n".join(excerpt.text for excerpt in group)
        parts.append(f"{_TESTS if is_test else _FILE.format(path=path)}\n{_fenced(code)}")
    if request.code and not (request.is_stub and prefills and request.opening):
        code = request.code
        if prefills and request.opening:  # the docstring is read once, where the reply begins
            code = code.replace(request.opening.rstrip(), request.signature, 1)
        parts.append(f"{_STUB if request.is_stub else _CODE}\n{_fenced(code)}")
    if request.failure:
        parts.append(f"{_FAILURE}\n{_fenced(request.failure, '')}")
    parts += [*request.reflections, *[_RETRY] * request.retry, *[_FORMAT] * (not prefills)]
    return "\n\n".join(parts)


def for_asserts(header: str, opening: str) -> Prompt:
    return Prompt(
        f"{_fenced(header)}\n\n{_ASSERTS}", f"```python\nassert{opening}", ("\n```",), 250
    )


def for_change_rating(code: str, change: str, failure: str) -> Prompt:
    parts = [_fenced(code), _FAILURE, _fenced(failure, ""), _fenced(change, "diff"), _RATE_CHANGE]
    return Prompt("\n\n".join(parts), "Rating:", ("\n",), max_tokens=64, temperature=0.0)


def for_answer(task: str, previous: str | None, reflection: str | None) -> Prompt:
    if previous is None:
        return Prompt(task)
    return Prompt(f"{_answered(task, previous)}\n\n{reflection}\n\n{_IMPROVE}")


def for_answer_rating(task: str, answer: str) -> Prompt:
    text = f"{_answered(task, answer)}\n\n{_RATE_ANSWER}"
    return Prompt(text, "Rating:", ("\n",), max_tokens=64, temperature=0.0)


def for_critique(task: str, answer: str) -> Prompt:
    return Prompt(f"{_answered(task, answer)}\n\n{_CRITIQUE}", max_tokens=150)


def _answered(task: str, answer: str) -> str:
    return f"Task: {task}\n\nAnswer:\n{answer}"


def _fenced(text: str, language: str = "python") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"

"""From a traceback to a few sentences on what went wrong."""

import re
from collections.abc import Callable, Iterable

from pytest_lats.worker.outcomes import Failure, Frame, Outcome

_MAX_FAILURES = 3
_MAX_LINES, _MAX_WIDTH = 12, 200
# What differs from run to run would keep a cached reply from being found again.
_VOLATILE = re.compile(r"(?<= at 0x)[0-9a-fA-F]+|\S*pytest-lats-\w+\S*?pytest-\d+")
_COMPARED = re.compile(r"assert (.+?) (?:==|is) (.+)")

LineAt = Callable[[Frame], str]  # the source of a frame's line, or "" outside the edited files


def traceback_of(outcomes: Iterable[Outcome], line_at: LineAt, limit: int = _MAX_FAILURES) -> str:
    """The first few failures, briefly."""
    parts = []
    for outcome, failure in _failures(outcomes)[:limit]:
        check = next((check for check in outcome.checks if check.message), None)
        frames = [frame for frame in failure.frames if line_at(frame)][-2:]
        lines = [check.text if check else outcome.id]
        lines += [f"{f.path}:{f.line} in {f.function}: {line_at(f)}" for f in dict.fromkeys(frames)]
        lines += _clipped(failure.message).split("\n")
        if failure.output:
            lines += ["It printed:", *failure.output.strip().split("\n")[-3:]]
        parts.append("\n".join(line[:_MAX_WIDTH] for line in lines))
    return _VOLATILE.sub("...", "\n\n".join(parts))


def reflect(outcomes: Iterable[Outcome], line_at: LineAt) -> str:
    sentences: list[str] = []
    for outcome, failure in _failures(outcomes):
        place = next((line_at(f) for f in reversed(failure.frames) if line_at(f)), "")
        first = failure.message.partition("\n")[0][:_MAX_WIDTH]
        failed = [check for check in outcome.checks if check.message]
        if failure.kind == "Timeout":
            sentences.append(f"It never finishes{f' near `{place}`' if place else ''}.")
        elif place and failed and (wanted := _COMPARED.fullmatch(failed[0].text)):
            call, value = (text[:_MAX_WIDTH] for text in wanted.groups())
            sentences.append(f"`{call}` raises {first}, but it should give {value}.")
        elif place:
            sentences.append(f"`{place}` raises {first}.")
        else:
            sentences += [_about(check.text, check.message) for check in failed]
            sentences += [] if failed else [f"{outcome.id} fails with {first}."]
    text = " ".join(list(dict.fromkeys(sentences))[:_MAX_FAILURES])
    return _VOLATILE.sub("...", text) or "The tests did not run to their end."


def _about(check: str, message: str) -> str:
    reason = message.partition("\n")[0].removeprefix("AssertionError: ")
    source, values = _COMPARED.fullmatch(check), _COMPARED.search(message)
    if source and values and source[1] != values[1] and not values[2].startswith("not "):
        call, got, wanted = (text[:_MAX_WIDTH] for text in (source[1], *values.groups()))
        return f"`{call}` gives {got}, but it should give {wanted}."
    return f"`{check[:_MAX_WIDTH]}` fails: {reason[:_MAX_WIDTH]}."


def _failures(outcomes: Iterable[Outcome]) -> list[tuple[Outcome, Failure]]:
    return [(outcome, outcome.failure) for outcome in outcomes if outcome.failure]


def _clipped(message: str) -> str:
    lines = [line for line in message.split("\n") if line.strip() and "Use -v" not in line]
    return "\n".join(lines[:_MAX_LINES])

"""From a traceback to a few sentences on what went wrong."""

import re

from pytest_lats.proposers.model.spans import is_text
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Failure, Frame, Outcome, Run

_MAX_FAILURES = 3
_MAX_LINES, _MAX_WIDTH = 12, 200
_BRIEF_FRAMES, _FULL_FRAMES = 2, 6
# What differs from run to run would keep a cached reply from being found again.
_VOLATILE = re.compile(r"(?<= at 0x)[0-9a-fA-F]+|[^\s'\"]*pytest-of-\S*?pytest-\d+")
_COMPARED = re.compile(r"assert (.+?) (?:==|is) (.+)")


def brief_traceback(run: Run, sources: Sources) -> str:
    """The first failure, in as few words as a small model needs."""
    parts = []
    for outcome, failure in _failures(run)[:1]:
        failed = [check.text for check in outcome.checks if check.message]
        parts.append(_described(failed[:1] or [outcome.id], failure, sources, _BRIEF_FRAMES))
    return _VOLATILE.sub("...", "".join(parts))


def full_traceback(run: Run, sources: Sources) -> str:
    """The first few failures, each under its test's id."""
    failures, parts = _failures(run), []
    for outcome, failure in failures[:_MAX_FAILURES]:
        failed = [check.text for check in outcome.checks if check.message]
        parts.append(_described([outcome.id, *failed[:1]], failure, sources, _FULL_FRAMES))
    if len(failures) > _MAX_FAILURES:
        parts.append(f"{len(failures) - _MAX_FAILURES} more fail.")
    return _VOLATILE.sub("...", "\n\n".join(parts))


def reflect(run: Run, sources: Sources) -> str:
    sentences: list[str] = []
    for outcome, failure in _failures(run):
        lines = (_line_at(frame, sources) for frame in reversed(failure.frames))
        place = next(filter(None, lines), "")
        first = failure.message.partition("\n")[0][:_MAX_WIDTH]
        failed = [check for check in outcome.checks if check.message]
        if failure.kind == "Timeout":
            sentences.append(f"It never finishes{f' near `{place}`' if place else ''}.")
        elif place and failed and (wanted := _COMPARED.fullmatch(failed[0].text)):
            call, value = (text[:_MAX_WIDTH] for text in wanted.groups())
            sentences.append(f"`{call}` raises {first}, but it should give {value}.")
        elif place:
            sentences.append(f"`{place}` raises {first}.")
        elif failed:
            sentences += [_about(check.text, check.message) for check in failed]
        else:
            sentences.append(f"{outcome.id} fails with {first}.")
    text = " ".join(list(dict.fromkeys(sentences))[:_MAX_FAILURES])
    return _VOLATILE.sub("...", text) or "The tests did not run to their end."


def _described(heading: list[str], failure: Failure, sources: Sources, most_frames: int) -> str:
    frames = [frame for frame in dict.fromkeys(failure.frames) if _line_at(frame, sources)]
    lines = list(heading)
    for frame in frames[-most_frames:]:
        lines.append(f"{frame.path}:{frame.line} in {frame.function}: {_line_at(frame, sources)}")
    said = [line for line in failure.message.split("\n") if line.strip() and "Use -v" not in line]
    lines += said[:_MAX_LINES]
    if failure.output:
        lines += ["It printed:", *failure.output.strip().split("\n")[-3:]]
    return "\n".join(line[:_MAX_WIDTH] for line in lines)


def _line_at(frame: Frame, sources: Sources) -> str:
    """The source of a frame's line, or nothing outside the code under test."""
    file = sources[frame.path]
    if not (sources.is_project_code(frame.path) and is_text(file)):
        return ""
    return "".join(file.lines[frame.line - 1 : frame.line]).strip()


def _about(check: str, message: str) -> str:
    reason = message.partition("\n")[0].removeprefix("AssertionError: ")
    source, values = _COMPARED.fullmatch(check), _COMPARED.search(message)
    if source and values and source[1] != values[1] and not values[2].startswith("not "):
        call, got, wanted = (text[:_MAX_WIDTH] for text in (source[1], *values.groups()))
        return f"`{call}` gives {got}, but it should give {wanted}."
    return f"`{check[:_MAX_WIDTH]}` fails: {reason[:_MAX_WIDTH]}."


def _failures(run: Run) -> list[tuple[Outcome, Failure]]:
    return [(outcome, outcome.failure) for outcome in run.outcomes.values() if outcome.failure]

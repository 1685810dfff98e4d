"""From a run's failures to what a model is told of them.

The paper asks the model to reflect on a failure. Here the reflection is computed from the
traceback, so it costs no request.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

from pytest_lats.phrases import some
from pytest_lats.proposers.model.spans import is_text
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Failure, Frame, Outcome, Run

# A model can act on about three failures at once, and more of them crowd out the code.
_MAX_FAILURES = 3
_MAX_ALIKE, _MAX_NAMED = 4, 10  # further failures that get a line, or only their names
_MAX_LINES, _MAX_WIDTH = 12, 200  # of one failure's message
_BRIEF_FRAMES, _FULL_FRAMES = 2, 5  # the innermost ones
# What differs from run to run would keep a cached reply from being found again.
_VOLATILE = re.compile(r"(?<= at 0x)[0-9a-fA-F]+|[^\s'\"]*pytest-of-\S*?pytest-\d+")
_COMPARED = re.compile(r"assert (.+?) (?:==|is) (.+)")


def brief_traceback(run: Run, sources: Sources) -> str:
    """The first failure, in as few words as a small model needs."""
    for outcome, failure in _failures(run):
        heading = _first_failed_check(outcome) or [outcome.id]
        return _described(heading, failure, sources, _BRIEF_FRAMES)
    return ""


def failures_by_cause(run: Run, sources: Sources, causes: int = 1) -> str:
    """One failure of each cause in full, and the others by name. ``causes`` is a guess at those."""
    by_cause: dict[Hashable, list[tuple[Outcome, Failure]]] = defaultdict(list)
    for outcome, failure in _failures(run):
        by_cause[_cause(outcome, failure, sources)].append((outcome, failure))
    groups, most = list(by_cause.values()), _MAX_FAILURES + causes - 1
    parts, unnamed = [], []
    for (outcome, failure), *alike in groups[:most]:
        heading = [outcome.id, *_first_failed_check(outcome)]
        lines = [_described(heading, failure, sources, _FULL_FRAMES)]
        seen = {_first_line(failure)}
        for other, its_failure in alike:
            # The same check with other values says more of what is wanted.
            if len(seen) <= _MAX_ALIKE and _first_line(its_failure) not in seen:
                seen.add(_first_line(its_failure))
                lines.append(f"Likewise {_short_name(other)}: {_first_line(its_failure)}")
            else:
                unnamed.append(other)
        parts.append("\n".join(lines))
    unnamed[:0] = [outcome for group in groups[most:] for outcome, _ in group]
    if unnamed:
        parts.append(f"Also failing: {listed([_short_name(each) for each in unnamed])}")
    return "\n\n".join(parts)


def listed(names: Sequence[str]) -> str:
    return some(names, _MAX_NAMED)


def reflect(run: Run, sources: Sources) -> str:
    """A sentence for each of the first few things that went wrong."""
    sentences: list[str] = []
    for outcome, failure in _failures(run):
        lines = (_line_at(frame, sources) for frame in reversed(failure.frames))
        place, first = next(filter(None, lines), ""), _first_line(failure)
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


def _cause(outcome: Outcome, failure: Failure, sources: Sources) -> Hashable:
    """The line of the project that raised, or else the test function whose check failed."""
    inside = [frame for frame in failure.frames if _line_at(frame, sources)]
    if inside:
        return failure.kind, inside[-1]
    return failure.kind, outcome.id.partition("[")[0]


def _described(heading: list[str], failure: Failure, sources: Sources, most_frames: int) -> str:
    frames = [frame for frame in dict.fromkeys(failure.frames) if _line_at(frame, sources)]
    lines = list(heading)
    for frame in frames[-most_frames:]:
        lines.append(f"{frame.path}:{frame.line} in {frame.function}: {_line_at(frame, sources)}")
    said = [line for line in failure.message.split("\n") if line.strip() and "Use -v" not in line]
    lines += said[:_MAX_LINES]
    if failure.output:
        lines += ["It printed:", *failure.output.strip().split("\n")[-3:]]
    return _VOLATILE.sub("...", "\n".join(line[:_MAX_WIDTH] for line in lines))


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


def _first_failed_check(outcome: Outcome) -> list[str]:
    return [check.text for check in outcome.checks if check.message][:1]


def _first_line(failure: Failure) -> str:
    return _VOLATILE.sub("...", failure.message.partition("\n")[0])[:_MAX_WIDTH]


def _short_name(outcome: Outcome) -> str:
    return outcome.id.split("::", 1)[-1][:_MAX_WIDTH]


def _failures(run: Run) -> list[tuple[Outcome, Failure]]:
    return [(outcome, outcome.failure) for outcome in run.outcomes.values() if outcome.failure]

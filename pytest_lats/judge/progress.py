"""One failure can hide another, so a candidate may be better than its reward shows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pytest_lats.judge.reward import outcomes_of
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Failure, Frame, Outcome, Run


@dataclass(frozen=True)
class RunOf:
    """A run, and the program that it ran."""

    run: Run
    sources: Sources


def gets_further(
    before: RunOf, after: RunOf, changed: Mapping[str, Collection[int]], *, is_repair: bool
) -> bool:
    """Whether a test got past its failure, and now fails in code that the patch did not write.

    ``changed`` holds the lines that it wrote. New code is wrong more often than the code after
    it, so only in a repair does a wrong result in place of a crash count too.
    """
    for was in before.run.outcomes.values():
        for now in outcomes_of(was.id, after.run):
            if not (was.failure and now.failure) or now.hangs:
                continue
            crash = _last_frame(now.failure, after.sources)
            if crash and crash.line in changed.get(crash.path, ()):
                continue
            # This failure is placed at `with pytest.raises`, so a crash in its block seems later.
            if crash and "DID NOT RAISE" in was.failure.message:
                continue
            if not was.collected and now.collected:
                return True
            old_crash = _last_frame(was.failure, before.sources)
            if crash and old_crash and _site(crash, after) != _site(old_crash, before):
                return True
            if is_repair and old_crash and now.failure.kind == "AssertionError" and not crash:
                return True
            if (crash or is_repair) and _test_line(now) > _test_line(was):
                return True
    return False


def _last_frame(failure: Failure, sources: Sources) -> Frame | None:
    frames = reversed(failure.frames)
    return next((frame for frame in frames if sources.is_project_code(frame.path)), None)


def _site(frame: Frame, of: RunOf) -> tuple[str, str, bytes]:
    """A line by its text, since a patch moves the lines after it."""
    lines = of.sources[frame.path].data.splitlines()
    return frame.path, frame.function, b"".join(lines[frame.line - 1 : frame.line]).strip()


def _test_line(outcome: Outcome) -> int:
    frames = outcome.failure.frames if outcome.failure else ()
    own = (frame.line for frame in frames if outcome.place and frame.path == outcome.place.path)
    return next(own, 0)

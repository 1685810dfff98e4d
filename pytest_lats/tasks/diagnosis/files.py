"""Failures that come from a file that the test loaded. Each trial takes some files away."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path, PurePosixPath

from pytest_lats.patch.target import Target
from pytest_lats.phrases import some
from pytest_lats.tasks.changes import tracked_files
from pytest_lats.tasks.diagnosis.trial import Explanation, Rerun, Trial, Trials
from pytest_lats.tasks.planner import Planner
from pytest_lats.worker.outcomes import Outcome

_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1"  # its first line, by the spec
_MOST_FILES = 5  # of those that one test saw, to take away one at a time
_MOST_NAMED = 3  # files in one sentence


def lfs_pointers(failing: Sequence[Outcome], planner: Planner) -> Trials:
    """Git LFS leaves a few lines of text in place of a file that was never fetched."""
    root = planner.project.root
    seen = {path for outcome in failing for path in outcome.files_seen}
    paths = seen.intersection(planner.project.entries) | tracked_files(root, ":(attr:filter=lfs)")
    if pointers := tuple(sorted(path for path in paths if _is_pointer(root / path))):
        for outcome in failing:
            yield _WithoutPointers(removed=pointers), outcome


@dataclass(frozen=True)
class _WithoutPointers(Trial):
    def explain(self, rerun: Rerun, planner: Planner) -> Explanation | None:
        """What is read on import, by C code or by a child process shows only by its absence."""
        after = rerun.after.failure
        error = after.message + after.output if after and rerun.fails_elsewhere else ""
        read = [p for p in self.removed if p in rerun.before.files_seen or Path(p).name in error]
        if not read:
            return None
        return Explanation(
            f"It reads {some(read, _MOST_NAMED)}, which is only a Git LFS pointer to the real "
            "file: run `git lfs pull`, and run again."
        )


def _is_pointer(file: Path) -> bool:
    try:
        with file.open("rb") as opened:
            return opened.read(len(_LFS_POINTER)) == _LFS_POINTER
    except OSError:  # a folder, or a file that has been deleted
        return False


def compiled_twins(failing: Sequence[Outcome], planner: Planner) -> Trials:
    """Python imports a built extension before the source beside it, so no edit would ever run."""
    built = (path for path in planner.project.entries if path.endswith(tuple(EXTENSION_SUFFIXES)))
    if twins := tuple(path for path in built if _source_of(path) in planner.sources):
        for outcome in failing:
            yield _WithoutExtensions(removed=twins), outcome


@dataclass(frozen=True)
class _WithoutExtensions(Trial):
    def explain(self, rerun: Rerun, planner: Planner) -> Explanation | None:
        used = [p for p in self.removed if planner.uses(rerun.after, [Target(_source_of(p))])]
        if not used and not rerun.passes:
            return None
        used = used or [*self.removed]
        found = f"Python imports {some(used, _MOST_NAMED)} in place of {_source_of(used[0])}"
        if rerun.passes:
            return Explanation(f"{found}, with which it passes: build again.")
        return Explanation(
            f"{found}, so no edit to the source would run: delete what was built, run again, and "
            "then build again."
        )


def _source_of(extension: str) -> str:
    file = PurePosixPath(extension)
    return str(file.with_name(file.name.partition(".")[0] + ".py"))


def leftovers(failing: Sequence[Outcome], planner: Planner) -> Trials:
    """An earlier run may have left any file or folder that is neither code nor named for edits."""
    seen = {path for outcome in failing for path in outcome.files_seen}
    suspected = {path for path in seen if _may_be_left_over(path, planner)}
    in_git = map(PurePosixPath, tracked_files(planner.project.root) if suspected else ())
    tracked = {str(place) for file in in_git for place in (file, *file.parents)}
    for outcome in failing:
        paths = [path for path in outcome.files_seen if path in suspected]
        message = outcome.failure.message if outcome.failure else ""
        paths.sort(key=lambda path: (path in tracked, Path(path).name not in message))
        for path in paths[:_MOST_FILES]:
            yield _WithoutLeftovers(removed=(path,), is_tracked=path in tracked), outcome
        # A run may leave several, any of which fails the next.
        if len(untracked := tuple(path for path in paths if path not in tracked)) > 1:
            yield _WithoutLeftovers(removed=untracked), outcome


@dataclass(frozen=True)
class _WithoutLeftovers(Trial):
    is_tracked: bool = False

    def explain(self, rerun: Rerun, planner: Planner) -> Explanation | None:
        """Passing without a file proves little, since the bug may be in the code that reads it."""
        if not rerun.passes:
            return None
        root, found = planner.project.root, f"passes once {some(self.removed, _MOST_NAMED)} is gone"
        for written in map(Target, rerun.after.files_written):
            if any(written.within(Target(path)) for path in self.removed):
                return Explanation(
                    f"It {found}, which an earlier run of it left behind: delete that, and have "
                    "the test clean up or write under tmp_path."
                )
        if self.is_tracked:
            return None
        if tracked_files(root):
            return Explanation(
                f"It {found}, which git does not track, so a clean checkout passes: delete that, "
                "or `git add` it if the code should cope with it."
            )
        if not any((root / path).lstat().st_size for path in self.removed):
            return Explanation(
                f"It {found}, which is empty, as a lock is: delete it and run again."
            )
        return Explanation(
            f"The test also {found}: check that it is not left over.", clears_the_code=False
        )


def _may_be_left_over(path: str, planner: Planner) -> bool:
    if Path(path).is_absolute() or path == "." or path.endswith(".py"):
        return False
    if (planner.project.root / path).is_dir():
        return not any(source.startswith(f"{path}/") for source in planner.sources.files)
    return (planner.project.root / path).exists() and not planner.access.can_edit(path)

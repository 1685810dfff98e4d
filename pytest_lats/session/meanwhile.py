"""Notice files that were saved while a job ran. What it verified was the project without them."""

from contextlib import suppress

from pytest_lats.executors.project import Project


class Snapshot:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._stamps: dict[str, tuple[int, int]] = {}
        for path in project.entries:
            file = project.root / path
            with suppress(OSError):  # a link to nothing, or a file that has just gone
                if not file.is_dir():
                    status = file.stat()
                    self._stamps[path] = status.st_size, status.st_mtime_ns

    def changed_sources(self, later: "Snapshot") -> list[str]:
        old, new = self.project.sources, later.project.sources
        return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))

    def changed_files(self, later: "Snapshot") -> list[str]:
        return sorted({path for path, _ in self._stamps.items() ^ later._stamps.items()})

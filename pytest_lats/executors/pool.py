"""The older face of the local executor, until the last of its users has moved."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from pytest_lats.executors.executor import end_alike
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.patch.patch import Files as Files
from pytest_lats.worker import protocol
from pytest_lats.worker.legacy import EntryProbe
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.protocol import RunRequest, Selection

Tests = Sequence[str] | Selection | Literal["selected"] | None
Probe = EntryProbe


class Runner(LocalExecutor):
    @property
    def workers(self) -> int:
        return self.capacity

    def run(
        self,
        files: Files,
        tests: Tests,
        *,
        timeout: float,
        patience: float | None = None,
        coverage: bool = False,
        probe: Probe | None = None,
    ) -> Run:
        request = RunRequest(files, _selection(tests), timeout, patience, coverage, probe)
        return self.submit(request).result()

    def call(self, files: Files, probe: Probe, *, timeout: float) -> Run:
        return self.run(files, Selection.NO_SESSION, timeout=timeout, probe=probe)

    def verify(
        self,
        files: Files,
        tests: Tests,
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        probe: protocol.Probe | None = None,
    ) -> Run:
        return super().verify(files, _selection(tests), timeout=timeout, env=env, probe=probe)

    def rerun(  # type: ignore[override]
        self, files: Files, tests: Sequence[str], before: Run, *, timeout: float, patience: float
    ) -> Run:
        return super().rerun(RunRequest(files, tests, timeout, patience), before)

    def can_share(self, run: Callable[[], Run], before: Run) -> bool:
        with ThreadPoolExecutor(self.capacity) as threads:
            for _ in range(2):
                runs = list(threads.map(lambda _: run(), range(self.capacity)))
                if not all(end_alike(result, before) for result in runs):
                    self.capacity = 1
                    return False
        return True


def _selection(tests: Tests) -> Sequence[str] | Selection:
    if tests is None:
        return Selection.WHOLE_SUITE
    if isinstance(tests, Selection):
        return tests
    return Selection.USERS if tests == "selected" else list(tests)

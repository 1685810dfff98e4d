"""One request's pytest session: the plugins that it needs, and its end."""

import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import pytest

from pytest_lats.worker.messages import Imported, Start
from pytest_lats.worker.protocol import Emit, RunRequest
from pytest_lats.worker.session.options import Options
from pytest_lats.worker.session.paths import CopyPaths
from pytest_lats.worker.session.recorder import OutcomeRecorder
from pytest_lats.worker.session.tally import Tally

if TYPE_CHECKING:
    from pytest_lats.worker.session.lines import LineRecorder


class SessionRun:
    def __init__(
        self,
        start: Start,
        request: RunRequest,
        probe_plugin: object,
        paths: CopyPaths,
        emit: Emit,
        finish: Callable[[int], NoReturn],
    ) -> None:
        self._start, self._request, self._probe_plugin = start, request, probe_plugin
        self._paths, self._emit, self._finish = paths, emit, finish
        self._lines: LineRecorder | None = None
        self._modules_before = set(sys.modules)

    def attach(self, config: pytest.Config) -> None:
        """Join a session that is about to load its first conftest.py."""
        request, paths, register = self._request, self._paths, config.pluginmanager.register
        options = Options(request.tests, paths, instrument=self._start.instrument)
        options.before_conftests(config)
        tally = None
        if self._start.instrument:
            tally = Tally()
            tally.install(Path(paths.root))
        register(self, "lats-run")
        register(options, "lats-options")
        register(OutcomeRecorder(request, paths, tally, self._emit), "lats-recorder")
        if self._probe_plugin is not None:
            register(self._probe_plugin, "lats-probe")
        if request.coverage:
            from pytest_lats.worker.session.lines import LineRecorder

            self._lines = LineRecorder(paths)
            register(self._lines, "lats-lines")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        with suppress(session.Failed):
            yield
        if self._lines:
            self._emit(self._lines.stop())
        if self._start.list_imports:
            self._emit(Imported(self._outside_modules()))
        if self._start.instrument:
            # Every fixture has been torn down; summaries and a last collection are wasted here.
            self._finish(1 if session.testsfailed else 0)
        return True

    def _outside_modules(self) -> tuple[str, ...]:
        """The modules that this run imported, less any package with a part in the project."""
        origins = {}
        for name, module in list(sys.modules.items()):
            spec = getattr(module, "__spec__", None)
            if spec and name not in self._modules_before:
                origins[spec.name] = getattr(spec, "origin", None)
        located = {name: origin for name, origin in origins.items() if isinstance(origin, str)}
        ours = {name.partition(".")[0] for name in located if self._paths.holds(located[name])}
        return tuple(name for name in located if name.partition(".")[0] not in ours)

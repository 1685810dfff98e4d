"""One request's pytest session: the plugins that it needs, and its end."""

import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import pytest

from pytest_lats.worker.messages import OutsideModules, Setup, Start, UnderThreshold
from pytest_lats.worker.protocol import Emit, RunRequest
from pytest_lats.worker.session.ids import RootedIds
from pytest_lats.worker.session.options import Options
from pytest_lats.worker.session.paths import CopyPaths
from pytest_lats.worker.session.recorder import OutcomeRecorder
from pytest_lats.worker.session.tally import Tally

if TYPE_CHECKING:
    from pytest_lats.worker.tracing.recorder import TraceRecorder


class SessionRun:
    def __init__(
        self,
        setup: Setup,
        start: Start,
        request: RunRequest,
        probe_plugin: object,
        emit: Emit,
        finish: Callable[[int], NoReturn],
    ) -> None:
        self._setup, self._start, self._request = setup, start, request
        self._probe_plugin, self._emit, self._finish = probe_plugin, emit, finish
        self._paths = CopyPaths(setup.root, setup.origin)
        self._traces: TraceRecorder | None = None
        if request.coverage:
            from pytest_lats.worker.tracing import recorder

            self._traces = recorder.TraceRecorder(self._paths)
        # Touching every name makes a fork copy the pages that they lie in.
        self._modules_before = set(sys.modules) if start.list_imports else set()

    def attach(self, config: pytest.Config) -> None:
        """Join a session that is about to load its first conftest.py."""
        request, paths, register = self._request, self._paths, config.pluginmanager.register
        options = Options(request.tests, self._setup, instrument=self._start.instrument)
        options.before_conftests(config)
        tally = None
        if self._start.instrument:
            tally = Tally(self._traces)
            tally.install(Path(paths.root))
        register(self, "lats-run")
        register(options, "lats-options")
        register(RootedIds(Path(self._setup.users_rootdir), paths.to_origin), "lats-ids")
        register(OutcomeRecorder(request, paths, tally, self._emit), "lats-recorder")
        if self._probe_plugin is not None:
            register(self._probe_plugin, "lats-probe")
        if self._traces:
            register(self._traces, "lats-traces")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        with suppress(session.Failed):
            yield
        if self._traces:
            self._emit(self._traces.finish())
        if self._start.list_imports:
            self._emit(OutsideModules(self._outside_modules()))
        if self._start.instrument:
            # Every fixture has been torn down; summaries and a last collection are wasted here.
            self._finish(1 if session.testsfailed else 0)
        self._report_threshold(session.config)
        return True

    def _report_threshold(self, config: pytest.Config) -> None:
        pytest_cov = config.pluginmanager.get_plugin("_cov")
        if pytest_cov is None or pytest_cov.cov_total is None:
            return
        total, least = pytest_cov.cov_total, pytest_cov.options.cov_fail_under
        precision = getattr(pytest_cov.options, "cov_precision", None) or 0
        if least and (total < 100 if least == 100 else round(total, precision) < least):
            message = f"Coverage is {total:.2f}%, under your threshold of {least:g}%."
            self._emit(UnderThreshold(message))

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

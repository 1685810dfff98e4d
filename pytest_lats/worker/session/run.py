"""One request's pytest session: the plugins that it needs, and its end."""

from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import pytest

from pytest_lats.worker.messages import OutsideModules, Setup, Start, UnderThreshold
from pytest_lats.worker.protocol import Emit, RunRequest
from pytest_lats.worker.session.ids import COPY_PATHS, RootedIds
from pytest_lats.worker.session.options import Options
from pytest_lats.worker.session.paths import CopyPaths, module_origins
from pytest_lats.worker.session.recorder import OutcomeRecorder
from pytest_lats.worker.session.tally import Tally

if TYPE_CHECKING:
    from pytest_lats.worker.tracing.recorder import TraceRecorder


class SessionRun:
    """A plugin. It is registered before there is a request, so that no fork has to do that."""

    _start: Start

    def __init__(self, setup: Setup, emit: Emit, finish: Callable[[int], NoReturn]) -> None:
        self._setup, self._emit, self._finish = setup, emit, finish
        self._paths = CopyPaths(setup.root, setup.origin)
        self._options = Options(setup)
        self._recorder = OutcomeRecorder(self._paths, emit)
        self._probe_plugin: object = None
        self._traces: TraceRecorder | None = None
        self._modules_before: set[str] = set()

    def register(self, config: pytest.Config) -> None:
        """Add the plugins that every request needs."""
        config.stash[COPY_PATHS] = self._paths
        register = config.pluginmanager.register
        register(self, "lats-run")
        register(self._options, "lats-options")
        register(RootedIds(Path(self._setup.users_rootdir), self._paths.to_origin), "lats-ids")
        register(self._recorder, "lats-recorder")

    def begin(self, start: Start, request: RunRequest, probe_plugin: object) -> None:
        """Take up a request, before any of the project's code has run."""
        self._start, self._probe_plugin = start, probe_plugin
        self._options.tests = request.tests
        self._options.instrument = start.instrument
        self._recorder.request = request
        if request.coverage:
            from pytest_lats.worker.tracing import recorder

            self._traces = recorder.TraceRecorder(self._paths)
        if start.list_imports:
            self._modules_before = set(module_origins())

    def before_conftests(self, config: pytest.Config) -> None:
        """Add what this request needs, as the session is about to load its first conftest.py."""
        self._options.before_conftests(config)
        if self._start.instrument:
            self._recorder.tally = Tally(self._traces)
            self._recorder.tally.install(Path(self._paths.root))
        if self._probe_plugin is not None:
            config.pluginmanager.register(self._probe_plugin, "lats-probe")
        if self._traces:
            config.pluginmanager.register(self._traces, "lats-traces")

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
        if not least:
            return
        # As coverage.py decides it: rounding may reach any threshold but 100%.
        reached = total if least == 100 else round(total, precision)
        if reached < least:
            message = f"Coverage is {total:.2f}%, under your threshold of {least:g}%."
            self._emit(UnderThreshold(message))

    def _outside_modules(self) -> tuple[str, ...]:
        """The modules that this run imported, less any package with a part in the project."""
        origins = module_origins()
        ours = {name.partition(".")[0] for name in origins if self._paths.holds(origins[name])}
        new = [name for name in origins if name not in self._modules_before]
        return tuple(name for name in new if name.partition(".")[0] not in ours)

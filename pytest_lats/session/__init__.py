"""pytest's reports in, a result out."""

import gc
import json
import signal
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace

import pytest

from pytest_lats import settings as configuration
from pytest_lats.compat import no_warnings
from pytest_lats.errors import LatsError, SettingsError, Stop
from pytest_lats.executors.cluster import check_cluster, open_cluster
from pytest_lats.executors.command import Command
from pytest_lats.executors.executor import Executor
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.fill.combine import keep_only
from pytest_lats.fill.job import Fill
from pytest_lats.fill.survey import tests_to_trace
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import open_model
from pytest_lats.patch.apply import apply
from pytest_lats.patch.diff import diff
from pytest_lats.patch.patch import Files
from pytest_lats.report import review
from pytest_lats.report.document import to_json
from pytest_lats.report.outputs import Outputs, check_outputs, rerun_order
from pytest_lats.report.terminal import Display, plain
from pytest_lats.result import Result
from pytest_lats.session.interrupts import HangGuard, on_signals
from pytest_lats.session.reports import Reports
from pytest_lats.tasks.changes import checkout
from pytest_lats.tasks.named import named_targets
from pytest_lats.worker.outcomes import Status
from pytest_lats.worker.protocol import Selection
from pytest_lats.worker.session.ids import RootedIds


def register(config: pytest.Config, environ: Mapping[str, str], sys_path: tuple[str, ...]) -> None:
    """Check the settings before any test runs, and join the session."""
    names = (field.name for field in fields(configuration.Settings))
    try:
        settings = configuration.load(
            {n: config.getoption(f"lats_{n}", None) for n in names}, config.rootpath
        )
        config.pluginmanager.register(HangGuard(settings.timeout or settings.max_time / 4))
        config.pluginmanager.register(RootedIds(config.rootpath))
        if not hasattr(config, "workerinput"):  # under xdist, only the controller searches
            command = Command.from_config(config, environ, sys_path)
            config.pluginmanager.register(Session(config, settings, command), "lats-session")
    except LatsError as error:
        raise pytest.UsageError(plain(str(error))) from None


@dataclass(frozen=True)
class _Done:
    result: Result
    files: Files  # to write
    is_clean: bool  # they leave nothing to do


class Session:
    def __init__(
        self, config: pytest.Config, settings: configuration.Settings, command: Command
    ) -> None:
        self._config, self._settings, self._command = config, settings, command
        self._root = command.root
        self._suite: str | None = config.option.lats_suite
        self._display = Display(config.pluginmanager.get_plugin("terminalreporter"))
        self._outputs = Outputs(self._root, settings)
        self._interrupted = False
        self._started = time.monotonic() - time.process_time()
        if self._suite is not None:
            from pytest_lats.suite.job import check_spec

            if config.option.lats_fill:
                raise SettingsError("--lats-fill and --lats-suite are two jobs: run one at a time.")
            check_spec(self._suite, command.folder)
        check_outputs(settings)
        if settings.cluster:
            check_cluster(settings.cluster)
        self._named = named_targets(settings.target, command.folder, self._root)
        own_proposer = config.hook.pytest_lats_propose.get_hookimpls() and not settings.model
        self._model = None if own_proposer else open_model(settings, self._display.say)
        with self._terminal():
            if settings.review and not review.has_terminal():
                raise SettingsError("--lats-review needs a terminal: drop it, or use --lats-apply.")
        # The client takes a second to import, which the rest of the tests can hide.
        self._reports = Reports(config, self._model.preload if self._model else lambda: None)
        config.pluginmanager.register(self._reports)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest reports errors in collection, and xdist a stop at -x, through subclasses.
        self._interrupted = excinfo.type in (KeyboardInterrupt, pytest.exit.Exception)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool | None:
        return True if self._suite is not None else None  # the suite job runs them itself

    @pytest.hookimpl(wrapper=True, specname="pytest_runtestloop")
    def pytest_run_what_was_collected(
        self, session: pytest.Session
    ) -> Generator[None, object, object]:
        """pytest would run no test after an error in collection, and we need their results."""
        option = self._config.option
        errors = 0 if option.continue_on_collection_errors else session.testsfailed
        option.continue_on_collection_errors = True
        result = yield
        if errors and self._suite is None:
            raise session.Interrupted(
                f"{errors} error{'s' if errors > 1 else ''} during collection"
            )
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        """Outermost, so that pytest has said all it has to say before the search begins."""
        finished = yield
        broken = session.exitstatus in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR)
        if not (self._interrupted or broken or self._config.option.collectonly):
            with no_warnings(), _seldom_collecting():
                session.exitstatus = self._finish(session)
        return finished

    def _finish(self, session: pytest.Session) -> int:
        settings, model = self._settings, self._model
        # The user's own test run is not ours to cap. A suite job has none, so all its time counts.
        spent = 0.0 if self._suite is None else time.monotonic() - self._started
        budget = Budget(settings.max_tokens, settings.max_time - spent, settings.max_cost)
        result, is_clean = Result("none", strategy=settings.strategy), False
        try:
            with ExitStack() as stack:
                context = self._open_context(stack, session, budget)
                job = self._fill if self._suite is None else self._generate
                done = job(context, result)
                sources, is_clean = context.project.sources, done.is_clean
                result = replace(
                    done.result,
                    confinement=context.local.confinement,
                    diff=diff(sources, done.files, self._root),
                )
                result = self._outputs.save_patches(result)
                if done.files and (settings.apply or settings.review):
                    apply(self._root, sources, done.files)
                    result = replace(result, applied=True)
        except (LatsError, Stop) as error:
            result, is_clean = replace(result, error=str(error)), False
        result = replace(
            result,
            model=model.name if model else "none",
            usage=budget.usage,
            seconds=budget.seconds,
            model_seconds=model.seconds if model else 0.0,
            git=checkout(self._root),
        )
        result = self._outputs.save_reports(result)
        self._display.result(result, self._root, self._outputs.report)
        self._config.hook.pytest_lats_result(report=json.loads(to_json(result)))
        return self._status(result, is_clean, session.exitstatus)

    def _open_context(self, stack: ExitStack, session: pytest.Session, budget: Budget) -> Context:
        settings, display = self._settings, self._display
        if self._model:
            stack.callback(self._model.close)
        to_cancel: list[Callable[[], None]] = [budget.cancel]
        stack.enter_context(on_signals(to_cancel))
        project = Project.read(self._command, [target.path for target in self._named])
        local = stack.enter_context(LocalExecutor(project, settings))
        to_cancel.append(local.cancel)
        users = self._reports.run
        failing = users.having(Status.FAILED)
        if failing or self._suite is not None:
            local.warm_up()
        executor: Executor = local
        if settings.cluster:
            # These must end on a worker as they do here, before it is used.
            tests = tests_to_trace(users, failing) or Selection.USERS
            cluster = open_cluster(settings.cluster, project, settings, local, display.say, tests)
            executor = stack.enter_context(cluster)
        return Context(
            settings=settings,
            project=project,
            local=local,
            executor=executor,
            model=self._model,
            budget=budget,
            say=display.say,
            progress=display.progress,
            hook=self._config.hook,
            collected=tuple(item.nodeid for item in session.items),
        )

    def _generate(self, context: Context, result: Result) -> _Done:
        from pytest_lats.suite.job import generate_suites

        assert self._suite is not None
        suites = generate_suites(context, self._suite, rerun_order(self._root, self._settings))
        files = suites.files
        if files and self._settings.review:
            with self._terminal():
                accepted = review.choose(self._display, suites.tasks)
            files = suites.files_of(suites.tasks[at] for at in accepted)
        result = replace(result, tasks=suites.tasks, notes=suites.notes)
        return _Done(result, files, suites.is_clean)

    def _fill(self, context: Context, result: Result) -> _Done:
        order = rerun_order(self._root, self._settings)
        fill = Fill(context, self._reports.first_run(context.project), self._named, order)
        fill.run()
        keeps_all = True
        if self._settings.review and fill.files:
            with self._terminal():
                accepted = review.choose(self._display, fill.results)
            keeps_all = keep_only(fill, accepted)
        notes = list(fill.notes)
        if fill.offered:
            notes.append(self._outputs.offer(diff({}, fill.offered, self._root)))
        result = replace(result, tasks=tuple(fill.results), notes=tuple(notes), error=fill.error)
        return _Done(result, fill.files, keeps_all and fill.is_clean)

    def _status(self, result: Result, is_clean: bool, status: int) -> int:
        """It describes the tree as the command leaves it."""
        if self._suite is not None:
            return 0 if is_clean and not result.error else 1
        if is_clean and result.applied:
            return 0
        work_remains = result.tasks or result.error
        return 1 if status == pytest.ExitCode.NO_TESTS_COLLECTED and work_remains else status

    @contextmanager
    def _terminal(self) -> Iterator[None]:
        """Give the real stdin back for a while, and Ctrl-C its usual meaning."""
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        if not self._settings.review:
            yield
            return
        if capture:
            capture.suspend_global_capture(in_=True)
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            if capture:
                capture.resume_global_capture()
                capture.suspend_global_capture()


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """The client's classes and our syntax trees live to the end, so scanning them is wasted.

    It would cost a short run a fifth of its time, half of that as pytest exits.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*thresholds)

"""What every job's session does: open the private copy, run the job, and end with a report."""

import gc
import json
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

import pytest

from pytest_lats import settings as configuration
from pytest_lats.compat import no_warnings
from pytest_lats.errors import LatsError, SettingsError, Stop, explain_fault
from pytest_lats.executors.cluster import check_cluster, open_cluster
from pytest_lats.executors.command import Command
from pytest_lats.executors.executor import Executor
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.fill.survey import tests_to_trace
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import open_model
from pytest_lats.patch.apply import apply
from pytest_lats.patch.diff import diff
from pytest_lats.patch.patch import Files
from pytest_lats.phrases import some
from pytest_lats.report import review
from pytest_lats.report.document import to_json
from pytest_lats.report.history import History
from pytest_lats.report.outputs import Outputs, check_outputs, with_error
from pytest_lats.report.terminal import Display
from pytest_lats.result import Result
from pytest_lats.session.interrupts import on_signals
from pytest_lats.session.meanwhile import Snapshot
from pytest_lats.session.reports import Reports
from pytest_lats.tasks.changes import checkout
from pytest_lats.tasks.named import named_targets
from pytest_lats.worker.outcomes import Status
from pytest_lats.worker.protocol import Selection


@dataclass(frozen=True)
class Done:
    result: Result
    files: Files = field(default_factory=dict)  # to write
    is_clean: bool = False  # they leave nothing to do
    may_be_written: bool = True  # otherwise they are only saved as a patch


class Session(ABC):
    """The plugin that runs one job once pytest has finished. Each job has its subclass."""

    _runs_tests = True  # False where pytest is only to collect them

    def __init__(
        self, config: pytest.Config, settings: configuration.Settings, command: Command
    ) -> None:
        self._config, self._settings, self._command = config, settings, command
        self._root = command.root
        self._display = Display(config.pluginmanager.get_plugin("terminalreporter"))
        self._outputs = Outputs(self._root, settings)
        self._history = History(self._root, settings)
        self._interrupted = False
        self._pytest_status = 0
        self._has_fault = False  # an exception of ours, or of a hook's
        self._started = time.monotonic() - time.process_time()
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
        return None if self._runs_tests else True

    @pytest.hookimpl(wrapper=True, specname="pytest_runtestloop")
    def pytest_run_what_was_collected(
        self, session: pytest.Session
    ) -> Generator[None, object, object]:
        """pytest would run no test after an error in collection, and we need their results."""
        option = self._config.option
        errors = 0 if option.continue_on_collection_errors else session.testsfailed
        option.continue_on_collection_errors = True
        result = yield
        if errors and self._runs_tests:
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
        self._pytest_status = int(session.exitstatus)
        # The user's own test run is not ours to cap. Where there is none, all the time counts.
        spent = 0.0 if self._runs_tests else time.monotonic() - self._started
        budget = Budget(settings.max_tokens, settings.max_time - spent, settings.max_cost)
        done = self._work(session, budget)
        result = replace(
            done.result,
            model=model.name if model else "none",
            usage=budget.usage,
            seconds=budget.seconds,
            model_seconds=model.seconds if model else 0.0,
            git=checkout(self._root),
        )
        self._history.make_room()
        result = self._outputs.save_reports(result)
        # Each step may fail without the other, and the report then has to say so.
        for step in (self._show, self._call_result_hook):
            try:
                step(result)
            except BaseException as error:
                problem = self._explain(error)
                self._display.say(problem)
                result = self._outputs.save_reports(with_error(result, problem))
        return 1 if self._has_fault else self._status(result, done.is_clean)

    def _work(self, session: pytest.Session, budget: Budget) -> Done:
        """Run the job, and save or apply its patch. A fault keeps all that came before it."""
        result = Result("none", strategy=self._settings.strategy)
        try:
            with ExitStack() as stack:
                context = self._open_context(stack, session, budget)
                start = Snapshot(context.project)
                done = self._run_job(context, result)
                if self._settings.review:
                    done = self._reviewed(done)
                result = replace(
                    done.result,
                    confinement=context.local.confinement,
                    diff=diff(context.project.sources, done.files, self._root),
                )
                is_asked = self._settings.apply or self._settings.review
                writes = is_asked and done.files and done.may_be_written
                end = Snapshot(self._read_project()) if writes else None  # before our own files
                result = self._outputs.save_patches(result, context.project.sources)
                if end:
                    self._refuse_if_saved_meanwhile(start, end, done)
                    apply(self._root, context.project.sources, done.files)
                    result = replace(result, applied=True)
                return replace(done, result=result)
        except BaseException as error:  # `sys.exit` and `pytest.fail` in a hook are no Exception
            return Done(with_error(result, self._explain(error)))

    def _reviewed(self, done: Done) -> Done:
        """Less what the user turns down. If the review fails, the whole patch is only saved."""
        try:
            with self._terminal():
                accepted = review.choose(self._display, done.result.tasks)
            return self._keep_only(done, accepted)
        except BaseException as error:
            result = with_error(done.result, self._explain(error))
            return Done(result, done.files, may_be_written=False)

    def _keep_only(self, done: Done, accepted: Mapping[int, str]) -> Done:
        """With only these diffs, by the index of their task. For the jobs that write code."""
        raise NotImplementedError

    def _refuse_if_saved_meanwhile(self, start: Snapshot, end: Snapshot, done: Done) -> None:
        saved = start.changed_sources(end)
        # Any other file may be a test's data, or only a log. A run tells which.
        others = start.changed_files(end)
        if others and not saved and done.is_clean and self._runs_tests:
            with LocalExecutor(end.project, self._settings) as local:
                run = local.verify(done.files, Selection.USERS, timeout=self._settings.max_time)
            if run.exit_status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                saved = others
        if saved:
            raise LatsError(
                f"{some(saved, 3)} changed during the search, so nothing was written; "
                "apply the saved patch yourself or search again."
            )

    def _explain(self, error: BaseException) -> str:
        self._has_fault |= not isinstance(error, LatsError | Stop)
        return explain_fault(error)

    def _show(self, result: Result) -> None:
        self._display.result(result, self._root, self._outputs.report)

    def _call_result_hook(self, result: Result) -> None:
        hook = self._config.hook.pytest_lats_result
        if hook.get_hookimpls():  # a large tree is slow to write out
            hook(report=json.loads(to_json(result)))

    def _read_project(self) -> Project:
        return Project.read(self._command, [target.path for target in self._named])

    def _open_context(self, stack: ExitStack, session: pytest.Session, budget: Budget) -> Context:
        settings, display = self._settings, self._display
        if self._model:
            stack.callback(self._model.close)
        to_cancel: list[Callable[[], None]] = [budget.cancel]
        stack.enter_context(on_signals(to_cancel))
        project = self._read_project()
        local = stack.enter_context(LocalExecutor(project, settings))
        to_cancel.append(local.cancel)
        users = self._reports.run
        failing = users.having(Status.FAILED)
        if failing or not self._runs_tests:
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

    @abstractmethod
    def _run_job(self, context: Context, result: Result) -> Done:
        """Returns ``result`` with the job's tasks and notes."""

    def _status(self, result: Result, is_clean: bool) -> int:
        """It describes the tree as the command leaves it."""
        return 0 if is_clean and not result.error else 1

    @contextmanager
    def _terminal(self) -> Iterator[None]:
        """Give the real stdin back for a while, and have Ctrl-C or SIGTERM end the wait for it."""
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        if not self._settings.review:
            yield
            return
        if capture:
            capture.suspend_global_capture(in_=True)
        numbers = signal.SIGINT, signal.SIGTERM
        handlers = {each: signal.signal(each, signal.default_int_handler) for each in numbers}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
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

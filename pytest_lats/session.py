"""pytest's reports in, a result out."""

import json
import re
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace

import pytest

from pytest_lats import settings as configuration
from pytest_lats.compat import no_warnings
from pytest_lats.errors import LatsError, SettingsError, Stop
from pytest_lats.executors.command import Command
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.fill.combine import keep_only
from pytest_lats.fill.first_run import FirstRun
from pytest_lats.fill.job import Fill
from pytest_lats.job import Context
from pytest_lats.judge.verify import Scope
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
from pytest_lats.tasks.changes import checkout
from pytest_lats.tasks.named import named_targets
from pytest_lats.worker.alarm import cpu_limit
from pytest_lats.worker.outcomes import Ending, Outcome, Run, Status
from pytest_lats.worker.session.ids import RootedIds


def register(config: pytest.Config, environ: Mapping[str, str], sys_path: tuple[str, ...]) -> None:
    """Check the settings before any test runs, and join the session."""
    names = (field.name for field in fields(configuration.Settings))
    try:
        settings = configuration.load(
            {n: config.getoption(f"lats_{n}", None) for n in names}, config.rootpath
        )
        config.pluginmanager.register(_HangGuard(settings.timeout or settings.max_time / 4))
        config.pluginmanager.register(RootedIds(config.rootpath))
        if not hasattr(config, "workerinput"):  # under xdist, only the controller searches
            command = Command.from_config(config, environ, sys_path)
            config.pluginmanager.register(Session(config, settings, command), "lats-session")
    except SettingsError as error:
        raise pytest.UsageError(plain(str(error))) from None


class _HangGuard:
    """The bug to fix may be an endless loop, and then pytest would never hand over to us."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        in_main = threading.current_thread() is threading.main_thread()
        with cpu_limit(self._seconds if in_main else None):
            return (yield)


class _Reports:
    """How each test ended in the user's own run."""

    def __init__(self, config: pytest.Config, on_failure: Callable[[], None]) -> None:
        self._config, self._on_failure = config, on_failure
        self.outcomes: dict[str, Outcome] = {}
        self.errors: dict[str, str] = {}
        self.test_files: set[str] = set()  # as node ids give them

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function):
            self.test_files.add(item.nodeid.partition("::")[0])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            test = report.nodeid or "."
            self.outcomes[test] = Outcome(test, Status(report.outcome), collected=False)
        if report.failed:
            self._on_failure()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = report.nodeid
        if getattr(self._config.option, "dist", None) == "loadgroup":
            test = re.sub(r"@[^\]/:]*$", "", test)  # xdist adds the name of its group
        so_far = self.outcomes.get(test) or Outcome(test, Status.SKIPPED)
        status = so_far.status
        if report.failed:
            status = Status.FAILED
            crash = getattr(report.longrepr, "reprcrash", None)
            self.errors.setdefault(test, crash.message if crash else "")
            self._on_failure()
        elif status != Status.FAILED and report.when == "call":
            status = Status.PASSED if report.passed else Status.SKIPPED
        self.outcomes[test] = Outcome(test, status, seconds=so_far.seconds + report.duration)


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
        self._named = named_targets(settings.target, command.folder, self._root)
        own_proposer = config.hook.pytest_lats_propose.get_hookimpls() and not settings.model
        self._model = None if own_proposer else open_model(settings, self._display.say)
        with self._terminal():
            if settings.review and not review.has_terminal():
                raise SettingsError("--lats-review needs a terminal: drop it, or use --lats-apply.")
        # The client takes a second to import, which the rest of the tests can hide.
        self._reports = _Reports(config, self._model.preload if self._model else lambda: None)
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
            with no_warnings():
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
        stack.enter_context(_on_signals(to_cancel))
        project = Project.read(self._command, [target.path for target in self._named])
        local = stack.enter_context(LocalExecutor(project, settings))
        to_cancel.append(local.cancel)
        if self._reports.errors or self._suite is not None:
            local.warm_up()
        return Context(
            settings=settings,
            project=project,
            local=local,
            executor=local,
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
        fill = Fill(context, self._first_run(context.project), self._named, order)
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

    def _first_run(self, project: Project) -> FirstRun:
        config, option, reports = self._config, self._config.option, self._reports
        has_paths = config.args_source is pytest.Config.ArgsSource.ARGS
        # `-m "not slow"` rules tests out for a reason; a typed `-m fast` only picks some for now.
        is_typed = any(arg.startswith("-m") for arg in self._command.args)
        picks = is_typed and not option.markexpr.startswith("not ")
        stub_files = None
        if option.keyword or is_typed:
            stub_files = []
        elif has_paths:
            places = [(self._command.folder / a.partition("::")[0]).resolve() for a in config.args]
            stub_files = [
                path
                for path in project.sources
                if any(map((self._root / path).is_relative_to, places))
            ]
        ruled_out = [f"-m {option.markexpr!r}"] if option.markexpr and not picks else []
        for name in ("ignore", "ignore_glob", "deselect"):
            ruled_out += [
                f"--{name.replace('_', '-')}={each}" for each in getattr(option, name) or ()
            ]
        narrowed = bool(option.keyword or picks or has_paths or self._command.folder != self._root)
        return FirstRun(
            run=Run(Ending.FINISHED, reports.outcomes),
            errors=reports.errors,
            scope=Scope(narrowed, tuple(ruled_out)),
            last_failed=bool(getattr(option, "lf", False) or getattr(option, "stepwise", False)),
            test_files={project.test_path(file) for file in reports.test_files},
            stub_files=stub_files,
        )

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
def _on_signals(to_cancel: list[Callable[[], None]]) -> Iterator[None]:
    """Ctrl-C, SIGTERM and SIGHUP end the search in good order, so it keeps what it has found."""

    def interrupt(*_: object) -> None:
        for cancel in to_cancel:
            cancel()

    numbers = []
    if threading.current_thread() is threading.main_thread():
        numbers = [signal.SIGINT, signal.SIGTERM]
        # Under nohup it is ignored, and Windows has none.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

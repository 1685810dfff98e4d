"""pytest's reports in, a result out."""

import importlib
import json
import re
import signal
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace

import pytest

from pytest_lats import settings as configuration
from pytest_lats.compat import no_warnings
from pytest_lats.errors import LatsError, SettingsError, Stop
from pytest_lats.executors.pool import Files, Runner
from pytest_lats.executors.project import Command, Project, find_root
from pytest_lats.fill.first_run import FirstRun
from pytest_lats.fill.job import Fill
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import open_model
from pytest_lats.patch.apply import apply
from pytest_lats.patch.diff import diff
from pytest_lats.report import review
from pytest_lats.report.document import to_json
from pytest_lats.report.outputs import Outputs
from pytest_lats.report.terminal import Display, plain
from pytest_lats.result import Result, Verdict
from pytest_lats.tasks.changes import checkout
from pytest_lats.tasks.task import named_targets
from pytest_lats.worker.alarm import cpu_limit


def register(config: pytest.Config, environ: Mapping[str, str], sys_path: tuple[str, ...]) -> None:
    """Check the settings before any test runs, and join the session."""
    names = (field.name for field in fields(configuration.Settings))
    try:
        settings = configuration.load(
            {n: config.getoption(f"lats_{n}", None) for n in names}, config.rootpath
        )
        config.pluginmanager.register(_HangGuard(settings.timeout or settings.max_time / 4))
        if not hasattr(config, "workerinput"):  # under xdist, only the controller searches
            given = config.invocation_params
            command = Command(
                given.dir, config.rootpath, tuple(map(str, given.args)), environ, sys_path,
                tuple(config.getini("python_files")), tuple(config.getini("testpaths")),
            )  # fmt: skip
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


class Session:
    def __init__(
        self, config: pytest.Config, settings: configuration.Settings, command: Command
    ) -> None:
        self._config, self._settings, self._command = config, settings, command
        self._root = find_root(command.rootdir)
        self._suite: str | None = config.option.lats_suite
        self._display = Display(config.pluginmanager.get_plugin("terminalreporter"))
        self._failed: dict[str, str] = {}
        self._passed: set[str] = set()
        self._skipped: set[str] = set()
        self._interrupted = False
        self._started = time.monotonic() - time.process_time()
        if self._suite is not None:
            from pytest_lats.suite.job import check_spec

            if config.option.lats_fill:
                raise SettingsError("--lats-fill and --lats-suite are two jobs: run one at a time.")
            check_spec(self._suite, command.folder)
        self._named = named_targets(settings.target, command.folder, self._root)
        own_proposer = config.hook.pytest_lats_propose.get_hookimpls() and not settings.model
        self._model = None if own_proposer else open_model(settings, self._display.say)
        with self._terminal():
            if settings.review and not review.has_terminal():
                raise SettingsError("--lats-review needs a terminal: drop it, or use --lats-apply.")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._failed[report.nodeid or "."] = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = report.nodeid
        if getattr(self._config.option, "dist", None) == "loadgroup":
            test = re.sub(r"@[^\]/:]*$", "", test)  # xdist adds the name of its group
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self._failed.setdefault(test, crash.message if crash else "")
        elif report.skipped:
            self._skipped.add(test)
        elif report.when == "call":
            self._passed.add(test)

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
            raise session.Interrupted(f"{errors} error{'s' * (errors > 1)} during collection")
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
        outputs = Outputs(self._root, settings)
        result, clean = Result("none", strategy=settings.strategy), False
        try:
            with ExitStack() as stack:
                if model:
                    stack.callback(model.close)
                if model and self._failed:  # it takes a second, which the survey can hide
                    threading.Thread(
                        target=importlib.import_module, args=["openai"], daemon=True
                    ).start()
                stack.enter_context(_on_signals(budget))
                runner = stack.enter_context(Runner(Project.read(self._command), settings))
                stack.enter_context(_on_signals(budget, runner))
                context = Context(
                    settings, runner, model, budget, self._display.say, self._display.progress,
                    tuple(item.nodeid for item in session.items), self._config.hook,
                )  # fmt: skip
                job = self._generate if self._suite is not None else self._fill
                result, files, clean = job(context, result, outputs)
                result = replace(result, confinement=runner.confinement)
                result = outputs.save_patches(
                    replace(result, diff=diff(runner.project.sources, files, self._root))
                )
                if files and (settings.apply or settings.review):
                    apply(self._root, runner.project.sources, files)
                    result = replace(result, applied=True)
        except (LatsError, Stop) as error:
            result, clean = replace(result, error=str(error)), False
        result = replace(
            result,
            model=model.name if model else "none",
            usage=budget.usage,
            seconds=budget.seconds,
            model_seconds=model.seconds if model else 0.0,
            git=checkout(self._root),
        )
        result = outputs.save_reports(result)
        self._display.result(result, self._root, outputs.report)
        self._config.hook.pytest_lats_result(report=json.loads(to_json(result)))
        return self._status(result, clean, session.exitstatus)

    def _generate(self, context: Context, result: Result, _: Outputs) -> tuple[Result, Files, bool]:
        from pytest_lats.suite.job import generate

        assert self._suite is not None
        task, files = generate(context, self._suite)
        if files and self._settings.review:
            with self._terminal():
                files = files if review.choose(self._display, [task]) else {}
        finished = task.verdict in (Verdict.SOLVED, Verdict.UNSOLVED)  # or had nothing to add
        return replace(result, tasks=(task,)), files, finished

    def _fill(
        self, context: Context, result: Result, outputs: Outputs
    ) -> tuple[Result, Files, bool]:
        """Returns the result, the files to write, and whether they leave nothing to do."""
        fill = Fill(context, self._first_run(context.runner.project), self._named)
        fill.run()
        if self._settings.review and fill.files:
            with self._terminal():
                accepted = review.choose(self._display, fill.results)
            fill.keep_only(accepted)
        notes = fill.notes + (
            [outputs.offer(diff({}, fill.offered, self._root))] if fill.offered else []
        )
        notes += self._unchecked() if fill.files else ()
        result = replace(result, tasks=tuple(fill.results), notes=tuple(notes), error=fill.error)
        return result, fill.files, fill.is_clean

    def _first_run(self, project: Project) -> FirstRun:
        config, option = self._config, self._config.option
        typed = config.args_source is pytest.Config.ArgsSource.ARGS
        places = [(self._command.folder / arg.partition("::")[0]).resolve() for arg in config.args]
        filtered = bool(option.keyword) or any(a.startswith("-m") for a in self._command.args)
        scope = None
        if filtered or typed:
            paths = [] if filtered else project.sources
            scope = [p for p in paths if any(map((self._root / p).is_relative_to, places))]
        narrowed = filtered or typed or self._command.folder != self._root
        passed, skipped = (tests - self._failed.keys() for tests in (self._passed, self._skipped))
        return FirstRun(self._failed, passed, skipped, narrowed, scope)

    def _unchecked(self) -> Iterator[str]:
        """What the user's options keep a verification from showing."""
        option = self._config.option
        if option.ignore or option.ignore_glob or option.deselect or option.markexpr[:4] == "not ":
            yield "Tests that your options rule out were not run, so they did not check the patch."
        if getattr(option, "cov_fail_under", None) and not getattr(option, "no_cov", False):
            yield "Your threshold for coverage was not checked with the patch."

    def _status(self, result: Result, clean: bool, status: int) -> int:
        """It describes the tree as the command leaves it."""
        if self._suite is not None:
            return 0 if clean and not result.error else 1
        if clean and result.applied:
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
def _on_signals(budget: Budget, runner: Runner | None = None) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the search in good order, so that it keeps what it has found."""

    def interrupt(*_: object) -> None:
        budget.cancel()
        if runner:
            runner.cancel()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

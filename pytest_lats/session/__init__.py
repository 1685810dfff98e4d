"""pytest's reports in, a result out. Nothing else knows of the user's session.

`register` checks the settings before any test runs. pytest then runs as usual, while `Reports`
notes how each test ends. When pytest has finished, `Session` opens a private copy of the project
and runs one job in it; each job has its subclass. Whatever happens there, it ends in the same way:
the patches and the report are saved, the result is shown, and the exit status describes the tree as
it is left.
"""

from argparse import Namespace
from collections.abc import Mapping

import pytest

from pytest_lats import settings as configuration
from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.executors.command import Command
from pytest_lats.report.terminal import plain
from pytest_lats.session.base import Session
from pytest_lats.session.interrupts import HangGuard
from pytest_lats.worker.session.ids import RootedIds


def register(config: pytest.Config, environ: Mapping[str, str], sys_path: tuple[str, ...]) -> None:
    """Check the settings before any test runs, and join the session."""
    try:
        settings = configuration.load(configuration.flags_of(config, environ), config.rootpath)
        config.pluginmanager.register(HangGuard(settings.timeout or settings.max_time / 4))
        config.pluginmanager.register(RootedIds(config.rootpath))
        if not hasattr(config, "workerinput"):  # under xdist, only the controller searches
            command = Command.from_config(config, environ, sys_path)
            session = _session_for(config.option)(config, settings, command)
            config.pluginmanager.register(session, "lats-session")
    except LatsError as error:
        raise pytest.UsageError(plain(str(error))) from None


def _session_for(option: Namespace) -> type[Session]:
    """Each is imported only when it is asked for, as its job is slow to import."""
    jobs = [f"--lats-{job}" for job in ("fill", "suite", "check") if getattr(option, f"lats_{job}")]
    if len(jobs) > 1:
        raise SettingsError(f"{jobs[0]} and {jobs[1]} are two jobs: run one at a time.")
    if option.lats_check:
        from pytest_lats.session.check import CheckSession

        return CheckSession
    if option.lats_fill:
        from pytest_lats.session.fill import FillSession

        return FillSession
    from pytest_lats.session.suite import SuiteSession

    return SuiteSession

"""The pytest11 entry point. A run with no ``--lats`` job loads only this. PYTEST_DONT_REWRITE"""

import os
import sys
from argparse import Namespace
from collections.abc import Generator

import pytest

from pytest_lats import hookspecs

# Each with its value's name, or None for a switch. Values are checked in settings/kinds.py.
_OPTIONS = {
    "fill": (None, "search for code that makes the failing tests pass, and save it as a patch"),
    "suite": ("PATH[::NAME]", "generate tests for a folder, a module, a definition, or `changed`"),
    "check": (None, "judge the change that is in the tree, with no model, and write no code"),
    "since": ("REF", "where that change starts (default: where this branch left the main one)"),
    "apply": (None, "also write the result into the source"),
    "review": (None, "ask about each change, then write those that you accept"),
    "target": ("PATH[::NAME]", "the folder, file or definition that may be edited; repeatable"),
    "update-tests": (None, "let the model update failing tests that a recent change has outdated"),
    "hint": ("TEXT", "your own words, shown to the model in every prompt"),
    "prompts": ("KIND", "small or large (default: by the model's size)"),
    "effort": ("LEVEL", "how long a reasoning model may think, such as none, low or high"),
    "model": ("NAME", "a model on the server, local, local:REPO_OR_PATH, command:LINE, or none"),
    "base-url": ("URL", "an OpenAI-compatible server"),
    "window": ("TOKENS", "the model's context window, where the server does not tell"),
    "price": ("IN,OUT", "dollars per million prompt and completion tokens"),
    "cache": ("MODE", "on (default), off, or replay to count stored replies against the caps"),
    "cache-dir": ("PATH", "where replies and converted weights are kept"),
    "strategy": ("NAME", "lats (default), sample, reflexion or greedy"),
    "n": ("N", "children per expansion (default 5)"),
    "iterations": ("N", "expansions (default 8)"),
    "c": ("WEIGHT", "exploration weight (default 1.0)"),
    "max-tokens": ("N", "cap on prompt plus completion tokens (default 50000)"),
    "max-time": ("SECONDS", "cap on time (default 600)"),
    "max-cost": ("DOLLARS", "cap on cost; needs --lats-price"),
    "timeout": ("SECONDS", "time for one candidate (default: scaled from the tests' own time)"),
    "workers": ("N", "candidates evaluated at once (default 2)"),
    "cluster": ("ADDRESS", "evaluate candidates on this Dask scheduler's workers"),
    "send": ("PATH", "let this ignored, secret-looking file go to those workers; repeatable"),
    "max-memory": ("MB", "memory for one candidate (default 4096)"),
    "allow-network": (None, "let tests reach the network and servers on this machine"),
    "allow-write": ("PATH", "let tests write here too; repeatable"),
    "no-edits": (None, "skip small edits, the one-line changes that are tried without a model"),
    "no-challenge": (None, "take a passing candidate without trying generated inputs on it"),
    "patch": ("PATH", "where the patch goes (default: in .lats/)"),
    "report": ("PATH", "where the JSON report goes (default .lats/report.json)"),
    "html": ("PATH", "write a page with the patch, its evidence and the search"),
}
_REPEATABLE = ("target", "allow-write", "send")
_JOBS_OF = {
    **dict.fromkeys(["apply", "review", "target"], ("--lats-fill", "--lats-suite")),
    "update-tests": ("--lats-fill",),
    "since": ("--lats-check",),
}
_START = pytest.StashKey[tuple[dict[str, str], tuple[str, ...]]]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    group = parser.getgroup("lats", "test-driven program search")
    # Declaring every option is most of what we would cost a plain run.
    wanted = _is_mentioned(pluginmanager.get_plugin("pytestconfig"))
    for name, (value, text) in _OPTIONS.items():
        if not wanted and name not in ("fill", "suite", "check"):
            continue
        if value is None:
            group.addoption(f"--lats-{name}", action="store_true", default=None, help=text)
        else:
            action = "append" if name in _REPEATABLE else "store"
            group.addoption(f"--lats-{name}", action=action, metavar=value, help=text)


def _is_mentioned(config: pytest.Config | None) -> bool:
    """Whether the command may use one of our options, or ask for help or completions."""
    if config is None or "_ARGCOMPLETE" in os.environ:
        return True
    added = [*os.environ.get("PYTEST_ADDOPTS", "").split(), *config.getini("addopts")]
    words = map(str, [*config.invocation_params.args, *added])
    return any("--lats" in word or word.startswith(("@", "-h", "--help")) for word in words)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, args: list[str]
) -> Generator[None, object, object]:
    options = early_config.known_args_namespace
    if not _has_job(options):
        return (yield)
    early_config.stash[_START] = dict(os.environ), tuple(sys.path)
    # Only a failure that the user's own run has seen becomes a task, so it must not stop at one.
    added = ["--maxfail=0"]
    if options.lats_suite is not None and hasattr(options, "numprocesses"):
        added.append("-n0")  # it only collects
    end = args.index("--") if "--" in args else len(args)
    args[end:end] = added
    try:
        return (yield)
    except pytest.UsageError:
        raise
    except Exception:
        # A conftest.py may call a stub. Collection meets the error again, as a failure to fix.
        return None


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    if config.option.help:
        return
    _refuse_options_without_their_job(config)
    if not _has_job(config.option):
        return
    from pytest_lats.worker.session.rewriting import leave_unrewritten

    leave_unrewritten("pytest_lats")
    from pytest_lats import session

    environ, sys_path = config.stash.get(_START, (dict(os.environ), tuple(sys.path)))
    session.register(config, environ, sys_path)


def _has_job(options: Namespace) -> bool:
    return bool(options.lats_fill or options.lats_check) or options.lats_suite is not None


def _refuse_options_without_their_job(config: pytest.Config) -> None:
    typed = {str(arg).partition("=")[0] for arg in config.invocation_params.args}
    for name, jobs in _JOBS_OF.items():
        # A candidate's run has the user's arguments, with the jobs turned off again.
        is_given = f"--lats-{name}" in typed and config.getoption(f"--lats-{name}")
        if is_given and not any(job in typed or config.getoption(job) for job in jobs):
            raise pytest.UsageError(f"--lats-{name} needs a job: add {' or '.join(jobs)}.")

"""How a worker differs from home: in what is installed there, and in how the tests end."""

import asyncio
import hashlib
import importlib
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from pytest_lats.phrases import some
from pytest_lats.worker.outcomes import Outcome, Run

_IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+([A-Za-z_]\w*)", re.MULTILINE)
_MOST_NAMED = 5  # so that the sentence fits on a line or two


@dataclass(frozen=True)
class Environment:
    python: str
    plugin: str  # a hash of this package's code
    importable: frozenset[str]


def imported_packages(sources: Mapping[str, bytes], entries: Iterable[str]) -> list[str]:
    """What the project imports from outside itself and the standard library."""
    modules = (data for path, data in sources.items() if path.endswith(".py"))
    names = {name.decode() for data in modules for name in _IMPORT.findall(data)}
    own = {Path(path).stem for path in entries}
    return sorted(names - own - sys.stdlib_module_names - {"__main__"})


def describe_environment(packages: Iterable[str]) -> Environment:
    code = hashlib.sha256()
    for file in sorted(Path(__file__).parents[2].rglob("*.py")):
        code.update(file.read_text("utf-8").encode())
    importable = frozenset(name for name in packages if name in sys.modules or find_spec(name))
    return Environment("{}.{}".format(*sys.version_info), code.hexdigest(), importable)


async def greet(packages: Iterable[str]) -> Environment:
    """The first call on a worker. Dask would import a task's code in its event loop, and so stop
    its heartbeat; this does it on a thread."""
    await asyncio.to_thread(importlib.import_module, "pytest_lats.executors.cluster.remote")
    return await asyncio.to_thread(describe_environment, packages)


def incompatibility(here: Environment, there: Environment) -> str | None:
    if here.python != there.python:
        return f"it runs Python {there.python}, not {here.python}; start it with {here.python}"
    if here.plugin != there.plugin:
        return "it has another version of pytest-lats; install this one there"
    return None


def differing_tests(here: Run, there: Run) -> dict[str, str]:
    """By test, what happens to it on the worker."""
    found = {}
    # A parameter made by chance gives its test a new id in every run.
    functions_here, functions_there = _functions(here.outcomes), _functions(there.outcomes)
    for test, outcome in there.outcomes.items():
        ours = here.outcomes.get(test)
        if ours and _summary(ours) != _summary(outcome):
            found[test] = f"{test} {_summary(ours)} here, and {_detail(outcome)}"
        elif test.partition("[")[0] not in functions_here:
            found[test] = f"{test} {_detail(outcome)}"
    for test in here.outcomes:
        if test.partition("[")[0] not in functions_there:
            last_line = there.output.strip().rpartition("\n")[2].strip("= ")
            found[test] = f"{test} did not run there ({last_line or there.ending})"
    return found


def listed(names: Collection[str]) -> str:
    return some(sorted(names), _MOST_NAMED)


def _functions(outcomes: Mapping[str, Outcome]) -> set[str]:
    return {test.partition("[")[0] for test in outcomes}


def _summary(outcome: Outcome) -> str:
    return f"{outcome.status} with {outcome.failure.kind}" if outcome.failure else outcome.status


def _detail(outcome: Outcome) -> str:
    if outcome.failure is None:
        return f"{outcome.status} there"
    first_line = outcome.failure.message.partition("\n")[0]
    return f"{outcome.status} there with {first_line[:200]}"

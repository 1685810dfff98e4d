"""``pytest-lats doctor``: check a set-up, and name the remedy for each fault.

It starts pytest with the user's arguments and takes over before any test runs. Each check does a
little of what a real run does, through the same code, and gives a ``Diagnosis``.
"""

import os
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pytest_lats.compat import StrEnum
from pytest_lats.errors import LatsError, SettingsError, Stop, StopReason
from pytest_lats.executors.cluster import check_cluster
from pytest_lats.executors.command import Command
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Prompt, open_model
from pytest_lats.llm.servers import ServedModel
from pytest_lats.phrases import count, some
from pytest_lats.probes.imported import ImportedFiles, ListImportedFiles
from pytest_lats.proposers.replies import without_thinking
from pytest_lats.report.outputs import check_outputs
from pytest_lats.report.terminal import plain
from pytest_lats.settings import Settings, flags_of, given_settings, load
from pytest_lats.worker.outcomes import Ending, Run, Status
from pytest_lats.worker.protocol import RunRequest, Selection

_PATIENCE = 60.0  # seconds for the model to answer, and for the tests to be collected
_LEAST_WINDOW = 8192  # tokens for a large model: a first prompt, a few turns, and a reply


class Health(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    health: Health
    text: str  # with the remedy, unless all is well


def run(pytest_args: Sequence[str]) -> int:
    """pytest reads its arguments and settings as for a real run, and then hands over."""
    doctor = _Doctor()
    status = int(pytest.main(list(pytest_args), plugins=[doctor]))
    if not doctor.has_started:
        _show(Diagnosis("pytest", Health.FAIL, "It does not start here; correct the error above."))
    return status


class _Doctor:
    """A plugin that takes the place of pytest's session."""

    def __init__(self) -> None:
        self.has_started = False
        self._environ, self._sys_path = dict(os.environ), tuple(sys.path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        self.has_started = True
        try:
            flags = flags_of(config, self._environ)
            settings = load(flags, config.rootpath)
            check_outputs(settings)
        except SettingsError as error:
            _show(Diagnosis("settings", Health.FAIL, str(error)))
            return pytest.ExitCode.USAGE_ERROR
        _print_settings(settings, flags, config.rootpath)
        status = 0
        for diagnosis in self._examine(config, settings):
            _show(diagnosis)
            if diagnosis.health is Health.FAIL:
                status = 1
        return status

    def _examine(self, config: pytest.Config, settings: Settings) -> Iterator[Diagnosis]:
        yield _check_plugin(config)
        yield from _check_copy(Command.from_config(config, self._environ, self._sys_path), settings)
        if settings.cluster:
            yield _check_cluster(settings.cluster)
        propose = getattr(config.hook, "pytest_lats_propose", None)  # absent without the plugin
        if propose and propose.get_hookimpls() and not settings.model:
            yield Diagnosis("model", Health.OK, "None: your pytest_lats_propose hook answers.")
        else:
            yield from _check_model(settings)


def _print_settings(settings: Settings, flags: dict[str, object], start: Path) -> None:
    given = given_settings(flags, start)
    _print("Settings in force")
    for field in fields(Settings):
        value, source = getattr(settings, field.name), given.get(field.name)
        if source is None and not value:
            continue
        origin = "default" if source is None else source.file or source.origin
        if field.name == "base_url":
            value = urlsplit(value).netloc  # its path may hold a token
        text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
        _print(f"  {field.name.replace('_', '-'):14}{text}  ({origin})")
    _print("")


def _check_plugin(config: pytest.Config) -> Diagnosis:
    if not hasattr(config.option, "lats_fill"):
        remedy = "drop `-p no:lats`, or add `-p pytest_lats.plugin` where autoloading is off"
        return Diagnosis("plugin", Health.FAIL, f"pytest does not load pytest-lats: {remedy}.")
    names = ("pytest-lats", "pytest", "openai", "coverage")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in names)
    return Diagnosis("plugin", Health.OK, f"{versions}, Python {sys.version.split()[0]}.")


def _check_copy(command: Command, settings: Settings) -> Iterator[Diagnosis]:
    request = RunRequest({}, Selection.USERS, _PATIENCE, probe=ListImportedFiles())
    try:
        project = Project.read(command)
        with LocalExecutor(project, replace(settings, max_time=_PATIENCE)) as executor:
            collection = executor.submit(request).result()
            confinement = _check_confinement(executor)
    except (LatsError, Stop) as error:
        yield Diagnosis("tests", Health.FAIL, str(error))
        return
    yield confinement
    yield from _check_collection(collection, project)


def _check_confinement(executor: LocalExecutor) -> Diagnosis:
    in_force = executor.in_force
    assert in_force
    gaps = []
    if not in_force.limits_writes:
        gaps.append("To limit writes takes Linux 5.19 or later, with Landlock.")
    if in_force.why_no_namespaces:
        gaps.append(in_force.why_no_namespaces)
    if gaps and sys.platform != "linux":
        gaps = ["For a sandbox, run pytest in a Linux container or virtual machine."]
    text = " ".join([f"{executor.confinement}.", *gaps])
    return Diagnosis("confinement", Health.WARN if gaps else Health.OK, text)


def _check_collection(collection: Run, project: Project) -> Iterator[Diagnosis]:
    events = collection.events_of(ImportedFiles)
    if not events:
        yield Diagnosis("tests", Health.FAIL, _why_not_collected(collection))
        return
    imported = events[0]
    broken = collection.having(Status.FAILED)
    if broken:
        failure = collection.outcomes[broken[0]].failure
        cause = failure.message.partition("\n")[0] if failure else "no message"
        text = (
            f"In the private copy, {some(broken, 3)} cannot be collected ({cause}). If plain "
            "pytest says the same, --lats-fill takes that as a task; if not, see "
            "--lats-allow-network and --lats-allow-write."
        )
        yield Diagnosis("tests", Health.WARN, text)
    elif not imported.tests:
        text = "pytest finds no tests here; start in the project's folder, or name their path."
        yield Diagnosis("tests", Health.WARN, text)
    else:
        text = f"{count(imported.tests, 'test')} collected in a private copy of {project.root}."
        yield Diagnosis("tests", Health.OK, text)
    yield _check_imports(imported, project)


def _why_not_collected(collection: Run) -> str:
    if collection.ending is Ending.TIMEOUT:
        return f"Collection took over {_PATIENCE:.0f} s; name one test file after `doctor`."
    if collection.ending is Ending.MEMORY:
        return "Collection ran out of memory in the private copy; raise --lats-max-memory."
    failures = [outcome.failure for outcome in collection.outcomes.values() if outcome.failure]
    words = failures[0].message if failures else collection.output
    cause = words.strip().rpartition("\n")[2] or collection.ending
    return (
        f"pytest collects nothing in the private copy ({cause}). If it works outside, see "
        "--lats-allow-network and --lats-allow-write."
    )


def _check_imports(imported: ImportedFiles, project: Project) -> Diagnosis:
    ours = {project.module(path): path for path in project.sources if path.endswith(".py")}
    outside = []
    for name, file in sorted(imported.elsewhere.items()):
        path = Path(file)
        if name.partition(".")[0] == "pytest_lats":
            continue
        if _is_the_projects(path, ours.get(name), project):
            text = (
                f"The tests import {name} from {path}, not from the private copy, so they would "
                "not see a candidate. Remove what puts that folder on sys.path, and install the "
                "project with `pip install -e .` or set pytest's `pythonpath`."
            )
            return Diagnosis("imports", Health.FAIL, text)
        if not _is_a_library(path, project):
            outside.append(name)
    if outside:
        text = (
            f"{outside[0]} comes from {imported.elsewhere[outside[0]]}, outside the project, so "
            "it cannot be edited. If it should be, pass --rootdir with a folder that holds both."
        )
        return Diagnosis("imports", Health.WARN, text)
    files = count(len(project.sources.keys() & set(imported.in_copy)), "file")
    return Diagnosis("imports", Health.OK, f"{files} of the project came from the copy.")


def _is_the_projects(file: Path, namesake: str | None, project: Project) -> bool:
    """Whether it is in the user's own tree, or is an installed copy of a file there."""
    root = project.root
    if file.is_relative_to(root) and file.relative_to(root).as_posix() in project.sources:
        return True
    source = project.sources[namesake] if namesake else b""
    return bool(source.strip()) and file.is_file() and file.read_bytes() == source


def _is_a_library(file: Path, project: Project) -> bool:
    if any(part.endswith("-packages") for part in file.parts):
        return True
    homes = (sysconfig.get_path("stdlib"), sys.base_prefix, sys.prefix, project.root)
    return any(file.is_relative_to(Path(home).resolve()) for home in homes)


def _check_cluster(address: str) -> Diagnosis:
    try:
        threads = check_cluster(address)
    except LatsError as error:
        return Diagnosis("cluster", Health.FAIL, str(error))
    if not threads:
        text = f"The scheduler has no workers; start one with `dask worker {address}`."
        return Diagnosis("cluster", Health.WARN, text)
    return Diagnosis("cluster", Health.OK, f"Its workers have {count(threads, 'thread')}.")


def _check_model(settings: Settings) -> Iterator[Diagnosis]:
    try:
        model = open_model(replace(settings, cache="off"), _print)
    except SettingsError as error:
        yield Diagnosis("model", Health.FAIL, str(error))
        return
    if model is None:
        yield Diagnosis("model", Health.OK, "None, so only small edits are tried.")
        return
    with closing(model):
        answer = _check_answer(model, settings)
        yield answer
        if answer.health is not Health.FAIL:
            yield _check_window(model, settings)


def _check_answer(model: Model, settings: Settings) -> Diagnosis:
    budget = Budget(settings.max_tokens, _PATIENCE, settings.max_cost)
    try:
        model.fetch(budget)
        # A small model may ramble, at a few tokens a second.
        prompt = Prompt("Reply with the one word: ready", max_tokens=16 if model.is_small else 1024)
        started = time.monotonic()
        reply = model.ask(prompt, budget)
    except Stop as stop:
        text = str(stop)
        if stop.reason is StopReason.MAX_TIME and isinstance(model, ServedModel):
            # A program's own sentence has its last words.
            text = f"{model.name} gave no answer in {_PATIENCE:.0f} s; check its server's log."
        elif stop.reason in (StopReason.MAX_TOKENS, StopReason.MAX_COST):
            text = f"--lats-{stop.reason} does not pay for one tiny request; raise it."
        return Diagnosis("model", Health.FAIL, text)
    words = " ".join(without_thinking(reply.text).split())
    if not words:
        text = f"{model.name} thought and gave no answer; try --lats-effort=none."
        return Diagnosis("model", Health.FAIL, text)
    text = (
        f"{model.name} answered {words[:40]!r} in {time.monotonic() - started:.1f} s, for "
        f"{count(budget.usage.tokens, 'token')}. {model.spending_notice() or ''}"
    )
    return Diagnosis("model", Health.OK, text.strip())


def _check_window(model: Model, settings: Settings) -> Diagnosis:
    kind = "small" if model.is_small else "large"
    if model.window == settings.window:
        origin, remedy = "by your setting", "raise --lats-window"
    elif model.window == model.stated_window:
        origin, remedy = "by the server", "enlarge it there (OLLAMA_CONTEXT_LENGTH, --ctx-size)"
    else:
        origin, remedy = "assumed", "set --lats-window to the real one"
    if model.is_embedded:
        remedy = "raise --lats-window"
    text = f"{model.window:,} tokens ({origin}), with {kind} prompts."
    if kind == "large" and model.window < _LEAST_WINDOW:
        text += f" That shows the model little of the code: {remedy}."
        return Diagnosis("window", Health.WARN, text)
    return Diagnosis("window", Health.OK, text)


def _show(diagnosis: Diagnosis) -> None:
    _print(f"{diagnosis.health:5}{diagnosis.subject:13}{diagnosis.text}")


def _print(line: str) -> None:
    print(plain(line.replace("\n", " ")), flush=True)

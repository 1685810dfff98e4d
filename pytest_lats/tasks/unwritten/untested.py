"""The stubs that no failing test needs. Each becomes a task, or is listed with the reason."""

import ast
import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass

from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.target import Target
from pytest_lats.result import TaskKind
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.task import Task
from pytest_lats.tasks.unwritten.stubs import Stubs
from pytest_lats.worker.outcomes import Run

_MIN_DOCSTRING_WORDS = 3  # fewer make a title, and give a model nothing to write checks from
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")
_NOT_SHIPPED = ("docs/", "examples/")  # whose stubs are there to be read
_NO_DOCSTRING = "No failing test runs it: add one, or a docstring that says what it returns."


@dataclass(frozen=True)
class Untested:
    tasks: list[Task]
    notes: list[str]  # they name every stub that has no task


def untested_stubs(
    sources: Sources,
    scope: Collection[str] | None,
    survey: Run,
    done: Collection[Target],
    check_clock: Callable[[], None],
) -> Untested:
    """Those among the named targets, or else in the files of ``scope``, or in all for None."""
    access = sources.access
    paths = list(filter(sources.editable, sources.files)) if access.named else scope
    stubs = Stubs(sources, paths, check_clock)
    tested = {target for each in survey.outcomes.values() for target in stubs.reached(each.lines)}
    tasks, passed_over = [], defaultdict(list)
    for target, stub in stubs.all.items():
        check_clock()
        if target in done or not access.allows(target):
            continue
        if target in access.named:
            reason = ""
        elif paths is None and target.path.startswith(_NOT_SHIPPED):
            reason = "it lies among the docs or the examples"
        elif target in tested:
            reason = "tests run it as it is"
        elif stub.parent and not access.named and not _is_documented(stub):
            # A bare method is mostly an operation that its class does not support.
            reason = stubs.intent(target).value or "it has no test and no docstring"
        else:
            reason = stubs.intent(target).value
        if reason:
            passed_over[reason].append(str(target))
        else:
            skipped = None if _is_documented(stub) else _NO_DOCSTRING
            tasks.append(Task(TaskKind.DOCSTRING, (target,), skipped=skipped))
    notes = [f"Left empty, since {why}: {', '.join(names)}." for why, names in passed_over.items()]
    if notes:
        notes[-1] += " To have an empty function written, name it with --lats-target."
    handled = [*done, *(task.targets[0] for task in tasks)]
    for named in access.named:
        # A file is named only to open it to edits, so it is idle only if nothing at all was done.
        is_idle = not any(each.within(named) for each in handled) if named.qualname else not handled
        if is_idle:
            tasks.append(Task(TaskKind.REPAIR, (named,), skipped=_why_idle(named, sources)))
    return Untested(tasks, notes)


def _why_idle(target: Target, sources: Sources) -> str:
    """Why no task was about something that --lats-target names."""
    if not (sources.access.project.root / target.path).exists():
        return "No such file exists, and no failing test asks for it: check the path."
    if not target.qualname:
        return "It holds no stub, and no failing test uses it: add a test that fails."
    if sources.has(target):
        return "It is not a stub, and no failing test runs it: add a test that fails."
    if fault := sources.fault(target.path):
        return fault
    close = difflib.get_close_matches(target.qualname, sources.outline(target.path).lines)
    hint = f"did you mean {close[0]}?" if close else "add a test that calls it."
    return f"It does not exist, and no failing test asks for it: {hint}"


def _is_documented(stub: Definition) -> bool:
    words = _WORD.findall(ast.get_docstring(stub.node) or "")
    return len(words) >= _MIN_DOCSTRING_WORDS and not words[0].startswith("TODO")

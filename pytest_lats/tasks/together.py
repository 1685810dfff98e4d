"""The tasks that fit one prompt, as one task.

Coverage cannot tell that writing and parsing a new format are one feature, but a large model that
sees both failures can. It is also cheaper: the rules and any shared code are sent once.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from pytest_lats.patch.names import mentioned
from pytest_lats.patch.target import Target
from pytest_lats.result import Suspect, TaskKind
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.tasks.unwritten.intent import Intent

# Each further repair adds its tests and suspects to the prompt, and blurs the reward.
_MOST_REPAIRS = 4
# A body takes some 60 tokens, so these fit in one reply of any large model.
_MOST_UNWRITTEN = 100


def that_fit(tasks: Iterable[Task]) -> list[Task]:
    """The first task, and each later one for which the prompt still has room."""
    taken: list[Task] = []
    unwritten: set[Target] = set()
    repairs = 0
    for task in tasks:
        more = unwritten | {*task.unwritten}
        if taken and (len(more) > _MOST_UNWRITTEN or repairs + len(task.repairs) > _MOST_REPAIRS):
            continue
        taken.append(task)
        unwritten, repairs = more, repairs + len(task.repairs)
    return taken


def beside(needed: Sequence[Target], tests: Iterable[str], planner: Planner) -> list[Target]:
    """As many of the stubs that these tests will likely come to next as one reply has room for."""
    return stubs_beside(needed, tests, planner)[: max(0, _MOST_UNWRITTEN - len(needed))]


def stubs_beside(needed: Sequence[Target], tests: Iterable[str], planner: Planner) -> list[Target]:
    """The further stubs that these tests will likely come to, once ``needed`` is written.

    A stub hides what its body would call, so this goes by what lies near: in the same class,
    private to the same file, used by that file, or named in the tests' files.
    """
    sources, stubs = planner.sources, planner.stubs
    paths = list(dict.fromkeys(target.path for target in needed))
    names: set[str] = set()
    for path in paths:
        outline = sources.outline(path)
        names.update(outline.imports, mentioned([outline.tree]))
        paths += [each for each in sources.modules.imported_by(path) if each not in paths]
    for path in set(map(planner.project.test_path, tests)):
        names.update(re.findall(r"\w+", sources[path].data.decode(errors="replace")))
    classes = {(target.path, target.qualname.rpartition(".")[0]) for target in needed}
    found = []
    for target in stubs.all:
        if target.path not in paths or target in needed or not planner.access.allows(target):
            continue
        outermost = target.qualname.partition(".")[0]
        is_near = outermost in names or outermost[0] == "_" or (target.path, outermost) in classes
        if is_near and stubs.intent(target) is Intent.UNWRITTEN:
            found.append(target)
    return found


def together(tasks: Sequence[Task], planner: Planner) -> Task:
    """One task for all of these, and for the stubs that their tests are likely to come to next."""
    failing = tuple(dict.fromkeys(test for task in tasks for test in task.failing))
    needed = list(dict.fromkeys(target for task in tasks for target in task.unwritten))
    further = beside(needed, failing, planner)
    parts = (*tasks, Task(TaskKind.STUB, tuple(further))) if further else tuple(tasks)
    if len(parts) == 1:
        return parts[0]
    kinds = {part.kind for part in parts}
    kind = next(each for each in (TaskKind.REPAIR, TaskKind.CREATE, TaskKind.STUB) if each in kinds)
    # The first suspect of every part comes before the second of any.
    in_turn = zip_longest(*(part.suspects for part in parts))
    suspects: dict[str, Suspect] = {}
    for suspect in (each for row in in_turn for each in row if each):
        suspects.setdefault(suspect.target, suspect)
    targets = [*needed, *further]
    if kind == TaskKind.REPAIR:
        targets = list(dict.fromkeys([*map(Target.parse, suspects), *targets]))
    warnings = tuple(dict.fromkeys(warning for part in parts for warning in part.warnings))
    return Task(kind, tuple(targets), failing, tuple(suspects.values()), None, warnings, parts)

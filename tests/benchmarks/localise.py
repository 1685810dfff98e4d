"""How often the faulty function is found: python -m tests.benchmarks.localise FOLDER

A seeded script plants one bug at a time in released libraries: it draws a function, then one of
its standard mutants, and keeps the bug if the library's own tests catch it. The ranking gets no
signal from recent changes. Surveys are saved in FOLDER, so a second run only ranks.

With --real CHANGES.jsonl, the faults are real changes instead, and the places to find are those
that the maintainers changed. The ranking was tuned on those with an odd number in their id.
"""

import argparse
import gzip
import pickle
import random
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_lats.executors.local import LocalExecutor
from pytest_lats.patch.definitions import Function, definitions, enclosing
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import touched_existing
from pytest_lats.proposers.small_edits.edits import mutants
from pytest_lats.settings import Settings
from pytest_lats.worker.outcomes import Ending, Lines, Outcome, Run
from pytest_lats.worker.protocol import RunRequest, Selection
from tests.benchmarks import libraries, real_changes
from tests.support.planning import failures, planner_of, project_in, surveyed

ROOM = 7000  # characters: the code in a first prompt


@dataclass
class Survey:
    targets: list[str]
    descriptions: list[str]
    sources: dict[str, bytes]
    failing: list[Outcome]
    passing: list[Outcome]
    caught_by: list[set[str]]  # for each bug, the tests that fail with it alone
    import_lines: Lines

    def planner(self, project):
        outcomes = {outcome.id: outcome for outcome in self.failing + self.passing}
        run = Run(Ending.FINISHED, outcomes, import_lines=self.import_lines)
        return planner_of(replace(project, sources=self.sources), run)


def plant(root, seed, count, pairs):
    """Surveys of ``count`` single bugs, then of up to ``pairs`` pairs that no test shares."""
    chance = random.Random(f"{root.name} {seed}")
    project = project_in(root)
    with LocalExecutor(project, Settings(workers=1)) as executor:
        sources = {p: d for p, d in project.sources.items() if libraries.is_library_code(p)}
        request = RunRequest({}, Selection.WHOLE_SUITE, 300, coverage=True)
        clean = executor.submit(request).result()
        assert clean.having("passed") and not clean.having("failed"), clean.output
        runs = [clean.import_lines, *(outcome.lines for outcome in clean.outcomes.values())]
        reached = {(path, line) for run in runs for path in run for line in run[path]}
        patience = 3 + 3 * max(outcome.seconds for outcome in clean.outcomes.values())

        def survey(changed, targets, descriptions, caught_by=None):
            run = executor.submit(replace(request, files=changed, patience=patience)).result()
            failing, passing = (
                [run.outcomes[test] for test in run.having(status)]
                for status in ("failed", "passed")
            )
            caught_by = caught_by or [set(run.having("failed"))]
            files = project.sources | changed
            return Survey(
                targets, descriptions, files, failing, passing, caught_by, run.import_lines
            )

        singles, bugs = [], _bugs(sources, reached, chance)
        while len(singles) < count:
            file, qualname, edit = next(bugs)
            target = f"{file.path}::{qualname}"
            found = survey({file.path: edit.apply(file).data}, [target], [edit.description])
            singles += [found] if found.failing else []
        doubles = []
        for one, other in _independent(singles, chance)[:pairs]:
            changed = {_path(each): each.sources[_path(each)] for each in (one, other)}
            descriptions = one.descriptions + other.descriptions
            caught_by = one.caught_by + other.caught_by
            doubles.append(survey(changed, one.targets + other.targets, descriptions, caught_by))
    return singles + doubles


def _bugs(sources, reached, chance):
    files = [SourceFile(path, data) for path, data in sorted(sources.items())]
    functions = [(f, d) for f in files for d in definitions(f) if isinstance(d.node, Function)]
    chance.shuffle(functions)
    while True:
        for file, definition in functions:
            # No test can catch a change to a line that never runs.
            edits = [
                edit
                for edit in mutants(file, definition.qualname)
                if (file.path, edit.line) in reached and enclosing(file, edit.line) == definition
            ]
            if edits:
                yield file, definition.qualname, chance.choice(edits)


def _path(survey):
    return survey.targets[0].partition("::")[0]


def _independent(singles, chance):
    pairs = [
        (one, other)
        for one in singles
        for other in singles
        if _path(one) < _path(other)
        and not one.caught_by[0] & other.caught_by[0]
        and all(outcome.collected for outcome in one.failing + other.failing)
    ]
    return chance.sample(pairs, len(pairs))


def surveys(folder, name, seed, count, pairs):
    saved = Path(folder, f"{name}-seed{seed}-{count}-{pairs}.pickle.gz")
    if not saved.exists():
        planted = plant(libraries.fetch(folder, name), seed, count, pairs)
        saved.write_bytes(gzip.compress(pickle.dumps([vars(each) for each in planted]), 1))
    return [Survey(**fields) for fields in pickle.loads(gzip.decompress(saved.read_bytes()))]


def score(survey, project):
    planner, started = survey.planner(project), time.process_time()
    groups = planner.tasks(survey.failing)
    if len(survey.targets) > 1:
        ids = [set(each.failing) for each in groups]
        apart = not any(all(each & caught for caught in survey.caught_by) for each in ids)
        return Counter({"pairs": 1, "apart": apart})
    ranked = [each.target for each in planner.rank(survey.failing)]
    seconds, [target] = time.process_time() - started, survey.targets
    if target not in ranked[:5]:
        place = ranked.index(target) + 1 if target in ranked else "none"
        print(f"  rank {place}: {target}, {survey.descriptions[0]}")
    first, five, whole = target in ranked[:1], target in ranked[:5], len(groups) == 1
    return Counter(bugs=1, first=first, five=five, whole=whole, seconds=seconds)


def show(name, tally):
    bugs = tally["bugs"]
    print(
        f"{name}: {bugs} bugs, first {tally['first']} ({tally['first'] / bugs:.0%}), "
        f"in five {tally['five']} ({tally['five'] / bugs:.0%}), one group {tally['whole']}, "
        f"pairs apart {tally['apart']} of {tally['pairs']}, {tally['seconds'] / bugs:.2f} s a bug"
    )


def real_change(folder, row):
    """The planner for one change, and the existing definitions that its fix changed."""
    root, saved = folder.resolve() / row["id"], folder / f"{row['id']}.pickle.gz"
    arguments = (root, "-pno:asyncio", *row["args"])
    environ = real_changes.environ(row, root)
    if not saved.exists():
        reference = real_changes.rebuild(row, root)
        project = project_in(*arguments, **environ)
        first = (environ["PYTHONPATH"], *project.command.sys_path)
        project = replace(project, command=replace(project.command, sys_path=first))
        with surveyed(project) as (planner, _):
            saved.write_bytes(gzip.compress(pickle.dumps((planner.survey, reference)), 1))
    survey, reference = pickle.loads(gzip.decompress(saved.read_bytes()))
    project = project_in(*arguments, **environ)
    changed = touched_existing(project.sources, Patch(reference))
    return planner_of(project, survey), [target for target in changed if target.qualname]


def score_real(name, planner, changed):
    ranked = [Target.parse(each.target) for each in planner.rank(failures(planner))]
    shown, room = [], ROOM
    for target in ranked:
        lines = planner.sources.outline(target.path).lines.get(target.qualname, ())
        room -= sum(len(planner.sources.line(target.path, line)) for line in lines)
        if room < 0 and shown:
            break
        shown.append(target)
    places = {t.qualname: ranked.index(t) + 1 if t in ranked else None for t in changed}
    print(f"  {name}: {places}")
    found = [place for place in places.values() if place]
    return Counter(
        changes=1,
        first=1 in found,
        five=any(place <= 5 for place in found),
        one_fits=any(target in shown for target in changed),
        all_fit=bool(changed) and all(target in shown for target in changed),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--bugs", type=int, default=25, help="for each library")
    parser.add_argument("--pairs", type=int, default=5, help="for each library")
    parser.add_argument("--real", type=Path, metavar="CHANGES.jsonl")
    parser.add_argument("--half", choices=["odd", "even"], default="even")
    options = parser.parse_args()
    total = Counter()
    if options.real:
        for row in real_changes.rows(options.real):
            if int(row["id"].rpartition("-")[2]) % 2 == (options.half == "odd"):
                total += score_real(row["id"], *real_change(options.folder, row))
        print(dict(total))
        return
    for name in libraries.VERSIONS:
        planted = surveys(options.folder, name, options.seed, options.bugs, options.pairs)
        project = project_in(libraries.fetch(options.folder, name))
        tally = sum((score(survey, project) for survey in planted), Counter())
        show(name, tally)
        total += tally
    show("all", total)


if __name__ == "__main__":
    main()

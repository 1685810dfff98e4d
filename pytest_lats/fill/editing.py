"""Children that cost no tokens: small edits, screened so that few need a real run."""

import ast
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from pytest_lats.fill.arena import Arena, Candidate
from pytest_lats.patch.definitions import Function, definitions, find
from pytest_lats.patch.target import Target
from pytest_lats.proposers.small_edits.edits import Edit, small_edits
from pytest_lats.proposers.small_edits.screen import PASSED, screen
from pytest_lats.tasks.suspects import line_scores
from pytest_lats.tasks.task import Branch
from pytest_lats.worker.outcomes import Run

_ENOUGH = 6  # passing edits to choose among
_NEAR_MISS_EDITS = 120  # the likeliest; an unlikely edit that passes mostly does so by luck
_UNSCREENED = 30  # edits to run for real where screening cannot see the function
_WORTH_SHARING = 100  # edits, below which a second worker costs more than it saves
_LEAST_PATIENCE = 0.03  # seconds of processor time; many edits of a loop never end
_ABOUT_AS_LIKELY = 0.8


@dataclass(frozen=True)
class _Screened:
    branch: Branch
    target: Target
    edit: Edit
    passed: int  # tests before the first failure; PASSED for all, or where it was not screened
    weight: float


class Editor:
    def __init__(self, arena: Arena, survey: Run) -> None:
        self._arena = arena
        failing = [survey.outcomes[test] for test in arena.task.failing]
        passing = [survey.outcomes[test] for test in survey.having("passed")]
        # Tests that run none of the project's code check what their imports have computed.
        self._at_import = not any(arena.sources.editable(p) for each in failing for p in each.lines)
        if self._at_import:
            failing = [replace(each, lines=survey.import_lines) for each in failing]
        files = {target.path: arena.sources[target.path] for target in arena.task.targets}
        self._lines = line_scores(files, failing, passing) if arena.task.kind == "repair" else {}
        self._can_share: bool | None = None
        self.screened = 0

    @property
    def workers(self) -> int:
        """How many runs at once have been shown to be safe."""
        return self._arena.context.runner.workers if self._can_share else 1

    def of_start(self) -> Iterator[list[Candidate]]:
        """Edits of the user's code, in batches: suspects that are about as likely go together."""
        task = self._arena.task
        left = [(b, s.score) for b, s in zip(task.branches, task.suspects, strict=True)]
        while left:
            batch = [each for each in left if each[1] >= _ABOUT_AS_LIKELY * left[0][1]]
            left = left[len(batch) :]
            share = 0.5 if self._arena.context.model else 0.9
            found = []
            for number, (branch, score) in enumerate(batch):
                seconds = self._arena.context.budget.seconds_left * share
                seconds /= min(3, len(batch) + len(left) - number)
                found += self._screen(self._arena.start, branch, score, None, seconds)
            yield self._best(self._arena.start, found)

    def of(self, parent: Candidate, branches: Sequence[Branch]) -> list[Candidate]:
        """Edits of a near miss."""
        seconds = min(10.0, self._arena.context.budget.seconds_left / 10)
        limit = None if parent.origin == "edit" else _NEAR_MISS_EDITS
        found = [e for b in branches for e in self._screen(parent, b, 1.0, limit, seconds)]
        return self._best(parent, found)

    def _screen(
        self, parent: Candidate, branch: Branch, score: float, limit: int | None, seconds: float
    ) -> list[_Screened]:
        found = []
        for target in self._functions(parent, branch):
            self._arena.context.budget.check_clock()
            file = self._arena.file(parent, target.path)
            lines = self._lines.get(target.path) if parent is self._arena.start else None
            edits = small_edits(file, target.qualname, lines=lines)[:limit]
            results = self._results(parent, target, edits, seconds / len(branch)) if edits else []
            if results is None:
                results = [(edit, PASSED) for edit in edits[:_UNSCREENED]] * (limit is None)
            for edit, passed in results:
                weight = edit.prior * score * (lines or {}).get(edit.line, 1.0) ** 0.5
                found.append(_Screened(branch, target, edit, passed, weight))
        return found

    def _functions(self, parent: Candidate, branch: Branch) -> Iterator[Target]:
        """The targets that exist, with each class standing for its methods."""
        for target in branch:
            for each in definitions(self._arena.file(parent, target.path)):
                owner = (
                    each.parent if each.parent and each.parent.qualname == target.qualname else None
                )
                wanted = (
                    isinstance(owner.node, ast.ClassDef)
                    if owner
                    else each.qualname == target.qualname
                )
                if wanted and isinstance(each.node, Function):
                    yield Target(target.path, each.qualname)

    def _results(
        self, parent: Candidate, target: Target, edits: list[Edit], seconds: float
    ) -> list[tuple[Edit, int]] | None:
        arena, runner = self._arena, self._arena.context.runner
        file = arena.file(parent, target.path)
        definition = find(file, target.qualname)
        if self._at_import or not definition or not parent.run:
            return None
        failing = arena.frozen.not_passing(parent.run)
        tests = list(dict.fromkeys([*failing, *arena.frozen.tests]))

        def part(edits: list[Edit]) -> list[tuple[Edit, int]] | None:
            results = screen(
                runner,
                {**arena.program(parent), **arena.scaffold},
                file,
                definition,
                [(edit.span, edit.text) for edit in edits],
                tests,
                patience=_LEAST_PATIENCE + 3 * arena.seconds_of(parent),
                seconds=seconds,
                enough=-(-_ENOUGH // workers),
            )
            return None if results is None else list(zip(edits, results, strict=False))

        workers = runner.workers if len(edits) > _WORTH_SHARING and self._shares() else 1
        with ThreadPoolExecutor(workers) as threads:
            parts = list(threads.map(part, (edits[at::workers] for at in range(workers))))
        results = [pair for each in parts for pair in each or ()]
        self.screened += len(results)
        return results or None

    def _shares(self) -> bool:
        arena, runner = self._arena, self._arena.context.runner
        if self._can_share is None and runner.workers > 1 and arena.start.run:
            hangs = any(o.hangs for o in arena.outcomes(arena.start))
            self._can_share = not hangs and runner.can_share(
                lambda: arena.execute(arena.start), arena.start.run
            )
            if runner.workers == 1:
                arena.context.say("the tests disturb each other side by side; using one worker.")
        return bool(self._can_share)

    def _best(self, parent: Candidate, found: list[_Screened]) -> list[Candidate]:
        """Those that pass, likeliest first, or else the two that got furthest."""
        found.sort(key=lambda each: (-each.passed, -each.weight))
        chosen = [each for each in found if each.passed == PASSED] or found[:2]
        chosen = [each for each in chosen if each.passed]
        candidates = []
        for each in chosen[:_UNSCREENED]:
            path = each.target.path
            files = {**parent.files, path: each.edit.apply(self._arena.file(parent, path))}
            candidates.append(Candidate(files, each.branch, "edit", parent, each.edit.description))
        return candidates

"""Candidates that cost no tokens: small edits, screened so that few need a real evaluation.

Edits are tried in waves, likeliest first. Once one passes, the search goes on among those that are
nearly as likely, since a rival that also passes shows that the tests cannot choose. If none passes,
a few that get further are offered, and each may take a second edit.

An answer depends on the edits' weights and results alone, and not on how they were shared out or
which run ended first. Only the end of its time can cut it short.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_lats.executors.executor import Executor
from pytest_lats.judge.progress import RunOf, gets_further
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import changed_lines, program_key
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.small_edits.program import Program as Program
from pytest_lats.proposers.small_edits.program import RankedEdit
from pytest_lats.proposers.small_edits.ranking import EditQueue
from pytest_lats.proposers.small_edits.screening import EditResult, Screener
from pytest_lats.result import Origin
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Failure, Run

_NEXT_SUSPECT = 0.8  # a suspect's share of the score before it, so the fourth counts half
# An edit is a rival if it has this share of the weight of the best that passes. On HumanEvalPack,
# to look further withholds a tenth more of the right repairs, and no more of the wrong ones.
_RIVAL = 0.25
# Real code has thousands of edits about as likely as one that passes, so the look for rivals may
# have to end unfinished. It gets this many seconds, and at most half of what is left.
_RIVAL_SECONDS = 60.0
_MOST_PASSING = 6  # offered at once: each costs a run as a candidate, and another as a rival
_MOST_IMPROVING = 3  # each of which starts a search for a second edit
_LEAST_IMPROVING_PRIOR = 0.25  # to get a little further by luck is easy
_MOST_OF_THE_BUDGET = 0.8  # the rest is for verifying what was found
# For each run that the executor can take at once. A later wave is larger, since it pays less often
# for collecting the tests, and an early one is small, since it often holds the fix.
_WAVES = (40, 80, 160)
_REAL_RUNS_IN_A_WAVE = 4  # each of which takes as long as a dozen swaps or more


class _Gain(NamedTuple):
    """How far an edit that does not pass has got. The greater is the better."""

    mended: int  # tests, before the one that fails
    line: int = 0  # that this test reaches
    does_not_crash: bool = False


@dataclass
class _Search:
    """How far the edits of one program have got."""

    queue: EditQueue
    sources: Sources
    waves: int = 0
    passing: list[RankedEdit] = field(default_factory=list)  # and not yet offered
    improving: dict[RankedEdit, _Gain] = field(default_factory=dict)

    @property
    def least_weight(self) -> float:
        """That of an edit which is still worth trying."""
        weights = sorted((each.weight for each in self.passing), reverse=True)
        if len(weights) >= _MOST_PASSING:
            return max(_RIVAL * weights[0], weights[_MOST_PASSING - 1])
        return _RIVAL * weights[0] if weights else 0


class SmallEdits:
    """For one task. A suspect's defaults, and the constants that it reads, are edited too."""

    def __init__(
        self,
        executor: Executor,
        budget: Budget,
        access: Access,
        closed: Sequence[Target] = (),
    ) -> None:
        """``closed`` are suspects in files that nobody edits by hand, where a rival may lie."""
        self._screener, self._budget = Screener(executor, budget), budget
        self._access, self._closed = access, closed
        self._has_given_up = False
        self.in_closed_file = ""  # a sentence, once an edit has passed in such a file
        self.unsettled = ""  # a sentence, if the last look for rivals was cut short
        self._searches: dict[frozenset[tuple[str, bytes]], _Search] = {}
        self._offered: set[str] = set()
        self.screened = 0

    def of_suspects(
        self,
        program: Program,
        suspects: Sequence[Target],
        survey: Run,
        failing: Sequence[str],
        seconds: float,
    ) -> list[Candidate]:
        """The best edit that passes and its rivals, or else a few that get further.

        ``survey`` has the lines that each test runs in this program. Another call for the same
        program goes on from where this one stopped.
        """
        key = _key(program)
        if key not in self._searches:
            sources = Sources({**program.before, **program.patch.files}, self._access)
            queue = EditQueue(sources, survey, failing, self._may_try, self._budget.check_clock)
            self._searches[key] = _Search(queue, sources)
        search = self._searches[key]
        for rank, suspect in [*enumerate(suspects), *enumerate(self._closed)]:
            search.queue.add(suspect, _NEXT_SUSPECT**rank)
        self._screen(program, search, seconds)
        return self._offer(program, search)

    def has_more(self, program: Program) -> bool:
        """Whether another call of ``of_suspects`` for this program could find anything."""
        search = self._searches.get(_key(program))
        if self._has_given_up or not program.failing:
            return False
        return not search or bool(search.passing or search.queue)

    def give_up(self) -> None:
        """The tests are too weak to pick an edit by, and less likely ones would fare no better."""
        self._has_given_up = True

    def _may_try(self, target: Target) -> bool:
        """A generated file is tried too, though never offered, unless the user named the place."""
        access = self._access
        is_closed = access.doubt(target.path) is not None and access.is_project_code(target.path)
        return access.allows(target) or (is_closed and not access.named)

    def _screen(self, program: Program, search: _Search, seconds: float) -> None:
        seconds = min(seconds, _MOST_OF_THE_BUDGET * self._budget.seconds_left)
        deadline = time.monotonic() + seconds
        looks_for_rivals = False
        while program.failing and (wave := self._next_wave(search, deadline)):
            untried = dict.fromkeys(wave)
            for edit, result in self._screener.results(program, wave, deadline):
                del untried[edit]
                self.screened += 1
                if result.passes:
                    search.passing.append(edit)
                elif gain := _gain(program, search.sources, edit, result):
                    search.improving[edit] = gain
            search.queue.put_back(untried)
            if not search.passing:  # an easy repair is over before a second worker has started
                self._screener.try_side_by_side(program, deadline)
            elif not looks_for_rivals:
                looks_for_rivals = True
                deadline = time.monotonic() + min(_RIVAL_SECONDS, self._budget.seconds_left / 2)
        self.unsettled = ""
        if time.monotonic() >= deadline:
            self.unsettled = "The time ran out before all the edits that are as likely were tried."

    def _next_wave(self, search: _Search, deadline: float) -> list[RankedEdit]:
        """A real run costs as much as dozens of swaps, so a wave takes only a few."""
        capacity, queue = self._screener.capacity, search.queue
        size = capacity * _WAVES[min(search.waves, len(_WAVES) - 1)]
        taken: list[RankedEdit] = []
        while len(taken) < size and (edit := queue.pop(search.least_weight, deadline)):
            taken.append(edit)
        if time.monotonic() >= deadline:
            queue.put_back(taken)
            return []
        real = [edit for edit in taken if self._screener.needs_real_run(edit)]
        later = real[capacity * _REAL_RUNS_IN_A_WAVE :]
        queue.put_back(later)
        search.waves += 1
        return [edit for edit in taken if edit not in later]

    def _offer(self, program: Program, search: _Search) -> list[Candidate]:
        if search.passing:
            search.passing.sort(key=lambda edit: edit.order)
            chosen = [edit for edit in search.passing if edit.weight >= search.least_weight]
            del chosen[_MOST_PASSING:]
            del search.passing[: len(chosen)]
        else:
            chosen = sorted(search.improving, key=lambda edit: edit.order)
            chosen.sort(key=search.improving.__getitem__, reverse=True)
            del chosen[_MOST_IMPROVING:]
        candidates = []
        for edit in chosen:
            self._budget.check_clock()
            path = edit.file.path
            if not self._access.can_edit(path):
                if edit not in search.improving:
                    self.in_closed_file = self.in_closed_file or (
                        f"The tests pass with an edit of {path} ({edit.edit.description}), but "
                        f"{self._access.doubt(path)}. If the fault is there, mend what that file "
                        f"comes from, or open it with --lats-target={path}."
                    )
                continue
            patch = edit.patch(program)
            if patch.files and (key := program_key(patch)) not in self._offered:
                self._offered.add(key)
                candidates.append(Candidate(patch, Origin.EDIT, edit.edit.description))
        return candidates


def _key(program: Program) -> frozenset[tuple[str, bytes]]:
    return frozenset(program.patch.files.items())


def _gain(program: Program, sources: Sources, edit: RankedEdit, result: EditResult) -> _Gain | None:
    """None unless the edit gets further, as the right one does where there are two faults."""
    if edit.edit.prior < _LEAST_IMPROVING_PRIOR or result.failed not in program.failing:
        return None
    mended, was = program.failing.index(result.failed), program.run.outcomes.get(result.failed)
    frames = tuple(frame for frame in result.frames if frame.path in sources)
    if not (was and frames):
        return _Gain(mended) if mended else None
    crashes = any(sources.is_project_code(frame.path) for frame in frames)
    if not mended:
        # Leaving out the step that fails always gets further, so it shows nothing.
        start, end = edit.edit.span
        if edit.edit.text.strip() in edit.file.text[start:end]:
            return None
        patch = Patch(edit.files)
        now = replace(was, failure=Failure("AssertionError", "", frames))
        before = RunOf(replace(program.run, outcomes={was.id: was}), sources)
        after = RunOf(replace(program.run, outcomes={was.id: now}), sources.with_files(patch.files))
        if not gets_further(before, after, changed_lines(sources.files, patch), is_repair=True):
            return None
    return _Gain(mended, frames[0].line, not crashes)

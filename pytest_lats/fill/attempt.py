"""One task as a search problem, and the verdict on it."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Protocol

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.executor import RunnerError
from pytest_lats.fill.arena import Arena, Candidate
from pytest_lats.fill.asking import Asker
from pytest_lats.fill.editing import Editor
from pytest_lats.fill.winners import Winner
from pytest_lats.job import node_results
from pytest_lats.result import Progress, TaskResult, Verdict
from pytest_lats.search.loop import Child, Search
from pytest_lats.search.tree import Node
from pytest_lats.worker.outcomes import OPT_OUTS

_REFLECTIONS_SHOWN = 3
_STOPS = {
    StopReason.ITERATIONS: "No try passed; a stronger model or more --lats-iterations may help.",
    StopReason.EXHAUSTED: "There was nothing left to try.",
    StopReason.INTERRUPTED: "The search was interrupted.",
}


class Judge(Protocol):
    def score(self, candidate: Candidate) -> float: ...

    def is_over(self, answers: int) -> bool:
        """Whether to stop, after this many answers from the model."""

    def conclude(self) -> Winner | None: ...


class Attempt:
    def __init__(self, arena: Arena, judge: Judge, editor: Editor | None) -> None:
        self._arena, self._judge, self._editor = arena, judge, editor
        self._asker = Asker(arena)
        self._edited: set[Candidate] = set()
        self._passed: list[Node[Candidate]] = []

    def run(self) -> tuple[TaskResult, Winner | None, Stop]:
        arena = self._arena
        policy, model = arena.context.policy(), arena.context.model
        if model and arena.task.kind != "repair" and model.prefills:  # it runs on this machine
            policy.expect_little_of_repairs()
        search = Search(self, arena.start, arena.start.reward, policy)
        self._show_progress()
        try:
            stop = search.run()
            winner = self._judge.conclude()
        except Stop as late:
            stop, winner = late, None
        except RunnerError as error:
            stop, winner = Stop(StopReason.RUNNER_ERROR, str(error)), None
        best = winner.node if winner else self._best()
        verdict, reason = (winner.verdict, winner.reason) if winner else self._miss(best, stop)
        shown = winner.candidate if winner else best
        changed = [t for t in arena.task.targets if shown and t in shown.edited]
        result = TaskResult(
            targets=tuple(map(str, changed or arena.task.branches[0])),
            tests=arena.task.failing,
            verdict=verdict,
            reason=reason,
            reward=(best or arena.start).reward,
            kind=arena.task.kind,
            stop=stop.reason,
            diff=arena.diff(shown) if shown else "",
            winner=next((node.id for node in search.nodes if node.state is best), None),
            suspects=arena.task.suspects,
            nodes=node_results(search.nodes, arena.describe),
            screened=self._editor.screened if self._editor else 0,
            tokens=arena.context.budget.usage.tokens,
            seconds=arena.context.budget.seconds,
        )
        if winner:
            result = replace(
                result,
                alternatives=tuple(map(arena.diff, winner.others)),
                evidence=winner.evidence,
                suggested_tests=winner.suggested_tests,
            )
        return result, winner, stop

    def expand(self, node: Node[Candidate], n: int) -> Generator[Child[Candidate], None, None]:
        parent = node.state
        yield from self._edits(parent)
        if n:
            line = [each.reflection for each in node.lineage() if each.reflection]
            for child in self._asker.children(parent, line[:_REFLECTIONS_SHOWN][::-1], n):
                yield child
                self._show_progress()  # a repeat is not scored, but it has cost tokens
                self._end_if_over()

    def evaluate(self, state: Candidate) -> float:
        arena = self._arena
        state.reward = self._judge.score(state)
        if arena.context.hook:
            targets = [*map(str, state.branch)]
            state.reward = arena.context.adjusted(targets, lambda: arena.diff(state), state.reward)
        if state.cheats:
            self._asker.lessons.append(f"An earlier answer was refused. {state.objection}")
        state.tokens = arena.context.budget.usage.tokens
        arena.candidates.append(state)
        self._show_progress()
        return state.reward

    def reflect(self, node: Node[Candidate]) -> str:
        return self._arena.reflection(node.state)

    def accept(self, node: Node[Candidate]) -> bool:
        self._passed += [node] * (node.reward == 1)
        # Edits are judged a batch at a time, so that the best of those that pass is taken.
        return node.state.origin != "edit" and self._is_over()

    def _edits(self, parent: Candidate) -> Generator[Child[Candidate], None, None]:
        arena, editor = self._arena, self._editor
        if not editor or parent in self._edited:
            return
        self._edited.add(parent)
        batches: Iterable[list[Candidate]] = []
        if parent is arena.start and arena.task.kind == "repair":
            batches = editor.of_start()
        elif self._is_near_miss(parent):
            branches = arena.task.branches[:3] if parent.origin == "edit" else [parent.branch]
            batches = [editor.of(parent, branches)]
        for batch in batches:
            self._run_together(batch)
            yield from (Child(candidate, candidate.key, free=True) for candidate in batch)
            self._end_if_over()

    def _is_near_miss(self, candidate: Candidate) -> bool:
        arena = self._arena
        if candidate is arena.start or candidate.reward == 1 or candidate.objection:
            return False
        if candidate.origin == "edit":  # a second edit, where the first has fixed a part
            return candidate.parent is arena.start and candidate.reward > arena.start.reward
        best = max(other.reward for other in (arena.start, *arena.candidates) if other.reward < 1)
        # Of hundreds of edits of a program that gets nothing right, some pass by luck alone.
        return candidate.reward >= best and candidate.reward > 0

    def _run_together(self, batch: list[Candidate]) -> None:
        workers = self._editor.workers if self._editor else 1
        with ThreadPoolExecutor(workers) as threads:
            for candidate, run in zip(batch, threads.map(self._arena.execute, batch), strict=True):
                candidate.run = run

    def _is_over(self) -> bool:
        over = self._judge.is_over(self._asker.answers)
        for node in self._passed:
            node.reward = node.state.reward  # lower where a test that it broke has joined the task
            lesson = f"An earlier answer passed the tests, but: {node.state.doubt}"
            if node.state.doubt and lesson not in self._asker.lessons:
                self._asker.lessons.append(lesson)
        return over

    def _end_if_over(self) -> None:
        if self._is_over():
            raise Stop(StopReason.SOLVED)

    def _show_progress(self) -> None:
        arena, budget = self._arena, self._arena.context.budget
        name = ", ".join(map(str, arena.task.branches[0]))
        best = max(candidate.reward for candidate in (arena.start, *arena.candidates))
        progress = Progress(name, best, len(arena.candidates), budget.usage.tokens, budget.seconds)
        arena.context.progress(progress)

    def _best(self) -> Candidate | None:
        """The best candidate that is no winner, if it is worth showing."""
        candidates, start = self._arena.candidates, self._arena.start
        honest = max(candidates, key=lambda each: each.reward, default=start)
        cheat = next((candidate for candidate in candidates if candidate.cheats), None)
        if cheat and honest.reward < 1:
            return cheat
        return honest if honest.reward > start.reward else None

    def _miss(self, best: Candidate | None, stop: Stop) -> tuple[Verdict, str]:
        arena, asker = self._arena, self._asker
        why = stop.detail or _STOPS.get(stop.reason, "")
        if asker.contradictions:
            why = f"The model finds a contradiction: {asker.contradictions[-1]}"
        elif stop.reason is StopReason.EXHAUSTED and not arena.context.model:
            why = "No small edit makes the tests pass; set --lats-model to search further."
        elif asker.refusal and not any(each.origin != "edit" for each in arena.candidates):
            why = f"{why} No reply held a candidate: {asker.refusal}"
        outcomes = (outcome for each in arena.candidates for outcome in arena.outcomes(each))
        if any(outcome.failure and outcome.failure.may_be_confinement for outcome in outcomes):
            why = f"{why} A test was denied a file or a server; {OPT_OUTS}."
        objections = [each.objection for each in arena.candidates if each.objection]
        if best and best.cheats:
            return (
                Verdict.SUSPECT,
                f"{best.objection} {why if asker.contradictions else ''}".strip(),
            )
        if best and best.reward == 1 and best.objection:
            return Verdict.PARTIAL, f"The best candidate passes its tests. {best.objection} {why}"
        if objections:
            why = f"{why} One passed its tests and was set aside: {objections[-1]}"
        if best and best.reward == 1:
            return Verdict.PARTIAL, f"The best candidate passes its tests, unverified. {why}"
        if best:
            return (
                Verdict.PARTIAL,
                f"The best candidate passes {int(100 * best.reward)}% of the checks. {why}",
            )
        return Verdict.UNSOLVED, why

"""A module's suite grows in rounds, and each round is a node of the report.

1. The docstrings' examples are checked, since code that contradicts one must get no test.
2. A large model writes tests, a round for each of its replies.
3. The search looks for inputs that reach or kill what is left.
4. A small model suggests inputs for what is left then.

Every case that is found joins one pool, from which each round chooses anew.
"""

from collections.abc import Sequence
from dataclasses import replace

from pytest_lats.errors import Stop, StopReason, explain_fault
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model
from pytest_lats.phrases import count
from pytest_lats.probes.suite.cases import Case, Mutant
from pytest_lats.probes.suite.explore.orders import SubjectOrder
from pytest_lats.probes.suite.explore.probe import Explore
from pytest_lats.result import NodeResult, Origin, Progress
from pytest_lats.suite.choose import choose_suite, cost
from pytest_lats.suite.conversation import MOST_REQUESTS, Conversation
from pytest_lats.suite.documented import documented
from pytest_lats.suite.measurements import SuiteScore, Unusable
from pytest_lats.suite.module_suite import ModuleSuite
from pytest_lats.suite.suggest import suggested_inputs
from pytest_lats.suite.summary import gaps
from pytest_lats.suite.surroundings.usage import Usage
from pytest_lats.suite.writing.appending import can_import
from pytest_lats.suite.writing.place import names_in

# Shares of the time that is left. The rest is for replays, mutants and later rounds.
_FOR_THE_MODEL, _FOR_THE_SEARCH = 0.85, 0.7
# The search finds little after two minutes, or in a large module, after a second for each function.
_SEARCH_SECONDS, _SECONDS_FOR_A_SUBJECT = 120.0, 1.0


class Rounds:
    def __init__(self, suite: ModuleSuite, context: Context, usage: Usage, budget: Budget) -> None:
        self._suite, self._measured, self._context = suite, suite.measured, context
        self._usage, self._budget = usage, budget
        settings = context.settings
        self._tries = 1 if settings.strategy == "greedy" else settings.n * settings.iterations
        self._examples = documented(self._measured.scope)
        self._pool: dict[str, Case] = {}
        self._imports: dict[str, str] = {}  # the line that gives each name of the pool its meaning

    def run(self) -> None:
        """Leaves the best tests in the suite, whatever ends the work."""
        suite = self._suite
        self._note(Origin.START)
        try:
            suite.stop = self._run()
        except Stop as stop:
            suite.stop = stop.reason
        except Exception as error:  # whatever it is, it must not cost the tests that are there
            if not suite.has_tests:
                raise
            suite.stop = StopReason.RUNNER_ERROR
            why = error if isinstance(error, Unusable) else explain_fault(error)
            suite.notes.append(f"The search ended early: {why}")
        if suite.stop is StopReason.INTERRUPTED:
            self._keep_latest_cases()

    def _keep_latest_cases(self) -> None:
        """Nothing can be run any more to choose among them, so all stay.

        For the same reason the suite cannot be verified, and is saved only as `partial`.
        """
        suite, measured = self._suite, self._measured
        if found := self._new_among(measured.without_bugs(measured.latest)):
            suite.cases = [*suite.cases, *found]
            self._note(Origin.SEARCH)

    def _run(self) -> StopReason:
        measured, model, budget = self._measured, self._context.model, self._budget
        examples = self._record([case for cases in self._examples.values() for case in cases])
        if model and not model.is_small and self._score.reward < 1:
            self._converse(model)
        extras = measured.scope.extra_mutants(self._untested, measured.goals, budget.check_clock)
        measured.extra_mutants = {extra.id: extra for extra in extras}
        self._add(Origin.DOCSTRING, examples)
        if self._score.reward == 1 and not self._untested:
            return StopReason.SOLVED
        small = model if model and model.is_small else None
        share = budget.seconds_left * _FOR_THE_SEARCH / (2 if small else 1)
        enough = max(_SEARCH_SECONDS, _SECONDS_FOR_A_SUBJECT * len(measured.subjects))
        started = budget.seconds
        found = self._search(min(share, enough))
        was_cut_short = budget.seconds - started > 0.9 * share
        self._add(Origin.SEARCH, found)
        if small:
            self._ask_for_inputs(small)
        if self._score.reward == 1:
            return StopReason.SOLVED
        return StopReason.MAX_TIME if was_cut_short else StopReason.EXHAUSTED

    @property
    def _score(self) -> SuiteScore:
        return self._measured.score(self._suite.scored)

    @property
    def _mutants(self) -> list[Mutant]:
        """Those that are left to the cases, in their seeded order, and then the extra ones."""
        survivors = self._measured.score(self._suite.written).survivors
        mutants = [*survivors, *self._measured.extra_mutants.values()]
        return sorted(mutants, key=lambda mutant: mutant.id)

    @property
    def _untested(self) -> list[str]:
        """The subjects that neither the user's tests nor the model's run."""
        measured = self._measured
        reached = measured.goals - measured.score(self._suite.written).missed
        return [name for name in measured.subjects if reached.isdisjoint(measured.own_goals(name))]

    def _converse(self, model: Model) -> None:
        suite, measured = self._suite, self._measured
        conversation = Conversation(model, suite, self._usage.snippets, self._context.settings.hint)
        budget = self._budget.child(seconds=_FOR_THE_MODEL * self._budget.seconds_left)
        try:
            for tests in conversation.suites(min(self._tries, MOST_REQUESTS), budget):
                # A reply may replace a good test with one that fails.
                if measured.score(tests).reward >= self._score.reward:
                    suite.written = tests
                self._note(Origin.MODEL)
        except Stop as stop:
            self._go_on_without_the_model(stop)

    def _ask_for_inputs(self, model: Model) -> None:
        budget = self._budget.child(seconds=_FOR_THE_SEARCH * self._budget.seconds_left)
        inputs = []
        try:
            for cases in suggested_inputs(model, self._suite, self._context, budget):
                inputs += cases
        except Stop as stop:
            self._go_on_without_the_model(stop)
        self._add(Origin.MODEL, self._record(inputs))

    def _go_on_without_the_model(self, stop: Stop) -> None:
        if stop.reason is StopReason.INTERRUPTED:
            raise stop
        self._suite.notes.append(f"The search went on without the model: {stop}")

    def _note(self, origin: Origin) -> None:
        suite, score, budget = self._suite, self._score, self._budget
        at, tokens = len(suite.nodes), budget.usage.tokens
        node = NodeResult(
            id=at,
            parent=at - 1 if at else None,
            reward=score.reward,
            visits=1,
            value=score.reward,
            reflection=gaps(self._measured.scope.file, score),
            origin=origin,
            note=count(len(suite.tests()), "test function"),
            tokens=tokens,
            diff=suite.diff() if suite.has_tests else "",
        )
        suite.nodes.append(node)
        if at:
            self._context.progress(Progress(suite.title, score.reward, at, tokens, budget.seconds))

    def _order(self, name: str) -> SubjectOrder:
        lines = tuple(unit.node.lineno for unit in self._measured.scope.bodies[name])
        return SubjectOrder(name, lines, self._measured.own_goals(name))

    def _record(self, inputs: Sequence[Case]) -> list[Case]:
        orders = []
        for name in self._measured.subjects:
            if given := tuple(case for case in inputs if case.subject == name):
                orders.append(replace(self._order(name), given=given))
        seconds = self._budget.seconds_left / 2
        probe = Explore(self._measured.address, tuple(orders), seconds, passes=0)
        return self._measured.explore(probe, self._budget)

    def _search(self, seconds: float) -> list[Case]:
        measured, untested, orders = self._measured, self._untested, []
        for name in measured.subjects:
            examples = tuple(case for case in self._examples[name] if not case.raises)
            orders.append(
                replace(self._order(name), examples=examples, is_untested=name in untested)
            )
        dead = set().union(*(measured.kills[case.key] for case in self._suite.cases))
        probe = Explore(
            measured.address,
            tuple(orders),
            seconds,
            passes=self._tries,
            covered=measured.goals - self._score.missed,
            helpers=tuple(measured.goals_in([unit]) for unit in measured.scope.helpers),
            snippets=self._usage.snippets,
            samples=self._usage.samples,
            mutants=tuple(mutant for mutant in self._mutants if mutant.id not in dead),
        )
        return measured.explore(probe, self._budget)

    def _add(self, origin: Origin, found: Sequence[Case]) -> None:
        suite, measured = self._suite, self._measured
        found = self._new_among(found)
        if not found:
            return
        # Only a mutant's first few killers are noted, so the likeliest to be chosen go first.
        first = sorted(found, key=lambda case: (not case.is_typical, cost(case)))
        measured.try_mutants(first, self._mutants, self._budget.seconds_left * 0.9)
        self._pool |= {case.key: case for case in found}
        pool = list(self._pool.values())
        suite.cases = choose_suite(measured, suite.written, pool, set(self._untested))
        self._note(origin)

    def _new_among(self, found: Sequence[Case]) -> list[Case]:
        """Those that are not in the pool, and whose imports can stand in the test file."""
        names = names_in(self._suite.file_with(self._suite.written))
        new = (case for case in found if case.key not in self._pool)
        return [c for c in new if can_import(c.imports, names) and self._agrees_with_pool(c)]

    def _agrees_with_pool(self, case: Case) -> bool:
        """Whether its imports agree with the others': two classes may both be called Path."""
        names = {line.split()[-1]: line for line in case.imports}
        return all(self._imports.setdefault(name, line) == line for name, line in names.items())

"""A module's suite grows in rounds, and each round is a node of the report.

1. The docstrings' examples are checked, since code that contradicts one must get no test.
2. A large model writes tests, a round for each of its replies.
3. The search looks for inputs that reach or kill what is left, and then a small model suggests
   some. Both go again while that gains something, if the search was cut short or has the model's
   inputs to go on from.

Every case that is found joins one pool, from which each round chooses anew.
"""

from collections import defaultdict
from collections.abc import Sequence

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.executor import RunnerError
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.phrases import count
from pytest_lats.probes.suite.cases import Case, Mutant, Provenance, line_of
from pytest_lats.probes.suite.explore.orders import SubjectOrder
from pytest_lats.probes.suite.explore.probe import Explore
from pytest_lats.result import NodeResult, Origin, Progress
from pytest_lats.suite.choose import choose_suite, cost
from pytest_lats.suite.conversation import MOST_REQUESTS, Conversation
from pytest_lats.suite.documented import documented
from pytest_lats.suite.measurements import SuiteScore
from pytest_lats.suite.module_suite import ModuleSuite
from pytest_lats.suite.suggest import Suggester
from pytest_lats.suite.summary import gaps
from pytest_lats.suite.surroundings.usage import Usage
from pytest_lats.suite.writing.appending import can_import
from pytest_lats.suite.writing.place import names_in

_MOST_PARENTS = 30  # earlier cases of one subject that a round goes on from
# Shares of the time that is left. The rest is for replays, mutants and later rounds.
_FOR_THE_MODEL, _FOR_ONE_SEARCH = 0.85, 0.7
_LONGEST_SEARCH = 90.0  # seconds, since Ctrl-C loses the round that is under way


class Rounds:
    def __init__(self, suite: ModuleSuite, context: Context, usage: Usage, budget: Budget) -> None:
        self._suite, self._measured, self._context = suite, suite.measured, context
        self._usage, self._budget = usage, budget
        settings = context.settings
        self._tries = 1 if settings.strategy == "greedy" else settings.n * settings.iterations
        self._examples = documented(self._measured.scope)
        self._pool: dict[str, Case] = {}
        self._imports: dict[str, str] = {}  # the line that gives each name of the pool its meaning
        self._searches = 0

    def run(self) -> None:
        """Leaves the best tests in the suite, whatever ends the work."""
        suite = self._suite
        self._note(Origin.START)
        try:
            suite.stop = self._run()
        except Stop as stop:
            suite.stop = stop.reason
        except RunnerError as error:
            if not suite.has_tests:
                raise
            suite.stop = StopReason.RUNNER_ERROR
            suite.notes.append(f"The search ended early: {error}")

    def _run(self) -> StopReason:
        measured, model, budget = self._measured, self._context.model, self._budget
        given = [case for name in measured.subjects for case in self._examples[name]]
        examples = self._explore(given)
        if model and not model.is_small and self._score.reward < 1:
            hint = self._context.settings.hint
            self._converse(Conversation(model, self._suite, self._usage.snippets, hint))
        extras = measured.scope.extra_mutants(self._untested, measured.goals, budget.check_clock)
        measured.extra_mutants = {extra.id: extra for extra in extras}
        self._add(Origin.DOCSTRING, examples)
        suggester = Suggester(model, measured, self._context) if model and model.is_small else None
        while self._score.reward < 1 or (self._untested and not self._searches):
            if self._searches == self._tries:
                return StopReason.ITERATIONS
            before, started = self._score.reward, budget.seconds
            seconds = min(budget.seconds_left * _FOR_ONE_SEARCH, _LONGEST_SEARCH)
            seconds /= 2 if suggester else 1
            found = self._explore((), seconds)
            was_cut_short = budget.seconds - started > 0.9 * seconds
            self._add(Origin.SEARCH, found)
            self._searches += 1
            if suggester and not self._ask_for_inputs(suggester):
                suggester = None
            if self._score.reward == 1:
                break
            if self._score.reward <= before or not (was_cut_short or suggester):
                return StopReason.EXHAUSTED
            if budget.seconds_left < seconds / 3:
                return StopReason.MAX_TIME  # another round would have too little time to show much
        return StopReason.SOLVED

    @property
    def _score(self) -> SuiteScore:
        return self._measured.score(self._suite.scored)

    @property
    def _alive(self) -> list[Mutant]:
        """The surviving mutants, and then the extra ones."""
        measured = self._measured
        killed = set().union(*(measured.kills[case.key] for case in self._suite.cases))
        extra = (mutant for id, mutant in measured.extra_mutants.items() if id not in killed)
        return [*self._score.survivors, *extra]

    @property
    def _untested(self) -> list[str]:
        """The subjects that neither the user's tests nor the model's run."""
        measured = self._measured
        reached = measured.goals - measured.score(self._suite.written).missed
        return [name for name in measured.subjects if reached.isdisjoint(measured.own_goals(name))]

    def _converse(self, conversation: Conversation) -> None:
        suite, measured = self._suite, self._measured
        budget = self._budget.child(seconds=_FOR_THE_MODEL * self._budget.seconds_left)
        try:
            for tests in conversation.suites(min(self._tries, MOST_REQUESTS), budget):
                # A reply may replace a good test with one that fails.
                if measured.score(tests).reward >= self._score.reward:
                    suite.written = tests
                self._note(Origin.MODEL)
        except Stop as stop:
            self._go_on_without_the_model(stop)

    def _ask_for_inputs(self, suggester: Suggester) -> bool:
        """Returns whether the model can be asked again."""
        wanting = [name for name, lines in self._focus().items() if lines]
        inputs, stop = suggester.suggest(wanting, self._untested, self._score, self._budget)
        if stop:
            self._go_on_without_the_model(stop)
        self._add(Origin.MODEL, self._explore(inputs))
        return not stop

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
        suite.winner = at
        if at:
            self._context.progress(Progress(suite.title, score.reward, at, tokens, budget.seconds))

    def _cases_by_subject(self) -> dict[str, list[Case]]:
        found = defaultdict(list)
        for case in self._pool.values():
            found[case.subject].append(case)
        return found

    def _focus(self) -> dict[str, frozenset[str]]:
        """For each subject, the lines with a gap that its cases reach, or might."""
        measured, score, cases = self._measured, self._score, self._cases_by_subject()
        lines = {str(line_of(goal)) for goal in score.missed}
        lines |= {mutant.statements[0] for mutant in self._alive}
        return {
            name: measured.own_goals(name).union(*(case.covers for case in cases[name])) & lines
            for name in measured.subjects
        }

    def _explore(self, given: Sequence[Case], search_seconds: float = 0) -> list[Case]:
        """Record the ``given`` inputs, or search for new ones."""
        searches = search_seconds > 0
        self._budget.check_clock()
        measured, cases = self._measured, self._cases_by_subject()
        focus, untested = self._focus(), [] if self._searches else self._untested
        orders = (self._order(n, given, cases[n], focus[n], n in untested) for n in focus)
        probe = Explore(
            measured.address,
            tuple(o for o in orders if o.given or (searches and (o.is_untested or focus[o.name]))),
            search_seconds or self._budget.seconds_left / 2,
            seed=self._searches,
            passes=self._tries if searches else 0,
            covered=measured.goals - self._score.missed,
            helpers=tuple(measured.goals_in([unit]) for unit in measured.scope.helpers),
            snippets=self._usage.snippets,
            samples=self._usage.samples,
            mutants=tuple(self._alive) if searches else (),
        )
        return measured.explore(probe, self._budget) if probe.orders else []

    def _order(
        self,
        name: str,
        given: Sequence[Case],
        own: Sequence[Case],
        focus: frozenset[str],
        is_untested: bool,
    ) -> SubjectOrder:
        examples = [*self._examples[name], *(c for c in own if c.provenance is Provenance.MODEL)]
        near = {case.covers: case.steps for case in own if case.steps and focus & case.covers}
        return SubjectOrder(
            name,
            tuple(unit.node.lineno for unit in self._measured.scope.bodies[name]),
            self._measured.own_goals(name),
            given=tuple(case for case in given if case.subject == name),
            examples=tuple(case for case in examples if case.call and not case.raises),
            parents=tuple(near.values())[-_MOST_PARENTS:],
            reached=frozenset().union(*(case.covers for case in own)),
            is_untested=is_untested,
        )

    def _add(self, origin: Origin, found: Sequence[Case]) -> None:
        suite = self._suite
        names = names_in(suite.file_with(suite.written))
        found = [case for case in found if case.key not in self._pool]
        found = [c for c in found if can_import(c.imports, names) and self._agrees_with_pool(c)]
        if not found:
            return
        self._try_mutants(found)
        self._pool |= {case.key: case for case in found}
        pool = list(self._pool.values())
        suite.cases = choose_suite(self._measured, suite.written, pool, set(self._untested))
        self._note(origin)

    def _agrees_with_pool(self, case: Case) -> bool:
        """Whether its imports agree with the others': two classes may both be called Path."""
        names = {line.split()[-1]: line for line in case.imports}
        return all(self._imports.setdefault(name, line) == line for name, line in names.items())

    def _try_mutants(self, found: Sequence[Case]) -> None:
        """The live ones go first. A case that also kills dead ones may replace an uglier case."""
        measured, alive = self._measured, {mutant.id for mutant in self._alive}
        mutants = [*measured.score(self._suite.written).survivors, *measured.extra_mutants.values()]
        mutants.sort(key=lambda mutant: (mutant.id not in alive, mutant.id))
        cases = sorted(
            found, key=lambda case: (not (case.is_typical or case.documented), cost(case))
        )
        measured.try_mutants(cases, mutants, self._budget.seconds_left * 0.9)

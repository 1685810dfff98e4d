import itertools
import math

import pytest

from pytest_lats.errors import Stop, StopReason
from pytest_lats.search.loop import Child, Search
from pytest_lats.search.policy import Policy
from pytest_lats.search.tree import Node, await_children, backpropagate, rescore, select, uct


class Numbers:
    """States are rewards. ``child`` makes one from its parent's."""

    def __init__(self, child, keyed=False):
        self.child, self.keyed = child, keyed
        self.asked, self.scored, self.reflected = [], [], []

    def expand(self, node, n):
        for _ in range(n):
            self.asked.append(node.id)
            state = self.child(node)
            yield Child(state, state if self.keyed else None)

    def evaluate(self, state):
        self.scored.append(state)
        return state

    def reflect(self, node):
        self.reflected.append(node.id)
        return "again"

    def accept(self, node):
        return node.reward == 1


def run(problem, strategy="lats", n=3, iterations=4):
    search = Search(problem, 0.0, 0.0, Policy(strategy, n, iterations))
    return search, search.run().reason


def test_uct_and_the_running_mean():
    root = Node(0, "", 0.0)
    good, bad, new = root.children = [Node(n, "", 0.0, root) for n in (1, 2, 3)]
    for node, reward in ((good, 1.0), (good, 0.5), (bad, 0.25)):
        backpropagate(node, reward)
    assert (root.visits, root.value, good.value) == (3, pytest.approx(1.75 / 3), 0.75)
    assert uct(good, 2.0) == pytest.approx(0.75 + 2 * math.sqrt(math.log(3) / 2))
    assert select(root, 1.0) is new
    root.children.pop()
    assert (select(root, 0.0), select(root, 5.0)) == (good, bad)


def test_a_closed_node_is_not_selected():
    root = Node(0, "", 0.0)
    miss = Node(1, "", 0.5, root)
    root.children, miss.children = [miss], [Node(2, "", 1.0, miss, is_open=False)]
    assert select(root, 1.0) is miss


def test_the_search_backs_out_of_a_step_that_made_things_worse():
    rewards = iter([0.5, 0.75, 0.25, 1.0])
    problem = Numbers(lambda node: next(rewards))
    assert run(problem)[1] is StopReason.SOLVED
    assert problem.asked == [0, 1, 2, 2]


def test_exploring_never_leads_back_into_such_a_step():
    root = Node(0, "", 0.25)
    better, worse = root.children = [Node(1, "", 0.5, root), Node(2, "", 0.0, root)]
    for node in (better, better, better, worse):
        backpropagate(node, node.reward)
    assert select(root, 100.0) is better


def test_the_first_try_goes_alone_and_a_winner_ends_the_search():
    problem = Numbers(lambda node: 1.0)
    assert run(problem)[1] is StopReason.SOLVED
    assert (problem.asked, problem.reflected) == ([0], [])


@pytest.mark.parametrize(
    ("strategy", "parents"), [("greedy", [0]), ("sample", [0] * 12), ("reflexion", [*range(12)])]
)
def test_the_shape_of_each_baseline(strategy, parents):
    problem = Numbers(lambda node: 0.5)
    assert run(problem, strategy)[1] is StopReason.ITERATIONS
    assert problem.asked == parents
    assert problem.reflected == [parent for parent in parents if parent]


def test_lats_deepens_while_that_pays():
    problem = Numbers(lambda node: node.reward + 0.25)
    search, reason = run(problem, iterations=8)
    assert reason is StopReason.SOLVED
    assert [node.reward for node in search.nodes[-1].lineage()] == [1, 0.75, 0.5, 0.25, 0]


def test_lats_widens_when_repairs_repeat_their_parent():
    fresh = (n / 1000 for n in itertools.count(500, -1))
    problem = Numbers(lambda node: node.state if node.parent else next(fresh), keyed=True)
    run(problem, iterations=8)
    assert len(problem.asked) == 24
    assert 1 <= sum(map(bool, problem.asked)) <= 4
    assert len(problem.scored) == len(set(problem.scored))


def test_a_policy_that_repairs_no_misses_stays_at_the_root():
    problem = Numbers(lambda node: 0.5)
    Search(problem, 0.0, 0.0, Policy("lats", 5, 4, repairs_misses=False)).run()
    assert problem.asked == [0] * 20


def test_answers_with_no_candidate_use_up_the_iterations():
    problem = Numbers(lambda node: None)
    assert run(problem)[1] is StopReason.ITERATIONS
    assert len(problem.asked) == 12


def test_a_stop_keeps_the_tree():
    def child(node):
        if problem.scored:
            raise Stop(StopReason.MAX_TOKENS)
        return 0.5

    problem = Numbers(child)
    search, reason = run(problem)
    assert (reason, len(search.nodes)) == (StopReason.MAX_TOKENS, 2)


def test_a_reward_outside_the_unit_range_is_refused():
    with pytest.raises(ValueError, match=r"\[0, 1\]"):
        run(Numbers(lambda node: 2.0))


def test_a_new_reward_reaches_the_values_above_it():
    problem = Numbers(lambda node: node.reward + 0.25)
    search, _ = run(problem, "reflexion")
    rescore(search.nodes[-1], 0.0, 0.0)
    assert [node.value for node in search.nodes] == pytest.approx(
        [0.375, 0.375, 1.25 / 3, 0.375, 0]
    )


def test_an_awaited_child_turns_selection_to_another_node():
    root = Node(0, "", 0.0)
    good, fair = root.children = [Node(n, "", 0.0, root) for n in (1, 2)]
    backpropagate(good, 0.6)
    backpropagate(fair, 0.5)
    await_children(good, 2)
    assert select(root, 1.0) is fair
    await_children(good, -2)
    assert select(root, 1.0) is good


@pytest.mark.parametrize("repairs_misses", [True, False])
def test_a_node_that_gets_further_is_expanded_next_whatever_its_reward(repairs_misses):
    class Hidden(Numbers):
        def expand(self, node, n):
            for _ in range(n):
                self.asked.append(node.id)
                yield Child(0.0, further=len(self.asked) == 3)

    problem = Hidden(None)
    Search(problem, 0.0, 0.0, Policy("lats", 3, 4, repairs_misses=repairs_misses)).run()
    assert problem.asked[2:6] == [0, 3, 3, 3]


def test_a_wide_search_opens_several_expansions_and_pays_no_more():
    class Eager(Numbers):
        def expand(self, node, n):
            awaited.append(search.root.awaited + n)
            return super().expand(node, n)

    awaited, problem = [], Eager(lambda node: 0.5)
    search = Search(problem, 0.0, 0.0, Policy("lats", 3, 7, width=4))
    assert search.run().reason is StopReason.ITERATIONS
    assert (awaited[0], max(awaited), len(problem.asked), search.root.awaited) == (1, 9, 21, 0)

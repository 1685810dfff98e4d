"""Several tries at one node, with later requests under way while an answer is being scored."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from pytest_lats.llm.budget import Budget
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.proposer import ModelProposer
from pytest_lats.proposers.model.questions import Answer, Feedback, Question
from pytest_lats.proposers.model.view import View


class Tries:
    def __init__(
        self,
        proposer: ModelProposer,
        view: View,
        feedback: Feedback,
        *,
        count: int,
        ahead: int,
        budget: Budget,
        on_candidate: Callable[[Candidate], None],
    ) -> None:
        """``ahead`` is how many requests may be under way beside the answer that is being used.

        ``on_candidate`` is called on the request's own thread, as soon as there is one.
        """
        self._proposer, self._view, self._feedback = proposer, view, feedback
        self._left, self._ahead, self._on_candidate = count, ahead, on_candidate
        self._budget = budget.child()  # which can be cancelled alone
        self._threads = ThreadPoolExecutor(max(ahead, 1))
        self._asked: deque[Future[Answer]] = deque()

    def start(self) -> None:
        self._ask(max(self._ahead, 1))

    def answers(self) -> Iterator[Answer]:
        """In the order of asking."""
        self.start()
        while self._asked:
            answer = self._asked.popleft().result()
            self._proposer.take(answer)
            if not answer.was_asked:
                self._left += 1
            else:
                if not answer.is_replayed:  # a stored answer may end the search at no cost
                    self._ask(self._ahead)
                yield answer
            self.start()

    def close(self) -> None:
        self._budget.cancel()
        self._threads.shutdown(cancel_futures=True)

    def _ask(self, in_flight: int) -> None:
        if self._proposer.was_refused:  # each refusal is then told before the next request
            in_flight = min(in_flight, 1)
        while self._left and len(self._asked) < in_flight:
            question = self._proposer.question(self._view, self._feedback)
            if question is None:
                return
            self._left -= 1
            self._asked.append(self._threads.submit(self._answer, question))

    def _answer(self, question: Question) -> Answer:
        answer = self._proposer.answer(question, self._budget)
        if answer.candidate:
            self._on_candidate(answer.candidate)
        return answer

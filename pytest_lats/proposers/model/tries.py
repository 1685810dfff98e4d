"""Several tries at one node, with later requests under way while an answer is being scored."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from pytest_lats.llm.budget import Budget
from pytest_lats.proposers.model.proposer import Answer, ModelProposer, Question
from pytest_lats.proposers.model.view import View


class Tries:
    def __init__(
        self,
        proposer: ModelProposer,
        view: View,
        reflections: Sequence[str],
        *,
        count: int,
        ahead: int,
        budget: Budget,
        on_answer: Callable[[Answer], None],
    ) -> None:
        """``ahead`` is how many requests may be under way beside the answer that is being used.

        ``on_answer`` is called on the request's own thread, as soon as there is one.
        """
        self._proposer, self._view, self._reflections = proposer, view, reflections
        self._left, self._ahead, self._on_answer = count, ahead, on_answer
        self._budget = budget.share(1)  # which can be cancelled alone
        self._threads = ThreadPoolExecutor(max(ahead, 1))
        self._asked: deque[Future[Answer]] = deque()

    def start(self) -> None:
        self._ask(max(self._ahead, 1))

    def is_waiting(self, seconds: float) -> bool:
        """Whether the next answer has still not come after this long."""
        return bool(self._asked) and not wait([self._asked[0]], seconds).done

    def answers(self, meanwhile: Callable[[], None]) -> Iterator[Answer]:
        """In the order of asking. ``meanwhile`` is called before each is waited for."""
        self.start()
        while self._asked:
            meanwhile()
            answer = self._asked.popleft().result()
            self._proposer.take(answer)
            if not answer.asked:
                self._left += 1
            else:
                if not answer.cached:  # a stored answer may end the search at no cost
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
            question = self._proposer.question(self._view, self._reflections)
            if question is None:
                return
            self._left -= 1
            self._asked.append(self._threads.submit(self._answer, question))

    def _answer(self, question: Question) -> Answer:
        answer = self._proposer.answer(question, self._budget)
        self._on_answer(answer)
        return answer

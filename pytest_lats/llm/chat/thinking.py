"""The room that a model needs to think, learnt from one request before more are sent."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_lats.llm.budget import POLL_SECONDS, Budget

# Tokens beyond the reply's own limit. The first is enough to think about an ordinary bug. The
# second is about all that the default cap can pay for once.
SOME_ROOM, MOST_ROOM = 4096, 32_768


class Thinking:
    """Thinking that is cut off is paid for and gives no code.

    So after a cut the next request gets all the room there is, and goes alone. A limit costs
    nothing until it is used, but each request in flight holds its own against the caps.
    """

    def __init__(self, *, is_likely: bool, is_possible: bool) -> None:
        self._spare_room = SOME_ROOM if is_possible else 0  # for a model not seen to think
        self.room = MOST_ROOM if is_likely else self._spare_room  # what a request is allowed
        self.expected = min(self.room, SOME_ROOM)  # what to plan for
        self._finished: list[int] = []  # the thinking of each reply that came to an end
        self._is_learnt = False
        self._alone = threading.Lock()

    @property
    def least(self) -> int:
        """A request with less room than this would most likely be cut."""
        return min(self._finished, default=0)

    @property
    def has_finished(self) -> bool:
        """Whether the model was ever seen to think and then answer."""
        return any(self._finished)

    @contextmanager
    def turn(self, budget: Budget) -> Iterator[None]:
        """Let one request through at a time, until a reply shows what the model needs."""
        while not self._is_learnt:
            budget.check_clock()
            is_ours = self._alone.acquire(timeout=POLL_SECONDS)
            if is_ours:
                try:
                    if not self._is_learnt:
                        yield
                        return
                finally:
                    self._alone.release()
        yield

    def note_answer(self, thought: int) -> None:
        """A reply held an answer, after ``thought`` tokens of thinking."""
        self._finished.append(thought)
        self.expected = max(self._finished)
        if self.has_finished:
            self.room = min(max(2 * self.expected, SOME_ROOM), MOST_ROOM)
        else:
            self.room = self._spare_room
        self._is_learnt = True

    def note_cut(self, thought: int) -> None:
        """A reply reached its limit while the model was still thinking."""
        self.expected = min(max(self.expected, 2 * thought), MOST_ROOM)
        self.room, self._spare_room = MOST_ROOM, SOME_ROOM
        self._is_learnt = False

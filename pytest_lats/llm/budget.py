"""The caps on tokens, seconds and dollars, which hold with requests in flight.

A request first reserves the most that it can use, and is let through only if that fits beside what
is spent and what others hold. It is then charged what it did use, and gives the rest back.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager
from functools import reduce
from typing import TypeVar

from pytest_lats.errors import Stop, StopReason
from pytest_lats.result import Usage

T = TypeVar("T")
Price = tuple[float, float]  # dollars per million prompt and completion tokens

# A signal handler may take no lock, so `cancel` only sets a flag and every wait looks at it.
POLL_SECONDS = 0.05
# OpenAI bills prompt tokens that it writes to its cache at this multiple of their price, since
# GPT-5.6. It decides which those are, so a request holds room as if all of them were.
CACHE_WRITE_RATE = 1.25


def usage_of(prompt: int, completion: int, price: Price | None, cache_writes: int = 0) -> Usage:
    """What one request of this many tokens uses. ``cache_writes`` are among the prompt's."""
    if price is None:
        return Usage(1, prompt, completion)
    billed = prompt + cache_writes * (CACHE_WRITE_RATE - 1)
    return Usage(1, prompt, completion, cost=(billed * price[0] + completion * price[1]) / 1e6)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start ``work`` on a thread that, unlike an executor's, does not hold up the exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class _Clock:
    """The seconds that count toward a cap. A budget and all its children read the same clock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses = 0
        # The seconds left out so far, and when a pause began: one value, to be read with no lock.
        self._state: tuple[float, float | None] = (0.0, None)

    def now(self) -> float:
        left_out, paused_at = self._state
        return (time.monotonic() if paused_at is None else paused_at) - left_out

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            if not self._pauses:
                self._state = (self._state[0], time.monotonic())
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                if not self._pauses:
                    self._state = (time.monotonic() - self.now(), None)


class Budget:
    """What a run, or one part of it, may still spend. Thread-safe."""

    def __init__(self, max_tokens: int, max_time: float, max_cost: float | None = None) -> None:
        self._max_tokens = max_tokens
        self._max_time = max_time
        self._max_cost = math.inf if max_cost is None else max_cost
        self._clock = _Clock()
        self._started = self._clock.now()
        self._cancelled = False
        self._usage = Usage()
        self._held: list[Usage] = []  # the most that each request in flight may use
        self._chain = [self]  # this budget, then its ancestors
        self._changed = threading.Condition()

    def child(self, *, tokens: int | None = None, seconds: float = math.inf) -> "Budget":
        """A budget that counts its own usage and can be cancelled alone.

        What it spends is charged to this one too, whose caps and cancel bind it. ``tokens`` and
        ``seconds`` are tighter caps of its own.
        """
        child = Budget(self._max_tokens if tokens is None else tokens, seconds)
        child._chain += self._chain
        child._changed = self._changed
        child._clock, child._started = self._clock, self._clock.now()
        return child

    def uncounted(self) -> AbstractContextManager[None]:
        """Stop the clock of the whole run for a while. A cancel still ends every wait."""
        return self._clock.paused()

    @property
    def usage(self) -> Usage:
        return self._usage

    @property
    def seconds(self) -> float:
        return self._clock.now() - self._started

    @property
    def seconds_left(self) -> float:
        return max(0.0, min(budget._max_time - budget.seconds for budget in self._chain))

    @property
    def tokens_left(self) -> int:
        return max(0, min(budget._max_tokens - budget.usage.tokens for budget in self._chain))

    @property
    def cost_left(self) -> float:
        return max(0.0, min(budget._max_cost - (budget.usage.cost or 0) for budget in self._chain))

    def cancel(self) -> None:
        """End the waits of this budget and of its children. A signal handler may call it."""
        self._cancelled = True

    def check(self) -> None:
        """Raise ``Stop`` if the budget was cancelled or a cap is reached."""
        self.check_clock()
        if not self.tokens_left:
            raise self._reached(StopReason.MAX_TOKENS)
        if not self.cost_left:
            raise self._reached(StopReason.MAX_COST)

    def charge(self, usage: Usage) -> None:
        with self._changed:
            for budget in self._chain:
                budget._usage = _sum(budget._usage, usage)

    @contextmanager
    def reserve(
        self, prompt: int, least: int, most: int, price: Price | None, enough: float = math.inf
    ) -> Iterator[int]:
        """Hold room for one request, and give its completion limit, from ``least`` to ``most``.

        Charge what it used before leaving the block. Where other requests hold the room that it
        could have, it makes do with a limit of ``enough``, or else waits for them.
        """
        with self._changed:
            while True:
                self.check_clock()
                limit = self._room(prompt, least, most, price)
                hold = usage_of(prompt, limit, price, cache_writes=prompt)
                if not self._admits(hold):
                    limit = int(min(limit, enough))
                    hold = usage_of(prompt, limit, price, cache_writes=prompt)
                if self._admits(hold):
                    break
                self._changed.wait(POLL_SECONDS)
            for budget in self._chain:
                budget._held.append(hold)
        try:
            yield limit
        finally:
            with self._changed:
                for budget in self._chain:
                    budget._held.remove(hold)
                self._changed.notify_all()

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.check_clock()
            time.sleep(min(seconds, POLL_SECONDS))

    def wait_for(self, work: Callable[[], T]) -> T:
        """Do ``work`` on a thread that is abandoned on a cancel or at the cap on time."""
        self.check_clock()
        return self.result_of(in_background(work))

    def result_of(self, future: Future[T]) -> T:
        """Wait for ``future``, until a cancel or the cap on time."""
        while True:
            wait([future], POLL_SECONDS)
            if future.done():
                return future.result()
            self.check_clock()

    def check_clock(self) -> None:
        """Raise ``Stop`` on a cancel or at the cap on time. Spent tokens end only the asking."""
        if any(budget._cancelled for budget in self._chain):
            raise Stop(StopReason.INTERRUPTED, "The search was interrupted.")
        if not self.seconds_left:
            raise self._reached(StopReason.MAX_TIME)

    def _room(self, prompt: int, least: int, most: int, price: Price | None) -> int:
        """The limit that a request could have with no other in flight."""
        limit = min(most, self.tokens_left - prompt)
        if limit < least:
            raise self._reached(StopReason.MAX_TOKENS)
        if price:
            spare = self.cost_left * 1e6 - prompt * price[0] * CACHE_WRITE_RATE
            if spare < least * price[1]:
                raise self._reached(StopReason.MAX_COST)
            if spare < limit * price[1]:
                return int(spare / price[1])
        return limit

    def _admits(self, request: Usage) -> bool:
        """Whether the caps hold even if it and every request in flight use all that they may."""
        for budget in self._chain:
            if not budget._held:  # `_room` has decided, and rounding must not make a request wait
                continue
            total = reduce(_sum, [budget.usage, *budget._held, request])
            if total.tokens > budget._max_tokens or (total.cost or 0) > budget._max_cost:
                return False
        return True

    def _reached(self, cap: StopReason) -> Stop:
        run, option = self._chain[-1], f"--lats-{cap.value}"
        if (cap is StopReason.MAX_TOKENS and run.tokens_left > self.tokens_left) or (
            cap is StopReason.MAX_TIME and run.seconds_left > 0
        ):
            return Stop(cap, f"This task used up its share of {option}; raise that, or rerun.")
        return Stop(cap, f"The run reached its cap; raise {option}.")


def _sum(first: Usage, second: Usage) -> Usage:
    costs = [usage.cost for usage in (first, second) if usage.cost is not None]
    return Usage(
        first.requests + second.requests,
        first.prompt_tokens + second.prompt_tokens,
        first.completion_tokens + second.completion_tokens,
        first.cached_replies + second.cached_replies,
        sum(costs) if costs else None,
    )

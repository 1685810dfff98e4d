"""What every kind of model shares: redaction, the cache, and what it costs."""

import math
import threading
from collections.abc import Callable
from dataclasses import astuple, replace
from pathlib import Path

from pytest_lats.llm import cache
from pytest_lats.llm.budget import CACHE_WRITE_RATE, Budget, usage_of
from pytest_lats.llm.prompt import USUAL_WINDOW, Prompt, Reply, Turn
from pytest_lats.redact import redact
from pytest_lats.result import Usage
from pytest_lats.settings import Settings


class Model:
    """Thread-safe. Unless a subclass knows better, it is large and costs money."""

    is_embedded = False

    def __init__(self, name: str, settings: Settings, notify: Callable[[str], None]) -> None:
        self.name = name
        self.seconds = 0.0  # spent on replies, those replayed from the cache included
        self._settings = settings
        self._price = settings.price
        self._notify = notify
        self._notified: set[str] = set()
        self._cache = cache.Cache(settings.cache_home)
        self._lock = threading.Lock()

    def _identity(self, budget: Budget) -> list[str]:
        """What answers, for the key of a stored reply."""
        raise NotImplementedError

    def _draw(self, prompt: Prompt, budget: Budget) -> cache.StoredReply:
        """A new reply, charged to ``budget``."""
        raise NotImplementedError

    def close(self) -> None:
        """End whatever is still under way."""

    def preload(self) -> None:
        """Start slow imports in the background."""

    def fetch(self, budget: Budget) -> None:
        """Get ready to answer. Fetching the embedded model's weights counts toward no cap.

        Raises ``Stop`` on a cancel or at the cap on time. Any fault is left for ``ask`` to report.
        """

    @property
    def window(self) -> int:
        """The tokens that a prompt and its reply may take together."""
        return self._settings.window or USUAL_WINDOW

    @property
    def stated_window(self) -> int | None:
        """The window as a server gives it, where it does."""
        return None

    @property
    def prefills(self) -> bool:
        """Whether ``Prompt.prefill`` and ``Prompt.stop`` are sent."""
        return False

    @property
    def parallel(self) -> int:
        """How many requests are worth having in flight."""
        return 1

    @property
    def is_small(self) -> bool:
        """Whether it is shown one place at a time."""
        return self._settings.prompts == "small"

    @property
    def expected_thinking(self) -> int:
        """The tokens that it is likely to think before a reply."""
        return 0

    def prompt_room(self, max_tokens: int = 1024) -> int:
        """The tokens that a prompt may take: the window less the reply's room, at least half."""
        return max(self.window - max_tokens - self.expected_thinking, self.window // 2)

    @property
    def costs_money(self) -> bool:
        return self._price is None or any(self._price)

    def spending_notice(self) -> str | None:
        """The most that a run can spend, for the user to read before it starts. None if free."""
        if not self.costs_money:
            return None
        tokens, cap = self._settings.max_tokens, self._settings.max_cost
        start = f"This run can spend at most {tokens:,} tokens on {self.name}"
        if self._price is None:
            return f"{start} (--lats-max-tokens); set --lats-price to see that in dollars."
        dearest = max(self._price[0] * CACHE_WRITE_RATE, self._price[1])
        dollars, option = tokens * dearest / 1e6, "--lats-max-tokens"
        if cap is not None and cap < dollars:
            dollars, option = cap, "--lats-max-cost"
        cents = math.ceil(round(dollars * 100, 6))
        return f"{start}, and at most ${cents / 100:,.2f} ({option})."

    def ask(self, prompt: Prompt, budget: Budget) -> Reply:
        """One reply. Raises ``TooLong``, or another ``Stop`` for a cap or a final fault."""
        budget.check()
        prompt = _sendable_prompt(prompt)
        # The key of a stored reply is a released format, so a later part joins it only where set.
        *message, earlier = astuple(prompt)
        request: list[object] = [self._identity(budget), message]
        if earlier:
            request.append(earlier)
        if self._settings.effort:
            request.append(self._settings.effort)
        file = self._cache.next_draw(*request)
        reply = self._replay(file, budget)
        is_free = reply is not None and self._settings.cache == "on"
        if reply is None:
            reply = self._draw(prompt, budget)
            self._store(file, reply)
        with self._lock:
            self.seconds += reply.seconds
        return Reply(reply.text, reply.cut, is_free)

    def _replay(self, file: Path, budget: Budget) -> cache.StoredReply | None:
        """The stored reply, charged as ``--lats-cache`` says."""
        if self._settings.cache == "off":
            return None
        reply = cache.read(file)
        if reply is None or (reply.starved and budget.tokens_left > reply.tokens):
            return None
        if self._settings.cache == "on":
            budget.charge(Usage(cached_replies=1))
            return reply
        read, written = reply.prompt_tokens, reply.completion_tokens
        with budget.reserve(read, written, written, self._price):
            budget.charge(usage_of(read, written, self._price))
        return reply

    def _store(self, file: Path, reply: cache.StoredReply) -> None:
        if self._settings.cache == "off":
            return
        try:
            cache.write(file, reply)
        except OSError as error:
            self._say(
                f"Replies are not cached in {self._cache.folder} ({error.strerror}); "
                "set --lats-cache-dir to another folder."
            )

    def _say(self, note: str) -> None:
        """Tell the user, once."""
        with self._lock:
            is_new = note not in self._notified
            self._notified.add(note)
        if is_new:
            self._notify(note)


def _sendable_prompt(prompt: Prompt) -> Prompt:
    earlier = tuple(Turn(_sendable(each.message), _sendable(each.reply)) for each in prompt.earlier)
    text, prefill = _sendable(prompt.text), _sendable(prompt.prefill)
    return replace(prompt, text=text, prefill=prefill, earlier=earlier)


def _sendable(text: str) -> str:
    # A test's output may hold lone surrogates, which JSON in UTF-8 cannot carry.
    return redact(text).encode(errors="backslashreplace").decode()

"""Get one reply from a server, within the budget and the window.

Little is known of a server beforehand, so each request may teach something: that a parameter is
refused, that the window is smaller, or that the model needs room to think. The lesson is kept for
the run, and the request is sent again.
"""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget, Price
from pytest_lats.llm.cache import StoredReply
from pytest_lats.llm.chat.answers import (
    BadRequest,
    Completion,
    ContextOverflow,
    TransientFault,
    dig,
)
from pytest_lats.llm.chat.client import ChatClient
from pytest_lats.llm.chat.delivery import Delivery
from pytest_lats.llm.chat.dialect import ChatRequest, Dialect
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.chat.thinking import MOST_ROOM, SOME_ROOM, Thinking
from pytest_lats.llm.chat.traits import Software, ask_traits
from pytest_lats.llm.output import quoted
from pytest_lats.llm.prompt import SHORTEST_REPLY, USUAL_WINDOW, Prompt, TooLong
from pytest_lats.llm.tokens import estimate_tokens

_OLLAMA_WINDOW = 4096  # its default, which it states only once the model is loaded
_TEMPLATE = 40  # tokens of role markers and a default system message
_PLAIN_REPLY = 2048  # enough for most answers that come with no thinking


class Sampler:
    """Draws from one server. Threads share it: each thing that it learns is one assignment."""

    def __init__(
        self,
        client: ChatClient,
        window: int | None,
        effort: str | None,
        price: Price | None,
        notify: Callable[[str], None],
    ) -> None:
        self._client, self._price, self._notify = client, price, notify
        self._endpoint = client.endpoint
        self._chosen_window = window
        self._effort_is_chosen = effort is not None
        self.traits = ask_traits(client)
        self.thinking = _thinking_to_expect(self._endpoint, effort)
        self._dialect = Dialect(self._endpoint, self.traits.software, effort)
        if effort not in (None, "none") and not self._dialect.has_effort_levels:
            notify(f"{self._endpoint.address} ignores --lats-effort={effort}; only none counts.")
        is_slow = self.traits.software is not Software.OTHER
        self._delivery = Delivery(client, price, is_slow=is_slow)
        # The size that is enforced, where one is known. `window` is what prompts should aim at.
        self._enforced = _smallest(window, self.traits.window)
        if self._enforced is None and self.traits.software is Software.OLLAMA:
            self._enforced = _OLLAMA_WINDOW
        self.window = self._enforced or USUAL_WINDOW
        self._uncounted = 0  # the most by which the server's count of a prompt has passed ours
        # The limit that a request makes do with, so as to go beside others and not after them.
        self._enough: float = SOME_ROOM

    @property
    def identity(self) -> list[str]:
        """What answers, for the cache. A llama.cpp server's port changes from run to run."""
        if self.traits.served_name and self._endpoint.loopback:
            return [self.traits.served_name]
        return [self._endpoint.url, self._endpoint.model]

    @property
    def prefills(self) -> bool:
        return "prefill" in self._dialect.options

    def close(self) -> None:
        self._delivery.close()

    def draw(self, prompt: Prompt, budget: Budget) -> StoredReply:
        """A new reply. A ``TransientFault`` is the caller's to retry."""
        changes: set[str] = set()
        while True:
            if not self.prefills:
                prompt = replace(prompt, prefill="", stop=())
            with self.thinking.turn(budget):
                reply = self._try(prompt, budget, changes)
            if reply:
                return reply

    def _try(self, prompt: Prompt, budget: Budget, changes: set[str]) -> StoredReply | None:
        """One request, charged. None means that it failed in a way that the next one will not."""
        size = self._count(prompt, budget)
        thinking_room, enough = self.thinking.room, self._enough
        # The reply's limit lies from `least` to `most`, and is `wanted` if the caps allow.
        most = wanted = self._wanted_limit(prompt, size, thinking_room)
        if self._may_stop_thinking:
            most = min(wanted, max(_spare_tokens(size, budget), prompt.max_tokens))
        shortest = min(prompt.max_tokens, SHORTEST_REPLY)
        least = min(shortest + self.thinking.least, most)
        with ExitStack() as held:
            limit = held.enter_context(budget.reserve(size, least, most, self._price, enough))
            request = self._dialect.request(prompt, limit)
            started = time.monotonic()
            try:
                answer, usage = self._delivery.send(request, size, budget, held)
            except ContextOverflow as overflow:
                self._adapt_to_overflow(overflow, request, size)
                return None
            except BadRequest as refusal:
                self._adapt_to_refusal(refusal, request, changes)
                return None
        seconds = time.monotonic() - started
        read, written = usage.prompt_tokens, usage.completion_tokens
        self._uncounted = max(self._uncounted, read - _estimate(prompt))
        self._enough = max(self._enough, 2 * written)
        if self.traits.software is not Software.OTHER and not self.traits.window:
            self._learn_window(prompt, budget)
        if answer.text and not answer.completion_tokens:
            # Some servers count only a reply that is not streamed, and the caps need the count.
            self._dialect.options.discard("stream")

        text = prompt.prefill + answer.text.removeprefix(prompt.prefill)
        ran_out = answer.finish == "length"
        if answer.finish in ("error", "insufficient_system_resource"):
            raise TransientFault(f"a reply that ended in {answer.finish!r}")
        if answer.is_filtered:  # the same prompt would be again, so the search must try another
            reason = quoted(answer.finish)
            self._notify(f"The filter at {self._endpoint.address} stopped a reply ({reason}).")
        elif ran_out and limit == enough and limit < most:
            # It made do with less and was cut, so from now on a request waits for all its room.
            self._enough = math.inf
            return None
        elif ran_out and (answer.reasoned or not text.strip()):
            # Whether the limit was our own guess, and not the window's, the server's or the cap's.
            was_guessed = limit == prompt.max_tokens + thinking_room and thinking_room < MOST_ROOM
            if self._adapt_to_long_thinking(read, written, budget, can_grow=was_guessed):
                return None
        elif not text.strip():
            raise TransientFault("an empty reply", tries=4, wait=0)
        else:
            self.thinking.note_answer(_tokens_thought(answer, written))
        is_cut, is_starved = ran_out or answer.is_filtered, ran_out and limit < wanted
        return StoredReply(text, is_cut, is_starved, read, written, seconds)

    def _count(self, prompt: Prompt, budget: Budget) -> int:
        """The prompt's tokens: exactly where the server will say, and otherwise seldom too few."""
        exact = None
        if self.traits.software is Software.LLAMA_CPP and self._endpoint.is_local:
            exact = budget.wait_for(lambda: self._count_on_server(prompt))
        return exact or _estimate(prompt) + self._uncounted

    def _count_on_server(self, prompt: Prompt) -> int | None:
        """llama.cpp gives a prompt's exact size without running the model."""
        root, model = self._endpoint.root, self._endpoint.model
        chat = self._dialect.request(prompt, prompt.max_tokens).body
        text = dig(self._client.page(f"{root}/apply-template", chat), "prompt")
        if not text:
            return None
        question = {"model": model, "content": text, "add_special": True}
        tokens = dig(self._client.page(f"{root}/tokenize", question), "tokens")
        return len(tokens) if isinstance(tokens, list) else None

    def _wanted_limit(self, prompt: Prompt, size: int, thinking_room: int) -> int:
        limit = min(prompt.max_tokens + thinking_room, self._dialect.highest_limit)
        if self._enforced is None:
            return limit
        limit = min(limit, self._enforced - size)
        # A long reply may not be needed, so a prompt is too long only if it all but fills this.
        if self._enforced - size < min(prompt.max_tokens, self._enforced // 16):
            raise self._too_long(prompt)
        return limit

    @property
    def _may_stop_thinking(self) -> bool:
        """Only where the user chose no effort, and thinking has never led to an answer."""
        return not (self._effort_is_chosen or self.thinking.has_finished)

    def _adapt_to_long_thinking(
        self, size: int, thought: int, budget: Budget, *, can_grow: bool
    ) -> bool:
        """Give thinking that was cut off more room, or turn it off. False if neither can be."""
        self.thinking.note_cut(thought)
        # With less room than this, another cut is likely, and would spend most of the cap.
        is_affordable = _spare_tokens(size, budget) >= max(MOST_ROOM // 2, 2 * thought)
        if (can_grow and is_affordable) or not self._may_stop_thinking:
            return can_grow
        self._dialect.effort = "none"
        self._effort_is_chosen = True
        remedy = "a higher --lats-max-tokens lets it finish"
        if self._dialect.has_effort_levels:
            remedy = "--lats-effort=low lets it think briefly"
        self._notify(
            f"{self._endpoint.model} was still thinking after {thought:,} tokens. There is no room "
            f"for more, so it is now asked not to think; {remedy}."
        )
        return True

    def _adapt_to_refusal(self, refusal: BadRequest, sent: ChatRequest, changes: set[str]) -> None:
        address = self._endpoint.address
        change = self._dialect.adapt(refusal, sent)
        if change is None or change in changes:
            detail = f"{address} refused the request ({refusal.message}); try another --lats-model."
            raise Stop(StopReason.MODEL_ERROR, detail) from None
        changes.add(change)
        self._notify(f"{address} {change}.")

    def _adapt_to_overflow(self, overflow: ContextOverflow, sent: ChatRequest, size: int) -> None:
        """Lower the limit on the reply where that may be enough, or else raise ``TooLong``."""
        enforced = _smallest(self._enforced, overflow.window)
        if enforced and enforced != self._enforced:
            self._enforced = enforced
            self.window = min(self.window, enforced)
        elif sent.limit > max(size, _PLAIN_REPLY):  # with no number to go by, halve the larger part
            self._dialect.highest_limit = sent.limit // 2
        else:
            raise self._too_long(sent.prompt) from None

    def _learn_window(self, prompt: Prompt, budget: Budget) -> None:
        """Ollama gives its window only once the model is loaded, and truncates without a word."""
        self.traits = budget.wait_for(lambda: ask_traits(self._client))
        real = self.traits.window
        if real:
            self.window = self._enforced = min(real, self._chosen_window or real)
            if _estimate(prompt) > real and self.traits.software is Software.OLLAMA:
                raise self._too_long(prompt)

    def _too_long(self, prompt: Prompt) -> TooLong:
        size = _estimate(prompt)
        if size < self.window:  # by our count it fitted, so the caller must aim lower
            with_reply = size + min(prompt.max_tokens, size // 2)
            self.window = min(self.window, with_reply // 2)
        return TooLong(size, self._enforced or self.window)


def _thinking_to_expect(endpoint: Endpoint, effort: str | None) -> Thinking:
    """A model on this machine gets no room until it needs some, since it may use it to ramble."""
    provider = endpoint.provider
    if effort == "none" or endpoint.is_local:
        return Thinking(is_likely=False, is_possible=False)
    is_likely = bool(effort or (provider and provider.thinks_at_length))
    return Thinking(is_likely=is_likely, is_possible=provider is not None)


def _spare_tokens(size: int, budget: Budget) -> int:
    """The limit after which, should thinking never end, a request without it would still fit."""
    return budget.tokens_left - 2 * size - _PLAIN_REPLY


def _tokens_thought(answer: Completion, written: int) -> int:
    if not answer.reasoned:
        return 0
    said = answer.text.rpartition("</think>")[2]
    return max(1, written - estimate_tokens(said))


def _smallest(*sizes: int | None) -> int | None:
    return min((size for size in sizes if size), default=None)


def _estimate(prompt: Prompt) -> int:
    return estimate_tokens(prompt.as_one_text + prompt.prefill) + _TEMPLATE

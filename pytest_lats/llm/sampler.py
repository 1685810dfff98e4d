"""Get one reply from a server, within the budget and the window, adapting to what it refuses."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.answers import Completion, Overflow, Passing, Refused
from pytest_lats.llm.budget import Budget, Price, cost_of
from pytest_lats.llm.cache import Entry
from pytest_lats.llm.client import Client
from pytest_lats.llm.dialect import Dialect
from pytest_lats.llm.prompt import Prompt, TooLong
from pytest_lats.llm.tokens import estimate_tokens
from pytest_lats.result import Usage

_PROVIDER_WINDOW = 32_768
_OLLAMA_WINDOW = 4096
_TEMPLATE = 40  # tokens of role markers and a default system message
_SHORTEST_REPLY = 64  # a request with less room than this is not worth its prompt
_THINKING, _MOST_THINKING = 4096, 32_768  # room beyond the reply, for a model that reasons
_PATIENCE, _SLOWEST = 60.0, 20.0  # seconds, and then tokens a second, before a request is retried


class Sampler:
    """Draws from one server. Threads share it: each thing it learns is one assignment."""

    def __init__(
        self, client: Client, window: int | None, price: Price | None, notify: Callable[[str], None]
    ) -> None:
        self._client, self._price, self._notify = client, price, notify
        self._endpoint = endpoint = client.endpoint
        self._traits = traits = client.traits()
        self._chosen_window = window
        assumed = _OLLAMA_WINDOW if traits.kind == "ollama" else None
        # The size that is enforced, where one is known. `window` is what prompts should aim at.
        self._limit = min(filter(None, [window, traits.window]), default=assumed)
        self.window = self._limit or (_PROVIDER_WINDOW if endpoint.provider else 8192)
        self.parallel = traits.slots
        self.parameters = traits.parameters
        self._llama = traits.kind == "llama.cpp" and endpoint.loopback
        # The port of a llama.cpp server changes from run to run, and it ignores the name asked for.
        self.identity = [traits.served_name] if self._llama else [endpoint.url, endpoint.model]
        newer = endpoint.provider in ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY")
        self._dialect = Dialect("max_completion_tokens" if newer else "max_tokens")
        self.thinking = _THINKING if endpoint.provider else 0
        self._uncounted = 0  # the most by which the server's count of a prompt has passed ours
        self._patience = 1.0

    @property
    def prefills(self) -> bool:
        return self._llama and self._dialect.prefill

    def draw(self, prompt: Prompt, budget: Budget) -> Entry:
        """A new reply. ``Passing`` faults are the caller's to retry."""
        adapted = set()
        while True:
            if not self.prefills:
                prompt = replace(prompt, prefill="", stop=())
            sent: dict[str, Any] = {}
            try:
                if entry := self._attempt(prompt, budget, sent):
                    return entry
            except Overflow as overflow:
                known = self._limit
                self._limit = min(filter(None, [known, overflow.window]), default=None)
                if self._limit == known:  # otherwise a lower limit on the reply may be enough
                    raise self._too_long(prompt) from None
                self.window = min(self.window, self._limit or self.window)
            except Refused as refusal:
                change = self._dialect.adapt(refusal, sent)
                address = self._endpoint.address
                if change is None or change in adapted:
                    detail = f"{address} refused the request ({refusal.message})."
                    raise Stop(StopReason.MODEL_ERROR, detail) from None
                adapted.add(change)
                self._notify(f"{address} does not take {change}, so requests are sent without.")

    def _attempt(self, prompt: Prompt, budget: Budget, sent: dict[str, Any]) -> Entry | None:
        """One request, whose parameters are left in ``sent``. None means: ask again now."""
        messages = [{"role": "user", "content": prompt.text}]
        messages += [{"role": "assistant", "content": prompt.prefill}] if prompt.prefill else []
        exact = self._llama and budget.wait_for(partial(self._client.count_tokens, messages))
        size = exact or _estimate(prompt) + self._uncounted
        thinking, least = self.thinking, min(prompt.max_tokens, _SHORTEST_REPLY)
        most = min(prompt.max_tokens + thinking, self._dialect.longest)
        if self._limit:
            most = min(most, self._limit - size)
            if most < min(prompt.max_tokens, self._limit // 16):
                raise self._too_long(prompt)
        with budget.reserve(size, min(least, most), most, self._price) as limit:
            sent |= {"messages": messages} | self._dialect.parameters(limit, prompt.temperature)
            sent |= {"stop": list(prompt.stop)} if prompt.stop else {}
            started = time.monotonic()
            answer = self._send(sent, size, limit, budget)
            cut = answer.finish in ("length", "content_filter")
            written = answer.text.removeprefix(prompt.prefill)
            guess = limit if cut else min(limit, estimate_tokens(answer.reasoning + written))
            used = self._usage(answer.prompt_tokens or size, answer.completion_tokens or guess)
            budget.charge(used if answer.cost is None else replace(used, cost=answer.cost))
        seconds = time.monotonic() - started
        self._uncounted = max(self._uncounted, used.prompt_tokens - _estimate(prompt))
        if self._traits.kind == "ollama" and not self._traits.window:
            self._learn_window(prompt, budget)
        text = prompt.prefill + written
        if answer.finish in ("error", "insufficient_system_resource"):
            raise Passing(f"a reply that ended in {answer.finish!r}")
        if answer.finish == "length" and (answer.reasoned or not text.strip()):
            self.thinking = min(max(_THINKING, thinking * 2), _MOST_THINKING)
            if limit == prompt.max_tokens + thinking and self.thinking > thinking:
                return None
        elif not text.strip():
            raise Passing("an empty reply", tries=4, wait=0)
        elif answer.reasoned:
            self.thinking = max(self.thinking, _THINKING)
        starved = cut and limit < most
        return Entry(text, cut, starved, used.prompt_tokens, used.completion_tokens, seconds)

    def _send(self, request: dict[str, Any], size: int, limit: int, budget: Budget) -> Completion:
        # A model on a small machine is slow, not stuck: only the cap on time ends its request.
        local = self._traits.kind != "other"
        timeout = budget.seconds_left + 1
        if not local:
            timeout = min(timeout, self._patience * (_PATIENCE + limit / _SLOWEST))
        # Whether a lost request was billed cannot be known, so the caps assume the worst.
        billed = not self._endpoint.loopback or any(self._price or ())
        lost = self._usage(size, limit if billed else 0)
        budget.check()
        try:
            return budget.wait_for(partial(self._client.complete, request, min(timeout, 86_400)))
        except Passing as fault:
            if fault.billable:
                budget.charge(lost)
                self._patience = min(self._patience * 2, 4)
            raise
        except Stop as stop:
            if stop.reason != StopReason.MODEL_ERROR:
                budget.charge(lost)
            raise

    def _usage(self, prompt: int, completion: int) -> Usage:
        return Usage(1, prompt, completion, cost=cost_of(prompt, completion, self._price))

    def _learn_window(self, prompt: Prompt, budget: Budget) -> None:
        """Ollama gives its window only once the model is loaded, and truncates without a word."""
        self._traits = budget.wait_for(self._client.traits)
        if real := self._traits.window:
            self.window = self._limit = min(real, self._chosen_window or real)
            if _estimate(prompt) > real:
                raise self._too_long(prompt)

    def _too_long(self, prompt: Prompt) -> TooLong:
        size = _estimate(prompt)
        if size < self.window:  # by our count it fitted, so the caller must aim lower
            self.window = min(self.window, (size + prompt.max_tokens) * 3 // 4)
        return TooLong(size, self._limit or self.window)


def _estimate(prompt: Prompt) -> int:
    return estimate_tokens(prompt.text + prompt.prefill) + _TEMPLATE

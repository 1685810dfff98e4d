"""How to spell a request for one server: known beforehand, or learnt from what it refuses."""

import re
from dataclasses import dataclass
from typing import Any

from pytest_lats.llm.chat.answers import BadRequest
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.chat.providers import AZURE, OPENAI, provider_of, usual_effort
from pytest_lats.llm.chat.traits import Software
from pytest_lats.llm.prompt import Prompt

_LIMIT_NAMES = {"max_tokens", "max_completion_tokens"}
# What to try where a model does not take a level. Every reasoning model takes low and high.
_NEAREST_EFFORT = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}
_COMMON_LIMIT = 8192  # a limit on the reply that nearly every server takes


@dataclass(frozen=True)
class ChatRequest:
    prompt: Prompt
    limit: int
    effort: str | None
    options: frozenset[str]  # the optional features that it uses
    body: dict[str, Any]


class Dialect:
    """Threads share it: each thing that it learns is one assignment."""

    def __init__(self, endpoint: Endpoint, software: Software, effort: str | None) -> None:
        self._model = endpoint.model
        self.effort = effort
        self.highest_limit = 10**9
        provider = endpoint.provider
        self.has_effort_levels = provider is None or provider.has_effort_levels
        # DeepSeek and Ollama ignore the newer name without a word, and the cap would be lost.
        self._limit_name = provider.limit_name if provider else "max_tokens"
        self._spell_effort = provider.spell_effort if provider else usual_effort
        # The features that a request can do without, by the word that a refusal has for each.
        self.options = {"stream"}
        # A server elsewhere may be a proxy, which keeps the provider's name for the model.
        maker = provider or provider_of(endpoint.model.rpartition("/")[2])
        if maker in (OPENAI, AZURE):
            self.options.add("store")
        # A hosted model is tuned for its own temperature, and some loop at a lower one.
        if software is not Software.OTHER or (endpoint.is_local and maker is None):
            self.options.add("temperature")
        if software is Software.LLAMA_CPP:
            self._spell_effort = _effort_for_a_template
            if endpoint.is_local:
                self.options.add("prefill")

    def request(self, prompt: Prompt, limit: int) -> ChatRequest:
        options, effort = frozenset(self.options), self.effort
        body = {"model": self._model, "messages": _messages(prompt), self._limit_name: limit}
        if "stream" in options:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if "store" in options:  # left out, an account's setting may keep the user's code
            body["store"] = False
        if "temperature" in options:
            body["temperature"] = prompt.temperature
        if prompt.stop:
            body["stop"] = list(prompt.stop)
        if effort:
            body |= self._spell_effort(effort)
        return ChatRequest(prompt, limit, effort, options, body)

    def adapt(self, refusal: BadRequest, sent: ChatRequest) -> str | None:
        """Change what the server refused in ``sent``, and say what was changed.

        It goes by what was sent, so that requests refused side by side agree on the change.
        """
        words = f"{refusal.param} {refusal.message.partition(':')[2]}".lower()
        for option in sorted(sent.options):
            if re.search(rf"\b{option}", words):  # a gateway's "upstream" is no "stream"
                self.options.discard(option)
                return f"does not take `{option}`, so requests are sent without"
        if any(name in words for name in _LIMIT_NAMES):
            return self._adapt_limit(words, sent)
        if sent.effort and re.search("reasoning|effort|think", words):
            self.effort = _NEAREST_EFFORT.get(sent.effort) if self.has_effort_levels else None
            instead = f"with {self.effort}" if self.effort else "without"
            return f"does not take the effort {sent.effort}, so requests are sent {instead}"
        return None

    def _adapt_limit(self, words: str, sent: ChatRequest) -> str:
        [other_name] = _LIMIT_NAMES - sent.body.keys()
        # A smaller number is more likely the start of a range, or part of a model's name.
        numbers = map(int, re.findall(r"\b\d{3,7}\b", words))
        lower = [number for number in numbers if 256 <= number < sent.limit]
        if lower:
            self.highest_limit = max(lower)
        elif sent.limit > _COMMON_LIMIT and other_name not in words:
            self.highest_limit = _COMMON_LIMIT
        else:
            self._limit_name = other_name
            return "names the token limit otherwise, so requests are sent with that name"
        return f"does not give replies of over {self.highest_limit} tokens, so that is the limit"


def _messages(prompt: Prompt) -> list[dict[str, str]]:
    messages = []
    for turn in prompt.earlier:
        messages.append({"role": "user", "content": turn.message})
        # A reply that was filtered or all thought is empty, and servers refuse an empty message.
        messages.append({"role": "assistant", "content": turn.reply or "(no reply)"})
    messages.append({"role": "user", "content": prompt.text})
    if prompt.prefill:
        messages.append({"role": "assistant", "content": prompt.prefill})
    return messages


def _effort_for_a_template(level: str) -> dict[str, object]:
    """llama.cpp hands these to the model's chat template, which may know one or the other."""
    variables = {"enable_thinking": level != "none", "reasoning_effort": level}
    return {"reasoning_effort": level, "chat_template_kwargs": variables}

"""The parameters that one server takes: known beforehand, or learnt from what it refuses."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pytest_lats.llm.chat.answers import BadRequest
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.chat.providers import EffortSpelling, provider_of, usual_effort
from pytest_lats.llm.chat.traits import Software
from pytest_lats.llm.prompt import Prompt

if TYPE_CHECKING:
    from openai.types.chat import ChatCompletionMessageParam

_OTHER_LIMIT_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
# What to try where a model does not take a level. Every reasoning model takes low and high.
_NEAREST_EFFORT = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}
COMMON_LIMIT = 8192  # a limit on the reply that nearly every server takes


@dataclass(frozen=True)
class ChatRequest:
    prompt: Prompt
    limit: int
    limit_name: str
    temperature: float | None
    effort: str | None
    spell_effort: EffortSpelling

    @property
    def messages(self) -> "list[ChatCompletionMessageParam]":
        messages: list[ChatCompletionMessageParam] = []
        for turn in self.prompt.earlier:
            messages.append({"role": "user", "content": turn.message})
            messages.append({"role": "assistant", "content": turn.reply})
        messages.append({"role": "user", "content": self.prompt.text})
        if self.prompt.prefill:
            messages.append({"role": "assistant", "content": self.prompt.prefill})
        return messages

    @property
    def parameters(self) -> dict[str, object]:
        parameters: dict[str, object] = {self.limit_name: self.limit}
        if self.temperature is not None:
            parameters["temperature"] = self.temperature
        if self.prompt.stop:
            parameters["stop"] = list(self.prompt.stop)
        if self.effort:
            parameters |= self.spell_effort(self.effort)
        return parameters


class Dialect:
    """Threads share it: each thing that it learns is one assignment."""

    def __init__(self, endpoint: Endpoint, software: Software, effort: str | None) -> None:
        provider = endpoint.provider
        self.effort = effort
        self.highest_limit = 10**9
        self.takes_prefill = software is Software.LLAMA_CPP and endpoint.loopback
        # A hosted model is tuned for its own temperature, and some loop at a lower one.
        self._takes_temperature = not _is_hosted(endpoint, software)
        # DeepSeek and Ollama ignore the newer name without a word, and the cap would be lost.
        self._limit_name = provider.limit_name if provider else "max_tokens"
        self._spell_effort = provider.spell_effort if provider else usual_effort
        if software is Software.LLAMA_CPP:
            self._spell_effort = _effort_for_a_template

    def request(self, prompt: Prompt, limit: int) -> ChatRequest:
        temperature = prompt.temperature if self._takes_temperature else None
        return ChatRequest(
            prompt, limit, self._limit_name, temperature, self.effort, self._spell_effort
        )

    def adapt(self, refusal: BadRequest, sent: ChatRequest) -> str | None:
        """Change what the server refused in ``sent``, and say what was changed.

        It goes by what was sent, so that requests refused side by side agree on the change.
        """
        words = f"{refusal.param} {refusal.message.partition(':')[2]}".lower()
        if "temperature" in words and sent.temperature is not None:
            self._takes_temperature = False
            return "does not take a temperature, so requests are sent without"
        if "prefill" in words and sent.prompt.prefill:
            self.takes_prefill = False
            return "does not take a prefilled reply, so requests are sent without"
        if any(name in words for name in _OTHER_LIMIT_NAME):
            return self._adapt_limit(words, sent)
        if sent.effort and re.search("reasoning|effort|think", words):
            self.effort = _NEAREST_EFFORT.get(sent.effort)
            instead = f"with {self.effort}" if self.effort else "without"
            return f"does not take the effort {sent.effort}, so requests are sent {instead}"
        return None

    def _adapt_limit(self, words: str, sent: ChatRequest) -> str:
        other_name = _OTHER_LIMIT_NAME[sent.limit_name]
        numbers = map(int, re.findall(r"\b\d{3,7}\b", words))
        lower = [number for number in numbers if 256 <= number < sent.limit]
        if lower:
            self.highest_limit = max(lower)
        elif sent.limit > COMMON_LIMIT and other_name not in words:
            self.highest_limit = COMMON_LIMIT
        else:
            self._limit_name = other_name
            return "names the token limit otherwise, so requests are sent with that name"
        return f"does not give replies of over {self.highest_limit} tokens, so that is the limit"


def _is_hosted(endpoint: Endpoint, software: Software) -> bool:
    if software is not Software.OTHER:
        return False
    # A server on this machine may be a proxy, which keeps the provider's name for the model.
    return not endpoint.loopback or provider_of(endpoint.model.rpartition("/")[2]) is not None


def _effort_for_a_template(level: str) -> dict[str, object]:
    """llama.cpp hands these to the model's chat template, which may know one or the other."""
    variables = {"enable_thinking": level != "none", "reasoning_effort": level}
    return {"reasoning_effort": level, "chat_template_kwargs": variables}

"""The parameters that one server takes, learnt from what it refuses."""

import re
from dataclasses import dataclass
from typing import Any

from pytest_lats.llm.answers import Refused

_CAPS = ("max_tokens", "max_completion_tokens")


@dataclass
class Dialect:
    # DeepSeek and Ollama ignore the newer name without a word, and the cap would be lost.
    cap: str = "max_tokens"
    longest: int = 10**9  # the highest cap that the server takes
    temperature: bool = True
    prefill: bool = True

    def parameters(self, limit: int, temperature: float) -> dict[str, Any]:
        return {self.cap: limit} | ({"temperature": temperature} if self.temperature else {})

    def adapt(self, refusal: Refused, sent: dict[str, Any]) -> str | None:
        """Change what the server refused in ``sent``, and say what that was.

        It goes by what was sent, so that requests refused side by side agree on the change.
        """
        words = f"{refusal.param} {refusal.message.partition(':')[2]}".lower()
        cap, other = _CAPS if _CAPS[0] in sent else _CAPS[::-1]
        if "temperature" in words and "temperature" in sent:
            self.temperature = False
            return "a temperature"
        if "prefill" in words and len(sent["messages"]) > 1:
            self.prefill = False
            return "a prefilled reply"
        if cap not in words and other not in words:
            return None
        lower = [n for n in map(int, re.findall(r"\b\d{3,7}\b", words)) if 256 <= n < sent[cap]]
        if lower:
            self.longest = max(lower)
            return f"replies of over {self.longest} tokens"
        self.cap = other
        return "the usual name of the token limit"

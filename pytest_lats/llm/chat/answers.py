"""What a server's answer means: a completion, or a fault of a known kind."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.redact import HIDDEN, redact

_NO_CREDIT = re.compile(
    r"insufficient_quota|credit.balance|(spend|usage)_limit_exceeded|API usage limits|PerDay"
)
# OpenRouter reserves credit for each request under way, and gives it back when that ends.
_CREDIT_IS_HELD = re.compile(r"in.flight.(budget|requests)")
_CREDIT_FOR_FEWER = re.compile(r"fewer max_tokens.*can only afford (\d+)")
# OpenAI's answer when thinking has taken the whole limit.
_CUT_IN_THOUGHT = "max_tokens or model output limit was reached"
_BAD_KEY = re.compile(r"API_KEY_INVALID|invalid.api.key|valid API key|API key not valid", re.I)
_NO_MODEL = re.compile(r"model.not.(found|exist)|not a valid model|(unknown|invalid) model", re.I)
_OVERFLOW = re.compile(
    r"context.(length|size|window)|maximum (context|model length)|(prompt|input) is too long"
    r"|input token count",
    re.I,
)
_STATED_WINDOW = re.compile(
    r"(?:context (?:length|size|window)|model length|tokens >|tokens allowed|limit of)"
    r"(?: is| of| only|[ (:])*(\d[\d,]{2,})",
    re.I,
)


@dataclass(frozen=True)
class Completion:
    text: str
    finish: str
    reasoning: str
    reasoned: bool
    prompt_tokens: int | None
    completion_tokens: int | None
    cost: float | None
    kept_tokens: int = 0  # of the prompt, which the server had read before

    @property
    def is_cut(self) -> bool:
        return self.finish in ("length", "content_filter")


@dataclass
class TransientFault(Exception):
    """A fault that another try may outlive."""

    what: str
    tries: int = 6
    wait: float | None = None  # what the server asked for
    billable: bool = False  # the server may have done the work


@dataclass
class ContextOverflow(Exception):
    """The request does not fit the model's window."""

    window: int | None


@dataclass
class BadRequest(Exception):
    """A bad request, perhaps for a parameter that can be left out."""

    message: str
    param: str


def read(status: int, headers: Mapping[str, str], body: bytes, endpoint: Endpoint) -> Completion:
    """The completion in an answer. Raises one of the faults above, or ``Stop`` for a final one."""
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        data = None
    if isinstance(data, list):  # Gemini's errors
        data = dig(data, 0)
    error = dig(data, "error") or dig(data, "choices", 0, "error")
    if status == 200 and not error:
        return _completion(data, endpoint)
    if status == 200:  # OpenRouter has sent its status before the model fails
        code = str(dig(error, "code"))
        if re.fullmatch(r"[45]\d\d", code):
            status = int(code)
    if _CUT_IN_THOUGHT in str(dig(error, "message")):
        return Completion("", "length", "", True, None, None, None)
    raise _fault(status, headers, error or data, endpoint)


def dig(data: Any, *path: str | int) -> Any:
    """The value at ``path`` in JSON of any shape, or None."""
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
        else:
            return None
    return data


def count(value: object, below: int = 10**9) -> int | None:
    """A positive whole number. Some servers report 0 for what they do not count."""
    return value if type(value) is int and 0 < value < below else None


def _completion(data: Any, endpoint: Endpoint) -> Completion:
    message, usage = dig(data, "choices", 0, "message"), dig(data, "usage")
    if not isinstance(message, dict):
        raise TransientFault("an answer that is no chat completion (is --lats-base-url right?)")
    content = message.get("content") or message.get("refusal")
    parts = [dig(part, "text") for part in content] if isinstance(content, list) else [content]
    text = "".join(part for part in parts if isinstance(part, str))
    reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "")
    prompt, completion = count(dig(usage, "prompt_tokens")), count(dig(usage, "completion_tokens"))
    thought = count(dig(usage, "completion_tokens_details", "reasoning_tokens"))
    total = count(dig(usage, "total_tokens"))
    if prompt and total and total - prompt > (completion or 0):  # thinking, counted only here
        thought = completion = total - prompt
    cost = dig(usage, "cost")
    return Completion(
        text=_without_key(text, endpoint).encode(errors="replace").decode(),
        finish=str(dig(data, "choices", 0, "finish_reason")),
        reasoning=reasoning,
        reasoned=bool(reasoning or thought or text.lstrip().startswith("<think>")),
        prompt_tokens=prompt,
        completion_tokens=completion,
        cost=cost if isinstance(cost, float) and 0 <= cost < math.inf else None,
        kept_tokens=count(dig(usage, "prompt_tokens_details", "cached_tokens")) or 0,
    )


def _fault(status: int, headers: Mapping[str, str], error: Any, endpoint: Endpoint) -> Exception:
    whole = json.dumps(error)
    message = error if isinstance(error, str) else dig(error, "message") or dig(error, "detail")
    said = one_line(str(message or ""), endpoint)
    what = f"HTTP {status}: {said}" if said else f"HTTP {status}"

    def final(problem: str, remedy: str) -> Stop:
        return Stop(StopReason.MODEL_ERROR, f"{endpoint.address} {problem} ({what}); {remedy}.")

    if status == 401 or _BAD_KEY.search(whole):
        if not endpoint.key:
            return final("wants a key", "set LATS_API_KEY")
        return final("refused the key", f"check {endpoint.key_variable}")
    if status == 402 and _CREDIT_IS_HELD.search(whole):
        return TransientFault(what, 8, _asked_wait(headers, whole))
    affordable = _CREDIT_FOR_FEWER.search(whole)
    if status == 402 and affordable and int(affordable[1]) >= 1024:
        return BadRequest(f"HTTP 402: credit for max_tokens of {affordable[1]}", "max_tokens")
    if status == 402 or _NO_CREDIT.search(whole):
        return final("says that the credit or quota is used up", "add some, or change the model")
    if status == 404 or _NO_MODEL.search(whole):
        return final(f"has no model {endpoint.model!r}", "check --lats-model and --lats-base-url")
    if status == 413 or (status != 429 and _OVERFLOW.search(whole)):
        return ContextOverflow(count(dig(error, "n_ctx")) or _stated_window(str(message)))
    if status in (200, 408, 409, 425, 429) or status >= 500:
        # Eight tries span the minute over which most rate limits are counted.
        return TransientFault(what, 8 if status == 429 else 6, _asked_wait(headers, whole))
    if status in (400, 422):
        return BadRequest(what, str(dig(error, "param") or ""))
    if status == 403:
        return final("denied access", f"check what {endpoint.key_variable} may use")
    return final("is no chat server at this address", "check --lats-base-url")


def _stated_window(message: str) -> int | None:
    stated = _STATED_WINDOW.search(message)
    return int(stated[1].replace(",", "")) if stated else None


def _asked_wait(headers: Mapping[str, str], error: str) -> float | None:
    number = r"\d+(?:\.\d+)?"
    milliseconds, after = headers.get("retry-after-ms", ""), headers.get("retry-after", "")
    if re.fullmatch(number, milliseconds):
        return float(milliseconds) / 1000
    if re.fullmatch(number, after):
        return float(after)
    date = parsedate_tz(after)
    if date:
        return max(0.0, mktime_tz(date) - time.time())
    in_body = re.search(rf'"(?:retryDelay|Retry-After)": "({number})s?"', error)
    return float(in_body[1]) if in_body else None


def one_line(text: str, endpoint: Endpoint) -> str:
    """A server's words, made short and safe for a terminal or a report."""
    text = redact(_without_key(text[:10_000], endpoint))
    words = "".join(char if char.isprintable() else " " for char in text).split()
    return " ".join(words)[:240].rstrip(". ")


def _without_key(text: str, endpoint: Endpoint) -> str:
    # A shorter key is a placeholder, such as "none", which code may hold by chance.
    return text.replace(endpoint.key, HIDDEN) if len(endpoint.key) >= 12 else text

"""What a server's answer means: a completion, or a fault of a known kind."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.output import quoted, without_keys
from pytest_lats.llm.tokens import estimate_tokens

# Servers share no codes for these faults, so each is known by what they were seen to write.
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
_OTHER_API = re.compile(r"v1/responses|not a chat model")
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


# OpenAI's word begins Gemini's "content_filter: RECITATION". Gemini also gives its own bare.
_FILTERED = re.compile(r"content_filter|RECITATION|SAFETY|BLOCKLIST|PROHIBITED_CONTENT|SPII")


@dataclass(frozen=True)
class Completion:
    text: str
    finish: str
    reasoning: str = ""
    reasoned: bool = False  # the model thought first, whether or not the server shows it
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cost: float | None = None
    cache_reads: int = 0  # tokens of the prompt that the server had read before
    cache_writes: int = 0  # and those that it has kept for next time

    @property
    def is_filtered(self) -> bool:
        return bool(_FILTERED.match(self.finish))


@dataclass
class TransientFault(Exception):
    """A fault that another try may outlive."""

    what: str
    tries: int = 6  # with waits that double, about 15 s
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
    # Whatever was asked for, a server may answer with one document or with a stream of events.
    events = re.findall(rb"^data: ?(.*)", body, re.MULTILINE)
    pieces = [_json(piece) for piece in events or [body]]
    errors = [dig(piece, "error") or dig(piece, "choices", 0, "error") for piece in pieces]
    error = next(filter(None, errors), None)
    if status == 200 and not error:
        completion = _completion(pieces)
        if events and not completion.finish and b"[DONE]" not in events[-1]:
            raise TransientFault("a reply that broke off", tries=3, billable=True)
        return completion
    if status == 200:  # a stream's status, and OpenRouter's, is sent before the model fails
        code = str(dig(error, "code"))
        if re.fullmatch(r"[45]\d\d", code):
            status = int(code)
    if _CUT_IN_THOUGHT in str(dig(error, "message")):
        return Completion("", "length", reasoned=True)
    fault = _fault(status, headers, error or pieces[0], endpoint)
    if isinstance(fault, TransientFault):  # the model may have written before it failed
        fault.billable = any(dig(piece, "choices", 0, "delta", "content") for piece in pieces)
    raise fault


def _json(text: bytes) -> Any:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return dig(data, 0) if isinstance(data, list) else data  # Gemini's errors come in a list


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


def _completion(pieces: list[Any]) -> Completion:
    """Join the pieces of a stream. A whole answer is read as a stream of one piece."""
    text = reasoning = finish = ""
    usage = None
    for piece in pieces:
        choice = dig(piece, "choices", 0)
        message = dig(choice, "delta") or dig(choice, "message")
        text += _text(dig(message, "content") or dig(message, "refusal"))
        reasoning += _text(dig(message, "reasoning_content") or dig(message, "reasoning"))
        finish = _text(dig(choice, "finish_reason")) or finish
        usage = dig(piece, "usage") or usage
    if not any(dig(piece, "choices", 0) for piece in pieces):
        raise TransientFault("an answer that is no chat completion (is --lats-base-url right?)")
    prompt, completion = count(dig(usage, "prompt_tokens")), count(dig(usage, "completion_tokens"))
    thought = count(dig(usage, "completion_tokens_details", "reasoning_tokens"))
    total = count(dig(usage, "total_tokens"))
    if prompt and total and total - prompt > (completion or 0):  # thinking, counted only here
        thought = completion = total - prompt
    # Anthropic neither shows thinking nor counts it apart. No tokenizer doubles our estimate, and
    # the margin is for the end of a turn and a stop string.
    hides_thinking = (completion or 0) > 2 * estimate_tokens(text) + 32
    return Completion(
        text=without_keys(text),
        finish=finish,
        reasoning=reasoning,
        reasoned=bool(
            reasoning or thought or hides_thinking or text.lstrip().startswith("<think>")
        ),
        prompt_tokens=prompt,
        completion_tokens=completion,
        cost=_cost(usage),
        cache_reads=count(dig(usage, "prompt_tokens_details", "cached_tokens")) or 0,
        cache_writes=count(dig(usage, "prompt_tokens_details", "cache_write_tokens")) or 0,
    )


def _text(content: Any) -> str:
    parts = [dig(part, "text") for part in content] if isinstance(content, list) else [content]
    return "".join(part for part in parts if isinstance(part, str))


def _cost(usage: Any) -> float | None:
    """The dollars that OpenRouter states."""
    amounts = [dig(usage, "cost")]
    if dig(usage, "is_byok"):
        # With the user's own provider key, `cost` is only the fee. Otherwise it includes this.
        amounts.append(dig(usage, "cost_details", "upstream_inference_cost"))
    return sum(each for each in amounts if type(each) in (int, float) and 0 < each < 1e9) or None


def _fault(status: int, headers: Mapping[str, str], error: Any, endpoint: Endpoint) -> Exception:
    whole = json.dumps(error)
    message = error if isinstance(error, str) else dig(error, "message") or dig(error, "detail")
    said = quoted(str(message or ""))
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
    if status == 402 and affordable and int(affordable[1]) >= 1024:  # less would hold no patch
        return BadRequest(f"HTTP 402: credit for max_tokens of {affordable[1]}", "max_tokens")
    if status == 402 or _NO_CREDIT.search(whole):
        return final("says that the credit or quota is used up", "add some, or change the model")
    if status in (400, 404) and _OTHER_API.search(whole):
        problem = f"has {endpoint.model!r}, but not through the chat completions API"
        return final(problem, "choose another --lats-model, or a command: that can reach it")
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

"""Send one request and charge it, whether it is answered, lost or no longer wanted."""

import threading
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, replace

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget, Price, in_background, usage_of
from pytest_lats.llm.chat.answers import Completion, TransientFault
from pytest_lats.llm.chat.client import ChatClient
from pytest_lats.llm.chat.connection import Connection
from pytest_lats.llm.chat.dialect import ChatRequest
from pytest_lats.llm.tokens import estimate_tokens
from pytest_lats.result import Usage

# A server that has begun a reply and then writes nothing for this many seconds is stuck.
_PATIENCE = 60.0
# Before it begins, a model may think unseen up to its limit, at no fewer tokens a second than this.
_SLOWEST = 20.0


@dataclass(frozen=True, eq=False)
class _InFlight:
    request: ChatRequest
    size: int  # of its prompt
    budget: Budget
    reservation: ExitStack
    connection: Connection
    answer: Future[Completion]


class Delivery:
    """Thread-safe."""

    def __init__(self, client: ChatClient, price: Price | None, *, is_slow: bool) -> None:
        """A model on a small machine ``is_slow``, not stuck: its requests have until the cap."""
        self._client, self._price, self._is_slow = client, price, is_slow
        self._may_bill = not client.endpoint.is_local or any(price or ())
        self._unsettled: set[_InFlight] = set()
        self._lock = threading.Lock()

    def send(
        self, request: ChatRequest, size: int, budget: Budget, reservation: ExitStack
    ) -> tuple[Completion, Usage]:
        """The answer, and what was charged for it. ``reservation`` is taken over."""
        budget.check()
        if self._is_slow:
            connection = Connection()
        else:
            connection = Connection(_PATIENCE + request.limit / _SLOWEST, silence=_PATIENCE)
        answer = in_background(lambda: self._client.complete(request.body, connection))
        sent = _InFlight(request, size, budget, reservation.pop_all(), connection, answer)
        with self._lock:
            self._unsettled.add(sent)
        try:
            completion = budget.result_of(answer)
        except BaseException as error:
            is_cancelled = isinstance(error, Stop) and error.reason is StopReason.INTERRUPTED
            if is_cancelled and self._may_bill and not self._is_slow:
                # A provider may bill it anyway, and only its answer says for how much.
                answer.add_done_callback(lambda _: self._settle(sent))
            else:
                self._settle(sent)
            raise
        self._settle(sent)
        return completion, self._usage_of(sent)

    def close(self) -> None:
        """Give up on each request that is still out."""
        for sent in list(self._unsettled):
            self._settle(sent)

    def _settle(self, sent: _InFlight) -> None:
        with self._lock:
            if sent not in self._unsettled:
                return
            self._unsettled.remove(sent)
            with sent.reservation:
                sent.budget.charge(self._usage_of(sent))
        sent.connection.hang_up()

    def _usage_of(self, sent: _InFlight) -> Usage:
        if sent.answer.done():
            fault = sent.answer.exception()
            if fault is None:
                return self._usage_in(sent.answer.result(), sent)
            if not (isinstance(fault, TransientFault) and fault.billable):
                return Usage()
        # Whether a lost request was billed cannot be known, so the caps assume the worst.
        written = sent.request.limit if self._may_bill else 0
        return usage_of(sent.size, written, self._price, cache_writes=sent.size)

    def _usage_in(self, answer: Completion, sent: _InFlight) -> Usage:
        """What the server counted, or else our estimate."""
        written = sent.request.limit
        if answer.finish != "length":
            text = answer.reasoning + answer.text.removeprefix(sent.request.prompt.prefill)
            written = min(written, estimate_tokens(text))
        read = answer.prompt_tokens or sent.size
        if self._is_slow and not self._may_bill:  # there, a prompt costs only the time to read it
            read -= min(answer.cache_reads, read)
        written = answer.completion_tokens or written
        usage = usage_of(read, written, self._price, answer.cache_writes)
        return usage if answer.cost is None else replace(usage, cost=answer.cost)

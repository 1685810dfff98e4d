"""A model to ask: within a budget, through the cache, and in spite of transient faults."""

import contextlib
import importlib
import math
import random
import threading
from collections.abc import Callable
from dataclasses import astuple, replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, TypeVar

from pytest_lats.errors import SettingsError, Stop, StopReason
from pytest_lats.llm import cache
from pytest_lats.llm.budget import CACHE_WRITE_RATE, Budget, usage_of
from pytest_lats.llm.chat.answers import TransientFault
from pytest_lats.llm.chat.endpoint import Endpoint, choose
from pytest_lats.llm.chat.traits import parameters_in
from pytest_lats.llm.embedded import process as embedded
from pytest_lats.llm.program import Program
from pytest_lats.llm.prompt import Prompt, Reply, TooLong, Turn
from pytest_lats.llm.tokens import estimate_tokens
from pytest_lats.redact import redact
from pytest_lats.result import Usage
from pytest_lats.settings import Settings

if TYPE_CHECKING:
    from pytest_lats.llm.chat.client import ChatClient
    from pytest_lats.llm.chat.sampler import Sampler

__all__ = ["Model", "Prompt", "Reply", "TooLong", "Turn", "estimate_tokens", "open_model"]

T = TypeVar("T")

# Seconds between tries, as in the openai package. A server that asks for more is down for now.
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 120.0
_SMALL = 7e9  # parameters; a model with fewer is shown one place at a time


def open_model(settings: Settings, notify: Callable[[str], None]) -> "Model | None":
    """Check the model's settings. Nothing is started or contacted until the model is used."""
    if settings.model is None and settings.base_url:
        raise SettingsError("--lats-base-url needs the name of a model there: set --lats-model.")
    if settings.model is None and not embedded.installed():
        raise SettingsError(
            f"No model is chosen: run `{embedded.INSTALL}` for one on this machine, or set "
            "--lats-model=NAME for a hosted one, with --lats-base-url for a server of your own, "
            "--lats-model=command:COMMAND for a program, or --lats-model=none for small edits "
            "alone."
        )
    name = settings.model or "local"
    if name.lower() == "none":
        return None
    kind, _, source = name.partition(":")
    if kind.lower() == "local":
        if not embedded.installed():
            raise SettingsError(f"--lats-model=local needs an extra: run `{embedded.INSTALL}`.")
        weights, window = embedded.checked_source(source.strip()), settings.window
        server = embedded.EmbeddedServer(weights, window, settings.cache_home, notify)
        return Model(server, replace(settings, price=(0.0, 0.0)), notify)
    if settings.max_cost is not None and settings.price is None:
        raise SettingsError(
            "--lats-max-cost needs the model's price: set --lats-price to the dollars per million "
            "prompt and completion tokens, such as 0.25,2."
        )
    if kind.lower() == "command":
        return Model(Program(source, settings.window, settings.price), settings, notify)
    return Model(choose(name, settings.base_url), settings, notify)


class Model:
    """Thread-safe."""

    def __init__(
        self,
        source: Endpoint | embedded.EmbeddedServer | Program,
        settings: Settings,
        notify: Callable[[str], None],
    ) -> None:
        self._source = source
        self._settings = settings
        self._price = settings.price
        self._notify = notify
        self._notified: set[str] = set()
        self.name = source.model if isinstance(source, Endpoint) else source.name
        self.seconds = 0.0  # spent on replies, those replayed from the cache included
        self._cache = cache.Cache(settings.cache_home)
        self._closed = False
        self._preloaded = False
        self._warmed = False
        self._client: ChatClient | None = None
        self._sampler: Sampler | Program | None = source if isinstance(source, Program) else None
        self._connecting = threading.Lock()
        self._lock = threading.Lock()

    @property
    def is_embedded(self) -> bool:
        return isinstance(self._source, embedded.EmbeddedServer)

    @property
    def window(self) -> int:
        """The tokens that a prompt and its reply may take together."""
        sampler = self._sampler_if_reachable()
        return sampler.window if sampler else self._settings.window or embedded.WINDOW

    @property
    def stated_window(self) -> int | None:
        """The window as the server gives it, where it does."""
        sampler = self._sampler_if_reachable()
        return sampler.traits.window if sampler else None

    @property
    def prefills(self) -> bool:
        """Whether ``Prompt.prefill`` and ``Prompt.stop`` are sent."""
        sampler = self._sampler_if_reachable()
        return sampler.prefills if sampler else self.is_embedded

    @property
    def parallel(self) -> int:
        """How many requests are worth having in flight."""
        sampler = self._sampler_if_reachable()
        return sampler.traits.slots if sampler else 1

    def reply_room(self, max_tokens: int = 1024) -> int:
        """The tokens that a reply of ``max_tokens`` may take, with the thinking before it."""
        sampler = self._sampler_if_reachable()
        return max_tokens + (sampler.expected_thinking if sampler else 0)

    def prompt_room(self, max_tokens: int = 1024) -> int:
        """The tokens that a prompt may take: the window less the reply's room, at least half."""
        return max(self.window - self.reply_room(max_tokens), self.window // 2)

    @property
    def is_small(self) -> bool:
        """Whether it gets the narrow prompts: by the setting, or by a size that is known."""
        if self._settings.prompts:
            return self._settings.prompts == "small"
        if isinstance(self._source, Program):
            return False
        if isinstance(self._source, embedded.EmbeddedServer) and self._source.name == "local":
            return True  # each of the defaults is
        parameters = parameters_in(PurePath(self.name).name)
        if parameters is None:
            sampler = self._sampler_if_reachable()
            parameters = sampler.traits.parameters if sampler else None
        return parameters is not None and parameters < _SMALL

    @property
    def costs_money(self) -> bool:
        """By its price, or with none given, unless it is known to run on this machine."""
        if self._price is not None:
            return any(self._price)
        return not (isinstance(self._source, Endpoint) and self._source.is_local)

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

    def preload(self) -> None:
        """Import the client in the background, since that takes a second. Only once."""
        if not (self._preloaded or self._sampler):
            self._preloaded = True
            threading.Thread(target=_import_client, daemon=True).start()

    def fetch(self, budget: Budget) -> None:
        """Get ready to answer. Fetching the embedded model's weights counts toward no cap.

        Raises ``Stop`` on a cancel or at the cap on time. Any fault is left for ``ask`` to report.
        """
        if self._warmed:
            return
        if isinstance(self._source, embedded.EmbeddedServer):
            with budget.uncounted():
                budget.wait_for(self._source.fetch)
        budget.wait_for(self.warm)

    def warm(self) -> None:
        """Start the server, or ask it what it is. A fault is left for ``ask`` to report."""
        with contextlib.suppress(Stop, TransientFault):
            self._connect()
        self._warmed = True

    def close(self) -> None:
        self._closed = True
        if self._sampler:
            self._sampler.close()
        if isinstance(self._source, embedded.EmbeddedServer):
            self._source.close()

    def ask(self, prompt: Prompt, budget: Budget) -> Reply:
        """One reply. Raises ``TooLong``, or another ``Stop`` for a cap or a final fault."""
        budget.check()
        self._check_open()
        self.fetch(budget)
        sampler = self._sampler or self._retrying(lambda: budget.wait_for(self._connect), budget)
        prompt = _sendable_prompt(prompt)
        # The key of a stored reply is a released format, so a later part joins it only where set.
        *message, earlier = astuple(prompt)
        request: list[object] = [sampler.identity, message]
        if earlier:
            request.append(earlier)
        if self._settings.effort:
            request.append(self._settings.effort)
        file = self._cache.next_draw(*request)
        reply = self._replay(file, budget)
        is_free = reply is not None and self._settings.cache == "on"
        if reply is None:
            reply = self._retrying(lambda: sampler.draw(prompt, budget), budget)
            self._store(file, reply)
        with self._lock:
            self.seconds += reply.seconds
        return Reply(reply.text, reply.cut, is_free, reply.tokens)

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

    def _sampler_if_reachable(self) -> "Sampler | Program | None":
        # The embedded server's traits are known beforehand, and its start may be a long download.
        if not (self.is_embedded or self._warmed or self._closed):
            self.warm()
        return self._sampler

    def _connect(self) -> "Sampler | Program":
        with self._connecting:
            if self._sampler is None:
                server, settings = self._source, self._settings
                assert not isinstance(server, Program)
                endpoint = server if isinstance(server, Endpoint) else server.start()
                # These import openai, which takes a second.
                from pytest_lats.llm.chat.client import ChatClient
                from pytest_lats.llm.chat.sampler import Sampler

                self.name = endpoint.model  # only now is it known which weights the hub supplied
                self._client = self._client or ChatClient(endpoint)
                self._sampler = Sampler(
                    self._client, settings.window, settings.effort, self._price, self._say
                )
            return self._sampler

    def _retrying(self, attempt: Callable[[], T], budget: Budget) -> T:
        tries = 0
        while True:
            tries += 1
            self._check_open()
            try:
                return attempt()
            except TransientFault as fault:
                if isinstance(self._source, embedded.EmbeddedServer):
                    self._source.check()
                budget.sleep(self._wait_after(fault, tries))

    def _wait_after(self, fault: TransientFault, tries: int) -> float:
        """The seconds until the next try. Raises ``Stop`` where there should be none."""
        who = self._source.address if isinstance(self._source, Endpoint) else "The embedded model"
        if tries >= fault.tries:
            detail = (
                f"{who} failed {tries} times in a row, last with {fault.what}; "
                "check the server, then rerun."
            )
            raise Stop(StopReason.MODEL_ERROR, detail) from None
        wait = fault.wait
        if wait is None:
            wait = _FIRST_WAIT * 2 ** (tries - 1) * random.uniform(1, 1.25)
        if wait > _LONGEST_WAIT:
            detail = f"{who} asks for a wait of {wait:.0f} s ({fault.what}); try later."
            raise Stop(StopReason.MODEL_ERROR, detail) from None
        if wait > 2 or fault.billable:
            self._say(f"Trying {who} again after {fault.what}.")
        return wait

    def _check_open(self) -> None:
        if self._closed:
            raise Stop(StopReason.INTERRUPTED, "The model was closed.")

    def _say(self, note: str) -> None:
        with self._lock:
            is_new = note not in self._notified
            self._notified.add(note)
        if is_new:
            self._notify(note)


def _import_client() -> None:
    # pytest would charge an exception on this thread to the running test. `ask` meets it again.
    with contextlib.suppress(Exception):
        importlib.import_module("pytest_lats.llm.chat.sampler")
        importlib.import_module("openai.resources.chat")


def _sendable_prompt(prompt: Prompt) -> Prompt:
    earlier = tuple(Turn(_sendable(each.message), _sendable(each.reply)) for each in prompt.earlier)
    text, prefill = _sendable(prompt.text), _sendable(prompt.prefill)
    return replace(prompt, text=text, prefill=prefill, earlier=earlier)


def _sendable(text: str) -> str:
    # A test's output may hold lone surrogates, which JSON in UTF-8 cannot carry.
    return redact(text).encode(errors="backslashreplace").decode()

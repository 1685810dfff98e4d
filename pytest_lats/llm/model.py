"""A model to ask: within a budget, through the cache, and in spite of passing faults."""

import contextlib
import importlib
import math
import random
import threading
from collections.abc import Callable
from dataclasses import astuple, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, TypeVar

from pytest_lats.errors import SettingsError, Stop, StopReason
from pytest_lats.llm import cache, embedded
from pytest_lats.llm.answers import Passing
from pytest_lats.llm.budget import Budget, cost_of
from pytest_lats.llm.endpoint import Endpoint, choose
from pytest_lats.llm.prompt import Prompt, Reply, TooLong
from pytest_lats.llm.size import SMALL, parameters_in
from pytest_lats.llm.tokens import estimate_tokens
from pytest_lats.redact import redact
from pytest_lats.result import Usage
from pytest_lats.settings import Settings

if TYPE_CHECKING:
    from pytest_lats.llm.client import Client
    from pytest_lats.llm.sampler import Sampler

__all__ = ["Model", "Prompt", "Reply", "TooLong", "estimate_tokens", "open_model"]

T = TypeVar("T")

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 120.0  # seconds between tries


def open_model(settings: Settings, notify: Callable[[str], None]) -> "Model | None":
    """Check the model's settings. Nothing is started or contacted until the model is used."""
    name = settings.model
    if name is None and settings.base_url:
        raise SettingsError("--lats-base-url needs the name of a model there: set --lats-model.")
    if name is None and not embedded.installed():
        raise SettingsError(
            f"No model is chosen: run `{embedded.INSTALL}` for one on this machine, or set "
            "--lats-model=NAME for a hosted one, with --lats-base-url for a server of your own, "
            "or --lats-model=none for small edits alone."
        )
    kind, colon, source = (name or "local").partition(":")
    if kind.lower() == "none" and not colon:
        return None
    if kind.lower() == "local":
        if not embedded.installed():
            raise SettingsError(f"--lats-model=local needs an extra: run `{embedded.INSTALL}`.")
        return Model(embedded.checked_source(source.strip()), settings, notify)
    if settings.max_cost is not None and settings.price is None:
        raise SettingsError(
            "--lats-max-cost needs the model's price: set --lats-price to the dollars per million "
            "prompt and completion tokens, such as 0.25,2."
        )
    return Model(choose(kind + colon + source, settings.base_url), settings, notify)


class Model:
    """Thread-safe. ``where`` is a server, or the embedded model's source ("" for the default)."""

    def __init__(
        self, where: Endpoint | str, settings: Settings, notify: Callable[[str], None]
    ) -> None:
        self._settings, self._where = settings, where
        self._notify, self._notified = notify, set[str]()
        self._place: Endpoint | embedded.Embedded
        if isinstance(where, Endpoint):
            self._place, self._price, self.name = where, settings.price, where.model
        else:
            window = settings.window or embedded.WINDOW
            self._place = embedded.Embedded(where, window, settings.cache_home, self._say)
            # Which weights the hub supplies is known only once the server is up.
            self._price, self.name = (0.0, 0.0), f"local:{where}".rstrip(":")
        self.seconds = 0.0  # spent on replies, those replayed from the cache included
        self._cache = cache.Cache(settings.cache_home)
        self._closed = self._warmed = False
        self._client: Client | None = None
        self._sampler: Sampler | None = None
        self._connecting, self._lock = threading.Lock(), threading.Lock()

    @property
    def window(self) -> int:
        """The tokens that a prompt and its reply may take together."""
        sampler = self._known()
        return sampler.window if sampler else self._settings.window or embedded.WINDOW

    @property
    def prefills(self) -> bool:
        """Whether ``Prompt.prefill`` and ``Prompt.stop`` are sent."""
        sampler = self._known()
        return sampler.prefills if sampler else isinstance(self._place, embedded.Embedded)

    @property
    def parallel(self) -> int:
        """How many requests are worth having in flight."""
        sampler = self._known()
        return sampler.parallel if sampler else 1

    def reply_room(self, max_tokens: int = 1024) -> int:
        """The tokens that a reply of ``max_tokens`` may take, with the thinking before it."""
        sampler = self._known()
        return max_tokens + (sampler.thinking if sampler else 0)

    def prompt_room(self, max_tokens: int = 1024) -> int:
        """The tokens that a prompt may take: the window less the reply's room, at least half."""
        return max(self.window - self.reply_room(max_tokens), self.window // 2)

    @property
    def is_small(self) -> bool:
        """Whether it gets the narrow prompts: by the setting, or by a size that is known."""
        if self._settings.prompts:
            return self._settings.prompts == "small"
        if self._where == "":  # each of the embedded defaults is
            return True
        name = self._where.model if isinstance(self._where, Endpoint) else self._where
        parameters = parameters_in(PurePath(name).name)
        if parameters is None and (sampler := self._known()):
            parameters = sampler.parameters
        return parameters is not None and parameters < SMALL

    @property
    def costs_money(self) -> bool:
        remote = isinstance(self._place, Endpoint) and not self._place.loopback
        return remote or any(self._price or ())

    def spending_notice(self) -> str | None:
        """The most that a run can spend, for the user to read before it starts. None if free."""
        if not self.costs_money:
            return None
        tokens, cap = self._settings.max_tokens, self._settings.max_cost
        start = f"This run can spend at most {tokens:,} tokens on {self.name}"
        if self._price is None:
            return f"{start} (--lats-max-tokens); set --lats-price to see that in dollars."
        dollars, option = tokens * max(self._price) / 1e6, "--lats-max-tokens"
        if cap is not None and cap < dollars:
            dollars, option = cap, "--lats-max-cost"
        cents = math.ceil(round(dollars * 100, 6))
        return f"{start}, and at most ${cents / 100:,.2f} ({option})."

    def preload(self) -> None:
        """Import the client in the background, since that takes a second."""
        modules = ["pytest_lats.llm.client"]
        threading.Thread(target=importlib.import_module, args=modules, daemon=True).start()

    def fetch(self, budget: Budget) -> None:
        """Get ready to answer. Fetching the embedded model's weights counts toward no cap.

        Raises ``Stop`` on a cancel or at the cap on time. Any fault is left for ``ask`` to report.
        """
        if self._sampler is None and isinstance(self._place, embedded.Embedded):
            try:
                with budget.uncounted():
                    budget.wait_for(self._place.fetch)
            except Stop as stop:
                if stop.reason != StopReason.MODEL_ERROR:
                    raise
        if not self._warmed:
            budget.wait_for(self.warm)

    def warm(self) -> None:
        """Start the server, or ask it what it is. A fault is left for ``ask`` to report."""
        with contextlib.suppress(Stop, Passing):
            self._connect()
        self._warmed = True

    def close(self) -> None:
        self._closed = True
        if isinstance(self._place, embedded.Embedded):
            self._place.close()
        if self._client:
            self._client.close()

    def ask(self, prompt: Prompt, budget: Budget) -> Reply:
        """One reply. Raises ``TooLong``, or another ``Stop`` for a cap or a final fault."""
        budget.check()
        self.fetch(budget)
        sampler = self._sampler or self._persist(lambda: budget.wait_for(self._connect), budget)
        prompt = replace(prompt, text=_sendable(prompt.text), prefill=_sendable(prompt.prefill))
        file = self._cache.next_draw(sampler.identity, astuple(prompt))
        mode = self._settings.cache
        entry = None if mode == "off" else cache.read(file)
        if entry and entry.starved and budget.tokens_left > entry.tokens:
            entry = None
        free = entry is not None and mode == "on"
        if free:
            budget.charge(Usage(cached_replies=1))
        elif entry:
            read, written = entry.prompt_tokens, entry.completion_tokens
            with budget.reserve(read, written, written, self._price):
                budget.charge(Usage(1, read, written, cost=cost_of(read, written, self._price)))
        if entry is None:
            entry = self._persist(lambda: sampler.draw(prompt, budget), budget)
            try:
                if mode != "off":
                    cache.write(file, entry)
            except OSError as error:
                self._say(f"Replies are not cached in {self._cache.folder}: {error.strerror}.")
        with self._lock:
            self.seconds += entry.seconds
        return Reply(entry.text, entry.cut, free)

    def _known(self) -> "Sampler | None":
        # The embedded server's traits are known beforehand, and its start may be a long download.
        if isinstance(self._place, Endpoint) and not (self._warmed or self._closed):
            self.warm()
        return self._sampler

    def _connect(self) -> "Sampler":
        with self._connecting:
            if self._sampler is None:
                place = self._place
                endpoint = place if isinstance(place, Endpoint) else place.start()
                # These import openai, which takes a second.
                from pytest_lats.llm.client import Client
                from pytest_lats.llm.sampler import Sampler

                self.name = endpoint.model
                self._client = self._client or Client(endpoint)
                self._sampler = Sampler(self._client, self._settings.window, self._price, self._say)
            return self._sampler

    def _persist(self, attempt: Callable[[], T], budget: Budget) -> T:
        place = self._place
        who = place.address if isinstance(place, Endpoint) else "The embedded model"
        tries = 0
        while True:
            tries += 1
            if self._closed:
                raise Stop(StopReason.INTERRUPTED, "The model was closed.")
            try:
                return attempt()
            except Passing as fault:
                if isinstance(place, embedded.Embedded):
                    place.check()
                if tries >= fault.tries:
                    detail = f"{who} failed {tries} times in a row, last with {fault.what}."
                    raise Stop(StopReason.MODEL_ERROR, detail) from None
                backoff = _FIRST_WAIT * 2 ** (tries - 1) * random.uniform(1, 1.25)
                wait = backoff if fault.wait is None else fault.wait
                if wait > _LONGEST_WAIT:
                    detail = f"{who} asks for a wait of {wait:.0f} s ({fault.what}); try later."
                    raise Stop(StopReason.MODEL_ERROR, detail) from None
                if wait > 2 or fault.billable:
                    self._say(f"Trying {who} again after {fault.what}.")
                budget.sleep(wait)

    def _say(self, note: str) -> None:
        with self._lock:
            new = note not in self._notified
            self._notified.add(note)
        if new:
            self._notify(note)


def _sendable(text: str) -> str:
    # A test's output may hold lone surrogates, which JSON in UTF-8 cannot carry.
    return redact(text).encode(errors="backslashreplace").decode()

"""A model behind a server.

The server is first contacted when it is needed, so a run with nothing to fix starts none. A request
that meets a passing fault is sent again here; ``chat`` deals with every other kind.
"""

import contextlib
import importlib
import random
import threading
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, TypeVar

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.base import Model
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.cache import StoredReply
from pytest_lats.llm.chat.answers import TransientFault
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.chat.traits import Traits, parameters_in
from pytest_lats.llm.embedded.process import WINDOW, EmbeddedServer
from pytest_lats.llm.prompt import Prompt
from pytest_lats.settings import Settings

if TYPE_CHECKING:
    from pytest_lats.llm.chat.client import ChatClient
    from pytest_lats.llm.chat.sampler import Sampler

T = TypeVar("T")

# Seconds between tries, as in the openai package. A server that asks for more is down for now.
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 120.0
_SMALL = 7e9  # parameters; a model with fewer is shown one place at a time


class ServedModel(Model):
    """Until its server has answered, it is described as the smallest: short prompts fit any."""

    def __init__(
        self, server: Endpoint | EmbeddedServer, settings: Settings, notify: Callable[[str], None]
    ) -> None:
        super().__init__(server.model, settings, notify)
        self._server = server
        self.is_embedded = isinstance(server, EmbeddedServer)
        self._closed = self._preloaded = self._warmed = False
        self._client: ChatClient | None = None
        self._sampler: Sampler | None = None
        self._connecting = threading.Lock()

    @property
    def window(self) -> int:
        sampler = self._sampler_if_reachable()
        return sampler.window if sampler else self._settings.window or WINDOW

    @property
    def stated_window(self) -> int | None:
        return self._traits.window

    @property
    def prefills(self) -> bool:
        sampler = self._sampler_if_reachable()
        return sampler.prefills if sampler else self.is_embedded

    @property
    def parallel(self) -> int:
        return self._traits.slots

    @property
    def expected_thinking(self) -> int:
        sampler = self._sampler_if_reachable()
        return sampler.thinking.expected if sampler else 0

    @property
    def is_small(self) -> bool:
        if self._settings.prompts:
            return super().is_small
        if self.is_embedded and self._server.model == "local":  # each of the defaults is
            return True
        parameters = parameters_in(PurePath(self._server.model).name) or self._traits.parameters
        return parameters is not None and parameters < _SMALL

    @property
    def costs_money(self) -> bool:
        if self._price is None and isinstance(self._server, Endpoint):
            return not self._server.is_local
        return super().costs_money

    def preload(self) -> None:
        if not self._preloaded:
            self._preloaded = True
            threading.Thread(target=_import_client, daemon=True).start()

    def fetch(self, budget: Budget) -> None:
        if self._warmed:
            return
        if isinstance(self._server, EmbeddedServer):
            with budget.uncounted():
                budget.wait_for(self._server.fetch)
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
        if isinstance(self._server, EmbeddedServer):
            self._server.close()

    def _identity(self, budget: Budget) -> list[str]:
        return self._reach(budget).identity

    def _draw(self, prompt: Prompt, budget: Budget) -> StoredReply:
        sampler = self._reach(budget)
        return self._retrying(lambda: sampler.draw(prompt, budget), budget)

    def _reach(self, budget: Budget) -> "Sampler":
        self._check_open()
        self.fetch(budget)
        return self._sampler or self._retrying(lambda: budget.wait_for(self._connect), budget)

    @property
    def _traits(self) -> Traits:
        sampler = self._sampler_if_reachable()
        return sampler.traits if sampler else Traits(slots=1)

    def _sampler_if_reachable(self) -> "Sampler | None":
        # The embedded server's traits are known beforehand, and its start may be a long download.
        if not (self.is_embedded or self._warmed or self._closed):
            self.warm()
        return self._sampler

    def _connect(self) -> "Sampler":
        with self._connecting:
            if self._sampler is None:
                server, settings = self._server, self._settings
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
                if isinstance(self._server, EmbeddedServer):
                    self._server.check()
                budget.sleep(self._wait_after(fault, tries))

    def _wait_after(self, fault: TransientFault, tries: int) -> float:
        """The seconds until the next try. Raises ``Stop`` where there should be none."""
        who = self._server.address if isinstance(self._server, Endpoint) else "The embedded model"
        if tries >= fault.tries:
            detail = (
                f"{who} failed {tries} times in a row, last with {fault.what}; "
                "check the server, then rerun."
            )
            raise Stop(StopReason.MODEL_ERROR, detail) from None
        wait = fault.wait
        if wait is None:  # the jitter keeps requests that failed together from returning together
            wait = _FIRST_WAIT * 2 ** (tries - 1) * random.uniform(1, 1.25)
        if wait > _LONGEST_WAIT:
            detail = f"{who} asks for a wait of {wait:.0f} s ({fault.what}); try later."
            raise Stop(StopReason.MODEL_ERROR, detail) from None
        if wait > 2 or fault.billable:  # the user would notice the pause, or the charge
            self._say(f"Trying {who} again after {fault.what}.")
        return wait

    def _check_open(self) -> None:
        if self._closed:
            raise Stop(StopReason.INTERRUPTED, "The model was closed.")


def _import_client() -> None:
    # pytest would charge an exception on this thread to the running test. `ask` meets it again.
    with contextlib.suppress(Exception):
        importlib.import_module("pytest_lats.llm.chat.sampler")
        importlib.import_module("openai.resources.chat")

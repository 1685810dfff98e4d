"""The socket of one request: kept alive, watched for silence, and hung up from any thread."""

import contextlib
import math
import socket
import threading
import time
from collections.abc import Mapping
from typing import Any

from pytest_lats.llm.budget import POLL_SECONDS

# A NAT may forget a connection that is idle for two minutes, and a model may think for longer
# without a byte. Probes this many seconds apart keep it open, and find a peer that has gone.
_PROBE_SECONDS = 30


class Connection:
    """A server stops generating when it is hung up.

    The reply has ``first_wait`` seconds to begin, and may then be silent for ``silence`` seconds.
    The HTTP library's own timeout cannot say that: it is fixed for a whole request, and the
    comments that servers send to keep a stream open would put it off for ever.
    """

    def __init__(self, first_wait: float = math.inf, silence: float = math.inf) -> None:
        self.timed_out = False
        self._deadline = time.monotonic() + first_wait
        self._silence = silence
        self._hung_up = threading.Event()

    def note_progress(self) -> None:
        self._deadline = time.monotonic() + self._silence

    def hang_up(self) -> None:
        self._hung_up.set()

    def trace(self, event: str, info: Mapping[str, Any]) -> None:
        """The HTTP library calls this at each step of the request."""
        if event.endswith("connect_tcp.complete"):
            # A duplicate, because TLS takes the original over.
            duplicate = info["return_value"].get_extra_info("socket").dup()
            threading.Thread(target=self._watch, args=[duplicate], daemon=True).start()

    def _watch(self, sock: socket.socket) -> None:
        with sock, contextlib.suppress(OSError):  # the server may have hung up first
            _keep_alive(sock)
            while not self._hung_up.wait(POLL_SECONDS):
                if time.monotonic() > self._deadline:
                    self.timed_out = True
                    break
            sock.shutdown(socket.SHUT_RDWR)


def _keep_alive(sock: socket.socket) -> None:
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # macOS has the second name
        if hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _PROBE_SECONDS)

"""Know when code runs only to explain a failure, as a ``__repr__`` does. It is no suspect."""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace

# What each library calls to put values into a failure's message, by module.
_FORMATTERS = {
    "_pytest.assertion.rewrite": ("_saferepr", "_call_reprcompare", "_format_assertmsg"),
    "unittest.case": ("safe_repr", "_common_shorten_repr", "TestCase._formatMessage"),
    "unittest.mock": ("NonCallableMock._format_mock_call_signature", "_CallList.__repr__"),
    "hypothesis.vendor.pretty": ("RepresentationPrinter.pretty",),
    "pytest_lats.worker.session.failures": ("message_of",),
}


class Explaining:
    """Calls ``on_change`` with True as an explanation begins, and with False as it ends."""

    def __init__(self, on_change: Callable[[bool], None]) -> None:
        self._on_change = on_change
        self._depth = 0
        self._wrapped: set[str] = set()

    def wrap_formatters(self) -> None:
        """Those of the libraries that have been imported by now."""
        for module in (_FORMATTERS.keys() & sys.modules.keys()) - self._wrapped:
            self._wrapped.add(module)
            for path in _FORMATTERS[module]:
                *owners, name = path.split(".")
                owner = functools.reduce(getattr, owners, sys.modules[module])
                if hasattr(owner, name):
                    setattr(owner, name, self._wrap(getattr(owner, name)))
            if module == "unittest.case":
                case = vars(sys.modules[module])
                case["pprint"] = SimpleNamespace(pformat=self._wrap(case["pprint"].pformat))

    def begin(self) -> None:
        if threading.current_thread() is threading.main_thread():
            self._depth += 1
            if self._depth == 1:
                self._on_change(True)

    def end(self) -> None:
        if threading.current_thread() is threading.main_thread() and self._depth:
            self._depth -= 1
            if self._depth == 0:
                self._on_change(False)

    def reset(self) -> None:
        """An assert's message that raises leaves its explanation open."""
        self._depth = 0

    @contextmanager
    def now(self) -> Iterator[None]:
        self.begin()
        try:
            yield
        finally:
            self.end()

    def _wrap(self, function: Callable[..., object]) -> Callable[..., object]:
        return self.now()(function)

"""Test-driven program search for pytest. PYTEST_DONT_REWRITE"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_lats.api import LatsResult, run_lats

__all__ = ["LatsResult", "run_lats"]


def __getattr__(name: str) -> object:
    # Every pytest run imports this package, so the library loads on first use.
    if name in __all__:
        from pytest_lats import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

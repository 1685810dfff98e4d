"""Hooks for a project's conftest.py or a plugin. PYTEST_DONT_REWRITE"""

from typing import Any

import pytest


@pytest.hookspec(firstresult=True)
def pytest_lats_propose(targets: list[str], prompt: str) -> str | None:
    """Supply one candidate in place of the model, or None to let the model answer.

    ``targets`` are ``PATH::QUALNAME``. Return whole definitions, SEARCH/REPLACE blocks or a diff.
    """


@pytest.hookspec(firstresult=True)
def pytest_lats_reward(targets: list[str], diff: str, reward: float) -> float | None:
    """Return another reward from 0 to 1 for a candidate, or None to keep this one.

    Only a candidate whose tests pass can reach 1, and one that gets less cannot win.
    """


def pytest_lats_result(report: dict[str, Any]) -> None:
    """Receive the JSON report's contents, once everything has been written."""

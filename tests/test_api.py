import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_lats import LatsResult, run_lats
from pytest_lats.errors import SettingsError
from tests.support.projects import clean_environ
from tests.support.server import ScriptedServer


def counting():
    numbers = itertools.count(1)
    return lambda task, previous, reflection: str(next(numbers))


def test_it_stops_at_the_threshold_with_no_model(monkeypatch):
    monkeypatch.setenv("LATS_MODEL", "none")
    result = run_lats("count", lambda task, answer: int(answer) / 10, propose_fn=counting())
    assert result == LatsResult("9", 0.9, 9)


def test_it_scores_at_most_n_times_iterations():
    result = run_lats("count", lambda *_: 0.1, 2, 3, propose_fn=counting())
    assert result.nodes_explored == 6
    assert result.value == pytest.approx(0.1)


@pytest.mark.parametrize("value", [1.5, -0.1, float("nan"), None, "1"])
def test_a_value_outside_the_range_is_an_error(value):
    with pytest.raises(ValueError, match="value_fn"):
        run_lats("count", lambda *_: value, propose_fn=counting())


def test_it_says_when_it_needs_a_model(monkeypatch):
    monkeypatch.setenv("LATS_MODEL", "none")
    with pytest.raises(SettingsError, match="LATS_MODEL"):
        run_lats("anything")


def test_ask_rates_reflects_and_prints_the_best_answer(tmp_path):
    def reply(prompt):
        if "Rate this" in prompt:
            return "10" if "Paris" in prompt else "I would say 3/10."
        if "what is wrong" in prompt:
            return "That is not the capital."
        return "Paris\x1b[2J" if "not the capital" in prompt else "Lyon"

    with ScriptedServer(reply) as server:
        done = subprocess.run(
            [Path(sys.executable).with_name("pytest-lats"), "ask", "The capital of France?"],
            env=clean_environ(LATS_MODEL="scripted", LATS_BASE_URL=server.url, LATS_CACHE="off"),
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert (done.returncode, done.stdout) == (0, "Paris\\x1b[2J\n")
    assert "value 1.00" in done.stderr

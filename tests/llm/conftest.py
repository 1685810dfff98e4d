import os

import pytest

from pytest_lats.llm import servers
from pytest_lats.llm.model import open_model
from pytest_lats.redact import model_key_variables
from pytest_lats.settings import Settings


@pytest.fixture(autouse=True)
def _no_keys_and_short_waits(monkeypatch):
    for name in {"OPENAI_BASE_URL", "LATS_HEADERS", *model_key_variables(os.environ)}:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(servers, "_FIRST_WAIT", 0.001)


@pytest.fixture
def notes():
    return []


@pytest.fixture
def connect(tmp_path, notes):
    """Opens a model, on a scripted server if one is given, and closes it after the test."""
    opened = []

    def connect(server=None, **settings):
        usual = {"model": "m", "base_url": server and server.url, "cache_dir": tmp_path / "cache"}
        opened.append(open_model(Settings(**usual | settings), notes.append))
        return opened[-1]

    yield connect
    for model in filter(None, opened):
        model.close()

import os

import pytest

from pytest_lats import redact


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("LATS_")]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_secrets_from_other_tests(monkeypatch):
    monkeypatch.setattr(redact, "_learned", set())
    monkeypatch.setattr(redact, "_public_fragments", set())

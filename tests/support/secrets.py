"""A fixture that replaces the secrets of this process."""

import os

import pytest

from edgewise.orchestrator.values.secrets import PREFIX, forget_secrets


@pytest.fixture
def use(monkeypatch):
    def use(**secrets):
        for name in [name for name in os.environ if name.startswith(PREFIX)]:
            monkeypatch.delenv(name)
        for name, value in secrets.items():
            monkeypatch.setenv(PREFIX + name, value)
        forget_secrets()

    yield use
    forget_secrets()

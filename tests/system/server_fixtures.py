"""The fixtures of the server's tests, which load this as a plugin."""

import pytest
from daemon import Server
from server_kit import crash_simple


@pytest.fixture(scope="session")
def simple(tmp_path_factory):
    return crash_simple(tmp_path_factory.mktemp("simple"), "simple")


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data") as running:
        yield running


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """A server that the CLI finds by itself, with the test's folder as the current one."""
    monkeypatch.chdir(tmp_path)
    with Server(tmp_path / "data") as running:
        monkeypatch.setenv("UNSPOOL_URL", running.url)
        monkeypatch.setenv("UNSPOOL_TOKEN", running.token)
        yield running

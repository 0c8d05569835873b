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

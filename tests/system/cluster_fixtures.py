"""The fixtures of the tests of several nodes, which load this as a plugin."""

from contextlib import ExitStack

import pytest
from daemon import Server
from relay import Relay
from shared_store import SharedStore


@pytest.fixture
def store(postgres, seaweed):
    shared = SharedStore(postgres, seaweed, "stores")
    yield shared
    shared.drop()


@pytest.fixture
def relays(store):
    """The store's nodes reach PostgreSQL and S3 through these."""
    with Relay(store.postgres.port) as database, Relay(store.seaweed.port) as bucket:
        direct = store.env
        store.env = direct | {
            "UNSPOOL_DATABASE": store.url.replace(f":{store.postgres.port}/", f":{database.port}/"),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{bucket.port}",
        }
        yield {"PostgreSQL": database, "S3": bucket}


@pytest.fixture
def node(store, tmp_path):
    """Starts one more node of the store."""
    with ExitStack() as running:
        started = []

        def start(*flags):
            server = Server(tmp_path / f"node-{len(started)}", *flags, store=store)
            started.append(running.enter_context(server))
            return server

        yield start
        print(*(server.log for server in started), sep="\n")

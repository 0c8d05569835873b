"""Runs the tests of the store and the API a second time, unchanged, on PostgreSQL and S3.

Each of their files is collected twice. In the copy, `FILE.py[shared]`, every server is the one node
of a store of its own. `-m shared` picks those, and they count as large.
"""

import pytest
from daemon import Server
from shared_servers import Postgres, Seaweed
from shared_store import SharedStore

ON_BOTH = {
    "backlog", "debuginfod", "deletion", "end_to_end", "export", "metrics", "openapi",
    "query_commands", "remote", "reporter_fields", "reprocessing", "retention", "search",
    "sentry_events", "sentry_routes", "sentry_upload", "server_access", "server_crashes",
    "server_faults", "server_forms", "server_limits", "server_quotas", "server_shortcuts",
    "server_symbols", "server_upstream", "sessions", "statistics", "sym_upload", "symbol_server",
    "symbolicate", "symbols_command", "tokens", "triage", "usage", "webhooks",
}  # fmt: skip


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path, parent):
    modules = yield
    if modules and file_path.stem.removeprefix("test_") in ON_BOTH:
        name = f"{modules[0].nodeid}[shared]"
        copy = pytest.Module.from_parent(parent, path=file_path, nodeid=name)
        copy.add_marker("shared")
        copy.add_marker("large")
        modules.append(copy)
    return modules


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items[:] = [
        item
        for item in items
        if not (item.get_closest_marker("shared") and item.get_closest_marker("folder"))
    ]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def seaweed():
    with Seaweed() as server:
        server.create_bucket("stores")
        yield server


@pytest.fixture(scope="module", autouse=True)
def back_end(request):
    if not request.node.get_closest_marker("shared"):
        yield
        return
    servers = request.getfixturevalue("postgres"), request.getfixturevalue("seaweed")
    stores = {}

    def store_for(folder):
        if folder not in stores:
            stores[folder] = SharedStore(*servers, "stores")
        return stores[folder]

    Server.store_for = store_for
    yield
    Server.store_for = None
    for store in stores.values():
        store.drop()

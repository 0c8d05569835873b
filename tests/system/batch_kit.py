"""What the tests of reprocessing, deleting and retention share."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import quote

from daemon import eventually
from server_kit import CRASHES, json_snapshot, settle, sql, submit, workers

JOBS = "/api/v1/jobs"
REPROCESS = "/api/v1/reprocess"
DELETE = "/api/v1/delete"


def bug(name, **annotations):
    """A snapshot whose group is that of a module's name."""
    module = {"path": f"/bin/{name}", "base": "0x1000", "size": 4096}
    return json_snapshot(modules=[module], annotations={"product": "App"} | annotations)


def submit_all(server, send, count):
    """Calls `send` with each number, and returns the results once the queue is empty."""
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(send, range(count)))
    settle(server)
    return ids


def submit_copies(server, dump, count):
    return submit_all(server, lambda n: submit(server, dump, query=f"?n={n}"), count)


def post(server, route, token=None, **body):
    headers = token and {"Authorization": f"Bearer {token}"}
    return server.request("POST", route, json.dumps(body), headers)


def start(server, route, **body):
    reply = post(server, route, **body)
    assert reply.status == 202, reply.body
    assert reply.headers["Location"] == f"{JOBS}/{reply.json()['id']}"
    return reply.json()


def current(server, job):
    return server.request("GET", f"{JOBS}/{job['id']}").json()


def ended(server, job):
    return eventually(lambda: (now := current(server, job))["ended"] and now)


def run_job(server, route, **body):
    return ended(server, start(server, route, **body))


def fates(job):
    names = ("changed", "unchanged", "skipped", "failed", "erased")
    return {name: job[name] for name in names if job.get(name)}


def found(server, query=""):
    return server.request("GET", f"{CRASHES}?q={quote(query)}").json()["total"]


def group_counts(server):
    groups = server.request("GET", "/api/v1/groups").json()["items"]
    return {group["signature"]: group["count"] for group in groups}


def history(server):
    items = server.request("GET", "/api/v1/history").json()["items"]
    return [(item["actor"], item["action"], item["detail"]) for item in items]


def assert_sizes_are_true(server):
    stored = """
        coalesce((SELECT sum(coalesce(packed_size, length(packed), size))
            FROM crash_files WHERE crash = number), 0)
        + (SELECT length(annotations) FROM submissions WHERE crash = number)
        + coalesce((SELECT length(packed) FROM reports WHERE crash = number), 0)"""
    assert not sql(server, f"SELECT number FROM crashes WHERE size <> {stored}")
    assert not sql(
        server,
        "SELECT number FROM crash_groups g WHERE (kept, size) <>"
        " (SELECT count(*), coalesce(sum(size), 0) FROM crashes WHERE group_number = g.number)",
    )
    assert not sql(
        server,
        "SELECT number FROM crash_groups g WHERE dumpless <> (SELECT count(*) FROM crashes"
        " WHERE group_number = g.number AND number NOT IN (SELECT crash FROM crash_files))",
    )
    assert not sql(
        server,
        "SELECT 1 FROM dump_total WHERE size <> (SELECT coalesce(sum(coalesce(packed_size,"
        " length(packed), size)), 0) FROM crash_files WHERE crash <= counted_through)",
    )


@contextmanager
def workers_paused(server):
    """Holds up whatever is given to the workers that the server has started."""
    paused = workers(server)
    assert paused
    for worker in paused:
        os.kill(worker, signal.SIGSTOP)
    try:
        yield
    finally:
        for worker in set(paused) & set(workers(server) if server.process else ()):
            os.kill(worker, signal.SIGCONT)

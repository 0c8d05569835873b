"""/metrics, as Prometheus's own parser reads it."""

import io
import os
import signal
import tarfile
import time
from collections import defaultdict
from pathlib import Path

from batch_kit import REPROCESS, bug, run_job, workers_paused
from daemon import Server, eventually
from made_up import Program
from prometheus_client.parser import text_string_to_metric_families
from search_kit import APP, MAIN, ask, send, upload
from server_kit import (
    ANONYMOUS,
    CRASHES,
    SYMBOLS,
    UNWIND,
    json_snapshot,
    settle,
    sql,
    start_worker,
    submit,
)
from triage_kit import WEBHOOKS, Receiver, call, imported
from upstreams import ScriptedServer

pytest_plugins = ["server_fixtures"]


class Scrape:
    """Reads the metrics once, and checks what holds of any reading."""

    def __init__(self, server):
        reply = server.request("GET", "/metrics")
        assert reply.status == 200
        assert reply.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
        self.text = reply.body.decode()
        self.families = list(text_string_to_metric_families(self.text))
        self.samples = [sample for family in self.families for sample in family.samples]
        assert len({(s.name, *s.labels.items()) for s in self.samples}) == len(self.samples)
        assert len({family.name for family in self.families}) == len(self.families)
        for family in self.families:
            assert family.documentation and family.type in ("counter", "gauge", "histogram")
            if family.type == "histogram":
                self.check_histogram(family)

    def check_histogram(self, family):
        series = defaultdict(list)
        for sample in family.samples:
            labels = dict(sample.labels)
            if bound := labels.pop("le", None):
                series[tuple(labels.items())].append((float(bound), sample.value))
        for labels, buckets in series.items():
            bounds, counts = map(list, zip(*buckets, strict=True))
            assert bounds == sorted(set(bounds)) and bounds[-1] == float("inf")
            assert counts == sorted(counts)
            assert counts[-1] == self(f"{family.name}_count", **dict(labels))

    def __call__(self, name, **labels):
        (value,) = (s.value for s in self.samples if (s.name, s.labels) == (name, labels))
        return value

    def by(self, label, name, **labels):
        chosen = [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]
        return {sample.labels[label]: sample.value for sample in chosen}


def test_requests_are_counted_by_route_and_status(server):
    for number in range(3):
        server.request("GET", f"/api/v1/groups/{number + 1}")
    server.request("GET", "/api/v1/groups/1", headers=ANONYMOUS)
    server.request("HEAD", "/healthz")
    with server.connect() as connection:
        connection.sendall(b"nonsense\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 400"
    scrape, total = Scrape(server), "unspool_http_requests_total"
    assert scrape.by("status", total, route="/api/v1/groups/*") == {"404": 3, "401": 1}
    assert scrape(total, method="GET", route="/healthz", status="200") == 1
    assert scrape(total, method="other", route="other", status="400") == 1
    times = "unspool_http_request_duration_seconds"
    assert scrape(f"{times}_count", method="GET", route="/api/v1/groups/*") == 4


def test_a_request_is_timed_from_its_first_byte(server):
    with server.connect() as connection:
        head = "POST /submit HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nExpect: 100-continue"
        before = time.monotonic()
        connection.sendall(f"{head}\r\nAuthorization: Bearer {server.token}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        time.sleep(0.06)
        connection.sendall(b"x")
        assert connection.recv(12) == b"HTTP/1.1 200"
        taken = time.monotonic() - before
    scrape, times = Scrape(server), "unspool_http_request_duration_seconds"
    assert 0.06 <= scrape(f"{times}_sum", method="POST", route="/submit") <= taken
    assert scrape(f"{times}_bucket", method="POST", route="/submit", le="0.05") == 0


def test_no_caller_can_add_series(server):
    def series_after(numbers):
        for n in numbers:
            server.request("GET", f"/nowhere-{n}")
            server.request("GET", f"/api/v1/groups/{n}")
            submit(server, bug(f"module-{n}", product=f"product-{n}"))
        settle(server)
        eventually(lambda: Scrape(server)("unspool_missing_modules") == numbers[-1])
        return len(Scrape(server).samples)

    assert series_after(range(1, 15)) == series_after(range(15, 40))


def test_crashes_are_counted_by_what_became_of_them(tmp_path):
    with Server(tmp_path, "--quota-crashes", 1) as server:
        key = f"?key={server.issue('submit')['token']}"
        ids = [submit(server, json_snapshot(pid=n), ANONYMOUS, key) for n in range(14)]
        ids.append(submit(server, b"junk"))
        submit(server, json_snapshot(pid=0))
        states = [server.crash(crash_id)["state"] for crash_id in ids]
        settle(server)
        finished = {state: states.count(state) for state in ("processed", "failed", "dropped")}
        assert all(finished.values())
        eventually(lambda: Scrape(server)("unspool_crash_delay_seconds_count") == 15)
        scrape = Scrape(server)
        assert scrape.by("kind", "unspool_crashes_received_total") == {"new": 15, "resent": 1}
        assert scrape.by("result", "unspool_crashes_finished_total") == finished
        assert scrape("unspool_crash_processing_seconds_count") == 15
        assert scrape("unspool_crash_processing_seconds_sum") > 0
        eventually(lambda: Scrape(server)("unspool_stored_crashes") == 15 - finished["dropped"])
        assert Scrape(server)("unspool_stored_groups") == 2


def test_missing_symbols_are_named_until_they_come(server):
    hostile = Program('a"b\n} 1\x1b\u00e9', [MAIN])
    for _ in range(2):
        send(server)
    submit(server, hostile.snapshot([MAIN]))
    eventually(lambda: Scrape(server)("unspool_crashes_missing_symbols_total") == 3)
    eventually(lambda: Scrape(server)("unspool_stored_crashes") == 3)
    scrape, wanted = Scrape(server), "unspool_missing_module_crashes"
    assert scrape("unspool_missing_modules") == 2
    assert scrape.by("module", wanted) == {"app": 2, 'a"b\\x0a} 1\\x1b\u00e9': 1}
    assert scrape(wanted, module="app", debug_id=APP.debug_id, code_id=APP.code_id) == 2

    upload(server)
    server.crash(send(server))
    eventually(lambda: Scrape(server)("unspool_missing_modules") == 1)
    scrape = Scrape(server)
    assert scrape("unspool_reports_redone_total") == 2
    assert scrape("unspool_crashes_missing_symbols_total") == 3
    assert scrape("unspool_stored_symbol_files") == 1


def test_symbol_files_are_counted_one_by_one(server):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, program in ("a.sym", APP), ("b.sym", Program("b", [MAIN])):
            entry = tarfile.TarInfo(name)
            entry.size = len(program.symbols())
            archive.addfile(entry, io.BytesIO(program.symbols()))
    upload(server)
    assert server.request("POST", SYMBOLS, packed.getvalue()).status == 201
    assert server.request("POST", SYMBOLS, b"\x7fELF and no more").status >= 400
    assert server.request("POST", f"{SYMBOLS}/{'0' * 64}").status == 404
    counts = Scrape(server).by("result", "unspool_symbol_uploads_total")
    assert counts == {"stored": 2, "already_held": 1, "refused": 1}


def test_calls_to_other_servers_are_counted(tmp_path):
    answers = {"none": 404, "junk": b"junk", "good": APP.symbols()}
    with (
        ScriptedServer(lambda path: answers[path.split("/")[1]]) as upstream,
        Receiver(lambda path: int(path[1:])) as receiver,
    ):
        urls = " ".join(f"{upstream.url}/{name}" for name in answers)
        with Server(tmp_path, "--symbol-server", urls) as server:
            send(server)
            settle(server)
            for path in "/204", "/204", "/500":
                hook = receiver.subscribe(server, path)
                server.request("POST", f"{WEBHOOKS}/{hook['id']}/test")
            scrape = Scrape(server)
    fetches = scrape.by("result", "unspool_symbol_fetches_total")
    assert fetches == {"stored": 1, "missed": 1, "failed": 1}
    assert scrape.by("result", "unspool_webhook_posts_total") == {"delivered": 2, "failed": 1}


def test_the_queue_has_a_depth_and_an_age(tmp_path):
    with Server(tmp_path, "--workers", 1) as server:
        start_worker(server)
        with workers_paused(server):
            for n in range(3):
                submit(server, json_snapshot(pid=n))
            sql(server, "UPDATE jobs SET created = created - 3600000")
            scrape = Scrape(server)
        idle = dict.fromkeys([lane["work"] for lane in ask(server, "usage")["queue"]], 0)
        assert scrape.by("lane", "unspool_queue_jobs") == idle | {"crashes": 3}
        assert 3600 <= scrape("unspool_queue_age_seconds", lane="crashes") < 7200
        run_job(server, REPROCESS, q="*")
        settle(server)
        assert Scrape(server).by("lane", "unspool_queue_age_seconds") == idle


def test_lost_workers_are_counted_by_cause(tmp_path):
    lost = "unspool_workers_lost_total"
    with Server(tmp_path, "--workers", 1, "--worker-memory", "16M") as server:
        worker = start_worker(server)
        os.kill(worker, signal.SIGSTOP)
        reply = server.request("POST", CRASHES, json_snapshot(), imported())
        assert reply.status == 202  # so the worker has long had it
        os.kill(worker, signal.SIGKILL)
        server.crash(reply.json()["id"])
        heavy = json_snapshot(memory=[{"address": "0x10000", "base64": "AAAA" * (6 << 20)}])
        assert server.request("POST", UNWIND, heavy).status == 422
        assert Scrape(server).by("cause", lost) == {"died": 1, "stalled": 0, "out_of_memory": 2}
    with Server(tmp_path, "--workers", 1, "--worker-timeout", 1) as server:
        os.kill(start_worker(server), signal.SIGSTOP)
        server.request("POST", UNWIND, json_snapshot())
        assert Scrape(server)(lost, cause="stalled") >= 1


def test_the_disk_and_the_process_are_as_the_system_has_them(server):
    upload(server)
    server.crash(send(server))
    disk, scrape = ask(server, "usage")["disk"], Scrape(server)
    system = os.statvfs(server.data)
    assert scrape("unspool_disk_size_bytes") == system.f_blocks * system.f_frsize
    assert 0 < scrape("unspool_disk_room_bytes") < scrape("unspool_disk_size_bytes")
    assert scrape("unspool_disk_reserve_bytes") == disk["reserve"]
    assert scrape("unspool_symbols_bytes") == len(APP.symbols())
    assert scrape("unspool_catalog_bytes") > scrape("unspool_dumps_bytes") == disk["dumps"] > 0

    process = Path(f"/proc/{server.process.pid}")
    resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    assert resident / 2 < scrape("process_resident_memory_bytes") < resident * 2
    assert 0 <= time.time() - scrape("process_start_time_seconds") < 3600
    assert scrape("process_cpu_seconds_total") > 0
    connections = [server.connect() for _ in range(100)]
    eventually(lambda: 100 < Scrape(server)("process_open_fds") < scrape("process_max_fds"))
    for connection in connections:
        connection.close()
    eventually(lambda: Scrape(server)("process_open_fds") < 100)


def test_a_catalog_that_fails_costs_only_its_own_part(server):
    assert Scrape(server)("unspool_catalog_up") == 1
    sql(server, "ALTER TABLE dump_total RENAME TO elsewhere")
    call(server, "GET", "/api/v1/usage", 503)
    scrape = Scrape(server)
    assert scrape("unspool_catalog_up") == 0
    assert scrape.by("status", "unspool_http_requests_total", route="/api/v1/usage") == {"503": 1}

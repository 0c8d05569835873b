"""Each allocation that a request causes fails in turn, in the server and in its workers. It then
gets an error, or else just what it would have got. `make sanitize` adds that nothing leaks."""

import http.client
import itertools
import re
import threading
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from allocation_cases import CASES, furnish
from daemon import eventually
from frail_kit import SERVER, WORKER, FrailServer
from server_kit import crash_simple, files_in, route_table, sql
from snapshots import crash_to_core
from triage_kit import Receiver

pytest_plugins = ["server_fixtures"]

TIMERS = "expire-uploads", "spikes"  # jobs that wait for long
# Of ids, times and secrets, and of figures that move with every request.
CHANGING = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+Z|[A-Za-z0-9+/=]{40,44}(?![A-Za-z0-9])"
    r"|(?<=['\"]id['\"]:) ?\d+"
)


class Subject(FrailServer):
    plan = None  # the side, how many allocations are spared, and whether the failure lasts

    def __init__(self, folder):
        super().__init__(folder, "--workers", 1)
        self.attempted = []

    @property
    def log(self):
        """Less what a sanitizer said of workers that libarchive took down."""
        log = super().log
        for worker in re.findall(r"worker (\d+) said: +(?:#0 .*/|Fatal .* in )libarchive", log):
            log = re.sub(rf".* worker {worker} said: .*\n", "", log)
        return log

    def ask(self, *request):
        reply = self.request(*request)
        assert reply.status < 300, reply.body
        return reply.json()

    def settle(self):
        eventually(lambda: not sql(self, f"SELECT 1 FROM jobs WHERE kind NOT IN {TIMERS}"))

    def attempt(self, *request):
        """Follows the plan, through the request and the jobs that it leaves. After an error, sends
        the request again."""
        side, spared, is_lasting = self.plan or (0, 0, False)
        self.attempted.append(request[:2])
        self.settle()
        self.fail_allocation(side, spared, is_lasting)
        relief = threading.Timer(0.02, self.relent)  # or a request would wait out its patience
        if is_lasting and side == SERVER:
            relief.start()
        try:
            self.reply = self.request(*request)
        except (OSError, http.client.HTTPException):
            self.reply = None  # there was no memory to say so with
        self.settle()
        relief.cancel()
        self.has_failed = self.relent()
        is_partial = self.reply and self.reply.body.endswith(b"catalog_up 0\n")  # of /metrics
        if self.reply and self.reply.status != 503 and not is_partial:
            assert self.reply.status < 300, (self.plan, self.reply.body)
            return self.reply
        assert self.has_failed and self.process.poll() is None, self.reply
        self.reply = None
        again = self.request(*request)
        assert again.status != 503, (self.plan, again.body)
        self.settle()
        return again

    def outcome(self, name, plan=None):
        """The answer to the case's attempt, unless that was an error; and all else that it saw."""
        self.plan = plan
        seen = CHANGING.sub("?", repr(CASES[name](self)))
        if not self.reply:
            return None, seen
        text = CHANGING.sub("?", self.reply.body.decode("latin-1"))
        if "metrics" in name:
            text = str(re.findall("# TYPE unspool.*", text))
        if re.search("usage|history|note|job|query|reprocess", name):
            text = re.sub(r"\d[\d.e+-]*", "?", text)
        return (self.reply.status, text), seen

    def open_files(self):
        links = []
        for descriptor in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                links.append(str(descriptor.readlink()))
        return [
            link for link in links if re.search("/(crashes|symbols|indexes|staged|spare)/", link)
        ]


@pytest.fixture(scope="module")
def materials(tmp_path_factory, simple):
    folder = tmp_path_factory.mktemp("materials")
    core = crash_to_core(folder / "core", simple.binary).read_bytes()
    return simple, crash_simple(folder, "other", "-O1", "-gz"), core


@pytest.fixture
def frail(tmp_path, materials):
    with Subject(tmp_path) as server, Receiver() as receiver:
        server.real, server.other, server.core = materials
        server.receiver = receiver
        furnish(server)
        yield server


def difference(got, wanted):
    got, wanted = str((got[0] or wanted[0], got[1])), str(wanted)
    start = max(0, next((i for i, c in enumerate(got) if c != wanted[i : i + 1]), 0) - 60)
    return f"...{got[start : start + 200]} in place of ...{wanted[start : start + 200]}"


def fail_each(server, name, side, is_lasting=False, stride=1, is_cold=False):
    """Returns how many allocations were failed. A server makes many more the first time that it
    does something, and `is_cold` has those counted."""
    server.outcome(name)
    answer, seen = server.outcome(name)
    for count in itertools.count():
        if is_cold:
            server.stop()
            server.start()
        plan = side, count * stride, is_lasting
        got = server.outcome(name, plan)
        assert got in ((answer, seen), (None, seen)), (plan, difference(got, (answer, seen)))
        # libarchive does not survive every failure. Its worker is then replaced.
        assert "died of signal" not in server.log or name == "a_package", plan
        if not server.has_failed:
            break
    eventually(lambda: not server.open_files() and not files_in(server, "tmp"))
    return count


def test_every_route_has_a_case(frail):
    for name in CASES:
        assert frail.outcome(name)[0][0] < 300, name
    asked = {(method, path.split("?")[0]) for method, path in frail.attempted}
    for method, pattern in route_table():
        assert any(m == method and fnmatchcase(path, pattern) for m, path in asked), pattern


@pytest.mark.parametrize(
    ("name", "side", "is_lasting", "stride"),
    [
        ("GET /api/v1/groups/{s.group}", SERVER, False, 1),
        ("unwind_a_minidump", SERVER, True, 1),
        ("unwind_packed_json", WORKER, False, 11),
        ("a packed form", SERVER, False, 7),
        ("an envelope", SERVER, True, 17),
        ("a_binary", WORKER, False, 13),
        ("triage", SERVER, False, 3),
    ],
)
def test_some_allocations(frail, name, side, is_lasting, stride):
    assert fail_each(frail, name, side, is_lasting, stride) > 0


@pytest.mark.soak
@pytest.mark.parametrize("name", CASES)
def test_each_allocation_of_each_route(frail, name, record_property):
    once, lasting = fail_each(frail, name, SERVER), fail_each(frail, name, SERVER, True, stride=3)
    in_workers = fail_each(frail, name, WORKER) + fail_each(frail, name, WORKER, True, stride=7)
    record_property("allocations failed", once + lasting + in_workers)
    assert once > 0


@pytest.mark.soak
@pytest.mark.parametrize(
    ("name", "stride"),
    [("a packed form", 41), ("symbols_that_mend_a_crash", 41), ("test a webhook", 13)],
)
def test_allocations_of_a_first_request(frail, name, stride, record_property):
    count = fail_each(frail, name, SERVER, stride=stride, is_cold=True)
    record_property("allocations failed", count)
    assert count > 0

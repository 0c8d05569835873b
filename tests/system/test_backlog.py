"""`unspool submit` and `unspool walk`, given a folder."""

import gzip
import json
import os
import re
import struct
import threading
import uuid
from pathlib import Path

import pytest
from cli_kit import on_terminal, relay
from harness import documents, run, unspool
from search_kit import APP, FLUSH, LOAD, MAIN, PARSE
from server_kit import CRASHES, download, problem, settle, sql, total
from snapshots import crash_to_core

pytest_plugins = ["server_fixtures"]

MARCH, JUNE = 1709294400, 1717243200
MARCH_TEXT, JUNE_TEXT = "2024-03-01T12:00:00Z", "2024-06-01T12:00:00Z"


def put(path, contents, modified=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    if modified is not None:
        os.utime(path, (modified, modified))
    return path


def crash(number=0, function=PARSE, **members):
    return APP.snapshot([function, LOAD, MAIN], **{"product": "Demo", "n": str(number)} | members)


def dated(dump, time):
    return dump[:20] + struct.pack("<I", time) + dump[24:]


def imported(server, *arguments):
    """The reports, by the names of their files."""
    return {
        Path(sent["path"]).name: server.crash(sent["id"])
        for sent in documents("submit", *arguments)
    }


def walked(*arguments):
    return {Path(report["path"]).name: report for report in documents("walk", *arguments)}


def marks(server):
    return [mark for (mark,) in sql(server, "SELECT is_imported FROM submissions ORDER BY crash")]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put("app.sym", APP.symbols())


def test_a_backlog_is_imported_once_in_order_and_past_a_bad_file(remote):
    paths = [str(put(f"old/{n // 10}/{n:02}.json", crash(n))) for n in range(40)]
    put("old/1/cut.dmp", b"MDMP")
    put("old/2/empty.dmp", b"")
    put("old/notes.txt", "from the support queue")
    done = unspool("submit", "old", status=1)
    *receipts, _, summary = done.stdout.splitlines()
    assert [line.split()[1] for line in receipts] == paths
    assert re.fullmatch(r"unspool: old/1/cut.dmp: .*\n.*empty.dmp: passed over: .*\n", done.stderr)
    assert summary == "40 new, 0 already held, 1 failed, 2 other files passed over"

    again = unspool("submit", "--jobs", "64", "old", status=1).stdout.splitlines()
    assert again[:40] == [f"{line}  (already held)" for line in receipts]
    assert (total(remote), marks(remote)) == (40, [1] * 40)


def test_a_crash_keeps_its_date_whatever_became_of_its_file(remote, simple):
    put("old/copied.dmp", dated(simple.dump, MARCH))
    put("old/copied.json", crash(1, time=MARCH))
    put("old/packed.dmp.gz", gzip.compress(dated(simple.dump + b"1", MARCH)))
    put("old/packed.json.gz", gzip.compress(crash(2, time=MARCH)))
    put("old/older-than-itself.json", crash(3, time=MARCH), modified=MARCH - 10**8)
    put("old/no-time.json", crash(4), modified=MARCH)
    put("old/no-clock.dmp", dated(simple.dump, 60), modified=MARCH)
    put("old/wild-clock.dmp", dated(simple.dump, 4 * 10**9), modified=MARCH)
    dates = {name: (r["received"], r["crashed_at"]) for name, r in imported(remote, "old").items()}
    assert dates == dict.fromkeys(os.listdir("old"), (MARCH_TEXT, MARCH_TEXT))

    put("lost/epoch.json", crash(5), modified=0)
    put("lost/future.json", crash(6), modified=4 * 10**9)
    for report in imported(remote, "lost").values():
        assert JUNE_TEXT < report["received"] == report["crashed_at"] < "2096"


def test_named_files_are_live_and_a_folder_is_not_unless_told(remote):
    files = [put(f"{n}/crash.json", crash(n), modified=MARCH) for n in range(4)]
    calls = [[files[0]], ["--import", files[1]], ["2"], ["--live", "3"]]
    dates = [imported(remote, *words)["crash.json"]["received"] for words in calls]
    assert [date == MARCH_TEXT for date in dates] == [False, True, True, False]
    assert marks(remote) == [0, 1, 1, 0]


def test_the_header_of_an_import(server):
    def post(number, time):
        return server.request("POST", CRASHES, crash(number), {"Unspool-Import": time})

    for number, time in enumerate([MARCH_TEXT, "2024-03-01t13:30:00.25+01:30"]):
        report = server.crash(post(number, time).json()["id"])
        assert (report["received"], report["crashed_at"]) == (MARCH_TEXT, MARCH_TEXT)
    assert post(0, JUNE_TEXT).json()["received"] == MARCH_TEXT
    for number, time in enumerate(["1970-01-01T00:00:00Z", "9999-12-31T23:59:59Z"], 2):
        assert JUNE_TEXT < post(number, time).json()["received"] < "9999"
    for time in (
        "yes",
        "2024-03-01",
        "2024-02-30T12:00:00Z",
        "2024-03-01T24:00:00Z",
        f"{JUNE_TEXT}x",
    ):
        assert "such as 2026-" in problem(post(9, time), 400)
    assert marks(server) == [1] * 4


def test_a_crashpad_database(remote, simple):
    first, second = (str(uuid.UUID(int=n, version=4)) for n in (1, 2))
    event = {"event_id": "1" * 32, "tags": {"gpu": "nv"}}
    put("db/settings.dat", bytes(40))
    put(f"db/pending/{first}.dmp", dated(simple.dump, MARCH))
    put(f"db/pending/{first}.meta", bytes(32))
    put(f"db/completed/{second}.dmp", dated(simple.dump, JUNE))
    put(f"db/attachments/{first}/app.log", "last words")
    put(f"db/attachments/{first}/__sentry-event", json.dumps(event))
    put(f"db/attachments/{first}/earlier.dmp", simple.dump)
    Path(f"db/attachments/{first}/link").symlink_to(put("private", "not for sending").resolve())
    # With no dump to belong to, this is a crash of its own.
    put(f"db/attachments/{uuid.UUID(int=3)}/ticket.json", crash())

    reports = imported(remote, "db")
    assert reports.keys() == walked("db").keys() == {f"{first}.dmp", f"{second}.dmp", "ticket.json"}
    report = reports[f"{first}.dmp"]
    names = [attachment["name"] for attachment in report["attachments"]]
    assert names == ["__sentry-event", "app.log", "earlier.dmp"]
    assert download(remote, report["id"], "attachments/app.log") == b"last words"
    assert report["annotations"] == walked("db")[f"{first}.dmp"]["annotations"]
    assert report["annotations"]["gpu"] == "nv"
    assert reports[f"{second}.dmp"]["attachments"] == []
    assert documents("show", f"pending/{first}.dmp")[0]["id"] == report["id"]


@pytest.mark.parametrize(
    "extra",
    [
        '{"ProductName": "Firefox", "Version": "128.0", "ServerURL": "x", "URL": "a=b"}',
        '\ufeff{"ProductName": "Firefox",\r\n"Version": "128.0", "URL": "a=b"}\r\n',
        "ProductName=Firefox\nVersion=128.0\nServerURL=x\nURL=a=b",
        "\ufeffProductName=Firefox \r\n\r\nVersion=128.0\t\r\nURL=a=b\r\n",
    ],
)
def test_firefox_annotations_lie_beside_the_dump(remote, simple, extra):
    put("pending/a.dmp", simple.dump)
    put("pending/a.extra", extra)
    put("pending/a.memory.json.gz", gzip.compress(b"{}"))
    report = imported(remote, "pending")["a.dmp"]
    assert report["annotations"] == walked("pending")["a.dmp"]["annotations"]
    wanted = {"product": "Firefox", "version": "128.0", "URL": "a=b", "ServerURL": None}
    assert {key: report["annotations"].get(key) for key in wanted} == wanted
    assert "memory.json.gz" in [attachment["name"] for attachment in report["attachments"]]


def test_systemd_cores_are_dated_by_their_names(remote, simple):
    core = crash_to_core(Path("crashed"), simple.binary).read_bytes()
    tools = {"zst": "zstd", "gz": "gzip", "xz": "xz", "lz4": "lz4"}
    for pid, (suffix, tool) in enumerate(tools.items()):
        packed = run(tool, "-1", input=core + bytes(pid), text=False).stdout
        time = f"{JUNE}000000" + "000000" * (pid % 2)
        put(f"coredump/core.my.app.1000.{'ab' * 16}.{pid}.{time}.{suffix}", packed)
    put("coredump/notes.xz", run("xz", "-1", input=b"private", text=False).stdout)
    remote.upload(simple.binary)
    for reports in imported(remote, "coredump"), walked("coredump"):
        assert [report["crashed_at"] for report in reports.values()] == [JUNE_TEXT] * len(tools)
        assert all(report["signature"].startswith("parse_row") for report in reports.values())


def test_a_busy_server_is_waited_for(remote):
    for number in range(6):
        put(f"old/{number}.json", crash(number))
    refusals = iter([(429, {"Retry-After": "1"}), (503, {}), (502, {}), (0, {}), (503, {})])
    with relay(remote, lambda _: next(refusals, None)) as url:
        shown = on_terminal("submit", "--server", url, "old")
    assert re.search(r"\[\d/6\] the server is busy", shown)
    assert re.search(r"\n6 new.*, 0 already held\n$", shown)
    assert total(remote) == 6


@pytest.mark.large
def test_a_server_that_stays_busy_ends_the_import(remote):
    for number in range(20):
        put(f"old/{number}.json", crash(number))
    with relay(remote, lambda _: (503, {"Retry-After": "1"})) as url:
        assert unspool("submit", "--server", url, "old", status=1).stderr == "unspool: not now\n"


def test_files_are_sent_at_once(remote):
    for number in range(3):
        put(f"old/{number}.json", crash(number))
    together = threading.Barrier(3, timeout=60)
    with relay(remote, lambda _: together.wait() and None) as url:
        unspool("submit", "--server", url, "--jobs", "3", "old")
    assert total(remote) == 3


def test_an_import_that_is_cut_off_says_what_is_left(remote):
    for number in range(5):
        put(f"old/{number}.json", crash(number))
    answers = iter([None, None])
    with relay(remote, lambda _: next(answers, (401, {}))) as url:
        done = unspool("submit", "--server", url, "--jobs", "1", "old", status=1)
    assert len(done.stderr.splitlines()) == 1
    assert ", 3 not sent;" in done.stdout
    settle(remote)
    assert re.search(r"\n3 new.*, 2 already held\n$", unspool("submit", "old").stdout)


def test_a_walk_ends_with_the_groups(here):
    for number, function in enumerate([FLUSH, PARSE, PARSE]):
        put(f"old/{number}.json", crash(number, function, version="1.0"))
    put("old/3.json", crash(product="Other\x1b[2J"))
    put("old/4.dmp", b"MDMP")
    done = unspool("walk", "--symbols", "app.sym", "old", status=1)
    assert done.stdout.splitlines() == [
        "old/0.json  Demo 1.0  csv::Writer::flush",
        "old/1.json  Demo 1.0  csv::Reader::parse_row",
        "old/2.json  Demo 1.0  csv::Reader::parse_row",
        r"old/3.json  Other\x1b[2J  csv::Reader::parse_row",
        "",
        "CRASHES  PRODUCT       SIGNATURE               EXAMPLE",
        "      2  Demo          csv::Reader::parse_row  old/1.json",
        "      1  Demo          csv::Writer::flush      old/0.json",
        r"      1  Other\x1b[2J  csv::Reader::parse_row  old/3.json",
        "",
        "4 crashes in 3 groups, 1 failed",
    ]
    assert "symbols are missing for 4" in unspool("walk", "old", status=1).stdout
    assert unspool("walk", "--full", "old", status=1).stdout.count("==> old/") == 4


@pytest.mark.parametrize("form", [[], ["--json"], ["--full"]])
def test_threads_make_no_difference_to_a_walk(here, simple, form):
    for number in range(150):
        contents = [crash(number), simple.dump, gzip.compress(simple.dump), simple.dump[:number]]
        put(f"old/{number}", contents[number % 4])
    one, *many = (
        unspool("walk", "--symbols", "app.sym", "--jobs", jobs, *form, "old", status=1)
        for jobs in (1, 2, 16)
    )
    assert one.stdout.count("parse_row") >= 113
    assert [(done.stdout, done.stderr) for done in many] == [(one.stdout, one.stderr)] * 2


def test_a_walk_takes_rules_and_explains_them(here):
    put("old/0.json", crash())
    put("rules", "helper csv::Reader::*\n")
    words = ["walk", "--symbols", "app.sym", "--grouping-rules", "rules", "old"]
    assert documents(*words)[0]["signature"] == "load"
    assert "csv::Reader::*" in unspool(*words, "--explain").stdout
    assert "csv::Reader::*" not in unspool(*words, "--full").stdout
    put("rules", "\nshun main\n")
    assert "rules:2: " in unspool(*words, status=1).stderr


def test_an_index_is_built_once_even_with_no_cache(here):
    for number in range(40):
        put(f"old/{number}.json", crash(number).replace(b"/opt/", b"/mnt/%d/" % number))
    done = unspool("walk", "--symbols", "app.sym", "--cache", "app.sym/no", "--jobs", "8", "old")
    assert done.stderr.count("the index will be built again next time") == 1
    assert done.stdout.endswith("40 crashes in 1 group\n")


@pytest.mark.parametrize(
    "words",
    [
        ["submit", "--jobs", "0", "."],
        ["submit", "--import", "--live", "."],
        ["walk", "--jobs", "many", "."],
    ],
)
def test_misuse(words):
    assert "--help" in unspool(*words, status=2).stderr

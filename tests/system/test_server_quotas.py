"""What a sender over quota loses, and what it must not."""

import itertools
import json
import os
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from daemon import Server
from harness import compile_program, unspool
from server_kit import (
    ANONYMOUS,
    CRASHES,
    SYMBOLS,
    dump_part,
    files_in,
    form,
    json_snapshot,
    problem,
    settle,
    sql,
    submit,
    total,
)

pytest_plugins = ["server_fixtures"]

FIRST_CRASHES = 10
LARGE = random.Random(1).randbytes(100 << 10)  # too large to lie in the catalog
serials = itertools.count()


def snapshot(bug=1, **annotations):
    """A crash like no other, whose signature is `app+BUG`."""
    return json_snapshot(
        pid=next(serials),
        threads=[{"id": 1, "crashed": True, "registers": {"rip": 0x10000 + bug}}],
        modules=[{"path": "/bin/app", "base": 0x10000, "size": 0x100000}],
        annotations=annotations,
    )


class Sender:
    def __init__(self, server, name="app"):
        self.server = server
        self.key = server.issue("submit", name)["token"]

    def post(self, body, headers=None):
        return submit(self.server, body, ANONYMOUS | (headers or {}), f"?key={self.key}")

    def send(self, body, headers=None):
        """Waits for it to be judged, so that crashes are judged in order."""
        return self.server.crash(self.post(body, headers))

    def repeat(self, times, bug=1):
        return [self.send(snapshot(bug))["state"] for _ in range(times)]


def groups(server):
    items = server.request("GET", "/api/v1/groups?limit=1000").json()["items"]
    return {item["signature"]: (item["count"], item["dropped"]) for item in items}


def usage(server):
    return server.request("GET", "/api/v1/usage").json()


def an_hour_passes(server):
    sql(server, "UPDATE quota_hours SET started = started - 3600 * 1000")


@pytest.fixture
def tight(tmp_path):
    with Server(tmp_path / "data", "--quota-crashes", 20) as server:
        yield server


def test_a_crash_loop_is_thinned_and_counted_and_hides_no_rare_bug(tight):
    app = Sender(tight)
    assert app.repeat(60) == ["processed"] * 20 + ["dropped"] * 40
    assert app.repeat(3, bug=2) == ["processed"] * 3
    assert app.repeat(1) == ["dropped"]
    assert groups(tight) == {"app+0x1": (61, 41), "app+0x2": (3, 0)}
    assert total(tight) == 23
    (hour,) = usage(tight)["senders"]
    assert (hour["token"], hour["crashes"], hour["dropped"]) == ("app", 23, 41)
    assert tight.log.count("the token app is over quota") == 1


def test_the_largest_group_gives_way_first(tmp_path):
    with Server(tmp_path, "--quota-crashes", 60) as server:
        app, first_loss = Sender(server), {}
        for turn in range(20):
            for bug, times in (1, 6), (2, 3), (3, 1):
                if "dropped" in app.repeat(times, bug):
                    first_loss.setdefault(bug, turn)
        assert first_loss[1] < first_loss[2] < first_loss.get(3, 20)
        assert 60 < total(server) <= 120
        assert [count for count, _ in groups(server).values()] == [120, 60, 20]


def test_every_signature_keeps_its_first_crashes_however_far_over_quota(tmp_path):
    with Server(tmp_path, "--quota-crashes", 1) as server:
        app = Sender(server)
        for bug in range(1, 5):
            assert app.repeat(12, bug) == ["processed"] * FIRST_CRASHES + ["dropped"] * 2
        an_hour_passes(server)
        for bug in range(1, 5):
            assert app.repeat(2, bug) == ["processed", "dropped"]


def test_each_token_has_its_own_hour_and_an_admin_has_none(tight):
    app = Sender(tight)
    assert app.repeat(21)[-1] == "dropped"
    assert Sender(tight, "other").repeat(2) == ["processed"] * 2
    assert {tight.crash(submit(tight, snapshot()))["state"] for _ in range(25)} == {"processed"}
    tight.stop()
    tight.start()
    assert app.repeat(1) == ["dropped"]
    an_hour_passes(tight)
    assert app.repeat(21) == ["processed"] * 20 + ["dropped"]


def test_strangers_share_one_quota_under_open_submit(tmp_path):
    with Server(tmp_path, "--open-submit", "--quota-crashes", 12) as server:
        for n in range(15):
            server.crash(submit(server, snapshot(install_id=str(n)), ANONYMOUS, f"?key=made{n}up"))
        assert groups(server) == {"app+0x1": (15, 3)}
        assert [hour["token"] for hour in usage(server)["senders"]] == [None]


def test_a_burst_is_counted_exactly(tight):
    app = Sender(tight)
    with ThreadPoolExecutor(16) as pool:
        ids = set(pool.map(app.post, [snapshot() for _ in range(200)]))
    settle(tight)
    assert (len(ids), total(tight), groups(tight)) == (200, 20, {"app+0x1": (200, 180)})


def test_bytes_have_a_quota_and_a_dropped_crash_leaves_no_file(tmp_path):
    with Server(tmp_path, "--quota-size", "1150K") as server:
        app = Sender(server)
        crashes = [app.send(*form(dump_part(snapshot()), ("log", "log", LARGE))) for _ in range(15)]
        assert [crash["state"] for crash in crashes] == ["processed"] * 12 + ["dropped"] * 3
        gone = server.request("GET", f"{CRASHES}/{crashes[-1]['id']}/attachments/log")
        assert "over quota" in problem(gone, 404)
        server.stop()
        assert len(files_in(server, "crashes")) == 12


def test_unreadable_uploads_are_thinned_like_any_group(tight):
    app = Sender(tight)
    states = [app.send(b"junk %d" % n)["state"] for n in range(25)]
    assert states == ["failed"] * 20 + ["dropped"] * 5
    assert groups(tight) == {"(unreadable)": (25, 5)}


def test_a_dropped_crash_keeps_its_id_and_is_counted_once(tight):
    app = Sender(tight)
    app.repeat(20)
    name = f"{uuid.uuid4()}.dmp"
    sent = form(dump_part(snapshot(product="app", version="1.2"), name))
    crash = app.send(*sent)
    assert (crash["state"], crash["signature"]) == ("dropped", "app+0x1")
    assert crash["annotations"] == {"product": "app", "version": "1.2"}
    assert app.post(*sent) == app.post(*form(dump_part(snapshot(), name))) == crash["id"]
    assert groups(tight) == {"app+0x1": (21, 1)}
    shown = unspool("show", "--server", tight.url, "--token", tight.token, crash["id"]).stdout
    assert "over quota" in shown
    assert "app+0x1" in shown

    assert tight.crash(submit(tight, *sent))["id"] == crash["id"]  # an admin's copy is kept
    assert groups(tight) == {"app+0x1": (21, 0)}


def test_a_sender_cannot_tell_that_it_was_dropped(tight):
    app = Sender(tight)
    app.repeat(19)
    kept, dropped = (
        tight.request("POST", f"{CRASHES}?key={app.key}", snapshot(), ANONYMOUS) for _ in range(2)
    )
    assert tight.crash(dropped.json()["id"])["state"] == "dropped"
    assert (dropped.status, dropped.json()["state"]) == (kept.status, kept.json()["state"])
    assert (len(dropped.body), dropped.headers.keys()) == (len(kept.body), kept.headers.keys())


def test_the_dropped_follow_their_group_when_symbols_rename_it(tmp_path, simple):
    with Server(tmp_path, "--quota-crashes", 1) as server:
        app = Sender(server)
        crashes = [app.send(*form(dump_part(simple.dump), ("n", str(n)))) for n in range(14)]
        assert groups(server) == {crashes[0]["signature"]: (14, 4)}
        server.upload(simple.binary)
        settle(server)
        assert groups(server) == {"parse_row": (14, 4)}
        assert server.crash(crashes[-1]["id"])["signature"] == "parse_row"


def test_the_dropped_stay_where_they_were_when_symbols_part_their_group(tmp_path):
    def at(offset, module):
        """With no symbols, the signature is `app+0x10` whatever the build."""
        body = json.loads(snapshot(offset))
        body["modules"][0]["build_id"] = module * 32
        return json.dumps(body)

    with Server(tmp_path / "data", "--quota-crashes", 1) as server:
        app = Sender(server)
        for n in range(14):
            app.send(at(0x10, "ab"[n % 2]))
        assert groups(server) == {"app+0x10": (14, 4)}
        for module, function in ("a", "load"), ("b", "save"):
            sym = tmp_path / f"{module}.sym"
            sym.write_text(
                f"MODULE Linux x86_64 {module.upper() * 32}0 app\nFUNC 0 99 0 {function}\n"
            )
            server.upload(sym)
        settle(server)
        assert groups(server) == {"load": (5, 0), "save": (5, 0), "app+0x10": (4, 4)}


def test_a_crash_dropped_from_the_overflow_group_still_names_its_bug(tmp_path):
    with Server(tmp_path, "--quota-groups", 1, "--quota-crashes", 1) as server:
        app = Sender(server)
        *_, last = (app.send(snapshot(bug)) for bug in range(1, 13))
        assert (last["state"], last["signature"]) == ("dropped", "app+0xc")
        assert groups(server) == {"(too many new groups)": (11, 1), "app+0x1": (1, 0)}


def test_a_snapshot_that_is_refused_is_not_counted_as_dropped(tmp_path):
    with Server(tmp_path, "--quota-crashes", 1) as server:
        app = Sender(server)
        for n in range(FIRST_CRASHES):
            app.send(b"junk %d" % n)
        before = groups(server)
        problem(server.request("POST", f"{CRASHES}?key={app.key}", b"MDMP cut", ANONYMOUS), 422)
        assert groups(server) == before == {"(unreadable)": (FIRST_CRASHES, 0)}
        assert usage(server)["senders"][0]["dropped"] == 0


@pytest.mark.parametrize("cap", [1, 2], ids=["capped", "admitted"])
def test_a_snapshot_that_is_refused_uses_up_no_quota(tmp_path, cap):
    with Server(tmp_path, "--quota-groups", cap, "--quota-versions", cap) as server:
        app = Sender(server)
        app.repeat(1)
        before = usage(server)["senders"]
        for n in range(3):
            reply = server.request("POST", f"{CRASHES}?key={app.key}", b"MDMP %d" % n, ANONYMOUS)
            problem(reply, 422)
        assert usage(server)["senders"] == before
        assert ("over_quota" in app.send(snapshot(bug=2))) == (cap == 1)


@pytest.mark.folder
def test_the_disk_gets_back_what_the_dropped_took(tmp_path):
    with Server(tmp_path, "--quota-crashes", 1) as server:
        app = Sender(server)
        bodies = [snapshot(noise=os.urandom(20_000).hex()) for _ in range(300)]
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(app.post, bodies))
        settle(server)
        assert groups(server) == {"app+0x1": (300, 300 - FIRST_CRASHES)}
        assert sql(server, "PRAGMA freelist_count") == [(0,)]


def test_new_versions_and_products_are_capped(tmp_path):
    with Server(tmp_path, "--quota-versions", 2) as server:
        app = Sender(server)
        claims = [("A", "1"), ("A", "2"), ("A", "3"), ("B", "1"), ("A", "1"), ("A", "3")]
        crashes = [app.send(snapshot(product=p, version=v)) for p, v in claims[:-1]]
        assert [crash.get("over_quota") for crash in crashes[1:3]] == [None, ["new_versions"]]
        assert crashes[2]["annotations"]["version"] == "3"
        an_hour_passes(server)
        app.send(snapshot(product="A", version="3"))
        items = reversed(server.request("GET", CRASHES).json()["items"])
        filed = [*claims[:2], ("A", "(other)"), ("(other)", "(other)"), *claims[4:]]
        assert [(item["product"], item["version"]) for item in items] == filed
        assert len(sql(server, "SELECT * FROM versions")) == 3


def test_new_annotation_keys_are_capped_and_their_values_kept(tmp_path):
    with Server(tmp_path, "--quota-keys", 5) as server:
        crash = Sender(server).send(snapshot(**{f"key{n}": "value" for n in range(20)}))
        assert (crash["over_quota"], crash["annotations"]["key19"]) == (["new_keys"], "value")
        assert len(sql(server, "SELECT * FROM annotation_keys")) == 5


def test_new_groups_are_capped_and_known_ones_go_on(tmp_path):
    with Server(tmp_path, "--quota-groups", 2) as server:
        app = Sender(server)
        crashes = [app.send(snapshot(bug)) for bug in (1, 2, 3, 4, 5, 1)]
        assert (crashes[2]["signature"], crashes[2]["over_quota"]) == ("app+0x3", ["new_groups"])
        counts = {"(too many new groups)": (3, 0), "app+0x1": (2, 0), "app+0x2": (1, 0)}
        assert groups(server) == counts
        assert usage(server)["senders"][0]["capped"] == 3


def test_the_defaults_let_a_varied_backlog_in(server):
    app = Sender(server)
    backlog = [
        snapshot(n % 2 * n, version=f"1.{n % 300}", **{f"key{n % 300}": ""}) for n in range(1000)
    ]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(app.post, backlog))
    settle(server)
    (hour,) = usage(server)["senders"]
    assert (total(server), hour["dropped"], hour["capped"]) == (1000, 0, 0)
    assert total(server, "/api/v1/groups") == 501


@pytest.fixture
def disk_gauge(tmp_path):
    """Variables that make the disk one of 1 GiB, with as much free as the file FREE_SPACE holds."""
    (gauge := tmp_path / "free").touch()
    shim = compile_program(tmp_path / "free_space.so", "free_space.c", "-shared", "-fPIC")
    return {"LD_PRELOAD": str(shim), "FREE_SPACE": str(gauge)}


@pytest.fixture
def small_disk(tmp_path, disk_gauge):
    """A server with a reserve of 1 MiB, and a function that sets what it has beyond that."""
    with Server(tmp_path / "data", "--disk-reserve", "1M", env=disk_gauge) as server:
        yield server, lambda room: os.truncate(disk_gauge["FREE_SPACE"], (1 << 20) + room)


def test_a_full_disk_refuses_what_it_cannot_keep_and_still_serves(small_disk, simple):
    server, leave = small_disk
    leave(1 << 30)
    app = Sender(server)
    held = app.send(snapshot())
    leave(0)
    refused = server.request("POST", f"/submit?key={app.key}", snapshot(), ANONYMOUS)
    assert "its log" in problem(refused, 503)
    assert "--disk-reserve" in server.log
    assert "--disk-reserve" in problem(server.request("POST", CRASHES, snapshot()), 503)
    upload = server.request("POST", SYMBOLS, simple.binary.read_bytes())
    assert "--disk-reserve" in problem(upload, 503)
    assert usage(server)["disk"].items() >= {"room": 0, "reserve": 1 << 20}.items()
    assert server.crash(held["id"]) == held
    assert server.request("DELETE", "/api/v1/tokens/app").status == 200
    leave(1 << 30)
    assert server.request("POST", CRASHES, snapshot()).status == 201
    assert (total(server), files_in(server, "tmp")) == (2, [])


def test_a_full_disk_is_not_logged_for_every_request(small_disk):
    server, leave = small_disk
    leave(0)
    for _ in range(100):
        problem(server.request("POST", "/submit", snapshot()), 503)
    lines = [line for line in server.log.splitlines() if "a request failed" in line]
    # Each begins with the time, to the second, which may have moved on since it was chosen.
    assert 0 < len(lines) <= 2 * len(set(lines))


def test_a_small_disk_has_a_reserve_that_the_catalog_can_work_in(tmp_path, disk_gauge):
    with Server(tmp_path / "data", env=disk_gauge) as server:  # 5% would be 51 MiB
        assert usage(server)["disk"]["reserve"] == 64 << 20


def test_a_server_that_starts_with_no_room_says_so(small_disk):
    assert "uploads will be refused" in small_disk[0].log


@pytest.mark.parametrize("reserve", [1 << 20, 1 << 30])
@pytest.mark.folder
def test_a_loop_under_quota_leaves_half_the_disk_to_other_bugs(tmp_path, disk_gauge, reserve):
    with Server(tmp_path / "data", "--disk-reserve", reserve, env=disk_gauge) as server:
        app, free = Sender(server), reserve + 40 * len(LARGE)
        for _ in range(50):
            os.truncate(disk_gauge["FREE_SPACE"], free)
            crash = app.send(*form(dump_part(snapshot()), ("log", "log", LARGE)))
            free -= len(LARGE) * (crash["state"] != "dropped")
        assert groups(server) == {"app+0x1": (50, 30)}
        assert app.repeat(2, bug=2) == ["processed"] * 2


def test_a_rare_bug_is_kept_on_the_last_of_the_disk(small_disk):
    server, leave = small_disk
    leave(1 << 30)
    app = Sender(server)
    app.repeat(FIRST_CRASHES + 2)
    leave(4 << 10)  # room for a crash, and less than its group has taken
    assert app.repeat(3) == ["processed"] * 3


def test_groups_are_listed_by_product_largest_first_a_page_at_a_time(server):
    for product, bug, times in ("A", 1, 1), ("B", 1, 3), ("A", 2, 2):
        for n in range(times):
            body = json.loads(snapshot(bug, product=product)) | {"time": 1769860800 - n}
            assert server.request("POST", CRASHES, json.dumps(body)).status == 201
    first = server.request("GET", "/api/v1/groups?limit=2").json()
    rest = server.request("GET", f"/api/v1/groups?cursor={first['next']}").json()
    assert (first["total"], rest["next"]) == (3, None)
    assert [(g["product"], g["count"]) for g in first["items"] + rest["items"]] == [
        ("B", 3),
        ("A", 2),
        ("A", 1),
    ]
    seen = first["items"][0]["first_seen"], first["items"][0]["last_seen"]
    assert seen == ("2026-01-31T11:59:58Z", "2026-01-31T12:00:00Z")

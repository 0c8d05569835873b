"""What webhooks are told, what they are spared, and how it reaches them."""

import json
import threading
import time

import pytest
from daemon import Server, eventually
from harness import documents, unspool
from server_kit import CRASHES, problem, settle, sql, submit
from triage_kit import (
    WEBHOOKS,
    Receiver,
    call,
    change,
    crash,
    deeds,
    get,
    group_of,
    hold_first_sweep,
    imported,
    is_signed,
    merge,
    name_places,
    snapshot,
)

pytest_plugins = ["server_fixtures"]

NEW, REGRESSION, SPIKE = "group.new", "group.regression", "crashes.spike"


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


def listed(server):
    return call(server, "GET", WEBHOOKS)["items"]


def test_new_groups_and_regressions_are_signed_and_linked(remote, receiver):
    (added,) = documents("webhook", "add", f"{receiver.url}/hook", "--events", "new,regression")
    report = crash(remote, 1, install_id="device-77", email="zoe@example.com")
    group = report["group"]["id"]
    crash(remote, 1)
    assert receiver.news(remote) == [(NEW, group)]
    change(remote, group, fixed_in="2")
    for version in ("1.5", "2.1", "2.2"):
        crash(remote, 1, version)
    assert receiver.news(remote) == [(NEW, group), (REGRESSION, group)]

    data = receiver.messages()[1]["data"]
    assert (data["url"], data["version"]) == (f"{remote.url}/groups/{group}", "2.1")
    assert (data["group"]["signature"], data["group"]["fixed_in"]) == (report["signature"], "2")
    assert data["group"]["regressed_at"] == get(remote, group)["regressed_at"]
    for _, headers, body in receiver.posts:
        assert is_signed(added["secret"], headers, body)
        assert headers["Content-Type"] == "application/json"
        assert not any(word.encode() in body for word in ("device-77", "zoe@", report["id"]))

    assert "took the message: HTTP 204" in unspool("webhook", "test", added["id"]).stdout
    assert receiver.messages()[-1]["type"] == "webhook.test"
    assert "delivered at" in unspool("webhook", "list").stdout
    assert added["secret"] not in unspool("webhook", "list", "--json").stdout
    unspool("webhook", "remove", added["id"])
    assert "no webhook has that id" in unspool("webhook", "test", added["id"], status=1).stderr
    crash(remote, 2)
    assert not sql(remote, "SELECT 1 FROM jobs UNION ALL SELECT 1 FROM alerts")
    assert [action for action, _ in deeds(remote) if "hook" in action] == [
        "add_webhook",
        "remove_webhook",
    ]


def test_a_query_and_events_choose_the_news(server, receiver):
    receiver.subscribe(server, q="channel:stable")
    receiver.subscribe(server, "/regressions", events=["regression"])
    early = group_of(server, 1, channel="beta")
    late = group_of(server, 2, channel="stable")
    assert receiver.news(server) == [(NEW, late)]
    crash(server, 1, channel="stable")
    assert receiver.news(server) == [(NEW, late), (NEW, early)]
    for place, group, channel in ((1, early, "beta"), (2, late, "stable")):
        change(server, group, fixed_in="2")
        crash(server, place, "2", channel=channel)
    assert receiver.news(server)[2:] == [(REGRESSION, late)]
    assert receiver.news(server, "/regressions") == [(REGRESSION, early), (REGRESSION, late)]


def test_a_regression_is_told_once_it_reaches_the_query(server, receiver):
    group, member = group_of(server, 1, channel="stable"), group_of(server, 2)
    merge(server, group, member)
    receiver.subscribe(server, q="channel:stable")
    change(server, group, fixed_in="2")
    crash(server, 1, "2.1-beta", channel="beta")
    crash(server, 1, "1.0", channel="stable")
    crash(server, 1, "2.1", channel="stable", headers=imported("2099-01-01T00:00:00Z"))
    assert receiver.news(server) == []
    for _ in range(2):
        crash(server, 2, "2.1", channel="stable")
        assert receiver.news(server) == [(REGRESSION, group)]
    assert receiver.messages()[0]["data"]["version"] == "2.1"

    for version, channel in (("3", "beta"), ("4", "stable")):
        change(server, group, fixed_in=version)
        crash(server, 1, version, channel=channel)
        settle(server)
    assert [told["data"]["version"] for told in receiver.messages()] == ["2.1", "4"]

    change(server, group, fixed_in="5")
    crash(server, 1, "5", channel="beta")
    settle(server)
    sql(server, "UPDATE alerts SET raised = raised - 86400001")
    crash(server, 1, "5", channel="stable")
    assert (len(receiver.news(server)), sql(server, "SELECT * FROM alerts")) == (2, [])


def test_a_new_group_is_told_with_a_version_that_matches(server, receiver):
    receiver.subscribe(server, q="channel:stable")
    crash(server, 1, "2.0-beta", channel="beta")
    crash(server, 1, "1.9", channel="stable")
    settle(server)
    assert [told["data"]["version"] for told in receiver.messages()] == ["1.9"]


def test_unreadable_files_and_dropped_imports_make_no_spike(tmp_path, receiver):
    with Server(tmp_path, "--quota-crashes", 1) as server:
        receiver.subscribe(server, events=["spike"], spike_minimum=5)
        key = {"Authorization": f"Bearer {server.issue('submit')['token']}"}
        for _ in range(30):
            server.request("POST", CRASHES, snapshot(1), key | imported("2099-01-01T00:00:00Z"))
        for n in range(5):
            assert server.crash(submit(server, b"MDMP and no more %d" % n))["state"] == "failed"
        assert sql(server, "SELECT sum(dropped) FROM crash_groups")[0][0] >= 5
        crash(server, 1)
        server.stop()
        assert receiver.news(server.start()) == []


def test_imports_and_unreadable_files_are_no_news(server, receiver):
    receiver.subscribe(
        server, events=["new", "regression", "spike"], spike_minimum=2, spike_window=3
    )
    group = group_of(server, 1, headers=imported())
    change(server, group, fixed_in="2")
    for _ in range(3):
        report = crash(server, 1, "2", headers=imported("2099-01-01T00:00:00Z"))
    assert report["group"]["regressed_at"]
    crash(server, 1)
    problem(server.request("POST", CRASHES, b"MDMP and no more"), 422)
    assert receiver.news(server) == []


def test_symbols_make_no_old_bug_new(server, receiver):
    receiver.subscribe(server)
    unnamed = [group_of(server, place) for place in (1, 2)]
    assert receiver.news(server) == [(NEW, group) for group in unnamed]
    hold_first_sweep(server)
    name_places(server, {1: "parse", 2: "load", 3: "save"}, wait=False)
    # These found their groups before the old crashes have been moved into any.
    assert crash(server, 1)["signature"] == "parse"
    truly_new = group_of(server, 3)
    eventually(lambda: sql(server, "SELECT 1 FROM jobs WHERE kind = 'alert' AND lease > 1"))
    server.stop()
    assert receiver.news(server.start())[2:] == [(NEW, truly_new)]


def test_symbols_can_reveal_news(server, receiver):
    name_places(server, {1: "parse", 2: "load"}, "22")
    fixed, _ = group_of(server, 1, build="22"), group_of(server, 2, build="22")
    change(server, fixed, fixed_in="2")
    receiver.subscribe(server, q="missing_symbols:false")
    reports = [crash(server, place, "2") for place in (1, 2, 3)]
    assert receiver.news(server) == []
    name_places(server, {1: "parse", 2: "load", 3: "save"})
    new = server.crash(reports[2]["id"])["group"]["id"]
    assert sorted(receiver.news(server)) == [(NEW, new), (REGRESSION, fixed)]


def test_reprocessing_reopens_nothing(remote, receiver):
    group = group_of(remote, 1, "2")
    receiver.subscribe(remote)
    change(remote, group, fixed_in="2")
    unspool("reprocess", "product:Demo")
    assert receiver.news(remote) == []
    assert [action for action, _ in deeds(remote, group)] == ["resolve"]


def test_a_spike_is_announced_once_and_against_its_own_baseline(server, receiver):
    for path, product in (("/hook", "Demo"), ("/busy", "Busy")):
        receiver.subscribe(
            server,
            path,
            q=f"product:{product}",
            events=["spike"],
            spike_window=600,
            spike_minimum=5,
        )

    def look():
        """Stands in for the wait of a tenth of a window."""
        server.stop()
        return receiver.news(server.start())

    for age in (700, 900, 1100, 1150):
        crash(server, 1, product="Busy", time=time.time() - age)
    for _ in range(8):
        crash(server, 1, product="Busy")
    change(server, group_of(server, 3), status="ignored")
    for place in (1, 2, 2, 2, 3, 3):
        crash(server, place)
    assert look() == []
    group = group_of(server, 2)
    assert look() == [(SPIKE, group)]
    data = receiver.messages()[0]["data"]
    assert (data["crashes"], data["usual_crashes"], data["window"]) == (5, 0, 600)
    crash(server, 2)
    assert look() == [(SPIKE, group)]
    assert receiver.messages("/busy") == []

    sql(server, "UPDATE webhooks SET spiked = spiked - 601000")
    for _ in range(4):
        crash(server, 1, product="Busy")
    assert look() == [(SPIKE, group)] * 2
    assert [told["data"]["usual_crashes"] for told in receiver.messages("/busy")] == [4]


@pytest.mark.parametrize("has_past", [True, False])
def test_a_ramp_is_a_spike_unless_it_is_the_products_first_day(server, receiver, has_past):
    receiver.subscribe(server, events=["spike"], spike_window=600, spike_minimum=5)
    if has_past:
        crash(server, 1, headers=imported())
    for age, count in ((1500, 2), (900, 4), (0, 6)):
        for _ in range(count):
            group = group_of(server, 1, time=time.time() - age)
    server.stop()
    assert receiver.news(server.start()) == [(SPIKE, group)] * has_past


def test_a_short_window_needs_no_prompting(remote, receiver):
    spike = ("--events", "spike", "--spike-window", "10s", "--spike-minimum", 1)
    unspool("webhook", "add", f"{receiver.url}/hook", "--format", "slack", *spike)
    crash(remote, 1)
    assert "1 crash in 10 s" in eventually(receiver.messages)[0]["text"]


def test_slack_is_sent_text_and_its_url_stays_secret(tmp_path, receiver):
    with Server(tmp_path, "--public-url", "https://crashes.example") as server:
        added = receiver.subscribe(server, "/services/T0/B0/s3cret", format="slack")
        name_places(server, {1: "operator`&" + "x" * 300})
        group = group_of(server, 1, "<!channel>\n*1*", product="<https://evil.example|Demo>")
        settle(server)
        (message,) = receiver.messages("/services/T0/B0/s3cret")
        assert message["blocks"][0]["text"] == {
            "type": "mrkdwn",
            "text": message["text"],
            "verbatim": True,
        }
        heading, signature = message["text"].split("\n")
        assert heading.startswith(
            f"*New crash*: <https://crashes.example/groups/{group}|group {group}>"
        )
        assert "`&lt;https://evil.example|Demo&gt;` in `&lt;!channel&gt;" in heading
        assert signature.count("`") == 2
        assert "s3cret" not in json.dumps([added, listed(server), deeds(server)]) + server.log

        url = receiver.url.replace("//", "//ann:s3cret@")
        assert (
            call(server, "POST", WEBHOOKS, 201, url=f"{url}/in?key=s3cret")["url"]
            == f"{receiver.url}/in..."
        )


def test_retries_survive_a_restart_and_follow_no_redirect(server):
    answers = [(307, {"Location": "/elsewhere"}, b"")]
    with Receiver(lambda _: answers[-1]) as receiver:
        added = receiver.subscribe(server)
        crash(server, 1)
        (webhook,) = eventually(lambda: [w for w in listed(server) if w["last_attempt"]])
        assert "not followed" in webhook["last_attempt"]["result"]
        assert (webhook["last_attempt"]["delivered"], webhook["waiting"]) == (False, 1)
        server.stop()
        answers.append((200, {}, b"ok" * 100_000))
        settle(server.start())
    (webhook,) = listed(server)
    assert (webhook["last_attempt"]["delivered"], webhook["waiting"]) == (True, 0)
    assert len(receiver.posts) > 1
    assert len({(path, head["webhook-id"], body) for path, head, body in receiver.posts}) == 1
    assert is_signed(added["secret"], *receiver.posts[-1][1:])


def test_a_stalled_receiver_holds_up_nobody(server):
    released = threading.Event()
    with Receiver(lambda path: 204 if path == "/hook" or released.wait(60) else 500) as receiver:
        stalled = receiver.subscribe(server, "/stalled")["id"]
        receiver.subscribe(server)
        crash(server, 1)
        eventually(lambda: receiver.messages("/stalled"))
        sql(
            server,
            "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 999)"
            " INSERT INTO messages (webhook, id, body, created, due)"
            " SELECT webhook, i, body, created, due FROM n, messages WHERE webhook = ?",
            stalled,
        )
        for place in (2, 3):
            crash(server, place)
        eventually(lambda: len(receiver.messages()) == 3)
        eventually(lambda: listed(server)[0]["lost"] == 2)  # each webhook takes its own turn
        assert listed(server)[0]["waiting"] == 1000
        call(server, "DELETE", f"{WEBHOOKS}/{stalled}")
        released.set()
        settle(server)


def test_mistakes_are_named(remote):
    with Receiver(lambda _: 500) as receiver:
        url = receiver.url
        for body, cause in [
            ({}, "needs a url"),
            ({"url": "hooks"}, "http://"),
            ({"url": url, "events": ["spikes"]}, "new, regression and spike"),
            ({"url": url, "events": []}, "new, regression and spike"),
            ({"url": url, "format": "xml"}, "json or slack"),
            ({"url": url, "spike_factor": 1}, "from 2"),
            ({"url": url, "query": "x"}, "no member 'query'"),
        ]:
            assert cause in problem(remote.request("POST", WEBHOOKS, json.dumps(body)), 400)
        assert (
            "did you mean version" in unspool("webhook", "add", url, "verison:1", status=2).stderr
        )
        unspool("webhook", "add", url, "--spike-window", "soon", status=2)
        assert "no webhooks" in unspool("webhook", "list").stderr
        added = unspool("webhook", "add", url, "-colour:red", "--spike-window", "15min")
        assert listed(remote)[0]["spike_window"] == 900
        assert "whsec_" in added.stdout
        assert "no crash has the field 'colour'" in added.stderr
        assert "HTTP 500" in unspool("webhook", "test", 1, status=1).stderr


def test_a_query_outlasts_the_last_crash_with_its_key(remote, receiver):
    crash(remote, 1, stage="beta")
    receiver.subscribe(remote, q="product:Demo -stage:beta")
    unspool("delete", "stage:beta", "--yes")
    group = group_of(remote, 2)
    assert receiver.news(remote) == [(NEW, group)]

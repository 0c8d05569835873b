"""Groups' figures, timelines, breakdowns, comparing versions, and the symbols that are missing."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from daemon import Server
from harness import unspool
from made_up import Program
from search_kit import (
    APP,
    FLUSH,
    FONT,
    FUNCTIONS,
    LOAD,
    MAIN,
    PAGE,
    PARSE,
    SAVE,
    TAKE,
    ask,
    found,
    refusal,
    request,
    send,
    upload,
)
from server_kit import ANONYMOUS, problem, settle, submit
from triage_kit import change

pytest_plugins = ["server_fixtures"]

DAY = 86_400
TODAY = int(time.time()) // DAY * DAY


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def name_of(group):
    return group["signature"].split(" | ")[0].split("::")[-1]


def shares(breakdown):
    return {share["value"]: share["count"] for share in breakdown["values"]}


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """One bug loops on one device. Another is rarer, newer, and on more of them."""
    with Server(tmp_path_factory.mktemp("week")) as server:
        upload(server)
        for days in 10, 10, 9, 2, 2, 1:
            send(server, PARSE, time=TODAY - days * DAY, install_id="one", gpu="A")
        for number, gpu in enumerate("AABB"):
            version = "1.1" if number else "1.0"
            at = TODAY - 3 * DAY + number
            send(server, PAGE, time=at, install_id=f"d{number}", gpu=gpu, version=version)
        settle(server)
        yield server


def test_groups_come_with_their_figures(week):
    page = ask(week, "groups")
    parse, render = page["items"]
    assert (page["total"], page["crashes"]) == (2, 10)
    assert (parse["count"], parse["installations"], render["installations"]) == (6, 1, 4)
    assert seconds(parse["first_seen"]) == TODAY - 10 * DAY
    assert seconds(parse["last_seen"]) == TODAY - DAY
    start, step = seconds(page["timeline"]["start"]), page["timeline"]["step"]
    busy = {start + step * i: count for i, count in enumerate(parse["timeline"]) if count}
    assert busy == {TODAY - 10 * DAY: 2, TODAY - 9 * DAY: 1, TODAY - 2 * DAY: 2, TODAY - DAY: 1}


def test_a_query_narrows_the_figures_and_gives_the_period_before(week):
    render, parse = ask(week, "groups", q="since:6d")["items"]
    assert (parse["count"], parse["previous_count"], parse["all_time"]["count"]) == (3, 3, 6)
    assert seconds(parse["first_seen"]) == TODAY - 2 * DAY
    assert seconds(parse["all_time"]["first_seen"]) == TODAY - 10 * DAY
    assert (render["count"], render["previous_count"], sum(render["timeline"])) == (4, 0, 4)
    (only,) = ask(week, "groups", q="gpu:B")["items"]
    assert (only["count"], only["installations"]) == (2, 2)
    assert ask(week, "groups", q="since:1d until:2d")["items"] == []


def test_the_newest_group_is_so_whatever_the_period(week):
    def order(sort):
        return [name_of(group) for group in ask(week, "groups", q="since:6d", sort=sort)["items"]]

    assert order("first_seen") == ["parse_row", "render_page"]
    assert order("newest") == ["render_page", "parse_row"]


def test_versions_can_be_had_in_their_products_order(server):
    upload(server)
    ordered = {"Hashed": ["f3a9c1d", "b77e210", "0c4d9e2"], "Demo": ["1.9", "1.10-rc1", "1.10"]}
    for product, versions in ordered.items():
        for age, version in enumerate(versions):
            server.crash(send(server, product=product, version=version, time=TODAY - DAY + age))
        counts = ask(server, "breakdown", by="version", q=f"product:{product}", ordered_as=product)
        assert [each["value"] for each in counts["values"]] == versions[::-1]


def test_a_listed_group_has_the_symptoms_of_its_latest_crash(server):
    upload(server)
    send(server, time=TODAY - DAY, signal=8)
    send(server, time=TODAY - 2 * DAY)
    send(server, PAGE)
    submit(server, b"no snapshot")
    settle(server)
    symptoms = {
        g["signature"]: (g["signal"], g["diagnosis"]) for g in ask(server, "groups")["items"]
    }
    assert symptoms == {
        "csv::Reader::parse_row": ("SIGFPE", "division_by_zero"),
        "render_page": ("SIGSEGV", "null_dereference"),
        "(unreadable)": (None, None),
    }


@pytest.mark.parametrize(
    ("sort", "first"),
    [
        ("count", "parse_row"),
        ("installations", "render_page"),
        ("first_seen", "render_page"),
        ("last_seen", "parse_row"),
        ("newest", "render_page"),
    ],
)
def test_groups_are_sorted_and_paged(week, sort, first):
    page = ask(week, "groups", sort=sort, limit=1)
    rest = ask(week, "groups", sort=sort, limit=1, cursor=page["next"])
    assert name_of(page["items"][0]) == first != name_of(rest["items"][0])
    assert {page["items"][0]["installations"], rest["items"][0]["installations"]} == {1, 4}
    assert rest["next"] is None


def test_a_group_has_a_timeline_by_version_and_breakdowns(week):
    number = ask(week, "groups", q="render")["items"][0]["id"]
    group = ask(week, f"groups/{number}", step=DAY)
    assert (group["count"], group["installations"]) == (4, 4)
    assert group["latest_crash"] == ask(week, "crashes", q="render")["items"][0]["id"]
    assert seconds(group["timeline"]["start"]) == TODAY - 3 * DAY
    lines = {line["version"]: line["counts"][:2] for line in group["timeline"]["versions"]}
    assert lines == {"1.1": [3, 0], "1.0": [1, 0]}
    breakdowns = {each["field"]: shares(each) for each in group["breakdowns"]}
    assert breakdowns["version"] == {"1.1": 3, "1.0": 1}
    assert breakdowns["signal"] == {"SIGSEGV": 4}
    assert breakdowns["gpu"] == {"A": 2, "B": 2}
    assert "nonce" not in breakdowns
    chosen = ask(week, f"groups/{number}", q="version:1.1", by=["GPU", "function"])["breakdowns"]
    assert [shares(each) for each in chosen] == [{"B": 2, "A": 1}, {PAGE: 3, LOAD: 3, MAIN: 3}]
    assert ask(week, f"groups/{number}", q="gpu:C")["first_seen"] is None


def test_any_crashes_can_be_counted_by_time_or_field(week):
    assert sum(ask(week, "timeline", q="gpu:A")["counts"]) == 8
    assert len(ask(week, "timeline", step=1)["counts"]) <= 1000
    breakdown = ask(week, "breakdown", by="install_id", limit=2)
    assert (shares(breakdown), breakdown["other_values"]) == ({"one": 6, "d0": 1}, 3)
    assert (breakdown["crashes"], breakdown["is_sample"]) == (10, False)
    assert shares(ask(week, "breakdown", by="status")) == {"open": 10}
    assert "timeline" in refusal(week, "breakdown", by="since")
    assert "by=os" in refusal(week, "breakdown")
    assert "installations" in refusal(week, "groups", sort="size")
    assert "no group" in refusal(week, "groups/99", 404)


def test_an_empty_server_has_empty_answers(server):
    assert ask(server, "groups")["total"] == ask(server, "symbols/missing")["total"] == 0
    assert ask(server, "timeline")["counts"] == [0]
    assert ask(server, "breakdown", by="os")["values"] == []


@pytest.mark.large
def test_many_crashes_are_sampled_and_many_installations_estimated(server):
    upload(server)

    def send_one(number):
        send(server, install_id=f"device{number}", gpu="AAAB"[number % 4], version=str(number % 2))

    with ThreadPoolExecutor(16) as pool:  # so that they share commits
        list(pool.map(send_one, range(12_000)))
    settle(server)
    group = ask(server, "groups/1", by=["gpu", "version", "os"])
    gpu, version, system = group["breakdowns"]
    assert group["installations_is_estimate"]
    assert group["installations"] == pytest.approx(12_000, rel=0.05)
    assert gpu["is_sample"]
    assert shares(gpu)["B"] / gpu["crashes"] == pytest.approx(0.25, abs=0.03)
    assert (shares(version), shares(system)) == ({"0": 6000, "1": 6000}, {"Linux": 12_000})
    (glance,) = (each for each in ask(server, "groups/1")["breakdowns"] if each["field"] == "gpu")
    assert 400 < glance["crashes"] <= 1000 < gpu["crashes"]
    assert shares(glance)["B"] / glance["crashes"] == pytest.approx(0.25, abs=0.08)


def test_crashes_dropped_over_quota_count_wherever_their_fields_are_known(tmp_path):
    with Server(tmp_path, "--open-submit", "--quota-crashes", 1) as server:
        upload(server)
        labels = {"product": "Demo", "version": "1.0"}
        bodies = [APP.snapshot([PARSE, MAIN], n=str(n), **labels) for n in range(30)]
        ids = [submit(server, body, ANONYMOUS) for body in bodies]
        settle(server)
        (group,) = ask(server, "groups", q="version:1.0 since:1h signature:parse_row")["items"]
        kept = len(found(server, ""))
        assert (group["count"], group["dropped"], sum(group["timeline"])) == (30, 30 - kept, 30)
        assert kept < 30
        for query in "os:linux", "-os:android":
            assert ask(server, "groups", q=query)["crashes"] == kept
        (gone, *_) = set(ids) - found(server, "")
        (item,) = ask(server, "crashes", q=f"CrashID=bp-{gone}")["items"]
        assert (item["state"], item["group"]["id"]) == ("dropped", group["id"])


def release(server, version, counts, **members):
    for function, count in counts.items():
        for _ in range(count):
            send(server, function, version=version, **members)
    settle(server)


def compare(server, old, new, query=""):
    result = ask(server, "compare", q=query, **{"from": old, "to": new})
    changes = {
        name_of(change): kind + "?" * (not change["is_significant"])
        for kind in ("new", "worse", "gone", "better")
        for change in result[kind]
    }
    return result["verdict"], changes


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("releases")) as server:
        upload(server)
        release(server, "1.0", {PARSE: 40, FLUSH: 30, TAKE: 3})
        release(server, "1.1", {PARSE: 40, TAKE: 30, PAGE: 15, FONT: 1})
        release(server, "1.2", {PARSE: 40, TAKE: 3})
        release(server, "1.3", {PARSE: 2, PAGE: 1})
        release(server, "1.4", {PARSE: 80, FLUSH: 55, TAKE: 7})
        release(server, "1.3", {PARSE: 1}, product="Other")
        yield server


def test_a_comparison_lists_what_is_new_worse_and_gone(releases):
    changes = {"render_page": "new", "render_font": "new?", "take": "worse", "flush": "gone"}
    assert compare(releases, "1.0", "1.1") == ("worse", changes)
    (worse,) = ask(releases, "compare", **{"from": "v1.0", "to": "1.1"})["worse"]
    assert (worse["from_count"], worse["to_count"]) == (3, 30)
    assert worse["to_share"] == pytest.approx(30 / 86, abs=1e-5)


def test_more_users_or_a_fixed_bug_make_no_release_worse(releases):
    assert compare(releases, "1.0", "1.4") == ("no_worse", {})
    changes = {"flush": "gone", "parse_row": "worse?", "take": "worse?"}
    assert compare(releases, "1.0", "1.2") == ("no_worse", changes)


def test_thin_data_gives_no_verdict(releases):
    assert compare(releases, "1.0", "1.3")[0] == "too_little_data"
    assert compare(releases, "1.0", "9.9") == ("too_little_data", {})
    assert "1.3 has 3 crashes" in ask(releases, "compare", **{"from": "1.0", "to": "1.3"})["reason"]


def test_a_comparison_needs_two_versions_of_one_product(releases):
    assert "product:" in refusal(releases, "compare", **{"from": "1.3", "to": "1.4"})
    assert compare(releases, "1.3", "1.4", "product:Demo")[0] == "too_little_data"
    assert "0.9" in refusal(releases, "compare", 404, **{"from": "0.9", "to": "1.0"})
    assert "different" in refusal(releases, "compare", **{"from": "1.0", "to": "1.0"})


def test_an_ignored_group_fails_no_release_and_merged_groups_are_one(server):
    upload(server)
    release(server, "1", {PARSE: 30, FLUSH: 15})
    release(server, "2", {PARSE: 30, PAGE: 15})
    assert compare(server, "1", "2")[0] == "worse"
    ids = {name_of(group): group["id"] for group in ask(server, "groups")["items"]}
    route = f"/api/v1/groups/{ids['render_page']}"
    assert server.request("PATCH", route, json.dumps({"status": "ignored"})).status == 200
    assert compare(server, "1", "2") == ("no_worse", {"parse_row": "worse?", "flush": "gone"})

    merge = json.dumps({"groups": [ids["flush"]]})
    assert server.request("POST", f"{route}/merge", merge).status == 200
    assert compare(server, "1", "2") == ("no_worse", {})
    merged = ask(server, f"groups/{ids['flush']}")
    assert (merged["id"], merged["count"]) == (ids["render_page"], 30)
    assert [member["id"] for member in merged["merged"]] == [ids["flush"]]
    assert len(found(server, "status:ignored")) == len(found(server, f"group:{ids['flush']}")) == 30
    shares = ask(server, "breakdown", by="signature")["values"]
    assert {"value": "render_page", "count": len(found(server, "signature:render_page"))} in shares


def test_an_ignored_group_hides_no_bad_release(server):
    upload(server)
    release(server, "1", {PARSE: 30, FLUSH: 10})
    release(server, "2", {PARSE: 30, FLUSH: 70, PAGE: 200})
    noisy = ask(server, "groups")["items"][0]["id"]
    change(server, noisy, status="ignored")
    answer = ask(server, "compare", **{"from": "1", "to": "2"})
    assert answer["to"] == {"version": "2", "crashes": 100, "ignored": 200}
    assert compare(server, "1", "2") == ("worse", {"flush": "worse", "parse_row": "better"})


def test_missing_symbols_are_ranked_by_the_crashes_that_they_would_mend(server):
    rare = Program("librare.so", FUNCTIONS)
    send(server, program=rare, product="Other")
    for function in PARSE, PARSE, PAGE:
        send(server, function)
    settle(server)
    first, second = ask(server, "symbols/missing")["items"]
    assert first == {
        "name": "app",
        "debug_id": APP.debug_id,
        "code_id": APP.code_id,
        "crashes": 3,
        "crashing_threads": 3,
    }
    assert ask(server, "symbols/missing", q="product:Other")["items"] == [second]

    uploader = {"Authorization": f"Bearer {server.issue('symbols')['token']}"}
    assert request(server, "symbols/missing", uploader, q="since:1d").json()["total"] == 2
    assert "role read" in problem(request(server, "symbols/missing", uploader, q="a@b.c"), 403)
    upload(server)
    assert ask(server, "symbols/missing")["items"] == [second]


def test_a_groups_dates_follow_a_deletion(server):
    ids = [send(server, time=TODAY - days * DAY, version=str(days)) for days in (90, 2, 1, 0)]
    settle(server)
    for crash in ids[0], ids[-1]:
        assert server.request("DELETE", f"/api/v1/crashes/{crash}").status == 200
    for query in "", "version:1":
        (group,) = ask(server, "groups", q=query)["items"]
        page = ask(server, f"groups/{group['id']}", q=query)
        assert page["all_time"] == group["all_time"]
        dates = [seconds(page["all_time"][key]) for key in ("first_seen", "last_seen")]
        assert dates == [TODAY - 2 * DAY, TODAY - DAY]
        assert seconds(page["timeline"]["start"]) == TODAY - 2 * DAY


def test_a_breakdown_by_a_slip_says_what_was_meant(server):
    server.crash(send(server, channel="beta"))
    for slip, meant in ("verison", "version"), ("Chanel", "channel"):
        assert f"did you mean {meant}?" in ask(server, "breakdown", by=slip)["warning"]
    for name in "Channel", "annotation.channel", "install_id":
        assert "warning" not in ask(server, "breakdown", by=name)


def test_show_says_which_version_fixes_the_crash(remote):
    crash = remote.crash(send(remote))
    unspool("group", "resolve", crash["group"]["id"], "--in", "1.1")
    assert f"id {crash['id']}, group 1, resolved in 1.1\n" in unspool("show", crash["id"]).stdout


def test_the_typical_crash_is_the_last_with_the_most_common_stack(server):
    def typical(query=""):
        group = ask(server, f"groups/{number}", q=query)
        return group["typical_crash"], group["typical_count"]

    upload(server)
    ways = [(LOAD, "1"), (LOAD, "2"), (SAVE, "2"), (LOAD, "1"), (SAVE, "1")]
    ids = [send(server, PARSE, caller, version=version) for caller, version in ways]
    settle(server)
    number = server.crash(ids[0])["group"]["id"]
    assert typical() == (ids[3], 3)
    assert typical("function:save") == (ids[4], 2)
    assert typical("version:2") == (ids[2], 1)
    assert typical("version:3") == (None, 0)

"""A group's state, merges and history, and what becomes of them as crashes come and move."""

import json
import time

import pytest
from daemon import Server
from harness import documents, unspool
from server_kit import CRASHES, SYMBOLS, problem, settle, submit
from triage_kit import (
    GROUPS,
    call,
    change,
    crash,
    deeds,
    get,
    group_of,
    imported,
    merge,
    name_places,
    snapshot,
)

pytest_plugins = ["server_fixtures"]

LINK = "https://bugs.example/7"


def state(server, group):
    page = get(server, group)
    return page["status"], page["fixed_in"], page["assignee"], page["link"]


def status_after(server, place, version, **details):
    return crash(server, place, version, **details)["group"]["status"]


def test_a_week_at_the_command_line(remote):
    first, second = group_of(remote, 1), group_of(remote, 2)
    ann = ("--token", remote.issue("triage", "ann")["token"])
    unspool("group", "assign", first, " Zoë ", *ann)
    unspool("group", "link", f"#{first}", LINK, *ann)
    unspool("group", "note", first, "seen on\r\nARM \x1b[2J", "too", *ann)
    unspool("group", "merge", first, second, *ann)
    assert "resolved in 1.1" in unspool("group", "resolve", second, "--in", "1.1", *ann).stdout

    page = unspool("group", first).stdout
    for line in ("Assignee      Zoë", LINK, "Crashes       2", "1.0 100%", "note  seen on\n"):
        assert line in page
    assert "\x1b" not in page
    history = documents("history", first)
    assert [entry["action"] for entry in history] == ["resolve", "merge", "note", "link", "assign"]
    assert {entry["actor"] for entry in history} == {"ann"}
    assert history[2]["detail"] == "seen on\nARM \x1b[2J too"
    assert documents("group", "show", first, "-version:1.0")[0]["count"] == 0
    assert "latest 2 of 6" in unspool("history", "--limit", 2).stderr

    unspool("group", "unmerge", second)
    for verb in ("reopen", "unassign", "unlink"):
        unspool("group", verb, first, second)
    assert state(remote, first) == ("open", None, None, None)
    assert deeds(remote, second) == []  # what changes nothing is not recorded

    assert "no group has the id 99" in unspool("group", "ignore", 99, first, status=1).stderr
    assert state(remote, first)[0] == "ignored"
    for mistake in (["1", "resolve"], ["reopen", "1", "x"], ["assign", "1"], ["1", "--in", "2"]):
        unspool("group", *mistake, status=2)
    assert state(remote, first)[0] == "ignored"


def test_bad_changes_change_nothing(server):
    group = group_of(server, 1)
    for route, body, cause in [
        ("", {"status": "closed"}, "open, resolved or ignored"),
        ("", {"status": None}, "open, resolved or ignored"),
        ("", {"status": "ignored", "fixed_in": "2"}, "only with the status resolved"),
        ("", {"assignee": "ann", "link": "javascript:alert(1)"}, "http://"),
        ("", {"link": "https:///path"}, "a host"),
        ("", {"assignee": "a\nb"}, "one line"),
        ("", {"assignee": "a" * 257}, "at most 256"),
        ("", {"fixed_in": 1.1}, "must be a string"),
        ("", {"asignee": "ann"}, "no member 'asignee'"),
        ("/notes", {"text": " \n"}, "some text"),
        ("/merge", {}, "which groups"),
        ("/merge", {"groups": ["2"]}, "numbers"),
        ("/unmerge", {"groups": []}, "1 to 100"),
    ]:
        method = "POST" if route else "PATCH"
        reply = server.request(method, f"{GROUPS}/{group}{route}", json.dumps(body))
        assert cause in problem(reply, 400)
    other = group_of(server, 2)
    call(server, "POST", f"{GROUPS}/{group}/merge", 404, groups=[other, 99])
    call(server, "POST", f"{GROUPS}/{group}/unmerge", 409, groups=[other])
    call(server, "GET", f"{GROUPS}/99/history", 404)
    reader = {"Authorization": f"Bearer {server.issue('read')['token']}"}
    call(server, "PATCH", f"{GROUPS}/{group}", 403, reader, status="ignored")
    assert (get(server, group)["merged"], deeds(server, group)) == ([], [])


def test_only_the_fix_version_or_a_later_one_reopens(server):
    group = group_of(server, 1, "1.9")
    assert "warning" not in change(server, group, fixed_in="1.10")
    for version in ("1.9", "1.2", "1.10.0-rc.1", None):
        assert status_after(server, 1, version) == "resolved"
    report = crash(server, 1, "1.10.0")
    assert (report["group"]["status"], report["group"]["fixed_in"]) == ("open", "1.10")
    assert report["group"]["regressed_at"]
    latest = call(server, "GET", f"{GROUPS}/{group}/history")["items"][0]
    assert (latest["action"], latest["actor"], latest["crash"]) == ("regress", None, report["id"])

    again = change(server, group, fixed_in="1.10")
    assert "crashed in 1.10.0 already" in again["warning"]
    assert (again["status"], again["regressed_at"]) == ("resolved", None)
    change(server, group, status="ignored")
    assert status_after(server, 1, "2.0") == "ignored"


def test_hashes_go_by_first_sighting(server):
    group = group_of(server, 1, "fffffff")
    assert "no crash has had" in change(server, group, fixed_in="bbbbbbb")["warning"]
    assert status_after(server, 1, "ccccccc") == "resolved"
    crash(server, 2, "bbbbbbb" + "0" * 33)
    # A backlog's dates count, and not the order in which it is imported.
    crash(server, 2, "eeeeeee", headers=imported())
    for version in ("fffffff", "ccccccc", "eeeeeee"):
        assert status_after(server, 1, version) == "resolved"
    assert status_after(server, 1, "aaaaaaa") == "open"


def test_resolved_without_a_version_means_in_the_next(server):
    group = group_of(server, 1, "1.10")
    crash(server, 1, "1.9")
    change(server, group, status="resolved")
    assert deeds(server, group) == [("resolve", "after 1.10")]
    assert status_after(server, 1, "1.10") == "resolved"
    assert status_after(server, 1, "1.11", headers=imported()) == "resolved"
    assert status_after(server, 1, "1.11") == "open"

    change(server, group_of(server, 2, None), status="resolved")
    assert status_after(server, 2, None, time=time.time() - 3600) == "resolved"
    assert status_after(server, 2, None) == "open"


def test_a_regression_is_kept_whatever_the_quota(tmp_path):
    with Server(tmp_path, "--quota-crashes", 1) as server:
        key = {"Authorization": f"Bearer {server.issue('submit')['token']}"}

        def send(version):
            return server.crash(submit(server, snapshot(1, version=version), key))

        group = send("1")["group"]["id"]
        assert any(send("1")["state"] == "dropped" for _ in range(50))
        change(server, group, fixed_in="2")
        assert send("1")["state"] == "dropped"
        report = send("2")
        assert (report["state"], report["group"]["status"]) == ("processed", "open")


def test_merged_groups_share_a_state_and_get_their_own_back(server):
    a, b, c = (group_of(server, place) for place in (1, 2, 3))
    change(server, b, status="ignored", assignee="bob")
    change(server, c, fixed_in="3")
    merge(server, b, c)
    assert "already" in merge(server, a, b, float(b), a)["warning"]
    assert sorted(item["id"] for item in get(server, c)["merged"]) == [b, c]
    assert change(server, c, fixed_in="2")["id"] == a
    assert ("assign", "bob") in deeds(server, a)
    assert crash(server, 3, "3")["group"] == crash(server, 1)["group"]
    assert (get(server, a)["count"], get(server, a)["status"]) == (5, "open")

    call(server, "POST", f"{GROUPS}/{a}/unmerge")
    assert state(server, b) == ("ignored", None, "bob", None)
    assert get(server, c)["regressed_at"]  # while it was merged
    assert [get(server, group)["count"] for group in (a, b, c)] == [2, 1, 2]


def test_a_merge_can_show_that_a_fix_has_failed(server):
    group, old = group_of(server, 1), group_of(server, 2, "2")
    change(server, group, fixed_in="2")
    assert merge(server, group, old)["status"] == "resolved"
    other = merge(server, group_of(server, 3), group_of(server, 4, "2"))["id"]
    assert merge(server, group, other)["regressed_at"]


def test_an_emptied_group_hands_on_its_state(server):
    old = group_of(server, 1)
    change(server, old, fixed_in="2", assignee="ann", link=LINK)
    call(server, "POST", f"{GROUPS}/{old}/notes", 201, text="a race")
    other = group_of(server, 2, build="22")
    merge(server, old, other)
    name_places(server, {1: "parse"})
    new = get(server, old)
    assert (new["id"] != old, new["signature"], new["count"]) == (True, "parse", 2)
    assert state(server, other) == ("resolved", "2", "ann", LINK)
    assert ("note", "a race") in deeds(server, new["id"])

    name_places(server, {2: "parse_again"}, "22")
    assert [item["signature"] for item in get(server, old)["merged"]] == ["parse_again"]
    assert status_after(server, 2, "2", build="22") == "open"
    assert get(server, old)["regressed_at"]


def test_a_successor_keeps_its_own_decisions(server):
    name_places(server, {1: "parse", 2: "load"}, "22")
    parse, load = group_of(server, 1, build="22"), group_of(server, 2, build="22")
    change(server, parse, status="ignored", assignee="bob")
    change(server, group_of(server, 1), fixed_in="2", assignee="ann", link=LINK)
    # Somebody saw that these two are one bug, and has since resolved them together.
    change(server, load, status="ignored", assignee="bob")
    change(server, merge(server, group_of(server, 2), load)["id"], fixed_in="3")
    name_places(server, {1: "parse", 2: "load"})
    assert state(server, parse) == ("ignored", None, "bob", LINK)
    assert state(server, load) == ("resolved", "3", "bob", None)
    assert (get(server, load)["id"], get(server, load)["merged"]) == (load, [])


@pytest.mark.parametrize("status", ["ignored", "resolved"])
@pytest.mark.parametrize(("strays", "is_handed_on"), [(1, False), (3, True)])
def test_a_strays_status_does_not_close_a_commoner_bug(server, status, strays, is_handed_on):
    name_places(server, {1: "parse"}, "22")
    (known,) = {group_of(server, 1, "2", build="22") for _ in range(3)}
    (stray,) = {group_of(server, 1, "1") for _ in range(strays)}
    assert change(server, stray, status=status, link=LINK)["fixed_after"] == (
        "1" if status == "resolved" else None
    )
    name_places(server, {1: "parse"})
    assert state(server, known) == (status if is_handed_on else "open", None, None, LINK)
    exception = "" if is_handed_on else f", except that it was {status}"
    assert deeds(server, known)[-1] == ("inherit", f"from group {stray}{exception}: app+0x100")


def name_in_turn(server, *builds):
    for build in builds:
        name_places(server, {1: "parse", 3: "parse"}, build)


@pytest.mark.parametrize("builds", [("11", "22"), ("22", "11")])
@pytest.mark.parametrize("is_merged", [False, True])
@pytest.mark.parametrize(("strays", "status"), [(1, "open"), (3, "ignored")])
def test_the_order_of_symbols_does_not_decide_a_status(server, builds, is_merged, strays, status):
    (common,) = {group_of(server, 3, build="22") for _ in range(3)}
    (stray,) = {group_of(server, 1) for _ in range(strays)}
    head = merge(server, group_of(server, 2, build="33"), stray)["id"] if is_merged else stray
    change(server, head, status="ignored")
    name_in_turn(server, *builds)
    assert state(server, common)[0] == status
    if is_merged:
        assert state(server, head)[0] == "ignored"
        assert (get(server, common)["id"] == head) == (status == "ignored")
    if status == "open":
        assert "except that" in str(deeds(server)) or "another status" in str(deeds(server))


@pytest.mark.parametrize("is_confirmed", [False, True])
def test_an_inherited_status_lapses_unless_somebody_confirms_it(server, is_confirmed):
    stray = change(server, group_of(server, 1), status="resolved")["id"]
    for _ in range(3):
        crash(server, 3, build="22")
    name_in_turn(server, "11")
    if is_confirmed:
        change(server, stray, status="resolved")
    name_in_turn(server, "22")
    page = get(server, stray)
    assert (page["count"], page["status"]) == (4, "resolved" if is_confirmed else "open")
    assert (deeds(server, stray)[-1][0] == "reopen") != is_confirmed


def test_a_fix_version_is_handed_on_to_a_commoner_bug(server):
    name_places(server, {1: "parse"}, "22")
    (known,) = {group_of(server, 1, build="22") for _ in range(3)}
    change(server, group_of(server, 1), fixed_in="2")
    name_places(server, {1: "parse"})
    assert state(server, known)[:2] == ("resolved", "2")


def test_a_merge_says_what_it_hides_and_a_successor_gets_that_back(server):
    name_places(server, {1: "parse"}, "22")
    named, nameless = group_of(server, 1, build="22"), group_of(server, 1)
    change(server, named, assignee="ann", link=LINK)
    assert f"group {named} was assigned to ann;" in merge(server, nameless, named)["warning"]
    assert "warning" not in merge(server, nameless, group_of(server, 2, build="33"))
    fixed = change(server, group_of(server, 3, build="33"), fixed_in="2")["id"]
    assert "was resolved in 2;" in merge(server, nameless, fixed)["warning"]
    name_places(server, {1: "parse"})
    assert state(server, named) == ("open", None, "ann", LINK)


def test_a_successor_may_have_regressed_already(server):
    name_places(server, {1: "parse", 2: "load"}, "22")
    load = group_of(server, 2, "2", build="22")
    for place in (1, 2):
        change(server, group_of(server, place), fixed_in="2")
    parse = group_of(server, 1, "2", build="22")
    name_places(server, {1: "parse", 2: "load"})
    assert get(server, parse)["regressed_at"]
    assert state(server, load)[:2] == ("resolved", "2")


def test_the_group_that_took_most_crashes_succeeds(server):
    name_places(server, {1: "helper", 2: "helper"})
    old = max(group_of(server, place) for place in (2, 1, 1, 1, 2))
    change(server, old, assignee="ann")
    # A file with lines is a better one.
    name_places(server, {1: "parse\n100 100 7 0\nFILE 0 a.c", 2: "load\n200 100 9 0"})
    groups = call(server, "GET", GROUPS)["items"]
    assert [(g["signature"], g["assignee"]) for g in groups] == [("parse", "ann"), ("load", None)]
    assert get(server, old)["signature"] == "parse"


def test_a_triaged_group_outlasts_its_crashes(remote):
    plain, triaged = group_of(remote, 1), group_of(remote, 2)
    change(remote, triaged, fixed_in="2")
    proof = crash(remote, 2, "2")["id"]
    change(remote, triaged, fixed_in="3")
    unspool("delete", "product:Demo", "--yes")
    call(remote, "GET", f"{GROUPS}/{plain}", 404)
    assert "resolved in 3" in unspool("group", triaged).stdout
    assert proof not in unspool("history").stdout
    assert crash(remote, 2, "3")["group"]["id"] == triaged
    assert get(remote, triaged)["regressed_at"]


def test_a_stray_crash_does_not_take_a_deleted_groups_state(server):
    name_places(server, {1: "helper"})
    name_places(server, {1: "helper"}, "22")
    stray, rest = crash(server, 1), [crash(server, 1, build="22") for _ in range(2)]
    group = change(server, stray["group"]["id"], status="ignored")["id"]
    name_places(server, {1: "parse\n100 100 7 0\nFILE 0 a.c"})
    erase(server, *rest)
    settle(server)
    moved = server.crash(stray["id"])["group"]
    assert (moved["signature"], moved["status"]) == ("parse", "open")
    assert state(server, group)[0] == "ignored"


def erase(server, *reports):
    for report in reports:
        assert server.request("DELETE", f"{CRASHES}/{report['id']}").status < 300


def test_erasures_do_not_keep_the_state_from_a_group_that_took_all_the_rest(server):
    group = change(server, group_of(server, 1), assignee="ann")["id"]
    crash(server, 1, build="22")
    doomed = [crash(server, 1, build="33") for _ in range(3)]
    name_places(server, {1: "parse"})
    erase(server, *doomed)
    name_places(server, {1: "parse"}, "22")
    page = get(server, group)
    assert (page["signature"], page["count"], page["assignee"]) == ("parse", 2, "ann")


def test_a_resolution_by_hash_outlasts_the_crashes_of_that_hash(server):
    only = crash(server, 1, "ccccccc")
    fix = crash(server, 3, "bbbbbbb" + "0" * 33)
    change(server, only["group"]["id"], status="resolved")
    change(server, group_of(server, 2, "ccccccc"), fixed_in="bbbbbbb")
    erase(server, fix, *call(server, "GET", f"{CRASHES}?q=version:ccccccc")["items"])
    assert [status_after(server, place, "aaaaaaa") for place in (1, 2)] == ["open", "open"]


def test_unmerging_a_member_that_has_dissolved_leaves_the_others(server):
    name_places(server, {1: "parse"}, "22")
    head, member, other = group_of(server, 1, build="22"), group_of(server, 1), group_of(server, 2)
    crash(server, 2, build="33")
    merge(server, head, member, other)
    name_places(server, {1: "parse"})
    reply = server.request("POST", f"{GROUPS}/{member}/unmerge", "{}")
    assert f"moved to group {head}" in problem(reply, 409)
    assert get(server, other)["id"] == head


def test_tokens_and_symbol_deletions_are_recorded(server):
    name_places(server, {1: "parse"})
    root = {"Authorization": f"Bearer {server.issue('admin', 'root')['token']}"}
    call(server, "POST", "/api/v1/tokens", 409, name="root", role="read")
    call(server, "DELETE", f"{SYMBOLS}/{'11' * 16}0", headers=root)
    call(server, "DELETE", f"{SYMBOLS}/{'11' * 16}0", 404)
    call(server, "DELETE", "/api/v1/tokens/root")
    first = call(server, "GET", "/api/v1/history?limit=2")
    rest = call(server, "GET", f"/api/v1/history?cursor={first['next']}")
    assert [(e["actor"], e["action"], e["detail"]) for e in first["items"] + rest["items"]] == [
        ("admin", "revoke_token", "root (admin)"),
        ("root", "delete_symbols", f"1 file: app.sym; by id {'11' * 16}0"),
        ("admin", "create_token", "root (admin)"),
    ]

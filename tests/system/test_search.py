"""The query language, through GET /api/v1/crashes."""

import calendar
import fnmatch
import json
import random
import time
import uuid
from types import SimpleNamespace

import pytest
from daemon import Server
from made_up import Program
from search_kit import (
    FLUSH,
    FONT,
    FUNCTIONS,
    LOAD,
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
from server_kit import dump_part, form, json_snapshot, problem, settle, sql, submit

pytest_plugins = ["server_fixtures"]

DAY = 86_400
NOON = calendar.timegm((2024, 1, 31, 12, 0, 0))
DEVICE, REPORT = "5f0c1d2e-aaaa-4bbb-8ccc-0123456789ab", "9e107d9d-372b-4b68-a6ea-81f3542a419d"


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("search")) as server:
        upload(server)
        now = int(time.time())
        ids = {
            "ann": send(server, email="Ann@Example.com", install_id=DEVICE, time=NOON),
            "bob": send(
                server,
                FLUSH,
                SAVE,
                version="1.9",
                signal=6,
                time=now - 3 * DAY,
                serial="AA:BB:CC:01",
                comments="It froze while\nprinting, Ünal says",
                **{"user.id": "4711", "build type": "debug", "status": "paid"},
            ),
            "cat": send(
                server,
                TAKE,
                version="1.10",
                time=now - 10 * DAY,
                message="out of bounds",
                path="C:\\a*b\\c",
            ),
            "dan": send(server, PAGE, product="Other", version="2.0-rc.1", os="android", note=""),
            "eve": send(server, program=Program("libplugin.so.1", FUNCTIONS), version="1.10"),
            "fay": submit(server, *form(dump_part(json_snapshot(), f"{REPORT}.dmp"))),
            "gus": submit(server, b"no dump", query="?email=gus@example.com&product=Demo"),
        }
        settle(server)
        yield SimpleNamespace(server=server, ids=ids)


def who(held, query):
    hits = found(held.server, query)
    return " ".join(name for name, crash in held.ids.items() if crash in hits)


EVERYONE = "ann bob cat dan eve fay gus"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", EVERYONE),
        ("*", EVERYONE),
        ("-*", ""),
        ("product:demo", "ann bob cat eve gus"),
        ("PRODUCT:Oth*", "dan"),
        ("product:Dem", ""),
        ("version:1.1", ""),
        ("version:1.1*", "cat eve"),
        ("version:>=1.9", "bob cat dan eve"),
        ("version:>1.9 version:<2.0", "cat dan eve"),
        ("version:<=1.0", "ann"),
        ("-version:*", "fay gus"),
        ("signature:csv::Reader::parse_row", "ann"),
        ("signature:parse_row", "ann"),
        ("signature:parse", ""),
        ("signature:csv::*", "ann bob"),
        ("signature:libplugin*", "eve"),
        ("function:load", "ann cat dan"),
        ("function:load function:take", "cat"),
        ("function:Reader::parse_row", "ann"),
        ("function:eader::parse_row", ""),
        ("function:render_*", "dan"),
        ("function:parse_*", "ann"),
        ("function:*flush*", "bob"),
        (f'function:"{PARSE}"', "ann"),
        (f"function:{TAKE}", "cat"),
        ("module:app", "ann bob cat dan"),
        ("module:libplugin", "eve"),
        ("module:libplug", ""),
        ("signal:SIGABRT", "bob"),
        ("signal:abrt", "bob"),
        ("reason:*MAPERR", "ann cat dan eve"),
        ("os:android", "dan"),
        ("arch:amd64 -os:linux", "dan"),
        ("missing_symbols:true", "eve"),
        ("missing_symbols:false", "ann bob cat dan fay"),
        ("state:failed", "gus"),
        ("state:queued", ""),
        (f"install_id:{DEVICE}", "ann"),
        (f"install_id:{{{DEVICE.upper()}}}", "ann"),
        ("email:ann@example.com", "ann"),
        ("email:*@example.com", "ann gus"),
        ("-email:*", "bob cat dan eve fay"),
        ('note:""', "dan"),
        ('"build type":debug', "bob"),
        ("annotation.status:paid", "bob"),
        ("comments:*printing*", "bob"),
        ("comments:printing", ""),
        ("message:bounds", "cat"),
        (r"path:C:\a\*b\c", "cat"),
        (r"path:C:\\\*", ""),
        ("since:7d", "bob dan eve fay gus"),
        ("since:2w -since:1d", "bob cat"),
        ("before:7d", "ann cat"),
        ("date:2024-01-31", "ann"),
        ("date:2024", "ann"),
        ("date:2024-02", ""),
        ("date:2024-01-01..2024-01-31", "ann"),
        ("until:2024-01-31", "ann"),
        ("before:2024-01-31", ""),
        ("until:2024-01-31T11:59", ""),
        ("date:2024-01-31T12:00:00.000Z", "ann"),
        ("date:2024-01-31T13:00+01:00", "ann"),
        ('date:"2024-01-31 04:00-0800"', "ann"),
        ("version:1.0 OR version:1.9 signal:SIGSEGV", "ann"),
        ("date:2024 OR os:android OR -product:*", "ann dan fay"),
        ("product:Demo AND NOT module:app", "eve gus"),
        ("status:open -status:resolved -assignee:*", EVERYONE),
        # Free text.
        ("ann@example.com", "ann"),
        ("gus@example.com", "gus"),
        ("4711", "bob"),
        ("471", ""),
        ("aa:bb:cc:01", "bob"),
        ("froze Ünal", "bob"),
        ('"it froze"', "bob"),
        ("\u201cit froze\u201d\u00a0printing\r\n", "bob"),
        ("\ufeffrender", "dan"),
        ("csv::Writer", "bob"),
        (TAKE, "cat"),
        ("sigabrt", "bob"),
        ("other 2.0-rc.1", "dan"),
        ("demo -csv", "cat eve gus"),
        (DEVICE.replace("-", ""), "ann"),
        (REPORT.replace("-", ""), "fay"),
        (f"id:{REPORT[:4]}", "fay"),
        ("main@example.com", ""),
        ("main.cold", ""),
        ("function:main.cold", "ann bob cat dan"),
        ("<ann@example.com>,", "ann"),
        ("mailto:ann@example.com", "ann"),
        ("mailto:*", ""),
        ("\u202a4711\u202c", "bob"),
        ("(471).", ""),
        ("...", ""),
        ("printing", "bob"),
        ("print", ""),
        ("rinting", ""),
        ("print*", "bob"),
        ("(anonymous namespace)::load", ""),
        ("id:*", EVERYONE),
        ("-id:*", ""),
        ("%", ""),
        ("' OR 1=1;--", ""),
    ],
)
def test_a_query_finds_what_it_says(held, query, expected):
    assert who(held, query) == expected


@pytest.mark.parametrize(
    "spell",
    [
        "{}".format,
        "CrashID=bp-{}\n".format,
        "(bp-{}).".format,
        "id:{}".format,
        "https://crashes.example.com/crashes/{}".format,
        "{}.dmp".format,
        "C:\\dumps\\{}.dmp.gz".format,
        "Crash ID:\tbp-{}".format,
        "CrashID:{}".format,
        "crash_id={}!".format,
        f"https://example.com/{uuid.UUID(int=1)}/{{}}?tab=1#top".format,
        lambda crash: f"\u2018{crash[:8]}\u2026\u2019",
        lambda crash: crash.upper(),
        lambda crash: crash.replace("-", ""),
        lambda crash: crash[:8],
        lambda crash: f"bp-{crash[:13]}*",
    ],
)
def test_whatever_a_ticket_holds_of_an_id_finds_the_crash(held, spell):
    assert who(held, spell(held.ids["cat"])) == "cat"


def test_a_crash_is_read_by_a_prefix_or_its_reporters_id(held):
    for text in held.ids["fay"][:8], f"CrashID=bp-{held.ids['fay']}", REPORT.replace("-", ""):
        assert ask(held.server, f"crashes/{text}")["id"] == held.ids["fay"]
    assert "4 digits" in refusal(held.server, f"crashes/{held.ids['fay'][:3]}", 404)


def test_an_id_that_fits_two_crashes_reads_neither(server):
    report = str(uuid.uuid4())
    for product in "AB":
        parts = ("product", product), dump_part(json_snapshot(), f"{report}.dmp")
        submit(server, *form(*parts))
    settle(server)
    assert "2 crashes" in refusal(server, f"crashes/{report}", 409)
    assert len(found(server, report)) == 2


@pytest.mark.parametrize(
    ("before", "mistake", "after", "advice"),
    [
        ("os:linux ", "verison:1.0", " x", "did you mean version?"),
        ("é ", "-fuction:load", "", "did you mean function?"),
        ("", "version:", " 1.0", "no space"),
        ("a ", 'signature:"load | main', "", "not closed"),
        ("", "since:7", "", "7d"),
        ("", "since:2024-02-30", "", "a date"),
        ("", "until:31/01/2024", "", "2026-01-31"),
        ("", "date:2024-02..2024-01", "", "the earlier first"),
        ("", "missing_symbols:yes", "", "true, false"),
        ("", "status:closed", "", "resolved"),
        ("", "group:abc", "", "a number"),
        ("", "before:6M", "", "180d"),
        ("", "-id:ticket-7", "", "a UUID"),
        ("", 'version:>""', "", "takes a version"),
        ("NOT ", "(a", " OR b)", "brackets"),
        ("", "-(f(x)", " OR os:linux)", "brackets"),
        ("", "Crash ID:", "", "nothing here"),
        ("a ", '" "', "", "nothing here"),
        ("", "version:>1.*", "", "no *"),
        ("a ", "-", " b", "nothing here"),
        ("a ", '""', "", "nothing here"),
        ("", "OR", " a", "missing"),
        ("a ", "OR", "", "missing"),
        ("a OR ", "AND", " b", "missing"),
        ("a " * 32, "b", "", "at most 32"),
    ],
)
def test_a_mistake_is_pointed_at(held, before, mistake, after, advice):
    for route in "crashes", "groups":
        reply = request(held.server, route, q=before + mistake + after)
        detail = problem(reply, 400)
        assert advice in detail
        assert f"character {len(before) + 1} ({mistake})" in detail
        assert (reply.json()["position"], reply.json()["length"]) == (len(before), len(mistake))


def test_a_field_that_no_crash_has_finds_nothing_and_says_so(held):
    for query, advice in (
        ("colour:red", "'colour'"),
        ("emial:x", "email?"),
        ("annotation.id:1", "user.id?"),
    ):
        page = ask(held.server, "crashes", q=query)
        assert page["total"] == 0
        assert advice in page["warning"]
    assert "warning" not in ask(held.server, "crashes", q="email:nobody")
    erasing = held.server.request("POST", "/api/v1/delete", '{"q": "-emial:x"}')
    assert "did you mean email?" in problem(erasing, 409)
    assert "4096" in refusal(held.server, "crashes", q="a" * 4097)


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ("arch:x86_64", "try amd64"),
        ("os:linux,android", "try android, linux"),
        ("signal:11", "sigsegv"),
        ("version:<latest", "earlier or later"),
        ("version:v1.9.0", "try 1.9"),
        ("product:Dmeo", "try Demo"),
        ("group:999", "no group has the id 999"),
    ],
)
def test_a_value_that_no_crash_has_gets_a_warning_and_erases_nothing(held, slip, advice):
    page = ask(held.server, "crashes", q=slip)
    assert page["total"] == 0
    assert advice in page["warning"]
    order = json.dumps({"q": f"-{slip} colour:red OR *"})
    assert advice in problem(held.server.request("POST", "/api/v1/delete", order), 409)


@pytest.mark.parametrize(
    "term", ["-email:nobody", "-function:prase", "-signature:prase", "-assignee:nobody", "-prase"]
)
def test_a_negation_that_spares_no_crash_erases_nothing(held, term):
    assert "warning" not in ask(held.server, "crashes", q=term)
    order = json.dumps({"q": f"-status:ignored {term}"})
    refused = problem(held.server.request("POST", "/api/v1/delete", order), 409)
    assert f"the term {term} leaves out no crash" in refused


def test_a_hash_is_compared_only_within_its_product(server):
    old = send(server, version="3f2a9c1")
    settle(server)
    send(server, version="b71e0d4")
    send(server, product="Other", version="9.0")
    settle(server)
    assert found(server, "version:<b71e0d4") == {old}


def test_a_value_is_found_without_the_space_around_it(server):
    crash = send(server, version="1.0\n", serial="SN1\r\n", email=" ann@example.com")
    settle(server)
    for query in "version:1.0", "serial:SN1", 'serial:"SN1 "', "email:ann@example.com":
        assert found(server, query) == {crash}, query


def test_free_text_finds_whole_words_in_prose(server):
    ann = send(server, comments="I am user 4711 (ann@example.com).")
    send(server, comments="joann@example.com, user 14711 or 47110")
    kei = send(server, comments="印刷中にフリーズしました")
    settle(server)
    assert found(server, "ann@example.com") == found(server, "4711") == {ann}
    assert found(server, "フリーズ") == {kei}


def test_the_fields_are_listed_for_completion(held):
    names, cursor = [], ""
    while cursor is not None:
        page = ask(held.server, "fields", limit=7, cursor=cursor)
        names += [field["name"] for field in page["items"]]
        cursor = page["next"]
    assert len(names) == len(set(names)) == page["total"]
    assert {"function", "since", "email", "user.id", "annotation.status"} <= set(names)


def test_a_crash_comes_with_its_group(held):
    (crash,) = ask(held.server, "crashes", q="bob OR 4711")["items"]
    assert crash["group"]["status"] == "open"
    assert crash["group"] == ask(held.server, f"crashes/{crash['id']}")["group"]
    assert who(held, f"group:{crash['group']['id']}") == "bob"
    assert who(held, "group:999") == ""


def test_a_long_value_is_found_whole(server):
    crash = send(server, blob="é" * 3000)
    settle(server)
    assert found(server, "blob:" + "é" * 1500) == {crash}


def test_keys_over_the_quota_are_found_and_add_no_field(tmp_path):
    with Server(tmp_path, "--open-submit", "--quota-keys", 1) as server:
        keys = {f"key{number}": f"value{number}" for number in range(5)}
        crash = submit(server, json_snapshot(annotations=keys), {"Authorization": None})
        settle(server)
        assert all(found(server, value) == {crash} for value in keys.values())
        assert all(found(server, f"{key}:{value}") == {crash} for key, value in keys.items())
        assert found(server, "key3:value4") == set()
        assert len(sql(server, "SELECT DISTINCT name FROM postings WHERE kind = 0")) == 2


def test_search_follows_a_report_that_is_made_again(server):
    crash = send(server)
    settle(server)
    assert found(server, "missing_symbols:true -function:*") == {crash}
    upload(server)
    assert found(server, "missing_symbols:false function:parse_row") == {crash}
    assert found(server, "missing_symbols:true") == set()
    assert sql(server, "SELECT uses FROM shapes UNION ALL SELECT uses FROM releases") == [(1,)] * 2


def test_random_queries_agree_with_a_reading_of_every_crash(server):
    """With enough crashes for several rows of the ledger, and for common terms to be skipped."""
    rng, now = random.Random(6), int(time.time())
    upload(server)
    choices = {
        "version": ["1.0", "1.1", "2.0"],
        "os": ["linux", "android"],
        "channel": ["beta", "stable", "stable", "stable 2"],
        "user": [f"u{number}" for number in range(200)],
    }
    crashes = {}
    for _ in range(1100):
        fields = {key: rng.choice(values) for key, values in choices.items()}
        stack, age = [rng.choice([PAGE, FONT]), rng.choice([LOAD, SAVE])], rng.randrange(20)
        crash = send(server, *stack, time=now - age * DAY - DAY // 2, **fields)
        crashes[crash] = {k: [v] for k, v in fields.items()} | {"function": stack, "age": age}
    settle(server)
    choices["function"] = [PAGE, FONT, LOAD, SAVE]

    def clause():
        sign, key = rng.choice(["", "", "-"]), rng.choice([*choices, "since"])
        if key == "since":
            days = rng.randrange(22)
            return f"{sign}since:{days}d", lambda c: (c["age"] < days) != bool(sign)
        value = rng.choice(choices[key])
        cut = rng.randrange(len(value))
        value = rng.choice([value, value, f"{value[:cut]}*", f"*{value[cut:]}"])
        has_main = key == "function" and fnmatch.fnmatchcase("main", value)
        return (
            f'{sign}{key}:"{value}"',
            lambda c: (has_main or bool(fnmatch.filter(c[key], value))) != bool(sign),
        )

    for _ in range(120):
        terms = [[clause() for _ in range(rng.choice([1, 1, 2]))] for _ in range(rng.randint(1, 3))]
        query = " ".join(" OR ".join(text for text, _ in term) for term in terms)
        expected = [
            crash
            for crash, fields in reversed(crashes.items())
            if all(any(holds(fields) for _, holds in term) for term in terms)
        ]
        first = ask(server, "crashes", q=query, limit=20)
        second = first["next"] and ask(server, "crashes", q=query, limit=20, cursor=first["next"])
        listed = first["items"] + (second["items"] if second else [])
        assert [crash["id"] for crash in listed] == expected[:40], query
        assert first["total"] == ask(server, "groups", q=query)["crashes"] == len(expected), query

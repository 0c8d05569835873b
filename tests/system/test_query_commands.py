"""`unspool search`, `top`, `compare` and `symbols missing`, against a real server."""

import json
import re
import unicodedata

import pytest
from cli_kit import on_terminal
from daemon import Server
from harness import documents, unspool
from made_up import Program
from search_kit import FLUSH, FONT, FUNCTIONS, PAGE, PARSE, ask, send, upload
from server_kit import settle

DAY, MARCH = 86400, 1709294400
BARE = Program("bare", FUNCTIONS)
HOSTILE = "日本語\x1b[2J\n" + "長" * 60


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    counts = {
        "1.0": {PARSE: 20, PAGE: 20},
        "1.1": {PARSE: 20, FONT: 22},
        "1.2": {PARSE: 20, FONT: 20},
        "1.3": {PARSE: 2},
    }
    with Server(tmp_path_factory.mktemp("queries")) as server:
        upload(server)
        for day, (version, bugs) in enumerate(counts.items()):
            for function, count in bugs.items():
                for n in range(count):
                    time = MARCH + day * DAY
                    send(server, function, version=version, time=time, install_id=f"i{n % 3}")
        odd = {"product": "My App", "version": HOSTILE, "place": "C:\\Program Files\\"}
        server.odd = send(server, FLUSH, time=MARCH + 9 * DAY, os="android", **odd)
        send(server, program=BARE, product="Bare", version="7", time=MARCH)
        settle(server)
        yield server


@pytest.fixture
def server(filled, monkeypatch):
    monkeypatch.setenv("UNSPOOL_URL", filled.url)
    monkeypatch.setenv("UNSPOOL_TOKEN", filled.token)
    return filled


def rows(*words, **options):
    return [
        re.split(r"  +", line.strip()) for line in unspool(*words, **options).stdout.splitlines()
    ]


def width(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


@pytest.mark.parametrize(
    ("operands", "count"),
    [
        ([], 126),
        (["product:Demo", "version:1.0"], 40),
        (["product:Demo version:1.0"], 40),
        (["product:Demo", "-version:1.0", "-function:render_font"], 42),
        (["-os:Linux"], 1),
        (["--", "-os:Linux"], 1),
        (["product:My App"], 1),
        (['product:"My App"'], 1),
        (["-product:My App"], 125),
        (["place:C:\\Program Files\\"], 1),
        (["function:csv::Writer::flush()", "product:My App"], 1),
        (["version:1.3 OR version:1.2"], 42),
        (["version:1.2 -render_font"], 20),
        (["version:1.3 "], 2),
        (["since:2024-03-03 render_font"], 20),
        (["-message:assertion failed: x > 0"], 126),
        (["nonce:a&q=b#c%41+"], 0),
    ],
)
def test_operands_make_one_query(server, operands, count):
    assert len(unspool("search", "--json", *operands).stdout.splitlines()) == count


def test_an_unset_variable_does_not_widen_a_query(server):
    for command in ["search"], ["delete", "--dry-run"]:
        assert "nothing here" in unspool(*command, "", "product:Demo", status=2).stderr


def test_search_lists_crashes_and_says_how_many_more(server):
    (listed, *_) = ask(server, "crashes", q="version:1.3")["items"]
    heading, first, footer = rows("search", "version:1.3", "--limit", "1")
    assert dict(zip(heading, first, strict=True)) == {
        "ID": listed["id"],
        "CRASHED": "2024-03-04 12:00",
        "PRODUCT": "Demo",
        "VERSION": "1.3",
        "GROUP": str(listed["group"]["id"]),
        "SIGNATURE": "csv::Reader::parse_row",
    }
    assert footer == ["1 of 2 crashes; --limit shows more"]
    assert documents("search", "version:1.3", "--limit", "1") == [listed]
    assert [len(rows("search", *more)) for more in ([], ["--limit", "all"])] == [32, 128]
    done = unspool("search", "product:Demo parse_row")
    assert done.stdout == ""
    assert done.stderr.endswith('no crash matches product:"Demo parse_row"\n')


def test_whatever_a_ticket_holds_shows_its_crash(server):
    odd = server.odd
    forms = f"Crash ID: bp-{odd}.", f"{{{odd.upper()}}}", f"https://example.com/{odd}#top"
    for pasted in odd[:8], odd.replace("-", ""), *forms:
        assert [crash["id"] for crash in documents("search", pasted)] == [odd]
        assert documents("show", pasted)[0]["id"] == odd
    assert unspool("show", "--explain", odd).stdout.count("flush") > unspool(
        "show", odd
    ).stdout.count("flush")
    assert "unspool search" in unspool("show", "someone@example.com", status=2).stderr


@pytest.mark.parametrize(
    "command", [["search"], ["top"], ["compare", "1", "2"], ["export"], ["symbols", "missing"]]
)
def test_a_mistake_is_pointed_at(server, command):
    done = unspool(*command, "日本\x1b", "verison:1.0", "x", status=2)
    said, *marked = done.stderr.splitlines()
    assert "did you mean version?" in said
    assert marked == [r"  日本\x1b verison:1.0 x", "           ^~~~~~~~~~~"]
    assert done.stdout == ""


def test_a_warning_is_shown_once(server):
    warning = ask(server, "crashes", q="-unheard_of:1")["warning"]
    assert unspool("search", "--json", "-unheard_of:1").stderr == f"unspool: {warning}\n"


def test_top_lists_groups(server):
    listed = ask(server, "groups", q="product:Demo")["items"]
    assert documents("top", "product:Demo") == listed
    heading, first, second, footer = rows("top", "product:Demo", "--limit", "2")
    cells = dict(zip(heading, first, strict=True))
    assert re.fullmatch(r"·*[▁-█][·▁-█]*", cells.pop("TREND"))
    assert cells == {
        "GROUP": str(listed[0]["id"]),
        "CRASHES": "62",
        "INSTALLS": "3",
        "FIRST": "2024-03-01 12:00",
        "LAST": "2024-03-04 12:00",
        "STATUS": "open",
        "PRODUCT": "Demo",
        "SIGNATURE": "csv::Reader::parse_row",
    }
    assert second[1] == "42"
    assert footer == ["2 of 3 groups, 124 crashes; --limit shows more"]
    assert documents("top", "--sort", "last-seen")[0]["product"] == "My App"


def test_top_breaks_down_by_fields(server):
    assert rows("top", "function:render_font", "--by", "version", "--by", "os") == [
        ["version", "CRASHES", "SHARE"],
        ["1.1", "22", "52.4%", "█" * 10],
        ["1.2", "20", "47.6%", "█" * 10],
        ["42 crashes"],
        [""],
        ["os", "CRASHES", "SHARE"],
        ["Linux", "42", "100.0%", "█" * 20],
        ["42 crashes"],
    ]
    assert documents("top", "--by", "install_id") == [ask(server, "breakdown", by="install_id")]


@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.parametrize("command", [["search"], ["top"], ["top", "--by", "version"]])
def test_tables_fit_the_terminal_and_cannot_command_it(server, command, columns):
    shown = on_terminal(*command, columns=columns)
    assert "\x1b" not in shown
    assert 30 < max(map(width, shown.splitlines())) <= columns
    assert command == ["top"] or re.search(r"日本語.*…", shown)


def test_compare_can_gate_a_release(server):
    lines = rows("compare", "1.0", "1.1", "product:Demo", status=3)
    assert lines[0] == ["Demo 1.0 (40 crashes) to 1.1 (42 crashes)"]
    assert [line[:1] + line[2:] for line in lines if line[0] in ("new", "gone")] == [
        ["new", "0.0%", "(0)", "52.4%", "(22)", "open", "render_font"],
        ["gone", "50.0%", "(20)", "0.0%", "(0)", "open", "render_page"],
    ]
    assert lines[-1][0].startswith("Worse: 1 group")
    assert rows("compare", "1.1", "1.2")[-1][0].startswith("No worse: ")
    assert rows("compare", "1.2", "1.3", status=4)[-1][0].startswith("Too little data: 1.3 has 2")
    assert documents("compare", "1.0", "1.1", status=3)[0]["verdict"] == "worse"
    assert "0.9" in unspool("compare", "0.9", "1.0", status=1).stderr


def test_missing_symbols_are_ranked(server):
    table = [["CRASHES", "MODULE", "ID"], ["1", "bare", BARE.code_id], ["1 module"]]
    assert rows("symbols", "missing") == table
    printed = unspool(
        "symbols", "--json", "--server", server.url, "missing", "-product:Demo"
    ).stdout
    assert json.loads(printed)["debug_id"] == BARE.debug_id
    assert "lacks symbols" in unspool("symbols", "missing", "product:Demo").stderr


@pytest.mark.parametrize(
    "words",
    [
        ["search", "--limit", "-1"],
        ["search", "--since", "7d"],
        ["top", "--sort", "size"],
        ["top", "--sort", "count", "--by", "os"],
        ["compare", "1.0"],
        ["compare", "1.0", "1.0"],
        ["symbols", "pin"],
    ],
)
def test_misuse(words):
    assert "--help" in unspool(*words, status=2).stderr

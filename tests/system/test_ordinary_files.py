"""However an editor or a shell saved a text file, it means the same, or the cause is named."""

import json
import os
import re

import pytest
from capture_library_kit import build, preloaded
from costly_inputs import BASE, HEAP, PC, STACK, chain, minidump, words
from daemon import Server
from elf_maker import BUILD_ID
from harness import UNSPOOLD, run, unspool, walk
from sentry_kit import dump_item, envelope, item, send
from server_kit import SYMBOLS, UNWIND, dump_part, form, problem, submit
from snapshots import write
from sym_kit import DEBUG_ID

pytest_plugins = ["server_fixtures"]

SYM = f"""MODULE Linux x86_64 {DEBUG_ID} café
INFO CODE_ID {BUILD_ID.hex()}
FILE 0 /home/zoë/表.c
INLINE_ORIGIN 0 größe
FUNC 1000 af 0 naïve
INLINE 0 7 0 0 1000 a
1000 af 12 0
FUNC fa00 1f 0 main
fa00 1f 30 0
STACK CFI INIT 1000 af .cfa: $rsp 8 + .ra: .cfa -8 + ^
STACK CFI 1001 .cfa: $rsp 16 +
STACK CFI INIT fa00 1f .cfa: $rsp 8 + .ra: .undef
PUBLIC fb00 0 last
"""
SNAPSHOT = f"""{{
  "arch": "amd64",
  "signal": {{"number": 11, "code": 1, "address": "0xabc"}},
  "threads": [{{"registers": {{"rip": "{PC:#x}", "rsp": "{STACK:#x}"}}}}],
  "modules": [{{"path": "/opt/日本/café", "base": "{BASE:#x}", "size": "0xff000",
                "build_id": "{BUILD_ID.hex()}"}}],
  "memory": [{{"address": "{STACK:#x}", "base64": "AAAAAAAAAAAK+gAQAAAAAA=="}}]
}}
"""
STACK_OF_CAFE = [
    ("größe", "/home/zoë/表.c", 12),
    ("naïve", "/home/zoë/表.c", 7),
    ("main", "/home/zoë/表.c", 30),
]
PERF_MAP = f"{HEAP:#x} 0xa0 JS:*lädt /srv/表.js:12:3\n{HEAP + 0xA0:x} f0 außen\n"
GENERATED = minidump(1, chain([HEAP + 0xA1]), pc=HEAP + 1)
RULES = "# Zoë's\nhelper größe\nhelper naïve\n"


def shouted(text):
    return re.sub(r"(?<!\.)\b(0x[0-9a-f]+|[0-9a-f]{2,})\b", lambda found: found[0].upper(), text)


SPELLINGS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "all at once": lambda text: "\ufeff\r\n" + shouted(text).rstrip().replace("\n", "\r\n\r\n"),
}


@pytest.fixture(params=SPELLINGS)
def spell(request):
    return lambda text: SPELLINGS[request.param](text).encode()


def save(folder, name, contents):
    (folder / "Zoë's 文件").mkdir(exist_ok=True)
    return write(folder / "Zoë's 文件" / name, contents)


def places(report):
    frames = report["crashing_thread"]["frames"]
    calls = (call for frame in frames for call in [*frame["inlines"], frame])
    return [(call["function"], call["file"], call["line"]) for call in calls]


def assert_is_of_cafe(report):
    assert (places(report), report["warnings"]) == (STACK_OF_CAFE, [])
    assert report["crashing_thread"]["stop_reason"] == "end_of_stack"
    assert (report["modules"][0]["filename"], report["crash_info"]["address"][-3:]) == (
        "café",
        "abc",
    )


def test_symbols_snapshot_and_rules_by_the_cli(tmp_path, spell):
    symbols = save(tmp_path, "café.sym", spell(SYM))
    options = "--symbols", symbols.parent, "--grouping-rules", save(tmp_path, "r", spell(RULES))
    done = unspool("walk", "--json", *options, save(tmp_path, "ü.json", spell(SNAPSHOT)))
    assert_is_of_cafe(report := json.loads(done.stdout))
    assert (report["signature"], done.stderr) == ("main", "")


def test_symbols_snapshot_rules_and_token_by_the_server(tmp_path, spell):
    token = save(tmp_path, "admin-token", spell("Secret" * 6 + "\n"))
    with Server(token.parent, "--grouping-rules", write(tmp_path / "ü", spell(RULES))) as server:
        server.token = "Secret" * 6
        (held,) = server.request("POST", f"{SYMBOLS}?name=caf%C3%A9.sym", spell(SYM)).json()[
            "items"
        ]
        assert (held["code_id"], held["warnings"]) == (BUILD_ID.hex(), [])
        assert_is_of_cafe(report := server.crash(submit(server, spell(SNAPSHOT))))
        assert report["signature"] == "main"
        request = json.dumps(
            {"memoryMap": [["café", DEBUG_ID]], "stacks": [[[0, 0xFA00]]]}, indent=1
        )
        (result,) = server.request("POST", "/symbolicate/v5", spell(request)).json()["results"]
        assert result["stacks"][0][0]["function"] == "main"


def test_blank_lines_cast_no_doubt_on_a_rule(tmp_path, spell):
    """A rule beside a damaged line is not believed when it leads to code with no symbols."""
    dump = write(tmp_path / "dump", minidump(1, words([1, BASE + 0x800, BASE + 0xFA0A])))
    thread = walk(dump, write(tmp_path / "app.sym", spell(SYM)))["crashing_thread"]
    assert (thread["frames"][1]["module_offset"], thread["frames"][1]["trust"]) == (
        "0x00000000000007ff",
        "cfi",
    )


def test_a_damaged_line_is_told_by_its_true_number(tmp_path):
    path = write(tmp_path / "app.sym", b"\n\n" + SYM.replace("FUNC fa00", "\nFUNC ?").encode())
    assert "line 11" in unspool("lookup", path, "0").stderr


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data")) as running:
        yield running


def with_perf_map(folder, server, contents):
    """The reports of the CLI and of the server."""
    path, dump = save(folder, "perf-1.map", contents), write(folder / "dump", GENERATED)
    body = form(("a", path.name, contents), dump_part(GENERATED + contents))  # so no resend
    done = unspool("walk", "--json", "--attach", path, dump)
    return json.loads(done.stdout), server.crash(submit(server, *body))


def test_a_perf_map(tmp_path, shared_server, spell):
    for report in with_perf_map(tmp_path, shared_server, spell(PERF_MAP)):
        assert [place[:2] for place in places(report)] == [("lädt", "/srv/表.js"), ("außen", None)]
        assert report["warnings"] == []


@pytest.mark.parametrize(
    "contents", [PERF_MAP.encode("utf-16"), PERF_MAP.replace("\n", "\r").encode()], ids=["16", "cr"]
)
def test_a_perf_map_that_is_not_read(tmp_path, shared_server, contents):
    for report in with_perf_map(tmp_path, shared_server, contents):
        assert "in UTF-8, and end in LF or CRLF" in report["warnings"][0]
        assert places(report)[0] == (None, None, None)


def test_source_links(shared_server, spell):
    link = {"product": "Café", "prefix": "/home/zoë/", "url": "https://git.example/{file}"}
    body = spell(json.dumps({"items": [link]}, indent=1, ensure_ascii=False))
    assert shared_server.request("PUT", "/api/v1/source-links", body).json()["items"] == [link]


def test_an_envelope_with_a_byte_order_mark(shared_server):
    body = envelope(item("event", {"release": "café@1"}), dump_item(minidump()))
    report = shared_server.crash(send(shared_server, "\ufeff".encode() + body + b"\r\n"))
    assert (report["annotations"]["product"], report["warnings"]) == ("café", [])


def test_addresses_on_standard_input(tmp_path, spell):
    path = write(tmp_path / "app.sym", SYM.encode())
    done = unspool("lookup", "--json", path, "-", input=spell("0x100a\nfa0b\n"), text=False)
    assert [json.loads(line)["function"] for line in done.stdout.splitlines()] == ["naïve", "main"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.extra", "ProductName=Café\n"),
        ("a.report.json", '{"annotations":\n{"product": "Café"}}\n'),
    ],
)
def test_annotations_beside_a_dump(tmp_path, spell, name, text):
    folder = save(tmp_path, "a.dmp", minidump()).parent
    write(folder / name, spell(text))
    assert walk(folder)["annotations"]["product"] == "Café"
    write(folder / name, text.encode("utf-16"))
    assert f"{name} is in UTF-16" in unspool("walk", folder, status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_called_that(tmp_path, shared_server, encoding):
    def spell(text):
        return f"\ufeff{text}".encode(encoding)

    sym, rules = write(tmp_path / "sym", spell(SYM)), write(tmp_path / "rules", spell(RULES))
    snapshot = write(tmp_path / "json", spell(SNAPSHOT))
    clean, data = write(tmp_path / "clean", SYM.encode()), tmp_path / "data"
    token = save(tmp_path, "admin-token", spell("Secret" * 6))
    for command in (
        ("walk", snapshot),
        ("lookup", sym, "0"),
        ("lookup", clean, "-"),
        ("walk", "--grouping-rules", rules, snapshot),
    ):
        done = unspool(*command, input=spell("1000\n"), text=False, status=None)
        assert done.returncode > 0 and b"UTF-16" in done.stderr, command
    for options in ("--data", data, "--grouping-rules", rules), ("--data", token.parent):
        done = run(UNSPOOLD, "--listen", "127.0.0.1:0", *options, status=None)
        assert done.returncode > 0 and "UTF-16" in done.stderr, options
    for route, text in (SYMBOLS, SYM), (UNWIND, SNAPSHOT):
        reply = shared_server.request("POST", route, spell(text))
        assert reply.status in (415, 422) and "UTF-16" in reply.json()["detail"]
    reply = shared_server.request("PUT", "/api/v1/source-links", spell('{"items": []}'))
    assert "not JSON in UTF-8" in problem(reply, 400)


def test_settings_from_a_file_with_crlf_stop_the_programs(tmp_path):
    """A shell leaves the CR on each value, and the folder would have been another."""
    done = run(
        UNSPOOLD,
        "--listen",
        "127.0.0.1:0",
        env=os.environ | {"UNSPOOL_DATA": f"{tmp_path}/data\r"},
        status=2,
    )
    assert "UNSPOOL_DATA ends in a carriage return" in done.stderr
    assert list(tmp_path.iterdir()) == []
    done = unspool("top", env=os.environ | {"UNSPOOL_URL": "http://127.0.0.1:1\r"}, status=2)
    assert "not CRLF" in done.stderr


def test_settings_from_a_file_with_crlf_serve_the_library(tmp_path):
    program, spool = build(tmp_path / "simple", "simple.c"), tmp_path / "spül"
    settings = {"UNSPOOL_SPOOL": spool, "UNSPOOL_MAX_DUMPS": 5, "UNSPOOL_ANNOTATE_user": "Zoë"}
    outcome = preloaded(spool, program, variables={k: f"{v}\r" for k, v in settings.items()})
    assert (walk(outcome.dump)["annotations"]["user"], outcome.stderr) == ("Zoë", "")

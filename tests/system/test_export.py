"""`unspool export`, against real servers."""

import csv
import gzip
import io
import os
from pathlib import Path

import pytest
from batch_kit import submit_all
from cli_kit import on_terminal, relay
from daemon import Server
from harness import documents, unspool
from search_kit import APP, LOAD, MAIN, PARSE, send, upload
from server_kit import CRASHES, download, dump_part, form, settle, submit, total

pytest_plugins = ["server_fixtures"]


def table(*words):
    text = unspool("export", *words, text=False).stdout.decode()
    assert text.endswith("\r\n")
    return list(csv.reader(io.StringIO(text, newline=""), strict=True))


def files_under(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())


def test_json_lines_are_whole_reports(remote):
    ids = [send(remote, version=f"1.{n % 2}", note="one\u2028line") for n in range(20)]
    settle(remote)
    reports = [remote.crash(crash) for crash in reversed(ids[1::2])]
    assert documents("export", "version:1.1") == reports
    assert documents("export", "version:1.1", "--limit", "3") == reports[:3]
    assert unspool("export", "--output", "all.jsonl").stdout == ""
    assert Path("all.jsonl").read_text() == unspool("export").stdout


@pytest.mark.large
def test_a_long_export_is_read_to_its_end(remote):
    ids = submit_all(remote, lambda n: submit(remote, APP.snapshot([PARSE, MAIN], n=str(n))), 1100)
    assert sorted(table("--columns", "id")[1:]) == sorted([crash] for crash in ids)
    assert len(documents("export", "--limit", "1050")) == 1050


def test_csv_has_the_chosen_columns(remote):
    upload(remote)
    report = remote.crash(send(remote, time=1709294400, GPU="nv", status="mine", install_id="i1"))
    unspool("export", "--output", "usual.csv")
    assert Path("usual.csv").read_bytes().decode() == (
        "id,crashed_at,product,version,install_id,group,status,signature\r\n"
        f"{report['id']},2024-03-01T12:00:00Z,Demo,1.0,i1,{report['group']['id']},open,"
        "csv::Reader::parse_row\r\n"
    )
    chosen = ["--columns", "signal, reason,os,arch", "--columns", "gpu,status,annotation.status"]
    assert table(*chosen) == [
        ["signal", "reason", "os", "arch", "gpu", "status", "annotation.status"],
        ["SIGSEGV", "SIGSEGV / SEGV_MAPERR", "Linux", "amd64", "nv", "open", "mine"],
    ]
    assert table("--columns", "gpus") == [["gpus"], [""]]
    assert "'gpus' is empty" in unspool("export", "--columns", "gpus").stderr
    assert table("--columns", "id", "version:9") == [["id"]]


def test_the_message_column_has_what_a_search_by_message_finds(remote):
    remote.crash(send(remote, message="out of bounds"))
    assert table("--columns", "message", "message:bounds") == [["message"], ["out of bounds"]]


def test_a_cell_stays_text(remote):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\uff1d1", '=A("a","b")']
    plain = ['say "é"', "a,b", "two\r\nlines", "a;=1", "1-1", "\x1b[2J"]
    for text in formulas + plain:
        send(remote, **{"=note": text})
    settle(remote)
    heading, *cells = table("--columns", "=note")
    assert heading == ["'=note"]
    assert [cell for (cell,) in reversed(cells)] == [f"'{text}" for text in formulas] + plain
    assert '"a;=1"' in unspool("export", "--columns", "=note").stdout
    assert "\x1b[2J" not in on_terminal("export", "--columns", "=note")


def test_a_file_appears_whole_or_not_at_all(remote):
    kept, lost = send(remote), send(remote)
    settle(remote)
    Path("out.jsonl").write_text("earlier")
    unspool("export", "--output", "out.jsonl", "verison:1", status=2)
    with relay(remote, lambda path: lost in path and (500, {})) as url:
        done = unspool("export", "--server", url, "--output", "out.jsonl", status=1)
    assert done.stderr == f"unspool: {lost}: not now\n"
    assert (sorted(os.listdir()), Path("out.jsonl").read_text()) == (
        ["data", "out.jsonl"],
        "earlier",
    )
    assert "cannot write no/out" in unspool("export", "--output", "no/out", status=1).stderr

    with relay(remote, lambda path: lost in path and (404, {})) as url:
        done = unspool("export", "--server", url, "--output", "out.jsonl")
    assert "left out 1 crash," in done.stderr
    assert [kept in line for line in Path("out.jsonl").read_text().splitlines()] == [True]


def test_dumps_move_to_another_server_with_all_that_came_with_them(remote, simple):
    names = ["app.log", "-rf", ".hidden", "a b?#%41\x1b.txt", "a_b__.txt", "é" * 120]
    parts = [(f"file{n}", name, b"%d" % n) for n, name in enumerate(names)]
    fields = [("product", "Shop"), ("version", "2.0"), ("email", "a@example.com")]
    first = submit(remote, *form(dump_part(simple.dump), *fields, *parts))
    packed = gzip.compress(APP.snapshot([PARSE, LOAD, MAIN]))
    headers = {"Unspool-Import": "2024-03-01T12:00:00Z"}
    second = remote.request("POST", f"{CRASHES}?serial=7", packed, headers).json()["id"]
    settle(remote)

    assert unspool("export", "--output", "out/").stdout == "2 crashes in out/\n"
    saved = files_under("out")
    assert {name for name in saved if "/" not in name} == {
        f"{first}.dmp",
        f"{first}.report.json",
        f"{second}.json.gz",
        f"{second}.report.json",
    }
    attached = os.listdir(f"out/attachments/{first}")
    assert "app.log" in attached and len(attached) == len(names)
    assert all(name.isascii() and name.isprintable() and name[0].isalnum() for name in attached)
    assert Path(f"out/{first}.dmp").read_bytes() == simple.dump
    assert Path(f"out/{second}.json.gz").stat().st_mtime == 1709294400

    Path(f"out/attachments/{first}/app.log").unlink()
    asked = []
    with relay(remote, asked.append) as url:
        again = documents("export", "--server", url, "--output", "out")
    assert [crash["already_there"] for crash in again] == [True, True]
    assert [path for path in asked if path.count("/") > 4] == [
        f"{CRASHES}/{first}/attachments/app.log"
    ]
    assert files_under("out") == saved

    assert [crash["already_held"] for crash in documents("submit", "out")] == [True, True]
    assert total(remote) == 2

    Path(f"out/.{first}.dmp.a1B2c3").write_bytes(simple.dump[:-9])  # from a run that was cut off
    for name in saved:  # as a copy would leave them
        os.utime(f"out/{name}")
    with Server("other") as other:
        reach = ["--server", other.url, "--token", other.token]
        unspool("submit", *reach, "out")
        settle(other)
        assert total(other) == 2
        for crash in first, second:
            before, (after,) = remote.crash(crash), documents("show", *reach, crash)
            for member in "received", "crashed_at", "annotations", "attachments", "threads":
                assert after[member] == before[member]
            assert download(other, after["id"]) == download(remote, crash)


def test_dumps_need_leave_to_download(remote):
    send(remote), send(remote)
    settle(remote)
    token = remote.issue("read")["token"]
    done = unspool("export", "--token", token, "--format", "dumps", "--output", "out", status=1)
    (line,) = done.stderr.splitlines()
    assert "download" in line
    assert files_under("out") == []


def test_a_damaged_report_is_not_taken_for_none(remote):
    crash = send(remote)
    settle(remote)
    unspool("export", "--output", "out/")
    Path(f"out/{crash}.report.json").write_text('{"id": ')
    assert "report.json is no JSON" in unspool("submit", "out", status=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        ["--format", "xml"],
        ["--format", "dumps"],
        ["--format", "jsonl", "--columns", "id"],
        ["--columns", "id,,os"],
        ["--format", "csv", "--json"],
        ["--output", ""],
    ],
)
def test_misuse(words):
    assert "--help" in unspool("export", *words, status=2).stderr

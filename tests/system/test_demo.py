"""`make demo`: in a pipe with one compiler, and on a terminal with the other."""

import contextlib
import os
import pty
import re
import signal
import socket
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from daemon import PATIENCE, eventually
from harness import BUILD, ROOT, documents, run, unspool

DEMO = ["sh", ROOT / "demo" / "demo.sh", BUILD]
OVERFLOW = "count_album | count_children (stack overflow)"
DIAGNOSES = {
    "read_orientation": "null_dereference",
    "northernmost_first": "null_dereference",
    "journal_append": "assertion",
    OVERFLOW: "stack_overflow",
    "close_export": "heap_corruption",
    "estimate_time_left": "division_by_zero",
    "draw_caption": "stack_smashing",
    "upload_texture": "bad_access",
    "scan_card": "bus_error",
    "capitalize_name": "read_only_write",
}


def environment(folder, compiler):
    stray = {"UNSPOOL_OPEN_SUBMIT": "meant for another server"}
    return os.environ | stray | {"TMPDIR": str(folder), "CC": compiler, "NO_COLOR": "1"}


def check_first_backtrace(shown):
    backtrace = shown.split("$ unspool submit")[1].split("\n# ")[0]
    assert re.search("in_euros.*largest_first.*qsort.*rank_invoices.*close_books", backtrace, re.S)
    source = (ROOT / "demo" / "ledger.c").read_text().splitlines()
    (line,) = (n for n, text in enumerate(source, 1) if "->to_euros" in text)
    assert f"ledger.c:{line}" in backtrace


def test_in_a_pipe_it_prints_the_bugs_and_cleans_up(tmp_path):
    shown = run(*DEMO, env=environment(tmp_path, "gcc")).stdout
    check_first_backtrace(shown)
    top = shown.split("$ unspool top")[1]
    signatures = re.findall(r" Shoebox +(.*?)(?:\+0x\w+)?$", top, re.M)
    assert sorted(signatures) == sorted([*DIAGNOSES, "libfilmgrain.so"])
    assert "Ctrl-C" not in shown
    assert not list(tmp_path.iterdir())


@contextlib.contextmanager
def demo_on_a_terminal(env):
    """Yields the process, its terminal, and what it showed before it settled down to wait."""
    terminal, far_end = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *DEMO], stdin=far_end, stdout=far_end, stderr=far_end, env=env
    )
    os.close(far_end)
    try:
        shown = b""
        while not re.search(rb"\nOpen \S+\r\n", shown):
            try:
                shown += os.read(terminal, 65536)
            except OSError:
                pytest.fail(f"the demo ended early: {shown.decode()}")
        yield process, terminal, shown.decode().replace("\r\n", "\n")
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        os.close(terminal)


def groups(*query):
    return {group["signature"]: group for group in documents("top", "product:Shoebox", *query)}


def latest_report(signature):
    (crash,) = documents("search", "--limit", "1", f'signature:"{signature}"')
    return documents("show", crash["id"])[0]


def check_bugs():
    assert {name: latest_report(name)["diagnosis"]["kind"] for name in DIAGNOSES} == DIAGNOSES
    for caller in "import_photo", "show_photo":
        assert "read_orientation" in groups(f"function:{caller}")
    threads = latest_report("upload_texture")["threads"]
    assert [thread["thread_name"] for thread in threads].count("thumbnailer") == 17
    everywhere, on_exfat = groups(), groups("filesystem:exfat")
    assert on_exfat["journal_append"]["count"] > 0.8 * everywhere["journal_append"]["count"]


def check_dates():
    crashes = documents("search", "product:Shoebox")
    assert 500 < len(crashes) < 1500
    assert len({crash["install_id"] for crash in crashes}) > 200
    times = [datetime.fromisoformat(crash["crashed_at"]) for crash in crashes]
    assert len({time.date() for time in times}) >= 30
    assert datetime.now(UTC) - min(times) < timedelta(days=31)
    assert groups().keys() - groups("before:2d").keys() == {"capitalize_name"}


def check_triage():
    assert groups("status:resolved").keys() == {OVERFLOW}
    assert groups("status:ignored").keys() == {"scan_card"}
    assert groups("status:regressed").keys() == {"close_export"}
    assert groups("assignee:storage").keys() == {"journal_append"}


def check_comparison():
    (comparison,) = documents("compare", "2.4.1", "2.5.0", status=3)
    expected = {"new": "northernmost_first", "worse": "upload_texture", "gone": OVERFLOW}
    for kind, signature in expected.items():
        changes = [change for change in comparison[kind] if change["is_significant"]]
        assert signature in [change["signature"] for change in changes]


def check_the_plug_in_mends(plug_in):
    assert "libfilmgrain.so" in unspool("symbols", "missing").stdout
    unspool("symbols", "upload", plug_in)
    eventually(lambda: not groups("missing_symbols:true"))
    assert groups().keys() == {*DIAGNOSES, "sample_grain"}


def test_on_a_terminal_it_serves_a_month_of_crashes_until_ctrl_c(tmp_path, monkeypatch):
    with demo_on_a_terminal(environment(tmp_path, "clang")) as (process, terminal, shown):
        check_first_backtrace(shown)
        address = urlsplit(re.search(r"^Open (\S+)$", shown, re.M)[1])
        assert re.fullmatch(r"sign-in=\w+", address.fragment)
        token_file = Path(re.search(r"admin token is in (.*)", shown)[1])
        monkeypatch.setenv("UNSPOOL_URL", f"http://{address.netloc}")
        monkeypatch.setenv("UNSPOOL_TOKEN", token_file.read_text().strip())
        check_bugs()
        check_dates()
        check_triage()
        check_comparison()
        check_the_plug_in_mends(re.search(r"^/.*/libfilmgrain\.so$", shown, re.M)[0])

        os.write(terminal, b"\x03")
        assert process.wait(PATIENCE) == 0
    assert not list(tmp_path.iterdir())
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((address.hostname, address.port))

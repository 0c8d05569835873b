"""What the tests of whole data folders share: the kept ones, and all that a server says of one."""

import hashlib
import json
import os
import signal
import sqlite3
import subprocess
import tarfile
from contextlib import closing, contextmanager
from urllib.parse import quote

from harness import ROOT, UNSPOOLD, run
from server_kit import CRASHES, SYMBOLS, download
from triage_kit import GROUPS, call

KEPT_FOLDERS = sorted((ROOT / "tests/data_folders").glob("*.tar.xz"))
SEARCHES = [
    "function:fault",
    "function:parse_row",
    "module:app",
    "signal:SIGSEGV",
    "version:2.0",
    "gpu:llvmpipe",
    '"would not open"',
    "install_id:device-1",
    "missing_symbols:true",
    "state:failed",
    "status:resolved",
    "until:2020-01-01",
]


def unpack(archive, folder):
    """Returns the data folder, and the notes that were made with it."""
    with tarfile.open(archive) as packed:
        packed.extractall(folder)
    for path in folder, *folder.rglob("*"):  # or root would keep the archive's owner
        os.chown(path, os.geteuid(), os.getegid())
    return folder / "data", json.loads((folder / "notes.json").read_text())


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def items(server, route):
    page = call(server, "GET", f"{route}{'&' if '?' in route else '?'}limit=1000")
    assert page["next"] is None
    return page["items"]


def files_of(server, crash):
    if crash.get("dump_has_expired"):
        return {}
    names = ["raw"] + [f"attachments/{quote(file['name'])}" for file in crash["attachments"]]
    return {name: sha256(download(server, crash["id"], name)) for name in names}


def group_of(server, number):
    """Its timeline runs up to now, and so is left out."""
    group = call(server, "GET", f"{GROUPS}/{number}")
    return {name: value for name, value in group.items() if name != "timeline"} | {
        "history": items(server, f"{GROUPS}/{number}/history")
    }


def survey(server):
    """All that a server holds, as its callers see it."""
    listed = items(server, CRASHES)
    crashes = {crash["id"]: call(server, "GET", f"{CRASHES}/{crash['id']}") for crash in listed}
    groups = items(server, f"{GROUPS}?q=status:*")
    return {
        "list": listed,
        "crashes": crashes,
        "files": {crash_id: files_of(server, crash) for crash_id, crash in crashes.items()},
        "groups": [group_of(server, group["id"]) for group in groups],
        "searches": {
            query: [crash["id"] for crash in items(server, f"{CRASHES}?q={quote(query)}")]
            for query in SEARCHES
        },
        "symbols": items(server, SYMBOLS),
        "missing": items(server, f"{SYMBOLS}/missing"),
        "tokens": items(server, "/api/v1/tokens"),
        "webhooks": items(server, "/api/v1/webhooks"),
        "source_links": items(server, "/api/v1/source-links"),
        "jobs": items(server, "/api/v1/jobs"),
        "history": [d for d in items(server, "/api/v1/history") if d["action"] != "download"],
        "dumps_size": call(server, "GET", "/api/v1/usage")["disk"]["dumps"],
    }


def unspoold(command, data, *arguments, **options):
    return run(UNSPOOLD, command, "--data", data, *arguments, **options)


def check(data, *flags, status=0):
    """Returns the findings, as `verdict part: detail`, and the summary."""
    done = unspoold("check", data, "--json", *flags, status=status)
    *findings, summary = map(json.loads, done.stdout.splitlines())
    return ["{verdict} {part}: {detail}".format(**finding) for finding in findings], summary


def faults(data, *flags, status=0):
    return [text for text in check(data, *flags, status=status)[0] if not text.startswith("note")]


def query(data, statement, *values):
    with closing(sqlite3.connect(data / "catalog.db", timeout=60)) as catalog, catalog:
        return catalog.execute(statement, values).fetchall()


def fingerprint(folder):
    """Changes if anything in it is made, removed or written to, even for a moment."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and sha256(path.read_bytes()))
        for path in (folder, *folder.rglob("*"))
    }


class Halting:
    """A command under halting.c. To iterate is to let it go from one step to the next."""

    def __init__(self, process, steps):
        self.process, self.steps = process, steps

    def __iter__(self):
        flags = os.WSTOPPED | os.WEXITED | os.WNOWAIT
        while os.waitid(os.P_PID, self.process.pid, flags).si_code == os.CLD_STOPPED:
            yield self.steps.read_text().splitlines()[-1]
            self.process.send_signal(signal.SIGCONT)

    def finish(self, status=0):
        for _ in self:
            pass
        output, errors = self.process.communicate()
        assert self.process.returncode == status, errors
        return output + errors


@contextmanager
def halting(library, folder, command, data, *arguments):
    steps = folder / "steps"
    steps.write_text("")
    environment = os.environ | {"LD_PRELOAD": str(library), "STEPS": str(steps)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    words = [UNSPOOLD, command, "--data", data, *arguments]
    with subprocess.Popen(words, env=environment, **pipes) as process:
        try:
            yield Halting(process, steps)
        finally:
            process.kill()

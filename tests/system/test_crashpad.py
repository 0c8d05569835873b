"""Debian's own build of the Crashpad handler, reporting a real crash."""

import struct
import subprocess
import uuid

import pytest
from daemon import PATIENCE, Server, eventually
from harness import compile_program, marked_line
from sentry_kit import MINIDUMP, SCOPE, SCOPE_ANNOTATIONS, crumb, key_of, messages, pack
from server_kit import download, total

HANDLER = "/usr/lib/chromium/chrome_crashpad_handler"
SOURCE = "crashpad_client.c"
CALLS = ["store_cell", "fill_table", "main"]
CLIENT_ID = uuid.uuid4()
METADATA_SIZE = 32  # of a completed report's .meta file, before the server's reply

pytestmark = pytest.mark.large


def make_database(folder, client_id):
    """A fresh database does not upload, so write the settings of one that does."""
    magic, version, uploads_enabled = b"sdPC", 1, 1
    folder.mkdir()
    settings = struct.pack("<4sII12x16s", magic, version, uploads_enabled, client_id.bytes_le)
    (folder / "settings.dat").write_bytes(settings)
    return folder


def crash_and_upload(client, database, *flags):
    """Returns the reply, as the handler has recorded it."""

    def recorded():
        return [path.read_bytes()[METADATA_SIZE:] for path in database.glob("completed/*.meta")]

    command = [client, HANDLER, "--initial-client-fd=3", f"--database={database}", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env={}) as process:
        eventually(lambda: process.poll() is not None or any(recorded()))
        process.stdin.close()
        assert process.wait(PATIENCE) == 139, "is Debian's chromium installed?"
    (reply,) = recorded()
    return reply.decode()


@pytest.mark.parametrize("flags", [[], ["--no-upload-gzip"]], ids=["gzip", "plain"])
def test_crashpad_reports_a_crash(tmp_path, flags):
    client = compile_program(tmp_path / "client", SOURCE, "-D_GNU_SOURCE")
    database = make_database(tmp_path / "database", CLIENT_ID)
    log = tmp_path / "app.log"
    log.write_bytes(b"opening the table\r\n--\xff\n" * 5000)

    with Server(tmp_path / "data") as server:
        server.upload(client)
        reply = crash_and_upload(
            client,
            database,
            f"--url={server.issue('submit')['submit_url']}",
            "--no-rate-limit",
            "--annotation=prod=Demo",
            "--annotation=ver=1.0",
            '--annotation=a "quoted" 100%=é',
            f"--attachment={log}",
            *flags,
        )
        assert reply.startswith("CrashID=bp-") and reply.endswith("\n")
        report = server.crash(reply.removeprefix("CrashID=").strip())
        (dump,) = database.glob("completed/*.dmp")
        assert download(server, report["id"]) == dump.read_bytes()
        assert download(server, report["id"], "attachments/app.log") == log.read_bytes()
        assert total(server) == 1

    frames = report["crashing_thread"]["frames"][: len(CALLS)]
    expected = [(name, marked_line(SOURCE, name)) for name in CALLS]
    assert [(frame["function"], frame["line"]) for frame in frames] == expected
    assert report["crash_info"]["type"] == "SIGSEGV / SEGV_MAPERR"
    assert int(report["crash_info"]["address"], 16) == 0x45
    wanted = {"product": "Demo", "version": "1.0", "install_id": str(CLIENT_ID)}
    assert report["annotations"].items() >= (wanted | {'a "quoted" 100%': "é"}).items()
    assert "key" not in report["annotations"]


def report_through(server, folder, *flags):
    client = compile_program(folder / "client", SOURCE, "-D_GNU_SOURCE")
    server.upload(client)
    database = make_database(folder / "database", CLIENT_ID)
    reply = crash_and_upload(client, database, "--no-rate-limit", *flags)
    report = server.crash(reply.removeprefix("CrashID=").strip())
    assert report["signature"] == "store_cell"
    assert report["annotations"]["install_id"] == str(CLIENT_ID)
    return report


def test_crashpad_as_electron_sets_it_up(tmp_path):
    fields = "prod=Electron", "ver=30.0", "_productName=Notes", "_version=1.2"
    with Server(tmp_path / "data", "--open-submit") as server:
        flags = [f"--annotation={field}" for field in fields]
        report = report_through(server, tmp_path, f"--url={server.url}/submit", *flags)
        # The dump alone says as much.
        bare = server.request("POST", "/api/v1/unwind", download(server, report["id"])).json()
    assert report["annotations"].items() >= {"product": "Notes", "version": "1.2"}.items()
    assert bare["annotations"] == report["annotations"]


def test_crashpad_as_sentry_native_sets_it_up(tmp_path):
    files = {
        "__sentry-event": pack(SCOPE),
        "__sentry-breadcrumb1": pack(crumb(3)),
        "__sentry-breadcrumb2": pack(crumb(1)) + pack(crumb(2)),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with Server(tmp_path / "data") as server:
        url = f"{server.url}{MINIDUMP}?sentry_key={key_of(server.issue('submit'))}"
        flags = [f"--attachment={tmp_path / name}" for name in files]
        report = report_through(server, tmp_path, f"--url={url}", *flags)
    assert report["annotations"].keys() - SCOPE_ANNOTATIONS.keys() == {"guid", "install_id"}
    assert report["annotations"].items() >= SCOPE_ANNOTATIONS.items()
    assert messages(report) == ["step 1", "step 2", "step 3"]

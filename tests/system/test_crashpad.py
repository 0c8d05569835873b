"""Debian's own build of the Crashpad handler, reporting a real crash."""

import struct
import subprocess
import uuid

import pytest
from daemon import PATIENCE, Server, eventually
from harness import compile_program, marked_line
from server_kit import download, total

HANDLER = "/usr/lib/chromium/chrome_crashpad_handler"
SOURCE = "crashpad_client.c"
CALLS = ["store_cell", "fill_table", "main"]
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
    client_id = uuid.uuid4()
    database = make_database(tmp_path / "database", client_id)
    log = tmp_path / "app.log"
    log.write_bytes(b"opening the table\r\n--\xff\n" * 5000)

    with Server(tmp_path / "data", "--open-submit") as server:
        server.upload(client)
        reply = crash_and_upload(
            client,
            database,
            f"--url={server.url}/submit",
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
    wanted = {"product": "Demo", "version": "1.0", "install_id": str(client_id)}
    assert report["annotations"].items() >= (wanted | {'a "quoted" 100%': "é"}).items()

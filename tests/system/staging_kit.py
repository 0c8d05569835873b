"""What the tests of uploads in several requests share."""

from daemon import eventually
from server_kit import SYMBOLS, files_in, sql

STAGING_TABLES = ("staged_files", "upload_tickets", "assemblies", "assembly_chunks", "loose_blobs")


def held(server):
    return server.request("GET", SYMBOLS).json()["items"]


def staged(server):
    """All that is kept of uploads that are unfinished or have failed."""
    rows = [row for table in STAGING_TABLES for row in sql(server, f"SELECT * FROM {table}")]
    return rows + files_in(server, "staged") + files_in(server, "tmp")


def wait_until_clear(server):
    eventually(lambda: not staged(server) and not sql(server, "SELECT 1 FROM jobs"))


def let_time_pass(server, tables=("staged_files", "upload_tickets", "assemblies")):
    """Restarts the server with those tables' ends behind it."""
    server.stop()
    for table in tables:
        sql(server, f"UPDATE {table} SET expires = 2 WHERE expires IS NOT NULL")
    server.start()


def revoke(server, token):
    reply = server.request("DELETE", f"/api/v1/tokens/{token['name']}")
    assert reply.status == 200, reply.body

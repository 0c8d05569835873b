"""Crashes whose groups a test can choose, before symbols and after, and a webhook's receiver."""

import base64
import hmac
import itertools
import json

from server_kit import CRASHES, SYMBOLS, json_snapshot, settle, sql
from sym_kit import sym_text
from upstreams import ScriptedHandler, ScriptedServer

GROUPS = "/api/v1/groups"
WEBHOOKS = "/api/v1/webhooks"
serials = itertools.count(1)


def snapshot(place, build="11", time=None, **annotations):
    """Without symbols, each place in a build is a group."""
    module = {"path": "/bin/app", "base": 0x10000, "size": 0x10000, "build_id": build * 16}
    return json_snapshot(
        pid=next(serials),
        threads=[{"id": 1, "crashed": True, "registers": {"rip": 0x10000 + 0x100 * place}}],
        modules=[module],
        annotations={"product": "Demo"} | {k: v for k, v in annotations.items() if v},
        **({"time": int(time)} if time else {}),
    )


def crash(server, place, version="1.0", headers=None, **details):
    """Sends one, and returns its report."""
    reply = server.request("POST", CRASHES, snapshot(place, version=version, **details), headers)
    assert reply.status in (201, 202), reply.body
    return server.crash(reply.json()["id"])


def group_of(server, *arguments, **details):
    return crash(server, *arguments, **details)["group"]["id"]


def imported(when="2026-01-01T00:00:00Z"):
    return {"Unspool-Import": when}


def name_places(server, names, build="11", *, wait=True):
    """Uploads symbols that give each place its function."""
    body = "\n".join(f"FUNC {0x100 * place:x} 100 0 {name}" for place, name in names.items())
    text = sym_text(body, debug_id=build * 16 + "0")
    assert server.request("POST", f"{SYMBOLS}?name=app.sym", text.encode()).status == 201
    if wait:
        settle(server)


def hold_first_sweep(server):
    """The first module's crashes are not processed again until the server restarts."""
    sql(
        server,
        "INSERT INTO jobs (kind, subject, lane, created, due) VALUES ('sweep', 1, 1, 0, ?)",
        1 << 60,
    )


def call(server, method, path, expected=200, headers=None, **body):
    reply = server.request(method, path, json.dumps(body) if body else None, headers)
    assert reply.status == expected, reply.body
    return reply.json()


def get(server, group):
    return call(server, "GET", f"{GROUPS}/{group}")


def change(server, group, **members):
    return call(server, "PATCH", f"{GROUPS}/{group}", **members)


def merge(server, group, *others):
    return call(server, "POST", f"{GROUPS}/{group}/merge", groups=others)


def deeds(server, group=None):
    """The actions and their details, oldest first."""
    route = f"{GROUPS}/{group}/history" if group else "/api/v1/history"
    return [(item["action"], item["detail"]) for item in call(server, "GET", route)["items"]][::-1]


class ReceivingHandler(ScriptedHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((self.path, self.headers, body))
        self.do_GET()


class Receiver(ScriptedServer):
    def __init__(self, answer=lambda _: 204):
        super().__init__(answer)
        self.RequestHandlerClass = ReceivingHandler
        self.posts = []

    def subscribe(self, server, path="/hook", **members):
        members = {"url": self.url + path, "events": ["new", "regression"]} | members
        return call(server, "POST", WEBHOOKS, 201, **members)

    def messages(self, path="/hook"):
        return [json.loads(body) for at, _, body in self.posts if at == path]

    def news(self, server, path="/hook"):
        """All that there is to hear, as types and groups."""
        settle(server)
        return [(told["type"], told["data"]["group"]["id"]) for told in self.messages(path)]


def is_signed(secret, headers, body):
    key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    signature = base64.b64encode(hmac.digest(key, content, "sha256")).decode()
    return headers["webhook-signature"] == f"v1,{signature}"

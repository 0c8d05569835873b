"""A request to each route, for test_allocations.py. A case makes one `attempt`, leaves the server
as it found it, and returns whatever else should not depend on how the attempt went."""

import gzip
import hashlib
import io
import itertools
import json
import tarfile
from datetime import UTC, datetime, timedelta

from made_up import Program
from sentry_kit import SCOPE, attachment, crumb, dump_item, envelope, item, pack
from server_kit import ANONYMOUS, CRASHES, SYMBOLS, UNWIND, dump_part, files_in, form, submit

STACK = ["parse_row", "load", "main"]
HELD, FRESH = Program("held", [*STACK, "save"]), Program("fresh", STACK)
CHUNKS = "/api/0/organizations/acme/chunk-upload/"
ASSEMBLE = "/api/0/projects/acme/demo/files/difs/assemble/"
CASES = {}
# So that a timeline has steps of hours, and does not grow by one while it is compared.
LAST_WEEK = {"Unspool-Import": f"{datetime.now(UTC) - timedelta(6):%FT%TZ}"}


def case(function):
    CASES[function.__name__] = function
    return function


def furnish(s):
    """What every case can count on."""
    s.upload(s.real.binary)
    s.ask("POST", f"{SYMBOLS}?name=held.sym", HELD.symbols())
    s.ask("POST", CRASHES, HELD.snapshot(STACK, version="1", old="yes"), LAST_WEEK)
    files = ("log", "small", b"log"), ("large", "large", hashlib.shake_128().digest(300_000))
    s.crash_id = submit(s, *form(dump_part(HELD.snapshot(STACK, version="1")), *files))
    other = submit(s, HELD.snapshot(["save", "main"], version="2"))
    submit(s, Program("lacking", ["main"]).snapshot(["main"]))
    s.group, s.other_group = (s.crash(crash)["group"]["id"] for crash in (s.crash_id, other))
    s.job = s.ask("POST", "/api/v1/reprocess", '{"q": "version:1"}')["id"]
    (module, *_) = s.ask("POST", UNWIND, s.real.dump)["modules"]
    s.code_id, s.debug_id = module["code_id"], module["debug_id"]
    s.settle()


READS = [
    "/healthz", "/readyz", "/metrics", "/api/v1/openapi.json", "/api/v1/usage", "/api/v1/fields",
    SYMBOLS,    f"{SYMBOLS}/missing", f"{CRASHES}?q=function:load+-version:2+parse",
    "/api/v1/crashes/{s.crash_id}", "/api/v1/crashes/{s.crash_id}/raw",
    "/api/v1/crashes/{s.crash_id}/attachments/large", "/api/v1/timeline",
    "/api/v1/breakdown?by=version", "/api/v1/compare?from=1&to=2&q=product:held",
    "/api/v1/groups?q=signature:*load*", "/api/v1/groups/{s.group}",
    "/api/v1/groups/{s.group}/history", "/api/v1/history", "/api/v1/jobs", "/api/v1/jobs/{s.job}",
    "/api/v1/webhooks", "/api/v1/tokens", "/api/v1/session", "/api/v1/source-links",
    "/", "/groups/1/", "/crashes/1/", "/search/", "/compare/", "/symbols/", "/settings/", "/setup/",
    "/assets/app.css", "/api/0/", CHUNKS, "/v1/symbols/simple/{s.debug_id}:checkStatus",
    "/buildid/{s.code_id}/debuginfo", "/buildid/{s.code_id}/executable",
    "/buildid/{s.code_id}/section/.text", f"/held/{HELD.debug_id}/held.sym",
]  # fmt: skip
for path in READS:
    CASES[f"GET {path}"] = lambda s, path=path: s.attempt("GET", path.format(s=s)) and None


@case
def breakpad_file_of_a_binary(s):
    for made in (s.data / "spare").glob("*"):
        made.unlink()
    s.attempt("GET", f"/simple/{s.debug_id}/simple.sym")


@case
def symbolication(s):
    job = {
        "memoryMap": [["simple", s.debug_id], ["held", HELD.debug_id]],
        "stacks": [[[0, 0x1060], [1, 0x50]]],
    }
    s.attempt("POST", "/symbolicate/v5", json.dumps({"jobs": [job]}))


# Crashes


@case
def unwind_a_minidump(s):
    s.attempt("POST", UNWIND, s.real.dump)


@case
def unwind_a_core(s):
    s.attempt("POST", UNWIND, s.core)


@case
def unwind_packed_json(s):
    s.attempt("POST", UNWIND, gzip.compress(HELD.snapshot(STACK)))


def storing(route, body, headers=None):
    def store(s):
        s.attempt("POST", route, body(s) if callable(body) else body, headers)
        (crash,) = s.ask("GET", f"{CRASHES}?q=version:new")["items"]
        seen = s.crash(crash["id"]), s.request("GET", f"{CRASHES}/{crash['id']}/raw").body
        s.ask("DELETE", f"{CRASHES}/{crash['id']}")
        return seen

    return store


NEW = HELD.snapshot(STACK)
FORM = form(dump_part(NEW), ("ver", "new"), ("a", "a", hashlib.shake_128().digest(70_000)))
EVENT = SCOPE | {"release": "held@new", "breadcrumbs": [crumb(1)]}
SENTRY_FORM = form(dump_part(NEW), ("__sentry-event", "__sentry-event", pack(EVENT)))
CASES |= {
    "a minidump": storing(f"{CRASHES}?version=new", lambda s: s.real.dump),
    "a packed form": storing(
        "/submit", gzip.compress(FORM[0]), FORM[1] | {"Content-Encoding": "gzip"}
    ),
    "a form for Sentry": storing("/api/1/minidump/", *SENTRY_FORM),
    "an envelope": storing(
        "/api/1/envelope/",
        envelope(item("event", EVENT), dump_item(NEW), attachment("a", b"a"), event_id="ab" * 16),
    ),
}


@case
def delete_a_crash(s):
    crash_id = s.crash(submit(s, *FORM))["id"]
    s.attempt("DELETE", f"{CRASHES}/{crash_id}")
    return s.request("GET", f"{CRASHES}/{crash_id}").status


@case
def delete_by_query(s):
    s.crash(submit(s, *FORM))
    s.attempt("POST", "/api/v1/delete", '{"q": "version:new"}')
    return s.ask("GET", f"{CRASHES}?q=version:new")["total"]


@case
def reprocess(s):
    s.attempt("POST", "/api/v1/reprocess", '{"q": "version:1"}')
    return s.crash(s.crash_id)


@case
def cancel_a_job(s):
    s.attempt("POST", f"/api/v1/jobs/{s.job}/cancel")


# Symbols


def take_back(s):
    """What the server makes of the fresh program, whose symbols are then deleted."""
    s.settle()
    seen = (
        s.ask("GET", f"{SYMBOLS}?id={FRESH.debug_id}"),
        s.ask("POST", UNWIND, FRESH.snapshot(STACK)),
    )
    s.request("DELETE", f"{SYMBOLS}/{FRESH.debug_id}")
    return seen


@case
def symbols_that_mend_a_crash(s):
    crash_id = s.crash(submit(s, FRESH.snapshot(STACK)))["id"]
    s.attempt("POST", f"{SYMBOLS}?name=fresh.sym&product=Demo", FRESH.symbols())
    mended = s.crash(crash_id)["threads"]
    s.ask("DELETE", f"{CRASHES}/{crash_id}")
    return mended, take_back(s)


@case
def a_binary(s):
    s.attempt("POST", f"{SYMBOLS}?name=other", s.other.binary.read_bytes())
    report = s.ask("POST", UNWIND, s.other.dump)
    indexes = [hashlib.md5(path.read_bytes()).hexdigest() for path in files_in(s, "indexes")]
    s.ask("DELETE", f"{SYMBOLS}/{report['modules'][report['main_module']]['debug_id']}")
    return report, indexes


@case
def a_package(s):
    with tarfile.open(fileobj=(package := io.BytesIO()), mode="w:xz", preset=0) as tar:
        (member := tarfile.TarInfo("fresh.sym")).size = len(FRESH.symbols())
        tar.addfile(member, io.BytesIO(FRESH.symbols()))
    s.attempt("POST", f"{SYMBOLS}?name=a.tar.xz", package.getvalue())
    return take_back(s)


@case
def symbols_that_are_held(s):
    s.attempt("POST", f"{SYMBOLS}/{hashlib.sha256(HELD.symbols()).hexdigest()}?name=held.sym")


def changing_symbols(method, route):
    def change(s):
        s.ask("POST", f"{SYMBOLS}?name=fresh.sym&product=Fresh", FRESH.symbols())
        s.attempt(method, route)
        return take_back(s)

    return change


CASES |= {
    "delete by id": changing_symbols("DELETE", f"{SYMBOLS}/{FRESH.debug_id}"),
    "delete by label": changing_symbols("DELETE", f"{SYMBOLS}?product=Fresh"),
    "pin": changing_symbols("PUT", f"{SYMBOLS}/{FRESH.debug_id}/pin"),
    "unpin": changing_symbols("DELETE", f"{SYMBOLS}/{FRESH.debug_id}/pin"),
}


@case
def sym_upload_v1(s):
    s.attempt(
        "POST", "/symupload", *form(("debug_file", "fresh"), ("symbol_file", "f", FRESH.symbols()))
    )
    return take_back(s)


def in_steps(script, tried):
    def run(s):
        senders = iter(s.attempt if step == tried else s.request for step in range(3))
        script(s, senders)
        return take_back(s)

    return run


def sym_upload_v2(s, senders):
    ticket = next(senders)("POST", "/v1/uploads:create").json()
    if next(senders)("PUT", ticket["uploadUrl"].removeprefix(s.url), FRESH.symbols()).status == 404:
        return sym_upload_v2(s, itertools.repeat(s.request))  # a URL is good for one try
    body = f'{{ symbol_id: {{debug_file: "fresh", debug_id: "{FRESH.debug_id}" }} }}'
    next(senders)("POST", f"/v1/uploads/{ticket['uploadKey']}:complete", body)


def sentry_cli(_, senders):
    sha1 = hashlib.sha1(FRESH.symbols()).hexdigest()
    next(senders)("POST", CHUNKS, *form(("file_gzip", sha1, gzip.compress(FRESH.symbols()))))
    next(senders)("POST", ASSEMBLE, json.dumps({sha1: {"name": "fresh.sym", "chunks": [sha1]}}))


CASES |= {f"sym_upload_v2, step {n + 1}": in_steps(sym_upload_v2, n) for n in range(3)}
CASES |= {f"sentry-cli, step {n + 1}": in_steps(sentry_cli, n) for n in range(2)}


# Triage and settings


@case
def triage(s):
    group = f"/api/v1/groups/{s.group}"
    s.attempt("PATCH", group, '{"status": "resolved", "fixed_in": "3", "assignee": "me"}')
    seen = s.ask("GET", group)["status"]
    s.ask("PATCH", group, '{"status": "open", "assignee": null}')
    return seen


@case
def a_note(s):
    s.attempt("POST", f"/api/v1/groups/{s.group}/notes", '{"text": "seen"}')


def merging(first, second):
    def merge(s):
        counts, body = [], json.dumps({"groups": [s.other_group]})
        for verb, sender in (("merge", first), ("unmerge", second)):
            getattr(s, sender)("POST", f"/api/v1/groups/{s.group}/{verb}", body)
            counts.append(s.ask("GET", f"/api/v1/groups/{s.group}")["count"])
        return counts

    return merge


def managing(route, members, name, tried):
    def manage(s):
        senders = {
            step: s.attempt if step == tried else s.request for step in ("add", "test", "remove")
        }
        before = s.ask("GET", route)["items"]
        senders["add"]("POST", route, json.dumps(members(s)))
        added = [
            i[name]
            for i in s.ask("GET", route)["items"]
            if i[name] not in [b[name] for b in before]
        ]
        if tried == "test":
            s.attempt("POST", f"{route}/{added[0]}/test")
        senders["remove"]("DELETE", f"{route}/{added.pop()}")
        for twin in added:
            s.ask("DELETE", f"{route}/{twin}")
        return s.ask("GET", route)["total"]

    return manage


def webhook(s):
    return {"url": f"{s.receiver.url}/hook", "events": ["new"], "q": "product:held"}


CASES |= {"merge": merging("attempt", "ask"), "unmerge": merging("ask", "attempt")}
for step in ("add", "test", "remove"):
    CASES[f"{step} a webhook"] = managing("/api/v1/webhooks", webhook, "id", step)
for step in ("add", "remove"):
    CASES[f"{step} a token"] = managing(
        "/api/v1/tokens", lambda _: {"name": "t", "role": "submit"}, "name", step
    )


def signing(first, second):
    def sign(s):
        browser = ANONYMOUS | {"Origin": s.url}
        reply = getattr(s, first)(
            "POST", "/api/v1/session", json.dumps({"token": s.token}), browser
        )
        browser["Cookie"] = reply.headers["Set-Cookie"].split(";")[0]
        statuses = [s.request("GET", CRASHES, None, browser).status]
        getattr(s, second)("DELETE", "/api/v1/session", None, browser)
        return [*statuses, s.request("GET", CRASHES, None, browser).status]

    return sign


CASES |= {"sign in": signing("attempt", "request"), "sign out": signing("request", "attempt")}


@case
def source_links(s):
    links = {"items": [{"url": "https://git.example/{file}"}]}
    s.attempt("PUT", "/api/v1/source-links", json.dumps(links))
    seen = s.ask("GET", "/api/v1/source-links")
    s.ask("PUT", "/api/v1/source-links", '{"items": []}')
    return seen

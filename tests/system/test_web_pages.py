"""The web UI when things are not ordinary: a new server, hostile text, huge crashes, no server."""

import json
import re
import socket
import socketserver
import threading
from urllib.parse import urlencode

import pytest
from daemon import Server
from harness import compile_program, crash_to_minidump, run
from made_up import Program
from search_kit import ask
from server_kit import CRASHES, SYMBOLS, dump_part, form, json_snapshot, settle, submit
from sym_kit import sym_text
from triage_kit import call, change, crash, group_of, merge
from web_kit import DESKTOP, PHONE, WEB, crash_path, expect, group_path, search_path

pytest_plugins = ["server_fixtures", "web_kit"]

PARTS = "stack", "threads", "registers", "modules", "annotations", "breadcrumbs", "attachments"
OTHER_PAGES = [
    "/symbols",
    "/symbols?tab=held",
    *(f"/settings?tab={tab}" for tab in ("load", "jobs", "tokens", "source")),
    "/setup",
]


@pytest.mark.parametrize("source", sorted((WEB / "test").glob("*.test.js")), ids=lambda p: p.name)
def test_the_logic_under_node(source, tmp_path):
    bundle = tmp_path / "test.cjs"
    options = "--bundle", "--platform=node", f"--outfile={bundle}", "--log-level=error"
    run(WEB / "node_modules/.bin/esbuild", source, *options)
    done = run("node", bundle, status=None)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"pass (\d+)", done.stdout)[1]) > 0


@pytest.mark.large
@pytest.mark.parametrize(("theme", "window"), [("light", PHONE), ("dark", DESKTOP)])
def test_every_page_is_accessible_and_fits(demo, visit, theme, window):
    report = crash_path(demo, "function:journal_append channel:beta")
    paths = [
        "/?status=all",
        group_path(demo, "function:close_export"),
        *(f"{report}?tab={part}" for part in PARTS),
        crash_path(demo, "missing_symbols:true"),
        search_path("channel:beta"),
        "/compare?product=Shoebox&from=2.4.1&to=2.5.0",
        *OTHER_PAGES,
    ]
    with visit(demo, token=None, color_scheme=theme, viewport=window) as user:
        user.open("/")
        user.audit()
        user.sign_in(demo.token)
        for path in paths:
            user.open(path)
            user.audit()
        user.press("Switch theme")
        user.page.reload()
        expect(user.page.locator("html")).to_have_css(
            "color-scheme", {"dark": "light"}.get(theme, "dark")
        )


@pytest.mark.large
def test_the_first_run_leads_from_the_offered_link_to_a_stack(server, simple, visit, tmp_path):
    link = (server.data / "sign-in-link").read_text().strip()
    (dump := tmp_path / "crash.dmp").write_bytes(simple.dump)
    with visit(server, token=None) as user:
        page = user.page
        page.goto(link)
        expect(page).to_have_url(f"{server.url}/setup")
        expect(page.get_by_text("None has come yet")).to_be_visible()
        page.get_by_label("Application").fill("Ann's $hop")
        user.press("Make keys")
        expect(page.get_by_text("are in the lines below")).to_be_visible()
        user.audit()
        assert page.evaluate("document.cookie") == ""

        user.press("curl")
        run(
            "sh",
            "-ec",
            page.get_by_label("Lines for curl").locator("pre").inner_text(),
            cwd=tmp_path,
        )
        user.link("The latest crash").click()
        expect(user.panel("This crash")).to_contain_text("Ann's $hop 1.0")
        with page.expect_file_chooser() as chooser:
            user.press("Upload symbols")
        chooser.value.set_files(simple.binary)
        expect(user.panel("Thread")).to_contain_text("simple.c:")

        page.go_back()
        dump.write_bytes(json_snapshot())
        expect(page.get_by_role("button", name="Open a minidump")).to_be_visible()
        user.drop(dump)
        expect(page).to_have_url(re.compile("/crashes/"))
        assert ask(server, "crashes")["total"] == 2

    with visit(server, token=None) as late, late.logging("status of 401"):
        late.page.goto(link)
        expect(late.page.get_by_text("The link has been used")).to_be_visible()


@pytest.mark.large
def test_a_token_is_made_used_and_revoked(server, visit):
    with visit(server, "/settings?tab=tokens") as admin:
        admin.press("New token…")
        admin.page.get_by_label("Name", exact=True).fill("support")
        admin.page.get_by_role("radio", name="triage").check()
        admin.audit()
        admin.press("Create")
        token = admin.page.get_by_role("group", name="Token").locator("pre").inner_text()
        admin.press("Close")
        with visit(server, "/settings", token) as user, user.logging("status of 401"):
            expect(user.page.get_by_text("signed in as support")).to_be_visible()
            expect(user.link("Tokens")).to_have_count(0)
            admin.press("Revoke support")
            admin.press("Revoke")
            expect(user.page.get_by_text("The session has ended")).to_be_visible()
            user.page.get_by_label("Token").fill(token)
            user.press("Sign in")
            expect(user.page.get_by_role("alert")).to_contain_text("was revoked")
        admin.press("Sign out")
        expect(admin.page.get_by_role("button", name="Sign in")).to_be_visible()
        assert admin.context.cookies() == []


@pytest.mark.large
def test_what_is_absent_or_unreachable_says_so(tmp_path, visit):
    with Server(tmp_path / "data", "--no-auth") as server, visit(server, token=None) as user:
        page = user.page
        user.open(f"/crashes/{submit(server, b'no snapshot')}")
        expect(page.get_by_role("heading", level=1)).to_have_text("This crash could not be read")
        user.audit()
        user.open("/compare")
        expect(page.get_by_text("It takes two versions")).to_be_visible()
        user.open(search_path("nobody@example.com"))
        expect(page.get_by_text("No crash matches")).to_be_visible()
        with user.logging("status of 404"):
            for path in "/groups/99", "/crashes/0123abcd":
                user.open(path)
                expect(page.get_by_role("alert")).to_contain_text("Not found")


@pytest.mark.large
def test_an_outage_loses_neither_the_page_nor_a_note(server, visit):
    group = group_of(server, 1)
    with visit(server, f"/groups/{group}") as user, user.logging("ERR_INTERNET_DISCONNECTED"):
        page, note = user.page, user.page.get_by_label("Note")
        note.fill("Half a thought")
        user.link("Open this crash").click()
        user.settle()
        page.go_back()
        expect(note).to_have_value("Half a thought")
        user.context.set_offline(True)
        user.press("Add note")
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        expect(page.get_by_text("may be out of date")).to_be_visible()
        user.context.set_offline(False)
        expect(page.get_by_text("may be out of date")).to_have_count(0)
        user.context.clear_cookies()
        with user.logging("status of 401"):
            user.press("Add note")
            expect(page.get_by_label("Token")).to_be_focused()
        page.keyboard.type(f"{server.token}\n")
        user.press("Add note")
        expect(user.panel("Activity").get_by_role("listitem")).to_contain_text(["Half a thought"])

        user.context.set_offline(True)
        user.link("Compare").click()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        user.context.set_offline(False)
        expect(page.get_by_text("It takes two versions")).to_be_visible()


@pytest.mark.large
def test_undoing_loses_no_regression_and_nobodys_work(server, visit):
    plain, regressed = group_of(server, 1), group_of(server, 2)
    change(server, regressed, status="resolved", fixed_in="2.0")
    crash(server, 2, "2.0")
    with visit(server, f"/groups/{plain}") as user:
        user.press("Ignore")
        expect(user.page.locator(".heading")).to_contain_text("Ignored")
        change(server, plain, status="resolved", fixed_in="3.0")
        user.press("Undo")
        expect(user.page.locator(".notice")).to_contain_text("has changed since")
        expect(user.page.locator(".heading")).to_contain_text("Fixed in 3.0")
        user.open(f"/groups/{regressed}")
        user.press("Ignore")
        expect(user.page.get_by_role("dialog")).to_contain_text("goes for good")


@pytest.mark.large
def test_an_emptied_page_and_a_regrouped_upload_keep_the_user_in_place(server, visit, tmp_path):
    first, *_ = (group_of(server, place) for place in range(1, 53))
    (symbols := tmp_path / "app.sym").write_text(
        sym_text("FUNC 100 100 0 parse", debug_id=32 * "1" + "0")
    )
    with visit(server) as user:
        user.link("Next page").click()
        expect(user.page.locator("tbody tr")).to_have_count(2)
        user.page.get_by_label("Select all").check()
        user.press("Ignore")
        expect(user.page.locator("tbody tr")).to_have_count(50)
        user.open(f"/groups/{first}")
        expect(user.page.get_by_role("button", name="Upload symbols")).to_be_visible()
        user.drop(symbols)
        expect(user.page.get_by_role("heading", level=1)).to_have_text("parse")
        expect(user.page.get_by_text("52 crashes lacked app")).to_be_visible()


@pytest.mark.large
def test_products_are_kept_apart_and_hashes_are_in_their_order(server, visit):
    for version in "f3a9c1d", "b77e210", "0c4d9e2":
        crash(server, 1, version, product="Hashed")
    crash(server, 2, "0c4d9e2", product="Hashed")
    crash(server, 3, "1.0", product="Other")
    with visit(server) as user:
        page = user.page
        page.get_by_label("Select all").check()
        user.press("Merge…")
        expect(page.get_by_role("dialog")).to_contain_text("These are of Hashed and Other")
        user.press("Close")
        page.get_by_role("list", name="By product").get_by_role("link", name="Hashed").click()
        page.get_by_role("list", name="By version").get_by_role("link", name="0c4d9e2").click()
        expect(page.locator("tbody tr", has_text="New in 0c4d9e2")).to_have_text(
            [re.compile("0x200")]
        )
        user.link("Compare").click()
        expect(page).to_have_url(re.compile("product=Hashed&from=b77e210&to=0c4d9e2$"))


class PrefixProxy(socketserver.BaseRequestHandler):
    """Serves the server under /crashes, and nothing outside that."""

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            method, prefix, rest = self.request.recv(65536).partition(b" /crashes/")
            if not prefix:
                return
            upstream.sendall(method + b" /" + rest.replace(b"keep-alive", b"close"))
            if method == b"POST" and rest.endswith(b"\r\n\r\n"):
                upstream.sendall(self.request.recv(65536))
            while reply := upstream.recv(65536):
                self.request.sendall(reply)


@pytest.mark.large
def test_it_works_under_a_proxys_prefix(demo, visit):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), PrefixProxy) as proxy:
        proxy.port, proxy.daemon_threads = demo.port, True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{proxy.server_address[1]}/crashes"
        with visit(demo, group_path(demo, "function:draw_caption"), url=url) as user:
            user.link("Open this crash").click()
            user.page.reload()
            expect(user.panel("Thread")).to_contain_text("draw_caption")
            user.link("Overview").click()
            expect(user.page).to_have_url(f"{url}/")
        proxy.shutdown()


def markup(field):
    return f'<img src=x onerror="alert(1)" id={field}>\'&amp;'


def send_markup(server):
    """Puts it in every text that the UI shows, and returns a crash that has the most of them."""
    app = Program(markup("module"), [markup("function"), markup("other")])
    symbols = app.symbols().replace(b"main.cc", markup("file").encode())
    labels = {"name": markup("upload"), "product": markup("label"), "version": markup("v1")}
    assert server.request("POST", f"{SYMBOLS}?{urlencode(labels)}", symbols).status == 201
    crumb = {name: markup(name) for name in ("category", "level", "message")}
    event = {"breadcrumbs": [crumb | {"data": {"k": markup("data").replace('"', "")}}]}
    ids = []
    for number, (function, program, version) in enumerate(
        [
            ("function", app, "v1"),
            ("function", app, "v2"),
            ("other", app, "v2"),
            ("other", Program(markup("missing"), [markup("other")]), "v2"),
        ]
    ):
        snapshot = json.loads(program.snapshot([markup(function)], os=markup("os")))
        snapshot["threads"][0]["name"] = markup("thread")
        snapshot["annotations"] = {
            "product": markup("product"),
            "version": markup(version),
            "install_id": "=" + markup("install"),
            "email": markup("email"),
            "abort_message": f"```\n{markup('abort')}\x1b[2J\u202e",
            markup("key"): markup("value"),
            "__proto__": "constructor",
            "number": str(number),
        }
        page = ("page", "<img src=x onerror=alert(1)>.html", b"<script>alert(1)</script>")
        parts = dump_part(json.dumps(snapshot).encode()), ("sentry", json.dumps(event)), page
        ids.append(submit(server, *form(*parts)))
    settle(server)
    return [server.crash(each) for each in ids]


@pytest.mark.large
def test_markup_in_every_text_field_stays_text(server, visit):
    first, _, other, nameless = send_markup(server)
    group = first["group"]["id"]
    link = 'https://bugs.example/"><img/src=x/onerror=alert(1)>'
    change(
        server,
        group,
        status="resolved",
        fixed_in=markup("fix"),
        assignee=markup("assignee"),
        link=link,
    )
    call(server, "POST", f"/api/v1/groups/{group}/notes", 201, text=markup("note"))
    merge(server, group, other["group"]["id"])
    server.issue("submit", product=markup("pinned"))
    template = "https://git.example/{version}/{file}"
    links = [{"url": template}, {"url": template, "prefix": markup("prefix")}]
    call(server, "PUT", "/api/v1/source-links", items=links)
    call(server, "POST", "/api/v1/reprocess", 202, q='product:"<img src=x id=job>"')

    at = f"/crashes/{first['id']}"
    versions = {"product": markup("product"), "from": markup("v1"), "to": markup("v2")}
    expected = {
        "/?status=all": "function product assignee fix v1 v2",
        f"/groups/{group}": "function other file module abort note assignee fix value install",
        at: "function file module thread abort product v1 install email assignee fix",
        f"/crashes/{nameless['id']}": "missing",
        f"{at}?tab=threads": "thread function",
        f"{at}?tab=modules": "module",
        f"{at}?tab=annotations": "key value",
        f"{at}?tab=breadcrumbs": "category level message",
        "/search": "function product install fix",
        f"/compare?{urlencode(versions)}": "v1 v2 missing",
        "/symbols": "missing",
        "/symbols?tab=held": "upload label",
        "/settings?tab=tokens": "pinned",
        "/settings?tab=source": "prefix",
    }
    with visit(server, "/search") as user:
        page = user.page
        for path, fields in expected.items():
            user.open(path)
            for field in fields.split():
                expect(page.locator("main")).to_contain_text(markup(field), ignore_case=True)
            expect(page.locator("main :is(img, script)")).to_have_count(0)
            for href in page.locator("main a").evaluate_all("all => all.map(a => a.href)"):
                assert href.startswith((server.url, "https://git.example/%3C", "https://bugs."))
            user.audit()

        user.open("/settings?tab=jobs")
        expect(user.panel("Jobs")).to_contain_text("<img src=x id=job>")

        # A value that is turned into a query finds itself.
        user.open(f"{at}?tab=annotations")
        user.link(markup("value")).click()
        expect(user.panel("Crashes").locator("tbody tr")).to_have_count(4)
        user.press("Export…")
        assert b",\"'=<img" in user.download(lambda: user.press("Export"))[1]
        page.get_by_role("combobox").fill("email:")
        expect(page.get_by_role("option")).to_contain_text([markup("email")])

        user.open(f"{at}?tab=attachments")
        attachment = user.link("<img src=x onerror=alert(1)>.html")
        url = attachment.get_attribute("href")
        assert user.download(attachment.click)[1] == b"<script>alert(1)</script>"
        assert user.download(lambda: page.evaluate("url => location.assign(url)", url))[1]
        user.press("Copy as Markdown")
        expect(page.get_by_role("button", name="(copied)")).to_be_visible()
        outside, inside, _ = user.pasted().split("````")
        assert "<img" not in outside
        assert markup("abort") in inside
        assert not re.search("[\x1b\u202e]", inside)

        # And were a slip ever to turn text into markup, the browser would refuse it.
        assert user.faults == []
        with user.logging("TrustedHTML"), pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>'")


@pytest.mark.large
def test_long_names_and_thousands_of_threads_leave_the_page_small(server, visit, tmp_path):
    binary = compile_program(tmp_path / "swarm", "swarm.cc", "-pthread", compiler="g++")
    server.upload(binary)
    dump = crash_to_minidump(tmp_path / "swarm.dmp", binary, "2000").read_bytes()
    real = server.crash(submit(server, dump))
    name = real["crashing_thread"]["frames"][0]["function"]
    assert len(name) > 300
    threads = [{"id": n, "registers": {"rip": 0x1000 + n}} for n in range(1, 2001)]
    unlike = server.request("POST", CRASHES, json_snapshot(threads=threads)).json()

    with visit(server, f"/crashes/{real['id']}", viewport=PHONE) as user:
        page = user.page
        expect(page.locator(".call .function").first).to_have_text(
            "inventory::Auditor<…>::audit(…)"
        )
        user.press("Details of frame 0")
        expect(page.locator(".call-details")).to_contain_text(name)
        user.audit()
        page.get_by_role("link", name="Threads 2,001").click()
        expect(page.get_by_role("button", name=re.compile(r"^\d{3} threads")).first).to_be_visible()
        assert page.locator("*").count() < 1500
        user.audit()

        user.open(f"/crashes/{unlike['id']}?tab=threads")
        expect(user.panel("Threads")).to_contain_text("2,000 different stacks")
        assert page.locator("*").count() < 1500
        page.get_by_label("Find a thread").fill("1999")
        expect(page.locator(".thread")).to_contain_text(["Thread 1999"])

"""Debian's Chromium, driven by Playwright. The web UI's tests load this as a plugin.

Playwright is imported late, as only the large tests install it."""

import contextlib
import os
import shutil
from urllib.parse import quote

import pytest
from daemon import PATIENCE, Server, eventually
from harness import BUILD, ROOT, run
from search_kit import ask
from server_kit import settle

WEB = ROOT / "clients" / "web"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
# It has no TLS and is not localhost, so the browser trusts it no more than a company's server.
PLAIN_HOST = "crashes.test"


def expect(subject):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=1000 * PATIENCE)
    return sync_api.expect(subject)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "chromium is not installed"
        hosts = f"MAP {PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        flags = [f"--host-resolver-rules={hosts}"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


class Visit:
    """One user's browser. It notes each error in the console, and each request to another host."""

    def __init__(self, browser, url, **options):
        self.url = url
        self.context = browser.new_context(**{"viewport": DESKTOP, "base_url": url} | options)
        self.context.set_default_timeout(1000 * PATIENCE)
        self.page = self.context.new_page()
        self.faults = []
        self.page.on("console", lambda said: said.type == "error" and self.faults.append(said.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog) or dialog.dismiss())
        self.page.on("request", self._check_host)

    def _check_host(self, request):
        if not request.url.removeprefix("blob:").startswith(self.url):
            self.faults.append(f"it asked for {request.url}")

    def sign_in(self, token, path="/"):
        self.page.goto(self.url + path)
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("navigation", name="Sections")).to_be_visible()

    def open(self, path):
        self.page.goto(self.url + path)
        self.settle()

    def settle(self):
        expect(self.page.locator("main h1, main [role=alert]").first).to_be_attached()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def panel(self, title):
        return self.page.get_by_role("region", name=title)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def press(self, name):
        """The button of that name; the dialog's, if one is open."""
        dialog = self.page.get_by_role("dialog")
        within = dialog if dialog.is_visible() else self.page
        within.get_by_role("button", name=name, exact=True).click()

    def search(self, text):
        self.page.get_by_role("combobox", name="Search crashes").fill(text)
        self.page.keyboard.press("Enter")

    def drop(self, *paths):
        """As from a file manager."""
        browser = self.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in "dragEnter", "dragOver", "drop":
            browser.send(
                "Input.dispatchDragEvent", {"type": step, "x": 300, "y": 400, "data": data}
            )

    def pasted(self):
        """What another program would get from the clipboard."""
        other = self.context.new_page()
        other.set_content("<textarea></textarea>")
        other.locator("textarea").press("Control+v")
        text = other.locator("textarea").input_value()
        other.close()
        return text

    def download(self, action):
        with self.page.expect_download() as started:
            action()
        return started.value.suggested_filename, started.value.path().read_bytes()

    @contextlib.contextmanager
    def logging(self, cause):
        """Chromium logs every request that fails, however the page takes it."""
        yield

        def logged():
            self.page.evaluate("0")  # events come only while the browser is being called
            return [fault for fault in self.faults if cause in str(fault)]

        expected = eventually(logged)
        self.faults = [fault for fault in self.faults if fault not in expected]

    def audit(self):
        """Fails for a serious finding of axe-core's, or a page that is wider than its window."""
        self.settle()
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate((WEB / "node_modules/axe-core/axe.min.js").read_text())
        found = self.page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
        serious = [
            (violation["id"], node["html"], node["failureSummary"])
            for violation in found["violations"]
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
        assert not serious, self.page.url
        root = "document.documentElement"
        assert self.page.evaluate(f"{root}.scrollWidth <= {root}.clientWidth"), self.page.url


@pytest.fixture
def visit(browser):
    """`with visit(server) as user:` opens its UI as the admin, or with a token, or None."""

    @contextlib.contextmanager
    def visiting(server, path="/", token="admin", url=None, **options):
        user = Visit(browser, url or server.url, **options)
        try:
            if token:
                user.sign_in(server.token if token == "admin" else token, path)
                user.settle()
            yield user
            assert user.faults == []
        finally:
            user.context.close()

    return visiting


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """What `make demo` leaves: a server's data, and in shoebox/ the programs and their dumps."""
    folder = tmp_path_factory.mktemp("demo")
    with Server(folder / "data") as server:
        reach = {"UNSPOOL_URL": server.url, "UNSPOOL_TOKEN": server.token}
        env = os.environ | reach | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
        run("sh", ROOT / "demo" / "fill.sh", cwd=folder, env=env)
        settle(server)
    return folder


@pytest.fixture
def demo(demo_folder, tmp_path):
    """A server with its own copy of that data."""
    with Server(shutil.copytree(demo_folder / "data", tmp_path / "data")) as server:
        yield server


def latest(server, q):
    return ask(server, "crashes", q=q, limit=1)["items"][0]


def crash_path(server, q):
    return f"/crashes/{latest(server, q)['id']}"


def group_path(server, q):
    return f"/groups/{latest(server, q)['group']['id']}"


def search_path(q):
    return f"/search?q={quote(q)}"

"""What support engineers come to the web UI to do, done in a browser on the demo's real crashes."""

import csv
import io
import json
import re

import pytest
from harness import ROOT
from search_kit import ask
from server_kit import CRASHES, download, settle
from triage_kit import deeds
from web_kit import PLAIN_HOST, crash_path, expect, group_path, latest, search_path

pytest_plugins = ["server_fixtures", "web_kit"]
pytestmark = pytest.mark.large

OVERFLOW = "count_album | count_children (stack overflow)"


def shown_functions(user):
    return user.page.locator(".call .function")


def group_rows(user):
    return user.panel("Groups").locator("tbody tr")


def test_find_the_worst_crash_of_a_release(demo, visit):
    worst = ask(demo, "groups", q="version:2.4.0 status:open")["items"][0]
    assert worst["id"] != ask(demo, "groups")["items"][0]["id"]
    with visit(demo) as user:
        page = user.page
        expect(group_rows(user).filter(has_text="capitalize_name")).to_contain_text("New")
        expect(group_rows(user).filter(has_text="close_export")).to_contain_text("Regressed")
        expect(group_rows(user).filter(has_text="northernmost_first")).to_contain_text("from 0")
        page.get_by_label("Product", exact=True).select_option("Shoebox")
        page.get_by_label("Version", exact=True).select_option("2.4.0")
        page.get_by_label("Period").select_option("All time")
        figures = [worst["signature"], str(worst["count"]), str(worst["installations"])]
        expect(group_rows(user).first.get_by_role("cell")).to_contain_text(figures)
        user.audit()

        shared = page.url
        user.link(worst["signature"]).click()
        expect(page.get_by_label("Version", exact=True)).to_have_value("2.4.0")
        expect(user.panel("Typical stack")).to_contain_text("divided by zero")
        user.audit()
        user.link("Open this crash").click()
        expect(user.panel("This crash")).to_contain_text("Shoebox 2.4.0")
        expect(shown_functions(user).first).to_have_text(worst["signature"])
        user.audit()

        page.go_back()
        page.go_back()
        expect(page).to_have_url(shared)
        page.reload()
        expect(group_rows(user).first.get_by_role("cell")).to_contain_text(figures)


@pytest.mark.parametrize("host", ["127.0.0.1", PLAIN_HOST])
def test_find_one_customers_crash_and_copy_its_stack(demo, visit, host):
    email = demo.crash(latest(demo, "function:count_album email:*")["id"])["annotations"]["email"]
    theirs = ask(demo, "crashes", q=f"email:{email}")
    token = demo.issue("read")["token"]
    with visit(demo, token=token, url=f"http://{host}:{demo.port}") as user:
        user.search(f" <{email.upper()}> ")
        rows = user.panel("Crashes").locator("tbody tr")
        expect(rows).to_have_count(theirs["total"])
        fixed = rows.filter(has_text=OVERFLOW).first
        expect(fixed).to_contain_text("Fixed in 2.5.0")
        user.audit()
        fixed.get_by_role("link", name=OVERFLOW).click()
        expect(user.page.get_by_role("heading", level=1)).to_contain_text("stack overflow")
        expect(user.page.get_by_role("button", name="Recursion")).to_have_count(2)
        assert shown_functions(user).count() < 12
        user.audit()

        user.press("Copy as text")
        expect(user.page.get_by_role("button", name="Copy as text (copied)")).to_be_visible()
        text = user.pasted()
        assert text.startswith(f"{user.page.url}\nSIGSEGV")
        assert re.search(
            r"Fixed in 2\.5\.0.* count_album .*more times.* main +main\.c:\d+", text, re.S
        )
        assert email not in text
        user.page.keyboard.press("m")
        expect(user.page.get_by_role("button", name="Copy as Markdown (copied)")).to_be_visible()
        assert user.pasted().endswith("```text\n" + text.partition("\n")[2] + "```\n")
        # A token that can only read is offered nothing else.
        expect(user.page.get_by_text(re.compile("^(Snapshot|Reprocess)$"))).to_have_count(0)


def test_any_form_of_an_id_lands_on_the_crash(demo, visit):
    crash = latest(demo, "function:draw_caption")["id"]
    url = f"{demo.url}/crashes/{crash}"
    with visit(demo) as user:
        for pasted in crash, f"CrashID=bp-{crash}", crash[:8].upper(), url, f"{{{crash}}}":
            user.search(pasted)
            expect(user.page).to_have_url(url)
            user.page.go_back()
            expect(user.page).to_have_url(f"{demo.url}/")
        user.search(f"Hello, it crashed again (bp-{crash}). Can you help?")
        expect(user.page).to_have_url(url)
        user.search(f"Group {demo.crash(crash)['group']['id']}")
        expect(user.page.get_by_role("heading", level=1)).to_have_text("draw_caption")
        with user.logging("status of 400"):
            user.search(OVERFLOW)
            user.link("Search for it as one text").click()
            expect(user.panel("Their groups").get_by_role("listitem")).to_contain_text([OVERFLOW])
        user.open(f"/crashes/%7B{crash}%7D?tab=registers")
        expect(user.page).to_have_url(f"{url}?tab=registers")


def test_upload_missing_symbols_and_see_the_stack_mend(demo, demo_folder, visit):
    plug_in = demo_folder / "shoebox" / "libfilmgrain.so"
    (wanted,) = ask(demo, "symbols/missing", q="missing_symbols:true")["items"]
    with visit(demo, "/symbols") as user:
        missing = user.panel("Most wanted first").locator("tbody tr")
        expect(missing.first).to_contain_text(
            f"{plug_in.name}{wanted['code_id']}{wanted['crashes']}"
        )
        user.audit()
        user.link(plug_in.name).click()
        user.panel("Crashes").locator("tbody a").first.click()
        stack = user.panel("Thread")
        expect(stack).to_contain_text("guess: scan")
        expect(stack).to_contain_text(f"Build id {wanted['code_id']}")
        user.audit()

        user.drop(plug_in)
        expect(shown_functions(user).first).to_have_text("sample_grain")
        expect(user.page.get_by_text("Every report is up to date.")).to_be_visible()
        expect(user.page.get_by_text(f"{wanted['crashes']} crashes lacked")).to_be_visible()
        expect(stack).not_to_contain_text("guess")
        user.audit()
        user.link("Symbols").click()
        expect(missing.filter(has_text=plug_in.name)).to_have_count(0)
        user.link("Held").click()
        user.page.get_by_label("Find a name or id").press_sequentially("FILMgrain")
        expect(user.page.locator("tbody tr")).to_have_text([re.compile("unwind tablesnameslines")])
    assert ask(demo, "crashes", q="function:sample_grain")["total"] == wanted["crashes"]


def test_a_dropped_folder_gives_what_it_can(server, simple, visit, tmp_path):
    (folder := tmp_path / "release" / "bin").mkdir(parents=True)
    (folder / "simple").write_bytes(simple.binary.read_bytes())
    (folder / "notes.txt").write_text("no symbols here")
    with visit(server, "/symbols?tab=held") as user, user.logging("status of 415"):
        user.drop(folder.parent)
        uploads = user.page.get_by_role("list", name="Uploads").get_by_role("listitem")
        expect(uploads.filter(has_text="notes.txt")).to_contain_text("looks like")
        expect(uploads.filter(has_text="simple")).to_contain_text("not among the missing")
        expect(user.page.locator("tbody tr")).to_contain_text(["simple"])
        user.page.get_by_role("button", name="Delete simple").click()
        user.press("Delete")
        expect(user.page.get_by_text("No file has been uploaded")).to_be_visible()


def test_resolve_a_group_and_see_it_regress(demo, visit):
    dump = download(demo, latest(demo, "function:draw_caption")["id"])

    def crash_again(version):
        assert (
            demo.request("POST", f"{CRASHES}?product=Shoebox&version={version}", dump).status < 300
        )
        settle(demo)

    with visit(demo, token=demo.issue("triage", "support")["token"]) as user:
        page = user.page
        user.link("draw_caption").click()
        expect(user.panel("What stands out")).to_contain_text(re.compile(r"\d% have locale pt_BR"))
        user.press("Resolve…")
        page.get_by_label("Fixed in version").fill("2.6.0")
        user.audit()
        user.press("Resolve")
        expect(page.locator(".heading")).to_contain_text("Fixed in 2.6.0")
        page.keyboard.press("i")
        expect(page.locator(".heading")).to_contain_text("Ignored")
        user.press("Undo")
        expect(page.locator(".heading")).to_contain_text("Fixed in 2.6.0")
        crash_again("2.5.1")
        user.link("Overview").click()
        user.link("Resolved").click()
        expect(group_rows(user).filter(has_text="draw_caption")).to_contain_text("Fixed in 2.6.0")

        crash_again("2.6.0")
        user.link("Regressed").click()
        expect(group_rows(user).filter(has_text="draw_caption")).to_contain_text("Regressed")
        user.link("draw_caption").click()
        history = ["Regressed in 2.6.0", "Resolved in 2.6.0support"]
        expect(user.panel("Activity").get_by_role("listitem")).to_contain_text(history)
        user.audit()
        user.link("this crash").click()
        expect(user.panel("This crash")).to_contain_text("Shoebox 2.6.0")


def test_compare_two_versions(demo, visit):
    with visit(demo) as user:
        user.link("Compare").click()
        expect(user.page.get_by_role("heading", name="2.5.0 is worse than 2.4.1")).to_be_visible()
        expect(user.page).to_have_url(re.compile(r"product=Shoebox&from=2\.4\.1&to=2\.5\.0$"))
        for title, group in (
            ("New", "northernmost"),
            ("Worse", "upload_texture"),
            ("Gone", OVERFLOW),
        ):
            expect(user.panel(title).locator("tbody tr").first).to_contain_text(group)
        user.audit()
        user.page.get_by_label("To version").select_option("2.4.0")
        user.page.get_by_label("From version").select_option("2.3.0")
        expect(user.panel("New")).to_contain_text("estimate_time_left")
        user.link("Swap the versions").click()
        expect(user.panel("Gone")).to_contain_text("estimate_time_left")
        for _ in range(4):
            user.page.go_back()
        expect(user.page).to_have_url(f"{demo.url}/")


def test_a_group_is_triaged_and_merged_with_the_keyboard_alone(demo, visit):
    first, second = ask(demo, "groups", q="since:14d status:open")["items"][:2]
    with visit(demo) as user:
        page, keys = user.page, user.page.keyboard
        notice = page.locator(".notice")
        keys.type("jjk\n")
        expect(page.get_by_role("heading", level=1)).to_have_text(first["signature"])
        for key, text, said in (
            ("a", "imaging", "Assigned"),
            ("l", "https://bugs.example/7", "Linked"),
        ):
            keys.press(key)
            expect(page.locator("dialog input")).to_be_focused()
            keys.type(f"{text}\n")
            expect(notice).to_contain_text(said)
        keys.type("nOnly in scans.")
        keys.press("Control+Enter")
        expect(user.panel("Activity").get_by_role("listitem").first).to_contain_text(
            "Only in scans."
        )
        keys.press("Escape")
        keys.press("?")
        expect(page.get_by_role("dialog")).to_contain_text("Merge others into this group")
        user.audit()
        keys.press("Escape")

        keys.type("go")
        expect(group_rows(user).first).to_contain_text("assigned to imaging")
        keys.type("jxjx")
        expect(page.get_by_text("2 selected")).to_be_visible()
        user.audit()
        keys.press("m")
        expect(page.get_by_role("dialog").get_by_role("button", name="Merge")).to_be_focused()
        keys.press("Enter")
        expect(group_rows(user).first).to_contain_text(str(first["count"] + second["count"]))

        user.open(f"/groups/{second['id']}")
        expect(page).to_have_url(f"{demo.url}/groups/{first['id']}")
        user.press(f"Unmerge group {second['id']}")
        expect(user.panel("Merged into this group")).to_have_count(0)
        user.press("Merge…")
        page.get_by_label("Find groups").fill(second["signature"][2:9])
        page.get_by_role("checkbox", name=second["signature"]).check()
        user.audit()
        user.press("Merge")
        expect(user.panel("Merged into this group")).to_contain_text(second["signature"])
        keys.press("i")
        expect(page.locator(".heading")).to_contain_text("Ignored")
    done = [action for action, _ in deeds(demo, first["id"])]
    assert done == ["assign", "link", "note", "merge", "unmerge", "merge", "ignore"]


def test_a_query_is_completed_corrected_and_exported(demo, visit):
    with visit(demo, "/search") as user:
        page, keys = user.page, user.page.keyboard
        box, options = page.get_by_role("combobox"), page.get_by_role("option")
        expect(box).to_be_focused()
        keys.type("gp")
        expect(options).to_contain_text(["gpu:"])
        keys.press("Tab")
        keys.type("int")
        expect(options).to_have_count(1)
        keys.press("ArrowDown")
        user.audit()
        keys.press("Enter")
        expect(box).to_have_value('gpu:"Intel UHD 620" ')
        with user.logging("status of 400"):
            keys.type("verison:2.5.0\n")
            expect(page.get_by_role("alert")).to_contain_text("did you mean version?")
            expect(box).to_have_attribute("aria-invalid", "true")
            expect(box).to_be_focused()
            keys.type("version:2.5.0\n")  # over the mistake, which is selected
            expect(user.panel("Their groups")).to_be_visible()
        expected = ask(demo, "crashes", q='gpu:"Intel UHD 620" version:2.5.0', limit=1000)["items"]
        rows = user.panel("Crashes").locator("tbody tr")
        user.link("Next page").click()
        expect(rows).to_have_count(len(expected) - 50)
        user.link("Previous page").click()
        expect(rows).to_have_count(50)

        user.press("Export…")
        name, content = user.download(lambda: user.press("Export"))
        exported = csv.DictReader(io.StringIO(content.decode()))
        assert (name, [row["id"] for row in exported]) == (
            "crashes.csv",
            [c["id"] for c in expected],
        )
        user.press("Export…")
        page.get_by_label("JSON lines").check()
        _, content = user.download(lambda: user.press("Export"))
        assert list(map(json.loads, content.splitlines())) == [
            demo.crash(c["id"]) for c in expected
        ]


def test_a_crash_gives_up_its_parts_and_is_reprocessed(demo, visit):
    crash = latest(demo, "function:upload_texture channel:beta")["id"]
    with visit(demo, f"/crashes/{crash}") as user:
        page = user.page
        assert user.download(user.link("Snapshot").click) == (f"{crash}.dmp", download(demo, crash))
        assert json.loads(user.download(lambda: user.press("Report"))[1]) == demo.crash(crash)
        page.keyboard.press("2")
        idle = page.get_by_role("button", name='16 threads "thumbnailer"')
        idle.click()
        expect(shown_functions(user).filter(has_text="thumbnail_worker")).to_be_visible()
        page.keyboard.press("3")
        expect(user.panel("Registers")).to_contain_text(re.compile(r"rip0x\w+ libc\.so\.6\+0x"))
        page.keyboard.press("7")
        log = download(demo, crash, "attachments/shoebox.log")
        assert user.download(user.link("shoebox.log").click) == ("shoebox.log", log)
        user.press("Reprocess")
        expect(page.locator(".notice")).to_have_text("Reprocessed: 1 unchanged.")
        user.open("/settings?tab=jobs")
        expect(user.panel("Jobs").get_by_role("listitem")).to_contain_text(["Reprocess 1 crash"])


def test_system_frames_fold_inlines_nest_and_lines_link_to_the_repository(demo, visit):
    with visit(demo, "/settings?tab=source") as user:
        page = user.page
        user.press("Add a link…")
        page.get_by_label("URL template").fill("https://git.example/v{version}/{file}#L{line}")
        user.press("Save")
        expect(user.panel("Source links")).to_contain_text("git.example")

        user.open(crash_path(demo, "function:journal_append version:2.4.1"))
        expect(shown_functions(user).first).to_have_text("journal_append")
        source = (ROOT / "demo/shoebox/catalog.c").read_text().splitlines()
        (line,) = (n for n, text in enumerate(source, 1) if "assert(" in text)
        url = f"https://git.example/v2.4.1/catalog.c#L{line}"
        expect(user.link(f"catalog.c:{line}")).to_have_attribute("href", url)
        page.get_by_role("button", name="system frames").first.click()
        expect(page.locator(".call.system", has_text="abort").first).to_be_visible()
        expect(page.locator(".call.system a")).to_have_count(0)
        user.press("Every frame")
        expect(shown_functions(user).last).to_have_text("_start")

        user.open(group_path(demo, "function:read_orientation"))
        expect(page.locator(".inlined .function")).to_have_text(["read_orientation", "is_sideways"])
        user.press("Details of frame 1")
        expect(page.locator(".call-details")).to_contain_text(".eh_frame")


def test_the_chart_narrows_the_page_and_back_returns_to_the_same_place(demo, visit):
    with visit(demo, "/?period=30d") as user:
        page = user.page
        area = page.locator(".u-over").bounding_box()
        page.mouse.move(area["x"] + 0.3 * area["width"], area["y"] + 50)
        page.mouse.down()
        page.mouse.move(area["x"] + 0.5 * area["width"], area["y"] + 50, steps=4)
        page.mouse.up()
        expect(page).to_have_url(re.compile(r"period=[\d-]+\.\.[\d-]+$"))
        total = ask(demo, "crashes", q=f"date:{page.url.partition('period=')[2]}")["total"]
        expect(user.link(f"{total} crashes")).to_be_visible()

        user.open(search_path("product:Shoebox"))
        user.panel("Crashes").locator("tbody tr").nth(40).get_by_role("link").first.click()
        expect(user.panel("This crash")).to_be_visible()
        page.go_back()
        expect(user.panel("Crashes").locator("tbody tr").nth(40)).to_be_in_viewport()
        page.keyboard.press("j")
        expect(user.panel("Crashes").locator("tbody tr").nth(40).locator(":focus")).to_be_visible()

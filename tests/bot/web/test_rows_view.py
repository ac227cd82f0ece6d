import pytest

from gatepost.engine.runs.decisions import approve
from tests.support.browser import DESKTOP, PHONE
from tests.support.month_end import DECEMBER, close_november, deliver
from tests.support.projects import BAD, LEAD

WIDE = """
source: wide.csv
columns: {iban: {private: true}}
steps:
  - name: quality
    data_check:
      key: id
      on_fail: quarantine
      checks: [custom: {prompt: fees are below 90, sql: f30 < 90}]
"""


def wide(site, rows=300):
    names = ",".join(f"f{n}" for n in range(37))
    lines = (
        f"C-{n},{'word ' * 60}end{n},secret{n}" + f",{95 if n == 7 else n % 50}" * 37
        for n in range(rows)
    )
    site.project.write("wide.csv", "\n".join([f"id,note,iban,{names}", *lines]))
    site.project.write("wide.yml", WIDE)
    return site.run("wide")


def find(page, **fields):
    return page.submit(form=-2, **fields)


def test_search_filter_totals_and_a_download_of_what_is_shown(site):
    wide(site)
    member = site.member("analyst")
    page = member.get("/runs/1/rows/1?sort=f1&order=down")
    page = find(page, q="END29", column="f0", op="is above", value="47")
    assert "2 rows found, out of 299" in page.text and "Total 97" in page.text
    lines = page.submit(format="csv").body.decode().splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == ["C-299", "C-298"]
    page = member.get("/runs/1/rows/1")
    assert "0 rows found" in find(page, q="secret29").text
    for refused in (
        member.get(f"{page.url}?sort=iban"),
        find(page, column="iban", value="secret29"),
    ):
        assert "is private" in refused.text and "1 to 50 of 299 rows." in refused.text


def test_what_a_member_types_is_in_no_address(site):
    wide(site)
    page = find(site.member().get("/runs/1/rows/1"), q="word")
    page = find(page, q="word", column="note", value="end1")
    assert "1 to 50 of 111 rows found" in page.text
    later = page.click("id").click("Next")
    assert "51 to 100 of 111 rows found" in later.text
    assert len(later.submit(format="csv").body.splitlines()) == 112
    assert "299 rows found" in later.click("note contains end1").text
    for seen in (page, later):
        addresses = " ".join([seen.url, *seen.links.values(), *(to for to, _ in seen.forms)])
        assert "word" not in addresses and "end1" not in addresses
    assert "111 rows found" in site.member().get(page.url).text
    theirs = site.member("analyst").get(page.url).text
    assert "no longer kept" in theirs and "1 to 50 of 299 rows." in theirs


def test_quarantined_rows_are_accepted_and_dismissed_where_they_are_shown(site):
    wide(site, 20)
    member = site.member()
    rows = member.get("/").click("wide, run 1")
    assert "Fees are below 90 Accept C-7 95 breaks: fees are below 90" in rows.text
    assert "C-7" not in rows.links["Accept"]
    assert "is over" in rows.click("Accept").submit(until="2020-01-01", reason="Agreed").text
    rows = rows.click("Accept").submit(until="2027-02-01", reason="Agreed")
    assert "Accepted until 2027-02-01" in rows.text
    assert "still open" not in rows.click("Dismiss them all").submit(reason="Agreed").text


def test_quarantined_rows_are_on_home_in_slack(team):
    wide(team, 20)
    analyst = team.analyst
    analyst.click(home := analyst.open_home(), "View rows", near="still open")
    assert "Accept a row" not in str(analyst.wait_for_modal("C-7").blocks)
    analyst.close_modal()
    analyst.click(home, "Dismiss", near="still open")
    analyst.wait_for_modal("They stay unpublished")
    analyst.submit({"Reason": "Written off"})
    team.slack.wait(lambda: not team.project.attention())


def test_the_numbers_of_a_break_are_aligned_as_numbers(site):
    close_november(site.project)
    deliver(site.project, DECEMBER, short=["INV-4"])
    site.run("close", batch="2026-12-31")
    assert b'class="number"><div>39.00' in site.member().get("/runs/2").body


def test_an_approved_run_shows_the_approved_rows_though_it_was_flagged(site):
    site.project.edit("sales.yml", "checks:", "on_fail: flag\n      checks:")
    site.project.write("sales.csv", BAD)
    site.project.finish(approve(site.project.ws, site.run().id, LEAD))
    assert "Data at step 3 of 4 (sign-off)" in site.member().get("/runs/1").text


def test_old_runs_and_removed_pipelines_are_found(site):
    close_november(site.project)
    site.run()
    (site.project.folder / "close.yml").unlink()
    member = site.member()
    for term in ("2026-11", "LEDGER.csv", "1"):
        found = member.get(f"/runs?q={term}").text
        assert "close, run 1" in found and "sales, run 2" not in found
    assert b'<option value="close"' in member.get("/audit").body


@pytest.mark.slow
def test_in_a_browser_the_header_and_key_stay_in_view_and_long_text_opens(site, tab):
    wide(site)
    tab.goto(site.login_link())
    tab.get_by_role("button", name="Sign in").click()
    tab.get_by_role("heading", name="Needs attention").wait_for()
    for size in (DESKTOP, PHONE):
        tab.set_viewport_size(size)
        tab.goto(f"{site.url}/runs/1/rows/1")
        assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
        frame = tab.locator(".scroll")
        frame.evaluate("box => box.scrollTo(2000, 600)")
        corner, edge = tab.locator("thead .key").bounding_box(), frame.bounding_box()
        assert abs(corner["x"] - edge["x"]) < 2 and abs(corner["y"] - edge["y"]) < 2
    tab.get_by_role("searchbox").fill("end123")
    tab.keyboard.press("Enter")
    tab.get_by_text("1 row found").wait_for()
    found = tab.url
    tab.get_by_role("link", name="Stop searching for end123").click()
    tab.go_back()
    assert tab.url == found and "end123" not in found
    tab.locator("summary").press("Enter")
    assert "end123" in tab.locator("tbody").inner_text()

    tab.goto(f"{site.url}/audit")
    tab.get_by_label("From").fill("2030-01-01")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 1

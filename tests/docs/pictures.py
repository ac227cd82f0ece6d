"""Redraws the manual's pictures of Slack, mail and the pages, from a real server and made-up data.

python -m tests.docs.pictures
"""

import subprocess
import tempfile
from pathlib import Path
from random import Random

from gatepost.engine.runs.decisions import approve
from gatepost.engine.runs.review.accept import NamedRows, accept
from tests.docs.slack_preview import preview
from tests.support.browser import DESKTOP, PHONE, chromium
from tests.support.feeds import ExampleFeed
from tests.support.projects import CONTROLLER, LEAD, ExampleProject
from tests.support.site import Site
from tests.support.slack import FakeSlack
from tests.support.smtp import Mailbox

IMAGES = Path(__file__).parents[2] / "docs/images"
SALES = """
source: sales.csv
columns: {customer_email: {private: true}}
steps:
  - name: quality
    data_check:
      key: order_id
      on_fail: quarantine
      checks:
        - row_count: {at_least: $min_rows}
        - unique: {column: order_id}
        - value_range: {column: amount, is: positive, prompt: every order has a price}
  - name: sign-off
    checkpoint:
      type: approval
      message: Compare the total with the ledger before this goes to the regulator.
      quorum: 2
      email: always
      key: order_id
      compare: amount
  - name: publish
    output: out/sales.csv
"""
STOCK = """
source: stock.csv
steps:
  - name: quality
    data_check: {checks: [not_null: {column: item}, value_range: {column: units, at_least: 0}]}
  - {name: publish, output: out/stock.csv}
"""
ARRIVAL = 'arrival: {expected: "06:00", days: mon-fri, holidays: [2027-05-14], grace_minutes: 30}'
PAYEES = ("Ashgrove Mills", "Birchwood Foods", "Cedarline Freight", "Elmstead Supply")
NOTE = "Split over two deliveries at the buyer's wish, and invoiced once both were signed for. " * 3


def orders(*, changed):
    random, lines = Random(1), []
    for number in range(1001, 2201 + 3 * changed):
        payee, cents = random.choice(PAYEES), random.randrange(2000, 90_000)
        if changed and number % 110 == 0:
            cents += 2500
        if changed and number == 1042:
            payee += " Ltd"
        if changed and number in (1017, 1402, 1977, 2050):
            cents = -cents
        cells = [f"A-{number}", payee, f"{cents / 100:.2f}", random.choice(("USD", "EUR"))]
        cells += [140 if number in (1111, 1555) else number % 4 * 5, f"buyer{number}@example.com"]
        cells += [f'"{NOTE}"' if number % 3 == 0 else ""]
        lines.append(",".join(map(str, cells)))
    return "\n".join(["order_id,payee,amount,currency,discount_pct,customer_email,note", *lines])


def fill(project):
    """Returns the run that waits for its second approval."""
    feed = ExampleFeed(project)
    feed.define(ARRIVAL, rest="steps: [{name: publish, output: 'out/claims_{date}.csv'}]")
    feed.tick()
    arrivals = {"03": "03 05:41", "04": "04 05:52", "05": "05 06:20", "06": "07 05:30"}
    arrivals |= {"07": "07 05:45", "08": "08 09:10"}
    arrivals |= {day: f"{day} 05:48" for day in ("10", "11", "12", "13")}
    for day, when in arrivals.items():
        feed.deliver(f"claims_2027-05-{day}.csv", when, f"id,total\n1,{day}\n")
        feed.tick()
    feed.move_to("17 05:00")
    project.write("sales.yml", SALES)
    project.write("sales.csv", orders(changed=False))
    first = approve(project.ws, project.run().id, LEAD)
    project.finish(approve(project.ws, first.id, CONTROLLER))
    project.write("sales.csv", orders(changed=True))
    refund = NamedRows(project.run().id, "value_range:amount", ["A-2050"])
    accept(project.ws, refund, CONTROLLER, "2027-06-30", "An agreed refund")
    project.write("stock.yml", STOCK)
    project.write("stock.csv", "item,units\n" + "".join(f"S{n},{n - 2}\n" for n in range(400)))
    project.run("stock")
    feed.tick("17 07:05")
    return approve(project.ws, project.run().id, CONTROLLER)


def slack_screens(site):
    """Yields each screen by its picture's name, at the moment to draw it."""
    lead = site.lead
    yield "request", site.ops.wait_for("1 of 2 (controller)")
    yield "failure", site.ops.wait_for("stock · ")
    yield "late-feed", [m for m in site.ops.messages if "claims" in m.text][-1]
    yield "home", lead.open_home()
    lead.command("rule sales the discount should never exceed 100")
    yield "rule-review", lead.wait_for_modal("What it means")
    lead.modals.clear()
    lead.command("rules stock")
    yield "rules-list", (cards := lead.wait_for_modal("Add from the catalogue"))
    lead.choose(cards, "Edit", near="units is")
    lead.wait_for_modal("[All rules]")
    lead.submit({"At least": "-5"})
    lead.click(lead.wait_for_modal("Your draft holds"), "Review and publish")
    yield "draft-review", lead.wait_for_modal("[All rules]")


def signed_in(browser, site, size):
    tab = browser.new_page(viewport=size)
    tab.goto(site.login_link())
    tab.get_by_role("button", name="Sign in").click()
    tab.get_by_role("heading", name="Needs attention").first.wait_for()
    return tab


def draw(browser, site, run, mail):
    tab = browser.new_page(device_scale_factor=1.5)
    for name, screen in slack_screens(site):
        is_modal = getattr(screen, "body", {}).get("type") == "modal"
        tab.set_viewport_size({"width": 560 if is_modal else 720, "height": 100})
        tab.set_content(preview(screen))
        tab.screenshot(path=IMAGES / f"slack-{name}.png", full_page=True)
    tab.set_viewport_size(PHONE)
    tab.set_content(mail.html)
    tab.screenshot(path=IMAGES / "mail-request.png")
    tab = signed_in(browser, site, DESKTOP)
    for name, path in {
        "monitor": "",
        "calendar": "pipelines/claims",
        "review": f"runs/{run.id}",
        "changes": f"runs/{run.id}/rows/2?show=changes",
        "rows": f"runs/{run.id}/rows/1?show=quarantined",
    }.items():
        tab.goto(f"{site.url}/{path}")
        tab.screenshot(path=IMAGES / f"web-{name}.png", full_page=name in ("monitor", "review"))


def main():
    if not subprocess.check_output(["fc-list", ":charset=1f6d1"]):
        raise SystemExit("Install an emoji font, such as Noto Color Emoji, or signs become boxes.")
    with tempfile.TemporaryDirectory() as folder, FakeSlack() as slack, Mailbox("none") as mailbox:
        run = fill(project := ExampleProject(Path(folder)))
        relay = {"SMTP_URL": f"smtp://127.0.0.1:{mailbox.port}"}
        site = Site(project, slack).start("http", **mailbox.env() | relay)
        try:
            with chromium() as browser:
                draw(browser, site, run, mailbox.wait_for("lead@example.com", f"run {run.id}"))
        finally:
            site.stop()


if __name__ == "__main__":
    main()

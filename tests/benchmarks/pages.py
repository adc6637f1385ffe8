"""Times founders' pages, through a real server: `python -m tests.benchmarks.pages`."""

import gzip
import re
import statistics
import tempfile
import time
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import urlencode

from tests.benchmarks.seeding import seed
from tests.support.cockpit import Cockpit

SIZES = (100, 10_000)
ROUNDS = 31
OTHER_PAGES = (
    *("/b/main/?lane=h", "/b/main/?lane=t", "/b/main/?view=list", "/b/main/?view=profiles", "/b/main/?view=graph"),
    *("/b/main/settings/", "/b/main/report/", "/boards/", "/plans/", "/agents/", "/insights/", "/usage/"),
    *("/notifications/", "/search/?q=ledger", "/pick/?q=ledger", "/do/create/", "/doctor/", "/t/?tenant=acme"),
    *("/account/", "/people/", "/setup/", "/palette/?q=ledger"),
)


class Founder:
    """A signed-in browser, less the drawing."""

    def __init__(self, cockpit):
        self.connection, self.cookies = HTTPConnection("127.0.0.1", cockpit.port), SimpleCookie()
        self.send(cockpit.run("user", "link").stdout.strip().removeprefix(cockpit.url), expected=302)
        self.send("/")

    @property
    def cookie(self):
        return "; ".join(f"{name}={morsel.value}" for name, morsel in self.cookies.items())

    def send(self, path, form=None, expected=200):
        headers = {"Cookie": self.cookie, "Accept-Encoding": "gzip"}
        if form:
            token = next(morsel.value for name, morsel in self.cookies.items() if "csrf" in name)
            kind = "application/x-www-form-urlencoded"
            headers |= {"X-CSRFToken": token, "Content-Type": kind, "HX-Request": "true"}
        self.connection.request("POST" if form else "GET", path, form and urlencode(form), headers)
        response = self.connection.getresponse()
        body = response.read()
        assert response.status == expected, (path, response.status)
        for line in response.headers.get_all("Set-Cookie", []):
            self.cookies.load(line)
        return body


def median_ms(work, before=lambda: None):
    def once():
        before()
        began = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - began)

    return statistics.median(once() for _ in range(ROUNDS))


def worked_card(cockpit):
    """With a body, a parent, comments, a run and its evidence."""
    parent = cockpit.card("Comes first", "--assignee", "builder")
    details = ("--body", "Some **details**. " * 20, "--verify", "true", "--parent", parent, "--priority", "1")
    card = cockpit.card("The one that is read", "--assignee", "builder", *details)
    for number in range(3):
        cockpit.flow("comment", card, f"Remark {number}.")
    cockpit.wait_for(card, "done")
    return card


def fill(cockpit, count):
    """Half in the pool and the founder's hands, and half spread over an agent's statuses."""
    seed(cockpit, "main", count // 4, ["triage"], None)
    seed(cockpit, "main", count // 4, ["triage", "with_human"], "founder", tenant_id="acme")
    seed(cockpit, "main", count // 2, ["triage", "todo", "ready", "blocked", "scheduled", "review", "done"], "builder")


def main_times(cockpit, founder, card):
    changed = cockpit.card("The one that is changed", "--priority", "1")

    def change():
        founder.send("/do/comment/", {"id": changed, "body": "Noted."})

    return {
        "board, after a change": median_ms(lambda: founder.send("/b/main/"), change),
        "workbench, after a change": median_ms(lambda: founder.send("/"), change),
        "card": median_ms(lambda: founder.send(f"/c/{card}/")),
        "a verb": median_ms(change),
        "cockpit flow show": median_ms(lambda: cockpit.run("flow", "show", card)),
    }


def first_visit_kb(founder, path):
    """Script and style: as sent, and as a compressing proxy would send them."""
    addresses = set(re.findall(r'"(/static/[^"]+\.(?:js|css))"', founder.send(path).decode()))
    sent = [founder.send(address) for address in addresses]
    return sum(map(len, sent)) / 1000, sum(len(gzip.compress(each)) for each in sent) / 1000


def main():
    with tempfile.TemporaryDirectory() as root:
        cockpit = Cockpit(Path(root))
        try:
            cockpit.serve().flow("create-board", "main")
            cockpit.run("user", "create", "customer", "--tenant", "acme")
            cockpit.agent("builder", "echo Done.")
            card = worked_card(cockpit)
            cockpit.flow("pause")
            founder, columns = Founder(cockpit), []
            founder.send("/visit/", {"through": 0}, expected=204)
            for had, size in zip((0, *SIZES), SIZES, strict=False):
                fill(cockpit, size - had)
                columns.append(main_times(cockpit, founder, card))
            print(f"{'median ms':34}", *(f"{size:>7,} cards" for size in SIZES))
            for name in columns[0]:
                print(f"{name:34}", *(f"{column[name]:13.1f}" for column in columns), flush=True)
            for path in (*OTHER_PAGES, f"/c/{card}/runs/2/"):
                print(f"{path:48} {median_ms(lambda path=path: founder.send(path)):13.1f}", flush=True)
            print("\nscript and style on a first visit, kB (limit 200)")
            for path in ("/", "/b/main/", f"/c/{card}/", "/insights/"):
                print("{:34} {:6.0f} as sent {:6.0f} compressed".format(path, *first_visit_kb(founder, path)))
        finally:
            cockpit.close()


if __name__ == "__main__":
    main()

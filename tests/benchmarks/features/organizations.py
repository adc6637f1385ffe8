"""Loading an organization, its pages, and a ticket that has work out with every role."""

import shutil
from contextlib import suppress
from urllib.error import HTTPError

from tests.benchmarks.features.measure import Measure
from tests.benchmarks.pages import Founder
from tests.benchmarks.seeding import seed
from tests.organization.support import EXAMPLE, load
from tests.support.api import Api

ROLES = ("lead", "developer", "tester", "deployer")


def write(folder, domains):
    """The example's engineering domain, under each of these names. Returns the roles' profiles."""
    for domain in domains:
        shutil.copytree(EXAMPLE / "domains/engineering", folder / "domains" / domain)
    shutil.copy(EXAMPLE / "organization.yaml", folder)
    return [f"{domain}-{role}" for domain in domains for role in ROLES]


def hand_out(cockpit, roles):
    """A ticket with a finished card and a waiting one for each role."""
    ticket = cockpit.card("Greet customers", "--assignee", "studio-orchestrator")
    under = {"lane": "h", "under_id": ticket, "root_id": ticket, "ancestry": f"{ticket}/"}
    seed(cockpit, "main", 2 * len(roles), ["done", "ready"], roles[0], **under)
    cards = cockpit.query("SELECT id FROM kanban_card WHERE lane = 'h' ORDER BY status")
    for (card,), role in zip(cards, roles * 2, strict=True):
        cockpit.query("UPDATE kanban_card SET assignee_id = ? WHERE id = ?", role, card)
    return ticket


def measures(cockpit, times):
    cockpit.serve("--no-dispatch").flow("create-board", "main")
    api, folder = Api(cockpit), cockpit.root / "studio"
    roles = write(folder, [f"domain{number}" for number in range(2 * times)])
    size = f"{len(roles)} roles"

    def load_on_the_server():
        cockpit.flow("load-organization", folder, "--engine", "command", "--command", "true")

    yield Measure("Organization: `org load`", size, lambda: load(cockpit, folder, command="true"), rounds=3)
    yield Measure("Organization: `flow load-organization`", size, load_on_the_server, rounds=3)
    ticket = hand_out(cockpit, roles)
    for lead in roles[:: len(ROLES)] * 10:
        with suppress(HTTPError):
            api("create", title="With no goal", assignee=lead)
    founder = Founder(cockpit)
    yield Measure("Organization: its chart and queues", size, lambda: founder.send("/b/main/organization/"))
    yield Measure(
        "Organization: its mismatches", f"{20 * times}", lambda: founder.send("/b/main/organization/mismatches/")
    )
    size = f"{2 * len(roles)} cards"
    yield Measure("Ticket: its page", size, lambda: founder.send(f"/c/{ticket}/"))
    yield Measure("Ticket: `runtime`, CLI", size, lambda: cockpit.flow("runtime", ticket))

"""Plans, up to their limit of 50 cards, among earlier ones."""

from ruamel.yaml import YAML

from tests.benchmarks.features.measure import Measure
from tests.benchmarks.pages import Founder
from tests.support.api import Api

BODY = "Stream the rows as **CSV**, and say how you checked that.\n" * 10


def graph(count):
    """Each card waits for up to two earlier ones."""
    return [
        {"key": f"step-{number}", "title": f"Step {number}", "assignee": "builder", "body": f"{number}. {BODY}"}
        | {"parents": sorted({f"step-{number // 2}", f"step-{number // 3}"}) if number else []}
        for number in range(count)
    ]


def measures(cockpit, times):
    cockpit.serve("--no-dispatch").flow("create-board", "main")
    cockpit.agent("builder", "echo Done.")
    api, founder, cards, file = Api(cockpit), Founder(cockpit), graph(5 * times), cockpit.root / "plan.yaml"
    YAML().dump({"cards": cards}, file)
    for _ in range(10 * times):
        api("propose-plan", document=graph(1))
    plans, size = [], f"{len(cards)} cards"

    def propose():
        plans.append(api("propose-plan", document=cards)["id"])

    def accept_in_a_browser():
        founder.send("/do/accept-plan/", {"plan": plans[-1], "revision": 1})

    propose()
    yield Measure(
        "Plan: check and propose a YAML file, CLI", size, lambda: cockpit.flow("propose-plan", "--file", file)
    )
    yield Measure("Plan: show, CLI", size, lambda: cockpit.run("flow", "show-plan", plans[-1]))
    yield Measure("Plan: its page and graph", size, lambda: founder.send(f"/plans/{plans[-1]}/"))
    yield Measure("Plan: the form that edits it", size, lambda: founder.send(f"/plans/{plans[-1]}/do/edit-plan/"))
    yield Measure("Plan: accept, browser", size, accept_in_a_browser, before=propose)
    yield Measure(
        "Plan: accept, CLI", size, lambda: cockpit.flow("accept-plan", plans[-1], "--revision", 1), before=propose
    )
    yield Measure("Plans: their list", f"{10 * times} plans", lambda: founder.send("/plans/"))

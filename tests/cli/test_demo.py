import pytest

from kanban.models import Board, Card
from profiles.models import Profile
from tests.support.cockpit import eventually


def test_the_demo_plays_through_the_dispatcher(installation):
    assert "Start one with `cockpit serve`" in installation.run("demo", "--pause", "0").stdout
    cockpit = installation.serve()
    cards = {card["title"]: card["id"] for card in cockpit.json("kanban", "list")}

    asked = cockpit.wait_for(cards["Write the headline"], "blocked", timeout=200)
    assert asked["wormhole"]["questions"][0]["choices"] == ["Warm", "Playful", "Plain"]
    cockpit.flow("collapse", cards["Write the headline"], "--note", "Playful")
    page = cockpit.wait_for(cards["Build the home page"], "review", timeout=200)
    assert "You knead this bread." in page["latest_summary"]
    assert page["task"]["commit"]

    prices = cockpit.wait_for(cards["Add the price list"], "done", timeout=200)
    assert [run["verify_passed"] for run in prices["runs"]] == [False, True]
    assert cockpit.show(cards["Review the price list"])["runs"][0]["metadata"] == {"verdict": "PASS"}
    assert cockpit.wait_for(cards["Plan the opening week"], "done", timeout=200)["subcards"] == {"done": 3, "total": 3}
    assert cockpit.show(cards["Choose a photo of the shop"])["task"]["assignee"] is None

    cockpit.flow("approve", cards["Build the home page"])
    cockpit.flow("merge", cards["Build the home page"])
    eventually((cockpit.home / "demo-site/index.html").exists)

    chat = cockpit.flow("chat", "Sell gift cards", "--board", "demo")["conversation_id"]
    assert "title of a draft" in cockpit.run("flow", "follow-chat", chat).stdout
    assert cockpit.query("SELECT title FROM kanban_plan") == [("Sell gift cards",)]

    again = cockpit.json("demo")
    assert (again["created"], again["serving"]) == (False, True)
    assert again["tenant_link"].startswith(f"{cockpit.url}/login/")
    assert "Traceback" not in cockpit.log


def test_the_demo_is_labelled_and_can_be_repeated_or_restarted(cli):
    cli("demo")
    first = set(Card.objects.values_list("id", flat=True))
    cli("flow", "demo")
    assert Board.objects.get().is_demo
    assert Card.objects.count() == len(first) > 0
    cli("demo", "--restart")
    assert set(Card.objects.filter(status="archived").values_list("id", flat=True)) == first
    assert Card.objects.count() == 2 * len(first)


@pytest.mark.parametrize(
    "words",
    [
        ["kanban", "init", "demo"],
        ["profile", "create", "demo-writer", "--engine", "claude"],
        ["user", "create", "demo-acme", "--tenant", "other"],
    ],
)
def test_the_demo_takes_over_nothing_of_the_users(cli, words):
    cli(*words)
    refusal = cli("demo", status=1)
    assert "a name that you already use" in refusal.err
    assert not Card.objects.exists()
    assert not Profile.objects.filter(engine="command").exists()

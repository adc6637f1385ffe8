from playwright.sync_api import expect

from tests.support.browser import act, go
from tests.support.hermes import ChatModel, call, connect_hermes


def script(request):
    if "Make it teal" in request.text:
        return [call("kanban_complete", summary="Painted it teal.")]
    return [call("kanban_ask", question="Which colour?", choices=["Red", "Blue"])]


def test_a_founder_takes_a_card_through_real_hermes_while_its_tenant_watches(cockpit, visit):
    cockpit.run("user", "create", "customer", "--tenant", "acme")
    founder, tenant = visit(cockpit), visit(cockpit, "customer")
    received, loads = [], []
    tenant.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(frame)))
    go(tenant, f"{cockpit.url}/t/")
    tenant.on("load", lambda _: loads.append(1))

    def tenant_sees(stage):
        expect(tenant.locator(f"[data-stage={stage}]")).to_contain_text("Paint the door")
        received.append(tenant.content())

    def bucket(key):
        return founder.locator(f"[data-bucket={key}]")

    with ChatModel(script) as model:
        connect_hermes(cockpit, model, "builder")
        go(founder, cockpit.url)
        act(founder, "create", title="Paint the door", body="The key is under the mat.", tenant="acme")
        card = bucket("pool").locator("[data-card]").get_attribute("data-card")
        tenant_sees("planned")
        act(founder, "assign", bucket("pool"), to="builder")
        act(founder, "promote", bucket("assigned"))
        tenant_sees("in-progress")

        expect(bucket("wormholes")).to_contain_text("Which colour?", timeout=120_000)
        tenant_sees("on-hold")
        act(founder, "collapse", bucket("wormholes"), note="Make it teal")
        expect(bucket("finalize")).to_contain_text("Painted it teal.", timeout=120_000)
        tenant_sees("in-review")
        act(founder, "finalize", bucket("finalize"))
        tenant_sees("delivered")

    shown = cockpit.show(card)
    assert (shown["task"]["status"], [run["outcome"] for run in shown["runs"]]) == (
        "archived",
        ["blocked", "completed"],
    )
    assert loads == [] and "changed" in received
    internal = (card, "builder", "founder", "under the mat", "colour", "teal", "hermes", str(cockpit.home), "<button")
    assert [word for word in internal if word in "".join(received).lower()] == []

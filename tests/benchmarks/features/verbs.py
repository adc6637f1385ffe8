"""The verbs that touch many cards, through the command line, and the admin site's lists."""

import json
import subprocess
import sys

from tests.benchmarks.features.measure import Measure
from tests.benchmarks.pages import Founder

ROUNDS = 3

_FILL = """
import json, sys, django
django.setup()
from django.contrib.auth.models import User
from kanban.lifecycle.creation import placed_under
from kanban.models import Card, Comment, Event, Link
from kanban.transaction import write
from profiles.models import Profile, Tenant, TenantUser
size, rounds = map(int, sys.argv[1:])

def cards(count, status, above=None, **fields):
    fields = {"board_id": "main", "title": "A step", "assignee_id": "builder", "created_by": "founder"} | fields
    return Card.objects.bulk_create(Card(status=status, **fields, **placed_under(above)) for _ in range(count))

def tree(status, below, **fields):
    (top,) = cards(1, status)
    cards(size, below, top, **fields)
    return top.id

with write():
    chain, fan, gathered = cards(size, "todo"), cards(size, "todo"), cards(size, "done")
    first, last, loose, talked = cards(4, "triage", assignee_id=None)
    (fork,), (join,) = cards(1, "with_human", assignee_id="founder", held_by_person=True), cards(1, "todo")
    pairs = [*zip([first, *chain], [*chain, last]), *((fork, each) for each in fan)]
    pairs += [(each, join) for each in gathered[:-2]]
    Link.objects.bulk_create(Link(parent=parent, child=child) for parent, child in pairs)
    Comment.objects.bulk_create(Comment(card=talked, author="founder", body="A remark. " * 20) for _ in range(5 * size))
    said = {"board_id": "main", "kind": "commented", "actor": "founder", "payload": {"len": 200}}
    Event.objects.bulk_create(Event(card=talked, **said) for _ in range(10 * size))
    names = [f"name-{number}" for number in range(size // 5)]
    Profile.objects.bulk_create(Profile(name=name, engine="claude") for name in names)
    users = User.objects.bulk_create(User(username=name) for name in names)
    tenants = Tenant.objects.bulk_create(Tenant(slug=name) for name in names)
    TenantUser.objects.bulk_create(TenantUser(user=user, tenant=tenant) for user, tenant in zip(users, tenants))
    named = {"first": first, "last": last, "loose": loose, "fork": fork, "join": join, "talked": talked}
    print(json.dumps({name: card.id for name, card in named.items()} | {
        "several": [card.id for card in cards(size // 5, "ready")],
        "busy": tree("ready", "ready"),
        "unwanted": [tree("todo", "ready") for _ in range(rounds)],
        "finished": [tree("done", "done", lane="h") for _ in range(rounds)],
    }))
"""


def measures(cockpit, times):
    size = 100 * times
    cockpit.serve("--no-dispatch").run("flow", "create-board", "main")
    cockpit.agent("builder", "true")
    environment = cockpit.env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"}
    ids = json.loads(subprocess.check_output([sys.executable, "-c", _FILL, str(size), str(ROUNDS)], env=environment))

    def flow(*words, status=0):
        return lambda: cockpit.run("flow", *words, status=status)

    def measure(name, what, work, before=lambda: None):
        return Measure(name, what, work, ROUNDS, before)

    def link(name, what, parent, child):
        pair = ids[parent], ids[child]
        return measure(name, what, flow("link", *pair), flow("unlink", *pair, status=None))

    yield link("`link`, above a chain", f"{size} cards", "loose", "first")
    cycle = flow("link", ids["last"], ids["first"], status=1)
    yield measure("`link`, refused as a cycle", f"{size} cards", cycle)
    yield link("`link`, above a fan", f"{size} children", "loose", "fork")
    yield link("`link`, one more parent", f"{size} parents", "loose", "join")
    again = flow("reopen", ids["fork"], "--reason", "Again", status=None)
    yield measure("`solve`, freeing its children", f"{size} children", flow("solve", ids["fork"]), again)

    several, subtree = ids["several"], f"{size} sub-cards"
    yield measure(
        "`kanban block --ids`",
        f"{len(several)} cards",
        lambda: cockpit.run("kanban", "block", several[0], "Wait", "--ids", *several[1:]),
        lambda: cockpit.run("kanban", "unblock", *several, status=None),
    )
    block = flow("block", ids["busy"], "--reason", "Wait")
    yield measure("`block`", subtree, block, flow("unblock", ids["busy"], status=None))
    yield measure("`park`", subtree, flow("park", ids["busy"]))
    yield measure("`discard`", subtree, lambda: cockpit.run("flow", "discard", ids["unwanted"].pop()))
    yield measure("`finalize`", subtree, lambda: cockpit.run("flow", "finalize", ids["finished"].pop()))

    history = f"{5 * size} comments, {10 * size:,} events"
    yield measure("`show`, a long history", history, flow("show", ids["talked"]))
    yield measure("`comment`, a long history", history, flow("comment", ids["talked"], "One more."))

    founder = Founder(cockpit)
    for name, path in (("profiles", "profiles/profile"), ("users", "auth/user"), ("tenants", "profiles/tenant")):
        yield measure(f"Admin: {name}", f"{size // 5} rows", lambda path=path: founder.send(f"/admin/{path}/"))

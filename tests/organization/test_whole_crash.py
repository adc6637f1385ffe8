"""Five tickets on two slots, measured from outside: by the agents' own file locks, git and plain SQL."""

import signal
import sys
from itertools import combinations

import pytest

from tests.organization.studio import DEPLOYER, ORCHESTRATOR
from tests.organization.support import load
from tests.support.api import Api
from tests.support.cockpit import eventually
from tests.support.git import make_repository
from tests.support.programs import ROOT

pytestmark = [
    pytest.mark.long,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(sys.platform != "linux", reason="the agents use flock"),
]

CRASHING_SERVER = ROOT / "tests/support/crashing_server.py"
# Every role. It repeats a call while the server is away. A shared file makes two developers conflict.
AGENT = r"""
card=$HERMES_KANBAN_TASK told=$(cat)
name=$(grep -o 'shop-[0-9]' <<< "$told" | head -1)
flow() { for _ in $(seq 300); do cockpit flow "$@" && return; sleep 0.5; done; exit 1; }
alone() { exec 9> "$BOOK/$1.lock"; flock -n 9 || echo "$1" >> "$BOOK/doubled"; }
give() { flow create "$name $1" --assignee "$2" --idempotency-key "$card-$1" "${@:3}" --json | jq -r .id; }
finish() { flow solve "$card" --summary Finished. --metadata "$1"; }

case $HERMES_PROFILE in
studio-orchestrator)
    alone "orchestrator-$card"
    grep -q 'was accepted' <<< "$told" && { finish '{}'; exit; }
    part() { jq -n --arg lead "$1" --arg name "$name" '{title: $name, assignee: $lead, input: {goal: $name}}'; }
    plan="[$(part engineering-lead), $(part marketing-lead)]"
    flow propose-plan --document "$plan" --approval not-needed --why Small.;;
engineering-lead)
    alone "lead-$card"
    left=$(give left engineering-developer) right=$(give right engineering-developer)
    give release engineering-deployer --parent "$left" --parent "$right" --input '{"commit": "HEAD"}'
    finish '{"verification": ["Its roles checked it."]}';;
marketing-lead)
    echo "$name" > "$name-news.txt"
    finish '{"verification": ["Read it."]}';;
engineering-developer)
    side=$(grep -o "$name \(left\|right\)" <<< "$told" | head -1 | cut -d' ' -f2)
    echo "$side" > "$name-$side.txt"
    { grep -hx 'left\|right' "$name-sides.txt"; echo "$side"; } | sort -u > sides && mv sides "$name-sides.txt"
    finish '{"changed_files": [], "verification": []}';;
engineering-deployer)
    alone deployer
    test -e "$name-left.txt" -a -e "$name-right.txt" || exit 1
    sleep 1
    finish '{"release_url": "https://example.com/"}';;
esac
"""


def test_five_tickets_on_two_slots_all_finish_although_the_server_is_killed(installation):
    cockpit, book = installation, installation.root / "book"
    book.mkdir()
    (book / "agent.sh").write_text(f"BOOK={book}\n{AGENT}")
    repo = make_repository(cockpit.root / "shop")
    cockpit.serve(COCKPIT_MAX_RUNS="2").run("flow", "create-board", "main")
    api = Api(cockpit)
    api("set-board", slug="main", repository=str(repo))
    load(cockpit, command=f"bash {book}/agent.sh")
    api("pause")
    tickets = [api("create", title=f"shop-{number}", assignee=ORCHESTRATOR)["id"] for number in range(5)]
    api("resume")

    def count(rows):
        return cockpit.query(f"SELECT COUNT(*) FROM kanban_{rows}")[0][0]

    def board():
        return f"{cockpit.query('SELECT id, assignee_id, status, reason FROM kanban_card')}\n{cockpit.log}"

    eventually(lambda: count("run") >= 3, 600, board)
    cockpit.stop(signal.SIGKILL)
    # This one kills itself when a ticket's branch has moved, and the database does not know yet.
    crashing = (sys.executable, "-P", CRASHING_SERVER, "after", "kanban.organization.merging:_advance")
    cockpit.serve(launcher=crashing, COCKPIT_MAX_RUNS="2")
    assert cockpit.server.wait(600) == -signal.SIGKILL
    cockpit.serve(COCKPIT_MAX_RUNS="2")
    eventually(lambda: count(f"run WHERE profile = '{DEPLOYER}'"), 600, board)
    cockpit.stop(signal.SIGKILL)
    cockpit.serve(COCKPIT_MAX_RUNS="2")
    eventually(lambda: count("card WHERE status = 'review'") == 5 or count("wormhole"), 900, board)
    assert count("wormhole") == 0, board()

    for ticket in tickets:
        api("approve", task_id=ticket)
        api("merge", task_id=ticket)
    eventually(lambda: count("landing WHERE state = 'merged'") == 5, 300, board)
    for number, ticket in enumerate(tickets):
        api("finalize", task_id=ticket)
        kept = [repo.read(f"shop-{number}-{part}.txt") for part in ("left", "right", "sides", "news")]
        assert kept == ["left\n", "right\n", "left\nright\n", f"shop-{number}\n"]
    eventually(lambda: not repo.lanes(), 300, repo.lanes)

    assert not (book / "doubled").exists()
    assert (count("card"), count("card WHERE status = 'archived'"), count("plan")) == (30, 30, 5)
    assert count(f"card WHERE assignee_id = '{ORCHESTRATOR}'") == 5
    runs = cockpit.query("SELECT profile, card_id, started_at, ended_at FROM kanban_run")
    assert max(sum(start <= moment < end for _, _, start, end in runs) for _, _, moment, _ in runs) == 2
    for one, other in combinations(runs, 2):
        if one[0] == other[0] == DEPLOYER or one[1] == other[1]:
            assert one[3] <= other[2] or other[3] <= one[2], (one, other)
    assert "Traceback" not in cockpit.log
    assert cockpit.damage() == []

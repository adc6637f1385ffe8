"""Tickets on a real server, measured from outside: by the agents' own file locks, git and plain SQL."""

import signal
import sys
from itertools import combinations

import pytest

from tests.organization.studio import DEPLOYER, ENGINEERING, ORCHESTRATOR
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
# Every role. It repeats a call while the server is away.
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
        kept = [repo.read(f"shop-{number}-{part}.txt") for part in ("left", "right", "news")]
        assert kept == ["left\n", "right\n", f"shop-{number}\n"]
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


# Four developers end together. Each adds a file, and two of them also add a line to the same one.
SIDE_BY_SIDE = r"""
card=$HERMES_KANBAN_TASK told=$(cat)
if [ "$HERMES_PROFILE" = engineering-lead ]; then
    for title in shares shares keeps keeps; do cockpit flow create "It $title" --assignee engineering-developer; done
else
    echo "$card" > "$card.txt"
    if grep -q 'It shares' <<< "$told"; then
        { grep -hx 't_[0-9a-f]*' shared.txt; echo "$card"; } | sort -u > both && mv both shared.txt
    fi
    touch "$BOOK/$card"
    until [ "$(ls "$BOOK" | wc -l)" = 4 ]; do sleep 0.05; done
fi
cockpit flow solve "$card" --metadata '{"changed_files": [], "verification": ["Read it."]}'
"""


def test_runs_that_settle_at_once_are_all_merged_back_and_the_one_that_conflicts_runs_again(cockpit):
    repo, book = make_repository(cockpit.root / "shop"), cockpit.root / "book"
    book.mkdir()
    (cockpit.root / "agent.sh").write_text(f"BOOK={book}\n{SIDE_BY_SIDE}")
    cockpit.run("flow", "set-board", "main", "--repository", repo)
    load(cockpit, command=f"bash {cockpit.root}/agent.sh")
    card = cockpit.card("Split it", "--assignee", ENGINEERING, "--workspace", "worktree", "--input", '{"goal": "Four"}')
    cockpit.wait_for(card, "review", 600)

    branch = cockpit.flow("runtime", card)["worktree"]["branch"]
    developers = dict(cockpit.query("SELECT id, title FROM kanban_card WHERE under_id = ?", card))
    assert repo.files(branch) == ["README.md", "shared.txt", *sorted(f"{each}.txt" for each in developers)]
    assert repo.git("show", f"{branch}:shared.txt").split() == sorted(
        each for each, title in developers.items() if title == "It shares"
    )
    assert len(cockpit.query("SELECT id FROM kanban_run WHERE outcome = 'merge_conflict'")) == 1
    assert len(cockpit.query("SELECT id FROM kanban_event WHERE kind = 'merged_back'")) == 4

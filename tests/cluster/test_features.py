"""Teams, organizations and routines on real workers, none of which can see another machine's folder."""

import json
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.organization.studio import DEVELOPER, ENGINEERING, ORCHESTRATOR
from tests.organization.support import load, role_file, write_organization
from tests.support.cluster import apart
from tests.support.cockpit import COCKPIT, eventually
from tests.support.git import make_repository
from tests.support.hermes import ChatModel, call
from tests.support.programs import program
from tests.teams import greeting
from tests.teams.packs import save, team_pack

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

MEMBER = r"""
set -e
told=$(cat)
team=$(sed -n "s/^The team's folder is \(.*\), whatever.*/\1/p" <<< "$told")
grep -q crew-scaffold "$team/TEAM.md"
echo "$HERMES_PROFILE was here" >> "$team/WORK.md"
verdict() { cockpit kanban complete "$HERMES_KANBAN_TASK" --metadata "$1"; }
case $HERMES_PROFILE in
crew-spec) echo "The page says Hello." ;;
crew-scaffold)
    if grep -q "It should say Hello" <<< "$told"; then test -e server.py; source=mended; else source=broken; fi
    cp "$1/$source.py" server.py ;;
crew-qa)
    if "$2" "$1/check.py" | tee "$team/reports/seen.txt" | grep -q Hello; then
        verdict '{"verdict": "PASS", "evidence": ["page.html", "reports/seen.txt"]}'
    else
        verdict '{"verdict": "FAIL", "repro": "It should say Hello.", "evidence": "page.html"}'
    fi ;;
esac
"""


def start(cluster, *shared, **env):
    """A web process, and the workers `one` and `two`, which have their names as labels."""
    web = apart(cluster.web(start=False), *shared).start()
    workers = [cluster.worker(name, "--label", name, start=False, **env) for name in ("one", "two")]
    started = [apart(worker, *shared).start(wait=False) for worker in workers]
    return web, *(worker.wait_until_joined() for worker in started)


def rows_of(cluster, sql, timeout=300):
    """Waits for some, for as long as no card asks a founder."""

    def found():
        assert cluster.query("SELECT text FROM kanban_question") == []
        return cluster.query(sql)

    return eventually(found, timeout, lambda: f"{sql}\n{cluster.query('SELECT outcome, error FROM kanban_run')}")


@pytest.mark.parametrize("in_worktrees", [False, True])
def test_a_team_from_the_web_process_builds_fails_reworks_and_ships_on_workers(cluster, in_worktrees):
    tools, laptop = cluster.root / "tools", make_repository(cluster.root / "shop")
    remote, pack = laptop.add_remote(), save(tools / "pack.json", team_pack())
    files = {
        "member.sh": MEMBER,
        "broken.py": greeting.BROKEN,
        "mended.py": greeting.MENDED,
        "check.py": greeting.CHECK,
    }
    for name, text in files.items():
        (tools / name).write_text(text)
    web, one, two = start(cluster, tools, remote)
    command = shlex.join(["bash", str(tools / "member.sh"), str(tools), sys.executable])
    web.run("team", "install", pack, "--engine", "command", "--command", command)
    if in_worktrees:
        web.flow("set-default-workdir", "crew", laptop, "--remote", remote)
        web.flow("set-board", "crew", "--auto-merge", "on")
        for profile, label in (("crew-scaffold", "one"), ("crew-qa", "two")):
            cluster.query("UPDATE profiles_profile SET labels = ? WHERE name = ? RETURNING 1", f'["{label}"]', profile)
    web.flow("idea", "A greeting page", "--board", "crew")

    [(build,)] = rows_of(cluster, "SELECT id FROM kanban_card WHERE shipped_at IS NOT NULL")
    steps, cards = zip(*cluster.query("SELECT crew_step, id FROM kanban_card ORDER BY created_at"), strict=True)
    assert steps == ("spec", "build", "qa", "rework", "qa")
    assert cluster.query("SELECT outcome FROM kanban_run") == [("completed",)] * 5
    assert [file["filename"] for file in web.flow("attachments", cards[-1])["attachments"]] == ["page.html"]
    places = [cluster.worker_of(card) for card in cards]
    if in_worktrees:
        assert places[1:] == ["one", "two", "one", "two"]
        eventually(lambda: "server.py" in remote.files("main"), what=lambda: cluster.log)
        assert remote.git("show", "main:server.py") == greeting.MENDED.strip()
    else:
        (keeper,) = [worker for worker in (one, two) if {worker.name} == set(places)]
        assert web.show(build)["workspace"] == str(keeper.home / "teams/crew/repos")
        assert (keeper.home / "teams/crew/repos/server.py").read_text() == greeting.MENDED

    [(harvest,)] = cluster.query("SELECT name FROM kanban_routine WHERE action = 'harvest'")
    web.flow("run-routine", harvest, "--board", "crew")
    for node in (web, one, two):
        work = node.home / "teams/crew/WORK.md"
        eventually(lambda work=work: work.exists() and build in work.read_text(), what=lambda: cluster.log)
        assert work.read_text().count("was here") == 5
        assert "Hello" in (node.home / "teams/crew/reports/seen.txt").read_text()


def test_a_hermes_member_waits_for_a_worker_on_which_its_team_is_installed_too(cluster):
    web = cluster.web()
    worker = cluster.worker("one", "--engine", "hermes")
    pack = save(cluster.root / "pack.json", team_pack(roles=["writer"]))
    with ChatModel(lambda request: [call("kanban_complete", summary="Written.")]) as model:
        flags = ["--command", program("hermes"), "--endpoint", model.url, "--model", "scripted", "--key-stdin"]
        web.run("team", "install", pack, *flags, stdin="dummy-key\n")
        card = web.card("Write", "--board", "crew", "--assignee", "crew-writer")
        eventually(lambda: "needs set-up on the worker one" in web.flow("why", card)["reason"])
        worker.run("team", "install", pack, *flags, stdin="dummy-key\n")
        assert web.wait_for(card, "done", 400)["latest_summary"] == "Written."


# Four developers end together. Each adds a file, and two of them also add a line to the same one.
ROLE = r"""
set -e
card=$HERMES_KANBAN_TASK told=$(cat)
case $HERMES_PROFILE in
studio-orchestrator)
    grep -q 'was accepted' <<< "$told" || exec cockpit flow propose-plan --approval not-needed --why Small. \
        --document '[{"title": "Split it", "assignee": "engineering-lead", "input": {"goal": "Four"}}]';;
engineering-lead)
    for title in shares shares keeps keeps; do cockpit flow create "It $title" --assignee engineering-developer; done;;
engineering-developer)
    echo "$card" > "$card.txt"
    if grep -q 'It shares' <<< "$told"; then
        { grep -hx 't_[0-9a-f]*' shared.txt || true; echo "$card"; } | sort -u > both && mv both shared.txt
        echo 'outputs: [tested]' > "org/$2"
    fi
    touch "$1/$card"
    until [ "$(ls "$1" | wc -l)" = 4 ]; do sleep 0.05; done;;
esac
cockpit flow solve "$card" --metadata '{"changed_files": [], "verification": ["Read it."]}'
"""


def test_a_tickets_developers_merge_back_from_two_workers_and_its_merge_reloads_the_organization(cluster):
    laptop, book = make_repository(cluster.root / "shop"), cluster.root / "book"
    write_organization(laptop.path / "org")
    laptop.commit({})
    remote = laptop.add_remote()
    book.mkdir()
    web = apart(cluster.web(start=False), remote, laptop).start()
    for name in ("one", "two"):
        apart(cluster.worker(name, start=False, COCKPIT_MAX_RUNS="2"), remote, book).start(wait=False)
    web.flow("set-board", "main", "--repository", laptop)
    load(web, laptop.path / "org", command=shlex.join(["bash", "-c", ROLE, "role", str(book), role_file(DEVELOPER)]))
    ticket = web.card("Four files", "--assignee", ORCHESTRATOR)

    assert rows_of(cluster, "SELECT id FROM kanban_card WHERE status = 'review'", 600) == [(ticket,)]
    developers = dict(cluster.query("SELECT id, title FROM kanban_card WHERE assignee_id = ?", DEVELOPER))
    sql = "SELECT count(DISTINCT machine_id) FROM kanban_run WHERE profile = ?"
    assert (len(developers), cluster.query(sql, DEVELOPER)) == (4, [(2,)])
    assert len(cluster.query("SELECT id FROM kanban_run WHERE outcome = 'merge_conflict'")) == 1
    assert cluster.query("SELECT status FROM kanban_card WHERE assignee_id = ?", ENGINEERING) == [("done",)]

    def required():
        return {role["name"]: role for role in web.flow("show-organization")["roles"]}[DEVELOPER]["outputs"]["required"]

    assert required() == ["changed_files", "verification"]
    web.flow("approve", ticket)
    web.flow("merge", ticket)
    eventually(lambda: required() == ["tested"], 120, lambda: f"{web.show(ticket)['landing']}\n{cluster.log}")
    assert {f"{each}.txt" for each in developers} < set(remote.files("main"))
    sharing = sorted(each for each, title in developers.items() if title == "It shares")
    assert remote.git("show", "main:shared.txt").split() == sharing
    assert len(cluster.query("SELECT id FROM kanban_event WHERE kind = 'organization_loaded'")) == 2
    eventually(lambda: web.run("flow", "finalize", ticket, status=None).returncode == 0)
    eventually(lambda: remote.lanes() == [], what=remote.lanes)


def test_routines_fire_once_and_a_cooldown_and_a_budget_bind_every_worker(cluster):
    web, *_ = start(cluster)
    names = [f"routine-{number}" for number in range(8)]
    for name in names:
        web.flow("add-routine", name, "--schedule", "0 0 1 1 *", "--title", name)
    due = datetime.now(UTC) + timedelta(seconds=3)
    cluster.query("UPDATE kanban_routine SET due_at = ? RETURNING 1", due)
    cluster.query("UPDATE kanban_job SET due_at = ? WHERE kind = 'routine' RETURNING 1", due)
    eventually(lambda: not cluster.query("SELECT 1 FROM kanban_job WHERE kind = 'routine' AND due_at <= ?", due))
    assert sorted(title for (title,) in cluster.query("SELECT title FROM kanban_card")) == names
    assert len(cluster.query("SELECT id FROM kanban_firing")) == len(names)

    for name, script in (("spent", "exit 75"), ("builder", "echo Built")):
        web.run("profile", "create", name, "--engine", "command", "--command", shlex.join(["sh", "-c", script]))
    web.card("Run out", "--assignee", "spent", "--label", "one")
    rows_of(cluster, "SELECT 1 FROM profiles_cooldown")
    held = web.card("Wait", "--assignee", "spent", "--label", "two", "--priority", "9")
    built = web.card("Build", "--assignee", "builder", "--label", "two")
    web.wait_for(built, "done")
    assert (cluster.worker_of(held), "out of quota" in web.show(held)["waiting"]) == (None, True)

    web.flow("budget", "runs", "3", "--board", "main")
    web.flow("pause")
    for name in ("one", "two") * 2:
        web.card("One more", "--assignee", "builder", "--label", name)
    web.flow("resume")
    eventually(lambda: cluster.query("SELECT 1 FROM kanban_wormhole"))
    eventually(lambda: not cluster.query("SELECT 1 FROM kanban_run WHERE ended_at IS NULL"))
    assert cluster.query("SELECT (SELECT count(*) FROM kanban_run), count(*) FROM kanban_wormhole") == [(3, 1)]


def test_a_live_run_is_followed_from_a_web_process_that_it_never_calls(cluster):
    first, *_ = start(cluster)
    second = apart(cluster.web(start=False)).start()
    script = "echo Half way; until cockpit kanban show $HERMES_KANBAN_TASK | grep -q 'Go on'; do sleep 0.2; done"
    first.run("profile", "create", "builder", "--engine", "command", "--command", shlex.join(["sh", "-c", script]))
    card = first.card("Talk", "--assignee", "builder")
    eventually(lambda: "Half way" in second.run("kanban", "log", card, "--tail", "200", status=None).stdout)
    words = [COCKPIT, "kanban", "tail", card, "--json"]
    with subprocess.Popen(words, env=second.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tail:
        try:
            assert "Following" in tail.stderr.readline()
            first.flow("comment", card, "Go on")
            assert any(json.loads(line)["kind"] == "completed" for line in tail.stdout)
        finally:
            tail.kill()

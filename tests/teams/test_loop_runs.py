"""The loop with a real server, and members that are programs."""

import shlex
import signal
import sys

from tests.support.cockpit import eventually
from tests.support.git import make_repository
from tests.teams import greeting
from tests.teams.packs import save, team_pack

MEMBER = """\
set -e
hand_over() {
    if [ -e "$1/pause" ]; then
        touch "$1/completed-$HERMES_KANBAN_TASK"
        until [ -e "$1/go-$HERMES_KANBAN_TASK" ]; do sleep 0.05; done
    fi
    cockpit kanban create "Next" --assignee "$2" --parent "$HERMES_KANBAN_TASK" || true
}
case $HERMES_PROFILE in
crew-spec)
    echo "Not mine to write" > server.py
    echo "The page says Hello." ;;
crew-scaffold)
    if grep -q "It should say Hello"; then source=mended; else test ! -e server.py; source=broken; fi
    cp "$1/$source.py" server.py
    cockpit kanban complete "$HERMES_KANBAN_TASK" --summary "Run server.py."
    hand_over "$1" crew-qa ;;
crew-qa)
    if "$2" "$1/check.py" | grep -q Hello; then
        cockpit kanban complete "$HERMES_KANBAN_TASK" --metadata '{"verdict": "PASS", "evidence": "page.html"}'
    else
        echo "Mended by QA" > server.py
        cockpit kanban complete "$HERMES_KANBAN_TASK" \\
            --metadata '{"verdict": "FAIL", "repro": "It should say Hello.", "evidence": "page.html"}'
        hand_over "$1" crew-scaffold
    fi ;;
esac
"""


def install_crew(cockpit, script=MEMBER):
    files = {
        "member.sh": script,
        "broken.py": greeting.BROKEN,
        "mended.py": greeting.MENDED,
        "check.py": greeting.CHECK,
    }
    for name, text in files.items():
        (cockpit.root / name).write_text(text)
    command = shlex.join(["bash", str(cockpit.root / "member.sh"), str(cockpit.root), sys.executable])
    pack = save(cockpit.root / "pack.json", team_pack())
    cockpit.run("team", "install", pack, "--engine", "command", "--command", command)


def test_in_a_repository_only_what_the_builder_wrote_and_qa_passed_is_merged(cockpit):
    install_crew(cockpit)
    repo = make_repository(cockpit.root / "shop")
    cockpit.run("kanban", "boards", "set-default-workdir", "crew", repo)
    cockpit.flow("set-board", "crew", "--auto-merge", "on")
    cockpit.flow("idea", "A greeting page", "--board", "crew")
    build = greeting.assert_shipped_after_one_rework(cockpit, "crew")
    eventually(
        lambda: (cockpit.show(build)["landing"] or {}).get("state") == "merged", what=lambda: cockpit.show(build)
    )
    assert (repo.files(), repo.read("server.py")) == (["README.md", "server.py"], greeting.MENDED)
    cockpit.flow("finalize", build)
    eventually(lambda: not repo.lanes() and len(repo.git("worktree", "list").splitlines()) == 1)


def test_a_server_that_is_killed_between_completing_and_creating_doubles_no_card(cockpit):
    install_crew(cockpit)
    (cockpit.root / "pause").touch()
    cockpit.flow("idea", "A greeting page", "--board", "crew")
    for is_back_in_time in (True, False, True):
        (completed,) = eventually(lambda: list(cockpit.root.glob("completed-*")), what=lambda: cockpit.log)
        completed.unlink()
        cockpit.stop(signal.SIGKILL)
        if is_back_in_time:
            cockpit.serve()
        completed.with_name(completed.name.replace("completed", "go")).touch()
        if not is_back_in_time:
            cockpit.serve()
    greeting.assert_shipped_after_one_rework(cockpit, "crew")
    assert [(file.name, file.read_text()) for file in (cockpit.home / "teams/crew/repos").iterdir()] == [
        ("server.py", greeting.MENDED)
    ]


def test_a_clean_exit_of_qa_with_no_verdict_is_no_pass(cockpit):
    install_crew(cockpit, "echo PASS")
    build = cockpit.card("A page", "--board", "crew", "--assignee", "crew-scaffold")
    (qa,) = cockpit.wait_for(build, "done")["children"]
    eventually(lambda: [run for run in cockpit.show(qa)["runs"] if run["outcome"] == "protocol_violation"])
    assert cockpit.show(build)["task"]["loop"] == "not shipped"

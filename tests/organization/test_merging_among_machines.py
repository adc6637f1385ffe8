import shlex

import pytest

from kanban.dispatch.supervisor import Supervisor
from tests.organization.studio import DEVELOPER, ORCHESTRATOR, OUTPUT, TESTER, Studio, part
from tests.organization.support import load
from tests.support.board import fresh


@pytest.mark.long
def test_roles_on_different_workers_merge_into_one_branch_on_the_remote(machines):
    shop, studio, cards = machines.shop, Studio(machines.shop.board), []
    load(shop.board, command=shlex.join(["bash", "-e", str(shop.script)]))

    def solve(run):
        if run.engine:
            studio.do("solve", run.card, actor=run, summary="Finished.", metadata=OUTPUT)

    def split(run):
        cards.extend(studio.give(role, by=run) for role in (DEVELOPER, DEVELOPER, TESTER))
        solve(run)

    ticket = machines.run("one", studio.give(ORCHESTRATOR), during=lambda run: studio.propose(run, part("build")))
    lead = machines.run("two", ticket.subcards.get(), during=split)
    first, second, test = cards

    shop.script.write_text("echo b > b.txt")
    with machines.on("two"):
        late = studio.start(second)
        solve(late)
        supervisor = Supervisor(late, "")
        supervisor.work(supervisor.agent_class(late))
    machines.run("one", first, "echo a > a.txt", solve)
    with machines.on("two"):
        Supervisor(fresh(late), "").supervise()
    assert machines.remote.head(ticket.branch) == fresh(ticket).commit
    assert {"a.txt", "b.txt"} < set(machines.remote.files(ticket.branch))

    assert machines.run("one", test, "cat a.txt b.txt > /dev/null", solve).status == "done"
    machines.run("one", lead)
    machines.run("one", ticket, "test -e b.txt", solve)
    assert machines.run("two", ticket).status == "review"
    studio.do("approve", ticket)
    studio.do("merge", ticket)
    machines.jobs("two", kind="land")
    assert {"a.txt", "b.txt"} < set(machines.remote.files("main"))
    studio.do("finalize", ticket)
    machines.jobs("two", kind="free_workspace")
    assert machines.remote.lanes() == []
    assert fresh(test).runs.get().exit_code == 0

"""A card's way through a large repository, and its diff. Each card changes one file in a hundred."""

import os
import re
import time

from tests.benchmarks.features.measure import Measure
from tests.benchmarks.pages import Founder
from tests.support.api import Api
from tests.support.git import Repo, make_repository

ROUNDS = 2
SOURCE = "".join(f'def total_{line}(rows):\n    return sum(row["price"] for row in rows)\n\n\n' for line in range(10))


def measures(cockpit, times):
    files = {f"part_{number // 50}/module_{number}.py": f"# {number}\n{SOURCE}" for number in range(1000 * times)}
    repository = make_repository(cockpit.root / "shop", {})
    repository.git("config", "gc.auto", "0")
    repository.commit(files)
    repository.git("gc", "--quiet")
    cockpit.serve().flow("create-board", "main")
    cockpit.flow("set-board", "main", "--repository", repository, "--workspace", "worktree")
    # Opening the pipe tells that the agent has started, and closing it lets the agent end.
    os.mkfifo(pipe := cockpit.root / "pipe")
    cockpit.agent("builder", f'cat {pipe}; cat {cockpit.root}/"$HERMES_KANBAN_TASK"')
    api, founder, cards, size = Api(cockpit), Founder(cockpit), [], f"{len(files):,} files"

    def until(card, condition):
        deadline = time.monotonic() + 120
        while not cockpit.query(f"SELECT 1 FROM kanban_card WHERE id = ? AND {condition}", card):
            assert time.monotonic() < deadline, cockpit.log
            time.sleep(0.01)

    def start():
        cards.append(card := api("create", title="Work", assignee="builder")["id"])
        os.mkfifo(cockpit.root / card)
        pipe.write_text("")

    def settle(card):
        (cockpit.root / card).write_text("Done.")
        until(card, "status = 'review'")

    def merge(card):
        api("merge", task_id=card)
        until(card, "merged_commit <> ''")

    def finalize(card):
        api("finalize", task_id=card)
        until(card, "branch = ''")

    def each_card(name, step, size):
        waiting = iter(cards)
        return Measure(name, size, lambda: step(next(waiting)), ROUNDS)

    yield Measure("Worktree: card made to agent started", size, start, ROUNDS)
    for number, card in enumerate(cards):
        edits = {name: files[name].replace("price", "cost") for name in list(files)[number::100]}
        Repo(cockpit.home / "workspaces/worktree" / card).write(edits)
    yield each_card("Worktree: agent ended to review", settle, size)
    yield each_card("Diff: its page", lambda card: founder.send(f"/c/{card}/diff/"), f"{len(edits)} files")
    more = re.search(r'hx-get="(/c/\w+/diff/[^"]+)"', founder.send(f"/c/{card}/diff/").decode())[1]
    yield Measure("Diff: a file that is scrolled to", f"{len(edits)} files", lambda: founder.send(more))
    for card in cards:
        api("approve", task_id=card)
    yield each_card("Worktree: merge", merge, size)
    yield each_card("Worktree: finalize and clean up", finalize, size)

"""A web process and workers that share no disk."""

import signal

import pytest

from tests.hosting.support import fetch, is_gone, make_shop
from tests.support.cockpit import eventually


@pytest.mark.long
def test_an_app_stays_on_one_worker_and_starts_on_another_when_that_is_lost(cluster):
    remote = make_shop(cluster.root / "shop").add_remote()
    web = cluster.web()
    workers = cluster.workers("one", "two")
    web.run("flow", "set-board", "main", "--repository", remote.path.with_name("shop"), "--workspace", "worktree")
    card = web.card("Greet")
    url = web.flow("open-app", card)["url"]

    first = fetch(f"{url}facts").json()["pid"]
    web.run("flow", "open-app", card)
    assert fetch(f"{url}facts").json()["pid"] == first
    eventually(lambda: "The shop is open." in web.flow("show-app", card)["log"])
    (holder,) = [worker for worker in workers if (worker.home / "apps" / card).exists()]

    holder.stop(signal.SIGTERM)
    assert fetch(f"{url}facts").json()["pid"] != first
    holder.start()
    eventually(lambda: is_gone(first) and not (holder.home / "apps" / card).exists())

"""Landing through a pull request, with GitHub's `gh`."""

import json
import shutil
from datetime import timedelta
from typing import Any

from kanban.actor import DISPATCHER
from kanban.lifecycle.events import record
from kanban.models import Landing
from kanban.transaction import write
from kanban.workspaces import carried
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base
from kanban.workspaces.landing import record_merge

FOLLOW_EVERY = timedelta(minutes=1)


def open_request(landing: Landing, base: Base) -> timedelta | None:
    """Pushes exactly the approved commit. A request that is open for the branch is used again."""
    card, repository = landing.card, base.repository
    base.fetch()
    tip = base.tip()
    if repository.contains(base.fetched() or tip, landing.commit):
        record_merge(landing, base, landing.commit)
        return None
    carried.check_carried(card, repository, landing.commit, tip)
    branches = (f"--head={card.branch}", f"--base={base.branch}")
    earlier = json.loads(_gh(base, "list", *branches, "--state=all", "--json=url,state,headRefOid"))
    url = next((each["url"] for each in earlier if each["state"] == "MERGED" and _is_of(landing, base, each)), "")
    if not url:
        base.push(landing.commit, card.branch)
        url = next((each["url"] for each in earlier if each["state"] == "OPEN"), "")
    if not url:
        body = f"{card.summary}\n\nCard: {card.id}".strip()
        url = _gh(base, "create", *branches, f"--title={card.title[:256]}", f"--body={body}").split()[-1]
    _note(landing, "pull_request_opened", state=Landing.State.PULL_REQUEST, url=url)
    return timedelta(0)


def follow(landing: Landing, base: Base) -> timedelta | None:
    request = json.loads(_gh(base, "view", landing.url, "--json=state,mergeCommit,headRefOid"))
    if request["state"] == "OPEN":
        return FOLLOW_EVERY
    base.fetch()
    if request["state"] == "MERGED" and _is_of(landing, base, request):
        record_merge(landing, base, (request["mergeCommit"] or {}).get("oid", landing.commit))
        return None
    how = "closed" if request["state"] == "CLOSED" else f"merged without commit {landing.commit[:12]}"
    detail = f"The pull request was {how}. Merge again to open a new one, or reopen the card."
    _note(landing, "pull_request_closed", state=Landing.State.CLOSED, url=landing.url, detail=detail)
    return None


def _is_of(landing: Landing, base: Base, request: dict[str, Any]) -> bool:
    """A head that we do not have was pushed by someone else, on top of ours."""
    head = request["headRefOid"]
    return not base.repository.resolve(head) or base.repository.contains(head, landing.commit)


def _note(landing: Landing, kind: str, **changes: str) -> None:
    with write():
        if Landing.objects.filter(id=landing.id).update(**changes):
            record(landing.card, DISPATCHER, kind, url=changes["url"])


def _gh(base: Base, *words: str) -> str:
    if not shutil.which("gh"):
        raise WorkspaceError("This board lands by pull request, which needs `gh`. Install it, and run `gh auth login`.")
    output = base.repository.execute(["gh", "pr", *words], online=True, timeout=120)
    if output.status:
        raise WorkspaceError(f"`gh pr {words[0]}` failed. Mend the cause, and merge again.\n\n{output.complaint}")
    return output.text

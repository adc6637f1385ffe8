"""A founder's hand on a ticket: reading where it stands, steering it, and requiring approval of its plans."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow.command import CardCommand, Command, Reply, standing
from kanban.flow.fields import Arg, CardId, FilledText, Name
from kanban.lifecycle.events import record, record_general, update
from kanban.models import Card, Status
from kanban.models.card import UNARCHIVED, in_words
from kanban.organization import tickets
from kanban.organization.runtime import runtime_of
from kanban.queries.lookup import find_board, find_card


class Steer(CardCommand):
    """Change what a ticket is to do, whatever state it is in. Its orchestrator, or other owner, runs again with that.

    Work that was handed out goes on meanwhile. A ticket that was stopped stays stopped.
    """

    verb = "steer"
    in_a_panel = True
    statuses = UNARCHIVED

    change: Annotated[FilledText, Arg("What is to be different.", multiline=True)]

    def apply(self, card: Card, actor: Actor) -> Reply:
        remark = tickets.steer(card, actor, self.change)
        return standing(find_card(tickets.ticket_of(card).id, actor), remark)


class RequireApproval(Command):
    """Have every plan of a ticket, or of a board, wait for a founder, whatever the orchestrator decides.

    The orchestrator can then hand out work only in a plan. Work that is already handed out goes on.
    """

    verb = "require-approval"

    card: Annotated[CardId | None, Arg("One ticket.", metavar="ID", picks="card")] = None
    board: Annotated[Name | None, Arg("Or every ticket of this board.", picks="board")] = None
    off: Annotated[bool, Arg("Leave it to the orchestrator again.")] = False

    def run(self, actor: Actor) -> Reply:
        if (self.card is None) == (self.board is None):
            raise UsageError("Give one of --card ID and --board BOARD.")
        kind = "approval_waived" if self.off else "approval_required"
        if self.card is None:
            board = find_board(self.board, actor)
            update(board, plans_need_approval=not self.off)
            record_general(board, actor, kind)
            said = "Orchestrators decide on approval" if self.off else "Every plan waits for approval"
            return Reply(f"{said} on board {board.slug}.", {"board": board.slug, "required": not self.off})
        ticket = tickets.ticket_of(find_card(self.card, actor))
        if ticket.status == Status.ARCHIVED:
            raise RefusalError(f"{ticket.id} is archived, and will have no more plans.")
        update(ticket, plans_need_approval=not self.off)
        record(ticket, actor, kind)
        cause = tickets.why_approval_is_required(ticket)
        said = cause or f"The orchestrator of {ticket.id} decides whether its plans need approval."
        return Reply(said, {"task_id": ticket.id, "required": bool(cause)})


class ShowRuntime(CardCommand):
    """Show a ticket's runtime: its agents, plan, worktree, hosted app, leases and locks, and why it has stopped."""

    verb = "runtime"
    writes = False

    def apply(self, card: Card, actor: Actor) -> Reply:
        facts = runtime_of(card)
        lines = [f"{facts['task_id']}  {facts['title']}", f"It is {in_words(facts['status'])}.", ""]
        lines += [f"{label:<15}{text}" for label, text in _rows(facts) if text]
        return Reply("\n".join(lines), facts)


def _rows(facts: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    agent, orchestrator, plan, tree, app = map(facts.get, ("main_agent", "orchestrator", "plan", "worktree", "hosting"))
    yield "Main agent", f"{agent['profile']}, {agent['state']}" if agent else "none"
    yield (
        "Orchestrator",
        orchestrator["profile"] + ", running" * bool(orchestrator["run_id"]) if orchestrator else "none",
    )
    yield "Plan", f"{plan['id']}, {plan['state']}" if plan else "none"
    if plan and plan["why"]:
        yield "Its decision", f"approval is {'needed' if plan['asks_approval'] else 'not needed'}: {_line(plan['why'])}"
        yield "Held anyway", plan["held_because"]
    yield "Approval", facts["approval_required"]
    yield "Worktree", f"{tree['path']}, on {tree['branch']} at {tree['commit'][:12]}" if tree else "none"
    yield "Source commit", tree and f"{tree['source_commit'][:12]} of {tree['base_branch']}"
    yield "Hosting", f"{app['status']} {app['url'] or ''}".strip() if app else "none"
    for lease in facts["leases"]:
        locks = f", with the locks {', '.join(lease['locks'])}" * bool(lease["locks"])
        yield "Lease", f"{lease['profile']} on {lease['task_id']}, run {lease['run_id']}{locks}"
    yield "Started", _time(facts["started_at"])
    yield "Last activity", _time(facts["last_activity_at"])
    yield "Stop reason", _line(facts["stop_reason"] or "")
    yield "Failed tests", ", ".join(facts["failed_tests"])
    for place, work in enumerate(facts["work"]):
        state = "discarded" + ", but merged" * work["merged_back"] if work["discarded"] else work["status"]
        yield (
            "" if place else "Work",
            f"{'  ' * work['depth']}{work['task_id']}  {state}  {work['assignee']}: {work['title']}",
        )


def _line(text: str) -> str:
    return " ".join(text.split())[:500]


def _time(seconds: int | None) -> str | None:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC" if seconds else None

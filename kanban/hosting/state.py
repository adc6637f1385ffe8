"""What pages and verbs say of a ticket's app. It comes from the database alone."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from django.conf import settings

from kanban.hosting import addresses
from kanban.hosting.adapter import adapter_for, hosting_of
from kanban.models import Card, HostedApp, Status, WorkspaceKind
from kanban.models.hosting import WANTED
from kanban.organization.tickets import ticket_of


@dataclass(frozen=True)
class AppState:
    ticket: Card
    status: str
    url: str
    first_page: str
    commit: str
    started_at: datetime | None
    active_at: datetime | None
    stop_reason: str
    log: str

    @property
    def is_live(self) -> bool:
        return self.status in WANTED

    @property
    def can_open(self) -> bool:
        return not why_retired(self.ticket)

    @property
    def is_set_up(self) -> bool:
        """A guess from the board's own checkout: only the job sees the ticket's files."""
        if self.started_at or self.stop_reason or self.is_live or settings.COCKPIT_CLUSTER:
            return True
        project = Path(self.ticket.workspace_path or self.ticket.board.repository)
        return bool(adapter_for(hosting_of(self.ticket.board_id), project).start)

    @property
    def is_only_local(self) -> bool:
        return addresses.are_only_local()

    def as_json(self) -> dict[str, Any]:
        times = {name: getattr(self, name) for name in ("started_at", "active_at")}
        return {
            "task_id": self.ticket.id,
            **{name: str(getattr(self, name)) for name in ("status", "url", "first_page", "commit", "stop_reason")},
            **{name: moment and int(moment.timestamp()) for name, moment in times.items()},
        }


def of(card: Card) -> AppState | None:
    """None when the card's ticket has no worktree."""
    ticket = ticket_of(card)
    if ticket.workspace_kind != WorkspaceKind.WORKTREE:
        return None
    app = HostedApp.objects.filter(card=ticket).first() or HostedApp()
    return AppState(
        ticket=ticket,
        status=app.status,
        url=addresses.url_of(ticket.id),
        first_page=app.first_page,
        commit=app.commit,
        started_at=app.started_at,
        active_at=app.active_at if app.started_at else None,
        stop_reason=app.stop_reason,
        log=app.log,
    )


def why_retired(ticket: Card) -> str:
    """Why it can have no app now. Empty when it can."""
    if ticket.status == Status.ARCHIVED:
        return f"The card was {'discarded' if ticket.cancelled else 'finalized'}."
    if ticket.board.archived:
        return "The board was archived."
    return "" if ticket.workspace_kind == WorkspaceKind.WORKTREE else "The card does not work in a worktree."

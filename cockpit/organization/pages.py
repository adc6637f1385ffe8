"""A board's organization as a chart, with its roles' queues, and the mismatches of its contracts."""

import json
from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from cockpit.organization import readiness
from kanban.models import Board, Card, Cardinality, Layer, Organization, Role, Status
from kanban.organization import mismatches, queues, schemas
from kanban.queries.waiting import waits

_QUEUE_SHOWN = 10
_CARDINALITIES: dict[str, str] = {
    Cardinality.GLOBAL: "One at a time",
    Cardinality.WORKTREE: "One per ticket",
    Cardinality.PLURAL: "In parallel",
}


@dataclass
class Seat:
    """A role, and what it is doing."""

    role: Role
    running: int
    waiting: int
    mismatches: int

    @property
    def cardinality(self) -> str:
        return _CARDINALITIES[self.role.cardinality]

    @property
    def contracts(self) -> list[tuple[str, schemas.Schema, list[tuple[str, str, bool]]]]:
        sides = (("Takes", self.role.inputs), ("Gives", self.role.outputs))
        return [(label, schema, schemas.fields_of(schema)) for label, schema in sides if schema]

    @property
    def skills(self) -> list[str]:
        return [*(skill["name"] for skill in self.role.written_skills), *self.role.profile.skills]

    @property
    def tools(self) -> list[str]:
        return [*self.role.profile.capabilities, *self.role.profile.tools]

    @property
    def blank_input(self) -> str:
        """It is no JSON until it is filled in, as an empty value could meet the contract."""
        blanks = [f"{json.dumps(key, ensure_ascii=False)}: …" for key in self.role.inputs.get("required", [])]
        return f"{{{', '.join(blanks)}}}" if blanks else ""


@require_safe
def chart(request: HttpRequest, slug: str) -> HttpResponse:
    board = get_object_or_404(Board, slug=slug)
    organization = Organization.objects.filter(board=board).first()
    if organization is None:
        return render(request, "organization/chart.html", {"board": board})
    seats = _seats(organization)
    by_domain = defaultdict(list)
    for seat in sorted(seats, key=lambda seat: seat.role.layer != Layer.LEAD):
        by_domain[seat.role.domain].append(seat)
    context = {
        "board": board,
        "organization": organization,
        "orchestrators": by_domain[None],
        "domains": [(domain, by_domain[domain]) for domain in organization.domains.all()],
        "queues": _queues(seats),
        "mismatch_count": board.mismatches.count(),
        "missing": readiness.missing(board),
    }
    return render(request, "organization/chart.html", context)


@require_safe
def mismatch_list(request: HttpRequest, slug: str) -> HttpResponse:
    board = get_object_or_404(Board, slug=slug)
    roles = {role.profile_id: role for role in Role.objects.filter(organization=slug)}
    tallies = mismatches.by_role(board)
    context = {
        "board": board,
        "organization": Organization.objects.filter(board=board).first(),
        "tallies": [(tally, roles.get(tally.role)) for tally in tallies],
        "mismatch_count": sum(tally.count for tally in tallies),
        "can_propose": any(tally.role in roles for tally in tallies),
    }
    return render(request, "organization/mismatches.html", context)


def _seats(organization: Organization) -> list[Seat]:
    roles = {role.profile_id: role for role in organization.roles.select_related("domain", "profile")}
    cards = queues.counts([*roles.values()])
    broken = dict(organization.board.mismatches.values_list("role").annotate(Count("id")))
    return [
        Seat(role, cards[name, Status.RUNNING], cards[name, Status.READY], broken.get(name, 0))
        for name, role in roles.items()
    ]


def _queues(seats: list[Seat]) -> list[tuple[Seat, list[tuple[Card, str]], int]]:
    """For each singular role that has one: its first cards, why each waits, and how many more there are."""
    singular = [seat for seat in seats if seat.waiting and seat.role.cardinality != Cardinality.PLURAL]
    cards = queues.heads([seat.role for seat in singular], _QUEUE_SHOWN) if singular else []
    reasons, shown = waits(cards), defaultdict(list)
    for card in cards:
        shown[card.assignee_id].append((card, reasons[card.id].reason))
    return [(seat, shown[seat.role.profile_id], max(0, seat.waiting - _QUEUE_SHOWN)) for seat in singular]

"""Each profile at one moment: what it runs, what waits for it, and what it has spent."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Count
from django.utils import timezone

from kanban.models import Board, Card, Run, Status
from kanban.queries.usage import NOTHING_USED, Totals, period_start, runs_since, totals_by
from kanban.queries.waiting import Wait, waits
from profiles.models import Cooldown, Profile

NEXT_SHOWN = 3
_COUNTED = (Status.READY, Status.TODO, Status.WITH_HUMAN, Status.BLOCKED, Status.REVIEW)


@dataclass(frozen=True)
class Agent:
    profile: Profile
    runs: list[Run]
    counts: dict[str, int]  # Of its cards, by status.
    next_cards: list[Card]
    wait: Wait | None  # Why the first of those is not running.
    cooldown: Cooldown | None
    today: Totals
    month: Totals


def agents() -> list[Agent]:
    """Those at work first, then the other agents, then people."""
    archived = list(Board.objects.filter(archived=True).values_list("slug", flat=True))
    cards = Card.objects.exclude(board__in=archived) if archived else Card.objects.all()
    counts = defaultdict[str, Counter[str]](Counter)
    for status, owner, count in (
        cards.filter(status__in=_COUNTED).values_list("status", "assignee").annotate(n=Count("*"))
    ):
        counts[owner][status] = count
    runs = defaultdict[str, list[Run]](list)
    for run in Run.objects.filter(ended_at=None).select_related("card"):
        runs[run.profile].append(run)
    ready = cards.filter(status=Status.READY).order_by("-priority", "created_at").values_list("id", flat=True)
    queues = {owner: list(ready.filter(assignee=owner)[:NEXT_SHOWN]) for owner in counts if counts[owner][Status.READY]}
    queued = Card.objects.in_bulk([card_id for queue in queues.values() for card_id in queue])
    next_cards = {owner: [queued[each] for each in queue if each in queued] for owner, queue in queues.items()}
    held = waits([queue[0] for queue in next_cards.values() if queue])
    cooldowns = Cooldown.objects.filter(until__gt=timezone.now()).in_bulk()
    profiles = list(Profile.objects.prefetch_related("variables"))
    today, month = (totals_by("profile", runs_since(period_start(each))) for each in ("day", "month"))

    def describe(profile: Profile) -> Agent:
        name, queue = profile.name, next_cards.get(profile.name, [])
        wait = held.get(queue[0].id) if queue else None
        cooldown = cooldowns.get(profile.account) if profile.engine else None
        spent = today.get(name, NOTHING_USED), month.get(name, NOTHING_USED)
        return Agent(profile, runs[name], dict(counts[name]), queue, wait, cooldown, *spent)

    return sorted(map(describe, profiles), key=lambda agent: (not agent.runs, not agent.profile.engine))

"""Whether the boards' graphs are healthy, and what to do about each card that has stopped."""

import re
from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone

from cockpit.doctor.findings import Finding, fault, some, warning
from kanban.durations import format_duration
from kanban.folders import run_folder
from kanban.models import Board, Card, Question, Resume, Run, Status
from kanban.models.card import UNFINISHED
from kanban.queries.waiting import stranded_cards
from profiles.hermes_home import ROOT_PROFILE

_QUEUED = (Status.TODO, Status.READY)
_SILENCE = timedelta(minutes=30)
_WAITS_IN_PROSE = r"(wait(s|ing)? (for|on)|depends on|blocked by) (t_[0-9a-f]{8})"
_LOOKED_AT = 200


def graph() -> Iterator[Finding]:
    queued = Card.objects.filter(status__in=_QUEUED)
    idle = queued.filter(resume=Resume.WORK, assignee__engine="").values_list("assignee").annotate(Count("id"))
    yield from some(
        fault(
            f"{name} has no engine, so its queued cards cannot run: {count:,}.",
            f"Give it one with `cockpit profile create {name} --engine ENGINE`, or hand its cards to another profile.",
        )
        for name, count in idle
    )
    yield from some(map(_stranded, stranded_cards()))
    yield from some(_unlinked())
    if card := queued.filter(assignee=ROOT_PROFILE).first():
        yield warning(
            f"{card.id} is queued for {ROOT_PROFILE}, the profile of Hermes's own gateway.",
            f"Unless that is meant, run `cockpit flow handoff {card.id} --to PROFILE`.",
        )
    for slug in Board.objects.filter(reviews_changes=False).exclude(repository="").values_list("slug", flat=True):
        yield warning(
            f"On board {slug}, code changes are done without a review.",
            f"Unless that is meant, run `cockpit flow set-board {slug} --review on`.",
        )


def _stranded(card: Card) -> Finding:
    parent = card.parent_links.filter(parent__cancelled=True).exclude(parent__under=card)[0].parent_id
    fix = f"Run `cockpit flow unlink {parent} {card.id}`, or `cockpit flow discard {card.id}`."
    return fault(f"{card.id} can never start: its parent {parent} was discarded.", fix)


def _unlinked() -> Iterator[Finding]:
    saying = Card.objects.filter(Q(title__contains=" t_") | Q(body__contains=" t_"), status__in=_QUEUED)
    for card in saying.order_by("-priority")[:_LOOKED_AT]:
        named = {match[-1] for match in re.findall(_WAITS_IN_PROSE, f"{card.title}\n{card.body}", re.IGNORECASE)}
        others = Card.objects.filter(id__in=list(named)[:20], board=card.board_id, status__in=UNFINISHED)
        for other in others.exclude(id=card.id).exclude(child_links__child=card).values_list("id", flat=True):
            text = f"{card.id} says that it waits for {other}, but no link makes it wait."
            yield warning(text, f"Run `cockpit flow link {other} {card.id}`.")


def recovery() -> Iterator[Finding]:
    """What agents wrote is left on the card, as it might hold a secret."""
    asked = Question.objects.filter(wormhole__closed_at=None)
    for kinds in ([Question.Kind.GAVE_UP], [Question.Kind.FAULT], [Question.Kind.ASKED, Question.Kind.LIMIT]):
        cards = asked.filter(kind__in=kinds).order_by("wormhole__card").values_list("wormhole__card", flat=True)
        yield from some(_asking(card_id, kinds[0]) for card_id in cards.distinct()[:20])
    blocked = Card.objects.filter(status=Status.BLOCKED).exclude(id__in=asked.values("wormhole__card"))
    yield from some(
        warning(
            f"{card_id} is blocked.",
            f"`cockpit flow show {card_id}` says why. Mend that, then run `cockpit flow unblock {card_id}`.",
        )
        for card_id in blocked.values_list("id", flat=True)[:20]
    )
    before = timezone.now() - _SILENCE
    quiet = Run.objects.filter(Q(heartbeat_at=None) | Q(heartbeat_at__lt=before), ended_at=None, started_at__lt=before)
    yield from some(filter(None, map(_silent, quiet)))


def _asking(card_id: str, kind: str) -> Finding:
    collapse = f"cockpit flow collapse {card_id}"
    if kind == Question.Kind.GAVE_UP:
        last = Run.objects.filter(card=card_id).last()
        return fault(
            f"{card_id} gave up{f'. Its last run: {last.get_outcome_display().lower()}' if last else ''}.",
            f"Read `cockpit kanban log {card_id}`. Mend the profile, or split the work, then retry with `{collapse}`.",
        )
    if kind == Question.Kind.FAULT:
        fix = f"Read it with `cockpit flow show {card_id}`, mend it, then run `{collapse}`."
        return fault(f"{card_id} met a fault that another attempt would not mend.", fix)
    fix = f"Read it with `cockpit flow show {card_id}`, then run `{collapse} --note ANSWER`."
    return warning(f"{card_id} has a question for a founder.", fix)


def _silent(run: Run) -> Finding | None:
    signs = [run.started_at.timestamp(), run.heartbeat_at.timestamp() if run.heartbeat_at else 0]
    signs += [file.stat().st_mtime for file in run_folder(run.id).glob("*/*")]
    signs += [file.changed_at.timestamp() for file in run.stored_logs.all()]
    silence = timezone.now().timestamp() - max(signs)
    if silence < _SILENCE.total_seconds():
        return None
    if chat := run.conversation_id:
        fix = f"If it is stuck, run `cockpit flow stop-reply {chat}`."
        return warning(f"The reply in {chat} has shown no sign of life for {format_duration(silence)}.", fix)
    return warning(
        f"The run of {run.card_id} has shown no sign of life for {format_duration(silence)}.",
        f"Read `cockpit kanban log {run.card_id}`. If it is stuck, run `cockpit flow reclaim {run.card_id}`.",
    )

"""The Build and QA loop: the gate that stands in for review on the board of a team with a `qa` role.

A piece of work is its first Build card, which holds the worktree, the rounds and `shipped_at`. Its QA and rework cards
are under it, and at most one of each is unfinished. Each is made in the transaction that finishes the card before it.
"""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from kanban.actor import DISPATCHER, Actor
from kanban.lifecycle import limits, reviews, wormholes
from kanban.lifecycle.creation import create_card, placed_under
from kanban.lifecycle.discarding import discard
from kanban.lifecycle.events import record, update
from kanban.lifecycle.moves import give_back, move
from kanban.models import Card, Lane, Link, Run, Status, Team
from kanban.models.card import FINISHED, UNFINISHED, CrewStep
from kanban.storage import pins
from kanban.teams import specs, verdicts
from kanban.teams.seats import Crew, crew_of, crew_on
from profiles.models import Profile

UNSTARTED = {"status__in": (Status.TRIAGE, Status.TODO, Status.READY), "started_at": None}

_QA_BRIEF = (
    "Start the app, and try every acceptance check of {build} on it while it runs. Reading the code is not enough. "
    "Mend nothing."
)
_IF_IT_NEEDS_THEM = "If it needs them, reopen the card."


def finish(card: Card, actor: Actor, run: Run | None) -> bool:
    """Takes a verified card through the loop. False if it is no part of one, and so goes on to review."""
    crew = crew_on(card.board)
    if card.is_qa:
        _take_verdict(card, crew, actor, run)
    elif is_built(card, crew):
        update(card, crew_step=card.crew_step or CrewStep.BUILD, needs_review=False)
        _move_to_done(card, actor, run)
        if crew and crew.testers:
            qa_for(card, crew, DISPATCHER)
    else:
        if crew and crew.testers and not (card.reviews_id or card.reworks_id):
            open_builds = specs.builds_under(card).exclude(status=Status.ARCHIVED)
            update(card, crew_step=CrewStep.SPEC if open_builds.exists() else None)
        return False
    return True


def is_built(card: Card, crew: Crew | None) -> bool:
    """Whether it is a Build or a rework card. It stays one, whoever it is handed to."""
    if card.crew_step:
        return card.crew_step in (CrewStep.BUILD, CrewStep.REWORK)
    plain = card.lane == Lane.FOUNDERS and not (card.reviews_id or card.reworks_id)
    return bool(plain and crew and crew.builds(card.assignee_id))


def open_qa(build: Card) -> Card | None:
    return build.review_cards.filter(crew_step=CrewStep.QA, status__in=UNFINISHED).first()


def open_rework(build: Card) -> Card | None:
    return build.follow_ups.filter(crew_step=CrewStep.REWORK, status__in=UNFINISHED).first()


def is_stalled(build: Card) -> bool:
    return build.unshipped and build.status == Status.DONE and not (open_qa(build) or open_rework(build))


def qa_for(built: Card, crew: Crew, actor: Actor, **written: Any) -> Card:
    """The one QA card of a Build or rework card. `written` are fields for it, if it has to be made."""
    build = built.original
    if existing := open_qa(build):
        return existing
    part: dict[str, Any] = {"reviews": build, "crew_step": CrewStep.QA}
    if offered := waiting_child(built, [member.profile_id for member in crew.testers]):
        update(offered, **part, **_adopted_by(build))
        pins.inherit(offered)
        record(offered, DISPATCHER, "joined_loop", step="QA", build=build.id)
        return offered
    part |= {
        "title": _title("QA", build, build.review_cards.all()),
        "body": _QA_BRIEF.format(build=build.id),
        "assignee": crew.testers[0].profile,
    }
    return create_card(actor, parents=[built], **part | reviews.like(build) | written)


def ship(build: Card, actor: Actor, *, in_doubt: bool = False, **says: Any) -> None:
    _drop_open_steps(build, actor)
    update(build, shipped_at=timezone.now())
    record(build, actor, "shipped", **says)
    if build.board.auto_merge and build.unmerged and not in_doubt:
        reviews.request_landing(build, actor)


def restart(card: Card, actor: Actor) -> None:
    """Before a done Build card goes back to its owner. What QA said, or was about to say, is of older work."""
    if card.crew_step == CrewStep.BUILD and card.status == Status.DONE:
        _drop_open_steps(card, actor)
        wormhole = card.open_wormhole if card.shipped_at else None
        if wormhole and not wormhole.questions.exclude(text__endswith=_IF_IT_NEEDS_THEM):
            wormholes.close(card, actor)
        update(card, shipped_at=None)


def shipped(team: Team) -> QuerySet[Card]:
    """The first Build card of each piece of work that has shipped, oldest first."""
    return _builds(team).filter(shipped_at__isnull=False).order_by("shipped_at")


def unshipped(team: Team) -> QuerySet[Card]:
    return _builds(team).filter(shipped_at=None).order_by("created_at")


def make_missing_cards(team: Team) -> list[Card]:
    """QA cards for finished work that has none: its own was discarded, or the work is older than the team."""
    crew = crew_of(team)
    if not crew.testers:
        return []
    _take_in_older_work(crew)
    orphans = (built for build in unshipped(team).filter(status=Status.DONE) if (built := unchecked(build)))
    return [qa_for(built, crew, DISPATCHER) for built in orphans]


def _builds(team: Team) -> QuerySet[Card]:
    return Card.objects.filter(crew_step__isnull=False, board=team.board_id, crew_step=CrewStep.BUILD, cancelled=False)


def _take_in_older_work(crew: Crew) -> None:
    """Work that someone has already judged, or that waits for a QA member's own card, is left alone."""
    testers = [member.profile_id for member in crew.testers]
    checked = Link.objects.filter(parent=OuterRef("id"), child__assignee__in=testers, child__cancelled=False)
    builders = [member.profile_id for member in crew.builders]
    done = Card.objects.filter(~Exists(checked), board=crew.team.board_id, status=Status.DONE, assignee__in=builders)
    for card in done.exclude(crew_step__isnull=False).filter(merged_commit=""):
        if is_built(card, crew) and not card.events.filter(kind="approved").exists():
            update(card, crew_step=CrewStep.BUILD)
            record(card, DISPATCHER, "joined_loop", step="Build", build=card.id)


def unchecked(build: Card) -> Card | None:
    """Its newest finished Build or rework card, if no QA has followed that or is about to."""
    if open_qa(build) or open_rework(build):
        return None
    steps = [build, *build.follow_ups.filter(status__in=FINISHED, cancelled=False)]
    built = max(steps, key=lambda step: step.completed_at or step.moved_at)
    since = built.completed_at or built.moved_at
    judged = build.review_cards.filter(crew_step=CrewStep.QA, cancelled=False, completed_at__gte=since)
    return None if judged.exists() else built


def _take_verdict(qa: Card, crew: Crew | None, actor: Actor, run: Run | None) -> None:
    build, verdict = Card.objects.get(id=qa.reviews_id or ""), verdicts.verdict_in(qa.metadata)
    update(qa, metadata=qa.metadata | {"verdict": verdict})
    _move_to_done(qa, actor, run)
    if verdict == verdicts.FAIL:
        return _send_to_rework(build, qa, crew, actor)
    # After a fault, the verdict is taken by a later run that has no agent.
    judging = run and qa.runs.exclude(engine="").order_by("id").last()
    if edited := judging and qa.events.filter(run=judging, kind="edits_set_aside").first():
        then = ", and merge the work yourself" * build.unmerged
        text = (
            f"{qa.id} passed this work, but these files had changed in its copy: {edited.payload['reason']}. "
            f"Those changes are not in the work. If the app only writes them as it runs, collapse this{then}. "
            f"{_IF_IT_NEEDS_THEM}"
        )
        wormholes.ask(build, DISPATCHER, text, blocking=False)
    return ship(build, actor, in_doubt=bool(edited), qa=qa.id)


def _send_to_rework(build: Card, qa: Card, crew: Crew | None, actor: Actor) -> None:
    limit, repro = limits.on_rework(build), verdicts.repro_in(qa.metadata)
    part: dict[str, Any] = {"reworks": build, "crew_step": CrewStep.REWORK, "feedback": repro}
    inherited = {name: getattr(build, name) for name in ("skills", "max_runtime", "max_retries")}
    builder = _builder_of(build, crew)
    rework = waiting_child(qa, [member.profile_id for member in crew.builders] if crew else [])
    if rework:
        update(rework, assignee=builder, **part, **_adopted_by(build))
        pins.inherit(rework)
        give_back(rework, DISPATCHER, "joined_loop", says={"step": "rework", "build": build.id})
    else:
        rework = create_card(
            DISPATCHER,
            title=_title("Rework", build, build.follow_ups.all()),
            body=f"QA failed {build.id} in {qa.id}. Mend exactly what its repro shows, and check that it is gone.",
            assignee=builder,
            parents=[qa],
            locks=[lock.name for lock in build.locks.all()],
            **part | inherited | reviews.like(build),
        )
    update(build, rounds=build.rounds + 1, reviewed_commit=build.commit)
    record(build, actor, "qa_failed", qa=qa.id, follow_up=rework.id, reason=repro)
    if limit.spent:
        limit.stop(rework, repro[-2000:])


def _builder_of(build: Card, crew: Crew | None) -> Profile | None:
    """Whoever last finished work on it."""
    latest = build.follow_ups.filter(cancelled=False, completed_at__gt=build.completed_at).order_by("completed_at")
    owner = (latest.last() or build).assignee
    if owner and not owner.is_deactivated:
        return owner
    return crew.builders[0].profile if crew and crew.builders else None


def waiting_child(card: Card, owners: list[str]) -> Card | None:
    """One that waits for others too, or has work of its own, is about more than this card."""
    children = Card.objects.filter(parent_links__parent=card, assignee__in=owners, branch="", **UNSTARTED)
    for child in children.filter(reviews=None, reworks=None, crew_step=None).order_by("created_at"):
        others = Card.objects.filter(child_links__child=child).exclude(id=card.id)
        if not (others.filter(status__in=UNFINISHED).exists() or child.subcards.exists()):
            return child
    return None


def _adopted_by(build: Card) -> dict[str, Any]:
    kept = ("lane", "tenant_id", "workspace_kind", "workspace_path")
    return {name: getattr(build, name) for name in kept} | placed_under(build) | {"title_shared": False}


def _drop_open_steps(build: Card, actor: Actor) -> None:
    for find in (open_rework, open_qa):
        if step := find(build):
            discard(step, actor)


def _move_to_done(card: Card, actor: Actor, run: Run | None) -> None:
    move(card, Status.DONE, actor, "completed", run=run, says={"summary": card.summary, "commit": card.commit or None})


def _title(step: str, build: Card, earlier: QuerySet[Card]) -> str:
    number = earlier.filter(cancelled=False).count() + 1
    return f"{step}{f' {number}' if number > 1 else ''}: {build.title.removeprefix('Build: ')}"[:300]

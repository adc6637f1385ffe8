"""Finishing a card, or giving it up."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from django.db.models import Q
from pydantic import PrivateAttr

from kanban import palace
from kanban.actor import Actor
from kanban.artifacts import Artifacts, missing_files
from kanban.errors import RefusalError
from kanban.flow.command import CardCommand, Reply, standing
from kanban.flow.fields import Arg, CardIds, FilledText, JsonObject, Lines, Text
from kanban.lifecycle import gates, reviews, wormholes
from kanban.lifecycle.discarding import discard
from kanban.lifecycle.events import record, update
from kanban.lifecycle.moves import FRESH_ATTEMPTS, give_back, queue
from kanban.lifecycle.results import record_result
from kanban.models import Card, Landing, Lane, Question, Result, Resume, Status
from kanban.models.card import UNFINISHED
from kanban.queries.handoff import artifact_paths, handoff_comment, object_in
from kanban.queries.lookup import find_card, visible_cards
from kanban.teams import loop, specs, verdicts
from kanban.workspaces import merged

# A person who has finished the work has answered these.
_ABOUT_ITS_AGENT = Q(kind__in=(Question.Kind.GAVE_UP, Question.Kind.LIMIT), subject="")


class Solve(CardCommand):
    """Say that a card's work is finished. It reaches done once it has passed its gates."""

    verb = "solve"
    open_to_runs = True
    statuses = frozenset({Status.RUNNING, Status.WITH_HUMAN})

    summary: Annotated[Text, Arg("What was done, for the founders and the cards that follow.", multiline=True)] = ""
    result: Annotated[Text, Arg("The answer itself, where the card asks for one.", multiline=True)] = ""
    metadata: Annotated[JsonObject, Arg("Structured facts for the cards that follow.", metavar="JSON")] = {}
    created_cards: Annotated[CardIds, Arg("A card that this work made. It must exist.", "created-card", "ID")] = []
    artifacts: Annotated[Lines, Arg("A file that this work made. It must exist.", "artifact", "PATH")] = []

    _copied: Artifacts = PrivateAttr(default_factory=Artifacts)

    def inspect(self, actor: Actor) -> None:
        card = find_card(self.task_id, actor)
        if self.objection(card, actor) or (actor.run and actor.run.card_id != card.id):
            return
        listed = self.metadata.get("artifact_paths")
        evidence = verdicts.evidence_files(card, self.metadata)
        promised = [*self.artifacts, *evidence, *(listed if isinstance(listed, list) else [])]
        names = [name for name in promised if isinstance(name, str)]
        if missing := missing_files(card, actor, names):
            raise RefusalError(f"These files do not exist: {', '.join(missing)}. Make them, or leave them out.")
        self._copied = copy_artifacts(card, actor, [*self.artifacts, *evidence, *artifact_paths(self.metadata)])

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        self._check_created_cards(card, actor)
        lists = {"artifacts": self.artifacts, "created_cards": self.created_cards}
        metadata = self.metadata | {name: items for name, items in lists.items() if items}
        summary = self.summary or self.result
        if card.status == Status.RUNNING:
            return give_result(
                card, actor, Result.COMPLETED, summary, self._copied, result_text=self.result, metadata=metadata
            )

        remark = self._copied.keep(card, actor)
        wormhole = card.open_wormhole
        if wormhole and not wormhole.questions.exclude(_ABOUT_ITS_AGENT):
            wormholes.close(card, actor)
        elif wormhole and wormhole.blocking:
            remark += " Automation waits until its wormhole is collapsed."
        update(card, summary=summary, result=self.result, metadata=metadata, assignee_id=card.assignee_id or actor.name)
        if gates.needs_a_check_run(card):
            hand_to_gates(card, actor)
            return standing(card, f"The dispatcher now takes it through its gates. {remark}")
        gates.pass_checks(card, actor)
        return standing(card, remark)

    def _check_created_cards(self, card: Card, actor: Actor) -> None:
        if not self.created_cards:
            return
        named = visible_cards(actor).filter(id__in=self.created_cards)
        theirs = named.filter(under=card) | named.filter(parent_links__parent=card)
        if unknown := sorted(set(self.created_cards) - set(theirs.values_list("id", flat=True))):
            raise RefusalError(
                f"{card.id} made no card {', '.join(unknown)}. Name only the ids that create returned, and try again."
            )


def hand_to_gates(card: Card, actor: Actor) -> None:
    update(card, resume=Resume.GATES)
    queue(card, actor, "solved", says={"summary": card.summary}, **FRESH_ATTEMPTS)


def copy_artifacts(card: Card, actor: Actor, paths: Sequence[str] = ()) -> Artifacts:
    """These, and those of the card's handoff comment if the same run or founder wrote it."""
    comment = handoff_comment(card)
    own = comment and (comment.run == actor.run if actor.run else comment.run_id is None)
    commented = artifact_paths(object_in(comment.body)) if comment and own else []
    return Artifacts.copy(card, actor, [*paths, *commented])


def give_result(
    card: Card, actor: Actor, result: Result, summary: str, copied: Artifacts | None = None, **claims: Any
) -> Reply:
    repeated = copied and card.runs.filter(ended_at=None).exclude(result="").exists()
    run = record_result(card, actor, result, summary, **claims)
    remark = copied.keep(card, actor) if copied and not repeated else ""
    next_step = "Finish now; the card moves when you exit." if actor.run else "The card moves once its run is settled."
    return Reply(
        " ".join(filter(None, [f"Recorded for {card.id}: {result}.", remark, next_step])),
        {"task_id": card.id, "run_id": run.id, "status": card.status, "result": result, "block_kind": run.block_kind},
    )


class Finalize(CardCommand):
    """Accept a done card and archive it, for good. Its tenant then sees it as delivered."""

    verb = "finalize"
    button = "Finalize"
    statuses = frozenset({Status.DONE})

    mempalace: Annotated[bool, Arg("Also file its summary, decisions and artifacts in MemPalace.")] = False
    unmerged: Annotated[
        Literal["keep", "drop"] | None, Arg("Needed when its work is not merged: keep its branch, or delete it.")
    ] = None

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if objection := super().objection(card, actor):
            return objection
        if card.lane == Lane.HANDED_OUT and card.under_id:
            return f"{card.id} was handed out under {card.under_id}, and is finalized with it. Finalize that card."
        if card.open_wormhole:
            return f"{card.id} has an open wormhole. Collapse it first."
        return specs.why_not_delivered(card) or _landing_under_way(card)

    def inspect(self, actor: Actor) -> None:
        card = find_card(self.task_id, actor)
        if card.status == Status.DONE and card.unmerged:
            merged.notice_by_hand([card])

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        if card.unmerged and self.unmerged is None:
            raise RefusalError(
                f"The work of {card.id} is not merged. Merge it first, or finalize with --unmerged keep to keep "
                f"branch {card.branch}, or --unmerged drop to delete it."
            )
        waiting = Card.objects.filter(parent_links__parent=card, status__in=UNFINISHED, branch="")
        if card.unmerged and self.unmerged == "drop" and (ids := list(waiting.values_list("id", flat=True)[:5])):
            raise RefusalError(
                f"{', '.join(ids)} would start without the work of {card.id}. Keep it, or unlink or discard them first."
            )
        reviews.archive(card, actor, drop=self.unmerged == "drop")
        if not self.mempalace:
            return None
        palace.request_export(card, actor)
        return standing(card, "The dispatcher files it in MemPalace.")


class FileInPalace(CardCommand):
    """File a finalized card in MemPalace, or try a failed export again now."""

    verb = "mempalace"
    button = "MemPalace export"
    statuses = frozenset({Status.ARCHIVED})

    cancel: Annotated[bool, Arg("Stop trying to file it.")] = False

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if objection := super().objection(card, actor):
            return objection
        if card.cancelled:
            return f"{card.id} was discarded. Only finalized work is filed."
        if (export := palace.export_of(card)) and export.state == "filed":
            return f"{card.id} is already in MemPalace, as {export.detail}. Search for it there."
        return None

    def apply(self, card: Card, actor: Actor) -> Reply:
        if not self.cancel:
            palace.request_export(card, actor)
            return standing(card, "The dispatcher files it in MemPalace.")
        if palace.job_of(card) is None:
            raise RefusalError(f"{card.id} is not waiting for MemPalace. There is nothing to cancel.")
        card.jobs.filter(kind=palace.JOB).delete()
        record(card, actor, "palace_cancelled")
        return standing(card, "It will not be filed in MemPalace.")


class Reopen(CardCommand):
    """Send a done card back to its owner, with the reason."""

    verb = "reopen"
    button = "Reopen"
    statuses = frozenset({Status.DONE})

    reason: Annotated[FilledText, Arg("What is still to do. The next run gets it.", multiline=True)]

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if objection := super().objection(card, actor):
            return objection
        if served := card.reviews_id or card.reworks_id:
            return f"{card.id} was a step in the review of {served}. Reopen that card, or request changes to it."
        above = card.under if card.lane == Lane.HANDED_OUT else None
        if above and (above.status in (Status.REVIEW, Status.DONE) or above.resume == Resume.REVIEW):
            return f"The work of {card.id} is now part of {card.under_id}. Reopen that card, or request changes to it."
        return _landing_under_way(card)

    def apply(self, card: Card, actor: Actor) -> None:
        feedback = f"{actor.name} reopened this card: {self.reason}"
        if card.assignee and card.assignee.is_deactivated:
            update(card, assignee=None, held_by_person=False, lane=Lane.FOUNDERS)
        loop.restart(card, actor)
        give_back(card, actor, "reopened", says={"reason": self.reason}, feedback=feedback, rounds=0)


class Discard(CardCommand):
    """Cancel a card, and the work under it. Its children are not released, and unmerged work is kept."""

    verb = "discard"
    button = "Discard"
    statuses = UNFINISHED

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        return None if card.unshipped and card.status == Status.DONE else super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> None:
        discard(card, actor)


def _landing_under_way(card: Card) -> str | None:
    if card.has_changes and Landing.objects.filter(card=card, state=Landing.State.QUEUED).exists():
        return f"{card.id} is being merged. Wait for that to end."
    return None

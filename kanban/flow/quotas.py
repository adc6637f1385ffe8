"""How much may pile up on one card. Each is far above honest use, and stops an agent that is stuck in a loop."""

from django.db.models import Count, Sum

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.flow.command import CardCommand, Command
from kanban.models import Comment, Link, Question
from kanban.queries.lookup import find_card

MAX_COMMENTS = 200
MAX_QUESTIONS = 20
MAX_PARENTS = 1000
MAX_ATTACHMENTS = 500
MAX_ATTACHED_BYTES = 500 * 1024 * 1024


def check_room_for_a_file(command: Command, actor: Actor) -> None:
    """Before the file is stored, so that a refused one takes no space."""
    if isinstance(command, CardCommand) and command.verb in ("attach", "attach-url"):
        card = find_card(command.task_id, actor)
        held = card.attachments.aggregate(files=Count("*"), bytes=Sum("size", default=0))
        if held["files"] >= MAX_ATTACHMENTS or held["bytes"] >= MAX_ATTACHED_BYTES:
            raise RefusalError(
                f"{card.id} has reached the limit of {MAX_ATTACHMENTS} attachments or {MAX_ATTACHED_BYTES >> 20} MiB. "
                "A founder can detach some."
            )


def check(command: Command, actor: Actor) -> None:
    """Under the write lock."""
    run = actor.run
    if command.verb == "link" and Link.objects.filter(child=vars(command).get("child_id")).count() >= MAX_PARENTS:
        raise RefusalError(f"That card has reached the limit of {MAX_PARENTS:,} parents. Gather some under one card.")
    if run is None or not isinstance(command, CardCommand):
        return
    if command.verb == "comment" and Comment.objects.filter(card=command.task_id, run=run).count() >= MAX_COMMENTS:
        raise RefusalError(
            f"This run has reached the limit of {MAX_COMMENTS} comments on {command.task_id}. "
            "Put the rest in your summary, or attach a file."
        )
    if command.verb == "wormhole":
        asked = Question.objects.filter(wormhole__card=run.card_id, asked_by=run.profile, asked_at__gte=run.started_at)
        if asked.count() >= MAX_QUESTIONS:
            raise RefusalError(
                f"This run has reached the limit of {MAX_QUESTIONS} questions. Block your card to wait for the answers."
            )

"""What a run on a team's board is told about the team."""

from collections.abc import Iterator

from kanban.models import Card
from kanban.models.card import CrewStep
from kanban.queries.quoting import quote
from kanban.storage.places import as_seen_from
from kanban.teams import loop, verdicts
from kanban.teams.folder import team_folder
from kanban.teams.seats import Crew, crew_on

_LIMIT = 12_000


def for_run(card: Card) -> Iterator[str]:
    crew = crew_on(card.board)
    yield from _rules(card, crew)
    yield from _specifications(card)
    if crew is None:
        return
    team = crew.team
    role = next((member.role for member in crew.members if member.profile_id == card.assignee_id), None)
    seats = (f"{member.role}: {member.profile_id}. {member.summary}".strip() for member in crew.members)
    yield quote(f"The members of team {team.slug}", "\n".join(seats))
    if role:
        yield quote("Your role", role)
    folder = as_seen_from(card, team_folder(team.slug))
    yield (
        f"The team's folder is {folder}, whatever other path a skill gives. It holds TEAM.md, WORK.md "
        "and reports/. The project's files belong in your workspace. Leave receipts as comments on the card."
    )
    if team.memory:
        yield quote("A founder gave the team this memory", team.memory, _LIMIT)
    if team.handoffs:
        yield quote("The team's pack says how work moves", "\n".join(map(str, team.handoffs)))


def _specifications(card: Card) -> Iterator[str]:
    """The acceptance checks may be only in what the Build card was handed, two or more links away."""
    if card.crew_step in (CrewStep.QA, CrewStep.REWORK):
        parents = Card.objects.filter(child_links__child=card.reviews_id or card.reworks_id, cancelled=False)
        for parent in parents.order_by("created_at")[:5]:
            said = "\n".join(dict.fromkeys(filter(None, [parent.summary, parent.result])))
            if said and parent.tenant_id in (None, card.tenant_id):
                yield quote(f"The work was built from {parent.id}, where {parent.assignee_id} wrote", said, _LIMIT)


def _rules(card: Card, crew: Crew | None) -> Iterator[str]:
    if card.is_qa:
        yield (
            "This is a QA card. Your workspace holds the builder's files: start the app from there, and check it while "
            f"it runs. Save your evidence there too. {verdicts.HOW} A PASS ships the work. A FAIL gets exactly one "
            "rework card: yours, if you make one for the builder before you exit, or else the board's. If you cannot "
            "reach a verdict, block the card or ask."
        )
        earlier = Card.objects.filter(reviews=card.reviews_id, crew_step=CrewStep.QA, cancelled=False)
        last = earlier.exclude(completed_at=None).order_by("completed_at").last()
        if last and (repro := verdicts.repro_in(last.metadata)):
            yield quote(f"Try this again. In {last.id}, {last.assignee_id} found", repro)
    elif crew and crew.testers and loop.is_built(card, crew):
        yield (
            "When you complete this card, say how to start the app and what you checked. The card then gets exactly "
            f"one QA card: yours, if you make one for {crew.testers[0].profile_id} before you exit, or else the "
            "board's. Only a PASS from QA ships the work."
        )
    elif crew:
        waiting = Card.objects.filter(parent_links__parent=card, under=card.root_id or card.id, **loop.UNSTARTED)
        for each in waiting.filter(made_by=None, reviews=None).order_by("created_at")[:20]:
            yield (
                f"{each.id}, for {each.assignee_id}, starts when you complete this card, and gets your summary. "
                f"The first card that you make for {each.assignee_id} becomes that card."
            )

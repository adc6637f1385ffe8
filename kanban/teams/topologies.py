"""The shapes of teams. Each turns a team's members into a graph template, which an idea fills."""

from collections.abc import Iterable
from dataclasses import replace

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.lifecycle.creation import placed_under
from kanban.lifecycle.events import update
from kanban.models import Board, Card, Member, Team, WorkspaceKind
from kanban.models.card import CrewStep
from kanban.models.team import QA_ROLE, SPEC_ROLE
from kanban.plans import accepting, proposing
from kanban.plans.templates import Step, Template
from kanban.teams.folder import team_folder
from kanban.teams.seats import Crew, Kind, crew_of, crew_on, kind_of

_ABOUT = {
    Kind.PIPELINE: "A pipeline: an idea goes to each member in turn.",
    Kind.PAIR: "A pair: one member does the work, and the other checks it.",
    Kind.HUB_AND_SPOKE: "A hub and its spokes: the hub divides an idea among the others, and gathers their results.",
}
_LOOP = (
    "Every finished Build card gets QA, a FAIL gets rework, and only a PASS or a founder ships the work. "
    "Spec and QA cannot change the code. To start the app, QA is allowed to run commands and use the network."
)

_TURN = "Do your part of the goal, from what the cards before this one hand on. Leave your result for the next."
_SPEC = "Turn the goal into something buildable: the story, the acceptance checks, and what is left out. Write no code."
_BUILD = "Build it, and try each acceptance check on the running app. Say how to start the app, and on which port."
_CHECK = "Check the work of the card before this one against the goal, and report what holds and what does not."
_DIVIDE = "Divide the goal among the others, whose cards wait for this one. Say in your result what each must do."
_GATHER = "Bring the others' results together into the one that the goal asks for."


def set_up(team: Team) -> None:
    """Once the members exist, at install and at each upgrade. A workspace that a founder changed stays."""
    board, crew = team.board, crew_of(team)
    if not board.crewed:
        update(board, crewed=True)
        follow_repository(board)
    for member in crew.members if crew.testers else []:
        if member.role in (SPEC_ROLE, QA_ROLE):
            update(member.profile, changes_code=False)


def follow_repository(board: Board) -> None:
    """Members must see each other's files: in worktrees where there is a repository, else in the team's folder."""
    if crew := crew_on(board):
        shared = f"dir:{(team_folder(crew.team.slug) / 'repos').resolve()}"
        if board.default_workspace.endswith(f"/teams/{crew.team.slug}/repos"):
            shared = board.default_workspace  # As another machine spelt it.
        if board.default_workspace in (WorkspaceKind.SCRATCH, shared):
            update(board, default_workspace=WorkspaceKind.WORKTREE if board.repository else shared)


def describe(team: Team, roles: Iterable[str] = ()) -> str:
    """For a team that is not saved yet, give its members' roles."""
    kind = kind_of(team)
    if kind is None:
        named = f"The topology {team.topology!r} is unknown" if team.topology else "The pack names no topology"
        return (
            f"{named}, so the team has no automation: make and link its cards yourself. "
            f"The known kinds are {', '.join(Kind)}."
        )
    seats = [Member(id=number, role=role) for number, role in enumerate(roles, 1)]
    crew = Crew(team, seats) if team._state.adding else crew_of(team)
    return f"{_ABOUT[kind]} {_LOOP}" if crew.testers else _ABOUT[kind]


def template_of(crew: Crew) -> Template | None:
    """The loop makes the QA cards, so its QA members have no step."""
    kind = kind_of(crew.team)
    members = [member for member in crew.members if member not in crew.testers]
    if kind is None or not members:
        return None
    steps: list[Step] = []
    if (hub := crew.hub) and len(members) > 1:
        first = replace(_step(crew, hub), brief=_DIVIDE)
        spokes = [_step(crew, member, first) for member in members if member != hub]
        last = replace(_step(crew, hub, *spokes), name="gather", title="Gather: {goal}", brief=_GATHER, label="Gather")
        steps = [first, *spokes, last]
    else:
        for member in members:
            steps.append(_step(crew, member, *steps[-1:]))
        if kind == Kind.PAIR and len(steps) > 1 and not crew.testers:
            steps[-1] = replace(steps[-1], brief=_CHECK)
    # The first card stands for the idea, which is how a founder and a tenant know it.
    return Template(kind, _ABOUT[kind], (replace(steps[0], title="{goal}"), *steps[1:]))


def start(crew: Crew, idea: str, actor: Actor, *, tenant: str = "", priority: int = 0) -> list[Card]:
    """The cards of an idea, first to last."""
    team, template = crew.team, template_of(crew)
    if template is None:
        raise RefusalError(f"{describe(team)} `cockpit flow create TITLE --board {team.board_id}` makes a card.")
    document = template.fill(idea, priority=priority)
    plan = proposing.propose(actor, team.board, None, document, source=f"team {team.slug}", tenant=tenant)
    accepting.accept(plan, plan.revision, actor)
    made = Card.objects.in_bulk(plan.made.values())
    first, *rest = cards = [made[plan.made[step.name]] for step in template.steps]
    for card in rest:
        update(card, title_shared=False, **placed_under(first))
    for card in cards:
        if crew.builds(card.assignee_id):
            update(card, crew_step=CrewStep.BUILD)
    return cards


def _step(crew: Crew, member: Member, *after: Step) -> Step:
    label, brief = member.role.capitalize(), _SPEC if member.role == SPEC_ROLE else _TURN
    if member in crew.builders:
        label, brief = "Build", _BUILD
    title = label.replace("{", "{{").replace("}", "}}") + ": {goal}"
    name = f"step-{crew.members.index(member) + 1}"
    return Step(name, title, brief, member.profile_id, tuple(step.name for step in after), label=label)

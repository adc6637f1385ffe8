"""The routines that a team with a QA member starts with. None of them runs an agent, so none costs anything."""

from collections.abc import Iterable

from kanban.actor import Actor
from kanban.lifecycle.events import update
from kanban.models import Board, Routine, Team
from kanban.models.team import QA_ROLE
from kanban.routines import schedules
from profiles.people import time_zone_of

_SCHEDULES = {
    Routine.Action.STANDUP: "0 8 * * *",
    Routine.Action.QA_SWEEP: "0 12,18 * * *",
    Routine.Action.HARVEST: "0 21 * * *",
}


def describe_for(roles: Iterable[str]) -> list[str]:
    wanted = _SCHEDULES if QA_ROLE in roles else {}
    return [f"{action.value}: {schedules.in_words(schedule)}" for action, schedule in wanted.items()]


def install_for(team: Team, actor: Actor) -> list[Routine]:
    """Those that its board lacks."""
    board = team.board
    if not team.members.filter(role=QA_ROLE).exists():
        return []
    taken = {each for routine in board.routines.all() for each in (routine.name, routine.action)}
    wanted = {action: schedule for action, schedule in _SCHEDULES.items() if action not in taken}
    return [add(board, actor, name=each.value, action=each.value, schedule=wanted[each]) for each in wanted]


def remove_for(team: Team) -> None:
    team.board.routines.filter(action__in=list(_SCHEDULES)).delete()


def add(board: Board, actor: Actor, **fields: object) -> Routine:
    if not board.time_zone:
        # Fixed now, so that a founder who travels does not move the board's schedules.
        update(board, time_zone=time_zone_of(actor.name).key)
    routine = Routine.objects.create(board=board, **fields)
    schedules.arm(routine)
    return routine

"""Who does what in a team."""

from dataclasses import dataclass
from enum import StrEnum

from kanban.models import Board, Member, Team
from kanban.models.team import QA_ROLE, SPEC_ROLE
from kanban.prepared import prepared

_HUB_ROLE = "hub"

_members = prepared(lambda board: Member.objects.filter(team__board=board).select_related("team", "profile"))


class Kind(StrEnum):
    PIPELINE = "pipeline"
    PAIR = "pair"
    HUB_AND_SPOKE = "hub-and-spoke"


def kind_of(team: Team) -> Kind | None:
    spelled = "-".join(team.topology.lower().replace("_", " ").split())
    return next((kind for kind in Kind if kind == spelled), None)


@dataclass(frozen=True)
class Crew:
    team: Team
    members: list[Member]

    @property
    def hub(self) -> Member | None:
        if kind_of(self.team) != Kind.HUB_AND_SPOKE:
            return None
        workers = [member for member in self.members if member.role != QA_ROLE]
        return next((member for member in workers if member.role == _HUB_ROLE), next(iter(workers), None))

    @property
    def testers(self) -> list[Member]:
        """Empty unless the team has the Build and QA loop."""
        return [member for member in self.members if member.role == QA_ROLE and self.builders]

    @property
    def builders(self) -> list[Member]:
        """Those whose cards get QA. Empty unless the team has the loop."""
        if kind_of(self.team) is None or all(member.role != QA_ROLE for member in self.members):
            return []
        return [member for member in self.members if member.role not in (QA_ROLE, SPEC_ROLE) and member != self.hub]

    def builds(self, name: str | None) -> bool:
        return any(member.profile_id == name for member in self.builders)

    def tests(self, name: str | None) -> bool:
        return any(member.profile_id == name for member in self.testers)


def crew_of(team: Team) -> Crew:
    return Crew(team, _members(team.board_id))


def crew_on(board: Board) -> Crew | None:
    members = _members(board.slug) if board.crewed else []
    return Crew(members[0].team, members) if members else None

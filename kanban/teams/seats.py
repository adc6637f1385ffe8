"""Who does what in a team."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from kanban.models import Board, Member, Run, Team
from kanban.models.team import QA_ROLE, SPEC_ROLE
from kanban.prepared import prepared
from profiles.models import EngineName

_HUB_ROLE = "hub"
# Without these, the engine lets its agent run no server, or not reach one.
_TO_START_AN_APP: dict[str, list[str]] = {EngineName.CLAUDE: ["Bash"], EngineName.CODEX: ["network"]}

# The pack is large, and would be read once for each member.
_members = prepared(
    lambda board: (
        Member.objects.filter(team__board=board)
        .select_related("team", "profile")
        .defer("team__blueprint", "team__baseline")
    )
)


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

    @cached_property
    def hub(self) -> Member | None:
        if kind_of(self.team) != Kind.HUB_AND_SPOKE:
            return None
        workers = [member for member in self.members if member.role != QA_ROLE]
        return next((member for member in workers if member.role == _HUB_ROLE), next(iter(workers), None))

    @cached_property
    def testers(self) -> list[Member]:
        """Empty unless the team has the Build and QA loop."""
        return [member for member in self.members if member.role == QA_ROLE and self.builders]

    @cached_property
    def builders(self) -> list[Member]:
        """Those whose cards get QA. Empty unless the team has the loop."""
        if kind_of(self.team) is None or all(member.role != QA_ROLE for member in self.members):
            return []
        return [member for member in self.members if member.role not in (QA_ROLE, SPEC_ROLE) and member != self.hub]

    def has(self, name: str | None) -> bool:
        return any(member.profile_id == name for member in self.members)

    def builds(self, name: str | None) -> bool:
        return any(member.profile_id == name for member in self.builders)

    def tests(self, name: str | None) -> bool:
        return any(member.profile_id == name for member in self.testers)


def crew_of(team: Team) -> Crew:
    return Crew(team, _members(team.board_id))


def crew_on(board: Board) -> Crew | None:
    members = _members(board.slug) if board.crewed else []
    return Crew(members[0].team, members) if members else None


def rules_to_start_the_app(board: Board, run: Run) -> list[str]:
    """They come with the seat and are not stored, so they fit the run's engine and end with the team."""
    crew = crew_on(board)
    return _TO_START_AN_APP.get(run.engine, []) if crew and crew.tests(run.profile) else []

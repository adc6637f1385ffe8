"""The recorded mismatches by role, and the card that proposes better contracts for them."""

import json
from collections import Counter
from dataclasses import dataclass, field

from kanban.flow.fields import MAX_TEXT
from kanban.models import Board, Mismatch, Organization

_MOST_FIELDS = 20
_MOST_RECENT = 5


@dataclass
class Tally:
    role: str
    count: int = 0
    faults: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # By side, field and problem.
    recent: list[Mismatch] = field(default_factory=list)  # Newest first.

    @property
    def commonest(self) -> list[dict[str, object]]:
        return [
            {"side": side, "field": name, "problem": problem, "count": count}
            for (side, name, problem), count in self.faults.most_common(_MOST_FIELDS)
        ]


def by_role(board: Board) -> list[Tally]:
    """The role with the most comes first."""
    tallies: dict[str, Tally] = {}
    for mismatch in board.mismatches.order_by("-id"):
        tally = tallies.setdefault(mismatch.role, Tally(mismatch.role))
        tally.count += 1
        tally.faults.update((mismatch.side, name, problem) for name, problem in mismatch.faults)
        if len(tally.recent) < _MOST_RECENT:
            tally.recent.append(mismatch)
    return sorted(tallies.values(), key=lambda tally: (-tally.count, tally.role))


def brief(organization: Organization, tallies: list[Tally]) -> str:
    path = organization.path_in_repository
    task = (
        f"Edit `inputs` and `outputs` in the roles' files under `{path}` in your worktree, and check them with "
        "`cockpit flow check-organization`. They take effect only once a founder has merged them."
        if path
        else "Give the new `inputs` and `outputs` of each role as YAML in your result, for a founder to apply."
    )
    parts = [
        f"These handovers broke the contracts of the organization {organization.name}. For each field, decide whether "
        "the contract asks for the wrong thing, or whether the sender needs a better description of it. "
        f"Loosen no contract only to make a mismatch go away, and say why you made each change.\n\n{task}"
    ]
    roles = {role.profile_id: role for role in organization.roles.all()}
    for tally in tallies:
        # A field's name may be an agent's own words, so it is quoted.
        lines = [
            f"- {each['count']} × {each['side']}: {json.dumps(each['field'])} {each['problem']}"
            for each in tally.commonest
        ]
        role = roles[tally.role]
        now = json.dumps({"inputs": role.inputs, "outputs": role.outputs}, ensure_ascii=False)
        part = "\n".join([f"## {tally.role}", "", *lines, "", "Its contracts now:", "", f"    {now[:4000]}"])
        if sum(map(len, parts)) + len(part) < MAX_TEXT - 1000:
            parts.append(part)
    return "\n\n".join(parts)

"""Graph templates: a shape of steps, which a goal and a profile for each step turn into a plan."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kanban.errors import UsageError
from kanban.plans.document import Document

_GOAL_IN_A_TITLE = 200


@dataclass(frozen=True)
class Step:
    name: str
    title: str  # `{goal}` stands for the goal's first line.
    brief: str
    profile: str = ""  # Its owner, unless the founder names another. Empty means that they must.
    after: tuple[str, ...] = ()
    many: bool = False  # Each profile that is named for it gets a card.
    in_scratch: bool = False  # It changes no shared files, whatever the plan's workspace.
    priority: int = 0  # Added to the plan's.
    label: str = ""  # Its name in a drawing.


@dataclass(frozen=True)
class Role:
    step: str
    profile: str
    title: str = ""
    skills: tuple[str, ...] = ()

    @classmethod
    def read(cls, text: str) -> "Role":
        """From STEP=PROFILE[:TITLE[:SKILL,SKILL]]."""
        step, equals, rest = text.partition("=")
        profile, title, skills = (part.strip() for part in [*rest.split(":", 2), "", ""][:3])
        if not (equals and profile):
            raise UsageError(f"--role: {text[:70]!r} is not STEP=PROFILE, such as implement=builder.")
        named = tuple(filter(None, map(str.strip, skills.split(","))))
        if any(" " in skill for skill in named):
            raise UsageError(f"--role: what follows the second colon in {text[:70]!r} is no list of skills. Remove it.")
        return cls(step.strip().lower(), profile, title, named)


@dataclass(frozen=True)
class Template:
    name: str
    about: str
    steps: tuple[Step, ...]
    writes_code: bool = False  # It works in a worktree, where the board has a repository.

    def fill(
        self, goal: str, roles: Iterable[Role] = (), *, workspace: str | None = None, priority: int = 0
    ) -> Document:
        cast = self._cast(roles)
        headline = " ".join(goal.strip().splitlines()[0].split())[:_GOAL_IN_A_TITLE]
        keys = {
            step.name: [f"{step.name}-{n + 1}" if step.many else step.name for n in range(len(cast[step.name]))]
            for step in self.steps
        }
        cards: list[dict[str, Any]] = [
            {
                "key": key,
                "title": role.title or step.title.format(goal=headline),
                "body": f"{step.brief}\n\n## Goal\n\n{goal.strip()}",
                "assignee": role.profile,
                "parents": [parent for name in step.after for parent in keys[name]],
                "workspace": "scratch" if step.in_scratch else workspace,
                "priority": priority + step.priority,
                "skills": list(role.skills),
            }
            for step in self.steps
            for key, role in zip(keys[step.name], cast[step.name], strict=True)
        ]
        return Document.of({"title": headline, "cards": cards})

    def _cast(self, roles: Iterable[Role]) -> dict[str, list[Role]]:
        cast, names = defaultdict(list), [step.name for step in self.steps]
        for role in roles:
            if role.step not in names:
                raise UsageError(
                    f"--role: {self.name} has no step {role.step[:70]!r}. Choose from: {', '.join(names)}."
                )
            cast[role.step].append(role)
        for step in self.steps:
            if len(cast[step.name]) > 1 and not step.many:
                raise UsageError(f"--role: {step.name} is one card, and is given twice. Name one profile.")
            if not (cast[step.name] or step.profile):
                raise UsageError(f"{self.name} needs a {step.name}. Give --role {step.name}=PROFILE.")
        return {step.name: cast[step.name] or [Role(step.name, step.profile)] for step in self.steps}


_RUNBOOK = Template(
    "runbook",
    "One change, from its specification through implementation and review to a status report.",
    (
        Step(
            "spec",
            "spec: {goal}",
            "Write a specification that can be implemented as it stands: the scope, what is left out, and how the "
            "result is checked. Give it as this card's result.",
            "researcher",
            in_scratch=True,
            priority=10,
        ),
        Step(
            "implement",
            "implement: {goal}",
            "Implement the specification, in a change that is small enough to review. Check it, and put "
            "changed_files, verification, decisions and residual_risk in this card's metadata.",
            "engineer",
            ("spec",),
            priority=8,
        ),
        Step(
            "review",
            "review: {goal}",
            "Review the implementation against the goal. Approve it, or say exactly what must change. "
            "Do not mend it yourself.",
            "reviewer",
            ("implement",),
            priority=7,
        ),
        Step(
            "synthesize",
            "synthesize: {goal} status",
            "Report on the outcome: what was made, how it was checked, what is still open, and what comes next.",
            "writer",
            ("review",),
            in_scratch=True,
            priority=5,
        ),
    ),
    writes_code=True,
)
_SWARM = Template(
    "swarm",
    "Workers side by side, a verifier that checks them all, and a synthesizer that writes the result.",
    (
        Step(
            "worker",
            "work: {goal}",
            "Do the part of the goal that this card's title names. Others work on it beside you. "
            "Put your findings and their evidence in this card's result.",
            many=True,
        ),
        Step(
            "verifier",
            "verify: {goal}",
            "Check each worker's handoff against the goal. Complete this card with the findings that hold. "
            "If the evidence is not enough, block it and say what is missing.",
            "reviewer",
            ("worker",),
        ),
        Step(
            "synthesizer",
            "synthesize: {goal}",
            "Turn the verified findings into the one result that the goal asks for.",
            "writer",
            ("verifier",),
        ),
    ),
)
TEMPLATES = {template.name: template for template in (_RUNBOOK, _SWARM)}


def template_named(name: str) -> Template:
    if template := TEMPLATES.get(name):
        return template
    raise UsageError(f"There is no template {name}. Choose from: {', '.join(TEMPLATES)}.")

"""A team's work on pages: `{% crew_view team %}` for the team's, and `{% loop_of card %}` for a card's."""

from dataclasses import dataclass
from typing import Any

from django import template

from cockpit.plans import drawing
from kanban.lifecycle import limits
from kanban.models import Card, Status, Team
from kanban.teams import loop, specs, topologies, verdicts
from kanban.teams.seats import Crew, crew_of

register = template.Library()

_SHOWN = 10


@dataclass(frozen=True)
class Node:
    key: str
    label: str
    owner: str
    x: int
    y: int


@dataclass(frozen=True)
class Work:
    build: Card
    state: str
    tone: str = ""
    step: Card | None = None  # The card that it is waiting for.


@register.simple_tag
def crew_view(team: Team) -> dict[str, Any]:
    crew = crew_of(team)
    view: dict[str, Any] = {"about": topologies.describe(team), "graph": _graph(crew), "has_loop": bool(crew.testers)}
    if crew.testers:
        unshipped, shipped = loop.unshipped(team), loop.shipped(team)
        view["open"] = [*map(_work, unshipped[:_SHOWN])]
        view["shipped"] = shipped.reverse()[:_SHOWN]
        view["open_count"], view["shipped_count"] = unshipped.count(), shipped.count()
    return view


@register.simple_tag
def loop_of(card: Card) -> dict[str, Any]:
    if card.cancelled:
        return {}
    if card.is_qa:
        mark = verdicts.mark_of(card)
        return {
            "failed": mark == "QA failed",
            "passed": mark == "QA passed",
            "repro": verdicts.repro_in(card.metadata),
            "evidence": verdicts.evidence_in(card.metadata),
            "rework": Card.objects.filter(parent_links__parent=card, reworks=card.reviews_id).first(),
        }
    if card.unshipped and card.status == Status.DONE:
        return {"work": _work(card)}
    return {"waits": specs.why_not_delivered(card) if card.status == Status.DONE and not card.reworks_id else None}


def _work(build: Card) -> Work:
    if build.status != Status.DONE:
        return Work(build, "Being built" if build.started_at else "To be built")
    if rework := loop.open_rework(build):
        if rework.status == Status.BLOCKED and limits.on_rework(build).spent:
            return Work(build, "Out of rounds", "danger", rework)
        return Work(build, "Failed QA, in rework", "danger", rework)
    if qa := loop.open_qa(build):
        return Work(build, "In QA", "warning", qa)
    return Work(build, "Stalled", "danger")


def _graph(crew: Crew) -> dict[str, Any] | None:
    shape = topologies.template_of(crew)
    if shape is None:
        return None
    parents = {step.name: list(step.after) for step in shape.steps}
    words = {step.name: (step.label, step.profile) for step in shape.steps}
    built = [step.name for step in shape.steps if crew.builds(step.profile)]
    if crew.testers:
        parents |= {"qa": built, "shipped": ["qa"]}
        words |= {"qa": ("QA", crew.testers[0].profile_id), "shipped": ("Shipped", "On a PASS, or by a founder")}
    drawn = drawing.draw(parents)
    back = drawing.way_back(drawn, "qa", built[-1]) if crew.testers else None
    return {
        "drawn": drawn,
        "nodes": [Node(key, *words[key], *corner) for key, corner in drawn.corners.items()],
        "back": back,
        "height": back.height if back else drawn.height,
        "node_width": drawing.WIDTH,
        "node_height": drawing.HEIGHT,
    }

import json
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder.forms import VerbForm
from cockpit.founder.paging import sizes
from cockpit.plans import drawing, forms
from kanban.conversations.ticket import SOURCE as CHAT
from kanban.errors import NotFoundError
from kanban.models import Card, Plan, PlanState
from kanban.models.plan import OPEN_STATES
from kanban.plans import queries
from kanban.plans.document import ORIGINAL, Document, is_card_id
from kanban.plans.proposing import workspace_of
from kanban.plans.templates import TEMPLATES, template_named

_SCREENFUL = 30
_DECIDED_SHOWN = 10


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    size = sizes(request).get("plans", _SCREENFUL)
    plans = list(queries.open_plans()[: size + 1])
    decided = Plan.objects.exclude(state__in=OPEN_STATES).select_related("board").order_by("-created_at")
    context = {
        "plans": plans[:size],
        "more": 3 * size * (len(plans) > size),
        "decided": decided[:_DECIDED_SHOWN],
        "templates": TEMPLATES.values(),
    }
    return render(request, "plans/index.html", context)


@require_safe
def page(request: HttpRequest, plan_id: str) -> HttpResponse:
    plan = queries.find_plan(plan_id)
    if plan.source == CHAT:
        return redirect(f"/chat/{plan.id}/")
    number = _revision(request) or plan.revision
    document = queries.document_of(plan, _revision(request))
    named = {name for card in document.cards for name in card.parents if is_card_id(name)}
    cards = Card.objects.defer("body").in_bulk([*named, *plan.made.values(), *document.cancels])
    made = {key: cards.get(card_id) for key, card_id in plan.made.items()} if number == plan.revision else {}
    context = {
        "plan": plan,
        "document": document,
        "number": number,
        "standing": queries.standing_of(plan),
        "editable": plan.state == PlanState.WAITING and number == plan.revision,
        "rows": [(card, workspace_of(card, plan), made.get(card.key)) for card in document.in_order()],
        "cancelled": [cards[name] for name in document.cancels if name in cards],
        "fate": queries.fate_of_original(plan, document),
        "graph": _graph(plan, document, {name: cards.get(name) for name in sorted(named)}, made),
        "revisions": plan.revisions.defer("document").order_by("-number")[:_SCREENFUL],
        "runs": plan.runs.order_by("-id"),
    }
    return render(request, "plans/plan.html", context)


@require_safe
def form(request: HttpRequest, plan_id: str, verb: str) -> HttpResponse:
    """The verb's usual form, tied to the revision on the page and starting from what that says."""
    plan, key = queries.find_plan(plan_id), request.GET.get("key", "")
    given = request.GET.copy()
    given["plan"] = plan.id
    opened = VerbForm.opened(verb, actor_of(request), given)
    opened.fixed = list(given)
    document = queries.document_of(plan, _revision(request))
    if verb == "edit-plan":
        from kanban.parsing import yaml_text  # Slow to import.

        opened.typed["document"] = yaml_text.dump(document.stored())
    elif verb == "edit-plan-card":
        forms.start_from(opened, _planned_card(document, key))
    elif verb == "edit-plan-original":
        forms.start_from(opened, _original(plan, document))
    return forms.show(request, opened)


@require_safe
def template_form(request: HttpRequest, name: str) -> HttpResponse:
    given = request.GET.copy()
    given["template"] = name
    given.setlist("role", [f"{step.name}={step.profile}" for step in template_named(name).steps])
    opened = VerbForm.opened("propose-template", actor_of(request), given)
    opened.fixed.append("template")
    return forms.show(request, opened)


def _revision(request: HttpRequest) -> int | None:
    text = request.GET.get("revision", "")
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 8 else None


def _planned_card(document: Document, key: str) -> dict[str, Any]:
    card = next((each for each in document.cards if each.key == key), None)
    if card is None:
        raise NotFoundError(f"The plan has no card {key[:70]!r}. Reload the page.")
    spelled = {"parent": card.parents, "input": json.dumps(card.input, ensure_ascii=False) if card.input else ""}
    return card.model_dump(include={"title", "body", "assignee", "workspace", "priority"}) | spelled


def _original(plan: Plan, document: Document) -> dict[str, Any]:
    present = {"title": plan.card.title, "body": plan.card.body} if plan.card else {}
    return {"assignee": None, **present, **document.stored().get(ORIGINAL, {})}


def _graph(
    plan: Plan, document: Document, outside: dict[str, Card | None], made: dict[str, Card | None]
) -> dict[str, Any] | None:
    if not document.cards:
        return None
    parents: dict[str, list[str]] = {name: [] for name in outside}
    nodes: dict[str, dict[str, Any]] = {
        name: {"title": card.title if card else name, "card": card, "link": f"/c/{name}/", "exists": True}
        for name, card in outside.items()
    }
    for planned in document.cards:
        parents[planned.key] = planned.parents
        facts = {"title": planned.title, "owner": planned.assignee, "card": made.get(planned.key)}
        nodes[planned.key] = facts | {"link": f"#planned-{planned.key}"}
    if plan.card:
        parents[ORIGINAL] = [planned.key for planned in document.cards]
        title = (document.original and document.original.title) or plan.card.title
        nodes[ORIGINAL] = {"title": title, "card": plan.card, "link": "#planned-original", "exists": True}
    drawn = drawing.draw(parents)
    for name, (x, y) in drawn.corners.items():
        nodes[name] |= {"key": name, "x": x, "y": y}
    return {"drawn": drawn, "nodes": nodes.values(), "width": drawing.WIDTH, "height": drawing.HEIGHT}

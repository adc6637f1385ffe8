"""Plans on other pages: `{% waiting_plans %}` on the workbench, and `{% plan_notice card %}` on a card's."""

from typing import Any
from urllib.parse import urlencode

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from kanban.models import Card, Plan
from kanban.plans import queries

register = template.Library()

_SHOWN = 10


@register.inclusion_tag("plans/waiting.html")
def waiting_plans() -> dict[str, Any]:
    plans = list(queries.waiting_plans()[:_SHOWN])
    return {"plans": plans, "count": len(plans) if len(plans) < _SHOWN else queries.waiting_plans().count()}


@register.inclusion_tag("plans/notice.html")
def plan_notice(card: Card) -> dict[str, Any]:
    plan = queries.plan_on(card)
    return {"plan": plan, "standing": queries.standing_of(plan) if plan else ""}


@register.simple_tag
def plan_verb(plan: Plan, verb: str, label: str, css: str = "", **flags: Any) -> SafeString:
    """A button that opens the verb's form for this plan. The flags are fixed."""
    return format_html(
        '<button type="button" class="button {}" data-verb="{}" hx-get="{}" hx-target="#sheet">{}</button>',
        *(css, verb, f"/plans/{plan.id}/do/{verb}/?{urlencode(flags)}", label),
    )

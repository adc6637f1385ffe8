"""The parts that founders' pages share."""

import json
import re
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from django import template
from django.contrib.admin.utils import quote
from django.http import QueryDict
from django.template.context import RequestContext
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe

from cockpit.access import actor_of
from cockpit.founder.forms import VerbForm
from kanban.dispatch import health
from kanban.durations import format_duration
from kanban.models import Board, Budget, Installation, Outcome, Status, Wormhole
from kanban.queries.usage import describe_amount

register = template.Library()


@register.simple_tag
def icon(name: str) -> SafeString:
    """One of the symbols in `icons.html`. Each status is one."""
    return format_html('<svg class="icon icon-{0}" aria-hidden="true"><use href="#i-{0}"/></svg>', name)


@register.simple_tag
def status(value: str) -> SafeString:
    return format_html('<span class="status">{}{}</span>', icon(value), Status(value).label)


@register.simple_tag
def verb(name: str, label: str, css: str = "", symbol: str = "", **flags: Any) -> SafeString:
    """A button that opens the command's form, with these first values: `{% verb "block" "Block" id=card.id %}`."""
    return format_html(
        '<button type="button" class="button {}" data-verb="{}" hx-get="/do/{}/?{}" hx-target="#sheet">{}{}</button>',
        *(css, name, name, _query(flags), icon(symbol) if symbol else "", label),
    )


@register.inclusion_tag("verbs/form.html", takes_context=True)
def verb_form(context: RequestContext, name: str, **flags: Any) -> dict[str, Any]:
    """The form itself, for a page that puts it in its own `#sheet`."""
    return {"form": VerbForm.opened(name, actor_of(context.request), QueryDict(_query(flags)))}


def _query(flags: dict[str, Any]) -> str:
    return urlencode({name.replace("_", "-"): value for name, value in flags.items() if value}, doseq=True)


@register.simple_tag(takes_context=True)
def more(context: RequestContext, key: str, size: int, left: int = 0) -> SafeString:
    """A link that makes the list `key` longer. The address keeps the length, so live updates do too."""
    query = context.request.GET.copy()
    query[key] = str(size)
    label = f"{left:,} more" if left else "Show more"
    return format_html('<a class="more" href="?{}" data-in-place>{}</a>', query.urlencode(), label)


@register.simple_tag
def frame() -> dict[str, Any]:
    """What surrounds every page."""
    boards = list(Board.objects.values("slug", "name"))
    return {
        "boards": boards,
        "only_board": boards[0]["slug"] if len(boards) == 1 else "",
        "wormholes": Wormhole.objects.filter(closed_at=None).count(),
        "paused": Installation.objects.filter(paused=True).exists(),
        "trouble": health.trouble(),
    }


@register.filter
def when(moment: datetime | None) -> str:
    """In the founder's zone."""
    if moment is None:
        return ""
    local = timezone.localtime(moment)
    year = "" if local.year == timezone.now().year else f" {local.year}"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        *(
            local.isoformat(timespec="seconds"),
            f"{local:%Y-%m-%d %H:%M:%S %Z}",
            f"{local.day} {local:%b}{year}, {local:%H:%M}",
        ),
    )


@register.filter
def ticks(sentence: str) -> SafeString:
    """One of our own sentences, with its `commands` as code and its card ids as links."""
    pattern = r"`([^`]+)`|\b(t_[0-9a-f]{8})\b"
    return mark_safe(re.sub(pattern, _code_or_link, escape(sentence)))


def _code_or_link(found: re.Match[str]) -> str:
    return f"<code>{found[1]}</code>" if found[1] else f'<a class="id" href="/c/{found[2]}/">{found[2]}</a>'


@register.filter
def duration(seconds: float) -> str:
    return format_duration(seconds)


@register.filter
def thousands(number: int | None) -> str:
    return "unknown" if number is None else f"{number:,}"


@register.filter
def dollars(cost: Decimal | None) -> str:
    return "unknown" if cost is None else describe_amount(Budget.Measure.DOLLARS, cost)


@register.filter
def tone(outcome: str) -> str:
    """The badge's colour for a run's outcome."""
    waiting = ("", Outcome.QUOTA, Outcome.BLOCKED, Outcome.WAITING, Outcome.STOPPED, Outcome.REJECTED)
    return "success" if outcome == Outcome.COMPLETED else "warning" if outcome in waiting else "danger"


@register.filter
def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


register.filter("admin_key", quote)


@register.filter
@lru_cache(maxsize=256)
def markdown(text: str) -> SafeString:
    import nh3

    return mark_safe(nh3.clean(_markdown_parser().render(text)))


@cache
def _markdown_parser() -> Any:
    from markdown_it import MarkdownIt

    # HTML stays text. An image would make the browser fetch what an agent chose, so it is shown as a link.
    return MarkdownIt("js-default", {"breaks": True}).disable("image")

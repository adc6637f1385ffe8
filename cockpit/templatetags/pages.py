"""The parts that founders' pages share."""

import calendar
import json
import re
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from django import template
from django.contrib.admin.utils import quote
from django.db.models import Count
from django.template.context import RequestContext
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe

from cockpit.access import visitor_of
from cockpit.founder.actions import Action
from cockpit.founder.history import Sentence
from kanban.dispatch import health
from kanban.durations import format_duration
from kanban.models import Board, Budget, Card, Installation, Outcome, Status, Wormhole
from kanban.prepared import prepared
from kanban.queries.usage import describe_amount

register = template.Library()

_MONTHS = list(calendar.month_abbr)
_ANY_CARD = "CARD_ID"
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
_boards = prepared(lambda: Board.objects.filter(archived=False).values("slug", "name", "paused"))
_paused = prepared(lambda: Installation.objects.filter(paused=True).values_list("id"))
_wormholes = prepared(
    lambda: (
        Wormhole.objects.filter(closed_at=None, card__board__archived=False)
        .order_by()
        .values_list("blocking")
        .annotate(Count("id"))
    )
)


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    """One of the symbols in `icons.html`. Each status is one."""
    return format_html('<svg class="icon icon-{0}" aria-hidden="true"><use href="#i-{0}"/></svg>', name)


@register.simple_tag
@cache
def status(value: str) -> SafeString:
    return format_html('<span class="status">{}{}</span>', icon(value), Status(value).label)


@register.simple_tag
def verb(name: str, label: str, css: str = "", symbol: str = "", sheet: str = "", **flags: Any) -> SafeString:
    """A button that opens the command's form, with these first values: `{% verb "block" "Block" id=card.id %}`.

    The form is modal, unless `sheet` names a place in the page: "card" means `#card-sheet`.
    """
    return format_html(
        '<button type="button" class="button {}" data-verb="{}" hx-get="/do/{}/?{}" hx-target="#{}sheet">{}{}</button>',
        *(css, name, name, _query(flags), sheet and f"{sheet}-", icon(symbol) if symbol else "", label),
    )


@register.simple_tag
def verbs(actions: list[Action], card: Card, css: str = "", sheet: str = "") -> SafeString:
    buttons = "".join(_button_for(action, css, sheet) for action in actions)
    return mark_safe(buttons.replace(_ANY_CARD, escape(card.id)))


@cache
def _button_for(action: Action, css: str, sheet: str) -> SafeString:
    place = "comment" if sheet and action.verb == "comment" else sheet
    return verb(action.verb, action.label, f"{css} {action.css}".strip(), sheet=place, id=_ANY_CARD)


@register.simple_tag
def edit(card: Card, flag: str, sheet: str, noun: str = "") -> SafeString:
    """A pencil that opens `edit` with this one field."""
    return format_html(
        '<button type="button" class="button quiet small pencil" data-edit="{0}" aria-label="Edit the {1}" '
        'hx-get="/do/edit/?id={2}&amp;_only={0}" hx-target="#{3}-sheet">{4}</button>',
        *(flag, noun or flag, card.id, sheet, icon("edit")),
    )


def _query(flags: dict[str, Any]) -> str:
    return urlencode({name.replace("_", "-"): value for name, value in flags.items() if value}, doseq=True)


@register.simple_tag(takes_context=True)
def more(context: RequestContext, key: str, size: int, left: int = 0) -> SafeString:
    """A link that makes the list `key` longer. The address keeps the length, so live updates do too."""
    query = context.request.GET.copy()
    query[key] = str(size)
    label = f"{left:,} more" if left else "Show more"
    return format_html('<a class="more" href="?{}" data-in-place>{}</a>', query.urlencode(), label)


@register.simple_tag(takes_context=True)
def tab(context: RequestContext, path: str, label: str, symbol: str) -> SafeString:
    """In the bar. A phone has no room for these, and lists them in the account menu."""
    current = "page" if context.request.path.startswith(path) else "false"
    markup = '<a class="tab off-phone" href="{}" aria-current="{}">{}<span>{}</span></a>'
    return format_html(markup, path, current, icon(symbol), label)


@register.simple_tag(takes_context=True)
def frame(context: RequestContext) -> dict[str, Any]:
    """What surrounds every page."""
    boards, is_whole = _boards(), "X-Refresh" not in context.request.headers
    return {
        "is_whole": is_whole,
        "founder": visitor_of(context.request).founder if is_whole else "",
        "boards": boards,
        "only_board": boards[0]["slug"] if len(boards) == 1 else "",
        "wormholes": sum(count for _, count in _wormholes()),
        "paused": bool(_paused()),
        "trouble": health.trouble(),
    }


@register.filter
def particulars(card: Card) -> SafeString:
    """Where a card in a list is from, whose it is, and how long it has stood."""
    facts = (
        card.board.name,
        card.assignee_id,
        card.tenant_id and f"for {card.tenant_id}",
        card.priority and f"Priority {card.priority}",
    )
    spans = "".join(f"<span>{escape(fact)}</span>" for fact in facts if fact)
    return mark_safe(f'<span class="id">{escape(card.id)}</span>{spans}{ago(card.moved_at)}')


@register.simple_tag
def history_lines(sentences: list[Sentence]) -> SafeString:
    return mark_safe(
        "".join(
            f'<li id="event-{said.id}">{icon(said.status) if said.status else "<i></i>"}<div class="grow">'
            f"<b>{escape(said.actor)}</b> {ticks(said.phrase)}.{_quotation(said.quote)}</div>{when(said.at)}</li>"
            for said in sentences
        )
    )


def _quotation(text: str) -> str:
    return text and f'<p class="gist" dir="auto">{escape(text[:400])}</p>'


@register.filter
def ago(moment: datetime) -> SafeString:
    seconds = (timezone.now() - moment).total_seconds()
    units = (f"{seconds // size:.0f}{unit} ago" for unit, size in _UNITS if seconds >= size)
    return _time(timezone.localtime(moment), next(units, "just now"))


def _time(local: datetime, text: str) -> SafeString:
    exact = local.isoformat(timespec="seconds")
    return mark_safe(f'<time datetime="{exact}" title="{exact[:10]} {exact[11:19]} {local.tzname()}">{text}</time>')


@register.filter
def when(moment: datetime | None) -> str:
    """In the founder's zone."""
    if moment is None:
        return ""
    local = timezone.localtime(moment)
    year = "" if local.year == timezone.now().year else f" {local.year}"
    return _time(local, f"{local.day} {_MONTHS[local.month]}{year}, {local.hour:02}:{local.minute:02}")


@register.filter
def ticks(sentence: str) -> SafeString:
    """One of our own sentences, with its `commands` as code and its card ids as links."""
    pattern = r"`([^`]+)`|\b(t_[0-9a-f]{8})\b"
    return mark_safe(re.sub(pattern, _code_or_link, escape(sentence)))


def _code_or_link(found: re.Match[str]) -> str:
    return f"<code>{found[1]}</code>" if found[1] else f'<a class="id" data-drawer href="/c/{found[2]}/">{found[2]}</a>'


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


@register.filter
@lru_cache(maxsize=1024)
def words(text: str) -> str:
    """Markdown without its marks, for a line in a list."""
    inlines = (block.children or [block] for block in _markdown_parser().parse(text))
    return " ".join("".join(" " if "break" in each.type else each.content for each in line) for line in inlines).strip()


@cache
def _markdown_parser() -> Any:
    from markdown_it import MarkdownIt

    # HTML stays text. An image would make the browser fetch what an agent chose, so it is shown as a link.
    return MarkdownIt("js-default", {"breaks": True}).disable("image")

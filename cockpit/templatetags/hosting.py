"""A ticket's hosted app, on founders' pages."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from kanban.hosting import state
from kanban.models import Card

register = template.Library()
register.simple_tag(state.of, name="hosted_app")


@register.simple_tag
def hosting_button(ticket: Card, label: str) -> SafeString:
    return format_html(
        '<button type="button" class="button small quiet" data-verb="set-hosting" '
        'hx-get="/do/set-hosting/?slug={}" hx-target="#sheet">{}</button>',
        *(ticket.board_id, label),
    )

from collections import Counter, defaultdict
from datetime import timedelta

from django.db.models import Count
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder.forms import VerbForm
from kanban.models import Board, Card, Event, Lane, Status
from kanban.models.card import UNARCHIVED
from kanban.queries.board_life import deletions, stakes
from kanban.queries.lookup import find_board

DELETED_SHOWN_FOR = timedelta(days=7)


class FormWithStakes(VerbForm):
    at_stake = ""

    @property
    def heading(self) -> str:
        return f"{self.title} {self.typed['slug']}"

    @property
    def about(self) -> str:
        return self.at_stake


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    boards, deleting = list(Board.objects.all()), deletions()
    # Naming the boards and lanes lets the columns' index do the counting.
    cards = Card.objects.filter(board__in=boards, lane__in=Lane.values, status__in=UNARCHIVED)
    counts = defaultdict[str, Counter[str]](Counter)
    for slug, _, status, count in cards.values_list("board", "lane", "status").annotate(n=Count("*")):
        counts[slug][status] += count

    def row(board: Board) -> dict[str, object]:
        tally = [(status, counts[board.slug][status]) for status in Status if counts[board.slug][status]]
        return {"board": board, "counts": tally, "deletion": deleting.get(board.slug)}

    deleted = Event.objects.filter(board=None, kind="board_deleted", created_at__gt=timezone.now() - DELETED_SHOWN_FOR)
    context = {
        "in_use": [row(board) for board in boards if not board.archived],
        "archived": [row(board) for board in boards if board.archived],
        "deleted": deleted.order_by("-id")[:10],
    }
    return render(request, "insights/boards.html", context)


@require_safe
def confirm(request: HttpRequest, slug: str, action: str) -> HttpResponse:
    """The verb's own form, under what it would do to this board."""
    actor = actor_of(request)
    board = find_board(slug, actor)
    form = FormWithStakes.opened(f"{action}-board", actor, QueryDict(f"slug={board.slug}"))
    ready = board.cards.filter(status=Status.READY).count()
    context = {"board": board, "action": action, "stakes": stakes(board), "ready": ready}
    form.at_stake = render_to_string("insights/stakes.html", context)
    return render(request, "verbs/form.html", {"form": form})

"""Finding things by the names that people type, and saying what to do when there is no such thing."""

from collections.abc import Iterable
from difflib import get_close_matches

from django.db.models import Q, QuerySet

from kanban.actor import Actor
from kanban.errors import ForbiddenError, NotFoundError, RefusalError, UsageError
from kanban.models import Board, Card
from kanban.prepared import prepared
from kanban.queries.unindexed import unindexed
from profiles.models import Profile, Tenant

whole_card = prepared(lambda card: Card.objects.filter(id=card).select_related("board", "assignee"))
_profile = prepared(lambda name: Profile.objects.filter(name=name))
_board = prepared(lambda slug: Board.objects.filter(slug=slug))


def visible_cards(actor: Actor) -> QuerySet[Card]:
    """A run sees its own board, less the cards of other tenants."""
    if run := actor.run:
        return Card.objects.filter(Q(tenant=None) | Q(tenant=run.about.tenant_id), unindexed(board=run.board_id))
    return Card.objects.all()


def find_card(card_id: str, actor: Actor) -> Card:
    for card in whole_card(card_id):
        if actor.run is None or visible_cards(actor).filter(id=card_id).exists():
            return card
    raise NotFoundError(f"There is no card {card_id}. `cockpit kanban list` shows the cards and their ids.")


def find_board(slug: str | None, actor: Actor) -> Board:
    """With no slug: a run's own board, or the only board, or the one named `default`."""
    if run := actor.run:
        if slug not in (None, run.board_id):
            raise ForbiddenError(f"A run works only on its own board, {run.board_id}. Leave the board out.")
        return run.board
    if slug is None:
        in_use = Board.objects.filter(archived=False)
        boards = list(in_use.filter(is_demo=False)[:2]) or list(in_use[:2])
        if len(boards) == 1:
            return boards[0]
    for board in _board(slug or "default"):
        return board
    known = list(Board.objects.values_list("slug", flat=True))
    if slug is None and known:
        raise UsageError(f"Say which board, with --board.{_hint('', known)}")
    name = f" {slug}" if slug else " yet"
    raise NotFoundError(f"There is no board{name}.{_hint(slug or '', known)} `cockpit kanban init BOARD` makes one.")


def require_in_use(board: Board) -> None:
    if board.archived:
        raise RefusalError(f"Board {board.slug} is archived. Run `cockpit flow restore-board {board.slug}`.")


def find_profile(name: str) -> Profile:
    for profile in _profile(name):
        return profile
    hint = _hint(name, Profile.objects.values_list("name", flat=True))
    raise NotFoundError(f"There is no profile {name}.{hint} `cockpit profile create` makes one.")


def find_owner(name: str) -> Profile:
    """A profile that can be given a card."""
    profile = find_profile(name)
    if profile.is_deactivated:
        raise RefusalError(f"{name} is deactivated. Choose another owner, or run `cockpit user activate {name}`.")
    return profile


def tenant_named(slug: str) -> Tenant:
    """A tenant comes into being with its first card or user."""
    return Tenant.objects.get_or_create(slug=slug)[0]


def _hint(typed: str, names: Iterable[str]) -> str:
    known = list(names)
    if close := get_close_matches(typed, known, n=1):
        return f" Did you mean {close[0]}?"
    return f" Choose from: {', '.join(known[:12])}{', …' if len(known) > 12 else ''}." if known else ""

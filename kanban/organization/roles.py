"""Finding a profile's place in a board's organization."""

from django.dispatch import Signal

from kanban.errors import NotFoundError
from kanban.models import Board, Organization, Role
from kanban.prepared import prepared

# Sent, outside the lock, with the slug of a `board` whose roles on Hermes may need connecting.
reloaded = Signal()

_role = prepared(
    lambda board, profile: Role.objects.filter(organization=board, profile=profile).select_related("domain", "profile")
)


def role_of(board_slug: str, profile_name: str | None) -> Role | None:
    return next(iter(_role(board_slug, profile_name)), None) if profile_name else None


def role_on(board: Board, profile_name: str | None) -> Role | None:
    """It costs a board with no organization no query."""
    return role_of(board.slug, profile_name) if board.organized else None


def find_organization(board: Board) -> Organization:
    if organization := Organization.objects.filter(board=board).first():
        return organization
    raise NotFoundError(f"Board {board.slug} has no organization. Run `cockpit org load DIR --board {board.slug}`.")


def find_role(board: Board, name: str) -> Role:
    if role := role_of(board.slug, name):
        return role
    known = ", ".join(find_organization(board).roles.values_list("profile", flat=True))
    raise NotFoundError(f"{name} is no role of board {board.slug}. Choose from: {known}.")

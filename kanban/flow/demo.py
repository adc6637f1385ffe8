"""A board that shows the cockpit at work, with no API key."""

import shlex
import sys
from typing import Annotated, Any

from django.conf import settings
from django.contrib.auth.models import User
from pydantic import Field

from kanban.actor import Actor
from kanban.demo import repository
from kanban.errors import RefusalError
from kanban.flow.command import Command, Reply
from kanban.flow.creating import Create
from kanban.flow.fields import Arg
from kanban.flow.people import CreateUser
from kanban.lifecycle import reviews
from kanban.lifecycle.discarding import discard
from kanban.lifecycle.events import record_general
from kanban.models import Board, Card, Status
from kanban.models.card import UNARCHIVED, UNFINISHED
from profiles.models import Profile, Tenant, TenantUser

BOARD = "demo"
TENANT = "demo-acme"  # Also the name of its user.
_SCRIPT = "kanban.demo.agent"
_ROLES = ("researcher", "writer", "builder", "reviewer", "planner")
_ABOUT = "A demonstration. Its agents are scripts that call no model and cost nothing; the dispatcher really runs them."
_NO_GAPS = "if grep -n TODO prices.html; then echo 'A price is missing.'; exit 1; fi"


class Demo(Command):
    """Make a board of scripted agents, which needs no API key. If it has cards already, they are left as they are."""

    verb = "demo"

    restart: Annotated[bool, Arg("Archive every card of the demo board, and begin again.")] = False
    pause: Annotated[
        int, Field(ge=0, le=60), Arg("Seconds that an agent spends on a step (2).", metavar="N", in_form=False)
    ] = 2

    def inspect(self, actor: Actor) -> None:
        _check_there_is_room()
        repository.ensure_site()

    def run(self, actor: Actor) -> Reply:
        _check_there_is_room()
        self._make_agents()
        board = _make_board(actor)
        Tenant.objects.get_or_create(slug=TENANT, defaults={"name": "Acme Bakery (demo)"})
        if not User.objects.filter(username=TENANT).exists():
            CreateUser(name=TENANT, tenant=TENANT).run(actor)
        if self.restart:
            _clear(board, actor)
        if board.cards.filter(status__in=UNARCHIVED).exists():
            text = "The demo board is already there. `cockpit demo --restart` begins it again."
            return Reply(text, {"board": BOARD, "tenant": TENANT, "created": False})
        _deal_cards(actor)
        text = "Made the demo board. Its scripted agents build a bakery's site, and one will ask you a question."
        return Reply(text, {"board": BOARD, "tenant": TENANT, "created": True})

    def _make_agents(self) -> None:
        """Written afresh each time, as the program may have been installed somewhere else since."""
        command = shlex.join([sys.executable, "-I", "-X", "utf8", "-m", _SCRIPT, str(self.pause)])
        for role in _ROLES:
            settings = {"engine": "command", "command": command, "is_reviewer": role == "reviewer"}
            about = f"The demo's {role}: a script that calls no model."
            Profile.objects.update_or_create(name=f"demo-{role}", defaults=settings | {"description": about})


def _check_there_is_room() -> None:
    if settings.COCKPIT_CLUSTER:
        raise RefusalError(
            "The demo is for one machine. Try it in another data folder, with no DATABASE_URL or REDIS_URL."
        )
    profiles = Profile.objects.filter(name__in=[f"demo-{role}" for role in _ROLES]).exclude(command__contains=_SCRIPT)
    users = User.objects.filter(username=TENANT).exclude(id__in=TenantUser.objects.filter(tenant=TENANT).values("user"))
    taken = [
        *(f"board {board.slug}" for board in Board.objects.filter(slug=BOARD, is_demo=False)),
        *(f"profile {profile.name}" for profile in profiles),
        *(f"user {user.username}" for user in users),
    ]
    if taken:
        raise RefusalError(
            f"The demo needs a name that you already use: {', '.join(taken)}. "
            "Try it in another data folder, by setting COCKPIT_HOME."
        )


def _make_board(actor: Actor) -> Board:
    wiring = {"repository": str(repository.site_folder()), "orchestrator_id": "demo-planner"}
    labels = {"name": "Demo: Acme Bakery", "description": _ABOUT, "is_demo": True, "base_branch": repository.BRANCH}
    board, created = Board.objects.update_or_create(slug=BOARD, defaults=wiring, create_defaults=wiring | labels)
    if created:
        record_general(board, actor, "board_created")
    return board


def _clear(board: Board, actor: Actor) -> None:
    for card in list(board.cards.filter(status__in=UNARCHIVED).order_by("created_at")):
        card.refresh_from_db()  # It may have gone with the card above it.
        if card.status == Status.DONE:
            reviews.archive(card, actor)
        elif card.status in UNFINISHED:
            discard(card, actor)


def _deal_cards(actor: Actor) -> None:
    def card(title: str, body: str, role: str = "", scene: str = "", after: Card | None = None, **more: Any) -> Card:
        values = {"board": BOARD, "tenant": TENANT, "title": title, "body": body, "parents": after and [after.id]}
        cast = {"assignee": f"demo-{role}", "input": {"scene": scene}} if role else {}
        return Card.objects.get(id=Create.from_values(values | cast | more).run(actor).data["id"])

    research = card(
        "Find out what customers ask",
        "The first of a chain of three. Each card starts when the one before it is done, and gets its summary.",
        "researcher",
        "research",
        priority=2,
    )
    headline = card(
        "Write the headline",
        "The writer opens a **wormhole** to ask you about tone. Your answer reaches its next run.",
        "writer",
        "headline",
        research,
        priority=2,
    )
    card(
        "Build the home page",
        "Built in a git worktree, with your headline. It then waits for **your review**: approve it, and merge it.",
        "builder",
        "page",
        headline,
        workspace="worktree",
    )
    prices = card(
        "Add the price list",
        "The first attempt leaves a price out. The **verify** command catches that, and the card goes round again.",
        "builder",
        "prices",
        workspace="worktree",
        verify=_NO_GAPS,
        priority=1,
    )
    card(
        "Review the price list",
        "An agent's review is a card too. It reads the exact commit that passed the check.",
        "reviewer",
        "review",
        prices,
    )
    card(
        "Plan the opening week",
        "The orchestrator hands out **sub-cards**, which you can watch in lane `h`. This card is done when they are.",
        "planner",
        "launch",
    )
    card(
        "Choose a photo of the shop",
        "Nobody owns this, so it waits in the **pool**. Claim it, or assign it to a demo agent and promote it.",
    )

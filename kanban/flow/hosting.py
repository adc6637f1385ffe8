"""A ticket's hosted app."""

from collections.abc import Mapping
from typing import Annotated, Any

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow.command import CardCommand, Command, Reply
from kanban.flow.fields import Arg, Seconds, Slug, Switch, Text
from kanban.hosting import control, state
from kanban.hosting.adapter import hosting_of
from kanban.lifecycle.events import record_general, update
from kanban.models import Card, HostedApp, Hosting
from kanban.organization.tickets import ticket_of
from kanban.queries.lookup import find_board
from kanban.queries.quoting import quote

_COLUMNS = {
    "start_command": "start",
    "check_command": "ready",
    "open_command": "open",
    "stop_command": "stop",
    "restart_command": "restart",
    "idle": "idle_seconds",
    "exposed": "exposed",
}


class SetHosting(Command):
    """Say how a board's tickets run their app. With no start command, the make targets host-start and so on do.

    Each command gets $HOST, $PORT and $APP_URL. An empty value clears one. A running app keeps its commands.
    """

    verb = "set-hosting"

    slug: Slug
    start_command: Annotated[Text | None, Arg("Runs the app on $HOST and $PORT.", "start", "CMD")] = None
    check_command: Annotated[Text | None, Arg("Succeeds once the app is ready.", "check", "CMD")] = None
    open_command: Annotated[Text | None, Arg("Prints the path of the first page to show.", "open", "CMD")] = None
    stop_command: Annotated[Text | None, Arg("Stops what is not its child, as a container.", "stop", "CMD")] = None
    restart_command: Annotated[Text | None, Arg("Used in place of stop and start.", "restart", "CMD")] = None
    idle: Annotated[Seconds | None, Arg("An unused app stops after this long (30m).", metavar="DURATION")] = None
    exposed: Annotated[Switch | None, Arg("Let an app listen elsewhere than on $HOST, which is less safe.")] = None

    @classmethod
    def present_values(cls, subject: Mapping[str, str], actor: Actor) -> dict[str, Any]:
        hosting = hosting_of(find_board(subject.get("slug", ""), actor).slug)
        return {name: getattr(hosting, column) for name, column in _COLUMNS.items()}

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.slug, actor)
        given = {column: value for name, column in _COLUMNS.items() if (value := getattr(self, name)) is not None}
        if not given:
            raise UsageError("Say what to change, with a flag such as --start or --idle.")
        switched = {"exposed": self.exposed == "on"} if self.exposed else {}
        update(Hosting.objects.get_or_create(board=board)[0], **given | switched)
        record_general(board, actor, "board_changed", fields=["hosting"])
        return Reply(f"Changed how board {board.slug} hosts its apps.", {"slug": board.slug})


class AppCommand(CardCommand):
    """Any card of a ticket stands for that ticket."""

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        ticket = ticket_of(card)
        reason = state.why_retired(ticket)
        return f"{ticket.id} has no app. {reason} Only an unarchived worktree card has one." if reason else None


class OpenApp(AppCommand):
    """Get the URL of the running app of a card's ticket, at its newest commit. A request waits while it starts."""

    verb = "open-app"
    open_to_runs = True

    def apply(self, card: Card, actor: Actor) -> Reply:
        control.want(ticket_of(card), actor)
        return _answer(card, "The app of {task_id} is at {url}")


class RestartApp(AppCommand):
    """Start the app of a card's ticket again. The files that it wrote stay."""

    verb = "restart-app"
    in_a_panel = True

    def apply(self, card: Card, actor: Actor) -> Reply:
        control.want(ticket_of(card), actor, restart=True)
        return _answer(card, "The app of {task_id} is starting.")


class StopApp(AppCommand):
    """Stop the app of a card's ticket. It starts again when it is opened."""

    verb = "stop-app"
    in_a_panel = True

    def apply(self, card: Card, actor: Actor) -> Reply:
        ticket = ticket_of(card)
        app = HostedApp.objects.filter(card=ticket).first()
        if app is None or not app.is_wanted:
            return _answer(card, "The app of {task_id} is not running.")
        control.stop(app, actor, f"{actor.name} stopped it.")
        return _answer(card, "The app of {task_id} is stopping.")


class ShowApp(CardCommand):
    """Show the state of the app of a card's ticket, and the end of its log."""

    verb = "show-app"
    writes = False
    open_to_runs = True

    def apply(self, card: Card, actor: Actor) -> Reply:
        app = _state_of(card)
        at = f" at commit {app.commit[:12]}" if app.commit else ""
        lines = [f"The app of {app.ticket.id} is {app.status}{at}. {app.stop_reason}".strip(), app.url]
        lines += [quote("The app printed", app.log, len(app.log))] if app.log else []
        return Reply("\n".join(lines), app.as_json() | {"log": app.log})


def _answer(card: Card, text: str) -> Reply:
    facts = _state_of(card).as_json()
    return Reply(text.format(**facts), facts)


def _state_of(card: Card) -> state.AppState:
    if app := state.of(card):
        return app
    raise RefusalError(f"{card.id} does not work in a worktree, so it has no app. Edit its workspace to give it one.")

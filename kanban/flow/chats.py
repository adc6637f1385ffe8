"""What an agent in an ordinary chat may do. It has no card of its own: it makes cards, and follows them."""

from kanban.errors import ForbiddenError
from kanban.flow.command import Command
from profiles.models import Tenant

VERBS = ("create", "list", "show", "comment")


def check_allowed(command: Command) -> None:
    if command.verb not in VERBS or command.group not in ("flow", "kanban"):
        raise ForbiddenError(f"A chat can only {', '.join(VERBS)}. Ask a founder to {command.verb}.")
    if command.verb != "create":
        return
    given = command.model_dump(include={"workspace", "tenant", "max_runtime", "max_retries"})
    if given["max_runtime"] or given["max_retries"]:
        raise ForbiddenError("A chat cannot choose a time limit or a number of attempts. Leave them out.")
    if ":" in (given["workspace"] or ""):
        raise ForbiddenError("A chat cannot choose a path. Use scratch or worktree, or leave it to the board.")
    if given["tenant"] and not Tenant.objects.filter(slug=given["tenant"]).exists():
        raise ForbiddenError(f"There is no tenant {given['tenant']}, and only a founder can add one. Leave it out.")

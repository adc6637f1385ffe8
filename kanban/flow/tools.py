"""Commands as an agent's tools, under the names and parameters that Hermes's workers know.

The Hermes plugin and `/mcp` both serve these.
"""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow import chats
from kanban.flow.command import CardCommand, Command
from kanban.flow.execute import execute, open_to_planning, proposal_of
from kanban.flow.reading import ListCards
from kanban.flow.registry import commands
from kanban.models.card import WorkspaceKind
from kanban.organization import orchestration

Arguments = dict[str, Any]

_HERMES_NAMES = {"solve": "complete", "wormhole": "ask"}
_RENAMED = {"max_runtime": "max_runtime_seconds"}
_WORKSPACE = {
    "workspace_kind": {"type": "string", "enum": WorkspaceKind.values, "description": "By default, like your own."},
    "workspace_path": {"type": "string", "description": "The folder of a dir workspace."},
}
# Arguments of Hermes's kanban_create that we lack: the value that asks for nothing, and the way forward.
_UNSUPPORTED = {
    "initial_status": ("running", "To hold the card for a founder, set triage."),
    "project": ("", "The card takes the repository of its board."),
    "goal_mode": (False, "State the goal in the body."),
    "goal_max_turns": (0, "Limit the run with max_runtime_seconds."),
}
_LIST_LIMIT, _MAX_LIST_LIMIT = 50, 200


@dataclass(frozen=True)
class Tool:
    name: str
    command: type[Command]
    for_a_run: bool
    has_card: bool = True  # A chat has a run's arguments, but no card to default to.

    @property
    def definition(self) -> Arguments:
        """As Hermes registers it."""
        return {"name": self.name, "description": self.description, "parameters": self.schema}

    @property
    def only_reads(self) -> bool:
        """An editor may call such a tool without asking."""
        return not (self.command.writes or self.command.deletes_files)

    @cached_property
    def description(self) -> str:
        text = self.command.describe()
        for parameter in self.command.parameters():
            text = re.sub(rf"--{parameter.flag}(?![\w-])", _RENAMED.get(parameter.name, parameter.name), text)
        return text

    @cached_property
    def schema(self) -> Arguments:
        declared = self.command.model_json_schema()["properties"]
        properties: Arguments = {}
        required = []
        for parameter in self.command.parameters():
            if parameter.name == "by" or (self.for_a_run and parameter.arg.founders_only):
                continue
            name = _RENAMED.get(parameter.name, parameter.name)
            properties |= _WORKSPACE if self._splits_workspace(name) else {name: _plain(declared[parameter.name])}
            if parameter.required and not (self.for_a_run and self.has_card and name == "task_id"):
                required.append(name)
        return {"type": "object", "properties": properties, "required": required}

    def build(self, arguments: Arguments, actor: Actor) -> Command:
        # Models fill in what they do not need with empty values.
        values = {name: value for name, value in arguments.items() if value not in (None, "") or not self.for_a_run}
        for ours, theirs in _RENAMED.items():
            if value := values.pop(theirs, None):
                values[ours] = value
        if self._splits_workspace("workspace") and values.keys() & _WORKSPACE.keys():
            kind, path = values.pop("workspace_kind", None), values.pop("workspace_path", None)
            values["workspace"] = f"{kind or 'dir'}:{path}" if path else kind
        if "board" not in self.command.model_fields:
            values.pop("board", None)  # Hermes's tools all take one, and a card's id already says.
        if actor.run and issubclass(self.command, CardCommand):
            values.setdefault("task_id", actor.run.card_id)
        if self.command is ListCards:
            values["limit"] = values.get("limit") or _LIST_LIMIT
        for name in sorted(values.keys() - self.command.model_fields.keys()):
            self._check_asks_nothing(name, values.pop(name))
        try:
            return self.command.from_values(values)
        except UsageError as error:
            raise UsageError(self._in_tool_words(str(error))) from None

    def _check_asks_nothing(self, name: str, value: object) -> None:
        if self.command.verb != "create" or name not in _UNSUPPORTED:
            known = ", ".join(self.schema["properties"])
            raise UsageError(f"There is no argument {name[:70]!r}. The arguments are: {known}.")
        neutral, instead = _UNSUPPORTED[name]
        if value not in (None, neutral):
            raise UsageError(f"{name} is not supported, and no card was made. Leave it out. {instead}")

    def _in_tool_words(self, faults: str) -> str:
        """Each fault starts with its argument, as the command line spells it."""
        for parameter in self.command.parameters():
            start = rf"(?:^|(?<=\. )){re.escape(parameter.label)}(?=:| is required)"
            faults = re.sub(start, _RENAMED.get(parameter.name, parameter.name), faults)
        return faults

    def _splits_workspace(self, name: str) -> bool:
        return name == "workspace" and self.command.verb == "create"


@cache
def tools(*, for_a_run: bool) -> dict[str, Tool]:
    """A run has its allow-list, and a founder every verb."""
    named = {f"kanban_{_HERMES_NAMES.get(verb, verb)}".replace("-", "_"): each for verb, each in commands().items()}
    return {name: Tool(name, each, for_a_run) for name, each in named.items() if each.open_to_runs or not for_a_run}


def offered_to(actor: Actor) -> list[Tool]:
    if actor.run and (actor.run.is_planning or not actor.run.board.organized):
        return [tool for tool in _allowed_to(actor) if tool.command.verb != "check-organization"]
    return _allowed_to(actor)


def _allowed_to(actor: Actor) -> list[Tool]:
    if actor.role == "chat":
        mine = (tool for tool in tools(for_a_run=True).values() if tool.command.verb in chats.VERBS)
        return [replace(tool, has_card=False) for tool in mine]
    if actor.run and actor.run.is_planning:
        allowed = _planning_tools(proposal_of(actor.run)).values()
        return [replace(tool, has_card=bool(actor.run.card_id)) for tool in allowed]
    if actor.run and orchestration.may_propose(actor.run):
        return [*tools(for_a_run=True).values(), _planning_tools("propose-plan")["kanban_propose_plan"]]
    return [*tools(for_a_run=bool(actor.run)).values()]


@cache
def _planning_tools(proposal: str) -> dict[str, Tool]:
    commands_by_name = {name: tool.command for name, tool in tools(for_a_run=False).items()}
    return {name: Tool(name, each, True) for name, each in commands_by_name.items() if open_to_planning(each, proposal)}


def call_tool(name: str, arguments: Arguments, actor: Actor, request_key: str = "") -> Arguments:
    """Never raises a refusal: as in Hermes, a failure is `{"error": text}`."""
    try:
        tool = next((each for each in offered_to(actor) if each.name == name), None) or tools(for_a_run=False).get(name)
        if tool is None:
            raise UsageError(f"Hermes Cockpit has no tool {name[:70]}. Say what you need in a comment instead.")
        command, limit = tool.build(arguments, actor), None
        if isinstance(command, ListCards):
            limit = min(command.limit or _LIST_LIMIT, _MAX_LIST_LIMIT)
            # One more than is shown tells whether there are more.
            command = command.model_copy(update={"limit": limit + 1})
        reply = execute(command, actor, request_key=request_key)
    except RefusalError as refusal:
        return {"error": str(refusal)}
    data = _page(reply.data, limit) if isinstance(reply.data, list) else reply.data
    said = {"message": reply.text} if tool.command.writes else {}
    return {"ok": True, **data, **said, **({"new_comments": list(reply.notices)} if reply.notices else {})}


def _page(items: list[Any], limit: int | None) -> Arguments:
    shown = items[:limit]
    if limit is None:
        return {"tasks": shown, "count": len(shown)}
    truncated = len(items) > limit
    next_limit = min(2 * limit, _MAX_LIST_LIMIT) if truncated and limit < _MAX_LIST_LIMIT else None
    return {"tasks": shown, "count": len(shown), "limit": limit, "truncated": truncated, "next_limit": next_limit}


def _plain(schema: Arguments) -> Arguments:
    """Without the titles, defaults and null alternatives that some model providers refuse."""
    merged = schema.get("anyOf", [{}])[0] | schema
    return {key: value for key, value in merged.items() if key not in ("anyOf", "title", "default")}

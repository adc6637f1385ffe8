"""Commands as an agent's tools, under the names and parameters that Hermes's workers know.

The Hermes plugin and `/mcp` both serve these.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow.command import CardCommand, Command
from kanban.flow.execute import execute
from kanban.flow.registry import commands
from kanban.models.card import WorkspaceKind

Arguments = dict[str, Any]

_HERMES_NAMES = {"solve": "complete", "wormhole": "ask"}
_RENAMED = {"max_runtime": "max_runtime_seconds"}
_WORKSPACE = {
    "workspace_kind": {"type": "string", "enum": WorkspaceKind.values, "description": "By default, like your own."},
    "workspace_path": {"type": "string", "description": "The folder of a dir workspace."},
}
_LIST_LIMIT, _MAX_LIST_LIMIT = 50, 200


@dataclass(frozen=True)
class Tool:
    name: str
    command: type[Command]
    for_a_run: bool

    @property
    def description(self) -> str:
        return self.command.describe()

    @property
    def schema(self) -> Arguments:
        declared = self.command.model_json_schema()["properties"]
        properties: Arguments = {}
        required = []
        for parameter in self.command.parameters():
            if parameter.name == "by" or (self.for_a_run and parameter.arg.founders_only):
                continue
            name = _RENAMED.get(parameter.name, parameter.name)
            properties |= _WORKSPACE if self._splits_workspace(name) else {name: _plain(declared[parameter.name])}
            if parameter.required and not (self.for_a_run and name == "task_id"):
                required.append(name)
        return {"type": "object", "properties": properties, "required": required}

    def build(self, arguments: Arguments, actor: Actor) -> Command:
        # Models fill in what they do not need with empty values.
        values = {name: value for name, value in arguments.items() if value not in (None, "") or not self.for_a_run}
        for ours, theirs in _RENAMED.items():
            if theirs in values:
                values[ours] = values.pop(theirs)
        if self._splits_workspace("workspace") and values.keys() & _WORKSPACE.keys():
            kind, path = values.pop("workspace_kind", None), values.pop("workspace_path", None)
            values["workspace"] = f"{kind or 'dir'}:{path}" if path else kind
        if "board" not in self.command.model_fields:
            values.pop("board", None)  # Hermes's tools all take one, and a card's id already says.
        if actor.run and issubclass(self.command, CardCommand):
            values.setdefault("task_id", actor.run.card_id)
        if self.command.verb == "list":
            limit = values.get("limit")
            values["limit"] = min(limit, _MAX_LIST_LIMIT) if isinstance(limit, int) else limit or _LIST_LIMIT
        return self.command.from_values(values)

    def _splits_workspace(self, name: str) -> bool:
        return name == "workspace" and self.command.verb == "create"


@cache
def tools(*, for_a_run: bool) -> dict[str, Tool]:
    """A run has its allow-list, and a founder every verb."""
    named = {f"kanban_{_HERMES_NAMES.get(verb, verb)}".replace("-", "_"): each for verb, each in commands().items()}
    return {name: Tool(name, each, for_a_run) for name, each in named.items() if each.open_to_runs or not for_a_run}


def call_tool(name: str, arguments: Arguments, actor: Actor, request_key: str = "") -> Arguments:
    """Never raises a refusal: as in Hermes, a failure is `{"error": text}`."""
    try:
        tool = tools(for_a_run=bool(actor.run)).get(name) or tools(for_a_run=False).get(name)
        if tool is None:
            raise UsageError(f"Hermes Cockpit has no tool {name[:70]}. Say what you need in a comment instead.")
        reply = execute(tool.build(arguments, actor), actor, request_key=request_key)
    except RefusalError as refusal:
        return {"error": str(refusal)}
    data = {"tasks": reply.data, "count": len(reply.data)} if isinstance(reply.data, list) else reply.data
    said = {"message": reply.text} if tool.command.writes else {}
    return {"ok": True, **data, **said, **({"new_comments": list(reply.notices)} if reply.notices else {})}


def _plain(schema: Arguments) -> Arguments:
    """Without the titles, defaults and null alternatives that some model providers refuse."""
    merged = schema.get("anyOf", [{}])[0] | schema
    return {key: value for key, value in merged.items() if key not in ("anyOf", "title", "default")}

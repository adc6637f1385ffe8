"""Tools that only some profiles have. Each is an MCP server that speaks on its standard input and output."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError

NAMES = ("browser", "debugger")
# In the browser tool's User-Agent. It holds none of the cockpit's cookies, so hosted apps are not framed for it.
BROWSER_MARK = "CockpitBrowser"

_TAKEN = ("board", *NAMES)
_EXAMPLE = '{"search": {"command": ["program", "argument"], "env": {"NAME": "value"}}}'

Servers = dict[str, list[str]]


def servers_of(capabilities: list[str], tools: Mapping[str, Any]) -> Servers:
    """The command line of each server, by its name."""
    servers = {name: [sys.executable, "-I", "-m", f"{__name__}.{name}"] for name in NAMES if name in capabilities}
    for name, tool in tools.items():
        variables = [f"{variable}={value}" for variable, value in tool.get("env", {}).items()]
        servers[name] = ["env", *variables, *tool["command"]] if variables else tool["command"]
    return servers


def validate_capabilities(names: object) -> None:
    if not isinstance(names, list):
        raise ValidationError('Give a list, such as ["browser"].')
    for name in names:
        if name not in NAMES:
            raise ValidationError(f"{str(name)[:70]!r} is not a capability. Choose from: {', '.join(NAMES)}.")


def validate_tools(tools: object) -> None:
    if not isinstance(tools, dict):
        raise ValidationError(f"Give each tool's command under its name, as in {_EXAMPLE}.")
    for name, tool in tools.items():
        if not re.fullmatch("[a-z][a-z0-9_-]{0,23}", name):
            raise ValidationError(f"{name[:70]!r} cannot name a tool. Use up to 24 lower-case letters, digits or '-'.")
        if name in _TAKEN:
            raise ValidationError(f"The name {name} is taken by the cockpit's own tools. Choose another.")
        if not _is_server(tool):
            raise ValidationError(f"The tool {name} needs a command, as a list of words, as in {_EXAMPLE}.")


def _is_server(tool: object) -> bool:
    if not isinstance(tool, dict) or tool.keys() - {"command", "env"}:
        return False
    words, variables = tool.get("command"), tool.get("env", {})
    if not (isinstance(words, list) and words and words[0] and isinstance(variables, dict)):
        return False
    named = all(re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) for name in variables)
    return named and all(isinstance(text, str) and "\0" not in text for text in (*words, *variables.values()))

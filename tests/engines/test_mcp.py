"""`/mcp`, through the SDK's own client."""

import asyncio
import json

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.cockpit import eventually


class Editor:
    def __init__(self, cockpit, token, mode="auto"):
        self.url, self.headers, self.mode = f"{cockpit.url}/mcp", {"Authorization": f"Bearer {token}"}, mode

    def ask(self, question):
        async def connected():
            async with (
                httpx2.AsyncClient(headers=self.headers, trust_env=False, timeout=60) as http,
                Client(streamable_http_client(self.url, http_client=http), mode=self.mode) as client,
            ):
                return await question(client)

        return asyncio.run(connected())

    def tools(self):
        return {tool.name: tool for tool in self.ask(lambda client: client.list_tools()).tools}

    def call(self, name, **arguments):
        result = self.ask(lambda client: client.call_tool(name, arguments))
        reply = json.loads(result.content[0].text)
        assert result.is_error == ("error" in reply)
        return reply

    def status(self):
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        headers = self.headers | {"Accept": "application/json, text/event-stream"}
        return httpx2.post(self.url, json=request, headers=headers, trust_env=False, timeout=60).status_code


def test_a_founders_token_works_the_board_as_them_until_it_is_revoked(cockpit):
    cockpit.run("user", "create", "cofounder", "--founder")
    made = cockpit.json("user", "token", "cofounder", "--label", "laptop")
    editor = Editor(cockpit, made["token"])

    offered = editor.tools()
    assert offered["kanban_show"].annotations.read_only_hint
    assert not offered["kanban_finalize"].annotations.read_only_hint
    assert not offered["kanban_gc"].annotations.read_only_hint
    card = editor.call("kanban_create", title="From the editor ✓")["id"]
    shown = Editor(cockpit, made["token"], "legacy").call("kanban_show", task_id=card)
    assert (shown["task"]["title"], shown["task"]["created_by"]) == ("From the editor ✓", "cofounder")
    assert "is required" in editor.call("kanban_create")["error"]
    assert "no tool" in editor.call("kanban_unheard_of")["error"]
    assert editor.call("kanban_budget", measure="dollars", amount=12.5)["amount"] == 12.5

    listed = cockpit.run("user", "tokens").stdout
    assert "laptop" in listed and made["token"] not in listed
    assert editor.status() == 200
    cockpit.run("user", "revoke", made["id"])
    assert editor.status() == 401
    editor.headers = {}
    assert editor.status() == 401
    assert not any(made["token"].encode() in file.read_bytes() for file in cockpit.home.glob("cockpit.sqlite3*"))


def test_a_runs_token_has_only_a_runs_tools_and_ends_with_the_run(cockpit):
    token_file, release = cockpit.root / "token", cockpit.root / "release"
    cockpit.agent("builder", f'echo "$COCKPIT_RUN_TOKEN" > {token_file}; until [ -e {release} ]; do sleep 0.1; done')
    card = cockpit.card("Work", "--assignee", "builder")
    agent = Editor(cockpit, eventually(lambda: token_file.exists() and token_file.read_text().strip()))

    offered = agent.tools()
    assert "kanban_complete" in offered and not {"kanban_unblock", "kanban_budget"} & set(offered)
    assert "Only a founder" in agent.call("kanban_budget", measure="runs", amount=9)["error"]
    cockpit.run("flow", "comment", card, "Mind the gap.")
    assert "Mind the gap." in agent.call("kanban_heartbeat")["new_comments"][0]
    assert "new_comments" not in agent.call("kanban_complete", summary="Over MCP.")
    release.touch()

    assert cockpit.wait_for(card, "done")["latest_summary"] == "Over MCP."
    assert agent.status() == 401

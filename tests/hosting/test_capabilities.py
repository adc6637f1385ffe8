"""The browser, the debugger and a profile's own tools, on the real engines. Only the model is scripted."""

import asyncio
import json
import sys

import pytest
from mcp import Client, StdioServerParameters

from cockpit.doctor import hosting as doctor
from kanban.errors import UsageError
from kanban.flow.execute import execute
from kanban.flow.people import CreateProfile
from profiles.capabilities import servers_of
from profiles.models import Profile, Variable
from tests.hosting.support import host_shop
from tests.organization.support import load
from tests.support import providers
from tests.support.hermes import ChatModel, call, connect_hermes

OWN_TOOL = """
import os
from mcp.server.mcpserver import MCPServer
server = MCPServer("stock")
server.tool(name="count", description="Count.")(lambda: f"{os.environ['LEFT']} left for {os.environ['HERMES_PROFILE']}")
server.run()
"""
TOOLS = {"stock": {"command": [sys.executable, "-c", OWN_TOOL], "env": {"LEFT": "7"}}}
SUM = "def total(prices):\n    found = sum(prices)\n    return found\n\ntotal([20, 22])\n"


def talk_to(capability, folder, conversation):
    command, *words = servers_of([capability], {})[capability]

    async def talk():
        async with Client(StdioServerParameters(command=command, args=words, cwd=folder)) as client:

            async def use(tool, **arguments):
                return (await client.call_tool(tool, arguments)).content[0].text

            await conversation(use)

    asyncio.run(talk())


@pytest.mark.long
def test_on_hermes_a_tester_uses_the_app_in_a_browser_and_a_builder_has_no_such_tool(cockpit):
    host_shop(cockpit)
    building = [call("write_file", path="greeting.txt", content="Welcome"), call("kanban_complete", summary="Built.")]
    testing = [
        call("kanban_open_app"),
        lambda request: call("mcp__browser__navigate", url=request.result()["url"]),
        call("mcp__browser__fill", target='role=textbox[name="Item"]', text="tea"),
        call("mcp__browser__click", target="text=Order"),
        call("mcp__stock__count"),
        call("kanban_complete", summary="It works."),
    ]
    with ChatModel(lambda request: testing if "You are tester" in request.text else building) as model:
        connect_hermes(cockpit, model, "builder", "tester")
        cockpit.query(
            "UPDATE profiles_profile SET capabilities = ?, tools = ?, is_reviewer = ? WHERE name = 'tester'",
            *('["browser"]', json.dumps(TOOLS), True),
        )
        cockpit.run("flow", "set-board", "main", "--reviewer", "tester")
        cockpit.wait_for(cockpit.card("Greet", "--assignee", "builder"), "done", timeout=150)

    builder, tester = model.requests[0], model.requests[-1]
    assert not [name for name in builder.tools if name.startswith("mcp__")]
    assert not [name for name in tester.tools if "debugger" in name]
    assert 'heading "Welcome"' in tester.results[1] and "Ordered item=tea" in tester.results[3]
    assert "7 left for tester" in tester.results[4]


@pytest.mark.long
def test_hermess_own_browser_is_hidden_from_a_role_and_from_a_profile_that_has_ours(cockpit):
    host_shop(cockpit)
    with ChatModel([call("kanban_complete", summary="Done.")]) as model:
        connect_hermes(cockpit, model, "builder")
        # Hermes offers its browser once it is told of one. Nothing connects to it, as no tool of it is called.
        (cockpit.user_home / ".hermes/profiles/builder/.env").write_text(f"CAMOFOX_URL={model.url}\n")

        def is_offered(**settings):
            for name, value in settings.items():
                cockpit.query(f"UPDATE profiles_profile SET {name} = ? WHERE name = 'builder'", json.dumps(value))
            cockpit.wait_for(cockpit.card("Work", "--assignee", "builder"), "done", timeout=150)
            return "browser_navigate" in model.requests[-1].tools

        assert is_offered()
        assert not is_offered(capabilities=["browser"])
        load(cockpit)
        role = "SELECT max(id) FROM kanban_role WHERE layer NOT IN ('lead', 'orchestrator')"
        cockpit.query(
            f"UPDATE kanban_role SET profile_id = 'builder', inputs = ?, outputs = ? WHERE id = ({role})", "{}", "{}"
        )
        assert not is_offered(capabilities=[])
        assert is_offered(allowed_tools=["hermes-browser"])


@pytest.mark.long
@pytest.mark.parametrize("confined", [[], ["--confined"]])
@pytest.mark.parametrize("kind", [providers.Anthropic, providers.Responses])
def test_on_claude_code_and_codex_only_a_profile_that_declares_them_has_the_tools(cockpit, kind, confined):
    class Provider(kind):
        """Its steps name any server's tool, as SERVER__TOOL."""

        def _call(self, step):
            return f"mcp__{step.tool}", step.arguments

        def _item(self, step):
            item = super()._item(step)
            server, _, tool = item.get("name", "").partition("__")
            return item | {"namespace": f"mcp__{server}", "name": tool} if tool else item

    host_shop(cockpit, **{"sum.py": SUM})
    card = cockpit.card("Try it", "--triage")
    url = cockpit.flow("show-app", card)["url"]
    with Provider() as provider:
        flags = ["--capability", "browser", "--capability", "debugger", "--tools", json.dumps(TOOLS), *confined]
        provider.add_profile(cockpit, "tester", *flags)
        provider.add_profile(cockpit, "builder")
        provider.script(
            providers.Board("board__kanban_open_app"),
            providers.Board("browser__navigate", {"url": url}),
            providers.Board("debugger__start", {"command_line": "python3 -m pdb sum.py"}),
            providers.Board("stock__count"),
        )
        cockpit.run("flow", "assign", card, "--to", "tester")
        cockpit.run("flow", "promote", card)
        assert [run["outcome"] for run in cockpit.wait_for(card, "done", timeout=120)["runs"]] == ["completed"]
        for said in ("Title: Shop", "Hello", "-> def total(prices)", "7 left for tester"):
            assert said in provider.heard()

        cockpit.wait_for(cockpit.card("Build it", "--assignee", "builder"), "done")
        assert "mcp__board" in provider.heard()
        assert not [name for name in ("browser", "debugger", "stock") if f"mcp__{name}" in provider.heard()]


@pytest.mark.long
def test_a_program_is_told_of_its_owners_capabilities_and_not_of_a_lenders(cockpit):
    script = 'echo "[$COCKPIT_CAPABILITIES] $(jq -c ".mcpServers | keys" "${COCKPIT_MCP_CONFIG:-/dev/null}")"'
    cockpit.agent("tester", script, "--capability", "browser")
    cockpit.agent("builder", "exit 75", "--fallback", "tester")
    cards = [cockpit.card("Work", "--assignee", name) for name in ("tester", "builder")]
    assert [cockpit.wait_for(card, "done")["latest_summary"] for card in cards] == ['[browser] ["browser"]', "[]"]


def test_the_debugger_stops_at_a_breakpoint_and_shows_a_value(tmp_path):
    (tmp_path / "sum.py").write_text(SUM)

    async def conversation(use):
        assert "Call start first" in await use("send", command="next")
        assert "cannot be started" in await use("start", command_line="no-such-debugger")
        await use("start", command_line=f"{sys.executable} -m pdb sum.py")
        await use("send", command="break 3")
        assert "-> return found" in await use("send", command="continue")
        assert await use("send", command="p found") == "42\n(Pdb) "
        assert "exited with status 0" in await use("send", command="quit")

    talk_to("debugger", tmp_path, conversation)


@pytest.mark.long
def test_the_browser_reports_errors_takes_pictures_and_opens_no_files(cockpit, tmp_path):
    host_shop(cockpit)
    url = cockpit.flow("open-app", cockpit.card("Greet"))["url"]

    async def conversation(use):
        assert "starts with http" in await use("navigate", url=(tmp_path / "shop/greeting.txt").as_uri())
        await use("navigate", url=url)
        assert await use("evaluate", expression="console.error('No stock') ?? 6 * 7") == "42"
        assert "error: No stock" in await use("console")
        await use("fill", target="input", text="jam")
        await use("press", key="Enter")
        assert "item=jam" in await use("wait_for", target="text=Ordered")
        assert "inside your workspace" in await use("screenshot", path="../shop.png")
        await use("screenshot", path="shop.png", width=390)

    talk_to("browser", tmp_path, conversation)
    assert (tmp_path / "shop.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"capabilities": ["brwoser"]}, "Choose from: browser, debugger"),
        ({"tools": {"board": {"command": ["a"]}}}, "is taken"),
        ({"tools": {"a.b": {"command": ["a"]}}}, "cannot name a tool"),
        ({"tools": {"stock": {"command": "a b"}}}, "a list of words"),
    ],
)
def test_a_wrong_capability_or_tool_is_refused(board, values, cause):
    with pytest.raises(UsageError, match=cause):
        execute(CreateProfile(name="tester", engine="claude", **values), board.owner)


def test_the_doctor_says_what_a_profiles_tools_lack(board):
    Profile.objects.filter(name="builder").update(capabilities=["browser"], tools={"stock": {"command": ["no-such"]}})
    Profile.objects.filter(name="writer").update(capabilities=["debugger"])
    Variable.objects.create(profile_id="builder", name="COCKPIT_CHROMIUM", value="/no/such/chromium")

    assert [(each.level, each.text) for each in doctor.capabilities()] == [
        ("fault", "builder: The browser capability found neither Chromium nor Chrome."),
        ("fault", "builder: the program of its tool stock was not found."),
        ("ok", "writer has what it needs for: debugger."),
    ]

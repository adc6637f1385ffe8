"""Scripted model providers on loopback, and profiles that point the real Claude Code and Codex at them."""

import json
import shlex
import threading
import uuid
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.programs import program

# What each reply is said to have used.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 40, 20
TOKENS_A_REPLY = INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS


@dataclass
class Say:
    text: str


@dataclass
class Shell:
    command: str


@dataclass
class Write:
    path: str
    line: str


@dataclass
class Board:
    tool: str
    arguments: dict = field(default_factory=dict)


@dataclass
class Refuse:
    """Answers every request from here on, until the next `script`."""

    status: int
    resets_at: int = 0  # With 429, a subscription's limit.
    retry_after: int = 0


def complete(summary="Done."):
    return Board("kanban_complete", {"summary": summary})


class Provider:
    """Each request gets the next step, or "Done." once they run out. A step may be a function that returns one."""

    engine = ""

    def __init__(self):
        self.steps, self.requests = deque(), []
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, headers, body = provider.answer(
                    json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                )
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def script(self, *steps):
        self.steps = deque(steps)

    def heard(self, index=-1):
        """All of one request, as text."""
        return json.dumps(self.requests[index], ensure_ascii=False)

    def add_profile(self, cockpit, name, *flags, prefix=()):
        variables = [word for pair in self.variables(cockpit).items() for word in ("--env", "=".join(pair))]
        command = shlex.join(prefix or [program(self.engine)])
        cockpit.run("profile", "create", name, "--engine", self.engine, "--command", command, *variables, *flags)

    def answer(self, request):
        step = self._next_step(request)
        if isinstance(step, Refuse):
            headers, error = self.refusal(step)
            waiting = {"Retry-After": step.retry_after} if step.retry_after else {}
            return step.status, {"Content-Type": "application/json", **headers, **waiting}, json.dumps(error).encode()
        events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in self.events(step, request))
        return 200, {"Content-Type": "text/event-stream"}, "".join(events).encode()

    def _next_step(self, request):
        if not request.get("tools"):
            return Say("A side request, such as for a title.")
        self.requests.append(request)
        if self.steps and isinstance(self.steps[0], Refuse):
            return self.steps[0]
        step = self.steps.popleft() if self.steps else Say("Done.")
        return step() if callable(step) else step


class Anthropic(Provider):
    engine = "claude"

    def variables(self, cockpit):
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_OAUTH_TOKEN": "dummy",
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def refusal(self, step):
        limit = {"status": "rejected", "reset": step.resets_at, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items() if step.resets_at}
        kind = {401: "authentication_error", 429: "rate_limit_error"}.get(step.status, "api_error")
        return headers, {"type": "error", "error": {"type": kind, "message": "Scripted refusal."}}

    def events(self, step, request):
        if isinstance(step, Say):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
        else:
            name, arguments = self._call(step)
            block = {"type": "tool_use", "id": _new_id("toolu"), "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        usage = {"input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
        message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "content": [], "usage": usage}
        ending = {"stop_reason": "end_turn" if isinstance(step, Say) else "tool_use"}
        return [
            {"type": "message_start", "message": message | {"model": request["model"]}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}},
            {"type": "message_stop"},
        ]

    def _call(self, step):
        if isinstance(step, Shell):
            return "Bash", {"command": step.command}
        if isinstance(step, Write):
            return "Write", {"file_path": step.path, "content": f"{step.line}\n"}
        return f"mcp__board__{step.tool}", step.arguments


class Responses(Provider):
    engine = "codex"

    def variables(self, cockpit):
        home = cockpit.user_home / f"codex-{self.server.server_port}"
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(
            'model = "scripted"\nmodel_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            "analytics.enabled = false\nfeatures.plugins = false\nfeatures.apps = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{self.url}/v1"\nwire_api = "responses"\n'
            'env_key = "SCRIPTED_KEY"\nrequest_max_retries = 0\nstream_max_retries = 1\n'
        )
        return {"CODEX_HOME": str(home), "SCRIPTED_KEY": "dummy"}

    def refusal(self, step):
        limit = {"type": "usage_limit_reached", "resets_at": step.resets_at} if step.resets_at else {}
        return {}, {"error": {"message": "Scripted refusal.", **limit}}

    def events(self, step, request):
        usage = {
            "input_tokens": INPUT_TOKENS + CACHED_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": TOKENS_A_REPLY,
        }
        response = {"id": _new_id("resp")}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": self._item(step)},
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]

    def _item(self, step):
        if isinstance(step, Say):
            return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.text}]}
        call = {"type": "function_call", "call_id": _new_id("call")}
        if isinstance(step, Board):
            return call | {"namespace": "mcp__board", "name": step.tool, "arguments": json.dumps(step.arguments)}
        if isinstance(step, Write):
            patch = f"*** Begin Patch\n*** Add File: {step.path}\n+{step.line}\n*** End Patch"
            step = Shell(f"apply_patch <<'END'\n{patch}\nEND")
        arguments = {"cmd": step.command, "login": False, "yield_time_ms": 30_000}
        return call | {"name": "exec_command", "arguments": json.dumps(arguments)}


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"

"""A scripted chat-completions server on loopback: the model behind a real Hermes.

A script is a list of steps, played from its start in every run, or a function from a `Request` to a step or to
such a list. A step is `call(...)`, a string (a final answer), `Refusal(429)`, or a function of the `Request` that
returns one. When a list runs out, the model says "Finished.".

    ChatModel([call("write_file", path="a.txt", content="a"), call("kanban_complete", summary="Wrote it.")])
    ChatModel(lambda request: [call("kanban_complete", summary="Blue.")] if "Use blue" in request.text else ASK)
"""

import json
import re
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Of every reply. 40 of the prompt's tokens are cached ones.
USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 10,
    "total_tokens": 110,
    "prompt_tokens_details": {"cached_tokens": 40},
}
_PROMPT = re.compile(r"work kanban task (t_\w+)")
_ERRORS = {401: "Incorrect API key provided.", 429: "Rate limit reached.", 500: "The server had an error."}


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict


def call(name, /, **arguments):
    return Call(name, arguments)


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str = ""


class Request:
    def __init__(self, body):
        self.body = body
        self.messages = body["messages"]
        self.tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools", [])}
        prompts = [
            (index, found[1])
            for index, message in enumerate(self.messages)
            if message["role"] == "user" and (found := _PROMPT.match(str(message["content"])))
        ]
        start, self.card_id = prompts[-1] if prompts else (0, None)
        # A resumed conversation also holds the earlier runs.
        self.this_run = self.messages[start:]
        self.results = [message["content"] for message in self.this_run if message["role"] == "tool"]
        self.text = "\n".join(str(message.get("content") or "") for message in self.this_run)

    def result(self, index=-1):
        """A tool's reply in this run. Hermes may add a warning after the JSON."""
        return json.JSONDecoder().raw_decode(self.results[index])[0]


class ChatModel:
    """Use it in a `with`. `script` may be replaced at any time; `requests` holds the agent's turns."""

    def __init__(self, script=()):
        self.script = script
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def step_for(self, request):
        self.requests.append(request)
        step = self.script(request) if callable(self.script) else self.script
        if isinstance(step, list | tuple):
            step = step[len(request.results)] if len(request.results) < len(step) else "Finished."
        return step(request) if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            return self._send(404, "{}")
        # Hermes's side calls, such as the one for a session's title, offer no tools.
        step = self.server.model.step_for(Request(body)) if body.get("tools") else "A side answer."
        if isinstance(step, Refusal):
            error = {"message": step.message or _ERRORS.get(step.status, "Refused.")}
            return self._send(step.status, json.dumps({"error": error}))
        message, finish = {"role": "assistant", "content": step}, "stop"
        if isinstance(step, Call):
            function = {"name": step.name, "arguments": json.dumps(step.arguments)}
            calls = [{"index": 0, "id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}]
            message, finish = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
        reply = {"id": "reply", "created": 0, "model": body["model"]}
        if not body.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return self._send(200, json.dumps(reply | {"choices": [choice], "usage": USAGE}))
        chunks = [
            reply | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            reply | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": USAGE},
        ]
        lines = [*map(json.dumps, chunks), "[DONE]"]
        return self._send(200, "".join(f"data: {line}\n\n" for line in lines), "text/event-stream")

    def _send(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass

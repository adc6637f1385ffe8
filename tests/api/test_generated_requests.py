"""Schemathesis, against a scratch server that runs nothing."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support.api import Api

# These connect out, run programs or read paths, or can stand for any verb that does.
LEFT_OUT = {"attach-url", "add-destination", "test-destination", "init", "demo", "set-default-workdir", "push", "merge"}
LEFT_OUT |= {"mempalace", "gc", "command-line", "call-tool"}
OUTSIDE = {"path", "file", "url", "repository", "workspace", "default_workspace", "artifacts", "copy_files", "setup"}
OUTSIDE |= {"verify", "mempalace", "document", "template"}
FEW = {"create", "comment", "edit", "link", "wormhole", "schedule", "list", "page-cards", "page-events"}


def harmless(document, known, only):
    """Without what reaches outside, and with real names among the generated ones, so that calls get past a 404."""
    paths = {}
    for path, methods in document["paths"].items():
        (operation,) = methods.values()
        if operation["operationId"] in LEFT_OUT or (only and operation["operationId"] not in only):
            continue
        if body := operation.get("requestBody"):
            schema = body["content"]["application/json"]["schema"]
            kept = {name: each for name, each in schema["properties"].items() if name not in {*OUTSIDE, "by"}}
            schema["properties"] = kept | {name: {"enum": known[name]} for name in kept.keys() & known.keys()}
            if not set(schema.get("required", [])) <= kept.keys():
                continue
        paths[path] = methods
    return document | {"paths": paths}


@pytest.mark.parametrize(
    ("only", "examples"), [(FEW, 6), pytest.param(None, 25, marks=[pytest.mark.long, pytest.mark.timeout(1200)])]
)
def test_generated_requests_get_only_documented_answers_and_no_server_error(installation, only, examples):
    cockpit = installation.serve("--no-dispatch")
    api = Api(cockpit)
    api("create-board", slug="main")
    cockpit.agent("builder", "true")
    cards = [api("create", title="A card", **more)["id"] for more in ({}, {}, {"assignee": "builder"})]
    known = dict.fromkeys(("task_id", "parent_id", "child_id"), cards) | {"board": ["main"]}
    known |= dict.fromkeys(("assignee", "to", "planner", "profile"), ("builder", "founder"))
    request = urllib.request.Request(f"{api.url}/api/openapi.json", headers={"Authorization": f"Bearer {api.token}"})
    with api.opener.open(request) as response:
        document = harmless(json.load(response), known, only)
    (cockpit.root / "openapi.json").write_text(json.dumps(document))
    (cockpit.root / "schemathesis.toml").write_text(f'headers = {{ Authorization = "Bearer {api.token}" }}\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    (before,) = cockpit.query("SELECT count(*) FROM kanban_event")

    done = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", "--url", api.url),
            *("--checks", checks, "--phases", "fuzzing", "--seed", "1", "--max-examples", str(examples)),
            *("--suppress-health-check", "all", "--request-timeout", "120", "--no-shrink", "--no-color"),
        ],
        cwd=cockpit.root,
        env=cockpit.env,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0 and "Traceback" not in cockpit.log, done.stdout + done.stderr + cockpit.log[-6000:]
    assert cockpit.query("SELECT count(*) FROM kanban_event")[0] > before

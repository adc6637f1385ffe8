"""Every command of Hermes's kanban: how we spell it, or why we do not."""

from cockpit.cli.kanban.spelling import Spelling

_NO_WORKFLOWS = "Cards here belong to no Hermes session or workflow."
_NO_GOALS = "Use --verify, which sends the card round again until a command passes."
_NO_LOOKS = "A board has no icon or colour of its own."

_SPELLINGS = [
    Spelling("init", "flow create-board", defaults={"slug": "default"}),
    Spelling(
        "create",
        "kanban create",
        by_flag="--created-by",
        unsupported={
            "--branch": "A worktree's branch is named after its card.",
            "--project": "A board is the project: use --board.",
            "--goal": _NO_GOALS,
            "--goal-max-turns": _NO_GOALS,
        },
    ),
    Spelling(
        "list",
        "kanban list",
        unsupported=dict.fromkeys(["--session", "--workflow-template-id", "--step-key"], _NO_WORKFLOWS),
    ),
    Spelling("show", "kanban show"),
    Spelling("runs", "kanban runs"),
    Spelling("log", "kanban log"),
    Spelling("context", "kanban context"),
    Spelling("stats", "flow stats"),
    Spelling("assignees", "kanban assignees"),
    Spelling("watch", "kanban watch"),
    Spelling("tail", "kanban tail"),
    Spelling("diagnostics", "kanban diagnostics"),
    Spelling("comment", "kanban comment", words="body", by_flag="--author"),
    Spelling("claim", "kanban claim", unsupported={"--ttl": "A person's claim does not lapse."}),
    Spelling("heartbeat", "kanban heartbeat"),
    Spelling("complete", "kanban complete", several="ID...", one_card_only=("summary", "metadata")),
    Spelling("edit", "kanban edit"),
    Spelling("request-review", "kanban request-review"),
    Spelling("request-changes", "flow request-changes", words="reason"),
    Spelling("reopen-review", "kanban reopen-review", several="ID..."),
    Spelling("block", "kanban block", words="reason", several="--ids"),
    Spelling("unblock", "kanban unblock", several="ID..."),
    Spelling("schedule", "kanban schedule", words="reason", several="--ids"),
    Spelling(
        "promote",
        "kanban promote",
        words="reason",
        several="--ids",
        unsupported={"--force": "A card always waits for its parents: unlink them."},
    ),
    Spelling("assign", "kanban reassign", positional="to"),
    Spelling("reassign", "kanban reassign", positional="to"),
    Spelling("reclaim", "flow reclaim"),
    Spelling("link", "flow link"),
    Spelling("unlink", "flow unlink"),
    Spelling("attach", "flow attach", by_flag="--author"),
    Spelling("attachments", "kanban attachments"),
    Spelling("attach-rm", "flow detach"),
    Spelling("archive", "kanban archive", several="ID...", unsupported={"--rm": "Cards are kept with their board."}),
    Spelling(
        "dispatch",
        "kanban dispatch",
        unsupported={
            "--max": "Limit live runs with COCKPIT_MAX_RUNS, or `boards set SLUG --max-running N`.",
            "--failure-limit": "Each card has its own: `create --max-retries N`.",
        },
    ),
    Spelling("swarm", "kanban swarm", by_flag="--created-by"),
    Spelling("specify", "kanban specify", by_flag="--author", json_lines=True),
    Spelling("decompose", "kanban decompose", by_flag="--author", json_lines=True),
    Spelling("gc", "flow gc", unsupported={"--event-retention-days": "Events are kept for good."}),
    Spelling("boards list", "kanban boards"),
    Spelling("boards create", "kanban create-board", unsupported={"--icon": _NO_LOOKS, "--color": _NO_LOOKS}),
    Spelling("boards show", "kanban show-board"),
    Spelling("boards switch", "kanban switch-board"),
    Spelling("boards rename", "kanban rename-board"),
    Spelling("boards rm", "kanban remove-board"),
    Spelling("boards delete", "kanban remove-board", defaults={"delete": True}),
    Spelling("boards set", "flow set-board"),
    Spelling("boards set-default-workdir", "flow set-default-workdir"),
]
SPELLINGS = {spelling.name: spelling for spelling in _SPELLINGS}

ALIASES = {
    "ls": "list",
    "diag": "diagnostics",
    "boards": "boards list",
    "boards ls": "boards list",
    "boards new": "boards create",
    "boards current": "boards show",
    "boards remove": "boards rm",
    "boards use": "boards switch",
}

UNSUPPORTED = {
    name: advice
    for names, advice in {
        ("daemon",): "`cockpit serve` runs the dispatcher.",
        ("notify-subscribe", "notify-unsubscribe", "notify-list"): (
            "Hermes's gateway does not read this board. Follow a card with `cockpit kanban tail ID`."
        ),
        ("boards export", "boards import"): "Use `cockpit export` and `cockpit import`.",
        ("set-model",): "A model belongs to a profile. Reassign the card to one that has it.",
        ("repair",): "`cockpit doctor` checks the data, and names each fix.",
    }.items()
    for name in names
}

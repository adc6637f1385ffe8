"""Every command of Hermes's kanban: how we spell it, or why we do not."""

from cockpit.cli.kanban.spelling import Spelling

_NO_WORKFLOWS = "Cards here belong to no Hermes session or workflow."
_NO_GOALS = "Use --verify, which sends the card round again until a command passes."
_RUN_FILTERS = dict.fromkeys(["--state-type", "--state-name"], "Filter the runs of --json instead.")
_NO_LOOKS = "A board has no icon or colour of its own."
_NO_CURRENT_BOARD = "Set HERMES_KANBAN_BOARD, or give --board."

_SPELLINGS = [
    Spelling("init", "flow create-board", defaults={"slug": "default"}),
    Spelling(
        "create",
        "flow create",
        by_flag="--created-by",
        unsupported={
            "--branch": "A worktree's branch is named after its card.",
            "--initial-status": "Use --triage to keep a new card from running.",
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
    Spelling("show", "flow show", unsupported=_RUN_FILTERS),
    Spelling("runs", "kanban runs", unsupported=_RUN_FILTERS),
    Spelling("context", "kanban context"),
    Spelling("stats", "flow stats"),
    Spelling(
        "comment",
        "flow comment",
        words="body",
        by_flag="--author",
        unsupported={"--max-len": "A comment is never trimmed: shorten it yourself."},
    ),
    Spelling("complete", "kanban complete", several="ID...", one_card_only=("summary", "metadata")),
    Spelling("block", "flow block", words="reason", several="--ids"),
    Spelling("unblock", "flow unblock", several="ID...", remark="--reason"),
    Spelling("schedule", "flow schedule", several="--ids", remark="REASON..."),
    Spelling(
        "promote",
        "flow promote",
        several="--ids",
        remark="REASON...",
        unsupported={
            "--force": "A card always waits for its parents: unlink them.",
            "--dry-run": "`cockpit flow why ID` says what a card waits for.",
        },
    ),
    Spelling("assign", "kanban reassign", positional="to"),
    Spelling("reassign", "kanban reassign", positional="to", remark="--reason"),
    Spelling("reclaim", "flow reclaim"),
    Spelling("heartbeat", "flow heartbeat"),
    Spelling("link", "flow link"),
    Spelling("unlink", "flow unlink"),
    Spelling("archive", "kanban archive", several="ID...", unsupported={"--rm": "Cards are kept for good."}),
    Spelling("gc", "flow gc", unsupported={"--event-retention-days": "Events are kept for good."}),
    Spelling("boards list", "kanban boards"),
    Spelling(
        "boards create",
        "flow create-board",
        unsupported={
            "--icon": _NO_LOOKS,
            "--color": _NO_LOOKS,
            "--switch": _NO_CURRENT_BOARD,
            "--default-workdir": "Run `cockpit kanban boards set-default-workdir SLUG PATH` afterwards.",
        },
    ),
    Spelling("boards set", "flow set-board"),
    Spelling("boards set-default-workdir", "flow set-default-workdir"),
]
SPELLINGS = {spelling.name: spelling for spelling in _SPELLINGS}

ALIASES = {"ls": "list", "boards": "boards list", "boards ls": "boards list", "boards new": "boards create"}

UNSUPPORTED = {
    name: advice
    for names, advice in {
        ("claim",): "Only the dispatcher starts runs. `cockpit flow start ID` takes a card for yourself.",
        ("edit",): "`cockpit flow edit` changes a card's fields, and a comment can correct its result.",
        ("dispatch", "daemon"): "`cockpit serve` runs the dispatcher.",
        ("assignees",): "Use `cockpit profile list`, or `cockpit kanban stats`.",
        ("log", "tail", "watch"): "The card's page follows its history and its run's log.",
        ("diagnostics", "diag"): "`cockpit flow why ID` says why a card is waiting.",
        ("attach", "attachments", "attach-rm"): "Name a card's files with `complete --artifact PATH`.",
        ("specify", "decompose", "swarm"): "Give the card to the board's orchestrator, which hands out its parts.",
        ("notify-subscribe", "notify-unsubscribe", "notify-list"): "The workbench shows what needs you.",
        ("boards rm", "boards remove", "boards delete"): "Boards are kept. `cockpit flow pause --board B` stops one.",
        ("boards switch", "boards use"): _NO_CURRENT_BOARD,
        ("boards show", "boards current"): "`cockpit kanban boards list` marks the current one.",
        ("boards rename",): "Use `cockpit kanban boards set SLUG --name NAME`.",
    }.items()
    for name in names
}

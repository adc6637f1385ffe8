"""The documents of `documents`, laid out for a terminal."""

import textwrap
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from functools import partial

from kanban.durations import format_duration
from kanban.queries.documents import Document


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *([str(cell) if cell not in (None, "") else "-" for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def card_table(cards: list[Document]) -> str:
    rows = ([card["id"], _status(card), card["assignee"], card["priority"], card["title"]] for card in cards)
    return table(["ID", "STATUS", "ASSIGNEE", "PRIORITY", "TITLE"], rows) if cards else "No cards."


def _status(card: Document) -> str:
    return ", ".join(filter(None, [card["status"], card["loop"]]))


def run_table(runs: list[Document], zone: tzinfo) -> str:
    rows = (
        [
            run["id"],
            run["profile"],
            run["status"],
            _moment(zone, run["started_at"]),
            run["ended_at"] and format_duration(run["ended_at"] - run["started_at"]),
            textwrap.shorten(run["error"] or run["summary"] or "", 100, placeholder="…"),
        ]
        for run in runs
    )
    return table(["RUN", "PROFILE", "STATUS", "STARTED", "TOOK", "SUMMARY"], rows) if runs else "No runs."


def board_table(boards: list[Document]) -> str:
    rows = (
        [
            board["slug"] + ("*" if board["is_current"] else ""),
            _board_name(board),
            counted(board["counts"]),
        ]
        for board in boards
    )
    return table(["SLUG", "NAME", "CARDS"], rows) if boards else "No boards. `cockpit kanban init BOARD` makes one."


def board_page(board: Document) -> str:
    facts = {
        "Name": _board_name(board),
        "About": board["description"],
        "Folder": board["default_workdir"],
        "Reviewer": board["reviewer"],
        "Verify": board["verify"],
        "Cards": counted(board["counts"]) or "none",
    }
    return "\n".join([f"Current board: {board['slug']}", *(f"  {k:<10} {v}" for k, v in facts.items() if v)])


def _board_name(board: Document) -> str:
    return str(board["name"]) + (" (archived)" if board["archived"] else " (paused)" if board["paused"] else "")


def counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def _moment(zone: tzinfo, seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, zone):%Y-%m-%d %H:%M}"


def card_page(shown: Document, zone: tzinfo) -> str:
    at = partial(_moment, zone)
    card, subcards = shown["task"], shown["subcards"]
    facts = {
        "Status": "discarded" if card["cancelled"] else _status(card),
        "Waiting": shown["waiting"],
        "Assignee": card["assignee"] or "nobody",
        "Board": f"{card['board']}, lane {card['lane']}",
        "Tenant": card["tenant"],
        "Priority": card["priority"],
        "Workspace": f"{card['workspace_kind']}, {shown['workspace']}",
        "Labels": ", ".join(shown.get("labels", ())),
        "Files on": shown.get("files_on"),
        "Branch": card["branch_name"],
        "Commit": card["commit"],
        "Landing": shown["landing"] and _landing(shown["landing"]),
        "Parents": ", ".join(shown["parents"]),
        "Children": ", ".join(shown["children"]),
        "Related": ", ".join(shown["related"]),
        "Stage": shown["stage"],
        "Source": card["source"],
        "Under": card["under"],
        "Sub-cards": subcards["total"] and f"{subcards['done']} of {subcards['total']} done",
        "Created": f"{at(card['created_at'])} by {card['created_by']}",
    }
    questions = shown["wormhole"]["questions"] if shown["wormhole"] else []
    sections = {
        "Body": [card["body"] or ""],
        "Wanted result": [card["wanted"] or ""],
        "Context": [card["context"] or ""],
        "Open wormhole": [f"{each['asked_by']}: {each['text']} {' / '.join(each['choices'])}" for each in questions],
        "What must change": [shown["feedback"] or ""],
        "Summary": [shown["latest_summary"] or ""],
        "Result": [card["result"] if card["result"] != shown["latest_summary"] and card["result"] else ""],
        "Comments": [f"{at(each['created_at'])} {each['author']}: {each['body']}" for each in shown["comments"]],
        "Runs": [
            f"{at(run['started_at'])} #{run['id']} {run['profile']}, {run['status']}: "
            + (run["error"] or run["summary"] or "")
            for run in shown["runs"]
        ],
        "History": [f"{at(each['created_at'])} {each['kind']} ({each['actor']})" for each in shown["events"][-20:]],
    }
    lines = [f"{card['id']}  {card['title']}", *(f"  {name:<10} {value}" for name, value in facts.items() if value)]
    for heading, items in sections.items():
        if any(items):
            lines += ["", heading, *(textwrap.indent(item.rstrip(": "), "  ") for item in items)]
    return "\n".join(lines)


def stats_page(stats: Document) -> str:
    statuses = list(stats["by_status"])
    if not statuses:
        return "No cards."
    rows = {**stats["by_assignee"], "(all)": stats["by_status"]}
    counts = table(
        ["ASSIGNEE", *map(str.upper, statuses)], ([name, *map(row.get, statuses)] for name, row in rows.items())
    )
    age = stats["oldest_ready_age_seconds"]
    return counts if age is None else f"{counts}\n\nThe oldest ready card was made {format_duration(age)} ago."


def _landing(landing: Document) -> str:
    facts = (landing["state"], "not pushed" if landing["pushed"] is False else "", landing["url"], landing["detail"])
    return ", ".join(filter(None, facts))

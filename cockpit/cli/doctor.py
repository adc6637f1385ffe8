import json
from collections import Counter
from dataclasses import asdict

from django.db import DatabaseError

from cockpit import client
from cockpit.care.schema import ensure_current
from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from cockpit.doctor.examination import TOPICS, examine
from cockpit.doctor.findings import Finding, fault
from cockpit.doctor.machine import DAMAGED
from kanban.dispatch import health
from kanban.errors import RefusalError
from kanban.flow.argv import Parser


def main(words: list[str], terminal: Terminal) -> None:
    about = "Check the installation and its boards. Each finding names its fix. It exits 1 if there is a fault."
    parser = Parser(prog="cockpit doctor", description=about)
    if not (options := read_words(parser, words, terminal)):
        return
    closed = _why_the_database_is_closed(terminal)
    results = examine(["disk"]) | {"database": [closed]} if closed else examine()
    levels = Counter(finding.level for findings in results.values() for finding in findings)
    tally = ", ".join(f"{levels[level]} {level}{'s' * (levels[level] != 1)}" for level in ("fault", "warning")) + "."
    if options.json:
        listed = [{"check": name} | asdict(finding) for name, findings in results.items() for finding in findings]
        terminal.say(json.dumps({"ok": not levels["fault"], "findings": listed}, indent=2, ensure_ascii=False))
    else:
        for name, findings in results.items():
            terminal.say("\n".join([TOPICS[name].title, *map(_in_words, findings)]))
    if levels["fault"]:
        raise RefusalError(tally)
    if not options.json:
        terminal.say(tally)


def _why_the_database_is_closed(terminal: Terminal) -> Finding | None:
    try:
        ensure_current(terminal.warn, may_migrate=not client.server_holds_lock())
    except RefusalError as refusal:
        # Later lines are the driver's, and may quote the database's address.
        return fault("The database cannot be used, so the boards were not checked.", str(refusal).partition("\n")[0])
    except (DatabaseError, OSError) as error:
        if health.note_storage_fault(error) and health.current_alert() is health.CORRUPT:
            return DAMAGED
        return fault("The database cannot be opened.", "Check DATABASE_URL, and the data folder's disk and owner.")
    return None


def _in_words(finding: Finding) -> str:
    line = f"  {finding.level:<7}  {' '.join(finding.text.split())}"
    return f"{line}\n           Fix: {finding.fix}" if finding.fix else line

"""Any program: the card's context goes to its standard input, and its exit status is the result."""

import os

from profiles.engines.base import Assignment, Engine, Entry, Failure, Launch, Report, how_it_ended


class CommandEngine(Engine):
    exit_is_a_verdict = True

    def launch(self, assignment: Assignment) -> Launch:
        return Launch(assignment.command, stdin=assignment.context, environment=assignment.servers_file())

    def read(self, line: str, report: Report) -> None:
        report.summary = line.strip() or report.summary

    def piece(self, line: str) -> str:
        return f"{line.rstrip()}\n"

    def conclude(self, report: Report, exit_code: int, stderr: str) -> None:
        if exit_code != 0:
            report.failure = Failure.QUOTA if exit_code == os.EX_TEMPFAIL else Failure.ERROR
            report.error = f"The program {how_it_ended(exit_code)}. {stderr.strip() or report.summary}".strip()

    def entries(self, line: str) -> list[Entry]:
        return [Entry("message", line.rstrip())] if line.strip() else []


ENGINE = CommandEngine()

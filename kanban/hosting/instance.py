"""The processes of one start of an app, as seen from their folder. Any dispatcher can pick them up from there."""

import json
import shutil
import socket
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from ipaddress import ip_address
from pathlib import Path

import psutil

from kanban.dispatch import confinement, processes
from kanban.dispatch.checks import Check, run_check
from kanban.dispatch.environment import card_environment
from kanban.dispatch.kept import Kept
from kanban.hosting import addresses, files, warden
from kanban.hosting.adapter import Adapter
from kanban.models import Card
from kanban.redaction import masker
from kanban.workspaces.removal import remove_tree

# How long an app outlives its dispatcher. One that is back by then adopts it.
LEASE_SECONDS = 60.0
LOG_BYTES = 16_000

_ASK_SECONDS = 15


class AppError(Exception):
    """Its text is the stop reason."""


@dataclass
class Facts:
    mark: int
    starts: int
    address: str
    port: int
    restarts: int = 0
    commit: str = ""
    commands: dict[str, str] = field(default_factory=dict)
    steps: list[list[str]] = field(default_factory=list)  # Names and commands, in order, from every launch.
    first_step: int = 0  # Of the latest launch.
    earlier: list[int] = field(default_factory=list)  # The processes that it found running.
    was_ready: bool = False
    unready_since: float = 0  # By the monotonic clock. Zero while it is ready, or being set up.


class Instance:
    def __init__(self, ticket: Card, facts: Facts) -> None:
        self.ticket, self.facts = ticket, facts
        self.project = files.project_of(ticket.id)
        self._folder = _folder_of(ticket)
        # Marks of their own, so that each can be ended without the app.
        self._warden = Kept(self._folder / "warden", facts.mark ^ 1)
        self._aside = Kept(self._folder / "aside", facts.mark ^ 2)

    @classmethod
    def find(cls, ticket: Card) -> "Instance | None":
        try:
            return cls(ticket, Facts(**json.loads((_folder_of(ticket) / "facts.json").read_bytes())))
        except (FileNotFoundError, ValueError):  # A power cut can leave it empty, but then nothing runs either.
            return None

    @classmethod
    def create(cls, ticket: Card, starts: int, address: str, taken_ports: set[int]) -> "Instance":
        remove_tree(_folder_of(ticket))
        _folder_of(ticket).mkdir(parents=True)
        try:
            port = _free_port(str(ip_address(address)), taken_ports)
        except (OSError, ValueError):
            raise AppError(
                f"No port is free on {address}. COCKPIT_APPS_HOST must be this machine's IP address."
            ) from None
        return cls(ticket, Facts(processes.new_mark(), starts, address, port))

    @property
    def adapter(self) -> Adapter:
        return Adapter(**self.facts.commands)

    @property
    def is_watched(self) -> bool:
        return self._warden.is_live

    @property
    def is_confined(self) -> bool:
        return bool(confinement.for_check([], self.ticket.id, self.project, self._environment))

    def renew_lease(self) -> None:
        (self._folder / "lease").touch()

    def launch(self, adapter: Adapter, commit: str, restarts: int, steps: dict[str, str]) -> None:
        """Only notes the steps. They are begun by `current_step`, so a crash cannot begin one twice."""
        facts = self.facts
        facts.commands, facts.commit, facts.restarts, facts.was_ready = asdict(adapter), commit, restarts, False
        facts.first_step, facts.unready_since = len(facts.steps), 0
        facts.earlier = [process.pid for process in self.members()]
        facts.steps += [[name, command] for name, command in steps.items() if command]
        self.save()
        self._post_warden()

    def save(self) -> None:
        draft = self._folder / "facts.new"
        draft.write_text(json.dumps(asdict(self.facts)))
        draft.replace(self._folder / "facts.json")

    def current_step(self) -> tuple[str, Kept]:
        """The first that has not succeeded, or else the last. It is started if it has not been."""
        for number in range(self.facts.first_step, len(self.facts.steps)):
            (name, command), kept = self.facts.steps[number], self._kept(number)
            if not kept.was_started:
                argv = self._shell(command)
                kept.start(argv, cwd=self.project, environment=self._environment, secrets=masker().secrets)
            if kept.exit_code != 0:
                break
        return name, kept

    def ask(self, command: str, timeout: int = _ASK_SECONDS) -> Check:
        """Runs one of the adapter's short commands."""
        self._aside.end()
        remove_tree(self._aside.folder)
        return run_check(command, self._aside, cwd=self.project, environment=self._environment, timeout=timeout)

    def members(self) -> list[psutil.Process]:
        """The app's own processes, whether or not they have left their parents."""
        keepers = {self._kept(number).state.keeper_pid for number in range(len(self.facts.steps))}
        return [process for process in processes.members(self.facts.mark) if process.pid not in keepers]

    def accepts(self) -> bool:
        with suppress(OSError), socket.create_connection((self.facts.address, self.facts.port), timeout=2):
            return True
        return False

    def note_ready(self) -> None:
        if self.facts.unready_since or not self.facts.was_ready:
            self.facts.was_ready, self.facts.unready_since = True, 0
            self.save()

    def seconds_unready(self) -> float:
        if not self.facts.unready_since:
            self.facts.unready_since = time.monotonic()
            self.save()
        return time.monotonic() - self.facts.unready_since

    def log(self) -> str:
        steps = enumerate(self.facts.steps)
        parts = [f"$ {command}\n{self._kept(number).tail('stdout', LOG_BYTES)}" for number, (_, command) in steps]
        return "".join(part if part.endswith("\n") else f"{part}\n" for part in parts)[-LOG_BYTES:]

    def end(self) -> str:
        """Returns the log. A warden that has left has already run the stop command."""
        stopped = ""
        if self.adapter.stop and self._warden.exit_code != 0 and self.project.is_dir():
            stopped = f"$ {self.adapter.stop}\n{self.ask(self.adapter.stop, warden.STOP_SECONDS).output}"
        for kept in (self._kept(max(len(self.facts.steps) - 1, 0)), self._aside, self._warden):
            kept.end()
        log = (self.log() + stopped)[-LOG_BYTES:]
        (self._folder / "facts.json").unlink(missing_ok=True)
        return log

    def _post_warden(self) -> None:
        self._warden.end()
        self.renew_lease()
        orders = {
            "lease": str(self._folder / "lease"),
            "patience": LEASE_SECONDS,
            "mark": self.facts.mark,
            "cwd": str(self.project),
            "stop": self._shell(self.adapter.stop) if self.adapter.stop else [],
        }
        argv = [sys.executable, "-I", "-m", warden.__name__]
        self._warden.start(argv, cwd=self._folder, environment=self._environment, stdin=json.dumps(orders))

    def _kept(self, number: int) -> Kept:
        return Kept(self._folder / str(number), self.facts.mark)

    def _shell(self, command: str) -> list[str]:
        argv = [shutil.which("bash") or "/bin/sh", "-c", f"exec 2>&1\n{command}"]
        return confinement.for_check(argv, self.ticket.id, self.project, self._environment)

    @property
    def _environment(self) -> dict[str, str]:
        where = {"HOST": self.facts.address, "PORT": str(self.facts.port), "APP_URL": addresses.url_of(self.ticket.id)}
        return card_environment(self.ticket, self.project) | where | {"PYTHONUNBUFFERED": "1"}


def listeners(members: list[psutil.Process]) -> set[tuple[str, int]]:
    found = set()
    for process in members:
        with suppress(psutil.Error):
            connections = process.net_connections("tcp")
            found |= {(each.laddr.ip, each.laddr.port) for each in connections if each.status == psutil.CONN_LISTEN}
    return found


def _folder_of(ticket: Card) -> Path:
    return files.folder_of(ticket.id) / "processes"


def _free_port(address: str, taken: set[int]) -> int:
    """`taken` are those of apps that may not be listening yet."""
    while True:
        with socket.create_server((address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            port: int = probe.getsockname()[1]
        if port not in taken:
            return port

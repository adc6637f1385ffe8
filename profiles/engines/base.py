"""What an adapter does: say how to start its program, and read what the program prints."""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

TEMP_FOLDER = "tmp"


@dataclass(frozen=True)
class Assignment:
    """One run, as an adapter needs to know it."""

    card_id: str
    context: str
    workspace: Path
    folder: Path  # The run's own, outside the workspace, for any file that the adapter must write.
    profile: str  # Whose engine and credentials these are.
    command: list[str]  # The profile's program or prefix. Empty means the engine's usual program.
    environment: dict[str, str]  # All that the run gets, with COCKPIT_URL and COCKPIT_RUN_TOKEN.
    model: str = ""
    skills: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)  # Shell commands that the agent must be able to run.
    allowed_tools: list[str] = field(default_factory=list)
    resume_session: str = ""
    max_runtime: int = 3600
    max_cost: float | None = None  # The dollars that its budgets have left.
    read_only: bool = False  # It may read files and the board, and must be kept from changing any file.
    conversing: bool = False  # A founder reads its words as they come. `card_id` is then the conversation's.
    tool_servers: dict[str, list[str]] = field(default_factory=dict)  # The owner's MCP servers, as command lines.
    only_declared_tools: bool = False  # A role has no browser but the one that it declares.

    @property
    def servers(self) -> dict[str, list[str]]:
        """A run that only reads gets none, as nothing says what their tools change."""
        return {} if self.read_only else self.tool_servers

    @property
    def mcp_servers(self) -> dict[str, dict[str, Any]]:
        """The same, as most MCP clients are configured."""
        return {name: {"command": argv[0], "args": argv[1:]} for name, argv in self.servers.items()}

    def servers_file(self) -> dict[str, str]:
        """Writes the servers to a file, and returns the variables that tell a program of them."""
        if not self.servers:
            return {}
        file = self.folder / "mcp.json"
        file.write_text(json.dumps({"mcpServers": self.mcp_servers}), encoding="utf-8")
        return {"COCKPIT_CAPABILITIES": ",".join(self.servers), "COCKPIT_MCP_CONFIG": str(file)}

    @property
    def board_url(self) -> str:
        return self.environment["COCKPIT_URL"].rstrip("/") + "/mcp"

    @property
    def temp_folder(self) -> Path:
        """For an adapter to make if it needs one. It is removed when the run ends."""
        return self.folder / TEMP_FOLDER


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    stdin: str = ""
    environment: dict[str, str] = field(default_factory=dict)  # Added to the assignment's.


class Failure(StrEnum):
    QUOTA = "quota"  # Costs no attempt, and cools the account down.
    SIGN_IN = "sign_in"  # Shared by every card on the account.
    SETUP = "setup"  # The program, or its link to the board, is not installed properly. Shared too.
    DENIED = "denied"  # Tool calls were refused, and no result was recorded.
    NO_RESULT = "no_result"  # It ended cleanly without telling the board anything.
    ERROR = "error"


@dataclass
class Usage:
    """None means unknown, which is not zero. `input_tokens` leaves out the cached ones."""

    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost: Decimal | None = None  # US dollars.


@dataclass
class Report:
    """What an engine's output says about its run so far."""

    session: str = ""
    model: str = ""
    summary: str = ""  # The agent's last words.
    usage: Usage = field(default_factory=Usage)
    cumulative: frozenset[str] = frozenset()  # The fields of `usage` that count the whole session, resumed or not.
    denied: list[str] = field(default_factory=list)  # Each says what was denied, and how to allow it.
    failure: Failure | None = None
    error: str = ""
    resets_at: datetime | None = None
    hopeless: bool = False  # The program would only go on retrying, so it is stopped now.
    capped: bool = False  # The program stopped itself at a limit on its cost.
    memory: dict[str, Any] = field(default_factory=dict)  # Whatever the adapter keeps from one line to the next.


@dataclass(frozen=True)
class Entry:
    """One item of a transcript, the same for every engine."""

    kind: Literal["message", "tool", "result", "file", "error"]
    text: str
    detail: str = ""


class Engine(ABC):
    program: str = ""
    # Whether a clean exit with no recorded result may approve the work that a card reviews.
    exit_is_a_verdict: bool = False

    @abstractmethod
    def launch(self, assignment: Assignment) -> Launch: ...

    @abstractmethod
    def read(self, line: str, report: Report) -> None:
        """Take in one line of standard output, while the run is live."""

    def piece(self, line: str) -> str:
        """The words that this line adds to a message which is still being written, if the run is `conversing`."""
        return ""

    def read_files(self, environment: dict[str, str], report: Report) -> None:  # noqa: B027
        """Take in what the program tells only its own files."""

    @abstractmethod
    def conclude(self, report: Report, exit_code: int, stderr: str) -> None:
        """Set `report.failure`, or leave it None to complete the card. A recorded result beats either."""

    @abstractmethod
    def entries(self, line: str) -> list[Entry]:
        """The transcript of one line of standard output. It keeps no state, so that a log can be read from anywhere."""


def how_it_ended(exit_code: int) -> str:
    return f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with status {exit_code}"


def storable(text: str) -> str:
    """JSON can spell what a database cannot hold."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)

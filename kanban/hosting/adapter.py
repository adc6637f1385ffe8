"""The five things that are asked of a project: its board's commands, or else its make targets."""

import re
from dataclasses import dataclass, fields
from pathlib import Path

from kanban.models import Hosting

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RULE = re.compile(r"^([^\s:=#][^\n:=#]*)::?(?![:=])", re.MULTILINE)
_INCLUDE = re.compile(r"^-?include +([^\n#]+)", re.MULTILINE)


@dataclass(frozen=True)
class Adapter:
    """Shell commands. Only `start` is needed."""

    start: str = ""
    check: str = ""
    open: str = ""
    stop: str = ""
    restart: str = ""


def hosting_of(board: str) -> Hosting:
    return Hosting.objects.filter(board=board).first() or Hosting(board_id=board)


def adapter_for(hosting: Hosting, project: Path) -> Adapter:
    """A command of the board's stands in for the target of the same name."""
    own = {"start": hosting.start, "check": hosting.ready, "open": hosting.open}
    own |= {"stop": hosting.stop, "restart": hosting.restart}
    targets = set() if hosting.start else _targets_in(project)
    made = {step.name: f"make -s host-{step.name}" for step in fields(Adapter) if f"host-{step.name}" in targets}
    return Adapter(**made | {step: command for step, command in own.items() if command})


def _targets_in(project: Path) -> set[str]:
    """Read, not asked of make, which would run the project's code to answer."""
    text = next(filter(None, (_text_of(project, name) for name in _MAKEFILES)), "")
    included = [_text_of(project, name) for line in _INCLUDE.findall(text) for name in line.split()]
    return {target for each in (text, *included) for rule in _RULE.findall(each) for target in rule.split()}


def _text_of(project: Path, name: str) -> str:
    try:
        return (project / name).read_text(encoding="utf-8-sig", errors="replace") if (project / name).is_file() else ""
    except (OSError, ValueError):
        return ""

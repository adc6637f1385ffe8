"""What a pack gave, what is here now, and what the new pack gives, each as values by key.

The keys are `team/FIELD`, `member/NAME`, `profile/NAME/FIELD`, `skill/NAME/SKILL`, `file/NAME/PATH` (in its Hermes
profile) and `folder/FILE` (in the team's folder). None stands for what is not there.
"""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Values = dict[str, Any]

_DIFF_LINES = 40
_SUBJECTS = {
    "team": "the team's {0}",
    "member": "the member {0}",
    "profile": "the {1} of {0}",
    "skill": "the skill {1} of {0}",
    "file": "{1} in the Hermes profile {0}",
    "folder": "{0} in the team's folder",
}


@dataclass(frozen=True)
class Change:
    key: str
    action: Literal["add", "update", "remove", "keep"]  # The last is for what a founder and the pack both changed.
    here: Any
    wanted: Any

    @property
    def sentence(self) -> str:
        kind, *names = self.key.split("/", 2)
        subject = _SUBJECTS[kind].format(*names)
        if self.action != "keep":
            return f"{self.action.capitalize()} {subject}"
        if self.here is None:
            return f"Leave out {subject}, which you removed"
        return f"Keep your edit of {subject}, which the pack {'drops' if self.wanted is None else 'has otherwise'}"

    @property
    def diff(self) -> list[str]:
        """From what is here to what the pack has."""
        if self.here is None or self.wanted is None:
            return []
        lines = list(difflib.unified_diff(_lines(self.here), _lines(self.wanted), n=0, lineterm=""))[2:]
        lines = [f"{line[0]} {line[1:]}" for line in lines if not line.startswith("@@")]
        return lines[:_DIFF_LINES] + [f"… and {len(lines) - _DIFF_LINES:,} more lines"] * (len(lines) > _DIFF_LINES)


def compare(base: Mapping[str, Any], here: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[Change]:
    changes = []
    for key in {**wanted, **base}:
        before, now, after = base.get(key), here.get(key), wanted.get(key)
        if after in (now, before):
            continue
        if now != before:
            changes.append(Change(key, "keep", now, after))
        else:
            changes.append(Change(key, "add" if now is None else "remove" if after is None else "update", now, after))
    return changes


def _lines(value: Any) -> list[str]:
    return "\n".join(map(str, value if isinstance(value, list) else [value])).splitlines()[:2000]

"""Changing one section of a Hermes config.yaml. Every byte outside that section stays as it is."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode

from cockpit.hermes_setup.files import PLUGIN
from kanban.errors import RefusalError

_GRANT = "allow_tool_override"
_DISPATCH = "dispatch_in_gateway"
_BY_HAND = {
    "plugins": f"add {PLUGIN} to plugins.enabled and set plugins.entries.{PLUGIN}.{_GRANT} to true yourself",
    "kanban": f"set kanban.{_DISPATCH} yourself",
}


@dataclass(frozen=True)
class Config:
    path: Path
    head: str
    section: str
    tail: str
    name: str = "plugins"

    @classmethod
    def read(cls, path: Path, name: str = "plugins", text: str | None = None) -> "Config":
        """`text` is what the file will hold once an earlier change is made."""
        try:
            if text is None:
                text = path.read_bytes().decode() if path.exists() else ""
            _load(text)
            start, end = _section_span(text, name)
        except UnicodeDecodeError:
            raise RefusalError(f"{path} is not UTF-8 text, so Hermes cannot read it. Save it as UTF-8.") from None
        except (YAMLError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            place = f", at line {mark.line + 1}" if mark else ""
            cause = getattr(error, "problem", None) or str(error).splitlines()[0]
            raise RefusalError(f"{path} is not valid{place}: {cause}. Correct it, and try again.") from None
        return cls(path, text[:start], text[start:end], text[end:], name)

    def text_with(self, section: str) -> str:
        return self.head + section + self.tail

    def granted(self) -> str:
        """The section with the plugin enabled, and allowed to replace tools."""
        return self._edited(_grant)

    def revoked(self) -> str:
        return self._edited(_revoke)

    @property
    def dispatches(self) -> bool:
        """Whether this profile's gateway would work the cards of Hermes's own board."""
        kanban = _load(self.text_with(self.section)).get("kanban")
        # Hermes reads YAML 1.1, which has more words for false.
        return not isinstance(kanban, dict) or str(kanban.get(_DISPATCH, True)).lower() not in ("false", "no", "off")

    def dispatching(self, on: bool) -> str:
        return self._edited(lambda settings: _child(settings, "kanban", CommentedMap).update({_DISPATCH: on}))

    def holding(self, value: Any) -> str:
        """The section with this in place of all that it held."""
        return self._edited(lambda settings: settings.update({self.name: value}))

    def _edited(self, edit: Callable[[Any], None]) -> str:
        whole = self.text_with(self.section)
        newline = "\r\n" if "\r\n" in whole else "\n"
        gap = newline if not self.section and self.head.lstrip("\ufeff") and not self.head.endswith("\n") else ""
        try:
            found, expected = (_load(self.text_with(gap + self.section)) for _ in range(2))
            edit(expected)
            if expected == found:
                return self.section
            section = gap + _rewrite(self.section, edit).replace("\n", newline)
            if _load(self.text_with(section)) == expected:
                return section
        except ValueError as error:
            raise RefusalError(f"{self.path} is not valid: {error}. Correct it, and try again.") from None
        except YAMLError:
            pass
        by_hand = _BY_HAND.get(self.name, "change it yourself")
        raise RefusalError(
            f"The {self.name} section of {self.path} cannot be changed safely. Simplify it, or {by_hand}."
        )


def narrowed(text: str, narrow: Callable[[Any], None]) -> str:
    """The whole file after `narrow` has taken settings out. The rest keep their spelling."""
    return _rewrite(text, narrow)


def _load(text: str) -> Any:
    yaml = YAML()
    yaml.preserve_quotes = True
    # Hermes's parser allows a repeated key.
    yaml.allow_duplicate_keys = True
    with warnings.catch_warnings(action="ignore"):
        settings = yaml.load(text)
    if not isinstance(settings, dict | None):
        raise ValueError("it must hold settings, as `name: value` lines")
    return CommentedMap() if settings is None else settings


def _section_span(text: str, name: str) -> tuple[int, int]:
    """Without the comments that follow it. A file that has no such section has an empty one at its end."""
    root = YAML().compose(text)
    if not isinstance(root, MappingNode):
        return len(text), len(text)
    if root.flow_style:
        start, end = root.start_mark.index, root.end_mark.index
    else:
        starts = [key.start_mark.index for key, _ in root.value] + [root.end_mark.index]
        found = [index for index, (key, _) in enumerate(root.value) if key.value == name]
        if len(found) > 1:
            raise ValueError(f"it has two {name} sections, and Hermes reads only the last")
        start, end = starts[found[0] : found[0] + 2] if found else (starts[-1], starts[-1])
    lines = text[start:end].splitlines(keepends=True)
    while lines and re.fullmatch(r"\s*(#.*\s*)?", lines[-1]):
        end -= len(lines.pop())
    return start, end


def _rewrite(section: str, edit: Callable[[Any], None]) -> str:
    section = section.replace("\r\n", "\n")
    settings = _load(section)
    edit(settings)
    step = len(indented[1]) if (indented := re.search(r"^( +)[^\s#]", section, re.MULTILINE)) else 2
    dash = step if not re.search(rf"^ {{{step}}}- ", section, re.MULTILINE) else 0
    yaml, written = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.indent(mapping=step, sequence=dash + 2, offset=dash)
    if settings:
        yaml.dump(settings, written)
    return written.getvalue()


def _grant(settings: Any) -> None:
    plugins = _child(settings, "plugins", CommentedMap)
    enabled = _child(plugins, "enabled", CommentedSeq)
    if PLUGIN not in enabled:
        # First, as a comment belongs to the item before it, and would go when that does.
        enabled.insert(0, PLUGIN)
    if isinstance(plugins.get("disabled"), list) and PLUGIN in plugins["disabled"]:
        plugins["disabled"].remove(PLUGIN)
    _child(_child(plugins, "entries", CommentedMap), PLUGIN, CommentedMap)[_GRANT] = True


def _revoke(settings: Any) -> None:
    plugins = settings.get("plugins")
    if not isinstance(plugins, dict):
        return
    for name in ("enabled", "entries"):
        holder = plugins.get(name)
        if isinstance(holder, list | dict) and PLUGIN in holder:
            if isinstance(holder, list):
                holder.remove(PLUGIN)
            else:
                del holder[PLUGIN]
            if not holder:
                del plugins[name]
    if not plugins:
        del settings["plugins"]


def _child(parent: Any, name: str, kind: type) -> Any:
    if parent.get(name) is None:
        parent[name] = kind()
    if not isinstance(parent[name], kind):
        raise ValueError(f"{name} must be {'a list' if kind is CommentedSeq else 'a section of `name: value` lines'}")
    return parent[name]

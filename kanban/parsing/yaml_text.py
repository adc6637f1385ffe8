"""YAML in which a value stays as it was typed: `1.10`, `007`, `no` and `2030-01-01` are all text."""

import re
from collections import ChainMap
from dataclasses import dataclass, field
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from kanban.parsing.faults import Place
from kanban.parsing.literals import Unquoted, listed

# Of a Markdown file. Its group is the YAML between the dashes.
FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n((?:.*?\n)??)---[ \t]*(?:\n|\Z)", re.DOTALL)

_MAX_VALUES = 20_000
_MAX_DEPTH = 40
_NO_BREAK_SPACE = re.compile(rb"^[ -]*[\w$]+:\xc2\xa0", re.MULTILINE)
_ADVICE = {
    "character '`'": "Remove the ``` lines around it, or quote a value that starts with a backtick.",
    "character '\\t'": "Indent with spaces, not tabs.",
    "mapping values are not allowed": "Quote a value that holds a colon, and check the lines above it.",
}


class YamlTextError(Exception):
    def __init__(self, line: int, problem: str, place: Place = ()) -> None:
        super().__init__(problem)
        self.line, self.place = line, place


@dataclass
class Located:
    """A document, with the line of each of its fields."""

    value: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def line_of(self, place: Place) -> int:
        """For a field that is not there, the line of what should hold it."""
        return next((self.lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in self.lines), 1)


def load(source: bytes) -> Located:
    """Raises `YamlTextError`. An empty file has the value None."""
    try:
        nodes = [node for node in YAML(typ="safe", pure=True).compose_all(source) if not _is_null(node)]
    except ReaderError as error:
        line = source[: error.position].count(b"\n") + 1
        raise YamlTextError(line, "It is not plain text. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        if pasted := _NO_BREAK_SPACE.search(source):
            line = source[: pasted.start()].count(b"\n") + 1
            raise YamlTextError(
                line, "A no-break space follows the field's name. Type an ordinary space there."
            ) from None
        # An unclosed quote or bracket is only noticed further down.
        unclosed = error.context_mark and ("quoted" in str(error.context) or "flow" in str(error.context))
        mark = error.context_mark if unclosed else error.problem_mark
        raise YamlTextError(mark.line + 1 if mark else 1, f"It is not YAML: {_with_advice(error)}") from None
    except RecursionError:
        raise YamlTextError(1, "It is nested too deeply. Flatten it.") from None
    if len(nodes) > 1:
        raise YamlTextError(nodes[1].start_mark.line + 1, "A second document starts here. Keep one.")
    located = Located()
    located.value = _value(nodes[0], (), located.lines) if nodes else None
    return located


def _with_advice(error: MarkedYAMLError) -> str:
    problem = str(error.problem)[:200]
    return f"{problem}. {next((advice for sign, advice in _ADVICE.items() if sign in problem), 'Mend that.')}"


def _is_null(node: Node) -> bool:
    return str(node.tag).endswith(":null")


def _value(node: Node, place: Place, lines: dict[Place, int]) -> Any:
    line = node.start_mark.line + 1
    lines.setdefault(place, line)
    if len(lines) > _MAX_VALUES or len(place) > _MAX_DEPTH:
        raise YamlTextError(line, "It is too large or too deep once its aliases are filled in. Simplify it.", place[:1])
    if not str(node.tag).startswith("tag:yaml.org,2002:"):
        raise YamlTextError(line, "A value that starts with ! is read as a tag. Put it in quotes.", place)
    if isinstance(node, SequenceNode):
        return [_value(item, (*place, index), lines) for index, item in enumerate(node.value)]
    if isinstance(node, MappingNode):
        return _mapping(node, place, lines)
    if _is_null(node):
        return None
    return _text(node, place) if str(node.tag).endswith(":str") else Unquoted(_text(node, place))


def _text(node: Node, place: Place) -> str:
    # JSON writers spell a character beyond 16 bits as two escapes.
    text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if re.search("[\0\ud800-\udfff]", text):
        raise YamlTextError(node.start_mark.line + 1, "It has an escape that is no character. Remove that.", place)
    return text


def _mapping(node: MappingNode, place: Place, lines: dict[Place, int]) -> dict[str, Any]:
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key, item in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, ScalarNode):
            raise YamlTextError(line, "A field's name must be text. Quote a value that starts with { or [.", place)
        if (name := _text(key, place)) in own:
            first = lines[*place, name]
            raise YamlTextError(line, f"It is also given on line {first}. Keep one.", (*place, name))
        lines[*place, name] = line
        value = _value(item, (*place, name), lines)
        shared = listed(value)
        if str(key.tag).endswith(":merge") and all(isinstance(each, dict) for each in shared):
            merged = dict(ChainMap(merged, *shared))
        else:
            own[name] = value
    return merged | own


def dump(value: dict[str, Any]) -> str:
    yaml, text = YAML(), StringIO()
    yaml.width = 1_000_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(_styled(value), text)
    return text.getvalue()


def _styled(value: Any) -> Any:
    """Prose is a block, unless a block, or a terminal or form that shows it, would change it."""
    if isinstance(value, dict):
        return {name: _styled(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(_styled, value)]
    if not isinstance(value, str) or value.isprintable():
        return value
    is_plain = value.replace("\n", "").isprintable() and not value[0].isspace() and not value.endswith("\n\n")
    return LiteralScalarString(value) if is_plain else DoubleQuotedScalarString(value)

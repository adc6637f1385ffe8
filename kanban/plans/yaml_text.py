"""YAML in which a value stays as it was typed: `1.10`, `007`, `no` and `2030-01-01` are all text."""

from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from kanban.errors import UsageError

_ADVICE = {
    "character '`'": "Remove the ``` lines around the plan, or quote a value that starts with a backtick.",
    "character '\\t'": "Indent with spaces, not tabs.",
    "mapping values are not allowed": "Quote a value that holds a colon, and check the lines above it.",
}


class _AsTyped(SafeConstructor):
    pass


for _kind in ("int", "float", "bool", "timestamp", "binary"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_kind}", SafeConstructor.construct_yaml_str)


def load(source: str | bytes) -> object:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _AsTyped
    try:
        # A closing `---` starts an empty document.
        documents = [each for each in yaml.load_all(source) if each is not None]
    except ReaderError as error:
        raise UsageError(f"The plan is not plain text, at position {error.position}. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem)[:200]
        advice = next((advice for sign, advice in _ADVICE.items() if sign in problem), "Mend that.")
        raise UsageError(f"The plan is neither JSON nor YAML{line}: {problem}. {advice}") from None
    except (YAMLError, TypeError) as error:
        raise UsageError(f"The plan is neither JSON nor YAML: {str(error)[:200]}. Mend that.") from None
    if len(documents) != 1:
        raise UsageError(f"The plan holds {len(documents)} documents. Give one, with a list of `cards`.")
    return documents[0]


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

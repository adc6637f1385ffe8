"""Hermes's config.yaml, as people save it."""

import pytest
from ruamel.yaml import YAML

from cockpit.hermes_setup.config import Config
from kanban.errors import RefusalError

SAVED = {
    "empty": "",
    "only comments": "# mine\n",
    "no last newline": "# mine\nmodel:   {default: 'a'}   # kept",
    "block text with no last newline": "# mine\nprompt: |\n  Be brief.",
    "windows": "\ufeff# mine\r\nplugins:\r\n  enabled:\r\n  - other\r\nmodel: café\r\n",
    "mark before the section": "\ufeffplugins:\n  enabled: [other]  # mine\n",
    "document markers": "---\n# mine\nmodel: a\n...\n",
    "empty section": "plugins:\n# mine\nmodel: a\n",
    "empty lists": "plugins:\n  enabled: []\n  disabled: []\n  entries: {}\n\n# mine\nmodel: a\n",
    "four spaces": "plugins:\n    enabled:\n        - other  # mine\n        # - off\n    entries: {other: {a: 1}}\n",
    "disabled": "plugins:\n  # mine\n  disabled:\n  - hermes-cockpit\n  - other\n",
    "grant refused": "plugins:\n  entries:\n    hermes-cockpit:\n      allow_tool_override: false  # mine\n",
    "old spellings": "# mine\nstream: yes\nmode: off\numask: 022\nat: 12:30\nbase: &b {x: 1}\nmore:\n  <<: *b\n",
    "repeated key": "# mine\nmodel: a\nmodel: b\n",
    "json": '# mine\n{"model": "a", "plugins": {"enabled": ["other"]}}\n',
    "empty braces": "{}\n",
}


def load(text):
    yaml = YAML(typ="safe", pure=True)
    yaml.allow_duplicate_keys = True
    return yaml.load(text) or {}


def config_of(tmp_path, text):
    path = tmp_path / "config.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Config.read(path)


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_granting_changes_only_the_plugins_section_and_revoking_takes_it_out(tmp_path, text):
    config = config_of(tmp_path, text)
    granted = config.text_with(config.granted())
    before, after = load(text if text.endswith("\n") else text + "\n"), load(granted)
    others = (before.pop("plugins", None) or {}).get("enabled", [])
    plugins = after.pop("plugins")
    assert plugins["enabled"] == ["hermes-cockpit", *others]
    assert plugins["entries"]["hermes-cockpit"] == {"allow_tool_override": True}
    assert "hermes-cockpit" not in plugins.get("disabled", [])
    assert after == before
    assert granted.count("#") == text.count("#")
    assert ("\n" not in granted.replace("\r\n", "")) == ("\r\n" in text)
    assert "plugins" in text or "{}" in text or granted.startswith(text.removesuffix("...\n"))

    again = config_of(tmp_path, granted)
    assert again.granted() == again.section
    revoked = again.text_with(again.revoked())
    assert "hermes-cockpit" not in revoked
    assert (load(revoked).get("plugins") or {}).get("enabled", []) == others


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model: a\n\tprovider: b\n", "at line 2"),
        ("model: [a\n", "is not valid"),
        ("model: a\n".encode("utf-16"), "not UTF-8"),
        ("- model\n", "must hold settings"),
        ("plugins: on\n", "plugins must be a section"),
        ("plugins:\n  enabled: other\n", "enabled must be a list"),
        ("plugins: {}\nplugins: {}\n", "two plugins sections"),
        ("mine: &mine [other]\nplugins:\n  enabled: *mine\n", "cannot be changed safely"),
    ],
)
def test_a_config_that_cannot_be_changed_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(RefusalError, match=cause):
        config_of(tmp_path, text).granted()

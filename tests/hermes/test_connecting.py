import json
import shutil
import sys

import pytest

from cockpit.cli.router import route
from cockpit.cli.terminal import Terminal
from cockpit.hermes_setup import connect, disconnect, dispatching_profiles, refresh_plugins
from kanban.actor import OWNER
from kanban.errors import RefusalError
from profiles.models import Profile, Token

PLUGIN = "plugins/hermes-cockpit"


@pytest.fixture
def root(board, tmp_path, monkeypatch):
    """A Hermes root with the profiles `ops` and `writer`. Connecting never runs the program."""
    root = tmp_path / "home/.hermes"
    for name in ("ops", "writer", "gone", ".deleted"):
        (root / "profiles" / name).mkdir(parents=True)
    (root / "profiles/.deleted/gone").touch()
    (root / "config.yaml").write_text("# mine\nplugins:\n    enabled: []   # none yet\n\nmodel:   a\n")
    (root / "profiles/ops/profile.yaml").write_text("description: |\n  Runs the\n  servers.\n")
    (root / "profiles/writer/config.yaml").write_text("model: b\n")
    (tmp_path / "my bin").mkdir()
    (tmp_path / "my bin/hermes").symlink_to(sys.executable)
    monkeypatch.setenv("HOME", str(root.parent))
    monkeypatch.setenv("PATH", str(tmp_path / "my bin"))
    monkeypatch.delenv("HERMES_HOME", raising=False)
    return root


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_connecting_covers_every_living_profile_can_be_repeated_and_is_undone_exactly(root, data_folder, tmp_path):
    original = contents(root)
    planned = connect(dry_run=True)
    assert contents(root) == original
    assert not Profile.objects.filter(engine="hermes").exists()
    assert not (data_folder / "hermes-connections.json").exists()

    assert connect() == planned
    assert [line for line in planned if line.endswith(":")] == ["default:", "ops:", "writer:"]
    assert "  leave the profile writer here as it is, on the command engine" in planned
    ops = Profile.objects.get(name="ops")
    assert (ops.engine, ops.model, ops.description, ops.environment) == ("hermes", "", "Runs the servers.", {})
    assert ops.argv == [str(tmp_path / "my bin/hermes")]

    connected = contents(root)
    assert connect(["default", "ops"]) == ["default:", "  already connected", "ops:", "  already connected"]
    disconnect(dry_run=True)
    assert contents(root) == connected

    disconnect(["ops"])
    assert (root / PLUGIN).exists()
    assert (data_folder / "hermes-connections.json").exists()
    disconnect()
    assert contents(root) == original
    assert not (data_folder / "hermes-connections.json").exists()


def test_disconnecting_keeps_what_was_changed_since(root):
    connect(["writer"])
    config = root / "profiles/writer/config.yaml"
    config.write_text(config.read_text().replace("- hermes-cockpit\n", "- hermes-cockpit\n    - other\n") + "a: 1\n")
    disconnect()
    assert config.read_text() == "model: b\nplugins:\n  enabled:\n    - other\na: 1\n"


def test_one_broken_config_changes_nothing_anywhere(root):
    (root / "profiles/writer/config.yaml").write_text("model: a\n  b: c\n")
    original = contents(root)
    with pytest.raises(RefusalError, match=r"Nothing was changed.*writer/config.yaml is not valid, at line 2"):
        connect()
    assert contents(root) == original
    assert not Profile.objects.filter(engine="hermes").exists()


def test_a_linked_config_stays_a_link_with_its_permissions(root, tmp_path):
    kept = (root / "config.yaml").rename(tmp_path / "dotfile.yaml")
    kept.chmod(0o640)
    (root / "config.yaml").symlink_to(kept)
    connect(["default"])
    assert (root / "config.yaml").is_symlink()
    assert "hermes-cockpit" in kept.read_text()
    assert kept.stat().st_mode & 0o777 == 0o640


def test_what_is_missing_is_named(root, monkeypatch):
    with pytest.raises(RefusalError, match=r"no profile 'gone'.*Choose from: default, ops, writer"):
        connect(["gone"])
    with pytest.raises(RefusalError, match="'ops' is not connected"):
        disconnect(["ops"])
    with pytest.raises(RefusalError, match="Install Hermes Agent"):
        connect(program="absent")
    monkeypatch.setenv("HERMES_HOME", str(root.parent / "elsewhere"))
    with pytest.raises(RefusalError, match=r"no folder .*elsewhere"):
        connect()


def test_refreshing_rewrites_only_this_cockpits_outdated_plugins(root, tmp_path):
    connect()
    assert refresh_plugins() == []
    current = (root / PLUGIN / "worker.py").read_text()
    (root / PLUGIN / "worker.py").write_text("# older\n")
    shutil.rmtree(root / "profiles/ops")
    link = root / "profiles/writer" / PLUGIN / "link.json"
    link.write_text(json.dumps({"python": "python", "data_folder": str(tmp_path)}))

    assert refresh_plugins() == ["default"]
    assert (root / PLUGIN / "worker.py").read_text() == current
    disconnect()
    assert not (root / "profiles/ops").exists()
    assert json.loads(link.read_text())["data_folder"] == str(tmp_path)


@pytest.mark.parametrize("connected_first", [False, True])
def test_hermess_dispatcher_is_switched_off_and_on_again_exactly(root, connected_first):
    (root / "profiles/writer/config.yaml").write_text("kanban:\n    dispatch_in_gateway: true  # mine\nmodel: b\n")
    original = contents(root)
    if connected_first:
        connect()
    assert dispatching_profiles() == ["default", "ops", "writer"]
    connect(stop_dispatcher=True)
    connect()
    assert dispatching_profiles() == []
    assert "dispatch_in_gateway: false # mine" in (root / "profiles/writer/config.yaml").read_text().replace(
        "  #", " #"
    )
    disconnect()
    assert contents(root) == original


def test_a_dispatcher_that_was_off_stays_off_and_later_settings_are_kept(root):
    writer, default = root / "profiles/writer/config.yaml", root / "config.yaml"
    writer.write_text("kanban: {dispatch_in_gateway: no}\n")
    connect(["default", "writer"], stop_dispatcher=True)
    default.write_text(default.read_text() + "  failure_limit: 5\n")
    disconnect()
    assert writer.read_text() == "kanban: {dispatch_in_gateway: no}\n"
    assert default.read_text().endswith("kanban:\n  dispatch_in_gateway: true\n  failure_limit: 5\n")


@pytest.mark.parametrize(
    ("interactive", "answer", "stops"), [(True, "y", True), (True, "", False), (False, "y", False)]
)
def test_only_a_terminal_is_asked_and_a_dispatcher_left_on_is_warned_of(root, interactive, answer, stops):
    frames = []
    terminal = Terminal(OWNER, frames.append, lambda: answer, root, interactive=interactive)
    assert route(["hermes", "connect"], terminal) == 0
    said = "".join(frame.get("err", "") for frame in frames)
    assert ("[y/N]" in said, "still on in: default, ops, writer" in said) == (interactive, not stops)
    assert bool(dispatching_profiles()) != stops


def test_a_chats_token_that_was_declined_or_revoked_comes_back_only_when_asked_for(root):
    connect(["ops"], chat=False)
    connect(["ops"])
    assert not Token.objects.exists()
    connect(["ops"], chat=True)
    connect(["ops"], chat=True)
    Token.objects.get(profile="ops", for_chat=True).delete()
    connect(["ops"])
    assert not Token.objects.exists()
    connect(["ops"], chat=True)
    connect(["ops"], chat=False)
    assert not Token.objects.exists()

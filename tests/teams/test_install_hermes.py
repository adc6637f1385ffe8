"""Members on the real Hermes: importing, connecting, setting up, and an install that is killed."""

import signal
import subprocess
import sys

import pytest

from cockpit.hermes_setup import connect
from cockpit.hermes_setup.files import read_connections
from cockpit.teams import installing
from cockpit.teams.hermes_config import made_inert
from kanban.actor import OWNER
from kanban.dispatch.slots import Slots
from kanban.errors import RefusalError
from kanban.flow.teams import SetUpTeam
from kanban.models import Team
from kanban.redaction import masker
from profiles.hermes_home import parse_settings, read_settings, read_variables
from profiles.models import Profile
from tests.support import chat_model
from tests.support.hermes import ChatModel, call, run_hermes
from tests.support.programs import ROOT, SHARED, program
from tests.teams.packs import PLACEHOLDER_CONFIG, install_reply, save, save_archive, team_pack

KEY = "an-unusual-value-0123456789"
OFFLINE = "security: {allow_lazy_installs: false, tirith_enabled: false}\nmodel_catalog: {enabled: false}\n"


@pytest.fixture
def root(board, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("HERMES_HOME", raising=False)
    (tmp_path / "home").mkdir()
    return tmp_path / "home" / ".hermes"


def on_hermes(pack, **flags):
    return install_reply(pack, engine="hermes", command=str(program("hermes")), **flags)


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


MENDS = {
    "editing its config": lambda folder: edit(folder / "config.yaml", "SET_YOUR_ENDPOINT", "llm.test"),
    "another provider": lambda folder: edit(folder / "config.yaml", "custom", "openrouter"),
    "its .env": lambda folder: (folder / ".env").write_text("CUSTOM_BASE_URL=https://llm.test/v1\n"),
    "another engine": lambda folder: Profile.objects.filter(name=folder.name).update(engine="claude"),
    "set-up": lambda folder: installing.install(SetUpTeam(slug="crew", endpoint="https://llm.test/v1"), OWNER),
    "installing again": lambda folder: on_hermes(team_pack(), endpoint="https://llm.test/v1"),
}


@pytest.mark.parametrize("mend", MENDS)
def test_a_member_with_a_placeholder_is_not_started_until_it_is_mended(board, root, mend):
    assert on_hermes(team_pack()).data["needs_set_up"] == ["crew-spec", "crew-scaffold", "crew-qa"]
    card = board.card(board="crew", assignee="crew-spec")
    assert board.claim() is None
    assert "crew-spec needs set-up: its endpoint" in Slots(board.machine.id, 4).explain([card.id])[card.id].reason
    MENDS[mend](root / "profiles" / "crew-spec")
    assert board.claim().card_id == card.id


def test_members_are_connected_as_connect_does_it_and_a_second_install_changes_nothing(root):
    on_hermes(team_pack(roles=["qa"]))
    assert connect(["crew-qa"], program=str(program("hermes")), chat=True) == ["crew-qa:", "  already connected"]
    assert not on_hermes(team_pack(roles=["qa"])).data["changed"]


def test_without_hermes_a_pack_installs_and_its_members_wait_for_an_engine(root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    assert len(install_reply(team_pack()).data["needs_set_up"]) == 3
    assert not root.exists()
    assert installing.install(SetUpTeam(slug="crew", engine="codex"), OWNER).data["needs_set_up"] == []


def test_a_key_goes_in_the_env_file_alone_and_is_masked(root):
    reply = on_hermes(team_pack(), endpoint="https://llm.test/v1", model="large", key=KEY)
    folder = root / "profiles" / "crew-qa"
    wanted = {
        "provider": "custom",
        "base_url": "https://llm.test/v1",
        "default": "large",
        "api_key": "${MODEL_API_KEY}",
    }
    assert (read_settings(folder)["model"], read_variables(folder)) == (wanted, {"MODEL_API_KEY": KEY})
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    assert KEY not in repr(reply) + masker().text(KEY)


def test_an_endpoint_without_a_model_is_remarked_on(root):
    on_hermes(team_pack())
    assert (
        "crew-qa names no model" in installing.install(SetUpTeam(slug="crew", endpoint="https://llm.test"), OWNER).text
    )


def test_copying_a_hermes_profile_takes_its_model_and_keys_but_not_its_bots(root):
    root.mkdir()
    (root / "config.yaml").write_text("model: {provider: custom, base_url: 'https://llm.test', api_key: '${MINE}'}\n")
    (root / ".env").write_text(f'export MINE="{KEY}"\nTELEGRAM_BOT_TOKEN=bot\n')
    assert on_hermes(team_pack(), copy_from="default").data["needs_set_up"] == []
    folder = root / "profiles" / "crew-qa"
    assert (read_settings(folder)["model"], read_variables(folder)) == (read_settings(root)["model"], {"MINE": KEY})


def test_a_hermes_profile_of_that_name_is_connected_and_not_replaced(root):
    (folder := root / "profiles" / "crew-qa").mkdir(parents=True)
    (folder / "SOUL.md").write_text("Mine.")
    on_hermes(team_pack())
    on_hermes(team_pack())
    assert ((folder / "SOUL.md").read_text(), str(folder) in read_connections()) == ("Mine.", True)


def test_when_one_import_fails_nothing_is_left_in_hermes(root, tmp_path, data_folder):
    pack = team_pack()
    pack["members"][2]["pack"] = "smoke.hermes.tar.gz"
    save_archive(tmp_path / "smoke.hermes.tar.gz")
    with pytest.raises(RefusalError, match="Hermes could not import smoke"):
        install_reply(save(tmp_path / "pack.json", pack), engine="hermes", command="false")
    assert not (root.exists() or read_connections() or Team.objects.exists() or (data_folder / "teams").exists())


def test_settings_that_run_code_are_taken_out_of_a_config():
    text = "hooks: {pre_tool_call: [{command: x}]}\nmcp_servers: {a: {command: x}}\nmemory: {provider: x, limit: 5}\n"
    kept, left_out = made_inert(f"{text}agent: {{verbose: 'off'}}\n", "config.yaml")
    assert left_out == ["hooks", "mcp_servers", "memory.provider"]
    assert (parse_settings(kept), "'off'" in kept) == ({"memory": {"limit": 5}, "agent": {"verbose": "off"}}, True)


@pytest.mark.parametrize("trust", [False, pytest.param(True, marks=pytest.mark.long)])
def test_an_archive_is_imported_without_its_code_and_upgraded_around_edits(root, tmp_path, trust):
    files = {"plugins/extra/__init__.py": "pass", "memories/MEMORY.md": "One.", "skills/a/SKILL.md": "One."}
    files["config.yaml"] = f"{PLACEHOLDER_CONFIG}hooks: {{on_session_start: [{{command: 'true'}}]}}\n"
    on_hermes(save_archive(tmp_path / "scribe.hermes.tar.gz", files), trust=trust)
    folder = root / "profiles" / "scribe"
    assert ((folder / "plugins" / "extra").exists(), "hooks" in read_settings(folder)) == (trust, trust)
    assert [each.name for each in (*root.parent.iterdir(), *root.iterdir())] == [".hermes", "profiles"]

    (folder / "memories" / "MEMORY.md").write_text("Learned.")
    newer = files | {"memories/MEMORY.md": "Two.", "skills/a/SKILL.md": "Two."}
    on_hermes(save_archive(tmp_path / "scribe.hermes.tar.gz", newer), trust=trust)
    assert [(folder / name).read_text() for name in ("memories/MEMORY.md", "skills/a/SKILL.md")] == ["Learned.", "Two."]


@pytest.mark.parametrize(
    ("moment", "step", "whole"),
    [
        ("before", "kanban.teams.topologies:set_up", False),
        pytest.param("after", "cockpit.teams.journal:Journal.place_profile", False, marks=pytest.mark.long),
        pytest.param("before", "cockpit.teams.journal:_finish", True, marks=pytest.mark.long),
    ],
)
def test_an_install_that_is_killed_is_whole_or_gone_once_the_server_has_started(installation, moment, step, whole):
    words = ["team", "install", str(save(installation.root / "pack.json", team_pack())), "--command", program("hermes")]
    crashing = [sys.executable, "-P", ROOT / "tests" / "support" / "crashing_server.py", moment, step]
    killed = subprocess.run([*crashing, *words], env=installation.env, input=b"", capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    root = installation.user_home / ".hermes"
    assert (root / "profiles" / "crew-spec").is_dir()

    installation.serve()
    assert (root.exists(), (installation.home / "teams").exists()) == (whole, whole)
    assert not list(installation.user_home.rglob(".cockpit-*"))
    assert len(installation.query("SELECT slug FROM kanban_team")) == whole
    assert len(installation.query("SELECT id FROM profiles_token")) == 3 * whole


@pytest.mark.long
def test_an_imported_member_waits_for_its_endpoint_and_then_works_a_card_with_its_key(cockpit, monkeypatch):
    credentials, answer = set(), chat_model._Handler.do_POST

    def noting(handler):
        credentials.update([handler.headers["Authorization"]] if "completions" in handler.path else [])
        answer(handler)

    monkeypatch.setattr(chat_model._Handler, "do_POST", noting)
    files = {"config.yaml": PLACEHOLDER_CONFIG + OFFLINE, "skills/label/SKILL.md": "Name the plant."}
    archive = save_archive(cockpit.root / "scribe.hermes.tar.gz", files)
    cockpit.run("team", "install", archive, "--engine", "hermes", "--command", program("hermes"))
    assert "scribe" in run_hermes(cockpit, "profile", "list").stdout
    card = cockpit.card("A label", "--assignee", "scribe", "--board", "scribe")
    steps = [call("kanban_complete", summary="Labelled.")]
    with ChatModel(steps) as model:
        assert cockpit.show(card)["runs"] == []
        cockpit.run("team", "set-up", "scribe", "--endpoint", model.url, "--key-stdin", stdin=f"{KEY}\n")
        cockpit.wait_for(card, "done", timeout=240)
    assert "Name the plant." in model.requests[0].text
    assert credentials == {f"Bearer {KEY}"}


@pytest.mark.long
@pytest.mark.outside_files
def test_a_real_export_is_imported_by_hermes(root):
    assert on_hermes(SHARED / "data" / "seed-scribe.hermes.tar.gz").data["needs_set_up"] == ["seed-scribe"]
    assert (root / "profiles" / "seed-scribe" / "skills" / "packet-label" / "SKILL.md").is_file()

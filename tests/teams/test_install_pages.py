"""The upload page and a team's page, and the command line."""

import json
import os
import pty
import shlex
import subprocess

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from kanban.models import Team
from profiles.models import Profile
from tests.support import axe
from tests.support.cockpit import COCKPIT
from tests.support.markup import read
from tests.support.programs import program
from tests.teams.packs import agent_pack, install, save, team_pack

KEY = "an-unusual-value-0123456789"


@pytest.fixture
def founder(board, client, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("HERMES_HOME", raising=False)
    client.force_login(User.objects.get(username="owner"))
    return client


def upload(client, **packs):
    files = [SimpleUploadedFile(f"{name}.json", json.dumps(pack).encode()) for name, pack in packs.items()]
    return client.post("/teams/", {"file": files})


def test_an_upload_is_shown_first_and_then_installed_with_its_members_files(founder):
    pack = team_pack(members=[{"role": "qa", "pack": "agents/probe.json"}], profile={"name": "<i>Crew</i>"})
    address = upload(founder, probe=agent_pack("probe"), crew=pack).url
    shown = founder.get(address)
    assert "Made from its agent pack" in shown.text
    assert "<i>Crew" not in shown.text
    assert not Team.objects.exists()

    typed = {"_seen": read(shown).find("name", "_seen").attributes["value"], "engine": "claude", "key": KEY}
    line = read(founder.post(f"{address}line/", typed)).find("id", "hermes-preview").text
    assert line == "cockpit team install ./crew.json --by owner --engine claude --key-stdin"
    assert founder.post(address, typed).url == "/teams/crew/"
    assert Profile.objects.get(name="probe").environment == {"ANTHROPIC_API_KEY": KEY}
    assert not any(KEY in founder.get(path).text for path in ("/teams/", "/teams/crew/", "/teams/crew/export/"))
    assert founder.get(address).status_code == 404


def test_an_update_with_no_difference_to_list_says_so(founder):
    install(team_pack())
    assert "No member, skill or memory changes" in founder.get(upload(founder, crew=team_pack(tags=["web"])).url).text


def test_a_malformed_upload_is_refused_on_the_page(founder):
    refused = upload(founder, crew=team_pack(members=[{"pack": "probe"}]))
    assert (refused.status_code, "members[0].role: it is missing" in refused.text) == (409, True)


def test_a_refused_form_never_sends_the_key_back(founder):
    refused = founder.post(upload(founder, crew=team_pack()).url, {"engine": "command", "key": KEY})
    assert ("needs a program to run" in refused.text, KEY in refused.text) == (True, False)


def test_a_team_is_set_up_and_removed_from_its_page(founder):
    install(team_pack())
    founder.post("/teams/crew/set-up/", {"agent": "crew-qa", "copy-from": "writer"})
    assert [each.profile.command for each in Team.objects.get().members.all()] == ["true", "true", "writer"]
    assert founder.post("/teams/crew/remove/").url == "/teams/"
    assert founder.get("/teams/crew/").status_code == 404


@pytest.mark.long
def test_every_team_command_works_without_a_terminal(installation):
    save(installation.root / "pack.json", team_pack(kind="swirl"))
    words = ["team", "install", installation.root / "pack.json", "--engine", "command", "--command", "true"]
    assert "Member crew-qa (qa)" in installation.run(*words, "--dry-run").stdout
    assert installation.json("team", "list") == []
    assert "'swirl' is unknown" in installation.run(*words).stdout
    assert "Nothing was changed" in installation.run(*words).stdout
    assert "crew-scaffold" in installation.run("team", "show", "crew").stdout
    installation.run("team", "export", "crew", exported := installation.root / "out.json")
    assert "already exists" in installation.run("team", "export", "crew", exported, status=1).stderr
    assert json.loads(exported.read_text()) == json.loads(installation.run("team", "export", "crew").stdout)
    installation.run("team", "remove", "crew")
    assert "No teams" in installation.run("team", "list").stdout


@pytest.mark.long
def test_a_terminal_is_asked_for_the_endpoint_and_the_key_is_not_shown(installation):
    words = ["team", "install", save(installation.root / "pack.json", team_pack()), "--command", program("hermes")]
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    answers = {"for later: ": "https://llm.test/v1", "name: ": "large", "has one: ": KEY, "[Y/n] ": "y"}
    with subprocess.Popen([COCKPIT, *words], env=installation.env, start_new_session=True, **streams) as process:
        os.close(theirs)
        screen = ""
        for question, answer in answers.items():
            while not screen.endswith(question):
                screen += os.read(ours, 4096).decode()
            os.write(ours, f"{answer}\n".encode())
    os.close(ours)
    assert (process.returncode, KEY in screen) == (0, False)
    assert KEY in (installation.user_home / ".hermes" / "profiles" / "crew-qa" / ".env").read_text()


@pytest.mark.long
def test_a_founder_uploads_a_pack_sets_it_up_and_upgrades_it_in_a_browser(cockpit, page):
    def preview(pack):
        page.goto(f"{cockpit.url}/teams/")
        assert axe.faults(page) == []
        page.set_input_files("#f-pack", save(cockpit.root / "crew.json", pack))
        page.get_by_role("button", name="Preview").click()

    preview(team_pack())
    page.fill("#f-command", hermes := shlex.quote(str(program("hermes"))))
    expect(page.locator("#hermes-preview")).to_contain_text(f"./crew.json --by founder --command {hermes}")
    assert axe.faults(page) == []
    page.get_by_role("button", name="Install").click()
    expect(page.locator("#member-crew-qa")).to_contain_text("Needs set-up")
    assert axe.faults(page) == []

    page.locator("[data-verb=set-up]").first.click()
    page.fill("#f-endpoint", "https://llm.test/v1")
    page.fill("#f-key", KEY)
    expect(page.locator("#hermes-preview")).to_have_text(
        "cockpit team set-up crew --by founder --endpoint https://llm.test/v1 --key-stdin"
    )
    page.locator("#sheet [type=submit]").click()
    expect(page.locator("#needs-set-up")).to_have_count(0)

    preview(team_pack(shared={"memory": ["Speak up."]}))
    expect(page.locator(".team-changes")).to_contain_text("+ Speak up.")
    assert axe.faults(page) == []
    page.get_by_role("button", name="Update").click()
    expect(page.locator("#memory")).to_contain_text("Speak up.")

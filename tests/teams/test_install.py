"""Installing, upgrading, removing and exporting, on an engine that keeps no files of its own."""

import json

import pytest

from cockpit.teams import installing
from cockpit.teams.proposal import propose
from kanban.actor import OWNER
from kanban.dispatch.agent import Agent
from kanban.errors import RefusalError
from kanban.flow.execute import execute
from kanban.flow.teams import ExportTeam, InstallTeam, RemoveTeam, SetUpTeam, ShowTeam
from kanban.models import Board, Event, Team
from kanban.queries.context import context_for
from kanban.teams import topologies
from kanban.teams.folder import team_folder
from kanban.workspaces.base import Prepared
from profiles.models import Profile, Skill, Variable
from tests.support.board import fresh
from tests.support.programs import SHARED
from tests.teams.packs import agent_pack, install, install_reply, save, team_pack

pytestmark = pytest.mark.usefixtures("board")
KEY = "an-unusual-value-0123456789"


def skill(name, content):
    return {"name": name, "description": "", "content": content}


def skills_of(name):
    return dict(Skill.objects.filter(profile=name).values_list("name", "content"))


def proposal_for(pack, tmp_path):
    return propose(InstallTeam(file=str(save(tmp_path / "newer.json", pack))))


def test_a_pack_gives_a_board_members_skills_memory_routines_and_a_folder(board):
    pack = team_pack()
    pack["members"][1]["pack"] |= {"memory": [{"content": "Small diffs."}], "skills": [skill("recipe", "Use Node.")]}
    team = install(pack)

    assert (team.board.slug, team.board.name, team.memory) == ("crew", "Crew", "Be quiet when idle.")
    assert [(each.profile_id, each.role) for each in team.members.all()] == [
        ("crew-spec", "spec"),
        ("crew-scaffold", "scaffold"),
        ("crew-qa", "qa"),
    ]
    assert sorted(each.name for each in team_folder("crew").iterdir()) == ["TEAM.md", "WORK.md", "reports", "repos"]
    assert team.board.routines.count() == 3
    told = context_for(board.card(board="crew", assignee="crew-scaffold"))
    assert all(text in told for text in ("Works as the crew-scaffold.", "Small diffs.", "Use Node.", "Use the board."))


def test_installing_again_changes_nothing():
    install(team_pack())
    events = Event.objects.count()
    reply = install_reply(team_pack(), engine="command", command="true")
    assert (reply.data["changed"], Event.objects.count()) == (False, events)


def test_a_newer_pack_changes_what_was_not_edited_and_keeps_what_was(tmp_path):
    install(team_pack(skills=[skill(name, "one") for name in ("both", "mine", "theirs", "dropped", "deleted")]))
    Skill.objects.filter(profile="crew-qa", name__in=["both", "mine"]).update(content="edited")
    Skill.objects.filter(profile="crew-qa", name="deleted").delete()
    (team_folder("crew") / "WORK.md").write_text("My notes.")
    skills = [*(skill(name, "two") for name in ("both", "theirs", "deleted", "added")), skill("mine", "one")]
    newer = team_pack(skills=skills, shared={"memory": ["Speak up."]})

    shown = {change.sentence: change.diff for change in proposal_for(newer, tmp_path).differences}
    assert shown["Keep your edit of the skill both of crew-qa, which the pack has otherwise"] == ["- edited", "+ two"]
    assert shown["Update the team's memory"] == ["- Be quiet when idle.", "+ Speak up."]
    assert install(newer).memory == "Speak up."
    assert skills_of("crew-qa") == {"both": "edited", "mine": "edited", "theirs": "two", "added": "two"}
    assert skills_of("crew-spec")["both"] == "two"
    assert "Speak up." in (team_folder("crew") / "TEAM.md").read_text()
    assert (team_folder("crew") / "WORK.md").read_text() == "My notes."
    assert not install_reply(newer).data["changed"]


def test_an_edited_charter_and_a_deleted_routine_outlast_an_upgrade():
    team = install(team_pack())
    (team_folder("crew") / "TEAM.md").write_text("Ours.")
    team.board.routines.first().delete()
    install(team_pack(shared={"memory": ["Speak up."]}))
    assert ((team_folder("crew") / "TEAM.md").read_text(), team.board.routines.count()) == ("Ours.", 2)


def test_a_member_who_joins_runs_like_the_others_and_one_who_leaves_keeps_its_cards(board):
    install(team_pack(), engine="command", command="work --hard")
    card = board.card(board="crew", assignee="crew-spec")
    install_reply(team_pack(roles=("scaffold", "qa", "docs")))
    assert Profile.objects.get(name="crew-docs").command == "work --hard"
    assert [each.role for each in Team.objects.get().members.all()] == ["scaffold", "qa", "docs"]
    leaver = fresh(card).assignee
    assert (leaver.instructions, leaver.changes_code, skills_of("crew-spec")) == ("Works as the crew-spec.", True, {})


def test_a_deleted_member_is_made_anew():
    install(team_pack())
    Profile.objects.get(name="crew-qa").delete()
    assert install(team_pack()).members.count() == 3
    assert skills_of("crew-qa") == {"protocol": "Use the board."}


def test_a_profile_that_is_already_here_joins_as_it_is():
    Profile.objects.filter(name="builder").update(instructions="Mine.")
    install(team_pack(members=[{"role": "Builder", "pack": agent_pack("builder")}]))
    builder = Profile.objects.get(name="builder")
    assert (builder.command, builder.instructions, builder.memberships.get().role) == ("builder", "Mine.", "builder")


def test_a_founder_cannot_be_made_a_member():
    with pytest.raises(RefusalError, match="owner is a founder"):
        install(team_pack(members=[{"role": "qa", "pack": agent_pack("owner")}]))


def test_a_fault_in_the_transaction_leaves_no_row_and_no_folder(monkeypatch, data_folder):
    monkeypatch.setattr(topologies, "set_up", lambda team: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        install(team_pack())
    assert not (Board.objects.filter(slug="crew") or Profile.objects.filter(name="crew-qa"))
    assert not (data_folder / "teams").exists()


def test_a_failed_upgrade_puts_its_files_back(monkeypatch):
    install(team_pack())
    before = (team_folder("crew") / "TEAM.md").read_text()
    monkeypatch.setattr(topologies, "set_up", lambda team: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        install(team_pack(shared={"memory": ["Speak up."]}))
    assert (team_folder("crew") / "TEAM.md").read_text() == before


def test_a_pack_that_changed_after_it_was_shown_is_refused(tmp_path):
    seen = proposal_for(team_pack(), tmp_path).mark
    file = save(tmp_path / "newer.json", team_pack(skills=[skill("other", "Unseen.")]))
    with pytest.raises(RefusalError, match="changed after it was shown"):
        installing.install(InstallTeam(file=str(file), command="true"), OWNER, seen=seen)


def test_removing_keeps_cards_profiles_and_edits_and_the_pack_installs_again(board):
    install(team_pack())
    card = board.card(board="crew", assignee="crew-scaffold")
    Skill.objects.filter(profile="crew-qa").update(content="edited")
    execute(RemoveTeam(slug="crew"), OWNER)

    assert (fresh(card).assignee_id, fresh(card).status) == ("crew-scaffold", "ready")
    assert not (Team.objects.exists() or card.board.routines.exists())
    assert (skills_of("crew-spec"), skills_of("crew-qa")) == ({}, {"protocol": "edited"})
    assert (team_folder("crew") / "WORK.md").exists()
    assert install(team_pack()).board.cards.get() == card


def test_an_export_has_the_edits_and_no_secret_and_installs_as_the_same_team():
    install_reply(team_pack(manifest={"license": "MIT"}), engine="claude", endpoint="https://llm.test", key=KEY)
    Profile.objects.filter(name="crew-qa").update(instructions=f"Sign in with {KEY}.")
    Skill.objects.filter(profile="crew-qa").update(content="edited")
    exported, before = (execute(kind(slug="crew"), OWNER).data for kind in (ExportTeam, ShowTeam))
    assert not any(text in json.dumps(exported) for text in (KEY, "llm.test", "claude"))
    assert exported["manifest"] == {"license": "MIT"}

    execute(RemoveTeam(slug="crew"), OWNER)
    Profile.objects.filter(name__startswith="crew-").delete()
    install(exported, engine="claude")
    assert execute(ShowTeam(slug="crew"), OWNER).data == before
    assert (skills_of("crew-qa"), skills_of("crew-spec")) == ({"protocol": "edited"}, {"protocol": "Use the board."})
    assert Profile.objects.get(name="crew-qa").instructions.startswith("Sign in with ")


def test_members_copy_a_profile_and_a_key_never_follows_to_another_endpoint():
    source = Profile.objects.create(name="source", engine="claude", command="claudy zai", model="large")
    Variable.objects.create(profile=source, name="ANTHROPIC_API_KEY", value=KEY)
    install(team_pack(), copy_from="source")
    assert Profile.objects.get(name="crew-qa").account == source.account

    installing.install(SetUpTeam(slug="crew", agents=["crew-qa"], endpoint="https://other.test"), OWNER)
    assert Profile.objects.get(name="crew-qa").environment == {"ANTHROPIC_BASE_URL": "https://other.test"}
    assert Profile.objects.get(name="crew-spec").environment == {"ANTHROPIC_API_KEY": KEY}


def test_qa_may_start_the_app_on_its_present_engine_only_on_the_teams_board_and_while_there_is_a_team(board):
    def rules(slug, name="crew-qa"):
        run = board.running(board=slug, assignee=name)
        allowed = Agent(run).assignment(Prepared(team_folder("crew")), "").allowed_tools
        board.complete(run)
        return allowed

    install(team_pack())
    installing.install(SetUpTeam(slug="crew", engine="claude"), OWNER)
    assert not Profile.objects.get(name="crew-qa").changes_code
    assert [rules("crew"), rules("main"), rules("crew", "crew-spec")] == [["Bash"], [], []]
    Profile.objects.filter(name="crew-qa").update(engine="codex")
    assert rules("crew") == ["network"]
    execute(RemoveTeam(slug="crew"), OWNER)
    assert rules("crew") == []


def test_a_profile_that_changed_no_code_before_it_joined_still_does_not_once_the_team_is_removed():
    Profile.objects.create(name="crew-qa", engine="command", command="true", changes_code=False)
    install(team_pack())
    assert not install_reply(team_pack()).data["changed"]
    install(team_pack(shared={"memory": ["Newer."]}))
    execute(RemoveTeam(slug="crew"), OWNER)
    assert [profile.name for profile in Profile.objects.filter(changes_code=False)] == ["crew-qa"]


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ({"engine": "command"}, "needs a program to run"),
        ({"command": "say 'this"}, "not valid shell quoting"),
        ({"engine": "hermes", "command": "/nowhere/hermes"}, "There is no program /nowhere/hermes"),
        ({"engine": "codex", "endpoint": "https://llm.test"}, "from its own settings"),
        ({"engine": "claude", "endpoint": "https://me:word@llm.test"}, "holds a password"),
        ({"engine": "claude", "copy_from": "builder"}, "runs on command, not claude"),
        ({"copy_from": "nobody"}, "there is no agent nobody"),
    ],
)
def test_a_choice_that_cannot_work_is_refused(flags, fault):
    with pytest.raises(RefusalError, match=fault):
        install(team_pack(), **flags)
    assert not Team.objects.exists()


@pytest.mark.outside_files
@pytest.mark.parametrize("order", [1, -1])
def test_every_published_pack_and_the_archive_install_side_by_side(order):
    files = [*sorted((SHARED / "data" / "packs").rglob("*.json")), *(SHARED / "data").glob("*.hermes.tar.gz")]
    members = {team.slug: [each.profile_id for each in team.members.all()] for team in map(install, files[::order])}
    assert members == {
        "patch": ["patch"],
        "probe": ["probe"],
        "pair-bench": ["patch", "probe"],
        "road-crew": ["scout", "finders", "pitch"],
        "workbench": ["workbench-spec", "workbench-scaffold", "workbench-smoke"],
        "seed-scribe": ["seed-scribe"],
    }
    assert (list(skills_of("patch")), list(skills_of("seed-scribe"))) == (
        ["handoff-to-probe", "small-diff"],
        ["packet-label"],
    )
    assert not any(install_reply(file).data["changed"] for file in files)

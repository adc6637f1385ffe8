import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import call_command

from kanban.errors import RefusalError
from kanban.folders import home, run_folder
from kanban.importers.export import format, import_export, write_export
from kanban.importers.report import Report
from kanban.models import Attachment, Board, Budget, Card, Event, Installation, PortalBrand, Run
from profiles import people
from profiles.models import Fallback, Profile, Skill, Tenant, TenantUser, Token, Variable
from tests.importers.homes import card_id
from tests.plans.support import planning
from tests.support.cockpit import Cockpit
from tests.support.invariants import check_invariants, everything

SECRET = "dummy-key-that-must-stay-here"


def exported_data():
    rows = {
        label: list(apps.get_model(label).objects.order_by("pk").values(*format.fields_of(label)))
        for label in format.EXPORTED
    }
    rows["profiles.variable"] = [row for row in rows["profiles.variable"] if not row["secret"]]
    paths = [*home().glob("attachments/*/*"), *home().glob("runs/*/*/std*")]
    return rows, {path.relative_to(home()): path.read_bytes() for path in paths}


@pytest.fixture
def busy(board, hermes, move_in):
    """A cockpit with most kinds of row in it."""
    hermes.card(1, "done", title="Größe \u2028 種")
    hermes.run(1)
    hermes.attach(1, "a.bin", bytes(range(256)))
    hermes.write(f"logs/{card_id(1)}.log", b"log \xff\n")
    move_in()
    run = board.running("Worked", locks=["deploy"], input={"a": [1.5, None]})
    board.card("Made by a run", actor=run)
    board.complete(run, cost="0.123456", token_digest=SECRET, seconds=1.25)
    (run_folder(run.id) / "agent").mkdir(parents=True)
    (run_folder(run.id) / "agent/stdout.log").write_text("Output")
    (run_folder(run.id) / "agent/request.json").write_text(SECRET)
    asked = board.card("Asked", assignee="builder", parents=[run.card_id])
    board.do("wormhole", asked, question="Which?", choices=["This", "That"])
    board.do("comment", asked, body="Line one\nline two")
    board.do("discard", board.card("Dropped"))
    Budget.objects.create(board=board.board, measure="dollars", period="day", amount="2.5")
    Variable.objects.create(profile_id="builder", name="API_KEY", value=SECRET)
    Variable.objects.create(profile_id="builder", name="REGION", value="north", secret=False)
    Skill.objects.create(profile_id="builder", name="style", content="As it was there")
    Fallback.objects.create(profile_id="builder", lender_id="writer")
    Token.objects.create(profile_id="owner", name="script", digest=SECRET)
    watcher = User.objects.create(username="watcher", password=SECRET)
    TenantUser.objects.create(user=watcher, tenant=Tenant.objects.create(slug="acme"))
    PortalBrand.objects.create(name="Acme", logo=bytes(range(256)))
    return board


@pytest.fixture
def export_and_empty(busy, settings, tmp_path):
    def run():
        write_export(tmp_path / "export.zip", Report(), written_by="a test")
        call_command("flush", interactive=False)
        settings.COCKPIT_HOME = tmp_path / "empty"
        settings.COCKPIT_HOME.mkdir()
        return tmp_path / "export.zip"

    return run


@pytest.fixture
def unpacked(export_and_empty, tmp_path):
    shutil.unpack_archive(export_and_empty(), tmp_path / "unpacked")
    return tmp_path / "unpacked"


def test_every_model_is_exported_or_left_out_on_purpose():
    assert sorted([*format.EXPORTED, *format.LEFT_OUT]) == sorted(
        model._meta.label_lower for model in apps.get_models()
    )


def test_an_exported_row_needs_nothing_that_is_left_out_and_has_no_field_named_like_a_secret():
    for label in format.EXPORTED:
        for name, field in format.fields_of(label).items():
            assert not field.related_model or field.related_model._meta.label_lower in format.EXPORTED, field
            assert not re.search(r"password|digest|secret_|_secret|(^|_)token($|_)|api_key", name), field
        assert label == "auth.user" or not apps.get_model(label)._meta.many_to_many


def test_the_page_on_the_format_gives_this_version():
    page = (Path(__file__).parents[2] / "docs/export-format.md").read_text()
    assert f'"version": {format.VERSION},' in page


def test_an_export_imports_into_an_empty_folder_as_the_same_data(export_and_empty, board):
    before = exported_data()
    import_export(export_and_empty(), Report())

    assert exported_data() == before
    check_invariants()
    assert not User.objects.get(username="watcher").has_usable_password()
    new = board.card("After the import", assignee="builder")
    assert new.version == Event.objects.last().id > before[0]["kanban.event"][-1]["id"]
    assert board.claim() is None
    board.do("resume")
    assert board.claim().id > before[0]["kanban.run"][-1]["id"]


def test_an_export_holds_no_secret(unpacked):
    content = b"".join(path.read_bytes() for path in unpacked.rglob("*") if path.is_file())
    assert b"north" in content
    assert SECRET.encode() not in content


def test_a_hermes_home_is_still_known_after_the_round_trip(export_and_empty, move_in):
    import_export(export_and_empty(), Report())
    assert move_in().totals() == ""


def test_a_run_that_was_live_is_ended_and_its_card_queued(export_and_empty, board):
    run = board.running()
    import_export(export_and_empty(), Report())
    assert (Card.objects.get(id=run.card_id).status, Run.objects.get(id=run.id).outcome) == ("ready", "reclaimed")
    check_invariants()


def test_a_plan_that_was_being_drafted_is_queued_again(export_and_empty, board):
    run = planning(board, board.card())
    import_export(export_and_empty(), Report())
    assert Run.objects.get(id=run.id).plan.state == "queued"


def test_people_who_are_already_there_are_kept(export_and_empty):
    file = export_and_empty()
    here = people.make_founder("cofounder")
    Profile.objects.create(name="builder", engine="claude")
    Skill.objects.create(profile_id="builder", name="style", content="As it is here")
    Event.objects.create(kind="profile_created", actor="cofounder")

    import_export(file, Report())

    assert Profile.objects.get(is_owner=True) == here
    assert all(each.user.username == each.name for each in Profile.objects.exclude(user=None))
    assert TenantUser.objects.get().user.username == "watcher"
    assert (Profile.objects.get(name="builder").engine, Variable.objects.count()) == ("claude", 0)
    assert Skill.objects.get().content == "As it is here"
    assert all(card.version == card.events.last().id for card in Card.objects.all())


def test_a_folder_with_a_board_is_refused(export_and_empty):
    file = export_and_empty()
    Board.objects.create(slug="mine")
    with pytest.raises(RefusalError, match="with no board"):
        import_export(file, Report())


def test_an_unpacked_export_that_windows_saved_or_an_earlier_version_wrote_is_read(unpacked):
    cards = unpacked / "tables/kanban.card.jsonl"
    cards.write_bytes(b"\xef\xbb\xbf" + cards.read_bytes().replace(b'"handoffs":0,', b"").replace(b"\n", b"\r\n\r\n"))
    import_export(unpacked, Report(), dry_run=True)
    assert not Card.objects.exists()
    import_export(unpacked, Report())
    assert Card.objects.get(id=card_id(1)).title == "Größe \u2028 種"
    assert Attachment.objects.get().path.read_bytes() == bytes(range(256))


def test_a_damaged_export_is_named_and_nothing_is_imported(unpacked, tmp_path):
    cards, before = "tables/kanban.card.jsonl", everything()
    for name, old, new, message in [
        ("manifest.json", b'"version": 1', b'"version": 2', "in version 2 of the export format"),
        ("manifest.json", b"hermes-cockpit-export", b"other", "not something that `cockpit export` wrote"),
        ("manifest.json", b"kanban.link", b"kanban.novelty", "the table kanban.novelty"),
        ("manifest.json", b'"files": 3', b'"files": 4', "it has 3 files"),
        ("manifest.json", b'"kanban.card": 5', b'"kanban.card": 6', "has 5 rows"),
        (cards, b"}\n", b"\n", "card.jsonl, line 1 is not JSON"),
        (cards, b'"lane"', b'"mood"', "the field mood"),
        (cards, b'"priority":0', b'"priority":"high"', "priority 'high', and it must be a whole number"),
        (cards, b"+00:00", b"", "must have a time zone"),
        (cards, card_id(1).encode(), b"../outside", "must be of the form"),
        (cards, b'"status":"done"', b'"status":"dozing"', "known_status"),
        (cards, b'"board_id":"main"', b'"board_id":"absent"', "(?i)foreign key"),
    ]:
        sound = (unpacked / name).read_bytes()
        (unpacked / name).write_bytes(sound.replace(old, new, 1))
        with pytest.raises(RefusalError, match=message):
            import_export(unpacked, Report())
        (unpacked / name).write_bytes(sound)
        assert everything() == before
        assert [path.name for path in home().rglob("*") if path.is_file()] == ["import.lock"]

    whole = (tmp_path / "export.zip").read_bytes()
    for content, message in [(whole[:-100], "is cut short or damaged"), (b"words", "not something that")]:
        (tmp_path / "bad.zip").write_bytes(content)
        with pytest.raises(RefusalError, match=message):
            import_export(tmp_path / "bad.zip", Report())
    assert not Installation.objects.exists()


def test_the_commands_carry_a_served_cockpit_to_another(cockpit, migrated_folder, tmp_path):
    cockpit.agent("builder", "echo Built.")
    card = cockpit.card("Worked", "--assignee", "builder")
    shown = cockpit.wait_for(card, "done")
    file = tmp_path / "boards.zip"
    assert "Exported 1 board, 1 card" in cockpit.run("export", file).stdout
    assert "already exists" in cockpit.run("export", file, status=1).stderr
    assert file.stat().st_mode & 0o077 == 0
    with zipfile.ZipFile(file) as archive:
        assert json.loads(archive.read("tables/kanban.card.jsonl"))["title"] == "Worked"

    other = Cockpit(tmp_path / "other", migrated_folder).serve()
    try:
        other.run("import", file)
        assert other.show(card) == shown | {"workspace": str(other.home / "workspaces/scratch" / card)}
        assert (other.home / f"runs/{shown['runs'][0]['id']}/agent/stdout.log").read_text() == "Built.\n"
        other.run("flow", "resume")
        other.wait_for(other.card("Next", "--assignee", "builder"), "done")
        assert "Traceback" not in other.log
    finally:
        other.close()

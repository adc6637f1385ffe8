import pytest
from django.contrib.auth.models import User

from cockpit.hermes_setup.connecting import connect_folder
from kanban.errors import RefusalError
from kanban.models import Card, Organization
from tests.organization.support import load, role_file, write_organization
from tests.support.git import make_repository
from tests.support.markup import read

CHART, MISMATCHES = "/b/main/organization/", "/b/main/organization/mismatches/"


@pytest.fixture
def founder(board, client):
    client.force_login(User.objects.get(username="owner"))
    return client


def break_contracts(board):
    for role in ("engineering-lead", "engineering-deployer", "engineering-deployer"):
        with pytest.raises(RefusalError):
            board.card(assignee=role)


def test_a_board_with_no_organization_is_told_how_to_load_one(founder):
    assert "cockpit org load DIR --board main" in read(founder.get(CHART)).text
    assert "No handover has broken" in read(founder.get(MISMATCHES)).text
    assert founder.get("/b/absent/organization/").status_code == 404


def test_the_chart_draws_each_role_in_its_domain_with_the_lead_first(board, founder, tmp_path):
    load(board, write_organization(tmp_path / "org", {role_file("marketing-agent"): "title: <b>Bold</b>"}))
    Organization.objects.update(fault="role.yaml, line 2, engine: No.")
    page = read(founder.get(CHART))
    drawn = [each for each in page.find("id", "domain-marketing").values("id") if each.startswith("role-")]
    assert drawn == ["role-marketing-lead", "role-marketing-agent", "role-marketing-copywriter"]
    assert "<b>Bold</b>" in page.find("id", "role-marketing-agent").text
    tester = page.find("id", "role-engineering-tester").text
    assert all(text in tester for text in ("One per ticket", "PASS or FAIL", "browser, debugger", "Changes no code"))
    assert "line 2, engine" in page.find("id", "organization-fault").text
    assert "the program agent was not found" in page.find("id", "organization-missing").text


def test_a_roles_hermes_settings_are_read_as_hermes_reads_them(board, founder, tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "hermes"))
    load(board, engine="hermes", command="true")
    name = "marketing-lead"
    (folder := tmp_path / "hermes/profiles" / name).mkdir(parents=True)
    connect_folder(name, folder)

    def lacks_a_model():
        return f"{name}: Hermes has no model" in read(founder.get(CHART)).find("id", "organization-missing").text

    assert lacks_a_model()
    with (folder / "config.yaml").open("a") as config:
        config.write("model: small\nmodel: large\n")
    assert not lacks_a_model()


def test_a_queue_shows_why_each_card_waits_and_how_to_move_it(board, founder):
    load(board)
    release = {"assignee": "engineering-deployer", "input": {"commit": "abc"}}
    run, first, handed_out = board.running(**release), board.card(**release), board.card(**release, lane="h")
    queue = read(founder.get(CHART)).find("id", "queue-engineering-deployer")
    assert queue.values("id") == [f"queued-{first.id}", f"queued-{handed_out.id}"]
    assert f"is busy with {run.card_id}" in queue.text
    assert queue.values("data-verb") == ["reorder"]
    assert f"cockpit org reorder {handed_out.id} --position 1" in queue.text


def test_each_queue_shows_its_first_ten_and_only_a_global_role_counts_other_boards(board, founder):
    load(board)
    board.do("create-board", slug="other")
    given = {"input": {"commit": "abc", "goal": "Sell"}}
    tests = [board.card(assignee="engineering-tester", priority=number % 2, **given) for number in range(12)]
    board.card(assignee="engineering-tester", board="other", **given)
    release = board.card(assignee="engineering-deployer", board="other", **given)
    page = read(founder.get(CHART))
    queue = page.find("id", "queue-engineering-tester")
    assert queue.values("id") == [f"queued-{card.id}" for card in (*tests[1::2], *tests[:8:2])]
    assert "and 2 more" in queue.text
    assert page.find("id", "queue-engineering-deployer").values("id") == [f"queued-{release.id}"]


def test_mismatches_are_counted_by_role_and_field(board, founder):
    load(board)
    break_contracts(board)
    page = read(founder.get(MISMATCHES))
    roles = [each for each in page.values("id") if each.startswith("mismatches-")]
    assert roles == ["mismatches-engineering-deployer", "mismatches-engineering-lead"]
    cells = [each.text for each in page.find("id", roles[0]).walk() if each.tag == "td"]
    assert cells == ["Input", "commit", "is missing", "2"]


@pytest.mark.parametrize("workspace", ["worktree", "scratch"])
def test_the_button_starts_one_card_whose_proposal_waits_for_review(board, founder, tmp_path, workspace):
    repo = make_repository(tmp_path / "shop")
    board.do("set-board", slug="main", repository=str(repo) if workspace == "worktree" else "", reviews_changes="off")
    load(board, write_organization(repo.path / "org"))
    with pytest.raises(RefusalError, match="nothing to go on"):
        board.do("propose-contracts")
    break_contracts(board)
    section = read(founder.get(MISMATCHES)).find("id", "mismatches-engineering-deployer")
    form = read(founder.get(section.find("data-verb", "propose-contracts").attributes["hx-get"])).form_data()
    assert founder.post("/do/propose-contracts/", form).status_code < 400
    with pytest.raises(RefusalError, match="already proposing"):
        board.do("propose-contracts", role="engineering-deployer")

    card = Card.objects.get()
    assert (card.assignee_id, card.workspace_kind) == ("studio-orchestrator", workspace)
    assert '"commit" is missing' in card.body and "engineering-lead" not in card.body
    assert board.complete(board.claim()).status == "review"

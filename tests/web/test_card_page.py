from django.core.files.uploadedfile import SimpleUploadedFile

from cockpit.founder.lanes import way_to_a_card
from kanban.attachments import MAX_BYTES
from kanban.flow.registry import commands
from kanban.models import Attachment, Card, Event, Plan, Run
from tests.support.board import fresh
from tests.support.markup import read

IN_PLACE = {"HX-Request": "true"}


def upload(founder, card, key="", **contents):
    files = [SimpleUploadedFile(name, content) for name, content in contents.items()]
    return founder.post(f"/c/{card.id}/attach/", {"file": files, "_key": key}, headers=IN_PLACE)


def test_an_inline_edit_has_one_field_and_changes_nothing_else(board, founder):
    card = board.card("Before", body="Details.", priority=3, tenant="acme", verify="true")
    pencil = read(founder.get(f"/c/{card.id}/")).find("data-edit", "title")
    data = read(founder.get(pencil.attributes["hx-get"], headers=IN_PLACE)).form_data()
    assert [name for name in data if not name.startswith(("_", "csrf"))] == ["title", "id"]
    refused = read(founder.post("/do/edit/", data | {"title": " "}, headers=IN_PLACE), 400).form_data()
    assert refused.keys() == data.keys()
    founder.post("/do/edit/", refused | {"title": "After"}, headers=IN_PLACE)
    card = fresh(card)
    assert (card.title, card.body, card.priority, card.tenant_id, card.verify) == (
        "After",
        "Details.",
        3,
        "acme",
        "true",
    )


def test_a_file_of_the_largest_size_is_kept_once_and_a_larger_one_stops_the_whole_upload(board, founder):
    card, largest = board.card(), bytes(range(256)) * (MAX_BYTES // 256)
    refused = upload(founder, card, small=b"fine", large=largest + b"!")
    assert "large is over the limit of 25 MiB" in refused.text and not Attachment.objects.exists()
    assert upload(founder, card).status_code == 400
    assert [upload(founder, card, "once", large=largest, empty=b"").status_code for _ in range(2)] == [200, 200]
    assert [
        each.path.read_bytes() == content for each, content in zip(card.attachments.all(), (largest, b""), strict=True)
    ] == [True] * 2
    page = read(founder.get(f"/c/{card.id}/"))
    assert "large" in page.find("id", "attachments").text and "owner attached large." in page.find("id", "history").text


def test_lane_h_is_read_only_through_its_files_and_plans_too(board, founder):
    card = board.card()
    upload(founder, card, notes=b"Keep me.")
    plan = Plan.objects.create(board=card.board, card=card, title="A plan", state="waiting")
    Card.objects.update(lane="h")
    number, events = card.attachments.get().id, Event.objects.count()
    attempts = [("detach", {"attachment": each}) for each in (number, f" +0{number}", f"{number}.0")]
    attempts += [
        (verb, {"plan": name})
        for verb, command in commands().items()
        if command.writes and "plan" in [each.flag for each in command.parameters()]
        for name in (plan.id, card.id)
    ]
    answers = [founder.post(f"/do/{verb}/", data) for verb, data in attempts] + [upload(founder, card, more=b"")]
    assert {(each.status_code, "read-only" in each.text) for each in answers} == {(403, True)}
    assert Event.objects.count() == events


def test_the_lane_check_knows_every_way_that_a_command_names_a_card():
    only_named = ("parent", "created-card")
    unchecked = [
        (verb, each.flag)
        for verb, command in commands().items()
        for each in command.parameters()
        if command.writes and (each.name.endswith(("_id", "_ids")) or "card" in (each.arg.picks, each.flag))
        if each.flag not in only_named and not way_to_a_card(each)
    ]
    assert unchecked == []


def test_the_picker_finds_cards_of_the_same_board_by_title(board, founder):
    board.do("create-board", slug="other")
    here, wanted = board.card("Invoice export"), board.card("Invoice <b>totals</b> 請求書")
    board.card("Invoice elsewhere", board="other")
    for text in ("invo", "", wanted.id):
        page = read(founder.get("/pick/", {"q": text, "near": here.id}))
        assert page.values("data-value") == [wanted.id] and "<b>totals</b>" in page.text
    assert "No card matches" in founder.get("/pick/", {"q": '"\0*', "near": "\0"}).text


def test_a_card_shows_the_results_of_its_sub_cards_and_its_handoff(board, founder):
    run = board.running()
    part = board.card("A part", actor=run, assignee="writer")
    Card.objects.filter(id=part.id).update(status="done", summary="Wrote three pages.")
    board.do("comment", run.card_id, actor=run, body='review-required handoff: {"changed_files": ["a.py"]}')
    page = read(founder.get(f"/c/{run.card_id}/"))
    assert "Wrote three pages." in page.find("id", "results").text and "a.py" in page.find("id", "handoff").text


def test_a_card_with_many_long_runs_stays_a_small_page(board, founder):
    card = board.settle(board.running(), error="x" * 1_000_000)
    run = card.runs.get()
    for _ in range(40):
        run.id = None
        run.save()
    assert Run.objects.count() == 41
    assert len(founder.get(f"/c/{card.id}/").content) < 100_000

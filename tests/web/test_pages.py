from datetime import UTC, datetime, timedelta

from django.utils import timezone

from kanban.models import Board, Budget, Card, Landing, Machine
from profiles.models import Cooldown, Profile
from tests.support.board import fresh
from tests.support.markup import read


def press(client, page, label):
    """Opens the form of the button with this label, and returns its address and what it would send."""
    button = next(each for each in page.walk() if each.tag == "button" and each.text == label)
    return button.attributes["hx-get"], read(client.get(button.attributes["hx-get"])).form_data()


def test_the_workbench_puts_each_card_in_its_bucket(board, founder):
    done = board.complete(board.running())
    planner = board.running()
    handed_out = board.card(actor=planner, assignee="writer")
    Card.objects.filter(id=handed_out.id).update(lane="h", status="done")
    Card.objects.filter(id=board.card(assignee="writer").id).update(status="done", reworks=done)
    pool, held, theirs, asked, gone = (board.card() for _ in range(5))
    stranded = board.card(assignee="builder", parents=[gone.id])
    board.do("start", held)
    board.do("start", theirs, actor=board.cofounder)
    board.do("wormhole", asked, question="Which?")
    board.do("discard", gone)
    page = read(founder.get("/"))
    found = {key: page.find("data-bucket", key).values("data-card") for key in page.values("data-bucket")}
    expected = {"wormholes": asked, "stranded": stranded, "held": held, "finalize": done, "pool": pool}
    assert found == {key: [card.id] for key, card in expected.items()}


def test_giving_up_offers_retry_another_profile_and_discard(board, founder):
    card = board.settle(board.running(max_retries=1), error="It broke.")
    page = read(founder.get("/")).find("data-card", card.id)
    assert [each.text for each in page.walk() if each.tag == "button"] == ["Retry", "Another profile", "Discard"]
    founder.post(*press(founder, page, "Discard"))
    assert fresh(card).cancelled


def test_a_choice_becomes_the_answer(board, founder):
    card = board.card(assignee="builder")
    board.do("wormhole", card, question="Which?", choices=["Red & blue", "Green"])
    founder.post(*press(founder, read(founder.get("/")), "Red & blue"))
    assert (card.wormholes.get().note, fresh(card).status) == ("Red & blue", "ready")


def test_text_stays_text_on_every_page(board, founder):
    hostile = "<img src=x> `<i>` [a](javascript:alert(1)) ![b](https://example.com/b.png)"
    run = board.running(hostile, body=f"**Bold** {hostile}", tenant="acme")
    board.do("comment", run.card_id, body=hostile)
    board.do("wormhole", run.card_id, actor=run, question=hostile, choices=[hostile])
    board.settle(run, error=hostile, denied=[hostile])
    for path in ("/", "/b/main/", "/b/main/?lane=t", "/t/", f"/c/{run.card_id}/", f"/do/edit/?id={run.card_id}"):
        page = read(founder.get(path)).find("id", "page")
        assert "<img src=x>" in page.text, path
        assert not page.values("src") and not any("javascript" in link for link in page.values("href")), path
    assert "<strong>Bold</strong>" in founder.get(f"/c/{run.card_id}/").text


def test_a_comment_is_queued_until_the_agent_has_it(board, founder):
    run = board.running()
    board.do("comment", run.card_id, body="Use blue.")
    assert "Queued" in read(founder.get(f"/c/{run.card_id}/")).find("id", "comments").text
    board.do("heartbeat", run.card_id, actor=run)
    assert "Queued" not in read(founder.get(f"/c/{run.card_id}/")).find("id", "comments").text


def test_a_claim_is_shown_apart_from_what_the_system_saw(board, founder):
    run = board.running(verify="make test")
    seen = {"verify_command": "make test", "verify_passed": False, "verify_output": "2 failed"}
    board.complete(run, "All tests pass.", denied=["Bash(rm)"], lender="writer", **seen)
    page = read(founder.get(f"/c/{run.card_id}/"))
    claimed, observed, runs = (page.find("id", part).text for part in ("claimed", "observed", "runs"))
    assert "All tests pass." in claimed and "All tests pass." not in observed
    assert "Verify failed" in observed and "2 failed" in observed
    assert all(words in runs for words in ("Cost unknown", "Bash(rm)", "lent by writer", "Failed verification"))
    assert "dispatcher saw the verify command fail." in page.find("id", "history").text


def test_after_rework_the_evidence_is_that_of_the_follow_ups_run(board, founder):
    Profile.objects.filter(name="builder").update(requires_review=True)
    seen = {"verify_command": "make test", "verify_passed": True}
    card = board.complete(board.running(verify="make test"), verify_output="first", **seen)
    board.do("request-changes", card, reason="Again.")
    board.complete(board.claim(), verify_output="second", **seen)
    assert "second" in read(founder.get(f"/c/{card.id}/")).find("id", "observed").text


def test_a_card_says_why_it_waits_and_names_its_relatives(board, founder):
    parent = board.card("Comes first")
    child = board.card("Comes second", assignee="builder", parents=[parent.id])
    page = read(founder.get(f"/c/{child.id}/"))
    assert f"It waits for {parent.id} (triage)" in page.find("id", "waiting").text
    assert "Comes first" in page.find("id", "parents").text
    assert "Comes second" in read(founder.get(f"/c/{parent.id}/")).find("id", "children").text
    founder.post(*press(founder, page, "Unlink"))
    assert fresh(child).status == "ready"


def test_a_held_card_gives_its_folder_and_the_solve_line(board, founder, tmp_path):
    card = board.card(workspace=f"dir:{tmp_path}")
    board.do("start", card)
    page = read(founder.get(f"/c/{card.id}/"))
    assert page.values("data-copy") == [str(tmp_path), f"cockpit flow solve {card.id} --by owner"]
    assert "solve" not in page.values("data-verb")


def test_an_unpushed_merge_offers_push(board, founder):
    card = board.complete(board.running())
    Card.objects.update(has_changes=True, commit="a" * 40, merged_commit="a" * 40)
    Landing.objects.create(card=card, state="merged", commit="a" * 40, merge_commit="b" * 40, pushed=False)
    assert "and not pushed" in read(founder.get(f"/c/{card.id}/")).find("id", "landing").text
    founder.post(*press(founder, read(founder.get("/")), "Push"))
    assert card.jobs.filter(kind="push").exists()


def test_times_are_in_the_founders_zone(board, founder):
    card = board.card()
    Card.objects.update(created_at=datetime(2025, 3, 1, 23, 30, tzinfo=UTC))
    Profile.objects.filter(name="owner").update(time_zone="Asia/Tokyo")
    assert "2 Mar 2025, 08:30" in founder.get(f"/c/{card.id}/").text


def test_pages_say_when_the_dispatcher_is_down_or_paused(board, founder):
    assert read(founder.get("/")).find("id", "banners").text.strip() == ""
    Machine.objects.update(seen_at=None)
    board.do("pause")
    banners = read(founder.get("/usage/")).find("id", "banners")
    assert "dispatcher is down" in banners.text and banners.values("data-verb") == ["resume"]


def test_usage_shows_unknown_cost_and_its_buttons_act_on_the_right_row(board, founder):
    board.complete(board.running(), cost="1.5", input_tokens=1200)
    board.complete(board.running(assignee="writer"))
    board.do("budget", measure="runs", amount="5", profile="writer", period="month")
    until = timezone.now() + timedelta(hours=1)
    Cooldown.objects.create(account=Profile.objects.get(name="writer").account, until=until, reason="429")
    page = read(founder.get("/usage/"))
    assert "at least $1.50" in page.find("id", "by-board").text
    assert "builder10s1,200$1.50writer10sunknownunknown" in page.find("id", "by-profile").text
    founder.post(*press(founder, page, "Remove"))
    founder.post(*press(founder, page, "Try again now"))
    assert not Budget.objects.exists() and not Cooldown.objects.exists()


def test_an_empty_cockpit_offers_the_demo_and_the_set_up(board, founder):
    Board.objects.all().delete()
    page = read(founder.get("/")).find("id", "page")
    assert (page.values("data-verb"), page.values("href").count("/setup/")) == (["demo", "create-board"], 1)

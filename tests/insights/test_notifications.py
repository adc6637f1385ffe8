import json
import subprocess
import sys
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.utils import timezone

from kanban.actor import OWNER
from kanban.errors import ForbiddenError, NotFoundError, UsageError
from kanban.jobs import notify
from kanban.jobs.runner import run_job
from kanban.models import Destination, Event, Job, Landing, Outcome, Receipt
from kanban.notifications import needs, sending
from kanban.visits import newest_event
from profiles.models import Profile
from tests.insights.services import SECRET
from tests.support.cockpit import free_port


def turn():
    """Each job's next turn, once the burst is over."""
    Event.objects.update(created_at=F("created_at") - notify.QUIET)
    for job in list(Job.objects.filter(kind__startswith="notify").order_by("-id")):
        run_job(job)


def ask(board, title="Pick a colour", question="Red or blue?"):
    run = board.running(title)
    board.do("wormhole", run.card_id, actor=run, question=question)
    return board.settle(run)


@pytest.fixture
def hook(board, webhook):
    board.do("add-destination", name="hook", url=webhook.url)
    return webhook


def test_a_question_is_sent_once_with_a_link_to_its_card(board, hook, settings):
    settings.COCKPIT_URL = "https://cockpit.example.com"
    card = ask(board)
    turn()
    turn()
    assert [(each["title"], each["message"]) for each in hook.received] == [
        ("Question: Pick a colour", f"Red or blue?\n\nBoard main: https://cockpit.example.com/c/{card.id}/")
    ]


def test_each_kind_of_need_is_told(board, hook):
    board.settle(board.running("Flaky", max_retries=1), failure=Outcome.CRASHED, error="Out of memory")
    turn()
    board.complete(board.running("Report"))
    turn()
    Profile.objects.filter(name="writer").update(requires_review=True)
    board.complete(board.running("Essay", assignee="writer"))
    turn()
    document = {"title": "Launch", "cards": [{"key": "a", "title": "First", "assignee": "builder"}]}
    board.do("propose-plan", actor=board.cofounder, board="main", document=document)
    turn()
    assert hook.titles == ["Gave up: Flaky", "Done: Report", "Review: Essay", "Plan: Launch"]
    assert "Out of memory" in hook.received[0]["message"]
    assert needs.count_for("owner") == 4


def test_a_merge_that_fails_is_told(shop, hook):
    card = shop.approved("echo 12 > price.txt")
    (shop.root / "the shop" / "price.txt").write_text("edited by hand\n")
    assert shop.merge(card).state == Landing.State.FAILED
    turn()
    assert hook.titles == ["Merge failed: Change the shop"]


def test_what_needs_nobody_is_not_told(board, hook):
    board.do("collapse", ask(board, "Answered meanwhile"), actor=board.cofounder)
    board.do("wormhole", board.card("My own question"), question="Why?")
    Profile.objects.filter(name="writer").update(requires_review=True)
    board.do("set-board", slug="main", reviewer="reviewer")
    assert board.complete(board.running("An agent reviews it", assignee="writer", priority=2000)).status == "review"
    board.do("create-board", slug="old")
    board.do("wormhole", board.card(board="old"), actor=board.cofounder, question="Put away?")
    board.do("archive-board", slug="old")
    turn()
    assert hook.received == []
    assert Destination.objects.get().cursor == newest_event()


def test_each_founder_has_their_own_kinds_and_destinations(board, hook, mailbox):
    board.do("add-destination", actor=board.cofounder, name="mail", url=mailbox.url)
    board.do("set-notifications", actor=board.cofounder, finalize="off")
    board.do("set-notifications", wormhole="off")
    board.complete(board.running("Report"))
    ask(board)
    turn()
    assert hook.titles == ["Done: Report"]
    assert [mail["Subject"] for mail in mailbox.received] == ["Question: Pick a colour"]
    assert (needs.count_for("owner"), needs.count_for("cofounder")) == (1, 1)
    with pytest.raises(NotFoundError):
        board.do("remove-destination", name="mail")
    with pytest.raises(ForbiddenError):
        board.do("add-destination", actor=board.running(), name="mine", url=hook.url)


def test_a_burst_is_waited_out_and_sent_as_one_message_most_urgent_first(board, hook, monkeypatch):
    done = [board.complete(board.running(f"Report {number}")) for number in range(10)]
    asking = ask(board)
    with monkeypatch.context() as patch:
        patch.setattr(timezone, "now", lambda: asking.moved_at)
        patch.setattr(notify, "LONGEST_WAIT", timedelta(days=1))
        run_job(Job.objects.get(kind="notify"))
    assert hook.received == []
    turn()
    (sent,) = hook.received
    assert sent["title"] == "11 things need you"
    assert sent["message"].startswith(f"Question: Pick a colour (main)\nhttp://127.0.0.1:8470/c/{asking.id}/")
    assert sum(card.id in sent["message"] for card in done) == 7
    assert "And 3 more" in sent["message"]


def test_a_failing_service_retries_and_holds_up_or_repeats_no_other(board, hook, mailbox):
    board.do("add-destination", name="mail", url=mailbox.url)
    hook.status = 500
    ask(board)
    turn()
    turn()
    assert "500" in Destination.objects.get(name="hook").error
    assert Job.objects.get(failures=2).due_at > timezone.now()
    assert Event.objects.filter(kind="notifications_failed").count() == 1
    hook.status = 200
    turn()
    assert (len(hook.received), len(mailbox.received)) == (1, 1)
    assert not Destination.objects.exclude(error="").exists()


def test_nothing_is_sent_while_another_machine_is_sending_it(board, hook):
    ask(board)
    Destination.objects.update(sending_until=timezone.now() + timedelta(minutes=10))
    turn()
    assert hook.received == []
    Destination.objects.update(sending_until=timezone.now())
    turn()
    assert len(hook.received) == 1


def test_a_cards_text_stays_text_in_mail_and_chat(board, hook, mailbox):
    board.do("add-destination", name="mail", url=mailbox.url)
    ask(board, "请审查 <b>it</b>", "<!channel> @everyone [pay](https://example.com)\nBcc: other@example.com \x1b[2J")
    turn()
    (mail,), (posted,) = mailbox.received, hook.received
    assert mail["Subject"] == "Question: 请审查 \u2039b\u203ait\u2039/b\u203a"
    assert mail["Bcc"] is None
    for live in ("<!channel>", "@everyone", "](", "\x1b"):
        assert live not in posted["message"]
        assert live not in mail.get_body().get_content()


def test_the_url_is_never_shown_stored_elsewhere_or_logged(board, founder, caplog):
    url = f"json://someone:{SECRET}@127.0.0.1:{free_port()}/{SECRET}"
    shown = [founder.post("/notifications/add/preview/", {"name": "hook", "url": url})]
    shown.append(founder.post("/notifications/add/", {"name": "No Good", "url": url}))
    shown.append(founder.post("/notifications/add/", {"name": "hook", "url": f"nothing://{SECRET}"}))
    shown.append(founder.post("/notifications/add/", {"name": "hook", "url": url}))
    assert [response.status_code for response in shown] == [200, 400, 400, 200]
    board.do("test-destination", name="hook")
    ask(board)
    turn()
    destination, listed = Destination.objects.get(), board.do("notifications", actor=OWNER)
    assert destination.url == url
    assert destination.error in listed.text and "Connection error" in destination.error
    shown.append(founder.get("/notifications/"))
    stored = [list(model.objects.values()) for model in (Event, Job, Receipt)]
    assert SECRET not in repr([stored, listed, caplog.text, [(each.content, each.headers) for each in shown]])


def test_an_error_that_quotes_the_url_is_masked():
    assert sending._masked("Token Xoxb@123 refused for room", "slack://xoxb%40123/room") == "Token …@123 refused for …"


@pytest.mark.parametrize("url", ["hello", "https://", "slack://", "json://[", "json://127.0.0.1:port/"])
def test_a_url_that_cannot_be_used_is_refused(board, url):
    with pytest.raises(UsageError, match="Apprise cannot use"):
        board.do("add-destination", name="hook", url=url)
    assert not Job.objects.exists()


def test_a_test_is_sent_once_and_history_is_not(board, webhook):
    ask(board)
    board.do("add-destination", name="hook", url=webhook.url)
    board.do("test-destination", name="hook")
    turn()
    turn()
    assert webhook.titles == ["A test from Hermes Cockpit"]


def test_a_founder_who_can_no_longer_sign_in_is_told_nothing(board, hook):
    User.objects.filter(username="owner").update(is_active=False)
    ask(board)
    turn()
    assert hook.received == []


def test_with_no_destination_there_is_no_job_and_apprise_is_not_loaded(board, hook):
    board.do("remove-destination", name="hook")
    ask(board)
    assert not Job.objects.filter(kind__startswith="notify").exists()
    script = "import django, sys; django.setup(); import cockpit.urls; from kanban.flow.registry import commands; "
    script += "commands(); sys.exit('apprise' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_browser_gets_the_count_and_what_is_new_since_its_cursor(board, founder, tenant):
    ask(board, "Before")
    first = founder.get("/notifications/news/?after=").json()
    assert (first["count"], first["message"]) == (1, None)
    card = ask(board, "After")
    second = json.loads(founder.get(f"/notifications/news/?after={first['cursor']}").content)
    assert second["message"] == {"title": "Question: After", "body": "Red or blue?", "path": f"/c/{card.id}/"}
    assert founder.get(f"/notifications/news/?after={second['cursor']}").json()["message"] is None
    assert founder.get(f"/notifications/news/?after={'9' * 30}").json()["count"] == 2
    assert tenant.get("/notifications/news/").status_code == 403

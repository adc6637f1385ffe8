import pytest
from django.contrib.auth.models import User

from kanban.models import Card, Event
from profiles.models import Fallback, Profile
from tests.support.board import fresh


def test_users_get_their_role_and_a_link(cli):
    cli("user", "create", "founder", "--founder")
    cli("user", "create", "guest", "--tenant", "acme")
    assert Profile.objects.get(name="founder").is_owner
    assert User.objects.get(username="guest").tenant_user.tenant_id == "acme"
    assert "/login/link_" in cli("user", "link", "guest").out
    assert "already a user" in cli("user", "create", "guest", "--founder", status=1).err
    assert "one of --founder and --tenant" in cli("user", "create", "nobody", status=2).err
    assert "is empty" in cli("user", "create", "nobody", "--founder", "--password-stdin", status=2).err
    cli("user", "delete", "guest")
    assert [user.username for user in User.objects.all()] == ["founder"]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["new", "--engine", "command"], 2, "needs a command"),
        (["new", "--engine", "command", "--command", "'open"], 2, "shell quoting"),
        (["new", "--engine", "claude", "--env", "KEY"], 2, "NAME=VALUE"),
        (["new", "--engine", "claude", "--fallback", "bulder"], 1, "Did you mean builder"),
        (["cofounder", "--engine", "claude", "--fallback", "cofounder"], 2, "itself"),
    ],
)
def test_a_bad_profile_is_refused_whole(cli, board, flags, status, message):
    before = cli("profile", "list", "--json").json
    assert message in cli("profile", "create", *flags, status=status).err
    assert cli("profile", "list", "--json").json == before


def test_deleting_a_profile_stops_its_runs_and_loses_no_card_or_history(cli, board):
    done, run = board.complete(board.running()), board.running()
    handed_out = board.card(assignee="builder", lane="h", parents=[run.card_id])
    board.do("set-board", slug="main", reviewer="builder")
    history = list(Event.objects.values_list("id", flat=True))

    assert cli("profile", "delete", "builder", "--json").json["pooled"] == [run.card_id, handed_out.id]

    assert fresh(run).stopped_by == "owner"
    assert board.settle(run).in_pool
    assert (fresh(handed_out).in_pool, fresh(handed_out).lane) == (True, "q")
    assert (fresh(done).status, done.runs.get().profile, fresh(board.board).reviewer) == ("done", "builder", None)
    assert Event.objects.filter(id__in=history).count() == len(history)
    for card in Card.objects.all():
        assert card.events.get(kind="assigned").payload["previous"] == "builder"
        assert card.version == card.events.last().id


def test_work_in_review_keeps_its_summary_and_is_taken_up_by_its_new_owner(cli, board):
    Profile.objects.filter(name="builder").update(requires_review=True)
    card = board.complete(board.running())
    cli("profile", "delete", "builder")
    assert (card.status, fresh(card).in_pool, fresh(card).summary) == ("review", True, "Done.")
    board.do("assign", card, to="writer")
    board.do("promote", card)
    run = board.claim()
    assert (run.card_id, run.profile, run.engine) == (card.id, "writer", "command")


def test_deleting_a_lender_stops_the_run_on_its_engine_and_keeps_the_owner(cli, board):
    Fallback.objects.create(profile_id="builder", lender_id="writer")
    card = board.card(assignee="builder")
    Card.objects.update(tried=["builder"])
    run = board.claim()
    assert run.lender == "writer"
    cli("profile", "delete", "writer")
    assert (fresh(run).stopped_by, fresh(card).assignee_id, fresh(card).status) == ("owner", "builder", "ready")


def test_a_founder_goes_with_their_user_and_the_owner_stays(cli, board):
    held = board.card()
    board.do("start", held, actor=board.cofounder)
    cli("user", "delete", "cofounder")
    assert fresh(held).in_pool
    for group in ("user", "profile"):
        assert "is the owner" in cli(group, "delete", "owner", status=1).err
    assert [user.username for user in User.objects.all()] == ["owner"]

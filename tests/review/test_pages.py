import re

import pytest
from django.contrib.auth.models import User

from kanban.lifecycle.events import update
from kanban.models import Board
from profiles.models import Tenant, TenantUser
from tests.support.git import make_repository


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "shop")


@pytest.fixture
def card(board, repo):
    board.do("set-board", slug="main", repository=str(repo), base_branch="main", default_workspace="worktree")
    card, base = board.card(), repo.head()
    repo.git("checkout", "-b", "lane")
    commit = repo.commit({f"file{number:03}.txt": f"<b>{number}</b>\n" for number in range(201)})
    update(card, status="review", base_branch="main", base_commit=base, commit=commit, has_changes=True)
    return card


@pytest.fixture
def founder(client, board):
    client.force_login(User.objects.get(username="owner"))
    return client


def test_only_founders_reach_these_pages(client, board, card, repo):
    run = board.running()
    lines = f"/c/{card.id}/diff/{card.base_commit}/{card.commit}/0/0/"
    logs = [f"/c/{run.card_id}/runs/{run.id}/{rest}" for rest in ("", "follow/", "raw/")]
    urls = ["/setup/", "/setup/try-commands/", "/setup/try-engines/", f"/c/{card.id}/diff/", lines, *logs]
    assert {client.get(url).status_code for url in urls} == {302}
    user = User.objects.create_user("customer")
    TenantUser.objects.create(user=user, tenant=Tenant.objects.create(slug="acme"))
    client.force_login(user)
    assert {client.get(url).status_code for url in urls} == {403}


def test_many_files_come_in_pages_and_lines_stay_text(founder, card):
    first, second = (founder.get(f"/c/{card.id}/diff/?page={number}").text for number in (1, 2))
    assert (first.count("data-path="), second.count("data-path=")) == (200, 1)
    assert "&lt;b&gt;200&lt;/b&gt;" in second
    lazy = re.findall(r'hx-get="(/c/[^"]+)"', first)[-1]
    assert "&lt;b&gt;199&lt;/b&gt;" in founder.get(lazy).text
    assert founder.get(lazy.replace("/199/", "/201/")).status_code == 404


def test_a_card_of_lane_h_is_offered_no_verdict(founder, card):
    assert '<span data-needs="approve">' in founder.get(f"/c/{card.id}/diff/").text
    update(card, lane="h")
    assert '<span data-needs="approve" hidden>' in founder.get(f"/c/{card.id}/diff/").text


def test_a_page_with_no_diff_says_why(founder, board, card, repo):
    assert "Nothing has been committed" in founder.get(f"/c/{board.card().id}/diff/").text
    assert "does not work in a worktree" in founder.get(f"/c/{board.card(workspace='scratch').id}/diff/").text
    repo.path.rename(repo.path.with_name("moved"))
    page = founder.get(f"/c/{card.id}/diff/").text
    assert "There is no git repository at" in page
    assert 'data-verb="approve"' not in page


def test_an_incomplete_set_up_form_is_explained(founder, repo):
    for url in ("/setup/try-commands/", "/setup/try-engines/"):
        assert "--engine is required" in founder.post(url, {"repository": str(repo)}).text
    assert "There is no folder" in founder.get("/setup/", {"repository": "/no\0where"}).text
    assert Board.objects.count() == 1

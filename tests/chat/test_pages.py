"""The chat's pages, and the other pages while a turn is live."""

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from kanban.models import Conversation, Message
from profiles.models import Tenant, TenantUser
from tests.chat.support import begin, drafted, end, turn


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def founder(board):
    return signed_in(User.objects.get(username="owner"))


def test_what_is_said_stays_text_and_only_real_cards_become_links(board, founder):
    card, chat = board.card("<i>Logo</i>"), begin(board, "<script>one()</script>")
    link = f'[{card.id}](https://example.com/{card.id} "> {card.id}")'
    end(turn(board), f"<img src=x> {link} and {card.id}, not t_00000000.")

    html = founder.get(f"/chat/{chat}/").text
    assert not any(markup in html for markup in ("<script>one", "<img src=x", "<i>Logo", "/c/t_00000000/"))
    assert html.count(f'<a class="id" data-drawer href="/c/{card.id}/">') == 1
    assert f'href="https://example.com/{card.id}"' in html


def test_a_refused_message_says_why_and_stores_nothing(board, founder):
    answer = founder.post("/chat/send/", {"board": "main", "agent": "writer", "message": "a" * 32_001})
    assert "the limit is 32,000" in answer.json()["refusal"] and not Conversation.objects.exists()


def test_a_draft_waits_on_the_workbench_and_leads_to_its_chat(board, founder):
    plan = drafted(board, title="Invoices")["plan"]
    assert f'href="/plans/{plan}/"' in founder.get("/").text
    assert founder.get(f"/plans/{plan}/", follow=True).redirect_chain[-1][0] == Conversation.objects.get().url


def test_a_live_turn_is_listed_with_the_other_runs_and_leads_to_its_chat(board, founder):
    chat = begin(board, "Invoices")
    turn(board)
    for path in ("/", "/agents/"):
        assert f'href="/chat/{chat}/" dir="auto">Chat: Invoices</a>' in founder.get(path).text
    for path in ("/b/main/", "/b/main/chat/", "/usage/", "/insights/", "/boards/", "/b/main/report/"):
        assert founder.get(path).status_code == 200


def test_a_handed_out_card_has_no_chat_of_its_own(board, founder):
    card = board.card(assignee="builder", lane="h")
    assert "Chat about the ticket above it" in founder.get(f"/c/{card.id}/chat/").text


def test_a_tenant_sees_nothing_of_a_chat_about_their_ticket(board):
    card, user = board.card("Logo", tenant="acme"), User.objects.create_user("customer")
    TenantUser.objects.create(user=user, tenant=Tenant.objects.get(slug="acme"))
    tenant = signed_in(user)
    drafted(board, card.id, title="Between us")
    chat, reply = Conversation.objects.get(), Message.objects.last()

    for path in (chat.url, f"{chat.url}reply/{reply.id}/", f"/c/{card.id}/chat/", "/b/main/chat/"):
        assert tenant.get(path).status_code == 403
    assert tenant.post("/chat/send/", {"chat": chat.id, "message": "Hello"}).status_code == 403
    portal = tenant.get("/t/").text
    assert "Logo" in portal and "Between us" not in portal and "/chat/" not in portal


def test_a_longer_chat_costs_its_page_no_further_query(board, founder):
    def queries():
        end(turn(board), f"See {board.card().id}.")
        with CaptureQueriesContext(connection) as captured:
            founder.get(f"/chat/{chat}/")
        board.do("say", chat=chat, message="More.")
        return len(captured)

    chat = begin(board)
    assert len({*[queries() for _ in range(4)][1:]}) == 1

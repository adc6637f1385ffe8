"""Nothing is created, changed or linked until a founder confirms the revision that they saw."""

import pytest

from kanban.errors import RefusalError
from kanban.lifecycle.relations import related_to
from kanban.models import Card, Comment, Conversation, Link, Message, Plan, PlanRevision, Relation
from profiles.models import Variable
from tests.chat.support import begin, drafted, end, turn
from tests.support.board import fresh
from tests.support.invariants import check_invariants, everything


def confirm(board, draft, **more):
    return Card.objects.get(id=board.do("confirm-ticket", **draft, **more).data["task_id"])


def test_confirming_makes_the_ticket_and_its_links_once(board):
    first, similar = board.card("Billing"), board.card("Receipts")
    fields = {"title": "Invoices", "body": "As PDF.", "wanted": "A download.", "context": "Asked often.", "priority": 3}
    draft = drafted(board, **fields, parents=[first.id], related=[similar.id])
    assert (Card.objects.count(), Link.objects.count(), Relation.objects.count()) == (2, 0, 0)

    card, chat = confirm(board, draft), Conversation.objects.get()
    assert {name: getattr(card, name) for name in fields} == fields
    assert (card.in_pool, card.created_by, card.source, chat.card) == (True, "owner", f"chat {chat.id}", card)
    assert Link.objects.get(child=card).parent == first and Card.objects.get(related_to(card.id)) == similar
    assert Plan.objects.get().state == "accepted"
    with pytest.raises(RefusalError, match="already accepted"):
        confirm(board, draft)
    assert Card.objects.count() == 3
    check_invariants()


def test_only_the_revision_that_was_shown_can_be_confirmed(board):
    shown = drafted(board, title="Invoices", body="As PDF.")
    newer = drafted(board, Conversation.objects.get().id, title="Invoices and receipts")
    with pytest.raises(RefusalError, match="is at revision 2, by writer, and not 1"):
        confirm(board, shown)
    card = confirm(board, newer)
    assert (card.title, card.body) == ("Invoices and receipts", "As PDF.")


def test_starting_gives_the_ticket_to_the_orchestrator_in_the_same_step(board):
    draft, before = drafted(board, title="Invoices"), everything()
    with pytest.raises(RefusalError, match="give the board an orchestrator"):
        confirm(board, draft, start=True)
    assert everything() == before

    board.do("set-board", slug="main", orchestrator="builder")
    card = confirm(board, draft, start=True)
    assert (card.status, card.assignee_id) == ("ready", "builder")
    check_invariants()


def test_a_started_ticket_still_waits_for_its_parents(board):
    board.do("set-board", slug="main", orchestrator="builder")
    assert confirm(board, drafted(board, title="Invoices", parents=[board.card().id]), start=True).status == "todo"


def test_a_parent_that_was_discarded_meanwhile_refuses_the_whole_draft(board):
    parent = board.card()
    draft = drafted(board, title="Invoices", parents=[parent.id])
    board.do("discard", parent)
    before = everything()
    with pytest.raises(RefusalError, match="was discarded"):
        confirm(board, draft)
    assert everything() == before

    board.do("edit-draft", **draft, parents=[""])
    assert not confirm(board, draft | {"revision": 2}).parent_links.exists()


@pytest.mark.parametrize(
    ("ticket", "fault"),
    [
        ({"body": "No title."}, "needs a title"),
        ({"title": "A", "related": ["t_00000000"]}, "There is no card t_00000000"),
        ({"title": "A", "steer": "Faster."}, "no work to steer yet"),
        ({"title": "A", **dict.fromkeys(("body", "wanted", "context"), "語" * 30_000)}, "larger than the limit"),
    ],
)
def test_a_faulty_proposal_is_refused_so_that_the_agent_can_mend_it(board, ticket, fault):
    begin(board)
    run = turn(board)
    with pytest.raises(RefusalError, match=fault):
        board.do("propose-ticket", actor=run, **ticket)
    assert board.do("propose-ticket", actor=run, title="Mended").data["revision"] == 1


def test_a_cycle_or_a_link_to_itself_is_refused_when_it_is_proposed(board):
    card = board.card()
    child = board.card(parents=[card.id])
    board.do("say", chat=card.id, message="Wait for that.", agent="writer")
    run = turn(board)
    for links, fault in (({"parents": [child.id]}, "cycle"), ({"related": [card.id]}, "itself")):
        with pytest.raises(RefusalError, match=fault):
            board.do("propose-ticket", actor=run, **links)


def test_a_confirmed_change_reaches_the_run_of_a_ticket_at_work(board):
    working = board.running("Invoices", body="As PDF.")
    card = working.card
    draft = drafted(board, card.id, title="Invoices", body="As CSV.", steer="Drop the PDF library.")
    assert PlanRevision.objects.get().document == {"ticket": {"body": "As CSV.", "steer": "Drop the PDF library."}}
    assert (fresh(card).body, fresh(working).stopped_by, Comment.objects.count()) == ("As PDF.", "", 0)

    confirm(board, draft)
    board.settle(working)
    told = board.do("show", card, actor=board.claim()).data["worker_context"]
    assert "> As CSV." in told and "owner (founder) commented:\n> Drop the PDF library." in told
    check_invariants()


def test_a_new_priority_or_relation_does_not_disturb_the_work(board):
    working, other = board.running(), board.card()
    assert confirm(board, drafted(board, working.card_id, priority=0, related=[other.id])).priority == 0
    assert (fresh(working).stopped_by, Relation.objects.count()) == ("", 1)


def test_a_draft_does_not_overwrite_an_edit_that_was_made_after_it(board):
    card = board.card(body="First.")
    draft = drafted(board, card.id, body="The agent's.")
    board.do("edit", card, body="A founder's.")
    with pytest.raises(RefusalError, match="was changed after revision 1"):
        confirm(board, draft)

    board.do("edit-draft", **draft)
    assert confirm(board, draft | {"revision": 2}).body == "The agent's."


def test_a_turn_that_outlasts_the_confirmation_proposes_a_change_and_no_second_ticket(board):
    begin(board)
    run = turn(board)
    first = board.do("propose-ticket", actor=run, title="Invoices").data
    card = confirm(board, {"plan": first["plan_id"], "revision": 1})
    with pytest.raises(RefusalError, match="would change nothing"):
        board.do("propose-ticket", actor=run, title="Invoices")

    second = board.do("propose-ticket", actor=run, title="Invoices", body="As PDF.").data
    end(run)
    assert confirm(board, {"plan": second["plan_id"], "revision": 1}) == card == Card.objects.get()


def test_a_draft_is_a_plan_that_can_be_shown_accepted_or_rejected(board):
    dropped = drafted(board, title="Invoices", wanted="A download.")
    assert "Wanted result: A download." in board.do("show-plan", plan=dropped["plan"]).text
    with pytest.raises(RefusalError, match="edit-draft"):
        board.do("edit-plan", **dropped, document="[{title: Other}]")
    board.do("reject-plan", plan=dropped["plan"])
    assert not Card.objects.exists()

    board.do("accept-plan", **drafted(board, Conversation.objects.get().id, title="Receipts"))
    assert list(Card.objects.values_list("title", "wanted")) == [("Receipts", "")]


def test_a_tenant_does_not_see_the_title_that_the_agent_wrote_until_it_is_shared(board):
    chat = begin(board, tenant="acme")
    end(turn(board))
    card = confirm(board, drafted(board, chat, title="Invoices"))
    assert (card.tenant_id, card.title_shared) == ("acme", False)


def test_secrets_are_masked_in_messages_and_drafts(board):
    Variable.objects.create(profile_id="builder", name="API_KEY", value="open-sesame-1234", secret=True)
    chat = begin(board, "Use open-sesame-1234 here.")
    end(turn(board))
    drafted(board, chat, title="Keys", context="It is open-sesame-1234.")
    assert Message.objects.first().text == "Use [secret] here."
    assert "sesame" not in str({name: rows for name, rows in everything().items() if name != "Variable"})

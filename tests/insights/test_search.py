import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kanban.models import Card, Comment
from kanban.search import find, index


def titles(text, **options):
    return [hit.card.title for hit in find(text, **options)]


def test_titles_bodies_comments_and_summaries_are_found_with_where_they_matched(board):
    board.card("Walrus feeding")
    board.card("Second", body="Ask the walrus keeper.")
    board.do("comment", board.card("Third"), body="The walrus is asleep.")
    board.complete(board.running("Fourth"), "Fed the walrus.")
    board.card("Unrelated")
    assert [(hit.card.title, hit.where, hit.snippet.text) for hit in find("walrus")] == [
        ("Walrus feeding", "title", ""),
        ("Fourth", "summary", "Fed the walrus."),
        ("Third", "comment", "The walrus is asleep."),
        ("Second", "body", "Ask the walrus keeper."),
    ]


def test_the_summary_of_an_earlier_run_is_still_found(board):
    card = board.complete(board.running(), "Tried the pelican route.")
    board.do("reopen", card, reason="Again")
    board.complete(board.claim(), "Went by road.")
    assert [(hit.card, hit.snippet.text) for hit in find("pelican")] == [(card, "Tried the pelican route.")]


@pytest.mark.parametrize(
    ("title", "typed", "marked"),
    [
        ("Reconcile the ledger", "r", "<mark>R</mark>econcile the ledger"),
        ("Reconcile the ledger", "ledg recon", "<mark>Recon</mark>cile the <mark>ledg</mark>er"),
        ("Crème brûlée", "CREME brul", "<mark>Crème</mark> <mark>brûl</mark>ée"),
        ("Resume the build", "re\u0301sume\u0301", "<mark>Resume</mark> the build"),
        ("Проверить отчёт", "провер", "<mark>Провер</mark>ить отчёт"),
        ("修复登录页面的错误", "登录", "修复<mark>登录</mark>页面的错误"),
        ("新しいAPIキーを作る", "api キー", "新しい<mark>API</mark><mark>キー</mark>を作る"),
        ("데이터베이스를 고치기", "베이스", "데이터<mark>베이스</mark>를 고치기"),
        ("แก้ไขหน้าเข้าสู่ระบบ", "ระบบ", "แก้ไขหน้าเข้าสู่<mark>ระบบ</mark>"),
        ("Fix src/app/main_loop.py", "main_loop.py", "Fix src/app/<mark>main</mark>_<mark>loop</mark>.<mark>py</mark>"),
        ("NOT <b>bold</b> OR", 'NOT "bold', "<mark>NOT</mark> &lt;b&gt;<mark>bold</mark>&lt;/b&gt; OR"),
    ],
)
def test_a_title_is_found_and_marked(board, title, typed, marked):
    board.card(title)
    board.card("Other 录登")
    assert [hit.title.html for hit in find(typed)] == [marked]


def test_an_unspaced_word_is_found_anywhere_in_a_long_body(board):
    board.card("Long", body="文" * 394 + "数据库迁移" + "字" * 5000)
    (hit,) = find("数据库迁移")
    assert "<mark>数据库迁移</mark>" in hit.snippet.html
    assert len(hit.snippet.text) < 200


def test_an_id_finds_its_card_whole_cut_short_or_in_an_address(board):
    card = board.card()
    board.card("Mentions it", body=f"See {card.id}")
    for typed in (card.id, card.id.upper(), card.id[:8], card.id[2:], f"https://example.com/c/{card.id}/"):
        assert (find(typed)[0].card, find(typed)[0].where) == (card, "id")


def test_the_closest_title_comes_first_and_archived_cards_after_live_ones(board):
    for title in ("Pay tax", "Pay tax for March", "Tax: pay it", "Pay tax for April"):
        card = board.card(title)
    board.do("discard", card)
    assert titles("pay tax") == ["Pay tax", "Pay tax for March", "Tax: pay it", "Pay tax for April"]
    assert titles("pay tax", limit=1) == ["Pay tax"]


def test_a_small_board_is_searched_past_a_large_one_and_an_archived_one_only_by_name(board):
    board.do("create-board", slug="main-2")
    board.do("comment", board.card("Small", board="main-2"), body="ledger")
    Card.objects.bulk_create(Card(board_id="main", title="Big", body="ledger", created_by="owner") for _ in range(400))
    assert titles("ledger", board="main-2") == ["Small"]
    assert titles("ledger", board="main", limit=3) == ["Big"] * 3
    board.do("archive-board", slug="main-2")
    assert (titles("small"), titles("small", board="main-2")) == ([], ["Small"])


def test_edits_and_deletions_reach_the_index_whoever_makes_them(board):
    card = board.card("Heron")
    Comment.objects.bulk_create([Comment(card=card, author="owner", body="egret")])
    Card.objects.update(title="Stork")
    assert (titles("heron"), titles("stork"), titles("egret")) == ([], ["Stork"], ["Stork"])
    Comment.objects.all().delete()
    assert titles("egret") == []
    card.delete()
    assert entries() == []


def entries():
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM search_entry")
        return cursor.fetchall()


def test_a_change_of_status_leaves_the_index_alone(board):
    card = board.card()
    board.card()
    before = entries()
    board.do("start", card)
    Card.objects.get(id=card.id).save()
    assert entries() == before


@pytest.mark.django_db(transaction=True)
def test_the_index_is_rebuilt_once_after_its_triggers_were_lost(board):
    index.remove_triggers()
    board.do("comment", board.card("Written meanwhile 会议记录"), body="osprey")
    assert titles("meanwhile") == []
    index.install()
    assert len(titles("meanwhile") + titles("osprey", board="main") + titles("记录")) == 3
    with CaptureQueriesContext(connection) as queries:
        index.install()
    assert all(query["sql"].startswith("SELECT") for query in queries)


@pytest.mark.sqlite_only
@pytest.mark.django_db(transaction=True)
def test_the_index_survives_a_vacuum_and_a_remade_table(board):
    first, *_ = (board.card(title) for title in ("Alpha", "Beta", "Gamma"))
    first.delete()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
    assert titles("gamma") == ["Gamma"]
    with connection.schema_editor() as editor:
        editor._remake_table(Card)
    index.install()
    board.card("Delta")
    assert titles("delta") + titles("beta") == ["Delta", "Beta"]


def test_any_text_is_a_valid_query(board):
    board.card("Plain words")
    syntax = st.lists(st.sampled_from([*"\"'*^:(){}+-\\&|!<>%_ \0\ud800\ue000²ǅⅧ会", "NEAR", "AND", "a", "t_"])).map(
        "".join
    )

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(st.text() | syntax)
    def check(text):
        assert len(find(text)) <= 1

    check()
    assert titles("(plain) * -- words:") == ["Plain words"]


def test_the_verb_lists_hits_with_their_snippets(board):
    card = board.card("Invoice", body="Send it to acme.")
    reply = board.do("search", text="acme")
    assert reply.text == f"{card.id}  triage      main  Invoice\n    body: Send it to acme."
    assert [(each["id"], each["matched"]) for each in reply.data] == [(card.id, "body")]
    assert board.do("search", text="nothing").text == "No card matches."

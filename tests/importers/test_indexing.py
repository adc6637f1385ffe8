import pytest

from kanban.importers import indexing
from kanban.jobs.runner import run_job
from kanban.models import Job
from kanban.search.index import dialect
from tests.importers.homes import card_id


def found(word):
    return [entry[:2] for entry in dialect().newest([word], 1, "default", in_title=False, limit=10)]


@pytest.mark.parametrize("size", ["small", pytest.param("large", marks=pytest.mark.sqlite_only)])
def test_what_is_imported_can_be_searched(move_in, hermes, board, monkeypatch, size):
    hermes.card(1, "done", title="Aardvark")
    hermes.run(1, summary="Bittern")
    hermes.comment(1, "Capybara")
    if size == "large":
        monkeypatch.setattr(indexing, "LARGE", 0)

    move_in()

    if size == "large":
        assert found("aardvark") == []
        run_job(Job.objects.get(kind="index_imported"))
    assert not Job.objects.filter(kind="index_imported").exists()
    assert found("aardvark") + found("capybara") == [(card_id(1), "card"), (card_id(1), "comment")]
    assert (card_id(1), "run") in found("bittern")
    later = board.card("Dugong", board="default")
    assert found("dugong") == [(later.id, "card")]

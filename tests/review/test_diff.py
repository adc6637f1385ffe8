import os
from html import unescape

import pytest
from django.utils.html import strip_tags

from cockpit.review.highlight import highlighted, visible_path
from kanban.lifecycle.events import update
from kanban.models import Landing
from kanban.workspaces import diff
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.diff import Row, compare, rows_of
from kanban.workspaces.repository import Repository
from tests.support.git import make_repository

POEM = "".join(f"line {number}\n" for number in range(1, 41))


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "shop", {"poem.txt": POEM, "old.txt": "gone\n", "run.sh": "true\n"})


@pytest.fixture
def card(board, repo):
    board.do("set-board", slug="main", repository=str(repo), base_branch="main", default_workspace="worktree")
    card = board.card()
    update(card, branch="lane", base_branch="main", base_commit=repo.head())
    repo.git("checkout", "-b", "lane")
    return card


def work(card, repo, files):
    repo.git("checkout", "lane")
    update(card, commit=repo.commit(files), has_changes=True)


def on_main(repo, files):
    repo.git("checkout", "main")
    return repo.commit(files)


def paths(card, **options):
    return [change.path for change in compare(card, **options).changes]


def rows(card, repo, start=0):
    [change] = compare(card).changes
    return rows_of(Repository(repo.path), change, start)


def test_a_card_with_no_commit_has_no_diff(card):
    assert compare(card) is None


def test_every_kind_of_change_is_listed_with_its_counts(card, repo):
    (repo.path / "run.sh").chmod(0o755)
    work(card, repo, {"poem.txt": None, "verse.txt": POEM + "end\n", "old.txt": None, "a.png": b"\x89\0", "empty": ""})
    listed = {c.path: (c.status, c.old_path, c.binary, c.added, c.removed, c.new_mode) for c in compare(card).changes}
    assert listed == {
        "a.png": ("added", "a.png", True, 0, 0, "100644"),
        "empty": ("added", "empty", False, 0, 0, "100644"),
        "old.txt": ("deleted", "old.txt", False, 0, 1, ""),
        "run.sh": ("modified", "run.sh", False, 0, 0, "100755"),
        "verse.txt": ("renamed", "poem.txt", False, 1, 0, "100644"),
    }


def test_odd_file_names_keep_their_own_lines(card, repo):
    names = ["-p", ":(top)x", "*", "a b\tc\n.txt", '<b>é".py', os.fsdecode(b"caf\xe9")]
    work(card, repo, {name: f"number {number}\n" for number, name in enumerate(names)})
    found = {c.path: rows_of(Repository(repo.path), c)[0][0].text for c in compare(card).changes}
    assert found == {name: f"number {number}" for number, name in enumerate([*names[:-1], "caf\\xe9"])}
    assert visible_path(names[3]) == "a b␉c␊.txt"


def test_rows_carry_the_line_numbers_of_both_sides(card, repo):
    work(card, repo, {"poem.txt": POEM.replace("line 2\n", "++ b/x\n@@ -9 +9 @@\n").removesuffix("\n")})
    found, more = rows(card, repo)
    assert found[1:6] == [
        Row("context", "line 1", 1, 1),
        Row("removed", "line 2", 2, None),
        Row("added", "++ b/x", None, 2),
        Row("added", "@@ -9 +9 @@", None, 3),
        Row("context", "line 3", 3, 4),
    ]
    assert (found[-2], found[-1].kind, more) == (Row("added", "line 40", None, 41), "note", False)


def test_a_huge_file_comes_in_pages_and_a_huge_line_is_clipped(card, repo, monkeypatch):
    work(card, repo, {"big.txt": "x" * 100_000 + "\n" + "".join(f"{n}\n" for n in range(2, 20_001))})
    first, more = rows(card, repo)
    assert (len(first), more, first[0].clipped, len(first[0].text)) == (diff.PAGE_ROWS, True, True, diff.MAX_LINE_BYTES)
    last, more = rows(card, repo, 20_000 - diff.PAGE_ROWS)
    assert (last[-1], more) == (Row("added", "20000", None, 20_000), False)
    monkeypatch.setattr(diff, "MAX_FILE_BYTES", 1000)
    assert "too large" in rows(card, repo)[0][0].text


def test_work_that_others_merged_does_not_show(card, repo):
    work(card, repo, {"parents.txt": "from the parent card\n"})
    parent = card.commit
    work(card, repo, {"mine.txt": "mine\n"})
    on_main(repo, {"theirs.txt": "theirs\n"})
    assert paths(card) == ["mine.txt", "parents.txt"]
    repo.git("merge", "--no-edit", parent)
    assert paths(card) == ["mine.txt"]

    repo.git("merge", "--no-edit", card.commit)
    Landing.objects.create(card=card, commit=card.commit, state="merged", merge_commit=repo.head())
    repo.git("branch", "-D", "lane")
    assert paths(card) == ["mine.txt"]


def test_the_diff_outlives_a_fast_forward_and_the_user_switching_branches(card, repo):
    work(card, repo, {"mine.txt": "mine\n"})
    repo.git("branch", "--force", "main", "lane")
    repo.git("checkout", "--orphan", "elsewhere")
    assert paths(card) == ["mine.txt"]


def test_since_the_last_review_shows_the_rework_and_not_the_base_that_was_merged_in(board, card, repo):
    work(card, repo, {"first.txt": "1\n", "mistake.txt": "2\n"})
    update(card, reviewed_commit=card.commit)
    on_main(repo, {"theirs.txt": "theirs\n"})
    repo.git("checkout", "lane")
    repo.git("merge", "--no-edit", "main")
    work(card, repo, {"mistake.txt": None, "second.txt": "3\n"})
    assert paths(card) == ["first.txt", "second.txt"]
    assert paths(card, since_review=True) == ["mistake.txt", "second.txt"]
    assert compare(card, since_review=True).base_moved
    follow_up = board.card()
    update(follow_up, reworks=card)
    assert paths(follow_up) == paths(card)


def test_reading_runs_no_configured_program_and_writes_nothing(card, repo, tmp_path):
    work(card, repo, {"poem.txt": POEM + "end\n"})
    (repo.path / ".git/info/attributes").write_text("* diff=own\n")
    for setting in ("diff.external", "diff.own.command", "diff.own.textconv"):
        repo.git("config", setting, f"touch {tmp_path}/ran; cat")
    before = {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}
    assert rows(card, repo)[0][-1] == Row("added", "end", None, 41)
    assert not (tmp_path / "ran").exists()
    assert {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")} == before


def test_a_commit_that_has_gone_is_explained(card):
    update(card, commit="1" * 40)
    with pytest.raises(WorkspaceError, match="may have been deleted"):
        compare(card)


def test_highlighting_spans_lines_keeps_the_text_and_shows_what_is_invisible():
    lines = ["def f():", '    """<b>', "", '    def"""', "x = 1 # \u202e\x1b\r"]
    markup = highlighted("a.py", [Row("added", line, None, 1) for line in lines])
    assert [unescape(strip_tags(line)) for line in markup] == [*lines[:-1], "x = 1 # <U+202E>␛␍"]
    assert markup[0].startswith('<span class="tok-keyword">def</span>')
    assert markup[3] == '<span class="tok-string">    def&quot;&quot;&quot;</span>'

"""A card's worktree before and after a run. Each step first looks at what is there, so any can be repeated."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from django.db.models import Max
from django.utils import timezone

from kanban.lifecycle.events import update
from kanban.models import Card, Landing, Outcome, Question, Result, Run
from kanban.transaction import write
from kanban.workspaces import commits, setting_aside, travel
from kanban.workspaces.base import Prepared, Snapshot, WorkspaceError
from kanban.workspaces.bases import CARD_BRANCHES, Base, base_of
from kanban.workspaces.checkout import Checkout, clear_stale_locks
from kanban.workspaces.location import is_hands_off, location
from kanban.workspaces.repository import Repository, repository_of
from kanban.workspaces.sources import sources

_SET_UP = "cockpit-set-up"
_CONFLICTS = "cockpit-conflicts"


def prepare(card: Card) -> Prepared:
    if card.reviews:
        return _prepare_review(card, card.reviews)
    work, repository = card.original, repository_of(card)
    base = base_of(card, repository)
    if work.needs_catch_up or not work.branch or repository.is_clone:
        base.fetch()
    tip = base.tip()
    with repository.lock():
        if not work.branch:
            # Stored before the branch is made, so that a crash cannot leave one that no card knows.
            branch = f"{CARD_BRANCHES}{work.id}/{timezone.now():%Y%m%d%H%M%S}"
            with write(quietly=True):
                # Two workers may each be making a ticket's, for the cards under it.
                work.refresh_from_db(fields=["branch", "base_commit"])
                if not work.branch:
                    update(work, branch=branch, base_branch=base.branch, base_commit=tip)
        checkout, private = save_work(work, repository, tip)
        if travel.take_up(work, checkout, private):
            checkout.note(_SET_UP).unlink(missing_ok=True)
        if work.needs_catch_up:
            _merge(card, checkout, tip, f"Merge {base.branch} into {work.id}", private)
        _merge_sources(card, checkout, base, private)
        checkout.copy_in(private)
        with write(quietly=True):
            update(work, needs_catch_up=False, base_branch=base.branch)
        if is_hands_off(card):
            setting_aside.mark_start(checkout)
        conflicts = sorted({*commits.files_with_markers(checkout, tip), *_untold_conflicts(work, checkout)})
        # Setup would fail on a manifest with markers in it, and hold back the only one who can mend that.
        prepared = Prepared(location(card), not conflicts and _needs_setup(card, checkout), _conflict_notes(conflicts))
    if repository.is_clone:
        travel.hand_in_start(work, checkout, private)
    return prepared


def mark_set_up(card: Card) -> None:
    Checkout(repository_of(card), location(card)).note(_SET_UP).write_text(card.board.setup, encoding="utf-8")


def snapshot(card: Card) -> Snapshot | None:
    """None for a card that was stopped before it had a worktree."""
    work = card.original
    if not work.branch:
        return None
    repository = repository_of(card)
    tip = base_of(card, repository).tip()
    with repository.lock():
        checkout, private = save_work(work, repository, tip)
        commit = checkout.head()
    if repository.is_clone:
        commit = travel.hand_in(work, checkout, private)
    fork = repository.attempt("merge-base", tip, commit).text or tip
    changed = commits.changed_files(repository, fork, commit)
    return Snapshot(commit, fork, bool(changed), changed)


def unresolved_conflicts(card: Card, run: Run) -> str:
    """Why the committed work is not finished, if it is not. A conflict in a binary or deleted file has no markers."""
    checkout = Checkout(repository_of(card), location(card))
    marked = commits.files_with_markers(checkout, card.original.base_commit)
    return _conflict_notes(sorted({*marked, *([] if run.engine else _untold_conflicts(card.original, checkout))}))


def has_unshared_state(card: Card, run: Run) -> bool:
    """Whether the run's worktree holds what its branch on the remote does not: work, or a note of conflicts."""
    if not (card.original.branch and location(card).exists()):
        return False
    if not run.commit:
        return True
    finished = run.result == Result.COMPLETED and not run.stopped_by
    try:
        return not finished and bool(_untold_conflicts(card.original, Checkout(repository_of(card), location(card))))
    except WorkspaceError:
        return True


@contextmanager
def detached_checkout(card: Card, commit: str, path: Path) -> Iterator[Path]:
    """A checkout that lasts for the block. A whole one that a crash left is reused: a check may still run in it."""
    checkout = Checkout(repository_of(card), path)
    try:
        _detach_at(card, checkout, commit)
        yield path
    finally:
        with checkout.repository.lock():
            checkout.remove()


def save_work(work: Card, repository: Repository, tip: str) -> tuple[Checkout, list[str]]:
    """The card's checkout, with everything in it committed, and the files that never are. Needs the lock."""
    checkout, ref = Checkout(repository, location(work)), f"refs/heads/{work.branch}"
    clear_stale_locks(repository.git_folder / f"{ref}.lock")
    if not repository.resolve(ref):
        if work.commit and not repository.resolve(work.commit):
            raise WorkspaceError(
                f"The repository {repository.path} has neither branch {work.branch} nor its commit "
                f"{work.commit[:12]}. Bring the branch back, or discard {work.id}."
            )
        repository.git("update-ref", ref, work.commit or repository.resolve(work.base_commit) or tip)
    is_new = checkout.ensure(ref, work.branch)
    private, message = private_files(work, repository, tip), f"{work.title}\n\nCard: {work.id}"
    if not is_new:  # Git would read every file again, as they are no older than its index.
        commits.commit_everything(checkout, work.branch, message, private)
    commits.forget_private(checkout, tip, message, private)
    setting_aside.put_back(work, checkout)
    return checkout, private


def private_files(card: Card, repository: Repository, commit: str) -> list[str]:
    """The board's `copy_files`, less any that git carries anyway."""
    names = card.board.copy_files if repository.shared else []
    return [name for name in names if not repository.git("ls-tree", commit, "--", *commits.literal([name]))]


def _prepare_review(card: Card, reviewed: Card) -> Prepared:
    checkout = Checkout(repository_of(card), location(card))
    _detach_at(reviewed, checkout, reviewed.commit or base_of(reviewed, checkout.repository).tip(), afresh=True)
    return Prepared(location(card), _needs_setup(card, checkout))


def _detach_at(card: Card, checkout: Checkout, commit: str, *, afresh: bool = False) -> None:
    repository = checkout.repository
    repository.obtain(commit)
    if not repository.resolve(commit):
        raise WorkspaceError(f"The repository {repository.path} has no commit {commit[:12]}. Fetch or restore it.")
    with repository.lock():
        checkout.ensure(commit)
        moved = checkout.head() != commit
        if moved:
            checkout.note(_SET_UP).unlink(missing_ok=True)
        if moved or afresh:
            checkout.git("checkout", "--quiet", "--force", "--detach", commit)
            if checkout.git("clean", "--force", "--force", "-d"):
                checkout.note(_SET_UP).unlink(missing_ok=True)
        checkout.copy_in(private_files(card, repository, commit))


def _needs_setup(card: Card, checkout: Checkout) -> bool:
    note = checkout.note(_SET_UP)
    return bool(card.board.setup) and not (note.exists() and note.read_text(encoding="utf-8") == card.board.setup)


def _merge_sources(card: Card, checkout: Checkout, base: Base, private: list[str]) -> None:
    repository, merged = checkout.repository, list[Card]()
    for source in sources(card):
        commit = _commit_of(source, checkout, base)
        repository.obtain(commit)
        if not repository.resolve(commit):
            raise WorkspaceError(
                f"{card.id} builds on {source.id}, whose commit {commit[:12]} is not in {repository.path}. "
                "Restore it, or unlink the two cards."
            )
        ask = partial(_ask_once, card, source, merged, repository)
        _merge(card, checkout, commit, f"Merge {source.id} into {card.original.id}", private, ask)
        merged.append(source)


def _commit_of(source: Card, checkout: Checkout, base: Base) -> str:
    """Work that was squashed is taken in the form in which it reached the base."""
    squashed = Landing.objects.filter(card=source, commit=source.commit, state=Landing.State.MERGED).exclude(url="")
    landing = squashed.first()
    if landing is None or checkout.repository.contains(checkout.head(), source.commit):
        return source.commit
    return checkout.repository.resolve(landing.merge_commit) or base.tip()


def _merge(
    card: Card,
    checkout: Checkout,
    commit: str,
    message: str,
    private: list[str],
    question: Callable[[list[str]], str] = lambda conflicts: "",
) -> None:
    """A conflict is left for the agent, unless there is a `question` to put to a founder first."""
    if checkout.repository.contains(checkout.head(), commit):
        return
    if conflicts := commits.start_merge(checkout, commit):
        if text := question(conflicts):
            commits.abandon_merge(checkout)
            raise WorkspaceError(text)
        newest_run = Run.objects.filter(card=card).aggregate(newest=Max("id", default=0))["newest"]
        files = sorted({*conflicts, *_untold_conflicts(card.original, checkout)})
        draft = checkout.note(f"{_CONFLICTS}.new")
        draft.write_text(json.dumps({"run": newest_run, "files": files}))
        draft.replace(checkout.note(_CONFLICTS))
    checkout.note(_SET_UP).unlink(missing_ok=True)
    commits.conclude_merge(checkout, message, private)


def _ask_once(card: Card, source: Card, merged: list[Card], repository: Repository, conflicts: list[str]) -> str:
    opening = f"The work of {source.id} ({source.commit[:12]}) conflicts with "
    answered = Question.objects.filter(wormhole__card=card, wormhole__closed_at__isnull=False)
    if answered.filter(text__startswith=opening).exists():
        return ""
    rivals = [other.id for other in merged if _touches(repository, other, conflicts)]
    others = f"that of {', '.join(rivals)}" if rivals else f"what {card.id} already has from its base or its runs"
    return (
        f"{opening}{others}, in: {_listed(conflicts)}. "
        f"Collapse this to have the owner of {card.id} resolve it, or reopen one of those cards first."
    )


def _touches(repository: Repository, card: Card, files: list[str]) -> bool:
    return not set(files).isdisjoint(commits.changed_files(repository, card.base_commit, card.commit))


def _untold_conflicts(work: Card, checkout: Checkout) -> list[str]:
    """Those of our merges, until a run has finished knowing of them, or has sent them back to the card's owner."""
    note = checkout.note(_CONFLICTS)
    if not note.exists():
        return []
    noted = json.loads(note.read_text())
    since = Run.objects.filter(card__in=[work, *work.follow_ups.all()], id__gte=noted["run"])
    return [] if since.filter(outcome__in=[Outcome.COMPLETED, Outcome.VERIFY_FAILED]).exists() else noted["files"]


def _conflict_notes(files: list[str]) -> str:
    if not files:
        return ""
    return (
        f"A merge left conflicts in: {_listed(files)}. Edit each of these so that it keeps the intent of both sides, "
        "and remove every conflict marker. Where a file has no markers, one side deleted it or it is binary: "
        "check that the right version is there. You need not run git."
    )


def _listed(files: list[str]) -> str:
    return ", ".join(files[:50]) + (f" and {len(files) - 50} more" if len(files) > 50 else "")

"""Committing and merging in a checkout of ours. The caller holds the repository's lock."""

import re
from pathlib import Path

from kanban.workspaces.checkout import Checkout
from kanban.workspaces.removal import remove_tree
from kanban.workspaces.repository import Repository

_MERGING = "cockpit-merging"
_HALF_DONE = ("rebase-merge", "rebase-apply", "sequencer", "CHERRY_PICK_HEAD", "REVERT_HEAD")


def literal(names: list[str]) -> list[str]:
    return [f":(literal){Path(name)}" for name in names]


def commit_everything(checkout: Checkout, branch: str, message: str, private: list[str]) -> None:
    """Leaves the checkout clean and on its branch, with all that was there, whatever state it was left in."""
    repository, ref = checkout.repository, f"refs/heads/{branch}"
    if checkout.note(_MERGING).exists():
        abandon_merge(checkout)
    for name in _HALF_DONE:
        remove_tree(checkout.note(name))
    strayed = repository.current_branch(checkout.path) != branch
    if strayed:
        # Detached, so that no other branch gets our commit.
        checkout.git("update-ref", "--no-deref", "HEAD", checkout.head() or ref)
    _commit(checkout, message, private)
    if strayed:
        if conflicts := start_merge(checkout, ref):
            message = f"{message}\n\nConflicts: {', '.join(conflicts)}"
        conclude_merge(checkout, message, private)
        checkout.git("update-ref", ref, "HEAD")
        checkout.git("symbolic-ref", "HEAD", ref)


def start_merge(checkout: Checkout, commit: str, *, always_commit: bool = False) -> list[str]:
    """Returns the files in conflict. The checkout must be clean; conclude or abandon the merge next."""
    checkout.note(_MERGING).touch()
    words = ("merge", "--quiet", "--no-commit", "--no-squash", "--no-ff" if always_commit else "--ff", commit)
    output = checkout.repository.attempt(*checkout.repository.identity, *words, cwd=checkout.path)
    conflicts = checkout.names("diff", "--name-only", "-z", "--diff-filter=U") if output.status else []
    if output.status and not conflicts:
        abandon_merge(checkout)
        raise checkout.repository.fault(words, output)
    return conflicts


def conclude_merge(checkout: Checkout, message: str, private: list[str]) -> None:
    """Conflicts are committed with their markers, so that resolving them takes only an editor."""
    _commit(checkout, message, private)
    checkout.note(_MERGING).unlink()


def abandon_merge(checkout: Checkout) -> None:
    checkout.git("reset", "--quiet", "--hard")
    checkout.git("clean", "--quiet", "--force", "-d")
    checkout.note(_MERGING).unlink()


def _commit(checkout: Checkout, message: str, private: list[str]) -> None:
    checkout.git("add", "--all")
    if private:
        checkout.git("rm", "-r", "--quiet", "--force", "--cached", "--ignore-unmatch", "--", *literal(private))
    if checkout.note("MERGE_HEAD").exists() or checkout.names("diff-index", "--cached", "--name-only", "-z", "HEAD"):
        words = ("commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--message", message)
        checkout.git(*checkout.repository.identity, *words)


def forget_private(checkout: Checkout, base: str, message: str, private: list[str]) -> None:
    """If an agent forced a private file into a commit, that commit and all since become one without it."""
    span = ("HEAD", f"^{base}")
    tainted = set(checkout.git("rev-list", "--full-history", *span, "--", *literal(private)).split() if private else [])
    if not tainted:
        return
    sound: list[str] = []
    for line in checkout.git("rev-list", "--topo-order", "--reverse", "--parents", *span).splitlines():
        commit, *parents = line.split()
        if tainted.intersection([commit, *parents]):
            tainted.add(commit)
            sound += [parent for parent in parents if parent not in tainted]
    parents = checkout.git("merge-base", "--independent", *sound or [base]).split()
    words = ("commit-tree", "HEAD^{tree}", "-m", message, *(word for parent in parents for word in ("-p", parent)))
    checkout.git("update-ref", "HEAD", checkout.git(*checkout.repository.identity, *words))


def files_with_markers(checkout: Checkout, base: str) -> list[str]:
    """Those in which HEAD adds a conflict marker. A line of `=` alone is not one: it may underline a heading."""
    span = ("--no-ext-diff", "--no-textconv", f"{base}...HEAD")
    suspects = checkout.names("diff", "--name-only", "-z", "-G^(<{7,}|>{7,}) ", *span)
    if not suspects:
        return []
    report = checkout.repository.attempt("diff", "--check", *span, cwd=checkout.path).text
    found = set(re.findall(r"^(.*):\d+: leftover conflict marker$", report, re.MULTILINE))
    return [name for name in suspects if name in found]


def changed_files(repository: Repository, old: str, new: str) -> list[str]:
    return repository.names("diff-tree", "-r", "--name-only", "-z", old, new)

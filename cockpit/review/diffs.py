"""A card's changes. The first few files come with the page, and the others as they are scrolled to."""

from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.review.highlight import highlighted, visible_path
from kanban.flow.registry import buttons
from kanban.models import Card, Lane
from kanban.queries.lookup import find_card
from kanban.workspaces import diff
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.repository import Repository, repository_of

FILES_A_PAGE = 200
_FILES_AT_ONCE = 6
_LINES_AT_ONCE = 400
_MODES = {"100644": "file", "100755": "executable", "120000": "symbolic link", "160000": "submodule"}


@require_safe
def page(request: HttpRequest, card_id: str) -> HttpResponse:
    actor = actor_of(request)
    work = diff.reviewed_work(find_card(card_id, actor))
    offered = [command.verb for command in buttons(work, actor)] if work.lane == Lane.FOUNDERS else []
    since_review = request.GET.get("since") == "review" and bool(work.reviewed_commit)
    context: dict[str, Any] = {"card": work, "offered": offered, "since_review": since_review}
    # A live update takes only the card's state from the page: lines never move under a reviewer.
    if "X-Refresh" not in request.headers:
        try:
            if comparison := diff.compare(work, since_review=since_review):
                context |= _listing(work, comparison, request.GET.get("page"))
        except WorkspaceError as fault:
            context["fault"] = fault
    return render(request, "review/diff.html", context)


@require_safe
def lines(request: HttpRequest, card_id: str, old: str, new: str, number: str, start: str) -> HttpResponse:
    work = diff.reviewed_work(find_card(card_id, actor_of(request)))
    try:
        repository = repository_of(work)
        repository.obtain(new, old)
        changes = diff.changes_between(repository.path, old, new)
        if int(number) >= len(changes):
            raise Http404
        change = changes[int(number)]
        file = {"url": _url(work, old, new, change), **_lines(repository, change, int(start))}
    except WorkspaceError as fault:
        file = {"fault": fault}
    return render(request, "review/lines.html", {"file": file})


def _listing(work: Card, comparison: diff.Comparison, page_number: str | None) -> dict[str, Any]:
    listed = Paginator(comparison.changes, FILES_A_PAGE).get_page(page_number)
    files, size = list[dict[str, Any]](), 0
    for change in listed:
        file = {
            "change": change,
            "path": visible_path(change.path),
            "old_path": visible_path(change.old_path),
            "remark": _remark(change),
            "url": _url(work, comparison.old, comparison.new, change),
        }
        size += change.added + change.removed
        at_once = len(files) < _FILES_AT_ONCE and size <= _LINES_AT_ONCE
        files.append(file | _lines(comparison.repository, change, 0) if at_once else file)
    return {
        "comparison": comparison,
        "listed": listed,
        "files": files,
        "added": sum(change.added for change in comparison.changes),
        "removed": sum(change.removed for change in comparison.changes),
    }


def _lines(repository: Repository, change: diff.Change, start: int) -> dict[str, Any]:
    rows, more = diff.rows_of(repository, change, start)
    return {"rows": list(zip(rows, highlighted(change.path, rows), strict=True)), "next": more and start + len(rows)}


def _url(work: Card, old: str, new: str, change: diff.Change) -> str:
    return f"/c/{work.id}/diff/{old}/{new}/{change.number}/"


def _remark(change: diff.Change) -> str:
    """What its lines do not show."""
    before, after = _MODES.get(change.old_mode), _MODES.get(change.new_mode)
    if change.is_submodule:
        return f"Submodule, from {change.old_blob[:12] or 'nothing'} to {change.new_blob[:12] or 'nothing'}."
    remarks = []
    if before and after and before != after:
        remarks.append(f"Changed from {before} to {after}.")
    elif not before and after != "file":
        remarks.append(f"New {after}.")
    if change.old_blob == change.new_blob:
        remarks.append("Its content is unchanged.")
    elif change.binary:
        remarks.append("Binary file, not shown.")
    elif not change.has_lines:
        remarks.append("Empty file.")
    return " ".join(remarks)

"""Finding the address from which every machine can clone a repository that is named by its path."""

import re
from pathlib import Path

from kanban.errors import RefusalError
from kanban.models import Remote
from kanban.storage import errands
from kanban.transaction import write
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base
from kanban.workspaces.repository import Repository

_ASKING_SECONDS = 10


def require_url(path: Path, *, shared: bool = False) -> str:
    if known := Remote.objects.filter(path=str(path)).values_list("url", flat=True).first():
        return known
    if not (url := find_url(path)):
        raise WorkspaceError(no_remote(path), shared=shared)
    with write(quietly=True):
        remember(path, url)
    return url


def find_url(path: Path) -> str:
    """From this machine's checkout, else from a worker's."""
    if (path / ".git").exists():
        return url_here(str(path))
    answers = errands.ask_each(errands.workers(), "remote", str(path), patience=_ASKING_SECONDS)
    return next(filter(None, answers.values()), "")


def remember(path: Path, url: str) -> None:
    Remote.objects.update_or_create(path=str(path), defaults={"url": url})


def url_here(path: str) -> str:
    try:
        repository = Repository(Path(path))
        remote = Base(repository, repository.current_branch()).remote
        url = repository.git("remote", "get-url", "--", remote) if remote else ""
    except WorkspaceError:
        return ""
    is_a_path = url and ":" not in url.partition("/")[0]
    return str((repository.path / Path(url).expanduser()).resolve()) if is_a_path else without_password(url)


def without_password(url: str) -> str:
    """Each machine signs in by itself. Over HTTP, even the user's name may be a token."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", url, flags=re.IGNORECASE)


def no_remote(path: Path) -> str:
    return (
        f"Workers exchange commits through a git remote, and none is known for {path}. Push that repository to one "
        "that every machine can reach, and run `git remote add origin URL` in it. If no machine of the cockpit has "
        f"that folder, give the address: `cockpit flow set-default-workdir BOARD {path} --remote URL`."
    )


def check(path: Path, url: str = "") -> None:
    """For a command that names a repository. Its remote must answer, and is then the one that all machines use."""
    from kanban.workspaces.clones import Clone  # It imports this module.

    if url != without_password(url):
        raise RefusalError("Leave the user and password out of the address, and sign git in on each machine.")
    known = Remote.objects.filter(path=str(path)).values_list("url", flat=True).first()
    url = url or (url_here(str(path)) if known else find_url(path)) or known or ""
    if not url:
        raise RefusalError(no_remote(path))
    if url != known:
        try:
            Clone(path, url=url).check_reachable()
        except WorkspaceError as error:
            raise RefusalError(str(error)) from None
        with write(quietly=True):
            remember(path, url)

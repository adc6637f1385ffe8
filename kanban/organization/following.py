"""An organization in its board's repository follows the base branch: what is merged takes effect, and nothing else."""

from pathlib import Path

from kanban.actor import DISPATCHER
from kanban.errors import RefusalError
from kanban.lifecycle.events import record_general, update
from kanban.models import Board, Organization
from kanban.organization import blueprint, files, loading
from kanban.transaction import write
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base
from kanban.workspaces.repository import Repository, open_repository


def starting_point(board: Board, folder: Path) -> dict[str, str]:
    """The organization's fields, for files that a founder loads from this folder now."""
    if not (board.repository and folder.is_relative_to(board.repository)):
        return {"branch": "", "tree": ""}
    try:
        repository = _repository(board)
        # Kept, so that checking out an agent's branch to look at it puts nothing in force.
        branch = board.base_branch or repository.default_branch()
        tip = Base(repository, branch).tip() if branch else ""
        return {"branch": branch, "tree": _tree(repository, tip, folder.relative_to(board.repository).as_posix())}
    except WorkspaceError as error:
        raise RefusalError(str(error)) from None


def follow(organization: Organization) -> None:
    """Files with a fault leave the organization as it was, and are not read again until they change."""
    board, path = organization.board, organization.path_in_repository
    if path is None:
        return
    repository = _repository(board)
    tip = Base(repository, board.base_branch or organization.branch).tip()
    if not tip or (tree := _tree(repository, tip, path)) == organization.tree:
        return
    # A founder may load or unload it meanwhile.
    unchanged = Organization.objects.filter(board=board, loaded_at=organization.loaded_at, tree=organization.tree)
    try:
        if not tree:
            raise RefusalError(f"{path} has gone from the branch. Load it from its new place, or unload it.")
        drawn = blueprint.read(files.from_tree(repository, tree), organization.overrides)
        with write():
            if not unchanged.exists():
                return
            loading.apply(board, drawn, DISPATCHER, folder=organization.folder, tree=tree, commit=tip)
    except RefusalError as refusal:
        with write():
            if unchanged.exists():
                update(organization, tree=tree, fault=str(refusal))
                record_general(board, DISPATCHER, "organization_refused", commit=tip, error=str(refusal))


def _repository(board: Board) -> Repository:
    repository = open_repository(Path(board.repository), shared=True)
    repository.fetch()  # Only among several machines, where merges land on the remote.
    return repository


def _tree(repository: Repository, commit: str, path: str) -> str:
    name = f"{commit}:{'' if path == '.' else path}"
    if not commit or repository.attempt("cat-file", "-t", name).text != "tree":
        return ""
    return repository.git("rev-parse", "--verify", name)

"""Confining a program with bubblewrap. It sees only what is listed here, and keeps the network.

Nothing that is shown is chosen by the workspace's own files, which the agent can write.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from django.db.models import Q

from kanban.folders import home, runs_root, workspaces_root
from kanban.models import Card, Run, WorkspaceKind
from kanban.prepared import prepared
from kanban.teams.folder import team_folder
from kanban.workspaces import hands_off
from kanban.workspaces.location import shared_location
from kanban.workspaces.repository import repository_of
from profiles.engines.base import TEMP_FOLDER, Assignment
from profiles.hermes_home import hermes_root
from profiles.models import Profile

# How bubblewrap's own complaints start, and ours.
COMPLAINT = "bwrap: "
ADVICE = (
    "Nothing ran, as the profile is confined. That needs Linux, bubblewrap, and leave to make user namespaces. "
    "Mend that, or switch off Confined in the profile."
)
READ_VARIABLE, WRITE_VARIABLE = "COCKPIT_CONFINED_READ", "COCKPIT_CONFINED_WRITE"

_READ, _WRITE, _EMPTY = "--ro-bind", "--bind", "--tmpfs"
# Root without its capabilities cannot make a user namespace, and Codex needs one for its own sandbox.
_NOT_AS_ROOT = ("--unshare-user", "--uid", "65534", "--gid", "65534")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/sys")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")
# In an engine's folder, these are run or obeyed the next time that the user starts it.
_ENGINES_CODE = (
    *("settings.json", "config.toml", "config.yaml", ".env"),
    *("plugins", "hooks", "bin", "local", "hermes-agent"),
)

_confined = prepared(lambda: Profile.objects.filter(confined=True).values_list("name"))

Mounts = dict[Path, str]


class ConfinementError(Exception):
    pass


def for_agent(argv: list[str], run: Run, assignment: Assignment, environment: dict[str, str]) -> list[str]:
    """A fallback that lends its engine does not lift the owner's confinement."""
    if not {(run.profile,), (run.lender,)} & set(_confined()):
        return hands_off.walled(argv, run, assignment.workspace, environment)
    program = shutil.which(argv[0], path=environment["PATH"]) or ""
    named = [word for word in assignment.command if os.path.isfile(word)]  # noqa: PTH113
    for server in assignment.servers.values():
        named += filter(None, [shutil.which(server[0], path=environment["PATH"])])
    files = (file for file in (program, *named) if not Path(file).is_relative_to(assignment.workspace))
    readable = [assignment.folder, *(path for file in files for path in _installation(file))]
    if run.is_planning and run.about.workspace_kind == WorkspaceKind.DIR:
        readable.append(shared_location(run.about))
    state = _engine_state(run.engine, environment)
    profiles_state = [*state, *(folder / "profiles" / run.lender for folder in state)]
    mounts = _shown(_READ, readable) | _shown(_WRITE, [*state, assignment.folder / TEMP_FOLDER])
    mounts |= _shown(_READ, (folder / name for folder in profiles_state for name in _ENGINES_CODE))
    settings = ["--setenv", "HERMES_KANBAN_DB", "/tmp/unused-kanban.db"] if "HERMES_KANBAN_DB" in environment else []
    git = _git_folder(run.about, planning=run.is_planning)
    return [*_bubblewrap(run.about, assignment.workspace, environment, mounts | git), *settings, "--", *argv]


def for_check(argv: list[str], card_id: str, cwd: Path, environment: dict[str, str]) -> list[str]:
    """A check runs the work's own code, so it is confined if a confined profile owns or ever ran that work."""
    names = [name for (name,) in _confined()]
    if not names:
        return argv
    card = Card.objects.get(id=card_id)
    work = (card.reviews or card).original
    owners = {card.assignee_id, work.assignee_id}.intersection(names)
    runs = Run.objects.filter(Q(card__in=[card, work]) | Q(card__reworks=work) | Q(card__in=work.descendants))
    profiles = [*(owners or runs.filter(profile__in=names).values_list("profile", flat=True)[:1])]
    profiles = profiles or [*runs.filter(lender__in=names).values_list("lender", flat=True)[:1]]
    if not profiles:
        return argv
    own = Profile.objects.get(name=min(profiles)).environment
    granted = {name: own[name] for name in (READ_VARIABLE, WRITE_VARIABLE) if name in own}
    return [*_bubblewrap(card, cwd, environment | granted, _git_folder(card)), "--", *argv]


def _bubblewrap(card: Card, workspace: Path, environment: dict[str, str], further: Mounts) -> list[str]:
    program = shutil.which("bwrap")
    if program is None:
        raise ConfinementError(f"{COMPLAINT}bubblewrap is not installed.")
    user, data, real = _home(environment), home().resolve(), workspace.resolve()
    ours = any(root.resolve() in real.parents for root in (workspaces_root(), runs_root(), team_folder(card.board_id)))
    if user.resolve().is_relative_to(real) or (real.is_relative_to(data) and not ours and _is_users(card)):
        raise ConfinementError(f"{COMPLAINT}the workspace {workspace} would show the home folder or the data folder.")

    def listed(*names: str) -> list[Path]:
        return [Path(path) for name in names for path in environment.get(name, "").split(os.pathsep) if path]

    source = Path(__file__).parents[2]
    python = [*map(Path, (sys.executable, sys.prefix, sys.base_prefix))]
    python += [source / name for name in ("cockpit", "kanban", "profiles")]
    cards = [card.id, card.original.id, *card.parent_links.values_list("parent_id", flat=True)]
    readable = [*map(Path, _SYSTEM), Path("/etc/resolv.conf"), *python, *listed("PATH", *_CERTIFICATES)]
    readable += [user / ".gitconfig", *(home() / "attachments" / each for each in cards), *listed(READ_VARIABLE)]
    mounts = _shown(_READ, readable) | further | _shown(_WRITE, [*listed(WRITE_VARIABLE), workspace])
    # Git runs what its folder says to, and the dispatcher commits the work anyway.
    mounts |= _shown(_READ, [workspace / ".git"])
    mounts |= dict.fromkeys([Path("/tmp"), user, home()], _EMPTY)

    temporary = Path(environment.get("TMPDIR", "/tmp"))
    return [
        *(program, "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"),
        *(_NOT_AS_ROOT if os.getuid() == 0 else ()),
        *_arguments(mounts),
        *("--remount-ro", "/", "--chdir", str(workspace)),
        *("--setenv", "TMPDIR", str(temporary) if mounts.get(temporary) == _WRITE else "/tmp"),
    ]


def _arguments(wanted: Mounts) -> Iterator[str]:
    """Each is shown at its real path, by which a program finds its package, and with the links that lead there."""
    writable = [path.resolve() for path, how in wanted.items() if how == _WRITE]
    mounts, links = Mounts(), set[Path]()
    # Where two paths name one folder, the last in this order counts.
    for path in sorted(wanted, key=lambda each: (_READ, _WRITE, _EMPTY).index(wanted[each])):
        on_the_way = list(_links_to(path))
        # An earlier run may have left a link in a folder that it could write, to have its target shown.
        if wanted[path] == _EMPTY or not any(folder in link.parents for link in on_the_way for folder in writable):
            mounts[path.resolve()] = wanted[path]
            links.update(on_the_way)
    mounts.pop(Path("/"), None)
    # Outer folders first, as a later mount covers an earlier one.
    for path in sorted([*mounts, *links], key=lambda each: each.parts):
        around = next((mounts[parent] for parent in path.parents if parent in mounts), _EMPTY)
        if path in links:
            yield from ("--symlink", str(path.readlink()), str(path)) if around == _EMPTY else ()
        elif mounts[path] == _EMPTY:
            yield from (_EMPTY, str(path))
        elif mounts[path] != around:
            yield from (mounts[path], str(path), str(path))


def _links_to(path: Path) -> Iterator[Path]:
    """Every link that is followed on the way there."""
    for step in filter(Path.is_symlink, (path, *path.parents)):
        link = step.parent.resolve() / step.name
        yield link
        yield from _links_to(link.parent / link.readlink())


def _shown(how: str, paths: Iterable[Path]) -> Mounts:
    return {Path(os.path.normpath(path)): how for path in paths if path.is_absolute() and os.access(path, os.F_OK)}


def _is_users(card: Card) -> bool:
    return (card.reviews or card.original).workspace_kind == WorkspaceKind.DIR


def _home(environment: dict[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())


def _git_folder(card: Card, *, planning: bool = False) -> Mounts:
    has_worktree = (card.reviews or card.original).workspace_kind == WorkspaceKind.WORKTREE
    has_clone = planning and not _is_users(card) and bool(card.workspace_path or card.board.repository)
    return _shown(_READ, [repository_of(card).git_folder]) if has_worktree or has_clone else {}


def _installation(program: str) -> list[Path]:
    """A program's file, and the packages or virtual environment that it is part of."""
    if not os.path.isabs(program):  # noqa: PTH117
        return []
    real = Path(program).resolve()
    paths = [Path(program), real, *(parent for parent in real.parents if parent.name == "node_modules")]
    if (real.parent.parent / "pyvenv.cfg").exists():
        python = real.with_name("python")
        paths += [real.parent.parent, python, python.resolve().parent.parent]
    return paths


def _engine_state(engine: str, environment: dict[str, str]) -> list[Path]:
    """Where it keeps its sign-in and its conversations."""
    user = _home(environment)
    folders = {
        "claude": Path(environment.get("CLAUDE_CONFIG_DIR") or user / ".claude"),
        "codex": Path(environment.get("CODEX_HOME") or user / ".codex"),
        "agy": user / ".gemini",
        "hermes": hermes_root(environment),
    }
    if engine not in folders:
        return []
    folders[engine].mkdir(mode=0o700, parents=True, exist_ok=True)
    return [folders[engine]]

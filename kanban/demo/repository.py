"""The site that the demo's agents build. It lives in the data folder."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from kanban.errors import RefusalError
from kanban.folders import home

BRANCH = "main"


def site_folder() -> Path:
    return home().resolve() / "demo-site"


def ensure_site() -> None:
    """Made beside its place and then moved in, so that it is whole or absent."""
    if site_folder().is_dir():
        return
    try:
        import git
    except ImportError:
        raise RefusalError("The demo's agents work in a git repository. Install git, and try again.") from None

    with tempfile.TemporaryDirectory(dir=home()) as drafts:
        draft = Path(drafts, "site")
        with git.Repo.init(draft, mkdir=True, initial_branch=BRANCH) as repository:
            (draft / "README.md").write_text("# Acme Bakery\n\nThe site that the cockpit's demo builds.\n")
            with repository.config_writer() as config:
                config.set_value("user", "name", "Demo").set_value("user", "email", "demo@example.invalid")
                config.set_value("commit", "gpgsign", "false")
            repository.git.update_environment(GIT_CONFIG_GLOBAL=os.devnull)
            repository.git.add("README.md")
            repository.git.commit(message="Start the site")
        with suppress(OSError):  # Another command has just made it.
            draft.rename(site_folder())

"""Real git repositories for tests."""

import os
import subprocess
from pathlib import Path

_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "founder",
    "GIT_AUTHOR_EMAIL": "founder@example.com",
    "GIT_COMMITTER_NAME": "founder",
    "GIT_COMMITTER_EMAIL": "founder@example.com",
}


class Repo:
    """A checkout: the user's own, or a worktree. `str(repo)` is its path."""

    def __init__(self, path):
        self.path = Path(path)

    def __str__(self):
        return str(self.path)

    def git(self, *words, check=True):
        done = subprocess.run(
            ["git", *map(str, words)], cwd=self.path, env=_ENVIRONMENT, capture_output=True, text=True
        )
        assert not (check and done.returncode), f"git {words} exited {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def write(self, files):
        """Each value is text, bytes, or None to delete the file."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, files, message="Change files"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.head()

    def head(self, name="HEAD"):
        return self.git("rev-parse", name)

    def files(self, commit="HEAD"):
        return self.git("ls-tree", "-r", "--name-only", commit).splitlines()

    def lanes(self):
        """The branches that cards have made."""
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/lane").splitlines()

    def add_remote(self):
        """A bare repository beside this one, as its `origin`."""
        remote = Repo(self.path.with_name(f"{self.path.name}-origin.git"))
        self.git("clone", "--bare", self.path, remote)
        self.git("remote", "add", "origin", remote)
        self.git("fetch", "origin")
        return remote

    def clone(self, path):
        self.git("clone", self.path, path)
        return Repo(path)

    def hook(self, name, script):
        path = self.path / self.git("rev-parse", "--git-path", "hooks") / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)


def make_repository(path, files=None):
    """On branch `main`, with one commit of these files. With `{}` it has no commit."""
    repo = Repo(path)
    repo.path.mkdir(parents=True)
    repo.git("init", "--initial-branch=main")
    if files != {}:
        repo.commit(files or {"README.md": "# Shop\n"}, "Start")
    return repo

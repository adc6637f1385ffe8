"""A project with an app, and ways to reach it."""

import json
import re
import socket
import sys
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from tests.support.git import make_repository

START = f"{sys.executable} -S shop.py"


def make_shop(path, **files):
    shop = Path(__file__).with_name("shop.py").read_text()
    return make_repository(
        path, {"shop.py": shop, "greeting.txt": "Hello", "Makefile": f"host-start:\n\t{START}\n"} | files
    )


def host_shop(cockpit, **files):
    """Gives the board `main` of a running server the shop as its repository."""
    repo = make_shop(cockpit.root / "shop", **files)
    cockpit.run("flow", "set-board", "main", "--repository", repo, "--workspace", "worktree")
    return repo


@dataclass
class Answer:
    status: int
    headers: object
    text: str

    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)


def fetch(url, body=None, **headers):
    """Not every resolver knows that a name under `localhost` is this machine."""
    parts = urlsplit(url)
    connection = HTTPConnection(re.sub(".*localhost$", "127.0.0.1", parts.hostname), parts.port, timeout=120)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    target = url.partition(parts.netloc)[2]
    connection.request("POST" if body else "GET", target, body, {"Host": parts.netloc} | named)
    with connection.getresponse() as response:
        answer = Answer(response.status, response.headers, response.read().decode())
    connection.close()
    return answer


def connection_to(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

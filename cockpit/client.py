"""The `cockpit` command: a thin client that sends its arguments to the running server.

It imports only a little of the standard library, because loading Django would take ten times as long as the command.
"""

import fcntl
import json
import os
import socket
import sys
import time

from cockpit import __version__
from cockpit.home import KEY_NAME, LOCK_NAME, SOCKET_NAME, data_folder

# Every other command works on this process's own files, terminal or lifetime.
SERVED = ("flow", "kanban", "user", "profile", "demo")
_STARTUP_PATIENCE_SECONDS = 120
_RESTART_PATIENCE_SECONDS = 600


def main() -> None:
    try:
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def run(argv: list[str]) -> int:
    if argv == ["--version"]:
        print(f"hermes-cockpit {__version__}")
        return 0
    if token := os.environ.get("COCKPIT_RUN_TOKEN"):
        return _over_http(argv, token, _RESTART_PATIENCE_SECONDS)
    if argv and argv[0] in SERVED:
        if token := os.environ.get("COCKPIT_TOKEN"):
            return _over_http(argv, token, patience=0)
        deadline = time.monotonic() + _STARTUP_PATIENCE_SECONDS
        while (connection := connect()) is None and server_holds_lock():
            if time.monotonic() > deadline:
                return _fail(f"A server holds {data_folder()}, but does not answer. Restart it.")
            time.sleep(0.05)
        if connection:
            return _over_socket(connection, argv)

    from cockpit.cli.in_process import run_here

    return run_here(argv)


def connect() -> socket.socket | None:
    """To this data folder's server, if one is listening."""
    connection, here = socket.socket(socket.AF_UNIX), os.open(".", os.O_RDONLY)
    try:
        # A socket's path may be only about 100 bytes long, so it is named from its own folder.
        os.chdir(data_folder())
        connection.connect(SOCKET_NAME)
    except OSError:
        connection.close()
        return None
    finally:
        os.fchdir(here)
        os.close(here)
    return connection


def server_holds_lock() -> bool:
    try:
        with open(os.path.join(data_folder(), LOCK_NAME), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


def _over_socket(connection: socket.socket, argv: list[str]) -> int:
    with open(os.path.join(data_folder(), KEY_NAME)) as key:
        request = {"key": key.read(), "argv": argv, **_surroundings()}
    with connection, connection.makefile("rb") as frames:
        try:
            connection.sendall(json.dumps(request).encode() + b"\n")
            for frame in map(json.loads, frames):
                if "exit" in frame:
                    return int(frame["exit"])
                if "read" in frame:
                    connection.sendall(json.dumps(sys.stdin.readline(frame["read"])).encode() + b"\n")
                show(frame)
        except (ConnectionResetError, json.JSONDecodeError):
            pass
    # Running it here now could do it twice.
    return _fail("The server stopped before it answered. Check whether the command took effect before you repeat it.")


def _over_http(argv: list[str], token: str, patience: float) -> int:
    """The request carries a key, so that sending it again while the server restarts repeats nothing."""
    import http.client
    from urllib.parse import urlsplit

    url = urlsplit(os.environ.get("COCKPIT_URL", ""))
    if url.scheme not in ("http", "https"):
        return _fail("A token needs COCKPIT_URL, the address of the cockpit. Set it.")
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    headers["Idempotency-Key"] = os.urandom(16).hex()
    deadline = time.monotonic() + patience
    while True:
        connection = kind(url.netloc, timeout=120)
        try:
            connection.request(
                "POST", f"{url.path.rstrip('/')}/api/cli", json.dumps({"argv": argv, **_surroundings()}), headers
            )
            response = connection.getresponse()
            if response.status != 503:
                reply = json.load(response)
                show(reply)
                return int(reply["exit"]) if "exit" in reply else _fail(reply["error"])
            cause = json.load(response)["error"]
        except (OSError, http.client.HTTPException) as error:
            cause = f"The cockpit at {url.geturl()} does not answer: {error}."
        except (ValueError, KeyError):
            return _fail(f"{url.geturl()} answered with HTTP {response.status}, and not as a cockpit does.")
        finally:
            connection.close()
        if time.monotonic() >= deadline:
            return _fail(cause)
        time.sleep(0.25)


def _surroundings() -> dict[str, str]:
    return {"cwd": os.getcwd(), "board": os.environ.get("HERMES_KANBAN_BOARD", "")}


def show(frame: dict[str, str]) -> None:
    for name, stream in (("out", sys.stdout), ("err", sys.stderr)):
        if name in frame:
            stream.buffer.write(frame[name].encode(errors="replace"))
            stream.flush()


def _fail(message: str) -> int:
    print(message, file=sys.stderr)
    return 1

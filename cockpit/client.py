"""The `cockpit` command: a thin client that sends its arguments to the running server.

It imports only a little of the standard library, because loading Django would take ten times as long as the command.
Even `http.client` would double the time, and agents call this in loops.
"""

import json
import os
import socket
import sys
import time

from cockpit import __version__
from cockpit.home import KEY_NAME, LOCK_NAME, SOCKET_NAME, data_folder

# Every other command works on this process's own files, terminal or lifetime.
SERVED = ("flow", "kanban", "user", "profile", "completion", "demo", "report")
_STARTUP_PATIENCE_SECONDS = 120
_RESTART_PATIENCE_SECONDS = 600
_REPLY_PATIENCE_SECONDS = 120
# The answers to a run that calls too often, of a cockpit with a storage fault, and of a proxy while it is down.
_TRY_AGAIN = (429, 502, 503, 504)

# The newest answer's request to be asked again, from a command that follows events.
_again: dict[str, str] = {}


class _NoAnswerError(Exception):
    """The server went away in the middle of a command."""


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
    if len(argv) == 2 and argv[0] == "completion":
        from cockpit.cli.completion_scripts import SCRIPTS

        if argv[1] in SCRIPTS:
            print(SCRIPTS[argv[1]])
            return 0
    try:
        os.close(os.open(os.getcwd(), os.O_RDONLY))
    except OSError:
        # The folder that the caller stands in is gone or closed to them, which few commands care about.
        os.chdir("/")
    try:
        status = _run_once(argv, patience=0)
    except _NoAnswerError:
        # Running it here now could do it twice.
        return _fail(
            "The server stopped before it answered. Check whether the command took effect before you repeat it."
        )
    end = argv.index("--") if "--" in argv else len(argv)
    while status == 0 and "wait" in _again:
        _wait_while_read(float(_again.pop("wait")))
        # The board is named too, as the default one may change meanwhile.
        place = [f"--{name}={_again[name]}" for name in ("board", "since")]
        try:
            status = _run_once([*argv[:end], *place, *argv[end:]], _RESTART_PATIENCE_SECONDS)
        except _NoAnswerError:
            _again["wait"] = "1"  # It only reads, so it outlives a restart.
    return status


def _wait_while_read(seconds: float) -> None:
    """Ends at once if the pipe or terminal that it prints to is closed, even when there is nothing to print."""
    import select

    output = select.poll()
    output.register(sys.stdout, 0)
    for _, state in output.poll(seconds * 1000):
        if state & (select.POLLERR | select.POLLHUP):
            raise BrokenPipeError
        time.sleep(seconds)  # macOS cannot poll a terminal.


def _run_once(argv: list[str], patience: float) -> int:
    if token := os.environ.get("COCKPIT_RUN_TOKEN"):
        return _over_http(argv, token, _RESTART_PATIENCE_SECONDS)
    if argv and argv[0] in SERVED:
        if token := os.environ.get("COCKPIT_TOKEN"):
            return _over_http(argv, token, patience)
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
    import fcntl

    try:
        with open(os.path.join(data_folder(), LOCK_NAME), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


def _over_socket(connection: socket.socket, argv: list[str]) -> int:
    try:
        with open(os.path.join(data_folder(), KEY_NAME)) as key:
            request = {"key": key.read(), "argv": argv, **_surroundings()}
    except OSError as error:
        return _fail(f"Cannot read {error.filename}: {error.strerror}. Restart the server, which makes a new key.")
    with connection, connection.makefile("rb") as frames:
        outgoing: object = request
        while True:
            try:
                if outgoing is not None:
                    connection.sendall(json.dumps(outgoing).encode() + b"\n")
                frame = json.loads(frames.readline())
            except (OSError, ValueError):
                raise _NoAnswerError from None
            if "exit" in frame:
                return int(frame["exit"])
            outgoing = sys.stdin.readline(frame["read"]) if "read" in frame else None
            show(frame)


def _over_http(argv: list[str], token: str, patience: float) -> int:
    """The request carries a key, so that sending it again while the server restarts repeats nothing."""
    url = os.environ.get("COCKPIT_URL", "")
    if not (token.isascii() and token.isprintable()):
        return _fail("The token holds characters that no token has. Copy it again.")
    try:
        endpoint = _Endpoint(url)
    except ValueError:
        return _fail(f"A token needs COCKPIT_URL, such as http://127.0.0.1:8470, and it is {url!r}. Set it.")
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": os.urandom(16).hex()}
    body, deadline = json.dumps({"argv": argv, **_surroundings()}).encode(), time.monotonic() + patience
    kept = _keep(headers["Idempotency-Key"], body)
    while True:
        try:
            status, reply = endpoint.post(headers, body)
        except OSError as error:
            cause = f"The cockpit at {url} does not answer: {error.strerror or error}."
        else:
            if kept and status not in _TRY_AGAIN:
                os.unlink(kept)
            if status == 200 and "exit" in reply:
                show(reply)
                return int(reply["exit"])
            cause = reply.get("error") or f"{url} answered with HTTP {status}, and not as a cockpit does."
            if status not in _TRY_AGAIN:
                return _fail(cause)
        if time.monotonic() >= deadline:
            return _fail(f"{cause} The command is kept, and sent again when this run ends." if kept else cause)
        time.sleep(0.25)


def _keep(key: str, body: bytes) -> str:
    """The file from which a worker delivers the call, if the run ends before it is answered. Empty if there is none."""
    try:
        path = os.path.join(os.environ["COCKPIT_OUTBOX"], f"{time.time_ns()}-{key}.json")
        with open(path, "w") as file:
            json.dump({"path": "cli", "key": key, "body": body.decode()}, file)
    except (KeyError, OSError):
        return ""
    return path


class _Endpoint:
    """A cockpit's `/api/cli`, over HTTP/1.0: one request, and a reply that is never chunked."""

    def __init__(self, url: str) -> None:
        from urllib.parse import urlsplit

        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or not url.isascii():
            raise ValueError(url)
        self.secure, self.host = parts.scheme == "https", parts.hostname
        self.port = parts.port or (443 if self.secure else 80)
        self.opening = f"POST {parts.path.rstrip('/')}/api/cli HTTP/1.0\r\nHost: {parts.netloc}\r\n"

    def post(self, headers: dict[str, str], body: bytes) -> tuple[int, dict[str, str]]:
        """The status, and the JSON object of the reply: empty if there is none."""
        headers = headers | {"Content-Type": "application/json", "Content-Length": str(len(body))}
        request = self.opening + "".join(f"{name}: {value}\r\n" for name, value in headers.items()) + "\r\n"
        with self._connect() as connection, connection.makefile("rb") as stream:
            connection.sendall(request.encode() + body)
            head, whole, content = stream.read().partition(b"\r\n\r\n")
        length = head.lower().partition(b"\r\ncontent-length:")[2].partition(b"\r")[0].strip()
        if not whole or (length.isdigit() and len(content) < int(length)):
            raise ConnectionError("the reply was cut short")
        status = int(head[9:12]) if head[9:12].isdigit() else 0
        try:
            reply = json.loads(content)
        except ValueError:
            return status, {}
        return status, reply if isinstance(reply, dict) else {}

    def _connect(self) -> socket.socket:
        # As bytes, the name needs none of the tables of the IDNA codec.
        address = (self.host.encode(), self.port)
        connection = socket.create_connection(address, _REPLY_PATIENCE_SECONDS)  # type: ignore[arg-type]
        if not self.secure:
            return connection
        import ssl

        return ssl.create_default_context().wrap_socket(connection, server_hostname=self.host)


def _surroundings() -> dict[str, str]:
    return {"cwd": os.getcwd(), "board": os.environ.get("HERMES_KANBAN_BOARD", "")}


def show(frame: dict[str, str]) -> None:
    if "since" in frame:
        _again.update(board=frame["board"], since=frame["since"], wait=frame["wait"])
    for name, stream in (("out", sys.stdout), ("err", sys.stderr)):
        if name in frame:
            stream.buffer.write(frame[name].encode(errors="replace"))
            stream.flush()


def _fail(message: str) -> int:
    print(message, file=sys.stderr)
    return 1

"""A network namespace of the test's own, for a worker that is to be cut off.

Its only link is its own loopback. A bridge on each side carries a few ports over Unix sockets, so nothing changes in
this machine's network. Taking that loopback down loses every packet and closes no connection, as a real cut does.
"""

import asyncio
import contextlib
import os
import subprocess
import sys
from functools import partial
from pathlib import Path


def _namespace():
    return str(Path("/proc/self/ns/net").readlink())


class Island:
    def __init__(self, folder, ports):
        from tests.support.programs import missing

        as_root = os.geteuid() == 0
        unshare = ["unshare", "--net", *([] if as_root else ["--map-root-user"])]
        if (tried := subprocess.run([*unshare, "ip", "link"], capture_output=True, text=True)).returncode:
            missing(f"a network namespace cannot be made here: {tried.stderr}")
        bridge = [sys.executable, "-I", __file__, _namespace(), *map(str, ports)]
        pipes = {"cwd": folder, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.mainland = subprocess.Popen(bridge, **pipes)
        self.inside = subprocess.Popen([*unshare, *bridge], **pipes)
        for side in (self.mainland, self.inside):
            assert side.stdout.readline() == "ready\n"
        user = [] if as_root else ["--user", "--preserve-credentials"]
        self.enter = ("nsenter", f"--target={self.inside.pid}", "--net", *user)

    def cut(self):
        self._set("down")

    def mend(self):
        self._set("up")

    def close(self):
        for side in (self.mainland, self.inside):
            side.kill()
            side.communicate()

    def _set(self, state):
        print(state, file=self.inside.stdin, flush=True)
        assert self.inside.stdout.readline() == "ready\n"


async def _copy(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while chunk := await reader.read(65536):
            writer.write(chunk)
            await writer.drain()


async def _carry(connect, reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        far_reader, far_writer = await connect()
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _bridge(machines_namespace, ports):
    inside, state, servers = _namespace() != machines_namespace, "up", []
    if inside:
        subprocess.run(["ip", "link", "set", "lo", state], check=True)
    for port in ports:
        if inside:
            carry = partial(_carry, partial(asyncio.open_unix_connection, f"{port}.sock"))
            servers.append(await asyncio.start_server(carry, "127.0.0.1", port))
        else:
            carry = partial(_carry, partial(asyncio.open_connection, "127.0.0.1", port))
            servers.append(await asyncio.start_unix_server(carry, f"{port}.sock"))
    print("ready", flush=True)
    while (state := (await asyncio.to_thread(sys.stdin.readline)).strip()) and inside:
        subprocess.run(["ip", "link", "set", "lo", state], check=True)
        print("ready", flush=True)


if __name__ == "__main__":
    asyncio.run(_bridge(sys.argv[1], map(int, sys.argv[2:])))

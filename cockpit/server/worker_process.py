"""The process that `cockpit worker` runs: the Channels worker and the socket of the command line."""

import asyncio
import contextlib
import signal
import sys

from django.conf import settings

from cockpit.care.folder_lock import holding_data_folder
from cockpit.cli.terminal import Terminal
from cockpit.server import cli_socket, joining
from cockpit.server.pool import pooled_connections
from cockpit.server.preparing import allow_many_open_files, refresh_hermes_plugins, share_one_heap, start_collecting
from cockpit.server.worker import DispatchWorker
from kanban.folders import home
from kanban.machines.worker import Offer, WorkerDispatcher


def work(offer: Offer, terminal: Terminal) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with contextlib.suppress(KeyboardInterrupt), holding_data_folder():
        joining.join_as_worker(terminal.warn)
        refresh_hermes_plugins(terminal)
        allow_many_open_files()
        share_one_heap()
        dispatcher = WorkerDispatcher(settings.COCKPIT_URL.rstrip("/"), offer)
        me = dispatcher.worker
        with pooled_connections(), cli_socket.listening():
            worker = DispatchWorker(dispatcher)
            terminal.say(
                f"The worker {me.name} has joined {settings.COCKPIT_URL} with its data in {home()}\n"
                f"Runs at once: {me.max_runs}. Engines: {', '.join(me.engines)}. "
                f"Labels: {', '.join(me.labels) or 'none'}."
            )
            if me.draining:
                terminal.say(f"It is draining, and takes no card until `cockpit flow undrain {me.name}`.")
            start_collecting()
            asyncio.run(_until_signalled(worker))
            worker.stop()


async def _until_signalled(worker: DispatchWorker) -> None:
    from cockpit.server.broadcast import relay_commits

    loops = asyncio.gather(worker.run(), relay_commits(), joining.keep_watch())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, loops.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await loops

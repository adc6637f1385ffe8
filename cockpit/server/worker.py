"""The dispatcher as a Channels worker."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from channels.consumer import AsyncConsumer, get_handler_name
from channels.exceptions import ChannelFull
from channels.layers import BaseChannelLayer, get_channel_layer
from channels.routing import ChannelNameRouter
from channels.worker import Worker

from cockpit.server.commits import commit_flag
from kanban.dispatch.dispatcher import SWEEP_SECONDS, Dispatcher

CHANNEL = "dispatch"


class DispatchWorker:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        # Consumers share one thread for their database work, and a slow look there would hold up every socket.
        self.thread = ThreadPoolExecutor(1, thread_name_prefix="dispatcher")
        self.looked = asyncio.Event()
        self.pause = SWEEP_SECONDS

    async def run(self) -> None:
        routes = ChannelNameRouter({CHANNEL: DispatchConsumer.as_asgi(worker=self)})
        layer = get_channel_layer()
        assert layer is not None
        worker: Any = Worker(routes, [CHANNEL], layer)
        # Without the checker, one exception in the consumer would end dispatch for good.
        await asyncio.gather(worker.handle(), worker.application_checker(), self._ring(layer))

    async def look(self) -> None:
        self.pause = await asyncio.get_running_loop().run_in_executor(self.thread, self.dispatcher.look)
        self.looked.set()

    def stop(self) -> None:
        self.thread.submit(self.dispatcher.stop).result()

    async def _ring(self, layer: BaseChannelLayer) -> None:
        """At the start, after each change and on a slow timer. A burst of changes needs only one look."""
        with commit_flag() as changed:
            while True:
                changed.clear()
                self.looked.clear()
                with contextlib.suppress(ChannelFull, TimeoutError):
                    await layer.send(CHANNEL, {"type": "look"})
                    await asyncio.wait_for(self.looked.wait(), 10 * SWEEP_SECONDS)
                    await asyncio.wait_for(changed.wait(), self.pause)


class DispatchConsumer(AsyncConsumer):
    def __init__(self, worker: DispatchWorker) -> None:
        self.worker = worker

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would first visit the consumers' shared thread, to tidy connections that are not used here.
        await getattr(self, get_handler_name(message))(message)

    async def look(self, message: dict[str, Any]) -> None:
        await self.worker.look()

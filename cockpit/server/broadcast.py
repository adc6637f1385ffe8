"""Telling a cluster's other processes of each commit, through the channel layer on Redis.

A message only says "look at the database", and every process also looks on a timer. So without Redis it all goes on,
a second or two slower.
"""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncIterator
from typing import Any

from channels.layers import channel_layers
from channels_redis.core import RedisChannelLayer
from redis import RedisError

from cockpit.server.commits import commit_flag
from kanban.transaction import committed

logger = logging.getLogger(__name__)

_GROUP = "commits"
_REST_SECONDS = 0.02
_RETRY_SECONDS = 1.0
# Redis forgets the group when it restarts, and members that have died when they stop renewing.
_RENEW_SECONDS = 5.0
_ELSEWHERE = object()
_THIS_PROCESS = secrets.token_hex(8)


class Layer(RedisChannelLayer):  # type: ignore[misc]
    async def _clean_receive_backup(self, index: int, channel: str) -> None:
        """It runs as a task that nobody awaits, so the loss of Redis would be logged as a fault, with a traceback."""
        with contextlib.suppress(RedisError, OSError):
            await super()._clean_receive_backup(index, channel)


async def relay_commits() -> None:
    lost = False
    while True:
        try:
            async with _layer() as layer, asyncio.TaskGroup() as tasks:
                channel = await layer.new_channel()
                await layer.group_add(_GROUP, channel)
                if lost:
                    logger.warning("Redis answers again.")
                lost = False
                for work in (_tell_others(layer), _listen(layer, channel), _renew(layer, channel)):
                    tasks.create_task(work)
        except* Exception as errors:
            if not lost:
                logger.warning("Redis does not answer, so updates are slower for now: %s", errors.exceptions[0])
            lost = True
        await asyncio.sleep(_RETRY_SECONDS)


def announce_once() -> None:
    """For a command that ran in a process of its own."""

    async def send() -> None:
        async with _layer() as layer, asyncio.timeout(1):
            await _send(layer)

    with contextlib.suppress(RedisError, OSError):
        asyncio.run(send())


@contextlib.asynccontextmanager
async def _layer() -> AsyncIterator[Any]:
    """A new one each time, as one that failed in the middle of receiving may keep its lock."""
    layer: Any = channel_layers.make_backend("cluster")
    try:
        yield layer
    finally:
        await layer.close_pools()


async def _send(layer: Any) -> None:
    await layer.group_send(_GROUP, {"type": "look", "from": _THIS_PROCESS})


async def _tell_others(layer: Any) -> None:
    with commit_flag(ignoring=_ELSEWHERE) as changed:
        while True:
            await _send(layer)
            await asyncio.sleep(_REST_SECONDS)
            await changed.wait()
            changed.clear()


async def _listen(layer: Any, channel: str) -> None:
    while True:
        if (await layer.receive(channel)).get("from") != _THIS_PROCESS:
            committed.send(sender=_ELSEWHERE)


async def _renew(layer: Any, channel: str) -> None:
    while True:
        await asyncio.sleep(_RENEW_SECONDS)
        await layer.group_add(_GROUP, channel)

"""What a process checks, and takes over from the others, before it becomes part of a cluster."""

import asyncio
import contextlib
import hmac
import http.client
import json
import logging
import shutil
from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.db.models.functions import Now

from cockpit import __version__
from cockpit.care import schema
from cockpit.care.sole_use import schema_lock
from kanban.dispatch import health
from kanban.errors import RefusalError
from kanban.folders import home, machine_id
from kanban.machines import fleet
from kanban.models import Machine
from kanban.models.machine import Cluster
from kanban.transaction import write
from profiles.engines import engine_named
from profiles.models import EngineName
from profiles.secrets import digest

logger = logging.getLogger(__name__)

Tell = Callable[[str], None]

_START_THE_WEB = "Start `cockpit serve --no-dispatch` of this version first, with the same DATABASE_URL."


def open_database(tell: Tell, *, may_upgrade: bool) -> None:
    """Processes that start together migrate once. Only a web process changes a schema that others may be using."""
    with schema_lock():
        is_new = schema.is_empty(MigrationRecorder(connection).applied_migrations())
        if not (is_new or may_upgrade) and _awaits_migration():
            raise RefusalError(f"The database is older than this version, {__version__}. {_START_THE_WEB}")
        schema.ensure_current(tell)


def join_as_web(tell: Tell) -> None:
    _check_redis(tell)
    open_database(tell, may_upgrade=True)
    _check_clock()
    with write():
        fields = {"version": __version__}
        cluster, _ = Cluster.objects.update_or_create(fields, fields | {"signing_key": settings.SECRET_KEY}, id=1)
    settings.SECRET_KEY = cluster.signing_key


def join_as_tenant_instance() -> None:
    if not (cluster := Cluster.objects.first()):
        raise RefusalError(f"No web process has used this database. {_START_THE_WEB}")
    settings.SECRET_KEY = hmac.new(cluster.signing_key.encode(), b"tenant instance", "sha256").hexdigest()
    connection.close()


def join_as_worker(tell: Tell) -> None:
    missing = [name for name in ("REDIS_URL", "COCKPIT_URL") if not getattr(settings, name)]
    if missing := ["DATABASE_URL"] * (connection.vendor != "postgresql") + missing:
        raise RefusalError(
            f"A worker needs DATABASE_URL (PostgreSQL), REDIS_URL and COCKPIT_URL (a web process). Set "
            f"{', '.join(missing)}. On one machine, `cockpit serve` runs the cards itself."
        )
    _check_redis(tell)
    with schema_lock():
        has_table = Cluster._meta.db_table in connection.introspection.table_names()
        # By name, as the other columns may differ between versions.
        row = Cluster.objects.values_list("version", "signing_key").first() if has_table else None
    if row is None:
        raise RefusalError(f"No web process has used the database that DATABASE_URL names. {_START_THE_WEB}")
    _check_version(row[0], "the cockpit")
    open_database(tell, may_upgrade=False)
    _check_clock()
    _check_web_process(row[1])
    settings.SECRET_KEY = row[1]


def refuse_lone_server() -> None:
    """It would take no notice of placement, or of the jobs that workers are running."""
    others = Machine.objects.exclude(id=machine_id()).exclude(last_contact=None)
    if connection.vendor == "postgresql" and others.filter(seen_at__gte=Now() - 3 * health.HEARTBEAT).exists():
        raise RefusalError("Workers are using this database. Set REDIS_URL as they have it, or stop them.")


def installed_engines() -> list[str]:
    programs = {name: engine_named(name).program for name in EngineName.values}
    return [name for name, program in programs.items() if not program or shutil.which(program)]


def proof_of(signing_key: str) -> str:
    """Shows a web process that the caller has read the same database."""
    return hmac.new(signing_key.encode(), b"worker", "sha256").hexdigest()


async def keep_watch() -> None:
    """What every web process and worker does now and then."""
    from kanban.machines.silence import Lookout
    from kanban.storage import team_folders

    await asyncio.gather(
        _repeat(Lookout().look, "Silent workers could not be looked for."),
        _repeat(team_folders.keep_all_in_step, "Teams' folders could not be brought up to date."),
    )


async def _repeat(chore: Callable[[], None], complaint: str) -> None:
    from cockpit.live.follower import in_thread

    while True:
        await asyncio.sleep(fleet.heartbeat().total_seconds())
        try:
            await in_thread(chore)
        except Exception as error:
            if not health.note_storage_fault(error):
                logger.exception(complaint)


def _awaits_migration() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _check_redis(tell: Tell) -> None:
    """An address that has worked before is no mistake, and Redis being away must not keep a process from starting."""
    from redis import Redis, RedisError

    worked, address = home() / ".redis-answered", digest(settings.REDIS_URL)
    try:
        with Redis.from_url(settings.REDIS_URL, socket_timeout=5, socket_connect_timeout=5) as redis:
            redis.ping()
    except (RedisError, ValueError, TypeError) as error:
        if not (worked.exists() and worked.read_text() == address):
            raise RefusalError(f"Redis does not answer. Check REDIS_URL.\n{error}") from None
        tell("Redis does not answer, so updates are slower until it does.")
    else:
        worked.write_text(address)


def _check_clock() -> None:
    if trouble := fleet.clock_trouble():
        raise RefusalError(f"This machine cannot join. {trouble}")


def _check_version(version: str, whose: str) -> None:
    if version != __version__:
        raise RefusalError(
            f"This worker is version {__version__}, and {whose} is {version}. Install the same version on both."
        )


def _check_web_process(signing_key: str) -> None:
    """As a run will call it: `http.client` knows no proxies."""
    address, url = settings.COCKPIT_URL, urlsplit(settings.COCKPIT_URL)
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    try:
        with contextlib.closing(kind(url.hostname or "", url.port, timeout=30)) as web:
            proof = {"Authorization": f"Bearer {proof_of(signing_key)}"}
            web.request("GET", f"{url.path.rstrip('/')}/api/worker", headers=proof)
            response = web.getresponse()
            status, body = response.status, response.read(1000).decode(errors="replace")
    except (OSError, http.client.HTTPException) as error:
        raise RefusalError(f"Nothing answers at {address} ({error}). Check COCKPIT_URL, which runs call.") from None
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return _check_version(json.loads(body)["version"], f"the web process at {address}")
    causes = {
        400: "It refuses that host name. Set the same COCKPIT_URL for the web processes.",
        401: "It is a cockpit with another database. Check COCKPIT_URL and DATABASE_URL.",
    }
    cause = causes.get(status, f"It answers with HTTP {status}, and not as a web process does. Check COCKPIT_URL.")
    raise RefusalError(f"Runs could not call {address}. {cause}")

"""Several machines on this one: real PostgreSQL and Redis, and processes with data folders of their own."""

import contextlib
import itertools
import secrets
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from deploy.services import Redis
from tests.support.cockpit import COCKPIT, Cockpit, eventually
from tests.support.postgres import Postgres
from tests.support.programs import missing, program

TEMPLATE = "migrated"


class Node(Cockpit):
    """One machine. `run`, `flow`, `card` and the rest use the command line there."""

    def __init__(self, cluster, name, **env):
        super().__init__(cluster.root / name)
        self.cluster, self.name, self.launcher, self.flags = cluster, name, (COCKPIT,), ()
        self.env |= cluster.env | env

    def query(self, sql, *parameters):
        return self.cluster.query(sql, *parameters)


class Web(Node):
    def start(self):
        self.serve("--no-dispatch", *self.flags, launcher=self.launcher)
        assert self.server.poll() is None, self.log
        return self


class Worker(Node):
    def start(self, wait=True):
        self.joined = self.log.count("has joined")
        self.launch([*self.launcher, "worker", "--name", self.name, *self.flags])
        return self.wait_until_joined() if wait else self

    def wait_until_joined(self):
        eventually(lambda: self.server.poll() is not None or self.log.count("has joined") > self.joined, 120, self.name)
        assert self.server.poll() is None, self.log
        return self

    @property
    def id(self):
        return (self.home / "machine-id").read_text()[:16]

    @contextlib.contextmanager
    def frozen(self):
        """Its runs go on meanwhile."""
        self.server.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.server.send_signal(signal.SIGCONT)


def apart(node, *also):
    """It sees its own folder, and of all the others only these."""
    shown = (word for path in map(str, (node.root, *also)) for word in ("--bind", path, path))
    hidden = ("--dev-bind", "/", "/", "--tmpfs", str(node.cluster.root))
    node.launcher = (program("bwrap"), *hidden, *shown, "--die-with-parent", COCKPIT)
    return node


class Cluster:
    """`env` is what every machine that is added from then on gets."""

    def __init__(self, root, postgres, template=TEMPLATE):
        self.root, self.postgres, self.redis, self.nodes = root, postgres, Redis(root), []
        self.database = f"cluster_{secrets.token_hex(6)}"
        self.env = {"DATABASE_URL": postgres.url(self.database), "REDIS_URL": self.redis.url}
        self._numbers = itertools.count(1)
        postgres.create(self.database, template)
        # Until a checkpoint, a crash would set the sequences of a copied database back to those of its template.
        postgres.query(self.database, "CHECKPOINT")
        self.redis.start()

    def web(self, *, start=True, **env):
        node = self._add(Web(self, f"web-{next(self._numbers)}", **env))
        return node.start() if start else node

    def webs(self, count):
        """Started side by side, which is quicker."""
        with ThreadPoolExecutor(count) as starters:
            return list(starters.map(Web.start, [self.web(start=False) for _ in range(count)]))

    def worker(self, name, *flags, web=None, start=True, **env):
        """Its runs call `web`, which by default is the first web process."""
        url = (web or next(node for node in self.nodes if isinstance(node, Web))).url
        node = self._add(Worker(self, name, **{"COCKPIT_URL": url} | env))
        node.flags = flags
        return node.start() if start else node

    def workers(self, *names, **env):
        """Started side by side, which is quicker."""
        started = [self.worker(name, start=False, **env).start(wait=False) for name in names]
        return [worker.wait_until_joined() for worker in started]

    def query(self, sql, *parameters):
        return self.postgres.query(self.database, sql, parameters)

    def worker_of(self, card_id):
        """The name of the one that had the card's newest run."""
        sql = "SELECT name FROM kanban_run run JOIN kanban_machine it ON it.id = machine_id WHERE card_id = ?"
        return next((name for (name,) in self.query(f"{sql} ORDER BY run.id DESC", card_id)), None)

    @property
    def log(self):
        return "".join(f"--- {node.name}\n{node.log}" for node in self.nodes)

    def close(self):
        for node in self.nodes:
            node.close()
        self.redis.stop()
        self.postgres.start()
        self.postgres.drop(self.database)

    def _add(self, node):
        self.nodes.append(node)
        return node


@pytest.fixture(scope="session")
def cluster_postgres(tmp_path_factory):
    if not shutil.which("redis-server"):
        missing("redis-server is not installed")
    try:
        server = Postgres()
    except pytest.UsageError:
        missing("PostgreSQL's server programs are not installed")
    try:
        server.start()
        server.create(TEMPLATE)
        template = Cockpit(tmp_path_factory.mktemp("cluster-template"))
        template.run("flow", "create-board", "main", env={"DATABASE_URL": server.url(TEMPLATE)})
        yield server
    finally:
        server.stop()


@pytest.fixture
def cluster(cluster_postgres, tmp_path):
    """It has the board `main`, whose owner is `founder`, and no process yet. It fails if one logs a traceback."""
    cluster = Cluster(tmp_path, cluster_postgres)
    yield cluster
    cluster.close()
    assert "Traceback" not in cluster.log, cluster.log

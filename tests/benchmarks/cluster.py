"""Times several workers on real PostgreSQL and Redis: `python -m tests.benchmarks.cluster`."""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks import timed_lock
from tests.support.api import Api
from tests.support.cluster import Cluster
from tests.support.cockpit import eventually
from tests.support.postgres import Postgres

LAUNCHER = (sys.executable, "-P", timed_lock.__file__)
SECONDS_BETWEEN_COMMANDS = 30


class Bench:
    def __init__(self, cluster, options):
        self.cluster, self.options, self.workers = cluster, options, []
        self.command_costs, self.card_cost, self.living_cost = [], 0, 0  # In milliseconds of the lock.
        self.web = cluster.web(start=False)
        self.web.launcher = LAUNCHER
        self.web.start().flow("create-board", "main")
        self.api = Api(self.web)
        for name, command in (("sleeper", f"sleep {options.sleep}"), ("instant", "true"), ("steady", "sleep 600")):
            self.web.run("profile", "create", name, "--engine", "command", "--command", command)

    def commands(self):
        print("processes  commands a second  lock held each  lock busy")
        seconds, env = self.options.seconds, self.web.env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"}
        for count in self.options.processes:
            cards = [self.api("create", title="Notes")["id"] for _ in range(count)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
            with contextlib.ExitStack() as stack:
                argvs = [[*LAUNCHER, "comment", card, str(seconds)] for card in cards]
                writers = [stack.enter_context(subprocess.Popen(argv, **pipes)) for argv in argvs]
                assert all(writer.stdout.readline() for writer in writers)
                began = time.time()
                for writer in writers:
                    print(file=writer.stdin, flush=True)
                total = sum(int(writer.stdout.readline()) for writer in writers)
            held = self.holds(began, began + seconds)
            each, busy = 1000 * statistics.median(held), sum(held) / seconds
            self.command_costs.append(each)
            print(f"{count:9}  {total / seconds:17.0f}  {each:11.2f} ms  {busy:9.0%}", flush=True)

    def throughput(self):
        print("\nworkers  cards a second  of the ideal  lock a card  turns  CPU a card  connections", end="")
        print("  |  no-op cards a second  lock a card  lock busy")
        for count in self.options.workers:
            self.grow_to(count)
            self.drain("instant", count * self.options.slots)  # Each worker loads what a run needs.
            cards, cpu = count * self.options.slots * self.options.rounds, self.cpu_seconds()
            seconds, held, connections = self.drain("sleeper", cards)
            rate, ideal = cards / seconds, count * self.options.slots / self.options.sleep
            print(f"{count:7}  {rate:14.2f}  {rate / ideal:12.0%}  {1000 * sum(held) / cards:8.1f} ms", end="")
            print(f"  {len(held) / cards:5.1f}  {1000 * (self.cpu_seconds() - cpu) / cards:7.0f} ms", end="")
            cards = self.options.no_ops
            seconds, held, _ = self.drain("instant", cards)
            self.card_cost = 1000 * sum(held) / cards
            print(f"  {connections:11}  |  {cards / seconds:20.1f}  {1000 * sum(held) / cards:8.1f} ms", end="")
            print(f"  {sum(held) / seconds:9.0%}", flush=True)

    def idle(self, count=40):
        """What a command costs the workers, which all hear of it, while a card waits that none of them can run."""
        card = self.api("create", title="Waiting", assignee="instant", labels=["absent"])["id"]
        began, cpu = time.time(), self.cpu_seconds()
        for _ in range(count):
            self.api("comment", task_id=card, body="Any news?")
            time.sleep(0.1)
        held, each = self.holds(began, time.time()), (self.cpu_seconds() - cpu) / count / len(self.workers)
        print("\nidle workers  lock a command  turns  CPU a command and worker")
        print(f"{len(self.workers):12}  {1000 * sum(held) / count:11.1f} ms  {len(held) / count:5.1f}", end="")
        print(f"  {1000 * each:21.1f} ms", flush=True)
        self.api("discard", task_id=card)

    def steady(self):
        """What agents cost while they only live."""
        print("\nlive agents  lock an agent a second  lock busy  connections  a worker's memory")
        for worker in self.workers:
            worker.stop()
            worker.env["COCKPIT_MAX_RUNS"] = str(max(self.options.agents) // len(self.workers) + 1)
            worker.start(wait=False)
        for worker in self.workers:
            worker.wait_until_joined()
        spawned = "SELECT count(*) FROM kanban_event JOIN kanban_run run ON run.id = run_id WHERE kind = 'spawned'"
        live, seconds = 0, self.options.seconds
        for count in self.options.agents:
            self.queue("steady", count - live)
            live = count
            eventually(lambda n=count: self.cluster.query(f"{spawned} AND ended_at IS NULL") == [(n,)], 300)
            time.sleep(2)
            began = time.time()
            time.sleep(seconds)
            busy = sum(self.holds(began, began + seconds)) / seconds
            self.living_cost = 1000 * busy / count
            memory = max(psutil.Process(worker.server.pid).memory_info().rss for worker in self.workers) >> 20
            print(f"{count:11}  {1000 * busy / count:19.2f} ms  {busy:9.1%}  {self.connections():11}  {memory:14} MB")

    def capacity(self):
        print("\nrun length  lock an agent a second  agents with the lock half busy")
        for seconds in (10, 60, 600):
            cost = self.living_cost + self.card_cost / seconds + max(self.command_costs) / SECONDS_BETWEEN_COMMANDS
            print(f"{seconds:8} s  {cost:19.2f} ms  {500 / cost:30.0f}")

    def grow_to(self, count):
        slots = {"COCKPIT_MAX_RUNS": str(self.options.slots)}
        new = [self.cluster.worker(f"w{number}", start=False, **slots) for number in range(len(self.workers), count)]
        for worker in new:
            worker.launcher = LAUNCHER
            worker.start(wait=False)
        self.workers += [worker.wait_until_joined() for worker in new]

    def queue(self, profile, count):
        """Returns the time at which they were let go."""
        self.api("pause")
        for _ in range(count):
            self.api("create", title="Work", assignee=profile)
        began = time.time()
        self.api("resume")
        return began

    def drain(self, profile, count):
        """The seconds until the last card was settled, each hold of the lock, and the most connections."""
        began, most = self.queue(profile, count), 0
        while self.cluster.query("SELECT 1 FROM kanban_card WHERE status IN ('ready', 'running') LIMIT 1"):
            assert time.time() < began + 300, self.cluster.log
            most = max(most, self.connections())
            time.sleep(0.5)
        assert not self.cluster.query("SELECT 1 FROM kanban_run WHERE outcome <> 'completed'"), self.cluster.log
        [(ended,)] = self.cluster.query("SELECT max(ended_at) FROM kanban_run")
        return ended.timestamp() - began, self.holds(began, ended.timestamp()), most

    def holds(self, began, ended):
        files = self.cluster.root.glob(f"*/data/{timed_lock.FILE}")
        notes = (map(float, line.split()) for file in files for line in file.read_text().splitlines())
        return [seconds for at, seconds in notes if began <= at <= ended]

    def connections(self):
        sql = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database() AND usename IS NOT NULL"
        return self.cluster.query(sql)[0][0]

    def cpu_seconds(self):
        """Of the workers themselves, without their keepers and agents."""
        return sum(sum(psutil.Process(worker.server.pid).cpu_times()[:2]) for worker in self.workers)


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4, 8], help="In rising order.")
    parser.add_argument("--slots", type=int, default=4, help="Runs at once on each worker.")
    parser.add_argument("--sleep", type=float, default=5, help="Seconds that an agent sleeps.")
    parser.add_argument("--rounds", type=int, default=3, help="Sleeping agents for each slot.")
    parser.add_argument("--no-ops", type=int, default=100, help="Cards whose agent ends at once.")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4], help="That send commands.")
    parser.add_argument("--agents", type=int, nargs="+", default=[40, 160], help="Live at once, in rising order.")
    parser.add_argument("--seconds", type=float, default=4, help="For each count of processes, and of agents.")
    return parser.parse_args()


def main():
    options = read_options()
    with tempfile.TemporaryDirectory() as root, contextlib.ExitStack() as cleanup:
        postgres = Postgres(durable=True)
        cleanup.callback(postgres.stop)
        postgres.start()
        cluster = Cluster(Path(root), postgres, template=None)
        cleanup.callback(cluster.close)
        bench = Bench(cluster, options)
        bench.commands()
        bench.throughput()
        bench.idle()
        bench.steady()
        bench.capacity()
        assert "Traceback" not in cluster.log, cluster.log


if __name__ == "__main__":
    main()

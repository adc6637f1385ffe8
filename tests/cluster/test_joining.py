"""What real processes check as they start, and what they share."""

import shlex
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.support.cluster import Cluster
from tests.support.cockpit import COCKPIT, Cockpit, eventually, free_port
from tests.support.web import Visitor

DATABASE = "postgres://cockpit:hunter2@127.0.0.1:{port}/cockpit"


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({}, "Set DATABASE_URL, REDIS_URL, COCKPIT_URL."),
        ({"REDIS_URL": "redis://127.0.0.1:{port}"}, "they share a PostgreSQL database"),
        ({"REDIS_URL": "hunter2", "DATABASE_URL": DATABASE}, "REDIS_URL is not an address"),
    ],
)
def test_a_worker_with_a_setting_missing_is_refused_with_the_cause(tmp_path, env, said):
    env = {name: value.format(port=free_port()) for name, value in env.items()}
    machine = Cockpit(tmp_path)
    machine.env.pop("DATABASE_URL", None)
    refusal = machine.run("worker", env=env, status=1).stderr
    assert said in refusal
    assert "hunter2" not in refusal


@pytest.mark.long
def test_a_worker_with_a_wrong_setting_or_version_is_refused_with_the_cause(cluster, tmp_path):
    web = cluster.web(start=False)
    worker, nowhere = cluster.worker("one", start=False), f"127.0.0.1:{free_port()}"

    def refusal(**env):
        said = worker.run("worker", env=env, status=1).stderr
        assert "Traceback" not in said and cluster.postgres.password not in said and "hunter2" not in said
        return said

    assert "No web process has used the database" in refusal()
    web.start()
    assert "Check REDIS_URL" in refusal(REDIS_URL=f"redis://:hunter2@127.0.0.1:{cluster.redis.port}")
    assert "password authentication failed" in refusal(DATABASE_URL=DATABASE.format(port=cluster.postgres.port))
    assert f"Nothing answers at http://{nowhere}" in refusal(COCKPIT_URL=f"http://{nowhere}")
    stranger = Cockpit(tmp_path / "stranger")
    try:
        assert "a cockpit with another database" in refusal(COCKPIT_URL=stranger.serve().url)
    finally:
        stranger.close()
    cluster.query("UPDATE kanban_cluster SET version = '99.0'")
    assert "and the cockpit is 99.0. Install the same version" in refusal()
    assert web.flow("workers") == []


@pytest.mark.long
def test_web_processes_migrate_once_and_share_sign_ins_and_their_limits(cluster_postgres, tmp_path):
    cluster = Cluster(tmp_path, cluster_postgres, template=None)
    try:
        first, second = cluster.webs(2)
        assert cluster.query("SELECT COUNT(*) - COUNT(DISTINCT (app, name)) FROM django_migrations") == [(0,)]
        here, there = Visitor(first.url), Visitor(second.url)
        here.ask(urlsplit(second.run("user", "link").stdout.strip()).path)
        there.cookies = here.cookies
        assert (here.ask("/workers/").status, there.ask("/workers/").status) == (200, 200)

        def guess(web):
            return Visitor(web.url).submit("/login/", username="founder", password="wrong").status

        assert [guess(web) for web in (first, second) * 3] == [200] * 5 + [429]
        cluster.redis.stop()
        assert [guess(first) for _ in range(3)] == [200, 200, 429]
        assert "Traceback" not in cluster.log, cluster.log
    finally:
        cluster.close()


@pytest.mark.long
def test_the_command_line_works_on_a_worker_and_never_for_its_runs(cluster):
    web, worker = cluster.web(), cluster.worker("one")
    idle = cluster.web(start=False)
    attempts = [
        shlex.join(["env", "-i", *(f"{name}={value}" for name, value in node.env.items()), COCKPIT, "flow", "pause"])
        for node in (web, worker, idle)
    ]
    worker.agent("builder", f'({"; ".join(attempts)}) 2>&1 | grep -c "never has a founder\'s authority"')
    assert web.wait_for(idle.card("Work", "--assignee", "builder"), "done")["latest_summary"] == "3"

    alone = idle.env | {"REDIS_URL": ""}
    refused = subprocess.run([COCKPIT, "serve", "--port", "0"], env=alone, capture_output=True, text=True, timeout=120)
    assert "Workers are using this database" in refused.stderr
    assert worker.stop() == 0
    assert [each["state"] for each in web.flow("workers")] == ["stopped"]
    assert "No worker is running" in web.run("kanban", "dispatch", status=1).stderr


@pytest.mark.long
def test_a_server_that_dispatches_is_a_worker_too(cluster):
    server = cluster.web(start=False).serve()
    server.agent("builder", "echo Done.")
    server.wait_for(server.card("Work", "--assignee", "builder"), "done")
    eventually(lambda: [each["state"] for each in server.flow("workers")] == ["active"])
    assert server.stop() == 0


@pytest.mark.long
def test_tenant_instances_accept_each_others_sessions(cluster):
    web = cluster.web()
    web.run("user", "create", "guest", "--tenant", "acme")
    here, there = (Visitor(cluster.web(COCKPIT_MODE="tenant").url) for _ in range(2))
    here.ask(urlsplit(web.run("user", "link", "guest").stdout.strip()).path)
    assert there.ask("/t/").status == 302
    there.cookies = here.cookies
    assert there.ask("/t/").status == 200

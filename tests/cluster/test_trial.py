"""`make cluster`, and the units and the upstream of docs/deploying.md."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.cockpit import COCKPIT, eventually, free_port
from tests.support.programs import ROOT, program
from tests.support.web import Visitor

TRIAL = [sys.executable, "-m", "deploy.trial"]


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("whole_group", [True, pytest.param(False, marks=pytest.mark.long)], ids=["ctrl-c", "sigterm"])
def test_the_trial_works_on_loopback_and_leaves_nothing_behind(cluster_postgres, tmp_path, whole_group):
    output, real = tmp_path / "output", tmp_path / "real"
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "USER": "founder", "COCKPIT_HOME": str(real)}
    with output.open("w") as file:
        trial = subprocess.Popen(TRIAL, cwd=ROOT, env=env, stdout=file, stderr=file, start_new_session=True)
    try:
        eventually(lambda: "Ctrl-C" in output.read_text() or trial.poll() is not None, 200)
        said = output.read_text()
        assert trial.poll() is None, said
        url, link = re.search(r"Sign in: +(http://127.0.0.1:\d+)(\S+)", said).groups()
        folder = Path(shlex.split(said.split("COCKPIT_HOME=")[1].splitlines()[0])[0]).parent
        founder = Visitor(url)
        founder.ask(link)
        eventually(lambda: all(any(folder.glob(f"{name}/runs/*/agent/stdout.log")) for name in ("one", "two")))
        assert "Gather batch" in founder.ask("/workers/").text

        started, hosts, arguments = psutil.Process(trial.pid).children(recursive=True), set(), ""
        for process in started:
            with contextlib.suppress(psutil.Error):
                hosts |= {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"}
                arguments += " ".join(process.cmdline())
        password = (folder / "redis.conf").read_text().split()[-1]
        assert hosts == {"127.0.0.1"} and "Step $step" in arguments and password not in arguments
    finally:
        if trial.poll() is None:
            os.killpg(trial.pid, signal.SIGINT) if whole_group else trial.terminate()
        status = trial.wait(120)
    assert (status, output.read_text()) == (0, said)
    eventually(lambda: not any(map(is_alive, started)), 5)
    assert not folder.exists() and not real.exists()


def test_the_trial_names_a_missing_program(tmp_path):
    done = subprocess.run(TRIAL, cwd=ROOT, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 1 and re.search("apt install.* redis-server", done.stderr)


def test_systemd_accepts_the_units(tmp_path):
    (tmp_path / ".local/bin").mkdir(parents=True)
    (tmp_path / ".local/bin/cockpit").symlink_to(COCKPIT)
    units = [ROOT / "deploy/cockpit-web@8480.service", ROOT / "deploy/cockpit-worker.service"]
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    done = subprocess.run([program("systemd-analyze"), "--user", "verify", *units], env=env, capture_output=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if b"cockpit-w" in line]) == (0, [])
    assert "\nKillMode=process\n" in units[1].read_text()


@pytest.mark.long
def test_a_worker_goes_on_through_the_documented_upstream_when_a_web_process_stops(cluster, tmp_path):
    upstream = re.search(r"upstream cockpit_web \{.*?\}", (ROOT / "docs/deploying.md").read_text(), re.DOTALL)[0]
    address = f"127.0.0.1:{free_port()}"
    cluster.env["COCKPIT_URL"] = f"http://{address}"
    first, second = cluster.webs(2)
    for documented, web in (("10.0.0.11:8480", first), ("10.0.0.12:8480", second)):
        upstream = upstream.replace(documented, f"127.0.0.1:{web.port}")
    assert "10.0." not in upstream
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    site = f"""map $host $backend {{ default cockpit_web; }}
        server {{ listen {address}; location / {{ proxy_set_header Host $http_host; proxy_pass http://$backend; }} }}"""
    whole = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders}{upstream}{site} }}"
    (tmp_path / "nginx.conf").write_text(whole)
    with subprocess.Popen([program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "errors.log"]) as nginx:
        try:
            eventually((tmp_path / "pid").exists)
            cluster.worker("one", **cluster.env)
            first.stop()
            second.agent("caller", 'cockpit flow solve "$HERMES_KANBAN_TASK" --summary Through; exit 1')
            assert (
                second.wait_for(second.card("Call", "--assignee", "caller"), "done")["runs"][0]["summary"] == "Through"
            )
        finally:
            nginx.terminate()

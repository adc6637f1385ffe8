"""The product as a user installs it: in a fresh environment, away from the checkout."""

import http.cookiejar
import json
import re
import subprocess
import sys
import tarfile
import urllib.request
import zipfile

import pytest

from tests.support.cockpit import Cockpit, eventually
from tests.support.programs import ROOT


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """With no flag, `build` makes the sdist and then the wheel from that."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return folder


def test_the_wheel_holds_every_file_of_the_product(dist):
    places = {"cockpit": "", "kanban": "", "profiles": "", "templates": "cockpit/", "static": "cockpit/"}
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist, zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        sources, packed = {name.partition("/")[2] for name in sdist.getnames()}, set(wheel.namelist())
    expected = {places[name.split("/")[0]] + name for name in sources if name.split("/")[0] in places}
    assert {"cockpit/templates/base.html", "cockpit/static/mark.svg", "kanban/demo/agent.py"} <= expected <= packed
    assert not [name for name in sources if name.startswith((".venv", ".tools"))]


@pytest.mark.long
def test_a_wheel_runs_the_demo(dist, tmp_path):
    install_and_run_the_demo(next(dist.glob("*.whl")), tmp_path)


@pytest.mark.long
def test_an_install_from_git_runs_the_demo(tmp_path):
    install_and_run_the_demo(f"git+{ROOT.as_uri()}", tmp_path)


def install_and_run_the_demo(source, folder):
    venv = folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", source], check=True, cwd=folder)
    installation, program = Cockpit(folder), str(venv / "bin/cockpit")

    def cockpit(*words):
        return json.loads(subprocess.check_output([program, *words, "--json"], env=installation.env, cwd=folder))

    try:
        installation.serve(launcher=[program])
        links = cockpit("demo", "--pause", "0")
        asking, *_ = eventually(lambda: cockpit("kanban", "list", "--status", "blocked"), timeout=200)
        pages = ["/", "/b/demo/", f"/c/{asking['id']}/", "/admin/profiles/profile/"]
        assert "Which tone" in visit(installation.url, links["founder_link"], pages)
        assert "Write the headline" in visit(installation.url, links["tenant_link"], ["/t/"])
        assert "Traceback" not in installation.log, installation.log
    finally:
        installation.close()


def visit(url, sign_in_link, paths):
    """The text of the pages. Any of them, or of their static files, that does not load raises."""
    cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)

    def load(address):
        with browser.open(address, timeout=60) as response:
            return response.read().decode(errors="replace")

    load(sign_in_link)
    text = "".join(load(url + path) for path in paths)
    static_files = set(re.findall(r'"(/static/[^"]+)"', text))
    assert static_files
    assert all(load(url + path) for path in static_files)
    return text

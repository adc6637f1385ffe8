"""The deployment that docs/deploying.md gives, read from that page."""

import re
import ssl
import subprocess
import sys

import pytest

from cockpit.live.socket import ACCESS_ENDED
from tests.support.cockpit import eventually, free_port
from tests.support.programs import ROOT, program
from tests.support.web import PATIENCE, Visitor, tenant_instance, until_closed

BLOCKS = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.DOTALL)
SETTINGS = dict(line.split("=") for line in BLOCKS[0].split())
PASSWORD = "correct horse battery"


@pytest.mark.parametrize("mode", ["founder", "tenant"])
def test_djangos_deployment_check_is_clean(tmp_path, mode):
    environment = SETTINGS | {"COCKPIT_HOME": str(tmp_path), "COCKPIT_MODE": mode}
    check = [sys.executable, ROOT / "manage.py", "check", "--deploy"]
    done = subprocess.run(check, env=environment, capture_output=True, text=True)
    assert done.stdout == "System check identified no issues (0 silenced).\n", done.stderr
    assert (tmp_path / "signing.key").stat().st_mode & 0o077 == 0


@pytest.fixture
def deployed(installation, tmp_path):
    """Both servers behind nginx, with only ports and paths changed."""
    port, certificate = free_port(), tmp_path / "fullchain.pem"
    installation.env |= {name: f"{value}:{port}" if "URL" in name else value for name, value in SETTINGS.items()}
    beside = tenant_instance(installation)
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout privkey.pem"
    names = "subjectAltName=DNS:cockpit.example.com,DNS:portal.example.com"
    openssl = [program("openssl"), *make.split(), "-out", certificate, "-addext", names]
    subprocess.run(openssl, cwd=tmp_path, check=True, capture_output=True)
    site = BLOCKS[1]
    for documented, ours in {
        "listen 80;": f"listen 127.0.0.1:{free_port()};",
        "listen 443 ": f"listen 127.0.0.1:{port} ",
        ":8470;": f":{installation.port};",
        ":8471;": f":{beside.port};",
        "/etc/ssl/cockpit": str(tmp_path),
        "/var/log/nginx": str(tmp_path),
    }.items():
        assert documented in site
        site = site.replace(documented, ours)
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    whole = f"daemon off; master_process off; pid pid; error_log errors.log; events {{}} http {{ {folders}\n{site} }}"
    (tmp_path / "nginx.conf").write_text(whole)
    nginx = subprocess.Popen([program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "errors.log"])
    try:
        installation.serve("--no-dispatch")
        beside.serve()
        eventually((tmp_path / "pid").exists, what=(tmp_path / "errors.log").read_text)
        yield installation, beside, ssl.create_default_context(cafile=certificate)
    finally:
        nginx.terminate()
        nginx.wait(30)
        if beside.server:
            beside.stop()


def test_both_servers_work_behind_the_documented_nginx(deployed, tmp_path):
    main, beside, tls = deployed
    url, portal_url = main.env["COCKPIT_URL"], main.env["COCKPIT_TENANT_URL"]
    founder, sign_in = Visitor(url, tls), main.run("user", "link").stdout.strip()
    welcome = founder.ask(sign_in)
    assert (welcome.headers["Location"], "max-age=" in welcome.headers["Strict-Transport-Security"]) == ("/", True)
    cookies = welcome.headers.get_all("Set-Cookie")
    assert len(cookies) == 2 and all(each.startswith("__Host-") and "; Secure" in each for each in cookies)
    assert founder.listen("/live/", "https://cockpit.example.com") is None
    with founder.listen("/live/") as opened:
        main.run("flow", "create-board", "main")
        assert opened.recv(PATIENCE) == "changed"

    # The local port sends browsers to the public address, and still serves programs.
    assert Visitor(main.url).ask("/b/main/").headers["Location"] == f"{url}/b/main/"
    token = re.search(r"COCKPIT_TOKEN=([\w-]+)", founder.submit("/account/", verb="token", label="laptop").text)[1]
    laptop = {"COCKPIT_URL": main.url, "COCKPIT_TOKEN": token, "COCKPIT_HOME": str(tmp_path / "laptop")}
    main.run("flow", "create", "Logo", "--tenant", "acme", "--by", "founder", env=laptop)
    assert founder.ask("/api/tools", Authorization=f"Bearer {token}").status == 200

    buyer, invite = Visitor(portal_url, tls), main.json("user", "invite", "buyer", "--tenant", "acme")["url"]
    assert invite.startswith(portal_url)
    assert buyer.submit(invite, new_password1=PASSWORD, new_password2=PASSWORD).headers["Location"] == "/t/"
    assert "Logo" in buyer.ask("/t/").text and buyer.ask("/admin/").status == 404

    # The limit follows the client's real address, whatever it claims.
    def attempt(visitor, password, claimed):
        return visitor.submit("/login/", {"X-Forwarded-For": claimed}, username="buyer", password=password).status

    guesser = Visitor(portal_url, tls, source="127.0.0.2")
    assert [attempt(guesser, "", f"192.0.2.{n}") for n in range(6)] == [200] * 5 + [429]
    assert attempt(Visitor(portal_url, tls, source="127.0.0.3"), PASSWORD, "127.0.0.2") == 302

    link = main.json("user", "share-link", "acme")
    opened = Visitor(portal_url, tls).listen(f"{link['url']}live/")
    assert Visitor(portal_url, tls).ask(invite, "no token", Referer=link["url"]).status == 403
    main.run("user", "revoke-link", link["id"])
    assert until_closed(opened) == ([], ACCESS_ENDED)
    beside.stop()
    assert [buyer.ask(path).status for path in (link["url"], "/t/")] == [502, 502]

    logs = "".join((tmp_path / name).read_text() for name in ("cockpit.log", "errors.log")) + main.log + beside.log
    assert [each for each in (sign_in, invite, link["url"], f"/{token}/") if each.split("/")[-2][-30:] in logs] == []
    assert '"GET /s/[hidden]" 502' in logs and "CSRF" in beside.log and "Traceback" not in logs

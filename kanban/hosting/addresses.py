"""Each app has a host name of its own, so that it shares no cookie with the cockpit. The name is also its key."""

import hmac
import re
from urllib.parse import SplitResult, urlsplit

from django.conf import settings

from kanban.folders import DEFAULT_PORT, address_file, public_url
from kanban.models import Hosting

FRAME_SUFFIX = "-view"
# Where a cockpit with no public address is opened. A browser sends its cookies to every port of these.
LOCALHOST = ("127.0.0.1", "localhost", "::1")

_LOCAL_DOMAIN = "apps.localhost"
_LABEL = re.compile(rf"t-([0-9a-f]{{8}})-[0-9a-f]{{24}}({FRAME_SUFFIX})?")


def url_of(card_id: str) -> str:
    root = _root()
    return f"{root.scheme}://{_label_of(card_id)}.{root.netloc}/"


def domain() -> str:
    return urlsplit(settings.COCKPIT_APPS_URL).hostname or _LOCAL_DOMAIN


def scheme() -> str:
    return urlsplit(settings.COCKPIT_APPS_URL).scheme or "http"


def card_named_by(label: str) -> str | None:
    found = _LABEL.fullmatch(label)
    card_id = f"t_{found[1]}" if found else ""
    return card_id if card_id and hmac.compare_digest(label.removesuffix(FRAME_SUFFIX), _label_of(card_id)) else None


def are_only_local() -> bool:
    """People reach the cockpit from other machines, where the apps' default names lead nowhere."""
    return not settings.COCKPIT_APPS_URL and urlsplit(public_url()).hostname not in LOCALHOST


def to_listen_on(hosting: Hosting) -> str:
    """An exposed app may ignore $HOST, and is then found on 127.0.0.1."""
    own: str = settings.COCKPIT_APPS_HOST
    return LOCALHOST[0] if hosting.exposed and own.startswith("127.") else own


def _label_of(card_id: str) -> str:
    key = hmac.new(settings.SECRET_KEY.encode(), f"hosted-app:{card_id}".encode(), "sha256").hexdigest()
    return f"{card_id.replace('_', '-')}-{key[:24]}"


def _root() -> SplitResult:
    if settings.COCKPIT_APPS_URL:
        return urlsplit(settings.COCKPIT_APPS_URL.lower())
    listening = address_file().read_text() if address_file().exists() else f"http://127.0.0.1:{DEFAULT_PORT}"
    port = urlsplit(listening if are_only_local() else public_url()).port or 80
    return urlsplit(f"http://{_LOCAL_DOMAIN}:{port}")

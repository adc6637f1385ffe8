"""The one settings file. Everything that differs between installations comes from the environment."""

import hmac
import sys
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from django.http.request import split_domain_port

from cockpit.home import data_folder
from kanban.folders import secret_in

env = environ.Env()


def _number(name: str, default: int, least: int = 1) -> int:
    text = env.str(name, default="").strip() or str(default)
    if not (text.isdecimal() and len(text) <= 6 and int(text) >= least):
        raise ImproperlyConfigured(f"{name} is {text[:40]!r}. Give a whole number from {least} up, or unset it.")
    return int(text)


def _choice(name: str, *accepted: str) -> str:
    """The first is the default."""
    text: str = env.str(name, default="") or accepted[0]
    if text not in accepted:
        raise ImproperlyConfigured(f"{name} is {text[:40]!r}. Give {' or '.join(accepted)}, or unset it.")
    return text


def _proxies(default: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(each) for each in env.str("COCKPIT_PROXIES", default=default).replace(",", " ").split()]
    except ValueError as error:
        raise ImproperlyConfigured(f"COCKPIT_PROXIES: {error}. Write it as 10.0.0.5,172.17.0.0/16.") from None


def _public_url(name: str) -> str:
    text: str = env.str(name, default="")
    try:
        parts = urlsplit(text)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if text and not sound:
        raise ImproperlyConfigured(f"{name} is not an address. Write it as https://cockpit.example.com, or unset it.")
    return text


def _apps_url() -> str:
    """Only to such an address does a browser say whether it is loading a frame, which keeps apps in theirs."""
    text = _public_url("COCKPIT_APPS_URL")
    parts = urlsplit(text)
    if text and parts.scheme != "https" and not (parts.hostname or "").endswith(".localhost"):
        raise ImproperlyConfigured("COCKPIT_APPS_URL needs https. Write it as https://apps.example.net, or unset it.")
    return text


def _database(text: str) -> dict[str, Any]:
    # The value is never quoted back, as it may hold a password.
    advice = "Write it as postgres://USER:PASSWORD@HOST:PORT/NAME, or unset it to use SQLite."
    try:
        scheme = urlsplit(text).scheme
        config: dict[str, Any] = env.db_url_config(text) if scheme in ("postgres", "postgresql", "sqlite") else {}
    except ValueError:
        config = {}
    if config.get("NAME", "") in ("", ":memory:"):
        raise ImproperlyConfigured(f"DATABASE_URL does not name a database that the cockpit can use. {advice}")
    return SQLITE | {"NAME": config["NAME"]} if scheme == "sqlite" else config


def _redis_url() -> str:
    text: str = env.str("REDIS_URL", default="")
    try:
        parts = urlsplit(text)
        sound = parts.scheme == "unix" or (parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0)
    except ValueError:
        sound = False
    if text and not sound:
        raise ImproperlyConfigured("REDIS_URL is not an address. Write it as redis://:PASSWORD@HOST:PORT/0.")
    if text and not env.str("DATABASE_URL", default="").startswith("postgres"):
        raise ImproperlyConfigured(
            "REDIS_URL is set, which means several machines, and they share a PostgreSQL database. "
            "Set DATABASE_URL to postgres://USER:PASSWORD@HOST:PORT/NAME, or unset REDIS_URL for one machine."
        )
    if text and not all(map(find_spec, ("psycopg", "psycopg_pool", "channels_redis"))):
        raise ImproperlyConfigured("Several machines need the extra. Run `pip install 'hermes-cockpit[cluster]'`.")
    return text


COCKPIT_HOME = Path(data_folder())
COCKPIT_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
COCKPIT_MAX_RUNS = _number("COCKPIT_MAX_RUNS", 4)
REDIS_URL = _redis_url()
COCKPIT_CLUSTER = bool(REDIS_URL)
COCKPIT_MAX_CONNECTIONS = _number("COCKPIT_MAX_CONNECTIONS", 10, least=4)
COCKPIT_MAX_SILENCE = _number("COCKPIT_MAX_SILENCE", 120, least=4)
COCKPIT_MODE = _choice("COCKPIT_MODE", "founder", "tenant")
COCKPIT_TENANT_URL = _public_url("COCKPIT_TENANT_URL")
COCKPIT_URL = (COCKPIT_MODE == "tenant" and COCKPIT_TENANT_URL) or _public_url("COCKPIT_URL")
COCKPIT_APPS_URL = _apps_url()
# A browser sends the cockpit's cookies to every port of 127.0.0.1. macOS has no other such address until one is added.
COCKPIT_APPS_HOST = env.str("COCKPIT_APPS_HOST", default="") or f"127.0.0.{2 if sys.platform == 'linux' else 1}"
COCKPIT_MAX_APPS = _number("COCKPIT_MAX_APPS", 6)
# Whose X-Forwarded-For and X-Forwarded-Proto are believed.
COCKPIT_PROXIES = _proxies("127.0.0.1,::1" if COCKPIT_URL else "")

_FOR_TENANTS = COCKPIT_MODE == "tenant"
_public = urlsplit(COCKPIT_URL.lower())
_secure = _public.scheme == "https"

DEBUG = False
SECRET_KEY = secret_in(COCKPIT_HOME / "signing.key")
if _FOR_TENANTS:
    # Salted, so that neither process accepts a session that the other signed.
    SECRET_KEY = hmac.new(SECRET_KEY.encode(), b"tenant instance", "sha256").hexdigest()

# `cockpit.front` compares the port too.
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if COCKPIT_URL:
    ALLOWED_HOSTS.append(split_domain_port(_public.netloc)[0])
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]

SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _secure
SECURE_SSL_HOST = _public.netloc or None
# Runs and health checks come straight to the port, and carry no cookie.
SECURE_REDIRECT_EXEMPT = [r"^api/", r"^healthz$"]
SECURE_HSTS_SECONDS = 365 * 86400 if _secure else 0
# Off unless asked for, as it binds other sites under the same name.
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _choice("COCKPIT_HSTS", "host", "subdomains") == "subdomains"

# Cookies ignore ports, so under Django's default names any other project on localhost would sign the founder out.
# The prefix stops a sibling host from planting one.
_cookie = ("__Host-" if _secure else "") + ("portal" if _FOR_TENANTS else "cockpit")
SESSION_COOKIE_NAME = f"{_cookie}_session"
CSRF_COOKIE_NAME = f"{_cookie}_csrf"
AUTHENTICATION_BACKENDS = ["cockpit.accounts.backend.Backend"]
SESSION_ENGINE = "cockpit.accounts.sessions"
_VALIDATION = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATION}.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": f"{_VALIDATION}.UserAttributeSimilarityValidator"},
    {"NAME": f"{_VALIDATION}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATION}.NumericPasswordValidator"},
]
CSRF_FAILURE_VIEW = "cockpit.errors.forged"

# A wheel carries the templates and static files inside the package; a checkout has them beside it.
PACKAGE = Path(__file__).resolve().parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
    "profiles",
    "kanban",
    "cockpit",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "cockpit.access.AccessMiddleware",
]

ROOT_URLCONF = "cockpit.tenant.urls" if _FOR_TENANTS else "cockpit.urls"
ASGI_APPLICATION = "cockpit.asgi.application"
# A dispatcher's own messages never leave its process, so it goes on when Redis is lost.
CHANNEL_LAYERS: dict[str, Any] = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
if COCKPIT_CLUSTER:
    # The default timeout equals the layer's own 5 s wait for a message, and would fail whenever the board is idle.
    _redis = {"address": REDIS_URL, "socket_timeout": 15, "socket_connect_timeout": 3}
    CHANNEL_LAYERS["cluster"] = {
        "BACKEND": "cockpit.server.broadcast.Layer",
        "CONFIG": {"hosts": [_redis], "prefix": "cockpit", "expiry": 10, "group_expiry": 60},
    }

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]

SQLITE: dict[str, Any] = {
    "ENGINE": "cockpit.sqlite",
    "NAME": COCKPIT_HOME / "cockpit.sqlite3",
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "cached_statements": 512,
        # FULL, so that an acknowledged command survives a power cut.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    },
}
DATABASES = {"default": _database(env.str("DATABASE_URL")) if env.str("DATABASE_URL", default="") else SQLITE}
if COCKPIT_CLUSTER:
    # Left to the kernel, a network that drops every packet would hold a query for a quarter of an hour.
    _impatient = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 5, "keepalives_interval": 2}
    DATABASES["default"]["OPTIONS"] = _impatient | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

LOGIN_URL = "/login/"
USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "cockpit.logs.MaskingFormatter",
            "format": "{asctime} {levelname} {name}: {message}",
            "style": "{",
        }
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "psycopg": {"level": "ERROR"}},
}

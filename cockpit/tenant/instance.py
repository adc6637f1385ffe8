"""What keeps a Tenant Instance to its job."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from cockpit.care.schema import ensure_current
from kanban.errors import RefusalError
from kanban.folders import home

STATIC_FILES = ("/static/tenant/", "/static/css/system.css", "/static/mark.svg", "/static/vendor/idiomorph-")

_ALLOWED = re.compile(
    r"""\s*(
        (SELECT|BEGIN|SAVEPOINT|RELEASE|ROLLBACK)\b
        | (INSERT(\ OR\ IGNORE)?\ INTO|UPDATE|DELETE\ FROM)\ "(django_session|kanban_signin)"
        | DELETE\ FROM\ "(profiles_signinlink|kanban_invite)"
        | UPDATE\ "auth_user"\ SET\ "(last_login|password)"\ =\ %s\ WHERE
    )""",
    re.VERBOSE,
)


class ForbiddenWriteError(RuntimeError):
    """A bug: no page of a Tenant Instance has cause to try."""


def prepare(tell: Callable[[str], None]) -> None:
    """Refuses a database that the main server has not made ready. From here on, only sign-in data is written."""
    advice = "A Tenant Instance never migrates. Start the main server of this version first, on the same COCKPIT_HOME."
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        raise RefusalError(f"There is no database in {home()}. {advice}")
    try:
        ensure_current(tell, may_migrate=False)
    except RefusalError as refusal:
        raise RefusalError(f"{refusal} {advice}") from None
    # This connection stays open, so that a restore or a move notices the instance even while it is idle.
    _restrict(connections["default"])
    connection_created.connect(_restrict)


def only_sign_in_data(execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
    if not _ALLOWED.match(sql):
        raise ForbiddenWriteError(f"A Tenant Instance writes only sign-in data, and refuses: {sql[:80]}")
    return execute(sql, *arguments)


def _restrict(connection: BaseDatabaseWrapper, **_: object) -> None:
    if only_sign_in_data not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, only_sign_in_data)

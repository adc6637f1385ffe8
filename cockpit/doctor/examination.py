"""Running the checks. One that fails or hangs becomes a finding, and no finding holds a secret."""

import contextlib
import os
import re
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from django.conf import settings
from django.db import DatabaseError

from cockpit.doctor import cards, engines, hermes, hosting, machine, repositories
from cockpit.doctor.findings import Check, Finding, Probe, fault, ok, warning
from kanban.masking import Masker
from kanban.redaction import masker, secrets_among

PATIENCE_SECONDS = 25.0
_SIGN_IN = re.compile(r"(?<=://)[^/\s]+(?=@)")


@dataclass(frozen=True)
class Topic:
    title: str
    check: Check
    when_well: str = ""  # For a check that reports only what is wrong.


TOPICS = {
    "disk": Topic("Disk", machine.disk),
    "database": Topic("Database", machine.database),
    "dispatcher": Topic("Dispatcher", machine.dispatcher),
    "engines": Topic("Engines", engines.check),
    "plugin": Topic("Hermes plugin", hermes.plugin, "No Hermes profile is connected, and none is needed."),
    "hermes-dispatcher": Topic("Hermes's own dispatcher", hermes.dispatcher, "No connected Hermes dispatches cards."),
    "git": Topic("Git", repositories.check),
    "capabilities": Topic("Capabilities", hosting.capabilities, "No profile has further tools."),
    "apps": Topic("Hosted apps", hosting.apps, "No hosted app has failed."),
    "jobs": Topic("Jobs", machine.jobs, "No job is failing."),
    "graph": Topic("Card graph", cards.graph, "Every queued card has an owner that can run it, and none is stranded."),
    "recovery": Topic("Stopped cards", cards.recovery, "No card is blocked or has given up, and no run is silent."),
}


def examine(names: Iterable[str] = TOPICS) -> dict[str, list[Finding]]:
    begun = {name: [_begin(each) for each in _guarded(TOPICS[name].check)] for name in names}
    deadline, mask = time.monotonic() + PATIENCE_SECONDS, _masker()
    results = {}
    for name, waiting in begun.items():
        found = [finding for finish in waiting for finding in finish(deadline)] or [ok(TOPICS[name].when_well)]
        found.sort(key=lambda finding: ("fault", "warning", "ok").index(finding.level))
        results[name] = [replace(each, text=mask(each.text), fix=mask(each.fix)) for each in dict.fromkeys(found)]
    return results


def _guarded(check: Check) -> list[Finding | Probe]:
    found: list[Finding | Probe] = []
    try:
        for each in check():
            found.append(each)
    except Exception as error:
        # Only the kind: a parser's message may quote the line of a key.
        place = f" on {error.filename}" if isinstance(error, OSError) and error.filename else ""
        fix = "Mend the other findings and any file named here, then check again."
        found.append(fault(f"This check could not finish: {type(error).__name__}{place}.", fix))
    return found


def _begin(step: Finding | Probe) -> Callable[[float], list[Finding]]:
    if isinstance(step, Finding):
        return lambda deadline: [step]
    found: list[Finding] = []

    def look() -> None:
        found.extend(each for each in _guarded(step.look) if isinstance(each, Finding))

    def finish(deadline: float) -> list[Finding]:
        thread.join(max(0, deadline - time.monotonic()))
        late = warning(
            f"{step.subject} did not answer in time.", "Check that it is not stuck, or on a disk that is away."
        )
        return [late] if thread.is_alive() else found

    thread = threading.Thread(target=look, name="doctor", daemon=True)
    thread.start()
    return finish


def _masker() -> Callable[[str], str]:
    """Findings get pasted to others, so the server's own secrets go too, and whatever signs in to an address."""
    own = {"SECRET_KEY": settings.SECRET_KEY, "PASSWORD": str(settings.DATABASES["default"].get("PASSWORD", ""))}
    secrets = secrets_among(os.environ) + secrets_among(own)
    with contextlib.suppress(DatabaseError):
        secrets += masker().secrets
    using = Masker(secrets)
    return lambda text: _SIGN_IN.sub("[secret]", using.text(text))

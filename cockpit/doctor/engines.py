"""Whether each profile's program is there. A profile's arguments and a program's output are never shown."""

import os
import re
import shutil
import signal
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from django.utils import timezone

from cockpit.doctor.findings import Finding, Probe, fault, ok, warning
from kanban.dispatch.environment import base_environment
from kanban.models import Question, Scope
from profiles.engines import engine_named
from profiles.models import Cooldown, Profile

PATIENCE_SECONDS = 20.0
# Only these are started. Any other program might take the flag for work to do, and Hermes looks for updates.
_ASKED_THEIR_VERSION = ("claude", "codex")


def check() -> Iterator[Finding | Probe]:
    profiles = list(Profile.objects.exclude(engine="").prefetch_related("variables"))
    if not profiles:
        yield warning("No profile has an engine.", "Run `cockpit init`, or `cockpit hermes connect`.")
    users = defaultdict(list)
    for profile in profiles:
        program = (profile.argv or [engine_named(profile.engine).program])[0]
        users[program, profile.environment.get("PATH", "")].append(profile.name)
    for (program, path), names in users.items():
        yield Probe(f"The program of {_named(names)}", partial(_look_at, program, path, _named(names)))

    cooling = dict(Cooldown.objects.filter(until__gt=timezone.now()).values_list("account", "until"))
    asked = Question.objects.filter(wormhole__closed_at=None, scope=Scope.ACCOUNT)
    held = dict(asked.values_list("subject", "wormhole__card"))
    for profile in profiles:
        if card_id := held.get(profile.account):
            fix = f"`cockpit flow show {card_id}` has the cause. Mend it, then run `cockpit flow collapse {card_id}`."
            yield fault(f"The engine of {profile.name} could not start, or is not signed in.", fix)
        elif until := cooling.get(profile.account):
            fix = f"Wait, or give it a fallback. `cockpit flow clear-cooldown {profile.name}` tries it again now."
            yield warning(f"The engine of {profile.name} is resting until {until:%Y-%m-%d %H:%M} UTC.", fix)


def _look_at(program: str, own_path: str, names: str) -> Iterator[Finding]:
    environment = base_environment()
    if own_path:
        environment["PATH"] = os.pathsep.join([environment["PATH"].split(os.pathsep)[0], own_path])
    if "/" in program and not Path(program).is_absolute() and "=" not in program:
        yield ok(f"{names}: {program} is looked for in each card's workspace.")
    elif not (found := shutil.which(program, path=environment["PATH"])):
        shown = re.sub("=.*", "=…", program, flags=re.DOTALL)
        fix = "Install it where the server's PATH has it, or correct the profile's command in the admin site."
        yield fault(f"{names}: the program {shown} was not found, or is not executable.", fix)
    elif Path(found).name not in _ASKED_THEIR_VERSION:
        yield ok(f"{names}: {found} is installed.")
    else:
        yield _ask_version(found, environment, names)


def _ask_version(program: str, environment: dict[str, str], names: str) -> Finding:
    fix = f"Run `{program} --version` to see why, and install it again."
    quiet = subprocess.DEVNULL
    try:
        child = subprocess.Popen(
            [program, "--version"],
            env=environment,
            stdin=quiet,
            stdout=subprocess.PIPE,
            stderr=quiet,
            start_new_session=True,
        )
    except OSError as error:
        return fault(f"{names}: {program} cannot start: {error.strerror}.", fix)
    with child:
        try:
            printed = child.communicate(timeout=PATIENCE_SECONDS)[0]
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            return warning(f"{names}: {program} did not answer in time.", fix)
    if child.returncode:
        return fault(f"{names}: {program} exits with status {child.returncode} when asked its version.", fix)
    version = re.search(rb"\d+\.\d+(\.\d+)?", printed)
    return ok(f"{names}: {program} starts{f', and is version {version[0].decode()}' if version else ''}.")


def _named(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")

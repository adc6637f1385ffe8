"""Whether hosted apps can be reached, and whether profiles' further tools can start."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from cockpit.doctor.findings import Finding, fault, ok, some, warning
from kanban.dispatch.environment import base_environment
from kanban.hosting import addresses
from kanban.models import AppStatus, HostedApp, Hosting, Status
from profiles.capabilities import programs
from profiles.models import EngineName, Profile


def apps() -> Iterator[Finding]:
    if addresses.are_only_local() and (Hosting.objects.exists() or HostedApp.objects.exists()):
        yield warning("Hosted apps open only on this machine.", "Give them a domain with COCKPIT_APPS_URL.")
    failed = HostedApp.objects.filter(status=AppStatus.FAILED, card__board__archived=False)
    yield from some(
        warning(f"The app of {card} could not run.", f"`cockpit flow show-app {card}` has the cause and the log.")
        for card in failed.exclude(card__status=Status.ARCHIVED).values_list("card", flat=True)
    )


def capabilities() -> Iterator[Finding]:
    for profile in Profile.objects.exclude(engine="").prefetch_related("variables"):
        if profile.capabilities or profile.tools:
            given = ", ".join([*profile.capabilities, *profile.tools])
            yield from list(_lacks(profile)) or [ok(f"{profile.name} has what it needs for: {given}.")]


def _lacks(profile: Profile) -> Iterator[Finding]:
    environment = base_environment() | profile.environment
    if profile.engine == EngineName.AGY:
        yield warning(f"{profile.name}: agy cannot be given MCP servers for one run.", "Choose another engine.")
    if "browser" in profile.capabilities and (lack := programs.browser_lacks(environment)):
        yield fault(f"{profile.name}: {lack[0]}", lack[1])
    if "debugger" in profile.capabilities and not programs.debuggers(environment):
        yield warning(f"{profile.name}: no debugger was found.", f"Install one of {', '.join(programs.DEBUGGERS)}.")
    for name, tool in profile.tools.items():
        program = tool["command"][0]
        is_in_workspace = "/" in program and not Path(program).is_absolute()
        if not is_in_workspace and not shutil.which(program, path=environment["PATH"]):
            fix = "Install it where the server's PATH has it, or correct the tool's command."
            yield fault(f"{profile.name}: the program of its tool {name} was not found.", fix)

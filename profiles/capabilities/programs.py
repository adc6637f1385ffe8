"""Finding what the capabilities need. Nothing is ever downloaded."""

import shutil
from collections.abc import Mapping
from importlib.util import find_spec

DEBUGGERS = ("python3", "node", "gdb", "lldb", "rdbg", "dlv")
_CHROMIUMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)


def chromium(environment: Mapping[str, str]) -> str | None:
    named = environment.get("COCKPIT_CHROMIUM")
    found = (shutil.which(name, path=environment.get("PATH")) for name in ([named] if named else _CHROMIUMS))
    return next(filter(None, found), None)


def browser_lacks(environment: Mapping[str, str]) -> tuple[str, str] | None:
    """What is missing, and how to get it."""
    if find_spec("playwright") is None:
        return "The browser capability needs Playwright.", "Install the cockpit as `hermes-cockpit[browser]`."
    if chromium(environment) is None:
        fix = "Install one, or give its path in the profile's variable COCKPIT_CHROMIUM."
        return "The browser capability found neither Chromium nor Chrome.", fix
    return None


def debuggers(environment: Mapping[str, str]) -> list[str]:
    return [name for name in DEBUGGERS if shutil.which(name, path=environment.get("PATH"))]

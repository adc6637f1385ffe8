"""The outside programs and files that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
_TOOL_FOLDERS = [ROOT / ".tools/hermes/bin", ROOT / ".tools/node/node_modules/.bin"]


def missing(reason):
    """Skips the test, except in CI, where everything must be there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    found = shutil.which(name, path=os.pathsep.join([*map(str, _TOOL_FOLDERS), os.environ["PATH"]]))
    return found or missing(f"{name} is not installed; `make tools` installs it")

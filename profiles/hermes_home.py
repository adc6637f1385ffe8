"""Where Hermes keeps its profiles."""

import re
from collections.abc import Mapping
from pathlib import Path

from profiles.models import NAME_PATTERN

ROOT_PROFILE = "default"


def usual_root(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home()).absolute() / ".hermes"


def hermes_root(environment: Mapping[str, str]) -> Path:
    """As Hermes finds it. HERMES_HOME may name the root, or one of its profiles."""
    usual = usual_root(environment)
    chosen = Path(environment.get("HERMES_HOME") or usual).absolute()
    if chosen.resolve().is_relative_to(usual.resolve()):
        return usual
    return chosen.parent.parent if chosen.parent.name == "profiles" else chosen


def profile_folder(root: Path, name: str) -> Path:
    return root if name == ROOT_PROFILE else root / "profiles" / name


def profile_names(root: Path) -> list[str]:
    """A deleted profile may leave its folder behind, with a tombstone."""
    names = {folder.name for folder in root.glob("profiles/*") if folder.is_dir()}
    deleted = {tombstone.name for tombstone in root.glob("profiles/.deleted/*")}
    living = sorted(name for name in names - deleted - {ROOT_PROFILE} if re.fullmatch(NAME_PATTERN, name))
    return [ROOT_PROFILE, *living]

"""Where Hermes keeps its profiles, and what one says about its model."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from profiles.models import NAME_PATTERN

ROOT_PROFILE = "default"
RESERVED_NAMES = (ROOT_PROFILE, "hermes", "root", "sudo", "test", "tmp")
# What a published profile has in place of its author's endpoint, model or key.
PLACEHOLDER = re.compile("SET_YOUR_[A-Z_]+", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*(?:"(.*)"|'(.*)'|(\S*))""", re.MULTILINE)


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


def read_settings(folder: Path) -> dict[str, Any]:
    """Its config.yaml, not to be changed. Like Hermes, it takes one that cannot be read as empty."""
    return parse_settings(_text_of(folder / "config.yaml"))


@lru_cache(maxsize=256)
def parse_settings(text: str) -> dict[str, Any]:
    from ruamel.yaml import YAML  # Slow to import, and most commands do without it.
    from ruamel.yaml.error import YAMLError

    yaml = YAML(typ="safe")
    yaml.allow_duplicate_keys = True
    try:
        settings = yaml.load(text)
    except (YAMLError, ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def read_variables(folder: Path) -> dict[str, str]:
    """Its .env file, which beats the environment."""
    return parse_variables(_text_of(folder / ".env"))


def parse_variables(text: str) -> dict[str, str]:
    return {name: "".join(spellings) for name, *spellings in _ASSIGNMENT.findall(text)}


def model_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The section may be just a model's name."""
    model = settings.get("model")
    return dict(model) if isinstance(model, dict) else {"default": model} if model else {}


def lacking_in(settings: Mapping[str, Any], variables: Mapping[str, str], chosen_model: str = "") -> str:
    """Names a placeholder that a model call would meet. One that something else overrides does not count."""
    model = model_in(settings)
    provider = str(model.get("provider") or "").removeprefix("custom:")
    listed, named = settings.get("custom_providers"), settings.get("providers")
    entries = [*(listed if isinstance(listed, list) else [])]
    entries = [each for each in entries if isinstance(each, dict) and each.get("name") == provider]
    entries += [named[provider]] if isinstance(named, dict) and isinstance(named.get(provider), dict) else []
    used = model | (entries[0] if entries else {})
    endpoint = "" if provider == "openrouter" else variables.get("CUSTOM_BASE_URL") or used.get("base_url")
    values = {"endpoint": endpoint, "model": chosen_model or model.get("default"), "key": used.get("api_key")}
    for noun, value in values.items():
        text = (
            re.sub(r"\$\{(\w+)\}", lambda found: variables.get(found[1], ""), value) if isinstance(value, str) else ""
        )
        if found := PLACEHOLDER.search(text):
            return f"its {noun} is still the placeholder {found[0]}"
    return ""


def _text_of(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""

"""A member's config.yaml and .env: what an archive may bring, and where the founder's endpoint and key go."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cockpit.hermes_setup.config import Config, narrowed
from profiles.hermes_home import PLACEHOLDER, model_in, parse_settings, parse_variables, read_settings, read_variables

BLANK = "model:\n  provider: custom\n  base_url: https://SET_YOUR_ENDPOINT/v1\n"

_ABOUT_THE_MODEL = ("model", "providers", "custom_providers")
# No setting in these starts a program. Runs accept hooks unasked, so a section that is not named stays out.
_INERT = (*_ABOUT_THE_MODEL, "agent", "toolsets", "platform_toolsets", "personalities", "timezone", "_config_version")
# Of these only switches and numbers come, as their text can name a program, a plugin or a host.
_SWITCHES_ONLY = ("memory", "compression", "display", "model_catalog", "security")
_CREDENTIAL = re.compile(r"\w+_(API_KEY|BASE_URL)|ANTHROPIC_TOKEN|HF_TOKEN")


@dataclass(frozen=True)
class Access:
    """How the founder says that the model is reached."""

    source: Path | None = None  # A Hermes profile to copy that from.
    endpoint: str = ""
    model: str = ""
    key: str = field(default="", repr=False)


def made_inert(text: str, source: str) -> tuple[str, list[str]]:
    """Without the settings that could run code, and their names."""
    Config.read(Path(source), text=text)
    left_out: list[str] = []

    def narrow(settings: Any) -> None:
        for name, section in list(settings.items()):
            if name in _SWITCHES_ONLY and isinstance(section, dict):
                for inner in [inner for inner, value in section.items() if not isinstance(value, int | float)]:
                    left_out.extend([f"{name}.{inner}"] if section.pop(inner) else [])
            elif name not in _INERT:
                left_out.extend([str(name)] if settings.pop(name) else [])

    narrower = narrowed(text, narrow)
    return narrower if left_out else text, left_out


def given_access(folder: Path, config: str, dotenv: str, access: Access) -> tuple[str, str, dict[str, str]]:
    """Both files as they must become, and the variables that were set. A key goes in .env, which no export carries."""
    settings = parse_settings(config)
    sections: dict[str, Any] = {}
    variables: dict[str, str] = {}
    if access.source:
        theirs = read_settings(access.source)
        sections = {name: theirs.get(name) for name in _ABOUT_THE_MODEL if name in theirs or name in settings}
        sections |= {name: theirs[name] for name in ("security", "model_catalog") if name in theirs}
        named = set(re.findall(r"\w+", json.dumps(sections, default=str)))
        found = read_variables(access.source).items()
        variables = {name: value for name, value in found if name in named or _CREDENTIAL.fullmatch(name)}
    model = model_in(settings | sections)
    if access.endpoint:
        # A key is for one endpoint, and must not be sent to the next.
        if model.get("base_url") != access.endpoint or PLACEHOLDER.search(str(model.get("api_key"))):
            model = {name: model[name] for name in ("default", "context_length", "max_tokens") if name in model}
        model |= {"provider": "custom", "base_url": access.endpoint}
        variables |= {"CUSTOM_BASE_URL": ""} if (parse_variables(dotenv) | variables).get("CUSTOM_BASE_URL") else {}
    if access.key:
        # Hermes takes OpenRouter's key from this variable alone.
        name = "OPENROUTER_API_KEY" if urlsplit(access.endpoint).hostname == "openrouter.ai" else "MODEL_API_KEY"
        model["api_key"], variables[name] = f"${{{name}}}", access.key
    if access.endpoint or access.model:
        sections["model"] = model | ({"default": access.model} if access.model else {})
    for name, value in sections.items():
        section = Config.read(folder / "config.yaml", name, config)
        config = section.text_with(section.holding(value))
    return config, _with_variables(dotenv, variables), variables


def _with_variables(dotenv: str, variables: dict[str, str]) -> str:
    present = parse_variables(dotenv)
    if not (new := {name: value for name, value in variables.items() if present.get(name) != value}):
        return dotenv
    kept = [line for line in dotenv.splitlines() if not parse_variables(line).keys() & new.keys()]
    return "\n".join([*kept, *(f"{name}='{value}'" for name, value in new.items())]) + "\n"

"""Setup and verify commands, proposed from a repository's manifests."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kanban.setup.project import Project

# A lockfile, its package manager, and the command that installs exactly what it lists.
_NODE_LOCKS = (
    ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun", "bun install --frozen-lockfile"),
    ("package-lock.json", "npm", "npm ci"),
    ("npm-shrinkwrap.json", "npm", "npm ci"),
)
_FIXED = (
    ("Cargo.toml", "cargo fetch", "cargo test"),
    ("go.mod", "go mod download", "go test ./..."),
    ("mix.exs", "mix deps.get", "mix test"),
    ("gradlew", "", "./gradlew test"),
    ("mvnw", "", "./mvnw --batch-mode test"),
    ("pom.xml", "", "mvn --batch-mode test"),
)
_REQUIREMENTS = re.compile(r"((dev|test)[-_])?requirements([-_](dev|tests?))?\.txt")
_TEST_GROUPS = ("dev", "test", "tests", "testing")


@dataclass(frozen=True)
class Commands:
    setup: str = ""
    verify: str = ""
    notes: tuple[str, ...] = ()


class _UnreadableError(Exception):
    pass


def propose_commands(project: Project) -> Commands:
    """A Makefile's own targets speak for the whole project. Otherwise each language's commands are joined."""
    found = []
    for reader in (_node, _python, _ruby, _fixed):
        try:
            found.append(reader(project))
        except _UnreadableError as error:
            found.append(Commands(notes=(str(error),)))
    made = _make(project)
    return Commands(
        made.setup or " && ".join(each.setup for each in found if each.setup),
        made.verify or " && ".join(each.verify for each in found if each.verify),
        tuple(note for each in found for note in each.notes),
    )


def _make(project: Project) -> Commands:
    text = project.text("GNUmakefile") or project.text("makefile") or project.text("Makefile")
    rules = re.findall(r"^ *([^\s:=#][^:=#\n]*)::?(?![:=])", text, re.MULTILINE)
    targets = {target for rule in rules for target in rule.split()}

    def first_of(*names: str) -> str:
        return next((f"make {name}" for name in names if name in targets), "")

    # Not `install`, which by convention writes outside the checkout.
    return Commands(first_of("setup", "bootstrap", "deps"), first_of("test", "tests", "check"))


def _node(project: Project) -> Commands:
    if "package.json" not in project.files:
        return Commands()
    manifest = _parsed(project, "package.json", json.loads)
    declared = str(manifest.get("packageManager", "")).partition("@")[0]
    locks = [(tool, install) for name, tool, install in _NODE_LOCKS if name in project.files]
    # A lockfile that setup wrote would be committed with the agent's work.
    unlocked = {
        "pnpm": "pnpm install --no-lockfile",
        "yarn": "yarn install --no-lockfile",
        "bun": "bun install --no-save",
    }
    default = (declared, unlocked[declared]) if declared in unlocked else ("npm", "npm install --no-package-lock")
    tool, setup = next((lock for lock in locks if lock[0] == declared), locks[0] if locks else default)
    if tool == "yarn" and ".yarnrc.yml" in project.files:
        setup = "yarn install --immutable"
    scripts = {name for name, text in _table(manifest, "scripts").items() if "no test specified" not in str(text)}
    script = next((name for name in ("test", "check", "build", "lint") if name in scripts), "")
    return Commands(setup, f"{tool} run {script}" if script else "")


def _python(project: Project) -> Commands:
    requirements = sorted(filter(_REQUIREMENTS.fullmatch, project.files))
    manifest = _parsed(project, "pyproject.toml", tomllib.loads)
    is_package = "project" in manifest or "setup.py" in project.files
    extras = [name for name in _TEST_GROUPS if name in _table(manifest, "project", "optional-dependencies")]
    declared = _table(manifest, "dependency-groups")
    groups = [name for name in _TEST_GROUPS if isinstance(declared.get(name), list)]
    mentions = "\n".join(map(project.text, ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile", *requirements]))
    uses_pytest = "pytest" in mentions.lower() or bool({"pytest.ini", "conftest.py"} & project.files)

    if "uv.lock" in project.files:
        flags = [f"--extra {name}" for name in extras] + [f"--group {name}" for name in groups if name != "dev"]
        setup, python = " ".join(["uv sync --frozen", *flags]), " ".join(["uv run --frozen", *flags, "python"])
    elif "poetry.lock" in project.files or _table(manifest, "tool", "poetry"):
        setup, python = "poetry install", "poetry run python"
    elif "Pipfile.lock" in project.files:
        setup, python = "pipenv sync --dev", "pipenv run python"
    elif requirements or is_package:
        wanted = [word for name in requirements for word in ("-r", name)]
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."] if is_package else []
        wanted += [item for name in groups for item in declared[name] if isinstance(item, str)]
        wanted += ["pytest"] if uses_pytest else []
        hide = "" if project.ignores(".venv/") else " && echo '*' > .venv/.gitignore"
        setup, python = f"python3 -m venv .venv{hide} && .venv/bin/pip install {shlex.join(wanted)}", ".venv/bin/python"
    else:
        return Commands()

    if uses_pytest:
        return Commands(setup, f"{python} -m pytest")
    if "manage.py" in project.files:
        return Commands(setup, f"{python} manage.py test")
    folder = next((name for name in ("tests", "test") if name in project.files), "")
    return Commands(setup, f"{python} -m unittest discover -s {folder}" if folder else "")


def _ruby(project: Project) -> Commands:
    if "Gemfile" not in project.files:
        return Commands()
    runner = "rspec" if "spec" in project.files else "rake test" if "Rakefile" in project.files else ""
    return Commands("bundle install", runner and f"bundle exec {runner}")


def _fixed(project: Project) -> Commands:
    return next((Commands(setup, verify) for name, setup, verify in _FIXED if name in project.files), Commands())


def _parsed(project: Project, name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return _table(parse(project.text(name)))
    except (ValueError, RecursionError) as error:
        raise _UnreadableError(
            f"{name} cannot be read ({error}), so nothing is proposed from it. Mend it, or give the commands yourself."
        ) from None


def _table(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = _table(value).get(key)
    return value if isinstance(value, dict) else {}

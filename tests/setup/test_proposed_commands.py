import pytest

from kanban.errors import RefusalError
from kanban.setup.manifests import propose_commands
from kanban.setup.project import Project
from tests.support.git import make_repository

PACKAGE = '{"scripts": {"test": "vitest run"}}'
PYPROJECT = '[project]\nname = "shop"\n[project.optional-dependencies]\ntest = ["pytest"]\n'
VENV = "python3 -m venv .venv && .venv/bin/pip install"
IGNORED = {".gitignore": ".venv\n"}


@pytest.fixture
def project(tmp_path, data_folder):
    return lambda files: Project(make_repository(tmp_path / "shop", files).path)


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        ({"README.md": "Nothing to build."}, "", ""),
        ({"Makefile": "setup:\n\tx\nlint test: setup\n\tx\n", "go.mod": ""}, "make setup", "make test"),
        ({"Makefile": ".PHONY: test\ntest := 1\n# check:\ninstall:\n\ttest: x\n"}, "", ""),
        ({"Makefile": "\ufeffcheck::\r\n\tx\r\n", "Cargo.toml": ""}, "cargo fetch", "make check"),
        ({"Makefile": b"# caf\xe9\ntest :\n\tx\n"}, "", "make test"),
        ({"package.json": PACKAGE}, "npm install --no-package-lock", "npm run test"),
        ({"package.json": "\ufeff" + PACKAGE + "\r\n", "package-lock.json": ""}, "npm ci", "npm run test"),
        ({"package.json": PACKAGE, "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm run test"),
        ({"package.json": PACKAGE, "yarn.lock": "", ".yarnrc.yml": ""}, "yarn install --immutable", "yarn run test"),
        (
            {
                "package.json": '{"packageManager": "npm@10.1.0", "scripts": []}',
                "yarn.lock": "",
                "package-lock.json": "",
            },
            "npm ci",
            "",
        ),
        (
            {"package.json": '{"scripts": {"test": "echo Error: no test specified", "build": "tsc"}}', "bun.lock": ""},
            "bun install --frozen-lockfile",
            "bun run build",
        ),
        (
            {"pyproject.toml": "\ufeff" + PYPROJECT.replace("\n", "\r\n"), "uv.lock": ""},
            "uv sync --frozen --extra test",
            "uv run --frozen --extra test python -m pytest",
        ),
        ({"pyproject.toml": PYPROJECT, **IGNORED}, f"{VENV} -e '.[test]' pytest", ".venv/bin/python -m pytest"),
        (
            {"requirements.txt": "Django", "manage.py": "", **IGNORED},
            f"{VENV} -r requirements.txt",
            ".venv/bin/python manage.py test",
        ),
        (
            {"requirements.txt": ""},
            "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install -r requirements.txt",
            "",
        ),
        (
            {"pyproject.toml": "[tool.poetry]\nname = 'x'", "conftest.py": ""},
            "poetry install",
            "poetry run python -m pytest",
        ),
        (
            {"pyproject.toml": '[project]\n[dependency-groups]\ndev = 1\ntest = ["ruff>=1", {a = 1}]', **IGNORED},
            f"{VENV} -e . 'ruff>=1'",
            "",
        ),
        ({"pyproject.toml": "[tool.ruff]\n", "go.mod": ""}, "go mod download", "go test ./..."),
        (
            {"package.json": PACKAGE, "package-lock.json": "", "Gemfile": "", "spec/a_spec.rb": ""},
            "npm ci && bundle install",
            "npm run test && bundle exec rspec",
        ),
    ],
)
def test_commands_are_proposed_from_the_manifests(project, files, setup, verify):
    commands = propose_commands(project(files))
    assert (commands.setup, commands.verify, commands.notes) == (setup, verify, ())


@pytest.mark.parametrize(
    ("name", "content"),
    [("package.json", '{"scripts": {},}'), ("package.json", PACKAGE.encode("utf-16")), ("pyproject.toml", "[project")],
)
def test_a_manifest_that_cannot_be_read_is_named_and_the_others_still_count(project, name, content):
    commands = propose_commands(project({name: content, "go.mod": ""}))
    assert commands.verify == "go test ./..."
    assert commands.notes[0].startswith(f"{name} cannot be read")


def test_only_what_is_committed_on_the_base_counts(tmp_path, data_folder):
    repo = make_repository(tmp_path / "shop", {"go.mod": ""})
    repo.git("checkout", "-b", "experiment")
    repo.commit({"Makefile": "test:\n"})
    repo.write({"Cargo.toml": ""})
    assert propose_commands(Project(repo.path)).verify == "go test ./..."
    assert propose_commands(Project(repo.path, "experiment")).verify == "make test"
    with pytest.raises(RefusalError, match=r"no branch 'trunk'.*experiment, main"):
        Project(repo.path, "trunk")


def test_ignored_settings_are_proposed_but_not_those_of_production_or_of_dependencies(tmp_path, data_folder):
    repo = make_repository(tmp_path / "shop", {".gitignore": ".env*\n!.env.example\nnode_modules\n*.log", "api/a": ""})
    repo.commit({".env.example": ""})
    names = (".env", "api/.env.local", ".env.production", "node_modules/x/.env", "debug.log")
    repo.write(dict.fromkeys(names, "A=1"))
    assert Project(repo.path / "api").local_settings() == [".env", "api/.env.local"]

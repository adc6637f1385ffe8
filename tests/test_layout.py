"""The shape of the project: which way imports point, and that the docs lead somewhere."""

import ast
import re
import sys
from importlib.util import resolve_name

import pytest

from tests.support.programs import ROOT


def imports_in(source, package):
    """Wherever they stand, and with the dotted names in strings, which `import_module` and settings take."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and names_a_module(str(node.value)):
            yield node.value


def names_a_module(text):
    """Not so `kanban.db`, which is a file, or `kanban.card`, a model's label."""
    found = re.fullmatch(r"(cockpit|kanban|profiles)\.(\w*)[\w.]*", text)
    return found and any((ROOT / found[1] / f"{found[2]}{ending}").exists() for ending in ("", ".py"))


def imports_of(pattern):
    files = [path.relative_to(ROOT) for path in ROOT.glob(pattern)]
    assert files
    return [
        (str(file), name)
        for file in files
        for name in imports_in((ROOT / file).read_text(), ".".join(file.parent.parts))
    ]


def is_in(name, packages):
    return f"{name}.".startswith(tuple(f"{package}." for package in packages))


@pytest.mark.parametrize(
    "source",
    [
        "import cockpit.home",
        "def late():\n    from cockpit import home",
        "if TYPE_CHECKING:\n    from cockpit.home import data_folder",
        "from . import home",
        "import_module('cockpit.home')",
        "import_module(f'cockpit.{name}')",
    ],
)
def test_an_import_is_seen_however_it_is_written(source):
    assert [is_in(name, ["cockpit"]) for name in imports_in(source, "cockpit")] == [True]


@pytest.mark.parametrize(
    ("package", "above"),
    [("profiles", ["kanban", "cockpit", "tests"]), ("kanban", ["cockpit", "tests"]), ("cockpit", ["tests"])],
)
def test_imports_point_one_way(package, above):
    assert [(file, name) for file, name in imports_of(f"{package}/**/*.py") if is_in(name, above)] == []


def test_the_ways_in_change_a_card_only_through_commands():
    steps = [
        f"kanban.lifecycle.{name}"
        for name in ("creation", "discarding", "gates", "moves", "pool", "results", "reviews")
    ]
    assert [(file, name) for file, name in imports_of("cockpit/**/*.py") if is_in(name, steps)] == []


@pytest.mark.parametrize(
    ("pattern", "own"),
    [
        # With no server, the client becomes the whole program.
        (
            "cockpit/client.py",
            ["cockpit.__version__", "cockpit.home", "cockpit.cli.completion_scripts", "cockpit.cli.in_process"],
        ),
        ("cockpit/__init__.py", []),
        ("cockpit/home.py", []),
        ("cockpit/cli/__init__.py", []),
        ("cockpit/cli/completion_scripts.py", []),
        ("kanban/dispatch/keeper.py", ["kanban.masking"]),
        ("kanban/__init__.py", []),
        ("kanban/masking.py", []),
        ("cockpit/hermes_plugin/*.py", ["cockpit.hermes_plugin"]),
    ],
)
def test_the_client_the_keeper_and_the_plugin_import_only_the_standard_library(pattern, own):
    assert [
        (file, name) for file, name in imports_of(pattern) if not is_in(name, [*sys.stdlib_module_names, *own])
    ] == []


def test_every_link_in_the_docs_leads_to_a_file_and_the_readme_lists_every_page():
    pages = sorted((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", *pages]:
        targets = re.findall(r"\]\(([\w./-]+\.(?:md|png))(?:#[\w-]+)?\)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == [], page.name
    assert [page.name for page in pages if f"(docs/{page.name})" not in (ROOT / "README.md").read_text()] == []

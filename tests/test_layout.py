"""The shape of the project: which way imports point, and that the docs lead somewhere."""

import ast
import re

import pytest

from tests.support.programs import ROOT


@pytest.mark.parametrize(("package", "above"), [("profiles", {"kanban", "cockpit"}), ("kanban", {"cockpit"})])
def test_imports_point_one_way(package, above):
    wrong = []
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
            wrong += [f"{path.name} imports {name}" for name in names if name.split(".")[0] in above]
    assert not wrong


def test_every_link_in_the_docs_leads_to_a_file_and_the_readme_lists_every_page():
    pages = sorted((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", *pages]:
        targets = re.findall(r"\]\(([\w./-]+\.(?:md|png))(?:#[\w-]+)?\)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == [], page.name
    assert [page.name for page in pages if f"(docs/{page.name})" not in (ROOT / "README.md").read_text()] == []
